"""A rough model of the CPU, in cycles, for choosing vector axes and register tiles.

A loop works on a vector of neighbouring numbers along one of its axes. A fold, such as a matrix
product, works out a small rectangle of results at once, its tile, which stays in registers.
"""

from __future__ import annotations

from enum import Enum, auto
from itertools import product
from math import ceil, prod
from typing import NamedTuple

from ..graph import TAKES, Body
from ..llvm.elementary import FUNCTIONS
from .kernel import Kernel, Nest, lists_of

OPERATION = 0.5  # two vector loads or multiply-adds start in each cycle
FUNCTION = 16.0
MULTIPLY_ADD_LATENCY = 5.0
ONE_LANE = 1.0  # to move one number in or out of a vector
ACROSS_LANES = 3.0  # to add up a vector's lanes
VECTOR_WAIT, NUMBER_WAIT = 0.25, 0.15  # for the cache, on average, when a fold loads one
TILE_OVERHEAD = 12.0
ROW = 4.0  # to find a row of a table, and to fetch or add a vector of it
FEWEST_READS_TO_PACK = 3
SLOW = TAKES.union(FUNCTIONS)
_COSTS = dict.fromkeys(SLOW, FUNCTION) | {"take_row": ROW}


class Motion(Enum):
    """How an operand's address changes along an axis."""

    STILL = auto()
    CONTIGUOUS = auto()
    SCATTERED = auto()
    STRANDED = auto()  # scattered, and no copy could be laid out better


class Traffic(NamedTuple):
    """How a loop goes through one operand: its size, and its motion, along each axis."""

    extents: tuple[int, ...]
    motions: tuple[Motion, ...]
    read_again: bool  # not placed yet, and another fold will read it: likely as the transpose


def body_cost(body: Body) -> float:
    return sum(_COSTS.get(instruction[0], OPERATION) for instruction in body)


def worth_packing(nest: Nest, operand: Traffic, axis: int) -> bool:
    """Whether an operand is read often enough to repay a copy that is contiguous along `axis`."""
    reads = prod(nest.extents) / prod(operand.extents)
    is_scattered = operand.motions[axis] is Motion.SCATTERED
    return is_scattered and reads >= FEWEST_READS_TO_PACK


def cheapest_axes(
    nest: Nest, operands: list[Traffic], lanes: int, bodies: dict[int, Body]
) -> tuple[Nest, float]:
    """The nest with its best vector axes, and its cost. An axis may have a body of its own."""
    choices = [
        nest._replace(axis=axis, list_axis=list_axis, body=bodies.get(axis, nest.body))
        for axis in reversed(nest.result_axes)
        for list_axis in (axis, *nest.folded_axes)
    ]
    return min(((c, _nest_cost(c, operands, lanes)) for c in choices), key=lambda pair: pair[1])


def _nest_cost(nest: Nest, operands: list[Traffic], lanes: int) -> float:
    def vectors(count: int, axis: int) -> float:
        return count / nest.extents[axis] * ceil(nest.extents[axis] / lanes)

    def is_gathered(operand: Traffic, axis: int) -> bool:
        return operand.motions[axis] in (Motion.SCATTERED, Motion.STRANDED)

    terms = prod(nest.extents)
    results = prod(nest.extents[axis] for axis in nest.result_axes)
    lists = lists_of(nest.fold)
    cost = vectors(results, nest.axis) * body_cost(nest.body)
    cost += sum(results * ONE_LANE for each in operands[lists:] if is_gathered(each, nest.axis))
    if lists:
        axis = nest.list_axis
        if results == 1 and axis == nest.axis:  # each term would wait for the one before
            cost += terms * MULTIPLY_ADD_LATENCY
        cost += vectors(terms, axis) * OPERATION + (axis != nest.axis) * results * ACROSS_LANES
        for each in operands[:lists]:
            if is_gathered(each, axis):
                cost += ONE_LANE * (
                    prod(each.extents) if worth_packing(nest, each, axis) else terms
                )
            if each.read_again and axis == nest.axis and each.motions[axis] is Motion.CONTIGUOUS:
                cost += terms / nest.extents[axis] * ACROSS_LANES
    return cost


def cheapest_tile(kernel: Kernel, lanes: int, registers: int) -> dict[int, int]:
    """How many results a fold keeps in registers at once, along each of up to two axes.

    In a tile of r by c accumulators, r + c loads feed r * c multiply-adds. Of two tiles that keep
    the CPU equally busy, the squarer one asks less of the cache.
    """
    nest = kernel.nest
    lists = kernel.accesses[: lists_of(nest.fold)]
    others = [axis for axis in nest.result_axes if axis != nest.axis]
    row_axis = max(others, key=lambda axis: nest.extents[axis], default=None)
    per_register = lanes if nest.list_axis == nest.axis else 1
    height = 1 if row_axis is None else nest.extents[row_axis]
    width = ceil(nest.extents[nest.axis] / per_register)
    steps = prod(nest.extents[axis] for axis in nest.folded_axes) * per_register / lanes

    def tile_cost(rows: int, columns: int) -> float:
        loads = [
            (rows if row_axis is not None and access.moves_along(row_axis) else 1)
            * (columns if access.moves_along(nest.axis) else 1)
            for access in lists
        ]
        each_step = max(max(rows * columns, 1.2 * sum(loads)) * OPERATION, MULTIPLY_ADD_LATENCY)
        for count, access in zip(loads, lists):
            each_step += count * (
                VECTOR_WAIT if access.moves_along(nest.list_axis) else NUMBER_WAIT
            )
        adding_up = 0 if per_register > 1 else rows * ACROSS_LANES * (lanes.bit_length() - 1)
        return steps * each_step + adding_up + TILE_OVERHEAD

    def total_cost(tile: tuple[int, int]) -> float:
        pieces = [
            [(extent // size, size), (extent % size > 0, extent % size)]
            for extent, size in zip((height, width), tile)
        ]
        return sum(m * n * tile_cost(r, c) for (m, r), (n, c) in product(*pieces))

    widths = (
        range(1, registers // 2 + 1) if per_register > 1 else [1, 2, 4, 8][: lanes.bit_length()]
    )
    tiles = [
        (rows, columns)
        for rows in range(1, min(height, registers // 2) + 1)
        for columns in widths
        if rows * columns + min(rows, columns) + 1 <= registers and columns < 2 * width
    ]
    rows, columns = min(tiles, key=total_cost)
    return {nest.axis: columns * per_register} | ({} if row_axis is None else {row_axis: rows})
