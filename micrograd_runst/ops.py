"""The catalogue: each operation once, as a name, a value and its local slopes.

In a slope, `x` is the operand and `y` the result. Each function is also a method of Value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from numbers import Rational
from typing import Any

from .branches import where
from .core import floats
from .core.define import Operation, define_op
from .core.floats import Number, Traced, as_number, select
from .core.nodes import data_of
from .core.wide import record_wide
from .engine import Rule, Value, as_value

LEAK = 0.01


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
    # At a base of 0, x**0 and 0**x are flat, where the formulas would give 0 * inf.
    at_zero = data_of(base) == 0
    for_base = _pick(at_zero & (data_of(exponent) == 0), 1, base)
    for_log = _pick(at_zero & (y <= 1), 1, base)
    logarithm = log(for_log) if isinstance(for_log, Value) else floats.log(for_log)
    return exponent * _raised(for_base, exponent - 1), y * logarithm


negate = define_op("neg", operator.neg, lambda x, y: -1)
subtract = define_op("-", operator.sub, lambda a, b, y: (1, -1))
divide = define_op("/", operator.truediv, _divide_slopes)
power = define_op("**", floats.power, _power_slopes)
absolute = define_op("abs", abs, lambda x, y: _pick(x > 0, 1, _pick(x < 0, -1, y)))

exp = define_op("exp", floats.exp, lambda x, y: y)
expm1 = define_op("expm1", floats.expm1, lambda x, y: exp(x))
log = define_op("log", floats.log, lambda x, y: 1 / x)
log1p = define_op("log1p", floats.log1p, lambda x, y: 1 / (1 + x))
sqrt = define_op("sqrt", floats.sqrt, lambda x, y: 0.5 / y)
sin = define_op("sin", floats.sin, lambda x, y: cos(x))
cos: Operation = define_op("cos", floats.cos, lambda x, y: -sin(x))
tan = define_op("tan", floats.tan, lambda x, y: 1 + y * y)
atan = define_op("atan", floats.atan, lambda x, y: 1 / (1 + x * x))
tanh = define_op("tanh", floats.tanh, lambda x, y: 1 - y * y)
erf = define_op("erf", floats.erf, lambda x, y: exp(-x * x) * (2 / math.sqrt(math.pi)))
normal_cdf = define_op("normal_cdf", floats.normal_cdf, lambda x, y: _bell(x))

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
    "exp": exp, "expm1": expm1, "log": log, "log1p": log1p, "sqrt": sqrt,
    "sin": sin, "cos": cos, "tan": tan, "atan": atan, "tanh": tanh, "erf": erf,
    "relu": relu, "leaky_relu": leaky_relu, "sigmoid": sigmoid, "softplus": softplus,
    "silu": silu, "gelu": gelu,
}  # fmt: skip
relu.__name__ = relu.__qualname__ = "relu"  # its nodes say "ReLU", as micrograd's do


@lru_cache(maxsize=256, typed=True)
def _power_of(n: Number) -> Operation:
    """`x ** n` for a fixed `n`: one operand, as in micrograd."""

    def slope(x: Any, y: Any) -> Any:
        if n < 0:
            return n * y / x  # x ** (n - 1) could overflow where the slope does not
        return 2 * x if n == 2 else n and n * _raised(x, n - 1)

    return define_op(f"**{n}", lambda x: x * x if n == 2 else floats.power(x, n), slope)


def _raise_to(base: Value, exponent: object) -> Any:
    n = as_number(exponent)
    if n is None:
        return power(base, exponent) if isinstance(exponent, Value) else NotImplemented
    return _power_of(n)(base) if type(n) is int or not isinstance(n, Traced) else power(base, n)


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
    "arctan": atan,  # what np.arctan looks for
    "conjugate": lambda x: x,  # and np.var
    "detach": _detach,
    "__pos__": lambda x: x,
    "__neg__": negate,
    "__abs__": absolute,
    "__sub__": _operator(subtract),
    "__rsub__": _operator(subtract, reflected=True),
    "__truediv__": _operator(divide),
    "__rtruediv__": _operator(divide, reflected=True),
    "__pow__": _raise_to,
    "__rpow__": _operator(power, reflected=True),
}.items():
    setattr(Value, _name, _method)
