"""Plan the graph's `Loop` and `Row` operations.

A loop's body is planned as a program of its own, and works in a frame. The arguments are copied in
once. After each turn the loop appends the row to its tape, adds the terms to their totals, and
moves the next values to the places of the carried numbers. Terms that the body computes as vectors
are added by the body itself. What no result depends on is left out.

The frame holds the body's memory, then a cache line for the loop's own numbers, then the totals,
and last some room for carried numbers that change places.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from ..graph import TAKES, Graph, Loop, Row
from .cost import body_cost
from .flat import Mask, Nodes, as_nodes, ranges, runs
from .frames import Calls, Frame, FramedKernel
from .kernel import (
    HEAP_SLOT,
    LINE,
    CalledTurn,
    Executable,
    InlinedSteps,
    InlinedTurn,
    Kernel,
    LoopKernel,
    Moves,
    RowKernel,
)
from .lower import Lowered, VectorLoop
from .simplify import Simplified

LONGEST_INLINED = 1500  # instructions in a body that keeps its numbers in registers


class BodyPlan(Protocol):
    """What a loop needs to know of the plan for its body. `plan.Plan` provides it."""

    linked: Executable
    accumulated: Nodes

    def new_frame(self) -> Frame: ...
    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes: ...


class Planner(Protocol):
    """Plans a loop's body for the wanted outputs. The arguments are those of `plan.Plan`."""

    def __call__(self, graph: Graph, roots: Nodes, *, terms: Nodes) -> BodyPlan: ...


def plan_loops(graph: Simplified, planner: Planner) -> Iterator[Calls]:
    for code, op in enumerate(graph.ops):
        if isinstance(op, (Loop, Row)) and (nodes := np.flatnonzero(graph.codes == code)).size:
            results = graph.results_of(nodes, op.results)
            is_wanted = graph.uses[results].sum(axis=0) > 0
            framed, is_read = (
                _loop(op, is_wanted, planner) if isinstance(op, Loop) else _row(op, is_wanted)
            )
            operands = np.hstack([graph.rows(nodes)[:, is_read], results[:, is_wanted]])
            yield Calls(framed, nodes, operands)


def _row(row: Row, is_wanted: Mask) -> tuple[FramedKernel, Mask]:
    """Its frame stays zero. It is read in place of a tape or a row that does not exist."""
    kernel = RowKernel(row.width, tuple(np.flatnonzero(is_wanted).tolist()))
    frame = Frame(size=row.width + LINE, cycles=kernel.operands)
    return FramedKernel(kernel, frame), np.ones(2, dtype=bool)


