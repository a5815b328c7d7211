"""The rule: `grad` differentiates the very function that runs on plain numbers."""

import copy
import gc
import math
import pickle
from collections import OrderedDict, namedtuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize

import micrograd_runst as mg
from micrograd_runst import Value, grad, value_and_grad
from micrograd_runst.core.nodes import all_nodes, data_of
from micrograd_runst.engine import operands

# A random function is a list of steps, each on two earlier results and a weight from outside.
# Ties are made from one result, so that they hold on both sides of a finite difference.
SCALAR_STYLE = [
    lambda a, b, w: a * b - a,
    lambda a, b, w: a / (1 + b**2),
    lambda a, b, w: w * a + b,
    lambda a, b, w: mg.tanh(a + w) * b,
    lambda a, b, w: mg.hypot(a, 1) + mg.atan2(b, 2),
    lambda a, b, w: mg.logaddexp(a, b * w),
    lambda a, b, w: a if a > b else mg.sin(b),
    lambda a, b, w: max(a, b) + abs(b),
    lambda a, b, w: mg.where(mg.relu(a) == 0, b, 2 * a),
    lambda a, b, w: a if round(b) != 1 else -a,
    lambda a, b, w: a if math.floor(b) == 0 else 3 * a,
    lambda a, b, w: a % 0.7 + b // 0.9,
    lambda a, b, w: copy.copy(a) * copy.deepcopy([b])[0],
    lambda a, b, w: mg.softmax([a, b, w])[0],
]
ARRAY_STYLE = [
    lambda a, b, w: 2 * a + b**2 / 4,
    lambda a, b, w: w * a - b[::-1],
    lambda a, b, w: np.tanh(a @ b.T + w) @ a,
    lambda a, b, w: np.where(a > b, np.sin(a), 1.0),
    lambda a, b, w: np.where(np.maximum(a, 0) == 0, b, 2 * a),
    lambda a, b, w: np.clip(a, -0.7, 0.9) * np.sign(b),
    lambda a, b, w: a / (1 + np.linalg.norm(b, axis=1, keepdims=True)),
    lambda a, b, w: np.arctan2(a, 2) - b.mean(0) + a.max(),
    lambda a, b, w: np.einsum("ij,kj->ij", a, np.cos(b)),
    lambda a, b, w: np.arcsinh(np.concatenate([a[:, 1:], [[1.0], [0.0]]], axis=1)) * b,
    lambda a, b, w: np.floor(a) + np.logaddexp(a, b),
]


def programs(steps):
    back = st.integers(1, 3)
    return st.lists(st.tuples(st.sampled_from(steps), back, back), min_size=1, max_size=5)


def run(program, results, w):
    results = list(results)
    for step, i, j in program:
        results.append(step(results[-i], results[-j], w))
    return results[-1]


def scalar_style(program):
    def f(x, w):
        factor = 2 if x[0] * 1 == x[0] else 3  # two of its own numbers, which are equal
        return factor * run(program, x, w)

    return f, (3,), np.ndarray.tolist


def array_style(program):
    def f(x, w):
        return np.sum(run(program, [x, 1 - x, x * (x == x + 0)], w) * [1, -2, 3])

    return f, (2, 3), np.array


def differences(f, x, step):
    slopes = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        move = np.zeros(x.shape)
        move[place] = step
        slopes[place] = (f(x + move) - f(x - move)) / (2 * step)
    return slopes


@given(
    programs(SCALAR_STYLE).map(scalar_style) | programs(ARRAY_STYLE).map(array_style),
    st.integers(0, 10**6),
    st.sampled_from([float, Value]),
)
def test_the_value_is_the_plain_functions_and_so_is_the_gradient(function, seed, kind):
    f, shape, container = function
    x, w = np.random.default_rng(seed).uniform(-2, 2, shape), kind(0.8)
    value, gradient = value_and_grad(lambda x: f(x, w))(container(x))
    assert data_of(value) == pytest.approx(data_of(f(container(x), w)), rel=1e-12, abs=1e-12)

    expected, rougher = (differences(lambda x: f(container(x), 0.8), x, h) for h in (1e-6, 1e-5))
    assume(np.allclose(expected, rougher, atol=1e-5))  # not at a kink
    assert np.vectorize(data_of)(gradient) == pytest.approx(expected, rel=1e-5, abs=1e-6)

    if kind is Value:  # the gradient has a gradient for the weight
        (gradient.sum() + 0 * w).backward()
        of_weight = differences(lambda w: grad(f)(container(x), w).sum(), np.array(0.8), 1e-6)
        assert w.grad == pytest.approx(of_weight, rel=1e-5, abs=1e-6)


