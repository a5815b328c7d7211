"""Run the passes in turn, for any target. A plan is LLVM IR, its table, and a layout of memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

import numpy as np

from .cache import LRUCache
from .codegen.driver import Feed
from .codegen.module import Module
from .graph import Graph, Loop, Op, Row, TraceError, Update
from .llvm import machine
from .passes.balance import balance
from .passes.flat import Flat, Nodes, as_nodes, flatten
from .passes.frames import Frame
from .passes.group import find_groups
from .passes.kernel import AnyKernel, Kernel
from .passes.layout import CACHE_LINE, UNPLACED, Layout
from .passes.link import link
from .passes.listing import listing
from .passes.loops import accumulate, plan_loops
from .passes.lower import lower
from .passes.schedule import schedule
from .passes.simplify import simplify

MAX_NUMBERS = 2**29  # in a program's memory; addresses are 32 bits wide
CYCLES_A_SAMPLE = 20  # to copy a row in and out
MOST_CACHED_BYTES = 60e6  # of compilations that may be wanted again


class Compilation:
    """The result of running all the passes on a graph: a layout of memory, and an executable.

    No constant's value plays a part in it, so graphs that differ only in constants share one.
    """

    def __init__(
        self,
        graph: Flat,
        roots: Nodes,
        per_sample: Nodes,
        terms: Nodes,
        in_order: Sequence[Nodes],
        dtype: np.dtype[Any],
        target: machine.Target,
        batch: int,
    ) -> None:
        simple, self.moved = simplify(graph, np.concatenate([roots, *in_order]), per_sample)
        runs = [self.moved[nodes] for nodes in in_order]
        groups = find_groups(simple)
        scheduled = balance(simple, schedule(simple, groups, np.concatenate([roots[:0], *runs])))
        can_loop = batch == 1 and dtype == np.float64 and target.has_threads
        if not can_loop and simple.has_op_of(Loop, Row).any():
            raise _no_loops_here()
        loops = plan_loops(simple, partial(Plan, dtype=dtype, target=target))
        steps = lower(simple, scheduled, list(loops))
        self.is_accumulated = accumulate(simple, steps, self.moved[terms])

        self.lanes = target.vector_bytes // dtype.itemsize
        layouts = [
            Layout(simple, self.lanes, dtype.itemsize, batch, batch_innermost)
            for batch_innermost in ([False, True] if batch > 1 else [False])
        ]
        for layout in layouts:
            layout.place_all(steps, runs, simple.roots)
        self.layout = min(layouts, key=lambda layout: layout.cost)
        _check_size(self.layout)
        trains = bool(simple.has_op_of(Update).any())
        self.linked = link(self.layout, may_use_threads=trains and target.has_threads)
        self.tables = simple.tables, simple.table_starts
        self.layout.steps.clear()
        self.engines: list[Any] = []  # that hold its machine code, once it has been loaded

    @cached_property
    def nbytes(self) -> int:
        """Roughly how much memory it holds, with its machine code."""
        arrays = self.moved, self.layout.places, self.linked.table
        bodies = [kernel.nest.body for kernel in self.linked.kernels if isinstance(kernel, Kernel)]
        return 60_000 + 2 * sum(array.nbytes for array in arrays) + 200 * sum(map(len, bodies))


_compilations: LRUCache[Compilation] = LRUCache(MOST_CACHED_BYTES)


class Plan:
    """How to compute `roots` on `target`: a compilation, and the constants of this very graph.

    `in_order` lists runs of nodes that are to be contiguous. With a `batch`, there are two: a
    sample's inputs (its share of the batch last) and its outputs, and `run_rows` feeds them.

    `terms` are roots that a loop adds up over its turns. For those that are then listed in
    `accumulated`, each run adds its result to the number that is already at their address.
    """

    def __init__(
        self,
        graph: Graph,
        roots: Sequence[int] | Nodes,
        dtype: np.dtype[Any],
        target: machine.Target,
        *,
        in_order: Sequence[Sequence[int]] = (),
        batch: int | None = None,
        terms: Sequence[int] | Nodes = (),
    ) -> None:
        self.dtype, self.target, self.batch = dtype, target, batch or 1
        flat, own, roots = flatten(graph), as_nodes(sorted(graph.per_sample)), as_nodes(roots)
        runs, terms = list(map(as_nodes, in_order)), as_nodes(terms)

        key = _structure(flat, roots, own, terms, *runs), dtype, target, batch
        self.compilation = compilation = _compilations.get(key) or Compilation(
            flat, roots, own, terms, runs, dtype, target, self.batch
        )
        _compilations.put(key, compilation, compilation.nbytes)
        self.layout, self.linked = compilation.layout, compilation.linked
        self.sample_stride = self.layout.sample_stride

        self.accumulated: Nodes = terms[compilation.is_accumulated[compilation.moved[terms]]]
        self.constants = self._place_constants(graph.constants)
        slots = [start + frame.heap_slots for frame, start in self.layout.frames.items()]
        self.heap_slots: Nodes = np.concatenate([roots[:0], *slots])  # where loops find their heap
        self.cycles = self.layout.cost + CYCLES_A_SAMPLE * self.batch  # for one run, roughly
        self._feed = None
        if batch and in_order:
            if self.heap_slots.size:
                raise _no_loops_here()
            inputs, outputs = map(self.span, in_order)
            self._feed = Feed(batch, inputs, outputs, self.sample_stride, compilation.lanes)

    @cached_property
    def text(self) -> str:
        """The whole program, as one module that needs no other."""
        return self.module().text

    def module(self, loaded: Callable[[AnyKernel], int | None] | None = None) -> Module:
        element = "double" if self.dtype.itemsize == 8 else "float"
        return Module(self.linked, self._feed, element, self.target, loaded)

    def new_frame(self) -> Frame:
        """Describe the memory that a loop has to set aside to run this plan as its body."""
        return Frame(self.layout.size, self.cycles, self.constants, self.heap_slots)

    def new_memory(self) -> np.ndarray:
        """Allocate the memory for a run, with the constants in place."""
        memory = aligned_zeros(self.layout.size, self.dtype)
        addresses, numbers = self.constants
        with np.errstate(over="ignore"):
            memory[addresses] = numbers
        return memory

    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes:
        """Where the traced nodes are in `memory`; negative for an input that nothing reads."""
        return self.layout.addresses(self._places(nodes))

    def span(self, run: Sequence[int]) -> range:
        """The addresses of one of the runs that were to be kept in order."""
        first, *others = self.addresses(run[:2]).tolist() or [0]
        step = others[0] - first if others else 1
        return range(first, first + step * len(run), step)

    def listing(self) -> str:
        return listing(self.linked, dict(zip(*(array.tolist() for array in self.constants))))

    def _places(self, nodes: Sequence[int] | Nodes) -> Nodes:
        moved = self.compilation.moved[as_nodes(nodes)]
        places = np.full(moved.shape, UNPLACED)
        places[moved >= 0] = self.layout.places[moved[moved >= 0]]
        return places

    def _place_constants(self, constants: dict[int, float]) -> tuple[Nodes, np.ndarray]:
        """Return the addresses and the numbers of all constants, those in loops included."""
        layout, (tables, table_starts) = self.layout, self.compilation.tables
        numbers = np.zeros(len(layout.places) + 1)  # dead nodes write to the last
        numbers[self.compilation.moved[as_nodes(list(constants))]] = list(constants.values())
        numbers[tables] = table_starts
        pairs = [(layout.addresses(places), numbers[nodes]) for places, nodes in layout.constants]
        for frame, start in layout.frames.items():
            pairs.append((start + frame.constants[0], frame.constants[1]))
        addresses, values = zip((tables[:0], numbers[:0]), *pairs)
        return np.concatenate(addresses, axis=None), np.concatenate(values, axis=None)


def _structure(graph: Flat, *lists: Nodes) -> Hashable:
    digest = sha256()
    for array in graph.codes, graph.counts, graph.arguments, *lists:
        digest.update(np.append(array, -1).astype(np.int32).data)
    return digest.digest(), *map(_meaning, graph.ops)


def _meaning(op: Op) -> Hashable:
    """A key that is equal for ops that do the same, even if they come from different traces."""
    if isinstance(op, Loop):
        numbers = np.array(list(op.graph.constants.values())).tobytes()
        structure = _structure(flatten(op.graph), as_nodes(op.inputs), as_nodes(op.outputs))
        return structure, numbers, op.carried, op.summed
    return op.body if isinstance(op, Update) else op


def _no_loops_here() -> TraceError:
    return TraceError("Loops and tapes compile only in float64, for this CPU, without a batch.")


def _check_size(layout: Layout) -> None:
    if layout.size > MAX_NUMBERS:
        raise TraceError(
            f"This program needs {layout.size:,} numbers in memory at once, and the limit is "
            f"{MAX_NUMBERS:,}. Use a smaller batch_size."
        )


def aligned_zeros(size: int, dtype: np.dtype[Any]) -> np.ndarray:
    spare = np.zeros(size + CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % CACHE_LINE // dtype.itemsize :][:size]
