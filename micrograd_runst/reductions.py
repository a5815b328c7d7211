"""Operations on a whole list. `sum`, `dot` and `logsumexp` make one node, however long it is."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from . import floats
from .branches import where
from .define import define_op
from .engine import Rule, Value, data_of, record, to_value
from .floats import Number
from .ops import exp

_sum = define_op("sum", lambda *xs: builtins.sum(xs), lambda *xs_y: (1,) * (len(xs_y) - 1))


def sum(xs: Iterable[Any]) -> Any:
    """x0 + x1 + ..."""
    return _sum(*xs)


def _dot_slopes(*operands_and_result: Any) -> tuple[Any, ...]:
    """The operands are the xs, the ys, and perhaps a start. Each factor's slope is its partner."""
    operands = operands_and_result[:-1]
    n, starts = divmod(len(operands), 2)
    return (*operands[n : 2 * n], *operands[:n], *[1] * starts)


DOT = Rule("dot", _dot_slopes)


def dot(xs: Iterable[Any], ys: Iterable[Any], start: Any = None) -> Any:
    """start + x0*y0 + x1*y1 + ...: with a bias for `start`, the whole sum of a neuron."""
    xs, ys = tuple(xs), tuple(ys)
    n = len(xs)
    if n != len(ys):
        raise ValueError(f"dot needs two lists of the same length, but got {n} and {len(ys)}.")
    given = xs + ys if start is None else (*xs, *ys, start)
    all_values = set(map(type, given)) == {Value}
    operands = given if all_values else tuple(map(to_value, given))
    numbers = [operand.data for operand in operands]
    result = floats.dot(numbers[:n], numbers[n : 2 * n], *numbers[2 * n :])
    if not (all_values or any(isinstance(x, Value) for x in given)):
        return result
    return record(result, DOT, operands, _dot_slopes(*numbers, result))


def _shift(logits: Sequence[Any]) -> Number:
    """What to subtract from the logits so that no exponential overflows. It cancels later."""
    if not logits:
        raise ValueError("The list of logits is empty: give at least one.")
    top = floats.largest([data_of(x) for x in logits])
    return floats.select(abs(top) == inf, 0.0, top)


def centred(logits: Iterable[Any]) -> list[Any]:
    """The logits moved so that the largest is 0, which leaves their softmax as it was."""
    logits = list(logits)
    shift = _shift(logits)
    return [x - shift for x in logits]


def softmax(xs: Iterable[Any]) -> list[Any]:
    """Probabilities in proportion to exp(x). A logit of -inf gets 0, even if all of them do."""
    weights = [exp(x) for x in centred(xs)]
    total = sum(weights)
    total = total + (total <= 0)  # all masked: divide by 1
    return [weight / total for weight in weights]


def _logsumexp_value(*xs: Number) -> Number:
    shift = _shift(xs)
    return shift + floats.log(builtins.sum(floats.exp(x - shift) for x in xs))


_logsumexp = define_op("logsumexp", _logsumexp_value, lambda *xs_y: softmax(xs_y[:-1]))


def logsumexp(xs: Iterable[Any]) -> Any:
    """log(exp(x0) + exp(x1) + ...), without overflow."""
    return _logsumexp(*xs)


def log_softmax(xs: Iterable[Any]) -> list[Any]:
    """The logarithm of `softmax(xs)`, accurate even where the probability rounds to 0."""
    logits = centred(xs)
    total = logsumexp(logits)
    total = where(total <= -inf, 0.0, total)
    return [where(x <= -inf, -inf, x) - total for x in logits]
