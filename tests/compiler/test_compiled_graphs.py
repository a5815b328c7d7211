"""Compiled code against eager code, on random programs and on every kind of loop."""

import math
import random
import warnings
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst.compiler.llvm import machine
from micrograd_runst.compiler.llvm.machine import Target
from micrograd_runst.compiler.passes import blocks
from micrograd_runst.ops import FUNCTIONS

HOST = machine.host()
ON_X86 = HOST.triple.startswith("x86_64")
X86_TRIPLE = HOST.triple if ON_X86 else "x86_64-unknown-linux-gnu"
X86 = {
    "avx512": Target(X86_TRIPLE, "x86-64-v4", "+avx,+avx2,+fma,+avx512f"),
    "avx2": Target(X86_TRIPLE, "x86-64", "+avx,+avx2,+fma"),
    "baseline": Target(X86_TRIPLE, "x86-64", "+sse2"),
}


class PlannedAsAvx512(Target):
    """The widths and tiles of AVX-512 on any host: LLVM splits the vectors to fit."""

    vector_bytes, registers = 64, 32


RUNNABLE = {"host": HOST, "wide": PlannedAsAvx512(HOST.triple, HOST.cpu, HOST.features)} | {
    name: target
    for name, target in X86.items()
    if ON_X86 and all(HOST.has(feature[1:]) for feature in target.features.split(","))
}

EXACT = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: a / b,
    lambda a, b, c: -a,
    lambda a, b, c: abs(a),
    lambda a, b, c: a**2,
    lambda a, b, c: mg.relu(a),
    lambda a, b, c: mg.leaky_relu(a),
    lambda a, b, c: mg.sqrt(a),
    lambda a, b, c: mg.maximum(a, b),
    lambda a, b, c: mg.minimum(a, 0.5),
    lambda a, b, c: mg.where(a > b, c, a),
    lambda a, b, c: mg.where((a <= 0.0) | (b > 1.0), b, c),
]
SMOOTH = [
    lambda a, b, c: mg.tanh(a + b),
    lambda a, b, c: mg.sin(a * b - c),
    lambda a, b, c: mg.sigmoid(a) - mg.softplus(b) / 2,
    lambda a, b, c: mg.atan(mg.dot([a, b, c], [c, a, b])),
    lambda a, b, c: mg.logsumexp([a, b, c]) - 1,
    lambda a, b, c: mg.erf(a * b + b * c + c * a + a - b),
    lambda a, b, c: (1 + a * a) ** -1.5,
    lambda a, b, c: mg.gelu(a) - mg.silu(b) / 2,
    lambda a, b, c: mg.where(a > 0.1234, mg.cos(b), c),
]
EDGES = [0.0, 1.0, -1.0, 0.5, 2.0, -3.0, inf, -inf, nan]


@pytest.fixture(params=RUNNABLE, scope="module")
def target(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "host", lambda: RUNNABLE[request.param])
        yield


def assert_compiles_faithfully(f, *args, tolerance=1e-10, dtype="float64"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        expected, actual = f(*args), mg.jit(f, dtype=dtype, strict=True)(*args)
    if not isinstance(expected, tuple):
        expected, actual = [expected], [actual]
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def random_program(seed, operations, length, lanes):
    """`length` random operations, each applied to `lanes` numbers, some of them shuffled."""

    def f(x):
        rng = random.Random(seed)
        rows = [x[i : i + lanes] for i in range(0, len(x), lanes)]
        for _ in range(length):
            picked = [rng.choice(rows[-6:]) for _ in range(3)]
            if rng.random() < 0.3:
                picked[0] = rng.choices(picked[0], k=lanes)
            rows.append(list(map(rng.choice(operations), *picked)))
        return rows[-1] + rows[-2]

    return f


seeds, lane_counts = st.integers(0, 10**6), st.sampled_from([1, 2, 9, 16, 37])


@settings(max_examples=25)
@given(seeds, lane_counts)
def test_kinks_infinities_and_nan(target, seed, lanes):
    f = random_program(seed, EXACT, 6, lanes)
    x = random.Random(seed).choices(EDGES, k=3 * lanes)
    assert_compiles_faithfully(lambda x: [y.data for y in f([*map(mg.Value, x)])], x)
    assert_compiles_faithfully(mg.grad(lambda x: mg.sum(f(x))), x)


@settings(max_examples=10)
@given(seeds, lane_counts)
def test_smooth_programs_and_their_gradients(target, seed, lanes):
    f = random_program(seed, SMOOTH, 6, lanes)
    x = np.random.default_rng(seed).normal(size=3 * lanes)
    assert_compiles_faithfully(mg.value_and_grad(lambda x: sum(f(x))), x)


@settings(max_examples=8)
@given(seeds)
def test_jacobians_and_hessians(seed):
    f = random_program(seed, SMOOTH, 4, 2)
    x = np.random.default_rng(seed).normal(size=6)
    assert_compiles_faithfully(mg.jacobian(f), x)
    assert_compiles_faithfully(mg.hessian(lambda x: sum(f(x))), x)


@pytest.mark.parametrize("lanes", [1, 11])
def test_every_function_and_slope_at_the_edges(target, lanes):
    def each(x):
        return [[mg.value_and_grad(f)(item) for item in x] for f in FUNCTIONS.values()]

    points = [*EDGES, 1000.0, -1000.0]
    fast = mg.jit(each, strict=True)
    for start in range(0, len(points), lanes):
        x = points[start : start + lanes]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            np.testing.assert_allclose(fast(x), each(x), rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tan", "tanh", "atan", "sinh"])
def test_scalar_code_gives_the_very_bits_of_math(name):
    fast, points = mg.jit(getattr(mg, name), strict=True), np.linspace(0.01, 9, 300).tolist()
    assert list(map(fast, points)) == list(map(getattr(math, name), points))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, -1, -6, 0.5, -0.5, 1.5, -2.5, 0.3, 40])
