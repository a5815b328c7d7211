"""A random draw is an input of the graph.

Under `jit`, each call makes the same draws again, in Python and in the same order, so the stream
is the plain function's. In `fit` and `predict`, each draw is a column that NumPy fills.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core import floats
from ...core.ndarrays import object_array
from .merging import look_up
from .recording import Recording
from .structure import Inputs, leaves, stand_in
from .symbol import Symbol

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
SHARED_GENERATORS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]

Draw = Callable[[], Any]


def generator_of(function: Any) -> Any:
    owner = getattr(function, "__self__", None)
    return owner if type(owner) in GENERATORS else None


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    is_legacy = isinstance(generator, np.random.RandomState)
    return generator.get_state() if is_legacy else generator.bit_generator.state


def rewind(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


class Draws:
    """Those of one trace, from the generators that outlast it. Any other gives constants."""

    def __init__(self, graph: Recording, generators: list[Any], *, as_columns: bool) -> None:
        self.graph, self.as_columns = graph, as_columns
        self._outside = {id(generator) for generator in generators}
        self.calls: list[Draw] = []
        self.generators: dict[int, Any] = {}
        self.inputs = Inputs([], [])
        self.columns: list[str] = []  # "uniform" or "normal", for each of `inputs.numbers`

    def recorder(self, generator: Any, method: Any) -> Any:
        if self.graph.is_rehearsal or id(generator) not in self._outside:
            return method
        return partial(self._draw, generator, method)

    def _draw(self, generator: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        name, is_pythons = method.__name__, isinstance(generator, random.Random)
        if not self.as_columns:
            self.graph.commit()  # or the stream would depend on the branch
        if name == "choice" and len(args) == 1 and not kwargs and _is_table(args[0]):
            count = len(args[0])
            index = self._draw(generator, method, range(count) if is_pythons else count)
            return look_up(args[0] if is_pythons else np.asarray(args[0]), index)
        is_fixed = not any(isinstance(x, Symbol) for x in leaves((args, kwargs)))
        if is_fixed and not self.as_columns and name not in ("shuffle", "getstate", "get_state"):
            return self._repeat(generator, partial(method, *args, **kwargs))
        formulas = _Python if is_pythons else _NumPy
        if (
            not hasattr(formulas, name)
            or not (self.as_columns or name in _SCALED)
            or (name == "choice" and len(args) + len(kwargs) > 1)
        ):
            self.graph.refuse(
                f"compiled code cannot draw with `{name}` and these arguments. Draw uniform or "
                "normal numbers and compute from those, or draw outside and pass the numbers in"
            )
        return getattr(formulas(partial(self._standard, generator)), name)(*args, **kwargs)

    def _repeat(self, generator: Any, call: Draw) -> Any:
        self.calls.append(call)
        self.generators[id(generator)] = generator
        return stand_in(call(), self.graph, self.inputs)

    def _standard(self, generator: Any, column: str, size: Any = None, name: str = "") -> Any:
        """Uniform from 0 to 1, or normal with mean 0 and variance 1."""
        if not self.as_columns:
            method = getattr(
                generator, name or ("random" if column == "uniform" else "standard_normal")
            )
            arguments = (size,) if size is not None else (0.0, 1.0) if name else ()
            return self._repeat(generator, partial(method, *arguments))
        shape = () if size is None else np.empty(size).shape
        nodes = self.graph.new_inputs([0.5] * math.prod(shape))
        self.graph.per_sample.update(nodes)
        self.inputs.numbers.extend(nodes)
        self.columns += [column] * len(nodes)
        symbols = [Symbol(self.graph, node) for node in nodes]
        return symbols[0] if size is None else object_array(symbols, shape)


def _is_table(choices: Any) -> bool:
    return isinstance(choices, (list, tuple, str, np.ndarray))


_SCALED = ("uniform", "gauss", "normalvariate", "normal")  # by the library's own formula


class _Python:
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
        return a + math.floor(self.random() * (b - a + 1))

    def choice(self, numbers: range) -> Any:
        return numbers.start + numbers.step * self.randint(0, len(numbers) - 1)

    def randrange(self, *bounds: int) -> Any:
        return self.choice(range(*bounds))


class _NumPy:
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
        return low + (high - low) * self._like("uniform", size, low, high)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self._like("normal", size, loc, scale)

    def binomial(self, n: int, p: Any, size: Any = None) -> Any:
        return sum(self._like("uniform", size, p) < p for _ in range(n))

    def integers(self, low: int, high: int | None = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return low + _floor(self.random(size) * (high - low))

    random_sample, randint, choice = random, integers, integers


_floor = np.frompyfunc(math.floor, 1, 1)
