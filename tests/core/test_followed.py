"""Every listed NumPy and SciPy function against the real one, on Values and under `jit`.

One table says how to call each with two arrays, `a` and `b`. The arrays are then ordinary numbers,
edge cases, ints, bools, and shapes that do not fit.
"""

import warnings
from functools import partial
from math import inf, nan

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import micrograd_runst as mg
from micrograd_runst.compiler.runtime import sites
from micrograd_runst.core import array_functions, ufuncs
from micrograd_runst.core.ndarrays import NotFollowedError

A = np.array([[0.81, 0.22, 0.38], [0.14, 0.93, 0.47], [0.26, 0.35, 0.69]])
B = np.array([[0.42, 0.75, 0.18], [0.66, 0.29, 0.54], [0.87, 0.13, 0.31]])
TIES = np.array([[1.0, 1.0, 0.0], [-2.0, 0.0, 2.0], [0.5, -0.5, 1.0]])
WILD = np.array([[inf, 1.0, -0.0], [nan, -inf, 2.0], [5.0, 0.0, -inf]])
INTS = np.array([[4, -2, 1], [1, 3, 2], [2, 0, 5]])
EDGES = {
    "other numbers": (B * 7 - 3, A * 5 - 2),
    "ties and zeros": (TIES, TIES.T),
    "all zeros": (0 * A, 0 * A),
    "singular": (np.arange(1.0, 10).reshape(3, 3), np.ones((3, 3))),
    "not finite": (WILD, TIES),
    "not finite, second": (TIES.T, WILD),
}
OTHER_DTYPES = {
    "ints": (INTS, abs(INTS.T) + 1),
    "ints and floats": (INTS, B * 3),
    "bools": (A > 0.3, B > 0.3),
    "bytes": (np.full((3, 3), 200, np.uint8), np.full((3, 3), 100, np.uint8)),
}
OTHER_SHAPES = {
    "that do not fit": (A[:2], B[:, :2]),
    "with one column": (A, B[:, :1]),
    "of one row": (A[:1], B[:1]),
    "that are flat": (A[0], B[0]),
    "that are stacked": (np.stack([A, B, A.T]), np.stack([B, A, B.T])),
    "that are empty": (A[:, :0], B[:, :0]),
}


def written(function, target, *arguments):
    function(target := target.copy(), *arguments)
    return target


def one(*more, **options):
    return lambda f, a, b: f(a, *more, **options)


def two(*more, **options):
    return lambda f, a, b: f(a, b, *more, **options)