def test_powers(exponent):
    slope_too = mg.value_and_grad(lambda x: x**exponent)
    assert_compiles_faithfully(lambda xs: [slope_too(x) for x in xs], EDGES, tolerance=1e-14)


sizes = st.sampled_from([1, 2, 3, 5, 8, 13, 32, 50])


@settings(max_examples=12)
@given(sizes, sizes, sizes, st.sampled_from(["float64", "float32"]))
def test_matrix_products_of_any_shape(target, rows, inner, columns, dtype):
    def products(a, b, c):
        ab = [[sum(x * y for x, y in zip(row, column)) for column in b.T] for row in a]
        return ab, a @ c.T, [mg.logsumexp(row) for row in a]

    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(size=s) for s in [(rows, inner), (inner, columns), (columns, inner)])
    ab, ac, totals = mg.jit(products, dtype=dtype, strict=True)(a, b, c)
    tolerance = 1e-12 if dtype == "float64" else 1e-4
    np.testing.assert_allclose(ab, a @ b, atol=tolerance)
    np.testing.assert_allclose(ac, a @ c.T, atol=tolerance)
    np.testing.assert_allclose(totals, np.log(np.exp(a).sum(axis=1)), atol=tolerance)


class RandomModel(mg.nn.Module):
    """Shared weights, a convolution, constants among the inputs, and a random program."""

    def __init__(self, seed, lanes):
        rng = random.Random(seed)
        self.filter = [mg.Value(rng.gauss(0, 1)) for _ in range(3)]
        self.scales = [mg.Value(rng.gauss(0, 1)) for _ in range(lanes)]
        self.layer = mg.nn.Layer(2 * lanes + 2, 5, activation="tanh", seed=seed)
        self.program = random_program(seed, SMOOTH, 3, lanes)

    def __call__(self, x):
        smoothed = [mg.dot(self.filter, x[i : i + 3]) for i in range(len(x) - 2)]
        features = self.program([*smoothed, *self.scales, *x[2:]])
        return sum(self.layer([*features, 1.0, self.filter[0]]))


@settings(max_examples=6)
@given(seeds, st.sampled_from([1, 5, 18]), st.sampled_from([1, 3, 16]))
def test_training_random_models(target, seed, lanes, batch):
    X = np.random.default_rng(seed).normal(size=(batch + 2, lanes + 2))
    compiled, eager = RandomModel(seed, lanes), RandomModel(seed, lanes)
    optimizers = [mg.optim.SGD(m.parameters(), 0.01, momentum=0.5) for m in (compiled, eager)]
    mg.fit(compiled, X, X[:, 0], optimizer=optimizers[0], epochs=1, batch_size=batch, shuffle=False)
    for start in range(0, len(X), batch):
        rows = X[start : start + batch].tolist()
        eager.zero_grad()
        (sum((eager(row) - row[0]) ** 2 for row in rows) / len(rows)).backward()
        optimizers[1].step()
    weights = [[p.data for p in model.parameters()] for model in (compiled, eager)]
    np.testing.assert_allclose(*weights, atol=1e-10)


def pendulum(parameters, steps=400):
    angle, speed, gravity, drag = parameters
    for step in range(steps):
        speed = speed - 0.01 * (gravity * mg.sin(angle) + drag * speed) + 1e-5 * step
        angle = mg.maximum(angle + 0.01 * speed, -0.7)
    return angle**2 + speed**2


def test_the_steps_of_a_simulation_share_their_code():
    x = [1.0, 0.0, 9.8, 0.1]
    assert_compiles_faithfully(mg.value_and_grad(pendulum), x)
    summary = mg.jit(mg.grad(pendulum)).loops(x).splitlines()[-1]
    assert summary.startswith("scalar code")
    assert int(summary.split()[-3]) < 30


def test_code_past_the_budget_is_walked_from_a_table(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_SCALAR_INSTRUCTIONS", 10)
    f = random_program(1, SMOOTH, 100, 1)
    assert_compiles_faithfully(mg.value_and_grad(lambda x: sum(f(x))), [0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    "other",
    [Target("aarch64-unknown-linux-gnu", "generic", "+neon"), X86["avx512"]],
    ids=["aarch64", "avx512"],
)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_training_step_builds_for_other_processors(monkeypatch, other, dtype):
    class Built(Exception):
        pass

    def build_only(text, target):
        raise Built(machine.assembly(text, target))

    model = mg.nn.MLP(3, [37, 20, 4], activation="gelu")
    mg.predict(model, np.ones((1, 3)))  # loads the native helpers, which have to be for this CPU
    monkeypatch.setattr(machine, "host", lambda: other)
    monkeypatch.setattr(machine, "load", build_only)
    with pytest.raises(Built, match="fmla" if other.is_arm else "zmm"):
        mg.fit(model, np.ones((9, 3)), np.ones(9), loss="cross_entropy", dtype=dtype)
