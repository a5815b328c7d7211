"""Run a batched program over a table of samples, in pieces short enough to answer Ctrl-C.

To evaluate, each thread takes whole batches. To train, batches must follow each other, so the
threads share the large kernels of each. Either way, no bit depends on the number of threads.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache
from math import ceil, inf
from threading import Lock
from time import perf_counter
from weakref import WeakKeyDictionary

import numpy as np

from ..llvm import machine, team
from ..llvm.driver import emit_run_epochs
from ..plan import aligned_zeros
from ..program import Program

# In cycles:
LONGEST_STRETCH = 5e7  # without a return to Python
WORTH_A_THREAD = 1.5e5
WORTH_A_SHARE = 6e4  # of a training step
PIECE = 3e4  # of a table, that a thread takes at a time
WORTH_AN_IMPORT = 3e8  # of joblib, which takes about as long

STRETCHES_TO_RETRY = 8  # before helpers that were of no use get another chance


def cores() -> frozenset[int]:
    """Those that this thread may run on."""
    if sys.platform == "linux":
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


class _Limit:
    """The most threads to use, given the cores, `OMP_NUM_THREADS` and a container's CPU quota."""

    def __init__(self) -> None:
        self._cycles = 0.0  # of all the work so far

    def threads_for(self, cycles: float) -> int:
        most = len(cores())
        asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # "4,2" nests
        if asked.isdecimal() and int(asked):
            most = min(most, int(asked))
        self._cycles += cycles
        # A quota is an allowance of time, which a little work stays within on any number of cores.
        return min(most, _quota()) if most > 1 and self._cycles > WORTH_AN_IMPORT else most


@cache
def _quota() -> int:
    import joblib  # type: ignore[import-untyped]

    return joblib.cpu_count()


_limit = _Limit()


def run_in_order(
    program: Program, data: np.ndarray, order: np.ndarray, results: np.ndarray
) -> None:
    """One batch after another. The arrays are contiguous, and `order` is row numbers, as int64."""
    for rows in _stretches(program, len(order), 1):
        with _help_with_steps(program, len(order[rows])) as members:
            program.run_rows(data, order[rows], results[rows], members)


def epochs_at_once(program: Program, rows: int) -> int:
    """How many epochs over so many rows are short enough for one call of `run_epochs`."""
    return max(int(LONGEST_STRETCH / (program.cycles * ceil(rows / program.batch))), 1)


def run_epochs(program: Program, data: np.ndarray, orders: np.ndarray, results: np.ndarray) -> None:
    """`run_in_order` for each row of `orders`, with no return to Python between them."""
    if len(orders) == 1:  # which may be a long one
        return run_in_order(program, data, orders[0], results[0])
    epochs, count = orders.shape
    arrays = program.memory, program.plan.linked.table, data, orders, results
    *addresses, out = (array.ctypes.data for array in arrays)
    with _help_with_steps(program, orders.size) as members:
        _run_epochs()(
            program.rows_address, epochs, results[0].nbytes, *addresses, count, out, members
        )


@cache
def _run_epochs() -> Callable[..., None]:
    engine = machine.load(machine.module_text([emit_run_epochs()]), machine.host())
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(
        machine.address(engine, "run_epochs")
    )
    vars(function)["engine"] = engine  # the code lives only as long as its engine
    return function


@contextmanager
def _help_with_steps(program: Program, rows: int) -> Iterator[int | None]:
    """The team that shares the large kernels of each step, if the program has any."""
    if not program.plan.linked.is_shared:
        yield None
        return
    most = min(_threads_for(program, rows), max(int(program.cycles / WORTH_A_SHARE), 1))
    pace = _paces.get(program) or _paces.setdefault(program, _Pace())
    threads, start = most if pace.wants_help() else 1, perf_counter()
    with _team_of(threads) as members:
        yield members
    pace.note(threads > 1, (perf_counter() - start) / ceil(rows / program.batch))


class _Pace:
    """Whether helpers make a training step quicker, which on busy or distant cores they do not.

    The bits are the same either way, so here a clock may decide.
    """

    def __init__(self) -> None:
        self._alone, self._helped = inf, deque([0.0], maxlen=2)  # seconds a step: least, and latest
        self._stretches = 0

    def wants_help(self) -> bool:
        self._stretches += 1
        if self._stretches == STRETCHES_TO_RETRY // 2:
            return False  # once, to find out
        return min(self._helped) < self._alone or self._stretches % STRETCHES_TO_RETRY == 0

    def note(self, was_helped: bool, seconds: float) -> None:
        if was_helped:
            self._helped.append(seconds)
        else:
            self._alone = min(self._alone, seconds)


