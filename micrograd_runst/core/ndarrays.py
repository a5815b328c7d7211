"""The door through which NumPy code reaches our operations. NumPy loads only once it is used.

    np.sum(np.maximum(v, 0) ** 2)    # with Values in `v`, this is mg.sum, mg.maximum and **

NumPy hands a call over to any argument that has `__array_ufunc__` (for functions of each element:
see `ufuncs.py`) or `__array_function__` (for the rest: see `array_functions.py`). Values have
both, and so do the arrays that `object_array` makes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from math import prod
from typing import Any

from ..engine import Value

_WITHOUT_HOOKS = re.compile(
    r"which has no callable|ufunc '\w+' not supported|no attribute '(arctan2|hypot|fmod)'"
)
_FROM_PANDAS = re.compile(r"(?s)(Could not|Cannot) convert .*Value.* to numeric")


class NotFollowedError(TypeError):
    """NumPy was asked for something that cannot be differentiated or compiled."""


def object_array(items: Iterable[Any], shape: tuple[int, ...], *, mask: bool = False) -> Any:
    """An array of Values, traced numbers or plain ones. A `mask` stands for an array of bools."""
    import numpy as np

    kind = _module("ufuncs").Mask if mask else _module("ufuncs").ObjectArray
    return np.fromiter(items, object, prod(shape)).reshape(shape).view(kind)


def ufunc_hook(self: object, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    return _module("ufuncs").follow(ufunc, method, inputs, options)


def function_hook(self: object, func: Any, types: object, args: Any, kwargs: Any) -> Any:
    return _module("array_functions").follow(func, args, kwargs)


def explaining_mixed_arrays(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call `f`. An array from `np.array([x, 1.0])` has no hooks, and NumPy does not say so."""
    try:
        return f(*args, **kwargs)
    except (TypeError, AttributeError) as error:
        if _FROM_PANDAS.search(str(error)):
            raise NotFollowedError(
                "This pandas method wants plain numbers. Use NumPy's on the column's Values, as "
                "in np.mean(np.stack(list(column)))."
            ) from error
        if isinstance(error, NotFollowedError) or not _WITHOUT_HOOKS.search(str(error)):
            raise
        raise NotFollowedError(
            f"NumPy says: {error}. An array of Values from np.array or np.asarray is followed only "
            "in part. Build it with np.stack([x, 1.0]), or write np.asanyarray."
        ) from error


@cache
def _module(name: str) -> Any:
    return import_module(f".{name}", __package__)


for _name, _hook in {"__array_ufunc__": ufunc_hook, "__array_function__": function_hook}.items():
    setattr(Value, _name, _hook)
