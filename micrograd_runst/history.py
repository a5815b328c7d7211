"""What `fit` returns: the course of a training run, epoch by epoch."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class History:
    """One entry for each epoch. `val_loss` stays empty without a validation set."""

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """The loss curves, as a figure that shows in a notebook. With a `path`, also save it."""
        from .viz.charts import loss_curves

        curves = {"training": self.loss, "validation": self.val_loss}
        figure = loss_curves({name: curve for name, curve in curves.items() if curve})
        if path is not None:
            figure.savefig(path)
        return figure

    def __repr__(self) -> str:
        last = [f", last {name} {curve[-1]:.6g}" for name, curve in vars(self).items() if curve]
        return f"<History of {len(self.loss)} epoch(s){''.join(last)}>"
