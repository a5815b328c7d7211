"""The pages of `micrograd-runst playground`. Each is made to show one thing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...logarithm import RECIPES
from ...nn import MLP
from ...optim import SGD, Adam
from ...training.dataset import Table
from ..page import Page
from . import playground

POINTS = 400


def log(seed: int) -> Page:
    return RECIPES["tuned"].playground(seed)


def moons(seed: int) -> Page:
    """tanh bends the boundary, and ReLU folds it."""
    rng = np.random.default_rng(seed)
    labels, angles = np.arange(POINTS) % 2, rng.uniform(0, np.pi, POINTS)
    arc = _on_circle(angles)
    X = np.where(labels[:, None], [0.5, 0.25] - arc, arc - [0.5, 0.25])
    models = {
        name: MLP(2, [6, 6, 1], activation=name.lower(), seed=seed) for name in ("tanh", "ReLU")
    }
    optimizers = {name: SGD(model.parameters(), 0.05) for name, model in models.items()}
    X += rng.normal(0, 0.12, X.shape)
    return _classifying("Two moons: tanh against ReLU", models, X, labels, optimizers, seed)


def circles(seed: int) -> Page:
    """Each first-layer neuron is a straight edge, and a few of them fence in the middle."""
    rng = np.random.default_rng(seed)
    labels = np.arange(POINTS) % 2
    radii = np.where(labels, 0.9 * np.sqrt(rng.uniform(size=POINTS)), rng.normal(1.7, 0.2, POINTS))
    X = radii[:, None] * _on_circle(rng.uniform(0, 2 * np.pi, POINTS))
    model = MLP(2, [5, 3, 1], activation="tanh", seed=seed)
    optimizer = SGD(model.parameters(), 0.05)
    return _classifying(
        "A circle from straight edges", {"2-5-3-1 tanh": model}, X, labels, optimizer, seed
    )


def spirals(seed: int) -> Page:
    """From the same weights and batches, Adam finds the turns long before SGD does."""
    rng = np.random.default_rng(seed)
    labels, radii = np.arange(POINTS) % 2, rng.uniform(0.2, 3, POINTS)
    X = radii[:, None] * _on_circle(3 * radii + np.pi * labels) + rng.normal(0, 0.08, (POINTS, 2))
    model = MLP(2, [12, 12, 1], activation="tanh", init="xavier_uniform", seed=seed)
    optimizers = {"SGD": SGD(model.parameters(), 0.05), "Adam": Adam(model.parameters(), 0.005)}
    models = dict.fromkeys(optimizers, model)
    return _classifying("Two spirals: SGD against Adam", models, X, labels, optimizers, seed, 600)


def xor(seed: int) -> Page:
    """No line parts the classes, so it takes a hidden layer."""
    X = np.random.default_rng(seed).uniform(-2, 2, (POINTS, 2))
    X += 0.15 * np.sign(X)
    models = {
        "One neuron": MLP(2, [1], seed=seed),
        "A hidden layer": MLP(2, [6, 1], init="xavier_uniform", seed=seed),
    }
    optimizers = {name: Adam(model.parameters(), 0.01) for name, model in models.items()}
    labels = X[:, 0] * X[:, 1] < 0
    return _classifying("XOR needs a hidden layer", models, X, labels, optimizers, seed)


def _on_circle(angles: Table) -> Table:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _classifying(
    title: str, models: Any, X: Table, y: Table, optimizer: Any, seed: int, epochs: int = 200
) -> Page:
    cut = POINTS * 3 // 4
    return playground(
        models, X[:cut], y[:cut], validation=(X[cut:], y[cut:]), loss="binary_cross_entropy",
        optimizer=optimizer, epochs=epochs, batch_size=10, seed=seed, title=title,
    )  # fmt: skip
