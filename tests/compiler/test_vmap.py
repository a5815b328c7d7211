import math
import random
from collections import defaultdict, namedtuple
from fractions import Fraction

import numpy as np
import pytest
from twice import assert_same, flat, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value

X = np.random.default_rng(0).normal(size=(70, 3))
W = np.array([0.5, -1.0, 2.0])


def loss(w, x):
    return mg.tanh(w @ x) if x[0] > 0 else (w @ x) ** 2


def slopes(w, x):
    return np.where(x[:, :1] > 0, 1 - np.tanh(x @ w)[:, None] ** 2, 2 * (x @ w)[:, None]) * x


def test_one_trace_serves_any_number_of_rows():
    f = mg.vmap(mg.grad(loss), in_axes=(None, 0))
    for rows in X, X[:1], np.tile(X, (300, 1)):
        np.testing.assert_allclose(
            f(W * len(rows) ** -0.1, rows), slopes(W * len(rows) ** -0.1, rows), atol=1e-12
        )
    assert f.each.row_dispatcher.budget.hits == 3 and programs(f.each) == 0
    assert sum(map(len, f.each.row_dispatcher.variants.values())) == 1


def test_it_combines_with_grad_and_jit_in_any_order():
    def total(w, rows):
        return mg.vmap(loss, (None, 0))(w, rows).sum()

    for f in (
        mg.grad(total),
        strict(mg.grad(total)),
        mg.grad(strict(total)),
        lambda w, rows: strict(mg.vmap(mg.grad(loss), (None, 0)))(w, rows).sum(axis=0),
        lambda w, rows: mg.vmap(strict(mg.grad(loss)), (None, 0))(w, rows).sum(axis=0),
        strict(lambda w, rows: mg.vmap(lambda x: mg.grad(loss)(w, x))(rows).sum(axis=0)),
    ):
        for w in W, -W:
            assert_same(f(w, X), slopes(w, X).sum(axis=0))


def test_axes_containers_and_results():
    outer = mg.vmap(mg.vmap(lambda a, b: a * b, (None, 0)), (0, None))
    np.testing.assert_allclose(outer(X[:, 0], W), np.outer(X[:, 0], W))
    np.testing.assert_allclose(mg.vmap(np.sum, in_axes=1)(X), X.sum(axis=0))
    f = mg.vmap(
        lambda p, n: {"a": (p["x"] * p["k"], n + 1), "b": [n > 1, 2.0]}, ({"x": 0, "k": None}, 0)
    )
    found = f({"x": [1.0, 2.0], "k": 3.0}, [1, 2])
    assert_same(found, [[3, 6], [2, 3], [[0, 2], [1, 2]]])
    assert found["a"][1].dtype.kind == "i"
    assert mg.vmap(lambda row: len(2 * row))([[1.0, 2.0]]).tolist() == [4]
    assert mg.vmap(sum)([[1.0], [1.0, 2.0]]).tolist() == [1, 3]
    assert mg.vmap(lambda x, flag: x if flag else -x)([1.0, 2.0], flag=[True, False]).tolist() == [
        1,
        -2,
    ]


def test_rows_that_take_other_paths_raise_or_draw():
    def halvings(x):
        count = 0.0
        while x > 1:
            x, count = x / 2, count + 1
        return count

    assert mg.vmap(halvings)([0.5, 3.0, 9.0, 3.5]).tolist() == [0, 2, 4, 2]
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        mg.vmap(math.sqrt)([1.0, -1.0])
    rng, same = random.Random(0), random.Random(0)
    assert_same(mg.vmap(lambda x: x + rng.random())(W), [x + same.random() for x in W])


def test_weights_keep_their_gradients():
    w = Value(2.0)
    mg.vmap(lambda x: w * x)(W).sum().backward()
    assert w.grad == W.sum()


@pytest.mark.parametrize(
    ("axes", "arguments", "message"),
    [
        (0, (W, X), "same number of rows"),
        (0, (2.0, X), "None in in_axes"),
        ((0,), (X, X), "one for each"),
        (2, (X, X), "along axis 2"),
    ],
)
def test_mistakes(axes, arguments, message):
    with pytest.raises(ValueError, match=message):
        mg.vmap(loss, axes)(*arguments)


def halved(x):
    """Its paths cannot be merged, so that the rows of other counts need calls of their own."""
    count = 0
    while x > 1:
        x, count = x / 2, count + 1
    return count


Point = namedtuple("Point", "x n")
PATHS = [1.0, 2.0, 4.0, 0.5]


