"""The hooks through which NumPy code reaches our operations. NumPy loads only once it is used.

    np.sum(np.maximum(v, 0) ** 2)    # with Values in `v`, this is mg.sum, mg.maximum and **

NumPy hands a call over to any argument that has `__array_ufunc__` (for functions of each element:
see `ufuncs.py`) or `__array_function__` (for the rest: see `array_functions.py`). Values have
both, and so do the arrays that `object_array` makes. To *follow* a call is to do it with our
operations, so that it has slopes and compiles.
"""

from __future__ import annotations

import linecache
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from math import prod
from traceback import walk_tb
from types import FrameType
from typing import Any

from ..engine import Value
from .floats import Traced

LARGEST_ARRAY = 250_000

_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "pandas": "pandas", "sklearn": "scikit-learn"}
_PACKAGE = __name__.partition(".")[0]
# How those libraries say that they were given an array of objects.
_NOT_NUMBERS = re.compile(
    r"(?s)which has no callable|ufunc '\w+' not supported|no attribute '(arctan2|hypot|fmod)'"
    r"|dtype\('O'\)|numpy\.object_|object arrays are not|(Could not|Cannot) convert .*to numeric"
    r"|must have a numeric dtype"
)


class NotFollowedError(TypeError):
    """A library was asked for something that cannot be differentiated or compiled."""

    call = "a function that needs plain numbers"  # what was asked for, if that is known


def not_followed(call: str, advice: str = "") -> NotFollowedError:
    """The error for a `call` that is not listed, with `advice` on a way round."""
    advice = advice or (
        "Write it with operators and simpler functions, or declare it with mg.define_op(name, "
        "value, slopes). If no gradient should flow through it, give it the plain numbers: "
        "[x.data for x in xs]."
    )
    error = NotFollowedError(f"{call} cannot be differentiated or compiled. {advice}")
    error.call = call.rstrip(",")
    return error


def check_size(count: int, *, is_traced: bool) -> None:
    """Speak up at once about an array whose numbers would each be a Python object."""
    if count > LARGEST_ARRAY:
        message = (
            f"An array of {count:,} numbers is too large for an engine that makes an object for "
            "each. Write the function for one row, and use mg.vmap(f, in_axes=(None, 0))(w, rows), "
            "or mg.vmap(mg.grad(f), in_axes=(None, 0))(w, rows).mean(axis=0) for a gradient."
        )
        if is_traced:
            raise NotFollowedError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=_depth_in_libraries())


def _check_sizes(ours: Any, operands: Iterable[Any]) -> None:
    """`ours` is the operand that NumPy consulted: a Value, a traced number or an array of them."""
    for operand in operands:
        if hasattr(type(operand), "size") and operand.size > LARGEST_ARRAY:
            first = ours.item(0) if getattr(ours, "ndim", 0) else ours
            number = first.data if isinstance(first, Value) else first
            return check_size(operand.size, is_traced=isinstance(number, Traced))


def object_array(items: Iterable[Any], shape: tuple[int, ...], *, mask: bool = False) -> Any:
    """An array of Values, traced numbers or plain ones. A `mask` stands for an array of bools."""
    import numpy as np

    kinds = _module("object_arrays")
    array = np.fromiter(items, object, prod(shape)).reshape(shape)
    return array.view(kinds.Mask if mask else kinds.ObjectArray)


def ufunc_hook(self: object, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    _check_sizes(self, inputs)
    return _module("ufuncs").follow(ufunc, method, inputs, options)


def function_hook(self: object, func: Any, types: object, args: Any, kwargs: Any) -> Any:
    _check_sizes(self, args)
    return _module("array_functions").follow(func, args, kwargs)


def call_with_hooks(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call `f` on Values. If a library fails on them, say which call that was, and what to do."""
    if special := sys.modules.get("scipy.special"):
        _module("scipy_hooks").add_hooks(special)
    try:
        return f(*args, **kwargs)
    except (TypeError, AttributeError, ValueError) as error:
        if explained := explanation(error):
            raise explained from error
        raise


def explanation(error: Exception) -> NotFollowedError | None:
    """A better error, if this one comes from a library that met Values and did not consult us."""
    is_refusal = isinstance(error, NotFollowedError)
    if not (is_refusal or _NOT_NUMBERS.search(str(error))):
        return None
    line, called = _users_call(error)
    library = "numpy" if called is None else _package_of(called)
    if library == _PACKAGE or (library == "numpy" and is_refusal):
        return None  # we were consulted, and the error already says so
    name = f"{_LIBRARIES[library]}'s {called.f_code.co_name}" if called else "this function"
    where = f"In `{line}`, {name}" if line else name[0].upper() + name[1:]
    if library == "numpy":
        advice = (
            f"An ordinary array of Values, from np.array or np.asarray, is followed only in part, "
            f"and NumPy says: {str(error).rstrip('.')}. Build the array with np.stack([x, 1.0]) or "
            "np.block([[x, 1], [1, y]]), or write np.asanyarray for np.asarray."
        )
    elif library == "pandas":
        advice = "Use NumPy's on the column's Values, as in np.mean(np.stack(list(column)))."
    else:
        advice = (
            "It works only on plain numbers. Write out its formula with NumPy's functions and "
            "scipy.special's gammaln, xlogy or logsumexp, or declare it with mg.define_op."
        )
    explained = NotFollowedError(f"{where} cannot be differentiated or compiled. {advice}")
    explained.call = name
    return explained


def _users_call(error: Exception) -> tuple[str, FrameType | None]:
    """The user's last line before the error, and the frame that it called, unless that was C."""
    line, called = "", None
    for frame, number in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if _package_of(frame) not in (*_LIBRARIES, _PACKAGE):
            line, called = linecache.getline(frame.f_code.co_filename, number).strip(), None
        elif frame.f_code is call_with_hooks.__code__ or module.startswith(f"{_PACKAGE}.compiler"):
            continue
        elif called is None:
            called = frame
    return line, called


def _depth_in_libraries() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and _package_of(frame) in (*_LIBRARIES, _PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return depth


def _package_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


@cache
def _module(name: str) -> Any:
    return import_module(f".{name}", __package__)


for _name, _hook in {"__array_ufunc__": ufunc_hook, "__array_function__": function_hook}.items():
    setattr(Value, _name, _hook)
