"""An exported module, run by Node and by Chromium, against native `predict`."""

import json
import math
import time

import numpy as np
import pandas as pd
import pytest
from odd_models import EVERY_OP, ODD_MODELS, Bigram, Wave

import micrograd_runst as mg
from micrograd_runst import Value, nn

EDGES = [0.0, -0.0, 1.0, -1.0, 0.3, -0.7, 2.5, -3.0, 40.0, -800.0, 3e7, 1e-30, -1e30]


@pytest.fixture
def call(node, tmp_path):
    """Export a model, and give the value of each JavaScript expression, or its error's text."""

    def run(model, *expressions, **keywords):
        path = mg.export(model, tmp_path / "model.mjs", **keywords)
        tries = ", ".join(f"attempt(() => {expression})" for expression in expressions)
        return node(f"""
            import {{ predict }} from "{path.as_uri()}";
            const attempt = (f) => {{ try {{ return f() }} catch (e) {{ return `${{e}}` }} }};
            const spelt = (_, x) => (typeof x === "number" && !isFinite(x) ? `${{x}}` : x);
            console.log(JSON.stringify([{tries}], spelt));
        """)

    return run


def on(rows):
    return f"predict({json.dumps(np.asarray(rows).tolist())})"


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-4)])
def test_every_op_and_its_slopes_at_the_edges(call, dtype, tolerance):
    def model(x):
        pairs = [mg.value_and_grad(f)(x) for f in EVERY_OP.values()]
        return [number for value, slopes in pairs for number in (value, *slopes)]

    X = [[a, b] for a in EDGES for b in EDGES]
    (found,) = call(model, on(X), inputs=2, dtype=dtype)
    found, expected = np.array(found, float), mg.predict(model, X, dtype=dtype)
    for k, name in enumerate(EVERY_OP):
        own = np.s_[:, 3 * k : 3 * k + 3]
        np.testing.assert_allclose(found[own], expected[own], tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("name", ODD_MODELS)
def test_models_that_are_not_mlps(call, name):
    build, X, _, _ = ODD_MODELS[name]
    model = build()
    (found,) = call(model, on(X), inputs=X.shape[1])
    np.testing.assert_allclose(found, mg.predict(model, X), rtol=1e-12, atol=1e-14)


def test_a_power_of_weights_follows_c_and_not_javascript(call):
    base, exponent = Value(-1.0), Value(math.inf)
    assert call(lambda x: base**exponent + x[0], "predict([1])", inputs=1) == [[[2]]]


def test_more_rows_than_fit_in_its_memory_at_once(call):
    model = nn.MLP(3, [5, 2], activation="gelu", output_activation="softmax", seed=0)
    X = np.random.default_rng(0).normal(size=(7001, 3))
    (found,) = call(model, on(X))
    np.testing.assert_allclose(found, mg.predict(model, X), rtol=1e-12)


def test_in_a_browser(page, tmp_path):
    model, X = nn.MLP(2, [4, 2], activation="tanh", seed=0), [[0.5, -1], [2, 3]]
    source = mg.export(model, tmp_path / "model.mjs").read_text("utf-8")
    found = page.evaluate(
        """async ([source, X]) => {
            const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
            return (await import(url)).predict(X);
        }""",
        [source, X],
    )
    np.testing.assert_allclose(found, mg.predict(model, X), rtol=1e-13)


def test_the_module_is_little_more_than_its_weights(tmp_path):
    model = nn.MLP(1, [100, 50, 1], activation="tanh", bias_init="uniform", seed=0)
    size = mg.export(model, tmp_path / "model.mjs").stat().st_size
    assert size < 11 * len(model.parameters()) + 20_000


def test_rows_as_people_pass_them(call):
    first, *others = call(
        Wave(),
        "predict([[1], [0]])",
        "predict([1, 0])",
        "predict([true, 0n])",
        "predict(new Float32Array([1, 0]))",
        "predict([new Uint8Array([1]), [[0]]])",
        "predict([1, 0].values())",
        inputs=1,
    )
    assert others == [first] * 5


def test_bad_rows_are_refused_and_named(call):
    errors = {
        "[[1, 2], [3]]": "Row 1 has 1 number(s), but the model takes 2.",
        "[1, 2]": "one sample is [[a, b, c]]",
        "[[1, NaN]]": "Row 0 has NaN in column 1",
        "[[1, 1e300]]": "too large for float32",
        "[[1, 2], ['3', 4]]": 'Row 1 has "3", which is not a number',
        "[[1, null]]": "null, which is not a number",
        "[[1, , ]]": "undefined, which is not a number",
        "[]": "no rows",
        "'12'": "takes an array",
        "new Set([[1, 2]])": "takes an array",
        "": "takes an array",
    }
    found = call(nn.MLP(2, [1]), *(f"predict({rows})" for rows in errors), dtype="float32")
    for message, words in zip(found, errors.values()):
        assert words in message


def test_an_index_out_of_range_gets_the_native_message(call):
    model = Bigram()
    for X, message in zip([[0, 5], [1.5]], call(model, on([0, 5]), on([1.5]), inputs=1)):
        with pytest.raises(IndexError) as native:
            mg.predict(model, X)
        assert message == f"RangeError: {native.value}"


def test_a_model_whose_path_depends_on_the_sample_is_refused(tmp_path):
    def halved(x):
        while x[0] > 0.1:
            x = [x[0] / 2]
        return x

    with pytest.raises(mg.TraceError, match=r"(?s)for a browser.*while x\[0\] > 0.1"):
        mg.export(halved, tmp_path / "model.mjs", inputs=1)


def test_where_python_would_raise_the_outputs_are_nan(call):
    found = call(lambda x: [math.log(x[0].data), x[0]], "predict([1, -1])", inputs=1)
    assert found == [[[0, 1], ["NaN", "NaN"]]]


def test_mistakes_write_nothing(tmp_path):
    with pytest.raises(ValueError, match="inputs="):
        mg.export(Wave(), tmp_path / "model.mjs")
    with pytest.raises(ValueError, match="takes 2 input"):
        mg.export(nn.MLP(2, [1]), tmp_path / "model.mjs", inputs=3)
    with pytest.raises(ValueError, match=r"ends in \.mjs"):
        mg.export(nn.MLP(2, [1]), tmp_path / "model.safetensors")
    with pytest.raises(TypeError, match=r"export\(model, path\)"):
        mg.export("model.mjs", nn.MLP(2, [1]))
    with pytest.raises(mg.TraceError):
        mg.export(lambda x: x[0] * time.time(), tmp_path / "model.mjs", inputs=1)
    assert list(tmp_path.iterdir()) == []


def test_rows_by_the_names_of_their_columns(call):
    model, frame = nn.MLP(2, [1], seed=0), pd.DataFrame({"age": [1.0, 2.0], "dose": [3.0, 5.0]})
    mg.fit(model, frame, [0, 1], epochs=1)
    found, error = call(model, "predict([{dose: 3, age: 1}, [2, 5]])", "predict([{age: 1}])")
    np.testing.assert_allclose(found, mg.predict(model, frame), rtol=1e-13)
    assert 'Row 0 has no column "dose"' in error


def test_samples_with_a_shape(call):
    def model(image):
        return image[0][2] - image[1][0]

    right, wrong = [[[1, 2, 3], [7, 5, 6]]], [[[1, 2], [3, 4], [5, 6]]]
    found, error = call(model, on(right), on(wrong), inputs=(2, 3))
    assert found == [[-4]] and "2 by 3" in error


def test_dropout_is_off(call):
    model = nn.Sequential(nn.Layer(2, 8, seed=0), nn.Dropout(0.5), nn.Layer(8, 2, seed=0))
    np.testing.assert_allclose(call(model, "predict([[1, 2]])")[0], mg.predict(model, [[1, 2]]))
    assert model.training
