"""`fit` with optimisers of the user's own, against the same optimisers run plainly."""

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst import optim
from micrograd_runst.compiler import program
from micrograd_runst.compiler.passes import simplify
from micrograd_runst.compiler.trace import updates

X = np.random.default_rng(0).normal(size=(12, 2))


class Renamed(optim.Adam):
    pass


class WarmingUp(optim.Adam):
    def begin_step(self):
        super().begin_step()
        self.lr = 0.01 * self.steps.data


class RMSprop(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, lr, slots=1)

    def update(self, p, square):
        square.data = 0.9 * square.data + 0.1 * p.grad**2
        p.data -= self.lr * p.grad / (square.data + 1e-8) ** 0.5


class Choosy(optim.Adam):
    def update(self, p, *memory):
        if p is not self.params[3]:
            p.data *= 0.9 if any(p is other for other in self.params[:9]) else 1
            super().update(p, *memory)


class EachItsOwnWay(optim.SGD):
    def step(self):
        for i, p in enumerate(self.params):
            for _ in range(i):
                p.data -= self.lr * p.grad / i


class Neighbourly(optim.SGD):
    """It reads weights that it has already changed, and ones that it has not."""

    def step(self):
        for before, p, after in zip(self.params, self.params[1:], self.params[2:]):
            p.data += 0.1 * (before.data - after.data) - self.lr * p.grad
        self.params[0].data, self.params[-1].data = self.params[-1].data, self.params[0].data


class Clipped(optim.Adam):
    def step(self):
        length = sum(p.grad**2 for p in self.params) ** 0.5
        for p in self.params:
            p.grad /= mg.maximum(length, 1.0)
        super().step()
        for p in self.params:
            p.data = mg.clip(p.data, -0.5, 0.5)


def network(seed=0):
    return mg.nn.MLP(2, [9, 1], activation="tanh", seed=seed)


@pytest.mark.parametrize(
    "kind", [Renamed, WarmingUp, RMSprop, Choosy, EachItsOwnWay, Neighbourly, Clipped]
)
def test_a_subclass_steps_as_it_does_plainly(kind):
    models = compiled, plain = network(), network()
    fast, slow = optimizers = [kind(model.parameters(), 0.02) for model in models]
    mg.fit(compiled, X, X[:, 0], optimizer=fast, epochs=1, batch_size=4, shuffle=False, strict=True)
    for rows in X.reshape(3, 4, 2).tolist():
        plain.zero_grad()
        (sum((plain(row) - row[0]) ** 2 for row in rows) / 4).backward()
        slow.step()
    numbers = [[value.data for value in (*o.params, *o.state())] for o in optimizers]
    np.testing.assert_allclose(*numbers, atol=1e-12)


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


def test_a_built_in_rule_is_traced_once_in_a_subclass_too(monkeypatch):
    rules, model = counted(monkeypatch, updates, "_rule"), network()
    mg.fit(model, X, X[:, 0], optimizer=Renamed(model.parameters()), epochs=1)
    assert len(rules) <= 2 < len(model.parameters())


def test_another_model_of_the_same_structure_needs_no_passes(monkeypatch):
    def train(seed, decay):
        model = network(seed)
        optimizer = optim.SGD(model.parameters(), 0.1, weight_decay=decay)
        mg.fit(model, X, X[:, 0], optimizer=optimizer, epochs=2, seed=0)
        return [p.data for p in model.parameters()]

    first = train(0, 0.25)
    passes = counted(monkeypatch, simplify, "_find_sums")
    assert train(1, 0.25) != first != train(0, 0.125)
    assert train(0, 0.25) == first
    assert not passes


@pytest.mark.parametrize(
    ("batch_size", "rows", "batch"),
    [(32, 500, 32), (100, 100, 100), (32, 4, 4), (200, 50, 64), (200, 52, 64), (9999, 1030, 1280)],
)
def test_a_short_table_is_rounded_up(batch_size, rows, batch):
    assert program.padded_batch(batch_size, rows) == batch
