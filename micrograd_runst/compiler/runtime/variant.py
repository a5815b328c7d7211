"""One traced call as a program, with all that is copied in before it runs and out afterwards."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..heap import tape_of
from ..program import Program
from ..trace.arguments import Flattened
from ..trace.draws import rewind, state_of
from ..trace.inputs import Inputs
from ..trace.rehearsal import rehearse
from ..trace.results import Results
from ..trace.state import content_of
from ..trace.symbol import node_of
from ..trace.tracing import Trace
from .binding import bindings
from .call_node import ValueResults
from .caller import CallerWriter
from .staleness import Staleness


class OverlapError(Exception):
    """Something that the call writes to is also an argument, or is given to it twice."""


def changed_numbers(trace: Trace) -> dict[int, int]:
    """The final node for those of the graph's first inputs that the call has changed."""
    sandbox = trace.call.sandbox
    finals = [value.data for value in sandbox.values] + [value.grad for value in sandbox.values]
    finals += [sandbox.place_for(place).get() for place in trace.floats]
    nodes = (node_of(trace.graph, number) for number in finals)
    return {first: node for first, node in enumerate(nodes) if node != first}


def guard_results(trace: Trace, nodes: list[int]) -> None:
    """Make NaN and inf a miss: they are what compiled code gets where Python raises or warns."""
    graph = trace.graph
    computed = [x for x in dict.fromkeys(nodes) if graph.ops[x] not in ("input", "constant")]
    if (total := graph.total(sorted(computed))) is not None:
        graph.guard_finite(total)


def finish_call(dtype: np.dtype[Any], name: str, trace: Trace) -> Callable[[Staleness], Variant]:
    """The end of a trace for `jit`: work out what the call gives, and what it changes."""
    changed, results = changed_numbers(trace), Results(trace, rehearse(trace))
    numbers = [node_of(trace.graph, x.value.data) for x in results.values]
    guard_results(trace, [*results.finite, *changed.values(), *numbers])
    guard = trace.graph.all_guards()
    is_a_step = any(node < 2 * len(trace.values) for node in changed)
    values = ValueResults(trace, results.values, is_a_step, name) if results.values else None
    return partial(Variant, trace, results, changed, guard, values, dtype)


class Variant:
    def __init__(
        self,
        trace: Trace,
        results: Results,
        changed: dict[int, int],
        guard: int | None,
        values: ValueResults | None,
        dtype: np.dtype[Any],
        staleness: Staleness,
    ) -> None:
        graph, inputs = trace.graph, trace.inputs
        self.staleness, self.snapshot = staleness, trace.snapshot
        self.first_decision, self.nodes = graph.first_decision, len(graph)
        roots = [*chain.from_iterable(map(np.ravel, results.outputs.values())), *changed.values()]
        roots += [*([] if guard is None else [guard]), *(values.outputs if values else ())]
        self.program = program = Program(
            graph, roots, dtype, in_order=[inputs.numbers, *inputs.arrays]
        )

        state = StateReader(program, trace)
        is_shared = bool(
            state.readers or trace.nests or results.writes or changed or graph.draws.calls
        )
        self._writer = writer = CallerWriter(
            program, inputs.numbers, inputs.arrays, is_shared=is_shared
        )
        self._state, self._overlaps = state, _OverlapTest(trace, results, changed)
        self._write_inputs(trace, results)
        undo = self._write_draws(trace)
        if guard is not None:
            address = program.addresses([guard])[0]
            writer.after.append(f"if not isfinite(item({address})): {undo}return MISSED")
        if values:
            values.attach(program)
            streams = "streams" if undo else "None"
            tapes = "tapes" if inputs.tapes else "None"
            writer.after.append(
                f"values = {writer.name('make', values.make)}(flat, {tapes}, {streams})"
            )
        self._write_results(trace, results, changed)

        self.has_effects = bool(changed or results.writes or graph.draws.calls)
        self.run, self._short_cut = writer.general(), None
        self.has_short_cut = not (
            (trace.flat.mutables and (results.uses_given or self._overlaps.is_needed(trace.flat)))
            or inputs.tapes
        )

    def short_cut(self, args: tuple[Any, ...]) -> Any:
        """A quicker way to run it, for arguments of just these types, or None."""
        if self.has_short_cut and self._short_cut is None:
            self._short_cut = self._writer.short_cut(args, self.staleness.is_current)
            self.has_short_cut = self._short_cut is not None
        return self._short_cut

    def fits(self, flat: Flattened) -> bool:
        """Whether the state has the structure that it had, so that a miss was a guard's doing."""
        return self._state.fits()

    def _write_inputs(self, trace: Trace, results: Results) -> None:
        writer, state = self._writer, self._state
        writer.before += [
            f"if not {writer.name('read', x)}(): return MISSED" for x in state.readers
        ]
        given = "(flat.mutables if flat else [])"
        if trace.nests:
            writer.before.append(
                f"if (state := {writer.name('read', state.read_nests)}()) is None: return MISSED"
            )
            given += " + state"
        if results.uses_given or self._overlaps.is_needed(trace.flat, trace.flat_state):
            writer.before.append(f"given = {given}")
        if self._overlaps.is_needed(trace.flat, trace.flat_state):
            writer.before.append(
                f"if {writer.name('overlaps', self._overlaps)}(given): return MISSED"
            )
        writer.before += [f"if not {x}: return MISSED" for x in results.conditions]
        if trace.inputs.tapes:
            fill = partial(
                _fill_tapes, self.program, self.program.addresses([*chain(*trace.inputs.tapes)])
            )
            writer.before.append(f"tapes = {writer.name('fill', fill)}(flat.tapes)")

    def _write_draws(self, trace: Trace) -> str:
        """Gives the code that takes the draws back."""
        draws, writer = trace.graph.draws, self._writer
        if not draws.calls:
            return ""
        fill = input_filler(self.program, draws.inputs)
        calls, generators = draws.calls, draws.generators

        def draw() -> dict[int, Any]:
            streams = {key: state_of(generator) for key, generator in generators.items()}
            fill(Flattened(([make(generator) for generator, make in calls],)))
            return streams

        def take_back(streams: dict[int, Any]) -> None:
            for key, generator in generators.items():
                rewind(generator, streams[key])

        writer.before.append(f"streams = {writer.name('draw', draw)}()")
        return f"{writer.name('undo', take_back)}(streams); "

    def _write_results(self, trace: Trace, results: Results, changed: dict[int, int]) -> None:
        writer, program = self._writer, self.program
        writer.scope |= results.scope
        for name, nodes in results.outputs.items():
            addresses = program.addresses(np.ravel(nodes)).reshape(np.shape(nodes))
            writer.scope[name] = int(addresses) if type(nodes) is int else addresses
        copiers = bindings(program, trace.values, trace.floats, changed)
        steps = [f"{writer.name('copier', x.prepare_copy_out)}()" for x in copiers] + results.writes
        writer.after += [*results.lines, f"result = {results.result}"]
        writer.after += [f"do_all([{', '.join(steps)}])"] * bool(steps) + ["return result"]


