"""Read and write any of the places where Python keeps something."""

from __future__ import annotations

from collections import deque
from copy import copy
from functools import cache
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from .libraries import USERS, module_of

MISSING: Any = object()
WHOLE: Any = object()  # as a key: all that a container or an array holds


class Place(NamedTuple):
    holder: Any  # a dict, a list, a closure's cell, a class, or an object with attributes
    key: Any
    name: str = ""  # what the user's code calls it

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), slice if type(self.key) is slice else self.key

    def get(self) -> Any:
        """What it holds, or MISSING. Of a WHOLE, a copy."""
        holder, key, _ = self
        if key is WHOLE:
            return dict(holder.items()) if isinstance(holder, dict) else copy(holder)
        if isinstance(holder, dict):
            return dict.get(holder, key, MISSING)
        if type(holder) is CellType:
            try:
                return holder.cell_contents
            except ValueError:
                return MISSING
        if isinstance(holder, type):
            return vars(holder).get(key, MISSING)
        return getattr(holder, key, MISSING) if isinstance(key, str) else holder[key]

    def set(self, content: Any) -> None:
        holder, key, _ = self
        kind: type = type(holder)
        base = _library_base(kind)
        if key is WHOLE:
            _refill(holder, content)
        elif isinstance(holder, dict) and content is MISSING:
            base.pop(holder, key, None)
        elif isinstance(holder, dict) or not isinstance(key, str):
            base.__setitem__(holder, key, content)
        elif content is not MISSING:
            base.__setattr__(holder, key, content)
        elif self.get() is not MISSING:
            base.__delattr__(holder, key)


@cache
def _library_base(kind: type) -> Any:
    """To put something back must not run the user's own `__setattr__` or `__setitem__` again."""
    bases = [base for base in kind.__mro__ if module_of(base) != USERS]
    return next((base for base in bases if "__setitem__" in vars(base)), bases[0])


def in_cell(cell: CellType, name: str = "") -> Place:
    return Place(cell, "cell_contents", name)


def _refill(container: Any, content: Any) -> None:
    if isinstance(container, np.ndarray):
        if container.shape != content.shape:
            container.resize(content.shape, refcheck=False)
        container[...] = content
    elif isinstance(container, (dict, set, deque)):
        container.clear()
        (container.extend if isinstance(container, deque) else container.update)(content)
    elif hasattr(container, "iloc"):
        container.__init__(content)
    else:
        container[:] = content
