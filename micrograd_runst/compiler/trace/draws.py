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
from numbers import Real
from operator import methodcaller
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from ...core.ndarrays import object_array
from ...core.nests import leaves
from ...engine import Value
from .distributions import NumPyDraws, PythonDraws
from .inputs import Inputs
from .kinds import is_whole
from .reads import item
from .recording import Recording
from .stores import Target
from .symbol import Symbol

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
SHARED_GENERATORS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]

# The methods that draw numbers and do nothing else.
DRAWS = frozenset(
    """beta betavariate binomial chisquare choice choices dirichlet exponential expovariate gamma
    gammavariate gauss geometric gumbel integers laplace logistic lognormal lognormvariate
    multinomial multivariate_normal normal normalvariate paretovariate permutation poisson rand
    randint randn random random_sample randrange rayleigh sample seed shuffle standard_cauchy
    standard_exponential standard_gamma standard_normal standard_t triangular uniform vonmises
    vonmisesvariate weibull weibullvariate""".split()
)
_PICKS = ("choice", "choices", "sample", "shuffle", "permutation")  # from a list
_SCALED = ("uniform", "gauss", "normalvariate", "normal", "expovariate")  # as the library does it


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


class Generator:
    """What a trace sees in the place of a random generator. `example` is a copy to draw from."""

    def __init__(self, graph: Recording, original: Any, example: Any) -> None:
        self._graph, self._original, self._example = graph, original, example

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in DRAWS:
            if name.startswith("__"):
                raise AttributeError(name)
            self._graph.refuse(_cannot_draw(name))
        getattr(self._original, name)  # which raises if this kind of generator lacks it
        return partial(self._graph.draws.draw, self, name)


class Draw(NamedTuple):
    """One that compiled code makes again before each call."""

    generator: Any
    make: Callable[[Any], Any]  # given the generator


