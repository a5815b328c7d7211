"""When `jit` gives up, it names the cause and a fix. Here each fix is applied, and has to work."""

import linecache
import math
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from twice import assert_same, hits, strict

import micrograd_runst as mg
from micrograd_runst.compiler.runtime import budget
from micrograd_runst.compiler.trace.effort import Effort

FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
TABLE = np.arange(2e6).reshape(-1, 10)
GENERATOR = np.random.default_rng(0)
RATES = {}
WORDS = [f"word{i}" for i in range(200)]


class Point:
    def __init__(self, x):
        self.x = x


def catches(x):
    try:
        return x * RATES["tax"]
    except KeyError:
        return x


def asks_first(x):
    return x * RATES["tax"] if "tax" in RATES else x


def large(w):
    return np.tanh(TABLE @ w).sum()


def by_rows(w):
    return mg.vmap(lambda w, row: np.tanh(row @ w), in_axes=(None, 0))(w, TABLE).sum()


# What is refused and its arguments, the advice, and the function and arguments that follow it.
CASES = {
    "clock": (
        lambda x: x + 0 * time.time(),
        [2.0],
        "pass numbers in",
        lambda x, t: x + 0 * t,
        [2.0, 9.0],
    ),
    "text": (lambda x: f"{2 * x:.1f}", [2.0], "[Rr]eturn the number", lambda x: 2 * x, [2.0]),
    "real float": (
        lambda x: math.gamma(x),
        [2.5],
        "this library's functions",
        lambda x: mg.exp(mg.lgamma(x)),
        [2.5],
    ),
    "pandas": (
        lambda t: t.sum().sum(),
        [FRAME],
        "to_numpy",
        lambda t: t.sum().sum(),
        [FRAME.to_numpy()],
    ),
    "exception": (catches, [2.0], "`if`", asks_first, [2.0]),
    "object": (lambda x: Point(2 * x), [2.0], "[Rr]eturn", lambda x: {"x": 2 * x}, [2.0]),
    "order": (
        lambda a: 2 * a.ravel("K"),
        [np.eye(2)],
        '"C"',
        lambda a: 2 * a.ravel("C"),
        [np.eye(2)],
    ),
    "bits": (lambda n: n >> 1, [7], "//", lambda n: n // 2, [7]),
    "no seed": (
        lambda x: x + 0 * np.random.default_rng().random(),
        [2.0],
        "outside",
        lambda x: x + 0 * GENERATOR.random(),
        [2.0],
    ),
    "large table": (
        lambda: TABLE[3].sum(),
        [],
        "rows .* as arguments",
        lambda row: row.sum(),
        [TABLE[3]],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_function_that_follows_the_advice_compiles(case):
    refused, arguments, advice, fixed, new_arguments = CASES[case]
    with pytest.raises(mg.TraceError, match=advice):
        strict(refused)(*arguments)
    fast = strict(fixed)
    assert_same(fast(*new_arguments), fixed(*new_arguments))
    assert hits(fast) == 1


@pytest.mark.parametrize("transform", [mg.jit, mg.grad])
def test_large_arrays_are_sent_to_vmap(transform):
    w = np.full(10, 1e-8)
    with pytest.raises(RuntimeWarning, match=r"mg\.vmap\(f, in_axes=\(None, 0\)\)"):
        transform(large)(w)
    assert by_rows(w) == pytest.approx(large(w))


def test_text_that_keeps_changing_compiles_once_it_is_passed_as_a_number():
    weights = {word: float(i) for i, word in enumerate(WORDS)}
    by_text = mg.jit(lambda word, x: weights[word] * x)
    with pytest.warns(RuntimeWarning, match="numbers in the place of text"):
        expected = [by_text(word, 2.0) for word in WORDS]

    column = list(weights.values())
    by_number = mg.jit(lambda i, x: column[i] * x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [by_number(i, 2.0) for i in range(len(WORDS))] == expected
    assert hits(by_number) == len(WORDS)


def test_a_log_that_is_replaced_compiles_once_it_is_cleared_instead():
    state = {"log": []}

    def run(reset):
        step = mg.jit(lambda x: state["log"].append(2 * x))
        for _ in range(100):
            reset()
            step(1.0)
            assert state["log"] == [2.0]
        return hits(step)

    with pytest.warns(RuntimeWarning, match=r"\.clear\(\)"):
        run(lambda: state.update(log=[]))
    assert run(lambda: state["log"].clear()) == 100


def test_a_large_argument_of_a_small_function_compiles_once_only_its_row_is_passed():
    rows = [[float(i), 1.0] for i in range(5000)]
    with pytest.warns(RuntimeWarning, match="only the rows"):
        assert mg.jit(lambda rows, i: 2 * sum(rows[i]))(rows, 3) == 8
    fast = mg.jit(lambda row: 2 * sum(row))
    assert fast(rows[3]) == 8 and hits(fast) == 1


def test_a_jit_inside_a_loop_stops_compiling_and_says_to_move_it():
    def made():
        return mg.jit(mg.grad(lambda x: x**3))

    functions = []
    with pytest.warns(RuntimeWarning, match="once, outside the loop") as seen:
        for x in range(60):
            functions.append(made())
            assert functions[-1](float(x)) == 3 * x * x
    assert len(seen) == 1
    assert 1 <= sum(map(hits, functions)) <= 12

    fast = made()  # one that is called often still compiles
    assert [fast(2.0) for _ in range(10_000)] == [12.0] * 10_000
    assert hits(fast) > 1000


def test_a_sweep_whose_steps_are_used_compiles_each_of_them():
    for seed in range(15):
        model = mg.nn.MLP(2, [8, 1], seed=seed)
        error = mg.jit(lambda x, model=model: (model([x, 1.0]) ** 2).data)
        assert all(error(0.1 * i) >= 0 for i in range(600))
        assert hits(error) == 600


def test_different_functions_at_one_line_each_get_their_first_compile():
    for power in range(2, 20):
        fast = mg.jit(mg.grad(eval(f"lambda x: x**{power}")))
        assert fast(1.0) == power
        assert hits(fast) == 1


def test_a_whole_training_loop_runs_plainly_until_jit_is_moved_to_its_step():
    w = mg.Value(0.0)

    def step():
        w.grad = 0
        ((w - 3) ** 2).backward()
        w.data -= 0.001 * w.grad

    def train(step):
        for _ in range(20_000):
            step()
        return w.data

    whole = mg.jit(train)
    with pytest.warns(RuntimeWarning, match="put `jit` on the loop's body") as seen:
        assert whole(step) == pytest.approx(3)
    assert "backward()" in linecache.getline(seen[0].filename, seen[0].lineno)
    assert hits(whole) == 0

    fast = mg.jit(step)
    assert train(fast) == pytest.approx(3)
    assert hits(fast) == 20_000


def test_a_long_unrolled_loop_is_compiled_once_it_has_been_called_often(monkeypatch):
    monkeypatch.setattr(budget, "LIMITS", Effort(unrolled=200))

    def path(x):
        xs = [mg.Value(x)] * 200
        for i in range(199):
            xs[i + 1] = xs[i].tanh() + 0.1
        return xs[-1].data

    fast = mg.jit(path)
    with pytest.warns(RuntimeWarning, match=r"write to `ys\[i\]`"):
        assert_same([fast(0.1 * i) for i in range(40)], [path(0.1 * i) for i in range(40)])
    assert 10 < hits(fast) < 30


def test_a_later_and_much_larger_trace_is_not_paid_for():
    def primes(n):
        is_prime = [True] * n
        for i in range(2, int(n**0.5) + 1):
            for j in range(i * i, n, i):
                is_prime[j] = False
        return sum(is_prime[2:])

    fast = mg.jit(primes)
    assert [fast(100), fast(300_000)] == [25, 25_997]
    assert hits(fast) == 1


def test_a_long_recursion_is_given_up_early():
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    with pytest.warns(RuntimeWarning, match="for each outcome"):
        assert mg.jit(fibonacci)(25) == 75_025


def test_a_search_of_long_lists_goes_back_to_plain_python():
    def search(items, x):
        low, high = 0, len(items)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if items[middle] < x else (low, middle)
        return low

    fast, items = mg.jit(search), []
    with pytest.warns(RuntimeWarning, match="only the rows that it needs"):
        for i in range(4000):
            items.append(float(i))
            assert fast(items, i / 2) == math.ceil(i / 2)
    assert hits(fast) < 2000


def test_a_small_function_that_uses_np_random_compiles_with_a_generator():
    with pytest.warns(RuntimeWarning, match="default_rng"):
        mg.jit(lambda x: x + np.random.normal())(1.0)
    fast = mg.jit(lambda x: x + GENERATOR.normal())
    fast(1.0)
    assert hits(fast) == 1


def test_arithmetic_on_large_arrays_is_left_to_numpy():
    def smooth(a):
        for _ in range(3):
            a = np.tanh(a + np.roll(a, 1, 0))
        return a

    grid = np.linspace(0, 1, 40_000).reshape(200, 200)
    with pytest.warns(RuntimeWarning, match="NumPy is fast at"):
        assert np.array_equal(mg.jit(smooth)(grid), smooth(grid))
    assert_same(mg.vmap(smooth)(grid[:, :4]), [smooth(row) for row in grid[:, :4]])


def test_a_new_object_on_each_call_is_named_even_if_the_old_ones_are_freed():
    fast = mg.jit(lambda point: 2 * point.x)
    with pytest.warns(RuntimeWarning, match="a new Point on each call"):
        assert [fast(Point(x)) for x in range(100)] == list(range(0, 200, 2))


def test_the_line_that_needs_a_length_is_named():
    def median(xs):
        doubled = [2 * x for x in xs]
        return np.array(doubled)[len(xs) // 2]

    fast = mg.jit(median)
    with pytest.warns(RuntimeWarning, match="needs the length") as seen:
        assert [fast([1.0] * n) for n in range(1, 60)] == [2] * 59
    assert "np.array" in linecache.getline(seen[0].filename, seen[0].lineno)
