"""Charts of training runs. They bypass pyplot, so they open no window and leave no global state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from io import BytesIO

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator


class Chart(Figure):
    """A figure that shows in a notebook without `%matplotlib inline`."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def loss_curves(curves: Mapping[str, Sequence[float]]) -> Figure:
    """A line for each named run, on a logarithmic scale if every loss is positive."""
    if not curves:
        raise ValueError("There is nothing to plot: train for at least one epoch.")
    figure = Chart(figsize=(7, 4.2))
    figure.subplots_adjust(left=0.14, right=0.97, bottom=0.12, top=0.96)
    axes = figure.subplots()
    for name, losses in curves.items():
        marker = "." if len(losses) < 30 else ""
        axes.plot(range(1, len(losses) + 1), losses, label=name, marker=marker, linewidth=1.2)
    if all(loss > 0 for losses in curves.values() for loss in losses):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(LogFormatter())  # draws much sooner than typeset powers
        axes.yaxis.set_minor_formatter(LogFormatter())
    axes.set(xlabel="epoch", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    return figure
