"""NumPy's functions on Values and on traced numbers, against the same code on floats."""

import math

import numpy as np
import pandas as pd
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
def test_compiled_code_gives_what_floats_give_and_the_same_slopes(name):
    def f(m):
        return np.multiply(STRAIGHT[name](m), 1.0)

    compiled = mg.jit(lambda m: (f(m), mg.jacobian(f)(m)), strict=True)
    for point in POINT, POINT[::-1, ::-1] * 0.9:
        value, slopes = compiled(point)
        np.testing.assert_allclose(value, f(point), rtol=1e-13)
        np.testing.assert_allclose(slopes, mg.jacobian(f)(point), rtol=1e-12, atol=1e-13)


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


def test_numbers_read_from_values_are_an_ordinary_array():
    values = POINT * Value(2.0)
    assert "Value(data=0.62," in repr(values)
    data = np.vectorize(lambda x: x.data)(values)
    assert type(data) is np.ndarray and np.array_equal(data, 2 * POINT)


def test_the_norm_is_flat_at_zero():
    gradient = mg.grad(np.linalg.norm)
    for f in gradient, mg.jit(gradient, strict=True):
        assert f(np.zeros(3)).tolist() == f([0.0, 0.0, 0.0]).tolist() == [0, 0, 0]
        assert f([3.0, 0.0, 4.0]) == pytest.approx([0.6, 0, 0.8])
    assert mg.grad(np.sqrt)(0.0) == math.inf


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


def test_a_pandas_method_that_wants_floats_is_given_a_way_round():
    column = pd.Series([1.0, 3.0])
    with pytest.raises(NotFollowedError, match=r"np.stack\(list\(column"):
        mg.grad(lambda frame: frame.mean().sum())(column.to_frame())
    assert mg.grad(lambda column: np.mean(np.stack(list(column))))(column).tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore")
def test_a_masked_number_is_not_taken_for_zero():
    row = np.ma.masked_equal([1.0, 2.0], 2)
    assert math.isnan(mg.nn.Neuron(2, nonlin=False)(row).data)
    assert math.isnan(mg.losses.mse([Value(1), Value(1)], row).data)
