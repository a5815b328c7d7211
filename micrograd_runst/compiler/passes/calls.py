"""Calls: a callee is planned by itself, and works in a *frame*, its own stretch of memory.

A call copies its arguments into the frame, runs the callee's table, and copies the results out.
The frame keeps what it is given, so an argument that every call shares, such as a weight, is
copied by the first alone. Calls that do not depend on each other run as the samples of a batch.

For a few blocks of scalar code the copying would take as long as the work. So their steps are
*spliced* into the caller's table, where they read the arguments and write the results in place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from ..graph import Callee, Graph, Loop, Row
from .flat import Mask, Nodes, as_nodes, row_keys
from .group import Group
from .kernel import Executable, Kernel
from .schedule import Step
from .simplify import Simplified

NARROW, WIDE = 8, 32  # how many independent calls run together
LONGEST_SPLICED, MOST_SPLICED = 400, 4_000_000  # entries of the table: for one call, and for all


@dataclass(frozen=True, eq=False)
class Frame:
    """The memory that a callee, a loop or a row needs, and what is in it before the first run."""

    size: int
    cycles: float  # for one call, roughly
    constants: tuple[Nodes, np.ndarray] = (as_nodes([]), np.zeros(0))  # addresses and numbers
    heap_slots: Nodes = field(default_factory=lambda: as_nodes([]))  # for the heap's address


class CalleePlan(Protocol):
    """What a caller needs to know of the plan for a callee. `plan.Plan` provides it."""

    linked: Executable
    sample_stride: int
    accumulated: Nodes

    def new_frame(self) -> Frame: ...
    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes: ...
    def varies(self, nodes: Nodes) -> Mask: ...


class Planner(Protocol):
    """Plans a callee for the wanted outputs. The options are those of `plan.Plan`."""

    def __call__(
        self,
        graph: Graph,
        roots: Nodes,
        *,
        batch: int,
        per_sample: Iterable[int],
        terms: Sequence[int] | Nodes = (),
    ) -> CalleePlan: ...


class Transfer(NamedTuple):
    """Some operands of a call, and where they are in the frame."""

    addresses: Nodes
    varies_outside: bool
    varies_inside: bool


@dataclass(frozen=True, eq=False)
class Crossing:
    """One way to enter a frame and to leave it again."""

    frame: Frame

    @property
    def operands(self) -> int:
        """How many numbers go in or come out."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class CallCrossing(Crossing):
    """One way to call: its operands are those that go in, and then those that come out."""

    plan: CalleePlan
    going_in: list[Transfer]
    coming_out: list[Transfer]
    is_spliced: bool = False

    @property
    def operands(self) -> int:
        return sum(len(transfer.addresses) for transfer in self.going_in + self.coming_out)


class Calls(NamedTuple):
    crossing: Crossing
    leaders: Nodes  # each call, or the first of those that run together
    operands: Nodes  # a row for each


def plan_calls(
    graph: Simplified, groups: list[Group], steps: list[Step], batch: int, plan: Planner
) -> list[Calls]:
    """Plan each callee that `graph` calls, and decide how its calls get in and out."""
    is_alone = graph.has_op_of(Callee) & ~graph.has_op_of(Loop) & ~graph.has_op_of(Row)
    if not is_alone.any():
        return []
    # Calls share a frame if they have the same callee, the same width, and vary in the same way.
    kinds: dict[tuple[Callee, int, bytes], list[Nodes]] = defaultdict(list)
    for nodes, _ in groups:
        if isinstance(callee := graph.op(nodes[0]), Callee) and callee.can_batch:
            is_alone[nodes] = False
            rows, width = graph.rows(nodes), NARROW if len(nodes) < WIDE - NARROW else WIDE
            padded = np.pad(nodes, (0, -len(nodes) % width), "edge")
            kinds[callee, width, (rows != rows[0]).any(axis=0).tobytes()].append(padded)
    for code in np.unique(graph.codes[is_alone]):
        nodes, callee = np.flatnonzero(is_alone & (graph.codes == code)), graph.ops[code]
        assert isinstance(callee, Callee)
        keys = np.array(row_keys(graph.varies[graph.rows(nodes)]), dtype=object)
        for key in dict.fromkeys(keys):
            kinds[callee, 1, key].append(nodes[np.fromiter(map(key.__eq__, keys), bool)])

    in_turn = np.concatenate([step for step in steps if isinstance(step, np.ndarray)])
    turn = np.empty(len(graph), dtype=np.int64)
    turn[in_turn] = np.arange(len(in_turn))
    planned: list[Calls] = []
    for (callee, width, key), lists in kinds.items():
        nodes, is_own = np.concatenate(lists).reshape(-1, width), np.frombuffer(key, dtype=bool)
        nodes = nodes[np.argsort(turn[nodes[:, 0]])]
        samples = width if width > 1 else batch if graph.varies[nodes[0, 0]] else 1
        planned += _calls(graph, callee, nodes, is_own, samples, plan)
    return planned


