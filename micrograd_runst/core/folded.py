"""A compiled call stands in a graph for all the nodes that the plain call would have made.

`backward` never needs those. A picture, a copy or a second derivative does, and unfolds the call.
"""

from __future__ import annotations

from ..engine import Rule, Value, topological_order


class Folded(Rule):
    """The rule of a result of such a call. Its one operand is the call."""


def unfold(node: Value) -> Value:
    if type(node._rule) is Folded:
        node._a._wide.unfold(node)
    return node


class _Unfolding(set[Value]):
    """As a sort's `seen`, it gets to unfold each node before the sort looks at its operands."""

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, Value)
        return super().__contains__(unfold(node))


def unfolded_order(root: Value) -> list[Value]:
    """`topological_order`, with every compiled call unfolded."""
    order = topological_order(root)
    is_folded = any(type(node._rule) is Folded for node in order)
    return topological_order(root, _Unfolding()) if is_folded else order
