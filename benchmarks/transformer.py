"""A step of the demo's transformer on 16 tokens, beside the same code on a microgpt-style class."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from itertools import count
from operator import mul
from statistics import fmean
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

import micrograd_runst as mg
from demos import transformer as demo

from .plain_value import PlainValue
from .tables import duration, header, ratio, row
from .timing import race

VOCABULARY, RATE = 27, 0.001
Trainer = Callable[[Any, Any], float]  # takes a step on each row, and gives the mean loss


# What the demo uses of `mg`, in terms of the plain class.
PLAIN_ENGINE = SimpleNamespace(Value=PlainValue, dot=lambda xs, ys: sum(map(mul, xs, ys)))


def new_model() -> demo.Transformer:
    return demo.Transformer(VOCABULARY, random.Random(0))


def on_plain_class() -> Trainer:
    with patch.object(demo, "mg", PLAIN_ENGINE):
        model = new_model()
    parameters = [p for matrix in vars(model).values() for weights in matrix for p in weights]
    means, squares, steps = [0.0] * len(parameters), [0.0] * len(parameters), count(1)

    def step(tokens: list[int], following: list[int]) -> float:
        with patch.object(demo, "mg", PLAIN_ENGINE):
            loss = demo.next_token_loss(model(tokens), following)
        loss.backward()
        t = next(steps)
        rate, correction = RATE / (1 - 0.9**t), 1 / (1 - 0.999**t)
        for i, p in enumerate(parameters):
            means[i] = 0.9 * means[i] + 0.1 * p.grad
            squares[i] = 0.999 * squares[i] + 0.001 * p.grad**2
            p.data -= rate * means[i] / ((squares[i] * correction) ** 0.5 + 1e-8)
            p.grad = 0
        return loss.data

    return lambda X, y: fmean(map(step, X.tolist(), y.tolist()))


def under_jit() -> Trainer:
    model = new_model()
    optimizer = mg.optim.Adam(model.parameters(), RATE)

    def step(tokens: Any, following: Any) -> float:
        loss = demo.next_token_loss(model(tokens), following)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.data

    fast = mg.jit(step, strict=True)
    return lambda X, y: fmean(map(fast, X, y))


def through_fit() -> Trainer:
    model = new_model()
    optimizer = mg.optim.Adam(model.parameters(), RATE)
    fit = partial(mg.fit, model, loss=demo.next_token_loss, optimizer=optimizer, progress=False)
    return lambda X, y: fit(X, y, epochs=1, batch_size=1, shuffle=False).loss[0]


def main() -> None:
    text = np.random.default_rng(0).integers(VOCABULARY, size=(1000, demo.CONTEXT + 1))
    trainers = {"plain class": on_plain_class(), "`jit`": under_jit(), "`fit`": through_fit()}

    def on_rows(name: str, rows: int) -> Callable[[], float]:
        return partial(trainers[name], text[:rows, :-1], text[:rows, 1:])

    # The plain class is too slow for a long run, so a short one compares the numbers.
    short = race({name: on_rows(name, 2) for name in trainers}, rounds=1, seconds=0)
    rows = dict(zip(trainers, (1, 100, len(text))))
    long = race({name: on_rows(name, rows[name]) for name in trainers}, tolerance=None, seconds=4)
    steps = {name: long[name].best / rows[name] for name in trainers}

    print(f"{len(new_model().parameters()):,} parameters, Adam, one sequence a step, float64.\n")
    header("Engine", "A step", "Against the plain class", "Warm-up")
    for name, step in steps.items():
        warm_up = "" if name == "plain class" else duration(short[name].warm_up)
        row(name, duration(step), ratio(steps["plain class"] / step), warm_up)
