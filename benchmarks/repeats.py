"""One small function, repeated: the steps of an integrator, and the paths of a simulation."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .tables import duration, header, ratio, row
from .timing import race, whole_processes

RUNS, STEPS, PATHS, DATES = 20, 10_000, 100_000, 20
RATES = np.array([1.1, 0.4, 0.8, 0.2])  # of predators and prey
MARKET = np.array([100.0, 0.2, 0.03])  # a price, its volatility, and the interest rate


def runge_kutta(state: Any, rates: Any) -> Any:
    def slopes(x: Any, y: Any) -> tuple[Any, Any]:
        return x * (rates[0] - rates[1] * y), y * (rates[3] * x - rates[2])

    (x, y), h = state, 0.001
    a = slopes(x, y)
    b = slopes(x + h / 2 * a[0], y + h / 2 * a[1])
    c = slopes(x + h / 2 * b[0], y + h / 2 * b[1])
    d = slopes(x + h * c[0], y + h * c[1])
    return tuple(z + h / 6 * (a[i] + 2 * b[i] + 2 * c[i] + d[i]) for i, z in enumerate(state))


def our_integrator(outer_jit: bool = True) -> Callable[[Any], Any]:
    import micrograd_runst as mg

    step = mg.jit(runge_kutta, strict=True)

    def prey_at_the_end(rates: Any) -> Any:
        state = 10.0, 5.0
        for _ in range(STEPS):
            state = step(state, rates)
        return state[0]

    return mg.jit(mg.grad(prey_at_the_end), strict=True) if outer_jit else mg.grad(prey_at_the_end)


def jax_integrator() -> Callable[[Any], Any]:
    jax = _jax()

    def prey_at_the_end(rates: Any) -> Any:
        step = jax.checkpoint(lambda state, _: (runge_kutta(state, rates), None))
        return jax.lax.scan(step, (10.0, 5.0), length=STEPS)[0][0]

    return jax.jit(jax.grad(prey_at_the_end))


def our_greeks() -> Callable[[Any], Any]:
    import micrograd_runst as mg

    def asian_call(market: Any, noise: Any) -> Any:
        (price, sigma, rate), total = market, 0.0
        for z in noise:
            price = price * mg.exp((rate - sigma**2 / 2) / DATES + sigma / math.sqrt(DATES) * z)
            total += price
        return mg.exp(-rate) * max(total / DATES - 100, 0.0)

    slopes, noise = mg.vmap(mg.grad(asian_call), (None, 0)), _noise()
    return lambda market: slopes(market, noise).mean(axis=0)


def jax_greeks() -> Callable[[Any], Any]:
    jax = _jax()
    jnp = jax.numpy

    def asian_call(market: Any, noise: Any) -> Any:
        price, sigma, rate = market
        growth = (rate - sigma**2 / 2) / DATES + sigma / math.sqrt(DATES) * noise
        return jnp.exp(-rate) * jnp.maximum(price * jnp.exp(jnp.cumsum(growth)).mean() - 100, 0.0)

    slopes, noise = jax.jit(jax.vmap(jax.grad(asian_call), (None, 0))), jnp.asarray(_noise())
    return lambda market: np.asarray(slopes(market, noise)).mean(axis=0)


def _noise() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(PATHS, DATES))


def _jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def _runs(make: Callable[[], Any], start: np.ndarray) -> np.ndarray:
    f = make()
    return np.array([np.asarray(f(start * (1 + run / 1000))) for run in range(RUNS)])


ours_ode, jaxs_ode = partial(_runs, our_integrator, RATES), partial(_runs, jax_integrator, RATES)
ours_eager_ode = partial(_runs, partial(our_integrator, outer_jit=False), RATES)
ours_paths, jaxs_paths = partial(_runs, our_greeks, MARKET), partial(_runs, jax_greeks, MARKET)


def main() -> None:
    header(
        "Work", f"Ours, {RUNS} runs as a process", "JAX", "Ours is faster by", "Our peak memory",
        "Ours, a later call", "JAX", "Ours is faster by",
    )  # fmt: skip
    jobs = [
        (f"a gradient through {STEPS:,} steps, all under `jit`", "ours_ode", "jaxs_ode"),
        ("the same, with `jit` on the step alone", "ours_eager_ode", "jaxs_ode"),
        (f"`vmap(grad(f))` on {PATHS:,} paths", "ours_paths", "jaxs_paths"),
    ]
    # These come first, because a new process starts with its parent's peak memory as its own.
    processes = [whole_processes({x: f"{__name__}:{x}" for x in names}) for _, *names in jobs]
    for (title, ours, jaxs), found in zip(jobs, processes):
        (our_time, peak), (jax_time, _) = found.values()
        calls = {name: _one_call(*globals()[name].args) for name in (ours, jaxs)}
        our_call, jax_call = (timing.best for timing in race(calls).values())
        row(
            title, duration(our_time), duration(jax_time), ratio(jax_time / our_time),
            f"{peak / 1e6:.0f} MB",
            duration(our_call), duration(jax_call), ratio(jax_call / our_call),
        )  # fmt: skip


def _one_call(make: Callable[[], Any], start: np.ndarray) -> Callable[[], np.ndarray]:
    f = make()
    return lambda: np.asarray(f(start))
