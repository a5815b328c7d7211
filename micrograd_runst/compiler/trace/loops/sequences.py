"""Sequences whose length, or whose items, only the compiled code will know.

Such a sequence is *lazy*: it has a `length`, and gives the item `at` a computed index. A loop over
one can be rolled. Anything else that is done with it needs its items, and fixes its length first.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from ....core.floats import Number, select
from ..arguments import Structure, Unflattener, taking_from, width_of
from ..choices import StandIn
from ..effort import NEEDS_A_LENGTH
from ..errors import Unusable, users_line
from ..hints import PLAIN_ZIPS
from ..lookups import look_up
from ..merging import merge_now
from ..reads import new
from ..recording import current
from ..symbol import Symbol, node_of


class Lazy:
    """A sequence that is given by its `length` and by a function, `at`, from an index to an item.

    `kind` is the type that it has in a plain call, such as `list`, `range` or `zip`.
    """

    def __init__(self, length: Number, at: Callable[[Any], Any], kind: type = list) -> None:
        self.length, self.at, self.kind = length, at, kind
        self._is_spent = False
        if hasattr(kind, "__next__"):
            new(self)

    def start(self) -> Lazy:
        """Return the sequence for a loop to run over. If it stands for an iterator, only once."""
        if self._is_spent:
            raise TypeError("an iterator is used twice")
        if hasattr(self.kind, "__next__"):
            current().change_for_good(self)
            self._is_spent = True
        return self

    def __len__(self) -> int:
        if isinstance(self.length, Symbol):
            self.length.graph.hints.blame(NEEDS_A_LENGTH, users_line())
        return operator.index(self.length)

    def __iter__(self) -> Iterator[Any]:
        return map(self.start().at, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if hasattr(self.kind, "__next__") or not isinstance(key, (int, np.integer, slice)):
            raise TypeError(f"a {self.kind.__name__} of varying length cannot take this index")
        if isinstance(key, slice):
            return self._slice(key)
        index = key + self.length if not isinstance(key, Symbol) and key < 0 else key
        _require((index >= 0) & (index < self.length))
        return self.at(index)

    def _slice(self, key: slice) -> Any:
        if isinstance(key.step, Symbol) or key.step not in (None, 1, -1):
            return list(self)[key] if self.kind is list else self._unsupported()
        if key.step == -1:
            return (
                _backwards(self, self.kind) if key == slice(None, None, -1) else self._unsupported()
            )
        start = 0 if key.start is None else self._bound(key.start)
        stop = self.length if key.stop is None else self._bound(key.stop)
        # If the slice has any items, a start that is a small constant is in range.
        first = key.start if type(key.start) is int and key.start >= 0 else start
        at = self.at  # a slice is a copy, so it keeps these items whatever becomes of the list
        return Lazy(_at_least(stop - start, 0), lambda i: at(i + first), self.kind)

    def _bound(self, index: Any) -> Any:
        """Clip one end of a slice to the sequence, as Python does."""
        index = select(index < 0, _at_least(index + self.length, 0), index)
        return _smaller(index, self.length)

    def _unsupported(self, *_: object) -> NoReturn:
        raise TypeError(f"this cannot be done to a {self.kind.__name__} of varying length")

    __eq__ = __ne__ = __repr__ = __hash__ = _unsupported


class Extended(Lazy):
    """The few items that a list had `earlier`, and then those that a rolled loop has `appended`."""

    def __init__(self, earlier: list[Any], appended: Lazy) -> None:
        super().__init__(len(earlier) + appended.length, self._item)
        self.earlier, self.appended = earlier, appended

    def _item(self, index: Number) -> Any:
        if not isinstance(index, Symbol) and index < len(self.earlier):
            return self.earlier[index]
        item = self.appended.at(index - len(self.earlier))
        for i, other in enumerate(self.earlier if isinstance(index, Symbol) else ()):
            item = merge_now(index == i, other, item)
        return item


class TapeArgument(Lazy):
    """An argument whose length changes from call to call. Its items are the rows of a tape."""

    def __init__(
        self, tape: Symbol, length: Symbol, kind: type, item: Structure, position: int
    ) -> None:
        super().__init__(length.of_kind(int), self._row, kind)
        self._tape, self._item, graph = tape, item, tape.graph
        self._give_up = partial(graph.retry, graph.hints.fixed_length, position)
        graph.lengths[length.node] = position
        if kind is np.ndarray:
            self.shape = (self.length, *(item[1] if isinstance(item, tuple) else ()))

    def _row(self, index: Number) -> Any:
        graph = self._tape.graph
        nodes = graph.row(self._tape.node, node_of(graph, index), width_of(self._item))
        builder = Unflattener(taking_from(Symbol(graph, x) for x in nodes), lambda kind: kind)
        row = builder.build(self._item)
        for part in builder.mutables:
            graph.choices.add(StandIn(part, None, None, self._give_up))
        return row


class List(list[Any]):
    """A list that traced code has made, and that a loop may append to.

    It becomes a `LazyList` or an `AppendOnly` by changing its class in place, so that every
    variable which holds it sees the change.
    """

    __slots__ = ("give_up", "guards", "last", "lazy", "path")
    is_plain_list = True
    lazy: Any
    last: list[Any]

    def become(self, kind: type[List], lazy: Any, give_up: Callable[[], NoReturn]) -> None:
        """Drop the items and take on another class. Note which guards and path are current."""
        # Code written in C may read a list's storage directly, and then finds only this.
        list.__setitem__(self, slice(None), [Unusable(give_up)])
        self.__class__, self.lazy, self.last = kind, lazy, []
        self.give_up, self.guards, self.path = give_up, current().guards, current().path

    def be_plain(self, items: list[Any]) -> None:
        self.__class__ = List
        self[:] = items


class LazyList(List):
    """A list that a rolled loop has appended to. Any method but indexing makes it a plain list."""

    __slots__ = ()
    is_plain_list, kind = False, list
    length = property(lambda self: self.lazy.length)

    def start(self) -> Lazy:
        return self.lazy

    def __getitem__(self, key: Any) -> Any:
        return self.lazy[key]

    def __radd__(self, other: Any) -> Any:
        return other + list(self)

    def fix_length(self) -> None:
        """Become a plain list of the example's length, and guard that length.

        The list stays plain for the rest of the trace. A guard that is made in a later branch or
        loop body would hold only in there, so then the loop that made the list is unrolled.
        """
        graph, lazy, give_up = current(), self.lazy, self.give_up
        is_elsewhere = graph.guards is not self.guards or graph.path not in (None, self.path)
        if is_elsewhere and isinstance(lazy.length, Symbol):
            give_up()
        self.be_plain(list(lazy))
        lazy.at = lambda _: give_up()  # a loop that is running over it would miss any write


class AppendOnly(List):
    """A list whose earlier items the trace does not have, as in the body of a rolled loop.

    Code may append to it, and read back what it has appended. It may also read the item before
    those, if `last` holds that. Anything else calls `lazy`, which here is a function that ends the
    trace.
    """

    __slots__ = ()
    is_plain_list = False

    def __radd__(self, other: Any) -> Any:
        self.lazy()

    def __getitem__(self, key: Any) -> Any:
        known = self.last + self.appended()
        return known[key] if type(key) is int and -len(known) <= key < 0 else self.lazy()

    def appended(self) -> list[Any]:
        return list.copy(self)[1:]


def _when_plain(name: str) -> Callable[..., Any]:
    """A method for `LazyList` that makes the list plain, and then calls the list's own method."""

    def method(self: LazyList, *args: Any, **kwargs: Any) -> Any:
        for items in self, *args:  # as in `a + b`, where the list's method reads both directly
            if type(items) is LazyList:
                items.fix_length()
        return getattr(self, name)(*args, **kwargs)

    return method


