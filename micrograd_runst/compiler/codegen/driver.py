"""The functions that Python calls.

`run` walks the table of steps once. `run_rows` does that for each batch of a data set, and
`run_epochs` calls `run_rows` for each of several epochs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..llvm.addressing import Pointer
from ..llvm.ir import INDEX, Function, Register, Type
from ..passes.layout import CACHE_LINE
from .moving import copy
from .workers import THREAD_PARAMETERS, fork_join, own_part

ROWS_AHEAD = 4  # how early to prefetch a row of the data set


class Feed(NamedTuple):
    """Where rows go in memory. An input row is followed by its share of the batch."""

    batch: int
    inputs: range  # addresses, for the first sample
    outputs: range
    sample_stride: int
    lanes: int


class Entry(NamedTuple):
    """How `run` calls a kernel."""

    function: str
    operands: int
    is_parallel: bool


def kernel_type(element: str, is_parallel: bool) -> str:
    return f"void ({element}*, i32*, i32*{', i64, i64, i64' * is_parallel})*"


def emit_run(
    name: str, start: int, kernels: Sequence[Entry], element: str, is_parallel: bool
) -> Function:
    """void run(memory, table), and a pool too if the program is shared among threads."""
    header = f"void @{name}({element}* %memory, i32* %table{', i64* %pool' * is_parallel}) nounwind"
    function = Function(header if name == "run" else f"internal {header}", has_fma=False)
    arrivals = [f"[%after{number}, %case{number}]" for number in range(len(kernels))]
    cases = [f"i32 {number}, label %case{number}" for number in range(len(kernels))]
    first = Pointer(function, "i32", "%table").plus(start)
    function.do("br label %next")
    function.begin("next")
    function.do(f"%step = phi i32* {', '.join([f'[{first.name}, %entry]', *arrivals])}")
    function.do("%kernel = load i32, i32* %step")
    function.do(f"switch i32 %kernel, label %end [{' '.join(cases)}]")
    arguments = f"{element}* %memory", "i32* %table", "i32* %step"
    for number, kernel in enumerate(kernels):
        function.begin(f"case{number}")
        if kernel.is_parallel:
            fork_join(function, [f"{kernel_type(element, True)} {kernel.function}", *arguments])
        else:
            function.do(f"call void {kernel.function}({', '.join(arguments)})")
        function.do(f"%after{number} = getelementptr i32, i32* %step, i64 {kernel.operands + 1}")
        function.do("br label %next")
    function.begin("end")
    function.do("ret void")
    return function


def emit_fill(feed: Feed, element: str, is_parallel: bool) -> Function:
    """void fill(memory, data, order, size): copy in a batch, the first `size` rows of `order`.

    A short batch is filled up with copies of its last row, whose share of the batch is 0.
    """
    parameters = f"{element}* %memory, {element}* %data, i64* %order, i64 %size"
    parameters += f", {THREAD_PARAMETERS}" * is_parallel
    function = Function(f"internal void @fill({parameters}) nounwind", has_fma=False)
    memory, data = Pointer(function, element, "%memory"), Pointer(function, element, "%data")
    order, size = Pointer(function, "i64", "%order"), Register(function, INDEX, "%size")
    width, share = len(feed.inputs) - 1, 1.0 / size.convert("sitofp", element)

    numbers_in_line = CACHE_LINE * 8 // Type(element).bits

    def row_of(sample: Register) -> Pointer:
        return data.plus(order.plus((sample < size).select(sample, size - 1)).load() * width)

    def copy_in(sample: Register, *_: object) -> None:
        if width >= numbers_in_line:  # the CPU cannot foresee a shuffled order
            later = row_of(sample + ROWS_AHEAD)
            function.repeat(width, numbers_in_line, lambda i, _: later.plus(i).prefetch())
        own = memory.plus(sample * feed.sample_stride)
        copy(row_of(sample), 1, own.plus(feed.inputs[0]), feed.inputs.step, width, feed.lanes)
        own.plus(feed.inputs[-1]).store((sample < size).select(share, 0.0))

    if is_parallel:
        unit = feed.lanes if feed.sample_stride == 1 else 1
        function.between(*own_part(function, feed.batch, unit), 1, copy_in)
    else:
        function.repeat(feed.batch, 1, copy_in)
    function.do("ret void")
    return function


def emit_run_rows(feed: Feed, element: str, is_parallel: bool) -> Function:
    """void run_rows(memory, table, data, order, count, results), and a pool as for `run`.

    It takes `count` rows of `data` in the given `order`, and writes a row of `results` for each.
    """
    pool = ", i64* %pool" * is_parallel
    function = Function(
        f"void @run_rows({element}* %memory, i32* %table, {element}* %data, "
        f"i64* %order, i64 %count, {element}* %results{pool}) nounwind",
        has_fma=False,
    )
    memory, data, results = (
        Pointer(function, element, n) for n in ("%memory", "%data", "%results")
    )
    order, count = Pointer(function, "i64", "%order"), Register(function, INDEX, "%count")

    def one_batch(start: Register, _: object) -> None:
        size = (count - start < feed.batch).select(count - start, feed.batch)

        def copy_out(sample: Register, _: object) -> None:
            own = memory.plus(sample * feed.sample_stride).plus(feed.outputs[0])
            row = results.plus((start + sample) * len(feed.outputs))
            copy(own, feed.outputs.step, row, 1, len(feed.outputs), feed.lanes)

        arguments = list(map(str, (memory, data, order.plus(start), size)))
        if is_parallel:
            fill = f"void ({element}*, {element}*, i64*, i64, i64, i64)* @fill"
            fork_join(function, [fill, *arguments])
        else:
            function.do(f"call void @fill({', '.join(arguments)})")
        function.do(f"call void @run({memory}, i32* %table{pool})")
        function.repeat(size, 1, copy_out)

    function.repeat(count, feed.batch, one_batch)
    function.do("ret void")
    return function


def emit_run_epochs() -> Function:
    """void run_epochs(run_rows, epochs, result_bytes, and then the arguments of `run_rows`)

    Each epoch has its own `order` and `results`, after those of the epoch before. All arguments are
    plain words, so this one function serves every program.
    """
    names = "run_rows epochs result_bytes memory table data order count results pool".split()
    parameters = ", ".join(f"i64 %{name}" for name in names)
    function = Function(f"void @run_epochs({parameters}) nounwind", has_fma=False)
    run_rows, epochs, result_bytes, memory, table, data, order, count, results, pool = (
        Register(function, INDEX, f"%{name}") for name in names
    )

    def one_epoch(epoch: Register, _: object) -> None:
        own_order, own_results = order + epoch * count * 8, results + epoch * result_bytes
        function.call_at(run_rows, memory, table, data, own_order, count, own_results, pool)

    function.repeat(epochs, 1, one_epoch)
    function.do("ret void")
    return function
