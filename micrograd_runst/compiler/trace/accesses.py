"""The hooks for reading and writing variables, attributes and items."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import reduce
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...branches import checked_index
from ...core.ndarrays import object_array
from ...engine import Value
from .kinds import TRUTHS
from .libraries import is_impure
from .merging import Either, look_up, merge_now, original
from .places import MISSING, Place, in_cell
from .recording import Recording, being_traced, uses_opaque
from .symbol import Symbol, kind_of

LONGEST_MERGED_STORE = 256  # entries of a list that `entries[i] = x` may write to

CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)
_NUMBERS = frozenset({float, int, bool, Symbol})
MUTABLE = (list, dict, set, deque, bytearray, np.ndarray)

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
    if key in graph.opaque or (isinstance(thing, CODE) and is_impure(thing)):
        graph.refuse(uses_opaque(name or graph.opaque.get(key, "something")))
    if graph.forks and isinstance(thing, Iterator) and key not in graph.forks[-1].made:
        graph.commit()
    return graph.stand_ins.get(key, thing)


def new(thing: Any) -> Any:
    """`thing` has just been made."""
    if (graph := _current()) is not None and graph.forks:
        graph.forks[-1].made[id(thing)] = thing
    return thing


def real(thing: Any) -> Any:
    return thing if (graph := _current()) is None else original(graph, thing)


def dtype_of(thing: Any) -> Any:
    items = thing.flat if isinstance(thing, np.ndarray) and thing.dtype == object else [thing]
    first = next((x for x in items if isinstance(x, Symbol)), None)
    return thing.dtype if first is None else np.dtype(first.__class__)


def item(container: Any, key: Any) -> Any:
    """`container[key]`"""
    if type(key) is not int and isinstance(container, (list, tuple, range, np.ndarray)):
        if type(key) is Value and isinstance(key.data, Symbol):  # as in table[round(x)]
            key = key.data.of_kind(int)
        if isinstance(key, Symbol) and key.may_be_whole:
            return look_up(container, key)
        if isinstance(container, np.ndarray):
            key = _plain_key(key)
            parts = key if type(key) is tuple else (key,)
            if any(map(_is_traced, parts)):
                return _array_item(container, parts)
    return load(container[key])


def _is_traced(key: Any) -> bool:
    return isinstance(key, Symbol) or (isinstance(key, np.ndarray) and key.dtype == object)


def _plain_key(key: Any) -> Any:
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


def in_place(thing: Any, appends: bool = True) -> Any:
    """`thing` is about to be changed by `+=`, or by one of its methods."""
    if not isinstance(thing, MUTABLE) or (graph := _current()) is None:
        return thing
    thing = original(graph, thing)
    graph.written_to.append(id(thing))
    if appends and type(thing) is list:
        _note(graph, Place(thing, slice(len(thing), None)))
    else:
        _unless_new(graph, thing)
    return thing


def may_assign(mentions: FunctionType) -> None:
    """A function has declared global or nonlocal the variables that this lambda mentions."""
    if (graph := _current()) is not None:
        for cell in mentions.__closure__ or ():
            _note(graph, in_cell(cell))
        for name in mentions.__code__.co_names:
            _note(graph, Place(mentions.__globals__, name))


def _note(graph: Recording, place: Place) -> None:
    if graph.forks:
        graph.forks[-1].note(place)


def _unless_new(graph: Recording, thing: Any) -> None:
    if graph.forks and id(thing) not in graph.forks[-1].made:
        graph.commit()


_held = object.__getattribute__


class Target:
    """Stands for `x` in `x.name = ...`, `x[key] += ...` and `del x[key]`."""

    def __init__(self, thing: Any) -> None:
        object.__setattr__(self, "thing", real(thing))

    def __getattribute__(self, name: str) -> Any:
        return in_place(load(getattr(_held(self, "thing"), name), name))

    def __getitem__(self, key: Any) -> Any:
        return in_place(item(_held(self, "thing"), key))

    def __setattr__(self, name: str, content: Any) -> None:
        set_attribute(_held(self, "thing"), name, content)

    def __setitem__(self, key: Any, content: Any) -> None:
        thing, graph = _held(self, "thing"), _current()
        is_sequence = type(thing) is list or (isinstance(thing, np.ndarray) and thing.ndim == 1)
        if is_sequence and isinstance(key, Symbol) and len(thing) <= LONGEST_MERGED_STORE:
            position = checked_index(key, len(thing), allow_negative=True)
            for i in range(len(thing)):
                is_here = (position == i) | (position == i - len(thing))
                self[i] = merge_now(is_here, content, thing[i])
            return
        if graph is not None:
            graph.written_to.append(id(thing))
        if graph is not None and graph.forks:
            if is_sequence and type(key) is int:
                _note(graph, Place(thing, range(len(thing))[key]))
            elif type(thing) is dict and key in thing:
                _note(graph, Place(thing, key))
            else:
                _unless_new(graph, thing)
        thing[_plain_key(key)] = content

    def __delattr__(self, name: str) -> None:
        if (graph := _current()) is not None:
            graph.commit()
        delattr(_held(self, "thing"), name)

    def __delitem__(self, key: Any) -> None:
        if (graph := _current()) is not None:
            _unless_new(graph, _held(self, "thing"))
        del _held(self, "thing")[key]


def set_attribute(thing: Any, name: str, content: Any) -> None:
    thing = real(thing)
    if (graph := _current()) is not None and name != "grad":
        graph.written_to.append(id(thing))
    if graph is not None and graph.forks:
        if name in ("_backward", "_prev") or isinstance(thing, MUTABLE):
            _unless_new(graph, thing)
        else:
            _note(graph, Place(thing, name))
    setattr(thing, name, content)
