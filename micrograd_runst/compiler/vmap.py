"""`vmap`: a function of one row, run on many. One row is traced, and becomes an axis of the loops.

Where the rows cannot run side by side, as inside `grad`, each is one call of the compiled function.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, update_wrapper
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..core.modes import inside_derivative, recording
from ..engine import Value
from .batches import EVALUATION_BATCH, for_each_sample
from .jit import Compiled
from .program import Program
from .runtime.binding import bindings
from .runtime.caller import MISSED
from .runtime.dispatch import Dispatcher, compile_call
from .runtime.linked import trace_backward
from .runtime.recent import keep
from .runtime.threads import run_side_by_side
from .runtime.variant import Outcome, input_filler, nest_reader, outcome_of
from .trace.hooks import callee
from .trace.kinds import is_whole
from .trace.recording import Recording, SharedArgument, being_traced
from .trace.rehearsal import BetterPlainError
from .trace.results import Output, outputs_in
from .trace.running import Job, values_lock
from .trace.structure import Inputs, Parts, array_of, leaves, mapped
from .trace.symbol import Symbol
from .trace.tracing import Trace

MOST_TRACED_ROWS = 4096  # with more, the compiled function that calls vmap is quicker left plain
MOST_REMEMBERED = 16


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


class _Rows(NamedTuple):
    """An argument, or a part of one, with the axis to go along first."""

    items: Any


class _Batch(NamedTuple):
    table: np.ndarray
    shared: Parts
    plain_row: Callable[[int], Any]
    objects: list[Any]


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
        axes = tuple(self.in_axes) if isinstance(self.in_axes, list) else self.in_axes
        marked, found = (_marked(args, axes), _marked(kwargs, 0)), list[Any]()
        _replaced(marked, found.append)
        if len(lengths := {len(rows) for rows in found}) != 1 or 0 in lengths:
            raise ValueError(
                f"vmap needs arguments with the same number of rows, at least one, but got "
                f"{sorted(lengths) or 'none'}. Give None in in_axes for an argument that is shared."
            )

        def plain_row(i: int) -> Any:
            positional, named = _replaced(marked, lambda rows: rows[i])
            return self.each(*positional, **named)

        (count,), outer = lengths, being_traced.get()
        if outer is not None and count > MOST_TRACED_ROWS and not outer.draws.as_columns:
            raise BetterPlainError
        if not inside_derivative.get() and (outer is None or outer.is_rehearsal):
            result = self._side_by_side(marked, found, plain_row)
            if result is not MISSED:
                return result
        return _stacked([plain_row(i) for i in range(count)])

    def _side_by_side(self, marked: Any, found: list[Any], plain_row: Callable[[int], Any]) -> Any:
        try:
            arrays = [np.asarray(rows) for rows in found]
        except ValueError:  # ragged
            return MISSED
        shared = _replaced(marked, lambda rows: None)
        parts, each = Parts(shared), self.each
        if parts.has_values or any(x.dtype.kind not in "fiub" for x in arrays):
            return MISSED
        # A row of a list is a list. In a list of its own, a lone bool counts as a number too.
        first = tuple(
            x[:1] if isinstance(rows, np.ndarray) or x.dtype == bool else x[:1].tolist()
            for x, rows in zip(arrays, found)
        )
        columns = [x.reshape(len(x), -1) for x in arrays]
        table = np.concatenate([*columns, np.empty((len(arrays[0]), 0))], axis=1, dtype=each.dtype)
        shape = _replaced(marked, lambda rows: _Rows(None), lambda other: None)

        def of_one_row(rows: tuple[Any, ...], shared: Any) -> Any:
            positional, named = _merged(shape, iter(rows), shared)
            return callee(each.function)(*positional, **named)

        def build() -> Any:
            roots = [each.function, *parts.objects]
            job = Job(
                of_one_row, (first, shared), roots, each.dtype.itemsize == 4, dispatcher.state
            )
            try:
                return compile_call(job, Parts((first, shared)), partial(_finish, each.dtype))
            except SharedArgument:
                raise BetterPlainError from None

        dispatcher: Dispatcher = each.row_dispatcher
        key = Parts(first).key, parts.key, repr(shape), recording.get()
        return dispatcher.call(
            key, _Batch(np.ascontiguousarray(table), parts, plain_row, parts.objects), build
        )


def _finish(dtype: np.dtype[Any], traced: Trace) -> Callable[[], _SideBySide]:
    traced.result = mapped(partial(_computed, traced.graph), traced.result)
    outcome = outcome_of(traced)
    has_effects = outcome.changed or outcome.nests or traced.graph.draws.calls
    if has_effects or trace_backward(traced).uses_outside_values:
        raise BetterPlainError
    return partial(_SideBySide, traced, outcome, dtype)


def _computed(graph: Recording, x: Any) -> Any:
    """A constant result may be another on another path, so it needs a column too."""
    return Symbol(graph, 0).like(x) if type(x) in (float, int, bool) else x


class _SideBySide:
    def __init__(self, traced: Trace, outcome: Outcome, dtype: np.dtype[Any]) -> None:
        graph, self.watch, self._plan = traced.graph, traced.watch, outcome.result
        self.first_decision = graph.first_decision
        row = [x.node for x in leaves(traced.arguments[0])]
        (share,) = graph.new_inputs([1.0])
        graph.per_sample.update(row, [share])
        guard = graph.all_guards()
        results = [graph.constant(0.0) if guard is None else guard, *outputs_in(self._plan)]
        rows = [*row, share], for_each_sample(graph, results, share)
        self._program = program = Program(graph, [], dtype, batch=EVALUATION_BATCH, in_order=rows)
        self._width = len(results)
        numbers = [node for node in traced.inputs.numbers if node not in graph.per_sample]
        arrays = [nodes for nodes in traced.inputs.arrays if graph.per_sample.isdisjoint(nodes)]
        self._fill = input_filler(program, Inputs(numbers, arrays))
        everything = {node: node for node in range(len(traced.final))}
        self._reads = [
            x.copy_in for x in bindings(program, traced.values, traced.floats, everything)
        ]
        self._reads += [nest_reader(program, traced)] if traced.nests else []

    def run(self, batch: _Batch) -> Any:
        with values_lock:
            self._fill(batch.shared)
            if not all(read() for read in self._reads):
                return MISSED
            results = run_side_by_side(self._program, batch.table, self._width)
        for i in np.flatnonzero(~np.isfinite(results[:, 0])).tolist():  # a guard has failed
            numbers = list(_outputs(self._plan, batch.plain_row(i)))
            if len(numbers) != self._width - 1:
                return MISSED
            results[i, 1:] = numbers
        return _unpacked(self._plan, results, [1])


def _outputs(plan: Any, result: Any) -> Any:
    """The numbers of one row's result, which must have the form of `plan`."""
    if isinstance(plan, Output):
        return leaves(result)
    return chain.from_iterable(map(_outputs, _children(plan), _children(result)))


