"""The usual random draws, written in terms of standard uniform and normal ones.

Their parameters can then be computed numbers, and a batch can draw them as whole columns.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ...core import floats
from ...core.nests import leaves
from .symbol import Symbol


def _position(weights: Any, uniform: Any) -> Any:
    """Where a uniform draw falls among the running totals, as both libraries find it."""
    *totals, whole = accumulate(weights)
    _require(whole > 0, whole < math.inf)
    return sum(((total <= uniform * whole).item() for total in totals), uniform.like(0))


def _require(*conditions: Any) -> None:
    """The library raises an exception unless all of these hold."""
    for condition in leaves(conditions):
        if isinstance(condition, Symbol):
            condition.graph.guard(condition.node)
        elif not condition:
            raise ValueError("A parameter of the distribution is out of range.")


class PythonDraws:
    """The methods of `random.Random`, in terms of standard draws."""

    def __init__(self, standard: Callable[..., Any]) -> None:
        self._standard = standard

    def random(self) -> Any:
        return self._standard("uniform")

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * self.random()

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._standard("normal", name="gauss") * sigma

    def normalvariate(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._standard("normal", name="normalvariate") * sigma

    def expovariate(self, lambd: Any = 1.0) -> Any:
        return -floats.log1p(-self.random()) / lambd

    def randint(self, a: Any, b: Any) -> Any:
        _require(b >= a)
        return a + math.floor(self.random() * (b - a + 1))

    def choice(self, numbers: range) -> Any:
        return numbers.start + numbers.step * self.randint(0, len(numbers) - 1)

    def choices(self, numbers: range, weights: Any = None, *, k: int = 1) -> Any:
        weights = [1.0] * len(numbers) if weights is None else weights
        _require(len(weights) == len(numbers), [weight >= 0 for weight in weights])
        return [numbers.start + numbers.step * _position(weights, self.random()) for _ in range(k)]

    def randrange(self, *bounds: int) -> Any:
        return self.choice(range(*bounds))


class NumPyDraws:
    """Likewise those of NumPy's generators, new and old."""

    def __init__(self, standard: Callable[..., Any]) -> None:
        self._standard = standard

    def _like(self, column: str, size: Any, *parameters: Any) -> Any:
        return self._standard(
            column, np.broadcast(*parameters).shape or None if size is None else size
        )

    def random(self, size: Any = None) -> Any:
        return self._standard("uniform", size)

    def standard_normal(self, size: Any = None) -> Any:
        return self._standard("normal", size)

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        _require(high >= low)
        return low + (high - low) * self._like("uniform", size, low, high)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        _require(scale >= 0)
        return loc + scale * self._like("normal", size, loc, scale)

    def binomial(self, n: int, p: Any, size: Any = None) -> Any:
        _require(p >= 0, p <= 1)
        return sum(self._like("uniform", size, p) < p for _ in range(n))

    def integers(self, low: int, high: int | None = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        _require(high > low)
        return low + _floor(self._like("uniform", size, low, high) * (high - low))

    def choice(self, count: int, *, p: Any = None) -> Any:
        if p is None:
            return self.integers(count)
        _require(len(p) == count, abs(sum(p) - 1) < 1e-9, [x >= 0 for x in p])
        return _position(p, self.random())

    random_sample, randint = random, integers


_floor = np.frompyfunc(math.floor, 1, 1)
