"""What a branch or a loop changes without a plain assignment still shows as in the plain call.

The rehearsal is switched off, as it is for long loops, so that it cannot hide a mistake.
"""

import collections
import functools
import itertools
import math
import random

import numpy as np
import pytest
from twice import assert_identical, check, hits, strict

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.compiler.trace import rehearsal

COUNTS = [(3, 1.5), (5, -1.5), (0, 0.5), (1, 2.5), (9, -0.5)]
MATRIX = np.array([[2.0, 1.0], [1.0, 3.0]])


@pytest.fixture(autouse=True)
def no_rehearsal(monkeypatch):
    monkeypatch.setattr(rehearsal, "MOST_REHEARSED", -1)


# These write to an object that the turn itself has made, and must still compile only once.


def power_iteration(n, x):
    v = np.array([x, 1.0])
    for _ in range(n):
        v = MATRIX @ v
        v /= np.linalg.norm(v)
    return v * 1


def heat(n, x):
    u = x * np.arange(5.0)
    for _ in range(n):
        u = u + 0.1 * (np.roll(u, 1) - 2 * u + np.roll(u, -1))
        u[0] = 0
    return u * 1


def bounce(n, x):
    state = np.array([x, 0.0])
    for _ in range(n):
        state = state + np.array([state[1], -0.4])
        if state[0] < 0:
            state[1] = abs(state[1])
    return state * 1


def copied_rows(n, x):
    grid = [[x, 1.0], [0.0, 0.0]]
    for _ in range(n):
        new = [row[:] for row in grid]
        new[1][1] = 0.5 * grid[1][1] + grid[0][0]
        grid = new
    return grid[1][1]


def without_a_graph(n, x):
    best = Value(x)
    with mg.no_grad():
        for _ in range(n):
            best = max(best, (best * x).tanh())
    return best.data


def averaged(n, x):
    ys = [x]
    for _ in range(n):
        ys.append(math.sin(ys[-1]) + x)
    return np.mean(ys), np.sum(ys)


@pytest.mark.parametrize(
    "f", [power_iteration, heat, bounce, copied_rows, without_a_graph, averaged]
)
def test_one_program_serves_every_count(f):
    check(f, *COUNTS)


def seeded_walk(n, x):
    rng, path = np.random.default_rng(0), []
    for _ in range(n):
        x += rng.normal()
        path.append(x)
    return path


def seeded_in_a_branch(n, x):
    rng, items = random.Random(0), [x, 1.0, 2.0, 3.0]
    if x > 0:
        random.Random(1).shuffle(items)
    if n > 2:
        items[0] = rng.random()
    return items, rng.random()


def pascals_row(n, x):
    row = [x]
    for _ in range(n):
        row.append(0.0)
        for j in range(len(row) - 1, 0, -1):
            row[j] += row[j - 1]
    return row


def zipped_while_it_grows(n, x):
    totals = [x]
    for i, before in zip(range(n), totals):
        totals.append(before + i)
    return totals


def appended_in_one_side(n, x):
    rows, row = [], np.array([x, 1.0])
    if x < 0:
        for _ in range(n):
            rows.append(row)
    return len(rows)


def ints_or_floats(n, x):
    return np.array([0, 0]) if x > 0 else np.array([x, n])


def single_or_double(n, x):
    return np.zeros(2, np.float32) if x > 0 else np.array([x / 7, x])


def ints_at_the_start(n, x):
    y = np.array([1, 0])
    for _ in range(n):
        step = np.zeros_like(y)
        step[0] = x
        y = y + 0.5 * step
    return y


def written_through_another_name(n, x):
    state, alias = [x, 1.0], [0.0, 0.0]
    for _ in range(n):
        alias = state
        alias[0] += 1
    return alias[0]


def changed_after_it_was_appended(n, x):
    w, seen = Value(x), []
    for _ in range(n):
        w.data *= 0.9
        seen.append(w)
    w.data += 7
    return [y.data for y in seen]


def rest_of_an_iterator(n, x):
    items = iter([x, -x, x - n, 1.0])
    return any(y > 0 for y in items), list(items)


def iterator_in_a_list(n, x):
    streams, ys = [itertools.count()], []
    for _ in range(n):
        ys.append(x * sum(itertools.islice(streams[0], 2)))
    return ys, next(streams[0])


def own_generator(n, x):
    def squares():
        yield from (i * i for i in range(50))

    holder = {"squares": squares()}
    if x > 0:
        first, second = itertools.islice(holder["squares"], 2)
        x += first + second
    return x, next(holder["squares"])


def through_flat(n, x):
    array = np.array([x, 1.0])
    if x > 0:
        array.flat[0] = 7.0
    return array


def missing_key(n, x):
    table = collections.defaultdict(float)
    if x > 0:
        x += table["a"]
    return len(table)


class Square:
    @functools.cached_property
    def area(self):
        return self.side**2


def cached_in_one_side(n, x):
    square = Square()
    square.side = x
    if x > 0:
        x = square.area
    square.side = 5.0
    return square.area


