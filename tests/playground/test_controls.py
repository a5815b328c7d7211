"""Real key presses, the browser's Back, and touch, on a phone and in a notebook's small frame."""

import numpy as np
from playwright.sync_api import expect

import micrograd_runst as mg
from micrograd_runst import nn, optim

X = np.random.default_rng(0).uniform(-2, 2, (200, 2))
Y = X[:, 0] * X[:, 1]


def two_models():
    """The first diverges."""
    models = {name: nn.MLP(2, [6, 1], activation="tanh", seed=0) for name in ("wild", "calm")}
    optimizers = {
        "wild": optim.SGD(models["wild"].parameters(), 10),
        "calm": optim.Adam(models["calm"].parameters(), 0.02),
    }
    return mg.playground(models, X, Y, optimizer=optimizers, validation=0.2, seed=0)


def test_space_plays_after_a_click_on_reset_or_a_choice_of_speed(reader, page):
    reader.open(two_models())
    speed = page.get_by_label("Speed")
    for use in (page.locator("#reset").click, lambda: speed.press("ArrowUp")):
        use()
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Pause")
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Play")
    expect(speed).to_have_value("0.1")


def test_space_still_presses_a_button_that_was_reached_by_tab(reader, page):
    reader.open(two_models())
    page.locator("#play").press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#steps")).to_have_text("1")


def test_back_closes_the_explorer_and_keeps_the_run(reader, page):
    reader.open(two_models())
    reader.step()
    view, dialog = page.locator(".view").last, page.get_by_role("dialog")
    view.press("Enter")
    expect(page.frame_locator("iframe").locator("#board")).to_contain_text("loss")
    page.go_back()
    expect(dialog).to_be_hidden()
    assert reader.steps() == 1

    view.press("Enter")
    page.get_by_role("button", name="Back to training").click()
    page.evaluate("history.back()")  # with the explorer closed, one Back leaves the page
    page.wait_for_url("about:blank")


def test_a_note_moves_nothing_and_all_fits_a_notebooks_frame(reader, page):
    made = two_models()
    page.set_viewport_size({"width": 950, "height": made.height})
    reader.open(made)
    before = [canvas.bounding_box() for canvas in page.locator("canvas").all()]
    reader.play_to_the_end()
    expect(reader.note().get_by_role("button")).to_be_in_viewport(ratio=1)
    assert [canvas.bounding_box() for canvas in page.locator("canvas").all()] == before
    assert page.evaluate("document.documentElement.scrollHeight") == made.height


def test_on_a_phone(on_a_phone):
    reader, page = on_a_phone, on_a_phone.page
    reader.open(two_models())
    page.get_by_label("Speed").select_option(label="flat out")
    page.locator("#play").tap()
    expect(page.locator("#epoch")).to_have_text("100", timeout=60_000)
    remedy = reader.note().get_by_role("button")
    for shown in (*page.locator(".view").all(), page.locator("#play"), remedy):
        expect(shown).to_be_in_viewport(ratio=1)
    heights = [x.bounding_box()["height"] for x in page.locator("button:visible").all()]
    assert min(heights) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.locator(".view").last.tap()
    expect(page.get_by_role("dialog")).to_contain_text("target")
    page.get_by_role("button", name="Back to training").tap()
    remedy.tap()
    expect(reader.note()).to_contain_text("The loss has fallen", timeout=60_000)
