"""Stage 8, link: split the program into kernels, and a table that says where each call works.

The table holds, for each step, a kernel's number and its operands' addresses, and then END.
After that come the lists of addresses for operands that have no steady stride.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .kernel import Access, Kernel, Nest
from .layout import Layout, PlacedLoop, Places, is_steady
from .lower import Block
from .schedule import Nodes

END = -1


class Linked(NamedTuple):
    kernels: list[Kernel]
    calls: list[int]  # the kernel of each step
    table: NDArray[np.int32]


def link(layout: Layout) -> Linked:
    numbers: dict[Kernel, int] = {}
    block_numbers: dict[int, int] = {}
    calls: list[int] = []
    table: list[int] = []
    lookups: list[tuple[int, Nodes]] = []  # where in the table each one's position is to be noted
    for step in layout.steps:
        if isinstance(step, PlacedLoop):
            found = [_access(layout, places) for places in step.operands]
            kernel = Kernel(step.nest, tuple(access for access, _ in found))
            calls.append(numbers.setdefault(kernel, len(numbers)))
            table.append(calls[-1])
            for access, addresses in found:
                if access.table_strides:
                    lookups.append((len(table), addresses.ravel()))
                table.append(int(addresses.flat[0]))
            continue
        operands, start = layout.addresses(step.operands).tolist(), 0
        for block in step.blocks:
            if id(block) not in block_numbers:  # equal blocks are one object
                kernel = _block_kernel(layout, block)
                block_numbers[id(block)] = numbers.setdefault(kernel, len(numbers))
            calls.append(block_numbers[id(block)])
            table.append(calls[-1])
            table += operands[start : (start := start + len(block.varying))]

    table.append(END)
    position = len(table)
    for entry, addresses in lookups:
        table[entry] = position
        position += addresses.size
    whole = np.concatenate([table, *(addresses for _, addresses in lookups)], dtype=np.int32)
    return Linked(list(numbers), calls, whole)


def _access(layout: Layout, places: Places) -> tuple[Access, Nodes]:
    """Strides for the axes that have them, and the addresses that they do not account for."""
    addresses = layout.addresses(places)
    strides = [0] * places.ndim
    if (places & 1).all():
        strides[0] = layout.sample_stride
    elif (places & 1).any():
        samples = np.arange(layout.batch).reshape(-1, *[1] * (places.ndim - 1))
        addresses = addresses + samples * layout.sample_stride * (places & 1)
    for axis, extent in enumerate(addresses.shape):
        if extent > 1 and is_steady(addresses, axis):
            strides[axis] = int(np.diff(addresses, axis=axis).flat[0])
            addresses = addresses.take([0], axis)
    if addresses.size == 1:
        return Access(tuple(strides)), addresses
    shape = addresses.shape
    table_strides = tuple(int(np.prod(shape[i + 1 :])) * (n > 1) for i, n in enumerate(shape))
    return Access(tuple(strides), table_strides), addresses


def _block_kernel(layout: Layout, block: Block) -> Kernel:
    nest = Nest((layout.batch if any(block.varying) else 1,), None, block.body)
    return Kernel(nest, tuple(Access((varies * layout.sample_stride,)) for varies in block.varying))
