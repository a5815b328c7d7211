"""Take nested arguments apart into numbers, and outline nested results."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...core.floats import Traced, as_number
from ...core.nodes import data_of
from ...engine import Value
from ..graph import Graph
from .symbol import Symbol, node_of

MAX_NESTING = 32

PLAIN = frozenset({float, int, np.float64})
_SEQUENCES = (list, tuple, range)


class NotNumbersError(Exception):
    """An argument holds Values, so the function is part of a larger graph."""


def flatten(x: Any, numbers: list[Any], arrays: list[np.ndarray], depth: int = 0) -> object:
    """Append the numbers and arrays in `x`. Return the rest of it: what a program is fixed to."""
    kind = type(x)
    if isinstance(x, _SEQUENCES):
        for item in x:
            if type(item) not in PLAIN:
                break
        else:
            numbers += x
            return kind, len(x)
        parts: list[object] = [kind]
        for item in x:
            parts.append(flatten(item, numbers, arrays, _deeper(depth)))
        return tuple(parts)
    if kind is np.ndarray and x.dtype.kind in "fiub" and x.ndim:
        arrays.append(x)
        return x.shape
    if kind in PLAIN:
        numbers.append(x)
        return float
    if isinstance(x, dict):
        return dict, *[
            (key, flatten(item, numbers, arrays, _deeper(depth))) for key, item in x.items()
        ]
    if isinstance(x, (Value, Traced)):
        raise NotNumbersError
    if x is None or isinstance(x, (bool, np.bool_, str)):
        return repr(x)
    if (number := as_number(x)) is not None:
        return flatten(float(number), numbers, arrays)
    if hasattr(x, "__array__") and not isinstance(x, (np.ma.MaskedArray, np.matrix)):
        array = np.asarray(x)
        if array.dtype == object and any(isinstance(item, (Value, Traced)) for item in array.flat):
            raise NotNumbersError
        if array.dtype.kind in "fiubO":
            return flatten(array.astype(float), numbers, arrays)
    raise TypeError(
        f"A compiled function takes numbers, and lists and plain arrays of them, not {x!r:.60}. "
        "Fix any other argument first: jit(functools.partial(f, name=...))."
    )


def _deeper(depth: int) -> int:
    if depth > MAX_NESTING:
        raise ValueError(f"An argument is nested more than {MAX_NESTING} deep. Flatten it.")
    return depth + 1


class Inputs(NamedTuple):
    """The input nodes for what `flatten` collects."""

    numbers: list[int]
    arrays: list[list[int]]


def stand_in(x: Any, graph: Graph, inputs: Inputs) -> Any:
    """`x` with a new input of `graph` in the place of each number."""
    if isinstance(x, _SEQUENCES):
        items = [stand_in(item, graph, inputs) for item in x]
        return _same_tuple(x, items) if isinstance(x, tuple) else items
    if isinstance(x, dict):
        return {key: stand_in(item, graph, inputs) for key, item in x.items()}
    if x is None or isinstance(x, (bool, np.bool_, str)):
        return x
    if not np.shape(x):
        inputs.numbers.append(graph.inputs(1)[0])
        return Symbol(graph, inputs.numbers[-1])
    inputs.arrays.append(list(graph.inputs(np.size(x))))
    symbols = [Symbol(graph, node) for node in inputs.arrays[-1]]
    return np.array(symbols, dtype=object).reshape(np.shape(x))


def contents(x: Any) -> list[object]:
    """Everything in a stand-in, to tell whether the function wrote to it."""
    if not isinstance(x, (list, tuple, dict, np.ndarray)):
        return [x.node if isinstance(x, Symbol) else repr(x)]
    items = x.values() if isinstance(x, dict) else x.flat if isinstance(x, np.ndarray) else x
    return [leaf for item in items for leaf in contents(item)]


class Output(NamedTuple):
    """A number or an array among the results."""

    shape: tuple[int, ...]
    nodes: list[int]


def outline(result: Any, graph: Graph, nodes: list[int]) -> Any:
    """`result` with an Output for each number, array or rectangular list. Appends their nodes."""
    if result is None or isinstance(result, str):
        return result
    if isinstance(result, tuple):
        return _same_tuple(result, [outline(item, graph, nodes) for item in result])
    if isinstance(result, dict):
        return {key: outline(item, graph, nodes) for key, item in result.items()}
    if (output := _as_output(result, graph)) is not None:
        nodes += output.nodes
        return output
    if isinstance(result, (list, np.ndarray)):
        return [outline(item, graph, nodes) for item in result]
    raise TypeError(
        "A compiled function returns numbers, Values, and lists, arrays, tuples or dicts of them, "
        f"not a {type(result).__name__}."
    )


def _as_output(result: Any, graph: Graph) -> Output | None:
    if not isinstance(result, (list, tuple)) and not getattr(result, "ndim", 0):
        number = as_number(data_of(result))
        return None if number is None else Output((), [node_of(graph, number)])
    if isinstance(result, np.ndarray) and not result.size:
        return Output(result.shape, [])
    rows = [row for item in result if (row := _as_output(item, graph)) is not None]
    if len(rows) < len(result) or len({row.shape for row in rows}) > 1:
        return None
    return Output((len(rows), *(rows[0].shape if rows else ())), [n for r in rows for n in r.nodes])


def _same_tuple(model: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    return getattr(model, "_make", tuple)(items)  # a named tuple keeps its names
