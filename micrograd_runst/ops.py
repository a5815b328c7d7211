"""The catalogue: each operation once, as a name, a value and its local slopes.

In a slope, `x` is the operand and `y` the result. Each function is also a method of Value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, lru_cache, partial
from numbers import Rational
from typing import Any

from .branches import clip, where
from .core import floats, gamma
from .core.define import Operation, define_op
from .core.floats import Number, Traced, as_number, select
from .core.nodes import data_of
from .core.wide import record_wide
from .engine import Rule, Value, as_value

LEAK = 0.01
LN2, LN10 = math.log(2), math.log(10)


def _sigmoid(x: Number) -> Number:
    small = floats.exp(-abs(x))  # never overflows
    return select(x < 0, small, 1.0) / (1.0 + small)


def _relu(x: Number) -> Number:
    if type(x) is float:
        return 0.0 if x <= 0 else x  # in this order, a NaN comes through
    return select(x <= 0, 0, x)


def _pick(condition: Any, a: Any, b: Any) -> Any:
    """A quicker `where` for slopes, which can leave a plain number plain among Values."""
    if type(condition) is bool:
        return a if condition else b
    return where(condition, a, b)


def _clipped(x: Any) -> Any:
    """`x` as a factor of something that is 0 beyond ±1000, where inf * 0 would give NaN."""
    return _pick(x > 1000, 1000.0, _pick(x < -1000, -1000.0, x))


def _bell(x: Any) -> Any:
    return exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


def _divide_slopes(a: Any, b: Any, y: Any) -> tuple[Any, Any]:
    one = y**0 if type(y) is not float and isinstance(y, Rational) else 1  # keeps fractions exact
    return one / b, -y / b


def _raised(base: Any, exponent: Any) -> Any:
    """`base ** exponent` for a slope, which is no reason for a warning."""
    in_graph = isinstance(base, Value) or isinstance(exponent, Value)
    return base**exponent if in_graph else floats.power(base, exponent)


def _power_slopes(base: Any, exponent: Any, y: Any) -> tuple[Any, Any]:
    # At a base of 0, or near it, x**0 and 0**x are flat, where the formulas would give 0 * inf.
    is_flat = data_of(exponent) == 0
    if is_flat is not False:
        is_flat = is_flat & (abs(floats.power(data_of(base), -1.0)) == math.inf)
    for_base = _pick(is_flat, 1, base)
    for_log = _pick((data_of(base) == 0) & (y <= 1), 1, base)
    logarithm = log(for_log) if isinstance(for_log, Value) else floats.log(for_log)
    return exponent * _raised(for_base, exponent - 1), y * logarithm


def norm_slopes(*operands_and_result: Any) -> tuple[Any, ...]:
    *xs, length = operands_and_result
    length = _pick(data_of(length) == 0, math.inf, length)  # the tip of the cone gets slope 0
    return tuple(x / length for x in xs)


def _atan2_slopes(a: Any, b: Any, y: Any) -> tuple[Any, Any]:
    radius = hypot(a, b)  # its square could overflow
    return b / radius / radius, -a / radius / radius


def _logaddexp(a: Number, b: Number) -> Number:
    gap = select(a == b, 0.0, abs(a - b))  # inf - inf would be NaN
    return select(a > b, a, b) + floats.log1p(floats.exp(-gap))


def _logaddexp_slopes(a: Any, b: Any, y: Any) -> tuple[Any, Any]:
    all_masked = y <= -math.inf
    return _pick(all_masked, 0.0, sigmoid(a - b)), _pick(all_masked, 0.0, sigmoid(b - a))


@cache
def _polygamma(order: int) -> Operation:
    """The derivative of `digamma` of this order, whose slope is that of the next order."""
    value = partial(gamma.polygamma, order)
    return define_op(f"polygamma {order}", value, lambda x, y: _polygamma(order + 1)(x))


def _betaln_slopes(a: Any, b: Any, y: Any) -> tuple[Any, Any]:
    of_total = digamma(a + b)
    return digamma(a) - of_total, digamma(b) - of_total


def _logit(p: Number) -> Number:
    return select(abs(p - 0.5) < 0.25, 2 * floats.atanh(2 * p - 1), floats.log(p / (1 - p)))


def _times(x: Number, logarithm: Number, y: Number) -> Number:
    """`x` times a logarithm of `y`, where 0 * log(0) is 0, as it is in an entropy."""
    return select((x == 0) & (y == y), 0.0, x * logarithm)


def _over(x: Any, y: Any) -> Any:
    """x / y, where 0 / 0 is 0."""
    return x / _pick((data_of(x) == 0) & (data_of(y) == 0), 1.0, y)


def _floor_divide(a: Number, b: Number) -> Number:
    is_infinite = b == 0
    return a // b if is_infinite is False else select(is_infinite, a / b, a // b)


def _flat(*operands_and_result: Any) -> Any:
    """The slopes of a staircase."""
    return 0 if len(operands_and_result) == 2 else (0, 0)


negate = define_op("neg", operator.neg, lambda x, y: -1)
subtract = define_op("-", operator.sub, lambda a, b, y: (1, -1))
divide = define_op("/", operator.truediv, _divide_slopes)
floor_divide = define_op("//", _floor_divide, _flat)
remainder = define_op("%", operator.mod, lambda a, b, y: (1, -data_of(floor_divide(a, b))))
fmod = define_op("fmod", floats.fmod, lambda a, b, y: (1, floats.rint(data_of((y - a) / b))))
power = define_op("**", floats.power, _power_slopes)
absolute = define_op("abs", abs, lambda x, y: _pick(x > 0, 1, _pick(x < 0, -1, y)))

exp = define_op("exp", floats.exp, lambda x, y: y)
exp2 = define_op("exp2", floats.exp2, lambda x, y: y * LN2)
expm1 = define_op("expm1", floats.expm1, lambda x, y: exp(x))
log = define_op("log", floats.log, lambda x, y: 1 / x)
log1p = define_op("log1p", floats.log1p, lambda x, y: 1 / (1 + x))
log2 = define_op("log2", floats.log2, lambda x, y: (1 / LN2) / x)
log10 = define_op("log10", floats.log10, lambda x, y: (1 / LN10) / x)
logaddexp = define_op("logaddexp", _logaddexp, _logaddexp_slopes)
sqrt = define_op("sqrt", floats.sqrt, lambda x, y: 0.5 / y)
cbrt = define_op("cbrt", floats.cbrt, lambda x, y: (1 / 3) / (y * y))
hypot = define_op("hypot", floats.hypot, norm_slopes)

sin = define_op("sin", floats.sin, lambda x, y: cos(x))
cos: Operation = define_op("cos", floats.cos, lambda x, y: -sin(x))
tan = define_op("tan", floats.tan, lambda x, y: 1 + y * y)
asin = define_op("asin", floats.asin, lambda x, y: divide(1.0, sqrt((1 - x) * (1 + x))))
acos = define_op("acos", floats.acos, lambda x, y: divide(-1.0, sqrt((1 - x) * (1 + x))))
atan = define_op("atan", floats.atan, lambda x, y: 1 / (1 + x * x))
atan2 = define_op("atan2", floats.atan2, _atan2_slopes)
sinh = define_op("sinh", floats.sinh, lambda x, y: cosh(x))
cosh: Operation = define_op("cosh", floats.cosh, lambda x, y: sinh(x))
tanh = define_op("tanh", floats.tanh, lambda x, y: 1 - y * y)
asinh = define_op("asinh", floats.asinh, lambda x, y: 1 / hypot(x, 1.0))
acosh = define_op("acosh", floats.acosh, lambda x, y: divide(1.0, sqrt(x - 1) * sqrt(x + 1)))
atanh = define_op("atanh", floats.atanh, lambda x, y: 1 / ((1 - x) * (1 + x)))
erf = define_op("erf", floats.erf, lambda x, y: exp(-x * x) * (2 / math.sqrt(math.pi)))
normal_cdf = define_op("normal_cdf", floats.normal_cdf, lambda x, y: _bell(x))

lgamma = define_op("lgamma", floats.lgamma, lambda x, y: digamma(x))
digamma: Operation = define_op("digamma", floats.digamma, lambda x, y: _polygamma(1)(x))
# These four are reached through SciPy's functions of the same names.
betaln = define_op("betaln", gamma.log_beta, _betaln_slopes)
logit = define_op("logit", _logit, lambda p, y: 1 / (p * (1 - p)))
xlogy = define_op(
    "xlogy", lambda a, b: _times(a, floats.log(b), b), lambda a, b, y: (log(b), _over(a, b))
)
xlog1py = define_op(
    "xlog1py",
    lambda a, b: _times(a, floats.log1p(b), b),
    lambda a, b, y: (log1p(b), _over(a, 1 + b)),
)

floor = define_op("floor", floats.floor, _flat)
ceil = define_op("ceil", lambda x: -floats.floor(-x), _flat)
trunc = define_op("trunc", lambda x: select(x < 0, ceil(x), floor(x)), _flat)
rint = define_op("rint", floats.rint, _flat)
sign = define_op("sign", lambda x: select(x > 0, 1.0, select(x < 0, -1.0, abs(x))), _flat)

relu = define_op("ReLU", _relu, lambda x, y: _pick(x > 0, 1, y))
leaky_relu = define_op(
    "leaky_relu",
    lambda x: select(x > 0, x, LEAK * x),
    lambda x, y: _pick(x > 0, 1.0, _pick(x <= 0, LEAK, x)),
)
sigmoid = define_op("sigmoid", _sigmoid, lambda x, y: y * (1 - y))
softplus = define_op(
    "softplus", lambda x: _relu(x) + floats.log1p(floats.exp(-abs(x))), lambda x, y: sigmoid(x)
)
silu = define_op(
    "silu",
    lambda x: select(x < -1000, -0.0, x * _sigmoid(x)),
    lambda x, y: (s := sigmoid(x)) * (1 + _clipped(x) * (1 - s)),
)
gelu = define_op(
    "gelu",
    lambda x: select(x < -1000, -0.0, x * floats.normal_cdf(x)),
    lambda x, y: normal_cdf(x) + _clipped(x) * _bell(x),
)

FUNCTIONS: dict[str, Operation] = {
    "exp": exp, "exp2": exp2, "expm1": expm1,
    "log": log, "log2": log2, "log10": log10, "log1p": log1p, "sqrt": sqrt, "cbrt": cbrt,
    "sin": sin, "cos": cos, "tan": tan, "asin": asin, "acos": acos, "atan": atan,
    "sinh": sinh, "cosh": cosh, "tanh": tanh, "asinh": asinh, "acosh": acosh, "atanh": atanh,
    "erf": erf, "lgamma": lgamma, "digamma": digamma, "floor": floor, "ceil": ceil, "sign": sign,
    "relu": relu, "leaky_relu": leaky_relu, "sigmoid": sigmoid, "softplus": softplus,
    "silu": silu, "gelu": gelu,
}  # fmt: skip
# On an ordinary array of objects, np.arctan calls each one's method `arctan`, and so on.
NUMPY_NAMES: dict[str, Operation] = {
    "arcsin": asin, "arccos": acos, "arctan": atan, "arctan2": atan2, "hypot": hypot,
    "arcsinh": asinh, "arccosh": acosh, "arctanh": atanh,
    "rint": rint, "trunc": trunc, "fmod": fmod, "fabs": absolute, "conjugate": lambda x: x,
    **dict.fromkeys(["radians", "deg2rad"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["degrees", "rad2deg"], lambda x: x * (180 / math.pi)),
}  # fmt: skip
relu.__name__ = relu.__qualname__ = "relu"  # its nodes say "ReLU", as micrograd's do


@lru_cache(maxsize=256, typed=True)
def _power_of(n: Number) -> Operation:
    """`x ** n` for a fixed `n`: one operand, as in micrograd."""

    def slope(x: Any, y: Any) -> Any:
        if n < 0:
            return n * y / x  # x ** (n - 1) could overflow where the slope does not
        return 2 * x if n == 2 else n if n in (0, 1) else n * _raised(x, n - 1)

    return define_op(f"**{n}", lambda x: x * x if n == 2 else floats.power(x, n), slope)


def raise_to(base: Any, exponent: object) -> Any:
    n = as_number(exponent)
    if n is None:
        return power(base, exponent) if isinstance(exponent, Value) else NotImplemented
    return _power_of(n)(base) if type(n) is int or not isinstance(n, Traced) else power(base, n)


def _round(x: Value, ndigits: int | None = None) -> Any:
    return _rounding_to(ndigits)(x)


@lru_cache(maxsize=256)
def _rounding_to(ndigits: int | None) -> Operation:
    return define_op("round", round if ndigits is None else lambda x: round(x, ndigits), _flat)


def _detach(x: Value) -> Value:
    """The same number with no history, so that no gradient flows back through it."""
    return record_wide(x.data, Rule("detach"), (), ())


def _operator(operation: Operation, *, reflected: bool = False) -> Callable[[Value, object], Any]:
    def method(self: Value, other: object) -> Any:
        if type(other) is not Value and (other := as_value(other)) is None:
            return NotImplemented  # an array, say: let it apply the operator to each element
        return operation(other, self) if reflected else operation(self, other)

    return method


for _name, _method in {
    **FUNCTIONS,
    **NUMPY_NAMES,
    "atan2": atan2,
    "logaddexp": logaddexp,
    "clip": clip,
    "detach": _detach,
    "__pos__": lambda x: x,
    "__neg__": negate,
    "__abs__": absolute,
    "__sub__": _operator(subtract),
    "__rsub__": _operator(subtract, reflected=True),
    "__truediv__": _operator(divide),
    "__rtruediv__": _operator(divide, reflected=True),
    "__floordiv__": _operator(floor_divide),
    "__rfloordiv__": _operator(floor_divide, reflected=True),
    "__mod__": _operator(remainder),
    "__rmod__": _operator(remainder, reflected=True),
    "__divmod__": lambda a, b: (a // b, a % b),
    "__rdivmod__": lambda b, a: (a // b, a % b),
    "__round__": _round,  # these four hold an int, as Python's own results are
    "__floor__": define_op("floor", math.floor, _flat),
    "__ceil__": define_op("ceil", math.ceil, _flat),
    "__trunc__": define_op("trunc", math.trunc, _flat),
    "__pow__": raise_to,
    "__rpow__": _operator(power, reflected=True),
}.items():
    setattr(Value, _name, _method)
