"""Take a nest of arguments apart into its numbers and its structure, and put it together again.

A *nest* is any mixture of lists, tuples, dicts and arrays. Its numbers become the inputs of
compiled code. Its *structure* is all the rest, and one program serves all nests that share it:

    Flattened(([1.0, 2.0], "tanh"))     numbers [1.0, 2.0]
                                        structure (EACH, list, 2, float), (CONSTANT, str, "tanh")
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from ...core.ndarrays import object_array
from ...core.ufuncs import ObjectArray
from ...engine import LEAF, Value
from .frames import Frame, is_frame
from .hints import EXACT_KINDS, Hints
from .kinds import TRUTHS, IntOrFloat, is_whole
from .symbol import Symbol

MAX_NESTING = 32
LONGEST_RECORD = 8  # a longer tuple is treated like a list, whose items are alike

NUMBERS = frozenset({float, int, np.float64, np.int64})  # the usual ones
_CONSTANTS = frozenset({bool, np.bool_, str, bytes, range, complex, type(None)})

# A structure is the kind of a number, `Value`, or a tuple that begins with one of these.
Structure = Any
EACH = "each"  # a list or tuple of items that are alike: its type, its length, and their structure
PARTS = "parts"  # any other list, tuple or dict: its type, its keys, and a structure for each item
ARRAY = "array"  # its shape and its dtype
OBJECTS = "objects"  # an array of objects: its type, its shape, and the structure of its items
FRAME = "frame"  # pandas' Series or DataFrame: its columns, and the structure of its array
TAPE = "tape"  # a list, tuple or array of any length: its type, and the structure of each item
CONSTANT = "constant"  # text, for example: its type, and the thing itself
OBJECT = "object"  # anything else, which is watched like a global variable: its id

_NO_HINTS = Hints()


class Flattened:
    """The leaves of some nests, and their structures. `hints` are about their positions."""

    def __init__(self, nests: tuple[Any, ...], hints: Hints = _NO_HINTS) -> None:
        self.nests = nests
        self.numbers: list[Any] = []  # the `.data` of Values too
        self.arrays: list[np.ndarray] = []
        self.tapes: list[np.ndarray] = []  # each has a row for each item
        self.values: list[Value] = []
        self.mutables: list[Any] = []  # the lists, dicts, arrays and Values
        self.objects: dict[int, Any] = {}
        self.is_exact = False  # whether there is a number that no float can stand for
        self._blends = EXACT_KINDS not in hints.precautions
        self.structure = tuple([self._argument(x, i, hints) for i, x in enumerate(nests)])

    def _argument(self, x: Any, position: int, hints: Hints) -> Structure:
        if (kind := type(x)) in NUMBERS:
            self.numbers.append(x)
            return kind
        if position in hints.by_identity and isinstance(x, (list, tuple, dict, np.ndarray, Value)):
            return self._object(x)
        if position in hints.varying and position not in hints.fixed_length:
            has_length = kind in (list, tuple) or (kind is np.ndarray and x.ndim)
            if has_length and len(x) not in hints.varying[position]:
                return self._tape(x) or self._add(x, 0)
        return self._add(x, 0)

    def _add(self, x: Any, depth: int) -> Structure:
        kind = type(x)
        if kind in NUMBERS or (depth and kind in TRUTHS):  # a bool on its own is a setting
            self.numbers.append(x)
            return kind
        if issubclass(kind, Value):
            self.is_exact |= kind is not Value or type(x.data) is Fraction
            self.numbers.append(x.data)
            self.values.append(x)
            self.mutables.append(x)
            return Value
        if kind is np.ndarray and x.dtype.kind in "fiub":
            self.mutables.append(x)
            self.arrays.append(x)
            return ARRAY, x.shape, x.dtype
        if depth >= MAX_NESTING:
            raise ValueError(f"An argument is nested more than {MAX_NESTING} deep. Flatten it.")
        if kind is list or kind is tuple:
            if kind is list:
                self.mutables.append(x)
            if kind is list or len(x) > LONGEST_RECORD:
                return self._items(kind, x, depth)
            return PARTS, kind, None, tuple([self._add(item, depth + 1) for item in x])
        return self._add_rare(x, depth)

    def _add_rare(self, x: Any, depth: int) -> Structure:
        kind = type(x)
        if issubclass(kind, (np.integer, np.floating)) and x.itemsize <= 8:
            self.numbers.append(x)
            return kind
        self.is_exact |= kind is Fraction
        if kind in _CONSTANTS:
            return CONSTANT, kind, x
        if kind is dict and _CONSTANTS.union(NUMBERS).issuperset(map(type, x)):
            self.mutables.append(x)
            parts = tuple([self._add(item, depth + 1) for item in x.values()])
            return PARTS, dict, tuple(zip(map(type, x), x)), parts
        if issubclass(kind, tuple) and hasattr(kind, "_make") and not kind.__dictoffset__:
            self.objects[id(kind)] = kind
            return PARTS, kind, None, tuple([self._add(item, depth + 1) for item in x])
        if (kind is np.ndarray or issubclass(kind, ObjectArray)) and x.dtype == object:
            self.mutables.append(x)
            return OBJECTS, kind, x.shape, self._items(tuple, x.ravel().tolist(), depth)
        if is_frame(x) and np.asarray(x).dtype.kind in "fiub" and np.size(_dtypes(x)) == 1:
            columns = tuple(x.columns) if x.ndim > 1 else None
            return FRAME, columns, self._add(np.asarray(x), depth + 1)
        return self._object(x)

    def _items(self, kind: type, items: Any, depth: int) -> Structure:
        if (kinds := set(map(type, items))) <= NUMBERS:
            self.numbers += items
            if len(kinds) == 1:
                return EACH, kind, len(items), kinds.pop()
            parts = list(map(type, items))
        else:
            parts = [self._add(item, depth + 1) for item in items]
        distinct = set(parts)
        may_be_alike = len(distinct) == 1 or (distinct and self._blends)
        if may_be_alike and (common := reduce(_blended, distinct)) is not None:
            return EACH, kind, len(parts), common
        return PARTS, kind, None, tuple(parts)

    def _object(self, x: Any) -> Structure:
        self.objects[id(x)] = x
        return OBJECT, id(x)

    def _tape(self, items: Any) -> Structure | None:
        item = item_structure(items, _NO_HINTS if self._blends else EXACT)
        if item is None or not width_of(item):
            return None
        try:
            self.tapes.append(as_table(items, item))
        except OverflowError:
            return None
        self.mutables += [] if type(items) is tuple else [items]
        return TAPE, type(items), item

    def release(self) -> None:
        """Keep only the structure, and the objects that it names."""
        self.nests, self.numbers, self.arrays, self.values, self.mutables = (), [], [], [], []

    def taker(self) -> Take:
        """What `unflatten` needs to make a copy of the nests."""
        numbers, arrays, tapes = iter(self.numbers), iter(self.arrays), iter(self.tapes)

        def take(what: str | None, count: int) -> Any:
            if what is None:
                return list(islice(numbers, count))
            return next(tapes) if what is TAPE else next(arrays).ravel().tolist()

        return take


EXACT = Hints(precautions={EXACT_KINDS})


def _dtypes(frame: Any) -> Any:
    return frame.dtypes.unique() if frame.ndim > 1 else frame.dtype


def _blended(a: Structure, b: Structure) -> Any:
    """One structure for both, if they differ only in the kinds of some numbers."""
    if a == b or a is None or b is None:
        return a if a == b else None
    if isinstance(a, type) and isinstance(b, type):
        if not {a, b} <= {*NUMBERS, IntOrFloat}:
            return bool if {a, b} == set(TRUTHS) else None
        return IntOrFloat if is_whole(a) != is_whole(b) or IntOrFloat in (a, b) else _plain_kind(a)
    if isinstance(a, tuple) and isinstance(b, tuple) and a[:3] == b[:3] and a[0] in (EACH, PARTS):
        parts = [_blended(a[3], b[3])] if a[0] is EACH else list(map(_blended, a[3], b[3]))
        if None not in parts and (a[0] is EACH or len(a[3]) == len(b[3])):
            return *a[:3], parts[0] if a[0] is EACH else tuple(parts)
    return None


def _plain_kind(kind: type) -> type:
    return int if is_whole(kind) else float


def item_structure(items: Any, hints: Hints = _NO_HINTS) -> Structure | None:
    """The structure that all these items share, if they hold no Values or objects."""
    if type(items) is np.ndarray and items.dtype.kind in "fiub" and items.ndim and len(items):
        return (ARRAY, items.shape[1:], items.dtype) if items.ndim > 1 else items.dtype.type
    if type(items) not in (list, tuple):
        return None
    flat = Flattened((), hints)
    structure = flat._items(list, items, 0)
    return structure[3] if structure[0] is EACH and not (flat.values or flat.objects) else None


def width_of(structure: Structure) -> int:
    """How many numbers such a nest holds."""
    match structure:
        case "each", _, count, item:
            return count * width_of(item)
        case "parts", _, _, parts:
            return sum(map(width_of, parts))
        case "array", shape, _:
            return prod(shape)
        case "objects" | "frame", *_, inner:
            return width_of(inner)
    return int(isinstance(structure, type))


def as_table(items: Any, structure: Structure) -> np.ndarray:
    """A row for each of the items, which have this structure, with its numbers in order."""
    match structure:
        case "each", _, _, type():
            pass
        case "each" | "parts", kind, _, inner:
            parts = inner if structure[0] is PARTS else [inner] * structure[2]
            columns = zip(*(map(dict.values, items) if kind is dict else items))
            return np.hstack([np.empty((len(items), 0)), *map(as_table, columns, parts)])
        case "constant", *_:
            return np.empty((len(items), 0))
    return np.asarray(items, dtype=float).reshape(len(items), -1)


# Gives the next so many numbers on their own (for None), those of the next ARRAY, or a TAPE.
Take = Callable[[str | None, int], Any]


def taking_from(numbers: Iterator[Any]) -> Take:
    return lambda what, count: next(numbers) if what is TAPE else list(islice(numbers, count))


class Unflattener:
    """Builds nests from their structures, around plain numbers or Symbols."""

    def __init__(self, take: Take, copy_of: Callable[[Any], Any], objects: Any = None) -> None:
        self.take, self.copy_of, self._objects = take, copy_of, objects
        self.mutables: list[Any] = []  # in the order of `Flattened.mutables`

    def build(self, structure: Structure) -> Any:
        if isinstance(structure, type):
            (number,) = self.take(None, 1)
            if structure is not Value:
                return as_kind(structure, number)
            self.mutables.append(leaf := blank_leaf(number))
            return leaf
        position = len(self.mutables)
        is_mutable = structure[0] in (ARRAY, OBJECTS) or structure[1] in (list, dict, np.ndarray)
        self.mutables += [None] * is_mutable
        nest = self._build(structure)
        self.mutables[position : position + is_mutable] = [nest] * is_mutable
        return nest

    def _build(self, structure: Structure) -> Any:
        match structure:
            case "each", kind, count, item:
                if isinstance(item, type) and item is not Value:
                    return kind([as_kind(item, x) for x in self.take(None, count)])
                return kind([self.build(item) for _ in range(count)])
            case "parts", kind, keys, parts:
                items = list(map(self.build, parts))
                if keys is not None:
                    return {key: item for (_, key), item in zip(keys, items)}
                return items if kind is list else tuple.__new__(self.copy_of(kind), items)
            case "array", shape, dtype:
                return as_array(self.take(ARRAY, prod(shape)), shape, dtype)
            case "objects", kind, shape, items:
                return self.array_of_objects(kind, object_array(self._build(items), shape))
            case "frame", columns, array:
                return Frame.of_array(self.build(array), columns)
            case "tape", kind, item:
                return self.sequence(self.take(TAPE, 0), kind, item)
            case "constant", _, thing:
                return thing
        return self.copy_of(self._objects[structure[1]])

    def array_of_objects(self, kind: type, array: np.ndarray) -> np.ndarray:
        return array.view(kind)

    def sequence(self, table: np.ndarray, kind: type, item: Structure) -> Any:
        items = from_table(np.asarray(table), item)
        return np.array(items) if kind is np.ndarray else kind(items)


def from_table(table: np.ndarray, item: Structure) -> list[Any]:
    """The opposite of `as_table`."""
    if item is float:
        return table[:, 0].tolist()
    builder = Unflattener(taking_from(iter(table.ravel().tolist())), lambda kind: kind)
    return [builder.build(item) for _ in range(len(table))]


def as_kind(kind: type, number: Any) -> Any:
    """A number that comes into a function or a loop, as one of this kind."""
    if isinstance(number, Symbol):
        symbol = number if kind is number.kind else number.of_kind(kind)
        if symbol.may_be_whole and kind not in TRUTHS:
            symbol.guard_exact()
        return symbol
    return kind(number) if is_whole(kind) or issubclass(kind, np.generic) else number


def as_array(numbers: list[Any], shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    if not (numbers and isinstance(numbers[0], Symbol)):
        return np.array(numbers, dtype).reshape(shape)
    return object_array([as_kind(dtype.type, x) for x in numbers], shape, mask=dtype.kind == "b")


def blank_leaf(data: Any, kind: type[Value] = Value) -> Value:
    """A Value that was there before the call, as far as a derivative inside the call can tell."""
    leaf = object.__new__(kind)
    leaf.data, leaf.grad, leaf._rule, leaf._a, leaf._wide = data, 0, LEAF, None, None
    return leaf
