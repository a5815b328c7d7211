"""Loops compile once, whatever their length, with their derivatives in both directions."""

# ruff: noqa: RUF007 (people write zip(xs, xs[1:]), so that is what has to compile)

import math
import random

import numpy as np
import pytest
from twice import assert_identical, assert_same, check, check_program, hits, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value


def is_rolled(fast):
    """Whether the last call ran a loop of compiled code."""
    return fast.dispatcher.latest.program.turns > 0


def pendulum(p, steps=200):
    angle, speed = p[0], 0
    for _ in range(steps):
        angle, speed = angle + 0.01 * speed, speed - 0.01 * (mg.sin(angle) + p[1] * speed)
    return angle * speed


def trajectory(p):
    x, path = 1.0, []
    for t in range(100):
        for _ in range(2):
            x = x + 0.01 * (p[0] * mg.cos(x * t) - p[1] * x * x)
        path.append(x)
    return sum((x - 0.01 * i) ** 2 for i, x in enumerate(path))


OBSERVED = np.sin(np.arange(120.0))


def kalman(p):
    mean, variance, score = 0.0, 1.0, 0.0
    for y in OBSERVED:
        spread = variance + p[0] ** 2 + p[1] ** 2
        score += mg.log(spread) + (y - mean) ** 2 / spread
        gain = (variance + p[0] ** 2) / spread
        mean, variance = mean + gain * (y - mean), (1 - gain) * (variance + p[0] ** 2)
    return score


def with_arrays(p):
    y, turn = np.array([1.0, 0.0]), np.array([[0.0, 1.0], [-1.0, 0.0]])
    for _ in range(80):
        y = y + 0.01 * (p[0] * (turn @ y) - p[1] * np.tanh(y))
    return y @ y


def in_place(p):
    y = np.stack([p[0], p[1] * 2])
    for _ in range(80):
        slope = np.sin(y[::-1])
        slope *= 0.01
        y += slope
    return y[0] * y[1]


def newton(p):
    x = 1.0
    while abs(x * x * x - p[0] * p[1] - 9) > 1e-12:
        x = x - (x * x * x - p[0] * p[1] - 9) / (3 * x * x)
    return x


def root(a):
    x = a
    for _ in range(50):
        better = (x + a / x) / 2
        if abs(better - x) < 1e-13:
            return better
        x = better
    raise ValueError("no convergence")


def newton_for_each(p):
    return sum((root(p[0] ** 2 + p[1] ** 2 * k) - 1) ** 2 for k in range(1, 12))


def adaptive(p):
    t, y, h = 0.0, [1.0, 0.5], 0.1
    while t < 3:
        h = min(h, 3 - t)
        slope = [-p[0] * y[0] * y[1], p[1] * y[0] - y[1]]
        half = [a + h / 2 * b for a, b in zip(y, slope)]
        middle = [-p[0] * half[0] * half[1], p[1] * half[0] - half[1]]
        error = max(abs(a - b) for a, b in zip(slope, middle)) * h
        if error < 1e-2:
            t, y = t + h, [a + h * b for a, b in zip(y, middle)]
            h *= 1.3
        else:
            h *= 0.5
    return y[0] + y[1] ** 2


def until_it_lands(p):
    height, speed, heights = 1.0 + p[0] ** 2, 0.0, []
    while True:
        speed -= 0.05 * (1 + p[1] * speed)
        height += 0.05 * speed
        heights.append(height)
        if height < 0:
            break
    drops = [(a - b) ** 2 for a, b in zip(heights, heights[1:])]
    return sum(drops) / len(heights) + heights[-1] * heights[0] + speed


class Body:
    def __init__(self, x):
        self.x, self.speeds = x, [0.0, 0.0]

    def step(self, k):
        self.speeds[0] -= 0.01 * k * mg.sin(self.x)
        self.x += 0.01 * self.speeds[0]


def in_an_object(p):
    body = Body(p[0])
    for _ in range(150):
        body.step(p[1])
    return body.x


def with_a_table(p):
    rates, x = [p[0] * k + p[1] for k in range(5)], 0.1
    for t in range(150):
        x = mg.tanh(x * rates[t % 5] + 0.1)
    return x


def with_a_known_while(p):
    t, x = 0.0, p[0]
    while t < 3:
        x, t = x + 0.01 * mg.sin(p[1] * x + t), t + 0.01
    return x


