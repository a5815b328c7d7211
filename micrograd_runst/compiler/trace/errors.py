"""The ways in which a trace ends early.

They derive from BaseException, so that an `except Exception` in the traced code lets them pass.
"""

from __future__ import annotations

import linecache
import sys
import warnings
from collections.abc import Callable, Iterable
from traceback import walk_stack
from types import FrameType
from typing import Any, NoReturn

from ...core.libraries import USERS, library_of_globals
from ..graph import TraceError

Line = tuple[str, int]  # a file, and a line of it


class Refusal(BaseException):
    """The function cannot be compiled. `cause` says why, and what would help."""

    depends_on_path = False  # if so, a call that takes another path may compile
    uses_engine = uses_numpy = False  # which tells how long a plain call takes for each operation
    changed = ""  # the variable that it changes, if that is the cause

    def __init__(self, cause: str, line: Line | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line

    def as_error(self, name: str) -> TraceError:
        code = linecache.getline(*self.line).strip() if self.line else ""  # a warning shows it too
        return TraceError(f"{self._message(f'Cannot compile {name}')}\n    {code}".rstrip())

    def warn(self, name: str) -> None:
        message = self._message(f"Cannot compile {name}, so it runs as plain Python")
        warnings.warn_explicit(message, RuntimeWarning, *(self.line or users_line() or ("", 0)))

    def _message(self, headline: str) -> str:
        if self.line is None:
            return f"{headline}: {self.cause}."
        file, number = self.line
        file = "a cell" if "ipykernel_" in file or file.startswith("<ipython-") else file
        return f"{headline}. In {file}, line {number}: {self.cause}."


class Postponed(Refusal):
    """This call runs plainly, but the next may well compile. It fills a cache, for example."""


class Raises(Refusal):
    """The trace met an exception. That needs no warning if the plain call raises one too.

    With no `cause` it needs none at all: a guard fails for the example, as it does on a NaN.
    """


class Retry(BaseException):
    """The tracer has learnt something about the function, and starts again with that hint."""


class DeadEnd(BaseException):
    """Leave this side of an `if`: it cannot be traced, and the example does not take it."""


class Raised(BaseException):
    """The traced code has come to a `raise` statement, or to an `assert` that fails."""


def users_line(frames: Iterable[tuple[FrameType, int]] | None = None) -> Line | None:
    """The line of the first frame, by default the innermost, that is no library's."""
    for frame, line in walk_stack(sys._getframe()) if frames is None else frames:
        if library_of_globals(frame.f_globals) == USERS:
            return frame.f_code.co_filename, line
    return None


class Unusable:
    """Stands for something that a trace may pass around, but not use. Any use calls `stop`."""

    __slots__ = ("stop",)

    def __init__(self, stop: Callable[[], NoReturn]) -> None:
        self.stop = stop

    def __getattr__(self, *_: Any, **__: Any) -> NoReturn:
        self.stop()


OPERATORS = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift".split()
PROTOCOLS = """abs bool call contains delitem enter eq exit float format ge getitem gt hash index
    instancecheck int invert iter le len lt ne neg next pos repr reversed round setitem str
    subclasscheck""".split()
for _name in *PROTOCOLS, *OPERATORS, *(f"r{name}" for name in OPERATORS):
    setattr(Unusable, f"__{_name}__", Unusable.__getattr__)
