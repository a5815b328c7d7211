"""Programs that work through a table of samples: one to evaluate, and one to train.

Only one sample is traced, and the batch becomes an axis of every loop. Likewise a built-in
optimiser's rule is traced for one parameter only. So tracing takes the same time for any batch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from math import nan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.modes import no_grad, recording, setting, shared_generator, warning_is_on
from ..core.names import walk
from ..core.nodes import to_value
from ..engine import CONSTANT, Value, operands
from .cache import LRUCache
from .graph import Graph, TraceError
from .program import Program
from .runtime.binding import Binding
from .runtime.compiling import announce, compiling, values_lock
from .runtime.staleness import Staleness
from .runtime.threads import run_side_by_side
from .trace.draws import SHARED_GENERATORS, seed_from
from .trace.errors import Postponed, Raises, Refusal
from .trace.hints import Hints
from .trace.places import same
from .trace.recording import being_traced
from .trace.rehearsal import rehearse
from .trace.sandbox import Sandbox, as_seen, in_use
from .trace.snapshot import Snapshot
from .trace.symbol import Symbol, node_of
from .trace.tracing import Job, Trace, trace
from .trace.updates import Optimiser, trace_step

MOST_KEPT = 12  # programs, each of which keeps its model alive
EVALUATION_BATCH = 48  # a multiple of every vector width and most tile heights
MOST_DRAWN_AT_ONCE = 2**20
NAME = "this model"

T = TypeVar("T")


class Sampled(NamedTuple):
    """What comes of one row of the table."""

    results: list[Value]  # to train: the loss, and then any that are only reported
    model_outputs: int


# It finds the model with `as_seen`, so that a trace runs on the copy in its sandbox.
Sample = Callable[[list[Any]], Sampled]


class Training(NamedTuple):
    optimizer: Optimiser
    penalty: Callable[[], Any] | None
    batch: int


class _Nodes(NamedTuple):
    inputs: list[int]  # a row, its random draws, and then its share of the batch
    outputs: list[int]  # to train with guards, their total comes last
    updates: list[int]
    changed: list[Value]
    model_outputs: int
    has_guards: bool


class PlainBatches:
    """`sample`, run as it is. `roots` lead to all that it depends on."""

    def __init__(
        self,
        sample: Sample,
        roots: Sequence[object],
        example: np.ndarray,
        training: Training | None,
    ) -> None:
        self.sample, self.roots, self.example, self.training = sample, roots, example, training

    @cached_property
    def model_outputs(self) -> int:
        """From a call on a copy of the model. If that makes weights, `fit` must get to see them."""

        def call() -> tuple[int, bool]:
            recording.set(True)
            count, sandbox = self.sample(self.example.tolist()).model_outputs, in_use.get()
            assert sandbox is not None
            kept = {x for change in sandbox.changes() for at in walk(change.now) for x in at.values}
            new = kept.difference(sandbox.values)
            return count, any(not operands(x) and x._rule is not CONSTANT for x in new)

        count, makes_weights = self.on_a_copy(call)
        if makes_weights and self.training:
            self.sample(self.example.tolist())
        return count

    def on_a_copy(self, work: Callable[[], T]) -> T:
        """Do some work with `sample` that leaves the model as it is."""

        def in_a_sandbox() -> T:
            in_use.set(sandbox := Sandbox(Snapshot(self.roots)))
            shared_generator.set(lambda: sandbox.copy_of(SHARED_GENERATORS[0]))
            return work()

        return compiling(in_a_sandbox)

    def evaluate(self, table: np.ndarray) -> np.ndarray:
        with no_grad():
            rows = [[y.data for y in self.sample(row).results] for row in table.tolist()]
        _check_width({*map(len, rows)})
        return np.array(rows, dtype=table.dtype)


def _check_width(widths: set[int]) -> None:
    if len(widths) > 1:
        raise ValueError(
            f"The model gives {min(widths)} output(s) for one row and {max(widths)} for another. "
            "Pad them to one length, or call the model on each row."
        )


def _trace_sample(plain: PlainBatches, is_rehearsed: bool) -> Trace:
    training, example = plain.training, plain.example
    entry_points = (
        [training.optimizer, training.optimizer.step, training.penalty] if training else []
    )
    job = Job(
        plain.sample, (example.tolist(),), hints=Hints(is_for_a_model=True),
        is_single=example.itemsize == 4, is_batched=True, model_roots=[*plain.roots, *entry_points],
    )  # fmt: skip
    finish = partial(_finish_batch, training, is_rehearsed)
    recording.set(True)
    try:
        try:
            return trace(job, finish)
        except Postponed:  # it sets something up in its first call, which has to be a real one
            if plain.on_a_copy(partial(_keeps_changing, plain)):
                raise
            plain.sample(example.tolist())
            return trace(job, finish)
    except Raises:
        plain.on_a_copy(partial(plain.sample, example.tolist()))  # for the model's own exception
        raise
    except Refusal as refusal:
        raise _blamed(refusal, plain) from refusal.__cause__


def _keeps_changing(plain: PlainBatches) -> bool:
    """Whether a second call changes the model too."""
    plain.sample(plain.example.tolist())
    after_one = Snapshot(map(as_seen, plain.roots))
    plain.sample(plain.example.tolist())
    return any(not same(x.before, x.now) for x in after_one.changes())


def _blamed(refusal: Refusal, plain: PlainBatches) -> Refusal:
    """If what has changed is the optimiser's, the advice is for the optimiser."""
    if plain.training and (name := refusal.changed):
        step, model = Snapshot([plain.training.optimizer.step]), Snapshot(plain.roots[:1])
        if _has_place(step, name) and not _has_place(model, name):
            cause = (
                f"the optimiser changes `{name}`, but only Values last from one compiled step "
                "to the next. Keep each such number in the .data of a Value"
            )
            return step.refusal(cause, name)
    return refusal


