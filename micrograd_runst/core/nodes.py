"""Look at a graph without changing it: its numbers, its slopes, its nodes and its gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..engine import CONSTANT, Value, chain_rule, operands, topological_order
from .floats import Number
from .wide import Wide


def data_of(x: Value | Number) -> Number:
    return x.data if isinstance(x, Value) else x


def to_value(x: object) -> Value:
    """`x` itself if it is a Value, a constant if it is a number, and otherwise an error."""
    if isinstance(x, Value):
        return x
    constant = Value(x)
    constant._rule = CONSTANT
    return constant


def local_slopes(node: Value) -> tuple[Number, ...]:
    """d(node)/d(operand) for each of `operands(node)`."""
    if node._a is None:
        return node._wide.local_slopes(node) if node._wide else ()
    return (node._slope_a,) if node._b is None else (node._slope_a, node._slope_b)


def all_nodes(root: Value) -> list[Value]:
    """`topological_order` and the leaves too, each leaf just before its first use."""
    with_repeats = (x for node in topological_order(root) for x in (*operands(node), node))
    return list(dict.fromkeys(with_repeats)) or [root]


class _Nothing:
    """A gradient that nothing has reached. Unlike 0, it leaves no `0 + x` in a graph of Values."""

    def __add__(self, share: Any) -> Any:
        return share


class _Unit:
    """A slope of 1 that leaves no `1 * x` there."""

    def __mul__(self, grad: Any) -> Any:
        return grad


_NOTHING, _UNIT = _Nothing(), _Unit()


class _Twin:
    """Stands in for a node in the chain rule, and takes its gradient."""

    __slots__ = ("_wide", "grad")
    _a = None
    _wide: Wide

    def __init__(self) -> None:
        self.grad: Any = _NOTHING


def gradients(
    root: Value,
    variables: Iterable[Value],
    slopes_of: Callable[[Value], Sequence[Any]] = local_slopes,
) -> dict[Value, Any]:
    """d(root)/d(node) for the `variables` and the nodes between them and `root`.

    The chain rule runs on twins of those nodes, so nobody's `.grad` is touched. If `slopes_of`
    gives Values, the gradients are Values too, and can be differentiated again.
    """
    twins = {variable: _Twin() for variable in variables}
    between: list[Any] = []
    for node in topological_order(root):
        if not twins.keys().isdisjoint(inputs := operands(node)):
            reached: Any = []
            slopes = []
            for operand, slope in zip(inputs, slopes_of(node)):
                if operand in twins:
                    reached.append(twins[operand])
                    slopes.append(_UNIT if type(slope) is int and slope == 1 else slope)
            twins[node] = twin = twins.get(node) or _Twin()
            twin._wide = Wide(reached, slopes)
            between.append(twin)
    if root in twins:
        twins[root].grad = 1.0 if isinstance(root.data, float) else 1
    chain_rule(reversed(between))
    return {node: 0 if twin.grad is _NOTHING else twin.grad for node, twin in twins.items()}