def from_the_last(p):
    path = [(p[0], 0.0)]
    for _ in range(90):
        x, v = path[-1]
        path.append((x + 0.1 * v, v - 0.1 * p[1] * mg.sin(x)))
    return path[-1][0] * path[40][1]


def with_a_solve(p):
    x = np.array([1.0, 2.0])
    for _ in range(70):
        x = np.tanh(np.linalg.solve(np.eye(2) * 3 + np.outer(x, x) * p[0], x + p[1]))
    return x.sum()


PROGRAMS = [
    pendulum, trajectory, kalman, with_arrays, in_place, newton, newton_for_each, adaptive,
    until_it_lands, in_an_object, with_a_table, with_a_known_while, from_the_last, with_a_solve,
]  # fmt: skip
POINTS = [np.array([0.5, 0.3]), np.array([1.2, 0.1]), np.array([0.9, 0.8])]
DIRECTION = np.array([1.0, -2.0])


def forward(f):
    return lambda p: mg.jvp(f, (p,), (DIRECTION,))[1]


TRANSFORMS = {
    "value": lambda f: f,
    "backward": mg.value_and_grad,
    "forward": forward,
    "forward over backward": lambda f: forward(mg.grad(f)),
    "backward over backward": mg.hessian,
    "backward over forward": lambda f: mg.grad(forward(f)),
    "forward over forward": lambda f: forward(forward(f)),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("f", PROGRAMS)
def test_a_loop_compiles_once_with_its_derivatives(f, transform):
    plain = TRANSFORMS[transform](f)
    fast = strict(plain)
    for p in POINTS[:2] if "over" in transform else POINTS:
        assert_same(fast(p), plain(p))
        assert is_rolled(fast)
    assert programs(fast) == 1


def test_a_gradient_through_a_loop_matches_finite_differences():
    value, gradient, p = strict(kalman), strict(mg.grad(kalman)), POINTS[0]
    steps = 1e-6 * np.eye(2)
    assert gradient(p) == pytest.approx([(value(p + h) - value(p - h)) / 2e-6 for h in steps], 1e-6)


def test_the_program_does_not_grow_with_the_count():
    def nodes(steps):
        (fast := strict(mg.grad(lambda p: pendulum(p, steps))))(POINTS[0])
        return fast.dispatcher.latest.nodes

    assert nodes(200_000) == nodes(500)


def test_a_tall_jacobian():
    def residuals(p):
        x, path = 1.0, []
        for _ in range(150):
            x = x + 0.1 * (p[0] * x - p[1] * x * x)
            path.append(x)
        return np.array(path) - 1

    assert is_rolled(check(mg.jacobian(residuals), *POINTS))


def test_a_count_that_is_an_argument():
    def power(x, n):
        result = 1.0
        for _ in range(n):
            result *= x
        return result

    def path(x, n):
        xs = [x]
        for i in range(2, n, 3):
            x = x / 2 + i
            xs.append(x)
        return xs

    counts = [(1.5, n) for n in (3, 0, 1, -2, 40, 700)]
    for f in power, mg.grad(power), path, lambda x, n: [(i, x * i) for i in range(n, 0, -1)]:
        check(f, *counts)


@pytest.mark.parametrize("kind", [list, tuple, np.array])
@pytest.mark.parametrize(
    "f",
    [
        lambda w, xs: sum(w * x * x for x in xs) / len(xs),
        lambda w, xs: sum(mg.tanh(w * (b - a)) for a, b in zip(xs, xs[1:])) + xs[-1],
        lambda w, xs: sum([w * x**i for i, x in enumerate(reversed(xs)) if x > 0.2]) + 0.0,
        lambda w, xs: mg.sum(mg.sin(w * xs[i]) for i in range(len(xs))),
    ],
)
def test_arguments_of_any_length(f, kind):
    rng = np.random.default_rng(0)
    for g in f, mg.grad(f):
        fast = strict(g)
        for n in 9, 10, 30, 11, 100, 12, 13:
            xs = kind(rng.random(n).tolist())
            assert_same(fast(0.7, xs), g(0.7, xs))
        assert (programs(fast), hits(fast)) == (2, 7)  # for the first length, and for any


def test_a_recurrent_network_on_text_of_many_lengths():
    def program(jit):
        rng = random.Random(0)
        letters, cell = mg.nn.Embedding(6, 3, seed=0), mg.nn.Layer(7, 4, activation="tanh", seed=1)
        head = mg.nn.Layer(4, 6, activation="linear", seed=2)
        optimizer = mg.optim.Adam([p for m in (letters, cell, head) for p in m.parameters()], 0.01)

        @jit
        def step(text):
            h, loss = [0.0] * 4, 0
            for letter, following in zip(text, text[1:]):
                h = cell(letters(letter) + h)
                loss += mg.losses.cross_entropy(head(h), following)
            loss /= len(text) - 1
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.data

        losses = [step([rng.randrange(6) for _ in range(rng.randint(2, 20))]) for _ in range(25)]
        assert not hasattr(step, "dispatcher") or (programs(step), hits(step)) == (1, 25)
        return losses, cell.weights

    check_program(program)


def test_a_loss_over_episodes_is_a_value_with_its_graph():
    def program(jit):
        rng, policy, seen = random.Random(0), mg.nn.MLP(2, [3, 2], seed=0), []

        @jit
        def loss(states, actions, returns):
            steps = zip(states, actions, returns)
            return sum(-mg.log_softmax(policy(s))[a] * g for s, a, g in steps)

        for n in 5, 9, 3, 30, 7:
            states = [(rng.random(), rng.random()) for _ in range(n)]
            total = loss(states, [rng.randrange(2) for _ in range(n)], [rng.random()] * n)
            total.backward()
            seen += [total, [p.grad for p in policy.parameters()], len(mg.trace(total)[0])]
        assert not hasattr(loss, "dispatcher") or (programs(loss), hits(loss)) == (2, 5)
        return seen

    check_program(program, ints_may_be_floats=True)


def test_a_length_that_keeps_coming_gets_a_program_of_its_own():
    w = [0.5, 1.5, 2.5]
    fast = strict(lambda indices: sum(w[i] for i in indices))
    assert [fast([0, 1, i % 3]) for i in range(300)] == [2.5, 3.5, 4.5] * 100
    assert not is_rolled(fast) and fast([2]) == 2.5 and is_rolled(fast)


def test_a_loop_that_the_plain_call_does_not_reach_gets_no_turns():
    def f(x):
        steps = 0
        if x > 0:
            while x != 1:  # which would never end for -1
                x, steps = (x / 2 if x % 2 == 0 else 3 * x + 1), steps + 1
        return steps

    check(f, 27.0, -1.0, 6.0, 0.0, 1.0)


def test_an_exception_in_any_turn_is_the_plain_one():
    def f(x):
        while x != 5:
            x = x + 1 + 0 * math.sqrt(10 - x)
        return x

    fast = strict(f)
    assert fast(1.0) == 5
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        fast(6.0)


def test_what_a_loop_with_no_turns_leaves_is_the_very_same():
    def halve(x, ys):
        while x > 1:
            x, ys = x / 2, [y / 2 for y in ys]
        return ys

    def last(x):
        while x > 1:
            x = half = x / 2
        return half

    fast, ys = strict(halve), [1.0, 2.0]
    assert fast(4.0, ys) == [0.25, 0.5] and fast(0.5, ys) is ys and programs(fast) == 1
    fast = strict(last)
    assert fast(3.0) == 0.75
    with pytest.raises(UnboundLocalError):
        fast(0.5)

    w = Value(2.0)

    def grow(x):
        total = 0.0
        while x > 1:
            x, total = x / 2, total + w
        return total

    check(grow, 4.0, 0.5, 3.0)


def filled_in(x):
    ys = [x] * 200
    for i in range(199):
        ys[i + 1] = ys[i] + 0.01 * math.sin(ys[i])
    return ys[-1]


def reading_back(x):
    ys = [x]
    for _ in range(200):
        ys.append(ys[-1] + 0.01 * math.sin(ys[0]))
    return ys


def now_and_then(x):
    kept = []
    for i in range(200):
        x = x + 0.01 * math.sin(x)
        if i % 50 == 0:
            kept.append(x)
    return kept


def with_text(x):
    state = "rising"
    for i in range(200):
        x = x + 0.01 * math.sin(x) * (1 if state == "rising" else -1)
        if i == 100:
            state = "falling"
    return x, state


@pytest.mark.parametrize("f", [filled_in, reading_back, now_and_then, with_text])
def test_a_loop_that_does_not_fit_is_unrolled(f):
    check(f, 0.5, 1.5)


def test_a_list_whose_length_is_needed_in_one_branch_keeps_its_real_length():
    def f(x, n):
        xs = [math.sin(x * i) for i in range(n)]
        return sum(xs) + (0.0 if x > 1 else max(xs)) + len(xs)

    check(f, (0.5, 3), (1.5, 5), (1.5, 2), most=3)


def test_lists_in_a_list_keep_their_real_lengths():
    def table(x, n):
        rows = []
        for i in range(n):
            rows.append([x * i + j for j in range(n)])
        return rows

    check(table, (0.5, 2), (0.5, 3), (1.5, 1), most=3)


def test_the_items_of_a_returned_list_may_differ_in_shape():
    def with_a_heading(x, n):
        rows = [(x, 2 * x)]
        for i in range(n):
            rows.append(x * i)
        return rows

    def triangle(x, n):
        rows, row = [], []
        for i in range(n):
            row = [*row, x * i]
            rows.append(row)
        return rows

    for f in with_a_heading, triangle:
        check(f, (0.5, 1), (0.5, 3), (1.5, 0), most=3)


def appends_what_it_changes(x, n):
    y, path = [x], []
    for _ in range(n):
        y[0] = math.sin(y[0])
        path.append(y)
    return sum(point[0] for point in path) + x


def appends_what_changes_later(x, n):
    row, rows = [x], []
    for _ in range(n):
        rows.append(row)
    row[0] = 2 * x
    return sum(each[0] for each in rows) + x


def carries_what_it_changes(x, n):
    y, previous, moved = [x], [0.0], 0.0
    for _ in range(n):
        y[0] = math.sin(y[0])
        moved, previous = moved + y[0] - previous[0], y
    return moved


def carries_what_changes_later(x, n):
    row, chosen = [x], [0.0]
    for _ in range(n):
        chosen = row
    row[0] = 2 * x
    return chosen[0]


def returns_its_list_early(x, n):
    path = []
    for i in range(n):
        path.append(x * i)
        if x * i > 1:
            return path
    return path


def joins_two_lists(x, n):
    a, b = [x * i for i in range(n + 1)], [x * i for i in range(n + 1)]
    return a == b, len(a + b)


def overflows(x, n):
    level, step = np.array([200], np.uint8), np.array([100], np.uint8)
    for _ in range(n):
        level = level + step
    return x * float(level[0])


@pytest.mark.parametrize(
    "f",
    [
        appends_what_it_changes, appends_what_changes_later, carries_what_it_changes,
        carries_what_changes_later, returns_its_list_early, joins_two_lists, overflows,
    ],
)  # fmt: skip
def test_what_a_first_call_with_no_turns_does_not_show(f):
    check(f, (0.5, 0), (0.6, 1), (0.7, 4), most=3)


def test_a_loop_sees_what_it_writes_to_the_list_that_it_runs_over():
    def fixed(x):
        xs, total = [0.01 * i for i in range(100)], 0.0
        for y in xs:
            total += 0.01 * math.sin(total + y)
            xs[-1] = total if x > 1 else 0.99  # the first call changes nothing
        return total

    def varying(x, n):
        xs, total = [math.sin(x * i) for i in range(n)], 0.0
        for i, y in enumerate(xs):
            total += i * y
            xs[-1] = total
        return total

    check(fixed, 0.5, 1.5)
    check(varying, (0.5, 4), (1.5, 6), most=2)


def test_a_short_loop_and_one_of_independent_turns_stay_unrolled():
    def squares(xs):
        total = 0.0
        for x in xs:
            total += math.sin(x) ** 2
        return total

    assert not is_rolled(check(squares, np.linspace(0, 1, 3000)))
    assert not is_rolled(check(lambda p: pendulum(p, 20), POINTS[0]))


def test_draws_in_a_loop_follow_the_plain_stream():
    def program(jit):
        rng = random.Random(0)

        @jit
        def walk(x):
            for _ in range(100):
                x = math.sin(x) + rng.gauss(0, 1)
            return x

        return [walk(1.0), walk(2.0), rng.random()]

    check_program(program)


def test_vmap_over_a_while():
    xs = np.linspace(1, 50, 40)
    assert_identical(mg.vmap(root)(xs), np.array([root(x) for x in xs]))
