"""Declare an operation from its value and its slopes.

    cube = define_op("cube", lambda x: x * x * x, lambda x, result: 3 * x * x)

`cube` now takes Values, plain numbers or arrays of either, and works in `backward`, higher
derivatives, pictures and compiled code. The built-in operations are declared in just this way.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any

from ..engine import Rule, Value, record
from .arrays import elementwise
from .floats import Number, Traced, as_number, to_number, with_ieee_rules
from .modes import warning_is_on
from .ndarrays import NotFollowedError
from .nodes import to_value
from .nonfinite import checked_result
from .wide import record_wide

Operation = Callable[..., Any]

_PLAIN = {float, int}


def define_op(name: str, value: Callable[..., Number], slopes: Callable[..., Any]) -> Operation:
    """Make an operation on any number of operands.

    `value(*operands)` gets plain numbers. `slopes(*operands, result)` returns the derivative with
    respect to each operand: a tuple, or a bare number if there is one operand. For higher
    derivatives `slopes` is called on Values, so write it with operators and `mg` functions.
    Write `value` that way too if it is to compile.
    """
    if not (isinstance(name, str) and callable(value) and callable(slopes)):
        raise TypeError("define_op takes a name, a function for the value and one for the slopes.")
    rule = Rule(name, slopes)

    def operation(*arguments: Any) -> Any:
        # Short cuts for nearly every call: one or two operands, and a finite float for a result.
        try:
            if len(arguments) == 1:
                (a,) = arguments
                if type(a) is Value and type(x := a.data) in _PLAIN:
                    result = value(x)
                    if type(result) is float and isfinite(result):
                        slope = slopes(x, result)
                        if type(slope) in _PLAIN:
                            return record(result, rule, a, slope, None, None)
                elif type(a) is float and type(result := value(a)) is float and isfinite(result):
                    return result
            elif len(arguments) == 2:
                a, b = arguments
                if type(a) is type(b) is Value and type(a.data) is float and type(b.data) in _PLAIN:
                    result = value(a.data, b.data)
                    if type(result) is float and isfinite(result):
                        pair = slopes(a.data, b.data, result)
                        if type(pair) is tuple and len(pair) == 2:
                            return record(result, rule, a, pair[0], b, pair[1])
                elif type(a) is float and type(b) in _PLAIN:
                    result = value(a, b)
                    if type(result) is float and isfinite(result):
                        return result
        except ArithmeticError:
            pass
        result = apply(rule, value, arguments)
        return elementwise(operation, arguments) if result is NotImplemented else result

    operation.__name__ = operation.__qualname__ = name
    operation.__module__ = sys._getframe(1).f_globals.get("__name__", "")  # pickle looks there
    return operation


def apply(rule: Rule, value: Callable[..., Number], arguments: tuple[Any, ...]) -> Any:
    """Do an operation on single numbers or Values, and give its node.

    If no argument is a Value it gives a plain number, and if one is no number, NotImplemented.
    """
    assert rule.slopes is not None
    numbers, plain = [], 0
    for x in arguments:
        if isinstance(x, Value):
            numbers.append(x.data)
        elif (number := as_number(x)) is not None:
            numbers.append(number)
            plain += 1
        else:
            return NotImplemented
    try:
        result = checked_result(_quietly(value, numbers), rule.name, numbers)
        if plain == len(arguments):
            return result
        local = one_for_each(arguments, _quietly(rule.slopes, [*numbers, result]), rule.name)
    except NotFollowedError as error:
        if not any(isinstance(number, Traced) for number in numbers):
            raise
        raise NotFollowedError(
            f"The op {rule.name!r} cannot be compiled, because it calls {error.call}. Write its "
            "value and slopes with operators and mg functions, or use it outside compiled code."
        ) from error
    if not isinstance(result, Traced):
        local = tuple(map(to_number, local))
    return record_wide(result, rule, tuple(map(to_value, arguments)) if plain else arguments, local)


def _quietly(function: Callable[..., Any], numbers: list[Number]) -> Any:
    """Call `function` with no exception, complex result or warning from the arithmetic inside."""
    token = warning_is_on.set(False)  # `with setting(...)` would double the cost of an operation
    try:
        result = function(*numbers)
        return with_ieee_rules(function, *numbers) if isinstance(result, complex) else result
    except ArithmeticError:
        return with_ieee_rules(function, *numbers)
    finally:
        warning_is_on.reset(token)


def one_for_each(operands: Sequence[Value], slopes: Any, name: str) -> tuple[Any, ...]:
    """What a `slopes` function returned, as a tuple with one slope for each operand."""
    if type(slopes) is not tuple:
        slopes = tuple(slopes) if type(slopes) is list else (slopes,)
    if len(slopes) != len(operands):
        raise ValueError(
            f"The op {name!r} got {len(operands)} operand(s) but gave {len(slopes)} slope(s). "
            "Return one slope for each operand."
        )
    return slopes
