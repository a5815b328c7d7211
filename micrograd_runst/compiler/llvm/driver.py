"""The two functions that Python calls: `run` walks the table once, `run_rows` once a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..passes.kernel import Kernel
from .addressing import Pointer
from .ir import INDEX, Function, Register


class Feed(NamedTuple):
    """Where rows go in memory. An input row is followed by its share of the batch."""

    batch: int
    inputs: range  # addresses, for the first sample
    outputs: range
    sample_stride: int
    lanes: int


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

    def copy(source: Pointer, step: int, target: Pointer, target_step: int, length: int) -> None:
        def piece(i: Register | int, lanes: int) -> None:
            target.plus(i * target_step).store(source.plus(i * step).load(lanes))

        lanes = feed.lanes if step == target_step == 1 else 1
        looped = length - length % lanes if length > 8 * lanes else 0
        if looped:
            function.repeat(looped, lanes, lambda i, _: piece(i, lanes))
        for i in range(looped, length, lanes):
            piece(i, min(lanes, length - i))

    def one_batch(start: Register, _: object) -> None:
        size = (count - start < feed.batch).select(count - start, feed.batch)
        share = 1.0 / size.convert("sitofp", element)

        def copy_in(sample: Register, _: object) -> None:
            is_real = sample < size
            row = order.plus(start + is_real.select(sample, size - 1)).load()
            own = memory.plus(sample * feed.sample_stride)
            copy(data.plus(row * width), 1, own.plus(feed.inputs[0]), feed.inputs.step, width)
            own.plus(feed.inputs[-1]).store(is_real.select(share, 0.0))

        def copy_out(sample: Register, _: object) -> None:
            own = memory.plus(sample * feed.sample_stride).plus(feed.outputs[0])
            row = results.plus((start + sample) * len(feed.outputs))
            copy(own, feed.outputs.step, row, 1, len(feed.outputs))

        function.repeat(feed.batch, 1, copy_in)
        function.do(f"call void @run({memory}, i32* %table)")
        function.repeat(size, 1, copy_out)

    function.repeat(count, feed.batch, one_batch)
    function.do("ret void")
    return function