def test_a_derivative_keeps_its_link_to_outside_values():
    w = Value(3.0)
    ((w - grad(lambda x: w * x * x)(2.0)) ** 2).backward()
    assert w.grad == 54

    def slope_for(weight, derivative):
        weight.grad = 0
        derivative.backward()
        return weight.grad

    inner, row = Value(30.0) * 0.1, (Value(1.0), Value(2.0))
    assert slope_for(inner, grad(lambda x: inner * x)(2.0)) == 1
    assert slope_for(w, grad(lambda x, w: w * x * x)(2.0, w)) == 4
    assert slope_for(w, mg.hessian(lambda x: w * x**3)(2.0)) == 12
    assert slope_for(w, mg.jacobian(lambda v: [w * v[0], v[1]])([1.0, 2.0]).sum()) == 1
    assert slope_for(w, value_and_grad(lambda x: w)(2.0)[0]) == 1
    assert slope_for(w, grad(lambda x: (x, {"a": w * x}), has_aux=True)(2.0)[1]["a"]) == 2
    derivative = grad(lambda x: mg.sum(row) * x)(2.0)  # nothing but the tuple holds these
    assert slope_for(row[0], derivative) == 1
    made = []
    grad(lambda x: made.append(Value(1.0)) or x)(2.0)  # from now on, it is an outside Value
    assert slope_for(made[0], grad(lambda x: made[0] * x * x)(2.0)) == 4


def test_what_depends_on_no_outside_value_is_a_number():
    w = Value(3.0)
    with mg.no_grad():
        assert repr(value_and_grad(lambda x: w * x)(2.0)) == "(6.0, 3.0)"
    assert repr(grad(lambda x: (x * x + w) / 2)(2.0)) == "2.0"
    for f in (
        lambda x: w.detach() * x,
        lambda x: sum([Value(3.0) * x], Value(0)),
        lambda x: mg.dot([Value(1.0) + 2], [x]),
    ):
        assert repr(value_and_grad(f)(2.0)) == "(6.0, 3.0)"


@pytest.mark.parametrize("collects", [False, True])
def test_a_value_made_during_the_call_is_no_weight_whatever_the_cycle_collector_does(collects):
    def f(x):
        start = Value(0.0)

        def total(n):  # it refers to itself, so only the cycle collector can free `start`
            return total(n - 1) + x * x if n else start

        result = total(3)
        if collects:
            gc.collect()
        with mg.no_grad():
            frozen = x * 1
        return result + copy.deepcopy(Value(0.0)) * frozen + grad(lambda y: Value(0.0) * y)(x)

    assert repr(value_and_grad(f)(2.0)) == "(12.0, 12.0)"


def test_a_physics_informed_step_learns_under_jit():
    w = Value(0.0)

    @mg.jit
    def step(t):
        w.grad = 0
        ((grad(lambda t: w * t * t)(t) - 6 * t) ** 2).backward()
        w.data -= 0.1 * w.grad

    for _ in range(30):
        step(1.0)
    assert w.data == pytest.approx(3)


def test_an_op_made_by_hand_gives_a_derivative_but_not_the_gradient_of_one():
    w = Value(3.0)

    def square(x):
        return Value(x.data**2, (x,), (2 * x.data,))

    (grad(lambda x: w * square(x))(2.0)).backward()
    assert w.grad == 4
    derivative = grad(lambda x: square(w * x))(2.0)
    assert derivative == 36
    with pytest.raises(TypeError, match="define_op"):
        derivative.backward()


def test_equality_inside_a_derivative():
    assert value_and_grad(lambda x: mg.where(x == 0, 1.0, 2 * x))(0.0) == (1, 0)
    assert value_and_grad(lambda v: v[0] * (v[0] == v[1]))([2.0, 2.0])[0] == 2
    assert grad(lambda x: 0.0 if x != x else x)(math.nan) == 0
    assert grad(lambda x: x if x else 2 * x)(0.0) == 2
    weights = [Value(1.0), Value(1.0), Value(2.0) * 0.5, Value(2.0) * 0.5]

    def f(x):
        assert [weights.index(w) for w in weights] == [0, 1, 2, 3]
        assert weights[1] not in weights[:1] and len({x, x * 1, *weights}) == 6
        return x

    grad(f)(1.0)


def test_a_copy_of_a_variable_is_the_variable():
    assert grad(lambda v: copy.copy(v) * v)(3.0) == 6
    assert grad(lambda v: copy.deepcopy({"a": v * 2})["a"] @ v)(np.ones(1)).tolist() == [4]
    with pytest.raises(TypeError, match="deepcopy"):
        grad(lambda v: pickle.loads(pickle.dumps(v)) * v)(3.0)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("point", [Value, float])
def test_the_graph_of_a_derivative_has_no_scaffolding(order, point):
    x, w = point(2.0), Value(0.5)
    f = lambda t: mg.sin(w * t) * t**3 + t**1 - mg.dot([t, w], [t, t]) + mg.exp(t)  # noqa: E731
    for _ in range(order):
        f = grad(f)
    for node in all_nodes(f(x)):
        assert node._op != "variable"
        assert node._op != "*" or not any(y == 1 and not operands(y) for y in operands(node))


