"""The training step of micrograd's moons demo: the same function in micrograd and under `jit`."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import micrograd.engine
import micrograd.nn
import numpy as np

import micrograd_runst as mg

from .tables import duration, header, ratio, row
from .timing import race


def two_moons(samples: int) -> tuple[Any, Any]:
    angles = np.linspace(0, np.pi, samples // 2)
    upper = np.column_stack([np.cos(angles), np.sin(angles)])
    X = np.concatenate([upper, [1, 0.5] - upper])
    return X + np.random.default_rng(0).normal(0, 0.1, X.shape), np.repeat([-1, 1], samples // 2)


def training_step(engine: Any, nn: Any) -> Callable[..., Any]:
    """Hinge loss with an L2 penalty, on 2-16-16-1."""
    random.seed(1337)
    model = nn.MLP(2, [16, 16, 1])

    def step(X: Any, y: Any, rate: float) -> tuple[float, float]:
        scores = [model(list(map(engine.Value, point))) for point in X]
        margins = [(1 + -label * score).relu() for label, score in zip(y, scores)]
        loss = sum(margins) * (1 / len(margins)) + 1e-4 * sum(p * p for p in model.parameters())
        accuracy = sum((label > 0) == (score.data > 0) for label, score in zip(y, scores)) / len(y)
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= rate * p.grad
        return loss.data, accuracy

    return step


def main() -> None:
    steps = {
        "ours": mg.jit(training_step(mg, mg.nn), strict=True),
        "micrograd": training_step(micrograd.engine, micrograd.nn),
    }
    works = {name: partial(step, *two_moons(100), 0.5) for name, step in steps.items()}
    ours, original = race(works).values()
    header("Ours", "micrograd", "Ours is faster by", "Our warm-up")
    speed_up = ratio(original.best / ours.best)
    row(duration(ours.best), duration(original.best), speed_up, duration(ours.warm_up))
