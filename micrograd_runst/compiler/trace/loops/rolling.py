"""Trace the body of a loop once, so that it stands for every turn.

Each carried number is replaced by a placeholder, the body runs, and everything that it wrote to is
restored. That run may show that more is carried than was thought, or that a float becomes a Value.
The body then runs again, until the numbers that come out of a turn have the same types as those
that go in. The last run becomes the `Loop` operation, and its results are assigned to the user's
variables.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial
from math import inf
from typing import Any, NoReturn

import numpy as np

from ....core.floats import Number
from ....core.nodes import to_value
from ....core.variables import standing_for_floats, stands_for_a_float
from ....engine import Value
from ..branching import FAILURES, variables_of
from ..choices import StandIn, owner_of
from ..errors import Line, users_line
from ..jumps import PREFIX, RESULT
from ..merging import NO_RESULT, Undecided, dtype_kind, merge
from ..places import MISSING, Place
from ..recording import Recording, Region, current
from ..symbol import Symbol
from .carried import NestType, containers_in, objects_in, part_at, shape_of
from .derivatives import Body, placeholder, run
from .sequences import AppendOnly, Extended, Lazy, LazyList, List, may_become_lazy
from .tapes import Tape

MOST_ATTEMPTS = 8  # runs of the body, to find out what it carries
LONGEST_PLAIN_LIST = 5_000  # after a fixed count of more turns, an appended list is lazy

Hook = Callable[..., Any]  # a function that the rewriter has made of a part of the user's loop


class UserLoop:
    """A loop in the traced code, which the rewriter has split into functions.

    - `turn` runs the body. For a `for`, it takes the item.
    - `assigned` has in its closure the variables that the body assigns.
    - `alive` says whether no `break` or `return` has come yet. Without jumps, it is None.
    - `test` gives the condition of a `while`.
    """

    def __init__(
        self, turn: Hook, assigned: Hook, alive: Hook | None, test: Hook | None = None
    ) -> None:
        self.turn, self.assigned, self.alive, self.test = turn, assigned, alive, test
        self.obstacle: Line | None = None  # the line that keeps it from being rolled, if one does

    @cached_property
    def variables(self) -> list[Place]:
        return variables_of(self.assigned)

    @cached_property
    def site(self) -> object:
        """A key that identifies this loop, and is the same in every trace."""
        function = getattr(self.turn, "__wrapped__", self.turn)
        return users_line() if function is None else function.__code__

    def can_roll(self) -> bool:
        graph = current()
        if graph.hints.unrolled and self.site in graph.hints.unrolled:
            self.obstacle = graph.hints.lines.get(self.site) or users_line()
            return False
        return graph.can_roll


class _Turn(Region):
    """One run of the body on placeholders, with a journal of the places that it wrote to."""

    longest_store = 64  # `table[i] = x` makes every entry carried, so the table must be small

    def __init__(self, graph: Recording, give_up: Callable[[], NoReturn]) -> None:
        super().__init__()
        self.start, self.give_up = len(graph), give_up
        self.running = placeholder(True).of_kind(bool)
        self.counter = placeholder(0).of_kind(int)
        self.placeholders: list[Any] = []
        # The objects that were built to hold placeholders: by id, the place where each was put.
        self.stand_ins: dict[int, object] = {}
        # Once the body has run:
        self.after: dict[object, Any] = {}
        self.goes_on: Any = False
        self.guard: int | None = None
        self.size = 0

    def meet_effect(self, graph: Recording) -> None:
        self.give_up()

    def meet_decision(self, graph: Recording, node: int) -> None:
        if node >= self.start:  # the next turn might go another way
            self.give_up()


def roll(
    source: UserLoop, condition: Any, step: Callable[[Number], Any], count: Number | None
) -> None:
    """Roll the loop `while condition: condition = step(turn)`, in which `turn` counts from 0.

    `count` is the number of turns, if that is known before the loop starts.
    """
    if any(_is_an_array_of_ints(place.get()) for place in source.variables):
        # As after `y = np.array([1, 0])`, it may hold floats from the second turn on.
        if not condition:
            return
        condition, step = step(0), partial(_one_turn_later, step)
        count = None if count is None else count - 1
    if condition is not False:
        _Roller(source, step, count).roll(condition)


def _is_an_array_of_ints(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and dtype_kind(thing) == "i"


def _one_turn_later(step: Callable[[Number], Any], turn: Number) -> Any:
    return step(turn + 1)


class _Roller:
    """Rolls one loop. Its dicts and sets of places are keyed by `Place.identity`.

    `places` are all the places that the body is known to write to, and `before` has what they held
    before the loop. `carried` has the type of each one that passes from turn to turn.
    """

    def __init__(
        self, source: UserLoop, step: Callable[[Symbol], Any], count: Number | None
    ) -> None:
        self.graph = graph = current()
        self.source, self.step, self.count = source, step, count
        self.give_up = partial(graph.retry, graph.hints.unrolled, source.site)
        self.variables = {place.identity: place for place in source.variables}
        self.places = dict(self.variables)
        self.before = {key: place.get() for key, place in self.places.items()}
        self.carried = {
            key: NestType(content)
            for key, content in self.before.items()
            if not self.places[key].name.startswith(PREFIX) and shape_of(content) is not None
        }
        # The places whose list or array is changed in place, so that its entries are carried.
        self.kept: set[object] = set()
        # By id, the lists that the body appends to. The last item of each can be carried too, and
        # is then kept in a list of its own, which gives it a place.
        self.lists: dict[int, List] = {}
        self.last_items: dict[int, list[Any]] = {}
        self._holders: set[int] = (
            set()
        )  # the ids of the objects whose attributes or items it carries
        self._previous_run: _Turn | None = None
        self._is_repeat = False  # whether the next run has the same placeholders as that one

    def roll(self, condition: Any) -> None:
        for _ in range(MOST_ATTEMPTS):
            turn = self._run_body()
            if not self._revise(turn):
                with self.graph.linking():
                    return self._finish(turn, condition)
        self.give_up()

    def _run_body(self) -> _Turn:
        """Run the body on placeholders, with guards of its own, and then undo all its writes."""
        graph, turn = self.graph, _Turn(self.graph, self.give_up)
        saved = graph.guards, graph.checks, graph.decided, graph.path, graph.exactness_guards
        graph.guards, graph.checks, graph.decided, graph.path = {}, [], dict(graph.decided), None
        graph.exactness_guards, graph.powers, loops = [], {}, len(graph.loops)
        earlier = {key: list(items) for key, items in self.lists.items()}
        graph.regions.append(turn)
        try:
            floats = self._put_placeholders(turn)
            for key, items in self.lists.items():
                items.become(AppendOnly, self.give_up, self.give_up)
                items.last = self.last_items.get(key, [])  # for `xs.append(xs[-1] + h)`
                turn.note(Place(items, slice(1, None)))
            with standing_for_floats(floats) if floats else nullcontext():
                turn.goes_on = self.step(turn.counter)
            for key, last in self.last_items.items():
                last[0] = self.lists[key][-1]
            turn.after, turn.guard = turn.contents(), graph.all_guards()
            turn.size = (len(graph) - turn.start) + sum(8 * size for _, size in graph.loops[loops:])
        except FAILURES:
            if graph.ending is None or isinstance(graph.ending, FAILURES):
                graph.ending = None
                self.give_up()
            raise
        finally:
            graph.regions.remove(turn)
            graph.guards, graph.checks, graph.decided, graph.path, graph.exactness_guards = saved
            graph.powers, graph.loops[loops:] = {}, []
        if self._is_repeat and self._previous_run:
            # A place that the same run did not write to before is in an object that it has made.
            for own in turn.before.keys() - self._previous_run.before.keys():
                del turn.before[own]
        turn.restore({})
        for key, items in self.lists.items():
            items.be_plain(earlier[key])
        return turn

    def _put_placeholders(self, turn: _Turn) -> list[Value]:
        """Put placeholders in the carried places, and empty the body's other variables.

        Return the new Values that must compare as floats do, like the arguments inside `grad`.
        """
        floats = []
        for key, place in self.places.items():
            turn.note(place)
            if key in self.carried:
                nest, before = self.carried[key], self.before[key]
                starts = nest.encode(before)
                turn.placeholders += (made := list(map(placeholder, starts)))
                floats += [
                    x
                    for x, y in zip(made, starts)
                    if isinstance(y, Value) and stands_for_a_float(y)
                ]
                place.set(nest.decode(iter(made), partial(self._note_placeholder, turn, key)))
            elif place.name.startswith(PREFIX):  # no jump has come, or this turn would not run
                place.set(NO_RESULT if place.name == RESULT else True)
            elif key not in self.kept:
                place.set(MISSING)
        return floats

    def _note_placeholder(self, turn: _Turn, key: object, new: Any, path: tuple[int, ...]) -> None:
        """Register an object of placeholders as a stand-in for the one that it replaces."""
        choices, start = self.graph.choices, part_at(self.before[key], path)
        turn.stand_ins[id(owner_of(new))] = key
        group = choices.group_for([start])
        if isinstance(new, Value):
            choices.add(StandIn(new, None, lambda: [start], self.give_up), group)
        else:
            group.append(
                StandIn(new, None, lambda: [start, part_at(turn.after[key], path)], self.give_up)
            )
            choices.of_any_turn[id(owner_of(new))] = group[-1]

    def _revise(self, turn: _Turn) -> bool:
        """Learn from one run of the body. Say whether it has to run again."""
        holders = (id(place.holder) for place, _ in turn.before.values())
        if written := {turn.stand_ins[x] for x in holders if x in turn.stand_ins}:
            for key in written:  # as in `v += h * a`: the array stays, and its entries are carried
                self.kept.add(key)
                del self.carried[key]
            return True
        has_changed = self._widen_types(turn)
        has_changed |= self._carry_other_places(turn)
        # An object that each turn makes anew differs between two runs. Any other place is carried.
        unknown = turn.before.keys() - self.places.keys() - {(x, slice) for x in self.lists}
        is_repeat, self._is_repeat = self._is_repeat, not has_changed
        self._previous_run = turn
        return has_changed or bool(unknown and not is_repeat)

    def _widen_types(self, turn: _Turn) -> bool:
        """Widen the carried types to suit what the turn left. Say whether any changed."""
        has_changed = False
        for key, nest in list(self.carried.items()):
            is_wider = None if self._is_shared(turn, key) else nest.widen(turn.after[key])
            if is_wider is None:
                if key not in self.variables:
                    self.give_up()
                del self.carried[key]  # what it held before the loop has nothing to do with it
            has_changed |= is_wider is not False
        return has_changed

    def _is_shared(self, turn: _Turn, key: object) -> bool:
        """Whether two runs have left the very same container in a place, as `previous = y` may.

        The loop would pass on a copy of its numbers, which would miss any write to it. So does an
        object that the body has written to count.
        """
        earlier = self._previous_run.after.get(key) if self._previous_run else None
        is_the_same = not containers_in(earlier).isdisjoint(containers_in(turn.after[key]))
        return is_the_same or self._is_written(turn.after[key])

    def _is_written(self, nest: Any) -> bool:
        """Whether a part of it holds a carried place, and so has its old numbers again by now."""
        return any(id(owner_of(x)) in self._holders for x in objects_in(nest))

    def _carry_other_places(self, turn: _Turn) -> bool:
        """Carry the attributes, items and lists that the last two runs both wrote to.

        Say whether there were any new ones.
        """
        known = len(self.places) + len(self.lists)
        for key, (place, before) in turn.before.items():
            if (
                key in self.places
                or self._previous_run is None
                or key not in self._previous_run.before
            ):
                continue
            if isinstance(place.key, slice) and type(place.holder) is List:
                if self._is_shared(turn, key):
                    self.give_up()
                self._add_list(place.holder, turn.after[key])
            elif isinstance(place.key, slice) or shape_of(before) is None:
                self.give_up()
            else:
                self._carry(place, before)
        return len(self.places) + len(self.lists) > known

    def _carry(self, place: Place, start: Any) -> None:
        key = place.identity
        self.places[key], self.before[key], self.carried[key] = place, start, NestType(start)
        self._holders.add(id(place.holder))

    def _add_list(self, items: List, appended: list[Any]) -> None:
        """Note a list that the body appends to, and carry its last item if the new ones match."""
        is_new = id(items) not in self.lists and items and appended
        if is_new and shape_of(items[-1]) == shape_of(appended[-1]) is not None:
            self._carry(Place(self.last_items.setdefault(id(items), items[-1:]), 0), items[-1])
        self.lists[id(items)] = items

    def _finish(self, turn: _Turn, condition: Any) -> None:
        """Make the `Loop` operation from the last run, and give its results to the user's code."""
        graph, after = self.graph, turn.after
        if any(after[key] is not self.before[key] for key in self.kept):
            self.give_up()
        # A variable that is not carried keeps what the last turn gave it.
        others = self.variables.keys() - self.carried.keys() - self.kept
        if any(containers_in(after[key]) & self.lists.keys() for key in others):
            self.give_up()  # as in `return path`: that would be the list without its new items
        last = {
            key: NestType(after[key])
            for key in self.variables
            if key in others and shape_of(after[key]) and not self._is_written(after[key])
        }
        lasts = [x for key, nest in last.items() for x in nest.encode(after[key])]
        zeros = [to_value(0.0) if isinstance(x, Value) else 0.0 for x in lasts]
        tails = {key: after[key, slice] for key in self.lists}
        if any(shape_of(x) is None or self._is_written(x) for x in tails.values()):
            self.give_up()
        rows = {key: NestType(tail) for key, tail in tails.items()}

        goes_on, guards = turn.goes_on, [] if turn.guard is None else [Symbol(graph, turn.guard)]
        if guards:  # a failed guard may have left numbers on which the loop would never end
            goes_on = goes_on & (abs(guards[0]) < inf)
        body = Body(
            starts=[self._may_start(condition), 0, *self._encoded(self.before), *zeros],
            placeholders=[turn.running, turn.counter, *turn.placeholders, *map(placeholder, zeros)],
            nexts=[goes_on, turn.counter + 1, *self._encoded(after), *lasts],
            terms=guards,
            row=[x for key, nest in rows.items() for x in nest.encode(tails[key])],
            counters={turn.counter.node: (1, 0)},
            give_up=self.give_up,
        )
        outcome = run(body)
        for total in outcome.totals:
            graph.guard_finite(total.node)
        turns = outcome.turns if self.count is None else self.count
        graph.loops.append((turns, turn.size))
        graph.rolled.add(self.source.site)

        finals, has_run = iter(outcome.finals[2:]), turns > 0
        for key, nest in self.carried.items():
            note = partial(self._note_result, has_run, self.before[key], after[key])
            self._assign(key, nest.decode(finals, note))
        for key in self.variables:
            if key in others:
                content = after[key]
                if key in last:
                    content = last[key].decode(
                        finals, partial(self._note_result, True, content, content)
                    )
                elif content is not MISSING and content is not NO_RESULT:
                    content = Undecided(self.give_up)
                self._assign(
                    key, content if has_run is True else merge(has_run, content, self.before[key])
                )
        start = 0
        for key, nest in rows.items():
            columns = range(start, start := start + len(nest.encode(tails[key])))
            self._append(self.lists[key], nest, outcome.tape, columns, turns)

    def _encoded(self, contents: dict[object, Any]) -> list[Any]:
        return [x for key, nest in self.carried.items() for x in nest.encode(contents[key])]

    def _may_start(self, condition: Any) -> Any:
        """The condition for the first turn, which is false if a plain call would skip the loop.

        Compiled code runs both sides of a branch, and goes on after a guard has failed. On such
        numbers a loop might never end.
        """
        graph = self.graph
        conditions = [region.running for region in graph.regions if isinstance(region, _Turn)]
        if graph.path is not None:
            conditions.append(Symbol(graph, graph.path).of_kind(bool))
        if type(self.count) is not int and (guard := graph.all_guards()) is not None:
            conditions.append(abs(Symbol(graph, guard)) < inf)
        for other in conditions[::-1]:
            condition = other & condition
        return condition

    def _note_result(
        self, has_run: Any, before: Any, after: Any, new: Any, path: tuple[int, ...]
    ) -> None:
        """Register an object that the loop leaves as a stand-in.

        It stands for the object from the last turn, or for the one from before the loop if no turn
        ran.
        """
        choices, start, end = self.graph.choices, part_at(before, path), part_at(after, path)
        from_the_body = StandIn(object(), None, lambda: [end], self.give_up)
        choices.add(from_the_body)
        options = (start, from_the_body.thing)
        choices.add(
            StandIn(new, has_run, lambda: options, self.give_up), choices.group_for([start, end])
        )
        choices.from_loops.add(id(new))

    def _assign(self, key: object, content: Any) -> None:
        if key not in self.variables:
            self.graph.note(self.places[key])
        self.places[key].set(content)

    def _append(
        self, items: List, nest: NestType, tape: Tape, columns: range, turns: Number
    ) -> None:
        """Extend a list with the items on the tape. If they are many or uncounted, it is lazy."""

        choices, parts = self.graph.choices, objects_in(nest.example)
        copied = choices.group_for(x for part in parts for x in (part, *choices.sources_of(part)))

        def note(new: Any, path: tuple[int, ...]) -> None:
            self._note_result(True, nest.example, nest.example, new, path)
            choices.of_any_turn[id(owner_of(new))] = choices.stand_ins[id(owner_of(new))]

        def appended_in(turn: Number) -> list[Any]:
            if not copied.is_current:  # something that the tape has a copy of has since changed
                self.give_up()
            with self.graph.linking():
                return nest.decode(iter(tape.read(turn, columns)), note)

        self.graph.note(Place(items, slice(len(items), None)))
        earlier, each = list(items), len(nest.example)
        is_short = type(turns) is int and turns <= LONGEST_PLAIN_LIST
        if is_short or each != 1 or len(earlier) > 8 or not may_become_lazy(items):
            for turn in range(turns):
                items += (new_items := appended_in(turn))
                choices.rows |= {id(x): (nest, turn) for x in objects_in(tuple(new_items))}
        else:
            appended = Lazy(turns, lambda turn: appended_in(turn)[0])
            items.become(LazyList, Extended(earlier, appended), self.give_up)
