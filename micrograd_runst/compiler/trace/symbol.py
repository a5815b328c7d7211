"""Numbers that write what is done to them into a graph.

Put a `Symbol` in a Value's `.data` and run the ordinary engine. The forward pass, `backward()`
and an update loop in plain Python all land in the same graph.

Compiled code has only floats, but a Symbol has the *kind* of the number that it stands for: it
passes `isinstance(x, int)` if that number would. Where Python would raise an exception, or keep
more digits than a float has, it adds a guard.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, partialmethod
from math import inf, nan, trunc
from numbers import Real
from typing import Any, ClassVar, NoReturn

import numpy as np

from ...core.floats import Number, Traced, as_number, to_number
from ...core.modes import warning_is_on
from ...core.ndarrays import function_hook, ufunc_hook
from ...ops import FUNCTIONS, NUMPY_NAMES
from ..graph import Check, Graph
from .kinds import TRUTHS, IntOrFloat, common_kind, is_whole, one, result_kind
from .recording import Recording, being_traced

LARGEST_UNROLLED_POWER = 16
SMALL_STEP = 1000  # added to a whole number, this needs no guard: they are kept far from the limit

CONDITIONS = frozenset({"less", "at_most", "equal", "unequal", "and", "or", "not"})

_new = object.__new__


def node_of(graph: Graph, number: Number) -> int:
    if not isinstance(number, Symbol):
        return graph.constant(float(number))
    if number.graph is not graph:
        (being_traced.get() or number.graph).refuse(
            "it uses a number from the tracing of another function. Pass that in as an argument"
        )
    return number.node


def kind_of(number: Number) -> type:
    return number.kind if isinstance(number, Symbol) else type(number)


class _Results(dict[tuple[type, type], Any]):
    """The class of Symbol that an operator gives for two types."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def __missing__(self, types: tuple[type, type]) -> type[Symbol]:
        kinds = (getattr(each, "kind", each) for each in types)
        self[types] = result = symbol_class(result_kind(self.function, *kinds))
        return result


def _binary(op: str, function: Callable[..., Any], *, swap: bool = False) -> Callable[..., Any]:
    results, identity, is_test = _Results(function), {"add": 0, "mul": 1}.get(op), op in CONDITIONS

    def method(self: Symbol, other: Any) -> Any:
        graph, other_type = self.graph, type(other)
        if other_type is Symbol is type(self) and other.graph is graph:  # nearly every call
            result, node = symbol_class(bool) if is_test else Symbol, other.node
        elif other_type is int and other == identity and self.kind is float:
            return self  # where every sum starts, and every slope of +
        elif not _is_number(other_type) or (op == "mul" and issubclass(other_type, Gate)):
            return NotImplemented
        else:
            result = results[type(self), other_type]
            if result.kind is self.kind and not isinstance(other, Symbol) and identity is not None:
                if other == identity:
                    return self
                if other == -identity:
                    return -self
            node = node_of(graph, other if isinstance(other, Symbol) else to_number(other))
        symbol = _new(result)
        symbol.graph = graph
        symbol.node = graph.add(op, (node, self.node) if swap else (self.node, node))
        if result.may_be_whole and not is_test:
            return _whole_result(symbol, op, self, other)
        return symbol

    return method


_is_number: Callable[[type], bool] = cache(lambda kind: issubclass(kind, (Symbol, Real, np.bool_)))


def _whole_result(result: Symbol, op: str, a: Symbol, b: Any) -> Symbol:
    if result.kind is np.bool_:  # NumPy's True + True is True
        return result.of_kind(np.bool_, result._op("unequal", result, 0))
    is_small = a.kind is bool or kind_of(b) is bool or (type(b) is int and abs(b) <= SMALL_STEP)
    if not (is_small and op != "mul" and result.kind in (int, np.int64)):
        result.guard_exact()
    return result


