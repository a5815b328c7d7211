"""Run Python code on Symbols, and make sure that the graph it leaves tells the whole story.

Every Value that the code can reach is state: its `.data` and `.grad` become inputs of the graph,
and whatever they hold afterwards becomes an output. If the `Watch` might not see all other state,
the code runs twice: runs that differ depend on something that compiled code would miss.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ...core.modes import recording, setting
from ...engine import Value
from ..graph import Graph, TraceError
from .symbol import LeftoverError, Symbol, node_of
from .watch import Change, Watch

T = TypeVar("T")

# Held while outside Values hold Symbols, and by whatever copies numbers to or from them.
values_lock = threading.RLock()

being_traced = ContextVar("being_traced", default=False)

ALWAYS_REPEATED = 20_000  # nodes: so short a trace is repeated even without a reason


@dataclass
class Trace(Generic[T]):
    graph: Graph
    watch: Watch
    values: list[Value]  # node i is the `.data` of values[i], and node len(values) + i its `.grad`
    final: list[int]  # the nodes that those hold in the end, in the same order
    result: T

    def outcome(self) -> object:
        return self.graph.fingerprint(), self.final, self.result


def trace(
    run: Callable[[Graph, list[Value]], T], roots: Sequence[object], *, is_model: bool = False
) -> Trace[T]:
    """Trace `run`, whose outside state can be found from `roots`.

    A model may keep its latest results in attributes, as long as it never reads them back.
    """
    with values_lock:
        before = Watch(roots)
        try:
            traced = _run_once(run, before, before.values, is_model)
            if before.drew_numbers():
                raise TraceError(_RANDOM)
            changes = list(before.changes())  # harmless if the run only filled a cache
            if changes or before.is_incomplete or len(traced.graph) < ALWAYS_REPEATED:
                try:
                    watch = Watch(roots) if changes else before
                    again = _run_once(run, watch, before.values, is_model)
                except LeftoverError:
                    if changes:
                        raise TraceError(_python_state(changes[0].name)) from None
                    raise
                lasting = [*again.watch.changes(), *filter(_holds_values, changes)]
                for change in lasting:
                    if not (is_model and _holds_values(change)):
                        raise TraceError(_python_state(change.name))
                if again.outcome() != traced.outcome():
                    raise TraceError(_UNREPEATABLE)
        except BaseException:
            _undo(before.changes())
            raise
        if changes:
            _undo(filter(_holds_values, before.changes()))
            traced.watch = Watch(roots)
        return traced


def _run_once(
    run: Callable[[Graph, list[Value]], T], watch: Watch, values: list[Value], is_model: bool
) -> Trace[T]:
    graph = Graph()
    saved = [value.data for value in values], [value.grad for value in values]
    try:
        for value, node in zip(values, graph.inputs(len(values))):
            value.data = Symbol(graph, node)
        for value, node in zip(values, graph.inputs(len(values))):
            value.grad = 0 if is_model else Symbol(graph, node)
        with setting(recording, True), setting(being_traced, True):
            result = run(graph, values)
        final = [] if is_model else [*(v.data for v in values), *(v.grad for v in values)]
        return Trace(graph, watch, values, [node_of(graph, x) for x in final], result)
    finally:
        for value, data, grad in zip(values, *saved):
            value.data, value.grad = data, grad


def _holds_values(change: Change) -> bool:
    def holds(thing: Any) -> bool:
        if isinstance(thing, (list, tuple, dict)):
            return any(map(holds, thing.values() if isinstance(thing, dict) else thing))
        return isinstance(thing, (Value, Symbol))

    return holds(change.now)


def _undo(changes: Iterable[Change]) -> None:
    for change in list(changes):
        change.undo()


def _python_state(name: str) -> str:
    return (
        f"This code changes `{name}`, which is plain Python state, so compiled code would not "
        "repeat the change. Keep a number that lasts between calls in a Value that is made "
        "beforehand, and change its .data. Or pass it in as an argument and return its new value."
    )


_RANDOM = (
    "This code draws random numbers or advances an iterator, and compiled code would use the "
    "same numbers on every call. Draw them outside, and pass them in as arguments (for fit, as "
    "columns of X)."
)
_UNREPEATABLE = (
    "This code did something different when it was run again on the same arguments, so it has "
    "hidden state, such as a counter, an iterator, a clock or random numbers. Pass those numbers "
    "in as arguments, or keep them in Values and list those in params."
)
