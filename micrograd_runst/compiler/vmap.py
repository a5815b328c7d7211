"""`vmap`: a function of one row, run on many. One row is traced, and becomes an axis of the loops.

Where the rows cannot run side by side, as inside `grad`, each is one call of the compiled function.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial, update_wrapper
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..core.modes import inside_derivative, recording
from ..core.nests import children, is_nest, leaves, like
from ..core.nodes import data_of
from ..engine import Value
from .axes import Split, as_block, filled, in_order, stacked
from .batches import EVALUATION_BATCH, for_each_sample
from .cache import LRUCache
from .jit import Compiled
from .program import Program
from .runtime.caller import MISSED
from .runtime.compiling import values_lock
from .runtime.dispatch import Unsuited
from .runtime.staleness import Staleness
from .runtime.threads import run_side_by_side
from .runtime.variant import StateReader, changed_numbers, guard_results, input_filler
from .trace.arguments import EXACT, Flattened, Structure, as_table, item_structure
from .trace.kinds import is_whole
from .trace.merging import is_number
from .trace.places import ATOMS
from .trace.recording import being_traced
from .trace.rehearsal import rehearse
from .trace.sandbox import in_use
from .trace.state import content_of
from .trace.symbol import Symbol, kind_of, node_of
from .trace.tracing import Job, Trace

MOST_TRACED_ROWS = 4096  # with more, the compiled function that calls vmap is quicker left plain
MOST_REMEMBERED = 16
MOST_GROUPS = 4  # of alike rows in one call. Each is a program
SMALLEST_GROUP = 16  # apart from the largest


def vmap(f: Callable[..., Any], in_axes: Any = 0) -> Mapped:
    """`f` for each row of its arguments, with the results stacked, as in JAX.

    `in_axes` is the axis to go along, or None for an argument that all rows share: one for all
    the arguments, or a tuple with one for each.
    """
    if not callable(f):
        raise TypeError(f"vmap needs a function, not a {type(f).__name__}: vmap(f)(rows).")
    if isinstance(f, Compiled):
        return Mapped(f, in_axes)
    if in_use.get() is not None:
        return Mapped(Compiled(f, (), "float64"), in_axes)
    # A new vmap(f) on each call is usual, and should not compile again.
    return Mapped(
        _remembered.get(id(f)) or _remembered.put(id(f), Compiled(f, (), "float64")), in_axes
    )


_remembered: LRUCache[Compiled] = LRUCache(MOST_REMEMBERED)


class _Computed(NamedTuple):
    rows: np.ndarray  # the positions of those for which the guards have held
    results: np.ndarray
    code: _SideBySide


class Mapped:
    """What `vmap` gives."""

    __slots__ = ("__dict__", "__weakref__", "each", "in_axes")

    def __init__(self, each: Compiled, in_axes: Any) -> None:
        update_wrapper(self, each.function, updated=())
        self.each, self.in_axes = each, in_axes

    @property
    def plain_function(self) -> Callable[..., Any]:
        return self.each

    def wrapping(self, each: Compiled) -> Mapped:
        return Mapped(each, self.in_axes)

    def with_options(self, *, strict: bool, dtype: str) -> Mapped:
        return self.wrapping(Compiled(self.each.function, (), dtype, strict))

    def __reduce__(self) -> tuple[Any, ...]:
        return Mapped, (self.each, self.in_axes)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        split, graph = Split(args, kwargs, self.in_axes), being_traced.get()
        if graph is not None and split.count > MOST_TRACED_ROWS and not graph.draws.as_columns:
            graph.stop(Unsuited(""))
        is_inlined = inside_derivative.get() or in_use.get() is not None
        computed = [] if is_inlined else list(self._side_by_side(split))
        others = self._other_rows(split, computed)
        pieces = [(np.array(list(others)), stacked(list(others.values())))] if others else []
        for rows, results, code in computed:
            is_kept = ~np.isin(rows, list(others)) if others else slice(None)
            if len(rows := rows[is_kept]):
                pieces.append((rows, code.unpacked(results[is_kept])))
        return in_order(sorted(pieces, key=lambda piece: piece[0][0]))

    def _side_by_side(self, split: Split) -> Iterator[_Computed]:
        dispatcher = self.each.row_dispatcher
        if Flattened(tuple(split.shared)).values:
            return
        for rows in _groups_of_alike_rows(split):
            if (request := _Request(self.each, split, rows)).table is None:
                continue
            if (found := dispatcher.find(request)) is MISSED:
                if len(rows) >= MOST_TRACED_ROWS:  # so many rows will repay the compiling
                    dispatcher.budget.free += 1
                found = dispatcher.compile_and_run(request)
            if found is not MISSED:
                yield found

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
            hits = self.each.dispatcher.budget.hits
            results[i] = call(i)
            latest = self.each.dispatcher.latest
            is_pure = self.each.dispatcher.budget.hits > hits and latest and not latest.has_effects
            if not is_pure and inputs() != before:  # it has changed what the later rows read
                return results | {later: call(later) for later in range(i + 1, split.count)}
        return results


def _groups_of_alike_rows(split: Split) -> list[np.ndarray]:
    """The positions in each of the larger groups. A list's rows may differ in length or type."""
    lists = [x for x in split.mapped if _structure_of_rows(x) is None]
    if not lists:
        return [np.arange(split.count)]
    groups = defaultdict(list)
    for i, row in enumerate(zip(*lists)):
        groups[Flattened(row, EXACT).structure].append(i)
    largest, *others = sorted(groups.values(), key=len, reverse=True)[:MOST_GROUPS]
    return [np.array(x) for x in (largest, *others) if x is largest or len(x) >= SMALLEST_GROUP]


