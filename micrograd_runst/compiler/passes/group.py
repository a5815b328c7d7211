"""Stage 3, group: find the nodes that one loop could compute together.

Nodes with the same op and the same depth cannot depend on each other. If their arguments are
alike too, they are the same line of the user's code, met again for another neuron or sample.
Dots that share their lists of factors are a matrix product.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..graph import BATCH_FOLDS, DOTS, FOLDS, Loop, Row, Scatter, Update
from .flat import Mask, Nodes, hashed, row_keys, runs
from .simplify import Simplified

SMALLEST_LOOP = 8  # operations; fewer are quicker as scalar code
SMALLEST_MATRIX = 128  # multiplications
LONGEST_SCALAR_FOLD = 32  # arguments
MOST_SMALL_LOOPS = 60  # kinds of loop: each takes LLVM some milliseconds
LARGE_LOOP = 1000  # operations; always worth those milliseconds


class Group(NamedTuple):
    nodes: Nodes
    columns: int = 0  # if not 0, the nodes are a matrix product's results, row by row


def find_groups(graph: Simplified) -> list[Group]:
    """The groups that are worth a loop. Every other node is left to scalar code."""
    kind = (graph.depth * len(graph.ops) + graph.codes) * 2 + graph.varies
    groups = _scatters(graph, np.flatnonzero(graph.has_op_of(Scatter)), kind)

    is_special = graph.has_op_of(Loop, Row, Scatter) | graph.has_op("result", "table")
    is_left = (graph.counts > 0) & ~is_special
    dots = np.flatnonzero(graph.has_op(*DOTS))
    fewest = np.maximum(2, 4 * SMALLEST_LOOP // graph.counts[dots])
    for alike in _parts(dots, _likeness(graph, dots, kind), fewest):
        for matrix in _matrices(graph, alike):
            groups.append(matrix)
            is_left[matrix.nodes] = False
            kind[matrix.nodes] = -len(groups)  # what follows different matrices stays apart

    others, is_forced = np.flatnonzero(is_left), _must_be_loop(graph)
    fewest = np.where(is_forced, 1, np.where(graph.varies, SMALLEST_LOOP // 2, SMALLEST_LOOP))
    candidates = [
        part
        for alike in _parts(others, _likeness(graph, others, kind), fewest[others])
        for part in _by_constant(graph, alike)
        if len(part) >= fewest[part[0]]
    ]
    return groups + _worth_a_loop(graph, candidates, is_forced)


def _parts(nodes: Nodes, keys: Any, fewest: Any) -> list[Nodes]:
    """Group the nodes by key, in the order of tracing. Groups smaller than `fewest` are dropped."""
    order = np.argsort(keys)
    starts, sizes = runs(keys[order])
    is_enough = sizes >= np.broadcast_to(fewest, len(nodes))[order[starts]]
    nodes, bounds = nodes[order], zip(starts[is_enough].tolist(), sizes[is_enough].tolist())
    return sorted((np.sort(nodes[i : i + n]) for i, n in bounds), key=lambda part: part[0])


def _likeness(graph: Simplified, nodes: Nodes, kind: Nodes) -> Any:
    """A hash that is equal for nodes that seem to come from the same line of code."""
    counts = graph.counts[nodes]
    gradient = graph.has_op_of(Update)[nodes]  # an update's second argument
    positions = 0, gradient, counts // 2, counts - 1
    return hashed(kind[nodes], counts, *(kind[graph.argument(nodes, i)] for i in positions))


def _scatters(graph: Simplified, nodes: Nodes, kind: Nodes) -> list[Group]:
    """Group the scatters that have the same indices. They are the columns of one table."""
    tables = defaultdict(list)
    for node in nodes[:, None]:
        indices = graph.rows(node)[0, : graph.counts[node[0]] // 2].tobytes()
        tables[(kind[node[0]], indices) if not graph.varies[node[0]] else node[0]].append(node)
    return [Group(np.concatenate(columns)) for columns in tables.values()]


def _by_constant(graph: Simplified, nodes: Nodes) -> Iterable[Nodes]:
    """Part `2 * x` from `3 * x`, for all the same x: they are different lines of code."""
    if len(nodes) < 2 * SMALLEST_LOOP or graph.counts[nodes[0]] != 2:
        return [nodes]
    left, right = graph.rows(nodes).T
    constants, others = (right, left) if graph.is_constant[right[0]] else (left, right)
    if not graph.is_constant[constants[0]] or (constants == constants[0]).all():
        return [nodes]
    kinds = len(set(constants.tolist()))
    is_repeat = kinds <= 4 and kinds * len(set(others.tolist())) == len(nodes)
    return _parts(nodes, constants, 1) if is_repeat else [nodes]


def _matrices(graph: Simplified, dots: Nodes) -> Iterator[Group]:
    """Find matrix products: left lists that meet the very same right lists are the rows of one."""
    lefts, rights = np.split(graph.rows(dots), 2, axis=1)
    column_numbers: dict[bytes, int] = {}
    rows: dict[bytes, dict[int, int]] = defaultdict(dict)
    for node, left, right in zip(dots.tolist(), row_keys(lefts), row_keys(rights)):
        rows[left][column_numbers.setdefault(right, len(column_numbers))] = node

    products = defaultdict(list)
    for row in rows.values():
        products[tuple(sorted(row))].append(row)
    for columns, members in products.items():
        nodes = [row[column] for row in members for column in columns]
        least = 2 * SMALLEST_LOOP if len(products) == 1 else SMALLEST_MATRIX
        if len(nodes) > 1 and len(nodes) * lefts.shape[1] >= least:
            yield Group(np.array(nodes), len(columns))


def _must_be_loop(graph: Simplified) -> Mask:
    is_long_fold = graph.has_op(*FOLDS) & (graph.counts > LONGEST_SCALAR_FOLD)
    return is_long_fold | graph.has_op(*BATCH_FOLDS) | graph.has_op_of(Update)


def _worth_a_loop(graph: Simplified, candidates: list[Nodes], is_forced: Mask) -> list[Group]:
    """Keep the largest groups, until there are so many kinds that compiling would be slow."""
    chosen = []
    kinds: set[object] = set()
    for nodes in sorted(candidates, key=len, reverse=True):
        first = nodes[0]
        key = graph.op(first), len(nodes), graph.counts[first]
        if len(nodes) >= LARGE_LOOP or is_forced[first]:
            chosen.append(Group(nodes))
        elif key in kinds or len(kinds) < MOST_SMALL_LOOPS:
            kinds.add(key)
            chosen.append(Group(nodes))
    return chosen
