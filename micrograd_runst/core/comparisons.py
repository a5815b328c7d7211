"""What a Value does where Python wants a plain number: it compares, but does not become a float.

Two Values are equal only if they are the same node, so that `w in weights` finds that very weight.
But where a Value stands for a float, as inside `grad`, it must compare as the float would.
"""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from ..engine import CONSTANT, Value, operands
from .floats import as_number
from .ndarrays import NotFollowedError
from .nodes import data_of
from .variables import stands_for_a_float, stands_for_numpys_float


def _by_data(compare: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Value, other: object) -> Any:
        result = compare(self.data, data_of(other))
        if type(result) is bool and (
            stands_for_numpys_float(self) or stands_for_numpys_float(other)
        ):
            import numpy as np

            return np.bool_(result)  # for which ~ means `not`, where ~True is -2
        return result

    return method


def _equality(compare: Callable[..., Any], on_nodes: Callable[..., bool]) -> Callable[..., Any]:
    on_numbers = _by_data(compare)

    def method(self: Value, other: object) -> Any:
        if not isinstance(other, Value):
            number = as_number(other)
            return NotImplemented if number is None else on_numbers(self, number)
        is_plain = self._rule is CONSTANT or other._rule is CONSTANT
        if is_plain or stands_for_a_float(self) or stands_for_a_float(other):
            return on_numbers(self, other)
        return on_nodes(self, other)

    return method


def _index(value: Value) -> int:
    """Let `table[round(x)]` work, but refuse a leaf: `Value(2) * [a, b]` would repeat the list."""
    if not operands(value):
        raise TypeError("A Value is not an index or a count. Use x.data, or mg.take(table, x).")
    return operator.index(value.data)


def _refuse_float(value: Value) -> NoReturn:
    raise NotFollowedError(
        "Turning a Value into a float would lose its gradient. Use this library's functions "
        "(mg.sin(x), not math.sin(x)), or x.data for the plain number. To collect Values in an "
        "array, make it with np.zeros_like(argument) or np.stack, and give no dtype. For plain "
        "numbers from mg.grad of a function that uses weights, call it under mg.no_grad()."
    )


for _name, _method in {
    "__eq__": _equality(operator.eq, operator.is_),  # set this late, it leaves `hash` as it was
    "__ne__": _equality(operator.ne, operator.is_not),
    "__lt__": _by_data(operator.lt),
    "__le__": _by_data(operator.le),
    "__gt__": _by_data(operator.gt),
    "__ge__": _by_data(operator.ge),
    "__bool__": lambda self: not stands_for_a_float(self) or bool(self.data),
    "__format__": lambda self, spec: format(self.data, spec) if spec else str(self),
    "__int__": lambda self: int(self.data),  # a staircase has no gradient to lose
    "__index__": _index,
    "__float__": _refuse_float,
}.items():
    setattr(Value, _name, _method)
numbers.Number.register(Value)  # for np.isscalar
