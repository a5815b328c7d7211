"""Frames, images, weights for rows, validation, patience, dropout and runs that go on later."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special

import micrograd_runst as mg
from micrograd_runst import Value, losses, nn, optim

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(30, 2)), RNG.normal(size=(30, 2))
LABELS = (X[:, 0] > 0) + 1 * (X[:, 1] > 0)
FRAME, TARGETS = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(Y, columns=["p", "q"])

assert_close = partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12)


def network(inputs=2, outputs=2):
    return nn.MLP(inputs, [6, outputs], activation="tanh", seed=0)


def weights(model):
    return [p.data for p in model.parameters()]


def test_columns_go_by_name_also_after_a_pickle_or_a_file(tmp_path):
    model, swapped = network(), FRAME[["b", "a"]]
    history = mg.fit(model, FRAME, TARGETS, epochs=1, validation=(swapped, TARGETS[["q", "p"]]))
    expected = mg.predict(model, X)
    assert_close(history.val_loss, np.mean((expected - Y) ** 2))
    mg.save(model, tmp_path / "model")
    loaded = [mg.load(tmp_path / "model"), mg.load(tmp_path / "model", into=network())]
    for each in model, pickle.loads(pickle.dumps(model)), nn.Sequential(model), *loaded:
        assert (mg.predict(each, swapped) == expected).all()
    assert (mg.predict(model, [row for _, row in swapped.iterrows()]) == expected).all()
    mg.fit(model, swapped, TARGETS[["q", "p"]], epochs=1, seed=0)
    mg.fit(loaded[0], X, Y, epochs=1, seed=0)
    assert weights(model) == weights(loaded[0])
    with pytest.raises(ValueError, match="lacks the column 'b' and has a further column 'B'"):
        mg.predict(model, FRAME.rename(columns={"b": "B"}))


@pytest.mark.parametrize(
    "rows",
    [
        lambda frame: frame.itertuples(),
        lambda frame: list(frame.itertuples(index=False)),
        lambda frame: frame.rename(index=str).itertuples(),
        lambda frame: (row for _, row in frame.iterrows()),
        lambda frame: dict(frame.iterrows()).values(),
    ],
)
def test_the_rows_of_a_frame_go_by_name_too(rows):
    model, reference = network(), network()
    mg.fit(reference, FRAME, TARGETS, epochs=2, seed=0)
    held_out = rows(FRAME[["b", "a"]]), rows(TARGETS[["q", "p"]])
    history = mg.fit(model, rows(FRAME), rows(TARGETS), epochs=2, seed=0, validation=held_out)
    assert weights(model) == weights(reference)
    expected = mg.predict(model, X)
    assert_close(history.val_loss[-1], np.mean((expected - Y) ** 2))
    assert (mg.predict(model, rows(FRAME[["b", "a"]])) == expected).all()


def test_rows_that_have_lost_their_names_are_not_guessed_at():
    frame, model = FRAME.rename(columns={"a": "age (years)"}), network()
    mg.fit(model, frame.itertuples(), Y, epochs=1)  # so it learns no names
    assert (mg.predict(model, frame) == mg.predict(model, X)).all()
    mg.fit(model, frame, Y, epochs=1)
    with pytest.raises(ValueError, match="no Python identifier"):
        mg.predict(model, frame.itertuples())


def own_softmax(logits):
    shares = [z.exp() for z in logits]
    return [share / sum(shares) for share in shares]


@pytest.mark.parametrize(
    ("squash", "loss", "y", "name"),
    [
        ("sigmoid", "binary_cross_entropy", Y > 0, "sigmoid"),
        ("sigmoid", "hinge", np.sign(Y), "sigmoid"),
        ("softmax", "binary_cross_entropy", Y > 0, "softmax"),
        ("softmax", "cross_entropy", LABELS > 0, "softmax"),
        (own_softmax, "cross_entropy", LABELS > 0, "softmax"),
    ],
)
def test_probabilities_are_refused_where_a_loss_needs_logits(squash, loss, y, name):
    model = nn.Sequential(network(), squash)
    with pytest.raises(ValueError, match=f"Take the {name} off"):
        mg.fit(model, X, y, loss=loss)
    assert weights(model) == weights(network())
    with pytest.raises(ValueError, match=f"Take the {name} off"):
        losses.get(loss)(model(X[0]), y[0])


@pytest.mark.parametrize("last", ["log_softmax", "silu", lambda zs: [z.exp() / 2 for z in zs]])
def test_other_outputs_pass_for_logits(last):
    history = mg.fit(nn.Sequential(network(), last), X, LABELS > 0, loss="cross_entropy", epochs=9)
    assert history.loss[-1] < history.loss[0]


def test_a_slice_or_a_wrapper_of_a_fitted_model_never_mixes_up_columns():
    model, swapped = nn.Sequential(network(), "tanh", network()), FRAME[["b", "a"]]
    mg.fit(model, FRAME, TARGETS, epochs=1)
    assert_close(mg.predict(model[:2], swapped), mg.predict(model[:2], X))
    assert_close(mg.predict(model[2:], swapped), mg.predict(model[2:], X[:, ::-1]))

    def probabilities(x):
        return mg.softmax(model(x))

    assert_close(mg.predict(probabilities, FRAME), special.softmax(mg.predict(model, X), axis=1))
    with pytest.raises(ValueError, match="in another order"):
        mg.predict(probabilities, swapped)
    with pytest.raises(ValueError, match="in another order"):
        mg.fit(nn.Sequential(nn.Dropout(0.1), model), swapped, Y)


def test_a_fit_that_is_refused_teaches_no_names():
    model = network()
    with pytest.raises(ValueError, match="takes 2"):
        mg.fit(model, FRAME.assign(c=1), Y)
    assert len(mg.fit(model, FRAME, Y, epochs=1).loss) == 1


def test_rows_with_their_labels_in_another_order_are_refused():
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        mg.fit(network(), FRAME, TARGETS[::-1])
    with pytest.raises(ValueError, match=r"sample_weight\.loc"):
        mg.fit(network(), FRAME, Y, sample_weight=FRAME.a.abs()[::-1])
    assert mg.fit(network(), FRAME, TARGETS.set_axis(range(100, 130)), epochs=1).loss


def test_samples_of_any_shape():
    class Corners(nn.Module):
        def __init__(self):
            self.inner = network()

        def __call__(self, image):
            return self.inner([image[0][0], image[1][2]])

    images, corners, flat = RNG.normal(size=(30, 2, 3)), Corners(), network()
    mg.fit(corners, images, Y.reshape(30, 2, 1), epochs=2, seed=0)
    mg.fit(flat, images[:, [0, 1], [0, 2]], Y, epochs=2, seed=0)
    assert_close(weights(corners), weights(flat))
    assert_close(
        mg.predict(network(6), images.tolist()), mg.predict(network(6), images.reshape(30, 6))
    )


def test_a_model_compares_its_inputs_as_numbers():
    def model(x):
        return mg.where(x[0] + x[1] == 2 * x[2], 1.0, 0.0)

    assert mg.predict(model, [[1, 3, 2], [1, 3, 3]]).tolist() == [[1], [0]]


def test_an_embedding_alone_is_a_bigram_model():
    model = nn.Embedding(3, 3, init="zeros")
    history = mg.fit(model, [0, 1, 2], [1, 2, 0], loss="cross_entropy", epochs=2, strict=True)
    assert_close(history.loss[0], np.log(3))
    assert mg.predict(model, [0, 1, 2]).argmax(axis=1).tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match="one row of logits, not 2"):
        mg.fit(model, [[0, 1]], [[1, 2]], loss="cross_entropy")


def test_a_weight_of_two_is_a_row_given_twice():
    counts, weighted, repeated = np.arange(30) % 3, network(), network()
    options = {"epochs": 3, "batch_size": 30}
    first = mg.fit(weighted, X, Y, sample_weight=7 * counts, validation=(X, Y, counts), **options)
    x, y = X.repeat(counts, axis=0), Y.repeat(counts, axis=0)
    second = mg.fit(repeated, x, y, validation=(x, y), **options)
    assert_close(weights(weighted), weights(repeated))
    assert_close(first.loss + first.val_loss, second.loss + second.val_loss)


def test_the_share_that_is_held_out_is_never_trained_on():
    """Each row has a weight of its own."""
    trained = []
    for _ in range(2):
        model = nn.Embedding(30, 1, init="zeros")
        history = mg.fit(model, range(30), np.ones(30), validation=0.2, epochs=3)
        trained.append(model.weights.ravel().nonzero()[0].tolist())
    assert history.val_loss == [1, 1, 1] and len(trained[0]) == 24
    assert trained[0] == trained[1] != list(range(24))


def overfit(model, optimizer, **options):
    options = {"epochs": 300, "batch_size": 8, "validation": 0.3, "seed": 2, **options}
    return mg.fit(
        model, X, Y, optimizer=optimizer, schedule=optim.CosineDecay(0.03, 300), **options
    )


def test_patience_ends_on_the_best_weights():
    model, stopped = network(), network()
    history = overfit(model, optim.Adam(model.parameters()), patience=5)
    assert history.best_epoch == 1 + np.argmin(history.val_loss) == len(history.loss) - 5
    overfit(stopped, optim.Adam(stopped.parameters()), epochs=history.best_epoch)
    assert weights(model) == weights(stopped)


@pytest.mark.parametrize("p", [0, 0.3])
def test_a_run_that_is_pickled_and_resumed_equals_one_never_stopped(p):
    model = nn.Sequential(nn.Dropout(p), network())
    first = model, optim.Adam(model.parameters())
    second = copy.deepcopy(first)
    whole = overfit(*first, patience=5)
    pause = whole.best_epoch + 2
    start = overfit(*second, patience=5, epochs=pause)
    second = pickle.loads(pickle.dumps(second))
    rest = overfit(*second, patience=5, initial_epoch=pause)
    assert weights(second[0]) == weights(first[0]) and rest.best_epoch == whole.best_epoch
    assert (start.loss + rest.loss, start.lr + rest.lr) == (whole.loss, whole.lr)
    assert rest.plot().axes[0].lines[0].get_xdata()[0] == pause + 1


def test_a_run_in_stages_keeps_its_best_weights_once_patience_has_run_out():
    model, staged = network(), network()
    whole = overfit(model, optim.Adam(model.parameters()), patience=5)
    optimizer, curve = optim.Adam(staged.parameters()), []
    for start in range(0, len(whole.loss) + 14, 7):
        stage = overfit(staged, optimizer, patience=5, initial_epoch=start, epochs=start + 7)
        curve += stage.loss
    assert (curve, stage.best_epoch) == (whole.loss, whole.best_epoch)
    assert weights(staged) == weights(model)
    assert overfit(staged, optimizer, patience=8, initial_epoch=len(curve)).loss


@pytest.mark.parametrize("name", ["schedule", "shuffle"])
def test_a_schedule_or_a_shuffle_sees_the_current_weights(name):
    model, seen = network(), []

    def look(number):
        seen.append(np.mean((mg.predict(model, X) - Y) ** 2))
        return 0.01 if name == "schedule" else range(number)

    history = mg.fit(model, X, Y, epochs=3, **{name: look})
    assert_close(seen, history.loss)
    assert seen[2] < seen[0]


@pytest.mark.parametrize(
    ("loss", "y", "predicted"),
    [
        ("cross_entropy", LABELS, lambda out: out.argmax(axis=1)),
        ("cross_entropy", np.eye(3)[LABELS], lambda out: out.argmax(axis=1)),
        ("binary_cross_entropy", LABELS > 0, lambda out: out[:, 0] > 0),
        ("hinge", 2 * (LABELS > 0) - 1, lambda out: out[:, 0] > 0),
    ],
)
def test_accuracy(loss, y, predicted, capsys):
    model = network(outputs=3 if loss == "cross_entropy" else 1)
    optimizer = optim.SGD(model.parameters(), lr=0.5)
    options = {"loss": loss, "validation": (X, y), "epochs": 4, "progress": True}
    history = mg.fit(model, X, y, optimizer=optimizer, **options)
    truth = LABELS if loss == "cross_entropy" else LABELS > 0
    assert_close(history.val_accuracy[-1], np.mean(predicted(mg.predict(model, X)) == truth))
    assert_close(history.accuracy[1:], history.val_accuracy[:-1])
    assert f"val_accuracy {history.val_accuracy[-1]:.1%}" in capsys.readouterr().err
    assert history.plot().axes[1].get_ylabel() == "accuracy"


@pytest.mark.parametrize("keywords", [{}, {"ignore_index": 0}])
def test_an_ignored_label_adds_nothing(keywords):
    loss, ignored = partial(losses.cross_entropy, **keywords), keywords.get("ignore_index", -100)
    y, model = np.where(LABELS == 0, ignored, LABELS), network(outputs=3)
    logits = [Value(1.0), Value(2.0)]
    (nothing := loss(logits, ignored)).backward()
    assert [nothing.data, logits[0].grad] == [0, 0]
    history = mg.fit(model, X, y, loss=loss, epochs=1, validation=(X, y))
    out, kept = mg.predict(model, X), LABELS != 0
    assert_close(history.val_loss, -special.log_softmax(out, 1)[kept, LABELS[kept]].sum() / 30)
    assert_close(history.val_accuracy, np.mean(out.argmax(1)[kept] == LABELS[kept]))


def test_fit_drops_but_predict_and_validation_do_not():
    model = nn.Sequential(nn.Dropout(0.25), nn.Neuron(1, False, init=lambda *_: 1.0))
    ones, frozen = np.ones(4000), optim.SGD(model.parameters(), lr=0)
    options = {"optimizer": frozen, "epochs": 2, "validation": (ones, ones), "strict": True}
    history = mg.fit(model, ones, ones, seed=0, **options)
    assert history.loss == pytest.approx([1 / 3] * 2, abs=0.03)  # the variance of one output
    assert history.loss[0] != history.loss[1] and history.val_loss == [0, 0]
    assert (mg.predict(model, ones) == 1).all() and model[0].training
    assert (mg.predict(lambda x: model(x), ones) == 1).all()
    assert mg.fit(model.eval(), ones, ones, **options).loss == [0, 0] and not model[0].training


def test_threads_that_predict_at_once_never_drop():
    model = nn.Sequential(nn.Dropout(0.5), network())
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: mg.predict(model, X), range(40)))
    assert_close(answers, [mg.predict(network(), X)] * 40)
    assert model[0].training


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"validation": 20}, "between 0 and 1"),
        ({"patience": 0}, "patience"),
        ({"epochs": 5, "initial_epoch": 5}, "pass epochs=10"),
        ({"sample_weight": [1] * 29}, "30 row.*29"),
        ({"sample_weight": [1] * 29 + [-1]}, "Row 29 of sample_weight"),
        ({"sample_weight": [0] * 30}, "zero for every row"),
        ({"y": [0] * 29 + [2], "loss": "cross_entropy", "validation": 0.5}, "Row 29 of y"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(ValueError, match=message):
        mg.fit(network(), **{"X": X, "y": Y, **changes})


def test_a_model_that_is_too_large_is_refused_before_anything_is_built():
    model = nn.Module()
    model.parameters = lambda: [None] * 2_000_000
    with pytest.raises(mg.TraceError, match="2,000,000 parameters"):
        mg.fit(model, X, Y)


@pytest.mark.parametrize("progress", [None, True])
def test_with_no_console(progress, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert len(mg.fit(network(), X, Y, epochs=2, progress=progress).loss) == 2
