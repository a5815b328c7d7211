"""The Python that surrounds a native call, written out for one program so that it has no loops.

For `f(x, xs)`, with a float, an array of three, one guard, and a result that is a pair, it is:

    with lock:
        pack(a0)
        view0[:] = a1
        run()
        if not isfinite(item(24)): return MISSED
        return (item(16), memory[addresses1],)
"""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from collections.abc import Callable, Sequence
from functools import partial
from math import isfinite
from typing import Any
from weakref import WeakSet

import numpy as np

from ...core.modes import inside_derivative, recording
from ..program import Program
from ..trace.kinds import IntOrFloat
from ..trace.recording import being_traced
from ..trace.results import Output
from ..trace.running import values_lock
from ..trace.structure import PLAIN, Inputs

MISSED: Any = object()  # the code does not hold for this call, and has changed nothing

_writers: WeakSet[CallerWriter] = WeakSet()


class CallerWriter:
    """`before` are steps that may give False; `undo` runs on a miss; `after` make the changes."""

    def __init__(
        self,
        program: Program,
        inputs: Inputs,
        result: Any,
        guard: int | None,
        before: Sequence[Callable[[], object]] = (),
        undo: Callable[[], object] | None = None,
        after: Sequence[Callable[[], object]] = (),
    ) -> None:
        self._program = program
        self._scope: dict[str, Any] = {
            "lock": values_lock if before or after else threading.RLock(),
            "memory": program.memory,
            "item": program.memory.item,
            "run": program.run,
            "isfinite": isfinite,
            "MISSED": MISSED,
        }
        _writers.add(self)
        spans = map(program.span, [inputs.numbers, *inputs.arrays])
        numbers, *self._arrays = (program.memory[span.start : span.stop] for span in spans)
        self._scope["pack"] = _packer(numbers)
        self._reads = [f"if not {self._name('step', step)}(): return MISSED" for step in before]
        self._run = ["run()"]
        if guard is not None:
            undoing = f"{self._name('undo', undo)}(); " if undo else ""
            address = program.addresses([guard])[0]
            self._run.append(f"if not isfinite(item({address})): {undoing}return MISSED")
        if after:
            self._run.append(f"{self._name('finish', partial(_all_or_none, after))}()")
        self._run.append(f"return {self.expression(result)}")

    def general(self) -> Callable[[list[Any], list[np.ndarray]], Any]:
        """A function of the numbers and arrays that `Parts` collects."""
        arrays = [f"arrays[{i}].ravel()" for i in range(len(self._arrays))]
        return self._define("numbers, arrays", [], ["*numbers"], arrays)

    def short_cut(
        self, args: tuple[Any, ...], is_current: Callable[[], bool]
    ) -> Callable[[tuple[Any, ...]], Any] | None:
        """A function of arguments just like `args`, if each is a number or an array.

        It saves a small program half of its time. Given anything else, it returns MISSED.
        """
        numbers, arrays, tests = [], [], []
        for i, argument in enumerate(args):
            tests.append(f"type(a{i}) is {self._name('kind', type(argument))}")
            if type(argument) in PLAIN:
                numbers.append(f"a{i}")
            elif type(argument) is np.ndarray and argument.ndim and argument.dtype.kind in "fi":
                tests.append(f"a{i}.shape == {argument.shape}")
                tests.append(f"a{i}.dtype is {self._name('dtype', argument.dtype)}")
                arrays.append(f"a{i}" if argument.ndim == 1 else f"a{i}.ravel()")
            else:
                return None
        tests += [
            f"{self._name('mode', recording.get)}() is {recording.get()}",
            f"{self._name('mode', being_traced.get)}() is None",
            f"not {self._name('mode', inside_derivative.get)}()",
            f"{self._name('is_current', is_current)}()",
        ]
        opening = [
            f"if len(args) != {len(args)}: return MISSED",
            f"[{', '.join(f'a{i}' for i in range(len(args)))}] = args",
            f"if not ({' and '.join(tests)}): return MISSED",
        ]
        return self._define("args", opening, numbers, arrays)

    def _define(
        self, parameters: str, opening: list[str], numbers: Sequence[str], arrays: Sequence[str]
    ) -> Callable[..., Any]:
        copies = [f"pack({', '.join(numbers)})"] if numbers else []
        copies += [f"{self._name('view', view)}[:] = {a}" for view, a in zip(self._arrays, arrays)]
        body = ["try:", *(f"    {line}" for line in [*copies, *self._reads, "pass"])]
        body += [f"except {self._name('unfit', _NOT_A_FLOAT)}: return MISSED", *self._run]
        lines = [*opening, "with lock:", *(f"    {line}" for line in body)]
        exec("\n    ".join([f"def call({parameters}):", *lines]), self._scope)
        return self._scope["call"]

    def _name(self, kind: str, thing: object) -> str:
        """Objects reach the generated code by name, so that nothing of the user's is ever text."""
        name = f"{kind}{len(self._scope)}"
        self._scope[name] = thing
        return name

    def reader(self, plan: Any) -> Callable[[], Any]:
        return eval(f"lambda: {self.expression(plan)}", self._scope)

    def expression(self, plan: Any) -> str:
        """Builds what `plan` outlines, afresh, from the program's memory."""
        if isinstance(plan, Output):
            addresses = self._program.addresses(plan.nodes)
            kind = None if plan.kind in _FLOATS else self._name("kind", plan.kind)
            if plan.shape is None:
                return f"{kind or ''}(item({addresses[0]}))"
            array = f"memory[{self._name('addresses', addresses.reshape(plan.shape))}]"
            return f"{array}.astype({kind})" if kind else array
        if isinstance(plan, dict):
            pairs = (f"{self._name('key', k)}: {self.expression(v)}" for k, v in plan.items())
            return f"{{{', '.join(pairs)}}}"
        if not isinstance(plan, (tuple, list)):
            return self._name("constant", plan)
        items = "".join(f"{self.expression(item)}, " for item in plan)
        if hasattr(plan, "_make"):
            return f"{self._name('kind', type(plan))}({items})"
        return f"({items})" if isinstance(plan, tuple) else f"[{items}]"


_NOT_A_FLOAT = (TypeError, OverflowError, struct.error)
_FLOATS = (float, np.float64, IntOrFloat)


def _packer(numbers: np.ndarray) -> Callable[..., None]:
    if numbers.dtype == float:
        return partial(struct.Struct(f"{len(numbers)}d").pack_into, numbers.data, 0)
    cells: Any = (ctypes.c_float * len(numbers)).from_buffer(numbers.data)  # 1e300 becomes inf
    return lambda *given: cells.__setitem__(slice(None), given)


def _all_or_none(steps: Sequence[Callable[[], object]]) -> None:
    try:
        for step in steps:
            step()
    except KeyboardInterrupt:  # each step can be made twice
        for step in steps:
            step()
        raise


def _unlock_all() -> None:
    """The thread that held a program's lock is not in the child."""
    for writer in _writers:
        if writer._scope["lock"] is not values_lock:
            writer._scope["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_all)
