"""Initialisers: each draws one starting weight for a layer.

`fan_in` is the layer's number of inputs and `fan_out` its number of neurons. Your own initialiser
is any function with the same three arguments:

    MLP(2, [8, 1], init=lambda fan_in, fan_out, rng: rng.gauss(0, 0.02))
"""

from __future__ import annotations

from collections.abc import Callable
from math import sqrt
from random import Random

from .core.arguments import look_up

Initialiser = Callable[[int, int, Random], float]


def zeros(fan_in: int, fan_out: int, rng: Random) -> float:
    """Always 0. It draws nothing, so the weights that follow are the same as in micrograd."""
    return 0.0


def uniform(fan_in: int, fan_out: int, rng: Random) -> float:
    """From -1 to 1, as in micrograd."""
    return rng.uniform(-1, 1)


def normal(fan_in: int, fan_out: int, rng: Random) -> float:
    """Gaussian, with mean 0 and variance 1."""
    return rng.gauss(0, 1)


def fan_in_uniform(fan_in: int, fan_out: int, rng: Random) -> float:
    """Uniform within 1 / sqrt(fan_in)."""
    return rng.uniform(-1, 1) / sqrt(fan_in)


def xavier_uniform(fan_in: int, fan_out: int, rng: Random) -> float:
    """Uniform with variance 2 / (fan_in + fan_out), for tanh (Glorot and Bengio, 2010)."""
    return rng.uniform(-1, 1) * sqrt(6 / (fan_in + fan_out))


def xavier_normal(fan_in: int, fan_out: int, rng: Random) -> float:
    """Gaussian with variance 2 / (fan_in + fan_out)."""
    return rng.gauss(0, sqrt(2 / (fan_in + fan_out)))


def he_uniform(fan_in: int, fan_out: int, rng: Random) -> float:
    """Uniform with variance 2 / fan_in, for ReLU (He and others, 2015)."""
    return rng.uniform(-1, 1) * sqrt(6 / fan_in)


def he_normal(fan_in: int, fan_out: int, rng: Random) -> float:
    """Gaussian with variance 2 / fan_in."""
    return rng.gauss(0, sqrt(2 / fan_in))


INITIALISERS: dict[str, Initialiser] = {
    function.__name__: function
    for function in (
        uniform, normal, fan_in_uniform, xavier_uniform, xavier_normal, he_uniform, he_normal, zeros
    )
}  # fmt: skip


def get(initialiser: str | Initialiser) -> Initialiser:
    """The initialiser with this name, or the function itself."""
    return look_up("initialiser", initialiser, INITIALISERS)
