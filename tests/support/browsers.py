"""Fixtures for real Chromium. A conftest.py imports `browser` and `page`."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


def needed(program):
    return shutil.which(program) or pytest.skip(f"there is no `{program}` on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needed("chromium"), args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A page that fails its test if a script breaks, or if it asks for anything but its file."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True), []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or problems.append(r.url))
    yield page
    page.close()
    assert problems == []
