"""NumPy's functions on Values and on traced numbers, against the same code on floats."""

import math

import numpy as np
import pytest
from array_style import BRANCHING, POINT, STRAIGHT

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core.ndarrays import NotFollowedError, object_array
from micrograd_runst.core.nodes import data_of

EXAMPLES = STRAIGHT | BRANCHING


def numbers(result):
    return np.array([data_of(x) for x in np.asarray(result, object).flat], float)


@pytest.mark.parametrize("name", EXAMPLES)
def test_values_give_what_floats_give(name):
    _, got = mg.grad(lambda m: (0, EXAMPLES[name](m)), has_aux=True)(POINT)
    expected = EXAMPLES[name](POINT)
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(numbers(got), numbers(expected), rtol=1e-13)


@pytest.mark.parametrize("name", STRAIGHT)
def test_traced_numbers_give_what_floats_give(name, monkeypatch):
    from micrograd_runst.compiler.trace.symbol import Symbol

    for hook in "__array_ufunc__", "__array_function__":
        monkeypatch.setattr(Symbol, hook, getattr(Value, hook), raising=False)
    f = STRAIGHT[name]
    compiled = mg.jit(lambda m: f(object_array(m.flat, m.shape)))
    for point in POINT, POINT[::-1, ::-1] * 0.9:
        np.testing.assert_allclose(compiled(point), f(point), rtol=1e-13)


@pytest.mark.parametrize("name", EXAMPLES)
def test_slopes_match_differences_of_the_code_on_floats(name):
    assert mg.gradcheck(lambda m: np.multiply(EXAMPLES[name](m), 1.0), POINT + 0.003)


@pytest.mark.parametrize(
    "f",
    [
        np.nan_to_num, np.max, np.argmax, np.argmin, np.sort, np.median, np.sign, np.floor,
        np.isinf, np.nanmean, np.fmax.reduce, np.sqrt, lambda v: v.clip(0, 1), lambda v: 1 / v,
    ],
)  # fmt: skip
def test_nans_and_infinities_go_as_they_do_on_floats(f):
    point = np.array([1.0, -math.inf, math.nan, 0.0, math.inf])
    with np.errstate(all="ignore"):
        got, expected = f(object_array(map(Value, point), point.shape)), f(point)
    np.testing.assert_array_equal(numbers(got), numbers(expected))


def test_the_norm_is_flat_at_zero():
    assert mg.grad(np.linalg.norm)(np.zeros(3)).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (np.linalg.svd, r"linalg\.svd .*define_op"),
        (np.fft.fft, r"fft\.fft .*\.data"),
        (np.spacing, "spacing"),
        (lambda m: np.linalg.norm(m, 2), "linalg.norm of a matrix"),
        (lambda m: np.quantile(m, 0.5, method="lower"), "quantile .*method"),
        (lambda m: m.sum(dtype=int), "dtype"),
        (lambda m: np.zeros((2, 3)).__iadd__(m), "zeros_like"),
        (lambda m: np.exp(np.array([m[0, 0], 1.0])), r"exp.*np\.stack"),
        (lambda m: np.isnan(np.asarray(m)), "isnan.*asanyarray"),
        (lambda m: m + np.ma.masked_less(POINT, 0), "masked"),
    ],
)
def test_what_cannot_be_followed_is_named(f, message):
    with pytest.raises(NotFollowedError, match=message):
        mg.jacobian(f)(POINT)
