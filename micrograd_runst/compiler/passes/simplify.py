"""Stage 2, simplify: drop dead code, and turn chains of additions into sums and dot products.

    ((b + w0*x0) + w1*x1) + w2*x2    becomes    dot([w0, w1, w2], [x0, x1, x2]) + b

A chain hides that its terms are independent. This is the only place where arithmetic is reordered.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import compress

from ..graph import BATCH_FOLDS, Graph, Op

SHORTEST_REORDERED = 4  # a sum of fewer terms keeps its order, and so its exact rounding


class Simplified(Graph):
    """A graph that also knows each node's depth, and whether it differs between samples."""

    def __init__(self) -> None:
        super().__init__()
        self.depth: list[int] = []
        self.varies: list[bool] = []

    def add(self, op: Op, arguments: tuple[int, ...]) -> int:
        depths, varying = self.depth, self.varies
        node = Graph.add(self, op, arguments)
        if node == len(depths):
            depth, varies = 0, False
            for argument in arguments:
                if depths[argument] > depth:
                    depth = depths[argument]
                if varying[argument]:
                    varies = True
            depths.append(depth + 1)
            varying.append(varies and op not in BATCH_FOLDS)
        return node

    def leaves(self, op: str, count: int) -> range:
        self.depth += [0] * count
        self.varies += [False] * count
        return super().leaves(op, count)


def simplify(graph: Graph, roots: Sequence[int]) -> tuple[Simplified, list[int]]:
    """The simpler graph, and where each old node went (-1 if it is not needed)."""
    uses = graph.count_uses(roots)
    live = list(compress(range(len(graph)), uses))
    ops, constants = graph.ops, graph.constants
    inputs = [node for node in live if ops[node] == "input"]
    # The user of each node that has only one, where that user is a sum of some kind.
    summed_by = {
        argument: ops[node]
        for node in live
        if ops[node] in ("add", "sub", "batch_sum")
        for argument in graph.arguments[node]
        if uses[argument] == 1
    }
    new = Simplified()
    moved = [-1] * len(graph)
    for node, new_node in zip(inputs, new.inputs(len(inputs))):
        moved[node] = new_node
        new.varies[new_node] = node in graph.per_sample
    products: set[int] = set()  # those that a dot may swallow
    chains: dict[int, list[int]] = {}  # the terms so far, of each sum that is still growing
    factors: dict[int, tuple[int, int]] = {}

    for node in live:
        op, arguments = ops[node], graph.arguments[node]
        if op == "add" or op == "sub":
            a, b = arguments
            terms, others = chains.pop(a, None) or [moved[a]], chains.pop(b, None) or [moved[b]]
            if op == "add" and len(others) > len(terms):
                terms, others = others, terms
            term = _total(new, others, products)
            terms.append(term if op == "add" else ~term)
            if summed_by.get(node) in ("add", "sub"):
                chains[node] = terms
            else:
                moved[node] = _total(new, terms, products)
        elif op == "mul" or (op == "dot" and len(arguments) == 2):
            a, b = arguments
            if summed_by.get(node) == "batch_sum":  # a short cut for _sum_over_batch
                factors[node] = moved[a], moved[b]
                continue
            moved[node] = new.add("mul", (moved[a], moved[b]))
            if uses[node] == 1 or a in constants or b in constants:
                products.add(moved[node])
        elif op == "batch_sum" and arguments[0] in factors:
            moved[node] = new.add("batch_dot", factors[arguments[0]])
        elif op == "batch_sum":
            moved[node] = _sum_over_batch(new, moved[arguments[0]], products)
        elif op == "constant":
            moved[node] = new.constant(constants[node])
        elif op != "input":
            moved[node] = new.add(op, tuple(map(moved.__getitem__, arguments)))
    return new, moved


def _total(graph: Simplified, terms: list[int], products: set[int]) -> int:
    """The node for a sum, in which the term `~n` stands for minus node n."""
    if len(terms) == 1:
        return terms[0]
    if len(terms) >= SHORTEST_REORDERED:
        terms = _regrouped(graph, terms, products)
    elif products.issuperset(terms) and len(_by_origin(graph, terms)) == 1:
        return _dot(graph, terms)
    total = terms[0]
    for term in terms[1:]:
        total = graph.add("add", (total, term)) if term >= 0 else graph.add("sub", (total, ~term))
    return total


def _regrouped(graph: Simplified, terms: list[int], products: set[int]) -> list[int]:
    """Fewer terms with the same total. Like products share a dot, as in a row of a matrix."""
    dots, odd_products = [], []
    for alike in _by_origin(graph, [term for term in terms if term in products]):
        if len(alike) >= SHORTEST_REORDERED - 1:
            dots.append(_dot(graph, alike))
        else:
            odd_products += alike
    if not dots and len(terms) < 2 * SHORTEST_REORDERED:
        return terms
    if len(odd_products) >= SHORTEST_REORDERED:
        odd_products = [_dot(graph, odd_products)]
    rest = [*dots, *odd_products, *(term for term in terms if term not in products)]
    if len(rest) < 2 * SHORTEST_REORDERED:
        return rest
    return [graph.add("sum", tuple(n if n >= 0 else graph.add("neg", (~n,)) for n in rest))]


def _by_origin(graph: Simplified, products: list[int]) -> list[list[int]]:
    groups = defaultdict(list)
    for product in products:
        a, b = graph.arguments[product]
        groups[graph.depth[a], graph.depth[b]].append(product)
    return list(groups.values())


def _dot(graph: Simplified, products: list[int]) -> int:
    left, right = zip(*[graph.arguments[product] for product in products])
    return graph.add("dot", left + right)


def _sum_over_batch(graph: Simplified, node: int, products: set[int], splits: int = 8) -> int:
    """A weight's gradient is a sum of products over the batch: never store the products."""
    op, arguments = graph.ops[node], graph.arguments[node]
    if node in products or op == "dot":
        return graph.add("batch_dot", arguments)
    if op == "add" and splits:
        parts = [_sum_over_batch(graph, argument, products, splits - 1) for argument in arguments]
        return reduce(lambda a, b: graph.add("add", (a, b)), parts)
    return graph.add("batch_sum", arguments if op == "sum" else (node,))
