"""Make one thing that stands for `a if condition else b`, while the condition is not known."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...branches import where
from ...core.ndarrays import object_array
from ...core.nests import children, is_nest, like
from ...core.nodes import data_of
from ...core.object_arrays import dtype_of
from ...engine import Value
from .choices import StandIn
from .errors import users_line
from .hints import EXACT_KINDS
from .kinds import TRUTHS, UNCERTAIN, common_kind
from .places import MISSING
from .recording import current
from .symbol import Symbol, kind_of

NO_RESULT: Any = object()  # what a function has returned before it returns


class Undecided:
    """What a variable holds if its two contents cannot be merged, such as a number and None.

    Most such variables are never read again. If one is, `resolve` picks a side, with a guard.
    """

    def __init__(self, resolve: Callable[[], Any]) -> None:
        self.resolve = resolve


class Maybe(Undecided):
    """A variable that is assigned only if `condition` holds."""

    def __init__(self, condition: Symbol, content: Any) -> None:
        self.condition, self.content = condition, content

    def resolve(self) -> Any:
        self.condition.graph.guard(self.condition.node)  # or the plain call raises an exception
        return self.content


def load(content: Any) -> Any:
    """What a variable gives when it is read."""
    while type(content) is Maybe or type(content) is Undecided:
        if (content := content.resolve()) is MISSING:
            raise UnboundLocalError("a variable is read before it is assigned")
    return content


def merge(condition: Symbol, a: Any, b: Any) -> Any:
    if a is b or b is NO_RESULT:
        return a
    if a is NO_RESULT:
        return b
    if any(x is MISSING or type(x) is Maybe for x in (a, b)):
        (has_a, a), (has_b, b) = _if_assigned(a), _if_assigned(b)
        is_assigned, content = merge(condition, has_a, has_b), merge(condition, a, b)
        return Maybe(is_assigned, content) if isinstance(is_assigned, Symbol) else content
    if is_number(a) and is_number(b):
        merged = _merge_numbers(condition, a, b)
    else:
        merged = _merge_objects(condition, a, b)
    return Undecided(partial(_pick, condition, a, b)) if merged is MISSING else merged


def merge_now(condition: Symbol, a: Any, b: Any) -> Any:
    """For a place where the choice cannot wait until it is read."""
    merged = merge(condition, a, b)
    return _pick(condition, a, b) if isinstance(merged, Undecided) else merged


def merge_sums(condition: Symbol, start: Any, a: Any, b: Any) -> Any:
    """`start + x` or `start + y` as `start + (x or y)`, so that a running total stays one sum."""
    x, y = term_added(start, a), term_added(start, b)
    if x is None or y is None:
        return None
    if type(start) is not Value:
        return start + where(condition, x, y)
    graph = condition.graph
    if (line := users_line()) in graph.hints.guarded:
        return None
    with graph.linking():
        total = start + where(condition, x, y)
    give_up = partial(graph.retry, graph.hints.guarded, line)
    graph.choices.add(
        StandIn(total, condition, lambda: (b, a), give_up), graph.choices.group_for([a, b])
    )
    return total


def term_added(start: Any, total: Any) -> Any:
    """What was added to `start`, if that is how `total` was made."""
    if total is start:
        return 0.0
    number, first = data_of(total), data_of(start)
    if not (isinstance(number, Symbol) and isinstance(first, Symbol)) or number.may_be_whole:
        return None
    graph = number.graph
    op, arguments = graph.ops[number.node], graph.arguments[number.node]
    if op not in ("add", "sub") or arguments[0] != first.node or first.may_be_whole:
        return None
    if type(total) is type(start) is Value and total._a is start and total._rule.name in ("+", "-"):
        term = total._b if graph.choices.is_value(start) is True else None
    else:
        term = Symbol(graph, arguments[1]) if total is number and start is first else None
    return term if op == "add" or term is None else -term


def is_number(x: Any) -> bool:
    is_pythons = type(x) in (float, int, bool)
    return is_pythons or isinstance(x, (Symbol, np.integer, np.floating, np.bool_))


def _pick(condition: Symbol, a: Any, b: Any) -> Any:
    return a if condition.graph.decide(condition.node) else b


def _merge_numbers(condition: Symbol, a: Any, b: Any) -> Any:
    if not (isinstance(a, Symbol) or isinstance(b, Symbol)) and repr(a) == repr(b):
        return a
    condition.graph.note_merged(kinds := (kind_of(a), kind_of(b)))
    kind = common_kind(*kinds)
    if kind is None or (kind in UNCERTAIN and EXACT_KINDS in condition.graph.hints.precautions):
        return MISSING
    if kind in TRUTHS:
        if a is True or a is condition:
            return (condition | b) if b is not False else condition.of_kind(kind)
        if b is False or b is condition:
            return condition & a
        if b is True:
            return condition.negated() | a
        if a is False:
            return condition.negated() & b
    merged = condition.apply("select", condition, a, b).of_kind(kind)
    if any(type(x) is int and abs(x) > 2**20 for x in (a, b)) and merged.may_be_whole:
        merged.guard_exact()
    return merged


def _merge_objects(condition: Symbol, a: Any, b: Any) -> Any:
    """A stand-in for two Values, or for two nests of one shape. Otherwise MISSING."""
    graph = condition.graph
    if type(a) is type(b) is str and a == b:
        return a
    if isinstance(a, tuple) and is_nest(a):  # nobody can change one, so a new one will do
        return _merge_items(condition, a, b)
    if (line := users_line()) in graph.hints.guarded:
        return MISSING
    if all(type(x) is Value or is_number(x) for x in (a, b)):
        with graph.linking():
            merged = where(condition, a, b)
        is_value = merge(condition, graph.choices.is_value(a), graph.choices.is_value(b))
        graph.choices.note_type(merged, is_value)
    elif (merged := _merge_items(condition, a, b)) is MISSING:
        return MISSING
    give_up = partial(graph.retry, graph.hints.guarded, line)
    graph.choices.add(
        StandIn(merged, condition, lambda: (b, a), give_up), graph.choices.group_for((a, b))
    )
    return merged


def _merge_items(condition: Symbol, a: Any, b: Any) -> Any:
    if not (is_nest(a) and is_nest(b)) or outline_of(a) != outline_of(b):
        return MISSING
    items = [merge(condition, x, y) for x, y in zip(children(a), children(b))]
    return MISSING if any(isinstance(item, Undecided) for item in items) else rebuilt(a, items)


def outline_of(nest: Any) -> object:
    """What two nests must share for one to be rebuilt like the other."""
    if isinstance(nest, np.ndarray):
        return nest.shape, dtype_kind(nest)
    return (
        [*nest]
        if type(nest) is dict
        else (list if isinstance(nest, list) else type(nest), len(nest))
    )


def dtype_kind(array: np.ndarray) -> str:
    """What the array holds, or stands for: "f" for floats, "i" for ints, or a narrower dtype."""
    dtype = dtype_of(array) if array.dtype == object else array.dtype
    is_usual = dtype.itemsize == 8 or (dtype == np.float32 and current().is_single)
    return str(dtype.kind if is_usual else dtype)


def rebuilt(nest: Any, items: list[Any]) -> Any:
    """A nest like this one, with other children, which may be Symbols."""
    if not isinstance(nest, np.ndarray):
        return like(nest, items)
    return object_array(items, nest.shape, mask=all(kind_of(x) in TRUTHS for x in items))


def _if_assigned(content: Any) -> tuple[Any, Any]:
    if type(content) is Maybe:
        return content.condition, content.content
    return (False, NO_RESULT) if content is MISSING else (True, content)
