"""The catalogue: each operation once, as a name, a value and its local slopes.

In a slope, `x` is the operand and `y` the result. Each function is also a method of Value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from . import floats
from .branches import where
from .define import Operation, define_op
from .engine import Value, as_value, data_of
from .floats import Number, Traced, select

LEAK = 0.01


def _sigmoid(x: Number) -> Number:
    small = floats.exp(-abs(x))  # never overflows
    return select(x < 0, small, 1.0) / (1.0 + small)


def _relu(x: Number) -> Number:
    return select(x <= 0, 0.0, x)  # in this order, a NaN comes through


def _bell(x: Any) -> Any:
    return exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


def _base_slope(base: Any, exponent: Any) -> Any:
    # x**0 is flat even at 0, where the formula would give 0 * inf.
    flat = (data_of(exponent) == 0) & (data_of(base) == 0)
    return exponent * power(where(flat, 1, base), exponent - 1)


def _exponent_slope(base: Any, y: Any) -> Any:
    # 0**x is flat too, where the formula would give 0 * -inf.
    return y * log(where((data_of(base) == 0) & (y <= 1), 1, base))


negate = define_op("neg", operator.neg, lambda x, y: -1)
subtract = define_op("-", operator.sub, lambda a, b, y: (1, -1))
divide = define_op("/", operator.truediv, lambda a, b, y: (1 / b, -y / b))
power = define_op("**", floats.power, lambda a, b, y: (_base_slope(a, b), _exponent_slope(a, y)))
absolute = define_op("abs", abs, lambda x, y: where(x > 0, 1, where(x < 0, -1, y)))

exp = define_op("exp", floats.exp, lambda x, y: y)
expm1 = define_op("expm1", floats.expm1, lambda x, y: exp(x))
log = define_op("log", floats.log, lambda x, y: 1 / x)
log1p = define_op("log1p", floats.log1p, lambda x, y: 1 / (1 + x))
sqrt = define_op("sqrt", floats.sqrt, lambda x, y: 0.5 / y)
sin = define_op("sin", floats.sin, lambda x, y: cos(x))
cos = define_op("cos", floats.cos, lambda x, y: -sin(x))
tan = define_op("tan", floats.tan, lambda x, y: 1 + y * y)
atan = define_op("atan", floats.atan, lambda x, y: 1 / (1 + x * x))
tanh = define_op("tanh", floats.tanh, lambda x, y: 1 - y * y)
erf = define_op("erf", floats.erf, lambda x, y: exp(-x * x) * (2 / math.sqrt(math.pi)))
normal_cdf = define_op("normal_cdf", floats.normal_cdf, lambda x, y: _bell(x))

relu = define_op("ReLU", _relu, lambda x, y: where(x > 0, 1, y))
leaky_relu = define_op(
    "leaky_relu",
    lambda x: select(x > 0, x, LEAK * x),
    lambda x, y: where(x > 0, 1, where(x <= 0, LEAK, x)),
)
sigmoid = define_op("sigmoid", _sigmoid, lambda x, y: y * (1 - y))
softplus = define_op(
    "softplus", lambda x: _relu(x) + floats.log1p(floats.exp(-abs(x))), lambda x, y: sigmoid(x)
)
silu = define_op("silu", lambda x: x * _sigmoid(x), lambda x, y: (s := sigmoid(x)) + y * (1 - s))
gelu = define_op(
    "gelu", lambda x: x * floats.normal_cdf(x), lambda x, y: normal_cdf(x) + x * _bell(x)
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
    return define_op(
        f"**{n}",
        lambda x: floats.power(x, n),
        lambda x, y: n and n * (x ** (n - 1) if isinstance(x, Value) else floats.power(x, n - 1)),
    )


def _raise_to(base: Value, exponent: object) -> Any:
    if (operand := as_value(exponent)) is None:
        return NotImplemented
    if operand is exponent or isinstance(operand.data, Traced):
        return power(base, operand)
    return _power_of(operand.data)(base)


def _operator(operation: Operation, *, reflected: bool = False) -> Callable[[Value, object], Any]:
    def method(self: Value, other: object) -> Any:
        if (operand := as_value(other)) is None:
            return NotImplemented  # an array, say: let it apply the operator to each element
        return operation(operand, self) if reflected else operation(self, operand)

    return method


for _name, _method in {
    **FUNCTIONS,
    "arctan": atan,  # what NumPy looks for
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
