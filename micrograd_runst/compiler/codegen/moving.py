"""Write the IR that moves numbers about: copies and scatters."""

from __future__ import annotations

from collections.abc import Callable

from ..llvm.addressing import Pointer
from ..llvm.ir import Function, Register, Type
from ..passes.kernel import ScatterKernel
from .operands import in_sample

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


def emit_scatter(function: Function, kernel: ScatterKernel, element: str, lanes: int) -> None:
    """Clear the results, and add each row of numbers to the row at its index, if there is one."""
    op, terms, samples, spacing, columns, column_spacing = kernel
    memory, step = Pointer(function, element, "%memory"), Pointer(function, "i32", "%step")
    first = memory.plus(step.plus(kernel.operands).load_index())
    if op.in_place:
        entries = Pointer(function, "i32", "%table").plus(first.load().convert("fptosi", "i64"))
    else:
        _clear_results(first, kernel, lanes)

    def add_row(numbers: Pointer, row: Pointer) -> None:
        def piece(i: Register | int, length: int) -> None:
            source, target = numbers.plus(i * column_spacing), row.plus(i)
            if column_spacing == 1:
                vector = source.load(length)
            else:
                vector = function.vector(
                    [source.plus(j * column_spacing).load() for j in range(length)]
                )
            target.store(target.load(length) + vector)

        for_each(function, columns, lanes, piece)

    def one_sample(sample: Register, _: object) -> None:
        results = first if op.over_batch else first.plus(sample * samples.stride)

        def row_at(index: Register) -> Pointer:
            position = index.convert("fptosi", "i64")
            if op.in_place:
                return memory.plus(entries.plus(position).load_index())
            return results.plus(position * spacing)

        def one_term(term: Register, _: object) -> None:
            index_at, numbers = (
                memory.plus(in_sample(step.plus(term + at).load_index(), sample, samples))
                for at in (1, 1 + terms)
            )
            index = index_at.load()
            function.when(
                (index >= 0.0) & (index < op.size), lambda: add_row(numbers, row_at(index))
            )

        function.repeat(terms, 1, one_term)

    function.repeat(samples.count, 1, one_sample)


def _clear_results(first: Pointer, kernel: ScatterKernel, lanes: int) -> None:
    function, (op, _, samples, spacing, columns, _) = first.function, kernel

    def clear(start: Pointer, count: int) -> None:
        def piece(i: Register | int, length: int) -> None:
            start.plus(i).store(function.constant(Type(first.element, length), 0.0))

        for_each(function, count, lanes, piece)

    if op.over_batch or samples.count == 1:
        clear(first, (op.size - 1) * spacing + columns)
    elif samples.stride == 1:  # the batch is innermost, so the samples fill the spaces
        clear(first, (op.size - 1) * spacing + samples.count)
    else:
        stride = samples.stride
        function.repeat(samples.count, 1, lambda i, _: clear(first.plus(i * stride), op.size))
