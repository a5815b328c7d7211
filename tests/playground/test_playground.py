"""The page in real Chromium, against native `fit`."""

import pickle
import random
import re

import numpy as np
import pandas as pd
import pytest
from odd_models import ODD_MODELS
from playwright.sync_api import expect

import micrograd_runst as mg
from micrograd_runst import Value, nn, optim
from micrograd_runst.cli.main import main
from micrograd_runst.cli.playground import PAGES
from micrograd_runst.logarithm import RECIPES, TEST_X, mean_absolute_error
from micrograd_runst.training.frames import column_names
from micrograd_runst.viz.playground import ready_made, script
from micrograd_runst.viz.text import number

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (50, 2))
Y = X[:, 0] * X[:, 1]


def small(**keywords):
    return nn.MLP(2, [3, 1], **{"activation": "tanh", "seed": 0, **keywords})


def weights(model):
    return [p.data for p in model.parameters()]


def packed_in(playground):
    return re.search(r'application/gzip">(.*?)<', playground.html)[1]


def approx(expected, tolerance=1e-10):
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("name", ODD_MODELS)
def test_it_trains_as_fit_does(reader, name):
    build, X, y, loss = ODD_MODELS[name]
    model = build()
    settings = {"loss": loss, "epochs": 4, "batch_size": 5, "seed": 3, "validation": (X[:7], y[:7])}
    reader.open(mg.playground(model, X, y, **settings))
    reader.play_to_the_end()
    history = mg.fit(model, X, y, **settings)
    assert reader.figure("loss") == approx(history.loss[-1])
    assert reader.figure("validation loss") == approx(history.val_loss[-1])
    assert weights(reader.download(into=build())) == approx(weights(model))


