"""A character model written as Karpathy's microgpt is: global lists, builtin `sum` and `max`, and
Adam by hand. It runs on its own Value class, and on ours with `jit` round the step."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

from .plain_value import PlainValue
from .tables import duration, header, ratio, row
from .timing import whole_processes

STEPS, LETTERS, WIDTH, HEAD, LONGEST = 1000, 26, 16, 4, 15
END = LETTERS


def train(value: Any, compile: Callable[[Any], Any], steps: int = STEPS) -> list[float]:
    rng = random.Random(0)
    shapes = dict.fromkeys(["query", "key", "value", "merge"], (WIDTH, WIDTH)) | {
        "letters": (LETTERS + 1, WIDTH), "places": (LONGEST + 1, WIDTH),
        "expand": (4 * WIDTH, WIDTH), "contract": (WIDTH, 4 * WIDTH), "head": (LETTERS + 1, WIDTH),
    }  # fmt: skip
    weights = {
        name: [[value(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]
        for name, (rows, columns) in shapes.items()
    }
    parameters = [p for matrix in weights.values() for line in matrix for p in line]
    means, squares = [0.0] * len(parameters), [0.0] * len(parameters)

    def times(name: str, x: list[Any]) -> list[Any]:
        return [sum(w * a for w, a in zip(line, x)) for line in weights[name]]

    def shares(scores: list[Any]) -> list[Any]:
        top = max(score.data for score in scores)
        grown = [(score - top).exp() for score in scores]
        total = sum(grown)
        return [each / total for each in grown]

    def scaled(x: list[Any]) -> list[Any]:
        factor = (sum(a * a for a in x) / len(x) + 1e-5) ** -0.5
        return [a * factor for a in x]

    def scores_after(letter: int, place: int, keys: list[Any], values: list[Any]) -> list[Any]:
        x = scaled([a + b for a, b in zip(weights["letters"][letter], weights["places"][place])])
        query, mixed = times("query", normal := scaled(x)), []
        keys.append(times("key", normal))
        values.append(times("value", normal))
        for start in range(0, WIDTH, HEAD):
            head = range(start, start + HEAD)
            attention = shares([sum(query[j] * key[j] for j in head) / HEAD**0.5 for key in keys])
            mixed += [sum(share * v[j] for share, v in zip(attention, values)) for j in head]
        x = [a + b for a, b in zip(times("merge", mixed), x)]
        hidden = [a.relu() for a in times("expand", scaled(x))]
        return times("head", [a + b for a, b in zip(times("contract", hidden), x)])

    @compile
    def step(letters: list[int], t: int) -> float:
        keys, values, losses = [], [], []
        for place in range(len(letters) - 1):
            odds = shares(scores_after(letters[place], place, keys, values))
            losses.append(-odds[letters[place + 1]].log())
        loss = sum(losses) * (1 / len(losses))
        loss.backward()
        rate = 0.01 * (1 - t / STEPS)
        for i, p in enumerate(parameters):
            means[i] = 0.85 * means[i] + 0.15 * p.grad
            squares[i] = 0.99 * squares[i] + 0.01 * p.grad**2
            mean, square = means[i] / (1 - 0.85 ** (t + 1)), squares[i] / (1 - 0.99 ** (t + 1))
            p.data -= rate * mean / (square**0.5 + 1e-8)
            p.grad = 0
        return loss.data

    # Most names have five to seven letters, but every length from 2 to 15 comes up.
    lengths = [*range(2, LONGEST + 1), *(round(rng.triangular(2, 11, 5.5)) for _ in range(steps))]
    lengths = rng.sample(lengths[:steps], steps)
    names = [[END, *rng.choices(range(LETTERS), range(LETTERS, 0, -1), k=n), END] for n in lengths]
    return [step(name, t) for t, name in enumerate(names)]


def on_its_own_class() -> list[float]:
    return train(PlainValue, lambda step: step)


def with_jit() -> list[float]:
    import micrograd_runst as mg

    return train(mg.Value, mg.jit(strict=True))


def main() -> None:
    ways = {"its own class": "on_its_own_class", "ours, with `jit`": "with_jit"}
    found = whole_processes({name: f"{__name__}:{f}" for name, f in ways.items()}, rounds=1)
    header("Engine", f"{STEPS:,} steps", "Against its own class", "Peak memory")
    for name, (seconds, peak) in found.items():
        row(
            name,
            duration(seconds),
            ratio(found["its own class"][0] / seconds),
            f"{peak / 1e6:.0f} MB",
        )
