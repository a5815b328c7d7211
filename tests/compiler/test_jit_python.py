"""Ordinary Python compiles: branches, built-in functions, look-ups and loops."""

import dataclasses
import functools
import math
import random

import numpy as np
import pytest
from twice import assert_same, check, check_program, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value

POINTS = [-2.5, -1.0, -0.25, 0.0, 0.5, 1.0, 1.5, 2.5, 7.25]


def ladder(x):
    if x < -1:
        y = -x
    elif x < 0:
        y, z = x * x, 3
        y += z
    elif x < 2:
        return 3 * x
    else:
        y = x + 1
    return y * x


def early_returns(x):
    if x > 0:
        if x > 1:
            return x * x
        x = x + 1
    y = 2 * x
    if y < -1:
        return 5.0 * y
    return y


def piecewise(x):
    for i, knot in enumerate([-1, 0.25, 2]):
        if x < knot:
            return x * i
    return -x


def skipping(x):
    total = 0.0
    for k in range(6):
        if x * k > 4:
            break
        if x + k < 1:
            continue
        total = total + x * k
    else:
        total = total - x
    return total


def appending(x):
    out, table = [x], {"a": 1.0}
    for k in (0, 1):
        if x > k:
            fresh = []
            fresh.append(x * 2)
            out.append(fresh[0])
            table["a"] *= x
        else:
            out += [x * x]
            out[0] = out[0] - 1
    return sum(out) + table["a"]


def through_a_closure(x):
    total = x

    def add(amount):
        nonlocal total
        total = total + amount

    if x > 0:
        add(x * x)
    return total


def in_a_try(x):
    try:
        if x > 1:
            return x * x
    finally:
        x = x * 3
    return x


BRANCHY = [
    ladder, early_returns, piecewise, skipping, appending, through_a_closure, in_a_try,
    lambda x: x if x > 0 else 0.1 * x,
    lambda x: x * x if -1 < x <= 1.5 else x,
    lambda x: x * x if (x > 0 and not x > 2) or x < -2 else -x,
    lambda x: x * 2 if x == 1 or x != x * 2 else x * x,
    lambda x: max(x, 0.75) * min(x, x * x, 2) + abs(x - 0.1),
    lambda x: max([x, -x, 2 * x, x * x, x - 1]) + min(x * k for k in (1, -2, 3, 4)),
    lambda x: max([(x, 1), (-x, 2)], key=lambda pair: pair[0] + 0.3)[0],
    lambda x: x * x if all(x > k for k in (0, 1)) else x if any([x < -2, x > 0]) else -x,
    lambda x: [x, 2 * x, x * x][round(abs(x) + 0.1) % 3] + [1, 2][int(x > 0)] * (x if x else 1),
    lambda x: x + sum(x * k for k in (-1, 1, 2) if x * k > 0.7 if k),
    lambda x: mg.sqrt(x) if x > 0 else mg.log(1 - x),
    lambda x: sum(([x, 1.0] if x > 0 else [2.0, x * x])[i] * (i + 1) for i in (0, 1)),
]  # fmt: skip


@pytest.mark.parametrize("f", BRANCHY)
def test_branches_compile_once_with_their_gradients(f):
    check(f, *POINTS)
    check(mg.value_and_grad(f), *POINTS)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: round(x) + round(x * 1.013, 1) + int(x) + float(x) + math.floor(x) + math.ceil(x),
        lambda x: math.sin(x) + math.exp(x) + math.tanh(x) + math.log(x + 3, 2) + math.atan2(x, 2),
        lambda x: math.sqrt(x) if x > 0 else math.copysign(math.hypot(x, 1, 2), x) + math.erfc(x),
        lambda x: math.exp(Value(x).data) + math.isnan(x) + math.isfinite(x) + bool(x),
        lambda x: sum(map(math.cos, [x, 2 * x])) + functools.reduce(max, map(float, [x, 1])),
        lambda x: (x or 3.0) + (x and 2.0) + (x in (0.5, 1)) + ((x > 0) is True),
        lambda x: 1 / x if x else 0.0,
        lambda x: np.array([x, 1.0, -x], dtype=float).clip(-1, 2) @ np.arange(3),
    ],
)
def test_functions_of_plain_numbers(f):
    check(f, *POINTS)


def test_numpys_comparisons_and_choices():
    def f(v):
        return np.where(v > 0, v, np.maximum(v, -1)) + np.clip(v, 0, 1) * (v < 2).sum() + v.max()

    check(f, np.array(POINTS), -np.array(POINTS))


