"""Run the stages in turn, and hold the result: native code, its table and its memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import machine
from .driver import Feed, emit_run, emit_run_rows
from .emit import emit_kernel
from .graph import Graph, TraceError
from .group import find_groups
from .layout import CACHE_LINE, Layout
from .link import link
from .listing import listing
from .lower import lower
from .schedule import Nodes, schedule
from .simplify import simplify

MAX_NUMBERS = 2**29  # in a program's memory; addresses are 32 bits wide
CYCLES_AT_ONCE = 5e7


def float_type(dtype: DTypeLike) -> np.dtype[Any]:
    if dtype not in ("float64", "float32", np.float64, np.float32, float):
        raise ValueError(f'dtype must be "float64" or "float32", not {dtype!r}.')
    return np.dtype(dtype)


class Program:
    """The code that computes `roots`. Write inputs to `memory`, call `run`, and read results.

    `in_order` lists runs of nodes that are to be contiguous. With a `batch`, there are two: a
    sample's inputs (its share of the batch last) and its outputs, and `run_rows` feeds them.
    """

    def __init__(
        self,
        graph: Graph,
        roots: Sequence[int],
        dtype: np.dtype[Any],
        *,
        in_order: Sequence[Sequence[int]] = (),
        batch: int | None = None,
    ) -> None:
        self.target = target = machine.host()
        roots = [*roots, *chain(*in_order)]
        simple, moved = simplify(graph, roots)
        self._moved = np.array(moved, dtype=np.int64)
        roots = [moved[root] for root in roots]
        uses = simple.count_uses(roots)
        live = [node for node, arguments in enumerate(simple.arguments) if arguments and uses[node]]
        runs = [[moved[node] for node in nodes] for nodes in in_order]
        groups = find_groups(simple, live)
        steps = lower(simple, schedule(simple, live, groups, [*chain(*runs)]), roots)

        lanes, samples = target.vector_bytes // dtype.itemsize, batch or 1
        layouts = [
            Layout(simple, lanes, dtype.itemsize, samples, batch_innermost)
            for batch_innermost in ([False, True] if samples > 1 else [False])
        ]
        for layout in layouts:
            layout.place_all(steps, runs, roots)
        self._layout = layout = min(layouts, key=lambda layout: layout.cost)
        self.memory = _new_memory(layout, dtype)
        self._linked = linked = link(layout)

        element = "double" if dtype.itemsize == 8 else "float"
        functions = [
            emit_kernel(f"kernel{number}", kernel, element, target)
            for number, kernel in enumerate(linked.kernels)
        ]
        functions.append(emit_run(linked.kernels, element))
        if batch:
            inputs, outputs = map(self.span, in_order)
            feed = Feed(batch, inputs, outputs, layout.sample_stride, lanes)
            functions.append(emit_run_rows(feed, element))
        self.llvm_ir = machine.module_text(functions)
        self._engine = machine.load(self.llvm_ir, target)
        self.run = self._function("run", 0)
        if batch:
            self._run_rows = self._function("run_rows", 4)
            self._rows_at_once = batch * (1 + int(CYCLES_AT_ONCE / (layout.cost + 100 * batch)))

    def _function(self, name: str, more_arguments: int) -> Callable[..., None]:
        # Letting other threads run costs more than a short program does.
        kind = ctypes.CFUNCTYPE if more_arguments or self._layout.cost > 5000 else ctypes.PYFUNCTYPE
        prototype = kind(None, *[ctypes.c_void_p] * (2 + more_arguments))
        function = prototype(self._engine.get_function_address(name))
        arrays = self.memory, self._linked.table
        return partial(function, *(ctypes.c_void_p(array.ctypes.data) for array in arrays))

    def run_rows(self, data: np.ndarray, order: np.ndarray, results: np.ndarray) -> None:
        """All three are contiguous, and `order` holds valid row numbers, as int64."""
        for start in range(0, len(order), self._rows_at_once):  # Python sees Ctrl-C in between
            rows = order[start : start + self._rows_at_once]
            self._run_rows(_address(data), _address(rows), len(rows), _address(results[start:]))

    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes:
        """Where the traced nodes are in `memory`; negative for an input that nothing reads."""
        moved = self._moved[np.asarray(nodes, dtype=np.int64)]
        return np.where(moved < 0, -1, self._layout.addresses(self._layout.places[moved]))

    def span(self, run: Sequence[int]) -> range:
        """The addresses of one of the runs that were to be kept in order."""
        first, *others = self.addresses(run[:2]).tolist() or [0]
        step = others[0] - first if others else 1
        return range(first, first + step * len(run), step)

    def __str__(self) -> str:
        return listing(self._linked)


def _new_memory(layout: Layout, dtype: np.dtype[Any]) -> np.ndarray:
    if layout.size > MAX_NUMBERS:
        raise TraceError(
            f"This program needs {layout.size:,} numbers in memory at once, and the limit is "
            f"{MAX_NUMBERS:,}. Use a smaller batch_size."
        )
    spare = np.zeros(layout.size + CACHE_LINE, dtype)
    memory = spare[-spare.ctypes.data % CACHE_LINE // dtype.itemsize :]
    with np.errstate(over="ignore"):
        for places, values in layout.constants:
            memory[layout.addresses(places)] = values
    return memory


def _address(array: np.ndarray) -> int:
    return array.ctypes.data
