"""Early stopping: remember the best weights, and tell when to give up on better ones."""

from __future__ import annotations

from math import inf
from typing import Any

from ..optim import Optimizer


class Patience:
    """Counts the epochs since the best loss, and keeps the weights of that epoch.

    When a run ends, this record is left with the optimiser, so that a later `fit` can resume it.
    """

    def __init__(self, limit: int, model: Any, optimizer: Any) -> None:
        self._limit, self._optimizer = limit, optimizer
        self._values = list(dict.fromkeys([*model.parameters(), *getattr(optimizer, "params", ())]))
        self._best_loss, self._best_weights, self._epoch = inf, self._weights(), 0
        self.best_epoch: int | None = None

    def resume(self, epoch: int) -> None:
        """Go back to the last weights of a run that ended by `epoch`, if nothing changed since."""
        self._epoch, left = epoch, getattr(self._optimizer, "_patience", None)
        if left and left["epoch"] <= epoch and left["best_weights"] == self._weights():
            self._best_loss, self.best_epoch = left["best_loss"], left["best_epoch"]
            self._epoch = left["epoch"] if self._is_out_at(left["epoch"]) else epoch
            self._assign(left["last_weights"])

    @property
    def has_run_out(self) -> bool:
        return self._is_out_at(self._epoch)

    def note(self, loss: float) -> None:
        """Record an epoch's loss. The Values must be up to date."""
        self._epoch += 1
        if loss < self._best_loss or self.best_epoch is None:
            self._best_loss = loss if loss == loss else inf
            self._best_weights, self.best_epoch = self._weights(), self._epoch

    def restore_best(self) -> None:
        if isinstance(self._optimizer, Optimizer):
            self._optimizer._patience = {
                "epoch": self._epoch, "last_weights": self._weights(), "best_loss": self._best_loss,
                "best_epoch": self.best_epoch, "best_weights": self._best_weights,
            }  # fmt: skip
        self._assign(self._best_weights)

    def _is_out_at(self, epoch: int) -> bool:
        return self.best_epoch is not None and epoch - self.best_epoch >= self._limit

    def _weights(self) -> list[float]:
        return [value.data for value in self._values]

    def _assign(self, weights: list[float]) -> None:
        for value, number in zip(self._values, weights):
            value.data = number
