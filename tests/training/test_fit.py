"""`fit` and `predict`, against the eager loop that a user would write."""

import _thread
import copy
import pickle
import re
import signal
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value, losses, nn, optim
from micrograd_runst.nn import MLP, Module

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(11, 3)), RNG.normal(size=(11, 2))
LABELS = RNG.integers(0, 2, 11)

plain_sgd = partial(optim.SGD, lr=0.05)
assert_close = partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-10)


def network(widths=(5, 2), nin=3, activation="tanh", **options):
    return MLP(nin, widths, activation=activation, bias_init="uniform", seed=0, **options)


def data_in(values):
    return [value.data for value in values]


def weights(model):
    return data_in(model.parameters())


def eager_fit(
    model, X, y, optimizer, *, loss="mse", epochs, batch_size, seed, schedule=None, penalty=None
):
    rng, history = np.random.default_rng(seed), []
    for epoch in range(epochs):
        if schedule:
            optimizer.lr = schedule(epoch)
        order, total = rng.permutation(len(X)), 0
        for start in range(0, len(X), batch_size):
            batch = order[start : start + batch_size]
            terms = [losses.get(loss)(model(list(map(Value, X[i]))), y[i].tolist()) for i in batch]
            batch_loss = sum(terms) / len(batch) + (penalty(model.parameters()) if penalty else 0)
            model.zero_grad()
            batch_loss.backward()
            optimizer.step()
            total += batch_loss.data * len(batch)
        history.append(total / len(X))
    return history


def assert_compiled_matches_eager(model, X=X, y=Y, make_optimizer=plain_sgd, **options):
    options = {"epochs": 3, "batch_size": 4, "seed": 1, **options}
    twin, before = copy.deepcopy(model), weights(model)
    optimizer, twins_optimizer = (make_optimizer(m.parameters()) for m in (model, twin))
    history = mg.fit(model, X, y, optimizer=optimizer, **options)
    assert_close(history.loss, eager_fit(twin, X, y, twins_optimizer, **options))
    assert_close(weights(model), weights(twin))
    assert_close(data_in(optimizer.state()), data_in(twins_optimizer.state()))
    assert weights(model) != before
    outputs = [data_in(np.ravel(twin(list(map(Value, x))))) for x in X]
    assert_close(mg.predict(model, X), outputs)


@pytest.mark.parametrize("activation", [*nn.ACTIVATIONS, lambda v: v.sin() * v])
def test_every_activation(activation):
    assert_compiled_matches_eager(network(activation=activation, output_activation=activation))


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        ("mae", Y),
        ("huber", Y),
        ("hinge", np.sign(Y)),
        ("hinge", 2 * LABELS - 1),
        ("binary_cross_entropy", LABELS),
        ("cross_entropy", LABELS),
        ("cross_entropy", np.eye(2)[LABELS]),
        (lambda prediction, target: mg.log1p((prediction - target) ** 2), Y[:, 0]),
    ],
)
def test_every_loss(loss, y):
    outputs = 2 if y.ndim == 2 or loss == "cross_entropy" else 1
    assert_compiled_matches_eager(network([5, outputs]), y=y, loss=loss)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        partial(optim.SGD, lr=0.05, momentum=0.9, weight_decay=0.1),
        partial(optim.Adam, lr=0.01, weight_decay=0.1),
        partial(optim.AdamW, lr=0.01, betas=(0.8, 0.9), weight_decay=0.1),
    ],
)
def test_every_optimiser(make_optimizer):
    assert_compiled_matches_eager(network(), make_optimizer=make_optimizer)


@settings(max_examples=8)
@given(
    sizes=st.lists(st.sampled_from([1, 2, 3, 7, 8, 9, 17, 33]), min_size=2, max_size=4),
    samples=st.integers(1, 21),
    batch_size=st.sampled_from([1, 2, 5, 8, 13, 32]),
)
def test_odd_shapes(sizes, samples, batch_size):
    rng = np.random.default_rng(samples)
    x, y = rng.normal(size=(samples, sizes[0])), rng.normal(size=(samples, sizes[-1]))
    model = network(sizes[1:], sizes[0], init="fan_in_uniform")
    assert_compiled_matches_eager(model, x, y, batch_size=batch_size, epochs=2)


class Bumps(Module):
    """Radial basis functions with one shared width, and a weight that nothing uses."""

    def __init__(self):
        self.centres = [[Value(c) for c in row] for row in X[:4] + 0.1]
        self.heights = [Value(h) for h in Y[:4, 0]]
        self.width, self.unused = Value(2.0), Value(7.0)

    def __call__(self, x):
        distances = [sum((a - b) ** 2 for a, b in zip(x, centre)) for centre in self.centres]
        return sum(h * (-d / self.width).exp() for h, d in zip(self.heights, distances))


