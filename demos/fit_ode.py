"""Recover the rates of a predator-prey model from noisy counts, with SciPy and `jit`.

    python demos/fit_ode.py

The solver is an ordinary Python loop. Run on Values it has a gradient, and under `jit` it is
fast enough to hand to an optimiser.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

import micrograd_runst as mg

Numbers = Sequence[Any]  # floats or Values: the same code serves both

RATE_NAMES = ("prey births", "prey eaten", "predator deaths", "predator births")
TRUE_RATES = (1.1, 0.4, 0.8, 0.2)
GUESS = (1.0, 0.5, 1.0, 0.3)
START = (5.0, 1.0)
STEPS, DT = 300, 0.04


def velocity(state: Numbers, rates: Numbers) -> Numbers:
    """The Lotka-Volterra equations."""
    prey, predators = state
    births, eaten, deaths, fed = rates
    return [prey * (births - eaten * predators), predators * (fed * prey - deaths)]


def advance(state: Numbers, rates: Numbers) -> Numbers:
    """One step of the classic fourth-order Runge-Kutta method."""
    k1 = velocity(state, rates)
    k2 = velocity([x + DT / 2 * k for x, k in zip(state, k1)], rates)
    k3 = velocity([x + DT / 2 * k for x, k in zip(state, k2)], rates)
    k4 = velocity([x + DT * k for x, k in zip(state, k3)], rates)
    return [x + DT / 6 * (a + 2 * (b + c) + d) for x, a, b, c, d in zip(state, k1, k2, k3, k4)]


def simulate(rates: Numbers) -> Iterator[Numbers]:
    state: Numbers = START
    for _ in range(STEPS):
        state = advance(state, rates)
        yield state


def observe(rng: np.random.Generator) -> NDArray[Any]:
    """The true populations after each step, counted with some error."""
    return rng.normal(list(simulate(TRUE_RATES)), 0.2)


def misfit(rates: Numbers, counts: NDArray[Any]) -> Any:
    """The mean squared distance between the simulation and the counts."""
    total = 0
    for (prey, predators), seen in zip(simulate(rates), counts.tolist()):
        total += (prey - seen[0]) ** 2 + (predators - seen[1]) ** 2
    return total / STEPS


def main() -> None:
    counts = observe(np.random.default_rng(0))
    fast = mg.jit(mg.value_and_grad(misfit))

    start = time.perf_counter()
    result = minimize(fast, GUESS, args=(counts,), jac=True, bounds=[(0.05, 2)] * len(GUESS))
    seconds = time.perf_counter() - start

    print(f"{result.nfev} simulations with gradients in {seconds:.2f} s, compiling included.\n")
    print(f"{'':16}{'guess':>8}{'fitted':>8}{'true':>8}")
    for name, *rates in zip(RATE_NAMES, GUESS, result.x, TRUE_RATES):
        print(f"{name:16}" + "".join(f"{rate:8.3f}" for rate in rates))


if __name__ == "__main__":
    main()
