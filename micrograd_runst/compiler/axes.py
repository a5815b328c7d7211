"""For `vmap`: part the arguments into rows and what is shared, and stack the rows' results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.floats import Traced, as_number
from ..core.modes import recording
from ..core.ndarrays import object_array
from ..core.nodes import data_of
from ..engine import Value


class _Nest(NamedTuple):
    """A tuple, list or dict of arguments, some of which are mapped."""

    kind: type
    names: tuple[Any, ...]  # a dict's keys
    parts: tuple[Any, ...]


_MAPPED, _SHARED = "mapped", "shared"


class Split:
    """A call's arguments, as `in_axes` parts them. A list is rows; a tuple or a dict is not."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], in_axes: Any) -> None:
        self.mapped: list[Any] = []  # each with the axis to go along first
        self.shared: list[Any] = []
        self.form = self._add((args, kwargs), (in_axes, 0))
        if len(lengths := set(map(len, self.mapped))) != 1 or 0 in lengths:
            raise ValueError(
                f"vmap needs arguments with the same number of rows, at least one, but got "
                f"{sorted(lengths) or 'none'}. Give None in in_axes for an argument that is shared."
            )
        (self.count,) = lengths

    def row(self, i: int) -> Any:
        """The positional and the named arguments of one call."""
        return filled(self.form, (rows[i] for rows in self.mapped), iter(self.shared))

    def _add(self, argument: Any, axes: Any) -> Any:
        if axes is None:
            self.shared.append(argument)
            return _SHARED
        if isinstance(argument, (tuple, dict)) or isinstance(axes, (tuple, list, dict)):
            each = _axes_of_parts(argument, axes)
            names = tuple(argument) if isinstance(argument, dict) else ()
            return _Nest(type(argument), names, tuple(map(self._add, _parts(argument), each)))
        self.mapped.append(_rows_along(argument, axes))
        return _MAPPED


def filled(form: Any, row: Iterator[Any], shared: Iterator[Any]) -> Any:
    """The arguments that have a Split's `form`, with these in it."""
    if isinstance(form, _Nest):
        return _nest_of(form.kind, form.names, [filled(x, row, shared) for x in form.parts])
    return next(row if form is _MAPPED else shared)


def _axes_of_parts(argument: Any, axes: Any) -> Sequence[Any]:
    if not isinstance(axes, (tuple, list, dict)):
        return [axes] * len(argument)
    if isinstance(axes, dict):
        if isinstance(argument, dict) and axes.keys() == argument.keys():
            return [axes[name] for name in argument]
    elif len(axes) == len(_parts(argument)):
        return axes
    raise ValueError(
        f"in_axes has {axes!r} for {len(_parts(argument))} argument(s): give one for each."
    )


def _rows_along(argument: Any, axis: Any) -> Any:
    if axis == 0 and isinstance(argument, (list, range)):
        return argument
    if hasattr(axis, "__index__") and not isinstance(argument, (str, Value)):
        array = np.asanyarray(argument)
        if -array.ndim <= axis < array.ndim:
            return np.moveaxis(array, axis, 0)
    raise ValueError(
        f"vmap cannot go along axis {axis!r} of {argument!r:.40}. Rows come in a list or an array. "
        "Pass what they share by position, with None in in_axes, as in in_axes=(None, 0)."
    )


def stacked(results: list[Any]) -> Any:
    """The results of some rows as one result, with an array for each of their numbers or arrays."""
    return _zipped(_stack, results, _is_nest)


def _is_nest(result: Any) -> bool:
    return isinstance(result, (tuple, dict)) or (
        isinstance(result, list) and as_block(result) is None
    )


def as_block(nest: Any) -> np.ndarray | None:
    """An array, or a list as one if its rows have one length and hold only numbers and Values."""
    if not isinstance(nest, list):
        return np.asarray(nest) if isinstance(nest, np.ndarray) else None
    try:
        array = np.array(nest, dtype=object)
    except ValueError:
        return None
    return (
        array if all(isinstance(x, Value) or as_number(x) is not None for x in array.flat) else None
    )


def _stack(items: list[Any]) -> np.ndarray | None:
    if all(x is None for x in items):
        return None
    if {float, int, str, np.float64} >= (types := set(map(type, items))) and len(types) == 1:
        return np.array(items)
    arrays = (x if isinstance(x, np.ndarray) else np.asarray(x, dtype=object) for x in items)
    return _concatenated([x[None] for x in arrays])


def in_order(pieces: list[tuple[np.ndarray, Any]]) -> Any:
    """One stacked result from several, each of which comes with the positions of its rows."""
    if len(pieces) == 1:
        return pieces[0][1]
    order = np.concatenate([rows for rows, _ in pieces]).argsort()

    def join(arrays: list[Any]) -> np.ndarray | None:
        if all(x is None for x in arrays):
            return None
        pairs = zip(pieces, arrays)
        whole = [np.full(len(rows), None) if x is None else x for (rows, _), x in pairs]
        return _concatenated(whole)[order]

    return _zipped(join, [x for _, x in pieces], lambda x: isinstance(x, (tuple, list, dict)))


def _concatenated(arrays: list[np.ndarray]) -> np.ndarray:
    if len(shapes := {x.shape[1:] for x in arrays}) > 1:
        raise ValueError(f"vmap cannot stack results of different shapes: {sorted(shapes)[:2]}.")
    if (kinds := {x.dtype.kind for x in arrays}) <= set("fiub") or kinds == {"U"}:
        return np.concatenate(arrays)
    whole = np.concatenate(arrays, dtype=object)  # NumPy would turn numbers among text into text
    items = list(whole.flat if recording.get() else map(data_of, whole.flat))
    if all(isinstance(x, (float, int, np.generic)) and not isinstance(x, Traced) for x in items):
        return np.array(items).reshape(whole.shape)
    return object_array(items, whole.shape)


def _zipped(
    function: Callable[[list[Any]], Any], nests: list[Any], is_nest: Callable[[Any], bool]
) -> Any:
    """A nest like each of these, with `function` of what they all have in each place."""
    if not any(map(is_nest, nests)):
        return function(nests)
    first = nests[0]
    if any(_outline(nest) != _outline(first) for nest in nests):
        raise ValueError(
            "vmap cannot stack results of different forms. For every row, return a tuple of the "
            "same length, or a dict with the same keys."
        )
    names = tuple(first) if isinstance(first, dict) else ()
    places = names or range(len(first))
    parts = [_zipped(function, [nest[at] for nest in nests], is_nest) for at in places]
    return _nest_of(type(first), names, parts)


def _outline(nest: Any) -> object:
    return nest.keys() if isinstance(nest, dict) else isinstance(nest, (tuple, list)) and len(nest)


def _parts(nest: Any) -> list[Any]:
    if isinstance(nest, dict):
        return list(nest.values())
    return list(nest) if isinstance(nest, (tuple, list)) else []


def _nest_of(kind: type, names: Iterable[Any], parts: list[Any]) -> Any:
    make: Any = getattr(kind, "_make", kind)
    return dict(zip(names, parts)) if issubclass(kind, dict) else make(parts)
