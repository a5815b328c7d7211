"""The explorer as a class meets it: by keyboard, on a projector and on a phone, in two browsers."""

import math

import pytest
from browsers import FLAGS, needed
from own_values import Overwrites
from playwright.sync_api import sync_playwright

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.nn import MLP, Layer

PROJECTOR, PHONE = (1280, 720), (390, 844)

# What is wrong with the step on the screen: its equations, its boxes, and the size of all text.
PROBLEMS = """(() => {
  const problems = [], all = (query) => [...document.querySelectorAll(query)];
  const isInside = (element, holder) => {
    const [a, b] = [element, holder].map((x) => x.getBoundingClientRect());
    return a.left >= Math.max(b.left, 0) - 1 && a.right <= Math.min(b.right, innerWidth) + 1
      && a.top >= Math.max(b.top, 0) - 1 && a.bottom <= Math.min(b.bottom, innerHeight) + 1;
  };
  for (const part of all("#story .equation *, footer > *")) {
    if (!isInside(part, part.closest("#story, footer"))) problems.push(`cut: ${part.textContent}`);
  }
  const lit = all("rect.halo.now").map((halo) => halo.getAttribute("transform"));
  const boxes = all(".box:not(.aside)").filter((x) => lit.includes(x.getAttribute("transform")));
  for (const box of boxes) {
    if (!isInside(box, all("#board")[0])) problems.push(`out of view: ${box.ariaLabel}`);
  }
  if (/gradient goes/.test(all("#story")[0].textContent) && boxes.length !== 2) {
    problems.push(`${boxes.length} boxes are lit`);
  }
  for (const text of all("#board text, #story *, footer *")) {
    const size = parseFloat(getComputedStyle(text).fontSize) * (text.getScreenCTM?.().a ?? 1);
    if (size < 12) problems.push(`${size} px: ${text.textContent}`);
  }
  return problems;
})()"""


class Chromium:
    def __init__(self, page):
        self.page, self.read, self.back = page, page.evaluate, page.go_back

    def load(self, address, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.goto(address)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)


class Firefox:
    """Through Selenium, as Playwright drives only a Firefox of its own making."""

    def __init__(self, driver):
        self.driver, self.back = driver, driver.back

    def load(self, address, width, height):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, size)
        self.driver.get(address)

    def read(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def press(self, *keys):
        from selenium.webdriver import ActionChains, Keys

        names = [key.upper().replace("ARROW", "ARROW_") for key in keys]
        ActionChains(self.driver).send_keys(*(getattr(Keys, name) for name in names)).perform()


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def reader(request):
    program = needed(request.param)
    if request.param == "chromium":
        with sync_playwright() as playwright:
            yield Chromium(
                playwright.chromium.launch(executable_path=program, args=FLAGS).new_page()
            )
        return
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(needed("geckodriver"))) as driver:
        yield Firefox(driver)


@pytest.fixture
def show(reader, tmp_path):
    def show(example, size=PROJECTOR):
        variables = example()
        path = mg.explore(variables["y"], names=variables).save(tmp_path / "page.html")
        reader.load(path.as_uri(), *size)
        until(reader, "document.querySelector('.box')")

    return show


def until(reader, condition):
    poll = f"const look = () => ({condition} ? done(true) : setTimeout(look, 10)); look()"
    assert reader.read(f"new Promise((done) => {{ {poll}; setTimeout(done, 10000) }})")


def text(reader, query):
    return reader.read(f"document.querySelector('{query}').textContent")


def click(reader, name):
    box = f"document.querySelector('[aria-label=\"{name}\"]')"
    reader.read(f"{box}.dispatchEvent(new MouseEvent('click'))")


def focused(reader):
    return reader.read("document.activeElement.ariaLabel ?? document.activeElement.id")


def small_loss():
    model = MLP(2, [3, 1], activation="tanh", seed=1)
    y = (model([0.5, -1.0]) - 1) ** 2
    return locals()


def ten_classes():
    logits = [Value(k / 3) for k in range(10)]
    y = mg.losses.cross_entropy(logits, 3)
    return locals()


def long_labels():
    a, b = Value(-1.234e-7, label="a label that goes on and on " * 4), Value(3.0, label="W" * 120)
    y = (((a * b).tanh() * a).sin().exp() + b * b).log() * a
    return locals()


def recurrence():
    cell, h = Layer(4, 3, activation="tanh", seed=1), [0.0] * 3
    for t in range(20):
        h = cell([math.sin(t), *h])
    y = mg.sum(h)
    return locals()


@pytest.mark.parametrize("size", [PROJECTOR, PHONE], ids=["projector", "phone"])
@pytest.mark.parametrize(
    ("example", "folds"),
    [
        (small_loss, []),
        (small_loss, ["layer 0", "layer 0, neuron 1"]),
        (ten_classes, ["cross_entropy"]),
        (long_labels, []),
        (recurrence, []),
    ],
)
def test_every_step_can_be_read_whole(reader, show, example, folds, size):
    show(example, size)
    for fold in folds:
        click(reader, fold)
    steps = int(text(reader, "#position").split()[-1])
    for step in range(steps + 1):
        assert reader.read(PROBLEMS) == [], f"at step {step}"
        reader.press("ArrowRight")
    assert steps > 8 and text(reader, "#position") == f"step {steps} of {steps}"


