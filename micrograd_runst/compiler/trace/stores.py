"""The hooks for writing. Inside a branch or a loop, each write is noted in a journal."""

from __future__ import annotations

from collections import deque
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from ...branches import checked_index
from ...core.libraries import USERS, library_of
from ...engine import Value
from .branching import variables_of
from .choices import owner_of
from .errors import Retry
from .hints import EXACT_KINDS, OPEN_OBJECTS, SYMBOLIC_ARRAYS
from .kinds import TRUTHS, is_whole
from .lookups import Table
from .merging import merge_now
from .places import WHOLE, Place
from .reads import attribute, holds_symbols, identical, item, plain_key
from .recording import Recording, current
from .symbol import Symbol, kind_of

LONGEST_MERGED_STORE = 4096  # entries that `table[i] = x`, or `array += x` in a branch, may write

MUTABLE = (list, dict, set, deque, np.ndarray)

_held = object.__getattribute__


class Target:
    """Stands for `x` in `x.name = ...`, `x[key] += ...` and `del x[key]`.

    In `x[i][j] = ...` it is given `i` too, so that a computed index reaches the table itself.
    """

    __slots__ = ("keys", "thing")

    def __init__(self, thing: Any, *keys: Any) -> None:
        while keys and not (isinstance(keys[0], Symbol) and isinstance(thing, (list, np.ndarray))):
            thing, keys = item(thing, keys[0]), keys[1:]
        object.__setattr__(self, "thing", thing)
        object.__setattr__(self, "keys", keys)

    def __getattribute__(self, name: str) -> Any:
        return in_place(attribute(_held(self, "thing"), name), appends=False)

    def __setattr__(self, name: str, content: Any) -> None:
        set_attribute(_held(self, "thing"), name, content)

    def __delattr__(self, name: str) -> None:
        delattr(changed_for_good(_held(self, "thing")), name)

    def __getitem__(self, key: Any) -> Any:
        found = _held(self, "thing")
        for each in *_held(self, "keys"), key:
            found = item(found, each)
        return in_place(found, appends=False)

    def __setitem__(self, key: Any, content: Any) -> None:
        graph, table, outer = current(), _held(self, "thing"), _held(self, "keys")
        if type(key) is not int or outer:
            is_spread = type(key) is tuple and isinstance(table, np.ndarray)
            keys = (*outer, *key) if is_spread else (*outer, key)
            if any(isinstance(x, Symbol) for x in keys) and _can_merge_store(graph, table, keys):
                return _store_where(graph, True, table, keys, content)
        for index in outer:
            table = table[index]
        if isinstance(table, np.ndarray) and isinstance(key, (list, Symbol)) and holds_symbols(key):
            key = _as_in_the_example(key)  # NumPy writes to a row through `table[key]`, a copy
        return _store(graph, table, plain_key(key), content)

    def __delitem__(self, key: Any) -> None:
        table = _held(self, "thing")
        for index in _held(self, "keys"):
            table = table[index]
        del changed_for_good(table)[key]


def _as_in_the_example(key: Any) -> Any:
    """An index, or a list of them, as plain numbers that guards keep fixed."""
    if isinstance(key, list):
        return list(map(_as_in_the_example, key))
    return bool(key) if kind_of(key) in TRUTHS else key.__index__()


def _can_merge_store(graph: Recording, table: Any, keys: tuple[Any, ...]) -> bool:
    if not isinstance(table, (list, np.ndarray)):
        return False
    known = Table.of(graph, table)
    most = min([LONGEST_MERGED_STORE, *(region.longest_store for region in graph.regions)])
    is_small = len(known.shape) == len(keys) and len(known.entries) <= most
    if isinstance(table, np.ndarray) and any(kind_of(key) in TRUTHS for key in keys):
        return False  # to NumPy, a bool is a mask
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
            _store(graph, table, i, merge_now(is_here, content, table[i]))


def _store(graph: Recording, container: Any, key: Any, content: Any) -> None:
    if isinstance(container, np.ndarray):
        _before_array_write(graph, container, key)
    elif isinstance(container, (list, dict)) and not _is_users(container, "__setitem__"):
        _before_write(graph, container)
        if graph.regions:
            if isinstance(container, list) and type(key) is int:
                graph.note(Place(container, range(len(container))[key]))
            elif type(container) is dict and key in container:
                graph.note(Place(container, key))
            else:
                graph.change_for_good(container)
    elif isinstance(container, np.flatiter):
        _before_array_write(graph, container.base)
    elif isinstance(container, MUTABLE):
        changed_for_good(container)
    container[identical(key) if isinstance(key, Value) else key] = content


