"""A training run in progress. However it ends, the model has finite weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiler.batches import Batches, PlainBatches
from ..compiler.runtime.threads import run_in_order
from ..compiler.trace.draws import rewind, state_of
from ..compiler.trace.reach import Reach
from ..compiler.trace.running import values_lock
from ..core.modes import recording, setting, warning_is_on
from ..core.nodes import all_nodes
from ..optim import Optimizer
from ..reductions import sum as total
from .dataset import Table

Order = NDArray[np.int64]


class Run:
    """Between epochs the weights stay in native memory, unless the model has to run plainly."""

    def __init__(self, compile: Callable[[], Batches | PlainBatches], table: Table) -> None:
        self._compile, self._table = compile, table
        self._plain: PlainBatches | None = None
        self._is_loaded = False
        self.metrics: list[float] = []  # the last epoch's means of what is only reported
        self._load()
        if self._is_loaded and self._batches.caught_indices(table):
            self._go_plain()

    def close(self) -> None:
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
            if self._is_loaded and isinstance(optimizer, Optimizer):
                self._batches.binding([optimizer.rate]).copy_in()
            else:  # its rate is a constant of the compiled code
                self._store()
                self._load()

    def epoch(self, order: Order, number: int, rng: np.random.Generator) -> float:
        """The mean loss. `rng` supplies the model's random draws, such as dropout's."""
        results = None if self._plain else self._compiled_epoch(order, rng)
        if results is None:
            assert self._plain
            results = _plain_epoch(self._plain, self._table, order, rng)
        with np.errstate(all="ignore"):
            loss, *self.metrics = (np.add.reduce(results, dtype=float) / len(order)).tolist()
        if not isfinite(loss):
            raise FloatingPointError(
                f"Training diverged in epoch {number}: the loss or a weight became NaN or "
                "infinite. The model has the weights from the start of that epoch. Lower the "
                "learning rate, or rescale the data. An index out of range also does this."
            )
        return loss

    def _compiled_epoch(self, order: Order, rng: np.random.Generator) -> Table | None:
        """A row of results for each sample, or None if the run has to go on plainly."""
        batches, done = self._batches, 0
        results = np.empty((len(order), batches.outputs), self._table.dtype)
        if not batches.draws:
            run_in_order(batches.program, self._table, order, results)
        for piece in batches.with_draws(self._table[order], rng) if batches.draws else ():
            run_in_order(
                batches.program, piece, np.arange(len(piece), dtype=np.int64), results[done:]
            )
            done += len(piece)
        is_finite = np.isfinite(results[:, 0])
        if not (is_finite.all() and self._checkpoint()):
            self._roll_back()
            if batches.has_guards and not np.isfinite(results[is_finite.argmin(), -1]):
                batches.note_miss()
                self._go_plain()
                return None
            results[0] = np.nan
        return results[:, : batches.outputs - batches.has_guards]

    def _go_plain(self) -> None:
        self._store()
        self._plain = self._batches.plain

    def _load(self) -> None:
        if self._plain:
            return
        with values_lock:
            if isinstance(batches := self._compile(), PlainBatches):
                self._plain = batches
                return
            self._batches = batches
            batches.reads.copy_in()
        if not self._checkpoint():
            raise ValueError(
                f"A parameter is NaN, infinite or too large for {self._table.dtype} before any "
                "training. Give it a finite value."
            )
        self._is_loaded = True

    def _store(self) -> None:
        if self._is_loaded:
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


def _plain_epoch(
    plain: PlainBatches, table: Table, order: Order, rng: np.random.Generator
) -> Table:
    """The hand-written loop that `fit` stands for."""
    assert plain.training
    optimizer, penalty, size = plain.training
    values = Reach([optimizer, optimizer.step]).values
    saved = [(value, value.data, value.grad) for value in values]
    results = list[list[Any]]()
    try:
        with setting(recording, True), setting(warning_is_on, False), _drawing_from(rng, plain):
            for start in range(0, len(order), size):
                rows = [plain.sample(row).results for row in table[order[start:][:size]].tolist()]
                extra = total([penalty()] if penalty else [])
                loss = total(row[0] for row in rows) / len(rows) + extra
                results += [
                    [(first + extra).data, *(x.data for x in rest)] for first, *rest in rows
                ]
                for value in {*values, *all_nodes(loss)}:
                    value.grad = 0
                loss.backward()
                optimizer.step()
                if not (isfinite(loss.data) and all(isfinite(value.data) for value in values)):
                    for value, data, _ in saved:
                        value.data = data
                    return np.full((1, 1), np.nan)
    finally:
        for value, _, grad in saved:
            value.grad = grad
    return np.array(results, dtype=float)


@contextmanager
def _drawing_from(rng: np.random.Generator, plain: PlainBatches) -> Iterator[None]:
    """Seed the model's generators from `rng` for a while, as compiled code draws from it."""
    generators = Reach(plain.roots).generators
    streams = list(map(state_of, generators))
    try:
        for generator, seed in zip(generators, rng.integers(2**32, size=len(generators)).tolist()):
            if isinstance(generator, np.random.Generator):
                rewind(generator, type(generator.bit_generator)(seed).state)
            else:
                generator.seed(seed)
        yield
    finally:
        for generator, stream in zip(generators, streams):
            rewind(generator, stream)
