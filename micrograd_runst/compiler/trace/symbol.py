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
from functools import cache
from math import inf, nan, trunc
from typing import Any, ClassVar, NoReturn

import numpy as np

from ...core.floats import Number, Traced, as_number, to_number
from ...core.modes import warning_is_on
from ...core.ndarrays import function_hook, object_array, ufunc_hook
from ..graph import Check, Graph
from .effort import NEEDS_A_LENGTH
from .errors import users_line
from .hints import EXACT_KINDS
from .kinds import (
    TRUTHS,
    UNCERTAIN,
    FloatOrInt,
    IntOrFloat,
    common_kind,
    is_whole,
    one,
    result_kind,
)
from .recording import Recording

LARGEST_UNROLLED_POWER = 16
NEARLY_WHOLE = 1e-14
SMALL_STEP = 1000  # added to a whole number, this needs no guard: they are kept far from the limit

CONDITIONS = frozenset({"less", "at_most", "equal", "unequal", "and", "or", "not"})

# The operations that `Symbol.apply` leaves to the modules which build on this one.
PRIMITIVES: dict[str, Callable[..., Any]] = {}

_new = object.__new__


def node_of(graph: Graph, number: Number) -> int:
    return number.node if isinstance(number, Symbol) else graph.constant(float(number))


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
        if other_type is Symbol is type(self):  # nearly every call
            result, node = symbol_class(bool) if is_test else Symbol, other.node
        elif other_type is int and other == identity and self.kind is float:
            return self  # where every sum starts, and every slope of +
        elif not _is_number(other_type) or (op == "mul" and getattr(other, "is_mask", False)):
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


def _is_a_kind_of_number(kind: type) -> bool:
    return issubclass(kind, (Symbol, float, int, np.floating, np.integer, np.bool_))


_is_number: Callable[[type], bool] = cache(_is_a_kind_of_number)


def _whole_result(result: Symbol, op: str, a: Symbol, b: Any) -> Symbol:
    if op == "add" and a.graph.mixes_numpy and a.kind in TRUTHS and kind_of(b) in TRUTHS:
        a.graph.guard(
            node_of(a.graph, a & b), holds=False
        )  # only a plain call knows whose they are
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


def _array_method(name: str) -> Callable[..., Any]:
    """NumPy's numbers have the methods of its arrays."""

    def method(self: Symbol, *args: Any) -> Any:
        result = getattr(object_array([self], (1,)), name)(*args)
        return result[0] if isinstance(result, np.ndarray) else result

    return method


