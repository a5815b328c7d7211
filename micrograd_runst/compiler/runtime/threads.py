"""Run a batched program over a table of samples, in pieces short enough to answer Ctrl-C.

To evaluate, each thread takes whole batches. To train, batches must follow each other, so the
threads share the large kernels of each. Either way, no bit depends on the number of threads.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ..llvm import machine, team
from ..plan import aligned_zeros
from ..program import Program

LONGEST_PIECE = 5e7  # cycles
WORTH_A_THREAD = 3e5  # cycles
WORTH_A_SHARE = 6e4  # cycles in a training step
PIECES_A_THREAD = 4  # so that a thread which starts late does not hold up the rest

Task = Callable[[], object]


def cores() -> frozenset[int]:
    """Those that this thread may run on."""
    if sys.platform == "linux":
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def run_in_order(
    program: Program, data: np.ndarray, order: np.ndarray, results: np.ndarray
) -> None:
    """One batch after another. The arrays are contiguous, and `order` is row numbers, as int64."""
    length = _rows_in(LONGEST_PIECE, program)

    def work(members: np.ndarray | None) -> None:
        for start in range(0, len(order), length):
            rows = order[start : start + length]
            program.run_rows(program.memory, data, rows, results[start:], members)

    if not program.plan.linked.is_shared:
        return work(None)
    shares = min(_threads_for(program, len(order)), max(int(program.cycles / WORTH_A_SHARE), 1))
    heading, help, _ = _team_code()
    members = aligned_zeros(shares * team.ROW, np.dtype(np.int64))
    members[[team.TOGETHER, team.GIVE_WAY, team.SHARES]] = *heading, shares
    helpers = [partial(help, members.ctypes, share) for share in range(1, shares)]
    _with_helpers(partial(work, members), helpers, stop=partial(members.put, team.IS_OVER, 1))


def run_side_by_side(program: Program, data: np.ndarray, outputs: int) -> np.ndarray:
    """The results for all rows, on several cores. For a program that updates nothing."""
    order = np.arange(len(data), dtype=np.int64)
    results = np.empty((len(data), outputs), data.dtype)
    threads = _threads_for(program, len(data))
    if threads == 1:
        run_in_order(program, data, order, results)
        return results

    cycles = program.cycles * len(data) / program.batch
    length = _rows_in(min(LONGEST_PIECE, cycles / threads / PIECES_A_THREAD), program)
    starts = iter(range(0, len(data), length))  # shared: each thread takes the next piece

    def work(memory: np.ndarray) -> None:
        for start in starts:
            program.run_rows(memory, data, order[start : start + length], results[start:])

    helpers = [partial(work, memory) for memory in program.spare_memories(threads - 1)]
    _with_helpers(partial(work, program.memory), helpers, stop=partial(deque, starts, 0), wait=True)
    return results


def _threads_for(program: Program, rows: int) -> int:
    worth = int(program.cycles * rows / program.batch / WORTH_A_THREAD)
    return min(worth, len(cores())) if worth > 1 else 1


def _rows_in(cycles: float, program: Program) -> int:
    return program.batch * (1 + int(cycles / program.cycles))


def _with_helpers(own: Task, helpers: Iterable[Task], *, stop: Task, wait: bool = False) -> None:
    """`own` must get the work done even if no helper starts. `stop` makes those that did return."""
    started: list[Future[object]] = []
    try:
        with suppress(RuntimeError):  # Python is shutting down, or no more threads can be had
            started += map(_pool(os.getpid(), cores()).submit, helpers)
        own()
    finally:
        stop()
        for helper in started:
            if not helper.cancel() and wait:
                helper.result()


@lru_cache(maxsize=1)
def _pool(process: int, allowed: frozenset[int]) -> ThreadPoolExecutor:
    """Its threads sleep between tasks. A fork loses them, and they keep the cores they began on."""
    return ThreadPoolExecutor(len(allowed), "micrograd_runst")


@cache
def _team_code() -> tuple[tuple[int, int], Any, Any]:
    """The addresses of `together` and of the way to give up a core, `help`, and their engine."""
    engine = machine.load(
        machine.module_text([team.emit_together(), team.emit_help()]), machine.host()
    )
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    heading = machine.address(engine, "together"), ctypes.cast(give_way, ctypes.c_void_p).value or 0
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
    return heading, prototype(machine.address(engine, "help")), engine
