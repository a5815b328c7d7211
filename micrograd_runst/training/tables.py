"""Turn what a user gives `fit` or `predict` into a table of numbers, or say which row is wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.floats import as_number
from ..core.nodes import data_of


def as_table(data: Any, name: str, dtype: DTypeLike = "float64") -> NDArray[Any]:
    """`data` as a C-contiguous array with a row for each sample. A flat list is one column.

    It may be lists of numbers or Values, an array, or a data frame. Rows are counted from 0.
    The result may share its memory with `data`.
    """
    if not _has_items(data):
        raise TypeError(
            f"{name} must be a list, array or data frame with a row for each sample, "
            f"not a {type(data).__name__}."
        )
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)  # or what is masked would come back
    numbers = _as_numbers(list(data) if isinstance(data, Iterator) else data, name)
    if numbers.size == 0:
        raise ValueError(f"{name} is empty: it needs a row 0 with at least one number.")
    if numbers.ndim > 2:
        raise ValueError(
            f"Row 0 of {name} has shape {numbers.shape[1:]}, but a row is a flat list of numbers. "
            f"Flatten the rows: np.reshape({name}, (len({name}), -1))."
        )
    numbers = numbers.reshape(len(numbers), -1)
    with np.errstate(over="ignore"):
        table = np.require(numbers, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        number = numbers[row, column]
        too_large = f"That is too large for {table.dtype}: rescale the data."
        advice = too_large if np.isfinite(number) else "Remove that row or fill the number in."
        raise ValueError(f"Row {row} of {name} has {number} in column {column}. {advice}")
    return table


def _as_numbers(data: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(data)
        if array.dtype.kind in "biuf":
            return array
    except ValueError:  # ragged: the slow way finds the row
        pass
    # A data frame iterates over its column names, and a list's numbers may have become text.
    return _row_by_row(array if hasattr(data, "__array__") else data, name)


def _row_by_row(data: Iterable[Any], name: str) -> NDArray[Any]:
    rows: list[list[float]] = []
    for index, row in enumerate(data):
        place = f"Row {index} of {name}"
        rows.append([_number(item, place) for item in (row if _has_items(row) else [row])])
        if len(rows[-1]) != len(rows[0]):
            raise ValueError(
                f"{place} has {len(rows[-1])} number(s), but row 0 has {len(rows[0])}. "
                "Give all the rows the same length."
            )
    return np.array(rows)


def _number(item: Any, place: str) -> float:
    is_date = isinstance(item, (np.datetime64, np.timedelta64))  # these can pass for integers
    number = item if isinstance(item, Decimal) else as_number(data_of(item))
    if number is None or is_date:
        raise ValueError(
            f"{place} has {item!r:.60}, which is not a number. "
            "Convert text and categories to numbers, and fill in what is missing."
        )
    return float(number)


def _has_items(x: Any) -> bool:
    """Whether `x` holds items in an order, as a row or a table does."""
    if isinstance(x, (str, bytes, Mapping, Set)) or getattr(x, "shape", None) == ():
        return False
    return isinstance(x, Iterable)
