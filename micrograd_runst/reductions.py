"""Operations on a whole list. `sum`, `dot`, `norm` and `logsumexp` make one node each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import inf, isfinite
from typing import Any

from .branches import where
from .core import floats
from .core.arrays import is_scalar
from .core.define import apply
from .core.floats import Number, Traced
from .core.modes import setting, warning_is_on
from .core.nodes import data_of
from .core.wide import record_wide
from .engine import Rule, Value
from .ops import exp, norm_slopes

SUM = Rule("sum", lambda *xs_y: (1,) * (len(xs_y) - 1))


def sum(xs: Iterable[Any]) -> Any:
    """x0 + x1 + ..."""
    return _reduce(SUM, lambda *numbers: floats.total(numbers), tuple(xs))


def _reduce(rule: Rule, value: Callable[..., Number], xs: tuple[Any, ...]) -> Any:
    result = apply(rule, value, xs)
    if result is NotImplemented:
        _check_flat(xs, rule.name)
    return result


def _check_flat(xs: Iterable[Any], name: str) -> None:
    for x in xs:
        if not is_scalar(x):
            raise TypeError(
                f"{name} takes a flat list of Values or numbers, but one item is a "
                f"{type(x).__name__}. For a table, give it one row at a time."
            )


def _dot_value(*operands: Number) -> Number:
    n = len(operands) // 2
    return floats.dot(list(operands[:n]), list(operands[n : 2 * n]), *operands[2 * n :])


def _dot_slopes(*operands_and_result: Any) -> tuple[Any, ...]:
    """The operands are the xs, the ys, and perhaps a start. Each factor's slope is its partner."""
    operands = operands_and_result[:-1]
    n, starts = divmod(len(operands), 2)
    return (*operands[n : 2 * n], *operands[:n], *[1] * starts)


DOT = Rule("dot", _dot_slopes)


def dot(xs: Iterable[Any], ys: Iterable[Any], start: Any = None) -> Any:
    """start + x0*y0 + x1*y1 + ...: with a bias for `start`, the whole sum of a neuron."""
    if type(xs) is not list or type(ys) is not list:
        xs, ys = (z.tolist() if hasattr(z, "tolist") else list(z) for z in (xs, ys))
    if len(xs) != len(ys):
        raise ValueError(f"dot needs lists of the same length, but got {len(xs)} and {len(ys)}.")
    operands = (*xs, *ys) if start is None else (*xs, *ys, start)
    # Networks spend their time here, so Values of floats get a short cut that makes one pass.
    try:
        if type(xs[0].data) is type(ys[0].data) is float:
            total, slopes, y_slopes = 0.0 if start is None else start.data, [], []
            for x, y in zip(xs, ys):
                slopes.append(b := y.data)
                y_slopes.append(a := x.data)
                total += a * b
            slopes += y_slopes
            if start is not None:
                slopes.append(1)
            if type(total) is float and isfinite(total):
                return record_wide(total, DOT, operands, tuple(slopes))
        elif isinstance(first := xs[0].data, Traced) and {*map(type, operands)} == {Value}:
            x_data, y_data = [x.data for x in xs], [y.data for y in ys]
            total = floats.dot(x_data, y_data, 0 if start is None else start.data)
            slopes = y_data + x_data + [1] * (start is not None)
            return record_wide(total, DOT, operands, slopes, first.dot_links)
    except (AttributeError, IndexError, TypeError):
        pass  # not all of them are Values
    return _reduce(DOT, _dot_value, operands)


NORM = Rule("norm", norm_slopes)


def norm(xs: Iterable[Any]) -> Any:
    """sqrt(x0**2 + x1**2 + ...), without overflow, and with slope 0 at 0."""
    return _reduce(NORM, lambda *numbers: floats.norm(numbers), tuple(xs))


def shift_for(logits: Sequence[Any]) -> Number:
    """What to subtract from the logits so that no exponential overflows. It cancels later."""
    if not logits:
        raise ValueError("The list of logits is empty: give at least one.")
    top = floats.largest([data_of(x) for x in logits])
    return floats.select(abs(top) == inf, 0.0, top)


def centred(logits: Iterable[Any]) -> list[Any]:
    """The logits moved so that the largest is 0, which leaves their softmax as it was."""
    logits = list(logits)
    _check_flat(logits, "softmax")
    shift = shift_for(logits)
    with setting(warning_is_on, False):  # a gap too wide for a float is as good as a mask
        return [x - shift for x in logits]


def softmax(xs: Iterable[Any]) -> list[Any]:
    """Probabilities in proportion to exp(x). A logit of -inf gets 0, even if all of them do."""
    weights = [exp(x) for x in centred(xs)]
    total = sum(weights)
    if (is_all_masked := total <= 0) is not False:  # while compiling, it may turn out either way
        total = total + is_all_masked  # divide by 1
    return [weight / total for weight in weights]


def _logsumexp_value(*xs: Number) -> Number:
    shift = shift_for(xs)
    # The largest term is exactly 1. Leaving that to log1p keeps tiny terms from being rounded away.
    gaps = [x - shift for x in xs]
    others = floats.total(floats.select(gap == 0, 0.0, floats.exp(gap)) for gap in gaps)
    ones = floats.total(floats.select(gap == 0, 1.0, 0.0) for gap in gaps)
    return shift + floats.log1p(others + (ones - 1))


LOGSUMEXP = Rule("logsumexp", lambda *xs_y: softmax(xs_y[:-1]))


def logsumexp(xs: Iterable[Any]) -> Any:
    """log(exp(x0) + exp(x1) + ...), without overflow."""
    return _reduce(LOGSUMEXP, _logsumexp_value, tuple(xs))


def log_softmax(xs: Iterable[Any]) -> list[Any]:
    """The logarithm of `softmax(xs)`, accurate even where the probability rounds to 0."""
    logits = centred(xs)
    total = logsumexp(logits)
    total = where(total <= -inf, 0.0, total)
    return [where(x <= -inf, -inf, x) - total for x in logits]
