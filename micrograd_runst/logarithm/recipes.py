"""Teach a 1-100-50-1 tanh network the natural logarithm, from raw x.

Both recipes use 1000 points, batches of 10 and 1000 epochs. `published` repeats a run of the R
project rqees/neural-network-logarithm, digit for digit. `tuned` is far more accurate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..history import History
from ..nn import MLP
from ..optim import SGD, Adam, CosineDecay
from ..training.fit import IgnoresWeights, fit, predict
from .r_random import RRandom

if TYPE_CHECKING:
    from ..viz.page import Page

WIDTHS = (100, 50, 1)
POINTS, BATCH_SIZE, EPOCHS = 1000, 10, 1000
TEST_X = (0.1, 0.325, 0.55, 0.775, 1.0, 10.0, 32.5, 55.0, 77.5, 100.0)
FAR_X = 500.0
HELD_OUT = 100  # fresh points, for the page's validation loss

Setup = tuple[MLP, dict[str, Any]]  # the untrained network, and the keywords for `fit`


class Answer(NamedTuple):
    """What the network says at one x."""

    x: float
    predicted: float
    actual: float
    error: float
    in_range: bool


@dataclass(frozen=True)
class Recipe:
    """One way to train the network, on x from e**low to e**high."""

    low: float
    high: float
    seed: int
    set_up: Callable[[Recipe, int], Setup]

    def train(self, seed: int | None = None, **options: Any) -> tuple[MLP, History]:
        """Train a new network. `options`, such as `progress` or `callback`, go to `fit`."""
        model, settings = self._untrained(seed)
        return model, fit(model, **{**settings, **options})

    def playground(self, seed: int | None = None) -> Page:
        """Make a page in which the network trains, live. It always shuffles as NumPy does."""
        from ..viz.playground import playground

        model, settings = self._untrained(seed)
        fresh = self.fresh_x()[:HELD_OUT]
        settings |= {"shuffle": True, "seed": self.seed if seed is None else seed}
        return playground(
            {"1-100-50-1 tanh": model},
            validation=(fresh, np.log(fresh)),
            title="A network learns the logarithm",
            lesson="A network builds any curve out of simple ones. Each small square shows what "
            "one neuron computes: in the first layer, just one S-shaped ramp. Training combines "
            "the ramps until the blue curve follows y = ln x, which is straight on this log scale.",
            **settings,
        )

    def _untrained(self, seed: int | None) -> Setup:
        model, settings = self.set_up(self, self.seed if seed is None else seed)
        y = np.linspace(self.low, self.high, POINTS)
        return model, {
            "X": np.exp(y),
            "y": y,
            "epochs": EPOCHS,
            "batch_size": BATCH_SIZE,
            **settings,
        }

    def fresh_x(self) -> NDArray[Any]:
        """Draw points of the trained range, uniform in ln x, that training and tuning never saw."""
        return np.exp(np.random.default_rng(0).uniform(self.low, self.high, POINTS))

    def answers(self, model: MLP, xs: Sequence[float] | NDArray[Any]) -> list[Answer]:
        """Ask `model` for ln x at each of `xs`, and compare its answers with the true ones."""
        smallest, largest = np.exp([self.low, self.high]).tolist()
        return [
            Answer(x, y, math.log(x), y - math.log(x), smallest <= x <= largest)
            for x, y in zip(map(float, xs), predict(model, xs)[:, 0].tolist())
        ]


def mean_absolute_error(answers: Sequence[Answer]) -> float:
    return sum(abs(answer.error) for answer in answers) / len(answers)


def _published(recipe: Recipe, seed: int) -> Setup:
    stream = RRandom(seed)

    def draw(count: int) -> ArrayLike:
        return [2 * stream.uniform() - 1 for _ in range(count)]

    model = MLP(1, WIDTHS, activation="tanh", init="zeros")
    for layer, fan_in, width in zip(model.layers, (1, *WIDTHS), WIDTHS):
        layer.weights = np.reshape(draw(fan_in * width), (fan_in, width)).T  # R fills by column
        layer.biases = draw(width)
    optimizer = SGD(model.parameters(), lr=1e-4)
    return model, {"optimizer": optimizer, "shuffle": IgnoresWeights(stream.permutation)}


def _tuned(recipe: Recipe, seed: int) -> Setup:
    model = MLP(1, WIDTHS, activation="tanh", init="xavier_uniform", seed=seed)
    # tanh(x/s - 0.5) climbs where x is near s. The data spans five orders of magnitude, so each
    # first-layer neuron gets its own s, and together they cover the range with a margin.
    scales = np.exp(np.linspace(recipe.low - 1, recipe.high + 1, WIDTHS[0]))
    model.layers[0].weights = 1 / scales[:, None]
    model.layers[0].biases = np.full(WIDTHS[0], -0.5)
    # Those 100 weights stay frozen: the smallest are no larger than one of Adam's steps.
    frozen = {neuron.w[0] for neuron in model.layers[0].neurons}
    return model, {
        "optimizer": Adam([p for p in model.parameters() if p not in frozen], betas=(0.99, 0.99)),
        "schedule": CosineDecay(3e-4, EPOCHS),
        "seed": seed,
        "dtype": "float32",
    }


RECIPES = {
    "tuned": Recipe(low=-5, high=7, seed=0, set_up=_tuned),
    "published": Recipe(low=-5, high=5, seed=46, set_up=_published),
}
