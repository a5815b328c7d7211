"""Run a `for` or a `while`, and choose whether to roll it.

A loop is rolled if only the compiled code will know how many turns it has. If the count is fixed,
unrolling is often better, because the compiler's later passes then find vectors and matrix products
among the turns. So such a loop is rolled only in the cases that are listed below.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice
from operator import length_hint
from typing import Any

import numpy as np

from ....core.nests import leaves
from ....core.nodes import data_of
from ..conditions import branch, truth
from ..effort import UNROLLED, TooDear, TooLong
from ..errors import users_line
from ..lookups import Table
from ..recording import Recording, Region, current
from ..symbol import Symbol
from .padding import pad
from .rolling import Hook, UserLoop, roll
from .sequences import Lazy, as_lazy, is_lazy

# A loop of a fixed count is rolled in any of these cases:
FEWEST_ROLLED = 64  # it has this many turns, and each depends on the one before
FEWEST_ROLLED_AFTER_A_BREAK = 16  # it has this many, and a computed condition may end it early
FEWEST_WITH_LOOPS = 4  # it has more than this many, and each holds a rolled loop
HUGE = 400_000  # unrolled, it would have this many nodes

# While a loop is unrolled:
TURNS_TO_JUDGE = 1_000  # after this many turns, estimate whether the rest will fit in the graph
TURNS_TO_ESTIMATE = 8  # after this many, estimate the size of a loop that should have been rolled
MOST_AFTER_A_BREAK = 64  # trace this many turns after a `break` or `return` that may have come


def for_loop(items: Any, turn: Hook, assigned: Hook, alive: Hook | None = None) -> None:
    """Trace a `for` over `items`. `UserLoop` explains `turn`, `assigned` and `alive`."""
    graph, source = current(), UserLoop(turn, assigned, alive)
    if is_lazy(items):
        lazy = items.start()
        if source.can_roll():
            return _roll_over(source, lazy)
        if alive is None and isinstance(lazy.length, Symbol) and pad(source, lazy):
            return None
        if source.obstacle and isinstance(lazy.length, Symbol):
            graph.hints.blame(UNROLLED, source.obstacle)
        # A list is run over as itself, because the body may change it.
        if isinstance(items, list):
            return _unroll(source, iter(items), len(items), False)
        return _unroll(source, map(lazy.at, range(turns := len(lazy))), turns, False)
    iterator = iter(items)
    remaining = _length_of(iterator)
    if remaining > FEWEST_WITH_LOOPS and source.can_roll():
        steps = (lambda: _turn_if_alive(source, item) for item in iterator)  # noqa: B023
        if _is_worth_rolling(graph, source, steps, remaining):
            return _roll_the_rest(source, items, iterator)
    return _unroll(source, iterator, _length_of(iterator), remaining > 0)


def _roll_the_rest(source: UserLoop, items: Any, iterator: Iterator[Any]) -> None:
    """Roll the turns that `iterator` has left, or unroll them if its items cannot be looked up."""
    graph = current()
    copy = graph.choices.group_for(_sequences_behind(iterator))
    rows = items[len(items) - _length_of(iterator) :] if type(items) is range else list(iterator)
    if (lazy := _rows_as_lazy(graph, rows)) is not None:
        _roll_over(source, lazy)
    else:
        _unroll(source, iter(rows), len(rows), True)
    if not copy.is_current:  # the body has written to a sequence after its items were taken
        graph.retry(graph.hints.unrolled, source.site)


def _unroll(source: UserLoop, iterator: Iterator[Any], length: int, may_read_ahead: bool) -> None:
    """Trace every turn. `length` is their number, or 0 if that is not known.

    After a `break` that may or may not have come, the next turns are traced as branches, if
    `may_read_ahead` says that taking their items has no effect.
    """
    graph, turn, alive = current(), source.turn, source.alive
    spare = MOST_AFTER_A_BREAK if may_read_ahead and graph.can_merge else 0
    for _ in _within_limits(source, 0 if alive else length):
        if isinstance(is_alive := alive is None or truth(alive()), Symbol):
            spare -= 1
        if (spare < 0 or not isinstance(is_alive, Symbol)) and not is_alive:
            return None
        if (item := next(iterator, iterator)) is iterator:
            return None
        if graph.path is not None:
            graph.spend_step()
        turn(item) if alive is None else _turn_if_alive(source, item)


def _within_limits(source: UserLoop, length: int) -> Iterator[int]:
    """Count the turns of an unrolled loop, and end the trace once it is sure to grow too large."""
    graph = current()
    nodes, size, unrolled = len(graph), graph.size, graph.unrolled
    for turns in count():
        if turns == TURNS_TO_JUDGE:
            graph.check_room((len(graph) - nodes) * (length - turns) // turns)
        if source.obstacle and turns:
            graph.unrolled = unrolled + (grown := graph.size - size)
            to_come = grown * max(length - turns, 0) // turns if turns >= TURNS_TO_ESTIMATE else 0
            if graph.unrolled + to_come > graph.effort.unrolled:
                graph.stop(TooLong(UNROLLED, source.obstacle))
        graph.turns += 1
        if graph.cost > graph.effort.nodes:
            graph.stop(TooDear(""))
        yield turns


def _turn_if_alive(source: UserLoop, item: Any) -> bool:
    """Run a turn unless a jump has ended the loop. Say whether another turn may follow."""
    is_alive = source.alive is None or truth(source.alive())
    branch(is_alive, lambda: source.turn(item), lambda: None, source.assigned)
    return source.alive is None or truth(source.alive()) is not False


def _roll_over(source: UserLoop, items: Lazy) -> None:
    """Roll a `for` over a lazy sequence."""

    def goes_on(turns: Any) -> Any:
        has_more = turns < items.length
        return has_more if source.alive is None else truth(source.alive()) & has_more

    def step(turn: Any) -> Any:
        source.turn(items.at(turn))
        return goes_on(turn + 1)

    roll(source, goes_on(0), step, None if source.alive else items.length)


def while_loop(test: Hook, turn: Hook, assigned: Hook, alive: Hook | None) -> None:
    """Trace a `while`. It is unrolled until its condition is computed, or it proves to be long."""
    graph, source = current(), UserLoop(turn, assigned, alive, test)

    def goes_on() -> Any:
        if alive is None:
            return truth(test())
        return truth(branch(alive(), lambda: truth(test()), lambda: False, assigned))

    def step(_: object = None) -> Any:
        turn()
        return goes_on()

    condition = goes_on()

    def known_turns() -> Iterator[Hook]:
        def one() -> bool:
            nonlocal condition
            return (condition := step()) is True

        return (one for _ in iter(lambda: condition is True, False))

    for turns in _within_limits(source, 0):
        # A count that is known here, but long, as in `while t < 10`, gets the same test as a `for`.
        is_long = turns == FEWEST_ROLLED and condition is True and source.can_roll()
        is_worth = is_long and _is_worth_rolling(graph, source, known_turns(), 100 * FEWEST_ROLLED)
        if (
            (isinstance(condition, Symbol) or is_worth)
            and condition is not False
            and source.can_roll()
        ):
            return roll(source, condition, step, None)
        if source.obstacle and isinstance(condition, Symbol):
            graph.hints.blame(UNROLLED, source.obstacle)
        if not condition:
            return None
        graph.spend_step()
        condition = step()


def _is_worth_rolling(
    graph: Recording, source: UserLoop, steps: Iterator[Hook], turns: int
) -> bool:
    """Unroll up to three turns, and judge by them whether to roll a loop of this many `turns`.

    Each of the `steps` runs one turn, and says whether the loop may go on. The first turn shows the
    size of the body. The next two show whether turns write to the same places, and whether each
    needs the one before.
    """
    start, loops = len(graph), len(graph.loops)
    if not all(step() for step in islice(steps, 1)):
        return False
    size = (len(graph) - start) * turns
    may_have_ended = source.alive is not None and isinstance(truth(source.alive()), Symbol)
    must_be_sequential = size < HUGE and len(graph.loops) == loops and not may_have_ended
    if may_have_ended and turns < FEWEST_ROLLED_AFTER_A_BREAK:
        return False
    if must_be_sequential and turns < FEWEST_ROLLED:
        return False
    trials = [_Trial(graph, source) for _ in range(2)]
    for trial in trials:
        if not trial.run(next(steps, lambda: False)) or source.obstacle:
            return False
    first, second = trials
    if first.targets(second) != second.targets(first):
        # Turns that fill a table independently, as an optimiser's do, are meant to be unrolled.
        source.obstacle = users_line() if second.depends_on(first) else None
        return False
    return not must_be_sequential or second.depends_on(first)


class _Trial(Region):
    """One unrolled turn, with the nodes that it made and the places that it wrote to."""

    def __init__(self, graph: Recording, source: UserLoop) -> None:
        super().__init__()
        self._graph, self._source = graph, source

    def meet_effect(self, graph: Recording) -> None:
        self._source.obstacle = users_line()

    def run(self, step: Hook) -> bool:
        graph, self.start = self._graph, len(self._graph)
        for place in self._source.variables:
            self.note(place)
        own = set(self.before)
        graph.regions.append(self)
        try:
            return step()
        finally:
            graph.leave(self, own)
            self.stop, self.after = len(graph), self.contents()

    def targets(self, other: _Trial) -> set[object]:
        """The places that this turn wrote to.

        An array that the `other` turn did not write to is left out, since it is probably a
        temporary.
        """
        holders = {id(place.holder) for place, _ in other.before.values()}
        places = (place for place, _ in self.before.values())
        return {
            x.identity for x in places if id(x.holder) in holders or not _is_temporary(x.holder)
        }

    def depends_on(self, earlier: _Trial) -> bool:
        """Whether this turn used the earlier turn's results for more than a running total.

        A running total does not count, because an unrolled sum can be vectorised.
        """
        contents = [x for x in earlier.after.values() if not is_lazy(x)]
        numbers = (data_of(leaf) for content in contents for leaf in leaves(content))
        carried = {x.node for x in numbers if isinstance(x, Symbol) and x.node >= earlier.start}
        graph = self._graph
        for node in range(self.start, self.stop):
            if not carried.isdisjoint(graph.arguments[node]):
                if graph.ops[node] not in ("add", "sub"):
                    return True
                carried.add(node)
        return False


def _is_temporary(holder: Any) -> bool:
    return isinstance(holder, np.ndarray)  # as in `slope = f(x); slope *= dt`


def _length_of(iterator: Any) -> int:
    """How many items the iterator has left, or 0 if taking them early could have an effect."""
    if type(iterator) in (zip, enumerate):
        parts = [x for x in iterator.__reduce__()[1] if type(x) is not int]
        return min(map(_length_of, parts), default=0)
    return length_hint(iterator) if type(iterator) in _SEQUENCE_ITERATORS else 0


def _sequences_behind(iterator: Any) -> list[Any]:
    """The lists and arrays that it takes its items from. Its length must be known."""
    parts = [x for x in iterator.__reduce__()[1] if type(x) is not int]
    if type(iterator) in (zip, enumerate):
        return [sequence for part in parts for sequence in _sequences_behind(part)]
    return parts


_SEQUENCES: tuple[Any, ...] = [], (), range(0), reversed([])
_SEQUENCE_ITERATORS = {type(iter(x)) for x in (*_SEQUENCES, np.zeros(0))}


def _rows_as_lazy(graph: Recording, rows: Any) -> Lazy | None:
    """A lazy view of a loop's items, or None if they cannot be looked up by a computed index.

    Tuples are looked up part by part, since the parts of a `zip` may differ in shape.
    """
    if type(rows) is range or not rows:
        return as_lazy(rows) if rows else None
    if set(map(type, rows)) == {tuple} and len(set(map(len, rows))) == 1:
        parts: Any = [_rows_as_lazy(graph, list(column)) for column in zip(*rows)]
        if any(part is None for part in parts):
            return None
        return Lazy(len(rows), lambda i: tuple(part.at(i) for part in parts))
    if set(map(type, rows)) == {int} and rows == list(range(rows[0], rows[0] + len(rows))):
        return as_lazy(range(rows[0], rows[0] + len(rows)))
    return as_lazy(rows) if Table.of(graph, rows).kinds else None
