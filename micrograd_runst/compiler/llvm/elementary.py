"""exp, log, tanh and their kin on whole vectors, within 4 ulp.

The C library takes one number at a time, and branches. Here every lane runs the same
instructions, in three steps: an identity moves the argument into a short interval, a polynomial
approximates the function there, and the identity moves the result back. Where there are two
cases, both are computed and each lane selects its own.

`lgamma` of a negative number and `digamma` are differences, which cancel near their roots. Their
errors are a few ulp of the larger term.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .coefficients import (
    ATAN,
    COS,
    COTH,
    DIGAMMA,
    ERF,
    EXP,
    HALF_PI,
    LGAMMA,
    LN2,
    LOG,
    SIN,
    STIRLING,
    TAIL,
)
from .ir import Register

Join = Callable[[Register, Register], Register]


class Format(NamedTuple):
    """A float's bits are a sign, then `exponent + bias`, then the fraction."""

    fraction_bits: int
    bias: int


def _format(x: Register) -> Format:
    return Format(52, 1023) if x.type.element == "double" else Format(23, 127)


def _bits(x: Register) -> Register:
    return x.reinterpret(x.type.of(f"i{x.type.bits}"))


def _float(bits: Register) -> Register:
    return bits.reinterpret(bits.type.of("double" if bits.type.bits == 64 else "float"))


def _with_sign(size: Register, x: Register) -> Register:
    """`size`, which is not negative, with the sign of `x`."""
    return _float(_bits(size) | (_bits(x) & _bits(x.like(-0.0))))


def _at_most(x: Register, limit: float) -> Register:
    return (x > limit).select(limit, x)  # NaN compares false, and so passes through


def _at_least(x: Register, limit: float) -> Register:
    return (x < limit).select(limit, x)


def _polynomial(table: Mapping[str, Sequence[float]], x: Register) -> Register:
    highest, *others = table[x.type.element]
    result = x.like(highest)
    for coefficient in others:
        result = result.fma(x, coefficient)
    return result


def _nearest(x: Register, unit: float, offset: int = 0) -> tuple[Register, Register]:
    """n = round(x / unit) as a float, and an integer whose low bits are n + offset.

    Floats near 1.5 * 2**52 are whole numbers, so adding that constant does the rounding.
    """
    shifter = 1.5 * 2 ** _format(x).fraction_bits + offset
    shifted = x.fma(1 / unit, shifter)
    return shifted - shifter, _bits(shifted)


def _power_of_two(biased_exponent: Register, like: Register) -> Register:
    return _float(biased_exponent << _format(like).fraction_bits)


def _exp_parts(x: Register, rest: Register | None = None) -> tuple[Register, Register, Register]:
    """(p, a, b) such that exp(x + rest) = (1 + p) a b.

    With x = n log(2) + r, exp(x) = exp(r) 2**n. The power comes as two factors, because near
    overflow and among the subnormals 2**n itself is not a normal float.
    """
    n, exponents = _nearest(x if rest is None else x + rest, math.log(2), 2 * _format(x).bias)
    high, low = LN2[x.type.element]
    r = n.fma(-high, x)
    r = n.fma(-low, r) if rest is None else r + n.fma(-low, rest)
    return _parts_of_reduced(r, exponents)


def _parts_of_reduced(r: Register, exponents: Register) -> tuple[Register, Register, Register]:
    half = exponents >> 1
    p = (r * r).fma(_polynomial(EXP, r), r)
    return p, _power_of_two(half, r), _power_of_two(exponents - half, r)


def exp(x: Register) -> Register:
    limit = 0.9 * _format(x).bias  # beyond it the result has long been 0 or infinite
    p, a, b = _exp_parts(_at_least(_at_most(x, limit), -limit))
    return p.fma(a, a) * b


def expm1(x: Register) -> Register:
    """(1 + p) a b - 1 = (p a + (a - 1/b)) b, which never rounds a small p by adding 1."""
    p, a, b = _exp_parts(_at_least(_at_most(x, 0.9 * _format(x).bias), -40.0))
    inverse = _float(_bits(x.like(1.0)) * 2 - _bits(b))  # negates the exponent
    return _with_sign(abs(p.fma(a, a - inverse) * b), x)


def exp2(x: Register) -> Register:
    bias = _format(x).bias
    x = _at_least(_at_most(x, 1.3 * bias), -1.3 * bias)
    n, exponents = _nearest(x, 1.0, 2 * bias)
    p, a, b = _parts_of_reduced((x - n) * math.log(2), exponents)
    return p.fma(a, a) * b


