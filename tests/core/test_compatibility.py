"""What code written for micrograd, its lecture, microgpt and NumPy relies on."""

import math
import operator
import random

import numpy as np
import pytest
from graphs import closure_cube

import micrograd_runst as mg
from micrograd_runst.core.nodes import all_nodes
from micrograd_runst.engine import Value
from micrograd_runst.nn import MLP, Layer, Neuron


def test_the_figures_in_micrograds_readme():
    a, b = Value(-4.0), Value(2.0)
    c, d = a + b, a * b + b**3
    before = c
    c += c + 1
    c += 1 + c - a
    d += 2 * d + (a + b).relu()
    d += 3 * d + (b - a).relu()
    square = (c - d) ** 2
    g = square / 2.0 + 10.0 / square
    g.backward()
    assert [round(x, 4) for x in (g.data, a.grad, b.grad)] == [24.7041, 138.8338, 645.5773]
    assert before.data == -2  # += made a new node


def test_reprs_and_shapes():
    assert repr(Value(2.0)) == "Value(data=2.0, grad=0)"
    assert repr(Value(2) * 3) == "Value(data=6, grad=0)"
    assert repr(Neuron(2, nonlin=False)) == "LinearNeuron(2)"
    assert repr(MLP(2, (1, 1))) == "MLP of [Layer of [ReLUNeuron(2)], Layer of [LinearNeuron(1)]]"
    assert isinstance(Layer(2, 1)([1, 2]), Value)
    assert isinstance(MLP(2, [3, 1, 1])([1, 2]), Value)
    with pytest.raises(ValueError, match=r"2.*3"):
        Neuron(2)([1, 2, 3])


def test_the_figures_in_the_moons_notebook():
    # scikit-learn's make_moons(100, noise=0.1), from the same stream of random numbers.
    rng = np.random.RandomState(1337)
    angles = np.linspace(0, np.pi, 50)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    order = rng.permutation(100)
    points = np.vstack([arc, [1, 0.5] - arc])[order] + rng.normal(scale=0.1, size=(100, 2))
    signs = np.repeat([-1, 1], 50)[order]

    random.seed(1337)
    model = MLP(2, [16, 16, 1])
    rows = [list(map(Value, row)) for row in points]
    losses = []
    for step in range(100):
        margins = [(1 + -sign * model(row)).relu() for row, sign in zip(rows, signs)]
        loss = sum(margins) * (1 / 100) + 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= (1 - 0.009 * step) * p.grad
        losses.append(loss.data)
    assert len(model.parameters()) == 337
    assert losses[0] == pytest.approx(0.8958441028683222, rel=1e-14)
    assert losses[99] == pytest.approx(0.0109783701, abs=1e-10)


def test_what_a_notebooks_own_drawing_code_reads():
    x = Value(1.0, label="x")
    nodes = [x, x + 1, x * 2, x**2, x.relu(), x.tanh(), x.exp()]
    assert [node._op for node in nodes] == ["", "+", "*", "**2", "ReLU", "tanh", "exp"]
    assert [node.label for node in nodes[:2]] == ["x", ""]
    assert x._prev == set() and (x * x)._prev == {x}
    assert nodes[1]._prev == nodes[1]._prev  # the constant too is the same object each time


@pytest.mark.parametrize("op", [operator.add, operator.mul, operator.sub])
def test_renaming_an_op_keeps_its_slopes(op):
    a, b = Value(2.0), Value(5.0)
    y = op(a, b)
    y._op = "mine"
    y.backward()
    assert y._op == "mine"
    assert [a.grad, b.grad] == [op(3, 5) - op(2, 5), op(2, 6) - op(2, 5)]


def test_backpropagation_by_hand():
    x, w, b = Value(2.0), Value(-3.0), Value(6.0 + math.atanh(0.5))
    product = x * w
    total = product + b
    out = total.tanh()
    out.grad = 1.0
    out._backward()
    assert (total.grad, product.grad) == (pytest.approx(0.75), 0)
    total.grad = 0.5
    total._backward()
    assert (product.grad, b.grad, x.grad) == (0.5, 0.5, 0)
    b._backward()
    product._backward()
    assert (x.grad, w.grad, b.grad) == (-1.5, 1.0, 0.5)


def test_a_students_op(monkeypatch):
    monkeypatch.setattr(Value, "cube", closure_cube, raising=False)
    x = Value(2.0)
    y = (x * 1).cube() * 2 + x
    y.backward()
    y.backward()
    assert x.grad == 50
    assert mg.grad(lambda x: x.cube() * 2 + x)(2.0) == 25


