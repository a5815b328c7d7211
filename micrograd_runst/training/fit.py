"""`fit` and `predict`: any model made of Values, run as compiled code."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from random import SystemRandom
from typing import Any, TypeVar

import numpy as np

from .. import losses
from ..compiler.batches import Training, compiled
from ..compiler.program import float_type, padded_batch
from ..core.arguments import as_count
from ..core.floats import as_number
from ..engine import Value
from ..history import History
from ..nn import unaltered_weights
from ..optim import Adam, CosineDecay, ExponentialDecay, Optimizer
from .checks import check_functions, check_none_made, check_ownership, check_size
from .dataset import Model, Samples, Table, read_columns, row_outputs
from .evaluation import evaluated
from .frames import as_rows, names_for, remembering
from .patience import Patience
from .progress import progress_bar
from .session import Run
from .shuffling import shuffler

T = TypeVar("T")


def predict(model: Model, X: Any, *, dtype: str = "float64", strict: bool = False) -> Table:
    """Run the model on each row of `X`, without dropout. Gives an array (samples, outputs)."""
    X = as_rows(X)
    samples, _ = read_columns(X, "X", float_type(dtype), names_for(model, X).inputs)
    table, shape = samples.reshape(len(samples), -1), samples.shape[1:]
    outputs = partial(row_outputs, model, shape)
    compile = partial(
        compiled, ("predict", shape), outputs, [model], table.shape[1], table.dtype,
        strict=strict, example=table[0],
    )  # fmt: skip
    return evaluated(model, compile, table)


def fit(
    model: Model,
    X: Any,
    y: Any,
    *,
    loss: str | losses.Loss = "mse",
    optimizer: Optimizer | None = None,
    epochs: int = 100,
    batch_size: int = 32,
    shuffle: bool | Callable[[int], Any] = True,
    seed: int | None = None,
    dtype: str = "float64",
    progress: bool | None = None,
    schedule: Callable[[int], float] | None = None,
    validation: float | tuple[Any, ...] | None = None,
    patience: int | None = None,
    sample_weight: Any = None,
    initial_epoch: int = 0,
    callback: Callable[[History], bool | None] | None = None,
    penalty: Callable[[list[Value]], Value] | None = None,
    strict: bool = False,
) -> History:
    """Train the model in place on the samples `X` and their targets `y`, and give its `History`.

    The result is what a hand-written loop over batches would give. It runs the epochs in
    `range(initial_epoch, epochs)`. `optimizer` is Adam by default, and a parameter that it was not
    given is frozen. `schedule(epoch)` sets its learning rate. `validation` is a share of the rows,
    or `(X, y)`. With `patience`, the run stops after that many epochs without a better loss, and
    ends on its best weights. `penalty(parameters)` is added to the loss of each batch.
    `callback(history)` runs after each epoch, and stops the run by returning True.
    """
    span, batch_size = _span(initial_epoch, epochs), as_count(batch_size, "batch_size")
    seed = None if seed is None else as_count(seed, "seed", least=0)
    patience = None if patience is None else as_count(patience, "patience")
    check_functions(schedule=schedule, callback=callback, penalty=penalty)
    parameters = unaltered_weights(model) or model.parameters()
    check_size(model, optimizer, parameters)
    optimizer = Adam(parameters) if optimizer is None else optimizer
    check_ownership(optimizer, model, parameters)
    data = Samples(model, losses.get(loss), X, y, float_type(dtype), sample_weight, strict=strict)
    penalise = None if penalty is None else lambda: penalty(model.parameters())
    stopper = Patience(patience, model, optimizer) if patience else None
    with remembering(model, data.names):
        data, held_out = data.with_validation(validation, seed)
        training = Training(optimizer, penalise, padded_batch(batch_size, len(data.table)))
        run = Run(partial(data.compiled, training, optimizer, penalty, marked=True), data.table)
        if data.has_called_model:  # it is not called when an earlier program is used again
            check_none_made(model, parameters, data.first_loss)

    history = History(initial_epoch=span.start)
    next_orders = shuffler(shuffle, seed, len(data.table), span.start)
    seed_of_draws = SystemRandom().getrandbits(32) if seed is None else seed
    before_epoch = _pause_for(run, schedule, shuffle if callable(shuffle) else None)
    after_epoch = _pause_for(run, held_out, stopper, callback)
    # If nothing has to happen between short epochs, many of them run in one native call.
    is_watched = schedule or callback or held_out or stopper or before_epoch is not nullcontext
    at_once = 1 if is_watched else run.epochs_at_once
    with closing(run), progress_bar(progress, history, span.stop) as advance:
        if stopper and span.start:
            with run.paused():
                stopper.resume(span.start)
        for epoch in span[::at_once]:
            if stopper and stopper.has_run_out:
                break
            some = range(epoch, min(epoch + at_once, span.stop))
            with before_epoch():
                rate, orders = schedule(epoch) if schedule else np.nan, next_orders(len(some))
            if schedule:
                run.set_rate(optimizer, rate)
            _record(history.loss, history.accuracy, run.train(some, orders, seed_of_draws))
            history.lr += [getattr(optimizer, "lr", np.nan)] * len(some)
            with after_epoch():
                if held_out:
                    _record(history.val_loss, history.val_accuracy, np.array([held_out.measure()]))
                if stopper:
                    stopper.note((history.val_loss or history.loss)[-1])
                is_stopped = callback and as_number(callback(history)) is True
            advance(len(some))
            if is_stopped:
                break
    if stopper and span:
        stopper.restore_best()
        history.best_epoch = stopper.best_epoch
    return history


class IgnoresWeights(partial[T]):
    """Marks a schedule, shuffle or callback that neither reads nor changes a Value.

    `fit` then need not copy the weights out of native memory before it calls that function.
    """


def _pause_for(run: Run, *users: object) -> Callable[[], AbstractContextManager[None]]:
    """A context in which to call `users`: it brings the Values up to date, if they may look."""
    kinds = {type(getattr(user, "__self__", user)) for user in users if user is not None}
    harmless = {
        IgnoresWeights,
        ExponentialDecay,
        CosineDecay,
        np.random.Generator,
        np.random.RandomState,
    }
    return nullcontext if kinds <= harmless else run.paused


def _record(curve: list[float], accuracies: list[float], means: Table) -> None:
    """Append to the history. A row of `means` is an epoch's loss and any `losses.marks`."""
    loss, *marks = means.T.tolist()
    curve += loss
    accuracies += [right / counted if counted else np.nan for right, counted in zip(*marks)]


def _span(initial_epoch: int, epochs: int) -> range:
    """The epochs to run, counted from 0."""
    span = range(as_count(initial_epoch, "initial_epoch", 0), as_count(epochs, "epochs", 0))
    if span.start and not span:
        raise ValueError(
            f"epochs={epochs} counts from the very start, so it leaves nothing to do after "
            f"initial_epoch={initial_epoch}. For {epochs} more, pass epochs={epochs + span.start}."
        )
    return span
