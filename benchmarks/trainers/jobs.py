"""The networks to train, with their data and first weights."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Job:
    widths: tuple[int, ...]
    activation: str
    batch: int
    optimizer: str
    dtype: str
    epochs: int
    loss: str = "mse"
    output_activation: str = "linear"
    samples: int = 8192  # a multiple of the batch
    lr: float = 1e-3
    shuffle: bool = True

    def __str__(self) -> str:
        return f"{self.network}, {self.loss}, batch {self.batch}, {self.optimizer}, {self.dtype}"

    @property
    def network(self) -> str:
        output = "" if self.output_activation == "linear" else f" then {self.output_activation}"
        return f"{'-'.join(map(str, self.widths))}, {self.activation}{output}"

    @property
    def steps(self) -> int:
        return self.epochs * self.samples // self.batch

    @property
    def tolerance(self) -> float:
        """How far rounding may move two libraries' results apart."""
        return 1e-8 if self.dtype == "float64" else 2e-3

    def data(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(self.samples, self.widths[0])).astype(self.dtype)
        y = np.sin(X @ rng.normal(size=(self.widths[0], self.widths[-1])) / self.widths[0] ** 0.5)
        return X, y.argmax(axis=1) if self.loss == "cross_entropy" else y.astype(self.dtype)

    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's weights, with a row for each input, and its biases."""
        rng = np.random.default_rng(1)
        return [
            (
                rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(self.dtype),
                rng.normal(0, 0.1, fan_out).astype(self.dtype),
            )
            for fan_in, fan_out in pairwise(self.widths)
        ]

    def shuffler(self) -> np.random.Generator:
        """Its `permutation(samples)` is the next epoch's order."""
        return np.random.default_rng(2)


class LogarithmJob(Job):
    def data(self) -> tuple[Array, Array]:
        logs = np.linspace(-5, 5, self.samples)[:, None]
        return np.exp(logs).astype(self.dtype), logs.astype(self.dtype)


def logarithm(dtype: str, epochs: int) -> Job:
    """The network, data, batch and rate of the log approximator."""
    return LogarithmJob((1, 100, 50, 1), "tanh", 10, "SGD", dtype, epochs, samples=1000, lr=1e-4)


class XorJob(Job):
    def data(self) -> tuple[Array, Array]:
        X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], self.dtype)
        return X, abs(X[:, :1] - X[:, 1:])


# With one batch an epoch there is nothing to shuffle, and so no Python in JAX's time.
TINY_DATA = {
    "XOR": XorJob((2, 4, 1), "tanh", 4, "SGD", "float64", 5000, samples=4, lr=0.1, shuffle=False),
    "XOR, briefly": XorJob((2, 4, 1), "tanh", 4, "Adam", "float64", 500, samples=4, shuffle=False),
    "96 rows": Job((4, 16, 3), "relu", 32, "Adam", "float64", 500, "cross_entropy", samples=96),
}

WIDE = [
    Job((784, 128, 10), "relu", 100, "SGD", "float32", 6, "cross_entropy", samples=10_000),
    Job((400, 200, 20), "relu", 125, "SGD", "float32", 6, "cross_entropy", samples=10_000),
    Job((96, 192, 192, 4), "tanh", 250, "Adam", "float32", 6, samples=10_000),
    # The cost model was tuned on shapes like those above, and never on those below.
    Job((300, 150, 75, 5), "relu", 80, "Adam", "float32", 6, "cross_entropy", samples=10_000),
    Job((120, 360, 30), "tanh", 50, "SGD", "float64", 3, samples=10_000),
]

NETWORKS = [
    Job((2, 4, 1), "tanh", 1, "SGD", "float64", epochs=20),
    Job((4, 8, 8, 1), "sigmoid", 4, "Adam", "float32", epochs=20),
    Job((12, 24, 5), "linear", 8, "SGD", "float64", epochs=20, output_activation="softmax"),
    Job((2, 16, 16, 1), "relu", 32, "SGD", "float64", epochs=30),
    Job((8, 32, 32, 4), "gelu", 16, "Adam", "float32", epochs=10),
    Job((16, 64, 10), "leaky_relu", 64, "SGD", "float32", epochs=20, loss="cross_entropy"),
    Job((10, 64, 64, 1), "silu", 128, "Adam", "float64", epochs=6),
    Job((32, 128, 128, 1), "softplus", 256, "SGD", "float32", epochs=6),
    Job((64, 128, 128, 10), "relu", 512, "Adam", "float32", epochs=6, loss="cross_entropy"),
]
