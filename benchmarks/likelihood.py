"""A scientist's jobs: the Jacobian of a fit's residuals, and sampling from a count model.

Hamiltonian Monte Carlo is timed from starting Python to its exit. Both sides have the same
log density and the same random numbers, and their chains must agree. We call a compiled gradient
from a loop in NumPy. JAX gets the whole chain as one `lax.scan`, which is its fastest form.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .tables import duration, header, ratio, row
from .timing import race, whole_processes

COUNTS, PREDICTORS = 200, 3
DRAWS, LEAPS, STEP = 1000, 20, 0.02


def residuals(parameters: Any, observed: list[float]) -> list[Any]:
    """Logistic growth by Euler's method, so that each residual depends on all the steps before."""
    size, rate, capacity = parameters
    found = []
    for seen in observed:
        size = size + rate * size * (1 - size / capacity) / len(observed)
        found.append(size - seen)
    return found


def by_complex_steps(f: Callable[[Any], Any], x: Any) -> Any:
    """The Jacobian with no autodiff: Im f(x + ih) / h, which is exact to rounding."""
    return np.imag([f((x + 1e-30j * axis).tolist()) for axis in np.eye(len(x))]).T / 1e-30


def tall_jacobians() -> None:
    import micrograd_runst as mg

    x = np.array([0.1, 6.0, 2.0])
    mg.jit(mg.jacobian(partial(residuals, observed=[0.0] * 5)))(x)  # load the compiler
    header("Residuals", "Plain", "For each", "Compiled", "For each", "Warm-up", "For each")
    for count in (100, 1000, 10_000):
        f = partial(residuals, observed=np.linspace(0.1, 2, count).tolist())
        works = {
            "reference": partial(by_complex_steps, f, x),
            "plain": partial(mg.jacobian(f), x),
            "compiled": partial(mg.jit(mg.jacobian(f), strict=True), x),
        }
        _, plain, compiled = race(works).values()
        times = plain.best, compiled.best, compiled.warm_up
        row(f"{count:,}", *(duration(t / share) for t in times for share in (1, count)))


def problem() -> tuple[Any, Any, Any, Any]:
    """The predictors, the counts, and the sampler's momenta and thresholds."""
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(COUNTS), rng.normal(size=(COUNTS, PREDICTORS))])
    mean = np.exp(X @ [1.5, 0.5, -0.3, 0.2])
    y = rng.negative_binomial(4, 4 / (4 + mean)).astype(float)
    return X, y, rng.normal(size=(DRAWS, PREDICTORS + 2)), np.log(rng.random(DRAWS))


def log_density(theta: Any, X: Any, y: Any, xp: Any, gammaln: Callable[[Any], Any]) -> Any:
    """Negative-binomial regression with normal priors. The last parameter is log(dispersion)."""
    log_mean, log_r = X @ theta[:-1], theta[-1]
    r = xp.exp(log_r)
    ways = gammaln(y + r) - gammaln(r) - gammaln(y + 1)
    chances = r * log_r + y * log_mean - (r + y) * xp.log(r + xp.exp(log_mean))
    return xp.sum(ways + chances) - xp.sum(theta**2) / 50


START = np.array([1.5, 0.4, -0.2, 0.1, 1.0])


def sample_ours() -> Any:
    from scipy.special import gammaln

    import micrograd_runst as mg

    X, y, momenta, thresholds = problem()
    f = mg.jit(mg.value_and_grad(lambda theta: log_density(theta, X, y, np, gammaln)), strict=True)
    state, chain = (START, *f(START)), []
    for momentum, threshold in zip(momenta, thresholds):
        theta, height, slope = state
        p = momentum + STEP / 2 * slope
        for _ in range(LEAPS):
            theta = theta + STEP * p
            height, slope = f(theta)
            p += STEP * slope
        p -= STEP / 2 * slope
        if threshold < height - state[1] - (p @ p - momentum @ momentum) / 2:
            state = theta, height, slope
        chain.append(state[0])
    return np.array(chain)


def sample_in_jax() -> Any:
    import jax
    import jax.numpy as jnp
    from jax.scipy.special import gammaln

    jax.config.update("jax_enable_x64", True)
    X, y, momenta, thresholds = problem()
    f = jax.value_and_grad(lambda theta: log_density(theta, X, y, jnp, gammaln))

    def leap(_: Any, carried: Any) -> Any:
        (theta, _, _), p = carried
        theta = theta + STEP * p
        height, slope = f(theta)
        return (theta, height, slope), p + STEP * slope

    def draw(state: Any, randoms: Any) -> Any:
        momentum, threshold = randoms
        new, p = jax.lax.fori_loop(0, LEAPS, leap, (state, momentum + STEP / 2 * state[2]))
        p -= STEP / 2 * new[2]
        accepts = threshold < new[1] - state[1] - (p @ p - momentum @ momentum) / 2
        state = jax.tree.map(partial(jnp.where, accepts), new, state)
        return state, state[0]

    chain = jax.jit(lambda x: jax.lax.scan(draw, (x, *f(x)), (momenta, thresholds))[1])
    return np.asarray(chain(START))


def main() -> None:
    tall_jacobians()
    print()
    header("Hamiltonian Monte Carlo", "Ours", "JAX", "Ours is faster by")
    samplers = {"ours": f"{__name__}:sample_ours", "JAX": f"{__name__}:sample_in_jax"}
    (ours, _), (jax, _) = whole_processes(samplers).values()
    job = f"{COUNTS} counts, {DRAWS:,} draws of {LEAPS} steps"
    row(job, duration(ours), duration(jax), ratio(jax / ours))
