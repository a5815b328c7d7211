"""Cut the body of a loop out of the graph that it was traced into.

The body is whatever depends on the loop's placeholders. The rest of what it uses is invariant: it
is computed once, outside the loop, and passed in.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import Graph, Loop


def nodes_that_vary(graph: Graph, placeholders: Sequence[int]) -> set[int]:
    """The placeholders and the nodes that depend on them, which may differ from turn to turn."""
    varying, arguments = set(placeholders), graph.arguments
    for node in range(min(placeholders), len(graph)):
        if not varying.isdisjoint(arguments[node]):
            varying.add(node)
    return varying


def extract(
    graph: Graph, placeholders: list[int], outputs: list[int], summed: int, varying: set[int]
) -> tuple[Loop, list[int]]:
    """Copy the body into a `Loop`. Return it, and the nodes to pass to it as its invariants.

    The `outputs` of a turn are the next carried numbers, then the `summed` numbers that are added
    up over all turns, and then the row for the tape.
    """
    body = Graph()
    moved = dict(zip(placeholders, body.inputs(len(placeholders))))
    needed, waiting = set(moved), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            if node in varying or graph.ops[node] == "table":  # a table is no number to pass in
                waiting += graph.arguments[node]

    invariants = []
    for node in sorted(needed.difference(placeholders)):
        op = graph.ops[node]
        if op == "constant":
            moved[node] = body.constant(graph.constants[node])
        elif node not in varying and op != "table":
            invariants.append(node)
            (moved[node],) = body.inputs(1)
        elif op == "result":
            (source,) = graph.arguments[node]
            moved[node] = moved[source] + node - source
        else:
            arguments = tuple(map(moved.__getitem__, graph.arguments[node]))
            results = 0 if isinstance(op, str) else op.results  # type: ignore[union-attr]
            moved[node] = body.add_several(op, arguments, results).start - 1
    inputs = [moved[node] for node in (*placeholders, *invariants)]
    return Loop(body, inputs, [moved[x] for x in outputs], len(placeholders), summed), invariants
