"""Turn one call of a function into a graph that tells the whole story, or refuse.

1. Take a *snapshot* of all that the function can reach, and build a *sandbox* from it.
2. Put Symbols there: for the arguments, for each Value's `.data` and `.grad`, and for the state.
3. Run the function in the sandbox. The Symbols write the graph.
4. See what else has changed. If that is numbers, they are state too, so start again.
5. *Rehearse* the call on plain numbers, in a second sandbox. The graph must give its results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from math import inf
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from ...core.modes import shared_generator, warning_is_on
from ...core.ndarrays import NotFollowedError, explanation
from ...core.nests import children, leaves
from ...core.variables import some_stand_for_floats, standing_for_floats, stands_for_a_float
from ...engine import Value
from ..graph import TraceError
from ..llvm import machine
from . import state
from .arguments import EXACT, TAPE, Flattened, Unflattener
from .draws import SHARED_GENERATORS, Draws
from .effort import NEEDS_A_LENGTH, Effort, TooLarge
from .errors import DeadEnd, Raised, Raises, Refusal, Retry, Unusable, users_line
from .hints import PLAIN_ZIPS, SYMBOLIC_ARRAYS, Hints
from .hooks import callee
from .inputs import Inputs
from .loops.sequences import AppendOnly, Lazy, List, is_lazy
from .places import WHOLE
from .recording import Recording, being_traced
from .sandbox import Sandbox, in_use
from .snapshot import Snapshot
from .symbol import Symbol

MOST_ATTEMPTS = 32


@dataclass
class Job:
    """One call to trace."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # the last ones are passed by these names:
    keywords: tuple[str, ...] = ()
    hints: Hints = field(default_factory=Hints)
    is_single: bool = False  # float32
    is_batched: bool = False  # whether many calls will run side by side
    # If given, `function` is our own code that calls a model, and finds it with `as_seen`.
    model_roots: Sequence[object] | None = None
    effort: Effort = field(default_factory=Effort)
    cost: int = 0  # the nodes that all attempts have made

    @property
    def is_model(self) -> bool:
        return self.model_roots is not None


class Call(NamedTuple):
    """The function has run in this sandbox."""

    sandbox: Sandbox
    result: Any
    arguments: tuple[Any, ...]
    mutables: list[Any]  # the containers and Values among the arguments
    logs: list[list[Any]]  # what it appended to each of the snapshot's logs


def trace(job: Job, finish: Callable[[Trace], Any]) -> Trace:
    """`finish` runs as the last part of the trace. The caller gives it a context of its own."""
    if not machine.HAS_LLVM:
        raise Refusal("llvmlite is not installed. It has no version for a browser")
    for _ in range(MOST_ATTEMPTS):
        attempt = Trace(job)
        try:
            attempt.run(finish)
            return attempt
        except Retry:
            continue
        except Refusal as refusal:
            if isinstance(refusal, TooLarge) or not attempt.take_a_precaution(refusal):
                raise attempt.completed(refusal) from refusal.__cause__
        finally:
            job.cost += attempt.graph.cost
            being_traced.set(None)
            in_use.set(None)
    raise attempt.snapshot.refusal("the compiler finds more to follow each time that it looks")