POSITIONS = one()  # np.where with no choices, which is np.nonzero
# Names, and the ways to call each of them.
FUNCTIONS = {
    """shape ndim size iscomplexobj isrealobj ravel transpose matrix_transpose squeeze atleast_1d
    atleast_2d atleast_3d unstack flip fliplr flipud rot90 diagonal real copy diag diagflat tril
    triu hstack vstack dstack column_stack stack concatenate diff ediff1d trapz trapezoid trace
    zeros_like ones_like nan_to_num round around sinc cov corrcoef argsort argwhere nonzero
    flatnonzero nanargmax nanargmin isposinf isneginf isreal iscomplex sort linalg.inv
    linalg.det linalg.slogdet linalg.cholesky""": [one()],
    """sum prod max min amax amin any all ptp mean var std average nansum nanmean count_nonzero
    argmax argmin median linalg.norm""": [one(), one(axis=0), one(axis=-1, keepdims=True)],
    "cumsum cumprod": [one(), one(1)],
    """may_share_memory shares_memory broadcast_arrays append meshgrid outer kron cross dot vdot
    inner tensordot isclose allclose array_equal array_equiv isin cov corrcoef linspace
    linalg.solve""": [two()],
    "concatenate stack hstack vstack dstack column_stack block linalg.multi_dot": [
        lambda f, a, b: f([a, b])
    ],
    "convolve correlate polyval polyadd polysub outer dot linalg.solve": [
        lambda f, a, b: f(a[0], b[0]),
        lambda f, a, b: f(a, b[0]),
    ],
    "split array_split hsplit vsplit tile repeat roll resize pad": [one(3)],
    "expand_dims rollaxis delete take argpartition round linalg.matrix_power diff": [one(1)],
    "swapaxes moveaxis": [one(0, 1)],
    "reshape broadcast_to": [one((1, 3, 3))],
    "dsplit": [lambda f, a, b: f(a[None], 3)],
    "array_repr array_str array2string": [lambda f, a, b: type(f(a[:0])) is str],
    "result_type": [lambda f, a, b: np.ones(1, f(a, b)) * a],
    "empty_like": [lambda f, a, b: f(a).shape],
    "full_like": [one(1.5), one(1.5, dtype=int), lambda f, a, b: f(a, b[0])],
    "zeros_like": [one(dtype=bool), one(shape=2), one(float)],
    "insert": [lambda f, a, b: f(a, 1, b[0], axis=0)],
    "take_along_axis": [one(np.eye(3, dtype=int), 1)],
    "choose": [lambda f, a, b: f([0, 1, 0], [a, b])],
    "compress": [lambda f, a, b: f([True, False, True], a, axis=1)],
    "copyto fill_diagonal": [lambda f, a, b: written(f, a, b[0])],
    "put": [lambda f, a, b: written(f, a, [0, 2, 2], b[0])],
    "put_along_axis": [lambda f, a, b: written(f, a, np.eye(3, dtype=int), b, 1)],
    "einsum": [lambda f, a, b: f("ij,jk", a, b), lambda f, a, b: f("ii", a)],
    "vander gradient": [lambda f, a, b: f(a[0])],
    "clip": [one(0, 1), two(0.8)],
    "apply_along_axis": [lambda f, a, b: f(np.sum, 1, a)],
    "searchsorted digitize": [lambda f, a, b: f(np.sort(a[0]), np.sort(b[0]))],
    "where": [POSITIONS, lambda f, a, b: f(a > b, a, b), lambda f, a, b: f(a > b, 1, 0.5)],
    "select": [lambda f, a, b: f([a < b, a > 0.5], [a, b], 3)],
    "pad": [one(1, "reflect"), one(2, mode="wrap"), one(1, constant_values=2.5)],
    "var std": [one(ddof=1)],
    "average": [lambda f, a, b: f(a, weights=b), lambda f, a, b: f(a, 0, b[0])],
    "quantile": [one([0.25, 1], 1)],
    "percentile": [one(30)],
    "tensordot": [two(1), two(([0], [1]))],
    "linspace": [lambda f, a, b: f(a[0], 5.0, 3), two(4, False)],
    "interp": [
        lambda f, a, b: f(a, [0, 0.5, 1], b[0]),
        lambda f, a, b: f(a, [0, 1, 1], [0, 1, 5]),
        lambda f, a, b: f(0.5, np.cumsum(abs(a[0])), b[2], left=-1),
    ],
    "linalg.norm": [one(1), one(inf), *(one(p, 1) for p in (0, 1, 3, -1, -inf))],
    "linalg.matrix_power": [one(0), one(-2), one(3)],
    "linalg.cholesky": [lambda f, a, b: f(a @ np.swapaxes(a, -1, -2) + np.eye(3))],
}
NEED_THE_NUMBERS = array_functions.QUERIES | {np.sort, np.median, np.quantile, np.percentile}

# What these give at a pole, or for an infinity, depends on the order of their steps.
LINEAR_ALGEBRA = {*array_functions.OF_SQUARE_MATRICES}
UNSETTLED = {
    "not finite": {*LINEAR_ALGEBRA, np.quantile, special.softmax, special.gammaln, special.betaln},
    "not finite, second": {*LINEAR_ALGEBRA, np.interp, special.betaln},
    "ties and zeros": {special.betaln},
    "all zeros": {special.betaln},
}


def cases(function, others):
    found = {"ordinary": (A, B)} | EDGES | others
    return [(case, x) for case, x in found.items() if function not in UNSETTLED.get(case, ())]


def numpys(name):
    return getattr(np.linalg if "." in name else np, name.rpartition(".")[2], None)


