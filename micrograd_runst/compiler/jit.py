"""`jit`: a function that traces and compiles itself for each shape of arguments that it meets."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import numpy as np

from ..core.modes import inside_derivative, recording, setting
from ..engine import Value
from .graph import Graph, TraceError
from .program import Program, float_type
from .runtime.binding import Binding
from .runtime.caller import MISSED, CallerWriter
from .runtime.recent import keep
from .trace.structure import Inputs, NotNumbersError, contents, flatten, outline, stand_in
from .trace.tracing import being_traced, trace, values_lock

MOST_KEPT = 64  # shapes of arguments, or objects that a method is bound to
RECOMPILES_TO_WARN = 20


def jit(
    f: Callable[..., Any] | None = None, *, params: Iterable[Value] = (), dtype: str = "float64"
) -> Any:
    """Compile `f`, whose state between calls lives in the Values `params`. Also a decorator."""
    if f is None:
        return partial(jit, params=params, dtype=dtype)
    return Compiled(f, params, dtype)


class Compiled:
    """Call it like the function that it was made from."""

    def __init__(self, f: Callable[..., Any], params: Iterable[Value], dtype: str) -> None:
        if not callable(f):
            raise TypeError(
                f"jit needs a function, not a {type(f).__name__}: jit(f), not jit(f(x))."
            )
        update_wrapper(self, f, updated=())
        self.function, self.params, self.dtype = f, tuple(params), float_type(dtype)
        if not all(isinstance(p, Value) for p in self.params):
            raise TypeError("params must be a flat list of Values, such as model.parameters().")
        self._calls: dict[object, _Call] = {}
        self._bound: dict[int, Compiled] = {}
        self._recompiles = 0
        self._short_cut: Callable[[tuple[Any, ...]], Any] | None = None  # that of the last call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._short_cut and not kwargs and (result := self._short_cut(args)) is not MISSED:
            return result
        numbers: list[Any] = []
        arrays: list[np.ndarray] = []
        try:
            key = _key(args, kwargs, numbers, arrays)
        except NotNumbersError:  # inside grad or another jit: be the ordinary function
            return self.function(*args, **kwargs)
        call = self._calls.get(key)
        if call is None or not call.watch.is_current():
            call = self._compile(key, args, kwargs)
        self._short_cut = call.short_cut
        return call.run(numbers, arrays)

    def loops(self, *args: Any, **kwargs: Any) -> str:
        """The loops that the compiler finds for these arguments, as text. Nothing is run."""
        return self._compile(_key(args, kwargs, [], []), args, kwargs).program.listing()

    def _compile(self, key: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        with values_lock:
            call = self._calls.pop(key, None)
            if call is not None and not call.watch.is_current():  # unless another thread was first
                self._note_recompile(call)
                call = None
            return keep(self._calls, key, call or _Call(self, args, kwargs), MOST_KEPT)

    def _note_recompile(self, stale: _Call) -> None:
        self._recompiles += 1
        if self._recompiles == RECOMPILES_TO_WARN:
            names = ", ".join(f"`{change.name}`" for change in stale.watch.changes())
            message = f"jit keeps compiling again, because {names} changes. Make it an argument."
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if bound := self._bound.get(id(instance)):  # it keeps the instance alive, and so its id
            return bound
        method = MethodType(self.function, instance)
        bound = Compiled(method, self.params, self.dtype.name)
        return keep(self._bound, id(instance), bound, MOST_KEPT)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # a decorated function
            return name
        return Compiled, (self.function, self.params, self.dtype.name)  # native code stays behind


def _key(args: object, kwargs: dict[str, Any], numbers: list[Any], arrays: list[Any]) -> object:
    if being_traced.get() or inside_derivative.get():
        raise NotNumbersError
    key = flatten(args, numbers, arrays)
    if kwargs or not recording.get():
        return key, flatten(kwargs, numbers, arrays), recording.get()
    return key


class _Call:
    """The program for one shape of arguments, and the copying that goes on around it."""

    def __init__(self, compiled: Compiled, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        is_recording = recording.get()

        def run(graph: Graph, _: list[Value]) -> tuple[Inputs, list[int], Any]:
            inputs, outputs = Inputs([], []), list[int]()
            positional, named = stand_in((args, kwargs), graph, inputs)
            given = contents((positional, named))
            with setting(recording, is_recording):
                result = compiled.function(*positional, **named)
            if contents((positional, named)) != given:
                raise TraceError(
                    "This function writes to a list or array that it was given, but compiled code "
                    "works on a copy. Copy it first (w = w - step, not w -= step), and return it."
                )
            return inputs, outputs, outline(result, graph, outputs)

        traced = trace(run, [compiled.params, compiled.function])
        inputs, outputs, plan = traced.result
        graph, self.watch = traced.graph, traced.watch
        changed = [node for initial, node in enumerate(traced.final) if node != initial]
        self.program = Program(
            graph,
            [*outputs, *changed, *graph.checked_nodes()],
            compiled.dtype,
            in_order=[inputs.numbers, *inputs.arrays],
        )
        reads, writes = _bindings(self.program, traced.values, traced.final)
        writer = CallerWriter(self.program, inputs, plan, graph.checks, reads, writes)
        self.run = writer.general()
        self.short_cut = None if kwargs else writer.short_cut(args, self.watch.is_current)


def _bindings(
    program: Program, values: list[Value], final: list[int]
) -> tuple[list[Binding], list[Binding]]:
    """What to copy in before a call, and out after it."""
    reads, writes = [], []
    for grad in False, True:
        initial = range(grad * len(values), (grad + 1) * len(values))
        changed = {value: final[i] for value, i in zip(values, initial) if final[i] != i}
        reads.append(Binding(program, values, initial, grad=grad))
        writes.append(Binding(program, list(changed), list(changed.values()), grad=grad))
    return [b for b in reads if b.values], [b for b in writes if b.values]