def test_thousands_of_branches_are_one_path():
    def f(xs):
        total = 0.0
        for x in xs:
            if x > 0:
                total += x * x
        return total

    check(f, *np.random.default_rng(0).normal(size=(5, 2000)))


def test_branches_in_methods_and_properties():
    @dataclasses.dataclass
    class Base:
        floor: float

        def __call__(self, x):
            return x if x > self.__limit else self.floor

        @property
        def __limit(self):
            return 0.5

    class Raised(Base):
        def __call__(self, x):
            if x > 2:
                return super().__call__(-x)
            return Base(1.0)(x) + super().__call__(x)

    check(Raised(-3.0), *POINTS)


def test_look_ups():
    numbers, rows, array = [3.5, 1.0, 4.0], [[0, 1], [2, 0], [1, 1]], np.arange(6.0).reshape(3, 2)

    def f(i, j):
        return numbers[i] + numbers[rows[i][j]] + array[i, j] + array[i][j] + array[:, j].sum()

    check(f, (0, 0), (2, 1), (-1, 0), (1, -2))
    check(lambda i: array[i, np.array([1, 0])], np.array([2, 0]), np.array([1, 1]))
    check(lambda x: numbers[int(x)], 0.5, 2.9, -1.5)
    with pytest.raises(IndexError, match="list index out of range"):
        strict(f)(3, 0)


def test_a_check_in_a_branch_not_taken_is_not_made():
    def loss(logits, label):
        return mg.losses.cross_entropy(logits, label) if label >= 0 else 0.0

    check(loss, ([1.0, 2.0], 1), ([1.0, 2.0], -1), ([0.5, 2.0], 0))


def newton(a):
    x = 1.0
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


def halving(x):
    return x if x < 1 else halving(x / 2) + 1


def test_loops_and_sorts_compile_for_each_path():
    check(newton, 2.0, 2.1, 9.0, 2.0, 9.5, most=3)
    check(mg.grad(newton), 2.0, 9.0, 2.0, most=2)
    check(lambda x: newton(x) if x > 0 else 0.0, -1.0, 2.0, -3.0, most=2)
    check(lambda x, n: sum(x**k for k in range(n)), (0.5, 3), (2.0, 4), (3.0, 3), most=2)
    check(lambda xs: sorted(xs)[1], [1.0, 3.0, 2.0], [3.0, 2.0, 1.0], [2.0, 9.0, 4.0], most=2)
    check(halving, 0.5, 3.0, 100.0, 5.0, most=2)
    check(lambda xs: len([x for x in xs if x > 0]), [1.0, -1.0], [2.0, 3.0], [5.0, -2.0], most=2)
    check(lambda x: len("ab" if x > 0 else "c") * x, 1.0, -1.0, 2.0, most=2)


def test_a_chosen_list_or_value_is_the_very_same_object():
    def program(jit):
        a, b, rows = Value(1.0), Value(2.0), [[1.0], [2.0]]

        @jit
        def step(x, i):
            chosen, row = (a if x > 0 else b), (rows[0] if x > 1 else rows[1])
            a.data += 1
            product = chosen * x
            chosen.data *= 2
            row[0] += x
            rows[i][0] *= 2
            return product.data, row[0], chosen is a

        return [
            [step(x, i), a.data, b.data, rows[0][0], rows[1][0]] for x in POINTS for i in (0, 1)
        ]

    check_program(program)