def _is_users(thing: Any, method: str) -> bool:
    return type(thing) not in (list, dict) and library_of(getattr(type(thing), method)) == USERS


def _before_write(graph: Recording, thing: Any) -> None:
    graph.choices.need_identity(thing)
    graph.choices.note_write(thing)


def _before_array_write(graph: Recording, array: np.ndarray, key: Any = ...) -> None:
    _before_write(graph, owner := owner_of(array))
    if id(owner) in graph.uncertain_arrays:  # an array of ints would cut off the fraction
        graph.retry(graph.hints.precautions, EXACT_KINDS)
    if owner.dtype != object and (original := graph.sandbox.original_of(owner)) is not None:
        place = Place(original, WHOLE, graph.sandbox.snapshot.names[id(original)])
        if place.identity not in graph.hints.state and owner.dtype.kind in "fiub":
            graph.hints.state[place.identity] = place  # so that the next trace gives it Symbols
            graph.stop(Retry())
    if (
        not graph.regions
        or id(owner) in graph.regions[-1].made
        or id(array) in graph.regions[-1].made
    ):
        return
    if owner.dtype == float and SYMBOLIC_ARRAYS not in graph.hints.precautions:
        graph.retry(graph.hints.precautions, SYMBOLIC_ARRAYS)
    # Many views share one entry, so each is known by its place in the array that owns it.
    keys = key if type(key) is tuple else (key,)
    is_one_entry = [*map(type, keys)] == [int] * array.ndim
    if owner.dtype != object or not owner.flags.c_contiguous:
        graph.commit()
    elif is_one_entry:
        position = (array[(*keys, ...)].ctypes.data - owner.ctypes.data) // owner.itemsize
        graph.note(Place(owner, tuple(map(int, np.unravel_index(position, owner.shape)))))
    elif owner.size <= LONGEST_MERGED_STORE:
        for index in np.ndindex(owner.shape):
            graph.note(Place(owner, index))
    else:
        graph.commit()


def set_attribute(thing: Any, name: str, content: Any) -> None:
    graph = current()
    if isinstance(thing, Value):
        identical(thing)
        if name == "data":
            graph.choices.note_write(thing)
    if graph.regions and not _is_users(thing, "__setattr__"):
        slot = getattr(type(thing), name, None)
        if isinstance(slot, property):  # the user's own setter has its own hooks
            if library_of(slot.fset) != USERS:
                graph.change_for_good(thing)
        elif (
            isinstance(thing, MUTABLE)
            or (hasattr(slot, "__set__") and type(slot) is not MemberDescriptorType)
            or (OPEN_OBJECTS in graph.hints.precautions and not isinstance(thing, Value))
        ):
            graph.change_for_good(thing)
        else:
            graph.note(Place(thing, name))
    setattr(thing, name, content)
    if type(thing) is not Value and isinstance(getattr(type(thing), name, None), property):
        graph.choices.note_updates()  # as after `layer.weights = ...`


def in_place(thing: Any, appends: bool) -> Any:
    """`thing` is about to be changed by `+=` or the like, or by one of its methods."""
    if not issubclass(type(thing), MUTABLE):
        return thing
    graph = current()
    if isinstance(thing, np.ndarray):
        _before_array_write(graph, thing)
    elif appends and isinstance(thing, list):
        _before_write(graph, thing)
        if graph.regions:
            graph.note(Place(thing, slice(list.__len__(thing), None)))
    else:
        changed_for_good(thing)
    return thing


def may_assign(mentions: FunctionType) -> None:
    """A function has declared global or nonlocal the variables that this lambda mentions."""
    if (graph := current()).regions:
        for place in variables_of(mentions):
            graph.note(place)
        for name in mentions.__code__.co_names:
            graph.note(Place(mentions.__globals__, name))


def changed_for_good(thing: Any) -> Any:
    """`thing` is about to change in a way that a journal cannot take back."""
    graph = current()
    if isinstance(thing, np.ndarray):
        _before_array_write(graph, thing)
    else:
        _before_write(graph, thing)
        graph.change_for_good(thing)
    return thing
