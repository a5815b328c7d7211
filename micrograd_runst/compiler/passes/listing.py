"""Print what the compiler found: one paragraph for each loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from textwrap import indent

from ..graph import TAKES
from .kernel import (
    Access,
    AnyKernel,
    Executable,
    InlinedTurn,
    Kernel,
    LoopKernel,
    RowKernel,
    ScatterKernel,
    lists_of,
)

_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "less": "<", "at_most": "<=",
    "equal": "==", "unequal": "!=", "and": "&", "or": "|",
}  # fmt: skip


class Text(str):
    """Shows itself unquoted at a prompt or in a notebook."""

    __repr__ = str.__str__


def listing(linked: Executable, constants: dict[int, float]) -> str:
    """Each kernel in the order of its first call. Scalar code is summed up in one line."""
    return _listing(list(linked.steps()), constants)


def _listing(steps: Sequence[tuple[AnyKernel, Sequence[int]]], constants: dict[int, float]) -> str:
    counts = Counter(id(kernel) for kernel, _ in steps)

    lines: list[str] = []
    arrays: dict[tuple[int, bool], str] = {}  # by where they start
    operations = blocks = 0
    for kernel, starts in steps:
        if not (calls := counts.pop(id(kernel), 0)):
            continue
        if isinstance(kernel, LoopKernel):
            turn = kernel.turn
            notes = [f"tapes {kernel.width:,} number(s) a turn"] if kernel.width else []
            notes += ["in registers"] * isinstance(turn, InlinedTurn)
            notes += [f"runs {calls:,} times"] * (calls > 1)
            lines.append("loop:" + (f"  # {'; '.join(notes)}" if notes else ""))
            body = turn.steps if isinstance(turn, InlinedTurn) else list(turn.body.steps())
            lines.append(indent(_listing(body, {}), "    "))
        elif isinstance(kernel, RowKernel):
            what = f"{len(kernel.columns):,} number(s) from a tape"
            lines.append(f"read {what}" + f"  # runs {calls:,} times" * (calls > 1))
        elif isinstance(kernel, ScatterKernel):
            what = f"{kernel.terms:,} number(s) among {kernel.op.size:,}"
            lines.append(f"scatter {what}" + f"  # runs {calls:,} times" * (calls > 1))
        elif not kernel.is_block:
            names = [
                f"{constants[start]:g}"
                if start in constants
                and calls == 1
                and access == Access((0,) * len(access.strides))
                else arrays.setdefault((start, bool(access.table_strides)), f"a{len(arrays)}")
                for start, access in zip(starts, kernel.accesses)
            ]
            lines += _loop(kernel, names, calls)
        else:
            blocks += 1
            operations += calls * sum(op not in ("load", "store") for op, *_ in kernel.nest.body)
    if blocks:
        lines.append(f"scalar code: {operations:,} operation(s), in {blocks:,} distinct block(s)")
    return Text("\n".join(lines) or "nothing to compute")


def _loop(kernel: Kernel, arrays: list[str], calls: int) -> Iterator[str]:
    nest = kernel.nest
    names = ["sample", *"ij"[: len(nest.extents) - 2], "k"]

    def ranges(axes: tuple[int, ...]) -> str:
        return ", ".join(f"{names[a]} < {nest.extents[a]}" for a in axes if nest.extents[a] > 1)

    def operand(number: int) -> str:
        access = kernel.accesses[number]
        indices = ", ".join(name for axis, name in enumerate(names) if access.moves_along(axis))
        indices = f"lookup({indices})" if access.table_strides else indices
        return f"{arrays[number]}[{indices}]" if indices else arrays[number]

    lists = range(lists_of(nest.fold))
    shares = len(lists) == 2 and any(
        kernel.accesses[0].moves_along(axis) != kernel.accesses[1].moves_along(axis)
        for axis in nest.result_axes
    )
    notes = ["matrix product"] * shares + [f"runs {calls:,} times"] * (calls > 1)
    if nest.extents[nest.list_axis] > 1:
        notes.append(f"vectors along {names[nest.list_axis]}")
    over = ranges(nest.result_axes)
    yield (f"for {over}:" if over else "once:") + (f"  # {'; '.join(notes)}" if notes else "")

    texts: dict[int, str] = {}
    temporaries = count()
    for position, (op, *inputs) in enumerate(nest.body):
        if op == "load":
            texts[position] = operand(inputs[0])
            continue
        if op == "store":
            yield f"    {operand(inputs[0])} = {texts[inputs[1]]}"
            continue
        arguments = [texts[i] for i in inputs]
        if op in TAKES:
            text = f"table[{arguments[1]}]"
        elif op == "fold":
            terms = " * ".join(map(operand, lists))
            name = "max" if nest.fold == "largest" else "sum"
            text = f"{name}({terms} for {ranges(nest.folded_axes)})"
        elif op in _SIGNS:
            text = f" {_SIGNS[op]} ".join(arguments)
        else:
            text = f"{op}({', '.join(arguments)})"
        texts[position] = f"t{next(temporaries)}"
        yield f"    {texts[position]} = {text}"