def test_whole_numbers_stay_whole():
    fast = strict(lambda n, x: (n * 2 + 1, n // 2, n / 2, n > 1, round(x), x))
    assert repr(fast(3, 2.5)) == "(7, 1, 1.5, True, 2, 2.5)"
    assert fast(4, 3.5) == (9, 2, 2.0, True, 4, 3.5) and programs(fast) == 1


def test_edges_of_arithmetic():
    assert strict(lambda a, b: a // b)(-1.0, math.inf) == -1
    assert mg.jit(lambda x: x * 2, dtype="float32")(1e300) in (math.inf, 2e300)
    xs = np.geomspace(1e-30, 1e30, 40).astype("float32")
    found = mg.jit(lambda xs: xs**0.3, dtype="float32")(xs)
    assert (abs(found - xs.astype(float) ** 0.3) <= 4 * np.spacing(found)).all()
    for power in lambda x: x**0, lambda x: x ** Value(0.0):
        assert mg.jit(mg.grad(power), dtype="float32")(1e-40) == 0


class Branchy(mg.nn.Module):
    def __init__(self):
        self.rows = [[Value(0.1 * i - 0.2 * j) for j in range(2)] for i in range(3)]
        self.gain = Value(0.7)

    def __call__(self, x):
        a, b = self.rows[int(x[0].data)]
        hidden = a * x[1] + b
        if hidden < 0:
            return max(hidden * self.gain, Value(-0.2))
        return hidden * math.tanh(x[1].data + 2)


def test_fit_and_predict_follow_branches_and_look_ups():
    X, y = [[i % 3, x] for i, x in enumerate(POINTS)], np.sin(POINTS)
    fitted, eager = Branchy(), Branchy()
    optimizer = mg.optim.SGD(fitted.parameters(), 0.05)
    mg.fit(fitted, X, y, optimizer=optimizer, epochs=3, shuffle=False, strict=True)
    optimizer = mg.optim.SGD(eager.parameters(), 0.05)
    for _ in range(3):
        optimizer.zero_grad()
        (sum((eager([*map(Value, x)]) - t) ** 2 for x, t in zip(X, y)) / len(X)).backward()
        optimizer.step()
    assert_same(mg.predict(fitted, X, strict=True), [eager([*map(Value, x)]) for x in X])


@pytest.mark.parametrize(
    "choose",
    [
        lambda a: np.where((a > 0) & (a < 2), a, a * a).sum(),
        lambda a: np.maximum(a, 0).sum() + np.minimum(0.5, a).sum(),
        lambda a: np.clip(a, -1, 1).sum() + a.clip(0).sum(),
        lambda a: a.max() * np.min(list(a)) + np.argmax(a),
    ],
)
def test_numpy_chooses_in_a_bare_array_of_values_without_more_paths(choose):
    def f(x):
        return choose(np.array([x, 1.0, -x]))

    check(mg.value_and_grad(f), *POINTS)
    w = Value(1.0)
    found = mg.predict(lambda row: f(w * row[0]), [[x] for x in POINTS], strict=True)
    assert_same(found, list(map(f, POINTS)))


def test_a_list_of_computed_indices_picks_rows():
    table = np.arange(6.0).reshape(3, 2)
    check(lambda i, j: table[[i, j]], (0, 1), (2, 2), (-1, 0))


def test_a_dict_is_a_table_wherever_its_keys_start():
    table = {1: 10.0, 2: 20.0, 3: 40.0}
    check(lambda i: table[i], 1, 3, 2)
    (fast := strict(lambda i: table[i]))(1)
    with pytest.raises(KeyError):
        fast(0)


def test_fsum_loses_nothing_and_modf_compiles():
    check(lambda x: (math.fsum([x * 1e16, 1.0, -x * 1e16]), math.modf(x)), 0.0, *POINTS)


def test_an_error_state_that_raises_runs_plainly():
    @mg.jit
    def f(a):
        with np.errstate(divide="raise"):
            return 1 / a

    with pytest.warns(RuntimeWarning, match="asks NumPy to raise"):
        f(np.ones(2))
    with pytest.raises(FloatingPointError):
        f(np.zeros(2))


def test_a_column_of_x_may_be_tested_with_in():
    found = mg.predict(lambda row: 1.0 * (row[0] in (0, 2)), [[0], [1], [2]], strict=True)
    assert found.ravel().tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda rng: rng.poisson(2), 2, 2),
        (lambda rng: rng.choice([-1.0, 1.0], size=2).sum() + rng.normal(), 0, 3),
        (lambda rng: np.random.exponential(), 1, 1),
        (lambda rng: sum(random.sample([1, 2, 3], 2)), 4, 2 / 3),
    ],
)
def test_any_draw_is_fresh_for_each_sample_and_fixed_by_the_seed(draw, mean, variance):
    random.seed(0)
    np.random.seed(0)
    rng, w, X = np.random.default_rng(0), Value(1.0), np.zeros((4000, 1))

    def model(row):
        return w * draw(rng)

    model.parameters = lambda: [w]
    found = mg.predict(model, X, strict=True)
    assert (found.mean(), found.var()) == pytest.approx((mean, variance), abs=0.2)

    def trained(seed):
        w.data = 1.0
        mg.fit(model, X[:50], X[:50], optimizer=mg.optim.SGD([w], 0.01), seed=seed, strict=True)
        return w.data

    assert trained(1) == trained(1) != trained(2)


def test_a_rate_that_is_computed_draws_the_plain_stream():
    def program(jit):
        random.seed(0)
        return list(map(jit(lambda x: random.expovariate(1 + x * x)), POINTS))

    check_program(program)
