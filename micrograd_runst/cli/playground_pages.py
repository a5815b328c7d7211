"""The ready-made pages of `micrograd-runst playground`. Each teaches one lesson, and states it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..logarithm import RECIPES
from ..nn import MLP
from ..optim import SGD, Adam
from ..training.dataset import Table
from ..viz.page import Page
from ..viz.playground import playground

POINTS = 400


def log(seed: int) -> Page:
    return RECIPES["tuned"].playground(seed)


def moons(seed: int) -> Page:
    rng = np.random.default_rng(seed)
    labels, angles = np.arange(POINTS) % 2, rng.uniform(0, np.pi, POINTS)
    arc = _on_circle(angles)
    X = np.where(labels[:, None], [0.5, 0.25] - arc, arc - [0.5, 0.25])
    models = {
        name: MLP(2, [6, 6, 1], activation=name.lower(), seed=seed) for name in ("tanh", "ReLU")
    }
    optimizers = {name: SGD(model.parameters(), 0.05) for name, model in models.items()}
    X += rng.normal(0, 0.12, X.shape)
    return _classifier_page(
        models, X, labels, optimizers, seed,
        title="Two moons: tanh against ReLU",
        lesson="The activation function shapes the boundary between the classes. tanh is a smooth "
        "curve, so its network draws a smooth boundary. ReLU is two straight pieces, so its "
        "network draws straight pieces that meet at corners.",
    )  # fmt: skip


def circles(seed: int) -> Page:
    rng = np.random.default_rng(seed)
    labels = np.arange(POINTS) % 2
    radii = np.where(labels, 0.9 * np.sqrt(rng.uniform(size=POINTS)), rng.normal(1.7, 0.2, POINTS))
    X = radii[:, None] * _on_circle(rng.uniform(0, 2 * np.pi, POINTS))
    model = MLP(2, [5, 3, 1], activation="tanh", seed=seed)
    optimizer = SGD(model.parameters(), 0.05)
    return _classifier_page(
        {"2-5-3-1 tanh": model}, X, labels, optimizer, seed,
        title="A circle from straight edges",
        lesson="Layers build complex shapes from simple ones. Each small square shows what one "
        "neuron computes. A neuron of the first layer can only split the plane along a straight "
        "edge. The later layers combine those edges into a fence around the middle.",
    )  # fmt: skip


def spirals(seed: int) -> Page:
    rng = np.random.default_rng(seed)
    labels, radii = np.arange(POINTS) % 2, rng.uniform(0.2, 3, POINTS)
    X = radii[:, None] * _on_circle(3 * radii + np.pi * labels) + rng.normal(0, 0.08, (POINTS, 2))
    model = MLP(2, [12, 12, 1], activation="tanh", init="xavier_uniform", seed=seed)
    optimizers = {"SGD": SGD(model.parameters(), 0.05), "Adam": Adam(model.parameters(), 0.01)}
    models = dict.fromkeys(optimizers, model)
    return _classifier_page(
        models, X, labels, optimizers, seed, epochs=120,
        title="Two spirals: SGD against Adam",
        lesson="The optimiser decides how fast a network learns. These two start from the same "
        "weights and see the same batches. SGD's steps shrink with the gradient, so it crawls "
        "where the loss is flat. Adam scales each weight's step, and finds the spirals sooner. "
        "Play a second time, and SGD catches up.",
    )  # fmt: skip


def xor(seed: int) -> Page:
    X = np.random.default_rng(seed).uniform(-2, 2, (POINTS, 2))
    X += 0.15 * np.sign(X)
    models = {
        "One neuron": MLP(2, [1], seed=seed),
        "A hidden layer": MLP(2, [6, 1], init="xavier_uniform", seed=seed),
    }
    optimizers = {name: Adam(model.parameters(), 0.01) for name, model in models.items()}
    labels = X[:, 0] * X[:, 1] < 0
    return _classifier_page(
        models, X, labels, optimizers, seed,
        title="XOR needs a hidden layer",
        lesson="One neuron draws one straight line, and no line can separate these two classes, "
        "however long it trains. In a hidden layer each neuron draws a line of its own, and the "
        "output neuron combines them into a boundary that fits.",
    )  # fmt: skip


def _on_circle(angles: Table) -> Table:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _classifier_page(
    models: Any, X: Table, y: Table, optimizer: Any, seed: int, epochs: int = 200, **words: Any
) -> Page:
    """Make a page that trains on three quarters of the points, and validates on the rest."""
    cut = POINTS * 3 // 4
    return playground(
        models, X[:cut], y[:cut], validation=(X[cut:], y[cut:]), loss="binary_cross_entropy",
        optimizer=optimizer, epochs=epochs, batch_size=10, seed=seed, **words,
    )  # fmt: skip
