"""The two functions that Python calls: `run` walks the table once, `run_rows` once a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .addressing import Pointer
from .ir import INDEX, Function, Register
from .moving import copy


class Feed(NamedTuple):
    """Where rows go in memory. An input row is followed by its share of the batch."""

    batch: int
    inputs: range  # addresses, for the first sample
    outputs: range
    sample_stride: int
    lanes: int


def emit_run(
    name: str, start: int, kernels: Sequence[tuple[str, int]], element: str, linkage: str = ""
) -> Function:
    """void run(memory, table), given how to call each kernel, and how many operands it has."""
    header = f"{linkage}void @{name}({element}* %memory, i32* %table) nounwind"
    function = Function(header, has_fma=False)
    arrivals = [f"[%after{number}, %case{number}]" for number in range(len(kernels))]
    cases = [f"i32 {number}, label %case{number}" for number in range(len(kernels))]
    first = Pointer(function, "i32", "%table").plus(start)
    function.do("br label %next")
    function.begin("next")
    function.do(f"%step = phi i32* {', '.join([f'[{first.name}, %entry]', *arrivals])}")
    function.do("%kernel = load i32, i32* %step")
    function.do(f"switch i32 %kernel, label %end [{' '.join(cases)}]")
    for number, (kernel, operands) in enumerate(kernels):
        function.begin(f"case{number}")
        function.do(f"call void {kernel}({element}* %memory, i32* %table, i32* %step)")
        function.do(f"%after{number} = getelementptr i32, i32* %step, i64 {operands + 1}")
        function.do("br label %next")
    function.begin("end")
    function.do("ret void")
    return function


def emit_run_rows(feed: Feed, element: str) -> Function:
    """void run_rows(memory, table, data, order, count, results)

    It takes `count` rows of `data` in the given `order`, and writes a row of `results` for each.
    A short last batch is filled up with copies of its last row, whose share of the batch is 0.
    """
    function = Function(
        f"void @run_rows({element}* %memory, i32* %table, {element}* %data, "
        f"i64* %order, i64 %count, {element}* %results) nounwind",
        has_fma=False,
    )
    memory, data, results = (
        Pointer(function, element, n) for n in ("%memory", "%data", "%results")
    )
    order, count = Pointer(function, "i64", "%order"), Register(function, INDEX, "%count")
    width = len(feed.inputs) - 1

    def one_batch(start: Register, _: object) -> None:
        size = (count - start < feed.batch).select(count - start, feed.batch)
        share = 1.0 / size.convert("sitofp", element)

        def copy_in(sample: Register, _: object) -> None:
            is_real = sample < size
            row = order.plus(start + is_real.select(sample, size - 1)).load()
            own = memory.plus(sample * feed.sample_stride)
            inputs = own.plus(feed.inputs[0])
            copy(data.plus(row * width), 1, inputs, feed.inputs.step, width, feed.lanes)
            own.plus(feed.inputs[-1]).store(is_real.select(share, 0.0))

        def copy_out(sample: Register, _: object) -> None:
            own = memory.plus(sample * feed.sample_stride).plus(feed.outputs[0])
            row = results.plus((start + sample) * len(feed.outputs))
            copy(own, feed.outputs.step, row, 1, len(feed.outputs), feed.lanes)

        function.repeat(feed.batch, 1, copy_in)
        function.do(f"call void @run({memory}, i32* %table)")
        function.repeat(size, 1, copy_out)

    function.repeat(count, feed.batch, one_batch)
    function.do("ret void")
    return function
