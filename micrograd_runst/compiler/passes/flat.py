"""A graph as arrays, so that a pass handles all of its nodes at once, at NumPy's speed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..graph import Graph, Op
from ..llvm.relax import relax

Nodes: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


class Flat:
    """Node n has the op `ops[codes[n]]`, and the next `counts[n]` entries of `arguments`."""

    def __init__(self, ops: list[Op], codes: Nodes, counts: Nodes, arguments: Nodes) -> None:
        self.ops, self.codes, self.counts, self.arguments = ops, codes, counts, arguments
        self.starts = np.cumsum(counts) - counts

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def users(self) -> Nodes:
        """For each entry of `arguments`, the node that it belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    def op(self, node: Any) -> Op:
        return self.ops[self.codes[node]]

    def has_op(self, *ops: Op) -> Mask:
        return np.array([op in ops for op in self.ops], dtype=bool)[self.codes]

    def has_op_of(self, *kinds: type) -> Mask:
        return self.has_op(*(op for op in self.ops if isinstance(op, kinds)))

    def argument(self, nodes: Nodes, position: Any) -> Nodes:
        return self.arguments[self.starts[nodes] + position]

    def rows(self, nodes: Nodes) -> Nodes:
        """The arguments of nodes that have equally many."""
        return self.argument(nodes[:, None], np.arange(self.counts[nodes[0]]))

    def arguments_of(self, nodes: Nodes) -> Nodes:
        """The arguments of any nodes, one list after another."""
        return self.arguments[ranges(self.starts[nodes], self.counts[nodes])]

    def needed_for(self, roots: Nodes) -> Mask:
        is_live = relax(self.mask(roots), self.users[::-1], self.arguments[::-1]) > 0
        results = np.flatnonzero(self.has_op("result"))  # each is known by its position
        is_live[results] = is_live[self.argument(results, 0)]
        return is_live

    def count_uses(self, is_live: Mask, roots: Nodes) -> Nodes:
        uses = np.bincount(self.arguments[is_live[self.users]], minlength=len(self))
        np.add.at(uses, roots, 1)
        return uses

    def only(self, nodes: Nodes, aliases: Nodes) -> tuple[Flat, Nodes]:
        """A graph of just these nodes, in this order, and where each of `aliases` is in it."""
        moved = np.full(len(self) + 1, -1)  # so that -1 stays -1
        moved[nodes] = np.arange(len(nodes))
        arguments = moved[self.arguments_of(nodes)]
        return Flat(self.ops, self.codes[nodes], self.counts[nodes], arguments), moved[aliases]

    def mask(self, nodes: Any) -> Mask:
        mask = np.zeros(len(self), dtype=bool)
        mask[nodes] = True
        return mask


def flatten(graph: Graph) -> Flat:
    numbers: dict[Op, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, graph.ops), np.int64, len(graph))
    counts = np.fromiter(map(len, graph.arguments), np.int64, len(graph))
    arguments = np.fromiter(chain.from_iterable(graph.arguments), np.int64, counts.sum())
    return Flat(list(numbers), codes, counts, arguments)


class Rewrite:
    """Adds nodes to a graph, and lets them take the place of old ones."""

    def __init__(self, graph: Flat) -> None:
        self.graph, self._ops, self._size = graph, list(graph.ops), len(graph)
        self._parts = [(graph.codes, graph.counts, graph.arguments, np.arange(len(graph)))]
        self._dropped = np.zeros(len(graph), dtype=bool)
        self._replaced: list[tuple[Nodes, Nodes]] = []

    def add(self, op: Op, counts: Any, arguments: Nodes, after: Nodes) -> Nodes:
        """A node for each of `after`. It is to follow that old node, and what was added there."""
        if op not in self._ops:
            self._ops.append(op)
        codes = np.full(len(after), self._ops.index(op))
        self._parts.append((codes, np.broadcast_to(counts, len(after)), arguments.ravel(), after))
        self._size += len(after)
        return np.arange(self._size - len(after), self._size)

    def replace(self, old: Nodes, new: Nodes) -> None:
        self._replaced.append((old, new))
        self.drop(old)

    def drop(self, nodes: Nodes | Mask) -> None:
        """A short cut: `finish` need not find out that these are dead."""
        self._dropped[nodes] = True

    def finish(self, roots: Nodes) -> tuple[Flat, Nodes]:
        """The graph without its dead code, and where each old node went (-1 if nowhere)."""
        codes, counts, arguments, after = map(np.concatenate, zip(*self._parts))
        successor = np.arange(self._size)
        for old, new in self._replaced:
            successor[old] = new
        order = np.append(np.flatnonzero(~self._dropped), np.arange(len(self.graph), self._size))
        order = order[np.argsort(after[order], kind="stable")]
        graph, moved = Flat(self._ops, codes, counts, successor[arguments]).only(order, successor)
        is_live = graph.needed_for(moved[roots])
        if not is_live.all():
            graph, moved = graph.only(np.flatnonzero(is_live), moved)
        return graph, moved[: len(self.graph)]


def as_nodes(nodes: Sequence[int] | Nodes) -> Nodes:
    return np.asarray(nodes, dtype=np.int64)


def ranges(starts: Nodes, lengths: Nodes) -> Nodes:
    """The ranges with these starts and lengths, joined."""
    joined = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


def runs(labels: NDArray[Any]) -> tuple[Nodes, Nodes]:
    """Where each run of equal labels starts, and how long it is."""
    is_edge = np.ones(len(labels) + 1, dtype=bool)
    is_edge[1:-1] = labels[1:] != labels[:-1]
    edges = np.flatnonzero(is_edge)
    return edges[:-1], np.diff(edges)


def hashed(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """64 well-mixed bits for each row, so that rows can be compared and sorted as numbers."""
    mixed = np.ones(len(columns[0]), dtype=np.uint64)
    for column in *columns, np.array(1):
        mixed += column.astype(np.uint64)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def first_alike(keys: NDArray[Any]) -> Nodes:
    """For each key, where it first occurs."""
    order = np.argsort(keys)
    starts, lengths = runs(keys[order])
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), lengths)
    return first


def row_keys(rows: NDArray[Any]) -> list[bytes]:
    """Each row as something that a dict can look up."""
    if not rows.size:
        return [b""] * len(rows)
    return np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel().tolist()


def is_first(nodes: Nodes, scratch: Nodes) -> Mask:
    """Which entries are not repeats of earlier ones. `scratch` has room for every node."""
    positions = np.arange(len(nodes))
    scratch[nodes[::-1]] = positions[::-1]
    return scratch[nodes] == positions
