"""Find a data frame's columns by name, and check that the rows of two frames line up."""

from __future__ import annotations

from collections import Counter, deque, namedtuple
from collections.abc import Iterator, ValuesView
from contextlib import contextmanager
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..nn import Sequential
from .evaluation import parts_of

Names = list[str] | None

_INDEX = ("Index",)  # the first field of a row from `frame.itertuples()`


class ColumnNames(NamedTuple):
    """The columns of X and of y that a model was fitted on, where those were frames."""

    inputs: Names = None
    outputs: Names = None


def column_names(model: Any) -> ColumnNames:
    if isinstance(model, Sequential) and len(model) and not hasattr(model, "_column_names"):
        return ColumnNames(column_names(model[0]).inputs)
    return ColumnNames(*getattr(model, "_column_names", ()))


def names_for(model: Any, X: Any) -> ColumnNames:
    """The column names that the model was fitted on.

    A model that only wraps a fitted one has no names, because we cannot tell which columns it hands
    on. If `X` has that part's columns in another order, it is refused.
    """
    names = column_names(model)
    if names.inputs is None and (given := columns_of(X)):
        for fitted in (column_names(part).inputs for part in parts_of(model)):
            if fitted and fitted != given and sorted(fitted) == sorted(given):
                raise ValueError(
                    f"A part of this model was fitted on the columns {fitted!r:.300}, and X has "
                    "them in another order. Put them in that order, or pass frame.to_numpy() to "
                    "take columns by position."
                )
    return names


def remember_columns(model: Any, names: ColumnNames) -> None:
    if names == column_names(model):
        return
    if not hasattr(model, "__dict__"):
        raise TypeError(
            "A model with __slots__ cannot remember the names of a frame's columns. Derive it from "
            "nn.Module, or pass frame.to_numpy()."
        )
    vars(model)["_column_names"] = tuple(names)  # a plain tuple, so that no pickle names ours


@contextmanager
def remembering(model: Any, names: ColumnNames) -> Iterator[None]:
    """Store the column names in the model, and take them back if the block raises."""
    before = column_names(model)
    remember_columns(model, names)
    try:
        yield
    except BaseException:
        remember_columns(model, before)
        raise


def columns_of(data: Any) -> Names:
    """The names of a frame's columns, or the labels in a list of Series or of named tuples."""
    labels = None
    if hasattr(type(data), "columns"):
        labels = data.column_names if hasattr(type(data), "column_names") else data.columns  # Arrow
    elif isinstance(data, (list, tuple)) and data and (labels := _labels(data[0])) is not None:
        for number, row in enumerate(data):
            if _labels(row) != labels:
                raise ValueError(
                    f"Row {number} has other labels than row 0, or another order. "
                    "Make one frame of the rows: pandas.DataFrame(rows)."
                )
    return None if labels is None else list(map(str, labels))


def _labels(row: Any) -> list[Any] | None:
    index = _index(row)
    labels = getattr(row, "_fields", None) if index is None else index
    return None if labels is None else list(labels)


def as_rows(data: Any) -> Any:
    """`data` in a form that can be read twice, and without the index that `itertuples` adds."""
    if isinstance(data, (Iterator, ValuesView, deque)):
        data = list(data)
    if isinstance(data, (list, tuple)) and data and getattr(data[0], "_fields", ())[:1] == _INDEX:
        names = (columns_of(data) or [])[1:]
        row = namedtuple("row", names, rename=True)  # type: ignore[misc]
        return [row._make(fields) for _, *fields in data]
    return data


def are_placeholders(names: Names) -> bool:
    """Whether a named tuple has lost a name that is no identifier, and has `_1` in its place."""
    return any(name == f"_{position}" for position, name in enumerate(names or ()))


def in_order(table: NDArray[Any], given: Names, wanted: Names, name: str) -> NDArray[Any]:
    """Reorder the columns of `table`, whose names are `given`, into the order `wanted`."""
    if given is None or wanted is None or given == wanted:
        return table
    if are_placeholders(given):
        raise ValueError(
            f"The rows of {name} have the fields {given!r:.300}, as itertuples drops a name that "
            f"is no Python identifier. The model was fitted on {wanted!r:.300}. Pass the frame "
            "itself, or frame.to_numpy() to take columns by position."
        )
    missing, unknown = Counter(wanted) - Counter(given), Counter(given) - Counter(wanted)
    faults = [f"lacks the column {column!r}" for column in missing][:5]
    faults += [f"has a further column {column!r}" for column in unknown][:5]
    position = {column: i for i, column in enumerate(given)}
    if not faults and len(position) < len(given):
        faults = [f"has several columns {Counter(given).most_common(1)[0][0]!r}, in another order"]
    if faults:
        raise ValueError(
            f"{name} {' and '.join(faults)}. The model was fitted on {wanted!r:.300}. Give it "
            "those, or pass frame.to_numpy() to take columns by position."
        )
    return table.take([position[column] for column in wanted], axis=1)


def check_rows_match(**tables: Any) -> None:
    """Refuse frames that have the same row labels in different orders."""
    labelled = [(name, index) for name, x in tables.items() if (index := _index(x)) is not None]
    for name, index in labelled[1:]:
        first, firsts = labelled[0]
        if not index.equals(firsts) and Counter(index) == Counter(firsts):
            raise ValueError(
                f"{first} and {name} have the same row labels in different orders. To pair rows "
                f"by label pass {name}.loc[{first}.index], and to pair them by position pass "
                f"{name}.to_numpy()."
            )


def _index(data: Any) -> Any:
    index = getattr(data, "index", None)
    return index if hasattr(index, "equals") else None
