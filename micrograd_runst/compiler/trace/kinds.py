"""The *kind* of a traced number: the type that the plain number would have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

TRUTHS = (bool, np.bool_)


class IntOrFloat(float):
    """The kind of the items of a list that holds both."""


def is_whole(kind: type) -> bool:
    return issubclass(kind, (int, np.integer, np.bool_))


def common_kind(*kinds: type) -> type:
    """The kind of a number that may turn out to be of any of these."""
    if len(set(kinds)) == 1:
        return kinds[0] if issubclass(kinds[0], (int, float, np.generic)) else float
    if all(kind in TRUTHS for kind in kinds):
        return bool
    return int if all(map(is_whole, kinds)) else float


def one(kind: type) -> Any:
    return kind(1) if is_whole(kind) else np.float64(1) if issubclass(kind, np.generic) else 1.0


def result_kind(function: Callable[[Any, Any], Any], a: type, b: type) -> type:
    """What an operator gives for these kinds, found by trying it on ones."""
    lefts, rights = ([1, 1.0] if kind is IntOrFloat else [one(kind)] for kind in (a, b))
    found = {type(function(x, y)) for x in lefts for y in rights}
    return found.pop() if len(found) == 1 else IntOrFloat
