"""Turn one call of a function into a graph that tells the whole story, or refuse.

1. *Rehearse*: run it on plain numbers, see what it changes, and undo that.
2. *Trace*: run it on Symbols, which stand for its arguments, for the `.data` and `.grad` of every
   Value that it can reach, and for the plain numbers that were seen to change.
3. *Compare*: the graph must give the rehearsal's numbers.
"""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import isfinite
from operator import is_
from traceback import walk_tb
from typing import Any

import numpy as np

from ...core.modes import setting, warning_is_on
from ...core.ndarrays import NotFollowedError
from ...core.nodes import data_of
from ..graph import TraceError
from .accesses import load
from .agreement import agree
from .draws import rewind, state_of
from .merging import Either, original
from .places import MISSING, WHOLE, Place
from .recording import DeadEnd, Refusal, SharedArgument, Unreached, uses_opaque
from .rehearsal import BetterPlainError, Rehearsal, is_scratch, rehearse, unrepeatable
from .running import Job, running, undone
from .source import rewritten
from .state import add_state, drop_outdated, is_numbers, is_one_float
from .structure import Inputs, Parts, example_of, leaves, mapped, mutables, stand_in
from .symbol import Symbol
from .watch import Change, Watch

MOST_LATE_FINDS = 16  # of code that the search missed, such as a class in a registry


def trace(job: Job, finish: Callable[[Trace], Any]) -> Trace:
    """`finish` runs while the Values still hold Symbols. The caller holds `values_lock`."""
    for _ in range(MOST_LATE_FINDS):
        try:
            return _trace(job, finish)
        except Unreached as unreached:
            job.roots = [*job.roots, unreached.found]
    return _trace(job, finish)


def _trace(job: Job, finish: Callable[[Trace], Any]) -> Trace:
    watch = Watch(job.roots)
    if name := watch.reach.unseen_use():
        raise watch.reach.refusal(uses_opaque(name), name)
    for position, argument in enumerate(job.arguments if watch.reach.keys else ()):
        if not watch.reach.keys.isdisjoint(map(id, mutables(argument))):
            raise SharedArgument(position)
    with rewritten(watch.reach.functions):
        rehearsal = (
            rehearse(job, watch) if job.is_rehearsed else Rehearsal([], watch.holding_symbols())
        )
        watch = Watch(job.roots) if rehearsal.set_up else watch
        drop_outdated(job.state, watch, rehearsal.changes)
        _note_state(job, rehearsal.changes)
        _check_precision(job, watch, rehearsal.changes)
        known = -1
        while known < len(job.state):  # a branch that the example does not take may change more
            known = len(job.state)
            try:
                traced = Trace(job, watch, rehearsal.changes, finish)
            except (SharedArgument, Unreached):
                raise
            except Refusal:
                if known < len(job.state):
                    continue
                if job.arrays_hold_symbols or not rehearsal.has_blank_arrays:
                    raise
                job.arrays_hold_symbols, known = True, -1  # perhaps it fills in an np.zeros
    is_comparable = watch.reach.functions and job.is_rehearsed and not traced.graph.draws.columns
    if is_comparable and traced.holds_for_example() and not traced.agrees_with(rehearsal):
        raise watch.reach.refusal(
            "it gives other results on the compiler's symbolic numbers than on plain ones, as a "
            "test of a type or a caught exception can. Simplify that part, or move it outside"
        )
    watch.prepare(dict(job.state))
    job.arguments, traced.result = (), None  # not to keep graphs of Values alive
    traced.graph.aliases, traced.graph.tables = {}, {}
    return traced


def _note_state(job: Job, changes: list[Change]) -> None:
    if job.is_model:
        job.state |= {x.place.identity: x.place for x in filter(is_scratch, changes)}
    else:
        add_state(job.state, changes)


def _check_precision(job: Job, watch: Watch, changes: list[Change]) -> None:
    for place, _, now in () if job.is_single or job.is_model else changes:
        if any(type(x) in (np.float32, np.float16) for x in leaves(now)):
            raise watch.reach.refusal(
                f"it keeps `{place.name}` in less precision than compiled code has. Make that "
                'float64, or give jit dtype="float32"',
                place.name,
            )


