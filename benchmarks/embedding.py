"""`fit` on a model that looks words up, beside JAX: eight words, their mean vector, one output."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import micrograd_runst as mg

from .tables import duration, header, ratio, row
from .timing import Work, race

WIDTH, WORDS, BATCH, ROWS, EPOCHS, RATE = 16, 8, 32, 3200, 100, 0.05


class BagOfWords(mg.nn.Module):
    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = [[mg.Value(x) for x in vector] for vector in vectors.tolist()]

    def __call__(self, words: list[Any]) -> mg.Value:
        found = [mg.take(self.vectors, word) for word in words]
        return mg.sum([(mg.sum(column) / WORDS).tanh() for column in zip(*found)])


def ours(vectors: np.ndarray, X: np.ndarray, y: np.ndarray) -> Work:
    model = BagOfWords(vectors)
    optimizer = mg.optim.SGD(model.parameters(), RATE)
    options: Any = {"batch_size": BATCH, "shuffle": False, "dtype": "float32", "progress": False}
    return lambda: mg.fit(model, X, y, optimizer=optimizer, epochs=EPOCHS, **options).loss


def jaxs(vectors: np.ndarray, X: np.ndarray, y: np.ndarray) -> Work:
    batches = X.reshape(-1, BATCH, WORDS), y.reshape(-1, BATCH)

    def loss(found: Any, wanted: Any) -> Any:
        return jnp.mean((jnp.tanh(found.mean(axis=1)).sum(axis=1) - wanted) ** 2)

    def step(table: Any, batch: Any) -> Any:
        words, wanted = batch
        value, grads = jax.value_and_grad(loss)(table[words], wanted)
        return table.at[words].add(-RATE * grads), value  # only the rows that were used

    @jax.jit
    def train(table: Any) -> Any:
        table, losses = jax.lax.scan(
            lambda table, _: jax.lax.scan(step, table, batches), table, length=EPOCHS
        )
        return table, losses.mean(axis=1)

    def work() -> np.ndarray:
        nonlocal vectors
        vectors, losses = train(vectors)
        return np.asarray(losses)

    return work


def main() -> None:
    header("Vocabulary", "Ours, a step", "JAX", "Ours is faster by", "Our warm-up", "JAX's")
    rng, steps = np.random.default_rng(0), EPOCHS * ROWS // BATCH
    for size in 100, 5000:
        vectors = rng.normal(0, 0.1, (size, WIDTH)).astype(np.float32)
        job = (
            vectors,
            rng.integers(0, size, (ROWS, WORDS)),
            rng.normal(size=ROWS).astype(np.float32),
        )
        mine, theirs = race({"ours": ours(*job), "JAX": jaxs(*job)}, tolerance=2e-3).values()
        row(
            f"{size:,} words of {WIDTH}",
            duration(mine.best / steps),
            duration(theirs.best / steps),
            ratio(theirs.best / mine.best),
            duration(mine.warm_up),
            duration(theirs.warm_up),
        )
