"""Forward mode: jvp, and Jacobians that choose their direction."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from array_style import BRANCHING, POINT, STRAIGHT
from hypothesis import given
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value, grad, jvp
from micrograd_runst.core.wide import Wide, record_wide
from micrograd_runst.engine import Rule

DIRECTION = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])


def spiral(t, r):
    return [r * mg.cos(t), r * mg.sin(t), t]


def along(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


@given(*[st.floats(-3, 3)] * 4)
def test_against_the_formula(t, r, dt, dr):
    point, change = jvp(spiral, (t, r), (dt, dr))
    cos, sin = math.cos(t), math.sin(t)
    assert point == spiral(t, r)
    assert change == pytest.approx([dr * cos - r * sin * dt, dr * sin + r * cos * dt, dt])


@pytest.mark.parametrize("name", STRAIGHT | BRANCHING)
def test_both_sweeps_agree_on_numpy_code(name):
    def f(m):
        return np.multiply((STRAIGHT | BRANCHING)[name](m), 1.0)

    weights = np.cos(np.arange(np.size(f(POINT)))).reshape(np.shape(f(POINT)))
    result, change = jvp(f, (POINT,), (DIRECTION,))
    backward = np.sum(grad(lambda m: np.sum(weights * f(m)))(POINT) * DIRECTION)
    np.testing.assert_allclose(result, f(POINT), rtol=1e-12)
    assert np.sum(weights * change) == pytest.approx(backward, rel=1e-10, abs=1e-12)


def test_containers_and_types():
    assert repr(jvp(lambda x: x**3, (2,), (1,))) == "(8.0, 12.0)"
    assert repr(jvp(lambda: 5, (), ())) == "(5.0, 0.0)"
    third = Fraction(1, 3)
    assert jvp(lambda x: x * x, [third], [third]) == (third**2, 2 * third**2)
    result, change, aux = jvp(
        lambda p: ({"y": (p["a"] * p["b"][0], [1]), "z": 2 * p["b"]}, ["note", p["a"]]),
        ({"a": 2.0, "b": np.array([3.0, 4.0])},),
        ({"b": [0, 1], "a": 10},),
        has_aux=True,
    )
    assert repr(result) == "{'y': (6.0, [1.0]), 'z': array([6., 8.])}"
    assert repr(change) == "{'y': (30.0, [0.0]), 'z': array([0., 2.])}"
    assert repr(aux) == "['note', 2.0]"
    column, moved = pd.Series({"a": 1.0, "b": 2.0}), pd.Series({"b": 0.0, "a": 1.0})
    assert jvp(lambda s: s["a"] * 5, (column,), (moved,)) == (5, 5)


def test_mistakes_in_asking():
    for arguments, error, message in [
        ((abs, 1.0, 1.0), TypeError, r"jvp\(f, \(x,\), \(dx,\)\)"),
        ((abs, np.ones(1), np.ones(1)), TypeError, "tuple"),
        ((1.0, (1.0,), (1.0,)), TypeError, "needs a function"),
        ((max, (1.0, 2.0), (1.0,)), ValueError, "2 argument.* 1 tangent"),
        ((sum, ([1.0, 2.0],), (1.0,)), ValueError, "differ in shape"),
        ((np.sum, (POINT,), (POINT.T,)), ValueError, "differ in shape"),
        ((len, ({"a": 1},), ({"b": 1},)), ValueError, "keys"),
        ((abs, (1.0,), (None,)), TypeError, "tangent at position 0"),
    ]:
        with pytest.raises(error, match=message):
            jvp(*arguments)


@given(st.lists(st.sampled_from([grad, along]), min_size=1, max_size=4))
def test_it_nests_with_grad_in_any_order(derivatives):
    f = lambda x: mg.exp(2 * x) + mg.where(x > 0, mg.sin(x), 0.0)  # noqa: E731
    for derivative in derivatives:
        f = derivative(f)
    n = len(derivatives)
    assert f(0.3) == pytest.approx(2**n * math.exp(0.6) + math.sin(0.3 + n * math.pi / 2))


def test_inner_and_outer_variables_are_kept_apart():
    assert along(lambda x: x * along(lambda y: x + y)(x))(1.0) == 1
    assert grad(lambda v: jvp(mg.sin, (0.0,), (v * v,))[1])(3.0) == 6


def test_the_change_keeps_its_link_to_weights_and_to_the_tangent():
    w, v = Value(3.0), Value(5.0)
    result, change = jvp(lambda x: w * x * x, (2.0,), (v,))
    assert w.grad == 0
    (result + change).backward()
    assert (w.grad, v.grad) == (4 + 20, 12)


def test_ops_made_by_hand():
    def square(x):
        out = Value(x.data**2, (x,), "square")
        out._backward = lambda: setattr(x, "grad", x.grad + 2 * x.data * out.grad)
        return out

    assert jvp(square, (3.0,), (2.0,)) == (9, 12)
    with pytest.raises(TypeError, match="define_op"):
        along(along(square))(3.0)


def kinked(x):
    return mg.sqrt(mg.maximum(x, 0.0)) + mg.where(x > 0, x * mg.sqrt(x), -x)


@pytest.mark.filterwarnings("ignore:sqrt of")
@pytest.mark.parametrize(
    "f",
    [
        along(mg.jit(kinked, strict=True)),
        mg.jit(along(kinked), strict=True),
        mg.jit(along(mg.jit(kinked)), strict=True),
        lambda x: mg.vmap(along(kinked))(np.array([x, 1.0]))[0],
        lambda x: jvp(mg.vmap(kinked), (np.array([x, 1.0]),), (np.ones(2),))[1][0],
    ],
)
def test_it_nests_with_jit_and_vmap_and_ignores_what_is_not_chosen(f):
    assert [f(4.0), f(-1.0), f(1.0)] == pytest.approx([3.25, -1, 2])


def test_a_chain_of_compiled_calls():
    step = mg.jit(lambda x, v: (x + 0.1 * v, v - 0.1 * mg.sin(x)))

    def path(step, x):
        v, places = 0 * x, []
        for _ in range(10):
            x, v = step(x, v)
            places.append(x)
        return places

    expected = [grad(lambda x, i=i: path(step.plain_function, x)[i])(0.5) for i in range(10)]
    tall = mg.jacobian(lambda x: path(step, x))
    for f in tall, mg.jit(tall, strict=True):
        assert f(0.5) == pytest.approx(expected)


class Counting(Wide):
    """The sum of its operands, which notes each sweep that comes through it."""

    def __init__(self, operands, sweeps):
        self.operands, self.sweeps = operands, sweeps

    def push_forward(self, node, tangents):
        self.sweeps.append(list(tangents))
        return sum(tangent for tangent in tangents if tangent is not None)

    def local_slopes(self, node):
        self.sweeps.append("backward")
        return (1,) * len(self.operands)


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [(1, ["backward"]), (2, ["backward"] * 2), (50, [[1, None], [None, 1]])],
)
def test_a_jacobian_takes_the_direction_with_fewer_sweeps(outputs, expected):
    sweeps = []

    def f(v):
        total = record_wide(v[0].data + v[1].data, Rule("total"), tuple(v), sweeps, Counting)
        return [k * total + v[0] for k in range(outputs)]

    assert mg.jacobian(f)([1.0, 2.0]).tolist() == [[k + 1, k] for k in range(outputs)]
    assert sweeps == expected


def test_a_tall_jacobian_and_hessian_plain_and_compiled():
    t = np.linspace(0, 2, 30)

    def decay(p):
        return p[0] * np.exp(-p[1] * t)

    e = np.exp(-0.5 * t)
    first = np.stack([e, -2 * t * e], 1)
    second = np.array([[0 * t, -t * e], [-t * e, 2 * t * t * e]]).transpose(2, 0, 1)
    for derivative, expected in (mg.jacobian(decay), first), (mg.hessian(decay), second):
        for f in derivative, mg.jit(derivative, strict=True):
            np.testing.assert_allclose(f(np.array([2.0, 0.5])), expected, rtol=1e-13)
