"""Stage 3, group: find the nodes that one loop could compute together.

Nodes with the same op and the same depth cannot depend on each other. If their arguments are
alike too, they are the same line of the user's code, met again for another neuron or sample.
Dots that share their lists of factors are a matrix product.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..graph import BATCH_FOLDS, DOTS, FOLDS, Update
from .simplify import Simplified

SMALLEST_LOOP = 8  # operations; fewer are quicker as scalar code
SMALLEST_MATRIX = 128  # multiplications
LONGEST_SCALAR_FOLD = 32  # arguments
MOST_SMALL_LOOPS = 60  # kinds of loop: each takes LLVM some milliseconds
LARGE_LOOP = 1000  # operations; always worth those milliseconds


class Group(NamedTuple):
    nodes: list[int]
    columns: int = 0  # if not 0, the nodes are a matrix product's results, row by row


def find_groups(graph: Simplified, live: list[int]) -> list[Group]:
    """The groups that are worth a loop. Every other live node is left to scalar code."""
    names: dict[object, int] = {}
    kind = [names.setdefault(key, len(names)) for key in zip(graph.ops, graph.depth, graph.varies)]
    dots = [node for node in live if graph.ops[node] in DOTS]
    matrices = [m for alike in _alike(graph, dots, kind) for m in _matrices(graph, alike)]
    in_matrix = set()
    for number, matrix in enumerate(matrices, len(names)):
        in_matrix.update(matrix.nodes)
        for node in matrix.nodes:
            kind[node] = number  # what follows different matrices stays apart
    others = [node for node in live if node not in in_matrix]
    alike = [part for nodes in _alike(graph, others, kind) for part in _by_constant(graph, nodes)]
    return matrices + _worth_a_loop(graph, alike)


def _alike(graph: Simplified, nodes: list[int], kind: list[int]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for node in nodes:
        arguments = graph.arguments[node]
        middle = arguments[len(arguments) // 2]
        key = kind[node], len(arguments), kind[arguments[0]], kind[middle], kind[arguments[-1]]
        if type(graph.ops[node]) is Update:  # its second argument is the gradient
            key += (kind[arguments[1]],)  # type: ignore[assignment]
        groups[key].append(node)
    return groups.values()


def _by_constant(graph: Simplified, nodes: list[int]) -> Iterable[list[int]]:
    """Part `2 * x` from `3 * x`, for all the same x: they are different lines of code."""
    first = graph.arguments[nodes[0]]
    if (
        len(nodes) < 2 * SMALLEST_LOOP
        or len(first) != 2
        or graph.constants.keys().isdisjoint(first)
    ):
        return [nodes]
    side = first[1] in graph.constants
    parts = defaultdict(list)
    for node in nodes:
        parts[graph.arguments[node][side]].append(node)
    others = {graph.arguments[node][not side] for node in nodes}
    is_repeat = len(parts) <= 4 and len(parts) * len(others) == len(nodes)
    return parts.values() if is_repeat else [nodes]


def _matrices(graph: Simplified, dots: list[int]) -> Iterator[Group]:
    """Left lists that meet the very same right lists are the rows of one product."""
    length = len(graph.arguments[dots[0]]) // 2
    column_numbers: dict[tuple[int, ...], int] = {}
    rows: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
    for node in dots:
        arguments = graph.arguments[node]
        column = column_numbers.setdefault(arguments[length:], len(column_numbers))
        rows[arguments[:length]][column] = node

    products = defaultdict(list)
    for row in rows.values():
        products[tuple(sorted(row))].append(row)
    for columns, members in products.items():
        nodes = [row[column] for row in members for column in columns]
        least = 2 * SMALLEST_LOOP if len(products) == 1 else SMALLEST_MATRIX
        if len(nodes) > 1 and len(nodes) * length >= least:
            yield Group(nodes, len(columns))


def _must_be_loop(graph: Simplified, node: int) -> bool:
    op = graph.ops[node]
    if op in FOLDS:
        return op in BATCH_FOLDS or op == "take" or len(graph.arguments[node]) > LONGEST_SCALAR_FOLD
    return type(op) is Update


def _worth_a_loop(graph: Simplified, candidates: Iterable[list[int]]) -> list[Group]:
    """The largest groups, until there are so many kinds that compiling would be slow."""
    chosen = []
    kinds: set[object] = set()
    for nodes in sorted(candidates, key=len, reverse=True):
        first = nodes[0]
        if len(nodes) >= LARGE_LOOP or _must_be_loop(graph, first):
            chosen.append(Group(nodes))
        elif len(nodes) >= (SMALLEST_LOOP // 2 if graph.varies[first] else SMALLEST_LOOP):
            key = graph.ops[first], len(nodes), len(graph.arguments[first])
            if key in kinds or len(kinds) < MOST_SMALL_LOOPS:
                kinds.add(key)
                chosen.append(Group(nodes))
    return chosen
