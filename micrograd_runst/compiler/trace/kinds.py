"""The *kind* of a traced number: the type that the plain number would have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

TRUTHS = (bool, np.bool_)


class IntOrFloat(float):
    """The kind of the items of an argument that holds both, like `[1, 2.5]`."""


class FloatOrInt(float):
    """The kind of `max(x, 0)`, where a branch could give either. A caller gets a float."""


UNCERTAIN = (IntOrFloat, FloatOrInt)


def is_whole(kind: type) -> bool:
    return issubclass(kind, (int, np.integer, np.bool_))


def common_kind(*kinds: type) -> type | None:
    """The kind of a number that may turn out to be of any of these, if there is one."""
    if len(distinct := set(kinds)) == 1:
        return kinds[0]
    if distinct.issubset(TRUTHS):
        return bool
    if not distinct.isdisjoint(TRUTHS):
        return None
    if any(is_whole(kind) and kind not in (int, np.int64) for kind in distinct):
        return None  # NumPy's narrow ints wrap round
    if all(map(is_whole, distinct)):
        return int
    if IntOrFloat in distinct:
        return IntOrFloat
    return FloatOrInt if FloatOrInt in distinct or any(map(is_whole, distinct)) else float


def one(kind: type) -> Any:
    return kind(1) if is_whole(kind) or issubclass(kind, np.generic) else 1.0


def result_kind(function: Callable[[Any, Any], Any], a: type, b: type) -> type:
    """What an operator gives for these kinds, found by trying it on ones."""
    lefts, rights = ([1, 1.0] if kind in UNCERTAIN else [one(kind)] for kind in (a, b))
    found = {type(function(x, y)) for x in lefts for y in rights}
    return found.pop() if len(found) == 1 else IntOrFloat if IntOrFloat in (a, b) else FloatOrInt
