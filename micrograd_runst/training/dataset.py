"""A model, its loss and a data set, in the form that the compiler takes: a function of a row."""

from __future__ import annotations

from copy import copy
from functools import partial
from math import prod
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..compiler.batches import Batches, Sampled, Training, compiled
from ..compiler.trace.sandbox import as_seen
from ..core.arguments import as_flat_list
from ..core.modes import recording, setting, targets_are_checked
from ..core.nodes import to_value
from ..core.variables import standing_for_floats
from ..engine import Value
from .checks import check_not_stale, kept_results
from .evaluation import evaluated, modes
from .frames import (
    ColumnNames,
    are_placeholders,
    as_rows,
    check_rows_match,
    columns_of,
    in_order,
    names_for,
)
from .tables import as_table

Model = Any  # called on a list of Values, and with a `parameters()` method
Table = NDArray[Any]
Shape = tuple[int, ...]


class Samples:
    """A data set as one table, with the model and the loss that are to run on each row.

    A row holds a sample's inputs, then its targets, and last its weight, if samples have weights.
    """

    def __init__(
        self,
        model: Model,
        loss: losses.Loss,
        X: Any,
        y: Any,
        dtype: Any,
        sample_weight: Any = None,
        *,
        strict: bool = False,
        validating: Samples | None = None,
    ) -> None:
        self.model, self.loss, self.strict = model, loss, strict
        self.prefix: str = "the validation " if validating else ""
        X, y = as_rows(X), as_rows(y)
        known = validating.names if validating else names_for(model, X)
        inputs, input_names = read_columns(X, f"{self.prefix}X", dtype, known.inputs)
        has_choice = len(columns_of(y) or ()) > 1  # a lone target may go by any name
        wanted = known.outputs if has_choice else None
        targets, output_names = read_columns(y, f"{self.prefix}y", dtype, wanted)
        self.names: ColumnNames = ColumnNames(
            input_names, output_names if has_choice else known.outputs
        )
        parts = {"X": inputs, "y": targets}
        if sample_weight is not None:
            parts["sample_weight"] = _weights(sample_weight, f"{self.prefix}sample_weight")
        for name, part in parts.items():
            if len(part) != len(inputs):
                raise ValueError(
                    f"{self.prefix}X has {len(inputs)} row(s) but {self.prefix}{name} has "
                    f"{len(part)}, so row {min(len(inputs), len(part))} has no partner."
                )
        check_rows_match(X=X, y=y, sample_weight=sample_weight)
        self.shapes, self.is_weighted = (inputs.shape[1:], targets.shape[1:]), len(parts) == 3
        self.inputs, self._targets_end = inputs[0].size, inputs[0].size + targets[0].size
        columns = [part.reshape(len(inputs), -1) for part in parts.values()]
        self._set_table(np.hstack(columns, dtype=inputs.dtype))
        self._are_targets_checked = False
        self._kept_results: set[Value] | None = None  # found just before the model's first call

    @property
    def has_called_model(self) -> bool:
        return self._kept_results is not None

    def _set_table(self, table: Table) -> None:
        self.table = np.ascontiguousarray(table)
        self.targets = self.table[:, self.inputs : self._targets_end]
        if self.is_weighted:  # so that the mean of weight * loss is the weighted mean
            if not (mean := self.table[:, -1].mean(dtype=float)):
                raise ValueError(f"{self.prefix}sample_weight is zero for every row that is used.")
            self.table[:, -1] /= mean

    def with_validation(self, validation: Any, seed: int | None) -> tuple[Samples, Samples | None]:
        """Split into the samples to train on, and any to validate on."""
        if validation is None:
            return self, None
        if isinstance(validation, (tuple, list)) and len(validation) in (2, 3):
            X, y, *weights = validation
            options: dict[str, Any] = {"strict": self.strict, "validating": self}
            held_out = Samples(self.model, self.loss, X, y, self.table.dtype, *weights, **options)
            held_out.measure()  # so that any fault in it shows before training
            return self, held_out
        if not isinstance(validation, Real):
            raise TypeError("validation is a share of the rows, such as 0.2, or (X_val, y_val).")
        total, share = len(self.table), float(validation)
        if not 0 < share < 1 or total < 2:
            raise ValueError(
                f"validation={validation} must hold out some of the {total} row(s), but not all: "
                "give a share between 0 and 1, such as 0.2."
            )
        self.measure()  # while a faulty row still has the number that its user knows
        # Never a fresh seed: a run that goes on later must not validate on what it trained on.
        rows = np.random.default_rng([seed or 0, 0, 1]).permutation(total)
        count = min(max(round(share * total), 1), total - 1)
        return self._only(np.sort(rows[count:])), self._only(np.sort(rows[:count]))

    def _only(self, rows: NDArray[Any]) -> Samples:
        part = copy(self)
        part._set_table(self.table[rows])
        return part

    def compiled(
        self, training: Training | None = None, *more_roots: object, marked: bool = False
    ) -> Batches:
        """Compile each row's loss and, if `marked`, a classifier's `losses.marks` too."""
        marked = marked and losses.classifies(self.loss)
        batches = compiled(
            (self.shapes, self.is_weighted, marked, modes(self.model)),
            partial(self._row_loss, marked),
            [self.model, self.loss, *more_roots],
            self.table.shape[1],
            self.table.dtype,
            training,
            strict=self.strict,
            example=self.table[0],
        )
        if not self._are_targets_checked:
            losses.check_targets(self.loss, self.targets, batches.model_outputs, f"{self.prefix}y")
            self._are_targets_checked = True
        return batches

    def measure(self) -> list[float]:
        """The mean loss with no dropout, and the means of a classifier's `losses.marks`."""
        results = evaluated(self.model, partial(self.compiled, marked=True), self.table)
        return [float(column.mean(dtype=float)) for column in results.T]

    def first_loss(self) -> Value:
        """The loss of row 0, computed plainly."""
        return self._row_loss(False, self.table[0].tolist()).results[0]

    def _row_loss(self, marked: bool, row: list[Any]) -> Sampled:
        if self._kept_results is None:
            self._kept_results = kept_results(self.model)
        model, loss_of = as_seen(self.model), as_seen(self.loss)
        prediction = call_model(model, row[: self.inputs], self.shapes[0], f"{self.prefix}X")
        target = row[self.inputs : self._targets_end]
        target = target[0] if len(target) == 1 else _nested(target, self.shapes[1])
        with setting(targets_are_checked, losses.is_built_in(self.loss)):
            loss = loss_of(prediction, target)
        if not isinstance(loss, Value):
            raise TypeError(
                "The loss must be one Value for one sample, computed from the prediction (not "
                f"from its .data), but it is a {type(loss).__name__}."
            )
        if self._kept_results:
            check_not_stale(model, loss, set(map(as_seen, self._kept_results)))
        marks = losses.marks(self.loss, prediction, target) if marked else ()
        results = [loss, *map(to_value, marks)]
        if self.is_weighted:
            results = [result * row[-1] for result in results]
        return Sampled(results, len(as_flat_list(prediction)))


