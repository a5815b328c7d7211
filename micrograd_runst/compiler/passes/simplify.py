"""Stage 2, simplify: drop dead code, and turn chains of additions into sums and dot products.

    ((b + w0*x0) + w1*x1) + w2*x2    becomes    dot([w0, w1, w2], [x0, x1, x2]) + b

A chain hides that its terms are independent. This is the only place where arithmetic is reordered.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..graph import BATCH_FOLDS, Scatter
from ..llvm.relax import relax
from .flat import Flat, Mask, Nodes, Rewrite, first_alike, hashed, ranges, runs

SHORTEST_REORDERED = 4  # a sum of fewer terms keeps its order, and so its exact rounding
SHORTEST_SUM = 2 * SHORTEST_REORDERED  # fewer terms are added one by one
LEVELS_IN_A_SUM = 16  # the depth that a sum counts for, whichever form it is given
MOST_SPLITS = 8  # of one sum over the batch


class Simplified(Flat):
    """A graph without dead code, and what the later stages need to know of each node."""

    def __init__(self, graph: Flat, roots: Nodes, per_sample: Nodes, least_depth: Nodes) -> None:
        super().__init__(graph.ops, graph.codes, graph.counts, graph.arguments)
        self.roots = roots
        self.uses = np.bincount(np.concatenate([self.arguments, roots]), minlength=len(self))
        self.depth = relax(least_depth, self.arguments, self.users, 1)
        over_batch = [op for op in self.ops if isinstance(op, Scatter) and op.over_batch]
        stops = self.has_op(*BATCH_FOLDS, *over_batch)[self.users]
        self.varies = relax(self.mask(per_sample), self.arguments, self.users, -1 * stops) > 0

        # A table's own number is a constant: where the addresses of its entries are listed.
        self.tables = np.flatnonzero(self.has_op("table"))
        self.table_starts = np.cumsum(self.counts[self.tables]) - self.counts[self.tables]
        self.is_constant = self.has_op("constant", "table")
        takes = np.flatnonzero(self.has_op("take"))
        self.codes[takes[self.varies[self.argument(takes, 0)]]] = len(self.ops)
        self.ops = [*self.ops, "take_own"]  # from a table that differs between samples
        self.varies[self.tables] = False

    def results_of(self, nodes: Nodes, count: int) -> Nodes:
        return nodes[..., None] + np.arange(1, count + 1)


class _Terms(NamedTuple):
    """The terms of all sums, sum by sum."""

    total: Nodes  # the node that each one is part of
    node: Nodes
    is_negative: Mask


def simplify(graph: Flat, roots: Nodes, per_sample: Nodes) -> tuple[Simplified, Nodes]:
    """The simpler graph, and where each old node went (-1 if it is not needed)."""
    if "dot" in graph.ops:
        graph = _with_short_dots_as_products(graph)
    is_live = graph.needed_for(roots)
    uses = graph.count_uses(is_live, roots)
    terms, part_of = _find_sums(graph, is_live, uses)
    is_whole = part_of == np.arange(len(graph))
    depth = relax(np.zeros(len(graph), bool), graph.arguments, graph.users, is_whole[graph.users])
    rewrite = Rewrite(graph)
    is_changed = _regroup(rewrite, terms, uses, depth)
    rewrite.drop(is_changed[part_of] | ~is_live)
    graph, moved = rewrite.finish(roots)

    if "batch_sum" in graph.ops:
        rewrite, sums = Rewrite(graph), np.flatnonzero(graph.has_op("batch_sum"))
        is_product = _products(graph, graph.count_uses(graph.mask(...), moved[roots]))
        parts = graph.argument(sums, 0)
        rewrite.replace(sums, _sum_over_batch(rewrite, parts, sums, is_product, MOST_SPLITS))
        graph, again = rewrite.finish(moved[roots])
        moved = np.where(moved < 0, -1, again[moved])

    least_depth = np.zeros(len(graph) + 1, dtype=np.int64)  # dead nodes write to the last
    least_depth[moved] = LEVELS_IN_A_SUM * depth
    per_sample = moved[per_sample]
    return Simplified(graph, moved[roots], per_sample[per_sample >= 0], least_depth[:-1]), moved


def _with_short_dots_as_products(graph: Flat) -> Flat:
    ops = list(dict.fromkeys([*graph.ops, "mul"]))
    codes = np.where(graph.has_op("dot") & (graph.counts == 2), ops.index("mul"), graph.codes)
    return Flat(ops, codes, graph.counts, graph.arguments)


def _products(graph: Flat, uses: Nodes) -> Mask:
    """Mark the products that may become terms of a dot, as nothing else needs them."""
    nodes, is_constant = np.flatnonzero(graph.has_op("mul")), graph.has_op("constant")
    has_constant = is_constant[graph.argument(nodes, 0)] | is_constant[graph.argument(nodes, 1)]
    return graph.mask(nodes[(uses[nodes] == 1) | has_constant])


def _find_sums(graph: Flat, is_live: Mask, uses: Nodes) -> tuple[_Terms, Nodes]:
    """The terms of each chain, and each node's total: itself, unless it is a partial sum."""
    is_link = graph.has_op("add", "sub") & is_live
    links, may_go_on = np.flatnonzero(is_link), is_link & (uses == 1)
    a, b, is_sub = graph.argument(links, 0), graph.argument(links, 1), graph.has_op("sub")[links]
    # Where two chains meet, the longer goes on, and the shorter is one of its terms.
    ways = np.stack([a, np.where(is_sub, a, b)], axis=1).ravel()
    length = relax(is_link, ways, np.repeat(links, 2), np.where(may_go_on[ways], 1, -len(graph)))
    length *= may_go_on
    swap = ~is_sub & (length[b] > length[a])
    a, b = np.where(swap, b, a), np.where(swap, a, b)

    goes_on = may_go_on[a]
    part_of = relax(np.arange(len(graph)), links[goes_on][::-1], a[goes_on][::-1])
    total = part_of[links]
    total, node = np.concatenate([total[~goes_on], total]), np.concatenate([a[~goes_on], b])
    is_negative = np.concatenate([np.zeros(len(node) - len(b), dtype=bool), is_sub])
    order = np.argsort(total, kind="stable")
    return _Terms(total[order], node[order], is_negative[order]), part_of


