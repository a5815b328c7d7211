"""Run the stages in turn, and hold the result: native code, its table and its memory."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import machine
from .balance import balance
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
CYCLES_A_SAMPLE = 20  # to copy a row in and out

_RUN_ROWS = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)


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
        target = machine.host()
        roots = [*roots, *chain(*in_order)]
        simple, moved = simplify(graph, roots)
        self._moved = np.array(moved, dtype=np.int64)
        roots = [moved[root] for root in roots]
        uses = simple.count_uses(roots)
        live = [node for node, arguments in enumerate(simple.arguments) if arguments and uses[node]]
        runs = [[moved[node] for node in nodes] for nodes in in_order]
        groups = find_groups(simple, live)
        scheduled = schedule(simple, live, groups, [*chain(*runs)])
        steps = lower(simple, balance(simple, scheduled, uses), roots)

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
        self._engine = machine.load(machine.module_text(functions), target)
        self.batch, self.shared_size = samples, layout.shared_size
        self.cycles = layout.cost + CYCLES_A_SAMPLE * samples  # for one run, roughly

        # Letting other threads in costs more than a short program does.
        prototype = ctypes.PYFUNCTYPE if self.cycles < 5000 else ctypes.CFUNCTYPE
        run = prototype(None)(self._engine.get_function_address("run"))
        run.argtypes = None  # type: ignore[assignment]  # ready-made pointers need no converting
        self._table = ctypes.c_void_p(linked.table.ctypes.data)
        self.run = partial(run, ctypes.c_void_p(self.memory.ctypes.data), self._table)
        if batch:
            self._run_rows = _RUN_ROWS(self._engine.get_function_address("run_rows"))

    def run_rows(
        self, memory: np.ndarray, data: np.ndarray, order: np.ndarray, results: np.ndarray
    ) -> None:
        start, rows, numbers, out = [array.ctypes.data for array in (memory, data, order, results)]
        self._run_rows(start, self._table, rows, numbers, len(order), out)

    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes:
        """Where the traced nodes are in `memory`; negative for an input that nothing reads."""
        moved = self._moved[np.asarray(nodes, dtype=np.int64)]
        return np.where(moved < 0, -1, self._layout.addresses(self._layout.places[moved]))

    def span(self, run: Sequence[int]) -> range:
        """The addresses of one of the runs that were to be kept in order."""
        first, *others = self.addresses(run[:2]).tolist() or [0]
        step = others[0] - first if others else 1
        return range(first, first + step * len(run), step)

    def listing(self) -> str:
        constants: dict[int, float] = {}
        for places, values in self._layout.constants:
            constants.update(zip(self._layout.addresses(places).ravel().tolist(), values.flat))
        return listing(self._linked, constants)


def _new_memory(layout: Layout, dtype: np.dtype[Any]) -> np.ndarray:
    if layout.size > MAX_NUMBERS:
        raise TraceError(
            f"This program needs {layout.size:,} numbers in memory at once, and the limit is "
            f"{MAX_NUMBERS:,}. Use a smaller batch_size."
        )
    memory = aligned_zeros(layout.size, dtype)
    with np.errstate(over="ignore"):
        for places, values in layout.constants:
            memory[layout.addresses(places)] = values
    return memory


def aligned_zeros(size: int, dtype: np.dtype[Any]) -> np.ndarray:
    spare = np.zeros(size + CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % CACHE_LINE // dtype.itemsize :][:size]
