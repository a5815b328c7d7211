"""A cache of limited size, which forgets what was used longest ago."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from .locks import fork_safe_lock

T = TypeVar("T")

# All caches share one lock, because a lock that knows of forks is never freed. It is reentrant,
# because the garbage collector may at any point run a finalizer that uses a cache.
_lock = fork_safe_lock(reentrant=True)


class LRUCache(Generic[T]):
    """Holds items whose sizes add up to at most `capacity`. Threads may share it."""

    def __init__(self, capacity: float) -> None:
        self._room = capacity
        self._entries: OrderedDict[Hashable, tuple[T, float]] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        with _lock:
            return key in self._entries

    def get(self, key: Hashable) -> T | None:
        """Return the item, or None if there is none. It becomes the last to be forgotten."""
        with _lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, item: T, size: float = 1) -> T:
        """Store the item and return it, and forget as many old ones as it takes to make room."""
        with _lock:
            # These are freed on return, so that their finalizers do not run under the lock.
            forgotten = [self._entries.pop(key, (item, 0))]
            self._entries[key] = item, size
            self._room += forgotten[0][1] - size
            while self._room < 0 and self._entries:
                forgotten.append(self._entries.popitem(last=False)[1])
                self._room += forgotten[-1][1]
        return item

    def pop(self, key: Hashable) -> T | None:
        """Remove the item and return it, or return None if there is none."""
        with _lock:
            item, size = self._entries.pop(key, (None, 0))
            self._room += size
        return item
