"""The memory in which a running program keeps its tapes, and how its loops are stopped.

A *tape* holds one row of numbers for each turn of a loop. In memory it is two int64, the count of
rows and their width, and then the rows. The program knows it by its address, as a float64. The
number 0 is a tape without rows.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from .codegen.loops import CYCLES_BETWEEN_CHECKS, SIGNAL_FUNCTIONS, TAPE_HEADER, Field, Status

FIRST_BYTES, MOST_BYTES = 2**16, 2**31
GROWTH = 8  # untouched memory costs nothing, and each step costs another run

_raise = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 3)(("PyErr_Restore", ctypes.pythonapi))


class Heap:
    """The tapes of one program. Native code finds its `Field`s at `address`."""

    def __init__(self) -> None:
        self._fields = fields = (ctypes.c_int64 * len(Field))()
        self.address = ctypes.addressof(fields)
        for field, name in SIGNAL_FUNCTIONS.items():
            fields[field] = ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
        fields[Field.FUEL] = CYCLES_BETWEEN_CHECKS
        self._reserve(FIRST_BYTES)

    @property
    def turns(self) -> int:
        return self._fields[Field.TURNS]

    def run(self, program: Callable[[], object]) -> None:
        """Run the program on an empty heap, and again on a larger one for as long as it is full."""
        fields = self._fields
        while True:
            fields[:3] = self._empty
            program()
            if not (status := fields[0]):
                return
            if status == Status.INTERRUPTED:
                _raise(*fields[Field.ERROR_TYPE : Field.ERROR_TRACEBACK + 1])
            if self._bytes >= MOST_BYTES:
                self._reserve(FIRST_BYTES)
                raise MemoryError(
                    f"The loops of this function have recorded {MOST_BYTES / 2**30:g} GB of "
                    "numbers, which is the limit. Check that each loop ends. If they do, run "
                    "fewer turns in one call."
                )
            self._reserve(min(GROWTH * self._bytes, MOST_BYTES))

    def _reserve(self, size: int) -> None:
        # A loop that finds the heap full still writes a header, just past the end.
        self._numbers = np.empty(size // 8 + TAPE_HEADER)
        self._bytes, start = size, self._numbers.ctypes.data
        self._empty: list[Any] = [Status.RUNNING.value, 0, start]  # status, turns and top
        self._fields[Field.END] = start + size


def tape_of(rows: np.ndarray) -> tuple[float, Any]:
    """Make a tape from a 2-D array. Return its number, and an object to keep while it is in use."""
    if rows.ndim != 2:
        raise ValueError(f"A tape is made from a 2-D array, not one of shape {rows.shape}.")
    tape = np.empty(TAPE_HEADER + rows.size)
    tape[:TAPE_HEADER].view(np.int64)[:] = rows.shape
    tape[TAPE_HEADER:] = rows.ravel()
    return float(tape.ctypes.data), tape


def read_tape(number: float, width: int) -> np.ndarray:
    """Copy out the rows of a tape. One that a program made is valid until the next run."""
    if not number:
        return np.empty((0, width))
    count, actual = (ctypes.c_int64 * TAPE_HEADER).from_address(int(number))[:]
    if actual != width:
        raise ValueError(f"The rows of this tape have {actual} numbers, not {width}.")
    rows = np.empty((count, width))
    ctypes.memmove(rows.ctypes.data, int(number) + 8 * TAPE_HEADER, rows.nbytes)
    return rows
