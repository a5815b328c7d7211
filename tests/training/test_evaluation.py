"""`predict` searches a model once, and still switches off a dropout that is added later."""

import numpy as np

import micrograd_runst as mg
from micrograd_runst.training import evaluation

X = np.random.default_rng(0).normal(size=(40, 2))


class Staged(mg.nn.Module):
    def __init__(self):
        self.stages = [mg.nn.Layer(2, 8, activation="tanh", seed=0), mg.nn.Dropout(0.5)]

    def __call__(self, x):
        for stage in self.stages:
            x = stage(x)
        return x


def test_a_dropout_that_is_added_or_replaced_is_off_too():
    model = Staged()
    expected = mg.predict(model, X)
    model.stages.append(mg.nn.Dropout(0.5))
    np.testing.assert_array_equal(mg.predict(model, X), expected)
    model.stages[1] = mg.nn.Dropout(0.5)
    np.testing.assert_array_equal(mg.predict(model, X, dtype="float32") != 0, True)
    np.testing.assert_array_equal(mg.predict(model, X), expected)
    assert all(stage.training for stage in model.stages)


def test_an_unchanged_model_is_not_searched_again(monkeypatch):
    model = Staged()
    expected = mg.predict(model, X)
    monkeypatch.setattr(evaluation, "_modules_of", None)
    np.testing.assert_array_equal(mg.predict(model, X), expected)
