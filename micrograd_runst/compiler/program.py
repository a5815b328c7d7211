"""A plan, loaded on this machine: native code, its table and its memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .cache import LRUCache
from .graph import Graph
from .heap import Heap, read_tape
from .llvm import machine
from .passes.kernel import AnyKernel, called_body
from .plan import Plan, aligned_zeros

_RUN_ROWS = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7)

MOST_CACHED_BYTES = 60e6  # of kernels that later programs may call
ENGINE_BYTES = 45_000  # that LLVM holds for even the smallest module
_kernels: LRUCache[tuple[int, Any]] = LRUCache(MOST_CACHED_BYTES)  # an address, and its engine


def float_type(dtype: DTypeLike) -> np.dtype[Any]:
    if dtype not in ("float64", "float32", np.float64, np.float32, float):
        raise ValueError(f'dtype must be "float64" or "float32", not {dtype!r}.')
    return np.dtype(dtype)


def padded_batch(batch_size: int, rows: int) -> int:
    """The batch to compile for, such that short tables of about one length share a program.

    Their length is rounded up to a power of two or, from 64 on, by at most a quarter.
    """
    step = 1 << (rows - 1).bit_length() - (3 if rows > 64 else 0)
    return min(batch_size, rows + -rows % step)


class Program:
    """The code that computes `roots`. Write inputs to `memory`, call `run`, and read results.

    With a `batch` there is `run_rows` instead, which does that for each batch of a table.
    A graph with loops must not overwrite its inputs: it is run again if its tapes need more room.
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
        self.plan = plan = Plan(graph, roots, dtype, target, in_order=in_order, batch=batch)
        self.addresses, self.span, self.listing = plan.addresses, plan.span, plan.listing
        self.batch, self.cycles = plan.batch, plan.cycles
        self.memory = plan.new_memory()
        self._heap = Heap() if plan.heap_slots.size else None
        self._spares: list[np.ndarray] = []
        self._engines = _engines(plan)  # the code lives only as long as they do
        address_of = partial(machine.address, self._engines[0])
        self._memory = ctypes.c_void_p(self.memory.ctypes.data)
        self._table = ctypes.c_void_p(plan.linked.table.ctypes.data)
        if batch:
            self.rows_address = address_of("run_rows")
            self._run_rows = _RUN_ROWS(self.rows_address)
            return

        # Letting other threads in costs more than a short program does.
        prototype = ctypes.PYFUNCTYPE if self.cycles < 5000 and not self._heap else ctypes.CFUNCTYPE
        run = prototype(None)(address_of("run"))
        run.argtypes = None  # type: ignore[assignment]  # ready-made pointers need no converting
        self.run: Callable[[], None] = partial(run, self._memory, self._table)
        if self._heap:
            self.memory[plan.heap_slots] = self._heap.address
            self.run = partial(self._heap.run, self.run)

    @property
    def turns(self) -> int:
        """How many turns all the loops took in the last run."""
        return self._heap.turns if self._heap else 0

    read_tape = staticmethod(read_tape)

    def run_rows(
        self, data: np.ndarray, order: np.ndarray, results: np.ndarray, pool: int | None = None
    ) -> None:
        rows, numbers, out = [array.ctypes.data for array in (data, order, results)]
        self._run_rows(self._memory, self._table, rows, numbers, len(order), out, pool)

    def spare_memories(self, count: int) -> list[np.ndarray]:
        """For other threads, each with what the samples share as it is now."""
        while len(self._spares) < count:
            self._spares.append(aligned_zeros(self.memory.size, self.memory.dtype))
        shared = slice(self.plan.layout.shared_size)
        for memory in self._spares[:count]:
            memory[shared] = self.memory[shared]
        return self._spares[:count]


def _engines(plan: Plan) -> list[Any]:
    """The engine that has the entry points, and then the earlier ones whose kernels it calls."""
    if plan.compilation.engines:
        return plan.compilation.engines
    borrowed = set()

    def loaded(kernel: AnyKernel) -> int | None:
        if not (found := _kernels.get((kernel, plan.dtype, plan.target))):
            return None
        borrowed.add(found[1])
        return found[0]

    module = plan.module(loaded)
    engine = machine.load(module.text, plan.target)
    # A kernel keeps its whole engine alive. The length of the IR stands in for the code's size.
    share = (ENGINE_BYTES + len(module.text)) / max(1, len(module.names))
    for kernel, name in module.names.items():
        if not called_body(kernel):
            key = kernel, plan.dtype, plan.target
            _kernels.put(key, (machine.address(engine, name), engine), share)
    plan.compilation.engines = [engine, *borrowed]
    return plan.compilation.engines