@pytest.mark.parametrize(
    ("f", "rows"),
    [
        (lambda x: "positive" if x > 0 else "negative", [1.0, -2.0, 3.0]),
        (lambda x: x if x < 0 else None, [1.0, -2.0, 3.0]),
        (lambda x: x if x > 0 else None, [1.0, -2.0, 3.0]),
        (lambda x: x if x > 0 else "none", [1.0, -2.0, 3.0]),
        (lambda x: W[halved(x)], PATHS),
        (lambda x: np.eye(3)[halved(x)], PATHS),
        (lambda x: [halved(x), 1], PATHS),
        (lambda x: Value(halved(x)), PATHS),
        (lambda x: halved(x) or False, PATHS),
        (lambda x: [1, 2.5, 3][halved(x)], PATHS),
        (lambda x: Fraction(1, 1 + halved(x)), PATHS),
        (lambda x: 2**60 + 1 + halved(x), PATHS),
        (lambda x: float(isinstance(x, int)), [1, 2.5, True, 3.5] * 20),
        (lambda n: n % 7, [3, 10**400]),
        (lambda row: 2 * row, list(X[:3])),
        (lambda row: isinstance(row, tuple), [(1.0, 2), (3.0, 4)]),
        (lambda p: p.x * W[p.n], [Point(0.5, 1), Point(2.0, 2)]),
        (lambda p: p[0] @ p[2] - p[1], [(x, x[0].item(), x**2) for x in X]),
        (lambda d: d["a"] - d["b"], [{"a": 1.0, "b": 2.0}, {"b": 3.0, "a": 5.0}]),
        (lambda flag: -flag + flag + flag, [True, False] * 20),
        (lambda word: len(word), ["a", "bb", "a"]),
        (sum, [[1.0, 2.0], [3.0], [4.0]] * 20),
        (lambda row: row.sum(), np.ma.array([[1.0, 2.0], [3.0, 4.0]], mask=[[0, 0], [0, 1]])),
    ],
)
@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_each_row_gets_what_the_plain_function_gives_it(f, rows):
    expected = flat([f(row) for row in rows])
    assert flat(mg.vmap(f)(rows).tolist()) == [
        pytest.approx(x) if isinstance(x, float) else x for x in expected
    ]


def test_whole_numbers_stay_exact():
    assert mg.vmap(lambda n: n * n + 1)([1, 2**30 + 1]).tolist() == [2, (2**30 + 1) ** 2 + 1]


def test_the_parts_of_results_are_matched_by_key_and_by_position():
    def by_key(x):
        return {"b": 1.0, "a": x} if halved(x) else {"a": x, "b": 0.0}

    found = mg.vmap(by_key)(PATHS)
    assert list(found) == ["a", "b"]
    assert found["a"].tolist() == PATHS and found["b"].tolist() == [0, 1, 1, 0]
    for shift in 0.0, Value(0.0):  # side by side, and row by row
        vector, number = mg.vmap(lambda x, s: [W * (x + s), halved(x)], (0, None))(PATHS, shift)
        assert_same([vector, number], [np.outer(PATHS, W), [0, 1, 2, 0]])
    with pytest.raises(ValueError, match="different forms"):
        mg.vmap(lambda x: (x,) * (1 + halved(x)))(PATHS)
    with pytest.raises(ValueError, match="different shapes"):
        mg.vmap(lambda x: [x] * (1 + halved(x)))(PATHS)


@pytest.mark.parametrize("where", ["closure", "argument", "Value"])
@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_what_a_rare_row_changes_is_changed_once_and_seen_by_later_rows(where):
    def run(vmap):
        log, given, total = [], defaultdict(list, log=[]), Value(0.0)

        def f(x, given):
            if halved(x):
                if where == "Value":
                    total.data += x
                else:
                    (log if where == "closure" else given["log"]).append(x)
            return x + len(log) + len(given["log"]) + total.data

        return vmap(f, (0, None))(PATHS, given), log, given, total

    assert_same(run(mg.vmap), run(lambda f, _: lambda xs, given: [f(x, given) for x in xs]))


def test_in_axes_may_go_into_a_list():
    found = mg.vmap(lambda p: p[0] @ p[1], [[None, -1]])([W, X.T])
    np.testing.assert_allclose(found, X @ W)


def test_rows_with_a_while_share_one_program():
    rows, f = np.random.default_rng(0).uniform(0, 8, 20_000), mg.vmap(lambda x: x * halved(x))
    for xs in rows, rows[::-1].tolist():
        np.testing.assert_allclose(f(xs), [x * halved(x) for x in xs])
    assert programs(f.each) <= 2  # for NumPy's floats, and for Python's


def test_single_precision_rows_give_single_precision_results():
    assert mg.vmap(lambda x: x * x)(np.ones(20, np.float32)).dtype == np.float32
