"""A snapshot of all that a function can reach, so that its compiled code is never stale.

What is in the snapshot is a constant of that code, unless it is *state*: a place whose numbers are
read before each call and written after it. A place becomes state when it is seen to change.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from operator import is_, is_not
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from ...core.floats import Traced
from ..runtime import cpython
from .places import MISSING, WHOLE, Place
from .reach import ATOMS, Reach
from .source import original_code
from .structure import leaves

State = dict[object, Place]  # by identity

MOST_NEAR_MISSES = 100
FEWEST_FOR_NATIVE_TEST = 24  # entries; fewer are not worth compiling it for


class Change(NamedTuple):
    place: Place
    before: Any
    now: Any


class Watch:
    def __init__(self, roots: Iterable[object]) -> None:
        self.reach = reach = Reach(roots)
        self.values = reach.values
        self._variables = [(place, place.get()) for place in reach.variables]
        self._containers = [(place, place.get()) for place in reach.containers]
        self._namespaces = [(each, list(_attributes(each))) for each in reach.namespaces]
        self._value_sizes = [len(vars(value)) for value in reach.values]
        self._state: State = {}
        self._tests: list[Any] = []
        self._near_misses = 0

    def arrays(self) -> list[tuple[Place, np.ndarray]]:
        return [pair for pair in self._containers if isinstance(pair[1], np.ndarray)]

    def arrays_among(self, ids: Iterable[int | None]) -> list[Change]:
        wanted = set(ids)
        return [Change(x, copy, copy) for x, copy in self.arrays() if id(x.holder) in wanted]

    def holding_symbols(self) -> list[Change]:
        """The places that hold an outer trace's numbers, which an inner one must take as inputs."""
        lists = [
            (x.holder, x.name) for x, copy in self._containers if isinstance(copy, (list, dict))
        ]
        items = [
            (Place(holder, key, name), holder[key])
            for holder, name in lists
            for key in (holder if isinstance(holder, dict) else range(len(holder)))
        ]
        return [
            Change(place, content, content)
            for place, content in (*self._variables, *items)
            if not isinstance(content, (list, dict))
            and any(isinstance(x, Traced) for x in leaves(content))
        ]

    def changes(self) -> Iterator[Change]:
        """Each place that holds another object than it did."""
        for place, before in self._variables:
            if (now := place.get()) is not before and not _is_rewritten(now, before):
                yield Change(place, before, now)
        for place, before in self._containers:
            yield from _changes_in(place, before)
        for holder, names in self._namespaces:
            yield from _new_attributes(holder, names)

    def own_changes(self) -> list[Change]:
        """After the function has run. It may have given a Value a new attribute, too."""
        found = list(self.changes())
        for value, size in zip(self.values, self._value_sizes):
            if len(attributes := vars(value)) > size:
                found += _new_attributes(attributes, list(attributes)[:size])
        return list({change.place.identity: change for change in found}.values())

    def stale(self) -> list[Change]:
        """The changes to what compiled code takes for constant."""
        return [
            change
            for change in self.changes()
            if change.place.identity not in self._state and not same(change.before, change.now)
        ]

    def is_current(self) -> bool:
        """The test made on each call."""
        try:
            for test in self._tests:
                if not test():
                    break
            else:
                return True
        except (ValueError, AttributeError):  # a variable has been deleted
            pass
        changes = [x for x in self.changes() if x.place.identity not in self._state]
        self._near_misses += bool(changes)  # an equal number each time is quicker as state
        return all(same(x.before, x.now) for x in changes) and self._near_misses < MOST_NEAR_MISSES

    def prepare(self, state: State) -> None:
        """Write quick tests that nothing but `state` has changed."""
        self._state = state
        variables = [pair for pair in self._variables if pair[0].identity not in state]
        lists, copies, with_keys, arrays = [], [], [], []
        holders = {id(place.holder) for place in state.values()}
        for place, copy in self._containers:
            holder = place.holder
            if type(holder) is list and id(holder) not in holders:
                lists.append(holder)
                copies.append(copy)
            elif isinstance(holder, (list, dict)):
                with_keys.append(holder)
                keys = copy if isinstance(copy, dict) else range(len(copy))
                own = (key for key in keys if (id(holder), key) not in state)
                variables += [(Place(holder, key), copy[key]) for key in own]
            elif place.identity not in state:
                arrays.append(holder)

        sized = [_attributes(holder) for holder, _ in self._namespaces]
        sized += [each for each in with_keys if isinstance(each, list)]
        ordered = [each for each in with_keys if isinstance(each, dict)]
        entries = [pair for pair in variables if type(pair[0].holder) is dict]
        self._tests = []
        if len(entries) >= FEWEST_FOR_NATIVE_TEST:
            self._tests.append(cpython.entries_test(entries))
            variables = [pair for pair in variables if type(pair[0].holder) is not dict]
        if len(sized) + sum(map(len, lists)) >= FEWEST_FOR_NATIVE_TEST:
            native = [each for each in sized if isinstance(each, (list, dict))]
            self._tests.append(cpython.comparer(lists, copies, native))
            sized = [each for each in sized if not isinstance(each, (list, dict))]
        elif lists:
            self._tests.append(lambda: all(map(_same_items, lists, copies)))
        for summary, things in (len, sized), (list, ordered), (_summary, arrays):
            self._tests += [_unchanged(summary, things)] if things else []
        self._tests.append(_still_hold(variables))


