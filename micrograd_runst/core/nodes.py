"""Look at a graph without changing it: its numbers, its slopes, its nodes and its gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

from ..engine import CONSTANT, Value, chain_rule, operands, topological_order
from .floats import Number, is_float
from .folded import unfolded_order
from .wide import Wide


def data_of(x: Value | Number) -> Number:
    """The number in a Value, or a plain number as it is."""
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
    """Every node under `root` in topological order, with each leaf just before its first use."""
    with_repeats = (x for node in unfolded_order(root) for x in (*operands(node), node))
    return list(dict.fromkeys(with_repeats)) or [root]


class _Nothing:
    """The gradient of a node that none has reached yet. Unlike 0, it adds no `0 + x` to a graph."""

    def __add__(self, share: Any) -> Any:
        return share


_NOTHING = _Nothing()


class _Shadow:
    """A scratch copy of a node, which collects its gradient so that the node need not change."""

    __slots__ = ("_a", "_b", "_slope_a", "_slope_b", "_wide", "grad")
    _a: Any
    _b: Any
    _slope_a: Any
    _slope_b: Any
    _wide: Wide

    def __init__(self) -> None:
        self.grad: Any = _NOTHING


def gradients(
    root: Value,
    variables: Iterable[Value],
    slopes_of: Callable[[Value], Sequence[Any]] = local_slopes,
    order: Sequence[Value] | None = None,
) -> dict[Value, Any]:
    """d(root)/d(node) for the `variables` and the nodes between them and `root`.

    The chain rule runs on copies of those nodes, so nobody's `.grad` is touched. If `slopes_of`
    gives Values, the gradients are Values too, and can be differentiated again. `order` is the
    topological order of `root`, if the caller has it.
    """
    shadows = {variable: _Shadow() for variable in variables}
    shadow_of, between = shadows.get, list[Any]()
    for node in topological_order(root) if order is None else order:
        if node._a is not None:
            a, b = shadow_of(node._a), shadow_of(node._b)
            if a is None and b is None:
                continue
            shadow, slopes = shadow_of(node) or _Shadow(), slopes_of(node)
            if a is None:
                shadow._a, shadow._slope_a, shadow._b = b, slopes[1], None
            else:
                shadow._a, shadow._slope_a, shadow._b, shadow._slope_b = a, slopes[0], b, slopes[-1]
        elif any(reached := list(map(shadow_of, node._wide.operands))):
            shadow = shadow_of(node) or _Shadow()
            inputs: Any = list(filter(None, reached))
            shadow._a, shadow._wide = None, Wide(inputs, list(compress(slopes_of(node), reached)))
        else:
            continue
        shadows[node] = shadow
        between.append(shadow)
    if root in shadows:
        shadows[root].grad = 1.0 if is_float(root.data) else 1
    chain_rule(reversed(between))
    return {node: 0 if shadow.grad is _NOTHING else shadow.grad for node, shadow in shadows.items()}
