"""A graph while it is being traced, with the conditions under which it is right.

A trace follows one call, the *example*. Wherever it has to assume something about a number, it
adds a *guard*: a node that is finite if the assumption holds. Compiled code adds the guards up,
and if the total is not finite, its results are thrown away.
"""

from __future__ import annotations

import linecache
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from contextvars import ContextVar
from math import nan
from traceback import walk_stack
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from ..evaluate import evaluate
from ..graph import Graph, TraceError
from .libraries import USERS, module_of_scope

if TYPE_CHECKING:
    from .draws import Draws
    from .forks import Fork
    from .merging import Either

being_traced: ContextVar[Recording | None] = ContextVar("being_traced", default=None)


Line = tuple[str, int]  # a file, and a line of it


class Refusal(BaseException):
    """Why a function cannot be compiled. No `except Exception` in that function can catch it."""

    def __init__(self, cause: str, frames: Iterable[tuple[FrameType, int]] | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, users_line(frames)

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


class SharedArgument(Refusal):
    """The function needs this very argument, and not just its numbers: it changes it, say."""

    def __init__(self, position: int) -> None:
        super().__init__("it changes an argument, or asks which object that is")
        self.position = position


class Unreached(Refusal):
    """The function has come to code that the search beforehand did not find."""

    def __init__(self, found: object) -> None:
        super().__init__("it makes new functions or classes as it runs. Define them outside")
        self.found = found


def uses_opaque(name: str) -> str:
    return (
        f"it uses `{name}`, which may have effects, or change, where compiled code cannot see. "
        "Use it outside the function, and pass numbers in or return them"
    )


class DeadEnd(BaseException):
    """Leave this side of an `if`: it cannot be traced, and the example does not take it."""


def users_line(frames: Iterable[tuple[FrameType, int]] | None = None) -> Line | None:
    """The line of the first frame, by default the innermost, that is no library's."""
    for frame, line in walk_stack(sys._getframe()) if frames is None else frames:
        if module_of_scope(frame.f_globals) == USERS:
            return frame.f_code.co_filename, line
    return None


class Recording(Graph):
    draws: Draws

    def __init__(self, *, is_single: bool = False, is_rehearsal: bool = False) -> None:
        super().__init__()
        self.is_single, self.is_rehearsal = is_single, is_rehearsal
        self.example: dict[int, Any] = {}  # the number of each input
        self._numbers: list[Any] = []

        self.guards: dict[int, None] = {}
        self.decided: dict[int, bool] = {}  # conditions that a guard has fixed
        self.first_decision: Line | None = None  # its line in the user's code
        self.exactness_guards: list[int] = []
        self.can_merge = self.can_decide = True

        self.path: int | None = None  # the condition under which the current line runs
        self.forks: list[Fork] = []
        self.aliases: dict[int, tuple[Any, Either]] = {}  # merged lists and Values, by id
        self.stand_ins: dict[int, Any] = {}  # for arrays that are state, by id
        self.written_to: list[int | None] = []  # ids, in order; None for an optimiser's step
        self.calls: Counter[object] = Counter()  # of compiled functions
        self.terms = 0.0  # about how many operands have gone into `zip` and `dot`
        self.given: dict[int, int] = {}  # by id, the argument that each copy stands for
        self.harmless: dict[int, Any] = {}
        self.powers: dict[object, Any] = {}
        self.has_blank_arrays = self.arrays_hold_symbols = False  # as from np.zeros
        self.opaque: dict[int, str] = {}
        self.reached: set[int] = set()  # the ids of modules and code that are watched
        self.refusal: Refusal | None = None  # kept, in case a bare `except` catches it

    def new_inputs(self, numbers: list[Any]) -> range:
        nodes = self.inputs(len(numbers))
        self.example.update(zip(nodes, numbers))
        return nodes

    def number_at(self, node: int) -> Any:
        """What `node` comes to in the example."""
        if node >= len(self._numbers):
            evaluate(self, self.example, self._numbers, node + 1)
        return self._numbers[node]

    def refuse(self, cause: str) -> NoReturn:
        self.refusal = self.refusal or Refusal(cause)
        raise self.refusal

    def guard_finite(self, node: int) -> int:
        if self.path is not None:
            node = self.add("select", (self.path, node, self.constant(0.0)))
        self.guards[node] = None
        return node

    def guard(self, condition: int, holds: bool = True) -> int:
        outcomes = self.constant(0.0), self.constant(nan)
        return self.guard_finite(self.add("select", (condition, *outcomes[:: 1 if holds else -1])))

    def all_guards(self, *, with_checks: bool = True) -> int | None:
        """One node that is finite if every guard is, and perhaps if every index is in range."""
        for check in self.checks if with_checks else ():
            self.guard(check.passed)
        guards = tuple(self.guards)
        return self.add("sum", guards) if len(guards) > 1 else guards[0] if guards else None

    def peek(self, node: int) -> Any:
        """The example's number, for code that will go on in a way that depends on it."""
        if not self.can_decide:
            self.refuse(
                "a gradient decides what the optimiser calls, or how long it loops. Let each "
                "branch only compute numbers, or write the training step out under mg.jit"
            )
        self.first_decision = self.first_decision or users_line() or ("", 0)
        return self.number_at(node)

    def decide(self, condition: int) -> bool:
        """Go the way that the example goes, and guard that."""
        if condition in self.decided:
            return self.decided[condition]
        outcome = bool(self.peek(condition))
        self.guard(condition, outcome)
        if self.path is None:
            self.decided[condition] = outcome
        return outcome

    def stay_with_example(self) -> None:
        """Off the example's path the numbers mean nothing, and a loop on them might never end."""
        if self.path is not None and not self.peek(self.path):
            raise DeadEnd

    def commit(self) -> None:
        """Give up merging the open branches, because what comes next could not be undone."""
        if self.path is not None:
            self.stay_with_example()
            path, self.path = self.path, None
            self.decide(path)
            for fork in self.forks:
                fork.is_committed = True
            self.forks = []
