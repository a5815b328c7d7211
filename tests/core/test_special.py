"""The functions that a likelihood needs, against mpmath and SciPy, to several orders."""

import math
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import special

import micrograd_runst as mg
from micrograd_runst import Value

mp = mpmath.mp.clone()
mp.prec = 160
ULP = sys.float_info.epsilon

positive = st.floats(1e-20, 1e20) | st.floats(0.01, 30)


def derivative(f, order):
    return mg.grad(derivative(f, order - 1)) if order else f


def exact_lgamma(order, x):
    return mp.psi(order - 1, x) if order else mp.loggamma(x).real


@pytest.mark.parametrize("order", range(6))
@given(x=positive | st.floats(-60, -1e-9))
@example(x=1.0)
@example(x=1.4616321449683622)
@example(x=-0.5)
@example(x=-40.5)
def test_lgamma_and_its_derivatives(order, x):
    assume(x > 0 or x != round(x))
    exact = exact_lgamma(order, x)
    # The first two cross 0, and so does the reflection. There the error is that of the terms.
    terms = (order < 2) + (abs(exact_lgamma(order, 1 - mp.mpf(x))) if x < 0 else 0)
    got = derivative(mg.lgamma, order)(x)
    assert abs(got - exact) <= 16 * ULP * (abs(exact) + terms)
    if order:
        assert derivative(mg.digamma, order - 1)(x) == got


def test_a_high_order():
    assert derivative(mg.digamma, 20)(2.5) == pytest.approx(float(mp.psi(20, 2.5)), rel=1e-13)


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_compiled_derivatives_of_lgamma(order, dtype):
    f = mg.jit(derivative(Value.lgamma if order else mg.lgamma, order), strict=True, dtype=dtype)
    for x in 0.125, 3.0, 8.5, 1000.0, -0.25, -7.75:
        tolerance = 1e-13 if dtype == "float64" else 1e-5
        assert f(x) == pytest.approx(float(exact_lgamma(order, x)), rel=tolerance)


@pytest.mark.filterwarnings("ignore:.* is -?(inf|nan)")
@pytest.mark.parametrize("x", [0, 0.0, -0.0, -1, -3.0, 1, 2, 5e-324, 1e308, math.inf, math.nan])
def test_the_edges_of_the_gamma_functions_are_scipys(x):
    y = Value(x).lgamma()
    expected = math.lgamma(x) if x == 5e-324 else special.gammaln(x)  # SciPy overflows in 1 / x
    np.testing.assert_allclose(y.data, expected, rtol=1e-14)
    np.testing.assert_allclose(Value(x).digamma().data, special.digamma(x), rtol=1e-14)


def test_a_pole_warns():
    with pytest.warns(RuntimeWarning, match="lgamma of -2.0 is inf"):
        mg.lgamma(Value(-2.0))
