"""The two functions that Python calls: `run` walks the table once, `run_rows` once a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .ir import INDEX, Function, Register
from .kernel import Kernel
from .memory import Pointer


class Feed(NamedTuple):
    """How rows of data meet memory. `run_rows` gets the addresses: inputs, share, outputs."""

    batch: int
    sample_stride: int
    inputs: int
    outputs: int


def emit_run(kernels: Sequence[Kernel], element: str) -> Function:
    """void run(memory, table)"""
    function = Function(f"void @run({element}* %memory, i32* %table) nounwind", has_fma=False)
    arrivals = [f"[%after{number}, %case{number}]" for number in range(len(kernels))]
    cases = [f"i32 {number}, label %case{number}" for number in range(len(kernels))]
    function.do("br label %next")
    function.begin("next")
    function.do(f"%step = phi i32* {', '.join(['[%table, %entry]', *arrivals])}")
    function.do("%kernel = load i32, i32* %step")
    function.do(f"switch i32 %kernel, label %end [{' '.join(cases)}]")
    for number, kernel in enumerate(kernels):
        function.begin(f"case{number}")
        function.do(f"call void @kernel{number}({element}* %memory, i32* %table, i32* %step)")
        function.do(
            f"%after{number} = getelementptr i32, i32* %step, i64 {len(kernel.accesses) + 1}"
        )
        function.do("br label %next")
    function.begin("end")
    function.do("ret void")
    return function


def emit_run_rows(feed: Feed, element: str) -> Function:
    """void run_rows(memory, table, addresses, data, order, count, results)

    It takes `count` rows of `data` in the given `order`, and writes a row of `results` for each.
    A short last batch is filled up with copies of its last row, whose share of the batch is 0.
    """
    function = Function(
        f"void @run_rows({element}* %memory, i32* %table, i32* %addresses, {element}* %data, "
        f"i64* %order, i64 %count, {element}* %results) nounwind",
        has_fma=False,
    )
    memory, data, results = (
        Pointer(function, element, n) for n in ("%memory", "%data", "%results")
    )
    addresses, order = Pointer(function, "i32", "%addresses"), Pointer(function, "i64", "%order")
    count = Register(function, INDEX, "%count")

    def each(stop: Register | int, body: Callable[[Register], object], step: int = 1) -> None:
        function.repeat(stop, step, lambda index, _: body(index) and None)  # type: ignore

    def slot(column: Register | int, sample: Register) -> Pointer:
        return memory.plus(addresses.plus(column).load_index() + sample * feed.sample_stride)

    def one_batch(start: Register) -> None:
        size = (count - start < feed.batch).select(count - start, feed.batch)
        share = 1.0 / size.convert("sitofp", element)

        def copy_in(sample: Register) -> None:
            is_real = sample < size
            row = data.plus(
                order.plus(start + is_real.select(sample, size - 1)).load() * feed.inputs
            )
            each(feed.inputs, lambda column: slot(column, sample).store(row.plus(column).load()))
            slot(feed.inputs, sample).store(is_real.select(share, 0.0))

        def copy_out(sample: Register) -> None:
            row = results.plus((start + sample) * feed.outputs)
            each(
                feed.outputs, lambda i: row.plus(i).store(slot(i + feed.inputs + 1, sample).load())
            )

        each(feed.batch, copy_in)
        function.do(f"call void @run({memory}, i32* %table)")
        each(size, copy_out)

    each(count, one_batch, feed.batch)
    function.do("ret void")
    return function