# Replace every other method of a list, so that none of them sees the storage of these two classes.
_LEFT_ALONE = (
    "__class_getitem__ __doc__ __getattribute__ __getitem__ __hash__ __init__ __new__".split()
)
for _name in vars(list).keys() - _LEFT_ALONE | {"__reduce_ex__"}:
    setattr(LazyList, _name, _when_plain(_name))
    if _name not in ("append", "extend", "__iadd__"):
        setattr(AppendOnly, _name, lambda self, *_, **__: self.lazy())


def may_become_lazy(items: list[Any]) -> bool:
    """Not if a branch or a loop round this line may have to put the list back as it was."""
    regions = current().regions
    return type(items) is List and (not regions or id(items) in regions[-1].made)


def is_lazy(thing: Any) -> bool:
    return type(thing) is LazyList or issubclass(type(thing), Lazy)


def example_of(thing: Any) -> Any:
    """An object of the type that `thing` has in a plain call, for `isinstance` and `type`."""
    if isinstance(thing, List):
        return []
    if not isinstance(thing, Lazy):
        return thing
    return {list: [], tuple: (), range: range(0), np.ndarray: np.empty(0)}[thing.kind]


def as_lazy(items: Any) -> Lazy | None:
    """A lazy view of a range, list, tuple, array or lazy sequence. For anything else, None."""
    if is_lazy(items):
        return items.start()
    if type(items) is range:
        return Lazy(len(items), lambda i: items.start + items.step * i, range)
    if not isinstance(items, (list, tuple, np.ndarray)):
        return None
    return Lazy(len(items), lambda i: look_up(items, i) if isinstance(i, Symbol) else items[i])


