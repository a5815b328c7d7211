"""grad and its relatives, ops declared with define_op, and gradcheck."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import micrograd_runst as mg
from micrograd_runst import Value, grad
from micrograd_runst.ops import FUNCTIONS


def rosenbrock(x):
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


@given(st.lists(st.floats(-2, 2), min_size=2, max_size=5))
def test_against_scipys_rosenbrock(x):
    value, gradient = mg.value_and_grad(rosenbrock)(np.array(x))
    assert value == pytest.approx(optimize.rosen(x))
    assert gradient == pytest.approx(optimize.rosen_der(x), abs=1e-9)
    assert mg.hessian(rosenbrock)(x) == pytest.approx(optimize.rosen_hess(np.array(x)), abs=1e-9)


def test_shapes_and_types():
    assert repr(mg.value_and_grad(lambda x, k, *, c: k * x + c)(2, 3, c=1)) == "(7.0, 3.0)"
    assert repr(mg.value_and_grad(lambda x: 5)(np.float32(2))) == "(5.0, 0.0)"
    assert grad(lambda x: x.pop())([1, 2]).tolist() == [0, 1]
    assert grad(lambda x: x[0])([1, 2]).dtype == float
    assert grad(lambda x: 1.0)([]).shape == (0,)
    assert mg.jacobian(lambda x: [x, x * x, 1])(3).tolist() == [1, 6, 0]
    assert mg.jacobian(lambda x: [x[0] * x[1]] * 3)([2, 5]).tolist() == [[5, 2]] * 3
    assert mg.hessian(lambda x: x**3)(2) == 12
    assert grad(lambda m: m[0][1] * m[1][0])(np.array([[1, 2], [3, 4]])).tolist() == [
        [0, 3],
        [2, 0],
    ]
    third = mg.jacobian(mg.hessian(lambda x: x[0] ** 2 * x[1]))([1, 1])
    assert third.tolist() == [[[0, 2], [2, 0]], [[2, 0], [0, 0]]]


def test_errors_say_what_to_do():
    with pytest.raises(TypeError, match=r"returned 2.*mg\.jacobian"):
        grad(lambda x: [x, x])(1.0)
    with pytest.raises(TypeError, match=r"function's result.*not a NoneType"):
        grad(lambda x: None)(1.0)
    for x in ("12", {0: "a"}, {1.0}, [1.0, None]):
        with pytest.raises(TypeError, match="first argument must be a number"):
            grad(sum)(x)
    assert type(grad(lambda x: x)(1.0)) is float  # the errors left no state behind


def test_any_order():
    f = lambda x: mg.exp(2 * x) + mg.sin(x)  # noqa: E731
    for n in range(1, 9):
        f = grad(f)
        assert f(0.3) == pytest.approx(2**n * math.exp(0.6) + math.sin(0.3 + n * math.pi / 2))


def test_inner_and_outer_variables_are_kept_apart():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(1.0) == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(2.0))(3.0) == 6
    assert grad(lambda x: grad(lambda y: x * y * y)(x))(3.0) == 12
    assert grad(lambda x: grad(lambda y: x)(x))(3.0) == 0
    assert grad(lambda x: grad(lambda y: grad(lambda z: x * y * z * z)(y))(x))(3.0) == 24


def test_a_derivative_at_a_value_is_part_of_its_graph():
    x = Value(2.0)
    grad(lambda t: t**3)(x).backward()
    assert x.grad == 12


def test_nobodys_grad_changes():
    w = Value(3.0)
    inner = w * 2
    assert mg.hessian(lambda x: inner * x * x)(1.0) == 12
    assert mg.gradcheck(lambda x: inner * x * x, 1.0)
    assert w.grad == inner.grad == 0


def test_no_grad_and_derivatives():
    with mg.no_grad():
        assert grad(grad(lambda x: x**3))(2.0) == 12

    def frozen_slope(x):
        with mg.no_grad():
            slope = grad(lambda y: y * y)(x)
        return slope * x

    assert mg.value_and_grad(frozen_slope)(3.0) == (18, 6)


def test_a_deep_second_derivative():
    assert mg.hessian(lambda x: sum(x * x for _ in range(5000)))(1.0) == 10_000


hypot = mg.define_op("hypot", lambda a, b: mg.sqrt(a * a + b * b), lambda a, b, y: (a / y, b / y))


def test_a_declared_op():
    a = Value(3.0)
    y = hypot(a, 4)
    y.backward()
    assert (y.data, y._op, a.grad, hypot(3, 4)) == (5, "hypot", 0.6, 5)
    assert mg.hessian(lambda x: hypot(*x))([3, 4]) == pytest.approx(
        np.array([[16, -12], [-12, 9]]) / 125
    )
    assert hypot(np.array([3, 0]), 4).tolist() == [5, 4]
    for op in (hypot, mg.relu, mg.tanh):
        assert pickle.loads(pickle.dumps(op)) is op


def test_a_declared_op_follows_ieee_rules():
    root = mg.define_op("root", lambda x: x**0.5, lambda x, y: 0.5 / y)
    assert grad(root)(0.0) == math.inf
    with pytest.warns(RuntimeWarning, match="root of -1.0 is nan"):
        assert math.isnan(root(Value(-1.0)).data)


def test_mistakes_in_declaring_an_op():
    with pytest.raises(ValueError, match=r"'bad' got 2 operand.* 1 slope"):
        mg.define_op("bad", max, lambda a, b, y: 1.0)(Value(1.0), Value(2.0))
    with pytest.raises(TypeError, match="a name"):
        mg.define_op(math.sin, math.cos, "sine")
    with pytest.raises(TypeError, match=r"'square'.*define_op"):
        mg.hessian(lambda x: square_by_hand(x, lambda x, out: x.grad + 2 * x.data * out.grad))(1.0)


def square_by_hand(x, new_grad):
    out = Value(x.data**2, (x,), "square")
    out._backward = lambda: setattr(x, "grad", new_grad(x, out))
    return out


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradcheck_passes_right_rules(name):
    for x in (1e-7, 0.3, 2.1, 50.5):
        x = {"asin": x % 1, "acos": x % 1, "atanh": x % 1, "acosh": x + 1.01}.get(name, x)
        x += 0.01 * (name == "digamma")  # or the differences would reach across its pole
        assert mg.gradcheck(FUNCTIONS[name], x)
        assert mg.gradcheck(grad(FUNCTIONS[name]), x)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (rosenbrock, [1.0, 1.0, 1.0]),
        (mg.softmax, [1.0, -2.0, 30.0]),
        (mg.sin, 1e6),
        (mg.log, 1e200),
        (mg.log, 1e-200),
        (lambda x: (1000 * x).sin(), 0.1),
        (lambda x: x + 1e9, 0.1),
        (lambda x: x.sin() ** 2 + x.cos() ** 2, 0.7),
        (lambda x: square_by_hand(x, lambda x, out: x.grad + 2 * x.data * out.grad) * x, 3),
    ],
)
def test_gradcheck_passes_awkward_functions(f, x):
    assert mg.gradcheck(f, x)


WRONG = {
    "sign": mg.define_op("sign", mg.cos, lambda x, y: mg.sin(x)),
    "slightly": mg.define_op("slightly", mg.exp, lambda x, y: 1.001 * y),
    "zero": mg.define_op("zero", mg.exp, lambda x, y: 0),
    "nan": mg.define_op("nan", mg.exp, lambda x, y: math.nan),
    "swapped": lambda x: mg.define_op("swapped", lambda a, b: a * b, lambda a, b, y: (a, b))(x, 7),
    "unfinished": lambda x: Value(x.data**2, (x,), "unfinished"),
    "unlinked": lambda x: Value(x.data**2, (), "unlinked"),
    "detach": Value.detach,
    "square": lambda x: square_by_hand(x, lambda x, out: x.grad + 2 * x.data),
}


@pytest.mark.parametrize("name", WRONG)
def test_gradcheck_names_the_op_at_fault(name):
    with pytest.raises(mg.GradientError, match=f"'{name}'"):
        mg.gradcheck(WRONG[name], 0.8)
    with pytest.raises(mg.GradientError, match=f"input 1 .*'{name}'"):
        mg.gradcheck(lambda x: mg.softmax([WRONG[name](x[1].tanh() * 2), x[0]])[0], [0.3, 0.8])


def test_gradcheck_finds_other_faults():
    with pytest.raises(mg.GradientError, match="'square'"):  # = for +=
        mg.gradcheck(lambda x: square_by_hand(x, lambda x, out: 2 * x.data * out.grad) + x, 0.8)
    with pytest.raises(mg.GradientError, match=r"\.data"):
        mg.gradcheck(lambda x: x * x.data, 0.8)
    with pytest.raises(mg.GradientError, match=r"'ReLU'.*kink"):
        mg.gradcheck(mg.relu, 0.0)
    with pytest.raises(mg.GradientError, match="different branches"):
        mg.gradcheck(lambda x: x if x > 0 else -x * 3, 0.0)
    with pytest.raises(ValueError, match="not finite"):
        mg.gradcheck(mg.log, -1.0)
