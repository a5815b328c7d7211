"""A training run in progress: the weights are in native memory, and are never lost."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from ..compiler.batches import Batches
from ..compiler.runtime.threads import run_in_order
from ..compiler.trace.tracing import values_lock
from ..optim import Optimizer
from .dataset import Table


class Run:
    """Keeps the weights in native memory. However the run ends, the model gets finite ones back."""

    def __init__(self, compile: Callable[[], Batches], table: Table) -> None:
        self._compile, self._table = compile, table
        self._losses = np.empty(len(table), table.dtype)
        self._load()
        self._batches.check_indices(table)

    def close(self) -> None:
        if self._is_loaded:
            self._store()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For as long as this lasts, the Values are current, and may be changed."""
        self._store()
        yield
        self._load()

    def set_rate(self, optimizer: Optimizer, rate: float) -> None:
        with values_lock:
            optimizer.lr = rate
            if isinstance(optimizer, Optimizer):
                self._batches.binding([optimizer.rate]).copy_in()
            else:  # its rate is a constant of the compiled code
                self._store()
                self._load()

    def epoch(self, order: NDArray[np.int64], number: int, rng: np.random.Generator) -> float:
        """The mean loss. `rng` supplies the model's random draws, such as dropout's."""
        run_in_order(self._batches.program, self._table, order, self._losses)
        with np.errstate(all="ignore"):
            loss = float(np.add.reduce(self._losses, dtype=float)) / len(order)
        if not (isfinite(loss) and self._checkpoint()):
            self._roll_back()
            raise FloatingPointError(
                f"Training diverged in epoch {number}: the loss or a weight became NaN or "
                "infinite. The model has the weights from the start of that epoch. Lower the "
                "learning rate, or rescale the data. An index out of range also does this."
            )
        return loss

    def _load(self) -> None:
        with values_lock:
            self._batches = self._compile()
            self._batches.reads.copy_in()
        if not self._checkpoint():
            raise ValueError(
                f"A parameter is NaN, infinite or too large for {self._table.dtype} before any "
                "training. Give it a finite value."
            )
        self._is_loaded = True

    def _store(self) -> None:
        if not self._checkpoint():  # interrupted in an epoch that was diverging
            self._roll_back()
        with values_lock:
            self._batches.writes.copy_out()
        self._is_loaded = False

    def _checkpoint(self) -> bool:
        state = self._batches.program.memory[self._batches.writes.addresses]
        if is_finite := bool(np.isfinite(state).all()):
            self._last_finite = state
        return is_finite

    def _roll_back(self) -> None:
        self._batches.program.memory[self._batches.writes.addresses] = self._last_finite
