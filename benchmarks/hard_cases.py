"""Programs that are hard to compile. With `jit` they must not be much slower.

Each is timed in a new process, from after the imports, so all compiling counts.
"""

from __future__ import annotations

import random
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import micrograd_runst as mg

from .tables import duration, header, ratio, row
from .timing import check_agreement, in_new_process

Decorator = Callable[[Any], Any]


def _descend(loss: mg.Value, parameters: list[mg.Value]) -> float:
    for p in parameters:
        p.grad = 0
    loss.backward()
    for p in parameters:
        p.data -= 0.01 * p.grad
    return loss.data


def routing(compile: Decorator) -> Any:
    rng, gate = random.Random(0), mg.nn.Layer(4, 8, activation="linear", seed=0)
    experts = [mg.nn.MLP(4, [8, 1], seed=i) for i in range(8)]
    parameters = [p for model in (gate, *experts) for p in model.parameters()]

    @compile
    def step(x: list[float]) -> float:
        scores = gate(x)
        best = sorted(range(8), key=lambda i: scores[i].data)[-2:]
        return _descend(
            (sum(scores[i].tanh() * experts[i](x) for i in best) - x[0]) ** 2, parameters
        )

    return [step([rng.gauss(0, 1) for _ in range(4)]) for _ in range(6000)][:100]


def text(compile: Decorator) -> Any:
    rng, model = (
        random.Random(0),
        mg.nn.Sequential(mg.nn.Embedding(8, 8, seed=0), mg.nn.MLP(8, [16, 8], seed=0)),
    )
    names = ["".join(rng.choices("abcdefgh", k=rng.randint(3, 9))) for _ in range(500)]
    parameters = model.parameters()

    @compile
    def step(t: int) -> float:
        letters = ["abcdefgh".index(letter) for letter in names[t % len(names)]]
        pairs = zip(letters, letters[1:])  # noqa: RUF007
        return _descend(sum(mg.losses.cross_entropy(model(a), b) for a, b in pairs), parameters)

    return [step(t) for t in range(1500)][:100]


def shapes(compile: Decorator) -> Any:
    rng = np.random.default_rng(0)
    spread = compile(lambda a: np.mean(np.tanh(a - a.mean(axis=0)) ** 2))
    return [spread(rng.random(rng.integers(2, 40, 2))) for _ in range(60_000)]


def past_the_limit(compile: Decorator) -> Any:
    @compile
    def walk(x: float) -> float:
        xs = [x]
        for _ in range(2_000_000):
            xs.append(0.999 * xs[-1] + 0.001 * xs[len(xs) // 2])
        return xs[-1]

    return [walk(0.1 * i) for i in range(8)]


def large_table(compile: Decorator) -> Any:
    table = np.random.default_rng(0).random((200_000, 10))
    length = compile(lambda i: np.sqrt(np.sum(table[i] ** 2)))
    return [length(i) for i in range(200_000)]


def replay(compile: Decorator) -> Any:
    rng, q = random.Random(0), mg.nn.MLP(4, [16, 2], seed=0)
    parameters = q.parameters()

    @compile
    def learn(batch: list[Any]) -> float:
        loss = 0
        for s, a, r, following, done in batch:
            target = r if done else r + 0.9 * max(x.data for x in q(following))
            loss += (q(s)[a] - target) ** 2
        return _descend(loss / len(batch), parameters)

    def state() -> list[float]:
        return [rng.gauss(0, 1) for _ in range(4)]

    memory = [(state(), rng.randrange(2), 1.0, state(), rng.random() < 0.3) for _ in range(500)]
    return [learn(rng.sample(memory, 16)) for _ in range(800)][:100]


def history(compile: Decorator) -> Any:
    rng, model, losses = random.Random(0), mg.nn.MLP(1, [16, 16, 1], seed=0), list[float]()
    parameters = model.parameters()

    @compile
    def step(x: float) -> None:
        losses.append(_descend((model([x]) - x * x) ** 2, parameters))

    for _ in range(10_000):
        step(rng.uniform(-1, 1))
    return losses[:100]


def newton(compile: Decorator) -> Any:
    anomalies = np.linspace(0.1, 3, 100).tolist()

    def kepler(mean: float, eccentricity: Any) -> Any:
        angle = mean
        while abs(gap := angle - eccentricity * mg.sin(angle) - mean) > 1e-12:
            angle = angle - gap / (1 - eccentricity * mg.cos(angle))
        return angle

    seen = [kepler(mean, 0.6) for mean in anomalies]
    slope = compile(
        mg.grad(lambda e: sum((kepler(m, e) - y) ** 2 for m, y in zip(anomalies, seen)))
    )
    eccentricity = 0.1
    for _ in range(200):
        eccentricity -= 5e-4 * slope(eccentricity)
    return eccentricity


PROGRAMS = {
    "routing": "two experts of eight, picked by a sort",
    "text": "text that is looked up by an argument",
    "shapes": "NumPy code, with a new shape on most calls",
    "past_the_limit": "a call past the limit of operations",
    "large_table": "a small function that reads a large table",
    "replay": "Q-learning on batches of tuples with a bool",
    "history": "a step that appends to a history",
    "newton": "a Newton solve for each of 100 points, in a loss",
}


def timed(name: str, is_compiled: bool) -> tuple[Any, float, bool]:
    """The answer, the seconds, and whether `jit` said that it gives up."""
    decorator = mg.jit if is_compiled else lambda f: f
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        start = time.perf_counter()
        answer = globals()[name](decorator)
        return np.array(answer), time.perf_counter() - start, bool(seen)


class _Timed(Exception):
    """Ends a program after its first call, and holds the seconds that the call took."""


def first_call(name: str) -> float:
    """The seconds of the first call under `jit`, which is the one compile that the rule allows."""

    def time_once(f: Any, *args: Any) -> None:
        fast, start = mg.jit(f), time.perf_counter()
        fast(*args)
        raise _Timed(time.perf_counter() - start)

    try:
        with warnings.catch_warnings(record=True):
            globals()[name](lambda f: partial(time_once, f))
    except _Timed as stop:
        return stop.args[0]
    raise AssertionError(f"{name} has called no compiled function.")


def main() -> None:
    header(
        "Program", "Plain", "With `jit`", "Times as long", "Its first call",
        "Times as long, without that call", "It says that it gives up",
    )  # fmt: skip
    for name, title in PROGRAMS.items():
        runs = [in_new_process(f"{__name__}:timed", name, x) for x in (False, True, False, True)]
        check_agreement({"plain": runs[0][0], "jit": runs[1][0]}, 1e-6)
        plain, compiled = (min(run[1] for run in runs[i::2]) for i in (0, 1))
        first = min(in_new_process(f"{__name__}:first_call", name) for _ in range(2))
        row(
            title, duration(plain), duration(compiled), ratio(compiled / plain), duration(first),
            ratio((compiled - first) / plain), "yes" if runs[1][2] else "no",
        )  # fmt: skip
