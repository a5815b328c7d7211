import random

import pytest
from graphs import AWKWARD_LABELS, fading, log_network_loss, lstm, tangle, tangles
from hypothesis import given, settings
from own_values import Overwrites, WrongTanh, network_loss
from playwright.sync_api import expect

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.viz.explorer import page_for
from micrograd_runst.viz.explorer.recording import Recording
from micrograd_runst.viz.graph import Graph
from micrograd_runst.viz.page import SCRIPT, Page
from micrograd_runst.viz.text import number


@settings(max_examples=25)
@given(tangles(50, layers=True))
def test_the_recording_agrees_with_backward(tangle):
    _, root = tangle
    graph = Graph(root, {})
    for i, node in enumerate(graph.nodes):
        node.label = str(i)
    recording = Recording(root, {})
    names = recording.structure["nodes"]["name"]
    root.backward()
    expected = [graph.nodes[int(name)].grad for name in names]
    assert recording.numbers()[len(names) : 2 * len(names)] == pytest.approx(expected)


def test_a_graph_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"400,001 edges.*limit is 400,000.*draw_dot"):
        mg.explore(mg.sum([Value(1.0)] * 400_001))


@pytest.fixture
def show(page, tmp_path):
    def show(explorer):
        page.goto(explorer.save(tmp_path / "page.html").as_uri())
        page.wait_for_selector(".box")

    return show


def small():
    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    return mg.explore(y)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sums(page):
    return page.locator(".equation").evaluate_all(
        "all => all.map(e => [...e.children].map(c => c.firstChild.textContent.trim()).join(' '))"
    )


def test_stepping_forward_and_back(page, show):
    show(small())
    steps = [
        (["2 × 3 = 6"], "not yet"),
        (["6 + 2 = 8"], "not yet"),
        (["1"], "not yet"),
        (["1 × 1 = 1", "0 + 1 = 1"], "not yet"),
        (["1 × 1 = 1", "0 + 1 = 1"], "▲ 1"),
        (["1 × 3 = 3", "1 + 3 = 4"], "▲ 4"),
        (["1 × 2 = 2", "0 + 2 = 2"], "▲ 4"),
    ]
    expect(button(page, "y").locator(".data")).to_have_text("not yet")
    for key, expected in [("ArrowRight", steps), ("ArrowLeft", steps[-2::-1])]:
        for step in expected:
            press(page, key)
            assert (sums(page), button(page, "a").locator(".grad").text_content()) == step


def test_playing_pausing_and_finishing(page, show):
    page.clock.install()
    show(small())
    page.clock.pause_at(4e9)
    button(page, "Play").click()
    page.clock.run_for(3000)
    press(page, "Space")
    page.clock.run_for(60_000)
    expect(page.locator("#position")).to_have_text("step 3 of 8")
    press(page, "Space")
    page.clock.run_for(60_000)
    expect(page.locator("#position")).to_have_text("step 8 of 8")
    expect(page.locator("#play")).to_have_text("Play")


def test_the_inspector_lists_consumers_and_inputs(page, show):
    show(small())
    button(page, "a").click()
    assert page.locator("#consumers td").all_inner_texts() == [
        "y",
        "1 × 1",
        "1",
        "a × b",
        "1 × 3",
        "3",
    ]
    button(page.locator("#consumers"), "a × b").click()
    assert page.locator("#inputs td").all_inner_texts() == ["a", "2", "3", "b", "3", "2"]
    press(page, "Escape")
    expect(page.locator("#inspector")).to_be_hidden()


