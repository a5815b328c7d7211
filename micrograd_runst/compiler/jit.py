"""`jit`: a function that traces and compiles itself for each shape of arguments that it meets."""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import numpy as np

from ..engine import Value
from ..modes import recording, setting
from .binding import Binding
from .graph import Graph
from .program import Program, float_type
from .structure import Inputs, NotNumbersError, flatten, outline, result_reader, stand_in
from .tracing import being_traced, trace, values_lock

MOST_SHAPES = 64  # that one function keeps code for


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

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        numbers: list[Any] = []
        arrays: list[np.ndarray] = []
        try:
            key = _key(args, kwargs, numbers, arrays)
        except NotNumbersError:  # inside grad or another jit: be the ordinary function
            return self.function(*args, **kwargs)
        call = self._calls.get(key)
        if call is None or not call.watch.is_current():
            call = self._compile(key, args, kwargs)
        return call.run(numbers, arrays)

    def loops(self, *args: Any, **kwargs: Any) -> str:
        """The loops that the compiler finds for these arguments, as text. Nothing is run."""
        return str(self._compile(_key(args, kwargs, [], []), args, kwargs).program)

    def _compile(self, key: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        with values_lock:
            call = self._calls.pop(key, None)
            if call is None or not call.watch.is_current():  # another thread may have been first
                call = _Call(self, args, kwargs)
            self._calls[key] = call
            if len(self._calls) > MOST_SHAPES:
                del self._calls[next(iter(self._calls))]
            return call

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = Compiled(MethodType(self.function, instance), self.params, self.dtype.name)
        return vars(instance).setdefault(self.function.__name__, bound)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.function, self.params, self.dtype.name)  # native code stays behind


def _key(args: object, kwargs: dict[str, Any], numbers: list[Any], arrays: list[Any]) -> object:
    if being_traced.get():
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
            with setting(recording, is_recording):
                result = compiled.function(*positional, **named)
            return inputs, outputs, outline(result, graph, outputs)

        traced = trace(run, [compiled.params, compiled.function])
        inputs, outputs, plan = traced.result
        graph, values, self.watch = traced.graph, traced.values, traced.watch
        changed = [i for i, node in enumerate(traced.final) if node != i]
        roots = [*outputs, *(traced.final[i] for i in changed)]
        roots += [node for check in graph.checks for node in (check.passed, check.index_node)]
        runs = [inputs.numbers, *inputs.arrays]
        self.program = program = Program(graph, roots, compiled.dtype, in_order=runs)

        numbers, *self._arrays = [_view(program, nodes) for nodes in runs]
        self._pack = partial(
            struct.Struct(f"{len(numbers)}{numbers.dtype.char}").pack_into, numbers.data, 0
        )
        self._read_result = result_reader(plan, program)
        self._checks = graph.checks
        self._passed = program.addresses([check.passed for check in graph.checks])
        self._reads, self._writes = [], []
        for grad in False, True:
            own = range(grad * len(values), (grad + 1) * len(values))
            written = [i for i in changed if i in own]
            self._reads.append(Binding(program, values, own, grad=grad))
            owners, results = (
                [values[i - own.start] for i in written],
                [traced.final[i] for i in written],
            )
            self._writes.append(Binding(program, owners, results, grad=grad))
        self._reads = [binding for binding in self._reads if binding.values]
        self._writes = [binding for binding in self._writes if binding.values]
        self._lock = values_lock if self._reads or self._writes else threading.RLock()

    def run(self, numbers: list[Any], arrays: list[np.ndarray]) -> Any:
        with self._lock:
            if numbers:
                self._pack(*numbers)
            if arrays:
                for view, array in zip(self._arrays, arrays):
                    view[:] = array.ravel()
            for binding in self._reads:
                binding.copy_in()
            self.program.run()
            if self._checks:
                self._check_indices()
            for binding in self._writes:
                binding.copy_out()
            return self._read_result()

    def _check_indices(self) -> None:
        memory = self.program.memory
        if not (passed := memory[self._passed]).all():
            check = self._checks[passed.argmin()]
            (index,) = memory[self.program.addresses([check.index_node])]
            raise IndexError(check.message.format(index))


def _view(program: Program, nodes: list[int]) -> np.ndarray:
    span = program.span(nodes)
    return program.memory[span.start : span.stop]
