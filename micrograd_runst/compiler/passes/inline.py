"""Before simplifying, inline: write out each callee in place of its calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..graph import Callee, Graph


def inline(graph: Graph) -> tuple[Graph, Sequence[int]]:
    """The new graph, and where each old node went."""
    if not graph.callees():
        return graph, range(len(graph))
    new = Graph()
    moved: dict[int, int] = {}
    _copy(graph, range(len(graph)), new, moved)
    new.per_sample = {moved[node] for node in graph.per_sample}
    return new, [moved.get(node, 0) for node in range(len(graph))]


def _copy(graph: Graph, nodes: Iterable[int], new: Graph, moved: dict[int, int]) -> None:
    for node in nodes:
        op = graph.ops[node]
        if op == "input":
            (moved[node],) = new.inputs(1)
        elif op == "constant":
            moved[node] = new.constant(graph.constants[node])
        elif isinstance(op, Callee):
            inner = dict(zip(op.inputs, map(moved.__getitem__, graph.arguments[node])))
            _copy(op.graph, op.nodes, new, inner)
            moved.update(enumerate(map(inner.__getitem__, op.outputs), node + 1))
        elif op != "result":
            moved[node] = new.add(op, tuple(map(moved.__getitem__, graph.arguments[node])))
