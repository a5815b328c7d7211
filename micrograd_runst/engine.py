"""`Value`: a number that remembers how it was made, so that it can find its gradients.

    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    y.backward()        # a.grad == 4.0, b.grad == 2.0

Each operation makes a node that holds its result, its operands, and its *local slopes*: how fast
the result moves when each operand moves. `backward` multiplies those slopes along the graph.

This file has `+` and `*`. The rest of `Value` is added by `ops.py` (`-`, `/`, `**`, `tanh` and so
on, a line each), `core/comparisons.py`, `core/courses.py` (`_prev`, `_op`) and `copying.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any, NamedTuple

from .core.declarations import AddedElsewhere
from .core.floats import Number, as_number, to_number
from .core.modes import outermost_derivative, recording
from .core.nonfinite import vetted


class Rule(NamedTuple):
    """What kind of operation made a node."""

    name: str
    slopes: Callable[..., Any] | None = None  # for second derivatives; `backward` needs no formula


LEAF = Rule("")  # an input or a weight
CONSTANT = Rule("")  # a leaf too, like the 2 in `x * 2`, but nobody asks for its gradient
ADD = Rule("+", lambda a, b, result: (1, 1))
MULTIPLY = Rule("*", lambda a, b, result: (b, a))

OPERANDS_ARE_DONE: Any = object()  # a marker on the sort's stack
_is_recording, _new = recording.get, object.__new__


class Value(AddedElsewhere):
    """One number (`data`), and the slope of the final result with respect to it (`grad`)."""

    __slots__ = (  # noqa: RUF023
        "data", "grad", "_rule",
        # In a leaf, both `_a` and `_wide` are None. Any other node has one of them:
        "_a", "_slope_a", "_b", "_slope_b",  # one operand or two, each with its local slope
        "_wide",  # any number of them, as in a long sum: see core/wide.py
        "_made_in",
        "__dict__", "__weakref__",
    )  # fmt: skip
    label = ""

    def __init__(
        self, data: Number, _children: Iterable[Value] = (), _op: Any = "", label: str = ""
    ) -> None:
        """A leaf: an input or a weight. `_children` and `_op` are for adding ops of your own."""
        self.data: Number = data if type(data) is float else to_number(data)
        self.grad: Number = 0
        self._rule = LEAF
        self._a = self._wide = None
        self._made_in = outermost_derivative.get()  # lets mg.grad(f) tell f's Values from weights
        if _children or _op:
            self._link(_children, _op)
        if label:
            self.label = label

    def __add__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented
        # A sum moves just as fast as either operand.
        return record(self.data + other.data, ADD, self, 1, other, 1)

    def __mul__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented
        # The slope for each factor is the other factor.
        return record(self.data * other.data, MULTIPLY, self, other.data, other, self.data)

    __radd__ = __add__
    __rmul__ = __mul__

    def backward(self) -> None:
        """Add d(self)/d(leaf) to the `grad` of every leaf, and overwrite that of inner nodes."""
        order = topological_order(self)
        zero = 0.0 if isinstance(self.data, float) else 0  # data may also be an exact Fraction
        for node in order:  # reset these, or a second call would count their gradients twice
            if node._a is not None or node._wide.operands:  # a leaf with a step of its own adds up
                node.grad = zero
        self.grad += zero + 1  # d(self)/d(self) is 1. It is added, as self may be a leaf
        # A node that is used twice gets gradient from both users. In reverse order they both
        # come before it, so its gradient is complete when its own turn comes.
        chain_rule(reversed(order))

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


def record(
    data: Number, rule: Rule, a: Value, slope_a: Number, b: Value | None, slope_b: Number
) -> Value:
    """The node for an operation on `a`, and perhaps `b`, whose result and slopes are known."""
    if type(data) is not float or not isfinite(data):  # warn where a NaN first appears
        data = vetted(data, rule.name, (a.data,) if b is None else (a.data, b.data))
    if not _is_recording():  # inside `with no_grad():`
        return Value(data)
    node = _new(Value)  # blank, as __init__ would make a leaf
    node.data, node.grad = data, 0
    node._rule, node._wide = rule, None
    node._a, node._slope_a = a, slope_a
    node._b, node._slope_b = b, slope_b
    return node


def operands(node: Value) -> tuple[Value, ...]:
    """What `node` was made from, in order. `x * x` lists `x` twice, and a leaf lists nothing."""
    if node._a is None:
        return node._wide.operands if node._wide else ()
    return (node._a,) if node._b is None else (node._a, node._b)


def topological_order(root: Value, seen: set[Value] | None = None) -> list[Value]:
    """The operations that led to `root`, once each, and each after all of its operands.

    It is a depth-first search, with a list for a stack because a graph can be far deeper than
    Python's recursion limit. Leaves have nothing to pass on, so they are left out, and so is
    whatever the caller has `seen` already.
    """
    order, seen = [], set() if seen is None else seen
    stack = [root] if root._a is not None or root._wide is not None else []
    while stack:
        node = stack.pop()
        if node is OPERANDS_ARE_DONE:
            order.append(stack.pop())
        elif node not in seen:
            seen.add(node)
            stack.append(node)  # to come back to, after its operands
            stack.append(OPERANDS_ARE_DONE)
            # This is `reversed(operands(node))`, written out to save a call.
            for operand in reversed(node._wide.operands) if node._a is None else (node._b, node._a):
                if operand is None or (operand._a is None and operand._wide is None):
                    continue  # a leaf
                if operand not in seen:
                    stack.append(operand)
    return order


def chain_rule(nodes: Iterable[Value]) -> None:
    """For each node in turn, each operand gains its local slope times the node's own gradient."""
    for node in nodes:
        if node._a is None:
            node._wide.pass_back(node.grad)  # the updates below, for many operands
            continue
        node._a.grad += node._slope_a * node.grad
        if node._b is not None:
            node._b.grad += node._slope_b * node.grad


def as_value(x: object) -> Value | None:
    """`x` itself if it is a Value, a constant if it is a number, and otherwise None."""
    if type(x) is not float and isinstance(x, Value):
        return x
    if (number := x if type(x) is float else as_number(x)) is None:
        return None
    constant = Value(number)
    constant._rule = CONSTANT
    return constant
