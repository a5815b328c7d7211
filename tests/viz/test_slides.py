"""The Graphviz pictures as a browser shows them, on a slide that is 1,280 pixels wide."""

import re

import pytest
from graphs import AWKWARD_LABELS, attention, convolution, lstm, shown

import micrograd_runst as mg

# Each piece of text, with its size on the screen and its rectangle.
TEXTS = """() => [...document.querySelectorAll("text")].map((text) => ({
  words: text.textContent, ...text.getBoundingClientRect().toJSON(),
  size: parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a }))"""


def texts_of(page, picture):
    style = "body { margin: 0 } svg { max-width: 100vw; max-height: 100vh }"
    page.set_content(f"<style>{style}</style>{picture.pipe('svg', encoding='utf-8')}")
    return [text for text in page.evaluate(TEXTS) if text["words"].strip()]


def collisions(texts):
    def collide(a, b):
        on_one_line = abs(a["bottom"] - b["bottom"]) < a["height"] / 2
        return on_one_line and a["left"] < b["right"] + 1 and b["left"] < a["right"] + 1

    return [
        (a["words"], b["words"]) for k, a in enumerate(texts) for b in texts[:k] if collide(a, b)
    ]


@pytest.mark.parametrize(
    ("example", "names"),
    [
        (attention, {"model.query", "model.key", "softmax"}),
        (lstm, {"forget", "admit", "c", "h", "xs"}),
        (convolution, {"image", "kernel"}),
    ],
)
def test_a_slide_can_be_read(page, example, names):
    variables = example()
    variables["y"].backward()
    texts = texts_of(page, mg.draw_dot(variables["y"], numbers=False, names=variables))
    words = [text["words"] for text in texts]
    assert min(text["size"] for text in texts) >= 14 and collisions(texts) == []
    assert names <= set(words) and not re.search(r"\d\.\d|grad|data|slope", " ".join(words))


def test_a_small_graph_keeps_its_names_ops_and_constants():
    a, b = mg.Value(2.5), mg.Value(3.5)
    y = (a * b + 7).tanh()
    assert sorted(shown(mg.draw_dot(y, numbers=False))) == [
        ["+"], ["7"], ["a"], ["b"], ["y", "tanh"], ["×"],
    ]  # fmt: skip


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_stay_text(label):
    (words,) = shown(mg.draw_dot(mg.Value(1.0, label=label), numbers=False))
    assert "".join(words).replace(" ", "") == label.replace(" ", "")


def test_the_words_of_a_legend_do_not_collide(page):
    y = (mg.Value(2.0) * -3).relu()
    y.backward()
    for picture in mg.draw_dot(y), mg.draw_network(mg.nn.MLP(1, [1], seed=0), [1.0]):
        assert collisions(texts_of(page, picture)) == []