class Draws:
    """Those of one trace. With `as_columns`, each sample of a batch has its own."""

    def __init__(self, graph: Recording, *, as_columns: bool) -> None:
        self.graph, self.as_columns = graph, as_columns
        self.calls: list[Draw] = []
        self.generators: dict[int, Any] = {}
        self.inputs = Inputs(graph)
        self.columns: list[str] = []  # "uniform", "normal" or "other", for each of `inputs.numbers`
        self._others: list[tuple[slice, type, Callable[[Any], Any]]] = []

    def draw(self, source: Generator, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if not self.as_columns:
            self.graph.commit()  # or the stream would depend on the branch
        given = list(leaves((args, kwargs)))
        if "out" in kwargs or (name.startswith(("standard_", "random")) and _has_array(args[2:])):
            self.graph.refuse(_cannot_draw(name))
        if name in _PICKS and args and isinstance(args[0], (list, tuple, str, np.ndarray)):
            return self._pick(source, name, *args, **kwargs)
        is_fixed = all(isinstance(x, (Real, NoneType, range, type, str)) for x in given)
        is_fixed &= not any(isinstance(x, (Symbol, Value)) for x in given)
        make = methodcaller(name, *deepcopy(args), **deepcopy(kwargs)) if is_fixed else None
        if make and not self.as_columns:
            return self._repeat(source, make)
        example = make(deepcopy(source._example)) if make else None  # bad arguments raise here
        kind = PythonDraws if isinstance(source._original, random.Random) else NumPyDraws
        formula = getattr(kind(partial(self._standard, source)), name, None)
        is_weighted = kwargs.get("p") is not None or name == "choices"
        if formula and (self.as_columns or name in _SCALED or is_weighted):
            with suppress(TypeError):  # for an argument that the formula lacks
                return formula(*args, **kwargs)
        if not (make or self.as_columns) and any(map(_is_a_count, (*args, *kwargs.values()))):
            named = dict(zip(kwargs, map(_fixed, kwargs.values())))
            return self.draw(source, name, *map(_fixed, args), **named)
        if not make or example is None:
            self.graph.refuse(_cannot_draw(name))
        return self._for_each_sample(source, make, example)

    def _pick(self, source: Generator, name: str, table: Any, *args: Any, **kwargs: Any) -> Any:
        """To pick from a table is to draw positions, and look them up."""
        count, is_pythons = len(table), isinstance(source._original, random.Random)
        has_axis = "axis" in kwargs or len(args) > (3 if name == "choice" else is_pythons)
        if has_axis or (name == "shuffle" and (self.as_columns or getattr(table, "ndim", 1) > 1)):
            self.graph.refuse(_cannot_draw(name))
        if name == "shuffle":
            order = self._repeat(source, partial(_shuffled, count))
            Target(table)[:] = [item(table, i) for i in order]
            return None
        if not is_pythons:
            return item(np.asanyarray(table), self.draw(source, name, count, *args, **kwargs))
        found = self.draw(source, name, range(count), *args, **kwargs)
        return [item(table, i) for i in found] if type(found) is list else item(table, found)

    def _repeat(self, source: Generator, make: Callable[[Any], Any]) -> Any:
        self.calls.append(Draw(source._original, make))
        self.generators[id(source._original)] = source._original
        return self.inputs.stand_in(make(source._example))

    def _for_each_sample(self, source: Generator, make: Callable[[Any], Any], drawn: Any) -> Any:
        """Columns for a draw that has no formula here, and which `fill_others` will make."""
        start, numbers = len(self.columns), list(leaves(drawn))
        symbols = self._new_columns(source, "other", list(map(float, numbers)))
        symbols = [symbol.of_kind(type(x)) for symbol, x in zip(symbols, numbers)]
        self._others.append((slice(start, len(self.columns)), type(source._original), make))
        if isinstance(drawn, np.ndarray):
            return object_array(symbols, drawn.shape)
        return symbols if type(drawn) is list else symbols[0]

    def fill_others(self, columns: np.ndarray, rng: np.random.Generator) -> None:
        for span, kind, draw in self._others:
            generator = rng if kind is type(rng) else kind(int(rng.integers(2**32)))
            columns[:, span] = np.reshape([draw(generator) for _ in columns], (len(columns), -1))

    def _new_columns(self, source: Generator, column: str, examples: list[float]) -> list[Symbol]:
        self.generators[id(source._original)] = source._original
        nodes = self.graph.new_inputs(examples)
        self.graph.per_sample.update(nodes)
        self.inputs.numbers.extend(nodes)
        self.columns += [column] * len(nodes)
        return [Symbol(self.graph, node) for node in nodes]

    def _standard(self, source: Generator, column: str, size: Any = None, name: str = "") -> Any:
        """Uniform from 0 to 1, or normal with mean 0 and variance 1."""
        if not self.as_columns:
            arguments = (size,) if size is not None else (0.0, 1.0) if name else ()
            name = name or ("random" if column == "uniform" else "standard_normal")
            return self._repeat(source, methodcaller(name, *arguments))
        shape = () if size is None else np.empty(size).shape
        symbols = self._new_columns(source, column, [0.5] * math.prod(shape))
        return symbols[0] if size is None else object_array(symbols, shape)


def _is_a_count(argument: Any) -> bool:
    """Whether it is a computed size or shape, as in `randn(n)`."""
    parts = argument if type(argument) is tuple else (argument,)
    return any(isinstance(x, Symbol) and is_whole(x.kind) for x in parts)


def _fixed(argument: Any) -> Any:
    """A count as the example has it, with a guard."""
    if type(argument) is tuple:
        return tuple(map(_fixed, argument))
    return argument.__index__() if _is_a_count(argument) else argument


def _has_array(arguments: tuple[Any, ...]) -> bool:
    return any(isinstance(x, np.ndarray) for x in arguments)


def _shuffled(count: int, generator: Any) -> list[int]:
    generator.shuffle(order := list(range(count)))
    return order


def _cannot_draw(name: str) -> str:
    return (
        f"compiled code cannot draw with `{name}` and these arguments. Draw uniform or normal "
        "numbers and compute from those, or draw outside and pass the numbers in"
    )
