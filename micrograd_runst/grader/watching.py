"""Watch a student's `backward` run, to learn what its gradients cannot show."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any


def sorts_its_nodes(cls: type) -> bool:
    """Whether the work of `backward` grows with the number of nodes, and not of paths.

    Six more diamonds make about twice the nodes, and 64 times the paths. Work is counted in lines
    of Python, so the answer does not depend on the class's design or on the machine's speed.
    """
    try:
        few, many = (len(_lines_run(_diamonds(cls, count).backward)) for count in (5, 11))
    except (Exception, SystemExit):
        return False
    return many < 24 * few


def borrowed_from(cls: type) -> str | None:
    """The module of another engine, if the class inherits from that engine or passes work to it."""
    for base in cls.__mro__:
        if base.__module__ != cls.__module__ and hasattr(base, "backward"):
            return base.__module__
    try:
        lines = _lines_run(lambda: _diamonds(cls, 1).backward())
    except (Exception, SystemExit):  # the grade will say what is wrong
        return None
    engines = (module for module, code in lines if code.co_name == "backward")
    return next((module for module in engines if module != cls.__module__), None)


def _diamonds(cls: type, count: int) -> Any:
    """A graph that forks and joins `count` times."""
    node = cls(1.0)
    for _ in range(count):
        node = (node + cls(1.0)) + (node + cls(2.0))
    return node


def _lines_run(action: Callable[[], object]) -> list[tuple[str, CodeType]]:
    """The module and the function of each line that runs."""
    lines = []

    def note(frame: FrameType, event: str, argument: object) -> Any:
        lines.append((frame.f_globals.get("__name__", ""), frame.f_code))
        return note

    debugger = sys.gettrace()
    sys.settrace(note)
    try:
        action()
    finally:
        sys.settrace(debugger)
    return lines
