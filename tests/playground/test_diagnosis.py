"""The page names what went wrong in a run, and each remedy that it offers works."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import micrograd_runst as mg
from micrograd_runst import nn, optim

X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
INSIDE = np.where(np.hypot(*X.T) < 0.8, 1.0, -1.0)
NOISY = np.where(np.random.default_rng(1).random(200) < 0.2, -INSIDE, INSIDE)


def network(widths=(16, 16, 1), **options):
    return nn.MLP(2, widths, **{"init": "he_normal", "seed": 2, **options})


def page_for(model, method, rate, X=X, y=INSIDE, **settings):
    optimizer = method(model.parameters(), rate)
    return mg.playground(model, X, y, optimizer=optimizer, batch_size=20, seed=0, **settings)


def assert_healthy(reader):
    expect(reader.note()).to_contain_text("The loss has fallen")
    assert reader.figure("accuracy") > 0.9


@pytest.mark.parametrize(
    ("activation", "method", "rate", "epochs", "words"),
    [
        ("relu", optim.SGD, 3, 100, "Training diverged in epoch .* too high"),
        ("tanh", optim.SGD, 1, 8, r"Blown up: .* as high as \S+e\+\d+.* too high"),
        ("relu", optim.SGD, 1.1, 20, r"Blown up, with a dead layer: .* too high"),
        ("relu", optim.Adam, 0.3, 100, "Dead layer: each neuron of layer 1 .* too high"),
        ("sigmoid", optim.Adam, 1e-3, 60, "Stuck: .* too low"),
    ],
)
def test_a_bad_rate_is_named_and_the_remedy_does_what_its_trial_did(
    reader, activation, method, rate, epochs, words
):
    reader.open(page_for(network(activation=activation), method, rate, epochs=epochs))
    reader.play_to_the_end()
    note = reader.note().inner_text()
    assert re.search(words, note), note
    promised = float(re.search(r"the loss fell to ([\d.e-]+\d)", note)[1])
    reader.take_the_remedy()
    expect(reader.note()).to_contain_text("The loss has fallen")
    assert reader.figure("loss") == pytest.approx(promised, rel=0.05)
    assert promised < 0.9  # always guessing the mean gives 1


def test_after_the_reader_raises_the_rate_the_one_that_worked_is_offered(reader):
    reader.open(page_for(network(), optim.SGD, 0.05))
    reader.step(3)
    reader.set_rate(2.3)
    reader.play_to_the_end()
    expect(reader.note().get_by_role("button")).to_have_text("Start again at rate 0.05")
    reader.take_the_remedy()
    assert_healthy(reader)


def test_overfitting_goes_back_to_the_weights_that_fit_would_keep(reader):
    settings = {"epochs": 600, "validation": 0.3}
    reader.open(page_for(network(), optim.Adam, 0.01, y=NOISY, **settings))
    reader.play_to_the_end()
    expect(reader.note()).to_contain_text("Overfitting")
    overfitted = reader.figure("validation loss")
    reader.take_the_remedy()

    model = network()
    adam = optim.Adam(model.parameters(), 0.01)
    history = mg.fit(model, X, NOISY, optimizer=adam, batch_size=20, seed=0, **settings)
    expect(reader.note()).to_contain_text(f"weights of epoch {np.argmin(history.val_loss) + 1},")
    assert reader.figure("validation loss") == pytest.approx(min(history.val_loss))
    assert reader.figure("validation loss") < 0.85 * overfitted


def with_a_dead_layer(activation):
    model = network(activation=activation)
    model.layers[0].biases = np.full(16, -4.0)
    return model


# For each kind of advice: a run that should get it, its words, and a run that follows it.
ADVICE = {
    "linear": (
        lambda: page_for(network(activation="linear"), optim.Adam, 0.01),
        "Stuck: .* This model is linear",
        lambda: page_for(network(activation="tanh"), optim.Adam, 0.01),
    ),
    "saturated": (
        lambda: page_for(network(activation="tanh"), optim.SGD, 0.05, X=(X + 1) * 900),
        "Stuck: .* layer 0 is saturated.* Scale the inputs",
        lambda: page_for(network(activation="tanh"), optim.SGD, 0.05),
    ),
    "dead from the start": (
        lambda: page_for(with_a_dead_layer("relu"), optim.Adam, 0.01),
        "Dead layer: .* leaky ReLU",
        lambda: page_for(with_a_dead_layer("leaky_relu"), optim.Adam, 0.01),
    ),
}


@pytest.mark.parametrize("kind", ADVICE)
def test_where_no_rate_helps_the_advice_does(reader, kind):
    troubled, words, cured = ADVICE[kind]
    reader.open(troubled())
    reader.play_to_the_end()
    expect(reader.note()).to_contain_text(re.compile(words, re.S))
    expect(reader.note().get_by_role("button")).to_have_count(0)
    reader.open(cured())
    reader.play_to_the_end()
    assert_healthy(reader)


def test_a_nan_that_the_rate_did_not_cause_is_not_blamed_on_it(reader):
    reader.open(page_for(network(), optim.SGD, 0.01, loss=lambda p, t: (p * t).log()))
    reader.play_to_the_end()
    expect(reader.note()).to_contain_text("Training diverged in epoch 1")
    expect(reader.note()).to_contain_text("did not help")


def test_on_a_plateau_that_the_run_will_leave_the_advice_is_to_keep_going(reader, page):
    model, slow_start = network(activation="tanh"), lambda epoch: 1e-7 if epoch < 30 else 0.01
    settings = {"epochs": 60, "batch_size": len(X), "schedule": slow_start, "seed": 0}
    reader.open(mg.playground(model, X, INSIDE, **settings))
    for _ in range(25):
        page.keyboard.press("s")
    expect(reader.note()).to_contain_text(re.compile("Stuck: .* Keep going", re.S))
    reader.play_to_the_end()
    expect(reader.note()).to_contain_text("The loss has fallen")
