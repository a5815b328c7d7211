"""The Python that surrounds a native call, written out for one program so that it has no loops.

For `f(x, xs)`, with a float, an array of three, and a result that is a pair, it comes to:

    with lock:
        pack(a0)
        view0[:] = a1
        step0()
        return (item(16), memory[addresses1],)
"""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.modes import inside_derivative, recording
from ..graph import Check
from ..program import Program
from ..trace.structure import PLAIN, Inputs, Output
from ..trace.tracing import being_traced, values_lock
from .binding import Binding

MISSED = object()


class CallerWriter:
    def __init__(
        self,
        program: Program,
        inputs: Inputs,
        plan: Any,
        checks: list[Check],
        reads: list[Binding],
        writes: list[Binding],
    ) -> None:
        self._program = program
        self._scope: dict[str, Any] = {
            "lock": values_lock if reads or writes else threading.RLock(),
            "memory": program.memory,
            "item": program.memory.item,
        }
        spans = map(program.span, [inputs.numbers, *inputs.arrays])
        numbers, *self._arrays = (program.memory[span.start : span.stop] for span in spans)
        layout = struct.Struct(f"{len(numbers)}{numbers.dtype.char}")
        self._scope["pack"] = partial(layout.pack_into, numbers.data, 0)
        steps = [binding.copy_in for binding in reads]
        steps += [program.run, *([_index_checker(program, checks)] if checks else [])]
        steps += [binding.copy_out for binding in writes]
        self._steps = [f"{self._name('step', step)}()" for step in steps]
        self._result = self._expression(plan)

    def general(self) -> Callable[[list[Any], list[np.ndarray]], Any]:
        """A function of the numbers and arrays that `flatten` collects."""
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
            elif type(argument) is np.ndarray and argument.ndim and argument.dtype.kind == "f":
                tests.append(f"a{i}.shape == {argument.shape}")
                tests.append(f"a{i}.dtype is {self._name('dtype', argument.dtype)}")
                arrays.append(f"a{i}" if argument.ndim == 1 else f"a{i}.ravel()")
            else:
                return None
        self._scope |= {
            "MISSED": MISSED,
            "recording": recording,
            "being_traced": being_traced,
            "inside_derivative": inside_derivative,
        }
        tests += [
            f"recording.get() is {recording.get()}",
            "not being_traced.get()",
            "not inside_derivative.get()",
        ]
        tests.append(f"{self._name('is_current', is_current)}()")
        opening = [
            f"if len(args) != {len(args)}: return MISSED",
            f"[{', '.join(f'a{i}' for i in range(len(args)))}] = args",
            f"if not ({' and '.join(tests)}): return MISSED",
        ]
        return self._define("args", opening, numbers, arrays)

    def _define(
        self, parameters: str, opening: list[str], numbers: Sequence[str], arrays: Sequence[str]
    ) -> Callable[..., Any]:
        body = [f"pack({', '.join(numbers)})"] if numbers else []
        body += [f"{self._name('view', view)}[:] = {a}" for view, a in zip(self._arrays, arrays)]
        body += [*self._steps, f"return {self._result}"]
        lines = [*opening, "with lock:", *(f"    {line}" for line in body)]
        exec("\n    ".join([f"def call({parameters}):", *lines]), self._scope)
        return self._scope["call"]

    def _name(self, kind: str, thing: object) -> str:
        """Objects reach the generated code by name, so that nothing of the user's is ever text."""
        name = f"{kind}{len(self._scope)}"
        self._scope[name] = thing
        return name

    def _expression(self, plan: Any) -> str:
        """Builds the result that `plan` outlines, afresh, from the program's memory."""
        if isinstance(plan, Output):
            addresses = self._program.addresses(plan.nodes).reshape(plan.shape)
            if not plan.shape:
                return f"item({addresses})"
            return f"memory[{self._name('addresses', addresses)}]"
        if isinstance(plan, dict):
            pairs = (f"{self._name('key', k)}: {self._expression(v)}" for k, v in plan.items())
            return f"{{{', '.join(pairs)}}}"
        if not isinstance(plan, (tuple, list)):
            return self._name("constant", plan)
        items = "".join(f"{self._expression(item)}, " for item in plan)
        if hasattr(plan, "_make"):
            return f"{self._name('kind', type(plan))}({items})"
        return f"({items})" if isinstance(plan, tuple) else f"[{items}]"


def _index_checker(program: Program, checks: list[Check]) -> Callable[[], None]:
    flags = program.addresses([check.passed for check in checks])

    def check_indices() -> None:
        if not (passed := program.memory[flags]).all():
            check = checks[passed.argmin()]
            (index,) = program.memory[program.addresses([check.index_node])]
            raise IndexError(check.message.format(index))

    return check_indices
