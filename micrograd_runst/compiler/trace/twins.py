"""Twins of built-in functions that insist on real numbers. On those, each calls the original."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from functools import partial, reduce
from operator import sub
from typing import Any

import numpy as np

from ... import ops
from ...core import floats
from ...core.modes import setting, warning_is_on
from ...core.ndarrays import object_array
from ...core.nodes import data_of
from ...engine import Value
from .accesses import dtype_of, new
from .kinds import IntOrFloat, is_whole
from .merging import merge_now, original
from .recording import being_traced
from .structure import leaves
from .symbol import Symbol

SHORTEST_FOLD = 4

TWINS: dict[int, Callable[..., Any]] = {}  # by the id of the original


def _twin_of(function: Callable[..., Any], traced: Callable[..., Any]) -> None:
    def twin(*args: Any, **kwargs: Any) -> Any:
        is_traced = any(isinstance(x, Symbol) for x in args)
        return (traced if is_traced else function)(*args, **kwargs)

    TWINS[id(function)] = twin


def _extreme(sign: int, *args: Any, key: Any = None, **default: Any) -> Any:
    """`max` if the sign is 1, and `min` if it is -1. The first of equals wins, as in Python."""
    items = list(args[0] if len(args) == 1 else args)
    if not items:
        return (max if sign > 0 else min)(items, **default)
    are_floats = all(isinstance(x, Symbol) and not x.may_be_whole for x in items)
    if key is None and are_floats and len(items) >= SHORTEST_FOLD:
        # Python passes over a NaN, unless it comes first.
        first, numbers = items[0], [floats.select(x == x, sign * x, -math.inf) for x in items]
        return first.of_kind(
            first.kind, floats.select(first == first, sign * floats.largest(numbers), first)
        )
    best, *others = items
    best_size = best if key is None else key(best)
    for x in others:
        size = x if key is None else key(x)
        if isinstance(wins := size > best_size if sign > 0 else size < best_size, Symbol):
            best = merge_now(wins, x, best)
            best_size = best if key is None else merge_now(wins, size, best_size)
        elif wins:
            best, best_size = x, size
    return best


def _unless_python_raises(function: Callable[..., Any]) -> Callable[..., Any]:
    """`math` raises an exception where the result would be NaN or infinite."""

    def twin(*numbers: Any) -> Any:
        with setting(warning_is_on, False):
            result = function(*(x.of_kind(float) if isinstance(x, Symbol) else x for x in numbers))
        if warning_is_on.get() and function not in _TOTAL:
            result.graph.guard_finite(result.node)
        return result.of_kind(float)

    return twin


def _int(*args: Any, **kwargs: Any) -> Any:
    number = data_of(args[0]) if len(args) == 1 else None
    return math.trunc(number) if isinstance(number, Symbol) else int(*args, **kwargs)


def _is_instance(thing: Any, classes: Any) -> bool:
    graph = being_traced.get()
    if (
        graph is not None
        and id(thing) in graph.aliases
        and not graph.aliases[id(thing)][1].is_of_one_type
    ):
        thing = original(graph, thing)
    is_mixed = isinstance(thing, Symbol) and thing.kind is IntOrFloat
    if is_mixed and isinstance(0, classes) != isinstance(0.0, classes):
        thing.graph.refuse(_MIXED)
    return isinstance(thing, classes)


def _type(thing: Any, *more: Any) -> Any:
    if more or not isinstance(thing, (Symbol, np.ndarray)):
        return type(thing, *more)
    if isinstance(thing, np.ndarray):
        return np.ndarray if thing.dtype == object else type(thing)
    return thing.graph.refuse(_MIXED) if thing.kind is IntOrFloat else thing.kind


_MIXED = "it asks the type of an item of a list that mixes ints and floats. Pass only one kind"


def _array(function: Callable[..., Any], items: Any, dtype: Any = None, **options: Any) -> Any:
    """An array of floats cannot hold Symbols."""
    if isinstance(items, np.ndarray) and items.dtype != object:
        return function(items, dtype, **options)
    found = np.array(items, dtype=object, **options)
    if not any(isinstance(x, Symbol) for x in found.flat):
        return function(items, dtype, **options)
    if function is np.asarray and dtype is None and isinstance(items, np.ndarray):
        return items
    first = next(x for x in found.flat if isinstance(x, Symbol))
    if dtype is not None and np.dtype(dtype).kind not in "fO":
        return function(items, dtype, **options)
    stays = dtype is not None and np.dtype(dtype) == object
    if stays or any(isinstance(x, Value) for x in found.flat):
        return object_array(list(found.flat), found.shape)
    kind = np.result_type(dtype or bool, *{x.__class__ for x in found.flat}).type
    kind = kind if is_whole(kind) else np.float64
    return object_array([first.of_kind(kind, x) for x in found.flat], found.shape)


def _blank_array(maker: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    array, graph = maker(*args, **kwargs), being_traced.get()
    if graph is None or array.dtype != float:
        return array
    graph.has_blank_arrays = True
    return new(object_array(array.flat, array.shape) if graph.arrays_hold_symbols else array)


def _zeros_like(model: Any, *args: Any, **kwargs: Any) -> Any:
    array = _blank_array(np.zeros_like, model, *args, **kwargs)
    if isinstance(model, np.ndarray) and model.dtype == object and dtype_of(model).kind in "iu":
        return array if args or kwargs else object_array([np.int64(0)] * array.size, array.shape)
    return new(array)


def _is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    gap = abs(a - b)
    is_near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return ((a == b) | (is_near & (gap < math.inf))).of_kind(bool)


def _when_traced(function: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """The twin of a function of lists."""

    def twin(*given: Any) -> Any:
        lists = list(map(list, given))
        return (traced if any(isinstance(x, Symbol) for x in leaves(lists)) else function)(*lists)

    return twin


def _compensated_sum(numbers: list[Any]) -> Any:
    """Knuth's two-sum finds what each addition rounds off, which `math.fsum` does not lose."""
    total: Any = 0.0
    lost: Any = 0.0
    for x in map(data_of, numbers):
        before, total = total, total + x
        added = total - before
        lost += (before - (total - added)) + (x - added)
    total = (total + lost).of_kind(float)
    total.graph.guard_finite(total.node)
    return total


