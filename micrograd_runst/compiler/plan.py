"""Run the passes in turn, for any target. A plan is LLVM IR, its table, and a layout of memory."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from .graph import Graph, TraceError
from .llvm import machine
from .llvm.driver import Feed, emit_run, emit_run_rows
from .llvm.emit import emit_kernel
from .passes.balance import balance
from .passes.group import find_groups
from .passes.inline import inline
from .passes.layout import CACHE_LINE, Layout
from .passes.link import link
from .passes.listing import listing
from .passes.lower import lower
from .passes.schedule import Nodes, schedule
from .passes.simplify import simplify

MAX_NUMBERS = 2**29  # in a program's memory; addresses are 32 bits wide
CYCLES_A_SAMPLE = 20  # to copy a row in and out


class Plan:
    """How to compute `roots` on `target`.

    `in_order` lists runs of nodes that are to be contiguous. With a `batch`, there are two: a
    sample's inputs (its share of the batch last) and its outputs, and `run_rows` feeds them.
    """

    def __init__(
        self,
        graph: Graph,
        roots: Sequence[int],
        dtype: np.dtype[Any],
        target: machine.Target,
        *,
        in_order: Sequence[Sequence[int]] = (),
        batch: int | None = None,
    ) -> None:
        roots = [*roots, *chain(*in_order)]
        graph, inlined = inline(graph)
        simple, moved = simplify(graph, [inlined[root] for root in roots])
        moved = [moved[node] for node in inlined]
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
        self.layout = layout = min(layouts, key=lambda layout: layout.cost)
        _check_size(layout)
        self.linked = linked = link(layout)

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
        self.text = machine.module_text(functions)
        self.dtype, self.batch = dtype, samples
        self.cycles = layout.cost + CYCLES_A_SAMPLE * samples  # for one run, roughly

    def new_memory(self) -> np.ndarray:
        """With the constants in place."""
        memory = aligned_zeros(self.layout.size, self.dtype)
        with np.errstate(over="ignore"):
            for places, values in self.layout.constants:
                memory[self.layout.addresses(places)] = values
        return memory

    def addresses(self, nodes: Sequence[int] | Nodes) -> Nodes:
        """Where the traced nodes are in `memory`; negative for an input that nothing reads."""
        moved = self._moved[np.asarray(nodes, dtype=np.int64)]
        return np.where(moved < 0, -1, self.layout.addresses(self.layout.places[moved]))

    def span(self, run: Sequence[int]) -> range:
        """The addresses of one of the runs that were to be kept in order."""
        first, *others = self.addresses(run[:2]).tolist() or [0]
        step = others[0] - first if others else 1
        return range(first, first + step * len(run), step)

    def listing(self) -> str:
        constants: dict[int, float] = {}
        for places, values in self.layout.constants:
            constants.update(zip(self.layout.addresses(places).ravel().tolist(), values.flat))
        return listing(self.linked, constants)


def _check_size(layout: Layout) -> None:
    if layout.size > MAX_NUMBERS:
        raise TraceError(
            f"This program needs {layout.size:,} numbers in memory at once, and the limit is "
            f"{MAX_NUMBERS:,}. Use a smaller batch_size."
        )


def aligned_zeros(size: int, dtype: np.dtype[Any]) -> np.ndarray:
    spare = np.zeros(size + CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % CACHE_LINE // dtype.itemsize :][:size]
