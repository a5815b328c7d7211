"""Graphs for the tests of pictures, pages and explanations."""

import math
import random
from xml.etree import ElementTree

from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.nn import MLP, Layer, Neuron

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


def lstm():
    """Each of these gives its variables, with `y` as the result."""
    forget, admit, show, propose = (Layer(6, 4, activation="sigmoid", seed=k) for k in range(4))
    xs, h, c = [[Value(math.sin(t)), Value(0.5)] for t in range(6)], [0.0] * 4, [0.0] * 4
    for t in range(6):
        z = xs[t] + h
        c = [f * old + a * new for f, old, a, new in zip(forget(z), c, admit(z), propose(z))]
        h = [gate * memory.tanh() for gate, memory in zip(show(z), c)]
    y = mg.sum(h)
    return locals()


def convolution(as_pixel=Value, pool=max):
    rng = random.Random(0)
    image = [[as_pixel(rng.random()) for _ in range(6)] for _ in range(6)]
    kernel = Neuron(9, activation="tanh", seed=0)
    features = [
        [kernel([x for row in image[i : i + 3] for x in row[j : j + 3]]) for j in range(4)]
        for i in range(4)
    ]
    y = mg.sum(
        pool(x for row in features[i : i + 2] for x in row[j : j + 2])
        for i in (0, 2)
        for j in (0, 2)
    )
    return locals()


def attention():
    model = mg.nn.Module()
    model.embeddings, model.query, model.key, model.value = (
        [[Value(math.sin(k + 4 * i + j)) for j in range(4)] for i in range(4)] for k in range(4)
    )
    queries, keys, values = (
        [[mg.dot(row, [entry.tanh() for entry in x]) for row in matrix] for x in model.embeddings]
        for matrix in (model.query, model.key, model.value)
    )
    shares = [mg.softmax([mg.dot(query, key) / 2 for key in keys]) for query in queries]
    y = mg.sum(mg.dot(row, column) for row in shares for column in zip(*values))
    return locals()


def fading(weight=0.5):
    cell, h = Neuron(1, activation="linear", init=lambda *_: weight), Value(1.0, label="start")
    x = h
    for _ in range(40):
        h = cell([h])
    y = h * 1
    return locals()
