"""Stage 9, emit: write one kernel as an LLVM function.

Every kernel is the same nest. Outer loops walk over tiles of results. Within a tile, a fold's
inner loop keeps the whole tile in registers; then the body runs on each vector of the tile.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from math import inf, nan, prod
from typing import NamedTuple

from ..graph import TAKES
from ..llvm.addressing import Pointer
from ..llvm.elementary import FUNCTIONS
from ..llvm.instructions import apply, as_float, larger
from ..llvm.ir import INDEX, Function, Register, Type
from ..llvm.machine import Target
from ..passes.cost import FUNCTION, body_cost, cheapest_tile
from ..passes.kernel import Kernel, lists_of
from .operands import Index, Operands, Point, at, in_sample, moved
from .workers import own_part

INTERLEAVED = 4  # independent vectors, to keep the CPU busy while each waits for its last result
FEW_REGISTERS = 8  # a small tile is quick to compile
FEWEST_SAMPLES_TO_PREFETCH = 100  # fewer stay in the nearest cache
FAR_APART = 256  # numbers
SAMPLES_AHEAD = 6

Visit = Callable[[Index, int, list[Register]], list[Register]]


class Piece(NamedTuple):
    """`size` neighbouring results, from `point` on along the vector axis."""

    point: Point
    size: int


def emit_kernel(function: Function, kernel: Kernel, element: str, target: Target) -> None:
    _KernelWriter(function, kernel, element, target)


class _KernelWriter:
    def __init__(self, function: Function, kernel: Kernel, element: str, target: Target) -> None:
        self.function, self.samples, self.split = function, kernel.samples, kernel.split
        self.nest, self.accesses, self.element = kernel.nest, kernel.accesses, element
        self.lanes = target.vector_bytes * 8 // Type(element).bits
        self.memory = Pointer(self.function, element, "%memory")
        self.base_of: Callable[[int], Pointer] = self._fetch_base
        if len(self.nest.extents) > 1:  # a loop fetches them all first; a long block, as it goes
            self.base_of = [*map(self._fetch_base, range(len(self.accesses)))].__getitem__

        nest = self.nest
        self.accumulates = nest.fold is not None
        if self.accumulates:
            self.function.float_flags = " contract"  # so `w - rate * total` is one instruction
            registers = FEW_REGISTERS if kernel.is_hasty else target.registers
            self.tile = cheapest_tile(kernel, self.lanes, registers)
        else:
            self.tile = {nest.axis: self._at_a_time(kernel)}
        axes = sorted(nest.result_axes, key=self._nesting)
        self._tiles(axes, (Index(),) * len(nest.extents), {})

    def _fetch_base(self, operand: int) -> Pointer:
        start = Pointer(self.function, "i32", "%step").plus(operand + 1).load_index()
        is_listed = self.accesses[operand].table_strides
        return (Pointer(self.function, "i32", "%table") if is_listed else self.memory).plus(start)

    def _at_a_time(self, kernel: Kernel) -> int:
        """How many results each turn of a loop without a fold works out."""
        body, axis = self.nest.body, self.nest.axis
        ops, cost = {op for op, *_ in body}, body_cost(body)
        gathers = any(a.moves_along(axis) and not a.is_contiguous(axis) for a in self.accesses)
        if gathers and kernel.is_block:  # filling a vector pays only for a long function
            return 1 if ops.isdisjoint(FUNCTIONS) else self.lanes
        if "take_row" in ops:  # so that a row is found once for several vectors
            return self.lanes * INTERLEAVED
        if kernel.is_hasty or len(body) > 60 or ops & TAKES:
            return self.lanes
        if cost >= FUNCTION:
            return self.lanes * (2 if gathers or cost > 3 * FUNCTION else INTERLEAVED)
        return self.lanes * (1 if gathers else 2)

    def _nesting(self, axis: int) -> tuple[int, bool]:
        """A key that sorts the loops from the outside in, so the largest list is read only once."""
        extents = self.nest.extents
        sizes = [
            prod(extent for other, extent in enumerate(extents) if access.moves_along(other))
            for access in self.accesses[: lists_of(self.nest.fold)]
            if access.moves_along(axis)
        ]
        return -max(sizes, default=0), axis == self.nest.axis

    def _sweep(self, axis: int, step: int, visit: Visit, carried: list[Register]) -> list[Register]:
        """Visit `axis` in whole steps, and then what is left over."""
        steps, rest = divmod(self.nest.extents[axis], step)
        if steps == 1:
            carried = visit(Index(), step, carried)
        elif steps > 1:
            carried = self.function.repeat(
                steps * step, step, lambda i, values: visit(Index(i), step, values), carried
            )
        return visit(Index(None, steps * step), rest, carried) if rest else carried

    def _sweep_own_part(self, axis: int, step: int, visit: Visit) -> None:
        function, extent = self.function, self.nest.extents[axis]
        start, stop = own_part(function, extent, step)
        whole = extent - extent % step
        if whole:
            end = (stop < whole).select(stop, whole)
            function.between(start, end, step, lambda i: visit(Index(i), step, []))
        if whole < extent:
            has_rest = (start <= whole) & (stop > whole)
            function.when(has_rest, lambda: visit(Index(None, whole), extent - whole, []))

    def _tiles(self, axes: Sequence[int], point: Point, counts: dict[int, int]) -> None:
        if not axes:
            return self._tile(point, counts)

        def visit(index: Index, count: int, _: list[Register]) -> list[Register]:
            self._tiles(axes[1:], at(point, axes[0], index), counts | {axes[0]: count})
            return []

        step = self.tile.get(axes[0], 1)
        if axes[0] == self.split:
            self._sweep_own_part(axes[0], step, visit)
        else:
            self._sweep(axes[0], step, visit, [])

    def _tile(self, corner: Point, counts: dict[int, int]) -> None:
        axis, count = self.nest.axis, counts[self.nest.axis]
        if not self.accumulates:
            return self._body(self._operands(), Piece(corner, count), None)
        rows = [corner]
        for other in counts.keys() - {axis}:
            rows = [moved(row, other, i) for row in rows for i in range(counts[other])]
        step = self.lanes if self.nest.list_axis == axis else 1
        grid = [
            [Piece(moved(row, axis, i), min(step, count - i)) for i in range(0, count, step)]
            for row in rows
        ]
        # Along the shorter side first: its operands then stay in registers.
        lines = grid if len(grid[0]) <= len(grid) else zip(*grid)
        pieces = [piece for line in lines for piece in line]
        totals = dict(zip(pieces, self._fold(pieces)))
        operands = self._operands()
        for row in grid:
            if self.nest.list_axis == axis:
                for piece in row:
                    self._body(operands, piece, totals[piece])
            else:
                total = self._across_lanes([totals[piece] for piece in row])
                self._body(operands, Piece(row[0].point, count), total)

    def _operands(self) -> Operands:
        return Operands(self.accesses, self.base_of, self.memory)

    def _fold(self, pieces: list[Piece]) -> list[Register]:
        """Write the inner loops, and give an accumulator for each piece."""
        nest, axis = self.nest, self.nest.list_axis
        lanes = self.lanes
        if axis == nest.axis:
            lanes = min(lanes, _power_of_two(nest.extents[axis]))
        elif nest.extents[axis] >= 4 * INTERLEAVED * lanes:
            lanes *= max(1, INTERLEAVED // _power_of_two(len(pieces)))
        type = Type(self.element, lanes)
        nothing = self.function.constant(type, -inf if nest.fold == "largest" else 0.0)

        def add_terms(term: dict[int, Index], count: int, totals: list[Register]) -> list[Register]:
            operands = self._operands()
            self._prefetch(operands, term, pieces)
            results = []
            for (point, piece_count), total in zip(pieces, totals):
                point = tuple(term.get(a, index) for a, index in enumerate(point))
                wanted = piece_count if axis == nest.axis else count
                factors = [
                    operands.load(i, point, axis, wanted, lanes) for i in range(lists_of(nest.fold))
                ]
                if axis != nest.axis and count < lanes:  # past the end of the list
                    keep = [lane + lanes * (lane >= count) for lane in range(lanes)]
                    factors = [factor.shuffle(keep, nothing) for factor in factors]
                is_dot = len(factors) == 2
                results.append(
                    factors[0].fma(factors[1], total) if is_dot else self._merge(total, factors[0])
                )
            return results

        def over(
            axes: Sequence[int], term: dict[int, Index], count: int, totals: list[Register]
        ) -> list[Register]:
            if not axes:
                return add_terms(term, count, totals)
            return self._sweep(
                axes[0],
                lanes if axes[0] == axis else 1,
                lambda index, n, carried: over(axes[1:], term | {axes[0]: index}, n, carried),
                totals,
            )

        innermost_last = sorted(nest.folded_axes, key=lambda folded: folded == axis)
        return over(innermost_last, {}, 1, [nothing] * len(pieces))

    def _prefetch(self, operands: Operands, term: dict[int, Index], pieces: list[Piece]) -> None:
        """In a sum over a large batch, ask for a later sample's numbers before they are needed.

        The CPU does not foresee these reads, as each sample lies far from the one before.
        """
        if 0 not in term or self.nest.extents[0] < FEWEST_SAMPLES_TO_PREFETCH:
            return
        for i, access in enumerate(self.accesses[: lists_of(self.nest.fold)]):
            if access.strides[0] >= FAR_APART and not access.table_strides:
                ends = (
                    [pieces[0], pieces[-1]] if access.moves_along(self.nest.axis) else pieces[-1:]
                )
                for piece in ends:
                    point = tuple(term.get(a, index) for a, index in enumerate(piece.point))
                    operands.pointer(i, moved(point, 0, SAMPLES_AHEAD)).prefetch()

    def _merge(self, a: Register, b: Register) -> Register:
        return larger(a, b) if self.nest.fold == "largest" else a + b

    def _across_lanes(self, vectors: list[Register]) -> Register:
        """One vector whose lane i is the total of `vectors[i]`, by merging them in pairs."""
        wanted, lanes = _power_of_two(len(vectors)), vectors[0].type.lanes
        vectors = vectors + vectors[-1:] * (wanted - len(vectors))
        run = 1  # how many neighbouring lanes already belong to different vectors
        while len(vectors) > 1:
            starts = product(range(0, lanes, 2 * run), (0, lanes), range(run))
            even = [start + side + i for start, side, i in starts]
            odd = [lane + run for lane in even]
            pairs = zip(vectors[::2], vectors[1::2])
            vectors = [self._merge(a.shuffle(even, b), a.shuffle(odd, b)) for a, b in pairs]
            run *= 2
        total = vectors[0]
        while (half := total.type.lanes // 2) >= wanted:
            total = self._merge(total.shuffle(range(half)), total.shuffle(range(half, 2 * half)))
        return total

    def _body(self, operands: Operands, piece: Piece, folded: Register | None) -> None:
        (point, count), axis = piece, self.nest.axis
        lanes = folded.type.lanes if folded else _power_of_two(count)
        values: dict[int, Register] = {}
        for position, (op, *inputs) in enumerate(self.nest.body):
            if op == "load":
                values[position] = operands.load(inputs[0], point, axis, count, lanes)
            elif op == "store":
                number = as_float(values[inputs[1]], self.element)
                operands.store(inputs[0], point, axis, count, number)
            elif op == "fold":
                assert folded
                values[position] = folded
            elif op in TAKES:
                arguments = [as_float(values[i], self.element) for i in inputs]
                values[position] = (
                    self._take_row(*arguments)
                    if op == "take_row"
                    else self._take(piece, op == "take_own", *arguments)
                )
            else:
                values[position] = apply(op, [values[i] for i in inputs], self.element)

    def _take(
        self, piece: Piece, is_own: bool, listed_at: Register, index: Register, size: Register
    ) -> Register:
        """The entry whose address is at `listed_at + index` in the table, or NaN if none is."""
        in_range = (index >= 0.0) & (index < size)
        positions = (listed_at + in_range.select(index, 0.0)).convert("fptosi", "i32")
        table, found = Pointer(self.function, "i32", "%table"), []
        for lane in range(piece.size):
            address = table.plus(positions.lane(lane).convert("zext", "i64")).load_index()
            if is_own:
                counter, offset = moved(piece.point, self.nest.axis, lane)[0]
                sample = counter + offset if counter else self.function.constant(INDEX, offset)
                address = in_sample(address, sample, self.samples)
            found.append(self.memory.plus(address).load())
        found += found[-1:] * (index.type.lanes - len(found))
        return in_range.select(self.function.vector(found), nan)

    def _take_row(self, listed_at: Register, index: Register, size: Register) -> Register:
        """`_take` where all lanes have one index, and their entries lie side by side."""
        lanes, (listed_at, index, size) = (
            index.type.lanes,
            (x.lane(0) for x in (listed_at, index, size)),
        )
        in_range = (index >= 0.0) & (index < size)
        position = (listed_at + in_range.select(index, 0.0)).convert("fptosi", "i64")
        address = Pointer(self.function, "i32", "%table").plus(position).load_index()
        return in_range.select(self.memory.plus(address).load(lanes), nan)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
