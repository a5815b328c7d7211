"""Objects that stand for one of several others, when the trace does not know which.

`w if x > 0 else v` and `rows[i]` give an existing Value or list in a plain call. A trace has to
make a new one, whose numbers are selected from theirs. Such a *stand-in* is as good as the real
thing until somebody writes to either of them, or asks which object it is. Then the trace starts
again, and this time makes the choice with a guard.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...core.floats import Number
from ...engine import CONSTANT, Value, operands, topological_order
from .errors import Unusable


class StandIn(NamedTuple):
    thing: Any
    pick: Number | None  # which of the options it is, if the graph knows
    options: Callable[[], Sequence[Any]] | None  # None if they are not among the traced objects
    give_up: Callable[[], NoReturn]


class Group(list[StandIn]):
    """The stand-ins that have been made from the same sources."""

    is_current = True  # until one of the sources is written to


class Choices:
    """The stand-ins of one trace."""

    def __init__(self) -> None:
        self.stand_ins: dict[int, StandIn] = {}  # by id
        self.from_loops: set[int] = set()  # the ids of those that a rolled loop has given
        # By id, a loop's containers that stand for those of any turn. They may be written to.
        self.of_any_turn: dict[int, StandIn] = {}
        self.rows: dict[int, tuple[object, int]] = {}  # by id, the list and turn of a loop's item
        self._groups: dict[int, list[Group]] = defaultdict(list)  # by the id of a source
        self._sources: list[Any] = []  # kept alive, so that no id is used again
        self._weights: dict[Value, Number] = {}  # the sources that are leaves, with their numbers
        self._is_value: dict[Value, Any] = {}
        self._sorted: set[Value] = set()

    def group_for(self, sources: Iterable[Any]) -> Group:
        group = Group()
        for source in sources:
            if isinstance(source, (list, dict, np.ndarray, Value)):
                self._sources.append(source := owner_of(source))
                self._groups[id(source)].append(group)
                if isinstance(source, Value) and source._a is None and source._wide is None:
                    self._weights[source] = source.data
        return group

    def add(self, stand_in: StandIn, group: Group | None = None) -> None:
        self.stand_ins[id(owner_of(stand_in.thing))] = stand_in
        if group is not None:
            group.append(stand_in)

    def need_identity(self, thing: Any) -> None:
        if stand_in := self.stand_ins.get(id(owner_of(thing))):
            stand_in.give_up()

    def sources_of(self, thing: Any) -> list[Any]:
        """Every other object that `thing` may turn out to be, through any number of turns."""
        found = {id(thing): thing}
        for x in (waiting := [thing]):
            key = id(owner_of(x))
            stand_in = self.stand_ins.get(key) or self.of_any_turn.get(key)
            options = stand_in.options() if stand_in and stand_in.options else ()
            if stand_in and type(stand_in.pick) is bool:
                options = [options[stand_in.pick]]
            waiting += [found.setdefault(id(y), y) for y in options if id(y) not in found]
        return waiting[1:]

    def may_repeat(self, item: Any) -> bool:
        """Whether several turns of a loop may have appended this very object."""
        return any(id(owner_of(x)) in self.of_any_turn for x in self.sources_of(item))

    def are_apart(self, a: Any, b: Any) -> bool:
        """Whether two turns of one loop have each made one of these."""
        first, second = self.rows.get(id(a)), self.rows.get(id(b))
        if not (first and second) or self.may_repeat(a) or self.may_repeat(b):
            return False
        return first[0] is second[0] and first[1] != second[1]

    def note_write(self, thing: Any) -> None:
        """The stand-ins that were made from `thing` no longer have its numbers."""
        for group in self._groups.pop(id(thing), ()):
            group.is_current = False
            while group:
                stand_in = group.pop()
                _make_unusable(stand_in.thing, Unusable(stand_in.give_up))
                self.note_write(owner_of(stand_in.thing))

    def note_updates(self) -> None:
        """Code without hooks, such as our optimisers, may have changed some weights."""
        for weight in [x for x, number in self._weights.items() if x.data is not number]:
            del self._weights[weight]
            self.note_write(weight)

    # `max(value, 0)` may be a Value or a plain number. Its stand-in is always a Value.

    def note_type(self, stand_in: Value, is_value: Any) -> None:
        if is_value is not True or self._is_value:
            self._is_value[stand_in] = is_value

    def is_value(self, thing: Any) -> Any:
        """Whether the plain call has a Value here: a bool, or a Symbol for one."""
        if not isinstance(thing, Value) or not (known := self._is_value):
            return isinstance(thing, Value)
        for node in topological_order(thing, self._sorted):
            if node not in known:
                flags = [known.get(x, True) for x in operands(node) if x._rule is not CONSTANT]
                is_certain = not flags or any(flag is True for flag in flags)
                known[node] = is_certain or reduce(or_, flags)
        return known.get(thing, True)


def owner_of(thing: Any) -> Any:
    """The array that a view looks into. Anything else is its own owner."""
    while isinstance(thing, np.ndarray) and isinstance(thing.base, np.ndarray):
        thing = thing.base
    return thing


def _make_unusable(thing: Any, unusable: Unusable) -> None:
    if isinstance(thing, Value):
        thing.data = unusable
    elif isinstance(thing, np.ndarray):
        np.frompyfunc(lambda _: unusable, 1, 1)(items := thing.view(np.ndarray), out=items)
    else:
        for key in list(thing) if isinstance(thing, dict) else range(len(thing)):
            thing[key] = unusable
