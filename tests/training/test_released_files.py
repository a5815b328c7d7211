"""Files and pickles that a release wrote open whole, and give the numbers that it gave."""

import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import released

import micrograd_runst as mg

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = json.loads((FIXTURES / "version_1_expected.json").read_text("utf-8"))
EXPECTED_2 = json.loads((FIXTURES / "version_2_expected.json").read_text("utf-8"))
X, Y = [[0, 1], [1, 0], [1, 1], [0.5, -1]], [1, -1, 0, 0.5]
FRAME = pd.DataFrame(X, columns=["größe", "age"])
REORDERED = FRAME[["age", "größe"]]


def unpickled(name, version=1):
    return pickle.loads((FIXTURES / f"version_{version}_{name}.pickle").read_bytes())


def two_more_epochs(model, optimizer):
    return mg.fit(model, X, Y, optimizer=optimizer, epochs=2, shuffle=False).loss


def test_a_paused_run_goes_on():
    (model, optimizer, history), expected = unpickled("run"), EXPECTED["run"]
    for curve in "loss", "val_loss", "lr":
        assert getattr(history, curve) == expected[curve]
    assert "3 epoch" in repr(history) and history.plot().axes
    assert model([1, 2]).data == pytest.approx(expected["output"], rel=1e-13)
    assert two_more_epochs(model, optimizer) == pytest.approx(expected["next_losses"], rel=1e-12)


def test_users_models_and_the_functions_that_they_may_hold():
    parts = unpickled("parts")
    for name, losses in EXPECTED["parts"].items():
        assert two_more_epochs(*parts[name]) == pytest.approx(losses, rel=1e-12)
    assert mg.predict(parts["softmax"], X).sum(axis=1) == pytest.approx(1)
    cosine, exponential, *functions = parts["settings"]
    assert (cosine(5), exponential(1)) == pytest.approx((0.05, 0.05))
    assert functions[:3] == [mg.losses.huber, mg.init.he_normal, mg.where]
    assert parts["jit"](2.0) == 8


def test_a_graph():
    (root, a, b), expected = unpickled("graph"), EXPECTED["graph"]
    assert (root.data, [a.grad, b.grad]) == (expected["data"], expected["grads"])
    assert (a.label, a.m, str(b.data)) == ("a", 0.5, "2/3")
    assert sorted(node._op for node in mg.trace(root)[0]) == expected["ops"]
    root.backward()
    assert [a.grad / 2, b.grad / 2] == pytest.approx(expected["grads"], rel=1e-14)


@pytest.mark.parametrize("kind", [released.Gated, released.Scaled, released.Shifted])
def test_the_file_of_a_users_model(kind):
    path = FIXTURES / f"version_1_{kind.__name__.lower()}.safetensors"
    model = mg.load(path, into=kind(0))
    assert model([1, 2]).data == pytest.approx(EXPECTED[kind.__name__], rel=1e-13)


def test_version_2_of_built_in_modules():
    model = mg.load(FIXTURES / "version_2.safetensors")
    hidden = np.tanh(np.array([[1, -1], [0.5, 2]]) @ [0.75, -0.5] + [0.125, 0])
    frame = pd.DataFrame({"second": [0], "first": [2]})
    assert mg.predict(model, frame).item() == pytest.approx(hidden @ [3, -2] + 1, rel=1e-14)
    assert (model[1].p, model[1].training) == (0.25, True)


def test_version_2_of_a_users_model():
    model = mg.load(FIXTURES / "version_2_frozen.safetensors", into=released.Frozen(0))
    assert model([1, 2]).data == released.Frozen(5)([1, 2]).data


def test_version_1_refuses_another_model():
    path = FIXTURES / "version_1_gated.safetensors"
    larger, renamed = released.Gated(0), released.Gated(0)
    larger.more = mg.Value(1.0)
    renamed.gains = {"y": mg.Value(0.0), "x": mg.Value(0.0)}
    for model, message in [(larger, "model.more"), (renamed, r"gains\['x'\]")]:
        with pytest.raises(ValueError, match=message):
            mg.load(path, into=model)


def test_version_2_of_a_sequential_with_every_kind_of_part():
    model = mg.load(FIXTURES / "version_2_sequential.safetensors")
    kinds = [type(model[i]).__name__ for i in range(5)]
    assert kinds == ["Embedding", "Dropout", "Sequential", "MLP", "Neuron"]
    assert (model[1].p, model[1].training) == (0.25, False)
    outputs = [model(indices).data for indices in ([0, 1], [2, 2])]
    assert outputs == pytest.approx(EXPECTED_2["sequential"], rel=1e-12)


def test_version_2_of_a_model_with_named_columns():
    model = mg.load(FIXTURES / "version_2_columns.safetensors")
    assert mg.predict(model, REORDERED).ravel() == pytest.approx(EXPECTED_2["columns"], rel=1e-12)
    with pytest.raises(ValueError, match="down"):
        mg.fit(model, FRAME, pd.DataFrame({"up": Y, "sideways": Y}))


def test_version_2_of_a_users_model_with_weights_in_containers():
    model = mg.load(FIXTURES / "version_2_gated.safetensors", into=released.Gated(0))
    assert model([1, 2]).data == pytest.approx(EXPECTED_2["gated"], rel=1e-13)


def test_a_paused_run_with_dropout_patience_and_named_columns_goes_on():
    (model, optimizer, schedule, history), expected = unpickled("run", 2), EXPECTED_2["run"]
    assert expected["history"].items() <= dataclasses.asdict(history).items()
    settings = {"seed": 0, "patience": 6, "batch_size": 2, "validation": (FRAME, Y)}
    rest = mg.fit(
        model, REORDERED, Y, optimizer=optimizer, schedule=schedule, initial_epoch=8, epochs=12,
        **settings,
    )  # fmt: skip
    assert rest.loss == pytest.approx(expected["next_losses"], rel=1e-10)
    assert mg.predict(model, FRAME).ravel() == pytest.approx(expected["outputs"], rel=1e-10)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")  # scikit-learn's, in any other version
def test_fitted_estimators_predict_and_go_on_training():
    pytest.importorskip("sklearn")
    pytest.importorskip("numpy", "2")  # NumPy 1 cannot read the arrays that NumPy 2 pickles
    classifier, regressor = unpickled("estimators", 2)
    expected = EXPECTED_2["classifier"]
    assert classifier.predict_proba(FRAME).ravel() == pytest.approx(expected["probabilities"])
    assert classifier.predict(FRAME).tolist() == expected["labels"]
    assert classifier.partial_fit(FRAME, list("baca")).loss_curve_ == pytest.approx(
        expected["losses"]
    )
    expected = EXPECTED_2["regressor"]
    assert regressor.predict(X) == pytest.approx(expected["outputs"])
    assert regressor.partial_fit(X, Y).loss_curve_ == pytest.approx(expected["losses"])


def test_a_model_that_holds_compiled_functions():
    model, expected = unpickled("compiled", 2), EXPECTED_2["compiled"]
    assert model([1.0, 2.0]).data == pytest.approx(expected["output"], rel=1e-13)
    assert model.cube(1.1) == pytest.approx(1.331, rel=1e-6)
    assert model.cube(1.1) == float(np.float32(model.cube(1.1)))  # it kept its dtype
    assert list(model.cubes(np.array([2.0, 3.0]))) == [8, 27]
    losses = two_more_epochs(model, mg.optim.SGD(model.parameters(), lr=0.1))
    assert losses == pytest.approx(expected["next_losses"], rel=1e-12)
