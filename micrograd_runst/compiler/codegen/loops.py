"""IR for the kernels that run a `Loop` and read a `Row`. They work in float64 only.

Tapes are allocated by moving up the top of a heap. Whatever a turn allocates is released when the
turn ends, so the tape of the loop itself can grow in one piece. If the heap is full or the user
presses Ctrl-C, the heap's status changes, every loop ends at once, and Python takes over.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial

from ..llvm.addressing import Pointer
from ..llvm.instructions import apply, as_float
from ..llvm.ir import INDEX, Function, Register, Type
from ..passes.kernel import HEAP_SLOT, CalledTurn, InlinedTurn, LoopKernel, Moves, RowKernel
from .moving import for_each

TAPE_HEADER = 2  # numbers before the rows: how many rows there are, and how wide
CYCLES_BETWEEN_CHECKS = 100_000_000  # for Ctrl-C


class Field(IntEnum):
    """The int64 that describe a heap."""

    STATUS, TURNS, TOP, END = range(4)
    FUEL = 4  # the cycles left until the next check for Ctrl-C
    TAKE_GIL, CHECK_SIGNALS, FETCH_ERROR, RELEASE_GIL = range(5, 9)
    ERROR_TYPE, ERROR_VALUE, ERROR_TRACEBACK = range(9, 12)


class Status(IntEnum):
    RUNNING, FULL, INTERRUPTED = range(3)


SIGNAL_FUNCTIONS = {
    Field.TAKE_GIL: "PyGILState_Ensure",
    Field.CHECK_SIGNALS: "PyErr_CheckSignals",
    Field.FETCH_ERROR: "PyErr_Fetch",
    Field.RELEASE_GIL: "PyGILState_Release",
}


def emit_row(function: Function, kernel: RowKernel) -> None:
    memory, step = Pointer(function, "double", "%memory"), Pointer(function, "i32", "%step")

    def operand(position: int) -> Pointer:
        return memory.plus(step.plus(1 + position).load_index())

    row = _find_row(kernel, operand(0), operand(1).load(), operand(2).load())
    for start, length in _runs(kernel.columns):
        source, first = row.plus(kernel.columns[start]), step.plus(4 + start)
        for_each(function, length, 1, partial(_copy_out, source, memory, first))


def _copy_out(
    source: Pointer, memory: Pointer, targets: Pointer, i: Register | int, _: int
) -> None:
    memory.plus(targets.plus(i).load_index()).store(source.plus(i).load())


def _runs(columns: Sequence[int]) -> list[tuple[int, int]]:
    """The position and length of each run of consecutive numbers."""
    starts = [i for i, column in enumerate(columns) if i == 0 or column != columns[i - 1] + 1]
    return [(start, stop - start) for start, stop in zip(starts, [*starts[1:], len(columns)])]


def _find_row(kernel: RowKernel, zeros: Pointer, tape: Register, index: Register) -> Pointer:
    """Point to the row, or to `zeros` if the tape has no such row."""
    nowhere = zeros.function.let(INDEX, f"ptrtoint {zeros} to i64")
    start = (tape > 0.0).select(tape.convert("fptosi", "i64"), nowhere)
    count, width = (_pointer(start, "i64").plus(i).load() for i in range(TAPE_HEADER))
    exists = (index >= 0.0) & (index < count.convert("sitofp", "double"))
    row = start + (index.convert("fptosi", "i64") * kernel.width + TAPE_HEADER) * 8
    return _pointer(width.equals(kernel.width).select(exists.select(row, nowhere), nowhere))


def emit_loop(function: Function, kernel: LoopKernel, run: str | None) -> None:
    """`run` names the function that walks the body's table, unless the body is inlined."""
    memory, step = Pointer(function, "double", "%memory"), Pointer(function, "i32", "%step")
    frame = memory.plus(step.plus(1).load_index())
    lists = Pointer(function, "i32", "%table").plus(step.plus(2).load_index())
    own, operands = frame.plus(kernel.own), step.plus(3)

    def places(i: Register | int) -> tuple[Pointer, Pointer]:
        """Where operand i is, outside the frame and inside it."""
        return memory.plus(operands.plus(i).load_index()), frame.plus(lists.plus(i).load_index())

    def copy_in(i: Register | int, _: int) -> None:
        outside, inside = places(i)
        inside.store(outside.load())

    def copy_out(i: Register | int, _: int) -> None:
        outside, inside = places(i + kernel.arguments)
        outside.store(inside.load())

    def clear_total(i: Register | int, _: int) -> None:
        total = lists.plus(i + (kernel.arguments + kernel.results - kernel.totals))
        frame.plus(total.load_index()).store(function.constant(Type("double"), 0.0))

    turn = (
        _InlinedTurn(kernel.turn, frame)
        if isinstance(kernel.turn, InlinedTurn)
        else _CalledTurn(kernel.turn, frame, lists, str(run))
    )
    for_each(function, kernel.arguments, 1, copy_in)
    for_each(function, kernel.totals, 1, clear_total)
    heap = _pointer(own.plus(HEAP_SLOT).load().convert("fptosi", "i64"), "i64")
    for position, result in enumerate(_take_turns(kernel, turn, heap)):
        own.plus(position).store(result.convert("sitofp", "double"))
    for_each(function, kernel.results, 1, copy_out)


