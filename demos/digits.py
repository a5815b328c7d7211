"""A small convolutional network reads handwritten digits. It is written as loops over Values.

    python demos/digits.py

The 1,797 images of 8 by 8 pixels are by E. Alpaydin and C. Kaynak (UCI Machine Learning
Repository), and come with scikit-learn. The picture shows the filters and the mistakes.
"""

from __future__ import annotations

import random
from functools import reduce
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import micrograd_runst as mg
from micrograd_runst import Value, nn, optim

FILTERS, MOST_SHOWN = 12, 12
Image = list[list[Value]]


def patches(image: Image, size: int, stride: int) -> list[list[list[Value]]]:
    """The pixels under a square window, for each place that it slides to."""
    corners = range(0, len(image) - size + 1, stride)
    return [
        [[pixel for row in image[y : y + size] for pixel in row[x : x + size]] for x in corners]
        for y in corners
    ]


class Convolution(nn.Module):
    """A filter is one neuron that looks at every 3 by 3 patch in turn, and so makes a new image."""

    def __init__(self, count: int, rng: random.Random) -> None:
        self.filters = [nn.Neuron(9, init="he_normal", seed=rng) for _ in range(count)]

    def __call__(self, image: Image) -> list[Image]:
        grid = patches(image, size=3, stride=1)
        return [[[neuron(patch) for patch in row] for row in grid] for neuron in self.filters]


def max_pool(images: list[Image]) -> list[Image]:
    """Keep the strongest response in each 2 by 2 patch."""
    grids = [patches(image, size=2, stride=2) for image in images]
    return [[[reduce(mg.maximum, patch) for patch in row] for row in grid] for grid in grids]


def network(seed: int) -> nn.Sequential:
    rng = random.Random(seed)
    return nn.Sequential(
        Convolution(FILTERS, rng),  # from 8 by 8 pixels to 6 by 6, for each filter
        max_pool,  # to 3 by 3
        nn.Dropout(0.2),
        nn.Layer(FILTERS * 9, 10, activation="linear", init="xavier_uniform", seed=rng),
    )


def picture(model: nn.Sequential, images: Any, labels: Any, guesses: Any) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=[1, 1.15])
    top.suptitle("The filters: red weights look for ink, and blue ones for paper")
    filters = np.array([[w.data for w in neuron.w] for neuron in model[0].filters])
    for axes, weights in zip(top.subplots(1, FILTERS), filters):
        limit = abs(weights).max()
        axes.imshow(weights.reshape(3, 3), cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set(xticks=[], yticks=[])
    wrong = np.flatnonzero(guesses != labels)
    bottom.suptitle(f"From its {len(wrong)} mistakes on {len(labels)} images that it never saw")
    for place, i in enumerate(wrong[:MOST_SHOWN], 1):
        axes = bottom.add_subplot(1, MOST_SHOWN, place, xticks=[], yticks=[])
        axes.imshow(images[i], cmap="gray_r")
        axes.set_xlabel(f"{labels[i]} read as {guesses[i]}", fontsize=9)
    return figure


def main() -> None:
    digits = load_digits()
    images, test_images, labels, test_labels = train_test_split(
        digits.images / 16, digits.target, test_size=0.25, random_state=0
    )
    model = network(seed=0)
    history = mg.fit(
        model, images, labels, loss="cross_entropy", optimizer=optim.Adam(model.parameters(), 0.01),
        epochs=200, validation=0.15, patience=20, seed=0,
    )  # fmt: skip
    guesses = mg.predict(model, test_images).argmax(axis=1)
    print(f"{len(model.parameters()):,} parameters, at their best in epoch {history.best_epoch}")
    print(f"Test accuracy: {np.mean(guesses == test_labels):.1%}")
    picture(model, test_images, test_labels, guesses).savefig("digits.png", dpi=120)
    print("Wrote digits.png")


if __name__ == "__main__":
    main()
