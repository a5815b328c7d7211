"""Compare tanh, ReLU and sigmoid, with and without learning-rate decay, on all your cores.

    python demos/sweep.py

Models, optimisers and histories pickle, so `sweep` takes any `concurrent.futures.Executor`.
For a Dask cluster, pass `client.get_executor()`.
"""

from __future__ import annotations

from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np

import micrograd_runst as mg
from micrograd_runst.nn import MLP
from micrograd_runst.optim import Adam, ExponentialDecay
from micrograd_runst.viz.charts import loss_curves

Result = tuple[MLP, mg.History]


def train(model: MLP, optimizer: Adam, decay: bool, epochs: int) -> Result:
    """Runs in a worker, on a copy of the model: so it sends the trained copy back."""
    x, held_out = np.split(np.random.default_rng(0).uniform(-3, 3, 500), [400])
    schedule = ExponentialDecay(optimizer.lr, gamma=0.01 ** (1 / epochs)) if decay else None
    history = mg.fit(
        model, x, np.sin(2 * x), validation=(held_out, np.sin(2 * held_out)), epochs=epochs,
        optimizer=optimizer, schedule=schedule, batch_size=20, seed=0, progress=False,
    )  # fmt: skip
    return model, history


def sweep(executor: Executor, epochs: int = 300) -> dict[str, Result]:
    futures = {}
    for activation in ("tanh", "relu", "sigmoid"):
        for decay in (False, True):
            model = MLP(1, [24, 24, 1], activation=activation, init="xavier_uniform", seed=0)
            optimizer = Adam(model.parameters(), lr=0.02)
            name = f"{activation}, {'decaying' if decay else 'constant'} rate"
            futures[name] = executor.submit(train, model, optimizer, decay, epochs)
    return {name: future.result() for name, future in futures.items()}


def main() -> None:
    with ProcessPoolExecutor() as executor:
        curves = {name: history.val_loss for name, (_, history) in sweep(executor).items()}
    print("Validation loss on sin(2x), best first:")
    for name in sorted(curves, key=lambda name: curves[name][-1]):
        print(f"  {name:24}{curves[name][-1]:.2e}")
    loss_curves(curves).savefig("sweep.png")
    print("Wrote sweep.png")


if __name__ == "__main__":
    main()
