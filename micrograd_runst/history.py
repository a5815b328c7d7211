"""What `fit` returns: the course of a training run, epoch by epoch."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class History:
    """Lists with an entry for each epoch. Those that were not measured stay empty."""

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    initial_epoch: int = 0  # how many came before the first entry
    best_epoch: int | None = None  # with `patience`: whose weights were kept, counted from 1

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """The curves, as a figure that shows in a notebook. With a `path`, also save it."""
        from .viz.charts import loss_curves

        def measured(training: list[float], validation: list[float]) -> dict[str, list[float]]:
            return {k: v for k, v in [("training", training), ("validation", validation)] if v}

        figure = loss_curves(
            measured(self.loss, self.val_loss),
            measured(self.accuracy, self.val_accuracy),
            first_epoch=self.initial_epoch + 1,
            best_epoch=self.best_epoch,
        )
        if path is not None:
            figure.savefig(path)
        return figure

    def latest(self) -> dict[str, float]:
        """The last entry of each list that has one."""
        return {name: x[-1] for name, x in vars(self).items() if isinstance(x, list) and x}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(History()) | state)  # an older pickle has fewer lists

    def __repr__(self) -> str:
        last = [f", last {name} {number:.6g}" for name, number in self.latest().items()]
        return f"<History of {len(self.loss)} epoch(s){''.join(last)}>"
