"""The derivatives of `lgamma`, and the logarithm of the beta function, which `math` lacks.

They are written with the arithmetic of `floats.py`, so they work on traced numbers too.
"""

from __future__ import annotations

import math
from functools import cache

from . import floats
from .floats import Number, select

BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510  # B2, B4, ...
STEPS = 10  # from here on, a series with those terms is as accurate as a float


def polygamma(order: int, x: Number) -> Number:
    """The derivative of `digamma` of this order. Order 0 is `digamma` itself."""
    x = x * 1.0
    is_negative = x < 0
    result = _of_positive(order, select(is_negative, 1 - x, x))
    if is_negative is False:
        return result
    # The reflection formula, digamma(x) = digamma(1 - x) - π cot(πx), differentiated.
    rest = x - floats.rint(x)
    sine, cosine = floats.sin(math.pi * rest), floats.sin(math.pi * (0.5 - abs(rest)))
    cotangent = cosine * floats.power(sine, -1)  # at a pole, `/` would raise
    wave, *coefficients = _derivative_of_cotangent(order)
    for coefficient in coefficients:
        wave = wave * cotangent + coefficient
    if order == 0:  # at a pole it goes to inf on one side and to -inf on the other
        wave = select(rest == 0, math.nan, wave)
    return select(is_negative, (-1) ** order * result - wave, result)


def _of_positive(order: int, x: Number) -> Number:
    """Step up with digamma(x) = digamma(x + 1) - 1/x, to where the asymptotic series holds."""
    steps = STEPS + order
    passed = floats.total(floats.power(x + k, -order - 1) for k in reversed(range(1, steps)))
    passed += floats.power(x, -order - 1)  # not x + 0, which would lose the sign of -0.0
    inverse = 1 / (x + steps)
    square, series = inverse * inverse, 0.0
    for coefficient in _series(order):
        series = (series + coefficient) * square
    if order == 0:
        return floats.log(x + steps) - 0.5 * inverse - series - passed
    tail = inverse**order * (1 / order + 0.5 * inverse + series)
    return (-1) ** (order + 1) * math.factorial(order) * (passed + tail)


@cache
def _series(order: int) -> list[float]:
    """The coefficients of the asymptotic series in 1/x², highest power first."""
    terms = enumerate(BERNOULLI, 1)
    return [b * math.comb(2 * k + order - 1, order) / (2 * k) for k, b in terms][::-1]


@cache
def _derivative_of_cotangent(order: int) -> list[float]:
    """That of π cot(πx), as a polynomial in c = cot(πx), highest power first."""
    if order == 0:
        return [math.pi, 0.0]
    before = _derivative_of_cotangent(order - 1)
    slope = [c * power for c, power in zip(before, range(order, 0, -1))]
    return [-math.pi * (a + b) for a, b in zip([*slope, 0, 0], [0, 0, *slope])]  # c' = -π(c² + 1)


def log_beta(a: Number, b: Number) -> Number:
    """lgamma(a) + lgamma(b) - lgamma(a + b), also where two of those nearly cancel."""
    small, large = select(a < b, a, b), select(a < b, b, a)
    total = a + b
    difference = floats.lgamma(large) - floats.lgamma(total)
    is_far = (large > 100) & (small > 0)
    if is_far is not False:  # subtract Stirling's formulas, term by term
        leading = small * (1 - floats.log(total)) - (large - 0.5) * floats.log1p(small / large)
        difference = select(is_far, leading + _stirling(large) - _stirling(total), difference)
    return floats.lgamma(small) + difference


def _stirling(x: Number) -> Number:
    """The part of Stirling's series that vanishes for large `x`."""
    square = 1 / (x * x)
    return (1 / 12 - (1 / 360 - square / 1260) * square) / x
