"""What it costs to write a step yourself rather than call `fit`, and `if` rather than `where`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import micrograd_runst as mg

from .tables import duration, header, ratio, row
from .timing import race

STEPS = 500
X = np.random.default_rng(0).normal(size=(STEPS, 8))
Y = np.sin(X.sum(axis=1))


def new_model() -> mg.nn.MLP:
    return mg.nn.MLP(8, [64, 64, 4, 1], activation="tanh", init="xavier_uniform", seed=0)


def through_fit() -> Callable[[], float]:
    optimizer = mg.optim.Adam((model := new_model()).parameters())
    options: dict[str, Any] = {"epochs": 1, "batch_size": 1, "shuffle": False, "progress": False}
    return lambda: mg.fit(model, X, Y, optimizer=optimizer, **options).loss[0]


def with_our_adam() -> Callable[[], float]:
    optimizer = mg.optim.Adam((model := new_model()).parameters())

    @mg.jit(strict=True)
    def step(x: Any, y: float) -> float:
        loss = (model(x) - y) ** 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.data

    return lambda: sum(map(step, X, Y)) / STEPS


def with_lists() -> Callable[[], float]:
    parameters, t = (model := new_model()).parameters(), 0
    means, squares = [0.0] * len(parameters), [0.0] * len(parameters)

    @mg.jit(strict=True)
    def step(x: Any, y: float) -> float:
        nonlocal t
        t += 1
        loss = (model(x) - y) ** 2
        model.zero_grad()
        loss.backward()
        for i, p in enumerate(parameters):
            means[i] = 0.9 * means[i] + 0.1 * p.grad
            squares[i] = 0.999 * squares[i] + 0.001 * p.grad**2
            spread = (squares[i] / (1 - 0.999**t)) ** 0.5 + 1e-8
            p.data -= 0.001 * means[i] / (1 - 0.9**t) / spread
        return loss.data

    return lambda: sum(map(step, X, Y)) / STEPS


def huber_with_if(errors: Any) -> Any:
    total = 0.0
    for error in errors:
        if abs(error) <= 1:
            total += 0.5 * error * error
        elif error > 0:
            total += error - 0.5
        else:
            total += -error - 0.5
    return total


def huber_with_where(errors: Any) -> Any:
    outer = [mg.where(e > 0, e - 0.5, -e - 0.5) for e in errors]
    return sum(mg.where(abs(e) <= 1, 0.5 * e * e, far) for e, far in zip(errors, outer))


def network(activation: Callable[[Any], Any]) -> Callable[[], float]:
    model = mg.nn.MLP(8, [64, 64, 1], activation=activation, init="he_uniform", seed=0)
    optimizer = mg.optim.SGD(model.parameters(), 1e-3)
    options: dict[str, Any] = {"epochs": 10, "seed": 0, "progress": False, "strict": True}
    return lambda: mg.fit(model, X, Y, optimizer=optimizer, **options).loss[-1]


def main() -> None:
    ways = {"`fit`": through_fit, "`jit`, with `optim.Adam`": with_our_adam}
    ways["`jit`, with Adam by hand in lists"] = with_lists
    timings = race({name: make() for name, make in ways.items()}, tolerance=1e-6)
    print(f"Adam on {len(new_model().parameters()):,} parameters, one sample a step.\n")
    header("Written with", "A step", "Times `fit`'s", "Warm-up")
    for name, (best, warm_up) in timings.items():
        row(name, duration(best / STEPS), ratio(best / timings["`fit`"].best), duration(warm_up))

    print()
    header("Work", "With `if`", "With `mg.where`", "`if` takes")
    errors = 2 * X.ravel()[:2000]
    huber = (mg.jit(mg.value_and_grad(f), strict=True) for f in (huber_with_if, huber_with_where))
    leaky = (lambda x: x if x > 0 else 0.1 * x), (lambda x: mg.where(x > 0, x, 0.1 * x))
    for name, works in [
        ("Huber's loss on 2,000 numbers, with its gradient", [partial(f, errors) for f in huber]),
        ("ten epochs of 8-64-64-1, with a leaky ReLU by hand", list(map(network, leaky))),
    ]:
        with_if, with_where = (x.best for x in race(dict(zip(("if", "where"), works))).values())
        row(name, duration(with_if), duration(with_where), ratio(with_if / with_where))