def _take_turns(
    kernel: LoopKernel, turn: _InlinedTurn | _CalledTurn, heap: Pointer
) -> tuple[Register, Register]:
    """Write the loop itself. Return the number of turns and the address of the tape."""
    function, has_tape = heap.function, kernel.width is not None
    top, status, fuel = heap.plus(Field.TOP), heap.plus(Field.STATUS), heap.plus(Field.FUEL)
    tape, end, row_bytes = top.load(), heap.plus(Field.END).load(), 8 * (kernel.width or 0)

    def goes_on(state: list[Register]) -> Register:
        _, row, *numbers = state
        if has_tape:
            is_full = (row + row_bytes > end) & status.load().equals(Status.RUNNING)
            function.when(is_full, lambda: status.store(row.like(Status.FULL)))
        return (abs(turn.condition(numbers)) > 0.0) & status.load().equals(Status.RUNNING)

    def one_turn(state: list[Register]) -> list[Register]:
        turns, row, *numbers = state
        top.store(row)
        numbers = turn.write(numbers, _pointer(row))
        fuel.store(left := fuel.load() - kernel.cycles)
        function.when(left < 0, lambda: _check_signals(heap))
        return [turns + 1, row + row_bytes, *numbers]

    first = [tape.like(0), tape + 8 * TAPE_HEADER * has_tape, *turn.start()]
    turns, row, *numbers = _while(function, first, goes_on, one_turn)
    turn.finish(numbers)
    top.store((row < end).select(row, end))
    heap.plus(Field.TURNS).store(heap.plus(Field.TURNS).load() + turns)
    if kernel.width is not None:
        for position, number in enumerate([turns, turns.like(kernel.width)]):
            _pointer(tape, "i64").plus(position).store(number)
    return turns, tape


class _InlinedTurn:
    """Writes a small body into the loop, where the carried numbers and totals stay in registers."""

    def __init__(self, turn: InlinedTurn, frame: Pointer) -> None:
        self._turn, self._frame = turn, frame
        self._addresses = [address for address, _ in turn.carried + turn.sums]

    def start(self) -> list[Register]:
        return [self._frame.plus(address).load() for address in self._addresses]

    def condition(self, numbers: list[Register]) -> Register:
        return numbers[0]

    def write(self, numbers: list[Register], row: Pointer) -> list[Register]:
        turn, held = self._turn, dict(zip(self._addresses, numbers))

        def read(address: int) -> Register:
            if address not in held:
                held[address] = self._frame.plus(address).load()
            return held[address]

        for kernel, operands in turn.steps:
            if isinstance(kernel, RowKernel):
                zeros, tape, index, *targets = operands
                found = _find_row(kernel, self._frame.plus(zeros), read(tape), read(index))
                held.update(zip(targets, (found.plus(i).load() for i in kernel.columns)))
                continue
            values: dict[int, Register] = {}
            for position, (op, *inputs) in enumerate(kernel.nest.body):
                if op == "load":
                    values[position] = read(operands[inputs[0]])
                elif op == "store":
                    held[operands[inputs[0]]] = as_float(values[inputs[1]], "double")
                else:
                    values[position] = apply(op, [values[i] for i in inputs], "double")
        for column, address in enumerate(turn.row):
            row.plus(column).store(read(address))
        nexts = [read(address) for _, address in turn.carried]
        return nexts + [read(total) + read(term) for total, term in turn.sums]

    def finish(self, numbers: list[Register]) -> None:
        for address, number in zip(self._addresses, numbers):
            self._frame.plus(address).store(number)


