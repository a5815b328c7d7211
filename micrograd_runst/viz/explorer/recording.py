"""Write down both passes, step by step, as the text that the page will show.

The page only replays this recording: it never multiplies or adds the graph's numbers itself.
"""

from __future__ import annotations

from typing import Any

from ...core.floats import Number
from ...engine import Value, operands
from ..folding import Item, as_one_fold, fits, fold_graph, summary
from ..graph import Edge, Graph, edges
from ..style import largest
from ..sums import factors
from ..text import number, symbol, written_out

MOST_NODES, MOST_EDGES = 100_000, 400_000
SHOWN_WHOLE = 48


def record_passes(graph: Graph) -> dict[str, Any]:
    _check_size(len(graph.nodes), MOST_NODES, "nodes")
    _check_size(sum(len(operands(node)) for node in graph.nodes), MOST_EDGES, "edges")
    whole = as_one_fold(graph.nodes) if fits(graph, SHOWN_WHOLE) else fold_graph(graph)
    nodes = whole.nodes  # in this order, each fold is one stretch of each pass
    index = {node: i for i, node in enumerate(nodes)}

    totals: dict[Value, Number] = dict.fromkeys(nodes, 0)
    totals[graph.root] = 1
    steps: dict[str, list[Any]] = {"operand": [], "slope": [], "contribution": [], "total": []}
    for node in reversed(nodes):
        for _, operand, slope in _in_terms(node):
            contribution = slope * totals[node]
            totals[operand] += contribution
            steps["operand"].append(index[operand])
            steps["slope"].append(number(slope))
            steps["contribution"].append(number(contribution))
            steps["total"].append(number(totals[operand]))

    def outline(item: Item) -> Any:
        if isinstance(item, Value):
            return index[item]
        return {
            "title": item.title,
            "lines": summary(graph, item),
            "start": index[item.nodes[0]],
            "stop": index[item.nodes[-1]] + 1,
            "largest": number(largest(totals[node] for node in graph.graded(item.nodes))),
            "parts": [outline(part) for part in item.parts],
        }

    columns = {
        "name": [graph.describe(node) for node in nodes],
        "role": [graph.role(node) for node in nodes],
        "op": [symbol(node) if operands(node) else "" for node in nodes],
        "degree": [len(operands(node)) for node in nodes],
        "working": [_working(node) for node in nodes],
        "products": [_products(node) for node in nodes],
        "data": [number(node.data) for node in nodes],
        "grad": [number(totals[node]) for node in nodes],
    }
    return {"root": index[graph.root], "nodes": columns, "edges": steps, "whole": outline(whole)}


def _in_terms(node: Value) -> list[Edge]:
    """A node's edges, with the two factors of each of a dot's products side by side."""
    found = list(edges(node))
    if factors(node):
        n = len(found) // 2
        found[: 2 * n : 2], found[1 : 2 * n : 2] = found[:n], found[n : 2 * n]
    return found


def _products(node: Value) -> list[str]:
    """Each pair's product, from its slopes: they hold the factors as the forward pass saw them."""
    slopes = [slope for _, _, slope in _in_terms(node)] if factors(node) else []
    return [number(a * b) for a, b in zip(slopes[::2], slopes[1::2])]


def _working(node: Value) -> str:
    """The operation with its numbers filled in: `2 × (-3)`."""
    if not (found := factors(node)):
        inputs = [number(operand.data) for operand in operands(node)[:7]]
        return written_out(node, inputs) if inputs else ""
    first, second, start = found
    terms = [f"{number(a.data)} × {number(b.data)}" for a, b in zip(first[:3], second)]
    terms += ["…"] * (len(first) > 3) + [number(x.data) for x in start]
    return " + ".join(f"({term})" if term != "…" else term for term in terms)


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"This graph has {size:,} {what}, and the explorer's limit is {limit:,}. "
            "Explore a smaller batch or fewer steps, or use mg.draw_dot, which folds any size."
        )
