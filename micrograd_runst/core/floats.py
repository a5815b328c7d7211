"""Arithmetic on the plain numbers inside Values.

It differs from `math` in two ways. Outside its domain a function gives NaN or an infinity, as
IEEE 754 says, and never raises. And it accepts a `Traced` number, which is all that the compiler
needs in order to watch the ordinary engine at work.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from numbers import Real
from typing import Any, ClassVar, TypeAlias

Number: TypeAlias = Any  # a float, an int, a Fraction or a Traced

_LARGEST = sys.float_info.max


class Traced:
    """A stand-in for a number that is not known yet. It writes down what is done to it."""

    __slots__ = ()
    dot_links: ClassVar[Any]  # the kind of `Wide` for a dot of such numbers

    def apply(self, name: str, *arguments: Any) -> Number:
        """The stand-in for the result of this module's function `name`."""
        raise NotImplementedError

    def of_kind(self, kind: type) -> Number:
        """The same number, standing for one of type `kind`. Its `__class__` gives that type."""
        raise NotImplementedError


def is_float(x: object) -> bool:
    """Whether `x` is a float whose number is known. A traced one may pass `isinstance` too."""
    return issubclass(type(x), float)


def as_number(x: object) -> Number | None:
    """`x` as something that a Value can hold, or None if it is not one real number."""
    if type(x) is float or (type(x) is int and x.bit_length() < 1024) or isinstance(x, Traced):
        return x
    if getattr(x, "shape", None) == ():  # NumPy's scalars are slow and wrap around
        # A masked number is missing, though its item is 0.
        x = math.nan if getattr(x, "mask", False) else x.item()  # type: ignore[attr-defined]
    if not isinstance(x, (float, int, Real)):
        return None
    # Whole numbers and fractions stay exact, as far as a float reaches: they must mix with floats.
    return x if not abs(x) > _LARGEST else math.inf if x > 0 else -math.inf  # type: ignore[operator]


def to_number(x: object) -> Number:
    """Like `as_number`, but anything else is an error."""
    number = as_number(x)
    if number is None:
        advice = "Convert it with float(x)."
        if hasattr(x, "__iter__") and not isinstance(x, (str, bytes)):
            advice = "For several numbers, make a list of Values: [Value(x) for x in numbers]."
        elif hasattr(x, "detach"):
            advice = "Use it as it is, or take its .data."
        raise TypeError(
            f"A Value holds one real number, such as 2.5, not a {type(x).__name__}. {advice}"
        )
    return number


def with_ieee_rules(function: Callable[..., Any], *numbers: Number) -> Any:
    """Call `function` on NumPy floats, which give inf or NaN where Python's raise."""
    import numpy as np

    with np.errstate(all="ignore"):
        result = function(*(x if isinstance(x, Traced) else np.float64(x) for x in numbers))
    return tuple(map(to_number, result)) if isinstance(result, (tuple, list)) else to_number(result)


def _primitive(
    name: str, function: Callable[[float], float], in_numpy: str = ""
) -> Callable[[Number], Number]:
    def evaluate(x: Number) -> Number:
        if type(x) is not float and isinstance(x, Traced):  # a failing isinstance is slow
            return x.apply(name, x)
        try:
            return function(x)
        except (ValueError, OverflowError):
            import numpy as np

            return with_ieee_rules(getattr(np, in_numpy or name), x)

    return evaluate


def _normal_cdf(x: float) -> float:
    t = -x * math.sqrt(0.5)
    if not -40 < x < -1:
        return 0.5 * math.erfc(t)
    # The tail falls like exp(-t*t), which magnifies the rounding in t. So make up the difference
    # between t*t and x*x/2, found from leading parts that are short enough to square exactly.
    x_high, t_high = round(x * 2**20) / 2**20, round(t * 2**20) / 2**20
    high = 0.5 * x_high * x_high - t_high * t_high
    low = 0.5 * (x - x_high) * (x + x_high) - (t - t_high) * (t + t_high)
    return 0.5 * math.erfc(t) * (1 - (high + low))


def _cbrt(x: float) -> float:
    if not 0 < abs(x) < math.inf:
        return float(x)
    root = math.copysign(abs(x) ** (1 / 3), x)
    return root - (root - x / (root * root)) / 3  # Newton's step makes up for the rounding of 1/3


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):  # at a pole, or beyond the largest float
        return math.inf


