"""How long the pictures take for large graphs, from the call to the finished SVG or page."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import micrograd_runst as mg

from .tables import duration, header, row
from .timing import timed

Variables = dict[str, Any]


def chain(step: Callable[[mg.Value, mg.Value], mg.Value]) -> Variables:
    x = y = mg.Value(1.0)
    for _ in range(200_000):
        y = step(y, x)
    return {"x": x, "y": y}


def log_network() -> Variables:
    model = mg.nn.MLP(1, [100, 50, 1], activation="tanh", init="xavier_uniform", seed=0)
    y = mg.sum((model([k / 3]) - math.log(k)) ** 2 for k in range(1, 11)) / 10
    return {"model": model, "y": y}


def draw(names: Variables) -> Any:
    return mg.draw_dot(names["y"], names=names).pipe()


def explore(names: Variables) -> Any:
    return mg.explore(names["y"], names=names)


def best_time(show: Callable[[Variables], Any], names: Variables) -> float:
    names["y"].backward()
    return min(timed(lambda: show(names))[1] for _ in range(3))


def main() -> None:
    header("Picture", "Graph", "Time")
    for formula, step in [
        ("y * 0.5 + x", lambda y, x: y * 0.5 + x),
        ("(y * x + 0.1).tanh()", lambda y, x: (y * x + 0.1).tanh()),
    ]:
        row("`draw_dot`", f"200,000 steps of `{formula}`", duration(best_time(draw, chain(step))))
    for name, show in [("`draw_dot`", draw), ("`explore`", explore)]:
        row(name, "the loss of 1-100-50-1 on 10 samples", duration(best_time(show, log_network())))
