"""Stage 6, lower: write each step as a short body of loads, arithmetic and stores.

Scalar code is cut into blocks. The cuts depend only on the operations nearby, so they fall in the
same places in each round of a time-stepping loop, and the rounds share one compiled body. If the
code has no repeats, the blocks shrink to single operations: the program becomes a table to walk,
and costs LLVM nothing.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..graph import FOLDS, Body, Instruction, Op, Update
from .schedule import Loop, Nodes, Step
from .simplify import Simplified

BLOCK_SIZES = (128, 24)
MOST_SCALAR_INSTRUCTIONS = 12_000  # about a second of LLVM's time
CUT_CONTEXT = 12  # how many operations decide whether a place is a good one to cut

Operand = TypeVar("Operand")


class VectorLoop(NamedTuple):
    body: Body
    operands: list[Nodes]  # a fold's lists come first
    fold: str | None
    per_sample: bool
    shape: tuple[int, ...]  # the last axis runs over the fold's terms


class Block(NamedTuple):
    body: Body
    varying: tuple[bool, ...]  # which operands differ between samples


class ScalarCode(NamedTuple):
    blocks: list[Block]
    operands: list[int]  # of all the blocks, one after another


Lowered: TypeAlias = VectorLoop | ScalarCode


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


def lower(graph: Simplified, steps: list[Step], roots: Sequence[int]) -> list[Lowered]:
    runs = [step for step in steps if isinstance(step, list)]
    # A result goes to memory only if something outside its own loop or block reads it.
    leaves_loop = np.zeros(len(graph), dtype=bool)
    leaves_loop[list(roots)] = True
    for loop in steps:
        if isinstance(loop, Loop):
            own = {statement.result.tobytes() for statement in loop.statements}
            for statement in loop.statements:
                for operand in statement.operands:
                    leaves_loop[operand] |= operand.tobytes() not in own
    last_reader = {a: node for run in runs for node in run for a in graph.arguments[node]}
    read_by_scalars = list(last_reader)
    last_reader.update(dict.fromkeys(np.flatnonzero(leaves_loop).tolist(), -1))
    leaves_loop[read_by_scalars] = True

    scalar_code = iter(_scalar_code(graph, runs, last_reader))
    return [
        _vector_loop(step, leaves_loop) if isinstance(step, Loop) else next(scalar_code)
        for step in steps
    ]


def _vector_loop(loop: Loop, leaves_loop: np.ndarray) -> VectorLoop:
    writer: BodyWriter[Nodes] = BodyWriter()
    first = loop.statements[0]
    for op, result, operands in loop.statements:
        if loop.folds and result is first.result:
            writer.operands += operands
            value = writer.write("fold")
        else:
            values = [writer.read(operand.tobytes(), operand) for operand in operands]
            if isinstance(op, Update):
                _write_update(writer, op, values)
                continue
            value = writer.compute(op, values)
        writer.held[result.tobytes()] = value
        if leaves_loop[result].any():
            writer.store(result, value)
    shape = np.broadcast_shapes(first.result.shape, first.operands[0].shape)
    fold = str(first.op) if loop.folds else None
    return VectorLoop(tuple(writer.body), writer.operands, fold, loop.per_sample, shape)


def _write_update(writer: BodyWriter[Nodes], update: Update, arguments: list[int]) -> None:
    values: dict[int, int] = {}
    for position, (op, *inputs) in enumerate(update.body):
        if op == "load":
            values[position] = arguments[inputs[0]]
        elif op == "store":
            _, operand = writer.body[arguments[inputs[0]]]  # back to where it was loaded from
            writer.write("store", operand, values[inputs[1]])
        else:
            values[position] = writer.compute(op, [values[i] for i in inputs])


def _scalar_code(
    graph: Simplified, runs: list[list[int]], last_reader: dict[int, int]
) -> list[ScalarCode]:
    """The runs, cut into the longest blocks that stay within the budget for compiling."""
    for longest in BLOCK_SIZES:
        if (code := _in_blocks(graph, runs, last_reader, longest)) is not None:
            return code
    return [_one_by_one(graph, run) for run in runs]


def _in_blocks(
    graph: Simplified, runs: list[list[int]], last_reader: dict[int, int], longest: int
) -> list[ScalarCode] | None:
    distinct: dict[Block, Block] = {}
    budget = MOST_SCALAR_INSTRUCTIONS
    result = [ScalarCode([], []) for _ in runs]
    for run, code in zip(runs, result):
        for nodes in _cut(graph, run, longest):
            block, operands = _block(graph, nodes, last_reader)
            shared = distinct.setdefault(block, block)
            if shared is block and (budget := budget - len(block.body)) < 0:
                return None
            code.blocks.append(shared)
            code.operands.extend(operands)
    return result


def _one_by_one(graph: Simplified, run: list[int]) -> ScalarCode:
    code = ScalarCode([], [])
    for node in run:
        operands = *graph.arguments[node], node
        varying = tuple(map(graph.varies.__getitem__, operands))
        code.blocks.append(_single(graph.ops[node], varying))
        code.operands.extend(operands)
    return code


@cache
def _single(op: Op, varying: tuple[bool, ...]) -> Block:
    writer: BodyWriter[None] = BodyWriter()
    writer.store(None, writer.compute(op, [writer.read(i, None) for i in range(len(varying) - 1)]))
    return Block(tuple(writer.body), varying)


def _cut(graph: Simplified, run: list[int], longest: int) -> Iterator[list[int]]:
    """Cut where a hash of the last few operations is smallest."""
    codes = {op: zlib.crc32(str(op).encode()) for op in {graph.ops[node] for node in run}}
    weights = np.arange(1, CUT_CONTEXT + 1) ** 5
    hashes = np.convolve([codes[graph.ops[node]] for node in run], weights) % 1_000_003
    varies = np.array([graph.varies[node] for node in run])
    start = 0
    for stop in [*(np.flatnonzero(np.diff(varies)) + 1).tolist(), len(run)]:
        while start < stop:
            end = stop
            if stop - start > longest:
                earliest = start + longest // 3
                end = earliest + int(hashes[earliest : start + longest].argmin())
            yield run[start:end]
            start = end


def _block(
    graph: Simplified, nodes: list[int], last_reader: dict[int, int]
) -> tuple[Block, list[int]]:
    writer: BodyWriter[int] = BodyWriter()
    for node in nodes:
        values = [writer.read(argument, argument) for argument in graph.arguments[node]]
        writer.held[node] = value = writer.compute(graph.ops[node], values)
        if last_reader[node] not in nodes:
            writer.store(node, value)
    varying = tuple([graph.varies[operand] for operand in writer.operands])
    return Block(tuple(writer.body), varying), writer.operands
