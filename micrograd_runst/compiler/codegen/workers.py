"""IR for a pool of worker threads, which divide a kernel, or the rows of a table, among them.

A job lasts microseconds, which is too short to wake a thread for. So for the length of an epoch or
a table, the workers spin in native code, each watching its own mailbox. The calling thread posts a
job to all of them, does its own part, and then does any part that no worker has started. So a
worker that is late, or that has no core to run on, holds nothing up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..llvm.addressing import Pointer
from ..llvm.ir import INDEX, Function, Register

# A pool is rows of int64, far enough apart not to share cache lines. Row 0 is for everybody.
ROW = 16
FORK_JOIN, YIELD, THREADS = range(3)  # two functions, and how many threads are at work
# Each other row is a mailbox: its state, and then a job's function and arguments.
IDLE, POSTED, TAKEN = range(3)
JOB_SIZE = 5
THREAD_PARAMETERS = "i64 %thread, i64 %threads"  # that a job takes after its four arguments
SPINS_TO_YIELD = 2048  # then a waiting thread lets others have its core
SPINS_TO_LINGER = 2**18  # a fifth of a millisecond or so, in case more work comes at once


def fork_join(function: Function, job: Sequence[str]) -> None:
    """Write a call that runs a job on all threads of `%pool`, and waits until it is done.

    The job is a function and three or four arguments, each with its type.
    """
    pool = Pointer(function, "i64", "%pool")
    words = [
        Register(function, INDEX, item.removeprefix("i64 "))
        if item.startswith("i64 ")
        else function.let(INDEX, f"ptrtoint {item} to i64")
        for item in [*job, "i64 0"][:JOB_SIZE]
    ]
    function.call_at(
        pool.plus(FORK_JOIN).load(), function.let(INDEX, f"ptrtoint {pool} to i64"), *words
    )


def own_part(function: Function, count: int, unit: int) -> tuple[Register, Register]:
    """Write the bounds of this thread's part of `range(count)`, cut at multiples of `unit`."""
    thread, threads = Register(function, INDEX, "%thread"), Register(function, INDEX, "%threads")
    start, stop = ((i * count / threads + unit // 2) / unit * unit for i in (thread, thread + 1))
    start, stop = ((cut < count).select(cut, count) for cut in (start, stop))
    return start, (thread + 1 < threads).select(stop, count)


def emit_fork_join() -> Function:
    """void fork_join(pool, function, a, b, c, d): what the calling thread does with a job."""
    names = [f"%job{i}" for i in range(JOB_SIZE)]
    parameters = ", ".join(f"i64 {name}" for name in names)
    function = Function(f"void @fork_join(i64* %pool, {parameters}) nounwind", has_fma=False)
    pool, job = Pointer(function, "i64", "%pool"), [Register(function, INDEX, n) for n in names]
    threads = pool.plus(THREADS).load()

    def post(thread: Register) -> None:
        mailbox = pool.plus(thread * ROW)
        for i, word in enumerate(job, 1):
            mailbox.plus(i).store(word)
        _publish(mailbox, POSTED)

    def collect(thread: Register) -> None:
        mailbox = pool.plus(thread * ROW)
        function.when(_claim(mailbox, IDLE), lambda: function.call_at(*job, thread, threads))
        _spin(pool, lambda _: _watch(mailbox).equals(IDLE))

    function.between(1, threads, 1, post)
    function.call_at(*job, function.constant(INDEX, 0), threads)
    function.between(1, threads, 1, collect)
    function.do("ret void")
    return function


def emit_serve() -> Function:
    """void serve(pool, thread): a worker's loop, which ends soon after the pool falls idle."""
    function = Function("void @serve(i64* %pool, i64 %thread) nounwind", has_fma=False)
    pool, thread = Pointer(function, "i64", "%pool"), Register(function, INDEX, "%thread")
    mailbox = pool.plus(thread * ROW)

    def threads() -> Register:
        return _watch(pool.plus(THREADS))

    def work() -> None:
        function.call_at(*(mailbox.plus(i + 1).load() for i in range(JOB_SIZE)), thread, threads())
        _publish(mailbox, IDLE)

    def look(_: Register) -> Register:
        is_posted = _watch(mailbox).equals(POSTED)
        function.when(is_posted, lambda: function.when(_claim(mailbox, TAKEN), work))
        return threads() <= thread

    def work_and_linger(_: Register) -> Register:
        _spin(pool, look)
        _spin(pool, lambda spins: (threads() > thread) | (spins > SPINS_TO_LINGER))
        return threads() <= thread

    function.until(work_and_linger)
    function.do("ret void")
    return function


class Rows(NamedTuple):
    """The int64 that describe a table to be worked through. Each thread's memory comes after."""

    taken: Any  # how many of the rows, so far
    total: Any
    piece: Any  # how many to take at a time
    run_rows: Any
    table: Any
    data: Any
    order: Any
    results: Any
    result_bytes: Any  # for one row


def emit_take_rows() -> Function:
    """A job whose first argument is `Rows`: each thread runs pieces until none is left."""
    parameters = f"i64* %rows, i64 %b, i64 %c, i64 %d, {THREAD_PARAMETERS}"
    function = Function(f"void @take_rows({parameters}) nounwind", has_fma=False)
    taken, size = Pointer(function, "i64", "%rows"), len(Rows._fields)
    rows = Rows(taken, *(taken.plus(i).load() for i in range(1, size)))
    memory = taken.plus(Register(function, INDEX, "%thread") + size).load()

    def take(_: Register) -> Register:
        start = function.let(INDEX, f"atomicrmw add {taken}, {rows.piece} monotonic")
        left = rows.total - start
        count = (left < rows.piece).select(left, rows.piece)
        order, results = rows.order + start * 8, rows.results + start * rows.result_bytes
        arguments = memory, rows.table, rows.data, order, count, results
        function.when(left > 0, lambda: function.call_at(rows.run_rows, *arguments))
        return left <= rows.piece

    function.until(take)
    function.do("ret void")
    return function


def _spin(pool: Pointer, is_done: Callable[[Register], Register]) -> None:
    function = pool.function

    def turn(count: Register) -> Register:
        is_due = (count + 1 & SPINS_TO_YIELD - 1).equals(0)
        function.when(is_due, lambda: function.call_at(pool.plus(YIELD).load()))
        return is_done(count)

    function.until(turn)


def _watch(word: Pointer) -> Register:
    return word.function.let(INDEX, f"load atomic i64, {word} acquire, align 8")


def _publish(word: Pointer, state: int) -> None:
    word.function.do(f"store atomic i64 {state}, {word} release, align 8")


def _claim(mailbox: Pointer, state: int) -> Register:
    """Try to take a posted job, by changing its state. Gives whether this thread got it."""
    let = mailbox.function.let
    pair = let(INDEX, f"cmpxchg {mailbox}, i64 {POSTED}, i64 {state} acquire acquire")
    return let(INDEX.of("i1"), f"extractvalue {{i64, i1}} {pair.name}, 1")
