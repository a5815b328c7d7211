"""Short epochs run many at a time, with the very results that they give one by one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import nn, optim
from micrograd_runst.training.shuffling import shuffler

X = np.random.default_rng(0).normal(size=(21, 2))


def one_by_one(history):
    """A callback has to be called after each epoch."""


def network():
    return nn.MLP(2, [4, 1], activation="tanh", seed=0)


def weights(model):
    return [p.data for p in model.parameters()]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**40), st.integers(1, 70), st.integers(0, 3), st.integers(1, 5))
def test_the_orders_are_numpys_permutations(seed, count, done, epochs):
    rng, next_orders = np.random.default_rng(seed), shuffler(True, seed, count, done)
    expected = [rng.permutation(count) for _ in range(done + 2 * epochs)][done:]
    assert (np.vstack([next_orders(epochs), next_orders(epochs)]) == expected).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("loss", ["mse", "binary_cross_entropy"])
def test_the_same_bits_with_a_short_last_batch(loss, dtype):
    def run(**keywords):
        model = network()
        keywords |= {"loss": loss, "dtype": dtype, "batch_size": 8, "seed": 1}
        return mg.fit(model, X, X[:, 0] > 0, epochs=50, **keywords), weights(model)

    assert run() == run(callback=one_by_one)


def test_divergence_is_traced_to_its_own_epoch():
    def run(**keywords):
        model = network()
        optimizer = optim.SGD(model.parameters(), lr=3.0)
        with pytest.raises(FloatingPointError) as caught:
            mg.fit(model, X, X[:, 0], optimizer=optimizer, epochs=5000, seed=1, **keywords)
        return str(caught.value), weights(model), optimizer.steps.data

    assert run() == run(callback=one_by_one)
    assert run()[2] > 10
