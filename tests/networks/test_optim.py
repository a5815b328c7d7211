"""The optimisers against the update rules in PyTorch's documentation, written with NumPy."""

import numpy as np
import pytest

from micrograd_runst import Value, optim


def sgd(p, gradients, lr, momentum=0.0, weight_decay=0.0, nesterov=False):
    buffer = None
    for g in gradients:
        g = g + weight_decay * p
        buffer = g if buffer is None else momentum * buffer + g
        p = p - lr * (g + momentum * buffer if nesterov else buffer)
    return p


def adam(p, gradients, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0, decoupled=False):
    m = v = 0
    for t, g in enumerate(gradients, 1):
        p, g = (p - lr * weight_decay * p, g) if decoupled else (p, g + weight_decay * p)
        m = betas[0] * m + (1 - betas[0]) * g
        v = betas[1] * v + (1 - betas[1]) * g**2
        p = p - lr * m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)
    return p


@pytest.mark.parametrize(
    ("optimizer_class", "rule", "settings"),
    [
        (optim.SGD, sgd, {"lr": 0.1}),
        (optim.SGD, sgd, {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.05}),
        (optim.SGD, sgd, {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        (optim.Adam, adam, {}),
        (optim.Adam, adam, {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}),
        (optim.Adam, adam, {"betas": (0.0, 0.0)}),
        (optim.AdamW, lambda *a, **k: adam(*a, **k, decoupled=True), {"weight_decay": 0.3}),
    ],
)
def test_update_rules(optimizer_class, rule, settings):
    start, *gradients = np.random.default_rng(0).normal(size=(20, 4))
    parameters = [Value(p) for p in start]
    optimizer = optimizer_class(parameters, **settings)
    for gradient in gradients:
        optimizer.zero_grad()
        sum(p * g for p, g in zip(parameters, gradient)).backward()
        optimizer.step()
    expected = rule(start, gradients, **settings)
    np.testing.assert_allclose([p.data for p in parameters], expected, rtol=1e-12)


def test_schedules():
    assert list(map(optim.ExponentialDecay(8, 0.5), range(4))) == [8, 4, 2, 1]
    cosine = optim.CosineDecay(5, epochs=6, final_lr=1)
    assert list(map(cosine, [0, 2, 3, 6, 9])) == pytest.approx([5, 4, 3, 1, 1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: optim.SGD([], 0.1), "model.parameters"),
        (lambda: optim.SGD([Value(1)], -0.1), "lr"),
        (lambda: optim.SGD([Value(1)], float("nan")), "lr"),
        (lambda: optim.Adam([Value(1)], betas=(0.9, 1)), "betas"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