def _require(condition: Any) -> None:
    """Check that an index is in range: with a guard if that is computed, and otherwise now."""
    if isinstance(condition, Symbol):
        condition.graph.guard(condition.node)
    elif not condition:
        raise IndexError("list index out of range")


def _at_least(a: Number, b: Number) -> Number:
    return select(a > b, a, b)


def _smaller(a: Number, b: Number) -> Number:
    return a if a is b else select(a < b, a, b)


def _backwards(items: Lazy, kind: type = reversed) -> Lazy:
    return Lazy(items.length, lambda i: items.at(items.length - 1 - i), kind)


# The built-in functions that keep a sequence lazy.


def _length(thing: Any) -> Any:
    return thing.length if is_lazy(thing) and not hasattr(thing.kind, "__next__") else len(thing)


def _range(*bounds: Any) -> Any:
    start, stop, step = (0, *bounds, 1)[:3] if len(bounds) == 1 else (*bounds, 1)[:3]
    is_computed = isinstance(start, Symbol) or isinstance(stop, Symbol)
    are_ints = all(isinstance(x, (int, np.integer)) for x in bounds)
    if not (is_computed and are_ints and current().can_roll and type(step) is int and step):
        return range(*bounds)
    start, stop = (x.of_kind(int) if isinstance(x, Symbol) else int(x) for x in (start, stop))
    span = (stop - start) * (1 if step > 0 else -1)
    length = span if abs(step) == 1 else -(-span // abs(step))
    return Lazy(_at_least(length, 0), lambda i: start + step * i, range)


def _zip(*sequences: Any, **options: Any) -> Any:
    can_be_lazy = all(
        is_lazy(x) or isinstance(x, (list, tuple, range, np.ndarray)) for x in sequences
    )
    graph = current()
    if not (any(map(is_lazy, sequences)) and can_be_lazy) or PLAIN_ZIPS in graph.hints.precautions:
        return zip(*sequences, **options)
    graph.zipped_lists += [(x, len(x)) for x in sequences if isinstance(x, list) and not is_lazy(x)]
    parts: Any = list(map(as_lazy, sequences))
    for part in parts[1:] if options.get("strict") else ():
        _require(part.length == parts[0].length)
    length = reduce(_smaller, (part.length for part in parts))
    return Lazy(length, lambda i: tuple(part.at(i) for part in parts), zip)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if not is_lazy(iterable):
        return enumerate(iterable, start)
    items = iterable.start()
    return Lazy(items.length, lambda i: (i + start, items.at(i)), enumerate)


def _reversed(items: Any) -> Any:
    return _backwards(items.start()) if is_lazy(items) else reversed(items)


def _pairwise(items: Any) -> Any:
    return _zip(items, items[1:]) if is_lazy(items) else itertools.pairwise(items)


OVERLOADS: dict[Any, Callable[..., Any]] = {
    len: _length,
    range: _range,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
    itertools.pairwise: _pairwise,
}