def test_an_array_stays_an_array():
    def f(v):
        return np.sum(np.square(2 * v))

    value, gradient = value_and_grad(f)(np.array([1.0, 2.0]))
    assert (value, gradient.tolist()) == (20, [8, 16])
    assert value_and_grad(f)([1.0, 2.0])[0] == f([1.0, 2.0]) == 10
    for shape in (), (0, 3), (1,), (2, 1, 3):
        gradient = grad(f)(np.ones(shape, np.int32))
        np.testing.assert_array_equal(gradient, np.full(shape, 8.0), strict=True)
    column = pd.Series([1.0, 2.0], ["b", "a"])
    assert grad(lambda s: (s * s).sum() + s["a"])(column).tolist() == [2, 5]


def test_scipy_can_minimise_with_it():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    options = {"jac": True, "hess": mg.hessian(rosenbrock), "method": "trust-ncg"}
    found = optimize.minimize(value_and_grad(rosenbrock), np.zeros(3), **options)
    assert found.x == pytest.approx(1, abs=1e-3)


def test_containers_are_kept():
    Pair = namedtuple("Pair", "a b")
    given = OrderedDict(w=np.eye(2), pair=Pair(1, 2), ragged=([1.0, 2.0], 3.0), row=(4.0, 5.0))

    def f(p):
        kinds = [type(p), *map(type, list(p.values())[1:]), type(p["ragged"][0])]
        assert kinds == [OrderedDict, Pair, tuple, tuple, list]
        return p["w"].trace() * p["pair"].b + p["ragged"][0][1] * p["ragged"][1] + p["row"][0]

    g = grad(f)(given)
    assert g["w"].tolist() == [[2, 0], [0, 2]] and (g["pair"].a, g["pair"].b) == (0, 2)
    assert (g["ragged"][0].tolist(), g["ragged"][1], g["row"].tolist()) == ([0, 3], 2, [1, 0])
    assert mg.gradcheck(f, given)


def test_argnums_and_aux():
    def f(a, b, c):
        return a * b**2 * c, {"b": [b * 2, np.stack([a, 1.0])], "note": "hi", "count": 3}

    assert grad(f, 1, True)(2.0, 3.0, 5)[0] == grad(f, -2, True)(2.0, 3.0, 5)[0] == 60
    (value, aux), slopes = value_and_grad(f, argnums=(2, 0), has_aux=True)(2.0, 3.0, 5)
    assert (value, slopes) == (90, (18, 45))
    assert repr(aux) == "{'b': [6.0, array([2., 1.])], 'note': 'hi', 'count': 3}"
    curvature, again = mg.hessian(f, (0, 1), has_aux=True)(2.0, 3.0, 5)
    assert (curvature, repr(again)) == (((0, 30), (30, 20)), repr(aux))


def test_a_jacobian_has_the_results_containers_outside_the_arguments():
    a, b = np.array([1.0, 2.0]), np.ones((3, 2))
    of_a, of_b = mg.jacobian(lambda a, b: b @ a, (0, 1))(a, b)
    assert (of_a.tolist(), of_b.shape) == (b.tolist(), (3, 3, 2))
    assert mg.jacobian(lambda a, b: (a * b, a - b), (0, 1))(2.0, 3.0) == ((3, 2), (1, -1))
    assert mg.hessian(lambda p: p["x"] ** 2 * p["y"])({"x": 3.0, "y": 5.0}) == {
        "x": {"x": 10, "y": 6},
        "y": {"x": 6, "y": 0},
    }


def test_mistakes_in_asking():
    endless = []
    endless.append(endless)
    for ask, error, message in [
        (lambda: grad(abs, 1)(1.0), TypeError, "argnums=1 .* 1 positional"),
        (lambda: grad(abs, 1.0)(1.0), TypeError, r"grad\(f\)\(x\)"),
        (lambda: grad(Value(1.0)), TypeError, "needs a function"),
        (lambda: grad(max, (0, -2))(1.0, 2.0), ValueError, "twice"),
        (lambda: grad(max, 1)(1.0, "a"), TypeError, "position 1 .* not a str"),
        (lambda: grad(abs, has_aux=True)(1.0), TypeError, "pair"),
        (lambda: grad(lambda x: (x, x))(1.0), TypeError, "has_aux"),
        (lambda: grad(sum)(endless), ValueError, "contain itself"),
        (lambda: grad(sum)(np.ma.masked_equal([1.0, 2.0], 2)), TypeError, "MaskedArray"),
    ]:
        with pytest.raises(error, match=message):
            ask()


def test_gradcheck_asks_the_plain_function():
    assert mg.gradcheck(lambda v: np.sum(np.square(2 * v)), np.array([1.0, 2.0]))
    with pytest.raises(mg.GradientError, match="on plain numbers"):
        mg.gradcheck(lambda x: x * (2 if isinstance(x, float) else 3), 1.0)
