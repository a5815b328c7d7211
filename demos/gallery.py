"""A gallery of graph pictures, from one product to an LSTM and a transformer's attention.

    python demos/gallery.py [DIRECTORY]

Open index.html in that directory. Each graph also has a page that steps through it, and the
largest are drawn as for a slide, with `numbers=False`.
"""

import argparse
import html
import math
import random
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformer import Transformer, add, attend, linear, normalise

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.nn import MLP, Layer, Neuron

# Each example returns its variables, which give the nodes their names. `y` is the result, and
# `x` is the Value whose gradient is explained: it is `_x` where it should keep another name. A
# `sample` is shown going through the `model`.
Variables = dict[str, Any]


def reuse() -> Variables:
    """x is used twice, so its gradient is the sum of two paths."""
    x, b = Value(2.0), Value(3.0)
    y = x * b + x
    return locals()


def neuron() -> Variables:
    """One neuron: a dot product, then tanh."""
    n = Neuron(2, activation="tanh", seed=1)
    x, other = Value(0.5), Value(-1.0)
    y = n([x, other])
    return locals()


def dead_relu() -> Variables:
    """A ReLU below 0 lets no gradient through."""
    x, w, b = Value(2.0), Value(-3.0), Value(1.0)
    y = ((w * x + b).relu() - 1) ** 2
    return locals()


def saturated_tanh() -> Variables:
    """Far from 0, tanh is flat, and the gradient vanishes."""
    x, w = Value(2.0), Value(4.0)
    y = (w * x).tanh()
    return locals()


def first_nan() -> Variables:
    """The log of a negative number is NaN, which spreads forwards and then backwards."""
    x, w = Value(2.0), Value(-3.0)
    y = (w * x).log() ** 2
    return locals()


def softmax() -> Variables:
    """The loss of a softmax: each score's gradient is its probability, less 1 for the right one."""
    x, dog, bird = Value(2.0, label="cat"), Value(1.0), Value(-1.0)
    y = -mg.softmax([x, dog, bird])[1].log()
    return locals()


def spring() -> Variables:
    """A thousand time steps of a spring with stiffness x, folded by time step."""
    x, position, speed = Value(2.0), Value(1.0, label="start"), Value(0.0, label="push")
    for _ in range(1000):
        speed -= 0.01 * x * position
        position += 0.01 * speed
    y = position**2
    return locals()


def wrong_edge() -> Variables:
    """A student's own class, which forgets that x may be used twice: = should be +=."""

    class Mine:
        def __init__(self, data: float, children: tuple = (), op: str = "") -> None:
            self.data, self.grad, self._prev, self._op = data, 0.0, set(children), op

        def combine(self, other: "Mine", op: str, data: float, slopes: tuple) -> "Mine":
            out = Mine(data, (self, other), op)

            def backward() -> None:
                self.grad, other.grad = slopes[0] * out.grad, slopes[1] * out.grad

            out._backward = backward
            return out

    x, b = Mine(2.0), Mine(3.0)
    product = x.combine(b, "*", x.data * b.data, (b.data, x.data))
    y = product.combine(x, "+", product.data + x.data, (1, 1))
    y.grad = 1.0
    y._backward(), product._backward()
    return locals()


def small_network() -> Variables:
    """The loss of a 3-4-4-1 network on four samples folds by layer."""
    model = MLP(3, [4, 4, 1], activation="tanh", bias_init="uniform", seed=0)
    xs = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]]
    ypred = [model(sample) for sample in xs]
    y = sum((p - target) ** 2 for p, target in zip(ypred, [1.0, -1.0, -1.0, 1.0]))
    x = model.layers[0].neurons[0].w[0]
    return locals()


def dead_neurons() -> Variables:
    """At this input, some ReLUs are off, and their weights get no gradient."""
    model, sample = MLP(3, [4, 4, 1], seed=4), [2.0, 3.0, -1.0]
    x, y = model.layers[0].neurons[0].w[0], model(sample)
    return locals()


def recurrence() -> Variables:
    """Twenty time steps share one layer's weights, and the gradient fades on its way back."""
    cell, h = Layer(4, 3, activation="tanh", seed=1), [0.0] * 3
    inputs = [Value(math.cos(t)) for t in range(20)]
    for t in range(20):
        h = cell([inputs[t], *h])
    _x, y = inputs[0], mg.sum(h)
    return locals()


