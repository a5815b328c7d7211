"""`fit` and `predict` on models and optimisers that users write."""

import copy

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst import Value, optim
from micrograd_runst.compiler.runtime import threads as rows
from micrograd_runst.nn import MLP

XS, YS = [[0.1, 0.5], [-0.3, 0.8], [0.9, -0.2], [0.4, 0.4]], [1.0, -1.0, 0.5, 0.0]


def test_fit_trains_an_embedding():
    class Embedding(mg.nn.Module):
        def __init__(self):
            self.rows = [[Value(0.0) for _ in range(9)] for _ in range(12)]

        def __call__(self, tokens):
            return mg.dot(range(9), mg.take(self.rows, tokens[0]))

    model = Embedding()
    optimizer = optim.SGD(model.parameters(), 1)
    mg.fit(model, [3, 5, 3, -1], [1, 2, 3, 8], optimizer=optimizer, epochs=1)
    expected = np.zeros(12)
    expected[[3, 5, 11]] = 2, 1, 4
    np.testing.assert_allclose(
        [[v.data for v in r] for r in model.rows], np.outer(expected, range(9))
    )
    with pytest.raises(IndexError, match="Row 1: The index 12 "):
        mg.fit(model, [0, 12], [0, 0])


def test_a_model_may_keep_its_last_output_but_not_read_it_back():
    class Remembering(MLP):
        def __call__(self, x):
            self.out = super().__call__(x)
            return self.out

    class Recurrent(MLP):
        out = 0.0

        def __call__(self, x):
            self.out = super().__call__(x) + self.out
            return self.out

    model = Remembering(2, [3, 1], seed=0)
    np.testing.assert_allclose(mg.predict(model, XS)[:, 0], [model(x).data for x in XS])
    with pytest.raises(mg.TraceError, match="changes `out`"):
        mg.fit(Recurrent(2, [1]), XS, YS, strict=True)


def test_fit_with_a_users_own_optimiser():
    class Clipped(optim.SGD):
        def step(self):
            norm = mg.sqrt(sum(p.grad**2 for p in self.params))
            for p in self.params:
                p.grad = p.grad / mg.maximum(norm, 1)
            super().step()

    compiled = MLP(2, [9, 1], seed=0)
    eager = copy.deepcopy(compiled)
    mg.fit(compiled, XS, YS, optimizer=Clipped(compiled.parameters(), 0.1, 0.5), epochs=3)
    optimizer = Clipped(eager.parameters(), 0.1, 0.5)
    for _ in range(3):
        optimizer.zero_grad()
        (sum((eager(x) - y) ** 2 for x, y in zip(XS, YS)) / 4).backward()
        optimizer.step()
    np.testing.assert_allclose(mg.predict(compiled, XS), mg.predict(eager, XS), atol=1e-12)


def test_fit_reads_a_gradient_that_is_another_weight_before_that_weight_moves():
    model = MLP(1, [1], seed=0)
    multiplier, weight = Value(2.0), model.parameters()[0]
    before = weight.data
    optimizer = optim.SGD([weight, multiplier], 0.1)
    mg.fit(model, [1], [0], optimizer=optimizer, penalty=lambda p: multiplier * p[0], epochs=1)
    assert multiplier.data == pytest.approx(2 - 0.1 * before)


def test_the_rows_that_fill_a_short_batch_are_silent_even_in_a_users_closure():
    def counted(prediction, target):
        out = Value(prediction.data, (prediction,), "counted")
        out._backward = lambda: setattr(prediction, "grad", prediction.grad + 1)
        return out

    model = MLP(1, [1], init="zeros")
    optimizer = optim.SGD(model.parameters(), 1)
    mg.fit(model, [1] * 5, [0] * 5, loss=counted, optimizer=optimizer, epochs=1, batch_size=4)
    assert [p.data for p in model.parameters()] == [-5, -5]


def test_predict_on_several_cores(monkeypatch):
    model = MLP(3, [32, 32, 2], activation="tanh", seed=0)
    expected = X = np.random.default_rng(0).normal(size=(20_001, 3))
    for layer, activation in zip(model.layers, [np.tanh, np.tanh, np.positive]):
        expected = activation(expected @ layer.weights.T + layer.biases)
    monkeypatch.setattr(rows, "cores", lambda: frozenset(range(3)))
    np.testing.assert_allclose(mg.predict(model, X), expected, atol=1e-12)
