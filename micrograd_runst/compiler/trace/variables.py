"""Read and write a name in any of the places where Python keeps one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import CellType
from typing import Any, NamedTuple

MISSING = object()


class Variable(NamedTuple):
    name: str
    holder: Any  # a dict, a closure's cell, a class, a function, or an object with slots

    def reader(self) -> Callable[[], Any]:
        """A quick function that gives the content, or MISSING."""
        name, holder = self
        if isinstance(holder, (dict, type)):
            return partial(
                (vars(holder) if isinstance(holder, type) else holder).get, name, MISSING
            )
        if isinstance(holder, CellType):
            return partial(_content_of, holder)
        return partial(getattr, holder, name, MISSING)

    def write(self, content: object) -> None:
        name, holder = self
        if not isinstance(holder, dict):
            name = "cell_contents" if isinstance(holder, CellType) else name
            delattr(holder, name) if content is MISSING else setattr(holder, name, content)
        elif content is MISSING:
            del holder[name]
        else:
            holder[name] = content


def _content_of(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
