"""Graphs for the tests of pictures, pages and explanations."""

import math
import random
from xml.etree import ElementTree

from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.nn import MLP, Layer

AWKWARD_LABELS = [
    "w_{1}", "a<b", r"\nabla", 'a"b', "</script>", "θ₁", "a|b", "&amp;", "<b>x</b>", r"\N\G", "a\\",
    "$title", "<!--", "<img src=x onerror=document.title=1>",
]  # fmt: skip


def log_network_loss():
    model = MLP(1, [100, 50, 1], activation="tanh", init="xavier_uniform", seed=0)
    return model, sum((model([x / 3]) - math.log(x)) ** 2 for x in range(1, 11)) / 10


def closure_cube(x):
    out = Value(x.data**3, (x,), "cube")

    def backward():
        x.grad += 3 * x.data**2 * out.grad

    out._backward = backward
    return out


def tangle(rng, size, *, layers=False):
    """Leaves and a root, joined at random. Layers are reused, and their weights used elsewhere."""
    leaves = [Value(rng.uniform(-1, 1)) for _ in range(rng.randint(1, 12))]
    nodes = list(leaves)
    reused = [Layer(2, rng.randint(2, 14), activation="tanh", seed=rng) for _ in range(2)]
    makers = [
        lambda a, b: [a + b],
        lambda a, b: [a.tanh() * b.sin()],
        lambda a, b: [a * 0.5 - b],
        lambda a, b: [mg.sum([a, b, a]).atan()],
        lambda a, b: [closure_cube(a.cos())],
    ]
    if layers:
        makers += [
            lambda a, b: rng.choice(reused)([a, b]),
            lambda a, b: rng.choice(reused)([a, 0.5]),
            lambda a, b: [a * rng.choice(rng.choice(reused).parameters())],
            lambda a, b: [sum((w * x for w, x in zip(leaves, (a, b, 2))), rng.choice(leaves))],
            lambda a, b: [mg.dot([rng.choice(leaves), rng.choice(leaves)], [a, b], leaves[0])],
        ]
    for _ in range(size):
        nodes += rng.choice(makers)(nodes[-1], rng.choice(nodes))
    return leaves, nodes[-1] + rng.choice(nodes)


def tangles(largest, **options):
    randoms = st.integers(0, 10**6).map(random.Random)
    return st.builds(lambda rng, n: tangle(rng, n, **options), randoms, st.integers(1, largest))


def shown(picture, kind="node"):
    """The words in each node or edge of the rendered SVG."""
    groups = ElementTree.fromstring(picture.pipe("svg")).iterfind(f".//{{*}}g[@class='{kind}']")
    return [[t.text.replace("\xa0", " ").strip() for t in g.iterfind(".//{*}text")] for g in groups]


def box(picture, name):
    (found,) = (words for words in shown(picture) if name in words)
    return found