class _CalledTurn:
    """Calls a body's own code, which leaves all of its numbers in the frame."""

    def __init__(self, turn: CalledTurn, frame: Pointer, lists: Pointer, run: str) -> None:
        self._turn, self._frame, self._lists, self._run = turn, frame, lists, run

    def start(self) -> list[Register]:
        return []

    def condition(self, numbers: list[Register]) -> Register:
        return self._frame.plus(self._turn.condition).load()

    def write(self, numbers: list[Register], row: Pointer) -> list[Register]:
        turn, frame = self._turn, self._frame
        frame.function.do(f"call void @{self._run}({frame}, {self._lists.plus(turn.table)})")
        for moves in turn.row:
            self._move(moves, row)
        self._move(turn.sums, frame, adds=True)
        for moves in turn.carried:
            self._move(moves, frame)
        return []

    def finish(self, numbers: list[Register]) -> None:
        pass

    def _move(self, moves: Moves, to: Pointer, *, adds: bool = False) -> None:
        def one(i: Register | int, _: int) -> None:
            pair = self._lists.plus(i * 2 + moves.listed_at)
            numbers = self._frame.plus(pair.load_index()).load(moves.length)
            target = to.plus(pair.plus(1).load_index())
            target.store(target.load(moves.length) + numbers if adds else numbers)

        for_each(to.function, moves.count, 1, one)


def _check_signals(heap: Pointer) -> None:
    """Let Python's signal handlers run. If one raises, keep its exception and stop the loops."""
    function = heap.function

    def call(field: Field, result: str, *arguments: Register | Pointer) -> Register:
        types = ", ".join(str(argument).split()[0] for argument in arguments)
        target = function.let(INDEX, f"inttoptr {heap.plus(field).load()} to {result} ({types})*")
        text = f"call {result} {target.name}({', '.join(map(str, arguments))})"
        if result != "void":
            return function.let(Type(result), text)
        function.do(text)
        return target

    def stop() -> None:
        call(Field.FETCH_ERROR, "void", *(heap.plus(Field.ERROR_TYPE + i) for i in range(3)))
        heap.plus(Field.STATUS).store(function.constant(INDEX, Status.INTERRUPTED))

    heap.plus(Field.FUEL).store(function.constant(INDEX, CYCLES_BETWEEN_CHECKS))
    state = call(Field.TAKE_GIL, "i32")
    function.when(call(Field.CHECK_SIGNALS, "i32") < 0, stop)
    call(Field.RELEASE_GIL, "void", state)


def _while(
    function: Function,
    state: list[Register],
    goes_on: Callable[[list[Register]], Register],
    body: Callable[[list[Register]], list[Register]],
) -> list[Register]:
    """`while goes_on(state): state = body(state)`, and then return the state."""
    before, top, inside, after = function.block, *(function.fresh() for _ in range(3))
    function.do(f"br label %{top}")
    function.begin(top)
    first_phi = len(function.lines)
    current = [function.let(start.type, f"phi {start.type}") for start in state]
    function.do(f"br {goes_on(current)}, label %{inside}, label %{after}")
    function.begin(inside)
    for line, (start, end) in enumerate(zip(state, body(current)), first_phi):
        function.lines[line] += f" [{start.name}, %{before}], [{end.name}, %{function.block}]"
    function.do(f"br label %{top}")
    function.begin(after)
    return current


def _pointer(address: Register, element: str = "double") -> Pointer:
    function = address.function
    return Pointer(function, element, function.let(INDEX, f"inttoptr {address} to {element}*").name)
