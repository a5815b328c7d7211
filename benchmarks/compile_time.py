"""Tracing and compiling random graphs, in which there is no loop to find."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import micrograd_runst as mg

from .tables import duration, header, row
from .timing import check_agreement, race, timed

INPUTS = np.linspace(-1, 1, 16)
# (operands, nodes, operation). None leaves [-1, 1] or magnifies an error, at any depth.
OPERATIONS: list[tuple[int, int, Callable[..., Any]]] = [
    (1, 1, mg.tanh),
    (1, 1, mg.sin),
    (1, 1, mg.cos),
    (2, 2, lambda a, b: (a + b) * 0.5),
    (2, 2, lambda a, b: (a - b) * 0.5),
    (2, 2, lambda a, b: a * b * 0.5),
]


def irregular(nodes: int, reach: int) -> Callable[[Any], Any]:
    """A function of `nodes` operations, each on some of the `reach` latest results."""
    rng, steps, made = random.Random(0), list[Any](), 0
    unused = set(range(len(INPUTS)))
    while made < nodes:
        arity, cost, operation = rng.choice(OPERATIONS)
        count = len(INPUTS) + len(steps)
        picks = rng.sample(range(count)[-reach:], arity)
        steps.append((operation, picks[0], picks[1] if arity == 2 else None))
        unused.add(count)
        unused.difference_update(picks)
        made += cost
    ends = sorted(unused)

    def f(x: Any) -> Any:
        results = list(x)
        for operation, a, b in steps:
            results.append(
                operation(results[a]) if b is None else operation(results[a], results[b])
            )
        return mg.sum([results[i] for i in ends])  # so that no node is dead

    return f


def measure(title: str, nodes: int, f: Callable[[Any], Any]) -> None:
    expected, eager = timed(partial(f, INPUTS))
    fast = partial(mg.jit(f, strict=True), INPUTS)
    answer, first = timed(fast)
    check_agreement({"eager code": expected, "compiled code": answer}, 1e-8)
    _, second = timed(fast)
    later = race({"ours": fast}, seconds=0)["ours"].best
    row(title, f"{nodes:,}", *map(duration, (eager, first, second, later)))


def main() -> None:
    mg.jit(mg.tanh)(0.0)  # loads LLVM
    header("Graph", "Nodes", "Not compiled", "First call", "Second call", "Later calls")
    for nodes in (10_000, 100_000, 1_000_000):
        measure("deep", nodes, irregular(nodes, reach=16))
    nodes = 100_000
    measure("shallow", nodes, irregular(nodes, reach=nodes))
    measure("shallow, with its gradient", nodes, mg.value_and_grad(irregular(nodes, reach=nodes)))
    print("\nThe first call includes running the function's own Python, to trace it.")
