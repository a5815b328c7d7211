"""What each operation of a graph means, in plain Python. It is slow, and easy to trust."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from ..core import floats
from .graph import Graph, Loop, Op, Row, Scatter, TraceError

CALLS_TO_WRITE_OUT = 30
MOST_LOOP_OPERATIONS = 5_000_000  # in all the turns of one call of `evaluate`

_loop_operations: ContextVar[int] = ContextVar("loop_operations")


def _dot(*factors: float) -> float:
    return floats.total(map(operator.mul, factors, factors[len(factors) // 2 :]))


def _take(table: tuple[float, ...], index: float, size: float) -> float:
    return table[int(index)] if 0 <= index < size else math.nan


def _scatter(size: int, *indices_and_numbers: float) -> list[float]:
    totals, terms = [0.0] * size, len(indices_and_numbers) // 2
    for index, number in zip(indices_and_numbers, indices_and_numbers[terms:]):
        if 0 <= index < size:
            totals[int(index)] += number
    return totals


def _row(width: int, tape: list[list[float]] | float, index: float) -> list[float]:
    rows = tape if isinstance(tape, list) else []  # the number 0 is a tape without rows
    row = rows[int(index)] if 0 <= index < len(rows) else []
    return row if len(row) == width else [0.0] * width


def _loop(body: _BodyFunction, carried: int, summed: int, *arguments: Any) -> list[Any]:
    state, invariants = arguments[:carried], arguments[carried:]
    totals = [0.0] * summed
    tape: list[list[float]] = []
    while abs(state[0]) > 0:
        _loop_operations.set(operations := _loop_operations.get() + body.operations)
        if operations > MOST_LOOP_OPERATIONS:
            raise TraceError(
                f"These loops take more than {MOST_LOOP_OPERATIONS:,} operations, which is too "
                "many to work out before they are compiled."
            )
        outputs = body(*state, *invariants)
        state = tuple(outputs[:carried])
        if summed:
            totals = list(map(operator.add, totals, outputs[carried:]))
        tape.append(outputs[carried + summed :])
    return [float(len(tape)), tape, *state, *totals]


# Any other op is the function of that name in `floats`.
MEANINGS: dict[Any, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "pow": floats.power,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "unequal": operator.ne,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "select": lambda condition, a, b: a if condition else b,
    "dot": _dot,
    "sum": lambda *terms: floats.total(terms),
    "largest": lambda *terms: max(terms),
    "table": lambda *entries: entries,
    "take": _take,
    "copy": lambda x: x,
}


def evaluate(graph: Graph, inputs: dict[int, float], numbers: list[Any], stop: int) -> None:
    """Extend `numbers`, the results of the first nodes, to the nodes before `stop`.

    For an operation with several results, the entry is the list of them. A tape is a list of rows.
    """
    _loop_operations.set(0)
    start, number_of, append = len(numbers), numbers.__getitem__, numbers.append
    meanings = _Meanings(MEANINGS)
    for op, arguments in zip(graph.ops[start:stop], graph.arguments[start:stop]):
        try:
            if len(arguments) == 2:
                a, b = arguments
                append(meanings[op](numbers[a], numbers[b]))
            elif op == "result":
                append(numbers[arguments[0]][len(numbers) - arguments[0] - 1])
            elif op == "input":
                append(inputs[len(numbers)])
            elif op == "constant":
                append(graph.constants[len(numbers)])
            else:
                append(meanings[op](*map(number_of, arguments)))
        except ArithmeticError:
            append(floats.with_ieee_rules(meanings[op], *map(number_of, arguments)))


class _Meanings(dict[Op, Callable[..., Any]]):
    def __missing__(self, op: Op) -> Callable[..., Any]:
        if isinstance(op, Row):
            self[op] = partial(_row, op.width)
        elif isinstance(op, Loop):
            self[op] = partial(_loop, _function_of(op), op.carried, op.summed)
        elif isinstance(op, Scatter):
            self[op] = partial(_scatter, op.size)
        else:
            self[op] = getattr(floats, str(op))
        return self[op]


def _function_of(loop: Loop) -> _BodyFunction:
    return _functions.get(loop) or _functions.setdefault(loop, _BodyFunction(loop))


class _BodyFunction:
    """Evaluates a loop's body. One that runs often is written out as Python, which is quicker."""

    def __init__(self, loop: Loop) -> None:
        self.graph, self.nodes = loop.graph, loop.nodes
        self.inputs, self.outputs = loop.inputs, loop.outputs
        self.calls = 0
        operands = sum(len(self.graph.arguments[node]) for node in self.nodes)
        self.operations = operands // 2 + len(self.outputs)  # roughly, for a turn

    def __call__(self, *arguments: float) -> list[Any]:
        self.calls += 1
        if self.calls >= CALLS_TO_WRITE_OUT:
            try:
                return self._written_out(*arguments)
            except ArithmeticError:
                pass
        graph, meanings = self.graph, _Meanings(MEANINGS)
        numbers: dict[int, Any] = dict(zip(self.inputs, arguments))
        for node in self.nodes:
            op, sources = graph.ops[node], graph.arguments[node]
            if op == "constant":
                numbers[node] = graph.constants[node]
            elif op == "result":
                numbers[node] = numbers[sources[0]][node - sources[0] - 1]
            else:
                operands = [numbers[source] for source in sources]
                try:
                    numbers[node] = meanings[op](*operands)
                except ArithmeticError:
                    numbers[node] = floats.with_ieee_rules(meanings[op], *operands)
        return [numbers[node] for node in self.outputs]

    @cached_property
    def _written_out(self) -> Callable[..., list[Any]]:
        graph, meanings = self.graph, _Meanings(MEANINGS)
        scope: dict[str, Any] = {f"n{node}": number for node, number in graph.constants.items()}
        lines = [f"def body({', '.join(f'n{node}' for node in self.inputs)}):"]
        for node in self.nodes:
            op, names = graph.ops[node], [f"n{argument}" for argument in graph.arguments[node]]
            if op in _SIGNS:
                lines.append(f" n{node} = {_SIGNS[op].join(names)}")
            elif op == "result":
                lines.append(f" n{node} = {names[0]}[{node - graph.arguments[node][0] - 1}]")
            elif op != "constant":
                scope[f"f{node}"] = meanings[op]
                lines.append(f" n{node} = f{node}({', '.join(names)})")
        lines.append(f" return [{', '.join(f'n{node}' for node in self.outputs)}]")
        exec("\n".join(lines), scope)
        return scope["body"]


_SIGNS: dict[Op, str] = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_functions: WeakKeyDictionary[Loop, _BodyFunction] = WeakKeyDictionary()
