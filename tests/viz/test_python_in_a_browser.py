"""Where Python runs in a browser, the notebook's page draws the pictures."""

import sys

import pytest
from graphs import AWKWARD_LABELS
from playwright.sync_api import expect

import micrograd_runst as mg

# In place of Viz.js, which the tests cannot fetch: it shows what it was asked to draw.
ECHO = """data:text/javascript,export const instance = async () => ({
  renderSVGElement: (source, { engine }) =>
    Object.assign(document.createElement("pre"), { textContent: source, title: engine }) })"""


def as_in_pyodide(picture, monkeypatch, address):
    monkeypatch.setenv("MICROGRAD_RUNST_VIZ_JS", address)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "emscripten")
        with pytest.raises(ImportError, match=r"last line of a cell.*save"):
            picture.pipe()
        return picture._repr_mimebundle_()["text/html"]


def test_the_page_hands_each_picture_to_graphviz_unchanged(page, monkeypatch):
    labelled = mg.sum([mg.Value(1.0, label=label) for label in AWKWARD_LABELS])
    pictures = [mg.draw_dot(labelled), mg.draw_network(mg.nn.MLP(2, [2, 1]))]
    page.set_content("".join(as_in_pyodide(x, monkeypatch, ECHO) for x in pictures))
    for engine, picture in zip(["dot", "neato"], pictures):
        assert page.get_by_title(engine).text_content() == picture.source


def test_a_graphviz_that_does_not_load_is_reported(page, monkeypatch):
    page.set_content(as_in_pyodide(mg.draw_dot(mg.Value(1.0)), monkeypatch, "data:text/plain,"))
    expect(page.locator("body")).to_contain_text("needs Graphviz from data:text/plain,")
