"""Read and write any of the places where Python keeps something, and see which have changed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import is_not
from types import CellType, EllipsisType, NoneType, NotImplementedType
from typing import Any, NamedTuple

import numpy as np

from ...core.libraries import USERS, library_of

MISSING: Any = object()
WHOLE: Any = object()  # as a key: all that a container or an array holds

# The types whose objects never change, and lead to nothing that does.
ATOMS = frozenset({
    float, int, bool, str, bytes, complex, range, slice, NoneType, EllipsisType, NotImplementedType,
})  # fmt: skip


class Place(NamedTuple):
    """A variable, an attribute, an item, or the whole of a container."""

    holder: Any  # a dict, a list, an array, a closure's cell, a class, or an object
    key: Any
    name: str = ""  # what the user's code calls it

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), slice if type(self.key) is slice else self.key

    def get(self) -> Any:
        """What it holds, or MISSING. Of a WHOLE, a copy."""
        holder, key, _ = self
        if key is WHOLE:
            return _shallow_copy(holder)
        if isinstance(holder, dict):
            return dict.get(holder, key, MISSING)
        if type(holder) is CellType:
            try:
                return holder.cell_contents
            except ValueError:
                return MISSING
        if isinstance(holder, type):
            return vars(holder).get(key, MISSING)
        if isinstance(key, str):
            return getattr(holder, key, MISSING)
        return _library_base(type(holder)).__getitem__(holder, key)  # type: ignore[arg-type]

    def set(self, content: Any) -> None:
        holder, key, _ = self
        if key is WHOLE:
            _refill(holder, content)
        elif content is not MISSING:
            self.setter()(content)
        elif isinstance(holder, dict):
            _library_base(type(holder)).pop(holder, key, None)
        elif self.get() is not MISSING:
            _library_base(type(holder)).__delattr__(holder, key)  # type: ignore[arg-type]

    def setter(self) -> Callable[[Any], object]:
        """A function that assigns to the place. It runs no Python code, not even the user's."""
        holder, key, _ = self
        base = _library_base(type(holder))  # type: ignore[arg-type]
        is_item = isinstance(holder, dict) or not isinstance(key, str)
        return partial(base.__setitem__ if is_item else base.__setattr__, holder, key)


def in_cell(cell: CellType, name: str = "") -> Place:
    return Place(cell, "cell_contents", name)


@lru_cache(maxsize=256)
def _library_base(kind: type) -> Any:
    """The class whose methods reach an object's storage without running the user's overrides."""
    if issubclass(kind, (list, np.ndarray)):
        return list if issubclass(kind, list) else np.ndarray
    bases = [base for base in kind.__mro__ if library_of(base) != USERS]
    return next((base for base in bases if "__setitem__" in vars(base)), bases[0])


def _shallow_copy(container: Any) -> Any:
    if isinstance(container, (dict, list)):
        return dict(container.items()) if isinstance(container, dict) else list.copy(container)
    return container.copy() if hasattr(type(container), "iloc") else copy(container)


def _refill(container: Any, content: Any) -> None:
    if isinstance(container, (list, np.ndarray)):
        Place(container, slice(None) if isinstance(container, list) else ...).set(content)
        return
    base = _library_base(type(container))  # type: ignore[arg-type]
    base.clear(container)
    if isinstance(container, dict):
        for key, item in content.items():
            base.__setitem__(container, key, item)
    else:
        (base.update if isinstance(container, set) else base.extend)(container, content)


class Change(NamedTuple):
    place: Place
    before: Any
    now: Any


@dataclass
class Contents:
    """What some places held at one moment."""

    variables: list[tuple[Place, Any]] = field(default_factory=list)  # and attributes
    containers: list[tuple[Place, Any]] = field(default_factory=list)  # each with a shallow copy
    namespaces: list[tuple[Any, list[str]]] = field(default_factory=list)  # with their names

    def changes(self) -> Iterator[Change]:
        """Each place that holds another object now."""
        for place, before in self.variables:
            if (now := place.get()) is not before:
                yield Change(place, before, now)
        for place, before in self.containers:
            yield from changes_in(place, before)
        for holder, names in self.namespaces:
            now = attributes_of(holder)
            for name in () if len(now) == len(names) else now.keys() - names - _CACHES:
                yield Change(Place(holder, name, name), MISSING, now[name])


_CACHES = {"__slotnames__", "__annotations__", "__warningregistry__"}  # that Python itself adds


def attributes_of(namespace: Any) -> Any:
    return vars(namespace) if isinstance(namespace, type) else namespace


def changes_in(place: Place, before: Any) -> Iterator[Change]:
    """A change for each item of a list or dict that has kept its keys, or else for the whole."""
    holder, _, name = place
    if isinstance(holder, list) and len(now := list.copy(holder)) == len(before):
        keys, old, new = range(len(now)), before, now
    elif isinstance(holder, dict) and list(holder) == list(before):
        keys, old, new = before, before.values(), dict(holder.items()).values()  # type: ignore[assignment]
    else:
        if isinstance(holder, (list, dict)) or summary(holder) != summary(before):
            yield Change(place, before, place.get())
        return
    if any(map(is_not, old, new)):
        for key, a, b in zip(keys, old, new):
            if a is not b:
                yield Change(Place(holder, key, name), a, b)


def summary(container: Any) -> object:
    """Something that is equal for equal contents. For the objects inside, it has their ids."""
    if isinstance(container, np.ndarray):
        return container.shape, container.dtype, np.ndarray.tobytes(container)
    if hasattr(type(container), "iloc"):
        numbers = np.asarray(container)
        items = repr(numbers.tolist()) if numbers.dtype == object else numbers.tobytes()
        return [list(axis) for axis in container.axes], items
    return list(map(id, container)) if isinstance(container, deque) else set(container)


def same(a: Any, b: Any) -> bool:
    """Equal, and not only by `==`, for which -0.0 is 0.0 and 1 is True."""
    return a is b or (type(a) is type(b) and type(a) in ATOMS and repr(a) == repr(b))
