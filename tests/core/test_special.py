"""The functions that a likelihood needs, against mpmath and SciPy, to several orders."""

import inspect
import math
import sys
from functools import cache
from itertools import combinations, permutations

import mpmath
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from scipy.special import logsumexp

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core.ndarrays import NotFollowedError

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


def exact_det(entries):
    n = math.isqrt(len(entries))
    return mp.det(mp.matrix([entries[i * n : i * n + n] for i in range(n)]))


def exact_cholesky(a, b, c):
    lower = mp.cholesky(mp.matrix([[a + 2, b / 4], [b / 4, c + 2]]))
    return lower[0, 0] * lower[1, 0] + lower[1, 1]


def cholesky(v):
    lower = np.linalg.cholesky(np.block([[v[0] + 2, v[1] / 4], [v[1] / 4, v[2] + 2]]))
    return lower[0, 0] * lower[1, 0] + lower[1, 1]


def matrix(a, b, c):
    return [a, 2, b, 3 * b, c - 5, 1, 0.5, a * c, 9]


def array(v):
    return np.stack(matrix(*v)).reshape(3, 3)


# As users write it, and in mpmath. Each takes three numbers between 0 and 1.
FORMULAS = {
    "gammaln": (
        lambda v: special.gammaln(5 * v).prod(),
        lambda *v: mp.fprod(mp.loggamma(5 * x) for x in v),
    ),
    "digamma": (
        lambda v: special.digamma(v[0] + v[1]) * v[2],
        lambda a, b, c: mp.digamma(a + b) * c,
    ),
    "betaln": (
        lambda v: special.betaln(v[0], v[1] / v[2]),
        lambda a, b, c: mp.log(mp.beta(a, b / c)),
    ),
    "xlogy": (
        lambda v: special.xlogy(v[0], v[1]) + special.xlog1py(v[0], -v[2]),
        lambda a, b, c: a * mp.log(b * (1 - c)),
    ),
    "logit": (
        lambda v: special.logit(v).prod(),
        lambda *v: mp.fprod(mp.log(x / (1 - x)) for x in v),
    ),
    "logsumexp": (lambda v: logsumexp(v), lambda *v: mp.log(sum(map(mp.exp, v)))),
    "logsumexp of a list": (
        lambda v: logsumexp([v[0], 0.5], b=[v[1], v[2]]),
        lambda a, b, c: mp.log(b * mp.exp(a) + c * mp.exp(0.5)),
    ),
    "det": (lambda v: np.linalg.det(array(v)), lambda *v: exact_det(matrix(*v))),
    "slogdet": (
        lambda v: math.prod(np.linalg.slogdet(array(v))),
        lambda *v: -mp.log(-exact_det(matrix(*v))),
    ),
    "inv": (
        lambda v: np.linalg.inv(array(v))[2, 2],
        lambda a, b, c: (a * (c - 5) - 6 * b) / exact_det(matrix(a, b, c)),
    ),
    "cholesky": (cholesky, exact_cholesky),
}


@cache
def derivatives(name):
    f = FORMULAS[name][0]

    def plain(v):
        return *mg.value_and_grad(f)(v), mg.hessian(f)(v)

    return plain, mg.jit(plain, strict=True)


@pytest.mark.parametrize("name", FORMULAS)
@settings(max_examples=10)
@given(st.lists(st.floats(0.05, 0.95), min_size=3, max_size=3))
@example([0.5, 0.5, 0.5])  # a tie
def test_two_derivatives_plain_and_compiled(name, point):
    def exact(*places):
        return float(mp.diff(FORMULAS[name][1], point, [places.count(i) for i in range(3)]))

    expected = (
        exact(),
        [exact(i) for i in range(3)],
        [[exact(i, j) for j in range(3)] for i in range(3)],
    )
    for f in derivatives(name):
        for got, wanted in zip(f(np.array(point)), expected):
            np.testing.assert_allclose(got, wanted, rtol=1e-11, atol=1e-12)


