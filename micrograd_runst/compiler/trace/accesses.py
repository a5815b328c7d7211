"""The hooks for reading variables, attributes and items."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...core.ndarrays import object_array
from ...core.nodes import data_of
from ...core.ufuncs import ObjectArray
from ...engine import Value
from .kinds import TRUTHS
from .libraries import is_impure
from .merging import Either, look_up, original
from .places import MISSING
from .recording import SharedArgument, being_traced, uses_opaque
from .structure import leaves
from .symbol import Symbol, kind_of

CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)
_NUMBERS = frozenset({float, int, bool, Symbol})

_current = being_traced.get


def load(thing: Any, name: str = "") -> Any:
    """`thing` has just been read from a variable, an attribute or a container."""
    if (kind := type(thing)) in _NUMBERS or (graph := _current()) is None:
        return thing
    if (key := id(thing)) in graph.aliases and graph.aliases[key][1].is_outdated():
        return original(graph, thing)
    if kind is Value or kind is list:
        return thing
    if isinstance(thing, Either):
        if (thing := thing.resolve()) is MISSING:
            raise UnboundLocalError(f"The variable {name!r} has no value.")
        return load(thing, name)
    if key in graph.harmless:
        return thing
    if key in graph.opaque or (isinstance(thing, CODE) and is_impure(thing)):
        graph.refuse(uses_opaque(name or graph.opaque.get(key, "something")))
    if kind is type or kind is FunctionType or kind is ModuleType or kind is BuiltinFunctionType:
        graph.harmless[key] = thing
    if graph.forks and isinstance(thing, Iterator) and key not in graph.forks[-1].made:
        graph.commit()
    return graph.stand_ins.get(key, thing)


def new(thing: Any) -> Any:
    """`thing` has just been made."""
    if (graph := _current()) is not None and graph.forks:
        graph.forks[-1].made[id(thing)] = thing
    return thing


def real(thing: Any) -> Any:
    """For code that asks which object `thing` is, or for more of it than its numbers."""
    if (graph := _current()) is None:
        return thing
    if id(thing := original(graph, thing)) in graph.given:
        graph.refusal = SharedArgument(graph.given[id(thing)])
        raise graph.refusal
    return thing


def followed(thing: Any) -> Any:
    """On a bare array of objects, NumPy compares and chooses by `bool`: a path for each outcome."""
    if type(thing) is np.ndarray and thing.dtype == object and holds_symbols(thing):
        return thing.view(ObjectArray)
    return thing


def holds_symbols(nest: Any) -> bool:
    return any(isinstance(data_of(x), Symbol) for x in leaves(nest))


def dtype_of(thing: Any) -> Any:
    items = thing.flat if isinstance(thing, np.ndarray) and thing.dtype == object else [thing]
    first = next((x for x in items if isinstance(x, Symbol)), None)
    return thing.dtype if first is None else np.dtype(first.__class__)


def item(container: Any, key: Any) -> Any:
    """`container[key]`"""
    if isinstance(key, Symbol) and key.may_be_whole and isinstance(container, dict):
        if not _is_numbered(container):
            return load(container[key.__index__()])
        key = key - next(iter(container))
        key.graph.guard((key >= 0).node)
        container = list(container.values())
    if type(key) is not int and isinstance(container, (list, tuple, range, np.ndarray)):
        if type(key) is Value and isinstance(key.data, Symbol):  # as in table[round(x)]
            key = key.data.of_kind(int)
        if isinstance(key, Symbol) and key.may_be_whole:
            return look_up(container, key)
        if isinstance(container, np.ndarray):
            key = plain_key(np.array(key) if type(key) is list and holds_symbols(key) else key)
            parts = key if type(key) is tuple else (key,)
            if any(map(_is_traced, parts)):
                return _array_item(container, parts)
    return load(container[key])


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
        return array[tuple(x.astype(int) if isinstance(x, np.ndarray) else x for x in parts)]
    entry, others = item(np.moveaxis(array, axis, 0), parts[axis]), parts[:axis] + parts[axis + 1 :]
    return item(entry, others) if others else entry
