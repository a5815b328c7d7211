"""Unroll a short loop of varying count so that one program serves many counts.

This is for a loop that cannot be rolled, such as attention over a growing list of keys. It is
unrolled to a round number of turns, and the turns past the real count are given no weight, as if
the user had padded the data by hand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from ....core.nodes import data_of, local_slopes
from ....engine import Value, topological_order
from ..branching import FAILURES
from ..choices import StandIn, owner_of
from ..errors import Refusal
from ..lookups import look_up
from ..merging import Undecided, is_number, merge_now, term_added
from ..places import Place
from ..recording import Recording, Region, current
from ..symbol import Symbol
from .rolling import UserLoop
from .sequences import Lazy, LazyList, may_become_lazy

FEWEST_TURNS, MOST_TURNS = 16, 64


class _Padding(Region):
    """The turns of a padded loop. If one has an effect that cannot be undone, it gives up."""

    def __init__(self, site: object) -> None:
        super().__init__()
        self.site = site

    def meet_effect(self, graph: Recording) -> NoReturn:
        graph.retry(graph.hints.unrolled, self.site)


def pad(source: UserLoop, items: Lazy) -> bool:
    """Trace the loop with padding and return True, or else do nothing and return False."""
    graph, count, region = current(), items.length, _Padding((source.site, "padded"))
    if region.site in graph.hints.unrolled or not graph.can_merge:
        return False
    if not 0 < (example := int(graph.peek(count.node))) <= MOST_TURNS:
        return False
    for place in source.variables:
        region.note(place)
    own, states, outer = set(region.before), list[dict[object, Any]](), graph.path
    graph.guard((count > 0).node)
    graph.regions.append(region)
    try:
        for turn in range(max(FEWEST_TURNS, 1 << (example - 1).bit_length())):
            runs = (count > turn).node
            graph.path = (
                outer if not turn else runs if outer is None else graph.add("and", (outer, runs))
            )
            try:
                source.turn(items.at(turn))
            except FAILURES:  # there may be no more to pad with, such as rows of a table
                if turn < example or (graph.ending and not isinstance(graph.ending, Refusal)):
                    raise
                graph.ending = None
                break
            states.append(region.contents())
            region.made = {}
    finally:
        graph.path = outer
        graph.leave(region, own)
    graph.guard((count <= len(states)).node)
    region.restore(states[-1])
    give_up = partial(region.meet_effect, graph)
    # A list is cut last, after any writes to its older items have been merged.
    for key, (place, before) in sorted(region.before.items(), key=lambda x: x[0][1] is slice):  # type: ignore[index]
        contents = [state.get(key, before) for state in states]
        if isinstance(place.key, slice):
            _pad_list(place, contents, count, give_up)
        elif any(content is not contents[0] for content in contents):
            merged = partial(_after_the_last_turn, contents, count, give_up)
            place.set(Undecided(merged) if key in own else merged())
            graph.choices.note_write(owner_of(place.holder))
    return True


def _after_the_last_turn(
    contents: list[Any], count: Symbol, give_up: Callable[[], NoReturn]
) -> Any:
    """Select what a place holds after `count` turns, from what it held after each turn."""
    terms = list(map(term_added, contents, contents[1:]))
    if all(term is not None for term in terms):
        with count.graph.linking():
            total = contents[0] + _weighted_sum(terms, [count > i for i in range(1, len(contents))])
        if isinstance(total, Value):
            choices = count.graph.choices
            stand_in = StandIn(total, count - 1, lambda: contents, give_up)
            choices.add(stand_in, choices.group_for(contents))
        return total
    result = contents[0]
    for turn, content in enumerate(contents[1:], 1):
        result = merge_now(count > turn, content, result)
    return result


def _pad_list(
    place: Place, tails: list[list[Any]], count: Symbol, give_up: Callable[[], NoReturn]
) -> None:
    """Cut a list to what `count` turns appended. `tails` has all its new items after each turn."""
    items, each = place.holder, len(tails[0])
    if not may_become_lazy(items) or any(len(tail) != each * n for n, tail in enumerate(tails, 1)):
        give_up()
    if any(a is not b for tail in tails for a, b in zip(tail, tails[-1])):  # a later turn's write
        give_up()
    items.become(LazyList, Padded(list(items), place.key.start + each * count), give_up)


class Padded(Lazy):
    """A lazy sequence of the first `length` items of a list. The others are padding."""

    def __init__(self, items: list[Any], length: Symbol) -> None:
        super().__init__(length, lambda i: look_up(items, i) if isinstance(i, Symbol) else items[i])
        self.items = items

    def total(self, start: Any = 0) -> Any:
        if not (self.items and all(is_number(x) or isinstance(x, Value) for x in self.items)):
            return sum(self, start)
        return start + _weighted_sum(self.items, [self.length > i for i in range(len(self.items))])


def _weighted_sum(terms: Sequence[Any], are_real: list[Symbol]) -> Any:
    """Add up the terms, with those of the padding multiplied by 0.

    Multiplying is much quicker than selecting, but 0 times infinity is NaN. So a guard checks that
    all the terms and their slopes are finite.
    """
    graph, seen = current(), set[Value]()
    nodes = (x for term in terms if isinstance(term, Value) for x in topological_order(term, seen))
    numbers = {id(x): x for node in nodes for x in local_slopes(node)}
    numbers |= {id(x): x for x in map(data_of, terms)}
    if (
        total := graph.total({x.node: 0 for x in numbers.values() if isinstance(x, Symbol)})
    ) is not None:
        graph.guard_finite(total)
    return sum(term * is_real for term, is_real in zip(terms, are_real))
