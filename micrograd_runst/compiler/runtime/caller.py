"""The Python that surrounds a native call, written out for one program so that it has no loops.

For `f(x, xs)`, with a float, an array of three, and a result that is a pair, it is:

    with lock:
        pack(a0)
        view0[:] = a1
        run()
        if not isfinite(item(24)): return MISSED
        return (item(16), memory[at1], )
"""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import isfinite
from operator import methodcaller
from typing import Any
from weakref import WeakSet

import numpy as np

from ...core.modes import inside_derivative, recording
from ..program import Program
from ..trace.arguments import NUMBERS
from ..trace.sandbox import in_use
from .compiling import values_lock

MISSED: Any = object()  # the code does not hold for this call, and has changed nothing

_NOT_A_FLOAT = (TypeError, OverflowError, struct.error)
_writers: WeakSet[CallerWriter] = WeakSet()


class CallerWriter:
    """Writes the Python round a program, given the lines that run `before` and `after` it."""

    def __init__(
        self,
        program: Program,
        numbers: Sequence[int],
        arrays: Sequence[Sequence[int]],
        *,
        is_shared: bool,
    ) -> None:
        self.scope: dict[str, Any] = {
            "lock": values_lock if is_shared else threading.RLock(),
            "memory": program.memory,
            "item": program.memory.item,
            "read_tape": program.read_tape,
            "run": program.run,
            "isfinite": isfinite,
            "MISSED": MISSED,
            "NOT_A_FLOAT": _NOT_A_FLOAT,
            # This loop runs in C, and Ctrl-C is seen only between lines of Python.
            "do_all": lambda steps: deque(map(methodcaller("__call__"), steps), 0),
        }
        _writers.add(self)
        spans = map(program.span, [numbers, *arrays])
        packed, *self._views = (program.memory[span.start : span.stop] for span in spans)
        self.scope["pack"] = _packer(packed)
        self.before: list[str] = []
        self.after: list[str] = []

    def name(self, kind: str, thing: object) -> str:
        self.scope[name := f"{kind}{len(self.scope)}"] = thing
        return name

    def general(self, opening: Sequence[str] = ()) -> Callable[[Any], Any]:
        """A function of the `Flattened` arguments."""
        arrays = [f"flat.arrays[{i}].ravel()" for i in range(len(self._views))]
        return self._define("flat", list(opening), ["*flat.numbers"], arrays)

    def short_cut(self, args: tuple[Any, ...], is_current: Callable[[], bool]) -> Any:
        """A function of arguments just like `args`, if each is a number or an array, or else None.

        It saves a small program half of its time. Given anything else, it returns MISSED.
        """
        numbers, arrays, tests = [], [], []
        for i, argument in enumerate(args):
            tests.append(f"type(a{i}) is {self.name('kind', type(argument))}")
            if type(argument) in NUMBERS:
                numbers.append(f"a{i}")
            elif type(argument) is np.ndarray and argument.ndim and argument.dtype.kind in "fi":
                tests.append(f"a{i}.shape == {argument.shape}")
                tests.append(f"a{i}.dtype is {self.name('dtype', argument.dtype)}")
                arrays.append(f"a{i}" if argument.ndim == 1 else f"a{i}.ravel()")
            else:
                return None
        tests += [
            f"{self.name('mode', recording.get)}() is {recording.get()}",
            f"{self.name('mode', in_use.get)}() is None",
            f"not {self.name('mode', inside_derivative.get)}()",
            f"{self.name('is_current', is_current)}()",
        ]
        opening = [
            f"if len(args) != {len(args)}: return MISSED",
            f"[{', '.join(f'a{i}' for i in range(len(args)))}] = args",
            f"if not ({' and '.join(tests)}): return MISSED",
        ]
        return self._define("args, flat=None", opening, numbers, arrays)

    def _define(
        self, parameters: str, opening: list[str], numbers: Sequence[str], arrays: Sequence[str]
    ) -> Callable[..., Any]:
        copies = [f"pack({', '.join(numbers)})"] if numbers else []
        copies += [f"{self.name('view', view)}[:] = {a}" for view, a in zip(self._views, arrays)]
        body = ["try:", *(f"    {line}" for line in [*copies, *self.before, "pass"])]
        body += ["except NOT_A_FLOAT: return MISSED", "run()", *self.after]
        lines = [*opening, "with lock:", *(f"    {line}" for line in body)]
        exec("\n    ".join([f"def call({parameters}):", *lines]), self.scope)
        return self.scope.pop("call")


def _packer(numbers: np.ndarray) -> Callable[..., None]:
    if numbers.dtype == float:
        return partial(struct.Struct(f"{len(numbers)}d").pack_into, numbers.data, 0)
    cells: Any = (ctypes.c_float * len(numbers)).from_buffer(numbers.data)  # 1e300 becomes inf
    return lambda *given: cells.__setitem__(slice(None), given)


def _unlock_all() -> None:
    """The thread that held a program's lock is not in the child."""
    for writer in _writers:
        if writer.scope["lock"] is not values_lock:
            writer.scope["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_all)
