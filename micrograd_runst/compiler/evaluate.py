"""What each operation of a graph means, in plain Python. It is slow, and easy to trust."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from ..core import floats
from .graph import Callee, Graph, Op, Scatter

CALLS_TO_WRITE_OUT = 30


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

    For an operation with several results, the entry is the list of them.
    """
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
        if isinstance(op, Callee):
            self[op] = _functions.get(op) or _functions.setdefault(op, _CalleeFunction(op))
        elif isinstance(op, Scatter):
            self[op] = partial(_scatter, op.size)
        else:
            self[op] = getattr(floats, str(op))
        return self[op]


class _CalleeFunction:
    """Evaluates a callee. One that is called often is written out as Python, which is quicker."""

    def __init__(self, callee: Callee) -> None:
        self.graph, self.nodes = callee.graph, callee.nodes
        self.inputs, self.outputs = callee.inputs, callee.outputs
        self.calls = 0

    def __call__(self, *arguments: float) -> list[Any]:
        self.calls += 1
        if self.calls >= CALLS_TO_WRITE_OUT:
            try:
                return self._written_out(*arguments)
            except ArithmeticError:
                pass
        numbers: list[Any] = []
        inputs = defaultdict(float, zip(self.inputs, arguments))
        evaluate(self.graph, inputs, numbers, max(self.outputs, default=-1) + 1)
        return [numbers[node] for node in self.outputs]

    @cached_property
    def _written_out(self) -> Callable[..., list[Any]]:
        graph, meanings = self.graph, _Meanings(MEANINGS)
        scope: dict[str, Any] = {f"n{node}": number for node, number in graph.constants.items()}
        lines = [f"def callee({', '.join(f'n{node}' for node in self.inputs)}):"]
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
        return scope["callee"]


_SIGNS: dict[Op, str] = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_functions: WeakKeyDictionary[Callee, _CalleeFunction] = WeakKeyDictionary()
