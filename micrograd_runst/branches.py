"""Choices that also compile: `where`, `maximum`, `minimum`, `clip` and `take`.

What is not chosen contributes nothing to any gradient, not even a NaN. Eager code gets that by
linking only to the chosen operand. While tracing, the choice is not known yet, so the node links
to every candidate, through a slope that is a *gate*: 1 if chosen, and otherwise a zero that
stays zero whatever it is multiplied by.
"""

from __future__ import annotations

from typing import Any

from .core.arrays import elementwise, is_scalar
from .core.floats import Number, Traced, select
from .core.nodes import data_of, to_value
from .core.wide import record_wide
from .engine import Rule, Value


class Choice(Rule):
    """The rule of a node that passes one operand through. Its slopes are constants."""


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`."""
    if not (is_scalar(condition) and is_scalar(if_true) and is_scalar(if_false)):
        return elementwise(where, (condition, if_true, if_false))
    return _choose("where", data_of(condition), if_true, if_false)


def maximum(a: Any, b: Any) -> Any:
    """The larger of the two: `a` in a tie, and NaN if either is."""
    if not (is_scalar(a) and is_scalar(b)):
        return elementwise(maximum, (a, b))
    x, y = data_of(a), data_of(b)
    return _choose("max", (x >= y) | (x != x), a, b)


def minimum(a: Any, b: Any) -> Any:
    """The smaller of the two: `a` in a tie, and NaN if either is."""
    if not (is_scalar(a) and is_scalar(b)):
        return elementwise(minimum, (a, b))
    x, y = data_of(a), data_of(b)
    return _choose("min", (x <= y) | (x != x), a, b)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """`x` kept between the bounds; None is no bound. At a bound the slope still goes to `x`."""
    if low is not None:
        x = maximum(x, low)
    return x if high is None else minimum(x, high)


def _choose(name: str, condition: Number, a: Any, b: Any) -> Any:
    if not (isinstance(a, Value) or isinstance(b, Value)):
        return select(condition, a, b)
    if not isinstance(condition, Traced):
        chosen = to_value(a if condition else b)
        return record_wide(chosen.data, Choice(name), (chosen,), (1,))
    a, b = to_value(a), to_value(b)
    gates = (gate(condition), gate(condition.apply("not", condition)))
    return record_wide(select(condition, a.data, b.data), Choice(name), (a, b), gates)


def take(table: Any, index: Any) -> Any:
    """`table[index]`, also where the index is an input of a compiled function.

    The entries may be numbers, Values, or rows of them. The index is any whole number, even 2.0.
    """
    index = data_of(index)
    if not len(table):
        raise IndexError("take needs a table with at least one entry.")
    if isinstance(index, Traced):
        return index.apply("look_up", table, index)
    return table[checked_index(index, len(table), allow_negative=True)]


def checked_index(index: Number, size: int, *, allow_negative: bool, what: str = "index") -> Number:
    """`index` if it is a whole number in range, else an IndexError (when compiled code runs)."""
    low = -size if allow_negative else 0
    message = f"The {what} {{:g}} is out of range: use a whole number from {low} to {size - 1}."
    if isinstance(index, Traced):
        return index.apply("checked_index", index, low, size, message)
    if not (low <= index < size and index == int(index)):
        raise IndexError(message.format(float(index)))
    return int(index)


def gate(condition: Number) -> Number:
    """A slope that is 1 where a traced condition holds, and elsewhere lets nothing through."""
    return condition.apply("gate", condition)
