"""Stage 1, trace: numbers that write what is done to them into a `Graph`.

Put a `Symbol` in a Value's `.data` and run the ordinary engine. The forward pass, `backward()`
and an update loop in plain Python all land in the same graph.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partialmethod
from math import inf, nan
from numbers import Real
from typing import Any, NoReturn

from ...core.floats import Number, Traced, as_number
from ...ops import FUNCTIONS
from ..graph import Check, Graph, TraceError

LARGEST_UNROLLED_POWER = 16

CONDITIONS = frozenset({"less", "at_most", "equal", "unequal", "and", "or", "not"})

_ONLY_CONDITIONS = (
    "Compiled code has no bit operations: & and | join conditions, as in (x > 0) & (flag != 0). "
    "For `not`, write (condition == 0), and for the bits of a number, use % and //."
)
_UNKNOWN = "a number that is not known until the compiled function is called"


class LeftoverError(TraceError):
    """A Symbol has outlived its own trace."""


def node_of(graph: Graph, number: Number) -> int:
    if not isinstance(number, Symbol):
        return graph.constant(float(number))
    if number.graph is not graph:
        raise LeftoverError(
            "This code uses a number that an earlier call left in plain Python state, which "
            "compiled code would not keep up to date. Keep it in a Value, and change its .data."
        )
    return number.node


def _binary(op: str, *, swap: bool = False) -> Callable[[Symbol, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        graph = self.graph
        if isinstance(other, Symbol):
            node = other.node if other.graph is graph else node_of(graph, other)
        elif type(other) not in (int, float) and (other := as_number(other)) is None:
            return NotImplemented
        elif op == "add" and type(other) is int and other == 0:  # where every sum starts
            return self
        elif op == "mul" and other in (1, -1):
            return self if other == 1 else -self
        else:
            node = graph.constant(float(other))
        return Symbol(graph, graph.add(op, (node, self.node) if swap else (self.node, node)))

    return method


def _logical(op: str) -> Callable[[Symbol, Any], Any]:
    combine = _binary(op)

    def method(self: Symbol, other: Any) -> Any:
        for x in self, as_number(other):
            if not (
                x.graph.ops[x.node] in CONDITIONS if isinstance(x, Symbol) else type(x) is bool
            ):
                raise TraceError(_ONLY_CONDITIONS)
        return combine(self, other)

    return method


def _refusal(message: str) -> Callable[..., Any]:
    def method(*_: object) -> NoReturn:
        raise TraceError(message)

    return method


class Symbol(Traced):
    """A node of a graph, acting as a float. A comparison gives 1.0 or 0.0."""

    __slots__ = ("graph", "node")
    __array_priority__ = -1  # NumPy's scalars leave comparisons to us; its arrays still broadcast

    def __init__(self, graph: Graph, node: int) -> None:
        self.graph = graph
        self.node = node

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swap=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swap=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swap=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swap=True)
    __le__, __ge__ = _binary("at_most"), _binary("at_most", swap=True)
    __eq__, __ne__ = _binary("equal"), _binary("unequal")
    __and__ = __rand__ = _logical("and")
    __or__ = __ror__ = _logical("or")
    __rpow__ = _binary("pow", swap=True)
    _any_power = _binary("pow")

    def __neg__(self) -> Symbol:
        return self._op("neg", self)

    def __pos__(self) -> Symbol:
        return self

    conjugate = item = __pos__  # as on a NumPy float

    def __abs__(self) -> Symbol:
        return self._op("abs", self)

    def __floor__(self) -> Symbol:
        return self._op("floor", self)

    def __ceil__(self) -> Symbol:
        return -(-self).__floor__()

    def __mod__(self, other: Number) -> Symbol:
        rest = self._op("fmod", self, other)  # C gives it the sign of self, Python that of other
        return self._op("select", (rest != 0) & ((rest < 0) != (other < 0)), rest + other, rest)

    def __floordiv__(self, other: Number) -> Symbol:
        return ((self - self % other) / other + 0.5).__floor__()

    def __divmod__(self, other: Number) -> tuple[Symbol, Symbol]:
        return self // other, self % other

    def __rmod__(self, other: Number) -> Symbol:
        return Symbol(self.graph, node_of(self.graph, other)) % self

    def __rfloordiv__(self, other: Number) -> Symbol:
        return Symbol(self.graph, node_of(self.graph, other)) // self

    def __pow__(self, exponent: Any) -> Any:
        """Small whole and half powers become multiplications and a square root."""
        n = as_number(exponent)
        if n is None or isinstance(n, Symbol) or not abs(n) <= LARGEST_UNROLLED_POWER or n * 2 % 1:
            return self._any_power(exponent)
        if n < 0:
            return 1 / self**-n
        if n % 1:  # abs and select: pow(-0.0, 0.5) is 0.0, and pow(-inf, 0.5) is inf
            return self._op(
                "select", self == -inf, inf, abs(self._op("sqrt", self) * self ** (n // 1))
            )
        if n <= 1:
            return self if n else 1.0
        half = self ** (n // 2)
        return half * half * self if n % 2 else half * half

    def apply(self, name: str, *arguments: Any) -> Number:
        if name == "last_gate" and self.graph.per_sample:
            # It leads straight to a weight, and in `fit` any NaN there ends the run. So a plain
            # 0 or 1 will do, which makes an embedding's gradient a matrix product.
            return self
        if name in ("gate", "last_gate"):
            return self._gated(1)
        if len(arguments) == 1 and arguments[0] is self:
            return Symbol(self.graph, self.graph.add(name, (self.node,)))
        match name, arguments:
            case "dot", (xs, ys):
                return self._op(name, *xs, *ys)
            case "largest", (xs,):
                return self._op(name, *xs)
            case "take", (table, index):
                return self._op(name, *table, index)
            case "checked_index", (index, low, size, message):
                passed = (index >= low) & (index < size) & (index == index.__floor__())
                self.graph.checks.append(Check(passed.node, index.node, message))
                return self._op("select", passed, index, nan)
        return self._op(name, *arguments)

    def _gated(self, number: Number) -> Gate:
        return Gate(self, number, self._op("select", self, number, 0))

    def _op(self, op: str, *arguments: Number) -> Symbol:
        graph = self.graph
        return Symbol(graph, graph.add(op, tuple([node_of(graph, x) for x in arguments])))

    __bool__ = _refusal(
        f"Python cannot branch (if, while, and, or, max, min, sorted) on {_UNKNOWN}. "
        "Use mg.where(condition, a, b), mg.maximum or mg.softmax, and & or | between conditions. "
        "NumPy's comparisons, maximum, clip and where branch too: go element by element."
    )
    __float__ = __int__ = __round__ = __trunc__ = _refusal(
        f"Cannot make a float or an int from {_UNKNOWN}. Use this library's functions "
        "(mg.sin(x), not math.sin(x)), leave out float() and int(), and collect such numbers in "
        "a list or np.zeros_like(argument), not in an array of floats."
    )
    __index__ = __hash__ = _refusal(
        f"Cannot index or count with {_UNKNOWN}. For a look-up, use mg.take(table, index). "
        "For a size or a count, fix it first: jit(functools.partial(f, n=10))."
    )
    __invert__ = __xor__ = __rxor__ = __lshift__ = __rshift__ = _refusal(_ONLY_CONDITIONS)
    __str__ = __format__ = _refusal(
        f"Cannot print or format {_UNKNOWN}. Return it, and print it outside."
    )

    def __repr__(self) -> str:
        return f"<traced number {self.node}>"

    def __deepcopy__(self, memo: object) -> Symbol:
        return self


Real.register(Symbol)
# NumPy computes np.exp(array of objects) by calling each object's method.
for _name, _function in {**FUNCTIONS, "arctan": FUNCTIONS["atan"]}.items():
    setattr(Symbol, _name, partialmethod(_function))


class Gate(Symbol):
    """A gradient that is `number` if `condition` holds, and otherwise is not there at all.

    Multiplying keeps it shut, so a NaN slope in a branch that `where` did not take goes nowhere.
    Once a node is reached either way, its gradient is an ordinary Symbol again.
    """

    __slots__ = ("condition", "number")

    def __init__(self, condition: Symbol, number: Number, or_zero: Symbol) -> None:
        super().__init__(or_zero.graph, or_zero.node)
        self.condition = condition
        self.number = number

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Gate):
            both = other.condition
            if both.node != self.condition.node:
                both = self._op("and", both, self.condition)  # any number can be a condition
            return both._gated(self.number * other.number)
        if as_number(other) is None:
            return NotImplemented
        if not isinstance(other, Symbol) and other == 1:
            return self
        if not isinstance(self.number, Symbol):
            return self.condition._gated(other * self.number)
        # Masking each factor, and not the product, leaves sums of products to be found later.
        masked = self._op("mul", self._op("select", self.condition, other, 0), self)
        return Gate(self.condition, other * self.number, masked)

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __neg__(self) -> Symbol:
        return self.condition._gated(-self.number)

    def __add__(self, other: Any) -> Any:
        total = Symbol.__add__(self, other)
        if not isinstance(other, Gate):
            return total
        if self.condition.node == other.condition.node:
            return self.condition._gated(self.number + other.number)
        either = self._either(self.condition.node, other.condition.node)
        return total if either is None else Gate(Symbol(self.graph, either), total, total)

    def _either(self, a: int, b: int) -> int | None:
        """The node for `a or b`, or None if that always holds."""
        ops, arguments = self.graph.ops, self.graph.arguments
        for one, other in (a, b), (b, a):
            if ops[one] == "not" and arguments[one] == (other,):
                return None
            if ops[one] == "and" and other in arguments[one]:
                return other
        if ops[a] == ops[b] == "and" and arguments[a][0] == arguments[b][0]:
            inner = self._either(arguments[a][1], arguments[b][1])
            if inner is None:  # the two branches of a where that is itself inside a branch
                return arguments[a][0]
        return self.graph.add("or", (a, b))