@given(positive, positive)
def test_betaln_where_its_terms_cancel(a, b):
    with mp.workprec(400):
        exact = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b)
    assert special.betaln(Value(a), b).data == pytest.approx(float(exact), rel=1e-13, abs=3e-13)


def test_zero_times_the_logarithm_of_zero():
    f = mg.value_and_grad(lambda p: special.xlogy([0, 2], p).sum())
    for g in f, mg.jit(f, strict=True):
        value, slopes = g(np.array([0.0, 1.0]))
        assert (value, slopes.tolist()) == (0, [0, 2])


@pytest.mark.parametrize(
    "rows",
    [np.zeros((2, 2)), np.ones((3, 3)), np.arange(9.0).reshape(3, 3), np.diag([0.0, 0, 2, 3])],
)
def test_a_singular_determinant_has_its_derivatives(rows):
    def by_definition(a):
        orders = permutations(range(len(a)))
        return sum(
            (-1) ** sum(i > j for i, j in combinations(order, 2))
            * math.prod(a[range(len(a)), order])
            for order in orders
        )

    for derivative in mg.grad, mg.hessian:
        compiled = mg.jit(derivative(np.linalg.det), strict=True)
        compiled(np.eye(len(rows)))
        for f in derivative(np.linalg.det), compiled:
            np.testing.assert_allclose(f(rows), derivative(by_definition)(rows), atol=1e-13)


@pytest.mark.filterwarnings("ignore")  # a call that raises may be said to run plainly
@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.cholesky])
def test_a_singular_or_indefinite_matrix_raises_as_in_numpy(function):
    def total(a):
        try:
            return function(a).sum()
        except np.linalg.LinAlgError:
            return -a[0, 0]

    for f in total, mg.jit(total), lambda a: mg.value_and_grad(total)(a)[0]:
        assert f(np.eye(2)) == 2
        assert f(np.array([[1.0, 2.0], [2.0, 4.0]])) == -1
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        mg.jacobian(np.linalg.cholesky)(np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_scipys_logsumexp_is_unchanged_on_numbers():
    assert mg.grad(lambda x: x * logsumexp([1.0, 2.0], b=[1, -1], return_sign=True)[1])(1.0) == -1
    assert logsumexp(np.float32([0, 0])).dtype == np.float32
    assert list(inspect.signature(logsumexp).parameters)[:2] == ["a", "axis"]


def test_an_error_names_the_users_call_and_its_way_round_works():
    with pytest.raises(
        NotFollowedError, match=r"stats.norm.logpdf\(0.5, x\).*SciPy's logpdf.*formula"
    ):
        mg.grad(lambda x: stats.norm.logpdf(0.5, x))(1.0)
    with pytest.raises(NotFollowedError, match=r"NumPy's solve.*np.block\(\[\[x, 1\], \[1, y"):
        mg.grad(lambda x, y: np.linalg.solve(np.array([[x, 1], [1, y]]), [1, 0])[0])(2.0, 3.0)
    slope = mg.grad(lambda x, y: np.linalg.solve(np.block([[x, 1], [1, y]]), [1, 0])[0])(2.0, 3.0)
    assert slope == pytest.approx(-9 / 25)


def test_an_op_made_from_scipys_functions():
    j0 = mg.define_op("j0", special.j0, lambda x, y: -special.j1(x))
    w = Value(2.0)
    assert mg.grad(lambda x: j0(w * x))(0.5).data == pytest.approx(-2 * special.j1(1))
    with pytest.raises(TypeError, match=r"'j0' has no second .* scipy.special.j1. Make that an op"):
        mg.hessian(j0)(1.0)
    with pytest.raises(mg.TraceError, match=r"'j0' cannot be compiled.* scipy.special.j0"):
        mg.jit(mg.grad(j0), strict=True)(1.0)
    j1 = mg.define_op("j1", special.j1, lambda x, y: j0(x) - y / x)
    j0 = mg.define_op("j0", special.j0, lambda x, y: -j1(x))
    assert mg.hessian(j0)(1.0) == pytest.approx(special.jvp(0, 1.0, 2))
