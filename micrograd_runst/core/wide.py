"""Nodes with any number of operands: a neuron's whole sum is one node, not two for each weight."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Rule, Value
from .floats import Number
from .modes import recording


class Wide:
    """What such a node keeps in `_wide`. The engine reads `operands`, and calls `pass_back`."""

    __slots__ = ("operands", "slopes")

    def __init__(self, operands: tuple[Value, ...], slopes: Sequence[Number]) -> None:
        self.operands, self.slopes = operands, slopes

    def pass_back(self, grad: Number) -> None:
        for operand, slope in zip(self.operands, self.slopes):
            operand.grad += slope * grad

    def local_slopes(self, node: Value) -> tuple[Number, ...]:
        return tuple(self.slopes) or (0,) * len(self.operands)  # made by hand, with no step yet


def record_wide(
    data: Number,
    rule: Rule,
    inputs: tuple[Value, ...],
    slopes: Sequence[Number],
    links: type[Wide] = Wide,
) -> Value:
    """Like `record`, for any number of operands."""
    if inputs and not recording.get():
        return Value(data)
    node = object.__new__(Value)
    node.data, node.grad, node._rule = data, 0, rule
    node._a, node._wide = None, links(inputs, slopes) if inputs else None
    return node


def relink(node: Value, rule: Rule, wide: Wide | None) -> None:
    """Replace whatever `node` was made from."""
    node._rule, node._a, node._wide = rule, None, wide
