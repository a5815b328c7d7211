"""`Value`: a number that remembers how it was made, so that it can find its gradients.

    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    y.backward()        # a.grad == 4.0, b.grad == 2.0

Each operation makes a node that holds its result, its operands, and its *local slopes*: how fast
the result moves when each operand moves. `backward` multiplies those slopes along the graph.
This file has `+` and `*`. The other operations are one line each, in `ops.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple, TypeVar

from .floats import Number, as_number

T = TypeVar("T")


class Rule(NamedTuple):
    """What kind of operation made a node."""

    name: str
    # Given the operands and then the result as Values, the slopes as Values. Only higher
    # derivatives need it: `backward` uses the numbers that were stored in the node.
    slopes: Callable[..., Any] | None = None


LEAF = Rule("")
CONSTANT = Rule("")  # a leaf made from a plain number, like the 2 in `x * 2`
ADD = Rule("+", lambda a, b, result: (1, 1))
MULTIPLY = Rule("*", lambda a, b, result: (b, a))

recording = ContextVar("recording", default=True)  # each thread has its own
_is_recording = recording.get
_allocate = object.__new__  # skips __init__, which would double the cost of an operation


class Value:
    """One number (`data`), and the slope of the final result with respect to it (`grad`)."""

    # `+` and `*` make most nodes, so they keep their two operands and slopes directly in slots.
    # Every other node has `_left = None` and keeps them in the tuples `_operands` and `_slopes`.
    __slots__ = (  # noqa: RUF023
        "data", "grad", "_rule",
        "_left", "_right", "_left_slope", "_right_slope",
        "_operands", "_slopes",
        "__dict__",
    )  # fmt: skip
    _right: Value
    _left_slope: Number
    _right_slope: Number

    label = ""
    _custom_step: Callable[[], None] | None = None  # set by `node._backward = closure`

    def __init__(
        self,
        data: Number,
        _children: Iterable[Value] = (),
        _op: str | tuple[Number, ...] = "",
        label: str = "",
    ) -> None:
        """`_op` names the operation or, as in microgpt, is the tuple of its local slopes."""
        self.data: Number = data if type(data) is float else _checked(data)
        self.grad: Number = 0
        self._left: Value | None = None
        self._operands = tuple(_children) if _children and _is_recording() else ()
        self._slopes: tuple[Number, ...] = ()
        self._rule = LEAF
        if isinstance(_op, str):
            if _op:
                self._rule = Rule(_op)
        else:
            self._slopes = tuple(_op)
        if label:
            self.label = label

    def __add__(self, other: Value | Number) -> Value:
        if not isinstance(other, Value) and (other := as_value(other)) is None:
            return NotImplemented
        if not _is_recording():
            return Value(self.data + other.data)
        out = _allocate(Value)
        out.data = self.data + other.data
        out.grad = 0
        out._rule = ADD
        out._left, out._left_slope = self, 1
        out._right, out._right_slope = other, 1
        return out

    def __mul__(self, other: Value | Number) -> Value:
        if not isinstance(other, Value) and (other := as_value(other)) is None:
            return NotImplemented
        if not _is_recording():
            return Value(self.data * other.data)
        out = _allocate(Value)
        out.data = self.data * other.data
        out.grad = 0
        out._rule = MULTIPLY
        out._left, out._left_slope = self, other.data
        out._right, out._right_slope = other, self.data
        return out

    __radd__ = __add__
    __rmul__ = __mul__

    def backward(self) -> None:
        """Add d(self)/d(leaf) to the `grad` of every leaf, and set it in every inner node."""
        order = topological_order(self)
        for node in order:
            if node._left is not None or node._operands:
                node.grad = 0  # what an earlier pass left here has already reached the leaves
        self.grad += 1
        # In reverse order, a node's gradient is complete before it is passed on.
        pass_gradients_on(reversed(order))

    def detach(self) -> Value:
        """The same number with no history, so that no gradient flows back through it."""
        return Value(self.data, (), "detach")

    def __lt__(self, other: Value | Number) -> bool:
        return self.data < data_of(other)

    def __le__(self, other: Value | Number) -> bool:
        return self.data <= data_of(other)

    def __gt__(self, other: Value | Number) -> bool:
        return self.data > data_of(other)

    def __ge__(self, other: Value | Number) -> bool:
        return self.data >= data_of(other)

    def __float__(self) -> float:
        raise TypeError(
            "Turning a Value into a float would lose its gradient. Use this library's functions "
            "(mg.sin(x), not math.sin(x)), or x.data for the plain number."
        )

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"

    # ops.py supplies the other operators, and a method for each function (`x.tanh()`).
    __neg__: ClassVar[Callable[[Value], Value]]
    __abs__: ClassVar[Callable[[Value], Value]]
    __sub__: ClassVar[Callable[[Value, Any], Value]]
    __rsub__: ClassVar[Callable[[Value, Any], Value]]
    __truediv__: ClassVar[Callable[[Value, Any], Value]]
    __rtruediv__: ClassVar[Callable[[Value, Any], Value]]
    __pow__: ClassVar[Callable[[Value, Any], Value]]
    __rpow__: ClassVar[Callable[[Value, Any], Value]]


def topological_order(root: Value) -> list[Value]:
    """Every node that `root` was made from, once each, and each after all of its operands."""
    order: list[Value] = []
    seen: set[Value] = set()
    stack: list[Any] = [root]  # not recursion: a graph can be a million nodes deep
    while stack:
        node = stack.pop()
        if node is None:  # the marker under a node's operands: they are all in place now
            order.append(stack.pop())
        elif node not in seen:
            seen.add(node)
            if node._left is not None:
                stack += (node, None, node._right, node._left)
            elif node._operands:
                stack += (node, None, *node._operands[::-1])
            else:
                order.append(node)
    return order


def pass_gradients_on(nodes: Iterable[Value]) -> None:
    """The chain rule: each operand gains the local slope times the node's own gradient."""
    for node in nodes:
        upstream = node.grad
        if node._left is not None:
            node._left.grad += node._left_slope * upstream
            node._right.grad += node._right_slope * upstream
        elif node._custom_step is not None:
            node._custom_step()
        elif node._operands:
            for operand, slope in zip(node._operands, node._slopes):
                operand.grad += slope * upstream


def record(
    data: Number, rule: Rule, operands: tuple[Value, ...], slopes: tuple[Number, ...]
) -> Value:
    """The node for an operation whose result and local slopes have been worked out."""
    if operands and not _is_recording():
        return Value(data)
    out = _allocate(Value)
    out.data = data
    out.grad = 0
    out._rule = rule
    out._left = None
    out._operands = operands
    out._slopes = slopes
    return out


def as_value(x: object) -> Value | None:
    """`x` itself if it is a Value, a constant if it is a number, and otherwise None."""
    if isinstance(x, Value):
        return x
    number = x if type(x) in (float, int) else as_number(x)
    return None if number is None else record(number, CONSTANT, (), ())


def to_value(x: object) -> Value:
    """Like `as_value`, but anything else is an error."""
    return x if isinstance(x, Value) else record(_checked(x), CONSTANT, (), ())


def data_of(x: Value | Number) -> Number:
    return x.data if isinstance(x, Value) else x


def _checked(data: object) -> Number:
    number = as_number(data)
    if number is None:
        raise TypeError(
            f"A Value holds one real number, such as 2.5, not a {type(data).__name__}. "
            "For several numbers, make a list of Values: [Value(x) for x in numbers]."
        )
    return number


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a per-thread variable a value for the length of a `with` block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Within `with no_grad():`, this thread's results are leaves: no graph is recorded."""
    with setting(recording, False):
        yield
