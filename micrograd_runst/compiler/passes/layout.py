"""Stage 7, lay out: choose each loop's vector axis, and give every number a place in memory.

The two choices are one: a loop is fast along an axis where its operands lie side by side. So a
number is placed by the first loop that touches it, in the order that suits that loop. What differs
between samples is stored either sample by sample, which suits wide layers, or with the batch
innermost, which suits narrow ones. Both are tried, and the cheaper is kept.

A *place* is 2 * slot + 1 for a number that each sample has, and 2 * slot for a shared one.
An operand's axes are: the batch, the loop's own axes, and the terms of a fold.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import ceil, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from ..graph import Body, Scatter
from .blocks import ScalarCode
from .cost import ONE_LANE, ROW, Motion, Traffic, cheapest_axes, worth_packing
from .flat import Nodes, is_first
from .frames import Frame, FramedKernel
from .kernel import Nest, lists_of
from .lower import Lowered, VectorLoop
from .schedule import Scattering
from .simplify import Simplified

Places: TypeAlias = Nodes

UNPLACED = -2
CACHE_LINE = 64  # bytes
CACHE_SETS = 64
COPY: Body = (("load", 0), ("store", 1, 0))


class PlacedLoop(NamedTuple):
    nest: Nest
    operands: list[Places]


class PlacedScatter(NamedTuple):
    op: Scatter
    arguments: Places  # a row for each column of the table
    results: Places  # of the first column, or the table that it adds to


class Layout:
    def __init__(
        self,
        graph: Simplified,
        lanes: int,
        number_bytes: int,
        batch: int,
        batch_innermost: bool,
    ) -> None:
        self.lanes, self.batch, self.batch_innermost = lanes, batch, batch_innermost
        self.line = CACHE_LINE // number_bytes
        self.steps: list[PlacedLoop | PlacedScatter | ScalarCode] = []  # with places for nodes
        self.cost = 0.0  # in cycles, roughly
        self.places = np.full(len(graph), UNPLACED)
        self.constants: list[tuple[Places, Nodes]] = []
        self.frames: dict[Frame, int] = {}  # where each starts
        self.table_entries = graph.arguments_of(graph.tables)
        self._used = [0, 0]  # slots that are shared, and slots in each sample
        self._graph, self._varies, self._is_constant = graph, graph.varies, graph.is_constant
        self._folds_reading = np.zeros(len(graph), dtype=np.int64)
        self._scratch = np.empty(len(graph), dtype=np.int64)

    def place_all(self, steps: list[Lowered], in_order: Sequence[Nodes], roots: Nodes) -> None:
        """Place every step's operands. Each list of `in_order` is kept contiguous."""
        for nodes in in_order:
            self._place_in_turn(nodes)
        for step in steps:
            if isinstance(step, VectorLoop):
                for operand in step.operands[: lists_of(step.fold)]:
                    self._folds_reading[operand] += 1
        for step in steps:
            if isinstance(step, VectorLoop):
                self._place_loop(step)
            elif isinstance(step, Scattering):
                self._place_scatter(step)
            else:
                self._place_scalars(step)
        self._place_in_turn(np.concatenate([self.table_entries, roots]))
        self._place_frames([step for step in steps if isinstance(step, ScalarCode)])
        del self._graph, self._folds_reading, self._scratch  # a layout outlives them

    @cached_property
    def sample_stride(self) -> int:
        if self.batch_innermost:
            return 1
        lines = ceil(self._used[1] / self.line)
        while lines > CACHE_SETS // 2 and lines % CACHE_SETS not in (13, 25, 39, 51):
            lines += 1  # until neighbouring samples fall far apart in the cache
        return max(lines, 1) * self.line

    @property
    def shared_size(self) -> int:
        return self._padded(self._used[0] + self.line)

    @property
    def size(self) -> int:
        last = int(self.addresses(np.array(2 * self._used[1] + 1)))
        return last + self.batch * self.sample_stride + 8 * self.line  # loops read past their ends

    def addresses(self, places: Places) -> Nodes:
        """Where the places are in memory; for those that each sample has, in the first sample."""
        slots = places >> 1
        spacing = self._padded(self.batch) if self.batch_innermost else 1
        return np.where(places & 1, self.shared_size + slots * spacing, slots)

    def _padded(self, length: int) -> int:
        """Round a row's length up, to align vectors and to spread rows over the cache's sets."""
        if length < self.lanes:
            return length
        length += -length % self.lanes
        return length + self.line if length % (8 * self.line) == 0 else length

    def _allocate(self, shape: tuple[int, ...], innermost: int, varies: int) -> Places:
        moved = [*shape[:innermost], *shape[innermost + 1 :], shape[innermost]]
        length, rows = moved[-1], prod(moved[:-1])
        stride = length if varies and self.batch_innermost else self._padded(length)
        if length >= self.lanes:
            self._used[varies] += -self._used[varies] % self.lanes
        slots = self._used[varies] + stride * np.arange(rows)[:, None] + np.arange(length)
        self._used[varies] += stride * rows
        return np.moveaxis(2 * slots.reshape(moved) + varies, -1, innermost)

    def _place_in_turn(self, nodes: Nodes) -> None:
        """Give the next free places to those of `nodes` that have none yet."""
        nodes = nodes[self.places[nodes] == UNPLACED]
        if not nodes.size:
            return
        nodes = nodes[is_first(nodes, self._scratch)]
        for varies in 0, 1:
            if (some := nodes[self._varies[nodes] == varies]).size:
                self.places[some] = self._allocate(some.shape, 0, varies)
        if (constants := nodes[self._is_constant[nodes]]).size:
            self.constants.append((self.places[constants], constants))

    def _place_frames(self, code: list[ScalarCode]) -> None:
        if not code:
            return
        for kind, calls in zip(
            code[0].kinds, np.bincount(np.concatenate([c.blocks for c in code]))
        ):
            if isinstance(kind, FramedKernel):
                self.cost += int(calls) * kind.frame.cycles
                self.frames[kind.frame] = start = self._used[0] + -self._used[0] % self.line
                self._used[0] = start + kind.frame.size

    def _place_scatter(self, step: Scattering) -> None:
        """Place a scatter's results evenly spaced, and copy any that have a place already."""
        op, columns, terms = step.op, len(step.arguments), step.arguments.shape[1] // 2
        self._place_in_turn(step.arguments.T.ravel())
        arguments = self.places[step.arguments[:, : 2 * terms]]
        if columns > 1 and not self._goes_by_rows(step, arguments[:, terms:]):
            for i in range(columns):
                self._place_scatter(Scattering(op, step.arguments[[i]], step.results[[i]]))
            return
        is_gathered = self.batch_innermost and columns > 1
        each_row = ROW * ceil(columns / self.lanes) + is_gathered * columns * ONE_LANE
        self.cost += self.batch * terms * each_row
        if op.in_place:
            self.steps.append(PlacedScatter(op, arguments, self.places[step.arguments[0, -1:]]))
            return
        nodes, varies = step.results.T.ravel(), int(self._varies[step.results[0, 0]])
        results = self._allocate(nodes.shape, 0, varies)
        self.steps.append(PlacedScatter(op, arguments, results[::columns]))
        is_new, samples = self.places[nodes] == UNPLACED, self.batch if varies else 1
        self.places[nodes[is_new]] = results[is_new]
        if not is_new.all():
            pair = [places[None, ~is_new, None] for places in (results, self.places[nodes])]
            self.steps.append(PlacedLoop(Nest((samples, pair[0].size, 1), None, COPY, 1, 1), pair))
        self.cost += samples * nodes.size / self.lanes

    def _goes_by_rows(self, step: Scattering, numbers: Places) -> bool:
        """Whether a scatter's columns are evenly spaced, both in `numbers` and in its table."""
        is_even = is_steady(numbers, 0) and np.count_nonzero(numbers & 1) in (0, numbers.size)
        return is_even and (not step.op.in_place or self._place_rows(step.arguments[:, -1]))

    def _place_rows(self, columns: Nodes) -> bool:
        """Try to keep each row of a table together. `columns` are its "table" nodes, in turn."""
        if len(set(self._graph.counts[columns].tolist())) > 1:
            return False
        rows = self._graph.rows(columns).T
        if self._varies[rows].any():
            return False
        self._place_in_turn(rows.ravel())
        return bool((np.diff(self.places[rows]) == 2).all())

    def _taking_rows(self, body: Body, operands: list[Nodes], axis: int) -> Body:
        """The body for vectors along `axis`, where look-ups may fetch a row's numbers together."""

        def is_of_rows(table: int, index: int, _size: int) -> bool:
            if body[table][0] != "load" or body[index][0] != "load":
                return False
            tables, indices = operands[body[table][1]], operands[body[index][1]]
            if tables.shape[axis] == 1 or indices.shape[axis] > 1:
                return False
            return all(map(self._place_rows, tables.reshape(-1, tables.shape[axis])))

        return tuple(
            ("take_row" if op == "take" and is_of_rows(*inputs) else op, *inputs)
            for op, *inputs in body
        )

    def _place_scalars(self, code: ScalarCode) -> None:
        nodes = code.operands
        self._place_in_turn(nodes)
        self.steps.append(code._replace(operands=self.places[nodes]))
        varying = int(self._varies[nodes].sum())
        moves = ceil(self.batch / self.lanes) if self.batch_innermost else self.batch
        self.cost += len(nodes) - varying + varying * moves

    def _place_loop(self, loop: VectorLoop) -> None:
        loop = self._unflattened(loop)
        operands = [_without_repeats(operand)[None] for operand in loop.operands]
        for nodes in operands:
            if not self._is_free(nodes):
                self._place_in_turn(nodes.ravel())
        in_batch = loop.per_sample or str(loop.fold).startswith("batch_")
        extents = (self.batch if in_batch else 1, *loop.shape)
        traffic = [self._traffic(nodes) for nodes in operands]
        last = len(extents) - 2  # of the loop's own axes
        bodies = {last: self._taking_rows(loop.body, operands, last)}
        nest, cost = cheapest_axes(Nest(extents, loop.fold, loop.body), traffic, self.lanes, bodies)
        self.cost += cost

        placed = []
        for position, nodes in enumerate(operands):
            is_list = position < lists_of(loop.fold)
            axis = nest.list_axis if is_list else nest.axis
            places = self._place_along(nodes, axis)
            if is_list and worth_packing(nest, traffic[position], axis):
                places = self._packed(places, axis, traffic[position].extents)
            placed.append(places)
        self.steps.append(PlacedLoop(nest, placed))

    def _is_free(self, nodes: Nodes) -> bool:
        """Whether this operand can still be laid out in any order. Constants can be copied."""
        if self._is_constant[nodes].all():
            return nodes.size > 1
        return (
            bool((self.places[nodes] == UNPLACED).all())
            and not self._is_constant[nodes].any()
            and np.count_nonzero(self._varies[nodes]) in (0, nodes.size)
            and bool(is_first(nodes.ravel(), self._scratch).all())
        )

    def _place_along(self, nodes: Nodes, axis: int) -> Places:
        if not self._is_free(nodes):
            self._place_in_turn(nodes.ravel())
            return self.places[nodes]
        if nodes.shape[axis] == 1:  # then the loop does not mind: suit later ones
            axis = int(np.argmax(nodes.shape))
        places = self._allocate(nodes.shape, axis, int(self._varies[nodes.flat[0]]))
        if self._is_constant[nodes.flat[0]]:
            self.constants.append((places, nodes))
        else:
            self.places[nodes] = places
        return places

    def _packed(self, places: Places, axis: int, extents: tuple[int, ...]) -> Places:
        """Add a step that copies a scattered operand to be contiguous along `axis`."""
        varies = int((places & 1).max())
        if (axis == 0) != bool(varies and self.batch_innermost):
            return places
        copy = self._allocate(places.shape, axis, varies)
        self.steps.append(PlacedLoop(Nest(extents, None, COPY, axis, axis), [places, copy]))
        return copy

    def _traffic(self, nodes: Nodes) -> Traffic:
        varies = self._varies[nodes]
        is_free = self._is_free(nodes)
        is_spread_out = self.batch_innermost and varies.any()
        motions = [Motion.STILL]
        if varies.any():
            in_step = self.batch_innermost and varies.all()
            motions = [Motion.CONTIGUOUS if in_step else Motion.STRANDED]
        for axis in range(1, nodes.ndim):
            if nodes.shape[axis] == 1:
                motions.append(Motion.STILL)
            elif is_spread_out:
                motions.append(Motion.STRANDED)
            elif is_free or (np.diff(self.places[nodes], axis=axis) == 2).all():
                motions.append(Motion.CONTIGUOUS)
            else:
                motions.append(Motion.SCATTERED)
        extents = (self.batch if varies.any() else 1, *nodes.shape[1:])
        read_again = is_free and bool(self._folds_reading[nodes.flat[0]] > 1)
        return Traffic(extents, tuple(motions), read_again)

    def _unflattened(self, loop: VectorLoop) -> VectorLoop:
        """Reshape a flat loop to rows and columns, if more operands then have steady strides."""
        if len(loop.shape) != 2:
            return loop
        length, terms = loop.shape
        known = [self.places[nodes[:, 0]] for nodes in loop.operands]
        known = [places for places in known if places.min() != UNPLACED]
        breaks = [np.flatnonzero(np.diff(places, 2)) for places in known]
        widths = {int(at[0]) + 2 for at in breaks if at.size}

        def unsteady(width: int) -> int:
            grids = [places.reshape(-1, width) for places in known]
            return sum(not is_steady(grid, axis) for grid in grids for axis in (0, 1))

        width = min([length, *sorted(w for w in widths if length % w == 0)], key=unsteady)
        if width == length:
            return loop
        operands = [nodes.reshape(-1, width, nodes.shape[-1]) for nodes in loop.operands]
        return loop._replace(operands=operands, shape=(length // width, width, terms))


def is_steady(array: Nodes, axis: int) -> bool:
    """Whether every step along `axis` is the same."""
    if array.shape[axis] == 1:
        return True
    array = array.swapaxes(0, axis)
    steps = array[1:] - array[:-1]
    return not np.count_nonzero(steps - steps.flat[0])


def _without_repeats(nodes: Nodes) -> Nodes:
    """Shrink to length 1 each axis along which nothing changes."""
    for axis in range(nodes.ndim):
        first = nodes.take([0], axis)
        if nodes.shape[axis] > 1 and (nodes == first).all():
            nodes = first
    return nodes