def test_panning_zooming_and_themes(page, show):
    show(small())
    start = button(page, "a").bounding_box()
    page.mouse.move(600, 80), page.mouse.down(), page.mouse.move(650, 80), page.mouse.up()
    assert button(page, "a").bounding_box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    press(page, "+")
    assert button(page, "a").bounding_box()["width"] == pytest.approx(1.25 * start["width"], abs=1)
    press(page, "0")
    assert button(page, "a").bounding_box() == pytest.approx(start, abs=1)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 29)")
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_from_the_whole_network_down_to_one_product(page, show):
    model, loss = log_network_loss()
    explorer = mg.explore(loss)
    assert len(explorer._repr_html_().encode()) < 8_000_000
    show(explorer)
    for name in [
        "layer 1", "layer 1, neurons 0 to 9", "layer 1, neuron 3",
        "layer 1, neuron 3, samples 0 to 9", "layer 1, neuron 3, sample 0",
        "weighted sum in layer 1, neuron 3, sample 0", "Open its products", "products 10 to 19",
        "product 12",
    ]:  # fmt: skip
        button(page, name).click()
    press(page, "End")
    loss.backward()
    weight, x = model.layers[1].neurons[3].w[12], model.layers[0].neurons[12]([1 / 3])
    assert button(page, "product 12").locator(".data").text_content() == number(
        weight.data * x.data
    )
    expect(button(page, "model.layers[1].neurons[3].w[12]")).to_contain_text(number(weight.grad))
    press(page, *["ArrowUp"] * 8)
    expect(page.locator("#trail")).to_have_text("the whole graph")


@pytest.mark.parametrize("seed", range(2))
def test_wandering_through_a_tangled_graph(page, show, seed):
    rng = random.Random(seed)
    show(mg.explore(tangle(rng, 80, layers=True)[1]))
    trails = set()
    for _ in range(25):
        if (targets := page.locator(".box.fold, #inspector button")).count():
            targets.nth(rng.randrange(targets.count())).dispatch_event("click")
        press(page, *rng.choices(["ArrowRight", "ArrowLeft", "End", "ArrowDown", "ArrowUp"], k=2))
        assert not {"NaN", "undefined"} & set(page.locator("body").inner_text().split())
        assert "NaN" not in page.locator("#world").inner_html()
        trails.add(page.locator("#trail").inner_text())
    assert len(trails) > 3


def test_labels_stay_text_inside_a_notebook(page, tmp_path):
    root = mg.sum([Value(1.0, label=label) for label in AWKWARD_LABELS])
    root.label = "</title></script>"
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<meta charset="utf-8">{mg.explore(root)._repr_html_()}', "utf-8")
    page.goto(notebook.as_uri())
    titles = page.frame_locator("iframe").locator(".box .title")
    expect(titles).to_have_text([*AWKWARD_LABELS, root.label])


def test_a_lone_value_and_a_nan(page, show):
    show(mg.explore(Value(5.0)))
    press(page, "End")
    expect(page.locator(".grad")).to_have_text("▲ 1")
    show(mg.explore(Value(2.0, label="x") * float("nan")))
    press(page, "End")
    expect(button(page, "x").locator(".grad.broken")).to_have_text("nan")


