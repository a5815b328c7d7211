"""The hooks for conditions: `if`, `and`, `or`, `not`, comparisons, `all`, `any` and `break`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sized
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from ...core.variables import stands_for_a_float
from ...engine import Value
from . import forks
from .accesses import followed, real
from .forks import Side
from .kinds import TRUTHS
from .structure import PLAIN
from .symbol import Symbol

LONGEST_MERGED_LOOP = 64  # turns that are traced after a `break` or `return` that may have come
LONGEST_MERGED_TEST = 4096  # items of `any` and `all`
LONGEST_MERGED_SEARCH = 256  # items that `x in items` compares with


def truth(thing: Any) -> Any:
    """`bool(thing)`, or a Symbol for it."""
    if type(thing) is Value and stands_for_a_float(thing):
        thing = thing.data
    if not isinstance(thing, Symbol):
        return bool(thing)
    condition = thing if thing.kind in TRUTHS else thing != 0
    decided = thing.graph.decided
    if decided and (opposite := condition.negated().node) in decided:
        return not decided[opposite]
    return decided.get(condition.node, condition)


def branch(test: Any, then: Side, otherwise: Side) -> Any:
    if isinstance(condition := truth(test), Symbol):
        return forks.branch(condition, then, otherwise)
    return then() if condition else otherwise()


def both(first: Any, second: Side) -> Any:
    return branch(first, second, lambda: first)


def either(first: Any, second: Side) -> Any:
    return branch(first, lambda: first, second)


def negate(thing: Any) -> Any:
    condition = truth(thing)
    return condition.negated().of_kind(bool) if isinstance(condition, Symbol) else not condition


def compare(names: tuple[str, ...], left: Any, *rights: Side) -> Any:
    """`left < right == ...`"""
    right = rights[0]()
    operands = (left, right) if names[0] in _OF_OBJECTS else (followed(left), followed(right))
    outcome = _COMPARISONS[names[0]](*operands)
    return both(outcome, lambda: compare(names[1:], right, *rights[1:])) if rights[1:] else outcome


def _is(a: Any, b: Any) -> Any:
    for x, y in (a, b), (b, a):
        if isinstance(x, Symbol) and x.kind is bool and type(y) is bool:
            return x == y
    return a is b if a is None or b is None else real(a) is real(b)


def _equal(a: Any, b: Any) -> Any:
    """Whether two Values are equal may depend on which nodes they are."""
    outcome = a == b
    is_by_node = isinstance(a, Value) and isinstance(b, Value) and not isinstance(outcome, Symbol)
    return real(a) == real(b) if is_by_node else outcome


def _is_in(thing: Any, container: Any) -> Any:
    is_listed = isinstance(container, (list, tuple, set, frozenset, range, dict))
    if isinstance(thing, Value) and isinstance(container, (list, tuple, range)):
        thing = thing.data if PLAIN.issuperset(map(type, container)) else thing  # as its == does
    if isinstance(thing, Symbol) and is_listed and len(container) <= LONGEST_MERGED_SEARCH:
        return reduce(operator.or_, (thing == x for x in container), False)
    return real(thing) in container


_OF_OBJECTS = ("Is", "IsNot", "In", "NotIn")
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge,
    "Eq": _equal, "NotEq": operator.ne,
    "Is": _is, "IsNot": lambda a, b: negate(_is(a, b)),
    "In": _is_in, "NotIn": lambda a, b: negate(_is_in(a, b)),
}  # fmt: skip


class Turns:
    """The items of a `for` loop that has a `break` or a `return` in it."""

    def __init__(self, items: Any, is_new: bool) -> None:
        """If it may run on past a `break`, taking more items must have no effect."""
        self.items = items
        is_short = isinstance(items, Sized) and len(items) <= LONGEST_MERGED_LOOP
        self.spare = LONGEST_MERGED_LOOP * (is_short or (is_new and _is_over_sequences(items)))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


def _is_over_sequences(items: Any) -> bool:
    if type(items) in (zip, enumerate):
        return all(_is_over_sequences(x) for x in items.__reduce__()[1] if type(x) is not int)
    return type(items) in _SEQUENCE_ITERATORS


_SEQUENCES: tuple[Any, ...] = [], (), range(0), np.zeros(0), reversed([])
_SEQUENCE_ITERATORS = {type(iter(x)) for x in _SEQUENCES}


def is_over(turns: Turns, alive: Any) -> bool:
    if isinstance(alive := truth(alive), Symbol) and turns.spare and alive.graph.can_merge:
        turns.spare -= 1
        return False
    return not alive


def _reduce_truths(join: Callable[[Any, Side], Any], neutral: bool) -> Callable[[Any], Any]:
    def twin(items: Any) -> Any:
        """`all` or `any`. The items after a computed one are traced too, under its condition."""
        result, done = neutral, object()
        remaining = iter(items)
        for turn in count(1):
            if turn % LONGEST_MERGED_TEST == 0:
                result = bool(result)  # there may be no end to the items
            found = [done]

            def advance() -> Any:
                found[0] = following = next(remaining, done)  # noqa: B023
                return neutral if following is done else truth(following)

            result = join(result, advance)
            if found[0] is done:
                break
        return result

    return twin


all_of, any_of = _reduce_truths(both, True), _reduce_truths(either, False)