_paces: WeakKeyDictionary[Program, _Pace] = WeakKeyDictionary()


def run_side_by_side(program: Program, data: np.ndarray, outputs: int) -> np.ndarray:
    """The results for all rows, on several cores. For a program that updates nothing."""
    order = np.arange(len(data), dtype=np.int64)
    results = np.empty((len(data), outputs), data.dtype)
    if (threads := _threads_for(program, len(data))) == 1:
        run_in_order(program, data, order, results)
        return results

    row_bytes = results[0].nbytes
    with _team_of(threads) as members:
        memories = [program.memory, *program.spare_memories(threads - 1)]
        for rows in _stretches(program, len(data), threads):
            arrays = program.plan.linked.table, data, order[rows], results[rows]
            table, start, numbers, out = (array.ctypes.data for array in arrays)
            sizes = 0, len(order[rows]), _rows_in(PIECE, program)
            job = team.Rows(*sizes, program.rows_address, table, start, numbers, out, row_bytes)
            words = np.array([*job, *(memory.ctypes.data for memory in memories)], np.int64)
            _team_code().together(members, _team_code().take_rows, words.ctypes.data, 0, 0, 0)
    return results


def _threads_for(program: Program, rows: int) -> int:
    cycles = program.cycles * rows / program.batch
    worth = int(cycles / WORTH_A_THREAD)
    return min(worth, _limit.threads_for(cycles)) if worth > 1 else 1


def _rows_in(cycles: float, program: Program) -> int:
    return program.batch * (1 + int(cycles / program.cycles))


def _stretches(program: Program, rows: int, threads: int) -> Iterator[slice]:
    length = threads * _rows_in(LONGEST_STRETCH, program)
    return (slice(start, start + length) for start in range(0, rows, length))


class _Team:
    """Mailboxes, and helpers who sleep in a pool whenever they are not watching them."""

    def __init__(self, size: int) -> None:
        self._code, self._words = _team_code(), aligned_zeros(size * team.ROW, np.dtype(np.int64))
        self._words[[team.TOGETHER, team.GIVE_WAY]] = self._code.for_members
        self._address = self._words.ctypes.data
        self._pool = ThreadPoolExecutor(size, "micrograd_runst")
        self._in_use, self._is_watched = Lock(), [Lock() for _ in range(size)]

    @contextmanager
    def at_work(self, shares: int) -> Iterator[int]:
        """Gives the team's address. If another thread is using it, this one works alone."""
        if not self._in_use.acquire(blocking=False):
            with _Team(1).at_work(1) as address:
                yield address
            return
        try:
            self._words[team.SHARES] = shares
            with suppress(RuntimeError):  # Python is shutting down, or no more threads can be had
                for share in range(1, shares):
                    if not self._is_watched[share].locked():
                        self._pool.submit(self._help, share)
            yield self._address
        finally:
            self._words[team.SHARES] = 0
            self._in_use.release()

    def _help(self, share: int) -> None:
        while self._words[team.SHARES] > share and self._is_watched[share].acquire(blocking=False):
            self._code.help(self._address, share)
            self._is_watched[share].release()


@lru_cache(maxsize=1)
def _team_for(process: int, allowed: frozenset[int]) -> _Team:
    """A fork loses the helpers, and they keep to the cores that they began with."""
    return _Team(len(allowed))


def _team_of(threads: int) -> AbstractContextManager[int]:
    allowed = cores()
    return _team_for(os.getpid(), allowed).at_work(min(threads, len(allowed)))


class _TeamCode:
    def __init__(self) -> None:
        functions = team.emit_together(), team.emit_help(), team.emit_take_rows()
        self._engine = machine.load(machine.module_text(functions), machine.host())
        together, help, self.take_rows = (
            machine.address(self._engine, name) for name in ("together", "help", "take_rows")
        )
        self.together = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)(together)
        self.help = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(help)
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.for_members = together, ctypes.cast(give_way, ctypes.c_void_p).value


_team_code = cache(_TeamCode)