class Recurrent(Module):
    """One layer, used at every step, with a skip connection."""

    def __init__(self):
        self.cell = nn.Layer(3, 2, activation="tanh", seed=0)

    def __call__(self, x):
        state = [0.0, 0.0]
        for item in x:
            state = [new + old for new, old in zip(self.cell([item, *state]), state)]
        return state


class Embedding(Module):
    def __init__(self):
        self.table = [[Value(w) for w in row] for row in X[:4]]
        self.head = nn.Layer(3, 2, nonlin=False, seed=0)

    def __call__(self, x):
        return self.head(mg.take(self.table, x[0]))


@pytest.mark.parametrize(
    ("build", "x", "y"),
    [(Bumps, X, Y[:, 0]), (Recurrent, X, Y), (Embedding, np.arange(11)[:, None] % 4, Y)],
)
def test_a_users_own_module(build, x, y):
    assert_compiled_matches_eager(build(), x, y, partial(optim.Adam, lr=0.01))


def test_a_penalty_and_a_schedule():
    assert_compiled_matches_eager(
        network(),
        penalty=lambda parameters: 0.01 * sum(abs(p) + p * p for p in parameters),
        schedule=optim.CosineDecay(0.1, 3),
    )


def test_parameters_that_the_optimiser_lacks_are_frozen():
    model = network()
    before = weights(model)
    assert_compiled_matches_eager(model, make_optimizer=lambda ps: plain_sgd(ps[1::2]))
    assert weights(model)[::2] == before[::2]


def test_eager_steps_and_fit_alternate():
    mixed, eager = network(), network()
    options = {"epochs": 1, "batch_size": 4, "seed": 0}
    optimizer, eagers_optimizer = optim.Adam(mixed.parameters()), optim.Adam(eager.parameters())
    for _ in range(2):
        eager_fit(mixed, X, Y, optimizer, **options)
        mg.fit(mixed, X, Y, optimizer=optimizer, **options)
    for _ in range(4):
        eager_fit(eager, X, Y, eagers_optimizer, **options)
    assert_close(weights(mixed), weights(eager))


def trained(x=X, y=Y, **options):
    model = network()
    history = mg.fit(model, x, y, **{"epochs": 3, "batch_size": 4, "seed": 0, **options})
    return weights(model), history


def test_the_same_seed_gives_the_same_bits_from_lists_arrays_and_frames():
    from_arrays = trained()
    assert from_arrays == trained(X.tolist(), Y.tolist())
    assert from_arrays == trained(pd.DataFrame(X), pd.DataFrame(Y))
    assert from_arrays != trained(seed=1)


def test_the_order_of_samples_can_be_chosen():
    backwards = trained(shuffle=lambda n: range(n - 1, -1, -1))
    assert backwards == trained(X[::-1], Y[::-1], shuffle=False)


def test_float32_is_close_to_float64():
    single, double = trained(dtype="float32"), trained()
    assert single[0] != double[0]
    assert single[0] == pytest.approx(double[0], abs=1e-5)
    assert single[1].loss == pytest.approx(double[1].loss, rel=1e-5)
    predictions = mg.predict(network(), X, dtype="float32")
    assert predictions.dtype == np.float32
    np.testing.assert_allclose(predictions, mg.predict(network(), X), atol=1e-5)


def test_a_callback_sees_current_weights_and_can_stop_the_run():
    model, seen = network(), []

    def callback(history):
        seen.append(np.mean([losses.mse(model(x), y).data for x, y in zip(X[8:], Y[8:])]))
        return len(history.loss) == 3

    history = mg.fit(
        model, X[:8], Y[:8], validation=(X[8:], Y[8:]), callback=callback,
        schedule=optim.ExponentialDecay(0.5, 0.5),
    )  # fmt: skip
    assert history.lr == [0.5, 0.25, 0.125]
    assert_close(history.val_loss, seen)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_divergence_names_the_epoch_and_leaves_the_last_finite_weights(dtype):
    def run(model, epochs):
        optimizer = optim.SGD(model.parameters(), lr=5)
        mg.fit(model, X, Y, optimizer=optimizer, epochs=epochs, seed=0, dtype=dtype)

    diverged, stopped = network([2]), network([2])
    with pytest.raises(FloatingPointError, match=r"epoch \d+") as error:
        run(diverged, 1000)
    run(stopped, int(re.search(r"epoch (\d+)", str(error.value))[1]) - 1)
    assert weights(diverged) == weights(stopped) and np.isfinite(weights(diverged)).all()


