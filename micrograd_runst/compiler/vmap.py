"""`vmap`: a function of one row, run on many. One row is traced, and becomes an axis of the loops.

Where the rows cannot run side by side, as inside `grad`, each is one call of the compiled function.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..core.modes import inside_derivative, recording
from .axes import Split, filled, in_order, stacked
from .batches import EVALUATION_BATCH, for_each_sample
from .jit import Compiled
from .program import Program
from .runtime.caller import MISSED
from .runtime.dispatch import compile_call
from .runtime.linked import trace_backward
from .runtime.recent import keep
from .runtime.threads import run_side_by_side
from .runtime.variant import Outcome, input_filler, outcome_of, outside_readers
from .trace.hooks import callee
from .trace.kinds import is_whole
from .trace.recording import SharedArgument, being_traced
from .trace.rehearsal import BetterPlainError
from .trace.results import Output, outputs_in
from .trace.running import Job, values_lock
from .trace.structure import PLAIN, Inputs, Parts
from .trace.tracing import Trace

MOST_TRACED_ROWS = 4096  # with more, the compiled function that calls vmap is quicker left plain
MOST_REMEMBERED = 16
MOST_GROUPS = 4  # of alike rows in one call. Each is a program
SMALLEST_GROUP = 16  # apart from the largest
MOST_PATHS = 6  # for one group, as through a `while`. Each is a program too
FEWEST_FOR_A_PATH = 2048  # fewer rows are quicker with a call each than with another program


def vmap(f: Callable[..., Any], in_axes: Any = 0) -> Mapped:
    """`f` for each row of its arguments, with the results stacked, as in JAX.

    `in_axes` is the axis to go along, or None for an argument that all rows share: one for all
    the arguments, or a tuple with one for each.
    """
    if not callable(f):
        raise TypeError(f"vmap needs a function, not a {type(f).__name__}: vmap(f)(rows).")
    if isinstance(f, Compiled):
        return Mapped(f, in_axes)
    # A new vmap(f) on each call is usual, and should not compile again.
    each = _remembered.pop(id(f), None) or Compiled(f, (), "float64")
    return Mapped(keep(_remembered, id(f), each, MOST_REMEMBERED), in_axes)


_remembered: dict[int, Compiled] = {}


class _Batch(NamedTuple):
    """Rows that differ only in their numbers."""

    rows: np.ndarray  # their positions
    example: tuple[Any, ...]  # for each mapped argument, something that holds just one row
    columns: list[np.ndarray]  # side by side, each row's numbers in the order of `Parts(example)`
    shared: Parts

    @property
    def objects(self) -> list[Any]:
        return self.shared.objects


class _Computed(NamedTuple):
    rows: np.ndarray  # those of a batch for which the guards have held
    results: np.ndarray
    code: _SideBySide


class Mapped:
    __slots__ = ("__dict__", "__weakref__", "each", "in_axes")

    def __init__(self, each: Compiled, in_axes: Any) -> None:
        update_wrapper(self, each.function, updated=())
        self.each, self.in_axes = each, in_axes

    @property
    def plain_function(self) -> Callable[..., Any]:
        return self.each

    def with_options(self, *, strict: bool, dtype: str) -> Mapped:
        return Mapped(Compiled(self.each.function, self.each.params, dtype, strict), self.in_axes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mapped, (self.each, self.in_axes)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        split, outer = Split(args, kwargs, self.in_axes), being_traced.get()
        if outer is not None and split.count > MOST_TRACED_ROWS and not outer.draws.as_columns:
            raise BetterPlainError
        is_inlined = inside_derivative.get() or not (outer is None or outer.is_rehearsal)
        computed = [] if is_inlined else list(self._in_batches(split))
        others = self._other_rows(split, computed)
        pieces = [(np.array(list(others)), stacked(list(others.values())))] if others else []
        for rows, results, code in computed:
            is_kept = ~np.isin(rows, list(others)) if others else slice(None)
            if len(rows := rows[is_kept]):
                pieces.append((rows, code.unpacked(results[is_kept])))
        return in_order(sorted(pieces, key=lambda piece: piece[0][0]))

    def _in_batches(self, split: Split) -> Iterator[_Computed]:
        """Each program takes the rows that go its example's way. The rest go on to the next."""
        if (shared := Parts(tuple(split.shared))).has_values:
            return
        for rows in _alike([x for x in split.mapped if not _is_numeric(x)], split.count):
            for path in range(MOST_PATHS):
                batch = _batch(split, rows, int(rows[len(rows) // 2 if path else 0]), shared)
                if not batch or (done := self._side_by_side(split.form, batch, path)) is MISSED:
                    break
                yield done
                if len(rows) - len(done.rows) < FEWEST_FOR_A_PATH:
                    break
                if path and len(done.rows) < len(rows) // 32:  # the paths are too many
                    break
                rows = np.setdiff1d(rows, done.rows, assume_unique=True)

    def _other_rows(self, split: Split, computed: list[_Computed]) -> dict[int, Any]:
        """The result of each row that needs a call of its own."""

        def call(i: int) -> Any:
            positional, named = split.row(i)
            return self.each(*positional, **named)

        def inputs() -> list[object]:
            return [x.code.outside_inputs(split.shared) for x in computed]

        is_left = np.ones(split.count, bool)
        for x in computed:
            is_left[x.rows] = False
        left, results = np.flatnonzero(is_left).tolist(), {}
        before = inputs() if left else None
        for i in left:
            results[i] = call(i)
            if inputs() != before:  # it has changed what the later rows read
                return results | {later: call(later) for later in range(i + 1, split.count)}
        return results

    def _side_by_side(self, form: Any, batch: _Batch, path: int) -> Any:
        each, mapped, dispatcher = self.each, len(batch.example), self.each.row_dispatcher

        def of_one_row(*given: Any) -> Any:
            positional, named = filled(form, (x[0] for x in given[:mapped]), iter(given[mapped:]))
            return callee(each.function)(*positional, **named)

        def build() -> Any:
            given, roots = (*batch.example, *batch.shared.nest), [each.function, *batch.objects]
            job = Job(of_one_row, given, roots, each.dtype.itemsize == 4, dispatcher.state)
            try:
                return compile_call(job, Parts(given), partial(_finish, row, each.dtype))
            except SharedArgument:
                raise BetterPlainError from None

        row = Parts(batch.example)
        key = row.key, batch.shared.key, form, recording.get(), path
        return dispatcher.call(key, batch, build)


def _batch(split: Split, rows: np.ndarray, typical: int, shared: Parts) -> _Batch | None:
    example = tuple(x[typical:][:1] if _is_numeric(x) else (x[typical],) for x in split.mapped)
    if (parts := Parts(example)).has_values or parts.objects:
        return None
    try:
        numbers, arrays = zip(*(_columns(x, rows) for x in split.mapped))
    except OverflowError:  # an int that no float holds
        return None
    return _Batch(rows, example, [*numbers, *chain(*arrays)], shared)


def _is_numeric(rows: Any) -> bool:
    return type(rows) is np.ndarray and rows.dtype.kind in "fiub"


def _is_rectangle(items: Any) -> bool:
    """Of numbers of one type. This usual case needs no look at each row."""
    if (types := set(map(type, items))) == {list} and len(set(map(len, items))) == 1:
        return _is_rectangle(list(chain.from_iterable(items)))
    return len(types) == 1 and types <= PLAIN


def _alike(lists: list[Any], count: int) -> list[np.ndarray]:
    """The positions in each of the larger groups. A list's rows may differ in length or type."""
    if all(map(_is_rectangle, lists)):
        return [np.arange(count)]
    groups = defaultdict(list)
    for i, row in enumerate(zip(*lists)):
        groups[Parts(row).key].append(i)
    largest, *others = sorted(groups.values(), key=len, reverse=True)[:MOST_GROUPS]
    return [np.array(x) for x in (largest, *others) if x is largest or len(x) >= SMALLEST_GROUP]


def _columns(items: Any, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Tables with a line for each of these rows: of its lone numbers, and of each of its arrays."""
    count = len(rows)
    if _is_numeric(items):
        chosen = items if count == len(items) else items[rows]
        return np.empty((count, 0)), [chosen.reshape(count, -1)]
    chosen = list(items) if count == len(items) else [items[i] for i in rows.tolist()]
    if _is_rectangle(chosen):
        return np.array(chosen, dtype=float).reshape(count, -1), []
    parts = Parts(chosen)
    each = len(parts.arrays) // count
    arrays = [np.reshape(parts.arrays[i::each], (count, -1)) for i in range(each)]
    return np.array(parts.numbers, dtype=float).reshape(count, -1), arrays


def _finish(row: Parts, dtype: np.dtype[Any], traced: Trace) -> Callable[[], _SideBySide]:
    outcome = outcome_of(traced)
    if outcome.has_effects or trace_backward(traced).uses_outside_values:
        raise BetterPlainError
    return partial(_SideBySide, traced, outcome, row, dtype)


class _SideBySide:
    def __init__(self, traced: Trace, outcome: Outcome, row: Parts, dtype: np.dtype[Any]) -> None:
        graph, self.watch, self._plan = traced.graph, traced.watch, outcome.result
        self.first_decision, self._dtype = graph.first_decision, dtype
        (numbers, arrays), n, m = traced.inputs, len(row.numbers), len(row.arrays)
        own, shared = [*numbers[:n], *chain(*arrays[:m])], Inputs(numbers[n:], arrays[m:])
        (share,) = graph.new_inputs([1.0])
        graph.per_sample.update(own, [share])
        guard = graph.all_guards()
        results = [graph.constant(0.0) if guard is None else guard, *outputs_in(self._plan)]
        rows = [*own, share], for_each_sample(graph, results, share)
        self._program = program = Program(graph, [], dtype, batch=EVALUATION_BATCH, in_order=rows)
        self._width, self._fill = len(results), input_filler(program, shared)
        self._reads = outside_readers(program, traced)
        self._values, self._state = traced.values, [*traced.floats, *traced.nests]

    def run(self, batch: _Batch) -> Any:
        with np.errstate(over="ignore"):
            table = np.ascontiguousarray(np.hstack(batch.columns, dtype=self._dtype))
        with values_lock:
            self._fill(batch.shared)
            if not all(read() for read in self._reads):
                return MISSED
            results = run_side_by_side(self._program, table, self._width)
        if (holds := np.isfinite(results[:, 0])).all():
            return _Computed(batch.rows, results, self)
        return _Computed(batch.rows[holds], results[holds], self)

    def outside_inputs(self, shared: list[Any]) -> object:
        """All that it reads apart from its rows, in a form that can be compared."""
        numbers = [(value.data, value.grad) for value in self._values]
        parts = Parts((*shared, *(place.get() for place in self._state)))
        arrays = [x.tobytes() for x in parts.arrays]
        return self.watch.is_current(), numbers, parts.key, parts.numbers, arrays

    def unpacked(self, results: np.ndarray) -> Any:
        column = 1  # after the guard's

        def unpack(plan: Any) -> Any:
            nonlocal column
            if isinstance(plan, Output):
                start, column = column, column + len(plan.nodes)
                numbers = results[:, start:column].reshape(len(results), *plan.shape or ())
                stays_whole = is_whole(plan.kind) and (numbers % 1 == 0).all()
                return numbers.astype(plan.kind if stays_whole else results.dtype)
            if isinstance(plan, dict):
                return {key: unpack(part) for key, part in plan.items()}
            if isinstance(plan, (tuple, list)):
                return getattr(plan, "_make", type(plan))(map(unpack, plan))
            if isinstance(plan, float):
                return np.full(len(results), plan, results.dtype)
            return None if plan is None else stacked([plan]).repeat(len(results))

        return unpack(self._plan)
