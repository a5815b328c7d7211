"""Stage 8, link: split the program into kernels, and a table that says where each call works.

The table starts with the addresses of the entries of look-up tables. Then come the lists of
addresses for operands that have no steady stride, and what loops need: their own tables, and
places in frames. Last, for each step, there is a kernel's number and its operands' addresses.
"""

from __future__ import annotations

from itertools import chain
from math import prod

import numpy as np

from ..graph import Body
from .blocks import Block, ScalarCode
from .flat import Nodes, as_nodes, ranges
from .frames import FramedKernel
from .kernel import (
    END,
    Access,
    AnyKernel,
    Executable,
    Kernel,
    Nest,
    Samples,
    ScatterKernel,
)
from .layout import Layout, PlacedLoop, PlacedScatter, Places, is_steady
from .split import WORTH_THREADS, Splitter

MANY_KERNELS = 40  # from here on, the small ones are compiled in half the time, to run a bit slower
SMALL_KERNEL = 10_000  # turns of its loops


class _Templates:
    """What each kind of block puts in the table. An entry `~i` stands for its operand i."""

    def __init__(self, templates: list[list[int]], operands: list[int]) -> None:
        self._entries, self._operands = as_nodes([*chain(*templates)]), as_nodes(operands)
        self._lengths = as_nodes(list(map(len, templates)))
        self._starts = np.cumsum(self._lengths) - self._lengths

    def filled(self, blocks: Nodes, addresses: Nodes) -> Nodes:
        lengths, operands = self._lengths[blocks], self._operands[blocks]
        entries = self._entries[ranges(self._starts[blocks], lengths)]
        first_operand, is_open = np.repeat(np.cumsum(operands) - operands, lengths), entries < 0
        entries[is_open] = addresses[first_operand[is_open] + ~entries[is_open]]
        return entries


def link(layout: Layout, *, may_use_threads: bool) -> Executable:
    """List the kernels and their operands. With `may_use_threads`, a large program is parallel."""
    return _Linker(layout, may_use_threads).executable()


class _Linker:
    def __init__(self, layout: Layout, may_use_threads: bool) -> None:
        self._layout = layout
        self.is_parallel = may_use_threads and bool(layout.cost >= WORTH_THREADS)
        self._splitter = Splitter(layout.lanes)
        self._samples = Samples(layout.batch, layout.shared_size, layout.sample_stride)
        self._numbers: dict[AnyKernel, int] = {}
        self._lists: list[Nodes] = []
        self.start = 0  # of the first step
        self._listed(layout.addresses(layout.places[layout.table_entries]))
        self._templates: _Templates | None = None

    def executable(self) -> Executable:
        layout = self._layout
        steps = [
            self._loop(step)
            if isinstance(step, PlacedLoop)
            else self._scatter(step)
            if isinstance(step, PlacedScatter)
            else self._scalars(step)
            for step in layout.steps
        ]
        kernels = list(self._numbers)
        if len(kernels) >= MANY_KERNELS and layout.batch == 1:
            kernels = list(map(_hasty_if_small, kernels))
        table = np.concatenate([*self._lists, *steps, [END]], dtype=np.int32)
        return Executable(kernels, table, self.start, self.is_parallel)

    def _number(self, kernel: AnyKernel) -> int:
        return self._numbers.setdefault(kernel, len(self._numbers))

    def _listed(self, entries: np.ndarray) -> int:
        """Where `entries` will be in the table."""
        self._lists.append(entries.ravel())
        self.start += entries.size
        return self.start - entries.size

    def _loop(self, step: PlacedLoop) -> Nodes:
        found = [_access(self._layout, places) for places in step.operands]
        accesses = tuple(access for access, _ in found)
        starts = [self._listed(at) if access.table_strides else at.item() for access, at in found]
        split = self._splitter.axis(step.nest, accesses, starts) if self.is_parallel else None
        kernel = Kernel(step.nest, accesses, self._samples_for(step.nest.body), split)
        return np.array([self._number(kernel), *starts])

    def _scatter(self, step: PlacedScatter) -> Nodes:
        first, last = self._layout.addresses(step.results[[0, -1]]).tolist()
        is_batched = step.op.over_batch or step.results[0] & 1
        samples = self._samples if is_batched else Samples()
        spacing = (last - first) // (step.op.size - 1) if last > first else 1
        arguments = self._layout.addresses(step.arguments)
        columns, terms = len(arguments), arguments.shape[1] // 2
        column_spacing = int(arguments[1, -1] - arguments[0, -1]) if columns > 1 else 1
        kernel = ScatterKernel(step.op, terms, samples, spacing, columns, column_spacing)
        return np.array([self._number(kernel), *arguments[0], first])

    def _scalars(self, code: ScalarCode) -> Nodes:
        if self._templates is None:
            templates = list(map(self._template, code.kinds))
            self._templates = _Templates(templates, [kind.operands for kind in code.kinds])
        return self._templates.filled(code.blocks, self._layout.addresses(code.operands))

    def _template(self, kind: Block | FramedKernel) -> list[int]:
        if isinstance(kind, Block):
            head = [self._number(self._block(kind))]
        else:
            head = [self._number(kind.kernel), self._layout.frames[kind.frame]]
            if kind.lists is not None:
                head.append(self._listed(kind.lists))
        return [*head, *range(-1, ~kind.operands, -1)]

    def _block(self, block: Block) -> Kernel:
        batch, _, stride = self._samples
        nest = Nest((batch if block.per_sample else 1,), None, block.body)
        accesses = tuple(Access((varies * stride,)) for varies in block.varying)
        return Kernel(nest, accesses, self._samples_for(block.body))

    def _samples_for(self, body: Body) -> Samples:
        return self._samples if any(op == "take_own" for op, *_ in body) else Samples()


def _hasty_if_small(kernel: AnyKernel) -> AnyKernel:
    if isinstance(kernel, Kernel) and prod(kernel.nest.extents) <= SMALL_KERNEL:
        return kernel._replace(is_hasty=True)
    return kernel


def _access(layout: Layout, places: Places) -> tuple[Access, Nodes]:
    """Strides for the axes that have them, and the addresses that they do not account for."""
    addresses = layout.addresses(places)
    strides = [0] * places.ndim
    if (varying := np.count_nonzero(places & 1)) == places.size:
        strides[0] = layout.sample_stride
    elif varying:
        samples = np.arange(layout.batch).reshape(-1, *[1] * (places.ndim - 1))
        addresses = addresses + samples * layout.sample_stride * (places & 1)
    for axis, extent in enumerate(addresses.shape):
        if extent > 1 and is_steady(addresses, axis):
            strides[axis] = int(addresses.take([1], axis).flat[0] - addresses.flat[0])
            addresses = addresses.take([0], axis)
    if addresses.size == 1:
        return Access(tuple(strides)), addresses
    shape = addresses.shape
    table_strides = tuple(prod(shape[i + 1 :]) * (n > 1) for i, n in enumerate(shape))
    return Access(tuple(strides), table_strides), addresses
