"""Choose the loops that threads share, and the axis along which to cut each.

Each result is still worked out by one thread, in the same way, so no bit depends on the cut.
Moving numbers between cores is slow, so an array that has been cut once is cut the same way again.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from .kernel import Access, Nest

WORTH_THREADS = 120_000  # cycles in a training step
SMALLEST_PARALLEL_LOOP = 4096  # turns
SMALLEST_PARALLEL_FOLD = 32_768
SHORTEST_CUT = 16  # turns along the axis, or four vectors


class Splitter:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._cuts: dict[int, int] = {}  # from where an array starts, to the stride that was cut

    def axis(self, nest: Nest, accesses: Sequence[Access], starts: Sequence[int]) -> int | None:
        axes = [
            axis
            for axis in nest.result_axes
            if nest.extents[axis] >= (4 * self._lanes if axis == nest.axis else SHORTEST_CUT)
        ]
        smallest = SMALLEST_PARALLEL_FOLD if nest.fold else SMALLEST_PARALLEL_LOOP
        if not axes or prod(nest.extents) < smallest:
            return None

        def traffic(axis: int) -> float:
            """How many numbers go to another core: an array that is not cut goes to all."""
            total = 0.0
            for access, start in zip(accesses, starts):
                size = prod(n for a, n in enumerate(nest.extents) if access.moves_along(a))
                stride = access.strides[axis]
                total += size * (self._cuts.get(start, stride) != stride or not stride)
            return total

        best = min(axes, key=traffic)
        for access, start in zip(accesses, starts):
            if access.strides[best] and not access.table_strides:
                self._cuts.setdefault(start, access.strides[best])
        return best