def _loop(loop: Loop, is_wanted: Mask, planner: Planner) -> tuple[FramedKernel, Mask]:
    """Return how to run the loop for the wanted results, and which arguments that reads."""
    inputs, has_tape = as_nodes(loop.inputs), bool(is_wanted[1])
    is_final_wanted, is_total_wanted = np.split(is_wanted[2:], [loop.carried])
    nexts, terms, row = np.split(as_nodes(loop.outputs), np.cumsum([loop.carried, loop.summed]))
    terms, row, carried = terms[is_total_wanted], row if has_tape else row[:0], inputs[: len(nexts)]
    is_kept = _needed_carried(loop, np.hstack([carried[0], carried[is_final_wanted], terms, row]))
    finals, carried, nexts = carried[is_final_wanted], carried[is_kept], nexts[is_kept]
    roots = np.concatenate([carried, nexts, np.unique(terms), row])
    plan = planner(loop.graph, roots, terms=terms)
    body, is_left = plan.new_frame(), ~np.isin(terms, plan.accumulated)
    # From here on, these are addresses in the frame.
    inputs, finals, carried, nexts, terms, row = map(
        plan.addresses, (inputs, finals, carried, nexts, terms, row)
    )

    # The other terms are added a cache line at a time, wherever the body has left them.
    own = body.size + -body.size % LINE
    totals, terms = terms, terms[is_left]
    lines, line_of = np.unique(terms // LINE, return_inverse=True)
    total_lines = own + LINE * (1 + np.arange(len(lines)))
    totals[is_left] = total_lines[line_of] + terms % LINE
    spare = own + LINE * (1 + len(lines)) + np.arange(len(carried))

    is_read = inputs >= 0
    results = np.concatenate([(own + np.arange(2))[is_wanted[:2]], finals, totals])
    lists = _Lists(inputs[is_read], results)
    steps = _steps_to_inline(plan.linked, len(carried) + len(terms) + len(row))
    kernel = LoopKernel(
        arguments=int(is_read.sum()),
        results=len(results),
        own=own,
        totals=len(totals),
        width=len(row) if has_tape else None,
        cycles=int(body.cycles + _arithmetic(plan.linked)) + len(carried) + len(lines) + len(row),
        turn=InlinedTurn(
            steps,
            tuple(zip(carried.tolist(), nexts.tolist())),
            tuple(dict(zip(totals[is_left].tolist(), terms.tolist())).items()),
            tuple(row.tolist()),
        )
        if steps is not None
        else CalledTurn(
            plan.linked,
            lists.add(plan.linked.table),
            int(carried[0]),
            lists.moves(row, np.arange(len(row))),
            Moves(lists.add(np.stack([lines * LINE, total_lines], axis=1)), len(lines), LINE),
            lists.assignment(nexts, carried, spare),
        ),
    )
    heap_slots = np.append(body.heap_slots, own + HEAP_SLOT)
    frame = Frame(int(spare[-1]) + 1, kernel.cycles, body.constants, heap_slots)
    return FramedKernel(kernel, frame, np.concatenate(lists.parts)), is_read


def accumulate(graph: Simplified, steps: list[Lowered], terms: Nodes) -> Mask:
    """Let the steps add `terms` to what is in memory, in place of storing them. Return which do.

    That saves a pass over memory. It suits a term that nothing reads and that is made as a vector.
    """
    is_suited, is_added = graph.mask(terms) & (graph.uses == 1), graph.mask(terms[:0])
    for number, step in enumerate(steps if terms.size else []):
        if not isinstance(step, VectorLoop):
            continue
        body = list(step.body)
        for position, (op, *inputs) in enumerate(step.body):
            if op == "store" and is_suited[nodes := step.operands[inputs[0]]].all():
                body[position] = ("load", inputs[0])
                body += [("add", position, inputs[1]), ("store", inputs[0], len(body))]
                is_added[nodes] = True
        steps[number] = step._replace(body=tuple(body))
    return is_added


def _needed_carried(loop: Loop, roots: Nodes) -> Mask:
    """Which carried numbers the roots depend on, in this turn or through later ones."""
    next_of = dict(zip(loop.inputs[: loop.carried], loop.outputs))
    needed: set[int] = set()
    new = set(roots.tolist())
    while new:
        needed |= new
        sources = ((next_of[n],) if n in next_of else loop.graph.arguments[n] for n in new)
        new = set().union(*sources) - needed
    return np.array([node in needed for node in next_of])


def _arithmetic(body: Executable) -> float:
    """The cycles that the body's scalar blocks compute for. A plan counts only their operands."""
    kernels = (kernel for kernel, _ in body.steps() if isinstance(kernel, Kernel))
    return sum(body_cost(kernel.nest.body) for kernel in kernels if kernel.is_block)


def _steps_to_inline(body: Executable, outputs: int) -> InlinedSteps | None:
    """The body's steps, if they are a short stretch of scalar code that reads no look-up table."""
    steps: list[tuple[Kernel | RowKernel, tuple[int, ...]]] = []
    room = LONGEST_INLINED - outputs
    for kernel, operands in body.steps():
        if isinstance(kernel, RowKernel):
            room -= len(operands)
        elif isinstance(kernel, Kernel) and kernel.is_block:
            if any(op in TAKES for op, *_ in kernel.nest.body):
                return None
            room -= len(kernel.nest.body)
        else:
            return None
        if room < 0:
            return None
        steps.append((kernel, tuple(operands)))
    return tuple(steps) if room >= 0 else None


class _Lists:
    """Collects the lists of addresses that one loop reads from the table."""

    def __init__(self, *parts: Nodes) -> None:
        self.parts = list(parts)

    def add(self, entries: np.ndarray) -> int:
        """Append a list, and return where it starts."""
        self.parts.append(entries.ravel())
        return sum(map(len, self.parts[:-1]))

    def moves(self, sources: Nodes, targets: Nodes) -> tuple[Moves, ...]:
        """Copy whole vectors where neighbours stay neighbours, and the other numbers singly."""
        pairs = np.stack([sources, targets], axis=1)[np.argsort(targets)]
        is_break = (np.diff(pairs, axis=0, prepend=pairs[:1]) != 1).any(axis=1)
        starts, lengths = runs(np.cumsum(is_break))
        in_vector = np.zeros(len(pairs), dtype=bool)
        in_vector[ranges(starts, lengths - lengths % LINE)] = True
        ways = (pairs[in_vector][::LINE], LINE), (pairs[~in_vector], 1)
        return tuple(Moves(self.add(some), len(some), length) for some, length in ways)

    def assignment(self, sources: Nodes, targets: Nodes, spare: Nodes) -> tuple[Moves, ...]:
        """Moves that act as if all at once: a source that is also a target is first set aside."""
        changes = sources != targets
        sources, targets, spare = sources[changes], targets[changes], spare[changes]
        at_risk = np.isin(sources, targets)
        set_aside = self.moves(sources[at_risk], spare[at_risk])
        return set_aside + self.moves(np.where(at_risk, spare, sources), targets)
