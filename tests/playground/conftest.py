import json
import subprocess

import pytest
from browsers import browser, needed, page  # noqa: F401
from playwright.sync_api import expect

import micrograd_runst as mg


@pytest.fixture
def node():
    """Run a module's text, and return the JSON that it prints."""

    def run(source):
        command = [needed("node"), "--input-type=module"]
        done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
        assert done.stderr == ""
        return json.loads(done.stdout)

    return run


class Reader:
    """Someone at a playground."""

    def __init__(self, tab, folder):
        self.page, self.folder = tab, folder

    def open(self, playground):
        self.page.goto(playground.save(self.folder / "page.html").as_uri())
        expect(self.page.locator(".figures data").first).to_be_visible(timeout=30_000)

    def play_to_the_end(self):
        self.page.get_by_label("Speed").select_option(label="flat out")
        self.page.locator("#play").click()
        expect(self.page.locator("#play")).to_have_text("Play", timeout=120_000)
        self.settle()

    def set_rate(self, power_of_ten):
        self.page.get_by_label("Learning rate").fill(str(power_of_ten))

    def note(self, card=0):
        """The model's diagnosis and remedy, once any trials have ended."""
        note = self.page.locator(".note").nth(card)
        expect(note).not_to_contain_text("Trying", timeout=120_000)
        return note

    def take_the_remedy(self, card=0):
        self.note(card).get_by_role("button").click()
        self.settle()
        expect(self.page.locator("#play")).to_have_text("Play", timeout=120_000)
        self.settle()

    def step(self, times=1):
        wanted = self.steps() + times
        for _ in range(times):
            self.page.get_by_role("button", name="Step").click()
        expect(self.page.locator("#steps")).to_have_text(f"{wanted:,}")

    def settle(self):
        self.page.evaluate("new Promise((r) => setTimeout(requestAnimationFrame, 20, r))")

    def steps(self):
        return int(self.page.locator("#steps").inner_text().replace(",", ""))

    def figure(self, name, card=0):
        shown = self.page.locator(".card").nth(card).locator(f'[data-name="{name}"]')
        return float(shown.get_attribute("value"))

    def download(self, card=0, **keywords):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name="Download").nth(card).click()
        return mg.load(started.value.path(), **keywords)


@pytest.fixture
def reader(page, tmp_path):  # noqa: F811
    return Reader(page, tmp_path)


@pytest.fixture
def on_a_phone(browser, tmp_path):  # noqa: F811
    size = {"width": 390, "height": 664}  # what a phone's browser leaves for the page
    tab = browser.new_page(viewport=size, has_touch=True, is_mobile=True, offline=True)
    yield Reader(tab, tmp_path)
    tab.close()
