"""Declare an operation from its value and its slopes.

    cube = define_op("cube", lambda x: x * x * x, lambda x, result: 3 * x * x)

`cube` now takes Values or plain numbers, and works in `backward`, higher derivatives, pictures
and compiled code. The built-in operations are declared in just this way.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from math import isfinite, isnan
from types import FrameType
from typing import Any

from .engine import Rule, Value, record, to_value
from .floats import Number, with_ieee_rules

Operation = Callable[..., Any]

warning_is_on = ContextVar("warning_is_on", default=True)


def define_op(name: str, value: Callable[..., Number], slopes: Callable[..., Any]) -> Operation:
    """Make an operation on any number of operands.

    `value(*operands)` gets plain numbers. `slopes(*operands, result)` returns the derivative with
    respect to each operand: a tuple, or a bare number if there is one operand. For higher
    derivatives `slopes` is called on Values, so write it with operators and `mg` functions.
    Write `value` that way too if it is to compile.
    """
    rule = Rule(name, slopes)

    def operation(*arguments: Any) -> Any:
        if len(arguments) == 1 and isinstance(arguments[0], Value):
            operands, numbers = arguments, [arguments[0].data]
        else:
            operands = tuple(map(to_value, arguments))
            numbers = [operand.data for operand in operands]
        try:
            result = value(*numbers)
        except ArithmeticError:
            result = with_ieee_rules(value, *numbers)
        if type(result) is float and not isfinite(result):
            _warn(name, numbers, result)
        if operands is not arguments and not any(isinstance(x, Value) for x in arguments):
            return result
        try:
            local = slopes(*numbers, result)
        except ArithmeticError:
            local = with_ieee_rules(slopes, *numbers, result)
        return record(result, rule, operands, one_for_each(operands, local, name))

    operation.__name__ = operation.__qualname__ = name
    operation.__module__ = slopes.__module__  # where pickle will look for it
    return operation


def one_for_each(operands: Sequence[Value], slopes: Any, name: str) -> tuple[Any, ...]:
    """What a `slopes` function returned, as a tuple with one slope for each operand."""
    slopes = tuple(slopes) if isinstance(slopes, (tuple, list)) else (slopes,)
    if len(slopes) != len(operands):
        raise ValueError(
            f"The op {name!r} got {len(operands)} operand(s) but gave {len(slopes)} slope(s). "
            "Return one slope for each operand."
        )
    return slopes


def _warn(name: str, inputs: Sequence[Number], result: float) -> None:
    """Point at the user's line, if the NaN or infinity began in this operation."""
    passed_along = (isnan(x) if isnan(result) else not isfinite(x) for x in inputs)
    if not warning_is_on.get() or any(passed_along):
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    message = f"{name} of {', '.join(map(str, inputs))} is {result}"
    warnings.warn(message, RuntimeWarning, stacklevel=level)
