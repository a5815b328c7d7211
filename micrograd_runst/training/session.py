"""A training run in progress, which runs epochs and takes back one that diverges.

However a run ends, the model is left with finite weights.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any

import numpy as np

from ..compiler.batches import Batches, PlainBatches
from ..compiler.runtime.binding import Binding
from ..compiler.runtime.compiling import values_lock
from ..compiler.runtime.threads import epochs_at_once, run_epochs, run_in_order
from ..compiler.trace.draws import rewind, state_of
from ..compiler.trace.snapshot import Snapshot
from ..core.modes import recording, setting, warning_is_on
from ..core.nodes import all_nodes
from ..optim import Optimizer
from ..reductions import sum as total
from .dataset import Table
from .shuffling import Order


class Run:
    """Runs epochs of compiled code, or of plain Python if the model cannot be compiled.

    Compiled code keeps the weights in its own memory, so the model's Values are out of date until
    `paused` or `close` copies them back.
    """

    def __init__(self, compile: Callable[[], Batches | PlainBatches], table: Table) -> None:
        self._compile, self._table = compile, table
        self._plain: PlainBatches | None = None
        self._rate: Binding | None = None
        self._is_loaded = False
        self._load()
        if self._is_loaded and self._batches.caught_indices(table):
            self._go_plain()

    def close(self) -> None:
        self._store()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Bring the Values up to date for a block of code, and take over any changes after it."""
        self._store()
        yield
        self._load()

    def set_rate(self, optimizer: Optimizer, rate: float) -> None:
        with values_lock:
            optimizer.lr = rate
            if self._is_loaded and isinstance(optimizer, Optimizer):
                self._rate = self._rate or self._batches.binding([optimizer.rate])
                self._rate.copy_in()
            else:  # its rate is a constant of the compiled code
                self._store()
                self._load()

    @property
    def epochs_at_once(self) -> int:
        """How many epochs are worth giving to one call of `train`."""
        if self._plain or self._batches.draws:
            return 1
        return epochs_at_once(self._batches.program, len(self._table))

    def train(self, epochs: range, orders: Order, seed: int) -> Table:
        """Run an epoch for each row of `orders`. `seed` is for random draws, such as dropout's.

        Gives a row for each epoch: its mean loss and, for a classifier, the means of its marks.
        """
        if len(epochs) > 1 and not self._plain:
            means = _means(self._compiled_epochs(orders))
            if np.isfinite(means).all() and self._checkpoint():
                return means[:, : self._reported]
            self._roll_back()  # and go over them one by one, to find where it went wrong
        return np.array([self._epoch(order, n + 1, seed) for n, order in zip(epochs, orders)])

    def _epoch(self, order: Order, number: int, seed: int) -> Table:
        """Run one epoch, and give its row of means. If it diverges, undo it and raise."""
        results = None if self._plain else self._checked_epoch(order, [seed, number])
        if results is None:
            assert self._plain
            rng = np.random.default_rng([seed, number])
            results = _plain_epoch(self._plain, self._table, order, rng)
        (means,) = _means(results[None])
        if not isfinite(means[0]):
            raise FloatingPointError(
                f"Training diverged in epoch {number}: the loss or a weight became NaN or "
                "infinite. The model has the weights from the start of that epoch. Lower the "
                "learning rate, or rescale the data. An index out of range also does this."
            )
        return means if self._plain else means[: self._reported]

    @property
    def _reported(self) -> int:
        """How many of a sample's results are for the user. After them comes that of any guards."""
        return self._batches.outputs - self._batches.has_guards

    def _compiled_epochs(self, orders: Order) -> Table:
        """For each epoch, a row of results for each sample."""
        results = np.empty((*orders.shape, self._batches.outputs), self._table.dtype)
        run_epochs(self._batches.program, self._table, orders, results)
        return results

    def _epoch_with_draws(self, order: Order, rng: np.random.Generator) -> Table:
        batches, done = self._batches, 0
        results = np.empty((len(order), batches.outputs), self._table.dtype)
        for piece in batches.with_draws(self._table[order], rng):
            in_turn = np.arange(len(piece), dtype=np.int64)
            run_in_order(batches.program, piece, in_turn, results[done:])
            done += len(piece)
        return results

    def _checked_epoch(self, order: Order, seed: list[int]) -> Table | None:
        """Run one compiled epoch, and undo it if the loss or a weight is not finite.

        Gives a row of results for each sample, or None if the run has to go on as plain Python.
        """
        batches = self._batches
        if batches.draws:
            results = self._epoch_with_draws(order, np.random.default_rng(seed))
        else:
            (results,) = self._compiled_epochs(order[None])
        is_finite = np.isfinite(results[:, 0])
        if not (is_finite.all() and self._checkpoint()):
            self._roll_back()
            if batches.has_guards and not np.isfinite(results[is_finite.argmin(), -1]):
                batches.note_miss()
                self._go_plain()
                return None
            results[0] = np.nan
        return results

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
            self._batches, self._rate = batches, None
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
        """Remember the weights for `_roll_back`, if they are all finite. Gives whether they are."""
        state = self._batches.program.memory[self._batches.writes.addresses]
        if is_finite := bool(np.isfinite(state).all()):
            self._last_finite = state
        return is_finite

    def _roll_back(self) -> None:
        self._batches.program.memory[self._batches.writes.addresses] = self._last_finite


def _means(results: Table) -> Table:
    """For each epoch, the means over its samples."""
    with np.errstate(all="ignore"):
        by_column = np.ascontiguousarray(results.swapaxes(1, 2), float)
        return np.add.reduce(by_column, axis=2) / results.shape[1]


def _plain_epoch(
    plain: PlainBatches, table: Table, order: Order, rng: np.random.Generator
) -> Table:
    """Run one epoch as plain Python. This is the hand-written loop that `fit` stands for."""
    assert plain.training
    optimizer, penalty, size = plain.training
    values = Snapshot([optimizer, optimizer.step]).values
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
    generators = Snapshot(plain.roots).generators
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
