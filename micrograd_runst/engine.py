"""`Value`: a number that remembers how it was made, so that it can find its gradients.

    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    y.backward()        # a.grad == 4.0, b.grad == 2.0

Values form a graph. A *leaf* is a Value that you made from a number, such as an input or a weight.
Each operation makes a new node, which holds its result, its *operands* (the Values that went in),
and its *local slopes*: how fast the result moves when each operand moves. `backward` multiplies
those slopes along the graph.

This file has `+` and `*`. The other operations, such as `-`, `**` and `tanh`, take a line each in
`ops.py`. `core/forward.py` sweeps the same graph in the other direction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any, NamedTuple

from .core.declarations import TypeHints
from .core.floats import Number, as_number, to_number
from .core.modes import current_derivative, is_recording
from .core.nonfinite import checked_result


class Rule(NamedTuple):
    """The kind of operation that made a node."""

    name: str
    # A formula for the local slopes. Only second derivatives need it: `backward` uses numbers.
    slopes: Callable[..., Any] | None = None


LEAF = Rule("")  # an input or a weight
CONSTANT = Rule("")  # a leaf too, like the 2 in `x * 2`, but nobody asks for its gradient
ADD = Rule("+", lambda a, b, result: (1, 1))
MULTIPLY = Rule("*", lambda a, b, result: (b, a))

allocate = object.__new__  # makes an object without running its __init__


class Value(TypeHints):  # that base class only tells editors about the methods from other files
    """One number (`data`), and the slope of the final result with respect to it (`grad`)."""

    # A graph may have millions of nodes, and listing their attributes makes each one smaller.
    __slots__ = (  # noqa: RUF023
        "data", "grad", "_rule",
        "_a", "_slope_a",  # the first operand and its local slope
        "_b", "_slope_b",  # the second, if there is one
        "_wide",  # in place of those, any number of operands, as in a long sum: see core/wide.py
        "_made_in",  # lets mg.grad(f) tell the leaves that f made from weights that were there
        "__dict__", "__weakref__",  # so that you can still add attributes, as to any object
    )  # fmt: skip
    label = ""

    def __init__(
        self, data: Number, _children: Iterable[Value] = (), _op: Any = "", label: str = ""
    ) -> None:
        """Make a leaf. `_children` and `_op` are for adding an operation of your own."""
        self.data: Number = data if type(data) is float else to_number(data)
        self.grad: Number = 0
        self._rule = LEAF
        self._a = self._wide = None  # a leaf has no operands
        self._made_in = current_derivative()
        if _children or _op:
            self._link(_children, _op)
        if label:
            self.label = label

    def __add__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented  # it is no number, so Python will ask `other` to do the sum
        # A sum moves just as fast as either operand.
        return record(self.data + other.data, ADD, self, 1, other, 1)

    def __mul__(self, other: Value | Number) -> Value:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented
        # The slope for each factor is the other factor.
        return record(self.data * other.data, MULTIPLY, self, other.data, other, self.data)

    __radd__ = __add__  # 2 + x is x + 2
    __rmul__ = __mul__

    def backward(self) -> None:
        """Add d(self)/d(leaf) to the `grad` of every leaf, and overwrite that of inner nodes."""
        order = topological_order(self)
        # If the data is an exact number, such as a Fraction, the gradients stay exact too.
        zero, one = (0.0, 1.0) if isinstance(self.data, float) else (0, 1)
        for node in order:  # without this reset, a second call would count their gradients twice
            if node._a is not None or node._wide.operands:  # not a leaf that was given a _backward
                node.grad = zero
        self.grad += one  # d(self)/d(self)
        # A node that is used twice gets gradient from both users. In reverse order they both
        # come before it, so its gradient is complete when its own turn comes.
        chain_rule(reversed(order))

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


def chain_rule(nodes: Iterable[Value]) -> None:
    """For each node in turn, each operand gains its local slope times the node's own gradient."""
    for node in nodes:
        if node._a is None:
            node._wide.pass_back(node.grad)  # the updates below, for many operands
            continue
        node._a.grad += node._slope_a * node.grad
        if node._b is not None:
            node._b.grad += node._slope_b * node.grad


def topological_order(root: Value, seen: set[Value] | None = None) -> list[Value]:
    """The operations that led to `root`, once each, and each after all of its operands.

    Leaves have no gradient to pass on, so they are left out. So is any node that the caller has
    `seen` already. This is a depth-first search. It keeps its own stack of things to do, because
    a graph can be far deeper than Python lets a function call itself.
    """
    order, seen = [], set() if seen is None else seen
    stack: list[Any] = [root] if root._a is not None or root._wide is not None else []
    while stack:
        node = stack.pop()
        if node is None:  # this marker says that the node under it has all its operands done
            order.append(stack.pop())
        elif node not in seen:
            seen.add(node)
            stack.append(node)  # to come back to, after its operands
            stack.append(None)
            # The first operand goes on the stack last, so that it comes off first.
            if node._a is None:
                backwards = node._wide.operands[::-1]
            else:
                backwards = (node._a,) if node._b is None else (node._b, node._a)
            for operand in backwards:
                if operand._a is not None or operand._wide is not None:  # it is not a leaf
                    stack.append(operand)
    return order


def operands(node: Value) -> tuple[Value, ...]:
    """What `node` was made from, in order. `x * x` lists `x` twice, and a leaf lists nothing."""
    if node._a is None:
        return node._wide.operands if node._wide else ()
    return (node._a,) if node._b is None else (node._a, node._b)


def record(
    data: Number, rule: Rule, a: Value, slope_a: Number, b: Value | None, slope_b: Number
) -> Value:
    """Make the node for an operation on `a`, and perhaps `b`, whose result and slopes are known."""
    if type(data) is not float or not isfinite(data):  # warn at the line where a NaN first appears
        data = checked_result(data, rule.name, (a.data,) if b is None else (a.data, b.data))
    if not is_recording():  # inside `with no_grad():`
        return Value(data)
    node = allocate(Value)  # an empty Value: calling Value(data) would make a leaf
    node.data, node.grad = data, 0
    node._rule, node._wide = rule, None
    node._a, node._slope_a = a, slope_a
    node._b, node._slope_b = b, slope_b
    return node


def as_value(x: object) -> Value | None:
    """`x` itself if it is a Value, a constant if it is a number, and otherwise None."""
    if type(x) is not float and isinstance(x, Value):
        return x
    number = x if type(x) is float else as_number(x)
    if number is None:
        return None
    constant = Value(number)
    constant._rule = CONSTANT
    return constant