def test_another_page_starts_it_again_and_again_on_new_numbers(page, tmp_path):
    model = mg.nn.MLP(2, [3, 1], activation="tanh", seed=0)

    def loss(a, b, target):
        return (model([Value(a), Value(b)]) - target) ** 2

    recording = Recording(loss(0.0, 0.0, 0.0), {"model": model})
    host = tmp_path / "host.html"
    host.write_text(Page(page_for(recording), 600, "inner")._repr_html_(), "utf-8")
    page.goto(host.as_uri())
    for sample in [(0.5, -1.0, 1.0), (2.0, 3.0, -1e6)]:
        numbers = list(recording.numbers(loss(*sample)))
        page.evaluate("numbers => frames[0].postMessage({numbers}, '*')", numbers)
        frame = page.frame_locator("iframe")
        expect(frame.locator("#position")).to_contain_text("step 0")
        frame.locator("#last").click()
        expect(frame.locator(".box .data").last).to_have_text(number(loss(*sample).data))
    with pytest.raises(ValueError, match="shape"):
        recording.numbers(Value(1.0) * 2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_fold_owns_up_to_one_nan_among_healthy_numbers(page, show):
    model = mg.nn.MLP(2, [8, 8, 1], activation="tanh", seed=1)
    show(mg.explore(mg.sum([(model([0.5, -1.0]) + k).sqrt() for k in (10, 11, -10)])))
    press(page, "End")
    for layer in ("layer 0", "layer 1"):
        expect(button(page, layer).locator(".size.broken")).to_have_text("nan")
    expect(page.locator(".box.fold .data.broken").first).to_have_text("nan")


def test_the_inspector_counts_consumers_and_keeps_to_the_step(page, show):
    a, b = Value(2.0), Value(3.0)
    show(mg.explore(a * a + a * b + a))
    button(page, "a").click()
    expect(page.locator("#inspector")).to_contain_text("3 consumers, along 4 arrows")
    expect(page.locator("#inspector h3")).to_have_text("Gradient so far: not yet")
    press(page, "End")
    expect(page.locator("#inspector h3")).to_have_text("Gradient: 8")


def test_an_arrow_shows_its_slope_and_what_it_sent_back(page, show):
    a, b = Value(2.0), Value(-3.0)
    show(mg.explore(-(a * b)))
    press(page, "End")
    expect(page.locator(".label", has_text="× -3").locator(".sent.positive")).to_have_text("▲ 3")


def test_a_wrong_edge_is_marked_and_told(page, show):
    a, b = Overwrites(2.0), Overwrites(3.0)
    show(mg.explore(a * b + a))
    expect(page.locator(".arrow.wrong")).to_have_count(1)
    stories = [press(page, "ArrowRight") or page.inner_text("#story") for _ in range(8)]
    assert sum("overwrites 1 with 3, but should add 3" in story for story in stories[:-1]) == 1
    assert "Wrong edge: from [a × b] to a" in stories[-1]


def test_the_wheel_scrolls_a_notebook_unless_ctrl_is_down(page, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'{small()._repr_html_()}<div style="height: 3000px"></div>', "utf-8")
    page.goto(notebook.as_uri())
    box = button(page.frame_locator("iframe"), "a")
    width = box.bounding_box()["width"]
    page.mouse.move(600, 300), page.mouse.wheel(0, 100)
    page.wait_for_function("scrollY > 0")
    assert box.bounding_box()["width"] == pytest.approx(width)
    page.keyboard.down("Control")
    world = page.frame_locator("iframe").locator("#world")
    before = world.get_attribute("transform")
    page.mouse.wheel(0, -100)
    expect(world).not_to_have_attribute("transform", before)


def test_two_fingers_zoom(page, show):
    show(small())
    width = button(page, "a").bounding_box()["width"]
    touch = page.context.new_cdp_session(page)
    for kind, x in [("touchStart", 600), ("touchMove", 650), ("touchMove", 700)]:
        fingers = [{"x": 500, "y": 100, "id": 0}, {"x": x, "y": 100, "id": 1}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert button(page, "a").bounding_box()["width"] == pytest.approx(2 * width, rel=0.05)


def test_the_page_writes_numbers_as_python_does(page):
    numbers = [sign * 1.23456789 * 10.0**k for k in range(-12, 12) for sign in (1, -1)]
    numbers += [0.0, -0.0, 1.0, 0.99999, 1e7, 1e-4, 9.99999e-5, 1e300, float("inf"), float("nan")]
    page.add_script_tag(content=SCRIPT)
    assert page.evaluate("xs => xs.map(formatted)", numbers) == [number(x) for x in numbers]


def stories(page):
    """What the page says at each step, from the first to the last."""
    press(page, "Home")
    steps = int(page.inner_text("#position").split()[-1])
    return [press(page, "ArrowRight") or page.inner_text("#story") for _ in range(steps)]


def explored(variables):
    return mg.explore(variables["y"], names=variables)


def test_two_arrows_that_overwrite_each_other(page, show):
    p, q = Overwrites(2.0), Overwrites(3.0)
    show(mg.explore((p + p) * q))
    *_, first, second, _ = stories(page)
    assert "Your" not in first and "should add 3 + 3" in second and "overwrote" in second
    assert sums(page) == ["3 ≠ 6"]
    expect(button(page, "p")).to_contain_text("your grad: 3")


def test_a_closed_fold_shows_the_wrong_edges_inside_it(page, show):
    show(explored(network_loss(WrongTanh)))
    assert page.locator(".is-wrong .alert").all_text_contents() == [
        f"{n} wrong edges" for n in (16, 16, 4)
    ]
    assert sum("wrong edges inside" in story for story in stories(page)) == 3


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_first_nan_stands_out_and_a_link_leads_to_it(page, show):
    model = mg.nn.MLP(2, [8, 8, 1], activation="tanh", seed=1)
    show(mg.explore(mg.sum([(model([0.5, -1.0]) + k).sqrt() for k in (10, 11, -10)])))
    expect(page.locator(".is-notable")).to_have_count(0)
    press(page, "End")
    expect(page.locator(".is-notable")).to_contain_text("first NaN")
    page.locator(".remark .link").click()
    expect(page.locator(".box.chosen.is-notable")).to_contain_text("sqrt")
    expect(page.locator("#inspector")).to_contain_text("The first NaN is in")


def test_a_softmax_says_what_its_steps_are_for(page, show):
    z = [Value(2.0, label="cat"), Value(1.0, label="dog")]
    show(mg.explore(-mg.softmax(z)[1].log()))
    told = stories(page)
    assert "dog − max. Softmax first takes the largest score away" in told[0]
    assert any("softmax of dog" in story and "probability" in story for story in told)


@pytest.mark.parametrize("folds", [[], ["time step 5"], ["time step 5", "time step 5, forget"]])
def test_a_step_names_only_what_is_on_the_screen(page, show, folds):
    show(explored(lstm()))
    for fold in folds:
        button(page, fold).dispatch_event("click")
    titles = set(page.locator(".box .title").all_text_contents())
    for _ in range(int(page.inner_text("#position").split()[-1]) - 1):
        press(page, "ArrowRight")
        named = set(page.locator("#story p > b").all_inner_texts())
        assert named and named <= titles


def test_ten_samples_are_one_step(page, show):
    model = mg.nn.MLP(1, [3, 1], activation="tanh", seed=0)
    show(mg.explore(mg.sum((model([k]) - k) ** 2 for k in range(10))))
    told = stories(page)
    assert len(set(told)) == len(told) and sum("to 10 numbers in" in x for x in told) == 1


def test_a_time_step_tells_what_reaches_the_step_before(page, show):
    show(explored(fading(0.5)))
    (story,) = (x for x in stories(page) if "through time step 39 to time steps 1 to 38" in x)
    assert "comes out smaller" in story and story.split("→")[1].split()[0] == "0.5"


def test_a_labelled_constant_shows_its_label(page, show):
    y = Value(2.0) - 1
    y._b.label = "target"
    show(mg.explore(y))
    expect(button(page, "target = 1")).to_be_visible()


def test_the_inspector_starts_at_its_top_for_each_node(page, show):
    a, b = Value(2.0), Value(3.0)
    show(mg.explore(mg.sum([a, b] * 30)))
    button(page, "a").click()
    page.locator("#inspector").hover(), page.mouse.wheel(0, 300)
    page.wait_for_function("document.querySelector('#inspector').scrollTop > 0")
    button(page, "b").click()
    assert page.locator("#inspector").evaluate("x => x.scrollTop") == 0


def test_in_a_host_that_declares_no_charset(page, tmp_path):
    host = tmp_path / "host.html"
    host.write_text(f'<meta charset="windows-1252">{small()._repr_html_()}', "utf-8")
    page.goto(host.as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator("#next")).to_have_text("Next →")
    frame.locator("#next").click()
    expect(frame.locator("#story")).to_contain_text("2 × 3")


def test_a_finger_drags_a_framed_graph_and_not_the_page_behind(browser, tmp_path):
    page = browser.new_page(viewport={"width": 390, "height": 844}, has_touch=True)
    host = tmp_path / "host.html"
    host.write_text(f'{small()._repr_html_()}<div style="height: 3000px"></div>')
    page.goto(host.as_uri())
    frame = page.frame_locator("iframe")
    start, touch = button(frame, "a").bounding_box()["y"], page.context.new_cdp_session(page)
    for kind, y in [("touchStart", 250), ("touchMove", 200), ("touchMove", 150), ("touchEnd", 0)]:
        fingers = [{"x": 30, "y": y}] * bool(y)
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    frame.locator("#theme").tap()
    assert page.evaluate("scrollY") == 0
    assert button(frame, "a").bounding_box()["y"] == pytest.approx(start - 100, abs=2)
    assert frame.locator("#next").bounding_box()["height"] >= 44
    page.close()
