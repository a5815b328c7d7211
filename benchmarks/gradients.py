"""A value and its gradient, called from Python as an optimiser calls it: NumPy in, NumPy out.

We and CasADi run the same scalar code. JAX gets array code, or `lax.scan`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise, product
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np

import micrograd_runst as mg
from demos import fit_ode

from .tables import duration, header, ratio, row, summary
from .timing import Work, race

RNG = np.random.default_rng(0)
COUNTS = fit_ode.observe(RNG)
ATOMS = np.array(list(product(range(4), repeat=3))) * 1.1 + RNG.normal(0, 0.05, (64, 3))
TIMES = np.linspace(0, 10, 1000)
SIGNAL = 2 * np.exp(-0.3 * TIMES) * np.sin(3 * TIMES + 0.5) + RNG.normal(0, 0.1, len(TIMES))


def ode(rates: Any, maths: Any) -> Any:
    return fit_ode.misfit(rates, COUNTS)


def ode_in_jax(rates: Any) -> Any:
    @jax.checkpoint  # with less to save, XLA makes the loop one kernel, which is far faster
    def step(state: Any, _: None) -> Any:
        state = jnp.stack(fit_ode.advance(state, rates))
        return state, state

    _, states = jax.lax.scan(step, jnp.array(fit_ode.START), length=len(COUNTS))
    return jnp.sum((states - COUNTS) ** 2) / len(COUNTS)


def pair_potential(coordinates: Any, maths: Any) -> Any:
    atoms = [coordinates[i : i + 3] for i in range(0, len(coordinates), 3)]
    energy = 0
    for a, b in combinations(atoms, 2):
        attraction = 1 / sum((p - q) ** 2 for p, q in zip(a, b)) ** 3
        energy += 4 * (attraction**2 - attraction)
    return energy


def pair_potential_in_jax(coordinates: Any) -> Any:
    itself = np.eye(len(ATOMS))
    squares = sum((axis[:, None] - axis) ** 2 for axis in coordinates.reshape(-1, 3).T)
    attraction = (1 - itself) / (squares + itself) ** 3
    return 2 * jnp.sum(attraction**2 - attraction)  # each pair is there twice


def damped_wave(shape: Any, t: Any, maths: Any) -> Any:
    height, decay, frequency, phase, offset = shape
    return height * maths.exp(-decay * t) * maths.sin(frequency * t + phase) + offset


def curve_fit(shape: Any, maths: Any) -> Any:
    points = zip(TIMES.tolist(), SIGNAL.tolist())
    return sum((damped_wave(shape, t, maths) - y) ** 2 for t, y in points)


def curve_fit_in_jax(shape: Any) -> Any:
    return jnp.sum((damped_wave(shape, TIMES, jnp) - SIGNAL) ** 2)


def valley(a: Any, b: Any) -> Any:
    return 100 * (b - a**2) ** 2 + (1 - a) ** 2


def rosenbrock(x: Any, maths: Any) -> Any:
    return sum(valley(a, b) for a, b in pairwise(x))


def rosenbrock_in_jax(x: Any) -> Any:
    return jnp.sum(valley(x[:-1], x[1:]))


PROBLEMS = {
    f"an ODE, {len(COUNTS)} Runge-Kutta steps": (ode, ode_in_jax, np.array(fit_ode.GUESS)),
    f"Lennard-Jones, {len(ATOMS)} atoms": (pair_potential, pair_potential_in_jax, ATOMS.ravel()),
    f"a curve fit, {len(TIMES):,} points": (curve_fit, curve_fit_in_jax, RNG.uniform(0, 2, 5)),
    "Rosenbrock, 1,000 variables": (rosenbrock, rosenbrock_in_jax, RNG.uniform(-1, 1, 1000)),
}


def in_casadi(f: Callable[..., Any], x: Any) -> Work:
    """SX's own evaluator, called through buffers, which skips its slow conversion of arguments."""
    symbols = casadi.SX.sym("x", len(x))
    y = casadi.cse(f(casadi.vertsplit(symbols), casadi))
    outputs = [y, casadi.densify(casadi.gradient(y, symbols))]
    buffers, evaluate = casadi.Function("f", [symbols], outputs, {"cse": True}).buffer()
    argument, value, gradient = np.empty(len(x)), np.empty(1), np.empty(len(x))

    def call() -> tuple[float, Any]:
        argument[:] = x
        evaluate()
        return value[0], gradient.copy()

    buffers.set_arg(0, memoryview(argument))
    buffers.set_res(0, memoryview(value))
    buffers.set_res(1, memoryview(gradient))
    call.buffers = buffers  # type: ignore[attr-defined]  # `evaluate` does not keep them alive
    return call


def in_jax(f: Callable[..., Any], x: Any) -> Work:
    compiled = jax.jit(jax.value_and_grad(f))

    def call() -> tuple[Any, Any]:
        value, gradient = compiled(x)
        return np.asarray(value), np.asarray(gradient)

    return call


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # quicker for short calls
    header("Function", "Ours", "CasADi", "JAX", "Against the faster", "Our warm-up")
    speed_ups = []
    for name, (scalar, vectorised, x) in PROBLEMS.items():
        works = {
            "ours": partial(mg.jit(mg.value_and_grad(partial(scalar, maths=mg))), x),
            "CasADi": in_casadi(scalar, x),
            "JAX": in_jax(vectorised, x),
        }
        ours, *peers = race(works).values()
        speed_ups.append(min(peer.best for peer in peers) / ours.best)
        times = (duration(timing.best) for timing in (ours, *peers))
        row(name, *times, ratio(speed_ups[-1]), duration(ours.warm_up))
    summary(speed_ups)
