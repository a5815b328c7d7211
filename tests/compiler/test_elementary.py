"""The vector functions against mpmath, on each kind of CPU that this one can stand in for."""

import ctypes
import math
from functools import cache
from pathlib import Path

import fit_coefficients
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from micrograd_runst.compiler.llvm import coefficients, machine
from micrograd_runst.compiler.llvm.elementary import FUNCTIONS
from micrograd_runst.compiler.llvm.ir import INDEX, Function, Register, Type

HOST = machine.host()
TARGETS = {
    "host": HOST,
    "avx2": machine.Target(HOST.triple, "x86-64", "+sse2,+avx,+avx2,+fma"),
    "baseline": machine.Target(HOST.triple, "x86-64", "+sse2"),
}
DTYPES = {"double": np.float64, "float": np.float32}
REFERENCES = {  # name: (exact, with IEEE 754's special cases)
    "exp": (mp.exp, np.exp),
    "expm1": (mp.expm1, np.expm1),
    "tanh": (mp.tanh, np.tanh),
    "log": (mp.log, np.log),
    "log1p": (mp.log1p, np.log1p),
    "sin": (mp.sin, np.sin),
    "cos": (mp.cos, np.cos),
    "tan": (mp.tan, np.tan),
    "atan": (mp.atan, np.arctan),
    "exp2": (lambda x: 2**x, np.exp2),
    "log2": (lambda x: mp.log(x, 2), np.log2),
    "log10": (mp.log10, np.log10),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt),
    "asin": (mp.asin, np.arcsin),
    "acos": (mp.acos, np.arccos),
    "sinh": (mp.sinh, np.sinh),
    "cosh": (mp.cosh, np.cosh),
    "asinh": (mp.asinh, np.arcsinh),
    "acosh": (mp.acosh, np.arccosh),
    "atanh": (mp.atanh, np.arctanh),
    "erf": (mp.erf, special.erf),
    "normal_cdf": (mp.ncdf, special.ndtr),
}
OF_TWO = {"hypot": (mp.hypot, np.hypot), "atan2": (mp.atan2, np.arctan2)}
each_function = pytest.mark.parametrize("name", REFERENCES)
each_element = pytest.mark.parametrize("element", DTYPES)


@pytest.fixture(params=TARGETS)
def target(request):
    target = TARGETS[request.param]
    if not all(HOST.has(f[1:]) for f in target.features.split(",") if f.startswith("+")):
        pytest.skip(f"this CPU cannot run {request.param} code")
    return target


def module(name, type, target):
    """`apply(xs, ys, count)`, which replaces each x by the function of x (and perhaps of y)."""
    function = Function(
        f"void @apply({type}* %xs, {type}* %ys, i64 %count)", has_fma=target.has_fma
    )

    def body(index, _):
        places = []
        for array in ["%xs", "%ys"][: 2 if name in ("pow", *OF_TWO) else 1]:
            scalars, place = f"%{function.fresh()}", f"%{function.fresh()}"
            first = function.let(type, f"bitcast {type}* {array} to {type.element}*").name
            function.do(
                f"{scalars} = getelementptr {type.element}, {type.element}* {first}, {index}"
            )
            function.do(f"{place} = bitcast {type.element}* {scalars} to {type}*")
            places.append(f"{type}* {place}, align 4")
        result = FUNCTIONS[name](*(function.let(type, f"load {type}, {at}") for at in places))
        function.do(f"store {result}, {places[0]}")

    function.repeat(Register(function, INDEX, "%count"), type.lanes, body)
    function.do("ret void")
    return machine.module_text([function])


def run(name, element, xs, ys=(), *, target=HOST, lanes=8):
    engine = machine.load(module(name, Type(element, lanes), target), target)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    padded = [np.resize(np.asarray(a, DTYPES[element]), len(xs) + lanes) for a in (xs, ys)]
    signature(engine.get_function_address("apply"))(*(a.ctypes.data for a in padded), len(xs))
    return padded[0][: len(xs)]


@cache
def arguments(element):
    """Every magnitude, the everyday range, and both sides of each place where a method changes."""
    dtype, rng = DTYPES[element], np.random.default_rng(0)
    info = np.finfo(dtype)
    least, tiny, most = float(info.smallest_subnormal), float(info.tiny), float(info.max)
    seams = [least, tiny, most / 2, 0.5, 0.5**0.5, 1, 2**0.5, 2**0.5 - 1, 1 - 0.5**0.5, 22, 2**20]
    seams += [math.log(most), math.log(tiny), math.log(least), math.log(least) - math.log(2)]
    seams += [math.log(most) + math.log(2), 2**60, info.maxexp, math.log2(least)]
    seams += [k * math.log(2) / 4 for k in range(1, 8)]
    seams += [k * math.pi / 4 for k in (*range(1, 9), 58, 322, 409102, 1_000_000)]
    seams = np.array(seams, dtype)
    sizes = [
        [0, most, math.inf, math.nan],
        *(seams, np.nextafter(seams, dtype(0)), np.nextafter(seams, dtype(math.inf))),
        np.exp(rng.uniform(math.log(least), math.log(most), 100)),
        np.exp(rng.uniform(-20, 15, 100)),
        *(rng.uniform(0, top, 100) for top in (1, 4, 16, 40, -math.log(least))),
    ]
    sizes = np.concatenate(sizes).astype(dtype)
    return np.concatenate([sizes, -sizes])


