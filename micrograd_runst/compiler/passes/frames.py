"""Describe the kernels that work in a *frame*, a stretch of the program's memory of their own.

A `Loop` keeps its body's numbers there, and a `Row` the zeros that stand for a missing row.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .flat import Nodes, as_nodes
from .kernel import LoopKernel, RowKernel


@dataclass(frozen=True, eq=False)
class Frame:
    """The memory that a loop or a row needs, and what is in it before the first run."""

    size: int
    cycles: float  # for one turn or one row, roughly
    constants: tuple[Nodes, np.ndarray] = (as_nodes([]), np.zeros(0))  # addresses and numbers
    heap_slots: Nodes = field(default_factory=lambda: as_nodes([]))  # for the heap's address


@dataclass(frozen=True, eq=False)
class FramedKernel:
    """The kernel for a `Loop` or a `Row`, with its frame."""

    kernel: LoopKernel | RowKernel
    frame: Frame
    lists: Nodes | None = None  # a loop's lists of addresses, for the program's table

    @property
    def operands(self) -> int:
        """How many numbers go in or come out. The frame and the lists do not count."""
        return self.kernel.operands - (1 if self.lists is None else 2)


class Calls(NamedTuple):
    """All the nodes that run one framed kernel."""

    framed: FramedKernel
    nodes: Nodes
    operands: Nodes  # a row for each node
