"""Numbers in lists, tuples, dicts and arrays, nested freely: take them out, and put others back."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Set
from itertools import islice
from math import prod
from typing import Any, NamedTuple

from ..engine import Value
from .arrays import is_scalar, to_array

DEEPEST = 64


def flatten(nest: Any, what: str, depth: int = 0) -> list[Any]:
    """The numbers and Values in `nest`, in order. An error calls it `what`."""
    if is_scalar(nest):
        return [nest]
    if not hasattr(nest, "__len__") or isinstance(nest, (str, bytes, Set)):
        raise TypeError(
            f"{what} must be a number or Value, or a list, tuple, dict or array of them, "
            f"not a {type(nest).__name__}."
        )
    if depth == DEEPEST:
        raise ValueError(f"{what} is nested more than {DEEPEST} deep. Does it contain itself?")
    parts = _parts(nest)
    if set(map(type, parts)) <= {float, Value}:
        return list(parts)
    return [x for part in parts for x in flatten(part, what, depth + 1)]


def is_nest(thing: Any) -> bool:
    """Whether it is a list, tuple, dict or array that is no more than its items."""
    kind = type(thing)
    if kind in (list, tuple, dict) or getattr(kind, "is_plain_list", False):
        return True
    if issubclass(kind, tuple):
        return hasattr(kind, "_make") and not kind.__dictoffset__
    return (
        hasattr(kind, "__array_interface__") and hasattr(kind, "__len__") and hasattr(kind, "flat")
    )


def children(nest: Any) -> Any:
    return nest.values() if type(nest) is dict else getattr(nest, "flat", nest)


def leaves(thing: Any) -> Iterator[Any]:
    """Like `flatten`, but whatever is not a nest is a leaf, even if it is no number."""
    if not is_nest(thing):
        yield thing
        return
    for child in children(thing):
        if isinstance(child, (float, int, Value)):
            yield child
        else:
            yield from leaves(child)


def refill(nest: Any, items: Iterator[Any], in_arrays: list[Any] | None = None) -> Any:
    """The opposite of `flatten`: the containers of `nest`, holding `items`.

    Those that go where NumPy's floats were are added to `in_arrays`.
    """
    if is_scalar(nest):
        item = next(items)
        if in_arrays is not None and hasattr(nest, "dtype"):
            in_arrays.append(item)
        return item
    if not _is_array(nest):
        return like(nest, [refill(part, items, in_arrays) for part in _parts(nest)])
    elements = list(islice(items, prod(nest.shape)))
    if in_arrays is not None:
        in_arrays += elements
    array = to_array(elements, tuple(nest.shape))
    return type(nest)(array, *nest.axes) if hasattr(nest, "iloc") else array  # pandas keeps labels


def like(container: Any, parts: list[Any]) -> Any:
    """The same kind of container, with other parts."""
    if isinstance(container, Mapping):
        twin: Any = copy.copy(container) if isinstance(container, dict) else {}
        for key, part in zip(container, parts):
            twin[key] = part
        return twin
    return getattr(container, "_make", tuple)(parts) if isinstance(container, tuple) else parts


def map_scalars(function: Callable[[Any], Any], thing: Any) -> Any:
    """`thing` with `function` applied to its numbers and Values. All else is left as it is."""
    if is_scalar(thing):
        return function(thing)
    if isinstance(thing, (list, tuple, dict)):
        return like(thing, [map_scalars(function, part) for part in _parts(thing)])
    if getattr(thing, "dtype", None) == "object" and all(map(is_scalar, parts := _parts(thing))):
        return refill(thing, map(function, parts))
    return thing


class Block(NamedTuple):
    """A number, an array or a rectangular list: where it lies among the flattened numbers."""

    span: range
    shape: tuple[int, ...]


def outline(nest: Any, start: int = 0, *, keep_tuples: bool = False) -> tuple[Any, int]:
    """`nest` with a Block for each rectangular part, and the position after its last number."""
    if is_scalar(nest):
        return Block(range(start, start + 1), ()), start + 1
    if _is_array(nest) or (type(nest) is list and all(map(is_scalar, nest))):
        shape = (len(nest),) if type(nest) is list else tuple(nest.shape)
        return Block(range(start, stop := start + prod(shape)), shape), stop
    parts, stop = [], start
    for part in _parts(nest):
        part, stop = outline(part, stop, keep_tuples=keep_tuples)
        parts.append(part)
    shapes = {part.shape if isinstance(part, Block) else None for part in parts} or {()}
    has_names = isinstance(nest, Mapping) or hasattr(nest, "_fields")
    if has_names or (keep_tuples and isinstance(nest, tuple)) or len(shapes) > 1 or None in shapes:
        return like(nest, parts), stop
    return Block(range(start, stop), (len(parts), *(shapes.pop() or ()))), stop


def map_blocks(function: Callable[[Block], Any], outlined: Any) -> Any:
    if isinstance(outlined, Block):
        return function(outlined)
    return like(outlined, [map_blocks(function, part) for part in _parts(outlined)])


def _is_array(nest: Any) -> bool:
    return hasattr(nest, "shape") and hasattr(nest, "__array__")


def _parts(nest: Any) -> Any:
    if not _is_array(nest):
        return nest.values() if isinstance(nest, Mapping) else nest
    import numpy as np

    if isinstance(nest, np.matrix) or np.ma.is_masked(nest):
        raise TypeError(
            f"A {type(nest).__name__} has arithmetic of its own, which derivatives cannot follow. "
            "Pass an ordinary array: np.asarray(matrix), or masked.compressed()."
        )
    return np.asarray(nest).ravel().tolist()
