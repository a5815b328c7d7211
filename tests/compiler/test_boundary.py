"""What is listed acts as the real thing does, at its edges too. What is not listed runs plainly."""

import importlib
import itertools
import linecache
import math
import random
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from scipy.interpolate import CubicSpline
from twice import assert_identical, check, check_program, hits, outcome, strict

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.compiler.trace.boundary import LISTED

EDGES = [0.75, 2.0, -0.5, 0.0, -0.0, 1.0, -1.0, 4.0, -2.5, 1e-320, 800.0, 1e300, math.inf, math.nan]
FEWER = [0.75, 2.0, -0.5, 0.0, -0.0, 1.0, -3.0, 1e300, -math.inf, math.nan]
OF_TWO = "atan2 copysign fmod hypot isclose log nextafter pow remainder".split()
OF_INTS = {"comb": 2, "factorial": 1, "gcd": 2, "isqrt": 1, "lcm": 2, "perm": 2}
OF_LISTS = {"dist": 2, "fsum": 1, "prod": 1, "sumprod": 2}
RUN_PLAINLY = {"frexp", "gamma", "ldexp", "nextafter", "remainder", "ulp"}


def defined(source, **scope):
    """A function that has a source, as one in a file does."""
    name = f"<{source}>"
    linecache.cache[name] = len(source), None, [source], name
    return eval(compile(source, name, "eval"), {"math": math, "np": np, **scope})


def same_outcome(found, expected):
    if isinstance(expected, (tuple, list)):
        return type(found) is type(expected) and all(map(same_outcome, found, expected))
    if type(expected) is float is type(found) and math.isfinite(expected):
        return found == pytest.approx(expected, rel=1e-13, abs=1e-300)
    return repr(found) == repr(expected)


def assert_acts_as_the_real_one(f, calls, *, compiles=True):
    fast = mg.jit(f)
    fast.dispatcher.budget.free = 30
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for arguments in calls:
            fast.dispatcher.budget.rest = 0
            found, expected = outcome(fast, *arguments), outcome(f, *arguments)
            assert same_outcome(found, expected), (arguments, found, expected)
    assert bool(hits(fast)) == compiles


@pytest.mark.parametrize("name", [x for x in LISTED["math"].split() if hasattr(math, x)])
def test_each_function_of_math(name):
    calls = [(x,) for x in EDGES]
    if name in OF_INTS:
        calls = itertools.product([5, 2, 0, -1], repeat=OF_INTS[name])
    elif name in OF_LISTS:
        calls = [([x, y], [y, 1.5])[: OF_LISTS[name]] for x in FEWER for y in FEWER]
    elif name in (*OF_TWO, "ldexp"):
        calls = list(itertools.product(FEWER, [3, -1] if name == "ldexp" else FEWER))
    f = defined(f"lambda *xs: math.{name}(*xs)")
    assert_acts_as_the_real_one(f, calls, compiles=name not in RUN_PLAINLY)


@pytest.mark.parametrize(
    "expression",
    """abs(x) bool(x) float(x) int(x) round(x) round(x,1) -x +x x//y x%y divmod(x,y) x/y x**y
    pow(x,2) x**-1 x**0.5 x+y x*y x<y x==y x!=y max(x,y) min(x,y) max([x,y,x,y]) sum([x,y])
    all([x,y]) any([x,y]) sorted([x,y]) (x)or(y) (x)and(y) not(x) x.is_integer()
    isinstance(x,float) type(x).__name__ hasattr(x,'tanh') getattr(x,'data',y)""".split(),
)
@pytest.mark.parametrize("numbers", [FEWER, [3, 2, 0, -7, 1]], ids=["floats", "ints"])
def test_operators_and_built_in_functions(expression, numbers):
    f = defined(f"lambda x, y: {expression}")
    is_missing = expression == "x.is_integer()" and not hasattr(numbers[0], "is_integer")
    calls = list(itertools.product(numbers, repeat=2))
    assert_acts_as_the_real_one(f, calls, compiles=not is_missing)


