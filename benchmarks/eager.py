"""Speed with no compiler, beside micrograd 0.1.0 and a microgpt-style class.

The engines take turns at the same work, with the garbage collector as Python sets it, and each
keeps its best time. A time covers building the graph, `backward`, and freeing the graph.
"""

from __future__ import annotations

import gc
import math
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import micrograd.engine
import micrograd.nn

import micrograd_runst as mg
import micrograd_runst.nn

from .plain_value import PlainValue
from .tables import header, row

Work = Callable[[], float]  # returns a number that the engines must agree on


def ten_operations(value: Any) -> float:
    for _ in range(2000):
        a, b, c = value(2.0), value(-3.0), value(10.0)
        d = a * b + c
        e = (d * a).relu() + b**2
        y = (e - c) / d * 0.5 + a
        y.backward()
    return a.grad


def sums_of_products(value: Any) -> float:
    """100,000 operations, in a graph shallow enough for the recursive sorts."""
    xs = [value(1 / (i + 1)) for i in range(250)]
    total = value(0.0)
    for i in range(200):
        weight = value(0.01 * i)
        total = total + sum((weight * x for x in xs), weight)
    total.backward()
    return xs[0].grad


def chain(length: int) -> float:
    x = y = mg.Value(1.0)
    for _ in range(length // 2):
        y = y * x + x
    y.backward()
    return x.grad


def training(nn: Any, sizes: list[int], batch: int, steps: int) -> Work:
    """The loop from micrograd's demo. Building the network is not timed."""
    random.seed(0)
    model = nn.MLP(sizes[0], sizes[1:])
    rows = [[random.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(batch)]

    def train() -> float:
        for _ in range(steps):
            loss = sum((model(xs) - xs[0]) ** 2 for xs in rows) * (1 / batch)
            model.zero_grad()
            loss.backward()
            for p in model.parameters():
                p.data -= 1e-4 * p.grad
        return loss.data

    return train


def best_times(*works: Work, rounds: int = 5) -> list[float]:
    gc.collect()
    best = [math.inf] * len(works)
    for _ in range(rounds):
        answers = []
        for i, work in enumerate(works):
            start = time.process_time()
            answers.append(work())
            gc.collect()  # micrograd's graphs are cycles, which nothing else frees
            middle = time.process_time()
            gc.collect()  # the cost of a collection that finds nothing, to take off again
            best[i] = min(best[i], (middle - start) - (time.process_time() - middle))
        if not all(math.isclose(x, answers[0], rel_tol=1e-6) for x in answers):
            raise RuntimeError(f"The engines disagree: {answers}")
    return best


def bytes_per_node(length: int) -> float:
    """At the peak, so with the gradients and the sorted list."""
    tracemalloc.start()
    chain(length)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / length


def import_seconds() -> float:
    """With the bytecode cached, as it is after `pip install`."""
    code = "import time; t = time.time(); import micrograd_runst; print(time.time() - t)"
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-E", "-X", f"pycache_prefix={cache}", "-c", code]
        return min(float(subprocess.check_output(command)) for _ in range(6))


def main() -> None:
    header("Work", "Time", "Against micrograd", "Against the microgpt style")
    engines = (mg.Value, micrograd.engine.Value, PlainValue)
    for name, work in [
        ("a ten-op expression, 2,000 times", ten_operations),
        ("a graph of 100,000 `+` and `*`", sums_of_products),
    ]:
        ours, original, plain = best_times(*(partial(work, value) for value in engines))
        row(name, f"{ours * 1e3:.1f} ms", f"{original / ours:.1f}x", f"{plain / ours:.1f}x")
    for sizes, batch, steps in [([2, 16, 16, 1], 100, 3), ([1, 100, 50, 1], 10, 2)]:
        loops = (training(nn, sizes, batch, steps) for nn in (micrograd_runst.nn, micrograd.nn))
        ours, original = best_times(*loops, rounds=3)
        name = f"a training step of {'-'.join(map(str, sizes))}, batch {batch}"
        row(name, f"{ours / steps * 1e3:.1f} ms", f"{original / ours:.1f}x", "")

    print()
    header("Nodes in a chain", "Time a node", "Peak memory a node, with `backward`")
    for length in (100_000, 1_000_000):
        (seconds,) = best_times(partial(chain, length), rounds=3)
        row(f"{length:,}", f"{seconds / length * 1e9:.0f} ns", f"{bytes_per_node(length):.0f} B")
    print(f"\n`import micrograd_runst` takes {import_seconds() * 1e3:.0f} ms.")
