"""IR for reading and writing a kernel's operands, a vector at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ..llvm.addressing import Pointer
from ..llvm.ir import Register
from ..passes.kernel import Access, Samples


class Index(NamedTuple):
    """A loop's counter, if there is a loop, plus a number known now."""

    counter: Register | None = None
    offset: int = 0


Point: TypeAlias = tuple[Index, ...]  # one index for each axis


def moved(point: Point, axis: int, by: int) -> Point:
    return at(point, axis, Index(point[axis].counter, point[axis].offset + by))


def at(point: Point, axis: int, index: Index) -> Point:
    return (*point[:axis], index, *point[axis + 1 :])


def in_sample(address: Register, sample: Register, samples: Samples) -> Register:
    """The address that `sample` has for a number, which may be one that all samples share."""
    if samples.count == 1:
        return address
    return (address >= samples.start).select(address + sample * samples.stride, address)


class Operands:
    """A kernel's view of its operands within one stretch of straight-line code.

    It remembers what it has loaded. That alone makes a matrix product reuse its registers.
    """

    def __init__(
        self, accesses: Sequence[Access], base_of: Callable[[int], Pointer], memory: Pointer
    ) -> None:
        self.accesses, self.base_of, self.memory = accesses, base_of, memory
        self._loaded: dict[object, Register] = {}
        self._pointers: dict[object, Pointer] = {}

    def load(self, operand: int, point: Point, axis: int, count: int, lanes: int) -> Register:
        """A vector of `lanes`, of which the first `count` matter: the rest hold anything."""
        access = self.accesses[operand]
        relevant = tuple(index for a, index in enumerate(point) if access.moves_along(a))
        key = operand, relevant, lanes
        if key not in self._loaded:
            if not access.moves_along(axis):
                value = self.pointer(operand, point).load().spread(lanes)
            elif access.is_contiguous(axis):
                value = self.pointer(operand, point).load(lanes)
            else:
                each = [self.pointer(operand, moved(point, axis, i)).load() for i in range(count)]
                value = self.memory.function.vector(each + each[-1:] * (lanes - count))
            self._loaded[key] = value
        return self._loaded[key]

    def store(self, operand: int, point: Point, axis: int, count: int, value: Register) -> None:
        if self.accesses[operand].is_contiguous(axis):
            exact = value if count == value.type.lanes else value.shuffle(range(count))
            self.pointer(operand, point).store(exact)
        else:
            for lane in range(count):
                self.pointer(operand, moved(point, axis, lane)).store(value.lane(lane))

    def pointer(self, operand: int, point: Point) -> Pointer:
        strides, table_strides = self.accesses[operand]
        base = self.base_of(operand)
        if table_strides:
            entry = self._offset(base, table_strides, point)
            if entry not in self._pointers:
                self._pointers[entry] = self.memory.plus(entry.load_index())
            base = self._pointers[entry]
        return self._offset(base, strides, point)

    def _offset(self, base: Pointer, strides: tuple[int, ...], point: Point) -> Pointer:
        steps = tuple((i.counter, s) for i, s in zip(point, strides) if s and i.counter is not None)
        if (base, steps) not in self._pointers:
            pointer = base
            for counter, stride in steps:
                pointer = pointer.plus(counter if stride == 1 else counter * stride)
            self._pointers[base, steps] = pointer
        return self._pointers[base, steps].plus(sum(i.offset * s for i, s in zip(point, strides)))
