"""Switches that each thread has to itself, such as whether a graph is being recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")


def _random() -> Any:
    import random  # only networks need it

    return random


recording = ContextVar("recording", default=True)  # false inside `no_grad`
inside_derivative = ContextVar("inside_derivative", default=False)  # true while `grad(f)` runs
# An object that stands for the running call of `grad(f)`. Nested derivatives share it.
outermost_derivative: ContextVar[object] = ContextVar("outermost_derivative", default=None)
warning_is_on = ContextVar("warning_is_on", default=True)  # whether a new NaN gives a warning
targets_are_checked = ContextVar("targets_are_checked", default=False)  # by `fit`, all at once

is_recording, current_derivative = recording.get, outermost_derivative.get
# Gives what the package draws from when it has no seed. The compiler replaces it while it traces.
shared_generator: ContextVar[Callable[[], Any]] = ContextVar("shared_generator", default=_random)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a per-thread variable a value for the length of a `with` block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Within `with no_grad():`, this thread's results are leaves: no graph is recorded."""
    with setting(recording, False):
        yield
