"""Take nested arguments and results apart into their numbers, and put them together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core.floats import Traced, to_number
from ...core.ndarrays import object_array
from ...core.ufuncs import ObjectArray
from ...engine import Value
from .kinds import IntOrFloat, is_whole
from .libraries import USERS, module_of
from .recording import Recording, Refusal
from .symbol import Symbol, symbol_class

MAX_NESTING = 32
LONGEST_RECORD = 8  # a longer tuple is like a list: its numbers have one kind

PLAIN = frozenset({float, int, np.float64, np.int64})
FIXED = (bool, np.bool_, str, bytes, Enum, Fraction, complex, type(None))


class Inputs(NamedTuple):
    """The input nodes for what `Parts` collects."""

    numbers: list[int]
    arrays: list[list[int]]


class Parts:
    """The numbers and arrays in a nest. `key` is the rest of it: what a program is fixed to."""

    def __init__(self, nest: Any) -> None:
        self.numbers: list[Any] = []  # Values and Symbols too
        self.arrays: list[np.ndarray] = []
        self.objects: list[Any] = []  # anything else, which is watched like a global
        self.has_values, self.nest = False, nest
        self.is_exact = False  # with a Value of a Fraction, or of a subclass
        self.key = self._add(nest, 0)

    def _add(self, x: Any, depth: int, in_list: bool = False) -> object:
        kind = type(x)
        if kind in PLAIN:
            self.numbers.append(x)
            return None if in_list else kind
        if issubclass(kind, Value):
            self.has_values = True
            self.is_exact |= kind is not Value or type(x.data) is Fraction
            self.numbers.append(x)
            return Value
        if depth > MAX_NESTING:
            raise ValueError(f"An argument is nested more than {MAX_NESTING} deep. Flatten it.")
        if kind is Same:
            self.objects.append(x.thing)
            return Same, id(x.thing)
        if kind is tuple and not in_list and (len(x) <= LONGEST_RECORD or not depth):
            return kind, *[self._add(item, depth + 1) for item in x]
        if is_sequence(x):
            start, is_list = len(self.numbers), _is_list(x)
            if (is_list or in_list) and PLAIN.issuperset(map(type, x)):
                self.numbers += x
                shape: object = len(x)
            else:
                shape = tuple([self._add(item, depth + 1, is_list or in_list) for item in x])
            return kind, shape, is_list and not in_list and kind_of_all(self.numbers[start:])
        if issubclass(kind, (Symbol, np.integer, np.floating)):
            self.numbers.append(x)
            return None if in_list else kind_of_all([x])
        if kind is dict:
            self.objects += [key for key in x if _is_an_object(key)]
            return dict, *[(key, self._add(item, depth + 1, in_list)) for key, item in x.items()]
        if (is_an_array := is_array(x)) and x.dtype.kind == "O":
            return np.ndarray, x.shape, self._add(x.ravel().tolist(), depth + 1)
        if is_an_array or _is_frame(x):
            self.arrays.append(array := np.asarray(x))
            return kind, array.shape, array.dtype
        if isinstance(x, FIXED):
            self.objects += [x] if _is_an_object(x) else []
            return kind, x
        self.objects.append(x)
        return object, id(x)


def _is_an_object(x: Any) -> bool:
    """Whether this key or constant may hold something that changes, as an Enum's member may."""
    return type(x) is not str and (isinstance(x, Value) or module_of(type(x)) == USERS)


def is_sequence(x: Any) -> bool:
    return type(x) in (list, tuple, range) or (isinstance(x, tuple) and hasattr(x, "_make"))


def _is_list(x: Any) -> bool:
    return type(x) in (list, range) or (type(x) is tuple and len(x) > LONGEST_RECORD)


def is_array(x: Any) -> bool:
    is_usual = type(x) is np.ndarray or isinstance(x, ObjectArray)
    return is_usual and x.dtype.kind in "fiubO"


def _is_frame(x: Any) -> bool:
    return hasattr(type(x), "iloc") and np.asarray(x).dtype.kind in "fiub"


def kind_of_all(numbers: list[Any]) -> type:
    return _kind_of_types(frozenset(map(type, numbers)))


@cache
def _kind_of_types(types: frozenset[type]) -> type:
    kinds = {getattr(each, "kind", each) for each in types} - {Value}
    if len(kinds) == 1:
        (kind,) = kinds
        return np.float64 if issubclass(kind, np.floating) else kind
    wholes = set(map(is_whole, kinds))
    return IntOrFloat if len(wholes) > 1 or IntOrFloat in kinds else int if any(wholes) else float


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """A new nest, with `function` of each leaf. An array of plain numbers is one leaf."""
    if is_sequence(nest):
        items = [mapped(function, item) for item in nest]
        return getattr(nest, "_make", tuple)(items) if isinstance(nest, tuple) else items
    if type(nest) is dict:
        return {key: mapped(function, item) for key, item in nest.items()}
    if is_array(nest) and nest.dtype == object:
        return array_of([mapped(function, item) for item in nest.flat], nest.shape)
    return function(nest)


