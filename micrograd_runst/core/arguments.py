"""Read the arguments that networks and losses take in more than one form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Set
from numbers import Integral
from typing import Any, TypeVar

from ..engine import Value
from .floats import Traced, as_number

Function = TypeVar("Function", bound=Callable[..., Any])


def look_up(kind: str, choice: str | Function, known: Mapping[str, Function]) -> Function:
    """`choice` itself if it is a function, and otherwise the function with that name."""
    if callable(choice):
        return choice
    if not isinstance(choice, str) or choice not in known:
        raise ValueError(
            f"Unknown {kind} {choice!r}. Pass a function or one of: {', '.join(known)}."
        )
    return known[choice]


def as_count(count: int, name: str, least: int = 1) -> int:
    if not isinstance(count, Integral) or count < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {count!r}.")
    return int(count)


def as_list(x: Any) -> list[Any]:
    """The items of `x`, where a lone number or Value counts as a list of one."""
    if isinstance(x, list):
        return x
    return [x] if isinstance(x, Value) or as_number(x) is not None else list(x)


def as_flat_list(x: Any) -> list[Any]:
    """Like `as_list`, but rows, such as those of an image, are laid end to end."""
    items = as_list(x)
    if {Value, float, int}.issuperset(map(type, items)):
        return items
    return [y for item in items for y in (as_flat_list(item) if has_items(item) else [item])]


def has_items(x: Any) -> bool:
    """Whether `x` holds items in an order, as a row or a table does."""
    if isinstance(x, (Value, Traced, str, bytes, Mapping, Set)) or getattr(x, "shape", None) == ():
        return False
    return isinstance(x, Iterable)