def _regroup(rewrite: Rewrite, terms: _Terms, uses: Nodes, depth: Nodes) -> Mask:
    """Gather like products of each sum into a dot. Gives the sums that have changed."""
    graph, is_product = rewrite.graph, _products(rewrite.graph, uses)
    length = np.bincount(terms.total, minlength=len(graph))
    products = np.flatnonzero(is_product[terms.node] & ~terms.is_negative)
    total, factors = terms.total[products], terms.node[products]
    origin = hashed(total, depth[graph.argument(factors, 0)], depth[graph.argument(factors, 1)])
    first = first_alike(origin)
    is_short = length[total] < SHORTEST_REORDERED
    in_dot = np.bincount(first)[first] >= np.where(is_short, length[total], SHORTEST_REORDERED - 1)
    is_changed = graph.mask(total[in_dot]) | (length >= SHORTEST_SUM)

    # The odd products of a sum share a dot too, if there are enough of them.
    odd = np.bincount(total[~in_dot], minlength=len(graph))
    in_odd_dot = ~in_dot & is_changed[total] & (odd[total] >= SHORTEST_REORDERED)
    label = np.where(in_dot, first, len(products) + total)
    chosen = np.flatnonzero(in_dot | in_odd_dot)
    chosen = chosen[np.argsort(label[chosen], kind="stable")]
    starts, sizes = runs(label[chosen])
    arguments, left = np.empty(2 * len(chosen), dtype=np.int64), ranges(2 * starts, sizes)
    arguments[left] = graph.argument(factors[chosen], 0)
    arguments[left + np.repeat(sizes, sizes)] = graph.argument(factors[chosen], 1)
    rewrite.drop(factors[chosen][uses[factors[chosen]] == 1])
    homes = total[chosen[starts]]
    dots = _Terms(
        homes, rewrite.add("dot", 2 * sizes, arguments, homes), np.zeros_like(homes, bool)
    )

    is_left = is_changed[terms.total]
    is_left[products[chosen]] = False
    rest: list[Any] = [np.concatenate([new, old[is_left]]) for new, old in zip(dots, terms)]
    order = np.argsort(rest[0], kind="stable")
    _add_up(rewrite, _Terms(*(column[order] for column in rest)))
    return is_changed


def _add_up(rewrite: Rewrite, terms: _Terms) -> None:
    starts, lengths = runs(terms.total)
    homes, so_far, is_long = terms.total[starts], terms.node[starts], lengths >= SHORTEST_SUM
    for position in range(1, lengths[~is_long].max(initial=0)):
        sums = np.flatnonzero(~is_long & (lengths > position))
        is_sub = terms.is_negative[starts[sums] + position]
        for op, some in ("add", sums[~is_sub]), ("sub", sums[is_sub]):
            pairs = np.stack([so_far[some], terms.node[starts[some] + position]], axis=1)
            so_far[some] = rewrite.add(op, 2, pairs, homes[some])

    in_long = np.repeat(is_long, lengths)
    negative = in_long & terms.is_negative
    terms.node[negative] = rewrite.add("neg", 1, terms.node[negative], terms.total[negative])
    so_far[is_long] = rewrite.add("sum", lengths[is_long], terms.node[in_long], homes[is_long])
    rewrite.replace(homes, so_far)


def _sum_over_batch(
    rewrite: Rewrite, nodes: Nodes, homes: Nodes, is_product: Mask, splits: int
) -> Nodes:
    """Rewrite sums of products over the batch as folds, so that no product is stored."""
    graph, totals = rewrite.graph, np.full(len(nodes), -1)
    for op, is_list in [
        ("batch_dot", (is_product | graph.has_op("dot"))[nodes]),
        ("batch_sum", graph.has_op("sum")[nodes]),
    ]:
        lists = nodes[is_list]
        arguments = graph.arguments_of(lists)
        totals[is_list] = rewrite.add(op, graph.counts[lists], arguments, homes[is_list])

    if splits and (is_add := graph.has_op("add")[nodes]).any():
        parts, twice = graph.arguments_of(nodes[is_add]), np.repeat(homes[is_add], 2)
        parts = _sum_over_batch(rewrite, parts, twice, is_product, splits - 1)
        totals[is_add] = rewrite.add("add", 2, parts, homes[is_add])

    # Nor a table of gradients for each sample: all the samples add to the same one.
    results = np.flatnonzero(graph.has_op("result")[nodes])
    sources = graph.argument(nodes[results], 0)
    for source in np.unique(sources)[:, None]:
        if isinstance(scatter := graph.op(source[0]), Scatter):
            last, arguments = source + scatter.size, graph.rows(source)
            shared = rewrite.add(Scatter(scatter.size, True), arguments.size, arguments, last)
            entries = rewrite.add(
                "result", 1, shared.repeat(scatter.size), last.repeat(scatter.size)
            )
            own = results[sources == source]
            totals[own] = entries[nodes[own] - source - 1]

    rest = totals < 0
    totals[rest] = rewrite.add("batch_sum", 1, nodes[rest], homes[rest])
    return totals
