"""The picture of how well a network has learnt the logarithm."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from ..nn import MLP
from ..viz.charts import Chart
from .recipes import FAR_X, TEST_X, Recipe


def fit_and_error(recipe: Recipe, model: MLP) -> Figure:
    """Plot the network beside ln x, and below that its error, a little past the trained range."""
    grid = np.exp(np.linspace(recipe.low - 0.5, max(recipe.high, np.log(FAR_X)) + 0.5, 1200))
    x, predicted, actual, error, _ = np.array(recipe.answers(model, [*grid, *TEST_X, FAR_X])).T
    curve, marks = slice(len(grid)), slice(len(grid), None)

    figure = Chart(figsize=(7, 6))
    figure.subplots_adjust(left=0.13, right=0.97, bottom=0.09, top=0.97, hspace=0.08)
    above, below = figure.subplots(2, sharex=True)
    above.plot(x[curve], predicted[curve], linewidth=2.5, label="network")
    above.plot(x[curve], actual[curve], "k--", linewidth=1, label="ln x")
    below.plot(x[curve], abs(error[curve]), linewidth=1.2)
    for axes, heights in ((above, predicted), (below, abs(error))):
        axes.plot(x[marks], heights[marks], "o", color="C1", markersize=4, label="test points")
        axes.axvspan(*np.exp([recipe.low, recipe.high]), color="0.93", label="trained range")
        axes.grid(alpha=0.3)
    above.set(ylabel="y")
    above.legend(loc="upper left")
    below.set(xscale="log", yscale="log", xlabel="x", ylabel="absolute error")
    for axis in (below.xaxis, below.yaxis):  # plain labels draw much sooner than typeset ones
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(NullLocator())
    return figure
