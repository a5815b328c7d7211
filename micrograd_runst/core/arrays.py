"""Go between single numbers or Values, and nested lists or NumPy arrays of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

from ..engine import Value
from .floats import Traced, as_number
from .ndarrays import object_array


def elementwise(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """The array of `function`'s results, with the arguments broadcast as NumPy does."""
    for x in arguments:
        if not (is_scalar(x) or getattr(x, "ndim", 0) > 0):
            raise TypeError(
                f"{function.__name__} takes Values, numbers or NumPy arrays of them, not a "
                f"{type(x).__name__}. For a list, write [{function.__name__}(x) for x in xs]."
            )
    import numpy as np

    together = np.broadcast(*arguments)
    return to_array([function(*items) for items in together], together.shape)


def to_array(items: list[Any], shape: tuple[int, ...]) -> Any:
    """An ordinary array if all the items are plain numbers, and otherwise one that we follow."""
    if any(isinstance(x, (Value, Traced)) for x in items):
        return object_array(items, shape)
    import numpy as np

    return np.array(items).reshape(shape)


def is_scalar(x: object) -> bool:
    return type(x) is float or isinstance(x, Value) or as_number(x) is not None


def flatten(nest: Any, what: str) -> list[Any]:
    """The numbers and Values in `nest`, in order. An error calls it `what`."""
    if is_scalar(nest):
        return [nest]
    if not hasattr(nest, "__len__") or isinstance(nest, (str, bytes, Mapping, Set)):
        raise TypeError(
            f"{what} must be a number or Value, or a list or array of them, "
            f"not a {type(nest).__name__}."
        )
    return [x for part in _parts(nest) for x in flatten(part, what)]


def lists_like(nest: Any, items: Iterable[Any]) -> Any:
    """The opposite of `flatten`: `items`, in lists that have the shape of `nest`."""
    items = iter(items)
    return next(items) if is_scalar(nest) else [lists_like(part, items) for part in _parts(nest)]


def array_like(nest: Any, items: Iterable[Any]) -> Any:
    """Like `lists_like`, but an array."""
    lists = lists_like(nest, items)
    if is_scalar(nest):
        return lists
    import numpy as np

    try:
        return np.array(lists)
    except ValueError:  # rows of different lengths
        return lists


def _parts(nest: Any) -> Iterable[Any]:
    return nest.tolist() if hasattr(nest, "tolist") else nest
