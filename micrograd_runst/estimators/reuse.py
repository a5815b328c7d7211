"""A pool of networks, so that a whole grid search compiles each shape just once.

An estimator keeps only arrays. To train, it borrows a network of its shape and writes them in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..nn import MLP
from ..optim import Optimizer
from ..reductions import dot
from ..reductions import sum as total
from ..training.checks import check_step_size
from ..training.dataset import Table


class Specification(NamedTuple):
    """What a network's compiled code depends on. Equal specifications can share a network."""

    widths: tuple[int, ...]  # from the inputs to the outputs
    activation: str
    optimizer: Callable[..., Optimizer]
    settings: tuple[tuple[str, Any], ...]  # the optimiser's keywords


class PooledNetwork:
    """An MLP, its optimiser, and a penalty on its squared weights whose strength may change."""

    def __init__(self, spec: Specification) -> None:
        count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(spec.widths))
        check_step_size(count, count, slots=2)
        self.spec, (inputs, *widths) = spec, spec.widths
        self.model = MLP(inputs, widths, activation=spec.activation, init="zeros")
        self.optimizer = spec.optimizer(self.model.parameters(), 0.0, **dict(spec.settings))
        self._state = self.optimizer.state()
        self._fresh_state = self.read_state()
        # Each layer's weights and biases, in the order of the arrays that hold their numbers.
        layers = [layer.neurons for layer in self.model.layers]
        self._weights = [[w for row in zip(*(n.w for n in layer)) for w in row] for layer in layers]
        self._biases = [[neuron.b for neuron in layer] for layer in layers]
        self.strength = strength = Value(0.0)
        weights = [[w for neuron in layer for w in neuron.w] for layer in layers]
        self.penalty = lambda parameters: strength * total([dot(w, w) for w in weights])

    def write(self, weights: Sequence[Table], biases: Sequence[Table], state: Table | None) -> None:
        """Set the weights, which have a row for each input. No `state` resets the optimiser."""
        arrays = [*weights, *biases, self._fresh_state if state is None else state]
        for values, array in zip([*self._weights, *self._biases, self._state], arrays):
            for value, number in zip(values, np.ravel(array).tolist(), strict=True):
                value.data = number

    def read_weights(self, dtype: Any) -> tuple[list[Table], list[Table]]:
        biases = [_numbers(values, dtype) for values in self._biases]
        return [
            _numbers(w, dtype).reshape(-1, len(b)) for w, b in zip(self._weights, biases)
        ], biases

    def read_state(self) -> Table:
        return _numbers(self._state, float)


@contextmanager
def borrowed(spec: Specification) -> Iterator[PooledNetwork]:
    """Lend a network that no other thread is using, and make one if there is none."""
    idle = _idle(spec)
    try:
        network = idle.pop()
    except IndexError:
        network = PooledNetwork(spec)
    try:
        yield network
    finally:
        idle.append(network)


@lru_cache(maxsize=8)
def _idle(spec: Specification) -> list[PooledNetwork]:
    return []


def _numbers(values: list[Value], dtype: Any) -> Table:
    return np.array([value.data for value in values], dtype)
