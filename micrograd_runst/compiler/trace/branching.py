"""Trace both sides of an `if`, and merge what they did.

    if x > 0:                   y = select(x > 0, 2 * x, -x)
        y = 2 * x       gives
    else:
        y = -x

Each side is a function. The first runs, and every place that it wrote to is put back. Then the
second runs, and each place gets the merge of the two. So a thousand ifs make one path, not 2^1000.

A side may compute and assign. If it does anything else, or raises an exception, the trace goes the
way that the example goes, with a guard.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .errors import DeadEnd, Raised, Refusal, users_line
from .merging import merge, merge_now, merge_sums
from .places import Place, in_cell
from .recording import Recording, Region
from .symbol import Symbol

Side = Callable[[], Any]

DEEPEST_RECURSION = 4  # through one `if`; deeper, it follows the example
FAILURES = (Exception, Raised, DeadEnd, Refusal, SystemExit)


class Branch(Region):
    def __init__(self, code: object, variables: list[Place]) -> None:
        super().__init__()
        self.code, self.is_committed = code, False
        for place in variables:
            self.note(place)
        self.variables = set(self.before)

    def meet_effect(self, graph: Recording) -> None:
        self.is_committed = True


class _Outcome(NamedTuple):
    result: Any
    contents: dict[object, Any]


def variables_of(mentions: Any) -> list[Place]:
    """The variables in the closure of a function."""
    cells = mentions.__closure__ or () if mentions else ()
    return [in_cell(*pair) for pair in zip(cells, cells and mentions.__code__.co_freevars)]


def branch(condition: Symbol, then: Side, otherwise: Side, assigned: Side | None = None) -> Any:
    """`then() if condition else otherwise()`"""
    graph, code, outer = condition.graph, then.__code__, condition.graph.path
    depth = sum(isinstance(x, Branch) and x.code is code for x in graph.regions)
    if not graph.can_merge or depth >= DEEPEST_RECURSION:
        graph.commit()
        return then() if condition else otherwise()

    graph.regions.append(region := Branch(code, variables_of(assigned)))
    outcomes = []
    try:
        for side, holds in (then, condition), (otherwise, condition.negated()):
            graph.path = holds.node if outer is None else graph.add("and", (outer, holds.node))
            outcome = _run(graph, region, side)
            if region.is_committed:
                return outcome and outcome.result
            outcomes.append(outcome)
        graph.path = outer
        return _join(condition, region, *outcomes)
    finally:
        if not region.is_committed:
            graph.path = outer
            graph.leave(region, own=region.variables)


def _run(graph: Recording, region: Branch, side: Side) -> _Outcome | None:
    """The side's result and what it wrote, or None if a guard has had to rule it out."""
    path, earlier_ending = graph.path, graph.ending
    assert path is not None
    try:
        result = side()
    except FAILURES as failure:
        if region.is_committed or (graph.ending and not isinstance(graph.ending, Refusal)):
            raise
        graph.path = path
        # Even in a loop, a call that comes to a `raise` has to run plainly.
        if graph.number_at(path) if isinstance(failure, Raised) else graph.peek(path):
            graph.commit()  # the example comes this way, so the failure is for real
            raise
        graph.path, graph.ending = None, earlier_ending
        graph.first_decision = graph.first_decision or users_line()
        graph.guard(path, False)
        graph.decided[path] = False
        region.restore({})
        return None
    outcome = _Outcome(result, region.contents())
    if not region.is_committed:
        region.restore({})
    return outcome


def _join(condition: Symbol, region: Branch, first: Any, second: Any) -> Any:
    if not (first and second):
        if not (first or second):
            raise DeadEnd
        region.restore((first or second).contents)
        return (first or second).result
    merged = {}
    for key, (_, before) in region.before.items():
        a, b = first.contents.get(key, before), second.contents.get(key, before)
        total = None if a is b else merge_sums(condition, before, a, b)
        can_wait = key in region.variables  # which are read through `load`
        merged[key] = (
            (merge if can_wait else merge_now)(condition, a, b) if total is None else total
        )
    region.restore(merged)
    return merge_now(condition, first.result, second.result)
