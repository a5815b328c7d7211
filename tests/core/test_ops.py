"""Every op in the catalogue against mpmath: value, slope and second derivative."""

import math
import operator
import sys
import warnings
from fractions import Fraction

import mpmath
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core import floats
from micrograd_runst.ops import FUNCTIONS

mp = mpmath.mp.clone()
mp.prec = 160
INF, NAN, LARGEST = math.inf, math.nan, sys.float_info.max
ULP = sys.float_info.epsilon


def exp(x):
    return mp.exp(max(min(x, 5000), -5000))  # far beyond a float either way, and quick


def sinh(x):
    return mp.sinh(max(min(x, 5000), -5000))


def cosh(x):
    return (exp(x) + exp(-x)) / 2


def cbrt(x):
    return mp.sign(x) * mp.cbrt(abs(x))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def cdf(x):
    return mp.ncdf(max(min(x, 100), -100))


def bell(x):
    return exp(-x * x / 2) / mp.sqrt(2 * mp.pi)


def spread(x):
    return sigmoid(x) * sigmoid(-x)


# The value, the first and the second derivative. test_the_table_agrees_with_itself checks these.
EXACT = {
    "exp": (exp, exp, exp),
    "expm1": (lambda x: mp.expm1(x) if abs(x) < 1 else exp(x) - 1, exp, exp),
    "log": (mp.log, lambda x: 1 / x, lambda x: -1 / x**2),
    "exp2": tuple(lambda x, n=n: exp(x * mp.ln2) * mp.ln2**n for n in range(3)),
    "log2": (lambda x: mp.log(x, 2), lambda x: 1 / x / mp.ln2, lambda x: -1 / x**2 / mp.ln2),
    "log10": (mp.log10, lambda x: 1 / x / mp.ln10, lambda x: -1 / x**2 / mp.ln10),
    "cbrt": (cbrt, lambda x: cbrt(x) ** -2 / 3, lambda x: -2 * cbrt(x) ** -5 / 9),
    "asin": (mp.asin, lambda x: (1 - x * x) ** -0.5, lambda x: x * (1 - x * x) ** -1.5),
    "acos": (mp.acos, lambda x: -((1 - x * x) ** -0.5), lambda x: -x * (1 - x * x) ** -1.5),
    "sinh": (sinh, cosh, sinh),
    "cosh": (cosh, sinh, cosh),
    "asinh": (mp.asinh, lambda x: (x * x + 1) ** -0.5, lambda x: -x * (x * x + 1) ** -1.5),
    "acosh": (mp.acosh, lambda x: (x * x - 1) ** -0.5, lambda x: -x * (x * x - 1) ** -1.5),
    "atanh": (mp.atanh, lambda x: 1 / (1 - x * x), lambda x: 2 * x / (1 - x * x) ** 2),
    "floor": (mp.floor, lambda x: 0, lambda x: 0),
    "ceil": (mp.ceil, lambda x: 0, lambda x: 0),
    "sign": (mp.sign, lambda x: 0, lambda x: 0),
    "log1p": (mp.log1p, lambda x: 1 / (1 + x), lambda x: -1 / (1 + x) ** 2),
    "sqrt": (mp.sqrt, lambda x: x**-0.5 / 2, lambda x: -(x**-1.5) / 4),
    "sin": (mp.sin, mp.cos, lambda x: -mp.sin(x)),
    "cos": (mp.cos, lambda x: -mp.sin(x), lambda x: -mp.cos(x)),
    "tan": (mp.tan, lambda x: mp.sec(x) ** 2, lambda x: 2 * mp.tan(x) * mp.sec(x) ** 2),
    "atan": (mp.atan, lambda x: 1 / (1 + x**2), lambda x: -2 * x / (1 + x**2) ** 2),
    "tanh": (mp.tanh, lambda x: 4 * spread(2 * x), lambda x: -8 * mp.tanh(x) * spread(2 * x)),
    "erf": (
        mp.erf,
        lambda x: 2 * exp(-x * x) / mp.sqrt(mp.pi),
        lambda x: -4 * x * exp(-x * x) / mp.sqrt(mp.pi),
    ),
    "relu": (lambda x: max(x, 0), lambda x: int(x > 0), lambda x: 0),
    "leaky_relu": (lambda x: max(x, x / 100), lambda x: 1 if x > 0 else 0.01, lambda x: 0),
    "sigmoid": (sigmoid, spread, lambda x: -spread(x) * mp.tanh(x / 2)),
    "softplus": (lambda x: max(x, 0) + mp.log1p(exp(-abs(x))), sigmoid, spread),
    "silu": (
        lambda x: x * sigmoid(x),
        lambda x: sigmoid(x) + x * spread(x),
        lambda x: spread(x) * (2 - x * mp.tanh(x / 2)),
    ),
    "gelu": (lambda x: x * cdf(x), lambda x: cdf(x) + x * bell(x), lambda x: bell(x) * (2 - x * x)),
}
STAIRCASES = {"floor", "ceil", "sign"}
# These are 0 at 0 by cancellation, so they too are right to a few roundings of 1.
CURVATURE_FLOOR = dict.fromkeys(["softplus", "asin", "acos", "atanh"], 2 * ULP)
# Slopes that saturate or cross zero are right to a few roundings of 1, not of themselves.
SLOPE_FLOOR = {"tanh": 4 * ULP, "sigmoid": 4 * ULP, "silu": 64 * ULP, "gelu": 4 * ULP}