def _has_place(snapshot: Snapshot, name: str) -> bool:
    return any(place.name == name for place, _ in (*snapshot.variables, *snapshot.containers))


class Batches:
    """PlainBatches, compiled for rows like their example."""

    def __init__(self, plain: PlainBatches, strict: bool, rehearse: bool) -> None:
        self.plain, self.training, self.strict = plain, plain.training, strict
        self.dtype, traced = plain.example.dtype, _trace_sample(plain, rehearse)
        self.graph, self.values, self.nodes = traced.graph, traced.values, traced.finished
        self.snapshot, self.outputs = traced.snapshot, len(self.nodes.outputs)
        self.staleness = Staleness(self.snapshot, uses_numpy=self.snapshot.uses_numpy)
        traced.release()
        self.model_outputs = self.nodes.model_outputs
        self.draws = self.graph.draws.columns  # the kind of each, after the row's own columns
        self.has_guards = self.nodes.has_guards
        self.has_paths = self.graph.first_decision is not None
        self._has_warned = False

    @cached_property
    def program(self) -> Program:
        nodes, batch = self.nodes, self.training.batch if self.training else EVALUATION_BATCH
        announce(NAME, self.graph)
        rows = nodes.inputs, nodes.outputs
        return compiling(
            lambda: Program(self.graph, nodes.updates, self.dtype, batch=batch, in_order=rows)
        )

    @cached_property
    def reads(self) -> Binding:
        return Binding(self.program, self.values, range(len(self.values)))

    @cached_property
    def writes(self) -> Binding:
        return self.binding(self.nodes.changed)

    @cached_property
    def _node_of(self) -> dict[Value, int]:
        return {value: node for node, value in enumerate(self.values)}

    def binding(self, values: Sequence[Value]) -> Binding:
        return Binding(self.program, values, [self._node_of[value] for value in values])

    def evaluate(self, table: np.ndarray) -> np.ndarray:
        if self._paths_are_drawn:  # to draw again for the rows that miss would favour one path
            self.note_miss()
            return self.plain.evaluate(table)
        with values_lock:
            caught = self.caught_indices(table)
            self.reads.copy_in()
            run = partial(run_side_by_side, self.program, outputs=self.outputs)
            if self.draws:
                rng = np.random.default_rng([*map(seed_from, self.graph.draws.generators.values())])
                results = np.concatenate([*map(run, self.with_draws(table, rng))])
            else:
                results = run(table)
        missed = np.flatnonzero(np.isnan(results).all(axis=1)).tolist() if self.has_guards else []
        if missed:
            self.note_miss()
        if missed or caught:
            self._run_plainly(sorted({*missed, *caught}), table, results)
        return results

    def _run_plainly(self, rows: list[int], table: np.ndarray, results: np.ndarray) -> None:
        """Those rows, and every row after one that changes what the compiled code has read."""

        def run(row: int) -> None:
            (found,) = self.plain.evaluate(table[row : row + 1])
            _check_width({len(found), self.outputs})
            results[row] = found

        numbers = [value.data for value in self.values]
        for row in rows:
            run(row)
            if not self.staleness.is_current() or numbers != [value.data for value in self.values]:
                for later in range(row + 1, len(table)):
                    run(later)
                break

    @cached_property
    def _paths_are_drawn(self) -> bool:
        if not (self.has_paths and self.draws):
            return False
        uses = self.graph.count_uses(list(self.graph.guards))
        return any(uses[node] for node in self.graph.draws.inputs.numbers)

    def with_draws(self, table: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The table in pieces of whole batches, with fresh columns of random numbers."""
        width, batch = table.shape[1], self.program.batch
        normal = [width + i for i, kind in enumerate(self.draws) if kind == "normal"]
        length = batch * (1 + MOST_DRAWN_AT_ONCE // (batch * len(self.draws)))
        for start in range(0, len(table), length):
            rows = table[start : start + length]
            piece = np.hstack([rows, rng.random((len(rows), len(self.draws)), table.dtype)])
            piece[:, normal] = rng.standard_normal((len(rows), len(normal)))
            self.graph.draws.fill_others(piece[:, width:], rng)
            yield piece

    def note_miss(self) -> None:
        """Some rows have failed a guard, and are about to run plainly."""
        if self.has_paths:
            refusal = Refusal(
                "the samples take different paths, but those of a batch run side by side. Give "
                "each loop a fixed count, and let each branch only compute numbers"
            )
            refusal.line = self.graph.first_decision
            self._report(refusal)

    def _report(self, refusal: Refusal) -> None:
        if self.strict:
            raise refusal.as_error(NAME)
        if not self._has_warned:
            refusal.warn(NAME)
            self._has_warned = True

    def check_indices(self, table: np.ndarray) -> None:
        """For callers that cannot run the model plainly."""
        for _, error in self._index_errors(table):
            raise error

    def caught_indices(self, table: np.ndarray) -> list[int]:
        """The rows with an index out of range, if the model catches the error for all of them."""
        errors, rows = self._index_errors(table), []

        def run_each(errors: Iterator[tuple[int, IndexError]]) -> None:
            for row, error in errors:
                try:
                    self.plain.evaluate(table[row : row + 1])
                except Exception as raised:
                    if IndexError in (type(raised), type(raised.__cause__)):
                        raise error from None  # which names the row
                    raise
                rows.append(row)

        if first := next(errors, None):
            self.plain.on_a_copy(partial(run_each, chain([first], errors)))
            cause = "it catches the error from an index out of range. Test the index with `if`"
            self._report(self.snapshot.refusal(cause, "IndexError"))
        return rows

    def _index_errors(self, table: np.ndarray) -> Iterator[tuple[int, IndexError]]:
        if checks := self.graph.checks:
            table = np.pad(table, [(0, 0), (0, len(self.draws))]) if self.draws else table
            with values_lock:
                checker, reads = self._checker
                reads.copy_in()
                results = run_side_by_side(checker, table, 2 * len(checks))
            fails = results[:, ::2] == 0
            for row in np.flatnonzero(fails.any(axis=1)).tolist() if fails.any() else ():
                which = fails[row].argmax()
                message = checks[which].message.format(results[row, 2 * which + 1])
                yield row, IndexError(f"Row {row}: {message}")

    @cached_property
    def _checker(self) -> tuple[Program, Binding]:
        graph, inputs = self.graph, self.nodes.inputs
        rows = inputs, for_each_sample(graph, graph.checked_nodes(), inputs[-1])
        checker = compiling(
            lambda: Program(graph, [], self.dtype, batch=EVALUATION_BATCH, in_order=rows)
        )
        return checker, Binding(checker, self.values, range(len(self.values)))


_kept: LRUCache[Batches] = LRUCache(MOST_KEPT)
_warned: LRUCache[bool] = LRUCache(MOST_KEPT)


def compiled(
    key: Hashable,
    sample: Sample,
    roots: Sequence[object],
    width: int,
    dtype: np.dtype[Any],
    training: Training | None = None,
    *,
    strict: bool = False,
    example: np.ndarray | None = None,
    rehearse: bool = True,
) -> Any:
    """The Batches made earlier for `key` and `roots` if still right, new ones, or PlainBatches.

    A `sample` that reports on the graph itself, which tracing changes, must not be rehearsed.
    """
    if (graph := being_traced.get()) is not None:
        graph.refuse("it calls fit or predict, which compile by themselves. Call model(x) there")
    example = np.zeros(width, dtype) if example is None else example
    plain = PlainBatches(sample, roots, example, training)
    key = key, *map(id, roots), width, dtype, training and training.batch, strict
    with values_lock:
        batches = _kept.pop(key)
        try:
            if batches is None or not batches.staleness.is_current():
                batches = compiling(partial(Batches, plain, strict, rehearse))
            return _kept.put(key, batches)
        except Refusal as refusal:
            is_too_large = isinstance(refusal.__cause__, TraceError)  # for plain code too
            if strict or is_too_large:
                raise refusal.as_error(NAME) from refusal.__cause__
            if (case := (id(roots[0]), refusal.cause, refusal.line)) not in _warned:
                refusal.warn(NAME)
                _warned.put(case, True)
    return plain


def _finish_batch(training: Training | None, is_rehearsed: bool, traced: Trace) -> _Nodes:
    graph, values = traced.graph, traced.call.sandbox.values
    results, model_outputs = traced.call.result
    if any(node_of(graph, value.data) != node for node, value in enumerate(values)):
        traced.refuse_to_change("data")
    if is_rehearsed and traced.snapshot.functions:
        with suppress(Raises):  # perhaps only for this row, which the checks can then name
            rehearse(traced)
    if training:
        training = Training(as_seen(training.optimizer), as_seen(training.penalty), training.batch)
    (share,) = graph.new_inputs([1.0])
    graph.per_sample.add(share)
    numbers = [result.data for result in results]
    penalty = to_value(training.penalty() if training and training.penalty else 0)
    numbers[0] += penalty.data
    inputs = [*traced.inputs.numbers, *graph.draws.inputs.numbers, share]
    if isinstance(penalty.data, Symbol):
        uses = graph.count_uses([penalty.data.node])
        if any(uses[node] for node in inputs):
            graph.refuse("the penalty depends on a sample, or on a draw. Add that part to the loss")
    nodes = [node_of(graph, number) for number in numbers]
    if (guard := graph.all_guards(with_checks=False)) is not None:
        holds = (abs(Symbol(graph, guard)) < np.inf).node
        nodes = [graph.add("select", (holds, node, graph.constant(nan))) for node in nodes]
        nodes += [guard] if training else []
    outputs = for_each_sample(graph, nodes, share)
    if training is None:
        return _Nodes(inputs, outputs, [], [], model_outputs, guard is not None)
    graph.can_decide, drawn = False, len(graph.draws.columns)
    with setting(warning_is_on, False):  # in an update, a NaN means that training has diverged
        updates = trace_step(results[0], Symbol(graph, share), penalty, values, training.optimizer)
    if len(graph.draws.columns) > drawn:
        graph.refuse("the optimiser draws random numbers. Write the step out, and use mg.jit")
    nodes = list(dict.fromkeys(updates.values()))
    changed = list(map(traced.call.sandbox.original_of, updates))
    return _Nodes(inputs, outputs, nodes, changed, model_outputs, guard is not None)


def for_each_sample(graph: Graph, nodes: list[int], share: int) -> list[int]:
    """Copies that are all distinct and that each sample has, whatever the nodes are."""
    return [
        graph.add("select", (share, node, graph.constant(i + 0.0))) for i, node in enumerate(nodes)
    ]
