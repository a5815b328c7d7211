"""Plain Python numbers that change: a list of momenta, `p.m`, a counter, a global rate."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .places import WHOLE, Place
from .structure import leaves
from .symbol import Symbol
from .watch import Change, State, Watch


def is_numbers(content: Any) -> bool:
    return all(isinstance(x, (Symbol, float, int, np.number, np.bool_)) for x in leaves(content))


def can_be_state(change: Change) -> bool:
    """Whether only numbers have changed, and not their arrangement."""
    place, before, now = change
    if type(before) is float and type(now) is float:
        return True
    if place.key is WHOLE:
        is_array = isinstance(before, np.ndarray) and before.dtype.kind in "fiub"
        return is_array and (before.shape, before.dtype) == (now.shape, now.dtype)
    return is_numbers((before, now)) and len([*leaves(before)]) == len([*leaves(now)])


def add_state(state: State, changes: Iterable[Change]) -> None:
    lists: dict[int, Place] = {}
    for place, _, _ in filter(can_be_state, changes):
        state[place.identity] = place
        if type(place.holder) is list:
            lists[id(place.holder)] = place
    for holder, _, name in lists.values():  # where one item changes, the others will too
        for i, item in enumerate(holder):
            if type(item) in (float, int):
                state.setdefault((id(holder), i), Place(holder, i, name))


def drop_outdated(state: State, watch: Watch, changes: list[Change]) -> None:
    """Forget the places that have gone, and those whose lists turn out to change in place."""
    reached = {place.identity for place in watch.reach.variables}
    changed = {change.place.identity for change in changes}
    written_to = {id(change.place.holder) for change in changes}
    for identity, place in list(state.items()):
        holder, key, _ = place
        is_there = identity in reached or (
            watch.reach.has(holder) and not (isinstance(holder, list) and key >= len(holder))
        )
        if (
            not is_there
            or not is_numbers(content := place.get())
            or (id(content) in written_to and identity not in changed)
        ):
            del state[identity]


def is_one_float(place: Place, afterwards: Any) -> bool:
    """Whether native code can copy this place's number. Python may cache a global, so not that."""
    holder = place.holder
    is_simple = type(holder) is list or (type(holder) is dict and "__builtins__" not in holder)
    return is_simple and type(afterwards) is float and type(place.get()) in (float, int)
