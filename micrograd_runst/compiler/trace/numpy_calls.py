"""Call one of NumPy's functions, or a method of an array, on arguments that may hold Symbols.

NumPy hands a call on our arrays of objects over to `core/`, which knows the mathematics. What is
left to do here is to give it such arrays, and to see what it writes to.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.array_functions import follow, is_followed
from ...core.libraries import library_of
from ...core.ndarrays import object_array
from ...core.nests import leaves
from ...core.object_arrays import Mask, ObjectArray, dtype_of
from ...engine import Value
from .choices import owner_of
from .frames import Frame
from .hints import SYMBOLIC_ARRAYS
from .kinds import TRUTHS, UNCERTAIN, is_whole
from .merging import is_number
from .reads import new
from .recording import current
from .stores import changed_for_good
from .symbol import Symbol, kind_of

# These change the array that they belong to, or that they are given first.
_WRITERS = frozenset(
    """__setitem__ at copyto fill fill_diagonal partition place put put_along_axis putmask
    sort""".split()
)
# These methods reach outside the program, or see an array's memory.
_REFUSED = frozenset("byteswap dump dumps getfield resize setfield setflags tobytes tofile".split())
_FLATTENERS = ("flatten", "ravel", "reshape")
_CONVERTERS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)
_TAKE_SHAPES = (np.zeros, np.ones, np.empty, np.full, np.eye, np.arange, np.ndindex)


def call_numpy(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    graph, name = current(), str(getattr(function, "__name__", ""))
    owner = getattr(function, "__self__", None)
    is_method = isinstance(owner, np.ndarray)
    graph.check_array_work()
    if is_method and (name in _REFUSED or (name == "view" and owner.dtype == object)):  # type: ignore[union-attr]
        graph.refuse(f"it uses an array's `{name}`. Do that outside")
    if name in _FLATTENERS and any(_is_as_stored(x) for x in (*args, kwargs.get("order"))):
        graph.refuse(f'it calls `{name}` in the order of memory. Ask for order="C" or order="F"')
    if function in _CONVERTERS:
        result = _as_array(function, *args, **kwargs)
    else:
        if name in _WRITERS and (is_method or name not in ("sort", "partition")):
            changed_for_good(owner if is_method else args[0])
        outs = args[function.nin :] if isinstance(function, np.ufunc) else ()
        for out in *outs, *_outs(kwargs.get("out")):
            changed_for_good(out)
        if function not in _TAKE_SHAPES and function is not np.block:
            args = (*map(_followed, args[:3]), *args[3:])
        result = _call(function, args, kwargs)
        is_out = isinstance(result, np.ndarray) and any(result is x for x in args[1 - is_method :])
        if is_out and not outs and "out" not in kwargs:
            graph.refuse("it gives NumPy an array to write to by position. Write `out=`")
    given = (owner, *args, *kwargs.values(), *_outs(kwargs.get("out")))
    return _as_numpy_gives_it(result, given, is_python_number=name in ("item", "tolist"))


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if function is np.full:
        return _full(*args, **kwargs)
    if library_of(function) == "scipy" and is_followed(function) and _has_traced(leaves(args)):
        return follow(function, args, kwargs)  # SciPy would not hand it over
    return function(*args, **kwargs)


def _is_as_stored(order: Any) -> bool:
    return type(order) is str and order.upper() in ("A", "K")


def _outs(out: Any) -> tuple[Any, ...]:
    return out if type(out) is tuple else () if out is None else (out,)


def _followed(thing: Any) -> Any:
    """NumPy would make a list of Symbols into an array that has none of our hooks."""
    if type(thing) is np.ndarray and thing.dtype == object and _has_traced(thing.flat):
        return thing.view(ObjectArray)
    if isinstance(thing, Frame):
        return thing.values
    has_masks = isinstance(thing, (list, tuple)) and any(isinstance(x, Mask) for x in thing)
    if has_masks and len({np.shape(x) for x in thing}) == 1:
        return _as_array(np.array, thing)  # or NumPy would add their items with `or`
    is_listed = isinstance(thing, (list, tuple)) and not any(
        isinstance(x, np.ndarray) for x in thing
    )
    if is_listed and type(thing) is not tuple and _has_traced(items := list(leaves(thing))):
        is_flat = all(is_number(x) or isinstance(x, Value) for x in items)
        return _as_array(np.array, thing) if is_flat and _is_rectangle(thing) else thing
    return thing


def _is_rectangle(nest: Any) -> bool:
    rows = [row for row in nest if isinstance(row, (list, tuple, np.ndarray))]
    return not rows or (
        len(rows) == len(nest) and len({*map(len, rows)}) == 1 and all(map(_is_rectangle, rows))
    )


def _has_traced(items: Any) -> bool:
    return any(isinstance(x, (Symbol, Value)) for x in items)


def _as_array(function: Callable[..., Any], items: Any, dtype: Any = None, **options: Any) -> Any:
    """An array of floats cannot hold Symbols."""
    items = items.values if isinstance(items, Frame) else items
    if isinstance(items, np.ndarray) and items.dtype != object:
        return function(items, dtype, **options)
    found = np.array(items, dtype=object, **options)
    if not all(is_number(x) or isinstance(x, Value) for x in found.flat) or not (
        _has_traced(found.flat) or isinstance(items, ObjectArray)
    ):
        return function(items, dtype, **options)
    has_values = any(isinstance(x, Value) for x in found.flat)
    kinds = {x.__class__ for x in found.flat}
    own = np.dtype(object) if has_values else np.result_type(*kinds or [dtype_of(found)])
    wanted = own if dtype is None else np.dtype(dtype)
    stored = items.view(np.ndarray) if isinstance(items, ObjectArray) and wanted == own else None
    if stored is not None and function(stored, **options) is stored:  # NumPy makes no copy
        return items
    if own.kind == "O" and wanted.kind != "O":
        return function(items, dtype, **options)  # which raises, as a Value is no float
    array = object_array(list(found.flat), found.shape, mask=own.kind == "b")
    if wanted != own and wanted.kind != "O":
        return array.astype(wanted)
    if own.kind == "O":
        return array
    array, kinds = _with_kind(array, own.type), set(map(kind_of, found.flat))
    if dtype is None and own.kind == "f" and all(x in UNCERTAIN or is_whole(x) for x in kinds):
        current().uncertain_arrays[id(owner_of(array))] = array
    return array


def _with_kind(array: np.ndarray, kind: type) -> np.ndarray:
    items = [x.of_kind(kind) if isinstance(x, Symbol) else kind(x) for x in array.flat]
    return object_array(items, array.shape, mask=kind in TRUTHS)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not _has_traced(leaves(fill_value)):
        return np.full(shape, fill_value, dtype)
    items = np.asarray(_as_array(np.array, [fill_value], dtype))[0, ...]
    return _followed(np.broadcast_to(items, shape).copy())


def _as_numpy_gives_it(result: Any, given: tuple[Any, ...], is_python_number: bool) -> Any:
    graph = current()
    if isinstance(result, Symbol):
        if is_python_number:
            return result.item()
        kind = {float: np.float64, int: np.int64, bool: np.bool_}.get(result.kind)
        return result.of_kind(kind) if kind else result
    if is_python_number and isinstance(result, list):
        return new(_python_numbers(result))
    if not isinstance(result, np.ndarray) or any(owner_of(result) is owner_of(x) for x in given):
        return result
    if result.dtype == float and result.flags.writeable:  # the code may go on to fill it in
        graph.has_blank_arrays = True
        if SYMBOLIC_ARRAYS in graph.hints.precautions:
            result = object_array(result.flat, result.shape)
    new(owner_of(result))
    return _followed(result)


def _python_numbers(items: list[Any]) -> list[Any]:
    return [
        _python_numbers(x) if isinstance(x, list) else x.item() if hasattr(x, "item") else x
        for x in items
    ]