def expected(name, *xs):
    """The exact result: a float if it is a special case, else an mpmath number."""
    exact, ieee = (REFERENCES | OF_TWO)[name]
    with np.errstate(all="ignore"), mp.workprec(100):
        rough = float(ieee(*xs))
        is_special = not all(map(math.isfinite, [*xs, rough])) or (name == "atan2" and 0 in xs)
        is_special |= rough == 0 and not 1 < abs(xs[0]) < 1100
        return rough if is_special else exact(*map(mp.mpf, xs))


def assert_within_4_ulp(name, xs, results):
    info = np.finfo(results.dtype)
    for x, result in zip(xs.tolist(), results.tolist()):
        exact = expected(name, *np.atleast_1d(x).tolist())
        if abs(exact) / (1 + float(info.eps) / 4) > float(info.max):
            exact = math.copysign(math.inf, exact)
        if isinstance(exact, float):
            assert repr(result) == repr(float(results.dtype.type(exact))), f"{name}({x!r})"
        else:
            ulp = 2.0 ** (max(mp.frexp(exact)[1] - 1, info.minexp) - info.nmant)
            assert abs(result - exact) / ulp <= 4, f"{name}({x!r})"


@each_function
@each_element
def test_within_4_ulp_over_the_whole_range(name, element, target):
    xs = arguments(element)
    assert_within_4_ulp(name, xs, run(name, element, xs, target=target))


@pytest.mark.parametrize("name", OF_TWO)
@each_element
def test_functions_of_two_within_4_ulp(name, element, target):
    xs = arguments(element)
    edges = np.array([0, -0.0, 1, -1, math.inf, -math.inf, math.nan], xs.dtype)
    ys = np.concatenate([np.roll(xs, 1), np.random.default_rng(0).permutation(xs), *[edges] * 7])
    xs = np.concatenate([xs, xs, edges.repeat(7)])
    assert_within_4_ulp(name, np.column_stack([xs, ys]), run(name, element, xs, ys, target=target))


@each_function
@given(xs=st.lists(st.floats(), min_size=1, max_size=8))
def test_within_4_ulp_whatever_the_other_lanes_hold(name, xs):
    assert_within_4_ulp(name, np.array(xs), run(name, "double", xs))


@each_function
@each_element
@pytest.mark.parametrize("lanes", [1, 3, 16])
def test_the_number_of_lanes_changes_nothing(name, element, lanes):
    xs = arguments(element)
    np.testing.assert_array_equal(run(name, element, xs, lanes=lanes), run(name, element, xs))


@each_element
@pytest.mark.parametrize("name", ["tanh", "sin", "cos", "erf", "normal_cdf"])
def test_bounded_functions_stay_bounded(name, element, target):
    assert abs(run(name, element, np.linspace(-45, 45, 100_001), target=target)).max() <= 1


@each_element
def test_landmarks_are_exact(element, target):
    landmarks = [("exp", 0, 1), ("cos", 0, 1), ("normal_cdf", 0, 0.5), ("tanh", -25, -1)]
    for name, x, result in landmarks:
        assert run(name, element, [x], target=target) == [result]
    n = np.arange(23.0 if element == "double" else 11.0)
    series = [("log10", 10**n, n), ("log2", 2**-n, -n), ("exp2", n, 2**n), ("cbrt", n**3, n)]
    for name, xs, results in series:
        assert run(name, element, xs, target=target).tolist() == results.tolist()


GAMMAS = {
    "lgamma": (lambda x: mp.loggamma(x).real, special.gammaln),
    "digamma": (mp.digamma, special.digamma),
}


@pytest.mark.parametrize("name", GAMMAS)
@each_element
@pytest.mark.parametrize("lanes", [1, 8])
def test_the_gamma_functions_within_a_few_ulp_of_their_terms(name, element, lanes, target):
    xs = np.concatenate([arguments(element), np.arange(-12, 12, 0.25, DTYPES[element])])
    exact, ieee = GAMMAS[name]
    eps = float(np.finfo(xs.dtype).eps)
    for x, result in zip(xs.tolist(), run(name, element, xs, target=target, lanes=lanes).tolist()):
        is_pole = x <= 0 and x.is_integer()
        if is_pole or not math.isfinite(x):
            at_edge = math.inf if (name, x) == ("lgamma", -math.inf) else float(ieee(x))
            assert repr(result) == repr(at_edge), x
            continue
        with mp.workprec(120):
            expected = exact(mp.mpf(x))
            if abs(expected) > float(np.finfo(xs.dtype).max):
                assert result == math.copysign(math.inf, expected), x
                continue
            terms = 0 if name == "lgamma" and x > 0 else 1 + abs(exact(mp.mpf(abs(x))))
            assert abs(result - expected) <= 4 * eps * (abs(expected) + terms), x


@each_element
def test_pow(element, target):
    bases, exponents = [2, -2, 0, -4, 9, 0], [3, -3, 0, 0.5, 0.5, -1]
    results = run("pow", element, bases, exponents, target=target)
    np.testing.assert_array_equal(results, [8, -0.125, 1, math.nan, 3, math.inf])


@pytest.mark.parametrize("name", REFERENCES | GAMMAS)
@each_element
def test_builds_as_vector_code_for_aarch64(name, element):
    arm = machine.Target("aarch64-unknown-linux-gnu", "generic", "+neon")
    assert "fmla" in machine.assembly(module(name, Type(element, 4), arm), arm)


# mpmath 1.4 wants a keyword that 1.3 lacks, and PyTorch, among the peers, brings in 1.3.
@pytest.mark.filterwarnings("ignore:Descending .* order of polynomial:DeprecationWarning")
def test_the_coefficients_are_those_that_the_script_derives():
    assert Path(coefficients.__file__).read_text(encoding="utf-8") == fit_coefficients.source()
