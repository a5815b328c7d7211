"""The conditions under which anything is compiled."""

from __future__ import annotations

import contextvars
import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from ..graph import Graph

T = TypeVar("T")

LARGE_GRAPH = 200_000  # nodes, which take some seconds

# Held by whatever copies numbers to or from the user's Values and state, and while compiling.
values_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # or a child would wait for a thread that it does not have
    os.register_at_fork(
        before=values_lock.acquire,
        after_in_parent=values_lock.release,
        after_in_child=values_lock.release,
    )


def compiling(work: Callable[[], T]) -> T:
    """Do the work in a context of its own, so that not even Ctrl-C leaves a mode switched."""
    with values_lock:
        was_collecting = gc.isenabled()
        try:
            gc.disable()  # it would search a million new objects, to free none
            return contextvars.copy_context().run(work)
        finally:
            if was_collecting:
                gc.enable()


def announce(name: str, graph: Graph) -> None:
    if len(graph) > LARGE_GRAPH and sys.stderr:
        print(f"micrograd_runst is compiling {name}: {len(graph):,} operations.", file=sys.stderr)
