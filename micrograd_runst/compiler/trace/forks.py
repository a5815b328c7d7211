"""Trace both sides of an `if`, and merge what they did.

    if x > 0:                   y = select(x > 0, 2 * x, -x)
        y = 2 * x       gives
    else:
        y = -x

Each side is a function. The first runs, and every place that it wrote to is put back. Then the
second runs, and each place gets the merge of the two. So a thousand ifs make one path, not 2^1000.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from types import CellType
from typing import Any

from .merging import merge, merge_now, merge_sums
from .places import Place, in_cell
from .recording import DeadEnd, Recording, Refusal
from .structure import mutables
from .symbol import Symbol

Side = Callable[[], Any]

DEEPEST_RECURSION = 4  # through one `if`; deeper, it follows the example


class Fork:
    """An `if` that is being traced."""

    def __init__(self, sides: tuple[Side, Side]) -> None:
        self.code = sides[0].__code__
        self.is_committed = False
        self.made: dict[int, Any] = {}  # objects that are new in it, so that nobody else sees them
        self.before: dict[object, tuple[Place, Any]] = {}
        for side in sides:
            for cell in side.__closure__ or ():
                self.note(in_cell(cell))
        self.variables = len(self.before)

    def note(self, place: Place, content: Any = Ellipsis) -> None:
        """Remember what `place` holds, because it is about to change."""
        if place.identity in self.before or id(place.holder) in self.made:
            return
        tail = self.before.get((id(place.holder), slice))
        if not (tail and place.key >= tail[0].key.start):  # or it is noted with what was appended
            self.before[place.identity] = place, place.get() if content is Ellipsis else content

    def roll_back(self) -> dict[object, Any]:
        """Put everything back. Gives what the places held."""
        after = {key: place.get() for key, (place, _) in self.before.items()}
        self.restore({})
        return after

    def restore(self, contents: dict[object, Any]) -> None:
        for key, (place, before) in self.before.items():
            content = contents.get(key, before)
            if place.get() is not content:
                place.set(content)


def branch(condition: Symbol, then: Side, otherwise: Side) -> Any:
    """`then() if condition else otherwise()`"""
    graph, fork = condition.graph, Fork((then, otherwise))
    if not graph.can_merge or sum(x.code is fork.code for x in graph.forks) >= DEEPEST_RECURSION:
        graph.commit()
        return then() if condition else otherwise()

    outcomes, outer = [], graph.path
    graph.forks.append(fork)
    try:
        for side, holds in (then, condition), (otherwise, condition.negated()):
            graph.path = holds.node if outer is None else graph.add("and", (outer, holds.node))
            outcome = _run(graph, fork, side)
            if fork.is_committed:
                return outcome[0] if outcome else None
            outcomes.append(outcome)
        graph.path = outer
        return _join(condition, fork, *outcomes)
    finally:
        if not fork.is_committed:
            graph.path = outer
            graph.forks.pop()
            _pass_up(graph, fork)


def _run(graph: Recording, fork: Fork, side: Side) -> tuple[Any, dict[object, Any]] | None:
    """The side's result and what it wrote, or None if a guard has had to rule it out."""
    path, earlier_refusal = graph.path, graph.refusal
    assert path is not None
    try:
        result = side()
    except (Exception, DeadEnd, Refusal):
        if fork.is_committed:
            raise
        graph.path = path
        if graph.peek(path):  # the example comes this way, so it is for real
            graph.commit()
            raise
        graph.path, graph.refusal = None, earlier_refusal
        graph.decide(path)
        fork.roll_back()
        return None
    return result, {} if fork.is_committed else fork.roll_back()


def _join(condition: Symbol, fork: Fork, first: Any, second: Any) -> Any:
    if not (first and second):
        if not (first or second):
            raise DeadEnd
        result, contents = first or second
        fork.restore(contents)
        return result
    for result, contents in first, second:  # what has two names is no longer seen by one alone
        new = tuple(x for x in (result, *contents.values()) if id(x) in fork.made)
        for identity, count in Counter(map(id, mutables(new))).items():
            if count > 1:
                fork.made.pop(identity, None)
    merged = {}
    for key, (place, before) in fork.before.items():
        can_wait = type(place.holder) is CellType  # a variable is read only through `hooks.load`
        a, b = first[1].get(key, before), second[1].get(key, before)
        total = None if a is b else merge_sums(condition, before, a, b)
        merged[key] = (
            (merge if can_wait else merge_now)(condition, a, b) if total is None else total
        )
    fork.restore(merged)
    return merge_now(condition, first[0], second[0])


def _pass_up(graph: Recording, fork: Fork) -> None:
    if graph.forks:
        outer = graph.forks[-1]
        outer.made |= fork.made
        for place, before in list(fork.before.values())[fork.variables :]:
            outer.note(place, before)