def lstm() -> Variables:
    """An LSTM over six time steps: three gates decide what its memory c keeps, gains and shows."""
    forget, admit, show = (Layer(5, 4, activation="sigmoid", seed=k) for k in range(3))
    propose = Layer(5, 4, activation="tanh", seed=3)
    xs, h, c = [Value(math.cos(t)) for t in range(6)], [0.0] * 4, [0.0] * 4
    for t in range(6):
        z = [xs[t], *h]
        c = [f * old + a * new for f, old, a, new in zip(forget(z), c, admit(z), propose(z))]
        h = [gate * memory.tanh() for gate, memory in zip(show(z), c)]
    _x, y = xs[0], mg.sum(h)
    return locals()


def convolution() -> Variables:
    """One 3 × 3 kernel slides over an image, so its gradient is a sum over 16 positions."""
    rng = random.Random(0)
    image = [[Value(rng.random()) for _ in range(6)] for _ in range(6)]
    kernel = Neuron(9, activation="tanh", seed=0)
    classifier = Layer(16, 2, activation="linear", seed=0)
    features = [
        kernel([pixel for row in image[i : i + 3] for pixel in row[j : j + 3]])
        for i in range(4)
        for j in range(4)
    ]
    x, y = kernel.w[0], mg.losses.cross_entropy(classifier(features), 1)
    return locals()


def attention() -> Variables:
    """The last of four tokens attends to them all, with four heads."""
    model = Transformer(20, random.Random(0))
    xs = [normalise(add(model.embeddings[k], model.positions[k])) for k in range(4)]
    keys, values = ([linear(matrix, row) for row in xs] for matrix in (model.key, model.value))
    x, y = model.query[0][0], mg.sum(attend(linear(model.query, xs[-1]), keys, values))
    return locals()


def log_network() -> Variables:
    """The loss of a 1-100-50-1 network on a batch of ten folds by layer."""
    model = MLP(1, [100, 50, 1], activation="tanh", init="xavier_uniform", seed=0)
    y = mg.sum((model([k / 3]) - math.log(k)) ** 2 for k in range(1, 11)) / 10
    x = model.layers[0].neurons[3].w[0]
    return locals()


EXAMPLES = [
    reuse, neuron, dead_relu, saturated_tanh, first_nan, wrong_edge, softmax, spring, small_network,
    dead_neurons, log_network, recurrence, lstm, convolution, attention,
]  # fmt: skip
AS_SLIDES = {softmax, lstm, convolution, attention}


def exhibit(example: Callable[[], Variables], directory: Path) -> str:
    """Write an example's files, and return its section of the index."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # one example makes a NaN on purpose
        name, variables = example.__name__, example()
    y = variables["y"]
    if isinstance(y, Value):
        y.backward()
    pictures = {f"{name}.svg": mg.draw_dot(y, numbers=example not in AS_SLIDES, names=variables)}
    if isinstance(variables.get("model"), MLP):
        pictures[f"{name}_weights.svg"] = mg.draw_network(
            variables["model"], variables.get("sample")
        )
    for file, picture in pictures.items():
        (directory / file).write_bytes(picture.pipe())
    mg.explore(y, names=variables).save(directory / f"{name}.html")
    wrt = variables["_x" if "_x" in variables else "x"]
    why = mg.explain(y, wrt, paths=2, names=variables)
    images = "".join(f'<p><img src="{file}" alt="{name}"></p>' for file in pictures)
    return (
        f"<h2>{example.__doc__}</h2>{images}<pre>{html.escape(str(why))}</pre>"
        f'<p><a href="{name}.html">Step through it</a></p>'
    )


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    style = (
        "body { font-family: sans-serif; max-width: 75rem; margin: auto; padding: 1rem }"
        "h2 { margin-top: 3rem } img { max-width: 100% } pre { white-space: pre-wrap }"
    )
    sections = "\n".join(exhibit(example, directory) for example in EXAMPLES)
    index = directory / "index.html"
    head = f'<!doctype html><meta charset="utf-8"><title>Gallery</title><style>{style}</style>'
    index.write_text(f"{head}<h1>A gallery of graphs</h1>\n{sections}", encoding="utf-8")
    print(f"Wrote {index}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a gallery of graph pictures.")
    parser.add_argument("directory", nargs="?", type=Path, default=Path("gallery"))
    main(parser.parse_args().directory)
