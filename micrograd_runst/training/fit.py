"""`fit` and `predict`: any model made of Values, run as compiled code."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..compiler.batches import Sampled, Training, compiled
from ..compiler.program import float_type
from ..core.arguments import as_count, as_list
from ..core.floats import as_number
from ..core.nodes import to_value
from ..engine import Value
from ..history import History
from ..optim import Adam, Optimizer
from .dataset import Model, Samples, Table, call_model
from .session import Run
from .tables import as_table


def predict(model: Model, X: Any, *, dtype: str = "float64") -> Table:
    """The model's outputs for each row of `X`, as an array of shape (samples, outputs)."""
    table = as_table(X, "X", float_type(dtype))

    def outputs(row: list[Any]) -> Sampled:
        prediction = [to_value(y) for y in as_list(call_model(model, row, "X"))]
        return Sampled(prediction, len(prediction))

    return compiled("predict", outputs, [model], table.shape[1], table.dtype).evaluate(table)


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
    validation: tuple[Any, Any] | None = None,
    callback: Callable[[History], bool | None] | None = None,
    penalty: Callable[[list[Value]], Value] | None = None,
) -> History:
    """Train the model's own Values, just as a hand-written loop over batches would.

    `optimizer` is Adam by default; a parameter that it was not given is frozen. `schedule(epoch)`
    sets its rate. `penalty(parameters)` is added to the loss of each batch. `callback(history)`
    runs after each epoch, and stops the run by returning True.
    """
    epochs, batch_size = as_count(epochs, "epochs", least=0), as_count(batch_size, "batch_size")
    seed = None if seed is None else as_count(seed, "seed", least=0)
    _check_functions(schedule=schedule, callback=callback, penalty=penalty)
    optimizer = Adam(model.parameters()) if optimizer is None else optimizer
    _check_ownership(optimizer, model)
    data = Samples(model, losses.get(loss), X, y, float_type(dtype))
    held_out = None if validation is None else data.held_out(validation)
    penalise = None if penalty is None else lambda: penalty(model.parameters())
    training = Training(optimizer, penalise, min(batch_size, len(data.table)))
    run = Run(partial(data.compiled, training, optimizer, penalty), data.table)
    if held_out:
        held_out.mean_loss()  # so that any fault in it shows before training

    history, next_order = History(), _shuffler(shuffle, seed, len(data.table))
    with _progress_bar(progress, epochs) as advance, closing(run):
        for epoch in range(epochs):
            if schedule:
                run.set_rate(optimizer, schedule(epoch))
            history.loss.append(run.epoch(next_order(), epoch + 1, np.random.default_rng()))
            history.lr.append(getattr(optimizer, "lr", np.nan))
            if held_out or callback:
                with run.paused():
                    if held_out:
                        history.val_loss.append(held_out.mean_loss())
                    if callback and as_number(callback(history)) is True:
                        break
            advance(history.loss[-1])
    return history


def _shuffler(shuffle: Any, seed: int | None, count: int) -> Callable[[], NDArray[np.int64]]:
    in_turn = np.arange(count, dtype=np.int64)

    def users_order() -> NDArray[np.int64]:
        order = np.asarray(list(order) if isinstance(order := shuffle(count), Iterator) else order)
        if order.shape != in_turn.shape or (np.sort(order) != in_turn).any():
            raise ValueError(f"shuffle({count}) must give each index from 0 to {count - 1} once.")
        return np.ascontiguousarray(order, dtype=np.int64)

    if callable(shuffle):
        return users_order
    return partial(np.random.default_rng(seed).permutation, in_turn) if shuffle else lambda: in_turn


@contextmanager
def _progress_bar(wanted: bool | None, epochs: int) -> Iterator[Callable[[float], object]]:
    if wanted is None:
        wanted = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not wanted:
        yield lambda loss: None
        return
    from tqdm import tqdm

    with tqdm(total=epochs, unit="epoch") as bar:

        def advance(loss: float) -> None:
            bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
            bar.update()

        yield advance


def _check_functions(**given: object) -> None:
    for name, function in given.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be one function, not {function!r}: see help(mg.fit).")


def _check_ownership(optimizer: Any, model: Model) -> None:
    if isinstance(optimizer, (str, type)) or not hasattr(optimizer, "step"):
        raise TypeError(
            f"optimizer must be an object like optim.Adam(model.parameters()), not {optimizer!r}."
        )
    if isinstance(optimizer, Optimizer) and set(optimizer.params).isdisjoint(model.parameters()):
        raise ValueError(
            "The optimiser holds none of this model's parameters, so nothing would be trained. "
            "Make it from model.parameters()."
        )
