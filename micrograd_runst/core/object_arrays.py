"""Arrays whose elements are Values or traced numbers, and the tools for working on them.

To NumPy they are arrays of objects. Each *stands for* an ordinary array: of floats if it holds a
Value, and otherwise of the type that its traced numbers stand for, which may be int or bool.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .. import branches
from ..engine import Value
from .floats import Traced, as_number
from .ndarrays import NotFollowedError, function_hook, not_followed, object_array, ufunc_hook

Function = Callable[..., Any]

# NumPy's code for these methods only moves elements about, or calls a ufunc, which comes to us.
NUMPYS_METHODS = """all any conj conjugate copy cumprod cumsum diagonal flatten item max min
    prod ptp ravel reshape squeeze sum swapaxes tolist transpose view""".split()
# Its code for these would go round the hooks, so each calls the function of the same name.
METHODS_AS_FUNCTIONS = """argmax argmin argpartition argsort choose dot mean nonzero put repeat
    round searchsorted std take trace var""".split()


class ObjectArray(np.ndarray[Any, Any]):
    """An array of Values or traced numbers, for which NumPy hands its work over to us."""

    __array_ufunc__ = ufunc_hook
    __array_function__ = function_hook

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def clip(self, min: Any = None, max: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        return np.clip(self, min, max, **kwargs)

    def fill(self, value: Any) -> None:
        self[...] = value

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:  # type: ignore[override]
        from .rehearsal import Rehearsal  # which is built on this module

        if np.dtype(dtype) == object:
            return self.copy() if copy else self
        rehearsal = Rehearsal("astype", np.ndarray.astype, (self, dtype), {}, dtype)
        is_copied = copy or dtype_of(self) != dtype
        return rehearsal.finish(lambda: self.copy() if is_copied else self)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not int:
            if isinstance(key, Mask):
                raise NotFollowedError(
                    "The length of array[mask] depends on numbers that are not known while "
                    "compiling. Keep the length fixed, with np.where(mask, array, 0)."
                )
            if isinstance(key, Traced):
                return ours(branches.take(self, key))
            if isinstance(key, ObjectArray):
                return ours(np.array([self[i] for i in key], object))
        return super().__getitem__(key)

    def __setitem__(self, key: Any, new: Any) -> None:
        if isinstance(key, Mask) and key.shape == self.shape and not np.ndim(new):
            key, new = ..., each(branches.where, key, new, self)
        if self.size and isinstance(first := self.item(0), np.generic):
            # As in NumPy, what is written takes the array's type: 1.5 becomes 1 among ints.
            kind = np.float64 if isinstance(first, float) else dtype_of(self).type
            new = cast(new, kind) if _is_element(new) else cast_all(new, kind)
        super().__setitem__(key, new)


class Mask(ObjectArray):
    """Stands for an array of bools, some of which are traced."""


def _as_method(function: Function) -> Function:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _refusal(name: str) -> Function:
    def method(self: ObjectArray, *args: Any, **kwargs: Any) -> NoReturn:
        raise not_followed(f"The array method {name}")

    return method


for _name in METHODS_AS_FUNCTIONS:
    setattr(ObjectArray, _name, _as_method(getattr(np, _name)))
for _name, _member in vars(np.ndarray).items():
    if callable(_member) and _name[0] != "_" and _name not in (*vars(ObjectArray), *NUMPYS_METHODS):
        setattr(ObjectArray, _name, _refusal(_name))


def plain(x: Any) -> Any:
    """`x` as an array that NumPy will not hand back to us."""
    if type(x) is not np.ndarray and np.ma.is_masked(x):
        raise NotFollowedError("Values cannot be masked. Use np.where(mask, 0, array) instead.")
    return np.asarray(x)


def ours(result: Any) -> Any:
    """What NumPy returned, with each array of objects made an `ObjectArray` or a `Mask`."""
    if isinstance(result, (list, tuple)):
        return type(result)(map(ours, result))
    if type(result) is not np.ndarray or result.dtype != object:
        return result
    if not result.ndim:
        return result[()]
    is_mask = result.size and isinstance(result.item(0), np.bool_) and dtype_of(result).kind == "b"
    return result.view(Mask if is_mask else ObjectArray)


def as_array(x: Any) -> Any:
    """`x` as an `ObjectArray`, even if it is a list or a single number."""
    return x if isinstance(x, ObjectArray) else plain(x).astype(object).view(ObjectArray)


def _is_element(x: Any) -> bool:
    return isinstance(x, (Value, Traced, float, int))


def one_of_each_type(items: list[Any]) -> Iterable[Any]:
    return dict(zip(map(type, items), items)).values()


def dtype_of(array: Any) -> Any:
    """The dtype that an array of objects stands for."""
    if isinstance(array, Mask):
        return np.dtype(bool)
    kinds = [
        float if isinstance(x, Value) else x.__class__
        for x in one_of_each_type(array.ravel().tolist())
        if isinstance(x, (Value, Traced, float, np.generic))  # NumPy pads any array with a plain 0
    ]
    return np.result_type(*kinds or [float])


def cast(x: Any, kind: type) -> Any:
    """One element as a number of type `kind`. A Value already stands for any kind of float."""
    if isinstance(x, Value):
        return x if issubclass(kind, (float, np.floating)) else cast(x.data, kind)
    if x.__class__ is kind or as_number(x) is None:
        return x
    if not isinstance(x, Traced):
        return kind(x)
    number: Any = x
    if kind in (bool, np.bool_):
        number = number if isinstance(number, (bool, np.bool_)) else number != 0
    elif issubclass(kind, (int, np.integer)) and isinstance(number, (float, np.floating)):
        number = math.trunc(x)  # type: ignore[arg-type]
    elif issubclass(kind, (float, np.floating)):
        number = number.as_float()
    return number.of_kind(kind)


def cast_all(array: Any, kind: type) -> Any:
    """An array of objects with each element cast. It is the same array if none needs that."""
    array = plain(array).astype(object, copy=False)
    items = array.ravel().tolist()
    if all(x.__class__ is kind for x in one_of_each_type(items)):
        return array
    return plain(object_array([cast(x, kind) for x in items], array.shape))


def each(function: Function, *arrays: Any) -> Any:
    """`function` of each element, with the arrays broadcast."""
    with np.errstate(all="ignore"):  # our operations give their own warnings
        return ours(np.frompyfunc(function, len(arrays), 1)(*map(plain, arrays)))


def fold(function: Function, array: Any, axis: Any, keepdims: bool = False) -> Any:
    """`function` of each list of elements along `axis`, which may be several axes, or None."""
    array = plain(array)
    axes = range(array.ndim) if axis is None or not array.ndim else np.atleast_1d(axis).tolist()
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    kept = array.ndim - len(axes)
    shape = moved.shape[:kept]
    rows = moved.reshape(math.prod(shape), math.prod(moved.shape[kept:])).tolist()
    results = plain(object_array(map(function, rows), shape))
    return ours(np.expand_dims(results, tuple(axes)) if keepdims else results)


def store(result: Any, out: Any, name: str) -> Any:
    """Write `result` into the array `out`, as NumPy's keyword `out` does."""
    if out.dtype != object and np.asarray(result).dtype == object:
        raise _cannot_hold(name)
    out[...] = result
    return out


def write_in_place(name: str, write: Function, target: Any) -> None:
    """Let NumPy's own code `write` into `target`, which must stand for an array of floats."""
    if target.dtype != object:
        raise _cannot_hold(name)
    if dtype_of(target).kind != "f":
        raise not_followed(f"{name} into an array of {dtype_of(target)}", "Use an array of floats.")
    write(plain(target))
    plain(target)[...] = cast_all(target, np.float64)


def _cannot_hold(name: str) -> NotFollowedError:
    return NotFollowedError(
        f"{name} cannot store its result in an array of plain numbers. Write a = a + b "
        "for a += b, or make the array with np.zeros_like(argument)."
    )
