"""One thing that stands for `a if condition else b`, while the condition is not known."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial, reduce
from itertools import chain
from operator import getitem
from typing import Any

import numpy as np

from ...branches import take, where
from ...core.floats import as_number
from ...core.ndarrays import object_array
from ...core.nodes import data_of
from ...engine import Value
from .kinds import TRUTHS, common_kind
from .places import MISSING
from .recording import Recording
from .structure import leaves
from .symbol import Symbol, kind_of
from .tables import Table

NO_RESULT: Any = object()  # what a function has returned before it returns


class Either:
    """What a variable holds if its two contents cannot be merged, such as a number and None.

    Most such variables are never read again. If one is, `resolve` picks a side, with a guard.
    """

    def __init__(
        self, resolve: Callable[[], Any], is_outdated: Callable[[], bool] = lambda: False
    ) -> None:
        self.resolve, self.is_outdated = resolve, is_outdated
        self.home: tuple[Any, Symbol] | None = None  # of a row that was looked up: table and index
        self.sides: tuple[Any, ...] = ()  # of a merge
        self.choice: tuple[Symbol, Callable[[], Iterable[Any]]]  # of an alias: which, among what

    @property
    def is_of_one_type(self) -> bool:
        return len({isinstance(x, Value) for x in self.sides}) < 2


class _Sources:
    """What a merged copy was made from. Once one of them is written to, the copy is out of date."""

    def __init__(self, graph: Recording, sources: Any) -> None:
        self._log, self._sources = graph.written_to, sources
        self._read, self._is_outdated = len(self._log), False

    @cached_property
    def _ids(self) -> set[int | None]:
        found: set[int | None] = set()
        level = [self._sources]
        while level:
            found.update(map(id, level), (None for x in level if isinstance(x, Value)))
            nests = (x.values() if type(x) is dict else x for x in level if _is_nest(x))
            level = list(chain.from_iterable(nests))
        return found

    def __call__(self) -> bool:
        if len(self._log) > self._read:
            self._is_outdated |= not self._ids.isdisjoint(self._log[self._read :])
            self._read = len(self._log)
        return self._is_outdated


def _is_nest(x: Any) -> bool:
    return isinstance(x, (list, tuple, dict)) or (isinstance(x, np.ndarray) and x.dtype == object)


class Maybe(Either):
    """A variable that is assigned only if `condition` holds."""

    def __init__(self, condition: Symbol, content: Any) -> None:
        super().__init__(partial(_pick, condition, content, MISSING))
        self.condition, self.content = condition, content


def merge(condition: Symbol, a: Any, b: Any) -> Any:
    if a is b or b is NO_RESULT:
        return a
    if a is NO_RESULT:
        return b
    if _is_plain_number(a) and _is_plain_number(b):
        return _merge_numbers(condition, a, b)
    if any(x is MISSING or type(x) is Maybe for x in (a, b)):
        (has_a, a), (has_b, b) = _if_assigned(a), _if_assigned(b)
        return Maybe(merge(condition, has_a, has_b), merge(condition, a, b))
    either = Either(partial(_pick, condition, a, b), _Sources(condition.graph, (a, b)))
    either.sides, either.choice = (a, b), (condition, lambda: (b, a))
    merged = _merge_objects(condition, a, b)
    if merged is MISSING:
        return either
    made = condition.graph.forks[-1].made if condition.graph.forks else {}
    if type(merged) is not tuple and not (id(a) in made and id(b) in made):
        condition.graph.aliases[id(merged)] = merged, either
    return merged


def merge_now(condition: Symbol, a: Any, b: Any) -> Any:
    """For a place where an Either cannot wait."""
    merged = merge(condition, a, b)
    return _pick(condition, a, b) if isinstance(merged, Either) else merged


def merge_sums(condition: Symbol, start: Any, a: Any, b: Any) -> Any:
    """`start + x` or `start + y` as `start + (x or y)`, so that a running total stays one sum."""
    x, y = _term(start, a), _term(start, b)
    return None if x is None or y is None else start + where(condition, x, y)


def _term(start: Any, total: Any) -> Any:
    """What was added to `start`, if that is how `total` was made."""
    if total is start:
        return 0.0
    number, first = data_of(total), data_of(start)
    if not (isinstance(number, Symbol) and isinstance(first, Symbol)) or number.may_be_whole:
        return None
    graph = number.graph
    op, arguments = graph.ops[number.node], graph.arguments[number.node]
    if op not in ("add", "sub") or arguments[0] != first.node or first.kind is not number.kind:
        return None
    if type(total) is type(start) is Value and total._a is start and total._rule.name in ("+", "-"):
        term = total._b
    elif total is number and start is first:
        term = Symbol(graph, arguments[1])
    else:
        return None
    return term if op == "add" else -term


def look_up(table: Any, index: Symbol) -> Any:
    """`table[index]` for any index, if the entries are numbers, Values or equal rows of them."""
    graph, known = index.graph, Table.of(index.graph, table)
    if not (kinds := known.kinds):
        return (
            look_up(_as_long(table, index), index)
            if _is_ragged(table)
            else table[index.__index__()]
        )
    home, table = table, known.rows if type(table) is list else table
    is_outdated = _Sources(graph, table)

    def as_entry(found: Any, path: tuple[int, ...]) -> Any:
        if isinstance(found, Symbol):
            return found.of_kind(common_kind(*kinds))
        if not isinstance(found, Value):
            items = [as_entry(item, (*path, i)) for i, item in enumerate(found)]
            found = (
                object_array(leaves(items), found.shape) if isinstance(found, np.ndarray) else items
            )
            if isinstance(first := reduce(getitem, path, table[0]), tuple):
                found = getattr(first, "_make", tuple)(found)
        either = Either(lambda: reduce(getitem, path, table[index.__index__()]), is_outdated)
        either.home = None if path else (home, index)
        either.choice = index, lambda: (reduce(getitem, path, row) for row in table)
        graph.aliases[id(found)] = found, either
        return found

    return as_entry(take(known, index), ())


def _is_ragged(table: Any) -> bool:
    are_rows = type(table) is list and all(type(row) in (list, tuple) for row in table)
    return are_rows and 1 < len(set(map(len, table))) < len(table)


def _as_long(table: list[Any], index: Symbol) -> list[Any]:
    """A guard fixes the row's length. Rows of other lengths cannot come up, so any will do."""
    size = look_up([len(row) for row in table], index).__index__()
    filler = next(row for row in table if len(row) == size)
    return [row if len(row) == size else filler for row in table]


