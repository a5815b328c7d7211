"""`Value`: a number that remembers how it was made, so that it can find its gradients.

    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    y.backward()        # a.grad == 4.0, b.grad == 2.0

Each operation makes a node that holds its result, its operands, and its *local slopes*: how fast
the result moves when each operand moves. `backward` multiplies those slopes along the graph.
This file has `+` and `*`. The other operations are one line each, in `ops.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count, repeat, starmap
from math import inf, isfinite
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from .floats import Number, as_number, to_number
from .modes import recording
from .nonfinite import vetted

Slopes = tuple[Number, ...]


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

_is_recording = recording.get
_sort_numbers = count(1.0)
_one_sort_at_a_time = RLock()


class Value:
    """One number (`data`), and the slope of the final result with respect to it (`grad`)."""

    # Most nodes have one or two operands, and keep them and their slopes directly in slots. The
    # rest have `_left = None`, and keep them in the tuples `_operands` and `_slopes`.
    __slots__ = (  # noqa: RUF023
        "data", "grad", "_rule", "_last_sort",
        "_left", "_left_slope", "_right", "_right_slope",
        "__dict__", "__weakref__",
    )  # fmt: skip
    _left: Any
    _right: Any
    _left_slope: Number
    _right_slope: Number

    label = ""
    _custom_step: Callable[[], None] | None = None  # set by `node._backward = closure`

    def __init__(
        self,
        data: Number,
        _children: Iterable[Value] = (),
        _op: str | Slopes = "",
        label: str = "",
    ) -> None:
        """`_op` names the operation or, as in microgpt, is the tuple of its local slopes."""
        self.data: Number = data if type(data) is float else to_number(data)
        self.grad: Number = 0
        self._rule = LEAF
        self._last_sort = inf
        self._left = None
        self._operands: tuple[Value, ...] = ()
        self._slopes: Slopes = ()
        if _children or _op:
            self._link(_children, _op)
        if label:
            self.label = label

    def __add__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented
        data = self.data + other.data
        if type(data) is not float or not isfinite(data):
            data = vetted(data, "+", (self.data, other.data))
        if not _is_recording():
            return Value(data)
        out = next(_blank_nodes)
        out.data, out.grad = data, 0
        out._rule, out._last_sort = ADD, 0.0
        out._left, out._right = self, other  # both slopes are 1
        return out

    def __mul__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented
        data = self.data * other.data
        if type(data) is not float or not isfinite(data):
            data = vetted(data, "*", (self.data, other.data))
        if not _is_recording():
            return Value(data)
        out = next(_blank_nodes)
        out.data, out.grad = data, 0
        out._rule, out._last_sort = MULTIPLY, 0.0
        out._left, out._left_slope = self, other.data
        out._right, out._right_slope = other, self.data
        return out

    __radd__ = __add__
    __rmul__ = __mul__

    def backward(self) -> None:
        """Add d(self)/d(leaf) to the `grad` of every leaf, and set it in every inner node."""
        order = inner_nodes(self)
        zero = 0.0 if isinstance(self.data, float) else 0  # fractions stay exact
        for node in order:
            if node._left is not None or node._operands:
                node.grad = zero  # what an earlier pass left here has already reached the leaves
        self.grad += zero + 1
        # In reverse order, a node's gradient is complete before it is passed on.
        pass_gradients_on(reversed(order))

    def detach(self) -> Value:
        """The same number with no history, so that no gradient flows back through it."""
        return record(self.data, Rule("detach"), (), ())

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

    if TYPE_CHECKING:  # what views.py and ops.py add to the class
        _prev: set[Value]
        _op: str
        _backward: Callable[[], None]

        def _link(self, children: Iterable[Value], op: str | Slopes) -> None: ...
        def __neg__(self) -> Value: ...
        def __sub__(self, other: Value | Number) -> Value: ...

        __rsub__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __sub__
        __pos__ = __abs__ = exp = expm1 = log = log1p = sqrt = sin = cos = tan = atan = __neg__
        tanh = erf = relu = leaky_relu = sigmoid = softplus = silu = gelu = __neg__


# No node needs both kinds of storage, so the tuples borrow two slots. Smaller nodes are faster.
Value._operands, Value._slopes = Value._right, Value._right_slope
# The quickest way to a new node. Calling Value() would double the cost of an operation.
_blank_nodes = starmap(object.__new__, repeat((Value,)))


def inner_nodes(root: Value) -> list[Value]:
    """The operations that led to `root`, once each, and each after all of its operands.

    Each sort stamps its own number on the nodes that it has met, which is quicker than keeping a
    set of them. A leaf's stamp is infinite, so no sort stops for it.
    """
    order: list[Value] = []
    stack: list[Any] = [None, root]  # not recursion: a graph can be a million nodes deep
    with _one_sort_at_a_time:
        now = next(_sort_numbers)
        while True:  # Python 3.11 would not optimise a `while stack:` until its ninth call
            node = stack.pop()
            if node is None:  # the marker under a node's operands: they are all in place now
                if not stack:
                    return order
                order.append(stack.pop())
            elif node._last_sort < now:
                node._last_sort = now
                stack.append(node)
                stack.append(None)
                if node._left is None:
                    for operand in reversed(node._operands):
                        if operand._last_sort < now:
                            stack.append(operand)
                else:
                    if node._right is not None and node._right._last_sort < now:
                        stack.append(node._right)
                    if node._left._last_sort < now:
                        stack.append(node._left)


def pass_gradients_on(nodes: Iterable[Value]) -> None:
    """The chain rule: each operand gains the local slope times the node's own gradient."""
    for node in nodes:
        upstream = node.grad
        if node._rule is ADD:
            node._left.grad += upstream
            node._right.grad += upstream
        elif node._left is not None:
            node._left.grad += node._left_slope * upstream
            if node._right is not None:
                node._right.grad += node._right_slope * upstream
        elif node._custom_step is not None:
            node._custom_step()
        else:
            for operand, slope in zip(node._operands, node._slopes):
                operand.grad += slope * upstream