def _unpacked(plan: Any, results: np.ndarray, column: list[int]) -> Any:
    if isinstance(plan, Output):
        start, column[0] = column[0], column[0] + len(plan.nodes)
        numbers = results[:, start : column[0]].reshape(len(results), *plan.shape or ())
        stays_whole = is_whole(plan.kind) and (numbers % 1 == 0).all()
        return numbers.astype(plan.kind if stays_whole else results.dtype)
    if isinstance(plan, (dict, tuple, list)):
        return _like(plan, [_unpacked(part, results, column) for part in _children(plan)])
    return None if plan is None else np.full(len(results), plan)


def _stacked(results: list[Any]) -> Any:
    first = results[0]
    if isinstance(first, (dict, tuple)):
        return _like(first, [_stacked(list(parts)) for parts in zip(*map(_children, results))])
    if first is None:
        return None
    if len(shapes := {np.shape(np.asarray(x, dtype=object)) for x in results}) > 1:
        raise ValueError(f"vmap cannot stack results of different shapes: {sorted(shapes)[:2]}.")
    return array_of(list(leaves(results)), (len(results), *shapes.pop()))


def _marked(argument: Any, axes: Any) -> Any:
    """`argument` with `_Rows` round whatever is mapped. A list is rows; a tuple or dict is not."""
    if axes is None:
        return argument
    if isinstance(argument, (tuple, dict)) or isinstance(axes, (tuple, dict)):
        parts = _children(argument)
        if isinstance(axes, dict) and isinstance(argument, dict) and axes.keys() == argument.keys():
            return _like(argument, [_marked(argument[key], axes[key]) for key in argument])
        if isinstance(axes, dict) or (isinstance(axes, tuple) and len(axes) != len(parts)):
            raise ValueError(
                f"in_axes has {axes!r} for {len(parts)} argument(s): give one for each."
            )
        each = axes if isinstance(axes, tuple) else [axes] * len(parts)
        return _like(argument, list(map(_marked, parts, each)))
    if (
        not hasattr(axes, "__index__")
        or isinstance(argument, (str, Value))
        or not hasattr(argument, "__len__")
    ):
        raise ValueError(
            f"vmap cannot go along axis {axes!r} of {argument!r:.40}. Give None in in_axes for an "
            "argument that is shared, as in in_axes=(None, 0)."
        )
    is_list = axes == 0 and isinstance(argument, (list, range))
    return _Rows(argument if is_list else np.moveaxis(np.asanyarray(argument), axes, 0))


def _replaced(marked: Any, of_rows: Callable[[Any], Any], of_other: Any = None) -> Any:
    if isinstance(marked, _Rows):
        return of_rows(marked.items)
    if isinstance(marked, (tuple, dict)):
        return _like(marked, [_replaced(part, of_rows, of_other) for part in _children(marked)])
    return of_other(marked) if of_other else marked


def _merged(shape: Any, rows: Any, shared: Any) -> Any:
    if isinstance(shape, _Rows):
        return next(rows)[0]
    if isinstance(shape, (tuple, dict)):
        return _like(
            shape, [_merged(a, rows, b) for a, b in zip(_children(shape), _children(shared))]
        )
    return shared


def _children(nest: Any) -> list[Any]:
    return list(
        nest.values() if isinstance(nest, dict) else nest if isinstance(nest, (tuple, list)) else ()
    )


def _like(nest: Any, parts: list[Any]) -> Any:
    return (
        dict(zip(nest, parts))
        if isinstance(nest, dict)
        else getattr(nest, "_make", type(nest))(parts)
    )
