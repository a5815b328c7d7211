"""A result with slots for its numbers, which gives it back in the plain function's own form."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...engine import Value
from .recording import Recording
from .structure import array_of, is_array, is_sequence, leaves, outline
from .symbol import Symbol, is_whole, node_of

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
            i = next(values)
            return lambda values, _: values[i]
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
