"""One traced call as a program, with all that is copied in before it runs and out afterwards."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...engine import Value
from ..program import Program
from ..trace.draws import rewind, state_of
from ..trace.places import Place
from ..trace.recording import SharedArgument
from ..trace.results import outline, outputs_in
from ..trace.structure import PLAIN, Parts, leaves, mutables
from ..trace.symbol import node_of
from ..trace.tracing import Trace
from .binding import bindings
from .caller import CallerWriter


class Outcome(NamedTuple):
    """What a traced call gives, and what it changes."""

    result: Any
    changed: dict[int, int]  # the final node for some of the graph's first inputs
    nests: list[Any]
    makes_draws: bool

    @property
    def has_effects(self) -> bool:
        return bool(self.changed or self.nests or self.makes_draws)


def outcome_of(traced: Trace) -> Outcome:
    graph = traced.graph
    final = (node_of(graph, number) for number in traced.final)
    return Outcome(
        outline(traced.result, graph, stack_lists=True),
        {initial: node for initial, node in enumerate(final) if node != initial},
        [outline(content, graph, stack_lists=False) for _, content in traced.changed_nests],
        bool(graph.draws.calls),
    )


class Variant:
    def __init__(self, traced: Trace, outcome: Outcome, dtype: np.dtype[Any]) -> None:
        graph, inputs, self.watch = traced.graph, traced.inputs, traced.watch
        guard = graph.all_guards()
        roots = [*outputs_in([outcome.result, outcome.nests]), *outcome.changed.values()]
        roots += [] if guard is None else [guard]
        self.program = program = Program(
            graph, roots, dtype, in_order=[inputs.numbers, *inputs.arrays]
        )
        before = outside_readers(program, traced)
        after: list[Callable[[], Any]] = [
            x.copy_out for x in bindings(program, traced.values, traced.floats, outcome.changed)
        ]
        undo = None
        if graph.draws.calls:
            draw, undo = _drawer(program, traced, can_miss=guard is not None)
            before.append(draw)
        if traced.changed_nests:
            places = [place for place, _ in traced.changed_nests]
            after.append(lambda: list(map(Place.set, places, read_nests())))
        if twins := traced.twins:
            after.append(lambda: [place.set(first.get()) for place, first in twins])
        self.writer = CallerWriter(program, inputs, outcome.result, guard, before, undo, after)
        read_nests = self.writer.reader(outcome.nests)
        self.run_on = self.writer.general()
        self.nodes, self.first_decision = len(graph), graph.first_decision
        self.written = _written(traced, outcome)
        self.short_cut: Callable[[tuple[Any, ...]], Any] | None = None

    def run(self, parts: Parts) -> Any:
        self.check_apart(parts)
        return self.run_on(parts.numbers, parts.arrays)

    def check_apart(self, parts: Parts) -> None:
        """An argument that the call also writes to, under another name, cannot be an input."""
        for position, argument in enumerate(parts.nest if self.written else ()):
            for x in () if type(argument) in PLAIN else mutables(argument):
                if id(x) in self.written or id(getattr(x, "base", None)) in self.written:
                    raise SharedArgument(position)


def _written(traced: Trace, outcome: Outcome) -> dict[int, Any]:
    """By id, the outside lists, dicts, arrays and Values that a call writes to."""
    first = 2 * len(traced.values)
    places = [traced.floats[i - first] for i in outcome.changed if i >= first]
    holders = (x.holder for x in (*places, *(place for place, _ in traced.changed_nests)))
    written: dict[int, Any] = {id(x): x for x in holders if isinstance(x, (list, dict, np.ndarray))}
    if any(isinstance(x, Value) for x in leaves(traced.arguments)):
        written |= {id(x): x for i, x in enumerate(traced.values) if i in outcome.changed}
    return written


def input_filler(program: Program, inputs: Any) -> Callable[[Parts], None]:
    addresses = program.addresses([*inputs.numbers, *chain(*inputs.arrays)])
    used = np.flatnonzero(addresses >= 0)
    addresses, memory = addresses[used], program.memory

    def fill(parts: Parts) -> None:
        numbers = np.array(parts.numbers, dtype=float)
        if parts.arrays:
            numbers = np.concatenate([numbers, *parts.arrays], axis=None)
        memory[addresses] = numbers[used]

    return fill


def outside_readers(program: Program, traced: Trace) -> list[Callable[[], object]]:
    """The steps that copy in Values and state. One gives False if what it finds does not fit."""
    everything = {node: node for node in range(len(traced.final))}
    readers: list[Callable[[], object]] = [
        x.copy_in for x in bindings(program, traced.values, traced.floats, everything)
    ]
    return [*readers, _nest_reader(program, traced)] if traced.nests else readers


def _nest_reader(program: Program, traced: Trace) -> Callable[[], bool]:
    fill, places, key = input_filler(program, traced.nest_inputs), traced.nests, traced.nests_key

    def read() -> bool:
        parts = Parts(tuple([place.get() for place in places]))
        if is_alike := parts.key == key:
            fill(parts)
        return is_alike

    return read


def _drawer(
    program: Program, traced: Trace, can_miss: bool
) -> tuple[Callable[[], bool], Callable[[], None]]:
    """A step that makes the call's random draws, and one that takes them back."""
    draws = traced.graph.draws
    fill, calls = input_filler(program, draws.inputs), draws.calls
    generators = list(draws.generators.values()) if can_miss else []
    streams: list[Any] = []

    def draw() -> bool:
        streams[:] = map(state_of, generators)
        fill(Parts([[call() for call in calls]]))
        return True

    def take_back() -> None:
        for generator, stream in zip(generators, streams):
            rewind(generator, stream)

    return draw, take_back
