"""Warn, at the user's own line, when a NaN or an infinity first appears."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from math import isfinite, isnan

from .floats import Number, Traced, is_float, to_number
from .modes import warning_is_on

_PACKAGE = __name__.partition(".")[0] + "."


def checked_result(result: Number, name: str, inputs: Sequence[Number]) -> Number:
    """Convert an operation's `result` for a Value, and warn if it is the first NaN or infinity."""
    if type(result) is not float:
        if isinstance(result, Traced):
            return result
        result = to_number(result)
    if not is_float(result) or isfinite(result):
        return result
    passed_along = (
        is_float(x) and (isnan(x) if isnan(result) else not isfinite(x)) for x in inputs
    )
    if warning_is_on.get() and not any(passed_along):
        shown = [*inputs[:3], "..."] if len(inputs) > 4 else inputs
        message = f"{name} of {', '.join(map(str, shown))} is {result}"
        warnings.warn(message, RuntimeWarning, stacklevel=_depth_in_this_package())
    return result


def _depth_in_this_package() -> int:
    frame, depth = sys._getframe(), 0
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return depth
