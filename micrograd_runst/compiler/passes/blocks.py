"""Cut scalar code into blocks, and find the blocks that are alike.

The cuts depend only on the operations nearby, so they fall in the same places in each round of a
time-stepping loop, and the rounds share one compiled body. Where long code has no repeats, the
blocks shrink to single operations: the code becomes a table to walk, and costs LLVM nothing.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..graph import FOLDS, Body, Instruction, Loop, Op, Row
from .flat import Mask, Nodes, first_alike, hashed, runs
from .frames import Calls, FramedKernel
from .simplify import Simplified

BLOCK_SIZES = (128, 24)
MOST_SCALAR_INSTRUCTIONS = 12_000  # about a second of LLVM's time
MINOR_SHARE = 1 / 8  # of the operands: so little scalar code gets only this share of the budget
FEWEST_REPEATS = 8  # for a block to be compiled although others are not
CUT_CONTEXT = 12  # how many operations decide whether a place is a good one to cut

Operand = TypeVar("Operand")


class Block(NamedTuple):
    body: Body
    varying: tuple[bool, ...]  # which operands differ between samples
    per_sample: bool

    @property
    def operands(self) -> int:
        return len(self.varying)


class ScalarCode(NamedTuple):
    kinds: list[Block | FramedKernel]  # one list for the whole program
    blocks: Nodes  # each is a position in that list
    operands: Nodes  # of all the blocks, one after another


class BodyWriter(Generic[Operand]):
    """Collects instructions. Each operand is loaded once; a result stays in its register."""

    def __init__(self) -> None:
        self.body: list[Instruction] = []
        self.operands: list[Operand] = []
        self.held: dict[Hashable, int] = {}

    def write(self, *instruction: object) -> int:
        self.body.append(instruction)
        return len(self.body) - 1

    def read(self, key: Hashable, operand: Operand) -> int:
        if key not in self.held:
            self.held[key] = self.write("load", len(self.operands))
            self.operands.append(operand)
        return self.held[key]

    def store(self, operand: Operand, value: int) -> None:
        self.write("store", len(self.operands), value)
        self.operands.append(operand)

    def compute(self, op: Op, values: Sequence[int]) -> int:
        """One operation. A short fold is written out term by term."""
        if op not in FOLDS:
            return self.write(op, *values)
        if op == "dot":
            half = len(values) // 2
            values = [self.write("mul", a, b) for a, b in zip(values, values[half:])]
        total = values[0]
        for value in values[1:]:
            total = self.write("max" if op == "largest" else "add", total, value)
        return total


def scalar_code(
    graph: Simplified, parts: list[Nodes], calls: Sequence[Calls], is_stored: Mask
) -> list[ScalarCode]:
    """The code for each run of nodes."""
    if not parts:
        return []
    nodes, lengths = np.concatenate(parts), [len(part) for part in parts]
    is_special = (graph.has_op_of(Loop, Row) | graph.has_op("table"))[nodes]
    is_stored = is_stored | graph.mask(graph.arguments_of(nodes[is_special]))
    plain = np.flatnonzero(~is_special)
    part = np.repeat(np.arange(len(parts)), lengths)
    stretch = hashed(part, np.cumsum(is_special), graph.varies[nodes])[plain]
    blocks = _within_budget(graph, nodes[plain], stretch, is_stored)
    first = plain[blocks.bounds[:-1]]

    # Blocks and framed kernels take their turns by where they stand among the nodes.
    turn_of = np.empty(len(graph), dtype=np.int64)
    turn_of[nodes] = np.arange(len(nodes))
    kinds: list[Block | FramedKernel] = [*blocks.written()]
    kind_at = np.full(len(nodes), -1)
    kind_at[first] = blocks.kinds
    turns, operands = [first[blocks.owners]], [blocks.operands]
    for framed, callers, rows in calls:
        kind_at[turn_of[callers]] = len(kinds)
        kinds.append(framed)
        turns.append(np.repeat(turn_of[callers], rows.shape[1]))
        operands.append(rows.ravel())
    all_turns, ends = np.concatenate(turns), np.cumsum(lengths)[:-1]
    order = np.argsort(all_turns, kind="stable")
    by_part = np.split(np.concatenate(operands)[order], np.searchsorted(all_turns[order], ends))
    return [
        ScalarCode(kinds, some[some >= 0], own)
        for some, own in zip(np.split(kind_at, ends), by_part)
    ]


def _within_budget(
    graph: Simplified, nodes: Nodes, stretch: np.ndarray, is_stored: Mask
) -> _Blocks:
    """Cut the code into the longest blocks that LLVM can compile in good time."""
    is_minor = (
        graph.counts[nodes].sum() < MINOR_SHARE * len(graph.arguments) and not graph.varies.any()
    )
    budget = MOST_SCALAR_INSTRUCTIONS * (MINOR_SHARE if is_minor else 1)
    for longest in BLOCK_SIZES:
        blocks = _Blocks(graph, nodes, _cut(graph, nodes, stretch, longest), is_stored)
        if blocks.sizes.sum() <= budget:
            return blocks
    return _Blocks(graph, nodes, blocks.only_the_commonest(budget / 2), is_stored)


def _cut(graph: Simplified, nodes: Nodes, stretch: np.ndarray, longest: int) -> Nodes:
    """Find where blocks start: at each stretch, and where a hash of the last ops is smallest."""
    if not nodes.size:
        return nodes
    names = [zlib.crc32(op.encode()) if isinstance(op, str) else 0 for op in graph.ops]
    weights = np.arange(1, CUT_CONTEXT + 1) ** 5
    hashes = np.convolve(np.array(names)[graph.codes[nodes]], weights) % 1_000_003
    starts, lengths = runs(stretch)
    cuts = starts.tolist()
    for start, length in zip(starts[lengths > longest].tolist(), lengths[lengths > longest]):
        stop = start + int(length)
        while stop - start > longest:
            earliest = start + longest // 3
            cuts.append(start := earliest + int(hashes[earliest : start + longest].argmin()))
    return np.sort(cuts)


class _Blocks:
    """All the blocks at once. Those with the same ops, wired the same way, are of one kind."""

    def __init__(self, graph: Simplified, nodes: Nodes, starts: Nodes, is_stored: Mask) -> None:
        self.graph, self.nodes, self.bounds = graph, nodes, np.append(starts, len(nodes))
        block = np.repeat(np.arange(len(starts)), np.diff(self.bounds))
        block_of, position = np.full(len(graph), -1), np.zeros(len(graph), dtype=np.int64)
        block_of[nodes], position[nodes] = block, np.arange(len(nodes)) - starts[block]

        # An edge is one argument of one node. The first from outside the block is a load.
        counts, arguments = graph.counts[nodes], graph.arguments_of(nodes)
        ends, reader, edges = np.cumsum(counts), np.repeat(block, counts), np.arange(counts.sum())
        first_edge = (ends - counts)[starts]
        is_outside = block_of[arguments] != reader
        first = first_alike(reader * len(graph) + arguments)
        self.is_stored = is_stored | graph.mask(arguments[is_outside])
        slots = np.full((len(edges), 2), -1)  # what is loaded for each edge, and stored after it
        slots[:, 0] = np.where(is_outside & (first == edges), arguments, -1)
        slots[ends - 1, 1] = np.where(self.is_stored[nodes], nodes, -1)
        self.operands, self.owners = slots[slots >= 0], reader[np.nonzero(slots >= 0)[0]]

        source = np.where(is_outside, ~(first - first_edge[reader]), position[arguments])
        user = hashed(position[nodes], graph.codes[nodes], self.is_stored[nodes]).repeat(counts)
        wiring = hashed(user, edges - first_edge[reader], source, graph.varies[arguments])
        shapes = hashed(np.add.reduceat(wiring, first_edge), graph.varies[nodes[starts]])
        _, self.examples, self.kinds = np.unique(shapes, True, True)
        sizes = np.diff(self.bounds) + np.bincount(self.owners, minlength=len(starts))
        self.sizes = sizes[self.examples]  # of each kind, in instructions

    def only_the_commonest(self, budget: float) -> Nodes:
        """Give new starts, which keep the most repeated blocks and cut the rest into single ops."""
        repeats = np.bincount(self.kinds)
        order = np.argsort(-repeats, kind="stable")
        is_kept = repeats >= FEWEST_REPEATS
        is_kept[order[np.cumsum(self.sizes[order]) > budget]] = False
        is_start = np.repeat(~is_kept[self.kinds], np.diff(self.bounds))
        is_start[self.bounds[:-1]] = True
        return np.flatnonzero(is_start)

    def written(self) -> list[Block]:
        return [self._write(self.nodes[self.bounds[i] : self.bounds[i + 1]]) for i in self.examples]

    def _write(self, nodes: Nodes) -> Block:
        graph = self.graph
        writer: BodyWriter[int] = BodyWriter()
        arguments = iter(graph.arguments_of(nodes).tolist())
        for node, count in zip(nodes.tolist(), graph.counts[nodes].tolist()):
            values = [writer.read(argument, argument) for argument in islice(arguments, count)]
            writer.held[node] = value = writer.compute(graph.op(node), values)
            if self.is_stored[node]:
                writer.store(node, value)
        varying = tuple(graph.varies[writer.operands].tolist())
        return Block(tuple(writer.body), varying, bool(graph.varies[nodes[0]]))
