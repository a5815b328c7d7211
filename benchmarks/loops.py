"""Programs that are mostly loops, written as a user would first write them, with `jit` added.

Each is timed as a whole process, so importing and compiling count.
"""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .tables import duration, header, ratio, row
from .timing import in_new_process, whole_processes

Decorator = Callable[[Any], Any]


def _jit(f: Any) -> Any:
    import micrograd_runst as mg

    return mg.jit(f)


def _as_it_is(f: Any) -> Any:
    return f


def _jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


# An epidemic: 200 days, with four Runge-Kutta steps in each, and three parameters.

DAYS, TRUTH, GUESS = 200, (0.3, 0.1, 1e-3), np.array([0.25, 0.12, 2e-3])


def runge_kutta(s: Any, i: Any, beta: Any, gamma: Any, h: float = 0.25) -> tuple[Any, Any]:
    def slopes(s: Any, i: Any) -> tuple[Any, Any]:
        return -beta * s * i, beta * s * i - gamma * i

    a = slopes(s, i)
    b = slopes(s + h / 2 * a[0], i + h / 2 * a[1])
    c = slopes(s + h / 2 * b[0], i + h / 2 * b[1])
    d = slopes(s + h * c[0], i + h * c[1])
    return (
        s + h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0]),
        i + h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1]),
    )


def infected(p: Any) -> Any:
    beta, gamma, i = p
    s, counts = 1 - i, []
    for _ in range(DAYS):
        for _ in range(4):
            s, i = runge_kutta(s, i, beta, gamma)
        counts.append(i)
    return np.array(counts)


def _reported() -> np.ndarray:
    return infected(TRUTH) + np.random.default_rng(0).normal(0, 0.005, DAYS)


def our_epidemic() -> np.ndarray:
    from scipy.optimize import least_squares

    import micrograd_runst as mg

    reported = _reported()

    def residuals(p: Any) -> Any:
        return infected(p) - reported

    return least_squares(mg.jit(residuals), GUESS, mg.jit(mg.jacobian(residuals))).x


def jaxs_epidemic() -> np.ndarray:
    from scipy.optimize import least_squares

    jax, reported = _jax(), _reported()

    def residuals(p: Any) -> Any:
        def day(state: Any, _: Any) -> Any:
            state = jax.lax.fori_loop(0, 4, lambda _, x: runge_kutta(*x, p[0], p[1]), state)
            return state, state[1]

        return jax.lax.scan(day, (1 - p[2], p[2]), length=DAYS)[1] - reported

    return least_squares(jax.jit(residuals), GUESS, jax.jit(jax.jacfwd(residuals))).x


# A Kalman filter for a level and its trend over 300 steps: Newton's method on three variances.


def _series() -> np.ndarray:
    rng = np.random.default_rng(0)
    trend = np.cumsum(rng.normal(0, 0.1, 300))
    return np.cumsum(trend + rng.normal(0, 0.5, 300)) + rng.normal(0, 1, 300)


MOVE, START = np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([-1.0, -4.0, 0.2])


def kalman_step(xp: Any, variances: Any, mean: Any, spread: Any, y: Any) -> tuple[Any, Any, Any]:
    mean, spread = MOVE @ mean, MOVE @ spread @ MOVE.T + xp.diag(variances[:2])
    surprise, variance = y - mean[0], spread[0, 0] + variances[2]
    gain = spread[:, 0] / variance
    score = (xp.log(variance) + surprise**2 / variance) / 2
    return mean + gain * surprise, spread - xp.outer(gain, spread[0]), score


def _newton(gradient: Any, hessian: Any) -> np.ndarray:
    p = START
    for _ in range(8):
        p = p - np.linalg.solve(hessian(p), gradient(p))
    return np.asarray(p)


def our_kalman() -> np.ndarray:
    import micrograd_runst as mg

    series = _series()

    def misfit(p: Any) -> Any:
        variances, mean, spread, total = np.exp(p), np.zeros(2), np.eye(2), 0.0
        for y in series:
            mean, spread, score = kalman_step(np, variances, mean, spread, y)
            total += score
        return total

    return _newton(mg.jit(mg.grad(misfit)), mg.jit(mg.hessian(misfit)))


