"""A kernel: a nest of loops, described fully enough to compile, but with no addresses.

Steps that differ only in where their operands are share one kernel.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..graph import BATCH_FOLDS, DOTS, Body, Scatter

if TYPE_CHECKING:
    from .link import Linked


def lists_of(fold: str | None) -> int:
    """How many of the first operands the fold runs over."""
    return 0 if fold is None else 2 if fold in DOTS else 1


class Nest(NamedTuple):
    extents: tuple[int, ...]  # the batch first, and a fold's terms last
    fold: str | None
    body: Body
    axis: int = 0  # the body's vectors run along this axis
    list_axis: int = 0  # the fold's vectors run along this one: `axis`, or a folded one

    @property
    def folded_axes(self) -> tuple[int, ...]:
        terms = len(self.extents) - 1
        return () if self.fold is None else (0, terms) if self.fold in BATCH_FOLDS else (terms,)

    @property
    def result_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.extents)) if axis not in self.folded_axes)


class Access(NamedTuple):
    """An operand is at `base + strides . index`, plus `table[table_strides . index]` if any."""

    strides: tuple[int, ...]
    table_strides: tuple[int, ...] | None = None

    def moves_along(self, axis: int) -> bool:
        return bool(self.strides[axis] or (self.table_strides and self.table_strides[axis]))

    def is_contiguous(self, axis: int) -> bool:
        return self.strides[axis] == 1


class Samples(NamedTuple):
    """For code that learns its addresses as it runs: those from `start` on are in sample 0."""

    count: int = 1  # type: ignore[assignment]
    start: int = 0
    stride: int = 0


class Kernel(NamedTuple):
    nest: Nest
    accesses: tuple[Access, ...]
    samples: Samples = Samples()
    split: int | None = None  # the axis along which threads share it
    is_hasty: bool = False  # whether LLVM is to save its own time, and not the kernel's

    @property
    def operands(self) -> int:
        return len(self.accesses)

    @property
    def is_block(self) -> bool:
        """Whether it is scalar code, whose only loop is over the batch."""
        return len(self.nest.extents) == 1


class ScatterKernel(NamedTuple):
    """Its operands are the indices, the numbers to add there, and the first result or the table."""

    op: Scatter
    terms: int
    samples: Samples
    spacing: int  # between results

    @property
    def operands(self) -> int:
        return 2 * self.terms + 1


class Copy(NamedTuple):
    """Between the next `count` operands, and the addresses in the table from `listed_at` on."""

    count: int  # type: ignore[assignment]
    listed_at: int
    samples: int
    stride: int
    frame_stride: int


class CallKernel(NamedTuple):
    callee: Linked
    frame: int  # where the callee's memory starts,
    table: int  # and its table
    going_in: tuple[Copy, ...]
    coming_out: tuple[Copy, ...]

    @property
    def operands(self) -> int:
        return sum(copy.count for copy in self.going_in + self.coming_out)


AnyKernel: TypeAlias = Kernel | ScatterKernel | CallKernel