class SignDescent(optim.Optimizer):
    def update(self, p):
        p.data -= self.lr * mg.where(p.grad > 0, 1.0, -1.0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
def test_models_side_by_side_each_train_as_fit_does(reader, dtype, tolerance):
    models = {"decayed": small(), "frozen": small(activation="relu"), "own rule": small(seed=1)}
    own = {
        "optimizer": {
            "frozen": optim.SGD(models["frozen"].layers[1].parameters(), 0.05, momentum=0.9),
            "own rule": SignDescent(models["own rule"].parameters(), 0.01),
        },
        "schedule": {"decayed": optim.ExponentialDecay(0.1, 0.5)},
        "penalty": {"decayed": lambda ps: 0.01 * mg.dot(ps, ps)},
    }
    shared = {"epochs": 3, "batch_size": 8, "seed": 1, "dtype": dtype}
    reader.open(mg.playground(models, X, Y, **own, **shared))
    reader.play_to_the_end()
    for card, (name, model) in enumerate(models.items()):
        history = mg.fit(model, X, Y, **{k: v.get(name) for k, v in own.items()}, **shared)
        assert reader.figure("loss", card) == approx(history.loss[-1], tolerance)
        assert weights(reader.download(card)) == approx(weights(model), tolerance)


def test_a_frame_with_weights_and_a_share_held_out(reader, page):
    frame, model = pd.DataFrame(X, columns=["age", "<dose>"]), small()
    settings = {"validation": 0.3, "sample_weight": np.arange(50), "epochs": 3, "seed": 5}
    reader.open(mg.playground(model, frame, Y, **settings))
    reader.play_to_the_end()
    assert column_names(model).inputs is None
    history = mg.fit(model, frame, Y, **settings)
    assert reader.figure("validation loss") == approx(history.val_loss[-1])
    swapped = frame[["<dose>", "age"]]
    assert mg.predict(reader.download(), swapped) == approx(mg.predict(model, frame))
    page.locator(".view").press("ArrowRight")
    expect(page.locator(".hint")).to_contain_text(f"age = {number(X[:, 0].min())}, <dose> = ")


class Noisy(nn.Module):
    def __init__(self):
        self.w, self.dropout = Value(1.0), nn.Dropout(0.75)

    def __call__(self, x):
        noise = random.gauss(0, 3) if self.training else 0
        return self.dropout(self.w * x[0]) + noise


def test_draws_are_fresh_for_each_sample_and_off_for_validation(reader):
    model, ones = Noisy(), np.ones(20_000)
    still = optim.SGD(model.parameters(), 0)
    reader.open(mg.playground(model, ones, ones, optimizer=still, epochs=1, validation=0.1, seed=0))
    reader.play_to_the_end()
    assert reader.figure("loss") == pytest.approx(3 + 9, rel=0.05)  # the two variances
    assert reader.figure("validation loss") == 0


def test_step_the_rate_and_reset(reader, page):
    model = small()
    first, optimizer = weights(model), optim.SGD(model.parameters(), 0.01)
    reader.open(mg.playground(model, X, Y, optimizer=optimizer, batch_size=10, shuffle=False))
    reader.step()
    page.get_by_label("Learning rate").fill("1")  # in the middle of an epoch
    reader.step()
    mg.fit(model, X[:10], Y[:10], optimizer=optimizer, epochs=1)
    optimizer.lr = 0.1
    mg.fit(model, X[10:20], Y[10:20], optimizer=optimizer, epochs=1)
    assert weights(reader.download()) == approx(weights(model))
    page.get_by_role("button", name="Reset", exact=True).click()
    assert weights(reader.download()) == first


def test_the_keys_play_pause_and_go_on_past_the_end(reader, page):
    reader.open(mg.playground(small(), X, Y, epochs=5000))
    page.keyboard.press("Space")
    expect(page.locator("#steps")).not_to_have_text("0")
    page.keyboard.press("Space")
    reader.settle()
    paused = reader.steps()
    page.keyboard.press("s")
    expect(page.locator("#steps")).to_have_text(f"{paused + 1:,}")
    for epochs in ("5,000", "10,000"):
        reader.play_to_the_end()
        expect(page.locator("#epoch")).to_have_text(epochs)
    page.keyboard.press("r")
    expect(page.locator("#steps")).to_have_text("0")
    page.keyboard.press("t")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_divergence_keeps_finite_weights_and_the_others_go_on(reader, page):
    models = {"wild": small(activation="linear"), "calm": small()}
    wild = optim.SGD(models["wild"].parameters(), 3)
    settings = {"epochs": 30, "batch_size": 25, "seed": 0}
    reader.open(mg.playground(models, X, Y, optimizer={"wild": wild}, **settings))
    reader.play_to_the_end()
    with pytest.raises(FloatingPointError) as native:
        mg.fit(models["wild"], X, Y, optimizer=wild, **settings)
    expect(page.get_by_role("alert")).to_contain_text(str(native.value).split(":")[0])
    assert weights(reader.download()) == approx(weights(models["wild"]), 1e-6)
    assert reader.steps() == 60
    page.get_by_role("button", name="Reset at a tenth").click()
    reader.play_to_the_end()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert reader.figure("rate") == approx(0.3)


def test_the_backward_pass_has_the_weights_as_they_are_now(reader, page):
    reader.open(mg.playground(small(), X, Y, epochs=50, seed=0))
    reader.play_to_the_end()
    model = reader.download()
    page.locator(".view").focus()
    page.keyboard.press("ArrowRight")  # the leftmost point
    page.keyboard.press("Enter")
    explorer = page.frame_locator("iframe")
    expect(explorer.locator("#board")).to_contain_text("loss")
    page.keyboard.press("End")
    row = X[:, 0].argmin()
    loss = mg.losses.mse(model(X[row].tolist()), Y[row])
    loss.backward()
    expect(explorer.locator("#board")).to_contain_text(number(loss.data))
    for fold in ("layer 0", "layer 0, neuron 1"):
        explorer.get_by_role("button", name=fold, exact=True).click()
    for p in model.layers[0].neurons[1].parameters():
        expect(explorer.locator("#board")).to_contain_text(number(p.grad))
    page.get_by_role("button", name="Back to training").click()
    expect(page.locator(".view")).to_be_focused()


@pytest.mark.parametrize("name", ODD_MODELS)
def test_the_backward_pass_has_the_gradient_of_every_weight(node, name):
    build, X, y, loss = ODD_MODELS[name]
    model = build()
    page = packed_in(mg.playground(model, X, y, loss=loss))
    numbers = node(f"""{script("random", "learner", "session")}
        const session = new Session(await unpacked("{page}"));
        console.log(JSON.stringify([...session.learners[0].backwardPass(session.rows[3])]));
    """)
    model.eval()
    mg.losses.get(loss)(model([*map(Value, X[3].tolist())]), y[3].tolist()).backward()
    grads = np.array([p.grad for p in model.parameters()], float)
    assert grads.any()
    assert (
        np.isclose(grads[:, None], np.array(numbers, float), rtol=1e-10, atol=0).any(axis=1).all()
    )


def test_a_click_on_a_point_pauses_and_opens_its_backward_pass(reader, page):
    reader.open(mg.playground(small(), X, Y, epochs=100_000))
    page.locator("#play").click()
    size = page.locator(".view").bounding_box()
    page.locator(".view").click(position={"x": size["width"] / 2, "y": size["height"] / 2})
    expect(page.get_by_role("dialog")).to_contain_text("x[0] =")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.frame_locator("iframe").locator("#board")).to_contain_text("loss")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_past_the_explorers_limit_the_page_says_so_and_still_trains(reader, page):
    reader.open(mg.playground(nn.MLP(2, [120, 120, 1], seed=0), X, Y))
    expect(page.locator(".hint")).to_contain_text(re.compile("edges, and the limit is 25,000"))
    reader.step()


