"""The test, made on every call, that what compiled code takes for constant has not changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from operator import attrgetter, is_
from types import CellType
from typing import Any

import numpy as np

from ..trace.places import MISSING, Change, Place, attributes_of, same, summary
from ..trace.snapshot import Snapshot
from . import cpython

MOST_NEAR_MISSES = 100
FEWEST_FOR_NATIVE_TEST = 24  # entries; fewer are not worth compiling it for
MOST_WRITTEN_OUT = 64  # variables

# NumPy 2 keeps its settings for errors here, which is much quicker to ask than `np.geterr`.
_umath = np._core.umath if hasattr(np, "_core") else None
_numpys_settings: ContextVar[Any] | None = getattr(_umath, "_extobj_contextvar", None)


class Staleness:
    def __init__(self, snapshot: Snapshot, *, uses_numpy: bool) -> None:
        self._snapshot, self._uses_numpy, self._near_misses = snapshot, uses_numpy, 0
        self._scope: dict[str, Any] = {"MISSING": MISSING}
        self.cost = 0.0  # of one test, in about nanoseconds
        self.largest: tuple[float, str] = 0.0, ""  # the cost and the name of one container
        conditions = self._conditions()
        if uses_numpy and _numpys_settings:
            conditions.append(self._holds(_numpys_settings.get, _numpys_settings.get()))
        elif uses_numpy:
            conditions.append(f"not {self._name(_numpy_raises)}()")
        self._is_just_as_it_was = eval(f"lambda: {' and '.join(conditions) or True}", self._scope)

    def is_current(self) -> bool:
        try:
            if self._is_just_as_it_was():
                return True
        except (ValueError, AttributeError):  # a variable has been deleted
            pass
        changes = self._changes()
        self._near_misses += bool(changes)  # an equal number each time is quicker as state
        is_equal = (
            all(same(x.before, x.now) for x in changes) and self._near_misses < MOST_NEAR_MISSES
        )
        return is_equal and not (self._uses_numpy and _numpy_raises())

    def changes(self) -> list[Change]:
        """What has made the code stale."""
        changes = self._changes()
        return [x for x in changes if not same(x.before, x.now)] or changes

    def _changes(self) -> list[Change]:
        return [x for x in self._snapshot.changes() if x.place.identity not in self._snapshot.state]

    def _name(self, thing: object) -> str:
        self._scope[name := f"x{len(self._scope)}"] = thing
        return name

    def _holds(self, read: Callable[[], Any], content: Any) -> str:
        return f"{self._name(read)}() is {self._name(content)}"

    def _conditions(self) -> list[str]:
        snapshot, state = self._snapshot, self._snapshot.state
        variables, with_state = list(snapshot.variables), {holder for holder, _ in state}
        lists, copies, dicts, others = [], [], [], []
        sized = [attributes_of(holder) for holder, _ in snapshot.namespaces]
        sizes = [len(names) for _, names in snapshot.namespaces]
        for place, copy in snapshot.containers:
            holder, cost = place.holder, 0.0
            if type(holder) is list and id(holder) not in with_state:
                lists.append(holder)
                copies.append(copy)
                cost = 5 + len(copy) / 2
            elif isinstance(holder, (list, dict)):
                keys = copy if isinstance(copy, dict) else range(len(copy))
                own = [(Place(holder, x), copy[x]) for x in keys if (id(holder), x) not in state]
                variables += own
                cost = 20 * len(own)
                if isinstance(holder, dict):
                    dicts.append((holder, list(copy)))
                else:
                    sized.append(holder)
                    sizes.append(len(copy))
            elif place.identity not in state:
                others.append((holder, summary(copy)))
                cost = 200 + (
                    copy.nbytes / 4 if isinstance(copy, np.ndarray) else 20 * np.size(copy)
                )
            self.cost, self.largest = self.cost + cost, max(self.largest, (cost, place.name))

        tests: list[Callable[[], Any]] = []
        entries = [pair for pair in variables if type(pair[0].holder) is dict]
        if cpython.is_usable() and len(entries) >= FEWEST_FOR_NATIVE_TEST:
            tests.append(cpython.entries_test(entries))
            variables = [pair for pair in variables if type(pair[0].holder) is not dict]
        objects = [pair for pair in variables if _is_all_attributes(pair[0])]
        if cpython.is_usable() and len(objects) >= MOST_WRITTEN_OUT:
            tests.append(cpython.attributes_test(objects))
            variables = [pair for pair in variables if not _is_all_attributes(pair[0])]
        if cpython.is_usable() and len(sized) + sum(map(len, copies)) >= FEWEST_FOR_NATIVE_TEST:
            pairs = list(zip(sized, sizes))
            tests.append(
                cpython.comparer(
                    lists, copies, [x for x in pairs if isinstance(x[0], (list, dict))]
                )
            )
            pairs = [x for x in pairs if not isinstance(x[0], (list, dict))]
            sized, sizes = [x for x, _ in pairs], [size for _, size in pairs]
        elif lists:
            tests.append(lambda: all(map(_same_items, lists, copies)))
        conditions = [f"{self._name(test)}()" for test in tests]
        for read, watched in (len, list(zip(sized, sizes))), (list, dicts), (summary, others):
            if watched:
                things, expected = map(self._name, map(list, zip(*watched)))
                conditions.append(f"[*map({self._name(read)}, {things})] == {expected}")
        return conditions + self._unchanged(variables)

    def _unchanged(self, variables: list[tuple[Place, Any]]) -> list[str]:
        """Conditions that each variable holds the very same object."""
        if len(variables) <= MOST_WRITTEN_OUT:
            return [f"{self._read(place, x)} is {self._name(x)}" for place, x in variables]
        groups: dict[Callable[[Any], Any], list[tuple[Any, Any]]] = defaultdict(list)
        for place, content in variables:
            if type(place.holder) is not dict and place.key in _QUICK_READERS:
                groups[_QUICK_READERS[place.key]].append((place.holder, content))
            else:
                groups[Place.get].append((place, content))
        return [
            "all(map({}, map({}, {}), {}))".format(*map(self._name, (is_, read, *zip(*pairs))))
            for read, pairs in groups.items()
        ]

    def _read(self, place: Place, content: Any) -> str:
        """A quicker `place.get()`."""
        holder, key, _ = place
        if type(holder) is dict or isinstance(holder, type):
            return f"{self._name(attributes_of(holder).get)}({self._name(key)}, MISSING)"
        if content is not MISSING and (type(holder) is CellType or key in _QUICK_READERS):
            return f"{self._name(holder)}.{key}"
        return f"{self._name(place.get)}()"


_QUICK_READERS = {
    key: attrgetter(key)
    for key in ("__code__", "__defaults__", "__kwdefaults__", "__class__", "__dict__")
}


def _is_all_attributes(place: Place) -> bool:
    return place.key == "__dict__" and not isinstance(place.holder, (dict, type))


def _numpy_raises() -> bool:
    return "raise" in np.geterr().values()


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))
