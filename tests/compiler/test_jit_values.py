"""Training steps: Values outside the function, their gradients, and branches."""

import math
import warnings

import numpy as np
import pytest
from twice import check, strict

import micrograd_runst as mg
from micrograd_runst import Value, optim
from micrograd_runst.nn import MLP

XS, YS = [[0.1, 0.5], [-0.3, 0.8], [0.9, -0.2], [0.4, 0.4]], [1.0, -1.0, 0.5, 0.0]


def training_step(model, optimizer):
    def step(xs, ys, lr):
        loss = sum((model(x) - y) ** 2 for x, y in zip(xs, ys))
        model.zero_grad()
        loss.backward()
        if optimizer:
            optimizer.step()
        else:
            for p in model.parameters():
                p.data -= lr * p.grad
        return loss.data

    return step


@pytest.mark.parametrize("make", [lambda _: None, optim.Adam, lambda p: optim.SGD(p, 0.01, 0.9)])
def test_a_training_step_is_never_stale(make):
    def run(compile):
        model = MLP(2, [9, 8, 1], activation="tanh", seed=0)
        optimizer = make(model.parameters())
        step = compile(training_step(model, optimizer))
        seen = []
        for i in range(6):
            if i == 2:
                model.parameters()[3].data = 0.25
            if i == 3 and optimizer:
                optimizer.lr, optimizer.weight_decay = 0.002, 0.1
            if i == 4:
                model.layers[0].neurons[1].w[0] = Value(0.5)
            seen.append(step(XS, YS, 0.01 / (i + 1)))
            seen += [number for p in model.parameters() for number in (p.data, p.grad)]
        return seen

    np.testing.assert_allclose(run(strict), run(lambda f: f), atol=1e-10)


def test_new_numbers_and_rates_do_not_compile_again():
    model = MLP(2, [3, 1], seed=0)
    optimizer = optim.Adam(model.parameters())
    step = mg.jit(training_step(model, optimizer))
    step(XS, YS, 0.1)
    optimizer.lr = 0.5
    step(XS[::-1], YS, 1.5)
    assert step.dispatcher.budget.compiles == 1


def test_gradients_accumulate_between_calls_and_flow_into_earlier_graphs():
    a = Value(3.0)
    square = a * a
    step = mg.jit(lambda x: (square * x).backward())
    step(1.0)
    step(2.0)
    assert (a.grad, square.grad) == (18, 2)


def test_users_own_ops():
    cube = mg.define_op("cube", lambda x: x * x * x, lambda x, _: 3 * x * x)

    def halve(v):
        out = Value(v.data / 2, (v,), "halve")
        out._backward = lambda: setattr(v, "grad", v.grad + out.grad / 2)
        return out

    def slope(x):
        x = Value(x)
        Value(5 * (y := halve(cube(x))).data, (y,), (5,)).backward()
        return x.grad

    assert mg.jit(slope)(2) == 30


def test_a_branch_not_taken_adds_nothing_but_a_real_nan_shows():
    def f(x):
        inner = mg.where(x > 4, mg.log(x - 4), mg.sqrt(x))
        return mg.where(x > 0, inner, x)

    slope, curvature = mg.jit(mg.grad(f)), mg.jit(mg.grad(mg.grad(f)))
    assert [slope(x) for x in (-1, 1, 6)] == [1, 0.5, 0.5]
    assert [curvature(x) for x in (-1, 1, 6)] == [0, -0.25, -0.25]
    with pytest.warns(RuntimeWarning, match="is nan"):  # as the plain call does
        assert math.isnan(mg.jit(mg.grad(lambda x: f(x) + 0 * mg.sqrt(x)))(-1))


def test_take_looks_up_numbers_and_rows_and_sends_gradients_back():
    table = [[Value(float(10 * i + j)) for j in range(3)] for i in range(4)]

    @mg.jit
    def step(indices):
        total = sum(mg.take([1, 2, 3, 4], i) * sum(mg.take(table, i)) for i in indices)
        total.backward()
        return total

    assert step([1, -1, 1]).data == 2 * 2 * 33 + 4 * 93
    for bad in 4, -5, 0.5, math.nan, math.inf, 1e300:
        with pytest.raises(IndexError, match="from -4 to 3"):
            step([0, bad, 0])
    assert [row[0].grad for row in table] == [0, 4, 0, 4]


def test_nested_branches_may_be_chosen_by_plain_numbers():
    def f(x, outer, inner):
        return mg.where(outer, mg.where(inner, x * x, 3 * x), -x)

    slope = mg.jit(mg.grad(f))
    assert [slope(2.0, *flags) for flags in [(1, 2), (5, 0), (0, 1)]] == [4, 3, -1]


def test_no_nan_leaks_from_a_branch_not_taken_when_the_arguments_are_arrays():
    def bent(v):
        return mg.where(v > 0.02, mg.sqrt(v + 0.1), v * 3)

    def curvature(x, p):
        return mg.hessian(lambda x: mg.tanh(bent(x[0] * p[0]) * x[1]))(x)

    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(curvature, *[(np.array([x, 1.0]), np.ones(1)) for x in (0.3, -0.2)])