def calls():
    """(function, way to call it), for every function that is followed."""
    for names, ways in FUNCTIONS.items():
        yield from ((f, way) for f in filter(None, map(numpys, names.split())) for way in ways)
    yield sliding_window_view, one(2, 0)
    for name in array_functions.SCIPYS:
        yield from ((getattr(special, name), way) for way in (one(), one(axis=1)))
    yield special.logsumexp, lambda f, a, b: f(a, 0, b, keepdims=True)
    yield special.logsumexp, lambda f, a, b: f([a[0, 0], 0.5, b[0, 0]])
    scipys = [getattr(special, name) for name in ufuncs.SCIPYS]
    for ufunc in (*ufuncs.UFUNCS, *ufuncs.PRODUCTS, *scipys):
        yield ufunc, [one(), two(), two(0.8)][ufunc.nin - 1]
    for ufunc in ufuncs.ON_MASKS:
        yield ufunc, lambda f, a, b: f(*(a > 0.3, b > 0.3)[: f.nin])
    for ufunc in np.add, np.subtract, np.multiply, np.maximum, np.logaddexp, np.logical_or:
        yield ufunc, lambda f, a, b: f.reduce(a, 1)
        if ufunc in ufuncs.NEUTRAL:
            yield ufunc, lambda f, a, b: f.reduce(a, initial=1, where=b > 0.3)
        else:
            yield ufunc, lambda f, a, b: f.reduce(a, initial=1)
        yield ufunc, lambda f, a, b: f.accumulate(a)
        yield ufunc, lambda f, a, b: f.reduceat(a, [0, 2])
        yield ufunc, lambda f, a, b: f.outer(a[0], b)
        yield ufunc, lambda f, a, b: f(a, b, out=a.copy(), where=b > 0.3)
    yield np.add, lambda f, a, b: written(f.at, a, [0, 0], b[0])
    yield np.power, one(0.5)
    yield np.power, one(-1)
    for dtype in float, int, bool:
        yield np.copy, lambda f, a, b, dtype=dtype: np.nan_to_num(a, True, 0, 9, -9).astype(dtype)
    yield np.copy, lambda f, a, b: written(type(a).fill, a, 1.5)
    yield np.copy, lambda f, a, b: written(type(a).__setitem__, a, 0, b[0])


CALLS = list(calls())
each_call = pytest.mark.parametrize(
    ("function", "way"), CALLS, ids=[function.__name__ for function, _ in CALLS]
)


def outcome(f, arrays):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return f(*(x.copy() for x in arrays))
        except Exception as error:
            return error


def on_values(f):
    def numbers(a, b):
        return mg.grad(lambda a, b: (0, f(a, b)), (0, 1), has_aux=True)(a, b)[1]

    return numbers


def assert_same(got, expected, case):
    if isinstance(expected, Exception):
        assert type(got) is type(expected), f"{case}: {got!r}, not {expected!r}"
    elif isinstance(got, Exception):
        raise AssertionError(case) from got
    elif isinstance(expected, (tuple, list)):
        assert len(got) == len(expected), case
        for pair in zip(got, expected):
            assert_same(*pair, case)
    else:
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), case
        np.testing.assert_allclose(got * 1.0, expected * 1.0, 1e-11, 1e-13, err_msg=case)


def test_the_table_covers_the_lists():
    listed = {*array_functions.NUMPYS, *ufuncs.UFUNCS, *ufuncs.ON_MASKS, *ufuncs.PRODUCTS}
    assert listed <= {function for function, _ in CALLS}
    assert all(array_functions.is_followed(f) or ufuncs.is_followed(f) for f, _ in CALLS)


def test_functions_are_known_by_identity():
    for function in np.linalg.svd, np.emath.log, np.ma.sum, np.fft.fft, np.exp, sum, [], None:
        assert not array_functions.is_followed(function)
    for ufunc in special.expm1, special.exp2, special.j0, np.spacing, np.frompyfunc(abs, 1, 1), []:
        assert not ufuncs.is_followed(ufunc)


