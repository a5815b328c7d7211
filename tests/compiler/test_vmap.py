import math
import random

import numpy as np
import pytest
from twice import assert_same, programs, strict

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
    ],
)
def test_mistakes(axes, arguments, message):
    with pytest.raises(ValueError, match=message):
        mg.vmap(loss, axes)(*arguments)