signs = st.sampled_from([-1, 1])
sizes = st.builds(math.ldexp, st.floats(1, 2, exclude_max=True), st.integers(-1074, 1023))
anywhere = st.builds(math.copysign, sizes, signs) | st.floats(-40, 40) | st.floats(-750, 750)
moderate = st.builds(math.copysign, st.floats(1e-30, 1e30) | st.floats(0.1, 10), signs)


@pytest.fixture(autouse=True)
def overflow_is_expected():
    warnings.filterwarnings("ignore", r".* is -?(inf|nan)", RuntimeWarning)


def assert_near(got, exact, ulps, floor=0.0):
    if abs(exact) > LARGEST:
        assert got == math.copysign(INF, mp.sign(exact))
    else:
        assert abs(got - exact) <= ulps * ULP * abs(exact) + floor + 1e-319, (got, exact)


def in_domain(name, x):
    if name in ("asin", "acos", "atanh"):
        return x if abs(x) < 1 else 0.999 / x
    if name == "acosh":
        return max(1 + abs(x), 1 + ULP)
    if x <= {"log": 0, "log2": 0, "log10": 0, "sqrt": 0, "log1p": -1}.get(name, -INF):
        return abs(x) or 1.0
    return x or float(name == "cbrt")


def value_and_slopes(f, *numbers):
    inputs = [Value(x) for x in numbers]
    y = f(*inputs)
    y.backward()
    return y.data, *(x.grad for x in inputs)


def test_the_table_covers_the_catalogue():
    assert {*EXACT, "lgamma", "digamma"} == FUNCTIONS.keys()  # those two: see test_special.py


@pytest.mark.parametrize("name", EXACT)
def test_the_table_agrees_with_itself(name):
    value, slope, curvature = EXACT[name]
    for x in (mp.mpf(in_domain(name, x)) for x in (-1.3, 0.7, 2.3)):
        assert abs(mp.diff(value, x) - slope(x)) < 1e-17
        assert abs(mp.diff(slope, x) - curvature(x)) < 1e-17