def test_every_listed_name_exists_in_some_python():
    newer = {"batched", "cbrt", "exp2", "sumprod"}
    for module, names in LISTED.items():
        assert set(names.split()) - set(dir(importlib.import_module(module))) <= newer


def fizz_buzz(n):
    match n % 3 == 0, n % 5 == 0:
        case True, True:
            return 3
        case True, False:
            return 1
        case _:
            return 0


def test_a_match_on_truths():
    check(fizz_buzz, 1, 15, 3, 5, 30, most=3)
    assert mg.vmap(fizz_buzz)(range(1, 31)).tolist() == list(map(fizz_buzz, range(1, 31)))
    with pytest.warns(RuntimeWarning, match="different paths"):
        assert mg.predict(lambda x: fizz_buzz(x[0].data), [1, 15, 3])[:, 0].tolist() == [0, 3, 1]


def test_types_after_a_branch():
    check(lambda x: isinstance(x if x > 0 else 0, int), 1.0, -1.0, most=2)
    check(lambda x: 1.0 if x > 0 else float(hasattr(x, "tanh")), 1.0, -1.0)
    check(lambda x: isinstance(max(Value(x), 0.0), Value), 1.0, -1.0, most=2)
    fast = strict(lambda x: max(Value(x), 0.0).data)
    assert fast(1.0) == 1
    with pytest.raises(AttributeError):
        fast(-1.0)


