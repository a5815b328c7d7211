"""Turn what a user gives `fit` or `predict` into a table of numbers, or say which row is wrong."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.arguments import has_items
from ..core.floats import as_number
from ..core.nodes import data_of


def as_table(data: Any, name: str, dtype: DTypeLike = "float64") -> NDArray[Any]:
    """`data` as a C-contiguous array with a row, of any shape, for each sample.

    It may be lists of numbers or Values, an array, or a data frame. A flat list is one column.
    Rows are counted from 0. The result may share its memory with `data`.
    """
    if _is_ready(data, dtype):
        return data
    if not has_items(data):
        raise TypeError(
            f"{name} must be a list, array or data frame with a row for each sample, "
            f"not a {type(data).__name__}."
        )
    numbers = _as_numbers(_unmasked(list(data) if isinstance(data, Iterator) else data), name)
    if numbers.size == 0:
        raise ValueError(f"{name} is empty: it needs a row 0 with at least one number.")
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    with np.errstate(over="ignore"):
        table = np.require(numbers, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    if not np.isfinite(table).all():
        row, *place = np.argwhere(~np.isfinite(table))[0].tolist()
        number = numbers[(row, *place)]
        where = f"in column {place[0]}" if len(place) == 1 else f"at {place}"
        too_large = f"That is too large for {table.dtype}: rescale the data."
        advice = too_large if np.isfinite(number) else "Remove that row or fill the number in."
        raise ValueError(f"Row {row} of {name} has {number} {where}. {advice}")
    return table


def _is_ready(data: Any, dtype: DTypeLike) -> bool:
    """Whether `data` is such a table already. This short cut shows in a small `predict`."""
    is_alike = type(data) is np.ndarray and data.ndim > 1 and data.dtype == dtype
    return bool(is_alike and data.size and data.flags.carray and np.isfinite(data).all())


def _unmasked(data: Any) -> Any:
    """Put NaN in place of masked numbers, whose hidden values NumPy would otherwise use."""
    if hasattr(type(data), "filled"):
        return np.ma.filled(data.astype(float), np.nan)
    if isinstance(data, (list, tuple, deque)):
        kinds = set(map(type, data))
        is_deep = kinds <= {list, tuple} and any(map(has_items, next(iter(data), ())))
        if is_deep or any(hasattr(kind, "filled") for kind in kinds):
            return list(map(_unmasked, data))
    return data


def _as_numbers(data: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(data)
        if array.dtype.kind in "biuf":
            return array
    except (ValueError, UserWarning):  # ragged or masked: the slow way finds the row
        pass
    # A data frame iterates over its column names, and a list's numbers may have become text.
    return _row_by_row(array if hasattr(data, "__array__") else data, name)


def _row_by_row(data: Iterable[Any], name: str) -> NDArray[Any]:
    rows: list[NDArray[Any]] = []
    for index, row in enumerate(data):
        place = f"Row {index} of {name}"
        rows.append(_sample(row if has_items(row) else [row], place))
        if rows[-1].shape != rows[0].shape:
            raise ValueError(
                f"{place} has {_size(rows[-1])} number(s), but row 0 has {_size(rows[0])}. "
                "Give all the rows the same length."
            )
    return np.array(rows)


def _sample(items: Any, place: str) -> NDArray[Any]:
    parts = [_sample(x, place) if has_items(x) else _number(x, place) for x in items]
    try:
        return np.array(parts)
    except ValueError:
        raise ValueError(f"{place} has parts of different lengths. Pad them to one.") from None


def _size(sample: NDArray[Any]) -> str:
    return " by ".join(map(str, sample.shape))


def _number(item: Any, place: str) -> float:
    is_date = isinstance(item, (np.datetime64, np.timedelta64))  # these can pass for integers
    number = item if isinstance(item, Decimal) else as_number(data_of(_unmasked(item)))
    if number is None or is_date:
        raise ValueError(
            f"{place} has {item!r:.60}, which is not a number. "
            "Convert text and categories to numbers, and fill in what is missing."
        )
    return float(number)
