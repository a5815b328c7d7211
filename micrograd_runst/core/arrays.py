"""Go between single numbers or Values, and NumPy arrays of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    """An array of `items`: an ordinary one of plain numbers, or else an `ObjectArray`."""
    if any(isinstance(x, (Value, Traced)) for x in items):
        return object_array(items, shape)
    import numpy as np

    return np.array(items).reshape(shape)


def is_scalar(x: object) -> bool:
    """Whether `x` is one Value or one number, which may be traced."""
    if type(x) is float or isinstance(x, Value):
        return True
    return type(x) is not list and as_number(x) is not None
