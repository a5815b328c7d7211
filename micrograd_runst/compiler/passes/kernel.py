"""A kernel: a nest of loops, described fully enough to compile, but with no addresses.

Steps that differ only in where their operands are share one kernel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..graph import BATCH_FOLDS, DOTS, Body, Scatter

END = -1  # of a table's steps
LINE = 8  # float64 in a cache line
HEAP_SLOT = 2  # among a loop's own numbers, after the count of turns and the tape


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
    """Its operands are the indices, the numbers to add there, and the first result or the table.

    It does the same for each of `columns`, whose results lie side by side.
    """

    op: Scatter
    terms: int
    samples: Samples
    spacing: int  # between the results of one column
    columns: int
    column_spacing: int  # between the numbers of neighbouring columns

    @property
    def operands(self) -> int:
        return 2 * self.terms + 1


class RowKernel(NamedTuple):
    """Reads a row of a tape. Its operands are a frame of zeros, the tape, the index and results."""

    width: int
    columns: tuple[int, ...]  # those that are wanted

    @property
    def operands(self) -> int:
        return 3 + len(self.columns)


class Moves(NamedTuple):
    """`count` pairs of a source and a target in a loop's lists, each of `length` numbers."""

    listed_at: int
    count: int  # type: ignore[assignment]
    length: int


InlinedSteps: TypeAlias = tuple[tuple[Kernel | RowKernel, tuple[int, ...]], ...]  # with operands


class InlinedTurn(NamedTuple):
    """A turn whose few steps are written into the loop. All addresses are in the loop's frame."""

    steps: InlinedSteps
    carried: tuple[tuple[int, int], ...]  # each with its next value; the condition is first
    sums: tuple[tuple[int, int], ...]  # each total with its term
    row: tuple[int, ...]


class CalledTurn(NamedTuple):
    """A turn that calls the body, and then moves its outputs to where they belong."""

    body: Executable
    table: int  # where the body's table is in the loop's lists
    condition: int
    row: tuple[Moves, ...]
    sums: Moves
    carried: tuple[Moves, ...]


class LoopKernel(NamedTuple):
    """Runs a `Loop`. Its operands are its frame, its lists, the arguments and the results.

    The lists are in the table. They begin with the addresses that the arguments and the results
    have in the frame. So loops with equal bodies have equal kernels.
    """

    arguments: int
    results: int
    totals: int  # how many of the last results are totals, which start from zero
    own: int  # where the loop's own numbers are in the frame
    width: int | None  # of a row, or None if the tape is not stored
    cycles: int  # for one turn, roughly
    turn: InlinedTurn | CalledTurn

    @property
    def operands(self) -> int:
        return 2 + self.arguments + self.results


AnyKernel: TypeAlias = Kernel | ScatterKernel | LoopKernel | RowKernel


@dataclass(frozen=True, eq=False)
class Executable:
    """A linked program: its kernels, and a table that says which to call on which addresses.

    From `start` on, the table holds the *steps*: each is a kernel's number and then the addresses
    of its operands. Before that come lists of addresses that the steps refer to.
    """

    kernels: list[AnyKernel]
    table: NDArray[np.int32]
    start: int
    is_parallel: bool  # whether several threads work on it together

    def steps(self) -> Iterator[tuple[AnyKernel, list[int]]]:
        """Yield the kernel and the operands of each step."""
        table = iter(self.table[self.start :].tolist())
        while (number := next(table)) != END:
            yield self.kernels[number], list(islice(table, self.kernels[number].operands))


def called_body(kernel: AnyKernel) -> Executable | None:
    """The program that this kernel calls on each turn, if it is a loop that calls one."""
    if isinstance(kernel, LoopKernel) and isinstance(kernel.turn, CalledTurn):
        return kernel.turn.body
    return None