@pytest.mark.parametrize("name", EXACT)
@given(x=anywhere)
@example(x=1e-20)
@example(x=-1e-20)
@example(x=1000.0)
@example(x=-1000.0)
@example(x=-37.0)
@example(x=709.7)
@example(x=LARGEST)
@example(x=-LARGEST)
@example(x=5e-324)
def test_value_slope_and_second_derivative(name, x):
    x = in_domain(name, x)
    value, slope, curvature = (f(mp.mpf(x)) for f in EXACT[name])
    function, floor = getattr(mg, name), SLOPE_FLOOR.get(name, 0.0)
    got_value, got_slope = value_and_slopes(getattr(Value, name), x)
    assert function(x) == function(Value(x)).data == got_value
    assert_near(got_value, value, ulps=6, floor=1e-320 * min(abs(x), 750))
    assert mg.grad(function)(x) == got_slope
    # exp(-x*x) magnifies the rounding of x*x.
    ulps = 8 + min(x * x, 1500) * (name in ("erf", "gelu"))
    assert_near(got_slope, slope, ulps, floor * (x > -3 or name == "tanh") + 1e-308)
    assert_near(
        mg.grad(mg.grad(function))(x),
        curvature,
        2 * ulps,
        max(4 * floor, CURVATURE_FLOOR.get(name, 0), 1e-230),
    )


@given(st.floats(-37.5, 8))
def test_the_normal_distribution_is_accurate_in_its_tail(x):
    assert_near(floats.normal_cdf(x), mp.ncdf(x), ulps=5)


@pytest.mark.parametrize("name", EXACT)
def test_a_nan_comes_through_in_silence(name):
    warnings.simplefilter("error")
    value, slope = value_and_slopes(getattr(mg, name), NAN)
    assert math.isnan(value)
    assert slope == 0 if name in STAIRCASES else math.isnan(slope)


@pytest.mark.parametrize(
    ("name", "at_minus_infinity", "at_infinity"),
    [
        ("exp", (0, 0), (INF, INF)),
        ("expm1", (-1, 0), (INF, INF)),
        ("atan", (-math.pi / 2, 0), (math.pi / 2, 0)),
        ("exp2", (0, 0), (INF, INF)),
        ("sinh", (-INF, INF), (INF, INF)),
        ("cosh", (INF, -INF), (INF, INF)),
        ("sign", (-1, 0), (1, 0)),
        *[(name, (-INF, 0), (INF, 0)) for name in ("cbrt", "asinh", "floor", "ceil")],
        ("tanh", (-1, 0), (1, 0)),
        ("erf", (-1, 0), (1, 0)),
        ("sigmoid", (0, 0), (1, 0)),
        ("leaky_relu", (-INF, 0.01), (INF, 1)),
        *[(name, (0, 0), (INF, 1)) for name in ("relu", "softplus", "silu", "gelu")],
    ],
)
def test_an_infinite_input_gives_the_limit(name, at_minus_infinity, at_infinity):
    warnings.simplefilter("error")
    assert value_and_slopes(getattr(mg, name), -INF) == at_minus_infinity
    assert value_and_slopes(getattr(mg, name), INF) == at_infinity


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize(
    "x", [0, 3, -3, True, Fraction(1, 3), 10**300, 10**400, -(10**400)], ids=hash
)
def test_other_kinds_of_number_act_as_the_nearest_float(name, x):
    got = value_and_slopes(getattr(mg, name), x)
    nearest = float(x) if abs(x) < LARGEST else INF if x > 0 else -INF
    expected = value_and_slopes(getattr(mg, name), nearest)
    assert [float(part) for part in got] == pytest.approx(expected, rel=1e-15, nan_ok=True)


ARITHMETIC = {
    "+": (lambda a, b: a + b, lambda a, b: (1, 1), lambda a, b: (0, 0, 0)),
    "-": (lambda a, b: a - b, lambda a, b: (1, -1), lambda a, b: (0, 0, 0)),
    "*": (lambda a, b: a * b, lambda a, b: (b, a), lambda a, b: (0, 1, 0)),
    "/": (
        lambda a, b: a / b,
        lambda a, b: (1 / b, -a / b**2),
        lambda a, b: (0, -1 / b**2, 2 * a / b**3),
    ),
}


