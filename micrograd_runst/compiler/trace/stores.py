"""The hooks for writing. Inside a traced `if`, each write is noted, so that it can be merged."""

from __future__ import annotations

import math
from collections import deque
from types import FunctionType
from typing import Any

import numpy as np

from ...branches import checked_index
from .accesses import item, load, plain_key, real
from .kinds import is_whole
from .merging import merge_now
from .places import Place, in_cell
from .recording import Recording, being_traced
from .symbol import Symbol, kind_of
from .tables import Table

LONGEST_MERGED_STORE = 4096  # entries that `table[i] = x` or `table[i][j] = x` may write to

MUTABLE = (list, dict, set, deque, bytearray, np.ndarray)

_held = object.__getattribute__


class Target:
    """Stands for `x` in `x.name = ...`, `x[key] += ...` and `del x[key]`."""

    def __init__(self, thing: Any) -> None:
        object.__setattr__(self, "thing", thing)

    def __getattribute__(self, name: str) -> Any:
        return in_place(load(getattr(real(_held(self, "thing")), name), name))

    def __setattr__(self, name: str, content: Any) -> None:
        set_attribute(_held(self, "thing"), name, content)

    def __delattr__(self, name: str) -> None:
        delattr(_changed_for_good(_held(self, "thing")), name)

    def __getitem__(self, key: Any) -> Any:
        return in_place(item(_held(self, "thing"), key))

    def __setitem__(self, key: Any, content: Any) -> None:
        thing, graph = _held(self, "thing"), being_traced.get()
        if graph is None:
            thing[key] = content
            return
        table, keys = thing, key if type(key) is tuple and isinstance(thing, np.ndarray) else (key,)
        if id(thing) in graph.aliases and (home := graph.aliases[id(thing)][1].home):
            table, keys = home[0], (home[1], *keys)  # a row that was looked up
        if any(isinstance(x, Symbol) for x in keys) and _can_merge_store(graph, table, keys):
            _store_where(graph, True, table, keys, content)
        else:
            _store(graph, real(thing), plain_key(key), content)

    def __delitem__(self, key: Any) -> None:
        del _changed_for_good(_held(self, "thing"))[key]


def _can_merge_store(graph: Recording, table: Any, keys: tuple[Any, ...]) -> bool:
    if not isinstance(table, (list, np.ndarray)) or id(table) in graph.aliases:
        return False
    known = Table.of(graph, table)
    is_small = len(known.shape) == len(keys) and len(known.entries) <= LONGEST_MERGED_STORE
    return is_small and bool(known.kinds) and all(is_whole(kind_of(key)) for key in keys)


def _store_where(graph: Recording, condition: Any, table: Any, keys: Any, content: Any) -> None:
    """`table[i][j] = content`: each entry gets it if it is the one, and otherwise stays."""
    index, *inner = keys
    index = checked_index(index, len(table), allow_negative=True)
    for i in range(len(table)):
        if (is_here := condition & ((index == i) | (index == i - len(table)))) is False:
            continue
        if inner:
            _store_where(graph, is_here, table[i], inner, content)
        else:
            _store(graph, real(table), i, merge_now(is_here, content, table[i]))


def _store(graph: Recording, container: Any, key: Any, content: Any) -> None:
    graph.written_to.append(id(container))
    if isinstance(container, np.ndarray):
        graph.written_to.append(id(container.base))
        if (
            container.dtype == object
            and container.size
            and isinstance(container.flat[0], np.integer)
        ):
            content = np.frompyfunc(_truncated, 1, 1)(content)  # as an array of ints does
    if graph.forks:
        place = _place_of(container, key)
        graph.forks[-1].note(place) if place else _unless_new(graph, container)
    container[key] = content


def _truncated(number: Any) -> Any:
    whole = number if issubclass(type(number), np.generic) else math.trunc(number)
    return whole.of_kind(np.int64) if isinstance(whole, Symbol) else np.int64(whole)


def _place_of(container: Any, key: Any) -> Place | None:
    if type(container) is list and type(key) is int:
        return Place(container, range(len(container))[key])
    if type(container) is dict and key in container:
        return Place(container, key)
    keys = key if type(key) is tuple else (key,)
    if isinstance(container, np.ndarray) and [*map(type, keys)] == [int] * container.ndim:
        # Many views share one entry, so it is known by its place in the array that owns it.
        owner, entry = container, container[(*keys, ...)]
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        position = (entry.ctypes.data - owner.ctypes.data) // owner.itemsize
        if owner.flags.c_contiguous:
            return Place(owner, tuple(map(int, np.unravel_index(position, owner.shape))))
    return None


def set_attribute(thing: Any, name: str, content: Any) -> None:
    if (graph := being_traced.get()) is not None:
        thing = real(thing)
        if name != "grad":
            graph.written_to.append(id(thing))
        if name in ("_backward", "_prev") or isinstance(thing, MUTABLE):
            _unless_new(graph, thing)
        elif graph.forks:
            graph.forks[-1].note(Place(thing, name))
    setattr(thing, name, content)


def in_place(thing: Any, appends: bool = True) -> Any:
    """`thing` is about to be changed by `+=`, or by one of its methods."""
    if not isinstance(thing, MUTABLE) or (graph := being_traced.get()) is None:
        return thing
    if not (appends and type(thing) is list):
        return _changed_for_good(thing)
    graph.written_to.append(id(thing := real(thing)))
    if graph.forks:
        graph.forks[-1].note(Place(thing, slice(len(thing), None)))
    return thing


def may_assign(mentions: FunctionType) -> None:
    """A function has declared global or nonlocal the variables that this lambda mentions."""
    if (graph := being_traced.get()) is not None and graph.forks:
        for cell in mentions.__closure__ or ():
            graph.forks[-1].note(in_cell(cell))
        for name in mentions.__code__.co_names:
            graph.forks[-1].note(Place(mentions.__globals__, name))


def _changed_for_good(thing: Any) -> Any:
    """`thing` is about to change in a way that cannot be taken back."""
    if (graph := being_traced.get()) is not None:
        thing = real(thing)
        graph.written_to += id(thing), id(getattr(thing, "base", thing))
        _unless_new(graph, thing)
    return thing


def _unless_new(graph: Recording, thing: Any) -> None:
    if graph.forks and id(thing) not in graph.forks[-1].made:
        graph.commit()
