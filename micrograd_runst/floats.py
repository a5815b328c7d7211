"""Arithmetic on the plain numbers inside Values.

It differs from `math` in two ways. Outside its domain a function gives NaN or an infinity, as
IEEE 754 says, and never raises. And it accepts a `Traced` number, which is all that the compiler
needs in order to watch the ordinary engine at work.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypeAlias

Number: TypeAlias = Any  # a float, an int, a Fraction or a Traced


class Traced:
    """A stand-in for a number that is not known yet. It writes down what is done to it."""

    __slots__ = ()

    def apply(self, name: str, *arguments: Any) -> Number:
        """The stand-in for the result of this module's function `name`."""
        raise NotImplementedError


def as_number(x: object) -> Number | None:
    """`x` as something that a Value can hold, or None if it is not one real number."""
    if getattr(x, "shape", None) == ():  # NumPy's scalars are slow and wrap around
        x = x.item()  # type: ignore[attr-defined]
    return x if isinstance(x, (float, int, Traced, Real)) else None


def with_ieee_rules(function: Callable[..., Any], *numbers: Number) -> Any:
    """Call `function` on NumPy floats, which give inf or NaN where Python's raise."""
    import numpy as np

    with np.errstate(all="ignore"):
        return np.asarray(function(*map(np.float64, numbers)), dtype=float).tolist()


def _primitive(name: str, function: Callable[[float], float]) -> Callable[[Number], Number]:
    def evaluate(x: Number) -> Number:
        if isinstance(x, Traced):
            return x.apply(name, x)
        try:
            return function(x)
        except (ValueError, OverflowError):
            import numpy as np

            return with_ieee_rules(getattr(np, name), x)

    return evaluate


def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


exp = _primitive("exp", math.exp)
expm1 = _primitive("expm1", math.expm1)
log = _primitive("log", math.log)
log1p = _primitive("log1p", math.log1p)
sqrt = _primitive("sqrt", math.sqrt)
sin = _primitive("sin", math.sin)
cos = _primitive("cos", math.cos)
tan = _primitive("tan", math.tan)
atan = _primitive("atan", math.atan)
tanh = _primitive("tanh", math.tanh)
erf = _primitive("erf", math.erf)
normal_cdf = _primitive("normal_cdf", _normal_cdf)


def power(base: Number, exponent: Number) -> Number:
    """`base ** exponent`, but NaN where Python would give a complex number."""
    try:
        result = base**exponent
        if not isinstance(result, complex):
            return result
    except ArithmeticError:
        pass
    return with_ieee_rules(operator.pow, base, exponent)


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    if isinstance(condition, Traced):
        return condition.apply("select", condition, if_true, if_false)
    return if_true if condition else if_false


def dot(xs: Sequence[Number], ys: Sequence[Number], start: Number = 0) -> Number:
    for first in (*xs[:1], *ys[:1]):
        if isinstance(first, Traced):  # one traced node is quicker than one for each product
            return start + first.apply("dot", xs, ys)
    return sum(map(operator.mul, xs, ys), start)


def largest(xs: Sequence[Number]) -> Number:
    """The largest of `xs`. Which one it is, is left open if there is a NaN among them."""
    for x in xs:
        if isinstance(x, Traced):
            return x.apply("largest", xs)
    return max(xs)
