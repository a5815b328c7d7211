"""Run the user's function so that whatever it does can be taken back."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.modes import setting
from ...engine import Value
from .draws import Draws, rewind, state_of
from .recording import Recording, Refusal, SharedArgument, being_traced
from .structure import leaves, mutables
from .symbol import Symbol
from .watch import Change, State, Watch

LONG_COMPILE = 2.0  # seconds

# Held while outside Values hold Symbols, and by whatever copies numbers to or from them.
values_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # or a child would wait for a thread that it does not have
    os.register_at_fork(
        before=values_lock.acquire,
        after_in_parent=values_lock.release,
        after_in_child=values_lock.release,
    )


@dataclass
class Job:
    """One call to trace."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    roots: Sequence[object]  # they lead to all that the function depends on
    is_single: bool  # float32
    state: State = field(default_factory=dict)  # tracing adds what it finds
    is_model: bool = False  # it runs for many samples side by side, and so may have no state
    is_rehearsed: bool = True
    arrays_hold_symbols: bool = False

    def new_graph(self, watch: Watch, *, is_rehearsal: bool = False) -> Recording:
        graph = Recording(is_single=self.is_single, is_rehearsal=is_rehearsal)
        graph.opaque, graph.can_merge = watch.reach.opaque, not watch.reach.without_source
        graph.reached = watch.reach.code_ids()
        graph.arrays_hold_symbols = self.arrays_hold_symbols and not is_rehearsal
        graph.draws = Draws(graph, watch.reach.generators, as_columns=self.is_model)
        return graph

    def call(self, graph: Recording, arguments: tuple[Any, ...]) -> Any:
        """Call the function on copies of its arguments."""
        if self.is_model:
            return self.function(*arguments)
        held = [list(mutables(argument)) for argument in arguments]
        graph.given = {id(x): position for position, parts in enumerate(held) for x in parts}
        before = list(map(_contents, arguments))
        result = self.function(*arguments)
        for position, argument in enumerate(arguments):
            if _contents(argument) != before[position]:
                raise SharedArgument(position)
        graph.given = {}
        return result

    def refusal_to_change(self, name: str, watch: Watch) -> Refusal:
        cause = (
            f"it changes `{name}` by more than its numbers. Keep only numbers there, in a list, "
            "array or dict of a fixed size. Or pass it in, and return what is new"
        )
        if self.is_model:
            cause = (
                f"it changes `{name}`, but the samples of a batch run side by side. Write the "
                "training step out, and use mg.jit"
            )
        return watch.reach.refusal(cause, name)


def _contents(arguments: Any) -> list[object]:
    def summary(x: Any) -> object:
        if isinstance(x, (Symbol, Value)):
            return (x.node,) if isinstance(x, Symbol) else (summary(x.data), summary(x.grad))
        if isinstance(x, (float, int, np.number, np.bool_)):
            return x if x == x else None
        return np.asarray(x).tobytes() if hasattr(type(x), "iloc") else id(x)

    shapes = [
        [*x] if type(x) is dict else len(x) for x in mutables(arguments) if type(x) in (list, dict)
    ]
    return [*map(summary, leaves(arguments)), *shapes]


@contextmanager
def running(graph: Recording) -> Iterator[None]:
    with setting(being_traced, graph):
        try:
            yield
        finally:
            if graph.refusal:  # whatever the function has made of it
                raise graph.refusal


@contextmanager
def undone(watch: Watch) -> Iterator[list[Change]]:
    """Put back all that the block changes. The list then says what, apart from Values' numbers."""
    values, generators = watch.values, watch.reach.generators
    saved = [value.data for value in values], [value.grad for value in values]
    streams = list(map(state_of, generators))
    changes: list[Change] = []
    try:
        yield changes
    finally:
        for value, data, grad in zip(values, *saved):
            value.data, value.grad = data, grad
        for generator, stream in zip(generators, streams):
            rewind(generator, stream)
        changes += watch.own_changes()
        for change in changes:
            change.place.set(change.before)


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """Hold the lock, rest the cycle collector, and speak up if it takes long."""
    message = f"micrograd_runst is compiling {name}. Later calls will be fast."
    timer = threading.Timer(LONG_COMPILE, lambda: sys.stderr and print(message, file=sys.stderr))
    with values_lock:
        was_collecting = gc.isenabled()  # it would search a million new objects, to free none
        try:
            gc.disable()
            if being_traced.get() is None:
                timer.start()
            yield
        finally:
            timer.cancel()
            if was_collecting:
                gc.enable()
            if timer.is_alive():
                timer.join()
