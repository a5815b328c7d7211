"""What each operation of a graph means, in plain Python. It is slow, and easy to trust."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import floats
from .graph import Graph


def _dot(*factors: float) -> float:
    return sum(map(operator.mul, factors, factors[len(factors) // 2 :]))


def _take(*table_and_index: float) -> float:
    index = table_and_index[-1]
    return table_and_index[int(index)] if 0 <= index < len(table_and_index) - 1 else math.nan


# Any other op is the function of that name in `floats`.
MEANINGS: dict[Any, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "pow": floats.power,
    "floor": lambda x: x // 1 if math.isfinite(x) else x,
    "fmod": lambda a, b: floats.with_ieee_rules(np.fmod, a, b),
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "unequal": operator.ne,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "select": lambda condition, a, b: a if condition else b,
    "dot": _dot,
    "sum": lambda *terms: sum(terms),
    "largest": lambda *terms: max(terms),
    "take": _take,
}


def evaluate(graph: Graph, inputs: dict[int, float], numbers: list[Any], stop: int) -> None:
    """Extend `numbers`, the results of the first nodes, to the nodes before `stop`."""
    start, number_of = len(numbers), numbers.__getitem__
    for op, arguments in zip(graph.ops[start:stop], graph.arguments[start:stop]):
        if not arguments:
            node = len(numbers)
            numbers.append(graph.constants[node] if op == "constant" else inputs[node])
            continue
        meaning = MEANINGS.get(op) or getattr(floats, str(op))
        try:
            numbers.append(meaning(*map(number_of, arguments)))
        except ArithmeticError:
            numbers.append(floats.with_ieee_rules(meaning, *map(number_of, arguments)))
