"""Elementary functions on vectors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .ir import Register


def _normal_cdf(x: Register) -> Register:
    return (x * -(0.5**0.5)).libm("erfc") * 0.5


FUNCTIONS: dict[str, Callable[..., Register]] = {
    name: partial(lambda name, x, *others: x.libm(name, *others), name)
    for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "tan", "atan", "tanh", "erf", "pow")
} | {"normal_cdf": _normal_cdf}