@pytest.mark.parametrize("name", ARITHMETIC)
@given(a=anywhere, b=anywhere.filter(bool))
def test_arithmetic_across_the_float_range(name, a, b):
    f, slopes, _ = ARITHMETIC[name]
    got, *got_slopes = value_and_slopes(f, a, b)
    assert got == f(a, b) == f(Value(a), b).data == f(a, Value(b)).data
    assume(name != "/" or not 0 < abs(mp.mpf(a) / b) < 1e-307)  # a subnormal has few digits
    for got_slope, slope in zip(got_slopes, slopes(mp.mpf(a), mp.mpf(b))):
        assert_near(got_slope, slope, ulps=2)


@pytest.mark.parametrize("name", ARITHMETIC)
@given(a=moderate, b=moderate)
def test_second_derivatives_of_arithmetic(name, a, b):
    f, _, curvatures = ARITHMETIC[name]
    aa, ab, bb = curvatures(mp.mpf(a), mp.mpf(b))
    for got, exact in zip(mg.hessian(lambda x: f(*x))([a, b]).flat, (aa, ab, ab, bb)):
        assert_near(got, exact, ulps=4)


def _logaddexp(a, b):
    return max(a, b) + mp.log1p(exp(-abs(a - b)))


BINARY = {  # the value, the slopes, and the second derivatives aa, ab, bb
    "hypot": lambda a, b, r: (r, a / r, b / r, b * b / r**3, -a * b / r**3, a * a / r**3),
    "atan2": lambda a, b, r: (
        *(mp.atan2(a, b), b / r**2, -a / r**2),
        *(-2 * a * b / r**4, (a * a - b * b) / r**4, 2 * a * b / r**4),
    ),
    "logaddexp": lambda a, b, r: (
        *(_logaddexp(a, b), sigmoid(a - b), sigmoid(b - a)),
        *(spread(a - b), -spread(a - b), spread(a - b)),
    ),
}


@pytest.mark.parametrize("name", BINARY)
@given(a=moderate, b=moderate, scale=st.sampled_from([1, 1, 1e200, 1e-200]))
def test_functions_of_two_operands(name, a, b, scale):
    f, a, b = getattr(mg, name), a * scale, b * scale
    exact = BINARY[name](mp.mpf(a), mp.mpf(b), mp.hypot(a, b))
    floor = ULP * (name == "logaddexp")
    for got, expected in zip(value_and_slopes(f, a, b), exact):
        assert_near(got, expected, ulps=4, floor=floor)
    if scale == 1:
        aa, ab, bb = exact[3:]
        floor = 8 * max(floor, ULP * max(abs(aa), abs(ab), abs(bb)))
        for got, expected in zip(mg.hessian(lambda x: f(*x))([a, b]).flat, (aa, ab, ab, bb)):
            assert_near(got, expected, ulps=8, floor=floor)


@given(st.lists(anywhere, max_size=5))
def test_norm(xs):
    length = mp.sqrt(sum(mp.mpf(x) ** 2 for x in xs))
    assume(1e-300 < length < LARGEST)
    value, *slopes = value_and_slopes(lambda *v: mg.norm(v), *xs)
    assert_near(value, length, ulps=3)
    for slope, x in zip(slopes, xs, strict=True):
        assert_near(slope, x / length, ulps=4)


def test_the_tip_of_a_cone_is_flat():
    warnings.simplefilter("error")
    for f in mg.hypot, lambda *v: mg.norm(v):
        assert value_and_slopes(f, 0.0, 0.0) == (0, 0, 0)
        assert not mg.hessian(lambda v, f=f: f(*v))([0.0, 0.0]).any()