class StateReader:
    """Copies the numbers of outside Values and of state into a program."""

    def __init__(self, program: Program, trace: Trace) -> None:
        first_inputs = {node: node for node in range(2 * len(trace.values) + len(trace.floats))}
        self.readers = [
            x.copy_in for x in bindings(program, trace.values, trace.floats, first_inputs)
        ]
        self._places, self._structure = trace.nests, trace.flat_state.structure
        self._fill = input_filler(program, trace.state_inputs)

    def _flattened(self) -> Flattened | None:
        flat = Flattened(tuple([content_of(place) for place in self._places]))
        return flat if flat.structure == self._structure else None

    def fits(self) -> bool:
        return self._flattened() is not None and all(read() for read in self.readers)

    def read_nests(self) -> list[Any] | None:
        """Gives their containers, or None if they no longer have the same structure."""
        if (flat := self._flattened()) is None:
            return None
        self._fill(flat)
        return flat.mutables


class _OverlapTest:
    """A trace takes its inputs to be apart from each other, and from what it finds outside.

    That matters only if the call writes to one of them.
    """

    def __init__(self, trace: Trace, results: Results, changed: dict[int, int]) -> None:
        count, snapshot = len(trace.values), trace.snapshot
        places = [*(trace.floats[i - 2 * count] for i in changed if i >= 2 * count), *trace.nests]
        holders = [
            *(x.holder for x in places if isinstance(x.holder, (list, dict))),
            *snapshot.logs,
        ]
        values = [trace.values[i % count] for i in changed if i < 2 * count]
        self._written_outside = set(map(id, [*holders, *values]))
        self._written, self._arguments = results.written, len(trace.flat.mutables)
        constants = [x.holder for x, _ in snapshot.containers if x.identity not in snapshot.state]
        self._outside = set(map(id, constants))
        self._outside_arrays = [x for x in constants if isinstance(x, np.ndarray)]

    def is_needed(self, *inputs: Flattened) -> bool:
        mutables = [x for flat in inputs for x in flat.mutables]
        could_be_outside = any(not isinstance(x, np.ndarray) for x in mutables)
        return bool((self._written and mutables) or (self._written_outside and could_be_outside))

    def __call__(self, given: list[Any]) -> bool:
        """Whether the call has to run plainly. If the arguments are to blame, it raises instead."""
        for i, thing in enumerate(given):
            if id(thing) in self._written_outside:
                return self._blame(i, i)
        for i in self._written:
            thing = given[i]
            is_array = isinstance(thing, np.ndarray)
            # Whether `reshape` gives a view or a copy depends on the layout, which a trace fixes.
            if is_array and not (thing.flags.carray or (thing.ndim < 2 and thing.flags.writeable)):
                return True
            others = self._outside_arrays if is_array else ()
            if id(thing) in self._outside or any(_overlap(thing, x) for x in others):
                return self._blame(i, i)
            for j, other in enumerate(given):
                if j != i and (other is thing or (is_array and _overlap(thing, other))):
                    return self._blame(i, j)
        return False

    def _blame(self, *positions: int) -> bool:
        if min(positions) < self._arguments:
            raise OverlapError
        return True


def _overlap(array: np.ndarray, other: Any) -> bool:
    return isinstance(other, np.ndarray) and np.may_share_memory(
        array.view(np.ndarray), other.view(np.ndarray)
    )


def input_filler(program: Program, inputs: Inputs) -> Callable[[Flattened], None]:
    addresses = program.addresses([*inputs.numbers, *chain(*inputs.arrays)])
    used = np.flatnonzero(addresses >= 0)
    addresses, memory = addresses[used], program.memory

    def fill(flat: Flattened) -> None:
        numbers = np.array(flat.numbers, dtype=float)
        if flat.arrays:
            numbers = np.concatenate([numbers, *flat.arrays], axis=None)
        memory[addresses] = numbers[used]

    return fill


def _fill_tapes(program: Program, addresses: np.ndarray, tables: list[np.ndarray]) -> list[Any]:
    """Gives each table, with the object that keeps its tape alive."""
    tapes = list(map(tape_of, tables))
    numbers = (x for (number, _), table in zip(tapes, tables) for x in (number, len(table)))
    for address, number in zip(addresses.tolist(), numbers):
        if address >= 0:
            program.memory[address] = number
    return list(zip(tables, tapes))