class Trace:
    """The first inputs of its graph are each Value's data, each one's grad, and the `floats`."""

    call: Call
    finished: Any

    def __init__(self, job: Job) -> None:
        self.job, hints = job, job.hints
        self.flat = Flattened(job.arguments, EXACT if job.is_batched else hints)
        roots = [job.function] if job.model_roots is None else job.model_roots
        self.snapshot = snapshot = Snapshot([*roots, *self.flat.objects.values()], hints)
        if job.is_model:  # which may keep its results in attributes that are not there yet
            snapshot.state |= hints.state
        self.values, self._as_floats = snapshot.values, some_stand_for_floats()
        self.floats, self.nests = state.divided(
            () if job.is_model else snapshot.state.values(), hints
        )
        self.flat_state = Flattened(tuple(map(state.content_of, self.nests)))
        self.graph = graph = Recording(hints, is_single=job.is_single)
        is_only_numpy = self.uses_numpy and not self.uses_engine
        graph.effort = job.effort if is_only_numpy else job.effort._replace(arrays=inf)
        graph.can_merge = not snapshot.without_source  # whose writes no hook would see
        graph.can_roll = graph.can_merge and not (job.is_single or job.is_batched)
        graph.draws = Draws(graph, as_columns=job.is_model)
        self.state_inputs, self.inputs = Inputs(graph), Inputs(graph)

    def run(self, finish: Callable[[Trace], Any]) -> None:
        graph = self.graph
        being_traced.set(graph)
        warning_is_on.set(True)
        try:
            self._check_the_snapshot()
            self.call = self._call_on_symbols()
            graph.check_array_work()
            self._check_arguments()
            if any(is_lazy(x) or len(x) != length for x, length in graph.zipped_lists):
                graph.retry(graph.hints.precautions, PLAIN_ZIPS)
            if not self.job.is_model:
                state.learn_from_changes(self)
            self.finished = finish(self)
            if self.job.is_model:  # whose optimiser runs in `finish`
                state.learn_from_changes(self)
        except TraceError as error:  # a limit
            raise graph.ending or Refusal(str(error).rstrip(".")) from error
        except (Exception, Raised, DeadEnd, SystemExit) as error:
            raise graph.ending or _refusal_for(error) from error
        if graph.ending:  # whatever the function has made of it
            raise graph.ending

    def _check_the_snapshot(self) -> None:
        if self.snapshot.obstacle:
            raise self.snapshot.refusal(*self.snapshot.obstacle)
        if self.uses_numpy and "raise" in np.geterr().values():
            raise Refusal(
                "np.seterr asks NumPy to raise. Test the results with np.isfinite instead"
            )
        state.check_arrays_are_apart(self.snapshot)

    @property
    def uses_engine(self) -> bool:
        return bool(self.flat.values or self.snapshot.uses_engine)

    @property
    def uses_numpy(self) -> bool:
        arrays = self.flat.arrays + self.flat.tapes + self.flat_state.arrays
        has_scalars = any(isinstance(x, np.generic) for x in self.flat.numbers)
        return self.snapshot.uses_numpy or bool(arrays) or has_scalars

    def _call_on_symbols(self) -> Call:
        graph, job, snapshot = self.graph, self.job, self.snapshot

        def symbols(numbers: list[Any]) -> list[Symbol]:
            return [Symbol(graph, node) for node in graph.new_inputs(list(map(float, numbers)))]

        data = symbols(snapshot.numbers[0])
        grads = [0] * len(data) if job.is_model else symbols(snapshot.numbers[1])
        floats = symbols([place.get() for place in self.floats])
        nests = self.state_inputs.stand_ins(self.flat_state)
        positions = zip(self.state_inputs.mutables, self.state_inputs.positions)
        graph.rebound = {id(x) for x, at in positions if self.nests[at].key is not WHOLE}
        logs = [self._append_only(log) for log in snapshot.logs]
        graph.sandbox = sandbox = self._sandbox(graph, data, grads, floats, nests, logs)
        for place in snapshot.state.values() if job.is_model else ():
            if sandbox.has_copy(place.holder):
                sandbox.place_for(place).set(Unusable(partial(self.refuse_to_change, place.name)))

        self.inputs.copy_of = sandbox.copy_of
        arguments = self.inputs.stand_ins(self.flat)
        if job.is_model:
            graph.per_sample.update(self.inputs.numbers)
        else:
            self._watch_arguments()
        given = [*self.inputs.mutables, *self.state_inputs.mutables]
        self.before = [_parts_of(x) for x in given]
        function = job.function if job.is_model else callee(sandbox.copy_of(job.function))
        result = self._apply(function, arguments, self.inputs.mutables)
        return Call(sandbox, result, arguments, self.inputs.mutables, [x.appended() for x in logs])

    def run_plainly(self, numbers: dict[int, Any], streams: dict[int, Any] | None = None) -> Call:
        """The same call, in a new sandbox, with these numbers for the inputs of the graph."""
        count, is_model = len(self.values), self.job.is_model

        def build(inputs: Inputs, flat: Flattened, copy_of: Any) -> tuple[Any, list[Any]]:
            builder = Unflattener(inputs.taker(numbers), copy_of, flat.objects)
            return tuple(map(builder.build, flat.structure)), builder.mutables

        data = [numbers[node] for node in range(count)]
        grads = [0 if is_model else numbers[count + node] for node in range(count)]
        floats = [numbers[2 * count + node] for node in range(len(self.floats))]
        nests, _ = build(self.state_inputs, self.flat_state, lambda kind: kind)
        logs: list[Any] = [[] for _ in self.snapshot.logs]
        being_traced.set(None)
        warning_is_on.set(False)
        sandbox = self._sandbox(None, data, grads, floats, nests, logs, streams)
        arguments, mutables = build(self.inputs, self.flat, sandbox.copy_of)
        function = self.job.function if is_model else sandbox.copy_of(self.job.function)
        with np.errstate(all="ignore"):
            result = self._apply(function, arguments, mutables)
        return Call(sandbox, result, arguments, mutables, logs)

    def _sandbox(
        self, graph: Recording | None, data: Any, grads: Any, floats: Any, nests: Any, logs: Any,
        streams: dict[int, Any] | None = None,
    ) -> Sandbox:  # fmt: skip
        stand_ins = {id(x.holder): nest for x, nest in zip(self.nests, nests) if x.key is WHOLE}
        stand_ins |= zip(map(id, self.snapshot.logs), logs)
        sandbox = Sandbox(self.snapshot, graph, stand_ins, streams)
        for value, number, grad in zip(sandbox.values, data, grads):
            value.data, value.grad = number, grad
        for place, content in zip([*self.floats, *self.nests], [*floats, *nests]):
            if place.key is not WHOLE:
                sandbox.place_for(place).set(content)
        in_use.set(sandbox)
        shared_generator.set(lambda: sandbox.copy_of(SHARED_GENERATORS[0]))
        return sandbox

    def _apply(self, function: Any, arguments: tuple[Any, ...], mutables: list[Any]) -> Any:
        count = len(arguments) - len(self.job.keywords)
        floats = [x for x in mutables if isinstance(x, Value)]
        if self._as_floats:  # as inside a derivative
            copies = in_use.get().values  # type: ignore[union-attr]
            floats += [
                x for x, original in zip(copies, self.values) if stands_for_a_float(original)
            ]
        with standing_for_floats(floats) if self._as_floats else nullcontext():
            return function(*arguments[:count], **dict(zip(self.job.keywords, arguments[count:])))

    def _append_only(self, log: list[Any]) -> AppendOnly:
        name = self.snapshot.names[id(log)]
        cause = f"it appends to `{name}`, and also reads it. Keep what it needs in a variable"
        (stand_in := List()).become(AppendOnly, *[lambda: self.graph.refuse(cause)] * 2)
        return stand_in  # type: ignore[return-value]

    def _watch_arguments(self) -> None:
        """Only an argument's numbers are inputs. If more of it matters, the trace starts again."""
        graph = self.graph
        graph.given = dict(zip(map(id, self.inputs.mutables), self.inputs.positions))
        for value, position in zip(self.inputs.mutables, self.inputs.positions):
            if isinstance(value, Value):
                value.grad = Unusable(lambda at=position: graph.retry(graph.hints.by_identity, at))  # type: ignore[misc]
                if self.snapshot.has_value_keys:  # it may be looked up in a set or a dict
                    value.grad.stop()

    def _check_arguments(self) -> None:
        for thing, before in self.changed_inputs():
            is_longer = isinstance(thing, list) and len(thing) > len(before)
            holds_values = isinstance(thing, np.ndarray) and any(
                isinstance(x, Value) for x in thing.flat
            )
            if id(thing) in self.graph.given and (
                isinstance(thing, Value) or is_longer or holds_values
            ):
                self.graph.retry(self.job.hints.by_identity, self.graph.given[id(thing)])

    def changed_inputs(self) -> Iterator[tuple[Any, list[Any]]]:
        """The containers and Values that the call was given and wrote to, with what they held."""
        for thing, before in zip([*self.inputs.mutables, *self.state_inputs.mutables], self.before):
            now = _parts_of(thing)
            if len(now) != len(before) or any(a is not b for a, b in zip(now, before)):
                yield thing, before

    def refuse_to_change(self, name: str) -> Any:
        self.graph.stop(state.refusal_to_change(self, name))

    def take_a_precaution(self, refusal: Refusal) -> bool:
        """After a refusal, give up an assumption that may have caused it. Say if there was one."""
        hints = self.job.hints
        structures = enumerate(self.flat.structure)
        if tapes := {i for i, x in structures if isinstance(x, tuple) and x[0] is TAPE}:
            hints.fixed_length |= tapes
            hints.blame(NEEDS_A_LENGTH, refusal.line)
        elif self.graph.has_blank_arrays and SYMBOLIC_ARRAYS not in hints.precautions:
            hints.precautions.add(SYMBOLIC_ARRAYS)
        elif self.graph.rolled:
            hints.unrolled |= self.graph.rolled
        else:
            return False
        return True

    def completed(self, refusal: Refusal) -> Refusal:
        refusal.line = refusal.line or self.snapshot.refusal("").line
        refusal.uses_engine, refusal.uses_numpy = self.uses_engine, self.uses_numpy
        refusal.depends_on_path = self.graph.first_decision is not None
        for function in self.snapshot.without_source[:1]:
            refusal.cause += (
                f". The source of `{function.__name__}` cannot be used: more can be compiled in a "
                "file or a cell, without `%%time` round it or a `class` in it"
            )
        return refusal

    def release(self) -> None:
        """Let go of the sandbox, and of the caller's arguments."""
        graph = self.graph
        del self.call, self.before, self.finished, graph.sandbox
        graph.choices, graph.tables, graph.powers = type(graph.choices)(), {}, {}
        self.job.arguments = ()
        for part in self.flat, self.flat_state, self.inputs, self.state_inputs:
            part.release()


def _parts_of(thing: Any) -> list[Any]:
    if isinstance(thing, Value):
        return [thing.data, thing.grad, *vars(thing)]
    if isinstance(thing, Lazy):
        return []
    return [*thing, *thing.values()] if isinstance(thing, dict) else list(children(thing))


def _refusal_for(error: BaseException) -> Refusal:
    line = users_line(reversed(list(walk_tb(error.__traceback__))))
    if any(isinstance(x, Symbol) for x in leaves(error.args)):  # a missing key, say
        error = type(error)("a computed number")
    if isinstance(error, Exception):
        error = explanation(error) or error
    if isinstance(error, NotFollowedError):
        return Raises(str(error).rstrip("."), line)
    cause = (
        f"under the compiler it raises {type(error).__name__} ({error}). Use arithmetic or this "
        "library's functions there"
    )
    return Raises(cause, line)
