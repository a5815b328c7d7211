"""Write down both passes for the page: the graph's structure, and apart from it, its numbers.

The page only replays them: it never multiplies or adds the graph's numbers itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...core.floats import Number
from ...core.nodes import all_nodes, gradients
from ...engine import Value, operands
from ..folds.fold import Fold, Item, as_one_fold
from ..folds.units import factors
from ..graph import Edge, Graph, edges
from ..survey.causes import CAUSES, cause_index, tell_fading, tell_faults
from ..text import number, symbol

MOST_NODES, MOST_EDGES = 100_000, 400_000
SHOWN_WHOLE = 30  # more boxes than this do not fit a screen, nor half as many in layers
MOST_RESULTS = 3  # that a fold lists


class Recording:
    """One graph, as the page needs it.

    `structure` and `numbers` never branch on a number, so the playground can compile them.
    """

    def __init__(self, root: Any, names: Mapping[str, Any]) -> None:
        self._graph = graph = Graph(root, names)
        _check_size(len(graph.nodes), MOST_NODES, "nodes")
        _check_size(sum(len(operands(node)) for node in graph.nodes), MOST_EDGES, "edges")
        has_layers = any(len(layer.neurons) > 1 for layer in graph.layers)
        shown = graph.whole(SHOWN_WHOLE // 2 if has_layers else SHOWN_WHOLE)
        whole = as_one_fold([*shown.members, *graph.nodes[len(graph.drawn) :]])
        self._nodes = nodes = whole.nodes  # in this order, each fold is one stretch of each pass
        index = {node: i for i, node in enumerate(nodes)}

        def outline(item: Item) -> Any:
            if isinstance(item, Value):
                return index[item]
            return {
                "title": item.title,
                "lines": graph.summary(item),
                "role": item.role,
                "results": [index[node] for node in graph.results(item)[:MOST_RESULTS]],
                "resultCount": len(graph.results(item)),
                "start": index[item.nodes[0]],
                "stop": index[item.nodes[-1]] + 1,
                "parts": [outline(part) for part in item.parts],
            }

        steps = _backwards(nodes)
        self.title = graph.name(graph.root) or "Graph"
        self.structure: dict[str, Any] = {
            "root": index[graph.root],
            "nodes": {
                "name": [graph.naming.of(node) for node in nodes],
                "role": [graph.role(node) for node in nodes],
                "op": [symbol(node) if operands(node) else "" for node in nodes],
                "degree": [len(operands(node)) for node in nodes],
                "pairs": [_pairs(node) for node in nodes],
                "purpose": [graph.naming.purpose(node) for node in nodes],
                "theirs": {index[node]: number(x) for node, x in graph.wrong_grads.items()},
            },
            "edges": {
                "operand": [index[x] for _, x, _ in steps],
                "faults": {
                    k: str(graph.faults[edge[:2]])
                    for k, edge in enumerate(steps if graph.faults else ())
                    if edge[:2] in graph.faults
                },
            },
            "whole": outline(whole),
            "causes": [cause._asdict() for cause in CAUSES],
        }
        self._is_folded = any(isinstance(member, Fold) for member in shown.members)

    def remarks(self) -> dict[str, list[str]]:
        """What there is to say of this pass as a whole. It needs real numbers, and not symbols."""
        graph = self._graph
        series = graph.outline.series if self._is_folded else []
        return {
            "faults": tell_faults(graph, graph.faults),
            "fading": [
                x for each in series for x in tell_fading(each, graph.gradients.__getitem__)
            ],
        }

    def numbers(self, root: Value | None = None) -> list[Number]:
        """The numbers of this graph or, given a `root`, of another with the same shape.

        They are each node's data, then its gradient; each edge's slope, then its contribution,
        then the running total of its operand's gradient; the products inside each dot; and for
        each node, which of the `CAUSES` holds there.
        """
        nodes = self._nodes if root is None else self._counterparts(root)
        grads = gradients(nodes[self.structure["root"]], nodes)
        steps = _backwards(nodes)
        contributions = [slope * grads[node] for node, _, slope in steps]
        totals: list[Number] = []
        so_far: dict[Value, Number] = {}
        for (_, operand, _), share in zip(steps, contributions):
            so_far[operand] = so_far[operand] + share if operand in so_far else share
            totals.append(so_far[operand])
        return [
            *(node.data for node in nodes),
            *(grads[node] for node in nodes),
            *(slope for _, _, slope in steps),
            *contributions,
            *totals,
            *(product for node in nodes for product in _products(node)),
            *map(cause_index, nodes),
        ]

    def _counterparts(self, root: Value) -> list[Value]:
        ours, theirs = self._graph.nodes, all_nodes(root)
        twin = dict(zip(ours, theirs))
        if len(ours) != len(theirs) or any(
            [id(twin[x]) for x in operands(node)] != [*map(id, operands(twin[node]))]
            for node in ours
        ):
            raise ValueError("This graph does not have the shape of the one that was recorded.")
        return [twin[node] for node in self._nodes]


def _backwards(nodes: list[Value]) -> list[Edge]:
    return [edge for node in reversed(nodes) for edge in _in_terms(node)]


def _pairs(node: Value) -> int:
    return len(found[0]) if (found := factors(node)) else 0


def _in_terms(node: Value) -> list[Edge]:
    """A node's edges, with the two factors of each of a dot's products side by side."""
    found, n = list(edges(node)), _pairs(node)
    found[: 2 * n : 2], found[1 : 2 * n : 2] = found[:n], found[n : 2 * n]
    return found


def _products(node: Value) -> list[Number]:
    """Each pair's product, from its slopes: they hold the factors as the forward pass saw them."""
    slopes = [slope for _, _, slope in _in_terms(node)[: 2 * _pairs(node)]]
    return [a * b for a, b in zip(slopes[::2], slopes[1::2])]


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"This graph has {size:,} {what}, and the explorer's limit is {limit:,}. "
            "Explore a smaller batch or fewer steps, or use mg.draw_dot, which folds any size."
        )
