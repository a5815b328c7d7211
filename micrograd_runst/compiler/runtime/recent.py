"""A cache that forgets its oldest entry."""

from __future__ import annotations

from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def keep(recent: dict[K, T], key: K, item: T, most: int) -> T:
    recent[key] = item
    if len(recent) > most:
        del recent[next(iter(recent))]
    return item