@pytest.fixture
def keyboard():
    """A job that a shell starts in the background ignores Ctrl-C, and would train for hours."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("keyboard")
def test_ctrl_c_leaves_a_usable_model():
    model, timer = network(), threading.Timer(0.02, _thread.interrupt_main)
    before = mg.predict(model, X)

    def press_soon(history):
        if len(history.loss) == 1:
            timer.start()

    with pytest.raises(KeyboardInterrupt):
        mg.fit(model, np.tile(X, (999, 1)), np.tile(Y, (999, 1)), epochs=10**6, callback=press_soon)
    timer.join()
    assert np.mean((mg.predict(model, X) - Y) ** 2) < np.mean((before - Y) ** 2)
    assert all(type(w) is float for w in weights(model))


def spoilt(table, row, number):
    table = table.astype(float)
    table[row] = number
    return table


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoilt(X, 7, np.nan)}, "Row 7 of X"),
        ({"y": spoilt(Y, 10, np.inf)}, "Row 10 of y"),
        ({"X": [*X[:10], [1, 2]]}, "Row 10 of X"),
        ({"X": [], "y": []}, "empty"),
        ({"y": Y[:9]}, "11.*9"),
        ({"X": X[:, :2]}, "3 input.*2"),
        ({"y": Y[:, 0]}, "2 output.*1"),
        ({"y": spoilt(LABELS, 4, 2), "loss": "cross_entropy"}, "Row 4 of y.*class label"),
        ({"loss": "hinge"}, "Row 0 of y"),
        ({"validation": (spoilt(X, 3, np.nan), Y)}, "Row 3 of.*validation"),
        ({"loss": "l2"}, "Unknown loss"),
        ({"batch_size": 0}, "batch_size"),
        ({"epochs": -1}, "epochs"),
        ({"dtype": "int32"}, "float32"),
        ({"shuffle": lambda n: range(1, n + 1)}, "shuffle"),
        ({"seed": -1}, "seed"),
        ({"optimizer": plain_sgd(network().parameters())}, "optimi[sz]er"),
    ],
)
def test_mistakes_are_refused_before_any_weight_changes(changes, message):
    model = network()
    with pytest.raises(ValueError, match=message):
        mg.fit(model, **{"X": X, "y": Y, **changes})
    assert weights(model) == weights(network())


def test_predict_gives_a_row_for_each_sample_from_the_current_weights():
    model, x = MLP(1, [1]), np.arange(1001.0)
    for slope in (2, 3):
        model.layers[0].weights = [[slope]]
        assert mg.predict(model, x).tolist() == (slope * x[:, None]).tolist()
    with pytest.raises(ValueError, match="Row 1 of X"):
        mg.predict(model, [1, np.nan])


def test_a_pickled_run_carries_on_exactly():
    model = network()
    optimizer = optim.Adam(model.parameters())
    original = (model, optimizer, mg.fit(model, X, Y, optimizer=optimizer, epochs=2))
    restored = pickle.loads(pickle.dumps(original))
    for model, optimizer, _ in (original, restored):
        mg.fit(model, X, Y, optimizer=optimizer, epochs=2, seed=0)
    assert weights(restored[0]) == weights(original[0]) and restored[2] == original[2]


def test_the_progress_bar_stays_out_of_logs_unless_asked_for(capsys):
    trained()
    assert capsys.readouterr() == ("", "")
    trained(progress=True)
    assert "/3" in capsys.readouterr().err


def test_a_history_plots_itself(tmp_path):
    figure = mg.History([4, 2, 1], [5, 3, 2]).plot(tmp_path / "loss.png")
    lines = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    assert lines == {"training": [[1, 4], [2, 2], [3, 1]], "validation": [[1, 5], [2, 3], [3, 2]]}
    assert (tmp_path / "loss.png").read_bytes()[:4] == figure._repr_png_()[:4] == b"\x89PNG"
    assert mg.History([1, 0, -1]).plot().axes[0].get_yscale() == "linear"
    with pytest.raises(ValueError, match="nothing to plot"):
        mg.History().plot()


@pytest.mark.parametrize("name", ["schedule", "penalty", "callback", "validation"])
def test_text_in_the_place_of_a_function_or_a_table(name):
    with pytest.raises(TypeError, match=name):
        mg.fit(nn.MLP(1, [1]), [1], [1], **{name: "0.1"})