def _structure_of_rows(rows: Any) -> Structure | None:
    return int if type(rows) is range else item_structure(rows, EXACT)


class _Request:
    """Some rows that differ only in their numbers, as the dispatcher sees them."""

    key: Hashable

    def __init__(self, each: Compiled, split: Split, rows: np.ndarray) -> None:
        self.each, self.split, self.rows = each, split, rows
        self.table: np.ndarray | None = None
        is_all = len(rows) == split.count
        self.mapped = [
            x if is_all else x[rows] if type(x) is np.ndarray else [x[i] for i in rows]
            for x in split.mapped
        ]
        self.structures = tuple(map(_structure_of_rows, self.mapped))
        if None not in self.structures:
            with suppress(OverflowError), np.errstate(over="ignore"):  # an int that no float holds
                columns = list(map(as_table, self.mapped, self.structures))
                table = np.hstack(columns, dtype=each.dtype) if columns[1:] else columns[0]
                self.table = np.ascontiguousarray(table, each.dtype)
        self.refresh()

    @property
    def arguments(self) -> _Request:
        """Not an attribute, since a cycle would keep the table until the garbage is collected."""
        return self

    def refresh(self) -> None:
        self.shared = Flattened(tuple(self.split.shared), EXACT)
        self.objects = self.shared.objects
        self.key = self.structures, self.shared.structure, self.split.form, recording.get()

    def job(self) -> Job:
        # In a tuple, a bool is a number, and not a setting.
        row = tuple((x[len(self.rows) // 2],) for x in self.mapped)
        function = partial(_call_on_one_row, self.each.function, self.split.form, len(row))
        hints, is_single = self.each.row_dispatcher.hints, self.each.dtype.itemsize == 4
        return Job(function, (*row, *self.split.shared), (), hints, is_single, is_batched=True)

    def finish(self, trace: Trace) -> Callable[[Staleness], _SideBySide]:
        call, graph = trace.call, trace.graph
        nests = [
            call.sandbox.place_for(x).get() for x in trace.nests if isinstance(x.key, (str, int))
        ]
        has_effects = changed_numbers(trace) or any(trace.changed_inputs()) or any(call.logs)
        has_effects = has_effects or any(
            not any(x is y for y in trace.state_inputs.nests) for x in nests
        )
        items = list(leaves(call.result))
        gives_values = recording.get() and any(isinstance(x, Value) for x in items)
        are_plain = all(is_number(data_of(x)) or type(x) in ATOMS for x in items)
        if has_effects or graph.draws.calls or gives_values or not are_plain:
            raise Unsuited("")
        types = rehearse(trace)
        columns: list[int] = []
        plan = _plan(call.result, trace, types, columns)
        guard_results(trace, columns)
        return partial(_SideBySide, trace, plan, columns, len(self.mapped), self.each.dtype)


def _call_on_one_row(f: Callable[..., Any], form: Any, mapped: int, *given: Any) -> Any:
    positional, named = filled(form, (x[0] for x in given[:mapped]), iter(given[mapped:]))
    return f(*positional, **named)


class _Columns(NamedTuple):
    """Where a number, an array or a rectangular list is in each row of results."""

    start: int
    shape: tuple[int, ...]
    kind: type


def _plan(result: Any, trace: Trace, types: dict[int, Any], columns: list[int]) -> Any:
    """`result` with `_Columns` for its numbers, whose nodes are added to `columns`."""
    block = as_block(result) if is_nest(result) else None
    if is_nest(result) and block is None:
        parts = [_plan(x, trace, types, columns) for x in children(result)]
        kind = trace.call.sandbox.original_of(type(result), type(result))
        return kind._make(parts) if hasattr(kind, "_make") else like(result, parts)
    numbers = [data_of(x) for x in ([result] if block is None else block.flat)]
    if not all(map(is_number, numbers)):
        return result
    kinds = {types.get(id(x), kind_of(x)) for x in numbers}
    has_own_type = kinds and (all(map(is_whole, kinds)) or kinds == {np.float32})
    is_exact = has_own_type and not any(isinstance(x, Value) for x in leaves(result))
    if any(not isinstance(x, Symbol) and x != float(x) for x in numbers if is_whole(kind_of(x))):
        raise Unsuited("")
    start = len(columns)
    columns += [node_of(trace.graph, x) for x in numbers]
    return _Columns(
        start,
        () if block is None else block.shape,
        np.result_type(*kinds).type if is_exact else float,
    )


class _SideBySide:
    """One row's program, with the rows as an axis of its loops."""

    def __init__(
        self,
        trace: Trace,
        plan: Any,
        columns: list[int],
        mapped: int,
        dtype: np.dtype[Any],
        staleness: Staleness,
    ) -> None:
        graph, self._plan = trace.graph, plan
        self.staleness, self.snapshot, self.first_decision = staleness, trace.snapshot, None
        own, shared = trace.inputs.split(mapped)
        (share,) = graph.new_inputs([1.0])
        graph.per_sample.update(own, [share])
        guard = graph.all_guards()
        results = [graph.constant(0.0) if guard is None else guard, *columns]
        rows = [*own, share], for_each_sample(graph, results, share)
        self._program = program = Program(graph, [], dtype, batch=EVALUATION_BATCH, in_order=rows)
        self._width, self._fill = len(results), input_filler(program, shared)
        self._state = StateReader(program, trace)
        self._values, self._places = trace.values, [*trace.floats, *trace.nests]

    def fits(self, request: _Request) -> bool:
        return self._state.fits()

    def run(self, request: _Request) -> Any:
        assert request.table is not None
        with values_lock:
            try:
                self._fill(request.shared)
            except OverflowError:
                return MISSED
            if not all(read() for read in self._state.readers) or self._state.read_nests() is None:
                return MISSED
            results = run_side_by_side(self._program, request.table, self._width)
        if (holds := np.isfinite(results[:, 0])).all():
            return _Computed(request.rows, results, self)
        return _Computed(request.rows[holds], results[holds], self)

    def outside_inputs(self, shared: list[Any]) -> object:
        """All that it reads apart from its rows, in a form that can be compared."""
        numbers = [(value.data, value.grad) for value in self._values]
        flat = Flattened((*shared, *map(content_of, self._places)))
        arrays = [x.tobytes() for x in flat.arrays]
        return self.staleness.is_current(), numbers, flat.structure, flat.numbers, arrays

    def unpacked(self, results: np.ndarray) -> Any:
        def unpack(plan: Any) -> Any:
            if isinstance(plan, _Columns):
                start = 1 + plan.start  # after the guard's
                numbers = results[:, start : start + prod(plan.shape)].reshape(
                    len(results), *plan.shape
                )
                return numbers.astype(results.dtype if plan.kind is float else plan.kind)
            if is_nest(plan):
                return like(plan, list(map(unpack, children(plan))))
            return None if plan is None else stacked([plan]).repeat(len(results))

        return unpack(self._plan)
