"""Notice when a branch or a loop takes an item from an iterator that is older than itself.

No journal can put that item back. So each iterator that traced code could keep is wrapped when it
is made, and the wrapper tells the trace before it advances.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .reads import new
from .recording import current

MAKERS = (
    enumerate, filter, iter, map, reversed, zip, np.ndenumerate, np.ndindex,
    *(x for name, x in vars(itertools).items() if not name.startswith("_")),
)  # fmt: skip


class Watched:
    """Acts as the iterator that it wraps."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self.iterator = iterator

    def __iter__(self) -> Watched:
        return self

    def __next__(self) -> Any:
        current().change_for_good(self)
        item = next(self.iterator)
        is_a_group = type(self.iterator) is itertools.groupby  # which is an iterator of its own
        return (item[0], watched(item[1])) if is_a_group else item

    def send(self, item: Any) -> Any:
        current().change_for_good(self)
        return self.iterator.send(item)  # type: ignore[attr-defined]


def watched(thing: Any) -> Any:
    """`thing` has just been made. If it is an iterator, wrap it."""
    is_bare = isinstance(thing, Iterator) and type(thing) is not Watched
    return new(Watched(thing)) if is_bare else thing


def call_watched(maker: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that makes an iterator."""
    made = maker(*args, **kwargs)
    return made if any(made is x for x in args) else watched(made)