@each_call
def test_on_values(function, way):
    f = partial(way, function)
    for case, arrays in cases(function, OTHER_SHAPES):
        got = outcome(on_values(f), arrays)
        if case == "ordinary" or not isinstance(got, NotFollowedError):
            assert_same(got, outcome(f, arrays), case)


@each_call
def test_under_jit(function, way, monkeypatch):
    monkeypatch.setattr(sites, "ALLOWANCE", inf)  # each of many calls here has to compile
    f = partial(way, function)
    expected = outcome(f, (A, B))
    if function not in NEED_THE_NUMBERS and way is not POSITIONS:
        compiled = mg.jit(f, strict=True)
        assert_same(outcome(compiled, (A, B)), expected, "compiled")
    compiled = mg.jit(f)
    for case, arrays in cases(function, OTHER_DTYPES):
        assert_same(outcome(compiled, arrays), outcome(f, arrays), case)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda a: np.linspace(a, 5.0, 3, dtype=int), "np.linspace with dtype=int"),
        (lambda a: np.mean(a, dtype=int), "np.mean with dtype=int"),
        (lambda a: a.mean(0, np.float32), "np.mean with dtype=float32"),
        (lambda a: np.sum(a, dtype=np.float32), "float32"),
        (lambda a: np.concatenate([a, a], dtype=np.float32), "np.concatenate with dtype"),
        (lambda a: a.astype(np.float32), "astype.*float32"),
        (lambda a: np.zeros_like(a, np.float32), "zeros_like.*float32"),
        (lambda a: a * 1j, "complex"),
        (lambda a: np.add.outer(a, a, where=False), "np.add.outer with the keyword where"),
        (lambda a: np.subtract.reduce(a, initial=0, where=B > 0.3), "keyword where"),
        (lambda a: np.mean(a, where=B > 0.3), "np.mean with the keyword where"),
        (lambda a: np.mean(a, 0, None, None, True), "by name"),
        (lambda a: np.copyto(a.copy(), 0, where=B > 0.3), "keyword where"),
        (lambda a: np.pad(a, 1, "mean"), "np.pad with mode='mean'"),
        (lambda a: np.interp(0.5, a[0], a[1]), "do not increase"),
        (lambda a: a.copy().partition(1), "method partition"),
        (lambda a: special.j0(a), "scipy.special.j0"),
        (lambda a: special.logsumexp(a, return_sign=True), "logsumexp .*return_sign"),
    ],
)
def test_what_is_not_listed_is_refused_by_name_or_runs_plainly(f, message):
    with pytest.raises(NotFollowedError, match=message):
        mg.grad(lambda a: (0, f(a)), has_aux=True)(A)
    if (expected := outcome(f, [A])) is not None and "outer" not in message:  # that one is garbage
        assert_same(outcome(mg.jit(f), [A]), expected, "under jit")


@pytest.mark.parametrize(
    ("f", "first", "then"),
    [
        (lambda a: a.astype(np.uint8) + np.uint8(200), 1.0, 100.0),
        (lambda a: np.linspace(a * [1, 2, 3], 5.0, 3).sum(0), 2.0, 1.0),
        (lambda a: np.array([5.0]) // a, 2.0, 0.0),
        (lambda a: np.power(a, 0.5), 4.0, -inf),
        (lambda a: np.average([1.0], weights=a), 1.0, 0.0),
        (lambda a: np.hstack(a), 1.0, 2.0),
    ],
)
def test_a_later_call_meets_an_edge(f, first, then):
    compiled = mg.jit(f)
    for x in np.array([first]), np.array([then]):
        assert_same(outcome(compiled, [x]), outcome(f, [x]), str(x))
        assert_same(outcome(lambda x: on_values(lambda a, b: f(a))(x, x), [x]), outcome(f, [x]), "")


@pytest.mark.parametrize("join", [np.hstack, np.vstack, np.stack, np.column_stack, np.dstack])
def test_joining_the_elements_of_one_array(join):
    assert_same(on_values(lambda a, b: join(a))(A[0], B), join(A[0]), "")


def test_numpy_raises_where_it_is_set_to():
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        mg.grad(np.log)(-1.0)
