"""Overloads of the listed functions that insist on real numbers. On those, each is the original."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable
from functools import partial, reduce
from operator import sub
from typing import Any

import numpy as np

from ... import ops, reductions
from ...core import floats
from ...core.modes import setting, warning_is_on
from ...core.nests import leaves
from ...core.nodes import data_of
from ...engine import Value
from .conditions import all_of, any_of, truth
from .errors import Unusable
from .frames import Frame
from .kinds import one
from .loops import sequences
from .loops.comprehensions import total
from .merging import is_number, merge_now
from .reads import attribute, attributes, identical, new, with_known_type
from .recording import current
from .stores import set_attribute
from .symbol import Symbol, kind_of

SHORTEST_FOLD = 4

OVERLOADS: dict[int, Callable[..., Any]] = {}  # by the id of the original


def _overload(function: Callable[..., Any], traced: Callable[..., Any]) -> None:
    """Have `traced` called in the place of `function`, if an argument is a Symbol."""

    def overload(*args: Any, **kwargs: Any) -> Any:
        is_traced = any(isinstance(x, Symbol) for x in args)
        if is_traced and any(isinstance(x, (Value, np.ndarray)) for x in args):
            return function(*args, **kwargs)
        return (traced if is_traced else function)(*args, **kwargs)

    OVERLOADS[id(function)] = overload


# The functions of `math`.


def _as_math_does(function: Callable[..., Any], *, can_raise: bool = True) -> Callable[..., Any]:
    """`math` takes floats, and raises an exception where the result would be NaN or infinite."""

    def traced(*numbers: Any) -> Any:
        with setting(warning_is_on, False):
            result = function(
                *(x.as_float() if isinstance(x, Symbol) else float(x) for x in numbers)
            )
        if not isinstance(result, Symbol):
            return float(result)
        if can_raise:
            result.graph.guard_finite(result.node)
        return result.of_kind(float)

    return traced


def _log(x: Any, base: Any = None) -> Any:
    return floats.log(x) if base is None else _finite(floats.log(x)) / _finite(floats.log(base))


def _finite(number: Any) -> Any:
    if isinstance(number, Symbol):
        number.graph.guard_finite(number.node)
    elif not math.isfinite(number):
        raise ValueError("math domain error")
    return number


def _is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    math.isclose(0, 0, rel_tol=rel_tol, abs_tol=abs_tol)  # for its errors
    gap = abs(a - b)
    is_near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return ((a == b) | (is_near & (gap < math.inf))).of_kind(bool)


def _copy_sign(x: Any, y: Any) -> Any:
    return floats.select(floats.atan2(_finite(y), -1.0) < 0, -abs(x), abs(x))  # -π for -0.0 too


def _split_fraction(x: Symbol) -> tuple[Any, Any]:
    rest = _as_math_does(floats.fmod)(x, 1.0)
    return rest, _as_math_does(_copy_sign)(x - rest, x)


def _compensated_sum(numbers: list[Any]) -> Any:
    """Knuth's two-sum finds what each addition rounds off, which `math.fsum` does not lose."""
    total: Any = 0.0
    lost: Any = 0.0
    for x in numbers:
        before, total = total, total + x
        added = total - before
        lost += (before - (total - added)) + (x - added)
    return _finite((total + lost).of_kind(float))


def _distance(p: list[Any], q: list[Any]) -> Any:
    math.dist([0] * len(p), [0] * len(q))  # for its errors
    return _as_math_does(_length)(*map(sub, p, q))


def _length(*xs: Any) -> Any:
    return reduce(floats.hypot, xs, 0.0)


def _overload_for_lists(function: Callable[..., Any], traced: Callable[..., Any]) -> None:
    def overload(*given: Any) -> Any:
        lists = list(map(list, given))
        kinds = {Symbol if isinstance(x, Symbol) else type(x) for x in leaves(lists)}
        return (traced if Symbol in kinds and Value not in kinds else function)(*lists)

    OVERLOADS[id(function)] = overload


MATH: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(floats, name)
        for name in """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf exp exp2 expm1 fmod
        log10 log1p log2 sin sinh sqrt tan tanh""".split()
    },
    "copysign": _copy_sign,
    "degrees": lambda x: x * (180 / math.pi),
    "erfc": lambda x: 2 * floats.normal_cdf(x * -math.sqrt(2)),
    "fabs": abs,
    "hypot": _length,
    "lgamma": ops.lgamma,
    "log": _log,
    "pow": floats.power,
    "radians": lambda x: x * (math.pi / 180),
}
for _name, _function in MATH.items():
    if hasattr(math, _name):
        _can_raise = _name not in ("atan", "erf", "fabs", "tanh")
        _overload(getattr(math, _name), _as_math_does(_function, can_raise=_can_raise))
_overload(math.isnan, lambda x: (x != x).of_kind(bool))
_overload(math.isinf, lambda x: (abs(x) == math.inf).of_kind(bool))
_overload(math.isfinite, lambda x: (abs(x) < math.inf).of_kind(bool))
_overload(math.isclose, _is_close)
_overload(math.modf, _split_fraction)
_overload_for_lists(math.fsum, _compensated_sum)
_overload_for_lists(math.dist, _distance)


