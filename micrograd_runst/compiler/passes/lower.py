"""Stage 6, lower: write each step as a short body of loads, arithmetic and stores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..graph import Body, Update
from .blocks import BodyWriter, ScalarCode, scalar_code
from .flat import Mask, Nodes
from .frames import Calls
from .schedule import FusedLoop, Scattering, Step
from .simplify import Simplified


class VectorLoop(NamedTuple):
    body: Body
    operands: list[Nodes]  # a fold's lists come first
    fold: str | None
    per_sample: bool
    shape: tuple[int, ...]  # the last axis runs over the fold's terms


Lowered: TypeAlias = VectorLoop | ScalarCode | Scattering


def lower(graph: Simplified, steps: list[Step], calls: Sequence[Calls]) -> list[Lowered]:
    # A result goes to memory only if something outside its own loop or block reads it.
    is_stored = graph.mask(graph.roots)
    for step in steps:
        if isinstance(step, FusedLoop):
            own = {statement.result.tobytes() for statement in step.statements}
            for statement in step.statements:
                for operand in statement.operands:
                    if operand.tobytes() not in own:
                        is_stored[operand] = True
        elif isinstance(step, Scattering):
            is_stored[step.arguments] = True
    runs = [step for step in steps if isinstance(step, np.ndarray)]
    code = iter(scalar_code(graph, runs, calls, is_stored))
    for run in runs:
        is_stored[graph.arguments_of(run)] = True

    def lowered(step: Step) -> Lowered:
        if isinstance(step, FusedLoop):
            return _vector_loop(step, is_stored)
        return step if isinstance(step, Scattering) else next(code)

    return list(map(lowered, steps))


def _vector_loop(loop: FusedLoop, is_stored: Mask) -> VectorLoop:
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
        if is_stored[result].any():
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
