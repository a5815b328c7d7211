"""Charts of training runs. They bypass pyplot, so they open no window and leave no global state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter

Curves = Mapping[str, Sequence[float]]


class Chart(Figure):
    """A figure that shows in a notebook without `%matplotlib inline`."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def loss_curves(
    curves: Curves,
    accuracies: Curves | None = None,
    *,
    first_epoch: int = 1,
    best_epoch: int | None = None,
) -> Figure:
    """A line for each named run, on a logarithmic scale if every loss is positive."""
    if not curves:
        raise ValueError("There is nothing to plot: train for at least one epoch.")
    figure = Chart(figsize=(10 if accuracies else 7, 4.2))
    figure.subplots_adjust(
        left=0.1 if accuracies else 0.14, right=0.97, bottom=0.12, top=0.96, wspace=0.25
    )
    axes = figure.add_subplot(1, 2 if accuracies else 1, 1)
    _draw(axes, curves, "loss", first_epoch, best_epoch)
    axes.legend(loc="upper right")
    if all(loss > 0 for losses in curves.values() for loss in losses):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(LogFormatter())  # draws much sooner than typeset powers
        axes.yaxis.set_minor_formatter(LogFormatter())
    if accuracies:
        axes = figure.add_subplot(1, 2, 2)
        _draw(axes, accuracies, "accuracy", first_epoch, best_epoch)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _draw(axes: Axes, curves: Curves, what: str, first_epoch: int, best_epoch: int | None) -> None:
    for name, numbers in curves.items():
        epochs = range(first_epoch, first_epoch + len(numbers))
        marker = "." if len(numbers) < 30 else ""
        axes.plot(epochs, numbers, label=name, marker=marker, linewidth=1.2)
    if best_epoch is not None:
        axes.axvline(best_epoch, label="weights kept", color="grey", linestyle=":", linewidth=1)
    axes.set(xlabel="epoch", ylabel=what)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