def solved(a):
    try:
        return np.linalg.solve(a, np.ones(2))
    except np.linalg.LinAlgError:
        return np.zeros(2)


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (lambda a: a.astype(int), [[1.5], [-2.5]]),
        (lambda a: a.astype(np.uint8) + np.uint8(200), [[1.0], [100.0]]),
        (lambda a: a.astype(np.float32).astype(float), [[1.0], [0.1]]),
        (lambda a: np.full_like(a.astype(int), 1.5), [[1.0], [2.0]]),
        (solved, [[[2.0, 0], [0, 1]], [[1.0, 2], [2, 4]]]),
        (lambda a: np.average(a, weights=a), [[1.0, 2.0], [0.0, 0.0]]),
        (lambda a: a[:1] // a[1:], [[5.0, 2.0], [5.0, 0.0]]),
        (lambda a: np.interp(a[0], [0, 1, 1], [0, 1, 5]), [[0.5], [1.0]]),
        (lambda a: np.power(a, 0.5), [[4.0], [-math.inf]]),
        (lambda a: np.arange(5.0)[np.floor(a[0]).astype(int)], [[1.5], [3.2], [7.0]]),
        (lambda a: 2.0 in a, [[1.0, 2.0], [1.0, 3.0]]),
        (lambda a: scipy.special.logsumexp(a), [[1.0, 2.0], [3.0, 3.0]]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_numpy_at_its_edges(f, calls):
    fast = mg.jit(f)
    for a in map(np.array, calls):
        assert_identical(outcome(fast, a), outcome(f, a))


def test_the_callers_error_state_is_kept():
    fast = strict(lambda a: 1 / (1 + np.exp(a)))
    assert fast(np.zeros(1)) == 0.5
    with np.errstate(all="raise"), pytest.raises((FloatingPointError, mg.TraceError)):
        fast(np.full(1, 1000.0))
    with np.errstate(over="ignore"):
        assert fast(np.full(1, 1000.0)) == 0
    assert hits(fast) == 2


def test_a_logarithm_that_is_nearly_whole():
    assert mg.vmap(lambda x: int(math.log(x, 10)))(np.full(40, 10.0)).tolist() == [1] * 40


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_draws_with_unusual_arguments():
    def program(jit):
        rng, buffer, table = np.random.default_rng(0), np.zeros(2), np.arange(6.0).reshape(2, 3)
        functions = [
            jit(lambda x: rng.standard_normal(out=buffer) * x),
            jit(lambda x: rng.permutation(table, 1) * x),
            jit(lambda x: rng.normal(0, x)),
        ]
        return [outcome(f, x) for f in functions for x in (1.0, 2.0, -1.0)]

    check_program(program, mg.jit)


def test_a_models_draws_are_each_their_own(tmp_path):
    rng = np.random.default_rng(0)

    def model(x):
        return list(rng.integers(np.zeros(2, int), np.full(2, 100)) + x[0])

    found = mg.predict(model, np.zeros(200), strict=True)
    assert (found[:, 0] != found[:, 1]).mean() > 0.9
    with pytest.raises(mg.TraceError, match="uniform or normal"):
        mg.export(lambda x: x[0] + rng.poisson(5.0), tmp_path / "model.mjs", inputs=1)


@pytest.mark.parametrize(
    "use",
    [
        lambda path: scipy.sparse.load_npz(path),
        lambda path: np.fromregex(path, "(1)", [("n", int)]),
        lambda path: pd.to_datetime("now"),
        lambda path: pd.get_option("display.width"),
        lambda path: sys.argv[0],
        lambda path: random.getstate(),
        lambda path: np.zeros(1).tofile(path),
    ],
)
def test_no_library_is_trusted_whole(use):
    with pytest.raises(mg.TraceError, match=r"it uses|cannot draw|method tofile"):
        strict(lambda x: [use("nowhere"), x][1])(1.0)


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_changes_to_libraries_objects_are_seen(monkeypatch):
    spline = CubicSpline([0, 1, 2], [0, 1, 4])
    height, rectified = mg.jit(lambda x: x * spline(1.5)), mg.jit(lambda x: Value(x).relu().data)
    doubled = mg.jit(lambda x: (Value(x) * 2).data)
    assert (height(1.0), rectified(-1.0), doubled(1.0)) == (2.25, 0, 2)
    spline.c *= 2
    monkeypatch.setattr(Value, "relu", lambda v: v * 0.1)
    assert (height(1.0), rectified(-1.0), hits(rectified)) == (4.5, -0.1, 2)
    monkeypatch.setattr(Value, "__mul__", lambda a, b: a + b)
    assert doubled(1.0) == 3


def test_an_assert_under_pytest_compiles():
    def f(x):
        assert x > 0, "it has to be positive"
        return math.log(x)

    with pytest.raises(AssertionError, match="positive"):
        check(f, 1.0, 2.0)(-1.0)


def test_a_module_that_is_edited_and_reloaded_compiles(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "reloaded.py").write_text("def f(x):\n    return x if x > 0 else 0.0\n")
    module = importlib.import_module("reloaded")
    check(module.f, 1.0, -1.0)
    file.write_text("# edited\ndef f(x):\n    return -x if x > 0 else 1.0\n")
    check(importlib.reload(module).f, 1.0, -1.0)
    del sys.modules["reloaded"]


def test_autoreload_gives_a_compiled_function_its_new_body():
    autoreload = pytest.importorskip("IPython.extensions.autoreload")
    old, new = strict(lambda x: x + 1), strict(lambda x: x + 2)
    assert old(1.0) == 2
    autoreload.update_generic(old, new)
    assert old(1.0) == 3


def test_without_llvmlite_everything_runs_plainly():
    code = """if True:
        import sys, warnings
        sys.modules["llvmlite"] = None
        import micrograd_runst as mg
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            double = mg.jit(lambda x: 2 * x)
            print([double(1.0) for _ in range(3)], mg.vmap(lambda x: x + 1)([1.0, 2.0]).tolist())
            model = mg.nn.MLP(1, [1], seed=0)
            optimizer = mg.optim.SGD(model.parameters(), 0.3)
            mg.fit(model, [0, 1], [0, 1], optimizer=optimizer, epochs=99)
            print(mg.predict(model, [2]).round(2).tolist())
        print(len(seen), all("llvmlite" in str(x.message) for x in seen))
    """
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert printed.stdout == "[2.0, 2.0, 2.0] [2.0, 3.0]\n[[2.0]]\n3 True\n", printed.stderr