def operands(node: Value) -> tuple[Value, ...]:
    """What `node` was made from, in order. `x * x` lists `x` twice."""
    if node._left is None:
        return node._operands
    return (node._left,) if node._right is None else (node._left, node._right)


def topological_order(root: Value) -> list[Value]:
    """`inner_nodes` and the leaves too, each leaf just before its first use."""
    with_repeats = (x for node in inner_nodes(root) for x in (*operands(node), node))
    return list(dict.fromkeys(with_repeats)) or [root]


def record(data: Number, rule: Rule, inputs: tuple[Value, ...], slopes: Slopes) -> Value:
    """The node for an operation whose result and local slopes have been worked out."""
    if inputs and not _is_recording():
        return Value(data)
    out = next(_blank_nodes)
    out.data, out.grad = data, 0
    out._rule, out._last_sort = rule, 0.0 if inputs else inf
    out._left, out._operands, out._slopes = None, inputs, slopes
    return out


def record_small(
    data: Number, rule: Rule, left: Value, slope: Number, right: Value | None, right_slope: Number
) -> Value:
    """A quicker `record`, for one operand or two."""
    if not _is_recording():
        return Value(data)
    out = next(_blank_nodes)
    out.data, out.grad = data, 0
    out._rule, out._last_sort = rule, 0.0
    out._left, out._left_slope = left, slope
    out._right, out._right_slope = right, right_slope
    return out


def as_value(x: object) -> Value | None:
    """`x` itself if it is a Value, a constant if it is a number, and otherwise None."""
    if type(x) is not float and isinstance(x, Value):
        return x
    number = x if type(x) is float else as_number(x)
    return None if number is None else record(number, CONSTANT, (), ())


def to_value(x: object) -> Value:
    """Like `as_value`, but anything else is an error."""
    return x if isinstance(x, Value) else record(to_number(x), CONSTANT, (), ())


def data_of(x: Value | Number) -> Number:
    return x.data if isinstance(x, Value) else x
