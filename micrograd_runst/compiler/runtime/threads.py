"""Run a batched program over a table of samples, in pieces short enough to answer Ctrl-C."""

from __future__ import annotations

import os
from collections import deque
from threading import Thread

import numpy as np

from ..plan import aligned_zeros
from ..program import Program

CORES = os.cpu_count() or 1
LONGEST_PIECE = 5e7  # cycles
WORTH_A_THREAD = 6e5  # cycles
PIECES_A_THREAD = 3  # so that a thread which starts late does not hold up the rest


def run_in_order(
    program: Program, data: np.ndarray, order: np.ndarray, results: np.ndarray
) -> None:
    """One batch after another. The arrays are contiguous, and `order` is row numbers, as int64."""
    length = _rows_in(LONGEST_PIECE, program)
    for start in range(0, len(order), length):
        program.run_rows(program.memory, data, order[start : start + length], results[start:])


def run_side_by_side(program: Program, data: np.ndarray, outputs: int) -> np.ndarray:
    """The results for all rows, on several cores. For a program that updates nothing."""
    order = np.arange(len(data), dtype=np.int64)
    results = np.empty((len(data), outputs), data.dtype)
    cycles = program.cycles * len(data) / program.batch
    threads = min(int(cycles / WORTH_A_THREAD), CORES)
    if threads <= 1:
        run_in_order(program, data, order, results)
        return results

    length = _rows_in(min(LONGEST_PIECE, cycles / threads / PIECES_A_THREAD), program)
    starts = iter(range(0, len(data), length))  # shared: each thread takes the next piece

    def work(memory: np.ndarray) -> None:
        for start in starts:
            program.run_rows(memory, data, order[start : start + length], results[start:])

    helpers = [Thread(target=work, args=[_own_memory(program)]) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    try:
        work(program.memory)
    finally:
        deque(starts, maxlen=0)  # after Ctrl-C, leave the others nothing more to take
        for helper in helpers:
            helper.join()
    return results


def _rows_in(cycles: float, program: Program) -> int:
    return program.batch * (1 + int(cycles / program.cycles))


def _own_memory(program: Program) -> np.ndarray:
    memory = aligned_zeros(program.memory.size, program.memory.dtype)
    memory[: program.shared_size] = program.memory[: program.shared_size]
    return memory