# The built-in functions.


def _extreme(sign: int, *args: Any, key: Any = None, **default: Any) -> Any:
    """`max` if the sign is 1, and `min` if it is -1. The first of equals wins, as in Python."""
    items = list(args[0] if len(args) == 1 else args)
    if not items or (default and len(args) > 1):
        return (max if sign > 0 else min)(
            *args if default and len(args) > 1 else [items], **default
        )
    kinds = set(map(kind_of, items))
    are_floats = kinds <= {float, np.float64} and all(isinstance(x, Symbol) for x in items)
    if key is None and are_floats and len(items) >= SHORTEST_FOLD:
        current().note_merged(kinds)
        # Python passes over a NaN, unless it comes first.
        first, numbers = items[0], [floats.select(x == x, sign * x, -math.inf) for x in items]
        best = floats.select(first == first, sign * floats.largest(numbers), first)
        return best.of_kind(first.kind)
    best, *others = items
    best_size = best if key is None else key(best)
    for x in others:
        size = x if key is None else key(x)
        wins = size > best_size if sign > 0 else size < best_size
        # Without hooks, a write to a stand-in for two objects would go unseen.
        if isinstance(wins, Symbol) and (
            wins.graph.can_merge or (is_number(x) and is_number(best))
        ):
            best = merge_now(wins, x, best)
            best_size = best if key is None else merge_now(wins, size, best_size)
        elif wins:
            best, best_size = x, size
    return best


def _int(*args: Any, **kwargs: Any) -> Any:
    number = data_of(args[0]) if len(args) == 1 and not kwargs else None
    return math.trunc(number) if isinstance(number, Symbol) else int(*args, **kwargs)


def _example(thing: Any) -> Any:
    """Something of the type that `thing` has in a plain call."""
    if isinstance(thing := with_known_type(thing), Symbol):
        return one(thing.kind)
    if isinstance(thing, np.ndarray) and thing.dtype == object:
        return np.empty(0)
    if isinstance(thing, Frame):
        current().refuse("it asks the type of a data frame. Use its .to_numpy() instead")
    return sequences.example_of(thing)


def _type(thing: Any, *more: Any) -> Any:
    return type(thing, *more) if more else type(_example(thing))


def _is_instance(thing: Any, classes: Any) -> bool:
    is_same_for_both = isinstance(0, classes) == isinstance(0.0, classes)
    thing = with_known_type(thing, exactly=not is_same_for_both)
    return isinstance(thing if isinstance(thing, Symbol) else _example(thing), classes)


def _has_attribute(thing: Any, name: str) -> bool:
    if isinstance(thing := _example(thing), Value) and not hasattr(Value, name):
        identical(thing)
    return hasattr(thing, name)


def _get_attribute(thing: Any, name: str, *default: Any) -> Any:
    return default[0] if default and not _has_attribute(thing, name) else attribute(thing, name)


def _id(thing: Any) -> int:
    return id(current().sandbox.original_of(identical(thing), thing))


def _seeded(constructor: Callable[..., Any], *seed: Any, **named: Any) -> Any:
    if all(x is None for x in (*seed, *named.values())):
        current().refuse(
            "it makes a new random generator with no seed on each call. Make one generator "
            "outside the function, and draw from that"
        )
    return new(constructor(*seed, **named))


def _error_state(**settings: Any) -> Any:
    if not {"ignore", "warn", None}.issuperset(settings.values()):
        current().refuse("it asks NumPy to raise on a NaN or an overflow. Use np.isfinite instead")
    return np.errstate(**settings)


def _set(items: Any = ()) -> set[Any]:
    return new({identical(x) if isinstance(x, Value) else x for x in items})


def _without_end(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    current().stay_with_example()
    return function(*args, **kwargs)


_overload(float, Symbol.as_float)
_overload(np.float64, lambda x: x.of_kind(np.float64))
GENERATOR_MAKERS = (random.Random, np.random.default_rng, np.random.RandomState)
_OTHERS: dict[Any, Any] = {
    all: all_of,
    any: any_of,
    bool: lambda thing=False: x.of_kind(bool) if isinstance(x := truth(thing), Symbol) else x,
    callable: lambda thing: thing.stop() if type(thing) is Unusable else callable(thing),
    getattr: _get_attribute,
    hasattr: _has_attribute,
    id: _id,
    int: _int,
    isinstance: _is_instance,
    max: partial(_extreme, 1),
    min: partial(_extreme, -1),
    set: _set,
    setattr: set_attribute,
    sum: partial(total, sum),
    type: _type,
    vars: attributes,
    reductions.sum: partial(total, reductions.sum),
    np.errstate: _error_state,
    **sequences.OVERLOADS,
    **{maker: partial(_seeded, maker) for maker in GENERATOR_MAKERS},
    **{endless: partial(_without_end, endless) for endless in (itertools.count, itertools.cycle)},
}
OVERLOADS.update({id(original): overload for original, overload in _OTHERS.items()})
