"""Stage 5, balance: move statements between loops, where that saves memory traffic or code.

The slope `1 - t*t` is made beside `t = tanh(z)`, but only the backward pass reads it. Moved there,
it is worked out from `t`, which is stored anyway, and never goes to memory itself.
"""

from __future__ import annotations

from collections import defaultdict

from ..graph import Update
from .cost import SLOW
from .schedule import FusedLoop, Statement, Step
from .simplify import Simplified

CHEAP = ("add", "sub", "mul", "neg")
LONGEST_FOLD_ENDING = 8  # statements


def balance(graph: Simplified, steps: list[Step]) -> list[Step]:
    _move_to_readers(graph, [step for step in steps if isinstance(step, FusedLoop)])
    return [part for step in steps for part in _without_heavy_ending(step)]


def _move_to_readers(graph: Simplified, loops: list[FusedLoop]) -> None:
    """Move each cheap function of one array into the only loop that reads its result."""
    depth, is_constant, uses = graph.depth, graph.is_constant, graph.uses
    reads: dict[bytes, list[tuple[FusedLoop, tuple[int, ...]]]] = defaultdict(list)
    for loop in reversed(loops):
        for position, (op, result, operands) in reversed(list(enumerate(loop.statements))):
            if isinstance(op, Update) or (position == 0 and loop.folds):
                continue  # what these read stays in memory
            readers = reads[result.tobytes()]
            arrays = [operand for operand in operands if not is_constant[operand].all()]
            home, shape = loop, result.shape
            if (
                op in CHEAP
                and len({array.tobytes() for array in arrays}) == 1
                and depth[arrays[0]].all()  # not an input, which an update might overwrite
                and (uses[result] == len(readers)).all()
                and len({id(reader) for reader, _ in readers}) == 1
                and readers[0][0] is not loop
                and readers[0][0].per_sample == loop.per_sample
            ):
                home, shape = readers[0]
                del loop.statements[position]
                moved = Statement(op, result.reshape(shape), [x.reshape(shape) for x in operands])
                home.statements.insert(home.folds, moved)  # first, or just after the fold
            for operand in operands:
                reads[operand.tobytes()].append((home, shape))


def _without_heavy_ending(step: Step) -> list[Step]:
    """Move long or slow code that follows a fold into a loop of its own.

    That code is written out again for each register of a tile, so it has to be short.
    """
    if not isinstance(step, FusedLoop):
        return [step]
    if step.folds:
        fold, *ending = step.statements
        length = sum(len(op.body) // 2 if isinstance(op, Update) else 1 for op, _, _ in ending)
        if length > LONGEST_FOLD_ENDING or any(statement.op in SLOW for statement in ending):
            return [
                FusedLoop([fold], True, step.per_sample),
                FusedLoop(ending, False, step.per_sample),
            ]
    return [step] if step.statements else []