class ByHand(nn.Module):
    def __init__(self):
        self.rows = [[Value(0.5), Value(-0.5)] for _ in range(3)]
        self.biases = [Value(b) for b in (-50.0, 0.0, 9.0)]

    def __call__(self, x):
        sums = [sum((w * a for w, a in zip(row, x)), b) for row, b in zip(self.rows, self.biases)]
        return sum(total.tanh() for total in sums)


def test_dead_and_saturated_neurons(reader, page):
    models = {"relu": small(activation="relu"), "tanh": ByHand()}
    models["relu"].layers[0].biases = [-50, 0, 9]
    reader.open(mg.playground(models, X, Y))
    labels = [network.get_attribute("aria-label") for network in page.locator(".network").all()]
    assert labels == ["The network; layer 0: 1 dead", "The network; layer 0: 2 saturated"]


WIDE = RNG.normal(size=(50, 5))
LABELS = WIDE[:, :3].argmax(axis=1)
MANY = np.zeros((100_000, 2))
SIGNS = np.sign(Y)


@pytest.mark.parametrize(
    ("X", "y", "outputs", "loss", "view", "is_log"),
    [
        (X[:, :1], Y, 1, "mse", "curve", False),
        (np.exp(4 * X[:, :1]), X, 2, "mse", "curve", True),
        (X[:, :1], SIGNS, 1, "hinge", "surface", False),
        (X * [0, 1], 0 * Y, 1, "mse", "surface", False),
        (X, SIGNS > 0, 1, "mse", "surface", False),
        (X, np.eye(3)[LABELS], 3, "cross_entropy", "surface", False),
        (WIDE, Y, 1, "mae", "scatter", False),
        (WIDE, LABELS, 3, "cross_entropy", "confusion", False),
    ],
)
def test_the_view_and_the_score_suit_the_data(
    reader, page, node, X, y, outputs, loss, view, is_log
):
    model = nn.MLP(X.shape[1], [4, outputs], activation="tanh", seed=0)
    made = mg.playground(model, X, y, loss=loss)
    packed = packed_in(made)
    scene = node(f'{script()}; console.log(JSON.stringify((await unpacked("{packed}")).scene))')
    assert (scene["view"], scene["isLog"][0]) == (view, is_log)

    reader.open(made)
    predicted, y = mg.predict(model, X), np.reshape(y, (len(X), -1))
    if not scene["classes"]:
        assert reader.figure("mean error") == approx(abs(predicted - y)[:, 0].mean())
    elif outputs == 1:
        right = (predicted > (0.5 if loss == "mse" else 0)) == (y == 1)
        assert reader.figure("accuracy") == approx(right.mean())
    else:
        assert reader.figure("accuracy") == approx((predicted.argmax(axis=1) == LABELS).mean())


@pytest.mark.parametrize(
    ("loss", "threshold"),
    [
        (lambda p, t: (p[0] * (1 - 2 * t)).softplus(), 0),
        (lambda p, t: -(t * p[0] + (1 - t) * (1 - p[0])).log(), 0.5),
    ],
)
def test_a_users_loss_says_where_the_classes_part(reader, loss, threshold):
    model = nn.Sequential(small(output_activation="sigmoid"), lambda output: [output])
    reader.open(mg.playground(model, X, Y > 0, loss=loss))
    right = (mg.predict(model, X)[:, 0] > threshold) == (Y > 0)
    assert reader.figure("accuracy") == approx(right.mean())


def test_an_ignored_label_among_the_validation_rows(reader):
    model, padded = nn.MLP(5, [3], seed=0), np.where(np.arange(50) % 5, LABELS, -100)
    settings = {"loss": "cross_entropy", "validation": (WIDE, padded), "epochs": 2, "seed": 0}
    reader.open(mg.playground(model, iter(WIDE), LABELS, **settings))
    reader.play_to_the_end()
    history = mg.fit(model, WIDE, LABELS, **settings)
    assert reader.figure("validation loss") == approx(history.val_loss[-1])
    assert reader.figure("validation accuracy") == approx(history.val_accuracy[-1])


