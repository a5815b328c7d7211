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
from micrograd_runst.cli import playground_pages
from micrograd_runst.cli.main import main
from micrograd_runst.cli.playground import PAGES
from micrograd_runst.logarithm import RECIPES, TEST_X, mean_absolute_error
from micrograd_runst.training.frames import column_names
from micrograd_runst.viz.playground import script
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


def mean_loss(model, X, y, loss="mse"):
    rows = zip(X.tolist(), y.tolist())
    return np.mean([mg.losses.get(loss)(model([*map(Value, x)]), t).data for x, t in rows])


@pytest.mark.parametrize("name", ODD_MODELS)
def test_it_trains_as_fit_does(reader, name):
    build, X, y, loss = ODD_MODELS[name]
    model = build()
    settings = {"loss": loss, "epochs": 4, "batch_size": 5, "seed": 3, "validation": (X[:7], y[:7])}
    reader.open(mg.playground(model, X, y, **settings))
    reader.play_to_the_end()
    history = mg.fit(model, X, y, **settings)
    assert reader.figure("loss") == approx(mean_loss(model, X, y, loss))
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
        mg.fit(model, X, Y, **{k: v.get(name) for k, v in own.items()}, **shared)
        assert reader.figure("loss", card) == approx(mean_loss(model, X, Y), tolerance)
        assert weights(reader.download(card)) == approx(weights(model), tolerance)


def curves(node, playground):
    """What the page plots for its first model, after a whole run."""
    return node(f"""{script("random", "learner", "session")}
        const session = new Session(await unpacked("{packed_in(playground)}"));
        session.wanted = session.allSteps;
        session.advance(Infinity);
        console.log(JSON.stringify(session.learners[0].history));
    """)


def test_the_curves_are_those_of_fit(node):
    settings = {"epochs": 4, "batch_size": 8, "seed": 3, "validation": 0.2}
    plotted = curves(node, mg.playground(small(), X, Y, **settings))
    history = mg.fit(small(), X, Y, **settings)
    assert plotted["training"] == approx(history.loss)
    assert plotted["validation"] == approx(history.val_loss)


@pytest.mark.parametrize("rows", [50, 5000])  # the second is more than the pictures show
def test_in_mid_epoch_the_losses_are_those_of_the_downloaded_weights(reader, rows):
    many = np.random.default_rng(1).uniform(-2, 2, (rows, 2))
    model, targets = small(), many[:, 0] * many[:, 1]
    optimizer = optim.SGD(model.parameters(), 0.1)
    settings = {"optimizer": optimizer, "batch_size": 20, "validation": (X, Y), "seed": 0}
    reader.open(mg.playground(model, many, targets, **settings))
    reader.step(4)
    now = reader.download()
    assert reader.figure("loss") == approx(mean_loss(now, many, targets))
    assert reader.figure("validation loss") == approx(mean_loss(now, X, Y))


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
    expect(page.locator("#hint")).to_contain_text(f"age = {number(X[:, 0].min())}, <dose> = ")


class Noisy(nn.Module):
    def __init__(self):
        self.w, self.dropout = Value(1.0), nn.Dropout(0.75)

    def __call__(self, x):
        noise = random.gauss(0, 3) if self.training else 0
        return self.dropout(self.w * x[0]) + noise


def test_draws_are_fresh_for_each_sample_and_off_for_validation(node):
    model, ones = Noisy(), np.ones(20_000)
    still = optim.SGD(model.parameters(), 0)
    made = mg.playground(model, ones, ones, optimizer=still, epochs=1, validation=0.1, seed=0)
    plotted = curves(node, made)
    assert plotted["training"] == pytest.approx([3 + 9], rel=0.05)  # the two variances
    assert plotted["validation"] == [0]


def test_step_the_rate_and_reset(reader, page):
    model = small()
    first, optimizer = weights(model), optim.SGD(model.parameters(), 0.01)
    reader.open(mg.playground(model, X, Y, optimizer=optimizer, batch_size=10, shuffle=False))
    reader.step()
    reader.set_rate(1)  # in the middle of an epoch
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


def test_divergence_keeps_finite_weights_and_the_others_go_on(reader):
    models = {"wild": small(activation="linear"), "calm": small()}
    wild = optim.SGD(models["wild"].parameters(), 3)
    settings = {"epochs": 30, "batch_size": 25, "seed": 0}
    reader.open(mg.playground(models, X, Y, optimizer={"wild": wild}, **settings))
    reader.play_to_the_end()
    with pytest.raises(FloatingPointError) as native:
        mg.fit(models["wild"], X, Y, optimizer=wild, **settings)
    expect(reader.note()).to_contain_text(str(native.value).split(":")[0])
    assert weights(reader.download()) == approx(weights(models["wild"]), 1e-6)
    assert reader.steps() == 60
    reader.take_the_remedy()
    expect(reader.note()).not_to_contain_text("diverged")
    assert reader.figure("rate") < 3
    assert reader.figure("rate", 1) == 0.001  # the other model's is left alone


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
    expect(page.locator("#hint")).to_contain_text(re.compile("edges, and the limit is 25,000"))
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