def test_a_students_subclass():
    class Mine(Value):
        cube = closure_cube

        def __init__(self, data):
            super().__init__(data)
            self._backward = lambda: None

    x = Mine(2.0)
    for y in (x.cube(), 3 * x, x - 1, mg.dot([x], [x]), x.relu()):
        y.backward()
    assert x.grad == 12 + 3 + 1 + 4 + 1


def test_a_closure_can_wrap_a_built_in_step():
    x, seen = Value(3.0), []
    y = x * x
    step = y._backward
    y._backward = lambda: (seen.append(y.grad), step())
    (y * 2).backward()
    assert (seen, x.grad) == ([2], 12)


def test_operands_can_be_assigned_afterwards():
    x, out = Value(3.0), Value(6.0)
    out._prev = {x}
    out._backward = lambda: setattr(x, "grad", x.grad + 2 * out.grad)
    (out * 5).backward()
    assert x.grad == 10 and all_nodes(out) == [x, out]


def test_microgpts_constructor():
    a, b = Value(2.0), Value(3.0)
    product = a * b
    y = Value(math.log(product.data), (product,), (1 / product.data,))
    y.backward()
    assert (a.grad, b.grad) == pytest.approx((1 / 2, 1 / 3))
    assert (product._children, product._local_grads) == ((a, b), (3, 2))
    with pytest.raises(ValueError, match=r"1 local slope.* for 2 operand"):
        Value(1.0, (a, b), (1,))
    with pytest.raises(TypeError, match="must be Values, not a float"):
        Value(1.0, (a, 2.0), "op")


def test_new_attributes():
    for node in (Value(1.0), Value(1.0) * 2):
        node.m, node.v = 0.5, 0.25
        assert (node.m, node.v) == (0.5, 0.25)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv, pow])
@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.float32, np.float64, np.array])
def test_numpy_scalars_act_as_python_numbers(op, kind):
    for y, expected in [
        (op(kind(2), Value(3.0)), op(2, 3.0)),
        (op(Value(3.0), kind(2)), op(3.0, 2)),
        (op(Value(kind(2)), 300.0), op(2, 300.0)),
    ]:
        assert type(y.data) is float and y.data == expected


def data(values):
    return np.vectorize(lambda value: value.data)(values)


def test_arrays_of_values():
    assert data(Value(2.0) * np.array([1.0, 2.0])).tolist() == [2, 4]
    assert data(np.array([1.0, 2.0]) - Value(2.0)).tolist() == [-1, 0]
    numbers, x = np.array([[0.1, -0.2], [0.3, 0.4]]), np.array([1.0, 2.0])
    weights = np.vectorize(Value)(numbers)
    np.tanh(weights @ x).sum().backward()
    expected = np.outer(1 - np.tanh(numbers @ x) ** 2, x)
    assert np.vectorize(lambda w: w.grad)(weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    "f",
    [np.exp, np.log, np.log1p, np.sqrt, np.sin, np.arctan, np.abs, np.square, np.positive,
     np.mean, np.var, np.std, np.max, np.prod, np.cumsum, np.linalg.norm],
)  # fmt: skip
def test_numpy_functions_keep_the_gradient(f):
    x = np.array([0.5, 2.0, 1.25])
    assert data(f(np.array(list(map(Value, x))))) == pytest.approx(f(x))
    assert mg.gradcheck(lambda v: f(np.array(v)), x)


def test_our_functions_work_on_each_element_of_an_array():
    numbers = np.array([[-1.0, 2.0], [3.0, -4.0]])
    values = np.vectorize(Value)(numbers)
    assert mg.tanh(numbers).dtype == float
    assert mg.tanh(numbers) == pytest.approx(np.tanh(numbers))
    for result in (mg.relu(values), mg.maximum(values, 0), mg.where(values > 0, values, Value(0))):
        assert data(result).tolist() == [[0, 2], [3, 0]]
    assert mg.minimum(numbers, np.array([0, 1])).tolist() == [[-1, 1], [0, -4]]
    assert mg.dot(values[0], numbers[1]).data == mg.dot(numbers[1], values[0]).data == -11
    with pytest.warns(RuntimeWarning, match="log of -1.0") as caught:
        mg.log(values[0])
    assert caught[0].filename == __file__
    with pytest.raises(TypeError, match=r"not a list.*\[tanh\(x\) for x in xs\]"):
        mg.tanh([1.0, 2.0])
