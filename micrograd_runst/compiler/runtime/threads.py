"""Run a batched program over a table of samples, on as many threads as pay.

To evaluate, each thread takes whole batches. To train, batches must follow each other, so the
threads divide the large kernels of each. Either way, no bit depends on the number of threads. The
work goes to native code in chunks, between which Python can answer Ctrl-C.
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

from ..codegen import workers
from ..codegen.driver import emit_run_epochs
from ..llvm import machine
from ..plan import aligned_zeros
from ..program import Program

# In cycles:
LONGEST_CHUNK = 5e7  # without a return to Python
WORTH_A_THREAD = 1.5e5  # for each thread, in a whole job
WORTH_A_WORKER = 6e4  # for each thread, in one training step
PIECE = 3e4  # of a table, that a thread takes at a time
WORTH_AN_IMPORT = 3e8  # of joblib, which takes about as long

CHUNKS_TO_RETRY = 8  # before workers that were of no use get another chance


def cores() -> frozenset[int]:
    """The cores that this thread may run on."""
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
    """Run one batch after another. The arrays are contiguous; `order` is row numbers, as int64."""
    for rows in _chunks(program, len(order), 1):
        with _pool_for_steps(program, len(order[rows])) as pool:
            program.run_rows(data, order[rows], results[rows], pool)


def epochs_at_once(program: Program, rows: int) -> int:
    """How many epochs over so many rows are short enough for one call of `run_epochs`."""
    return max(int(LONGEST_CHUNK / (program.cycles * ceil(rows / program.batch))), 1)


def run_epochs(program: Program, data: np.ndarray, orders: np.ndarray, results: np.ndarray) -> None:
    """`run_in_order` for each row of `orders`, with no return to Python between them."""
    if len(orders) == 1:  # which may be a long one
        return run_in_order(program, data, orders[0], results[0])
    epochs, count = orders.shape
    arrays = program.memory, program.plan.linked.table, data, orders, results
    *addresses, out = (array.ctypes.data for array in arrays)
    with _pool_for_steps(program, orders.size) as pool:
        _run_epochs()(program.rows_address, epochs, results[0].nbytes, *addresses, count, out, pool)


@cache
def _run_epochs() -> Callable[..., None]:
    engine = machine.load(machine.module_text([emit_run_epochs()]), machine.host())
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)
    function = prototype(machine.address(engine, "run_epochs"))
    vars(function)["engine"] = engine  # the code lives only as long as its engine
    return function


@contextmanager
def _pool_for_steps(program: Program, rows: int) -> Iterator[int | None]:
    """The pool that shares the large kernels of each step, if the program has any."""
    if not program.plan.linked.is_parallel:
        yield None
        return
    most = min(_threads_for(program, rows), max(int(program.cycles / WORTH_A_WORKER), 1))
    timings = _timings.get(program) or _timings.setdefault(program, _Timings())
    threads, start = most if timings.wants_help() else 1, perf_counter()
    with _pool_of(threads) as pool:
        yield pool
    timings.note(threads > 1, (perf_counter() - start) / ceil(rows / program.batch))


class _Timings:
    """Times a program's steps with workers and without, to use them only while they help.

    On busy or distant cores they do not. No result depends on this, so a clock may decide.
    """

    def __init__(self) -> None:
        self._alone, self._helped = inf, deque([0.0], maxlen=2)  # seconds a step: least, and latest
        self._chunks = 0

    def wants_help(self) -> bool:
        self._chunks += 1
        if self._chunks == CHUNKS_TO_RETRY // 2:
            return False  # once, to find out
        return min(self._helped) < self._alone or self._chunks % CHUNKS_TO_RETRY == 0

    def note(self, was_helped: bool, seconds: float) -> None:
        if was_helped:
            self._helped.append(seconds)
        else:
            self._alone = min(self._alone, seconds)


_timings: WeakKeyDictionary[Program, _Timings] = WeakKeyDictionary()


def run_side_by_side(program: Program, data: np.ndarray, outputs: int) -> np.ndarray:
    """Give the results for all rows, from several cores. The program must update nothing."""
    order = np.arange(len(data), dtype=np.int64)
    results = np.empty((len(data), outputs), data.dtype)
    if (threads := _threads_for(program, len(data))) == 1:
        for rows in _chunks(program, len(data), 1):
            program.run_rows(data, order[rows], results[rows])
        return results

    row_bytes = results[0].nbytes
    with _pool_of(threads) as pool:
        memories = [program.memory, *program.spare_memories(threads - 1)]
        for rows in _chunks(program, len(data), threads):
            arrays = program.plan.linked.table, data, order[rows], results[rows]
            table, start, numbers, out = (array.ctypes.data for array in arrays)
            sizes = 0, len(order[rows]), _rows_in(PIECE, program)
            job = workers.Rows(*sizes, program.rows_address, table, start, numbers, out, row_bytes)
            words = np.array([*job, *(memory.ctypes.data for memory in memories)], np.int64)
            _pool_code().fork_join(pool, _pool_code().take_rows, words.ctypes.data, 0, 0, 0)
    return results


def _threads_for(program: Program, rows: int) -> int:
    cycles = program.cycles * rows / program.batch
    worth = int(cycles / WORTH_A_THREAD)
    return min(worth, _limit.threads_for(cycles)) if worth > 1 else 1


def _rows_in(cycles: float, program: Program) -> int:
    return program.batch * (1 + int(cycles / program.cycles))


def _chunks(program: Program, rows: int, threads: int) -> Iterator[slice]:
    length = threads * _rows_in(LONGEST_CHUNK, program)
    return (slice(start, start + length) for start in range(0, rows, length))


class _Pool:
    """Worker threads and their mailboxes. A worker sleeps whenever it is not watching its own."""

    def __init__(self, size: int) -> None:
        self._code = _pool_code()
        self._words = aligned_zeros(size * workers.ROW, np.dtype(np.int64))
        self._words[[workers.FORK_JOIN, workers.YIELD]] = self._code.functions
        self._address = self._words.ctypes.data
        self._executor = ThreadPoolExecutor(size, "micrograd_runst")
        self._in_use, self._is_watched = Lock(), [Lock() for _ in range(size)]

    @contextmanager
    def at_work(self, threads: int) -> Iterator[int]:
        """Gives the pool's address. If another thread is using it, this one works alone."""
        if not self._in_use.acquire(blocking=False):
            with _Pool(1).at_work(1) as address:
                yield address
            return
        try:
            self._words[workers.THREADS] = threads
            with suppress(RuntimeError):  # Python is shutting down, or no more threads can be had
                for thread in range(1, threads):
                    if not self._is_watched[thread].locked():
                        self._executor.submit(self._serve, thread)
            yield self._address
        finally:
            self._words[workers.THREADS] = 0
            self._in_use.release()

    def _serve(self, thread: int) -> None:
        is_watched = self._is_watched[thread]
        while self._words[workers.THREADS] > thread and is_watched.acquire(blocking=False):
            self._code.serve(self._address, thread)
            is_watched.release()


@lru_cache(maxsize=1)
def _pool_for(process: int, allowed: frozenset[int]) -> _Pool:
    """The pool for this process and these cores. After a fork, or on other cores, it is new."""
    return _Pool(len(allowed))


def _pool_of(threads: int) -> AbstractContextManager[int]:
    allowed = cores()
    return _pool_for(os.getpid(), allowed).at_work(min(threads, len(allowed)))


class _PoolCode:
    def __init__(self) -> None:
        functions = workers.emit_fork_join(), workers.emit_serve(), workers.emit_take_rows()
        self._engine = machine.load(machine.module_text(functions), machine.host())
        fork_join, serve, self.take_rows = (
            machine.address(self._engine, name) for name in ("fork_join", "serve", "take_rows")
        )
        self.fork_join = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)(fork_join)
        self.serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(serve)
        if sys.platform == "win32":
            yield_core = ctypes.windll.kernel32.SwitchToThread
        else:
            yield_core = ctypes.CDLL(None).sched_yield
        self.functions = fork_join, ctypes.cast(yield_core, ctypes.c_void_p).value


_pool_code = cache(_PoolCode)