def _calls(
    graph: Simplified, callee: Callee, nodes: Nodes, is_own: Mask, samples: int, planner: Planner
) -> Iterator[Calls]:
    """`nodes` has a row of calls for each run of the callee."""
    results = graph.results_of(nodes, len(callee.outputs))
    is_wanted = graph.uses[results].any(axis=(0, 1))
    inputs, outputs = as_nodes(callee.inputs), as_nodes(callee.outputs)[is_wanted]
    plan = planner(callee.graph, outputs, batch=samples, per_sample=inputs[is_own])
    is_read = plan.addresses(inputs) >= 0
    arguments = graph.rows(nodes.ravel()).reshape(*nodes.shape, -1)

    def columns(outside: Nodes, inside: Nodes, is_each: Mask) -> tuple[Nodes, Nodes, Mask]:
        """The operands of each run, their addresses in the frame, and which vary there."""
        varies, addresses = plan.varies(inside), plan.addresses(inside)
        sample = np.arange(nodes.shape[1])[:, None]
        addresses = addresses + sample * varies * plan.sample_stride
        is_copied = is_each | (sample == 0)
        varies = np.broadcast_to(varies & (len(sample) == 1), is_copied.shape)
        return outside[:, is_copied], addresses[is_copied], varies[is_copied]

    def transfers(operands: Nodes, addresses: Nodes, inside: Mask) -> tuple[list[Transfer], Nodes]:
        way = 2 * graph.varies[operands[0]] + inside
        parts = [Transfer(addresses[way == w], w > 1, w % 2 > 0) for w in sorted(set(way.tolist()))]
        return parts, operands[:, np.argsort(way, kind="stable")]

    given, addresses, inside = columns(arguments[..., is_read], inputs[is_read], is_own[is_read])
    coming_out, taken = transfers(*columns(results[..., is_wanted], outputs, outputs >= 0))
    frame = plan.new_frame()
    changes = (given != given[0]).any(axis=0)
    if samples == 1 and _can_splice(callee, outputs, plan, len(nodes)):
        going_in, operands = transfers(given, addresses, inside)
        crossing = CallCrossing(frame, plan, going_in, coming_out, is_spliced=True)
        yield Calls(crossing, nodes[:, 0], np.hstack([operands, taken]))
        return
    later = np.arange(len(nodes)) > 0
    for rows, copied in (~later, np.ones_like(changes)), (later, changes):
        if rows.any():
            going_in, operands = transfers(
                given[:, copied][rows], addresses[copied], inside[copied]
            )
            crossing = CallCrossing(frame, plan, going_in, coming_out)
            yield Calls(crossing, nodes[rows, 0], np.hstack([operands, taken[rows]]))


def _can_splice(callee: Callee, outputs: Nodes, plan: CalleePlan, calls: int) -> bool:
    """Its table must be short and hold only plain addresses, and each result must be written."""
    linked, results = plan.linked, plan.addresses(outputs)
    given = np.concatenate([plan.addresses(callee.inputs), plan.new_frame().constants[0]])
    return (
        len(linked.table) <= min(LONGEST_SPLICED, MOST_SPLICED / calls)
        and linked.start == 0
        and all(isinstance(kernel, Kernel) and kernel.is_block for kernel in linked.kernels)
        and len(np.setdiff1d(results, given)) == len(results)
    )