def jaxs_kalman() -> np.ndarray:
    jax, series = _jax(), _series()
    jnp = jax.numpy

    def misfit(p: Any) -> Any:
        def step(state: Any, y: Any) -> Any:
            mean, spread, score = kalman_step(jnp, jnp.exp(p), *state, y)
            return (mean, spread), score

        return jax.lax.scan(step, (jnp.zeros(2), jnp.eye(2)), series)[1].sum()

    return _newton(jax.jit(jax.grad(misfit)), jax.jit(jax.hessian(misfit)))


# A recurrent network of 32 units, on lines of 15 lengths.

LETTERS, UNITS, RATE = 27, 32, 0.05


def _text_and_weights(steps: int) -> tuple[list[list[int]], list[np.ndarray]]:
    rng = np.random.default_rng(0)
    lines = [rng.integers(LETTERS, size=rng.integers(6, 21)).tolist() for _ in range(steps)]
    shapes = (LETTERS, UNITS), (UNITS, UNITS), (LETTERS, UNITS)
    return lines, [rng.normal(0, 0.1, shape) for shape in shapes]


def our_recurrent(steps: int) -> list[float]:
    import micrograd_runst as mg

    lines, arrays = _text_and_weights(steps)
    embedding, recurrent, head = ([[*map(mg.Value, row)] for row in x.tolist()] for x in arrays)
    parameters = [p for matrix in (embedding, recurrent, head) for row in matrix for p in row]

    @mg.jit
    def step(line: list[int]) -> float:
        h, loss = [0.0] * UNITS, 0.0
        for letter, following in zip(line, line[1:]):  # noqa: RUF007
            h = [(x + mg.dot(row, h)).tanh() for x, row in zip(embedding[letter], recurrent)]
            loss += mg.losses.cross_entropy([mg.dot(row, h) for row in head], following)
        loss /= len(line) - 1
        loss.backward()
        for p in parameters:
            p.data -= RATE * p.grad
            p.grad = 0
        return loss.data

    return [step(line) for line in lines]


def torchs_recurrent(steps: int) -> list[float]:
    import torch

    lines, arrays = _text_and_weights(steps)
    embedding, recurrent, head = parameters = [torch.tensor(x, requires_grad=True) for x in arrays]
    losses = []
    for line in lines:
        h, states = torch.zeros(UNITS, dtype=torch.float64), []
        for x in embedding[line[:-1]]:
            states.append(h := torch.tanh(torch.addmv(x, recurrent, h)))
        loss = torch.nn.functional.cross_entropy(
            torch.stack(states) @ head.T, torch.tensor(line[1:])
        )
        loss.backward()
        with torch.no_grad():
            for p in parameters:
                p -= RATE * p.grad
                p.grad = None
        losses.append(loss.item())
    return losses


# Four rates of predators and prey, fitted through a solver that chooses its own steps.


def _solve(rates: Any, times: list[float]) -> list[Any]:
    def slopes(y: list[Any]) -> list[Any]:
        return [y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[3] * y[0] - rates[2])]

    t, y, h, prey = 0.0, [10.0, 5.0], 0.1, []
    for end in times:
        while t < end:  # Bogacki and Shampine's pair of orders 3 and 2
            dt = min(h, end - t)
            a = slopes(y)
            b = slopes([x + dt / 2 * k for x, k in zip(y, a)])
            c = slopes([x + 3 * dt / 4 * k for x, k in zip(y, b)])
            new = [x + dt * (2 * p + 3 * q + 4 * r) / 9 for x, p, q, r in zip(y, a, b, c)]
            stages = zip(a, b, c, slopes(new))
            error = max(abs(dt * (-5 * p + 6 * q + 8 * r - 9 * s) / 72) for p, q, r, s in stages)
            if error < 1e-5:
                t, y = t + dt, new
            h = dt * min(3.0, max(0.2, 0.9 * (1e-5 / (error + 1e-14)) ** (1 / 3)))
        prey.append(y[0])
    return prey


def adaptive(compile: Decorator) -> np.ndarray:
    import micrograd_runst as mg

    times = [float(t) for t in range(1, 16)]
    seen = _solve([1.1, 0.4, 0.8, 0.2], times)
    gradient = compile(mg.grad(lambda p: sum((a - b) ** 2 for a, b in zip(_solve(p, times), seen))))
    rates = np.array([1.05, 0.42, 0.82, 0.19])
    for _ in range(26):
        rates = rates - 1e-6 * gradient(rates)
    return rates