def ints_have_no_minus_zero(n, x):
    return math.atan2(-n, -1), np.arctan2(-n, -1), math.copysign(1, round(x))


def rows_swapped(n, x):
    rows, k = x * np.eye(3), n % 3
    rows[[0, k]] = rows[[k, 0]]
    return rows


def row_at_a_computed_index(n, x):
    centres = x * np.ones((3, 2))
    centres[n % 3] = np.array([x, 7.0])
    return centres


def into_a_buffer(n, x):
    u, buffer = np.array([x, 1.0]), x * np.zeros(2)
    for _ in range(n):
        if u[0] > 0:
            np.multiply(u, -0.7, out=buffer)
        u = u + buffer
    return u


def through_vars(n, x):
    square = Square()
    square.side = x
    if x > 0:
        vars(square)["side"] = 3.0
    else:
        square.side = 4.0
    return square.side


def groups_in_one_side(n, x):
    return [x * sum(g) if x > 0 else x * len(list(g)) for _, g in itertools.groupby([1, 1, 2])]


def chained_in_one_side(n, x):
    items = itertools.chain.from_iterable([[x, 1.0], [2.0]])
    return sum(items) if x > 0 else 0.0, list(items)


def zip_made_before_the_loop(n, x):
    ys = [x * i for i in range(n)]
    pairs, total = zip(ys, ys[1:]), 0.0  # noqa: RUF007
    for _ in range(n):
        for a, b in pairs:
            total += a * b
    return total


def counted_masks(n, x):
    a = np.array([x, float(n)])
    return np.mean([a > 0, a > 1], axis=0)


def copies_and_views(n, x):
    a = x * np.ones((2, 2))
    np.ascontiguousarray(a[:, 0])[0] = 5.0
    np.asarray(a)[1, 1] = 6.0
    return np.block([[a, a], [a, -a]])


@pytest.mark.parametrize(
    "f",
    [
        row_at_a_computed_index, into_a_buffer, through_vars, groups_in_one_side,
        chained_in_one_side, counted_masks, copies_and_views,
        seeded_walk, seeded_in_a_branch, pascals_row, zipped_while_it_grows, appended_in_one_side,
        ints_or_floats, single_or_double, ints_at_the_start, written_through_another_name,
        changed_after_it_was_appended, rest_of_an_iterator, iterator_in_a_list, own_generator,
        through_flat, missing_key, cached_in_one_side, ints_have_no_minus_zero, rows_swapped,
    ],
)  # fmt: skip
def test_each_call_is_compiled_and_right(f):
    check(f, *COUNTS, most=len(COUNTS))


def last_two(n, x):
    previous = y = x
    for _ in range(n):
        previous, y = y, mg.tanh(y * x)
    return previous, y


def one_of_two_sums(n, x):
    total = x * x
    first, second = total + x, total + 3 * x
    if n > 2:  # noqa: SIM108
        total = first
    else:
        total = second
    return first, total


def chosen_without_a_graph(n, x):
    y = x * x
    with mg.no_grad():
        best = [x, y][n % 2] if n > 2 else y * 2
    return y * 1, best * 3


@pytest.mark.parametrize("f", [last_two, one_of_two_sums, chosen_without_a_graph])
def test_results_keep_their_links_to_each_other(f):
    def gradients(f, n, number):
        first, second = f(n, x := Value(number))
        second.backward()
        return first is second, [float(y.grad) for y in (x, first, second)]

    fast = strict(f)
    for n, number in COUNTS:
        assert_identical(gradients(fast, n, number), gradients(f, n, number))
    assert hits(fast) == len(COUNTS)


def test_a_large_int_that_could_be_a_float_keeps_its_last_digit():
    def f(n, p):
        for _ in range(n):
            p = p * 3 if p > 0 else p / 2
        return p % 10

    fast = strict(f)
    assert [fast(5, 1), fast(45, 1)] == [3**5 % 10, 3**45 % 10]


def test_a_computed_number_of_draws_follows_the_plain_stream():
    rng, same_rng = np.random.default_rng(0), np.random.default_rng(0)
    fast = strict(lambda n, x: x * rng.standard_normal((n, 2)))
    for n in 2, 3, 2:
        assert_identical(fast(n, 0.5), 0.5 * same_rng.standard_normal((n, 2)))
    assert hits(fast) == 3


def test_a_zip_that_is_used_twice_runs_plainly():
    with pytest.warns(RuntimeWarning, match="used twice"):
        assert mg.jit(zip_made_before_the_loop)(4, 1.0) == zip_made_before_the_loop(4, 1.0)


def test_bools_that_may_be_numpys_add_up_as_the_plain_ones_do():
    def level(x):
        size = max(np.sin(x), 0.6)
        return float((size > 0.05) + (size > 0.5))

    fast = strict(level)
    assert [fast(0.3), fast(1.5)] == [level(0.3), level(1.5)] == [2, 1]
