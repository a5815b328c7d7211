"""A random draw is an input of the graph.

Under `jit`, each call makes the same draws again, in Python and in the same order, so the stream
is the plain function's. In `fit` and `predict`, each draw is a column that NumPy fills.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import accumulate
from numbers import Real
from operator import methodcaller
from types import NoneType
from typing import Any

import numpy as np

from ...core import floats
from ...core.ndarrays import object_array
from ...engine import Value
from .accesses import item
from .recording import Recording
from .stores import Target
from .structure import Inputs, kind_of_all, leaves, stand_in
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


def seed_from(generator: Any) -> int:
    is_pythons = isinstance(generator, random.Random)
    return generator.getrandbits(64) if is_pythons else int.from_bytes(generator.bytes(8), "big")


class Draws:
    """Those of one trace, from the generators that outlast it. Any other gives constants."""

    def __init__(self, graph: Recording, generators: list[Any], *, as_columns: bool) -> None:
        self.graph, self.as_columns = graph, as_columns
        self._outside = {id(generator) for generator in generators}
        self.calls: list[Draw] = []
        self.generators: dict[int, Any] = {}
        self.inputs = Inputs([], [])
        self.columns: list[str] = []  # "uniform", "normal" or "other", for each of `inputs.numbers`
        self._others: list[tuple[slice, type, Callable[[Any], Any]]] = []

    def recorder(self, generator: Any, method: Any) -> Any:
        if self.graph.is_rehearsal or id(generator) not in self._outside:
            return method
        return partial(self._draw, generator, method)

    def _draw(self, generator: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        name, is_pythons = method.__name__, isinstance(generator, random.Random)
        if not self.as_columns:
            self.graph.commit()  # or the stream would depend on the branch
        if name in _PICKS and args and _is_table(args[0]):
            return self._pick(generator, method, *args, **kwargs)
        is_fixed = not any(isinstance(x, (Symbol, Value)) for x in leaves((args, kwargs)))
        if is_fixed and not self.as_columns and name not in _NOT_NUMBERS:
            args, kwargs = deepcopy((args, kwargs))
            return self._repeat(generator, partial(method, *args, **kwargs))
        formulas = (_Python if is_pythons else _NumPy)(partial(self._standard, generator))
        is_weighted = kwargs.get("p") is not None or name == "choices"
        formula = getattr(formulas, name, None)
        if formula and (self.as_columns or name in _SCALED or is_weighted):
            with suppress(TypeError):  # for an argument that the formula lacks
                return formula(*args, **kwargs)
        if is_fixed and name not in _NOT_NUMBERS:
            args, kwargs = deepcopy((args, kwargs))
            return self._for_each_sample(generator, methodcaller(name, *args, **kwargs))
        self.graph.refuse(
            f"compiled code cannot draw with `{name}` and these arguments. Draw uniform or normal "
            "numbers and compute from those, or draw outside and pass the numbers in"
        )

    def _pick(self, generator: Any, method: Any, table: Any, *args: Any, **kwargs: Any) -> Any:
        """To pick from a table is to draw positions, and look them up."""
        name, count = method.__name__, len(table)
        if "axis" in kwargs or (name == "shuffle" and self.as_columns):
            self.graph.refuse(f"compiled code cannot use `{name}` like this. Do it outside")
        if name == "shuffle":
            order = self._repeat(generator, partial(_shuffled, method, count))
            Target(table)[:] = [item(table, i) for i in order]
            return None
        if not isinstance(generator, random.Random):
            return item(np.asanyarray(table), self._draw(generator, method, count, *args, **kwargs))
        found = self._draw(generator, method, range(count), *args, **kwargs)
        return [item(table, i) for i in found] if type(found) is list else item(table, found)

    def _repeat(self, generator: Any, call: Draw) -> Any:
        self.calls.append(call)
        self.generators[id(generator)] = generator
        drawn = call()
        if not all(isinstance(x, (Real, NoneType)) for x in leaves(drawn)):
            self.graph.refuse(_NO_NUMBERS)
        return stand_in((drawn,), self.graph, self.inputs)[0]

    def _for_each_sample(self, generator: Any, draw: Callable[[Any], Any]) -> Any:
        """Columns for a draw that has no formula here, and which `fill_others` will make."""
        drawn = draw(deepcopy(generator))
        if not all(isinstance(x, Real) for x in leaves(drawn)):
            self.graph.refuse(_NO_NUMBERS)
        start, numbers = len(self.columns), list(leaves(drawn))
        symbols = self._new_columns(generator, "other", list(map(float, numbers)))
        symbols = [symbol.of_kind(kind_of_all([x])) for symbol, x in zip(symbols, numbers)]
        self._others.append((slice(start, len(self.columns)), type(generator), draw))
        if isinstance(drawn, np.ndarray):
            return object_array(symbols, drawn.shape)
        return symbols if type(drawn) is list else symbols[0]

    def fill_others(self, columns: np.ndarray, rng: np.random.Generator) -> None:
        for span, kind, draw in self._others:
            generator = rng if kind is type(rng) else kind(int(rng.integers(2**32)))
            columns[:, span] = np.reshape([draw(generator) for _ in columns], (len(columns), -1))

    def _new_columns(self, generator: Any, column: str, examples: list[float]) -> list[Symbol]:
        self.generators[id(generator)] = generator
        nodes = self.graph.new_inputs(examples)
        self.graph.per_sample.update(nodes)
        self.inputs.numbers.extend(nodes)
        self.columns += [column] * len(nodes)
        return [Symbol(self.graph, node) for node in nodes]

    def _standard(self, generator: Any, column: str, size: Any = None, name: str = "") -> Any:
        """Uniform from 0 to 1, or normal with mean 0 and variance 1."""
        if not self.as_columns:
            method = getattr(
                generator, name or ("random" if column == "uniform" else "standard_normal")
            )
            arguments = (size,) if size is not None else (0.0, 1.0) if name else ()
            return self._repeat(generator, partial(method, *arguments))
        shape = () if size is None else np.empty(size).shape
        symbols = self._new_columns(generator, column, [0.5] * math.prod(shape))
        return symbols[0] if size is None else object_array(symbols, shape)


def _is_table(choices: Any) -> bool:
    return isinstance(choices, (list, tuple, str, np.ndarray))


def _shuffled(shuffle: Any, count: int) -> list[int]:
    shuffle(order := list(range(count)))
    return order


def _position(weights: Any, uniform: Any) -> Any:
    """Where a uniform draw falls among the running totals, as both libraries find it."""
    *totals, whole = accumulate(weights)
    if isinstance(whole, Symbol):
        whole.graph.guard(((whole > 0) & (whole < math.inf)).node)
    return sum(((total <= uniform * whole).item() for total in totals), uniform.like(0))


_PICKS = ("choice", "choices", "sample", "shuffle", "permutation")
_NOT_NUMBERS = ("getstate", "get_state", "shuffle", "permuted")
_SCALED = ("uniform", "gauss", "normalvariate", "normal", "expovariate")  # as the library does it
_NO_NUMBERS = "it draws something other than numbers. Draw a position in a list"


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

    def choices(self, numbers: range, weights: Any = None, *, k: int = 1) -> Any:
        weights = [1.0] * len(numbers) if weights is None else weights
        return [numbers.start + numbers.step * _position(weights, self.random()) for _ in range(k)]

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

    def choice(self, count: int, *, p: Any = None) -> Any:
        if p is None:
            return self.integers(count)
        for condition in abs(sum(p) - 1) < 1e-9, *(x >= 0 for x in p):  # or NumPy may raise
            if isinstance(condition, Symbol):
                condition.graph.guard(condition.node)
        return _position(p, self.random())

    random_sample, randint = random, integers


_floor = np.frompyfunc(math.floor, 1, 1)
