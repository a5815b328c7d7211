"""Forward mode: the chain rule, read from the inputs to the results.

`backward` starts at one result and finds how it responds to every input. A forward sweep starts
by moving the inputs in one direction, and finds how every result responds. How fast a node moves
is called its *tangent*. Both sweeps use the local slopes that the nodes already hold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..engine import Value, operands
from .nodes import local_slopes
from .wide import sum_of_products


def push_forward(node: Value, tangents: Sequence[Any]) -> Any:
    """The tangent of `node`: the sum of each local slope times the tangent of its operand."""
    if node._wide is not None:
        return node._wide.push_forward(node, tangents)  # the same sum, for many operands
    return sum_of_products(local_slopes(node), tangents)


def sweep_forward(
    order: Iterable[Value],
    direction: Mapping[Value, Any],
    tangent_of: Callable[[Value, Sequence[Any]], Any] = push_forward,
) -> dict[Value, Any]:
    """The tangent of each node that moves when the inputs move in `direction`.

    In a topological `order`, a node's operands all have their tangents before its own turn comes.
    """
    tangents = dict(direction)
    for node in order:
        incoming = [tangents.get(operand) for operand in operands(node)]
        if any(tangent is not None for tangent in incoming):
            tangents[node] = tangent_of(node, incoming)
    return tangents
