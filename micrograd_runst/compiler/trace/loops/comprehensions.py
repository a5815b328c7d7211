"""List comprehensions and sums, as loops that can be rolled.

The rewriter makes a comprehension a function of the items that it runs over. Given one item at a
time, that function is the body of a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .... import reductions
from ..dots import sum_of_products
from ..merging import load
from ..numpy_calls import call_numpy
from ..reads import new
from ..recording import current
from ..stores import in_place
from ..symbol import Symbol
from .driver import for_loop
from .padding import Padded
from .sequences import Lazy, LazyList, List, is_lazy

LONGEST_UNROLLED_RANGE = 50_000

Comprehension = Callable[[Any], Iterable[Any]]


def _may_roll(items: Any, has_calls: bool) -> bool:
    """Whether to trace a comprehension as a loop, which is slower than running it as it is.

    One that calls no function has no inner loop, so only its length could make it worth rolling.
    """
    is_huge = type(items) is range and len(items) > LONGEST_UNROLLED_RANGE
    return has_calls or is_huge or is_lazy(items)


def collect(comprehension: Comprehension, items: Any, has_calls: bool) -> Any:
    """Trace `[... for item in items]`. `has_calls` says whether the expression calls a function."""
    if not _may_roll(items, has_calls):
        return new(comprehension(items))
    results = new(List())

    def turn(item: Any) -> None:
        found = comprehension([item])
        in_place(results, appends=True).extend(found)

    turn.__wrapped__ = comprehension  # type: ignore[attr-defined]
    for_loop(items, turn, lambda: ())
    return results if type(results) is LazyList else new(list(results))


def is_a_sum(function: Any) -> bool:
    """Whether `function` is the tracer's replacement for `sum` or `mg.sum`."""
    return getattr(function, "func", None) is total or function is total


def sum_over(
    function: Any,
    comprehension: Comprehension,
    items: Any,
    has_calls: bool,
    are_pairs: bool,
    *start: Any,
) -> Any:
    """Trace `function(... for item in items)`, as a loop if the function is a sum.

    If `are_pairs`, each term is a product and comes as its two factors, so that the whole can
    become a dot product.
    """

    def terms(items: Any) -> Iterable[Any]:
        return (a * b for a, b in comprehension(items)) if are_pairs else comprehension(items)

    original = function.args[0] if is_a_sum(function) else None
    if original is sum and are_pairs and not _may_roll(items, False):
        return sum_of_products(comprehension(items), *start)
    if original and _may_roll(items, has_calls and original is sum) and _takes(original, start):
        return _added_up(terms, items, comprehension, *start)
    return function(terms(items), *start)


def total(original: Callable[..., Any], items: Any, /, *start: Any, **named: Any) -> Any:
    """Replace `sum` and `mg.sum` in traced code, so that a lazy sequence is added up by a loop."""
    if not (is_lazy(items) and _takes(original, start)) or named:
        return original(items, *start, **named)
    if type(items) is LazyList and isinstance(items.lazy, Padded):
        return items.lazy.total(*start)
    return _added_up(lambda items: items, items, None, *start)


def sum_or_mean(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Replace `np.sum` and `np.mean`, so that a lazy sequence of floats is added up by a loop."""
    items: Any = args[0] if len(args) == 1 and not kwargs else None
    is_a_sequence = is_lazy(items) and items.kind in (list, tuple, np.ndarray)
    if not (is_a_sequence and _holds_floats(lazy := items.start())):
        return call_numpy(function, *args, **kwargs)
    found = total(sum, items, np.float64(0.0))
    return found if function is np.sum else found / lazy.length


def _holds_floats(items: Lazy) -> bool:
    """Judged by the item that a loop over them would get."""
    item = items.at(Symbol(current(), current().constant(0.0)).of_kind(int))
    return isinstance(item, Symbol) and item.kind in (float, np.float64)


def _takes(original: Callable[..., Any], start: tuple[Any, ...]) -> bool:
    """Whether `start` can be the sum's first term: `sum` takes one, and `mg.sum` takes none."""
    return len(start) <= (original is not reductions.sum)


def _added_up(
    terms: Comprehension, items: Any, source: Comprehension | None, result: Any = 0
) -> Any:
    """Add the terms to `result` in a loop. The function `source` identifies it in later traces."""

    def turn(item: Any) -> None:
        nonlocal result
        for term in terms([item]):
            result = load(result) + term

    turn.__wrapped__ = source  # type: ignore[attr-defined]
    for_loop(items, turn, lambda: result)
    return load(result)
