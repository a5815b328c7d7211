"""Run Python code on Symbols, and make sure that the graph it leaves tells the whole story.

Every Value that the code can reach is state: its `.data` and `.grad` become inputs of the graph,
and whatever they hold afterwards becomes an output. The code runs twice. If the two runs differ,
it depends on something that compiled code would not see.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..engine import Value, recording, setting
from .graph import Graph, TraceError
from .symbol import Symbol, node_of
from .watch import Change, Watch

T = TypeVar("T")

# Held while outside Values hold Symbols, and by whatever copies numbers to or from them.
values_lock = threading.RLock()

_active = threading.local()


def is_tracing() -> bool:
    return getattr(_active, "graph", None) is not None


@dataclass
class Trace(Generic[T]):
    graph: Graph
    watch: Watch
    values: list[Value]  # node i is the `.data` of values[i], and node len(values) + i its `.grad`
    final: list[int]  # the nodes that those hold in the end, in the same order
    result: T


def trace(
    run: Callable[[Graph, list[Value]], T],
    roots: Sequence[object],
    *,
    rehearsal: Callable[[Graph, list[Value]], object] | None = None,
) -> Trace[T]:
    """Trace `run`, whose outside state can be found from `roots`.

    A `rehearsal` does just the first part of `run`, to save time. It marks the code as a model,
    which may keep its latest results in attributes as long as it never reads them back.
    """
    with values_lock:
        watch = original = Watch(roots)
        try:
            first = _run_once(rehearsal or run, watch, original.values)
            if any(original.changes()):  # it may only have filled a cache
                watch = Watch(roots)
            second = _run_once(run, watch, original.values)
            for change in watch.changes():
                if not (rehearsal and _holds_values(change)):
                    raise TraceError(_python_state(change.name))
            if original.drew_random_numbers():
                raise TraceError(_RANDOM)
            ends_alike = rehearsal or (first.final, first.result) == (second.final, second.result)
            if not (ends_alike and second.graph.starts_with(first.graph)):
                raise TraceError(_UNREPEATABLE)
        except BaseException:
            _undo(original.changes())
            raise
        if watch is not original:
            stashed = [change for change in original.changes() if _holds_values(change)]
            if stashed and not rehearsal:
                _undo(original.changes())
                raise TraceError(_python_state(stashed[0].name))
            _undo(stashed)
            second.watch = Watch(roots)
        return second


def _run_once(
    run: Callable[[Graph, list[Value]], T], watch: Watch, values: list[Value]
) -> Trace[T]:
    graph, outer = Graph(), getattr(_active, "graph", None)
    saved = [value.data for value in values], [value.grad for value in values]
    try:
        _active.graph = graph
        for value in values:
            value.data = Symbol(graph, graph.input())
        for value in values:
            value.grad = Symbol(graph, graph.input())
        with setting(recording, True):
            result = run(graph, values)
        final = [node_of(graph, value.data) for value in values]
        final += [node_of(graph, value.grad) for value in values]
        return Trace(graph, watch, values, final, result)
    finally:
        _active.graph = outer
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
        "repeat the change. Keep a number that lasts between calls in a Value, change its .data, "
        "and list it in params. Or pass it in as an argument and return its new value."
    )


_RANDOM = (
    "This code draws random numbers, and compiled code would use the same ones on every call. "
    "Draw them outside, and pass them in as arguments (for fit, as columns of X)."
)
_UNREPEATABLE = (
    "This code did something different when it was run again on the same arguments, so it has "
    "hidden state, such as a counter, an iterator, a clock or random numbers. Pass those numbers "
    "in as arguments, or keep them in Values and list those in params."
)