def array_of(items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    if all(isinstance(x, (float, int, np.generic)) and not isinstance(x, Traced) for x in items):
        return np.array(items).reshape(shape)
    return object_array(items, shape)


def leaves(nest: Any) -> Iterator[Any]:
    if is_sequence(nest) or type(nest) is dict or is_array(nest):
        items = nest.values() if type(nest) is dict else nest.flat if is_array(nest) else nest
        for item in items:
            if isinstance(item, (float, int, Traced, Value)):
                yield item
            else:
                yield from leaves(item)
    else:
        yield nest


def mutables(nest: Any) -> Iterator[Any]:
    """Its lists, dicts, arrays and Values."""
    if isinstance(nest, (list, dict, np.ndarray, Value)):
        yield nest
    if is_sequence(nest) or type(nest) is dict or (is_array(nest) and nest.dtype == object):
        for item in nest.values() if type(nest) is dict else nest.flat if is_array(nest) else nest:
            if type(item) not in PLAIN and not isinstance(item, Symbol):
                yield from mutables(item)


class Same:
    """Round an argument that is to be an object, like a global, and not a nest of inputs."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing


def copied(nest: Any) -> Any:
    """For a rehearsal, which must not change the caller's arguments."""

    def copy(x: Any) -> Any:
        if issubclass(type(x), (np.ndarray, np.floating)) and x.dtype.kind == "f":
            return x.astype(float)  # as compiled code does
        if type(x) is Value:
            (twin := Value(x.data)).grad = x.grad
            return twin
        return x.copy() if is_array(x) or _is_frame(x) else x

    return mapped(copy, nest)


class Frame:
    """Stands for a Series or a data frame, whose methods are not NumPy's. It offers only these."""

    def __init__(self, array: np.ndarray) -> None:
        self.values, self.shape = array, array.shape

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values) if self.values.ndim == 1 else self.__getattr__("__iter__")

    def to_numpy(self, *_: object, **__: object) -> np.ndarray:
        return self.values

    def __getattr__(self, name: str) -> Any:
        raise Refusal("it uses a data frame's or Series' own methods. Pass its .to_numpy() instead")

    __getitem__ = __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __matmul__ = __getattr__
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __lt__ = __gt__ = __getattr__


def stand_in(nest: Any, graph: Recording, inputs: Inputs, kind: type | None = None) -> Any:
    """`nest` with a new input of `graph` in the place of each number, in the order of `Parts`."""

    def symbols(numbers: list[Any], kind: type) -> list[Symbol]:
        new = symbol_class(kind)
        found = [new(graph, node) for node in graph.new_inputs(numbers)]
        if new.may_be_whole and kind is not np.bool_:
            for symbol in found:
                symbol.guard_exact()
        return found

    def visit(x: Any, kind: type | None) -> Any:
        if type(x) in PLAIN or isinstance(x, (np.integer, np.floating, Traced)) or type(x) is Value:
            own_kind = float if type(x) is Value else kind or kind_of_all([x])
            (symbol,) = symbols([example_of(x)], own_kind)
            inputs.numbers.append(symbol.node)
            return Value(symbol) if type(x) is Value else symbol
        if is_sequence(x):
            kind = kind or (kind_of_all(Parts(x).numbers) if _is_list(x) else None)
            items = [visit(item, kind) for item in x]
            return getattr(x, "_make", tuple)(items) if isinstance(x, tuple) else items
        if type(x) is dict:
            return {key: visit(item, kind) for key, item in x.items()}
        if is_array(x) and x.dtype == object:
            return object_array(visit(list(x.flat), None), x.shape)
        if is_array(x) or _is_frame(x):
            array = np.asarray(x)
            found = symbols(
                array.ravel().astype(float).tolist(), kind_of_all([array.dtype.type(0)])
            )
            inputs.arrays.append([symbol.node for symbol in found])
            array = object_array(found, array.shape, mask=array.dtype == bool)
            return Frame(array) if _is_frame(x) else array
        return x

    if type(nest) is tuple:  # of arguments, however many
        return tuple(visit(item, kind) for item in nest)
    return visit(nest, kind)


def example_of(number: Any) -> float:
    number = number.data if isinstance(number, Value) else number
    return (
        number.graph.number_at(number.node)
        if isinstance(number, Symbol)
        else float(to_number(number))
    )
