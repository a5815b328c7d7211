"""Before the passes, inline: write a callee out in place of its calls, where that is little work.

Its operations can then join the loops around it, and nothing is copied in or out.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

import numpy as np

from ..graph import Callee, Graph, Loop, Row, Scatter
from .flat import Nodes

TINY = 16  # operands: a call would cost as much
FEW_CALLS = 2
MOST_INLINED = 4_000  # operands, in all the calls of one callee
MOST_INLINED_IN_A_BATCH = 400_000  # there it lets a weight's gradient be a matrix product


def inline(graph: Graph, *, is_batched: bool) -> tuple[Graph, Nodes]:
    """The new graph, and where each old node went."""
    most = MOST_INLINED_IN_A_BATCH if is_batched else MOST_INLINED
    moved = np.arange(len(graph))
    while chosen := {
        callee
        for callee, calls in graph.callees().items()
        if not isinstance(callee, (Loop, Row))
        and (callee.size <= TINY or calls <= FEW_CALLS or calls * callee.size <= most)
    }:
        new, places = Graph(), dict[int, int]()
        _copy(graph, range(len(graph)), new, places, chosen)
        moved = np.array([places[node] for node in range(len(graph))])[moved]
        graph = new
    return graph, moved


def _copy(
    graph: Graph, nodes: Iterable[int], new: Graph, moved: dict[int, int], chosen: Container[Callee]
) -> None:
    for node in nodes:
        op, arguments = graph.ops[node], tuple(map(moved.__getitem__, graph.arguments[node]))
        if op == "input":
            (moved[node],) = new.inputs(1)
        elif op == "constant":
            moved[node] = new.constant(graph.constants[node])
        elif isinstance(op, Callee) and op in chosen:
            inner = dict(zip(op.inputs, arguments))
            _copy(op.graph, op.nodes, new, inner, ())
            moved.update(enumerate([0, *map(inner.__getitem__, op.outputs)], node))
        elif isinstance(op, (Callee, Scatter)):
            results = new.add_several(op, arguments, op.results)
            moved.update(enumerate([results.start - 1, *results], node))
        elif op != "result":
            moved[node] = new.add(op, arguments)