def _refusal(cause: str) -> Callable[..., Any]:
    def method(self: Symbol, *_: object) -> NoReturn:
        self.graph.refuse(cause)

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
    is_mask: ClassVar[bool] = False  # see masks.py

    def __init__(self, graph: Any, node: int) -> None:
        self.graph: Recording = graph
        self.node = node

    def of_kind(self, kind: type, number: Number = None) -> Symbol:
        """This number, or another, as a Symbol of that kind."""
        node = self.node if number is None else node_of(self.graph, number)
        return symbol_class(kind)(self.graph, node)

    def as_float(self) -> Symbol:
        """`float(self)`. In the graph, an int such as `-n` may be -0.0, which no real int is."""
        return (
            self._op("select", self == 0, 0.0, self) if is_whole(self.kind) else self.of_kind(float)
        )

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
        return self.of_kind(int) if is_whole(self.kind) else self._as_int(self._op("floor", self))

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
        if kind is FloatOrInt:  # the last digits of a large int would decide
            self.guard_exact()
        x, y = self.of_kind(float), other.of_kind(float) if isinstance(other, Symbol) else other
        rest = self._unless_zero(other, self.of_kind(kind, self._op("fmod", x, y))).of_kind(float)
        wraps = (rest != 0) & ((rest < 0) != (y < 0))  # C gives it the sign of x, Python that of y
        quotient = self._op("floor", (x - rest)._divide(y) - wraps + 0.5)
        remainder = self._op("select", wraps, rest + y, rest)
        if not is_whole(kind):  # even a remainder of 0 has the sign of y
            remainder = self._op("select", rest != 0, remainder, self._op("mul", 0.0, y))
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
        if _is_approximate(self.graph, self.node):  # int(log(10, 10)) must not depend on a last bit
            x = self.of_kind(float)
            self.graph.guard((abs(x - self._op("rint", x)) >= NEARLY_WHOLE * abs(x)).node)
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
        if name in PRIMITIVES:
            return PRIMITIVES[name](*arguments)
        if len(arguments) == 1 and arguments[0] is self and name != "is_rare":
            return self.negated() if name == "not" else Symbol(graph, graph.add(name, (self.node,)))
        match name, arguments:
            case "select", (_, a, b):
                kind = common_kind(kind_of(a), kind_of(b)) or float
                kind = kind if warning_is_on.get() or kind is not FloatOrInt else float  # in an op
                return self.of_kind(kind, self._op(name, *arguments))
            case "atan2", _:
                arguments = tuple(x.as_float() if isinstance(x, Symbol) else x for x in arguments)
            case "dot", (xs, ys):
                nodes = [x.node if type(x) is Symbol else node_of(graph, x) for x in (*xs, *ys)]
                return Symbol(graph, graph.add(name, tuple(nodes)))
            case "is_rare", _:
                graph.guard(self.node, holds=False)
                return False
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

    def _unary(self, op: str) -> Symbol:
        kind = int if self.kind is bool else self.kind
        return symbol_class(kind)(self.graph, self.graph.add(op, (self.node,)))

    def _op(self, op: str, *arguments: Number) -> Symbol:
        graph = self.graph
        return Symbol(graph, graph.add(op, tuple([node_of(graph, x) for x in arguments])))

    # Where Python insists on a plain answer, it gets the example's, and a guard.

    def __bool__(self) -> bool:
        return self.graph.decide(self.node)

    def __index__(self) -> int:
        graph = self.graph
        for position in _lengths_behind(graph, self.node):  # a program for each is quicker to find
            graph.hints.blame(NEEDS_A_LENGTH, users_line())
            graph.retry(graph.hints.fixed_length, position)
        if self.kind is IntOrFloat:
            graph.retry(graph.hints.precautions, EXACT_KINDS)
        if not self.may_be_whole:
            self._no_float()
        graph.stay_with_example()
        number = graph.peek(self.node)
        graph.guard((self == number).node)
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

    def astype(self, dtype: Any) -> Any:
        return object_array([self], (1,)).astype(dtype)[0]

    sum, mean, max, min, round = map(_array_method, ["sum", "mean", "max", "min", "round"])
    conjugate, real = __pos__, property(__pos__)

    def __deepcopy__(self, memo: object = None) -> Symbol:
        return self

    __copy__ = __deepcopy__


@cache
def symbol_class(kind: type) -> Any:
    if kind is float:
        return Symbol
    may_be_whole = is_whole(kind) or kind is IntOrFloat
    seems = float if kind in UNCERTAIN else kind
    members = {"__slots__": (), "__class__": seems, "kind": kind, "may_be_whole": may_be_whole}
    return type("Symbol", (Symbol,), members)


def _lengths_behind(graph: Recording, node: int) -> list[int]:
    """The arguments from whose varying lengths this node is computed in a few steps."""
    nodes = [node] if graph.lengths else []
    for each in nodes:
        if len(nodes) < 100 and len(arguments := graph.arguments[each]) <= 3:
            nodes += (x for x in arguments if x not in nodes and graph.ops[each] != "result")
    return [graph.lengths[x] for x in nodes if x in graph.lengths]


def _is_approximate(graph: Graph, node: int, depth: int = 3) -> bool:
    """Whether it comes straight from a function that compiled code may round in another way."""
    if graph.ops[node] in ("add", "sub", "mul", "div", "neg") and depth:
        return any(_is_approximate(graph, x, depth - 1) for x in graph.arguments[node])
    return graph.ops[node] in ("cbrt", "exp", "exp2", "log", "log10", "log1p", "log2", "pow")


def _is_positive(x: Symbol) -> bool:
    """Whether `x` is like `sqrt(v) + eps` or `1 + exp(z)`, which need no guard as divisors."""
    ops, arguments, constants = x.graph.ops, x.graph.arguments, x.graph.constants
    if ops[x.node] != "add":
        return False
    a, b = sorted(arguments[x.node], key=constants.__contains__)
    is_square = ops[a] == "mul" and len(set(arguments[a])) == 1
    return constants.get(b, 0) > 1e-30 and (is_square or ops[a] in ("abs", "sqrt", "exp"))
