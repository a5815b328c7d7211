"""Arguments, results, methods and limits of `jit`."""

import collections
import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize, rosen, rosen_der, rosen_hess

import micrograd_runst as mg


@mg.jit
def decorated(x):
    return x + 1


def rosenbrock(x):
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in itertools.pairwise(x))


def test_derivatives_match_scipys_and_drive_its_optimiser():
    x = np.linspace(-1, 1, 30)
    fast = mg.jit(mg.value_and_grad(rosenbrock))
    value, gradient = fast(x)
    assert value == pytest.approx(rosen(x))
    np.testing.assert_allclose(gradient, rosen_der(x))
    np.testing.assert_allclose(mg.jit(mg.hessian(rosenbrock))(x), rosen_hess(x))
    np.testing.assert_allclose(minimize(fast, np.zeros(5), jac=True).x, 1, atol=1e-4)


def test_arguments_and_results_keep_their_structure():
    Pair = collections.namedtuple("Pair", "low high")

    @mg.jit
    def f(pair, table, matrix, *, mode="sum", negate=False):
        total = pair.low + pair.high if mode == "sum" else pair.high
        return (
            {"total": -total if negate else total, "rows": [table["a"], [1]]},
            np.exp(matrix),
            None,
        )

    found, matrix, nothing = f(Pair(1, np.float32(2)), {"a": [3, 4]}, np.zeros((2, 3), int))
    assert found["total"] == 3 and type(found["total"]) is type(1 + np.float32(2))
    assert nothing is None
    assert found["rows"] == [[3, 4], [1]]
    np.testing.assert_array_equal(matrix, np.ones((2, 3)))
    assert f(Pair(1, 2), {"a": []}, np.zeros(0), mode="high", negate=True)[0]["total"] == -2


def test_any_kind_of_sequence_and_a_new_length():
    f = mg.jit(lambda xs: sum(x * x for x in xs))
    strided = np.arange(6.0)[::2]
    for xs in [0, 2, 4], (0.0, 2, 4), range(0, 6, 2), strided, pd.Series(strided), [4, 2]:
        assert f(xs) == 20


def test_returned_arrays_are_the_callers_own():
    double = mg.jit(lambda xs: 2 * xs)
    first = double(np.array([1, 2]))
    double(np.array([5, 6]))[:] = 0
    assert first.tolist() == [2, 4]


def test_whole_number_arithmetic():
    def f(a, b):
        return [a % b, a // b, math.floor(a), math.ceil(a), 7 % b, 7 // b]

    fast = mg.jit(f, strict=True)
    for a, b in itertools.product([7, -7, 6, 2.5, -0.5], [2, -3]):
        assert repr(fast(a, b)) == repr(f(a, b))


def test_inside_another_transformation_it_is_the_plain_function():
    cube = mg.jit(lambda x: x**3)
    assert mg.grad(cube)(2.0) == 12
    assert mg.grad(lambda a: mg.jit(lambda x: a * a * x)(3.0) * a)(2.0) == 36
    assert mg.jit(lambda x: cube(x) + cube(2))(3) == 35


def test_methods_and_pickles():
    class Line:
        def __init__(self, slope):
            self.slope = slope

        @mg.jit
        def at(self, x):
            return self.slope * x

    class Raised(Line):
        def at(self, x):
            return super().at(x) + 1

    raised = Raised(3)
    assert (Line(2).at(5), raised.at(5), raised.at(5)) == (10, 16, 16)
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(pickle.dumps(mg.jit(rosenbrock)))([0, 0]) == 1


def test_numpy_scalars_and_arrays_meet_traced_numbers():
    def f(x):
        return np.True_ == (x > 0), np.float64(0) < x, np.arange(2.0) * x, x - np.arange(2.0)

    np.testing.assert_equal(mg.jit(f)(3.0), f(3.0))


def test_the_listing_shows_a_matrix_product_in_plain_sums():
    def layer(weights, xs):
        return [[mg.tanh(sum(w * x for w, x in zip(row, xs))) for row in weights] for xs in xs]

    text = mg.jit(layer).loops(np.ones((20, 30)), np.ones((10, 30)))
    assert "matrix product" in text and "k < 30" in text and "tanh" in text
    assert "scalar code" not in text


def test_many_instances_of_a_class_share_one_budget():
    class Particle:
        def __init__(self, speed):
            self.speed = speed

        @mg.jit
        def distance(self, time):
            return self.speed * time

    particles = [Particle(float(i)) for i in range(200)]
    assert [particle.distance(2.0) for particle in particles] == list(range(0, 400, 2))
    assert 1 < Particle.distance.dispatcher.budget.compiles < 20