def same(a: Any, b: Any) -> bool:
    """Equal, and not only by `==`, for which -0.0 is 0.0 and 1 is True."""
    return a is b or (type(a) is type(b) and type(a) in ATOMS and repr(a) == repr(b))


def _unchanged(summary: Any, things: list[Any]) -> Any:
    before = list(map(summary, things))
    return lambda: list(map(summary, things)) == before


def _still_hold(variables: list[tuple[Place, Any]]) -> Any:
    readers = [(_reader(place, content), content) for place, content in variables]

    def test() -> bool:
        for read, content in readers:  # noqa: SIM110  (half the time of `all`)
            if read() is not content:
                return False
        return True

    return test


def _reader(place: Place, content: Any) -> Any:
    """A quicker `place.get`."""
    holder, key, _ = place
    if isinstance(holder, (dict, type)):
        return partial(_attributes(holder).get, key, MISSING)
    return (
        partial(getattr, holder, key) if type(key) is str and content is not MISSING else place.get
    )


def _attributes(holder: Any) -> Any:
    return vars(holder) if isinstance(holder, type) else holder


def _is_rewritten(now: Any, before: Any) -> bool:
    return type(now) is type(before) is CodeType and original_code(now) == original_code(before)


def _new_attributes(holder: Any, names: list[str]) -> list[Change]:
    now = _attributes(holder)
    added = [] if list(now) == names else now.keys() - names - {"__slotnames__", "__annotations__"}
    return [Change(Place(holder, name, name), MISSING, now[name]) for name in added]


def _changes_in(place: Place, before: Any) -> Iterator[Change]:
    holder, name = place.holder, place.name
    pairs: tuple[Any, Any]
    if isinstance(holder, list) and len(holder) == len(before):
        keys, pairs = range(len(holder)), (holder, before)
    elif isinstance(holder, dict) and list(holder) == list(before):
        keys, pairs = before, (holder.values(), before.values())
    else:
        if isinstance(holder, (list, dict)) or _summary(holder) != _summary(before):
            yield Change(Place(holder, WHOLE, name), before, place.get())
        return
    if any(map(is_not, *pairs)):
        for key in keys:
            if holder[key] is not before[key]:
                yield Change(Place(holder, key, name), before[key], holder[key])


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))


def _summary(container: Any) -> object:
    """Equal for equal contents. The snapshot keeps objects alive, so their ids will do."""
    if isinstance(container, np.ndarray):
        return container.shape, container.dtype, container.tobytes()
    if hasattr(container, "iloc"):
        numbers = np.asarray(container)
        items = repr(numbers.tolist()) if numbers.dtype == object else numbers.tobytes()
        return [list(axis) for axis in container.axes], items
    if isinstance(container, (set, deque)):
        return list(map(id, container)) if isinstance(container, deque) else set(container)
    return bytes(container)
