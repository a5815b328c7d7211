"""The hooks for conditions: `if`, `and`, `or`, `not`, comparisons, `match`, `all` and `any`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np

from ...core.nests import leaves
from ...core.variables import stands_for_a_float
from ...engine import Value
from . import branching
from .arguments import NUMBERS
from .branching import Side
from .errors import Unusable
from .kinds import TRUTHS
from .loops.sequences import is_lazy
from .merging import is_number
from .reads import identical, with_known_type
from .symbol import Symbol

LONGEST_MERGED_TEST = 4096  # items of `any` and `all`
LONGEST_MERGED_SEARCH = 256  # items that `x in items` compares with


def truth(thing: Any) -> Any:
    """`bool(thing)`, or a Symbol for it."""
    if type(thing) is bool:
        return thing
    if type(thing) is Value:
        thing = thing.data if stands_for_a_float(thing) else with_known_type(thing, exactly=False)
    elif is_lazy(thing) and thing.kind in (list, tuple, range):
        thing = thing.length > 0
    if not isinstance(thing, Symbol):
        return bool(thing)
    condition = thing if thing.kind in TRUTHS else thing != 0
    decided = thing.graph.decided
    if decided and (opposite := condition.negated().node) in decided:
        return not decided[opposite]
    return decided.get(condition.node, condition)


def branch(test: Any, then: Side, otherwise: Side, assigned: Side | None = None) -> Any:
    if isinstance(condition := truth(test), Symbol):
        return branching.branch(condition, then, otherwise, assigned)
    return then() if condition else otherwise()


def both(first: Any, second: Side) -> Any:
    return branch(first, second, lambda: first)


def either(first: Any, second: Side) -> Any:
    return branch(first, lambda: first, second)


def negate(thing: Any) -> Any:
    condition = truth(thing)
    return condition.negated().of_kind(bool) if isinstance(condition, Symbol) else not condition


def compare(names: tuple[str, ...], left: Any, right: Any, *others: Side) -> Any:
    """`left < right == ...`"""
    outcome = _COMPARISONS[names[0]](left, right)
    if not others:
        return outcome
    return both(outcome, lambda: compare(names[1:], right, others[0](), *others[1:]))


def _is(a: Any, b: Any) -> Any:
    for x, y in (a, b), (b, a):
        if isinstance(x, Symbol) and type(y) is bool:
            return x.kind is bool and x == y
        if y is None:
            return x.stop() if type(x) is Unusable else x is None
    if isinstance(a, Symbol) and isinstance(b, Symbol) and a.kind is b.kind is bool:
        return a == b
    return identical(a) is identical(b)


def _equal(a: Any, b: Any) -> Any:
    """Whether two Values are equal may depend on which nodes they are."""
    outcome = a == b
    is_by_node = isinstance(a, Value) and isinstance(b, Value) and not isinstance(outcome, Symbol)
    return identical(a) == identical(b) if is_by_node else outcome


def _unequal(a: Any, b: Any) -> Any:
    return negate(_equal(a, b)) if isinstance(a, Value) and isinstance(b, Value) else a != b


def _is_in(thing: Any, container: Any) -> Any:
    is_listed = isinstance(container, (list, tuple, set, frozenset, range, dict))
    is_listed |= isinstance(container, np.ndarray) and container.ndim == 1
    if not is_listed or len(container) > LONGEST_MERGED_SEARCH:
        return thing in container if is_number(thing) else identical(thing) in container
    is_hashed = isinstance(container, (set, frozenset, dict))
    if isinstance(thing, Value) and not is_hashed and NUMBERS.issuperset(map(type, container)):
        thing = thing.data  # as its == does
    if is_number(thing) and any(isinstance(x, Symbol) for x in (thing, *container)):
        found = reduce(operator.or_, (thing == x for x in container), False)
        return found.of_kind(bool) if isinstance(found, Symbol) else bool(found)
    if isinstance(thing, Value):
        return identical(thing) in (container if is_hashed else list(map(identical, container)))
    return thing in container


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge,
    "Eq": _equal, "NotEq": _unequal,
    "Is": _is, "IsNot": lambda a, b: negate(_is(a, b)),
    "In": _is_in, "NotIn": lambda a, b: negate(_is_in(a, b)),
}  # fmt: skip


class _Singleton:
    """Stands for True or False in a `case`."""

    __array_ufunc__ = None

    def __init__(self, value: bool) -> None:
        self.value = value

    def __eq__(self, subject: object) -> bool:
        return bool(_is(subject, self.value))


TRUE, FALSE = _Singleton(True), _Singleton(False)


def with_known_types(subject: Any) -> Any:
    """For a `match` whose cases name classes."""
    if type(subject) is Value or not isinstance(subject, (list, tuple, dict)):
        return with_known_type(subject)
    for leaf in leaves(subject):
        if with_known_type(leaf) is not leaf:
            identical(leaf)
    return subject


def _reduce_truths(join: Callable[[Any, Side], Any], neutral: bool) -> Callable[[Any], Any]:
    def overload(items: Any) -> Any:
        """`all` or `any`. The items after a computed one are traced too, under its condition."""
        result, done = neutral, object()
        following_item = partial(next, iter(items), done)
        for turn in count(1):
            if turn % LONGEST_MERGED_TEST == 0:
                result = bool(result)  # there may be no end to the items
            found = [done]

            def advance() -> Any:
                found[0] = following = following_item()  # noqa: B023
                return neutral if following is done else truth(following)

            result = join(result, advance)
            if found[0] is done:
                break
        return result

    return overload


all_of, any_of = _reduce_truths(both, True), _reduce_truths(either, False)