def read_columns(
    data: Any, name: str, dtype: Any, wanted: list[str] | None
) -> tuple[Table, list[str] | None]:
    """Convert `data` to a table with the columns `wanted`. Also gives their names, if known."""
    table, given = as_table(data, name, dtype), columns_of(data)
    names = wanted or (None if are_placeholders(given) else given)
    return in_order(table, given, wanted, name), names


def row_outputs(model: Model, shape: Shape, row: list[Any]) -> Sampled:
    """What `predict` gives for one row."""
    prediction = [to_value(y) for y in as_flat_list(call_model(as_seen(model), row, shape, "X"))]
    return Sampled(prediction, len(prediction))


def call_model(model: Model, row: list[Any], shape: Shape, table_name: str) -> Any:
    """Call the model on one row, nested to `shape`. An error gains a word on the row's size."""
    inputs = list(map(to_value, row))
    try:
        # Without its graph, an output that the model keeps would pass for a weight.
        with standing_for_floats(inputs), setting(recording, True):
            return model(_nested(inputs, shape))
    except (ValueError, IndexError) as error:
        hint = " A flat list is one column; one sample is [[a, b, c]]." if len(row) == 1 else ""
        raise ValueError(
            f"A row of {table_name} has {' by '.join(map(str, shape))} number(s), and the model "
            f"failed on it. {error}{hint}"
        ) from error


def _nested(items: list[Any], shape: Shape) -> list[Any]:
    if len(shape) == 1:
        return items
    size = prod(shape[1:])
    return [_nested(items[i : i + size], shape[1:]) for i in range(0, len(items), size)]


def _weights(sample_weight: Any, name: str) -> Table:
    weights = as_table(sample_weight, name)
    if weights[0].size != 1:
        raise ValueError(f"{name} needs one number for each row, not {weights[0].size}.")
    losses.Domain(lambda w: w >= 0, "a weight cannot be negative.").check_rows(weights, name)
    return weights / (weights.max() or 1)  # any scale fits float32
