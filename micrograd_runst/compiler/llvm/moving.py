"""IR for the kernels that move numbers about: calls, and scatters."""

from __future__ import annotations

from collections.abc import Callable

from ..passes.kernel import CallKernel, Copy, ScatterKernel
from .addressing import Pointer, in_sample
from .ir import Function, Register, Type

LONGEST_UNROLLED = 8  # turns of a loop


def for_each(
    function: Function, count: int, lanes: int, visit: Callable[[Register | int, int], None]
) -> None:
    """`visit(start, length)` for pieces of `range(count)`, which are at most `lanes` long."""
    looped = count - count % lanes if count > LONGEST_UNROLLED * lanes else 0
    if looped:
        function.repeat(looped, lanes, lambda i, _: visit(i, lanes))
    for i in range(looped, count, lanes):
        visit(i, min(lanes, count - i))


def copy(source: Pointer, step: int, target: Pointer, target_step: int, n: int, lanes: int) -> None:
    def piece(i: Register | int, length: int) -> None:
        target.plus(i * target_step).store(source.plus(i * step).load(length))

    for_each(source.function, n, lanes if step == target_step == 1 else 1, piece)


def emit_call(function: Function, kernel: CallKernel, run: str, element: str, lanes: int) -> None:
    """`run` is the name of the function that walks the callee's table."""
    memory, table = Pointer(function, element, "%memory"), Pointer(function, "i32", "%table")
    operands = Pointer(function, "i32", "%step").plus(1)

    def transfer(operands: Pointer, what: Copy, is_going_in: bool) -> Pointer:
        def one(i: Register | int, _: int) -> None:
            outside = memory.plus(operands.plus(i).load_index()), what.stride
            inside = memory.plus(table.plus(i + what.listed_at).load_index()), what.frame_stride
            source, target = (outside, inside) if is_going_in else (inside, outside)
            copy(*source, *target, what.samples, lanes)

        if what.samples > 1:
            function.repeat(what.count, 1, lambda i, _: one(i, 1))
        else:
            for_each(function, what.count, 1, one)
        return operands.plus(what.count)

    for what in kernel.going_in:
        operands = transfer(operands, what, True)
    function.do(f"call void @{run}({memory.plus(kernel.frame)}, {table.plus(kernel.table)})")
    for what in kernel.coming_out:
        operands = transfer(operands, what, False)


def emit_scatter(function: Function, kernel: ScatterKernel, element: str, lanes: int) -> None:
    """Clear the results, and add each number to the result at its index, if there is one."""
    op, terms, samples, spacing = kernel
    size, over_batch = op.size, op.over_batch
    memory, step = Pointer(function, element, "%memory"), Pointer(function, "i32", "%step")
    first = memory.plus(step.plus(kernel.operands).load_index())

    def entry(position: Register) -> Pointer:
        listed_at = first.load().convert("fptosi", "i64")
        return memory.plus(
            Pointer(function, "i32", "%table").plus(listed_at + position).load_index()
        )

    def one_sample(sample: Register, _: object) -> None:
        results = first if over_batch else first.plus(sample * samples.stride)

        def add(term: Register, _: object) -> None:
            index, number = (
                memory.plus(in_sample(step.plus(term + at).load_index(), sample, samples)).load()
                for at in (1, 1 + terms)
            )
            in_range = (index >= 0.0) & (index < size)
            position = in_range.select(index, 0.0).convert("fptosi", "i64")
            result = entry(position) if op.in_place else results.plus(position * spacing)
            result.store(result.load() + in_range.select(number, 0.0))

        function.repeat(terms, 1, add)

    if not op.in_place:
        _clear_results(first, kernel, lanes)
    function.repeat(samples.count, 1, one_sample)


def _clear_results(first: Pointer, kernel: ScatterKernel, lanes: int) -> None:
    function, (op, _, samples, spacing) = first.function, kernel

    def clear(start: Pointer, count: int) -> None:
        def piece(i: Register | int, length: int) -> None:
            start.plus(i).store(function.constant(Type(first.element, length), 0.0))

        for_each(function, count, lanes, piece)

    if op.over_batch or samples.count == 1:
        clear(first, (op.size - 1) * spacing + 1)
    elif samples.stride == 1:  # the batch is innermost, so the samples fill the spaces
        clear(first, (op.size - 1) * spacing + samples.count)
    else:
        stride = samples.stride
        function.repeat(samples.count, 1, lambda i, _: clear(first.plus(i * stride), op.size))