def original(graph: Recording, thing: Any) -> Any:
    """A merged list or Value is a copy. To write to it, or ask which it is, pick the real one."""
    while id(thing) in graph.aliases:
        thing = graph.aliases[id(thing)][1].resolve()
    if isinstance(thing, np.ndarray) and id(thing.base) in graph.aliases:
        graph.refuse("it changes a view of an array that an `if` chose. Index the array itself")
    return thing


def _pick(condition: Symbol, a: Any, b: Any) -> Any:
    return a if condition.graph.decide(condition.node) else b


def _is_plain_number(x: Any) -> bool:
    return (
        isinstance(x, Symbol)
        or type(x) in (float, int, bool)
        or (isinstance(x, np.generic) and as_number(x) is not None)
    )


def _merge_numbers(condition: Symbol, a: Any, b: Any) -> Any:
    if not (isinstance(a, Symbol) or isinstance(b, Symbol)) and repr(a) == repr(b):
        return a
    if kind_of(a) in TRUTHS and kind_of(b) in TRUTHS:
        if a is True or a is condition:
            return condition | b
        if b is False or b is condition:
            return condition & a
        if b is True:
            return condition.negated() | a
        if a is False:
            return condition.negated() & b
    merged = condition.apply("select", condition, a, b)
    if any(type(x) is int and abs(x) > 2**20 for x in (a, b)) and merged.may_be_whole:
        merged.guard_exact()
    return merged


def _merge_objects(condition: Symbol, a: Any, b: Any) -> Any:
    if all(type(x) is Value or _is_plain_number(x) for x in (a, b)):
        return where(condition, a, b)
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape:
        items = _merge_objects(condition, list(a.flat), list(b.flat))
        return items if items is MISSING else object_array(items, a.shape).copy()
    if type(a) is not type(b):
        return MISSING
    if type(a) is dict and list(a) == list(b):
        items = _merge_objects(condition, list(a.values()), list(b.values()))
        return items if items is MISSING else dict(zip(a, items))
    if type(a) is str and a == b:
        return a
    if isinstance(a, (list, tuple)) and len(a) == len(b):
        items = [merge(condition, x, y) for x, y in zip(a, b)]
        if not any(isinstance(item, Either) for item in items):
            return getattr(a, "_make", type(a))(items)
    return MISSING


def _if_assigned(content: Any) -> tuple[Any, Any]:
    if type(content) is Maybe:
        return content.condition, content.content
    return (False, NO_RESULT) if content is MISSING else (True, content)