@given(a=moderate | st.integers(-9, 9), b=moderate | st.sampled_from([-2, 3, INF, -INF]))
def test_remainders_are_pythons(a, b):
    assert value_and_slopes(operator.mod, a, b) == (a % b, 1, -(a // b))
    assert value_and_slopes(operator.floordiv, a, b) == (a // b, 0, 0)
    for pair in divmod(Value(a), b), divmod(a, Value(b)):
        assert repr(tuple(part.data for part in pair)) == repr(divmod(a, b))


def test_remainders_of_nothing():
    assert (Value(1.0) // 0).data == INF
    assert math.isnan((Value(1.0) % 0).data) and math.isnan((Value(INF) % 2).data)


@pytest.mark.parametrize("f", [round, lambda x: round(x, 2), math.floor, math.ceil, math.trunc])
@given(x=anywhere | st.sampled_from([0.5, 1.5, -2.5, 2.675]))
def test_rounding_is_pythons(f, x):
    value, slope = value_and_slopes(f, x)
    assert (value, type(value), slope) == (f(x), type(f(x)), 0)


def test_whole_roots_are_exact():
    assert all(mg.cbrt(float(n**3)) == n for n in range(-1000, 1000))


def test_sums_go_from_left_to_right_on_every_python():
    numbers = [1e16, 1.0, -1e16]
    for xs in numbers, list(map(Value, numbers)):
        for total in mg.sum(xs), mg.dot(xs, [1, 1, 1]), mg.dot([1.0, 1.0, 1.0], xs):
            assert getattr(total, "data", total) == 0


@given(
    x=anywhere.filter(bool), n=st.sampled_from([-3, -2, -1, -0.5, 0, 0.01, 0.5, 1, 2, 2.5, 3, 7])
)
@example(x=2.5e-206, n=-0.5)  # x**-1.5 overflows, but half of it does not
def test_fixed_powers(x, n):
    assume(n != 0.01 or abs(x) > 1e-308)  # x**-0.99 overflows for a subnormal x
    x = abs(x) if n % 1 else x
    got, got_slope = value_and_slopes(lambda v: v**n, x)
    exact, m = mp.mpf(x), mp.mpf(n)
    assert_near(got, exact**m, ulps=2)
    assert_near(got_slope, m * exact ** (m - 1), ulps=4 + 400 * (n == 0.01), floor=1e-308)
    if 1e-50 < abs(x) < 1e50:
        curvature = mg.grad(mg.grad(lambda v: v**n))(x)
        assert_near(curvature, m * (m - 1) * exact ** (m - 2), ulps=6 + 400 * (n == 0.01))


@given(a=st.floats(1e-10, 1e10), b=st.floats(-20, 20).filter(lambda b: abs(b) > 1e-3))
def test_powers_of_two_values(a, b):
    x, n = mp.mpf(a), mp.mpf(b)
    y, log = x**n, mp.log(x)
    for got, exact in zip(value_and_slopes(pow, a, b), (y, n * y / x, y * log)):
        assert_near(got, exact, ulps=300)  # b - 1 is rounded, and log(a) magnifies that
    mixed = y / x * (1 + n * log)
    exact = (n * (n - 1) * y / x**2, mixed, mixed, y * log**2)
    for got, expected in zip(mg.hessian(lambda v: v[0] ** v[1])([a, b]).flat, exact):
        assert_near(got, expected, ulps=600, floor=1e-13 * y / x * (expected is mixed))


@pytest.mark.parametrize(
    ("base", "exponent", "value", "slope"),
    [
        (0.0, 0, 1, 0), (0.0, 0.5, 0, INF), (0.0, 1, 0, 1), (0.0, 2, 0, 0), (0.0, -1, INF, -INF),
        (0, -2, INF, -INF), (-2.0, -3.0, -0.125, -0.1875), (-4.0, 0.5, NAN, NAN),
        (-4, Fraction(1, 2), NAN, NAN), (INF, -1, 0, 0), (INF, 0, 1, 0), (10.0, 400, INF, INF),
        (-10.0, 401, -INF, INF), (10, 400, INF, INF), (3, 10**12, INF, INF), (NAN, 2, NAN, NAN),
        (5e-324, 0.0, 1, 0), (-1, 10**12 + 1, -1, 10**12 + 1), (2, 10, 1024, 5120),
        (2, -1, 0.5, -0.25),
    ],
)  # fmt: skip
def test_powers_at_the_edge(base, exponent, value, slope):
    expected = pytest.approx((value, slope), rel=0, abs=0, nan_ok=True)
    assert value_and_slopes(lambda x: x**exponent, base) == expected
    assert value_and_slopes(pow, base, exponent)[:2] == expected


def test_slopes_with_respect_to_an_exponent():
    warnings.simplefilter("error")
    assert value_and_slopes(pow, 2.0, 3.0) == (8, 12, 5.545177444479562)
    assert value_and_slopes(lambda n: 2**n, 3.0) == (8, 5.545177444479562)
    assert value_and_slopes(lambda n: 0**n, 3.0) == (0, 0)
    assert value_and_slopes(pow, 0.0, 0.5) == (0, INF, 0)
    assert math.isnan(value_and_slopes(pow, -2.0, -3.0)[2])


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (mg.relu, 0),
        (abs, 0),
        (mg.leaky_relu, 0.01),
        (lambda x: mg.maximum(x, x), 1),
        (lambda x: mg.minimum(x, x), 1),
        (lambda x: mg.maximum(x, 0), 1),
        (lambda x: mg.maximum(0, x), 0),
    ],
)
@pytest.mark.parametrize("zero", [0.0, -0.0, 0])
def test_kinks(f, slope, zero):
    assert value_and_slopes(f, zero) == (0, slope)
    assert mg.grad(mg.grad(f))(zero) == 0


logits = st.lists(st.floats(-800, 800) | st.floats(-3, 3) | anywhere, min_size=1, max_size=6)


@given(logits)
@example([0.0, -50.0])
@example([LARGEST, -LARGEST])
def test_softmax_and_its_relatives(xs):
    warnings.simplefilter("error")
    top = xs.index(max(xs))
    gaps = [mp.mpf(x) - xs[top] for x in xs]
    log_total = mp.log1p(sum(exp(gap) for i, gap in enumerate(gaps) if i != top))
    shares = [exp(gap - log_total) for gap in gaps]
    value, *slopes = value_and_slopes(lambda *v: mg.logsumexp(v), *xs)
    assert_near(value, xs[top] + log_total, ulps=4, floor=1000 * ULP * log_total)
    for got in (slopes, mg.softmax(xs), [p.data for p in mg.softmax(map(Value, xs))]):
        for p, share in zip(got, shares, strict=True):
            assert_near(p, share, ulps=1000)
    for got, gap in zip(mg.log_softmax(map(Value, xs)), gaps, strict=True):
        assert_near(got.data, gap - log_total, ulps=1000)
    covariance = [p * ((i == j) - q) for i, p in enumerate(shares) for j, q in enumerate(shares)]
    for matrix in (mg.hessian(mg.logsumexp)(xs), mg.jacobian(mg.softmax)(xs)):
        for got, exact in zip(matrix.flat, covariance, strict=True):
            assert_near(got, exact, ulps=0, floor=8 * ULP)


def test_large_logits():
    loss, *slopes = value_and_slopes(lambda *v: mg.losses.cross_entropy(v, 0), -431.0, 279.0, 427.0)
    assert loss == 858
    assert slopes == pytest.approx([-1, math.exp(279 - 427), 1], rel=1e-14, abs=0)


def test_minus_infinity_is_a_mask():
    warnings.simplefilter("error")

    def nested(a, b, c):
        return mg.logsumexp([mg.logsumexp([a, b]), c])

    assert value_and_slopes(nested, -INF, -INF, 2.0) == (2, 0, 0, 1)
    assert value_and_slopes(mg.logaddexp, -INF, 2.0) == (2, 0, 1)
    assert value_and_slopes(mg.logaddexp, -INF, -INF) == (-INF, 0, 0)
    assert value_and_slopes(lambda *v: mg.log_softmax(v)[1], -INF, 0.0, 0.0) == (
        -math.log(2), 0, 0.5, -0.5,
    )  # fmt: skip
    assert value_and_slopes(lambda *v: mg.softmax(v)[0], -INF, -INF) == (0, 0, 0)
    assert value_and_slopes(lambda *v: mg.log_softmax(v)[0], -INF, -INF) == (-INF, 0, 0)


@pytest.mark.parametrize("others", [[1.0], [INF], [-INF]])
def test_no_choice_or_reduction_swallows_a_nan(others):
    for xs in ([NAN, *others], [*others, NAN]):
        xs = list(map(Value, xs))
        results = [mg.maximum(*xs), mg.minimum(*xs), mg.sum(xs), mg.dot(xs, xs), mg.logsumexp(xs)]
        results += [mg.logaddexp(*xs), mg.atan2(*xs)]
        results += [*mg.softmax(xs), *mg.log_softmax(xs), abs(Value(NAN))]
        assert all(math.isnan(y.data) for y in results)


fractions = st.fractions(-9, 9, max_denominator=20)


@given(st.lists(st.tuples(fractions, fractions), min_size=1, max_size=5), fractions)
@pytest.mark.parametrize("kind", [Fraction, float])
def test_dot_and_sum_are_one_node_that_acts_like_many(kind, pairs, start):
    n, numbers = len(pairs), [kind(x) for x in (*sum(zip(*pairs), ()), start)]
    one = value_and_slopes(lambda *v: mg.dot(v[:n], v[n:-1], v[-1]), *numbers)
    assert one == value_and_slopes(
        lambda *v: sum((x * y for x, y in zip(v[:n], v[n:-1])), v[-1]), *numbers
    )
    assert value_and_slopes(lambda *v: mg.sum(v), *numbers) == value_and_slopes(
        lambda *v: sum(v), *numbers
    )
    values = list(map(Value, numbers))
    assert mg.dot(values, values)._prev == mg.sum(values)._prev == set(values)


def test_reductions_take_mixtures_and_refuse_what_they_cannot_mean():
    assert value_and_slopes(lambda x: mg.dot([x, 2], (3.0, x), 1), 5.0) == (26, 5)
    assert value_and_slopes(lambda x: mg.dot([], [], x), 5.0) == (5, 1)
    assert (mg.dot([1, 2], [3, 4]), mg.sum([]), mg.dot([], [])) == (11, 0, 0)
    with pytest.raises(ValueError, match="2 and 3"):
        mg.dot([1, 2], [1, 2, 3])
    for reduction in (mg.softmax, mg.log_softmax, mg.logsumexp):
        with pytest.raises(ValueError, match="empty"):
            reduction([])
    for reduction in (mg.sum, mg.softmax, mg.logsumexp, lambda xs: mg.dot(xs, xs)):
        with pytest.raises(TypeError, match="one row at a time"):
            reduction([[Value(1.0)], [Value(2.0)]])


def test_a_branch_not_taken_contributes_nothing():
    def f(x):
        return mg.where(x > 0, mg.sqrt(x), x)

    assert value_and_slopes(f, -1.0) == (-1, 1)
    assert value_and_slopes(f, 4.0) == (2, 0.25)
    assert mg.grad(mg.grad(f))(-1.0) == 0
    assert value_and_slopes(lambda x: mg.maximum(x.sqrt(), x + 1), 0.0) == (1, 1)


def test_take():
    table = [Value(1.0), Value(2.0)]
    assert mg.take(table, 1) is mg.take(table, -1.0) is mg.take(table, Value(1.0)) is table[1]
    for index in (2, -3, 0.5, NAN, INF):
        with pytest.raises(IndexError, match="from -2 to 1"):
            mg.take(table, index)