def test_tab_visits_every_box_in_view_and_then_leaves(reader, show):
    show(recurrence, PHONE)
    boxes = reader.read("[...document.querySelectorAll('.box')].map((box) => box.ariaLabel)")
    visited = []
    for _ in range(len(boxes) + 5):
        reader.press("Tab")
        visited.append(focused(reader))
        if visited[-1] in boxes:
            place = reader.read("document.activeElement.getBoundingClientRect().toJSON()")
            board = reader.read("document.querySelector('#board').getBoundingClientRect().toJSON()")
            assert board["top"] <= place["top"] and place["bottom"] <= board["bottom"]
            assert board["left"] <= place["left"] and place["right"] <= board["right"]
    assert [name for name in visited if name in boxes] == boxes and "play" in visited


def test_focus_goes_into_a_fold_and_comes_back_to_it(reader, show):
    show(small_loss)
    for _ in range(10):
        if focused(reader) != "layer 0":
            reader.press("Tab")
    reader.press("Enter")
    assert focused(reader) == "layer 0, neuron 0"
    reader.press("Escape")
    assert focused(reader) == "layer 0"
    for key in ("{key: 'F5'}", "{key: 'f', ctrlKey: true}"):
        event = f"new KeyboardEvent('keydown', {{...{key}, bubbles: true, cancelable: true}})"
        assert reader.read(f"document.activeElement.dispatchEvent({event})")  # not cancelled


def test_an_arrow_key_steps_after_a_speed_was_chosen(reader, show):
    show(small_loss)
    reader.read("document.querySelector('#speed').focus()")
    reader.press("ArrowRight")
    assert text(reader, "#position").startswith("step 1 ")
    assert reader.read("document.querySelector('#speed').value") == "1400"


def test_looking_into_a_fold_keeps_the_step(reader, show):
    show(small_loss)
    for step in range(10):
        for fold in ("layer 0", "layer 1"):
            click(reader, fold)
            reader.press("Escape")
            assert text(reader, "#position").startswith(f"step {step} ")
        reader.press("ArrowRight")


def test_the_browsers_back_closes_one_fold_at_a_time(reader, show):
    show(small_loss)
    click(reader, "layer 0"), click(reader, "layer 0, neuron 1")
    for crumbs in (2, 1):
        reader.back()
        until(reader, f"document.querySelector('#trail').children.length === {crumbs}")


def reused():
    a, b = Value(2.0), Value(3.0)
    y = a * a + a * b + a
    return locals()


def overwritten():
    p, q = Overwrites(2.0), Overwrites(3.0)
    y = (p + p) * q + p * q
    return locals()


def wide_layer():
    model = MLP(2, [10, 1], activation="tanh", seed=1)
    y = model([0.5, -1.0])
    return locals()


def rectangles(reader, query):
    found = f"[...document.querySelectorAll('{query}')].filter((x) => x.textContent)"
    return reader.read(f"{found}.map((x) => x.getBoundingClientRect().toJSON())")


@pytest.mark.parametrize("size", [PROJECTOR, PHONE], ids=["projector", "phone"])
@pytest.mark.parametrize("example", [reused, overwritten])
def test_at_the_end_every_arrow_has_its_numbers_and_none_is_covered(reader, show, example, size):
    show(example, size)
    reader.press("End")
    labels = rectangles(reader, ".label text")
    assert len(labels) == 2 * 8
    for k, a in enumerate(labels):
        for b in labels[:k] + rectangles(reader, ".box"):
            is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert is_beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_on_a_phone_a_layer_fits_the_width_and_stays_readable(reader, show):
    show(wide_layer, PHONE)
    click(reader, "layer 0")
    reader.read("document.querySelector('#fit').click()")
    assert all(x["left"] >= 0 and x["right"] <= PHONE[0] for x in rectangles(reader, ".box"))
    assert reader.read(PROBLEMS) == []
    click(reader, "layer 0, neuron 1"), click(reader, "weighted sum in layer 0, neuron 1")
    for _ in range(4):
        reader.press("ArrowRight")
        assert [x for x in reader.read(PROBLEMS) if " px" in x] == []


def test_home_and_end_move_the_view(reader, show):
    def view():
        return reader.read("document.querySelector('#world').getBoundingClientRect().top")

    show(long_labels, PHONE)
    start = view()
    for key in ("Home", "End"):
        reader.press("Home", *["ArrowRight"] * 9)
        assert view() < start - 500
        reader.press(key)
        assert view() > start - 300


def test_space_plays_after_a_speed_was_chosen(reader, show):
    show(small_loss)
    reader.read("document.querySelector('#speed').focus()")
    reader.press("ArrowUp", "Space")
    assert text(reader, "#play") == "Pause"