def _logical(op: str, absorbing: bool | None) -> Callable[[Symbol, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        if not _is_number(type(other)):
            return NotImplemented
        if self.kind not in TRUTHS or kind_of(other) not in TRUTHS:
            self.graph.refuse(_NO_BITS)
        if absorbing is not None and not isinstance(other, Symbol):
            return absorbing if bool(other) is absorbing else self
        kind = np.bool_ if np.bool_ in (self.kind, kind_of(other)) else bool
        return self.of_kind(kind, self._op(op, self, other))

    return method


def _reflected(method: Callable[..., Any]) -> Callable[[Symbol, Any], Any]:
    def reflected(self: Symbol, other: Any) -> Any:
        return method(self.like(other), self) if _is_number(type(other)) else NotImplemented

    return reflected


def _refusal(cause: str) -> Callable[..., Any]:
    def method(self: Symbol, *_: object) -> NoReturn:
        (being_traced.get() or self.graph).refuse(cause)

    return method


_NO_BITS = "it works on the bits of a computed number. Use % and // instead"
_sums = _Results(operator.add)


class Symbol(Traced):
    """A node of a graph, acting as a float. `symbol_class` makes the other kinds."""

    __slots__ = ("graph", "node")
    __array_ufunc__, __array_function__ = ufunc_hook, function_hook
    __class__: Any = float  # what `isinstance` and `match` fall back on
    kind: ClassVar[type] = float
    may_be_whole: ClassVar[bool] = False

    def __init__(self, graph: Any, node: int) -> None:
        self.graph: Recording = graph
        self.node = node

    def of_kind(self, kind: type, number: Number = None) -> Symbol:
        """This number, or another, as a Symbol of that kind."""
        node = self.node if number is None else node_of(self.graph, number)
        return symbol_class(kind)(self.graph, node)

    def like(self, number: Number) -> Symbol:
        """A plain number as a Symbol of the same graph."""
        return self.of_kind(type(one(type(number))), as_number(number))

    __add__, __radd__ = _binary("add", operator.add), _binary("add", operator.add, swap=True)
    __sub__, __rsub__ = _binary("sub", operator.sub), _binary("sub", operator.sub, swap=True)
    __mul__, __rmul__ = _binary("mul", operator.mul), _binary("mul", operator.mul, swap=True)
    __lt__, __gt__ = _binary("less", operator.lt), _binary("less", operator.lt, swap=True)
    __le__, __ge__ = _binary("at_most", operator.le), _binary("at_most", operator.le, swap=True)
    __eq__, __ne__ = _binary("equal", operator.eq), _binary("unequal", operator.ne)
    __and__ = __rand__ = _logical("and", False)
    __or__ = __ror__ = _logical("or", True)
    __xor__ = __rxor__ = _logical("unequal", None)
    _divide = _binary("div", operator.truediv)

    def __truediv__(self, other: Any) -> Any:
        return self._unless_zero(other, self._divide(other))

    def __neg__(self) -> Symbol:
        return self._unary("neg")

    def __abs__(self) -> Symbol:
        return self._unary("abs")

    def __pos__(self) -> Symbol:
        return self

    def __invert__(self) -> Symbol:
        return self.negated() if self.kind is np.bool_ else self.graph.refuse(_NO_BITS)

    def negated(self) -> Symbol:
        """`not self`"""
        kind = self.kind if self.kind in TRUTHS else bool
        if self.graph.ops[self.node] == "not":
            (inner,) = self.graph.arguments[self.node]
            if self.graph.ops[inner] in CONDITIONS:
                return symbol_class(kind)(self.graph, inner)
        return self.of_kind(kind, self._op("not", self))

    def __floor__(self) -> Symbol:
        return self if self.kind is int else self._as_int(self._op("floor", self))

    def __ceil__(self) -> Symbol:
        return self._as_int(-self._op("floor", -self))

    def __trunc__(self) -> Symbol:
        if is_whole(self.kind):
            return self.of_kind(int)
        size = self._op("floor", abs(self))
        return self._as_int(self._op("select", self < 0, -size, size))

    def __round__(self, digits: int | None = None) -> Symbol:
        x = self.of_kind(float)
        if digits is not None:  # Python rounds the exact decimal, so near a tie leave it to Python
            scale = 10.0 ** abs(digits)
            scaled = x * scale if digits >= 0 else x / scale
            whole = self._op("rint", scaled)
            self.graph.guard((0.5 - abs(scaled - whole) > 1e-7 * abs(scaled)).node)
            return self.of_kind(self.kind, whole / scale if digits >= 0 else whole * scale)
        return self._as_int(self._op("rint", x))

    def __divmod__(self, other: Any) -> Any:
        if not _is_number(type(other)):
            return NotImplemented
        kind = _sums[type(self), type(other)].kind
        x, y = self.of_kind(float), other.of_kind(float) if isinstance(other, Symbol) else other
        rest = self._unless_zero(other, self.of_kind(kind, self._op("fmod", x, y))).of_kind(float)
        wraps = (rest != 0) & ((rest < 0) != (y < 0))  # C gives it the sign of x, Python that of y
        quotient = self._op("floor", (x - rest)._divide(y) - wraps + 0.5)
        remainder = self._op("select", wraps, rest + y, rest)
        return self.of_kind(kind, quotient), self.of_kind(kind, remainder)

    def __floordiv__(self, other: Any) -> Any:
        return divmod(self, other)[0] if _is_number(type(other)) else NotImplemented

    def __mod__(self, other: Any) -> Any:
        return divmod(self, other)[1] if _is_number(type(other)) else NotImplemented

    def __pow__(self, exponent: Any) -> Any:
        if not _is_number(type(exponent)):
            return NotImplemented
        kind = _sums[type(self), type(exponent)].kind
        if not isinstance(exponent, Symbol):
            exponent = as_number(exponent)
            kind = float if kind is int and exponent < 0 else kind
        elif is_whole(kind):
            self.graph.guard((exponent >= 0).node)
        result = self.of_kind(kind, self.of_kind(float)._power(exponent))
        if result.may_be_whole:
            result.guard_exact()
        elif result._can_raise():  # an overflow, 0 ** -1, or a complex result
            self.graph.guard_finite(result.node)
        return result

    def _power(self, n: Any) -> Number:
        """Small whole and half powers become multiplications and a square root."""
        if isinstance(n, Symbol) or not abs(n) <= LARGEST_UNROLLED_POWER or n * 2 % 1:
            return self._any_power(n)
        if n < 0:
            return self.like(1.0)._divide(self._power(-n))
        if n % 1:  # abs and select: pow(-0.0, 0.5) is 0.0, and pow(-inf, 0.5) is inf
            root = abs(self._op("sqrt", self) * self._power(n // 1))
            return root if self._can_raise() else self._op("select", self == -inf, inf, root)
        if n <= 1:
            return self if n else 1.0
        half = self._power(n // 2)
        return half * half * self if n % 2 else half * half

    def _any_power(self, n: Any) -> Symbol:
        if not self.graph.is_single or isinstance(n, Symbol) or not 2**-20 < abs(n) < 2**10:
            return self._op("pow", self, n)
        # Rounding the exponent to a float32 would be magnified by log(x), so it goes in two parts.
        head = trunc(n * 2**13) / 2**13
        power = self._op("pow", self, head)
        return power * self._op("pow", self, n - head) if n != head else power

    def __rpow__(self, base: Any) -> Any:
        """Remembered, because Adam asks for the same `beta ** t` again for each parameter."""
        if not _is_number(type(base)):
            return NotImplemented
        if isinstance(base, Symbol):
            return Symbol.__pow__(base, self)
        key = self.node, self.kind, self.graph.path, type(base), base, warning_is_on.get()
        if key not in self.graph.powers:
            self.graph.powers[key] = self.like(base) ** self
        return self.graph.powers[key]

    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__, __rmod__ = _reflected(__floordiv__), _reflected(__mod__)
    __rdivmod__ = _reflected(__divmod__)

    def _can_raise(self) -> bool:
        """NumPy's numbers give NaN where Python's raise, and so do ours inside an operation."""
        return warning_is_on.get() and not issubclass(self.kind, np.generic)

    def _unless_zero(self, divisor: Any, result: Any) -> Any:
        is_safe = _is_positive(divisor) if isinstance(divisor, Symbol) else divisor != 0
        if (
            result is not NotImplemented
            and not is_safe
            and (result._can_raise() or result.may_be_whole)
        ):
            self.graph.guard_finite(result.node)
        return result

    def _as_int(self, whole: Symbol) -> Symbol:
        if not warning_is_on.get():
            return whole
        result = whole.of_kind(int)
        result.guard_exact()
        return result

    def guard_exact(self) -> None:
        """That a float holds this whole number, and that NumPy would not wrap it round."""
        limit = 2**23 if self.graph.is_single else 2**52
        x = self.of_kind(float)
        fits = abs(x) <= limit
        if issubclass(self.kind, np.integer) and self.kind is not np.int64:
            bounds = np.iinfo(self.kind)
            fits = (x >= max(bounds.min, -limit)) & (x <= min(bounds.max, limit))
        self.graph.exactness_guards.append(self.graph.guard(fits.node))

    def apply(self, name: str, *arguments: Any) -> Number:
        graph = self.graph
        if name == "gate":
            return self._gated(1)
        if len(arguments) == 1 and arguments[0] is self:
            return self.negated() if name == "not" else Symbol(graph, graph.add(name, (self.node,)))
        match name, arguments:
            case "select", (_, a, b):
                return self.of_kind(common_kind(kind_of(a), kind_of(b)), self._op(name, *arguments))
            case "dot", (xs, ys):
                nodes = [
                    x.node if type(x) is Symbol and x.graph is graph else node_of(graph, x)
                    for x in (*xs, *ys)
                ]
                return Symbol(graph, graph.add(name, tuple(nodes)))
            case "largest", (xs,):
                return self._op(name, *xs)
            case "checked_index", (index, low, size, message):
                index = index.of_kind(float)
                passed = (index >= low) & (index < size) & (index == self._op("floor", index))
                excused = passed if graph.path is None else passed | self._path().negated()
                graph.checks.append(Check(excused.node, index.node, message))
                return self._op("select", passed, index, nan)
        return self._op(name, *arguments)

    def _path(self) -> Symbol:
        return symbol_class(bool)(self.graph, self.graph.path)

    def _gated(self, number: Number) -> Gate:
        return Gate(self, number, self._op("select", self, number, 0))

    def _unary(self, op: str) -> Symbol:
        kind = int if self.kind is bool else self.kind
        return symbol_class(kind)(self.graph, self.graph.add(op, (self.node,)))

    def _op(self, op: str, *arguments: Number) -> Symbol:
        graph = self.graph
        return Symbol(graph, graph.add(op, tuple([node_of(graph, x) for x in arguments])))

    # Where Python insists on a plain answer, it gets the example's, and a guard.

    def __bool__(self) -> bool:
        if self.node not in self.graph.decided:
            self.graph.stay_with_example()
        return self.graph.decide(self.node)

    def __index__(self) -> int:
        self.graph.stay_with_example()
        number = self.graph.peek(self.node)
        if not (self.may_be_whole and float(number).is_integer()):
            self._no_float()
        self.graph.guard((self == number).node)
        return int(number)

    def __int__(self) -> int:
        return self.__trunc__().__index__()

    def __hash__(self) -> int:
        return hash(self.__index__())

    __float__ = _no_float = _refusal(
        "it gives a computed number to code that needs a real float, such as an array of floats "
        "or a function that cannot be compiled. Use arithmetic and this library's functions"
    )
    __lshift__ = __rshift__ = __rlshift__ = __rrshift__ = _refusal(_NO_BITS)
    __str__ = __repr__ = __format__ = _refusal(
        "it turns a computed number into text. Return the number, and format it outside"
    )
    as_integer_ratio = _no_float
    bit_length = bit_count = hex = to_bytes = tobytes = _refusal(_NO_BITS)

    def is_integer(self) -> Symbol:
        return (self._op("floor", self) == self) & (abs(self) < inf)

    def item(self) -> Symbol:
        return self.of_kind(bool if self.kind in TRUTHS else int if is_whole(self.kind) else float)

    conjugate, real = __pos__, property(__pos__)

    def __deepcopy__(self, memo: object = None) -> Symbol:
        return self

    __copy__ = __deepcopy__


@cache
def symbol_class(kind: type) -> Any:
    if kind is float:
        return Symbol
    may_be_whole = is_whole(kind) or kind is IntOrFloat
    seems = float if kind is IntOrFloat else kind
    members = {"__slots__": (), "__class__": seems, "kind": kind, "may_be_whole": may_be_whole}
    return type("Symbol", (Symbol,), members)


def _is_positive(x: Symbol) -> bool:
    """Whether `x` is like `sqrt(v) + eps` or `1 + exp(z)`, which need no guard as divisors."""
    ops, arguments, constants = x.graph.ops, x.graph.arguments, x.graph.constants
    if ops[x.node] != "add":
        return False
    a, b = sorted(arguments[x.node], key=constants.__contains__)
    is_square = ops[a] == "mul" and len(set(arguments[a])) == 1
    return constants.get(b, 0) > 1e-30 and (is_square or ops[a] in ("abs", "sqrt", "exp"))


# NumPy computes np.exp(array of objects) by calling each object's method.
for _name, _function in {**FUNCTIONS, **NUMPY_NAMES}.items():
    if not hasattr(Symbol, _name):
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
        for first, other in (a, b), (b, a):
            if ops[first] == "not" and arguments[first] == (other,):
                return None
            if ops[first] == "and" and other in arguments[first]:
                return other
        if ops[a] == ops[b] == "and" and arguments[a][0] == arguments[b][0]:
            inner = self._either(arguments[a][1], arguments[b][1])
            if inner is None:  # the two branches of a where that is itself inside a branch
                return arguments[a][0]
        return self.graph.add("or", (a, b))