def _digamma(x: float) -> float:
    from .gamma import polygamma  # which is written with this module's functions

    return polygamma(0, x)


exp = _primitive("exp", math.exp)
exp2 = _primitive("exp2", lambda x: 2.0**x)
expm1 = _primitive("expm1", math.expm1)
log = _primitive("log", math.log)
log1p = _primitive("log1p", math.log1p)
log2 = _primitive("log2", math.log2)
log10 = _primitive("log10", math.log10)
sqrt = _primitive("sqrt", math.sqrt)
cbrt = _primitive("cbrt", _cbrt)
sin = _primitive("sin", math.sin)
cos = _primitive("cos", math.cos)
tan = _primitive("tan", math.tan)
asin = _primitive("asin", math.asin, "arcsin")
acos = _primitive("acos", math.acos, "arccos")
atan = _primitive("atan", math.atan)
sinh = _primitive("sinh", math.sinh)
cosh = _primitive("cosh", math.cosh)
tanh = _primitive("tanh", math.tanh)
asinh = _primitive("asinh", math.asinh)
acosh = _primitive("acosh", math.acosh, "arccosh")
atanh = _primitive("atanh", math.atanh, "arctanh")
erf = _primitive("erf", math.erf)
normal_cdf = _primitive("normal_cdf", _normal_cdf)
lgamma = _primitive("lgamma", _lgamma)
digamma = _primitive("digamma", _digamma)
floor = _primitive("floor", lambda x: x // 1 if math.isfinite(x) else x)
rint = _primitive("rint", lambda x: round(x, 0))  # the nearest whole number, and even in a tie


def _binary_primitive(name: str, function: Callable[..., float]) -> Callable[..., Number]:
    def evaluate(a: Number, b: Number) -> Number:
        for x in a, b:
            if type(x) is not float and isinstance(x, Traced):
                return x.apply(name, a, b)
        try:
            return function(a, b)
        except ValueError:
            return math.nan

    return evaluate


atan2 = _binary_primitive("atan2", math.atan2)
hypot = _binary_primitive("hypot", math.hypot)
fmod = _binary_primitive("fmod", math.fmod)


def power(base: Number, exponent: Number) -> Number:
    """`base ** exponent`, but NaN where Python would give a complex number."""
    try:
        if type(base) is int and type(exponent) is int and exponent > 1024 and abs(base) > 1:
            raise OverflowError  # beyond any float, and Python would work out every digit
        result = base**exponent
        if type(result) is not complex:
            return result
    except ArithmeticError:
        pass
    return with_ieee_rules(operator.pow, base, exponent)


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    """`if_true if condition else if_false`, also where the condition is traced."""
    if type(condition) is not bool and isinstance(condition, Traced):
        return condition.apply("select", condition, if_true, if_false)
    return if_true if condition else if_false


def is_rare(condition: Number) -> bool:
    """`bool(condition)`, for a case that compiled code leaves to a plain call, such as an error."""
    return (
        condition.apply("is_rare", condition) if isinstance(condition, Traced) else bool(condition)
    )


def total(xs: Iterable[Number], start: Number = 0) -> Number:
    """The sum, from left to right. Since Python 3.12, the builtin `sum` rounds differently."""
    return reduce(operator.add, xs, start)


def dot(xs: Sequence[Number], ys: Sequence[Number], start: Number = 0) -> Number:
    """start + x0*y0 + x1*y1 + ..."""
    if xs and (isinstance(first := xs[0], Traced) or isinstance(first := ys[0], Traced)):
        return start + first.apply("dot", xs, ys)  # quicker than a traced node for each product
    return total(map(operator.mul, xs, ys), start)


def norm(xs: Sequence[Number]) -> Number:
    """The square root of the sum of the squares, without overflow."""
    top = largest([abs(x) for x in xs] or [0.0])
    # Where a square might leave the range of a float32, measure in units of the largest.
    unit = select(((top > 0) & (top < 1e-15)) | ((top > 1e15) & (top < math.inf)), top, 1.0)
    scaled = [x / unit for x in xs]
    return unit * sqrt(dot(scaled, scaled))


def largest(xs: Sequence[Number]) -> Number:
    """The largest of `xs`. Which one it is, is left open if there is a NaN among them."""
    for x in xs:
        if isinstance(x, Traced):
            return x.apply("largest", xs)
    return max(xs)