def _half_exp(size: Register) -> Register:
    """exp(size) / 2, which overflows a little later than exp does."""
    p, a, b = _exp_parts(_at_most(size, 0.9 * _format(size).bias))
    return p.fma(a, a) * (b * 0.5)


def sinh(x: Register) -> Register:
    """With t = exp(x) - 1, which is accurate near 0, sinh(x) = (t + t / (t + 1)) / 2."""
    size = abs(x)
    t = expm1(size)
    return _with_sign((size > 22.0).select(_half_exp(size), (t + t / (t + 1.0)) * 0.5), x)


def cosh(x: Register) -> Register:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def tanh(x: Register) -> Register:
    """With |x| = n log(2)/2 + r and c = r / tanh(r), exp(2|x|) = 2**n (c + r) / (c - r).

    Put that in tanh = (exp(2x) - 1) / (exp(2x) + 1) and the two divisions become one:
    (w + r) / (w + c), where w = (c + r) (2**n - 1) / 2. As c is even and nearly flat, its
    polynomial is less than half as long as exp's.
    """
    size = _at_most(abs(x), 22.0)  # from here on the result rounds to 1
    n, exponent = _nearest(size, math.log(2) / 2, _format(x).bias - 1)
    r = n.fma(-math.log(2) / 2, size)  # inexact only for large n, where tanh is flat
    square = r * r
    c = square.fma(_polynomial(COTH, square), 1.0)
    total, scale = c + r, _power_of_two(exponent, x) - 0.5
    return _with_sign(total.fma(scale, r) / total.fma(scale, c), x)


def _exponent(x: Register) -> Register:
    """The biased exponent n + bias for which x / 2**n lies between √½ and √2."""
    carry = _bits(x.like(1.0)) - _bits(x.like(math.sqrt(0.5)))
    return (_bits(x) + carry) >> _format(x).fraction_bits


def _natural(n: Register, rest: Register) -> Register:
    return n.fma(math.log(2), rest)