def _error_state(**settings: Any) -> Any:
    if "raise" in settings.values() and (graph := being_traced.get()) is not None:
        graph.refuse("it asks NumPy to raise on a NaN or an overflow. Use np.isfinite instead")
    return np.errstate(**settings)


def _seeded(constructor: Callable[..., Any], *seed: Any, **named: Any) -> Any:
    graph = being_traced.get()
    if graph is not None and all(x is None for x in (*seed, *named.values())):
        graph.refuse(
            "it makes a new random generator with no seed on each call. Make one generator "
            "outside the function, and draw from that"
        )
    return constructor(*seed, **named)


def _log(x: Any, base: Any = None) -> Any:
    return floats.log(x) if base is None else floats.log(x) / floats.log(base)


_TOTAL = (ops.tanh, ops.atan, ops.erf, abs)
_MATH: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in vars(ops).items() if hasattr(math, name)},
    "log": _log,
    "fabs": abs,
    "pow": floats.power,
    "erfc": lambda x: 2 * floats.normal_cdf(x * -math.sqrt(2)),
    "radians": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
    "fmod": lambda a, b: (a if isinstance(a, Symbol) else b).apply("fmod", a, b),
    "hypot": lambda *xs: reduce(ops.hypot, xs, 0.0),
    "copysign": lambda x, y: floats.select((y < 0) | (floats.power(y, -1) < 0), -abs(x), abs(x)),
}
for _name, _function in _MATH.items():
    if callable(_function) and _name not in ("floor", "ceil") and not _name.startswith("_"):
        _twin_of(getattr(math, _name), _unless_python_raises(_function))

_twin_of(math.isnan, lambda x: (x != x).of_kind(bool))
_twin_of(math.isinf, lambda x: (abs(x) == math.inf).of_kind(bool))
_twin_of(math.isfinite, lambda x: (abs(x) < math.inf).of_kind(bool))
_twin_of(math.modf, lambda x: (x - (whole := math.trunc(x).of_kind(float)), whole))
_twin_of(float, lambda x: x.of_kind(float))
_twin_of(np.float64, lambda x: x.of_kind(np.float64))
_twin_of(math.isclose, _is_close)
TWINS |= {
    id(max): partial(_extreme, 1),
    id(min): partial(_extreme, -1),
    id(isinstance): _is_instance,
    id(math.fsum): _when_traced(math.fsum, _compensated_sum),
    id(math.dist): _when_traced(math.dist, lambda p, q: reduce(ops.hypot, map(sub, p, q), 0.0)),
    **{id(maker): partial(_blank_array, maker) for maker in (np.zeros, np.ones, np.empty, np.full)},
    id(np.zeros_like): _zeros_like,
    id(np.errstate): _error_state,
    id(int): _int,
    id(type): _type,
    id(np.array): partial(_array, np.array),
    id(np.asarray): partial(_array, np.asarray),
}
GENERATOR_MAKERS = (random.Random, np.random.default_rng, np.random.RandomState)
TWINS |= {id(maker): partial(_seeded, maker) for maker in GENERATOR_MAKERS}
