"""`fit` and `predict`: any model made of Values, run as compiled code."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import losses
from .arguments import as_list
from .compiler.batches import Batches, Sampled, Training, compiled
from .compiler.program import float_type
from .compiler.rows import run_in_order
from .compiler.tracing import values_lock
from .data import as_table
from .engine import Value, to_value
from .floats import as_number
from .history import History
from .optim import Adam, Optimizer

Model = Any  # called on a list of Values, and with a `parameters()` method
Table = NDArray[Any]


def predict(model: Model, X: Any, *, dtype: str = "float64") -> Table:
    """The model's outputs for each row of `X`, as an array of shape (samples, outputs)."""
    table = as_table(X, "X", float_type(dtype))

    def outputs(row: list[Any]) -> Sampled:
        prediction = [to_value(y) for y in as_list(_call(model, row, "X"))]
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
    _check_count("epochs", epochs, least=0)
    _check_count("batch_size", batch_size, least=1)
    optimizer = Adam(model.parameters()) if optimizer is None else optimizer
    _check_ownership(optimizer, model)
    data = _Samples(model, losses.get(loss), X, y, float_type(dtype))
    held_out = None if validation is None else data.held_out(validation)
    penalise = None if penalty is None else lambda: penalty(model.parameters())
    training = Training(optimizer, penalise, min(int(batch_size), len(data.table)))
    run = _Run(partial(data.compiled, training, optimizer, penalty), data.table)
    if held_out:
        held_out.mean_loss()  # so that any fault in it shows before training

    history, next_order = History(), _shuffler(shuffle, seed, len(data.table))
    with _progress_bar(progress, epochs) as advance, closing(run):
        for epoch in range(epochs):
            if schedule:
                run.set_rate(optimizer, schedule(epoch))
            history.loss.append(run.epoch(next_order(), epoch + 1))
            history.lr.append(getattr(optimizer, "lr", np.nan))
            if held_out or callback:
                with run.paused():
                    if held_out:
                        history.val_loss.append(held_out.mean_loss())
                    if callback and as_number(callback(history)) is True:
                        break
            advance(history.loss[-1])
    return history


class _Samples:
    """Inputs and targets side by side in one table, and the loss of one of its rows."""

    def __init__(
        self, model: Model, loss: losses.Loss, X: Any, y: Any, dtype: Any, prefix: str = ""
    ) -> None:
        inputs, self.targets = as_table(X, f"{prefix}X", dtype), as_table(y, f"{prefix}y", dtype)
        if len(inputs) != len(self.targets):
            raise ValueError(
                f"{prefix}X has {len(inputs)} row(s) but {prefix}y has {len(self.targets)}, so row "
                f"{min(len(inputs), len(self.targets))} has no partner. Give one target a row."
            )
        self.model, self.loss, self.inputs, self.prefix = model, loss, inputs.shape[1], prefix
        self.table = np.ascontiguousarray(np.hstack([inputs, self.targets]))

    def held_out(self, pair: Any) -> _Samples:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError("validation is a pair of tables: validation=(X_val, y_val).")
        X, y = pair
        return _Samples(self.model, self.loss, X, y, self.table.dtype, "the validation ")

    def compiled(self, training: Training | None = None, *more_roots: object) -> Batches:
        roots = [self.model, self.loss, *more_roots]
        width, dtype = self.table.shape[1], self.table.dtype
        batches = compiled(self.inputs, self._row_loss, roots, width, dtype, training)
        losses.check_targets(self.loss, self.targets, batches.model_outputs, f"{self.prefix}y")
        return batches

    def mean_loss(self) -> float:
        return float(self.compiled().evaluate(self.table).mean(dtype=float))

    def _row_loss(self, row: list[Any]) -> Sampled:
        prediction = _call(self.model, row[: self.inputs], f"{self.prefix}X")
        target = row[self.inputs :]
        loss = self.loss(prediction, target[0] if len(target) == 1 else target)
        if not isinstance(loss, Value):
            raise TypeError(
                "The loss must be one Value for one sample, computed from the prediction (not "
                f"from its .data), but it is a {type(loss).__name__}."
            )
        return Sampled([loss], len(as_list(prediction)))


class _Run:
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

    def epoch(self, order: NDArray[np.int64], number: int) -> float:
        run_in_order(self._batches.program, self._table, order, self._losses)
        with np.errstate(all="ignore"):
            loss = float(np.add.reduce(self._losses, dtype=float)) / len(order)
        if not (isfinite(loss) and self._checkpoint()):
            self._roll_back()
            raise FloatingPointError(
                f"Training diverged in epoch {number}: the loss or a weight became NaN or "
                "infinite. The model has the weights from the start of that epoch. Lower the "
                "learning rate, or rescale the data."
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


def _call(model: Model, row: list[Any], table_name: str) -> Any:
    try:
        return model([Value(x) for x in row])
    except (ValueError, IndexError) as error:
        hint = " A flat list is one column; one sample is [[a, b, c]]." if len(row) == 1 else ""
        raise ValueError(
            f"Row 0 of {table_name} has {len(row)} number(s), and the model failed on it. "
            f"{error}{hint}"
        ) from error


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


def _check_count(name: str, count: int, least: int) -> None:
    if not isinstance(count, Integral) or count < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {count!r}.")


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
