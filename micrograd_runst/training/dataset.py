"""A model, its loss and a data set, in the form that the compiler takes: a function of a row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..compiler.batches import Batches, Sampled, Training, compiled
from ..core.arguments import as_list
from ..core.nodes import to_value
from ..engine import Value
from .tables import as_table

Model = Any  # called on a list of Values, and with a `parameters()` method
Table = NDArray[Any]


class Samples:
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

    def held_out(self, pair: Any) -> Samples:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError("validation is a pair of tables: validation=(X_val, y_val).")
        X, y = pair
        return Samples(self.model, self.loss, X, y, self.table.dtype, "the validation ")

    def compiled(self, training: Training | None = None, *more_roots: object) -> Batches:
        roots = [self.model, self.loss, *more_roots]
        width, dtype = self.table.shape[1], self.table.dtype
        batches = compiled(self.inputs, self._row_loss, roots, width, dtype, training)
        losses.check_targets(self.loss, self.targets, batches.model_outputs, f"{self.prefix}y")
        return batches

    def mean_loss(self) -> float:
        return float(self.compiled().evaluate(self.table).mean(dtype=float))

    def _row_loss(self, row: list[Any]) -> Sampled:
        prediction = call_model(self.model, row[: self.inputs], f"{self.prefix}X")
        target = row[self.inputs :]
        loss = self.loss(prediction, target[0] if len(target) == 1 else target)
        if not isinstance(loss, Value):
            raise TypeError(
                "The loss must be one Value for one sample, computed from the prediction (not "
                f"from its .data), but it is a {type(loss).__name__}."
            )
        return Sampled([loss], len(as_list(prediction)))


def call_model(model: Model, row: list[Any], table_name: str) -> Any:
    try:
        return model(list(map(to_value, row)))
    except (ValueError, IndexError) as error:
        hint = " A flat list is one column; one sample is [[a, b, c]]." if len(row) == 1 else ""
        raise ValueError(
            f"Row 0 of {table_name} has {len(row)} number(s), and the model failed on it. "
            f"{error}{hint}"
        ) from error
