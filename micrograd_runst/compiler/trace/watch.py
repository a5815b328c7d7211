"""A snapshot of the Python state that a function can reach, so that its code is never stale.

Tracing treats that state as constant. So a change between calls means tracing again, and a change
made by the function itself is an error, because compiled code would not repeat it.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from .reach import Reach


class Change(NamedTuple):
    name: str
    now: object
    undo: Callable[[], object]


class Watch:
    def __init__(self, roots: Iterable[object]) -> None:
        self._reach = reach = Reach(roots)
        self.values, self.is_incomplete = reach.values, reach.met_hidden_state
        self._variables = [(read, read()) for read in (each.reader() for each in reach.variables)]
        self._arrays = [
            (reader, reader()) for reader in (_array_reader(a) for _, a in reach.arrays)
        ]
        self._containers = [container for _, container in reach.containers]
        self._copies = [copy(container) for container in self._containers]
        self._namespaces = [(attributes, len(attributes)) for attributes in reach.namespaces]
        self._value_sizes = [len(vars(value)) for value in reach.values]
        self._generators = [_state_of(generator) for _, generator in reach.generators]

    def is_current(self) -> bool:
        """The quick test, made on each call."""
        try:
            for reader, before in self._variables:
                if (now := reader()) is not before and _differ(now, before):
                    return False
            for reader, before in self._arrays:
                if reader() != before:
                    return False
            for attributes, size in self._namespaces:
                if len(attributes) != size:
                    return False
            return self._containers == self._copies
        except (TypeError, ValueError):  # an array was replaced, or a variable deleted
            return False

    def drew_numbers(self) -> bool:
        return self._generators != [_state_of(generator) for _, generator in self._reach.generators]

    def changes(self) -> Iterator[Change]:
        """The thorough test, made after tracing. It sees new attributes too."""
        reach = self._reach
        for variable, (reader, before) in zip(reach.variables, self._variables):
            if _differ(now := reader(), before):
                yield Change(variable.name, now, partial(variable.write, before))
        for (name, array), (reader, before) in zip(reach.arrays, self._arrays):
            if _differ(reader(), before):
                yield Change(name, array, partial(_refill_array, array, before))
        for (name, container), before in zip(reach.containers, self._copies):
            if _differ(container, before):
                yield Change(name, container, partial(_refill, container, before))
        of_values = zip(map(vars, reach.values), self._value_sizes)
        for namespace, count in chain(self._namespaces, of_values):
            if len(namespace) > count and isinstance(namespace, dict):
                for name in list(namespace)[count:]:
                    yield Change(name, namespace[name], partial(namespace.pop, name, None))


def _array_reader(array: Any) -> Callable[[], object]:
    if isinstance(array, np.ndarray):
        return array.tolist if array.dtype == object else array.tobytes
    if np.asarray(array).dtype == object:  # a data frame with text in it
        return lambda: repr(np.asarray(array).tolist())
    return lambda: np.asarray(array).tobytes()


def _differ(a: object, b: object) -> bool:
    try:
        return [a] != [b]  # in lists, so that an object is equal to itself, NaN and arrays too
    except (TypeError, ValueError):
        return True


def _refill_array(array: Any, content: Any) -> None:
    if isinstance(array, np.ndarray):
        is_bytes = isinstance(content, bytes)
        array[...] = np.ndarray(array.shape, array.dtype, content) if is_bytes else content


def _refill(container: Any, content: Any) -> None:
    if isinstance(container, (dict, set, deque)):
        container.clear()
        (container.extend if isinstance(container, deque) else container.update)(content)
    else:
        container[:] = content


def _state_of(generator: Any) -> object:
    if isinstance(generator, Iterator):
        frame = getattr(generator, "gi_frame", None)
        return repr(generator), length_hint(generator), frame and repr(frame.f_locals)
    if isinstance(generator, random.SystemRandom):  # it has none
        return None
    if isinstance(generator, random.Random):
        return generator.getstate()
    is_legacy = isinstance(generator, np.random.RandomState)
    return repr(generator.get_state() if is_legacy else generator.bit_generator.state)
