"""What a traced call gives: as numbers and arrays, or in the plain function's own form."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...core.floats import Traced
from ...core.ndarrays import object_array
from ...core.nodes import data_of
from ...engine import Value
from .kinds import is_whole
from .recording import Recording
from .structure import FIXED, array_of, is_array, is_sequence, kind_of_all, leaves
from .symbol import Symbol, kind_of, node_of


class Output(NamedTuple):
    """A number or an array among the results."""

    shape: tuple[int, ...] | None
    nodes: list[int]
    kind: type = float


def outline(result: Any, graph: Recording, *, stack_lists: bool) -> Any:
    """`result` with an Output for each computed number or array, and perhaps rectangular list."""
    if is_array(result) or (stack_lists and type(result) is list):
        numbers = _rectangle(result)
        if numbers is not None:
            has_values = any(isinstance(x, Value) for x in numbers.flat)
            kind = float if has_values else kind_of_all(list(numbers.flat))
            nodes = [node_of(graph, data_of(x)) for x in numbers.flat]
            return Output(numbers.shape, nodes, kind if is_whole(kind) else float)
    if type(result) is dict:
        return {key: outline(x, graph, stack_lists=stack_lists) for key, x in result.items()}
    if is_sequence(result) or is_array(result):
        items = [outline(x, graph, stack_lists=stack_lists) for x in result]
        return getattr(result, "_make", tuple)(items) if isinstance(result, tuple) else items
    if isinstance(number := data_of(result), Symbol):
        return Output(None, [node_of(graph, number)], kind_of(number))
    if not isinstance(number, (*FIXED, float, int, np.number)):
        graph.refuse(
            f"it gives something of type {type(result).__name__}. Return numbers, Values, and "
            "lists, arrays, tuples or dicts of them"
        )
    return number


def outputs_in(plan: Any) -> Iterator[int]:
    if isinstance(plan, Output):
        yield from plan.nodes
    elif isinstance(plan, (list, tuple, dict)):
        for item in plan.values() if isinstance(plan, dict) else plan:
            yield from outputs_in(item)


def as_numbers(result: Any) -> Any:
    """A plain function's result, in the form that compiled code would give."""
    if type(result) is list or (is_array(result) and result.dtype == object):
        if (numbers := _rectangle(result)) is not None:
            items = [*map(data_of, numbers.flat)]
            if any(isinstance(x, Symbol) for x in items):
                return object_array(items, numbers.shape)
            is_exact = items and all(isinstance(x, (int, np.integer)) for x in numbers.flat)
            return np.array(items, dtype=None if is_exact else float).reshape(numbers.shape)
        return list(map(as_numbers, result))
    if type(result) is dict:
        return {key: as_numbers(item) for key, item in result.items()}
    if isinstance(result, tuple) and is_sequence(result):
        return getattr(result, "_make", tuple)(map(as_numbers, result))
    return data_of(result)


def _rectangle(nest: Any) -> np.ndarray | None:
    """An array of its numbers, if it holds nothing else and its rows are of one length."""
    try:
        array = np.array(nest, dtype=object) if not is_array(nest) else np.asarray(nest)
    except ValueError:
        return None
    is_numbers = all(isinstance(x, (Value, Traced, Real, np.bool_)) for x in array.flat)
    return array if is_numbers else None


Filler = Callable[[list[Any], list[Any]], Any]


class Template(NamedTuple):
    fill: Filler  # given its Values, and its other computed numbers
    nodes: list[int]  # of those numbers


def template_of(result: Any, graph: Recording) -> Template:
    outline(result, graph, stack_lists=False)  # which refuses what is not numbers
    nodes = [node_of(graph, x) for x in leaves(result) if isinstance(x, Symbol)]
    values, numbers = count(), count()

    def filler(x: Any) -> Filler:
        if isinstance(x, Value):
            i, label = next(values), x.label
            return lambda values, _: _labelled(values[i], label) if label else values[i]
        if isinstance(x, Symbol):
            i, kind = next(numbers), x.kind
            return lambda _, numbers: as_kind(kind, numbers[i])
        if is_array(x) and x.dtype != object:
            return lambda *_: x.copy()
        if not (is_sequence(x) or is_array(x) or type(x) is dict):
            return lambda *_: x
        parts = [filler(item) for item in (x.values() if type(x) is dict else _items(x))]
        pack = _packer(x)
        return lambda values, numbers: pack([part(values, numbers) for part in parts])

    return Template(filler(result), nodes)


def _labelled(value: Value, label: str) -> Value:
    value.label = label
    return value


def as_kind(kind: type, number: Any) -> Any:
    if isinstance(number, Symbol):
        return number.of_kind(kind)
    return kind(number) if is_whole(kind) or kind is np.float64 else number


def _items(x: Any) -> Any:
    return x.flat if is_array(x) else x


def _packer(x: Any) -> Callable[[list[Any]], Any]:
    if type(x) is dict:
        keys = list(x)
        return lambda items: dict(zip(keys, items))
    if is_array(x):
        shape = x.shape
        return lambda items: array_of(items, shape)
    return getattr(x, "_make", tuple) if isinstance(x, tuple) else list
