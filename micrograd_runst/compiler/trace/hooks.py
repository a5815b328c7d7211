"""What rewritten code calls. Everything that it reads, calls or writes to passes through here."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sized
from functools import reduce
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...branches import checked_index, take
from ...core.ndarrays import object_array
from ...core.nodes import data_of
from ...engine import Value
from . import forks
from .draws import generator_of
from .forks import Side
from .libraries import USERS, is_impure, module_of
from .merging import NO_RESULT, Either, look_up, merge_now, original
from .places import MISSING, Place, in_cell
from .recording import Recording, being_traced, uses_opaque
from .symbol import TRUTHS, Symbol, kind_of
from .twins import TWINS

LONGEST_MERGED_LOOP = 64  # turns that are traced after a `break` or `return` that may have come
LONGEST_MERGED_STORE = 256  # entries of a list that `entries[i] = x` may write to

_CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)
_NUMBERS = frozenset({float, int, bool, Symbol})
_MUTABLE = (list, dict, set, deque, bytearray, np.ndarray)
# Functions and methods of libraries, and of this one, that change what they are given.
_WRITERS = frozenset(
    [
        "__delitem__",
        "__setattr__",
        "__setitem__",
        "_backward",
        "add",
        "append",
        "appendleft",
        "backward",
        "begin_step",
        "clear",
        "copyto",
        "delattr",
        "discard",
        "eval",
        "extend",
        "extendleft",
        "fill",
        "fill_diagonal",
        "heapify",
        "heappop",
        "heappush",
        "iadd",
        "insert",
        "insort",
        "next",
        "partition",
        "place",
        "pop",
        "popitem",
        "popleft",
        "put",
        "putmask",
        "remove",
        "resize",
        "reverse",
        "rotate",
        "setdefault",
        "setitem",
        "shuffle",
        "sort",
        "step",
        "train",
        "update",
        "zero_grad",
    ]
)

_current = being_traced.get


def load(thing: Any, name: str = "") -> Any:
    """`thing` has just been read from a variable, an attribute or a container."""
    if type(thing) in _NUMBERS or (graph := _current()) is None:
        return thing
    key = id(thing)
    if key in graph.aliases and graph.aliases[key][1].is_outdated():
        return original(graph, thing)
    if type(thing) is Value:
        return thing
    if isinstance(thing, Either):
        if (thing := thing.resolve()) is MISSING:
            raise UnboundLocalError(f"The variable {name!r} has no value.")
        return load(thing, name)
    if key in graph.opaque or (isinstance(thing, _CODE) and is_impure(thing)):
        graph.refuse(uses_opaque(name or graph.opaque.get(key, "something")))
    if graph.forks and isinstance(thing, Iterator) and key not in graph.forks[-1].made:
        graph.commit()
    return graph.stand_ins.get(key, thing)


def callee(function: Any, writes_to_argument: bool = False) -> Any:
    """What to call in the place of `function`."""
    if (graph := _current()) is None:
        return function
    if type(function) is FunctionType and module_of(function) == USERS:
        return function
    if twin := TWINS.get(id(function)):
        return twin
    if generator := generator_of(function):
        return graph.draws.recorder(generator, function)
    if not isinstance(function, _CODE) and hasattr(function, "__name__") and is_impure(function):
        graph.refuse(uses_opaque(function.__name__))
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if writes_to_argument or (name in _WRITERS and module_of(function) != USERS):
        if isinstance(owner, _MUTABLE):
            return getattr(in_place(owner, appends=name in ("append", "extend")), name)
        if not isinstance(function, np.ufunc) or writes_to_argument:
            graph.commit()
            graph.written_to += [None] * (name in ("step", "update"))
    if graph.forks and isinstance(function, type):
        return lambda *args, **kwargs: new(function(*args, **kwargs))
    return function


def new(thing: Any) -> Any:
    """`thing` has just been made."""
    if (graph := _current()) is not None and graph.forks:
        graph.forks[-1].made[id(thing)] = thing
    return thing


def real(thing: Any) -> Any:
    return thing if (graph := _current()) is None else original(graph, thing)


def no_result() -> Any:
    return NO_RESULT


def dtype_of(thing: Any) -> Any:
    items = thing.flat if isinstance(thing, np.ndarray) and thing.dtype == object else [thing]
    first = next((x for x in items if isinstance(x, Symbol)), None)
    return thing.dtype if first is None else np.dtype(first.__class__)


# Conditions


def truth(thing: Any) -> Any:
    """`bool(thing)`, or a Symbol for it."""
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
    outcome = _COMPARISONS[names[0]](left, right := rights[0]())
    return both(outcome, lambda: compare(names[1:], right, *rights[1:])) if rights[1:] else outcome


def _is(a: Any, b: Any) -> Any:
    for x, y in (a, b), (b, a):
        if isinstance(x, Symbol) and x.kind is bool and type(y) is bool:
            return x == y
    return a is b if a is None or b is None else real(a) is real(b)


def _equal(a: Any, b: Any) -> Any:
    return real(a) == real(b) if isinstance(a, Value) and isinstance(b, Value) else a == b


def _is_in(thing: Any, container: Any) -> Any:
    is_listed = isinstance(container, (list, tuple, set, frozenset, range, dict))
    if isinstance(thing, Symbol) and is_listed and len(container) <= LONGEST_MERGED_STORE:
        return reduce(operator.or_, (thing == x for x in container), False)
    return real(thing) in container


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge,
    "Eq": _equal, "NotEq": operator.ne,
    "Is": _is, "IsNot": lambda a, b: negate(_is(a, b)),
    "In": _is_in, "NotIn": lambda a, b: negate(_is_in(a, b)),
}  # fmt: skip


class Turns:
    """The items of a `for` loop that has a `break` or a `return` in it."""

    def __init__(self, items: Any) -> None:
        self.items = items
        is_short = isinstance(items, Sized) and len(items) <= LONGEST_MERGED_LOOP
        self.spare = LONGEST_MERGED_LOOP * (is_short or type(items) in (zip, enumerate))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


def is_over(turns: Turns, alive: Any) -> bool:
    if isinstance(alive := truth(alive), Symbol) and turns.spare and alive.graph.can_merge:
        turns.spare -= 1
        return False
    return not alive


# Containers and attributes


def item(container: Any, key: Any) -> Any:
    """`container[key]`"""
    if type(key) is not int and isinstance(container, (list, tuple, range, np.ndarray)):
        if isinstance(key, Symbol) and key.may_be_whole:
            return look_up(container, key)
        if isinstance(container, np.ndarray):
            key = _plain_key(key)
            parts = key if type(key) is tuple else (key,)
            if any(map(_is_traced, parts)):
                return _array_item(container, parts)
    return load(container[key])


def _is_traced(key: Any) -> bool:
    return isinstance(key, Symbol) or (isinstance(key, np.ndarray) and key.dtype == object)


def _plain_key(key: Any) -> Any:
    """A mask decides the size of the result, so it has to follow the example."""
    if isinstance(key, np.ndarray) and key.dtype == object and kind_of(key.flat[0]) in TRUTHS:
        return np.array([bool(x) for x in key.flat]).reshape(key.shape)
    return key


def _array_item(array: Any, parts: tuple[Any, ...]) -> Any:
    """`array[i, j]`, `array[:, j]`, `array[indices]` or `array[rows, columns]`."""
    if all(isinstance(part, np.ndarray) for part in parts):
        together = np.broadcast(*parts)
        rows = np.array([reduce(item, index, array) for index in together], dtype=object)
        return object_array(list(rows.flat), together.shape + rows.shape[1:])
    axis = next(i for i, part in enumerate(parts) if _is_traced(part))
    if not all(isinstance(part, (int, np.integer, slice)) for part in parts):
        return array[tuple(x.astype(int) if isinstance(x, np.ndarray) else x for x in parts)]
    entry, others = item(np.moveaxis(array, axis, 0), parts[axis]), parts[:axis] + parts[axis + 1 :]
    return item(entry, others) if others else entry


def in_place(thing: Any, appends: bool = True) -> Any:
    """`thing` is about to be changed by `+=`, or by one of its methods."""
    if not isinstance(thing, _MUTABLE) or (graph := _current()) is None:
        return thing
    thing = original(graph, thing)
    graph.written_to.append(id(thing))
    if appends and type(thing) is list:
        _note(graph, Place(thing, slice(len(thing), None)))
    else:
        _unless_new(graph, thing)
    return thing


def may_assign(mentions: FunctionType) -> None:
    """A function has declared global or nonlocal the variables that this lambda mentions."""
    if (graph := _current()) is not None:
        for cell in mentions.__closure__ or ():
            _note(graph, in_cell(cell))
        for name in mentions.__code__.co_names:
            _note(graph, Place(mentions.__globals__, name))


def _note(graph: Recording, place: Place) -> None:
    if graph.forks:
        graph.forks[-1].note(place)


def _unless_new(graph: Recording, thing: Any) -> None:
    if graph.forks and id(thing) not in graph.forks[-1].made:
        graph.commit()


_held = object.__getattribute__


class Target:
    """Stands for `x` in `x.name = ...`, `x[key] += ...` and `del x[key]`."""

    def __init__(self, thing: Any) -> None:
        object.__setattr__(self, "thing", real(thing))

    def __getattribute__(self, name: str) -> Any:
        return in_place(load(getattr(_held(self, "thing"), name), name))

    def __getitem__(self, key: Any) -> Any:
        return in_place(item(_held(self, "thing"), key))

    def __setattr__(self, name: str, content: Any) -> None:
        set_attribute(_held(self, "thing"), name, content)

    def __setitem__(self, key: Any, content: Any) -> None:
        thing, graph = _held(self, "thing"), _current()
        is_sequence = type(thing) is list or (isinstance(thing, np.ndarray) and thing.ndim == 1)
        if is_sequence and isinstance(key, Symbol) and len(thing) <= LONGEST_MERGED_STORE:
            position = checked_index(key, len(thing), allow_negative=True)
            for i in range(len(thing)):
                is_here = (position == i) | (position == i - len(thing))
                self[i] = merge_now(is_here, content, thing[i])
            return
        if graph is not None:
            graph.written_to.append(id(thing))
        if graph is not None and graph.forks:
            if is_sequence and type(key) is int:
                _note(graph, Place(thing, range(len(thing))[key]))
            elif type(thing) is dict and key in thing:
                _note(graph, Place(thing, key))
            else:
                _unless_new(graph, thing)
        thing[_plain_key(key)] = content

    def __delattr__(self, name: str) -> None:
        if (graph := _current()) is not None:
            graph.commit()
        delattr(_held(self, "thing"), name)

    def __delitem__(self, key: Any) -> None:
        if (graph := _current()) is not None:
            _unless_new(graph, _held(self, "thing"))
        del _held(self, "thing")[key]


def set_attribute(thing: Any, name: str, content: Any) -> None:
    thing = real(thing)
    if (graph := _current()) is not None and name != "grad":
        graph.written_to.append(id(thing))
    if graph is not None and graph.forks:
        if name in ("_backward", "_prev") or isinstance(thing, _MUTABLE):
            _unless_new(graph, thing)
        else:
            _note(graph, Place(thing, name))
    setattr(thing, name, content)


def _reduce_truths(join: Callable[[Any, Side], Any], neutral: bool) -> Callable[[Any], Any]:
    def twin(items: Any) -> Any:
        """`all` or `any`. The items after a computed one are traced too, under its condition."""
        result, done = neutral, object()
        remaining = iter(items)
        while True:
            found = [done]

            def advance() -> Any:
                found[0] = following = next(remaining, done)  # noqa: B023
                return neutral if following is done else truth(following)

            result = join(result, advance)
            if found[0] is done:
                return result

    return twin


def _take(table: Any, index: Any) -> Any:
    index = data_of(index)
    is_listed = isinstance(table, (list, tuple, np.ndarray)) and isinstance(index, Symbol)
    return look_up(table, index.of_kind(int)) if is_listed else take(table, index)


TWINS.update(
    {
        id(setattr): set_attribute,
        id(getattr): lambda thing, name, *default: load(getattr(real(thing), name, *default), name),
        id(take): _take,
        id(bool): lambda thing=False: truth(thing),
        id(all): _reduce_truths(both, True),
        id(any): _reduce_truths(either, False),
        id(map): lambda function, *lists: map(callee(function), *lists),
        id(reduce): lambda function, *rest: reduce(callee(function), *rest),
    }
)
