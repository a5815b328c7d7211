"""`fit` on models that look words up, beside JAX.

One averages the vectors of a text's words. The other lays a few letters' vectors end to end, and
predicts the next letter with a hidden layer.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import micrograd_runst as mg

from .against_jax import report, start_table
from .timing import Work, race
from .trainers import by_jax, by_runst
from .trainers.jobs import Array, Job

BATCH, ROWS = 32, 3200
RATES = {"SGD": 0.05, "Adam": 1e-3}


@dataclass(frozen=True)
class Task:
    size: int  # of the vocabulary
    width: int
    words: int  # in a sample
    optimizer: str
    epochs: int
    hidden: int = 0  # with no hidden layer, the model is a bag of words

    def __str__(self) -> str:
        model = f"into {self.head.network}" if self.hidden else "averaged"
        return f"{self.words} of {self.size:,} vectors of {self.width}, {model}, {self.optimizer}"

    @property
    def head(self) -> Job:
        """The network that follows the look-ups."""
        widths = self.words * self.width, self.hidden, self.size
        return Job(widths, "tanh", BATCH, self.optimizer, "float32", self.epochs, "cross_entropy")

    def start(self) -> tuple[Array, Array, Array]:
        """The first vectors, the samples and their targets."""
        rng = np.random.default_rng(0)
        vectors = rng.normal(0, 0.1, (self.size, self.width)).astype(np.float32)
        X = rng.integers(0, self.size, (ROWS, self.words))
        return vectors, X, X[:, 0] if self.hidden else rng.normal(size=ROWS).astype(np.float32)


TASKS = [
    Task(100, 16, 8, "SGD", epochs=100),
    Task(5000, 16, 8, "SGD", epochs=100),
    Task(100, 16, 8, "Adam", epochs=100),
    Task(5000, 16, 8, "Adam", epochs=20),
    Task(27, 10, 3, "SGD", epochs=30, hidden=64),
    Task(27, 10, 3, "Adam", epochs=30, hidden=64),
]


def bag_of_words(vectors: list[list[mg.Value]]) -> mg.Value:
    return mg.sum([(mg.sum(column) / len(vectors)).tanh() for column in zip(*vectors)])


def ours(task: Task) -> Work:
    vectors, X, y = task.start()
    embedding = mg.nn.Embedding(task.size, task.width, init="zeros")
    embedding.weights = vectors
    model = mg.nn.Sequential(
        embedding, by_runst.network(task.head) if task.hidden else bag_of_words
    )
    train = partial(
        mg.fit, model, X, y, loss=task.head.loss if task.hidden else "mse",
        optimizer=getattr(mg.optim, task.optimizer)(model.parameters(), RATES[task.optimizer]),
        epochs=task.epochs, batch_size=BATCH, shuffle=False, dtype="float32", progress=False,
    )  # fmt: skip
    return lambda: train().loss


def jaxs(task: Task) -> Work:
    vectors, X, y = task.start()
    batches, rate = (X.reshape(-1, BATCH, task.words), y.reshape(-1, BATCH)), RATES[task.optimizer]

    def loss(found: Any, layers: Any, wanted: Any) -> Any:
        if task.hidden:
            return by_jax.batch_loss(task.head, layers, found.reshape(BATCH, -1), wanted)
        return jnp.mean((jnp.tanh(found.mean(axis=1)).sum(axis=1) - wanted) ** 2)

    def step(state: Any, batch: Any) -> Any:
        ((table, layers), memory), (words, wanted) = state, batch
        value, (of_found, of_layers) = jax.value_and_grad(loss, (0, 1))(
            table[words], layers, wanted
        )
        if task.optimizer == "Adam":  # which moves every row at every step
            grads = jnp.zeros_like(table).at[words].add(of_found), of_layers
            return by_jax.adam(rate, (table, layers), memory, grads), value
        table = table.at[words].add(-rate * of_found)  # only the rows that were used
        return ((table, by_jax.sgd(rate, layers, (), of_layers)[0]), ()), value

    @jax.jit
    def train(state: Any) -> Any:
        state, losses = jax.lax.scan(
            lambda state, _: jax.lax.scan(step, state, batches), state, length=task.epochs
        )
        return state, losses.mean(axis=1)

    def work() -> Array:
        nonlocal state
        state, losses = train(state)
        return np.asarray(losses)

    state = by_jax.first_state(task.head, (vectors, task.head.layers() if task.hidden else []))
    return work


def main() -> None:
    start_table("Look-ups, batch 32, float32", "a step")
    for task in TASKS:
        timings = race({"ours": ours(task), "JAX": jaxs(task)}, tolerance=2e-3, seconds=1)
        report(str(task), *timings.values(), task.epochs * ROWS // BATCH)
