"""Nodes with any number of operands: a neuron's whole sum is one node, not two for each weight."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine import Rule, Value
from .floats import Number
from .modes import recording


class Wide:
    """The operands and local slopes of such a node, which it keeps in its attribute `_wide`."""

    __slots__ = ("operands", "slopes")

    def __init__(self, operands: tuple[Value, ...], slopes: Sequence[Number]) -> None:
        self.operands, self.slopes = operands, slopes

    def pass_back(self, grad: Number) -> None:
        """The node's step in a backward sweep: give each operand its share of `grad`."""
        for operand, slope in zip(self.operands, self.slopes):
            operand.grad += slope * grad

    def push_forward(self, node: Value, tangents: Sequence[Any]) -> Any:
        """The node's step in a forward sweep: its tangent, given one for each operand.

        The tangent of an operand that does not move is None. A subclass may return any object
        that the nodes which use this one understand.
        """
        return sum_of_products(self.local_slopes(node), tangents)

    def local_slopes(self, node: Value) -> tuple[Number, ...]:
        return tuple(self.slopes) or (0,) * len(self.operands)  # made by hand, with no step yet


def sum_of_products(slopes: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The sum of each slope times its tangent, leaving out the tangents that are None."""
    total = None
    for slope, tangent in zip(slopes, tangents):
        if tangent is not None:
            total = slope * tangent if total is None else total + slope * tangent
    return total


def record_wide(
    data: Number,
    rule: Rule,
    inputs: tuple[Value, ...],
    slopes: Sequence[Number],
    links: type[Wide] = Wide,
) -> Value:
    """Make the node for an operation on any number of `inputs`, as `record` does for two."""
    if inputs and not recording.get():
        return Value(data)
    node = object.__new__(Value)
    node.data, node.grad, node._rule = data, 0, rule
    node._a, node._wide = None, links(inputs, slopes) if inputs else None
    return node


def relink(node: Value, rule: Rule, wide: Wide | None) -> None:
    """Replace whatever `node` was made from."""
    node._rule, node._a, node._wide = rule, None, wide