def test_a_dead_neuron_is_described_by_the_data_and_not_by_the_margins(reader, page):
    model = nn.MLP(2, [1, 1], activation="relu", seed=0)
    model.layers[0].weights, model.layers[0].biases = [[1, 0]], [-X[:, 0].max() - 0.01]
    reader.open(mg.playground(model, X, Y))
    page.locator(".network").hover()  # its middle is the hidden neuron
    expect(page.locator("#hint")).to_contain_text("is dead: it gives 0 at every data point")


class Residual(nn.Module):
    def __init__(self, forward):
        self.layers, self.forward = nn.MLP(2, [3, 3, 1], activation="tanh", seed=0).layers, forward

    def __call__(self, x):
        return self.forward(x, *self.layers)


def test_skip_connections_are_found(reader, page):
    models = {
        "plain": Residual(lambda x, a, b, c: c(b(a(x)))),
        "block": Residual(lambda x, a, b, c: c(np.add(h := a(x), b(h)))),
        "to the output": Residual(lambda x, a, b, c: c(b(a(x))) + x[0]),
    }
    reader.open(mg.playground(models, X, Y))
    assert [network.get_attribute("aria-label") for network in page.locator(".network").all()] == [
        "The network",
        "The network; a skip connection from layer 0 to layer 2",
        "The network; a skip connection from the inputs to the output",
    ]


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


@pytest.mark.parametrize("rows", ["validation", "training"])
def test_a_confusion_cell_opens_each_of_its_own_rows_in_turn(reader, page, rows):
    model, held_out = nn.MLP(5, [3], seed=0), np.arange(50) >= 30
    settings = {"loss": "cross_entropy", "validation": (WIDE[held_out], LABELS[held_out])}
    reader.open(mg.playground(model, WIDE[~held_out], LABELS[~held_out], **settings))
    page.get_by_label("The rows to count").select_option(rows)
    reader.settle()
    cells = np.column_stack([LABELS, mg.predict(model, WIDE).argmax(axis=1)])
    counted = held_out == (rows == "validation")
    wanted = WIDE[counted & (cells == [0, 2]).all(axis=1), 0]
    assert len(wanted) > 1
    width, opened = page.locator(".view").bounding_box()["width"], []
    for _ in range(len(wanted) + 1):
        page.locator(".view").click(position={"x": width - 25, "y": 15})  # the cell's corner
        opened.append(page.locator("#sample").inner_text().split(",")[0])
        page.get_by_role("button", name="Back to training").click()
    assert opened == [f"x[0] = {number(x)}" for x in [*wanted, wanted[0]]]


def test_the_explorer_names_the_target_and_the_logit(reader, page):
    reader.open(mg.playground(small(), X, Y > 0, loss="binary_cross_entropy"))
    page.locator(".view").press("Enter")
    expect(page.locator("#sample")).to_contain_text(f"target class {Y[X[:, 0].argmin()] > 0:d}")
    board = page.frame_locator("iframe").locator("#board")
    expect(board).to_contain_text("logit")
    expect(board).to_contain_text("target = ")
    expect(board).not_to_contain_text("prediction")


def test_the_boundary_is_drawn_where_the_classes_part(node):
    drawn = node(f"""{script("learner", "plot", "scene", "views")}
        const sheet = {{ em: 12, width: 100, line: (path) => console.log(JSON.stringify(path)) }};
        const above = range(0, 121).map((i) => (i % 11) - 0.5 * Math.floor(i / 11) - 2.3);
        const verdicts = above.map((lead) => [+(lead > 0), Math.abs(lead)]);
        const box = {{ x: 0, y: 0, width: 10, height: 10 }};
        drawBoundary({{ sheet, box }}, {{ columns: 11, rows: 11 }}, verdicts);
    """)
    across, down = np.array([point for point in drawn if None not in point]).T
    assert across == approx(0.5 * down + 2.3)
    assert (down.min(), down.max()) == (0, 10)


def test_names_stay_text(reader, page):
    name = "</script><img src=x> $title & <b>é"
    reader.open(mg.playground({name: small()}, X, Y, title=name, lesson=name))
    expect(page.locator("#lesson")).to_have_text(name)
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
    reader.open(getattr(playground_pages, name)(0))
    reader.play_to_the_end()
    assert reader.figure("validation accuracy", -1) >= 0.97
    assert len(page.locator("#lesson").inner_text()) > 100
    troubles = page.locator(".trouble .heading").all_inner_texts()
    assert troubles == (["Stuck:"] if name == "xor" else [])
    assert page.evaluate("document.documentElement.scrollHeight") == 720
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_commands_default_page_learns_the_logarithm(reader, page, tmp_path, capsys):
    path = tmp_path / "log.html"
    assert main(["playground", "-o", str(path)]) == 0
    assert str(path) in capsys.readouterr().out
    page.goto(path.as_uri())
    expect(page.locator("#hint")).to_contain_text("Click a point")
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


def test_every_axis_has_two_different_numbers(node):
    rng = np.random.default_rng(0)
    lows = 10 ** rng.uniform(-12, 200, 2000)
    decades = 10 ** rng.uniform(-1.7, 2, 2000)
    ends = np.column_stack([lows, lows * 10**decades]).tolist()
    fewest = node(f"""{script("plot")}
        const scale = ([a, b]) => new Scale([a, b], {{ log: b > 5 * a, margin: 0.08 }});
        const scales = {ends}.map(scale);
        const counts = scales.map((scale) => new Set(scale.ticks(4.5).map(([, x]) => x)).size);
        console.log(Math.min(...counts));
    """)
    assert fewest >= 2