# REINFORCE on a cart and pole, for 80 episodes.


def _push(state: tuple[float, ...], force: float) -> tuple[float, ...]:
    x, speed, angle, spin = state
    push = (force + 0.05 * spin**2 * math.sin(angle)) / 1.1
    turn = (9.8 * math.sin(angle) - math.cos(angle) * push) / (2 / 3 - math.cos(angle) ** 2 / 22)
    pull = push - 0.05 * turn * math.cos(angle) / 1.1
    return x + 0.02 * speed, speed + 0.02 * pull, angle + 0.02 * spin, spin + 0.02 * turn


def reinforce(compile: Decorator) -> list[float]:
    import micrograd_runst as mg

    rng, policy = (
        random.Random(0),
        mg.nn.MLP(4, [16, 2], activation="tanh", init="xavier_uniform", seed=0),
    )
    optimizer = mg.optim.Adam(policy.parameters(), 0.01)

    @compile
    def chance_of_right(state: tuple[float, ...]) -> float:
        return mg.softmax(policy(state))[1].data

    @compile
    def learn(states: list[Any], actions: list[int], returns: list[float]) -> None:
        loss = sum(-mg.log_softmax(policy(s))[a] * g for s, a, g in zip(states, actions, returns))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    for _ in range(80):
        state, states, actions = tuple(rng.uniform(-0.05, 0.05) for _ in range(4)), [], []
        while abs(state[0]) < 2.4 and abs(state[2]) < 0.21 and len(states) < 500:
            states.append(state)
            actions.append(int(rng.random() < chance_of_right(state)))
            state = _push(state, 10.0 if actions[-1] else -10.0)
        returns = 1 - 0.99 ** np.arange(len(states), 0, -1)
        learn(states, actions, ((returns - returns.mean()) / returns.std()).tolist())
    return [p.data for p in policy.parameters()]


def first_call(steps: int) -> tuple[float, int]:
    """The seconds that it takes, and the bytes that it adds to the process's peak."""
    import micrograd_runst as mg

    from .timing import peak_bytes

    def last(p: Any) -> Any:
        s, i = 0.999, 0.001
        for _ in range(steps):
            s, i = runge_kutta(s, i, p[0], p[1], 100 / steps)
        return s

    mg.jit(mg.tanh)(0.0)  # loads LLVM
    before, start = peak_bytes(), time.perf_counter()
    mg.jit(mg.grad(last), strict=True)(np.array([0.3, 0.1]))
    return time.perf_counter() - start, peak_bytes() - before


our_short_recurrent, torchs_short_recurrent = (
    partial(our_recurrent, 300),
    partial(torchs_recurrent, 300),
)
our_long_recurrent, torchs_long_recurrent = (
    partial(our_recurrent, 2000),
    partial(torchs_recurrent, 2000),
)
our_adaptive, plain_adaptive = partial(adaptive, _jit), partial(adaptive, _as_it_is)
our_reinforce, plain_reinforce = partial(reinforce, _jit), partial(reinforce, _as_it_is)

ROWS = [
    ("an epidemic model, fitted by `least_squares`", "epidemic", "jaxs", "JAX, with `scan`"),
    ("a Kalman likelihood, with its Hessian", "kalman", "jaxs", "JAX, with `scan`"),
    ("a recurrent network on text, 300 steps", "short_recurrent", "torchs", "PyTorch"),
    ("the same, 2,000 steps", "long_recurrent", "torchs", "PyTorch"),
    ("26 gradients through an adaptive solver", "adaptive", "plain", "without `jit`"),
    ("REINFORCE, 80 episodes", "reinforce", "plain", "without `jit`"),
]


def main() -> None:
    header("Work", "Ours, as a process", "Peer", "Its time", "Ours is faster by")
    for title, name, prefix, peer in ROWS:
        found = whole_processes({x: f"{__name__}:{x}_{name}" for x in ("our", prefix)})
        (ours, _), (theirs, _) = found.values()
        row(title, duration(ours), peer, duration(theirs), ratio(theirs / ours))
    print()
    header("Runge-Kutta steps", "The first call of a gradient", "Memory that it adds")
    for steps in 5_000, 500_000:
        seconds, added = in_new_process(f"{__name__}:first_call", steps)
        row(f"{steps:,}", duration(seconds), f"{added / 1e6:.0f} MB")
