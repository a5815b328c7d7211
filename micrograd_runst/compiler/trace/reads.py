"""The hooks for reading attributes and items, and for asking what a thing is."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from typing import Any

import numpy as np

from ...core.ndarrays import object_array
from ...core.nests import leaves
from ...core.nodes import data_of
from ...core.object_arrays import dtype_of
from ...engine import Value
from .errors import Unusable
from .hints import EXACT_KINDS, OPEN_OBJECTS
from .kinds import TRUTHS, UNCERTAIN
from .lookups import look_up
from .merging import is_number
from .recording import current
from .symbol import Symbol, kind_of

# What a Value has beside its number and its operations.
_OF_THE_NODE = frozenset("grad label _prev _op _children _local_grads _backward __dict__".split())
_OF_THE_MEMORY = frozenset("data itemsize nbytes strides base flags ctypes __class__".split())


def new(thing: Any) -> Any:
    """`thing` has just been made."""
    if regions := current().regions:
        regions[-1].made[id(thing)] = thing
    return thing


def identical(thing: Any) -> Any:
    """For code that asks which object `thing` is, or for more of it than its numbers."""
    graph = current()
    if isinstance(thing, Symbol):
        graph.refuse("it asks whether a computed number `is` another. Compare them with ==")
    if id(thing) in graph.rebound:
        graph.refuse(
            "it asks which object a variable holds, and that changes. Keep an index there instead"
        )
    graph.choices.need_identity(thing)
    if id(thing) in graph.given:
        graph.retry(graph.hints.by_identity, graph.given[id(thing)])
    return thing


def with_known_type(thing: Any, *, exactly: bool = True) -> Any:
    """For code that depends on the type of `thing`: `exactly`, or on whether it is a Value."""
    graph = current()
    if type(thing) is Unusable:
        thing.stop()
    if type(thing) is Value and (is_value := graph.choices.is_value(thing)) is not True:
        thing = thing if is_value else thing.data
    if exactly and isinstance(thing, Symbol) and thing.kind in UNCERTAIN:
        graph.retry(graph.hints.precautions, EXACT_KINDS)
    return thing


def attribute(thing: Any, name: str) -> Any:
    """`thing.name`, for the names in `rewrite._WATCHED`."""
    if type(thing) is Value:
        if name in _OF_THE_NODE:
            identical(thing)
        if name == "_backward":
            current().commit()
        return getattr(with_known_type(thing, exactly=False), name)
    if name == "__dict__":
        return attributes(thing)
    if isinstance(thing, Symbol) or (isinstance(thing, np.ndarray) and thing.dtype == object):
        if name == "dtype":
            return np.dtype(thing.__class__) if isinstance(thing, Symbol) else _dtype_of(thing)
        if name in _OF_THE_MEMORY:
            current().refuse(f"it reads `.{name}` of a computed number or array. Do that outside")
    return getattr(thing, name)


def attributes(thing: Any) -> Any:
    """`vars(thing)`"""
    if OPEN_OBJECTS not in (graph := current()).hints.precautions:
        graph.retry(graph.hints.precautions, OPEN_OBJECTS)
    return vars(identical(thing))


def holds_symbols(nest: Any) -> bool:
    return any(isinstance(data_of(x), Symbol) for x in leaves(nest))


def _dtype_of(array: np.ndarray) -> np.dtype[Any]:
    return dtype_of(array) if all(map(is_number, array.flat)) else array.dtype


def item(container: Any, key: Any) -> Any:
    """`container[key]`"""
    if type(container) is not list and isinstance(container, defaultdict) and key not in container:
        current().change_for_good(container)
    if type(key) is int or type(key) is str:
        return container[key]
    if isinstance(container, dict):
        if not (isinstance(key, Symbol) and key.may_be_whole and _is_numbered(container)):
            return container[identical(key) if isinstance(key, Value) else key]
        key = key - next(iter(container))
        key.graph.guard((key >= 0).node)
        container = list(container.values())
    if (
        type(container) in (list, tuple, range)
        or isinstance(container, np.ndarray)
        or _is_ready(container)
    ):
        if type(key) is Value and isinstance(key.data, Symbol):  # as in table[round(x)]
            key = key.data.of_kind(int)
        if isinstance(key, Symbol) and key.may_be_whole:
            if key.kind in TRUTHS and isinstance(container, np.ndarray):
                return container[bool(key)]
            return look_up(container, with_known_type(key))
        if isinstance(container, np.ndarray):
            is_listed = type(key) is not tuple and isinstance(key, list) and holds_symbols(key)
            key = plain_key(np.array(key, object) if is_listed else key)
            parts = key if type(key) is tuple else (key,)
            if any(map(_is_traced, parts)):
                return _array_item(container, parts)
    return container[key]


def _is_ready(container: Any) -> bool:
    return getattr(type(container), "is_plain_list", False)


def _is_numbered(container: Any) -> bool:
    """Whether it is a dict whose keys count up, from any start."""
    first = next(iter(container), None) if type(container) is dict else None
    return type(first) is int and list(container) == list(range(first, first + len(container)))


def _is_traced(key: Any) -> bool:
    return isinstance(key, Symbol) or (isinstance(key, np.ndarray) and key.dtype == object)


def plain_key(key: Any) -> Any:
    """A mask decides the size of the result, so it has to follow the example."""
    if isinstance(key, np.ndarray) and key.dtype == object and kind_of(key.flat[0]) in TRUTHS:
        return np.array([bool(x) for x in key.flat]).reshape(key.shape)
    return key


def _array_item(array: Any, parts: tuple[Any, ...]) -> Any:
    """`array[i, j]`, `array[:, j]`, `array[indices]` or `array[rows, columns]`."""
    if all(isinstance(part, np.ndarray) for part in parts):
        together = np.broadcast(*parts)
        rows = np.array([reduce(item, index, array) for index in together], dtype=object)
        return object_array(list(rows.flat), together.shape + rows.shape[1:])
    axis = next(i for i, part in enumerate(parts) if _is_traced(part))
    if not all(isinstance(part, (int, np.integer, slice)) for part in parts):
        return array[tuple(_whole(x) if isinstance(x, np.ndarray) else x for x in parts)]
    rows, others = np.moveaxis(array, axis, 0) if axis else array, parts[:axis] + parts[axis + 1 :]
    entry = item(rows, parts[axis])
    return item(entry, others) if others else entry


def _whole(indices: np.ndarray) -> np.ndarray:
    return np.array([x.__index__() for x in indices.flat], int).reshape(indices.shape)
