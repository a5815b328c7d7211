"""IR for threads that work together: on each large kernel of a training step, or on rows.

A job lasts microseconds, which is too short to wake a thread for. So for the length of an epoch or
a table, the helpers wait in native code, each watching its own mailbox. The leader posts a job to
all of them, does its own share, and then also any share that nobody has started. A helper that is
late, or that has no core to run on, holds nothing up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .addressing import Pointer
from .ir import INDEX, Function, Register

# A team is rows of int64, far enough apart not to share cache lines. Row 0 is for everybody.
ROW = 16
TOGETHER, GIVE_WAY, SHARES = range(3)  # there are no shares while the team is not at work
# Each other row is a mailbox: its state, and then a job's function and arguments.
IDLE, POSTED, TAKEN = range(3)
JOB_SIZE = 5
SHARE_PARAMETERS = "i64 %share, i64 %shares"  # that a job takes after its four arguments
SPINS_TO_GIVE_WAY = 2048  # then a waiting thread lets others have its core
SPINS_TO_LINGER = 2**18  # a fifth of a millisecond or so, in case more work comes at once


def together(function: Function, job: Sequence[str]) -> None:
    """Have `%team` run a job: a function and three or four arguments, each with its type."""
    team = Pointer(function, "i64", "%team")
    words = [
        Register(function, INDEX, item.removeprefix("i64 "))
        if item.startswith("i64 ")
        else function.let(INDEX, f"ptrtoint {item} to i64")
        for item in [*job, "i64 0"][:JOB_SIZE]
    ]
    function.call_at(
        team.plus(TOGETHER).load(), function.let(INDEX, f"ptrtoint {team} to i64"), *words
    )


def own_part(function: Function, count: int, unit: int) -> tuple[Register, Register]:
    """This thread's part of `range(count)`. It is cut at multiples of `unit`."""
    share, shares = Register(function, INDEX, "%share"), Register(function, INDEX, "%shares")
    start, stop = ((i * count / shares + unit // 2) / unit * unit for i in (share, share + 1))
    start, stop = ((cut < count).select(cut, count) for cut in (start, stop))
    return start, (share + 1 < shares).select(stop, count)


def emit_together() -> Function:
    """void together(team, function, a, b, c, d): the leader's side."""
    names = [f"%job{i}" for i in range(JOB_SIZE)]
    parameters = ", ".join(f"i64 {name}" for name in names)
    function = Function(f"void @together(i64* %team, {parameters}) nounwind", has_fma=False)
    team, job = Pointer(function, "i64", "%team"), [Register(function, INDEX, n) for n in names]
    shares = team.plus(SHARES).load()

    def post(share: Register) -> None:
        mailbox = team.plus(share * ROW)
        for i, word in enumerate(job, 1):
            mailbox.plus(i).store(word)
        _publish(mailbox, POSTED)

    def collect(share: Register) -> None:
        mailbox = team.plus(share * ROW)
        function.when(_claim(mailbox, IDLE), lambda: function.call_at(*job, share, shares))
        _spin(team, lambda _: _watch(mailbox).equals(IDLE))

    function.between(1, shares, 1, post)
    function.call_at(*job, function.constant(INDEX, 0), shares)
    function.between(1, shares, 1, collect)
    function.do("ret void")
    return function


def emit_help() -> Function:
    """void help(team, share): a helper's side. It returns soon after it is no longer needed."""
    function = Function("void @help(i64* %team, i64 %share) nounwind", has_fma=False)
    team, share = Pointer(function, "i64", "%team"), Register(function, INDEX, "%share")
    mailbox = team.plus(share * ROW)

    def shares() -> Register:
        return _watch(team.plus(SHARES))

    def work() -> None:
        function.call_at(*(mailbox.plus(i + 1).load() for i in range(JOB_SIZE)), share, shares())
        _publish(mailbox, IDLE)

    def look(_: Register) -> Register:
        is_posted = _watch(mailbox).equals(POSTED)
        function.when(is_posted, lambda: function.when(_claim(mailbox, TAKEN), work))
        return shares() <= share

    def work_and_linger(_: Register) -> Register:
        _spin(team, look)
        _spin(team, lambda spins: (shares() > share) | (spins > SPINS_TO_LINGER))
        return shares() <= share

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
    parameters = f"i64* %rows, i64 %b, i64 %c, i64 %d, {SHARE_PARAMETERS}"
    function = Function(f"void @take_rows({parameters}) nounwind", has_fma=False)
    taken, size = Pointer(function, "i64", "%rows"), len(Rows._fields)
    rows = Rows(taken, *(taken.plus(i).load() for i in range(1, size)))
    memory = taken.plus(Register(function, INDEX, "%share") + size).load()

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


def _spin(team: Pointer, is_done: Callable[[Register], Register]) -> None:
    function = team.function

    def turn(count: Register) -> Register:
        is_due = (count + 1 & SPINS_TO_GIVE_WAY - 1).equals(0)
        function.when(is_due, lambda: function.call_at(team.plus(GIVE_WAY).load()))
        return is_done(count)

    function.until(turn)


def _watch(word: Pointer) -> Register:
    return word.function.let(INDEX, f"load atomic i64, {word} acquire, align 8")


def _publish(word: Pointer, state: int) -> None:
    word.function.do(f"store atomic i64 {state}, {word} release, align 8")


def _claim(mailbox: Pointer, state: int) -> Register:
    """Whether this thread is the one that has changed a posted job's state."""
    let = mailbox.function.let
    pair = let(INDEX, f"cmpxchg {mailbox}, i64 {POSTED}, i64 {state} acquire acquire")
    return let(INDEX.of("i1"), f"extractvalue {{i64, i1}} {pair.name}, 1")
