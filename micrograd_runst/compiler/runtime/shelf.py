"""A cache with a limit on the total size of what it holds."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

from .locks import fork_safe_lock

T = TypeVar("T")


class Shelf(Generic[T]):
    """When it is full, what was put on it longest ago falls off."""

    def __init__(self, room: float) -> None:
        self._room, self._lock = room, fork_safe_lock()
        self._items: dict[Hashable, tuple[T, float]] = {}

    def get(self, key: Hashable) -> T | None:
        found = self._items.get(key)
        return found[0] if found else None

    def put(self, key: Hashable, item: T, size: float = 1) -> None:
        with self._lock:
            self._room += self._items.pop(key, (item, 0))[1] - size
            self._items[key] = item, size
            while self._room < 0:
                self._room += self._items.pop(next(iter(self._items)))[1]