def test_names_stay_text(reader, page):
    name = "</script><img src=x> $title & <b>é"
    reader.open(mg.playground({name: small()}, X, Y, title=name))
    assert page.title() == page.locator("h1").inner_text() == name
    expect(page.locator(".name")).to_have_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_in_a_notebooks_frame(page, tmp_path):
    model = small()
    (tmp_path / "cell.html").write_text(mg.playground(model, X, Y)._repr_html_(), "utf-8")
    page.goto((tmp_path / "cell.html").as_uri())
    frame = page.frame_locator("iframe")
    with page.expect_download() as started:
        frame.get_by_role("button", name="Download").click()
    assert weights(mg.load(started.value.path())) == weights(model)
    frame.locator(".view").press("Enter")
    expect(frame.frame_locator("iframe").locator("#board")).to_contain_text("loss")


def test_making_the_page_changes_nothing():
    model = small()
    optimizer = optim.Adam(model.parameters())
    model([1, 2]).backward()
    before = pickle.dumps((model, optimizer))
    mg.playground(model, X, Y, optimizer=optimizer, schedule=lambda epoch: 0.5)
    assert pickle.dumps((model, optimizer)) == before


def test_the_same_seed_gives_the_same_page():
    assert mg.playground(small(), X, Y, seed=1) == mg.playground(small(), X, Y, seed=1)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"X": np.zeros((200_000, 2)), "y": np.zeros(200_000)}, ValueError, "limit is 500,000"),
        ({"model": {}}, ValueError, "1 to 6 models"),
        ({"model": [small()]}, TypeError, "dict of named models"),
        ({"model": {"a": small(), "b": nn.MLP(2, [3])}}, ValueError, "output"),
        ({"optimizer": {"tnah": None}}, ValueError, "names 'tnah'"),
        ({"optimizer": optim.Adam(small().parameters())}, ValueError, "none of this model's"),
        ({"shuffle": np.random.permutation}, TypeError, "True or False"),
        ({"schedule": lambda epoch: -1}, ValueError, "at least 0"),
        ({"model": small(init=lambda *_: np.inf)}, ValueError, "finite value"),
        (
            {"model": nn.MLP(2, [99, 99, 1]), "X": MANY, "y": MANY[:, 0], "batch_size": len(MANY)},
            ValueError,
            "batch_size below",
        ),
        ({"y": Y[:5]}, ValueError, "no partner"),
        ({"loss": "hinge"}, ValueError, "labels -1 and"),
        ({"validation": (WIDE, Y)}, ValueError, "validation"),
    ],
)
def test_mistakes_are_named(change, error, words):
    with pytest.raises(error, match=words):
        mg.playground(**{"model": small(), "X": X, "y": Y, **change})


@pytest.mark.parametrize("name", PAGES[1:])
def test_ready_made_pages_learn_and_fit_a_projector_and_a_phone(reader, page, name):
    reader.open(getattr(ready_made, name)(0))
    reader.play_to_the_end()
    assert reader.figure("validation accuracy", -1) >= 0.97
    assert page.evaluate("document.documentElement.scrollHeight") == 720
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_commands_default_page_learns_the_logarithm(reader, page, tmp_path, capsys):
    path = tmp_path / "log.html"
    assert main(["playground", "-o", str(path)]) == 0
    assert str(path) in capsys.readouterr().out
    page.goto(path.as_uri())
    expect(page.locator(".hint")).to_contain_text("Click a point")
    reader.play_to_the_end()
    assert mean_absolute_error(RECIPES["tuned"].answers(reader.download(), TEST_X)) < 5e-4


@pytest.mark.parametrize(("out", "words"), [("page.png", ".html"), ("no/page.html", "no folder")])
def test_the_command_refuses_a_bad_path(tmp_path, capsys, out, words):
    assert main(["playground", "xor", "-o", str(tmp_path / out)]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("ends", [[645_310, 645_360], [1.7e9, 1.7e9 + 4], [1e-6, 1.002e-6]])
def test_close_ticks_read_as_the_numbers_that_they_stand_at(node, ends):
    ticks = node(f"{script('plot')}; console.log(JSON.stringify(new Scale({ends}).ticks(5)))")
    assert len(ticks) > 1
    assert [float(text.replace("−", "-")) for _, text in ticks] == pytest.approx(
        [x for x, _ in ticks], rel=1e-12, abs=0
    )