def _log_from_parts(
    x: Register, exponent: Register, f: Register, join: Join = _natural
) -> Register:
    """log(x), given that x = 2**(exponent - bias) (1 + f) if it is positive and finite.

    With s = f / (2 + f), log(1 + f) = log((1 + s) / (1 - s)) = 2s + s³ P(s²). Writing 2s as
    f - s f leaves the largest term exact. `join(n, log(1 + f))` chooses the base.
    """
    fraction_bits, bias = _format(x)
    shifter = x.like(1.5 * 2**fraction_bits)
    n = _float(_bits(shifter) + exponent) - (1.5 * 2**fraction_bits + bias)  # `_nearest`, undone
    s = f / (f + 2.0)
    square = s * s
    result = join(n, s.fma(square.fma(_polynomial(LOG, square), -f), f))
    at_edge = x.equals(0.0).select(-math.inf, (x < 0.0).select(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).select(result, at_edge)


def log(x: Register, join: Join = _natural) -> Register:
    fraction_bits, bias = _format(x)
    subnormal = x < 2.0 ** (1 - bias)
    normal = subnormal.select(x * 2.0**fraction_bits, x)
    exponent = _exponent(normal)
    fraction = _float(_bits(normal) - ((exponent - bias) << fraction_bits))
    exponent = subnormal.select(exponent - fraction_bits, exponent)
    return _log_from_parts(x, exponent, fraction - 1.0, join)


def log2(x: Register) -> Register:
    return log(x, lambda n, rest: rest.fma(1 / math.log(2), n))


def log10(x: Register) -> Register:
    """log10(2) comes in two pieces, so that a power of ten gives a whole number."""
    high, low = 1233 / 4096, 4.605038981195214e-06
    return log(x, lambda n, rest: n.fma(high, rest.fma(math.log10(math.e), n * low)))


def cbrt(x: Register) -> Register:
    """A first guess from the logarithm, then one step of Newton's method."""
    size = abs(x)
    root = exp2(log2(size) * (1 / 3))
    better = (root - size / (root * root)).fma(-1 / 3, root)
    return _with_sign(((size > 0.0) & (size < math.inf)).select(better, size), x)


def log1p(x: Register) -> Register:
    """1 + x, which is rounded, only chooses n. Then f = x / 2**n + (1 / 2**n - 1) loses nothing."""
    rounded = x + 1.0
    exponent = _exponent(rounded)
    scale = _power_of_two(2 * _format(x).bias + 2 - exponent, x)  # 4 / 2**n, always normal
    f = (x * scale).fma(0.25, scale.fma(0.25, -1.0))
    return _with_sign(abs(_log_from_parts(rounded, exponent, f)), x)


def _log1p_unless_huge(size: Register, argument: Register) -> Register:
    """log1p(argument), where that tends to log(2 size) but has a square in it that overflows."""
    huge = size > 2.0**60
    result = log1p(huge.select(size, argument))
    return huge.select(result + math.log(2), result)


def asinh(x: Register) -> Register:
    size, square = abs(x), x * x
    argument = size + square / ((square + 1.0).intrinsic("sqrt") + 1.0)
    return _with_sign(_log1p_unless_huge(size, argument), x)


def acosh(x: Register) -> Register:
    t = x - 1.0
    result = _log1p_unless_huge(x, t + t.fma(t, t + t).intrinsic("sqrt"))
    return (x < 1.0).select(math.nan, result)


def atanh(x: Register) -> Register:
    size = abs(x)
    return _with_sign(abs(log1p((size + size) / (1.0 - size))) * 0.5, x)


def _quarter_turns(x: Register) -> tuple[Register, Register, Register]:
    """(n, sin(r), cos(r)), where x = n π/2 + r. Only the low bits of n count.

    Near a multiple of π/2 nearly all of x cancels, so r is found in doubles, with 150 bits of π.
    """
    single = x.type.element == "float"
    r = x.convert("fpext", "double") if single else x
    n, turns = _nearest(r, math.pi / 2)
    for piece in HALF_PI["double"]:
        r = n.fma(-piece, r)
    if single:
        r, turns = r.convert("fptrunc", "float"), turns.convert("trunc", "i32")
    square = r * r
    sine = (r * square).fma(_polynomial(SIN, square), r)
    sine = x.equals(0.0).select(x, sine)  # keeps the sign of a zero
    return turns, sine, square.fma(_polynomial(COS, square), 1.0)


def _turned_sine(turns: Register, sine: Register, cosine: Register) -> Register:
    """Each quarter turn moves one step along sin, cos, -sin, -cos."""
    result = (turns & 1).equals(0).select(sine, cosine)
    return (turns & 2).equals(0).select(result, -result)


def _unless_huge(name: str, x: Register, result: Register) -> Register:
    """Angles too large for the pieces of π/2 go to the C library, which keeps 1,000 bits of it."""
    return x.function.patch(abs(x) > 2.0**20, result, lambda: x.libm(name))


def sin(x: Register) -> Register:
    return _unless_huge("sin", x, _turned_sine(*_quarter_turns(x)))


def cos(x: Register) -> Register:
    turns, sine, cosine = _quarter_turns(x)
    return _unless_huge("cos", x, _turned_sine(turns + 1, sine, cosine))


def tan(x: Register) -> Register:
    turns, sine, cosine = _quarter_turns(x)
    even = (turns & 1).equals(0)
    return _unless_huge("tan", x, even.select(sine, -cosine) / even.select(cosine, sine))


def _angle(r: Register, steep: Register) -> Register:
    """atan(r) for r up to 1, or where `steep`, atan(1/r) = π/2 - atan(r)."""
    square = r * r
    angle = (r * square).fma(_polynomial(ATAN, square), r)
    return steep.select(math.pi / 2 - angle, angle)


def atan(x: Register) -> Register:
    size = abs(x)
    steep = size > 1.0
    return _with_sign(_angle(steep.select(1.0 / size, size), steep), x)


def atan2(y: Register, x: Register) -> Register:
    rise, run = abs(y), abs(x)
    steep = rise > run
    r = steep.select(run, rise) / steep.select(rise, run)
    r = rise.equals(run).select(rise.equals(0.0).select(rise, 1.0), r)  # for 0/0 and inf/inf
    angle = _angle(r, steep)
    return _with_sign(abs((_bits(x) < 0).select(math.pi - angle, angle)), y)


def _other_leg(x: Register) -> Register:
    return ((1.0 - x) * (x + 1.0)).intrinsic("sqrt")


def asin(x: Register) -> Register:
    return atan2(x, _other_leg(x))


def acos(x: Register) -> Register:
    return atan2(_other_leg(x), x)


def hypot(a: Register, b: Register) -> Register:
    """Very large and very small sides are scaled first, exactly, so that their squares fit."""
    bias, a, b = _format(a).bias, abs(a), abs(b)
    size, limit, far = a + b, 2.0 ** (bias // 3), 2.0 ** (3 * bias // 4)
    scale = (size > limit).select(1 / far, (size < 1 / limit).select(far, a.like(1.0)))
    x, y = a * scale, b * scale
    length = x.fma(x, y * y).intrinsic("sqrt") / scale
    return (a.equals(math.inf) | b.equals(math.inf)).select(math.inf, length)  # even beside NaN


def _normal_tail(a: Register) -> Register:
    """normal_cdf(-a) for a >= 0: exp(-a²/2) over a function that is nearly a straight line.

    exp would magnify the rounding of a² hundreds of times. So a is cut into a head, short enough
    to square exactly, and the rest.
    """
    fraction_bits, bias = _format(a)
    a = _at_most(a, 1.28 * math.sqrt(bias))  # beyond it the result is 0
    head = _float(_bits(a) & -(1 << (fraction_bits // 2 + 1)))
    p, scale, other_scale = _exp_parts(head * head * -0.5, (head - a) * (head + a) * 0.5)
    line = a.fma(2.0, a.fma(_polynomial(TAIL, (a - 4.0) / (a + 4.0)), 2.0))
    return p.fma(scale, scale) / line * other_scale


def normal_cdf(x: Register) -> Register:
    tail = _normal_tail(abs(x))
    return (x > 0.0).select(1.0 - tail, tail)


def erf(x: Register) -> Register:
    """A polynomial below 1. Above, 1 minus the two tails of the normal distribution."""
    size = abs(x)
    near = size.fma(_polynomial(ERF, x * x), size)
    far = _normal_tail(size * math.sqrt(2)).fma(-2.0, 1.0)
    return _with_sign((size < 1.0).select(near, far), x)


def _sine_of_half_turns(x: Register) -> Register:
    """sin(πx), for x from -1/2 to 1/2."""
    return _turned_sine(*_quarter_turns(x * math.pi))


def lgamma(x: Register) -> Register:
    """Stirling's series above 8.5. Below, Γ(z + 1) = z Γ(z) moves the argument to about 2."""
    z = abs(x)
    n, _ = _nearest(_at_most(z, 9.0), 1.0)
    t = z - n
    product = (n < 1.0).select(z.fma(z, z), (n < 2.0).select(z, 1.0))  # for steps up: a divisor
    for k in range(2, 8):
        product = (n > k).select(product * (t + k), product)
    is_large = n > 8.0
    logarithm = log(is_large.select(z, product))
    near = t.fma(_polynomial(LGAMMA, t), (n < 2.0).select(-logarithm, logarithm))
    inverse = 1.0 / z
    rest = inverse.fma(_polynomial(STIRLING, inverse * inverse), (math.log(math.tau) - 1) / 2)
    result = is_large.select((z - 0.5).fma(logarithm - 1.0, rest), near)

    def reflected() -> Register:
        """Γ(-z) Γ(z) = -π / (z sin(πz))"""
        sine = abs(_sine_of_half_turns(z - z.intrinsic("rint")))
        is_tiny = z < 2.0**-60  # z sin(πz) could underflow, and |Γ| is even there
        found = is_tiny.select(result, log(math.pi / (z * sine)) - result)
        return (sine > 0.0).select(found, math.inf)

    return x.function.patch(x < 0.0, result, reflected)


def digamma(x: Register) -> Register:
    """Below 8, eight steps of digamma(z) = digamma(z + 1) - 1/z lead to the asymptotic series."""
    z = (x < 0.0).select(1.0 - x, x)
    top, bottom = z.like(1.0), z + 7.0  # the sum of the steps, as one fraction
    for k in reversed(range(1, 7)):
        top, bottom = top.fma(z + k, bottom), bottom * (z + k)
    is_small = z < 8.0
    far = is_small.select(z + 8.0, z)
    inverse = 1.0 / far
    series = log(far) - inverse * inverse.fma(_polynomial(DIGAMMA, inverse * inverse), 0.5)
    result = is_small.select(series - top / bottom - 1.0 / z, series)

    def reflected() -> Register:
        """digamma(x) = digamma(1 - x) - π cot(πx)"""
        rest = x - x.intrinsic("rint")
        cotangent = _sine_of_half_turns(0.5 - abs(rest)) / _sine_of_half_turns(rest)
        return rest.equals(0.0).select(math.nan, cotangent.fma(-math.pi, result))

    return x.function.patch(x < 0.0, result, reflected)


def pow(base: Register, exponent: Register) -> Register:
    """Left to the C library: exp(exponent * log(base)) would need a log of twice the precision."""
    return base.libm("pow", exponent)


FUNCTIONS: dict[str, Callable[..., Register]] = {
    function.__name__: function
    for function in (
        exp, exp2, expm1, log, log2, log10, log1p, cbrt, hypot, pow, normal_cdf, erf,
        lgamma, digamma,
        sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh,
    )
}  # fmt: skip
# Those that Python's `math` takes from the C library, so that scalar code can give the same bits.
IN_LIBM = FUNCTIONS.keys() - {"normal_cdf", "exp2", "cbrt", "hypot", "lgamma", "digamma"}
