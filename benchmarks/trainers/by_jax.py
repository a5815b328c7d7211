"""The job in JAX: one compiled call, with `lax.scan` over the epochs and over the batches.

The orders come from NumPy, which shuffles faster on a CPU than `jax.random.permutation`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .jobs import Array, Job

ACTIVATIONS = {
    "linear": lambda x: x,
    "gelu": partial(jax.nn.gelu, approximate=False),
    **{
        name: getattr(jax.nn, name)
        for name in ("relu", "leaky_relu", "tanh", "sigmoid", "silu", "softplus", "softmax")
    },
}


def forward(job: Job, layers: Any, x: Any) -> Any:
    for weights, biases in layers[:-1]:
        x = ACTIVATIONS[job.activation](x @ weights + biases)
    weights, biases = layers[-1]
    return ACTIVATIONS[job.output_activation](x @ weights + biases)


def batch_loss(job: Job, layers: Any, x: Any, y: Any) -> Any:
    outputs = forward(job, layers, x)
    if job.loss == "mse":
        return jnp.mean((outputs - y) ** 2)
    is_label = jax.nn.one_hot(y, job.widths[-1], dtype=job.dtype)
    return -jnp.sum(jax.nn.log_softmax(outputs) * is_label) / job.batch


def sgd(lr: float, layers: Any, memory: Any, grads: Any) -> Any:
    return jax.tree.map(lambda p, g: p - lr * g, layers, grads), memory


def adam(lr: float, layers: Any, memory: Any, grads: Any) -> Any:
    steps, means, squares = memory
    steps += 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, grads)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, grads)
    rate, correction = lr / (1 - 0.9**steps), 1 / (1 - 0.999**steps)
    layers = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v * correction) + 1e-8), layers, means, squares
    )
    return layers, (steps, means, squares)


def run_epochs(job: Job, state: Any, X: Any, y: Any, orders: Any) -> Any:
    update = {"SGD": sgd, "Adam": adam}[job.optimizer]
    unroll = 4 if job.batch <= 32 else 1  # it pays only where a step is short

    def step(state: Any, batch: Any) -> Any:
        layers, memory = state
        loss, grads = jax.value_and_grad(partial(batch_loss, job))(layers, *batch)
        return update(job.lr, layers, memory, grads), loss

    def epoch(state: Any, order: Any) -> Any:
        rows = order.reshape(-1, job.batch)
        state, losses = jax.lax.scan(step, state, (X[rows], y[rows]), unroll=unroll)
        return state, losses.mean()

    return jax.lax.scan(epoch, state, orders)


def first_state(job: Job, weights: Any) -> Any:
    """The weights, and the optimiser's memory."""
    zeros = jax.tree.map(np.zeros_like, weights)
    memory = (np.zeros((), job.dtype), zeros, zeros) if job.optimizer == "Adam" else ()
    return jax.device_put((weights, memory))


class Trainer:
    def __init__(self, job: Job) -> None:
        jax.config.update("jax_enable_x64", job.dtype == "float64")
        self.job, self.shuffler = job, job.shuffler()
        self.X, self.y = job.data()
        self.state = first_state(job, job.layers())
        self.run_epochs = jax.jit(partial(run_epochs, job))
        self.forward = jax.jit(partial(forward, job))

    def train(self) -> Array:
        samples, epochs = self.job.samples, self.job.epochs
        if self.job.shuffle:
            orders: Any = [self.shuffler.permutation(samples) for _ in range(epochs)]
        else:
            orders = np.tile(np.arange(samples), (epochs, 1))
        result = self.run_epochs(self.state, self.X, self.y, np.array(orders, np.int32))
        self.state, losses = jax.block_until_ready(result)
        return np.asarray(losses)

    def predict(self) -> Array:
        return np.asarray(self.forward(self.state[0], self.X))