class Trace:
    """The first inputs of its graph are each Value's data, each one's grad, and the `floats`."""

    def __init__(
        self, job: Job, watch: Watch, rehearsed: list[Change], finish: Callable[[Trace], Any]
    ) -> None:
        self.job, self.watch, self.values = job, watch, watch.values
        self.graph = job.new_graph(watch)
        self.floats: list[Place] = []  # the state that is one float
        self.nests: list[Place] = []  # any other
        self._rehearsed = {change.place.identity: change.now for change in rehearsed}
        for place in () if job.is_model else job.state.values():
            is_float = is_one_float(place, self._afterwards(place))
            (self.floats if is_float else self.nests).append(place)
        self.inputs, self.nest_inputs = Inputs([], []), Inputs([], [])

        with undone(watch) as changes, self._written_arrays_become_state():
            self._put_symbols_in_place()
            with self._all_draws_recorded(), running(self.graph), setting(warning_is_on, True):
                with _blamed_on_symbols(Exception if job.is_rehearsed else TypeError):
                    self.result = job.call(self.graph, self.arguments)
                    self._collect()
                with _blamed_on_symbols(TypeError):
                    self.finished = finish(self)
        others = [x for x in changes if not (x.place.identity in job.state or self._is_stand_in(x))]
        if found := unrepeatable(job, others):
            raise job.refusal_to_change(found[0].place.name, watch)
        _note_state(job, others)

    @contextmanager
    def _written_arrays_become_state(self) -> Iterator[None]:
        """Even if the trace fails, for it may be that an array of floats was given a Symbol."""
        try:
            yield
        finally:
            _note_state(self.job, self.watch.arrays_among(self.graph.written_to))

    def _is_stand_in(self, change: Change) -> bool:
        """After `w -= step`, a variable that held an array holds that array's stand-in."""
        return self.graph.stand_ins.get(id(change.before), MISSING) is change.now

    def _afterwards(self, place: Place) -> Any:
        found = self._rehearsed.get(place.identity, MISSING)
        return place.get() if found is MISSING else found

    def _put_symbols_in_place(self) -> None:
        graph, values, is_model = self.graph, self.values, self.job.is_model

        def symbols(numbers: list[Any]) -> list[Symbol]:
            examples = [x if type(x) is float else example_of(x) for x in numbers]
            return [Symbol(graph, node) for node in graph.new_inputs(examples)]

        data = symbols([value.data for value in values])
        grads = [0] * len(values) if is_model else symbols([value.grad for value in values])
        for value, number, grad in zip(values, data, grads):
            value.data, value.grad = number, grad
        for place, symbol in zip(self.floats, symbols([place.get() for place in self.floats])):
            place.set(symbol)
        self.arguments = stand_in(self.job.arguments, graph, self.inputs)
        contents = tuple(place.get() for place in self.nests)
        self.nests_key = Parts(contents).key
        self._nests = stand_in(contents, graph, self.nest_inputs)
        self._nest_leaves = [list(leaves(nest)) for nest in self._nests]
        for place, nest in zip(self.nests, self._nests):
            if place.key is WHOLE:
                graph.stand_ins[id(place.holder)] = nest
            else:
                place.set(nest)
        if is_model:
            graph.per_sample.update(self.inputs.numbers)
            for place in self.job.state.values():
                place.set(Either(partial(self._refuse_to_change, place)))

    def _find_twins(self, contents: list[Any]) -> list[tuple[Place, Place]]:
        """The places that end up with the very same list or array as another, as `best = x` does.

        Each place gets its own copy of its numbers, so other ways of sharing them are refused.
        """
        arrays, firsts, twins = [x.holder for x, _ in self.watch.arrays()], dict[int, Any](), []
        held = Counter(id(x) for content in contents for x in self._candidates(content))
        for place, content in zip(self.nests, contents):
            if any(held[id(x)] > 1 or self.watch.reach.has(x) for x in self._candidates(content)):
                content = original(self.graph, content)
            first, its_content = firsts.get(id(content), (None, None))
            if its_content is content and WHOLE not in (place.key, first.key):
                twins.append((place, first))
                continue
            parts = list(mutables(content))
            is_shared = any(id(x) in firsts or self.watch.reach.has(x) for x in parts)
            if place.key is WHOLE:
                is_shared |= sum(np.may_share_memory(place.holder, x) for x in arrays) > 1
            if is_shared:
                cause = (
                    f"it changes `{place.name}`, which shares its numbers with another list or "
                    "array. Give each a copy of its own"
                )
                raise self.watch.reach.refusal(cause, place.name)
            firsts |= {id(x): (place, content) for x in parts}
        return twins

    def _candidates(self, content: Any) -> list[Any]:
        """What a list or array that came from a merge may really be."""
        if id(content) not in self.graph.aliases:
            return [content] if isinstance(content, (list, dict, np.ndarray)) else []
        return [
            x for side in self.graph.aliases[id(content)][1].sides for x in self._candidates(side)
        ]

    def _refuse_to_change(self, place: Place) -> None:
        self.graph.refusal = self.job.refusal_to_change(place.name, self.watch)
        raise self.graph.refusal

    def _collect(self) -> None:
        """What the places hold now that the function has run."""

        def content(place: Place) -> Any:
            found = self.graph.stand_ins[id(place.holder)] if place.key is WHOLE else place.get()
            while isinstance(found, Either):
                found = found.resolve()
            if type(found) is not Symbol and not is_numbers(found):
                self._refuse_to_change(place)
            return found

        if self.graph.aliases and not self.job.is_model:
            self.result = mapped(load, self.result)
        self._result_numbers = list(map(data_of, leaves(self.result)))
        self.final = [value.data for value in self.values]
        if not self.job.is_model:
            self.final += [*(value.grad for value in self.values), *map(content, self.floats)]
        self.twins = self._find_twins(list(map(content, self.nests)))
        self.changed_nests = [
            (place, now)
            for place, given, items in zip(self.nests, self._nests, self._nest_leaves)
            if (now := content(place)) is not given or not all(map(is_, leaves(now), items))
        ]

    @contextmanager
    def _all_draws_recorded(self) -> Iterator[None]:
        """Making the recorded draws again must leave the generators just where the trace did."""
        generators = self.watch.reach.generators
        before = list(map(state_of, generators))
        yield
        after = pickle.dumps(list(map(state_of, generators)))
        for generator, stream in zip(generators, before):
            rewind(generator, stream)
        for draw in self.graph.draws.calls:
            draw()
        if pickle.dumps(list(map(state_of, generators))) != after:
            raise self.watch.reach.refusal(
                "it draws random numbers where the compiler cannot see. Call a method of the "
                "generator in your own code, or draw outside and pass the numbers in"
            )

    def holds_for_example(self) -> bool:
        """False if a guard fails even for the example, as it does where Python gave a NaN."""
        return all(isfinite(self.graph.number_at(node)) for node in reversed(self.graph.guards))

    def agrees_with(self, rehearsal: Rehearsal) -> bool:
        traced = [*self._result_numbers, *self.final]
        plain = rehearsal.numbers[: len(rehearsal.numbers) - self.job.is_model * len(self.values)]
        plain += map(self._afterwards, self.floats)
        changed = {place.identity: now for place, now in self.changed_nests}
        for place, given in zip(self.nests, self._nests):
            traced += leaves(changed.get(place.identity, given))
            plain += leaves(self._afterwards(place))
        return agree(self.graph, traced, plain)


@contextmanager
def _blamed_on_symbols(errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (TraceError, BetterPlainError):
        raise
    except (errors, AttributeError, DeadEnd) as error:
        raise refusal_for(error) from error


def refusal_for(error: BaseException) -> Refusal:
    """For an exception that the plain function does not raise."""
    cause = (
        f"under the compiler it raises {type(error).__name__} ({error}). Use arithmetic or this "
        "library's functions there"
    )
    cause = str(error).rstrip(".") if isinstance(error, NotFollowedError) else cause
    return Refusal(cause, reversed(list(walk_tb(error.__traceback__))))
