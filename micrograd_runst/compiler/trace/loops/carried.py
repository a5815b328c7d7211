"""The shapes and types of what a rolled loop carries from turn to turn, or appends to a list."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ....core.nests import children, is_nest, leaves
from ....core.nodes import to_value
from ....engine import Value
from ..choices import owner_of
from ..kinds import common_kind
from ..merging import is_number, outline_of, rebuilt
from ..places import ATOMS
from ..recording import current
from ..symbol import kind_of


class NumberType(NamedTuple):
    """The type of one number that a loop carries or appends, wide enough for every turn."""

    kind: type
    is_value: bool
    may_be_plain: bool  # the trace has a Value, but the plain call may have a plain number

    @classmethod
    def of(cls, leaf: Any) -> NumberType:
        is_value = isinstance(leaf, Value)
        may_be_plain = is_value and current().choices.is_value(leaf) is not True
        return cls(float if is_value else kind_of(leaf), is_value, may_be_plain)

    def join(self, other: NumberType) -> NumberType | None:
        """The type that can hold numbers of both types, or None if there is none."""
        if self.is_value or other.is_value:
            may_be_plain = (
                self.may_be_plain or other.may_be_plain or self.is_value != other.is_value
            )
            return NumberType(float, True, may_be_plain)
        current().note_merged((self.kind, other.kind))
        if {self.kind, other.kind} == {float, np.float64}:
            return NumberType(np.float64, False, False)
        kind = common_kind(self.kind, other.kind)
        return None if kind is None else NumberType(kind, False, False)

    def encode(self, leaf: Any) -> list[Any]:
        """What the loop passes on for `leaf`: the number, and perhaps whether it is a Value."""
        flag = [current().choices.is_value(leaf)] if self.may_be_plain else []
        return [to_value(leaf) if self.is_value else leaf, *flag]

    def decode(self, numbers: Iterator[Any]) -> Any:
        """Take from `numbers` what `encode` gave, and rebuild the leaf."""
        leaf = next(numbers)
        if not self.is_value:
            return leaf.of_kind(self.kind)
        current().choices.note_type(leaf, not self.may_be_plain or next(numbers).of_kind(bool))
        return leaf


class NestType:
    """The shape of a variable's content or of an appended item, and the types of its numbers."""

    def __init__(self, example: Any) -> None:
        self.example, self.types = example, [NumberType.of(x) for x in _numbers_in(example)]

    def widen(self, other: Any) -> bool | None:
        """Widen the types so that they suit `other` too.

        Return whether they changed, or None if `other` has another shape or no type suits both.
        """
        if shape_of(other) != shape_of(self.example):
            return None
        before, types = self.types, map(NumberType.of, _numbers_in(other))
        self.types = [a.join(b) for a, b in zip(before, types)]  # type: ignore[misc]
        return None if None in self.types else self.types != before

    def encode(self, nest: Any) -> list[Any]:
        """Flatten a nest of this type into the numbers that the loop passes on."""
        return [
            x
            for number_type, leaf in zip(self.types, _numbers_in(nest))
            for x in number_type.encode(leaf)
        ]

    def decode(self, numbers: Iterator[Any], note: Callable[[Any, tuple[int, ...]], None]) -> Any:
        """Build a nest like the example from `numbers`.

        `note` is called with each new Value or container, and the indices that lead to it.
        """
        types = iter(self.types)

        def build(part: Any, path: tuple[int, ...]) -> Any:
            if is_nest(part):
                new = rebuilt(part, [build(x, (*path, i)) for i, x in enumerate(children(part))])
            else:
                new = next(types).decode(numbers) if _is_scalar(part) else part
            if isinstance(new, (Value, list, dict, np.ndarray)):
                note(new, path)
            return new

        return build(self.example, ())


def _is_scalar(thing: Any) -> bool:
    """Whether a loop can carry it. NumPy's narrow types round or overflow in their own ways."""
    if type(thing) in _NARROW:
        return type(thing) is np.float32 and current().is_single
    return is_number(thing) or type(thing) is Value


_NARROW = {np.dtype(x).type for x in "f2 f4 i1 i2 i4 u1 u2 u4 u8".split()}


def objects_in(thing: Any) -> Iterator[Any]:
    """The lists, dicts, arrays and Values in a nest."""
    if isinstance(thing, Value) or (is_nest(thing) and not isinstance(thing, tuple)):
        yield thing
    for child in children(thing) if is_nest(thing) else ():
        yield from objects_in(child)


def containers_in(thing: Any) -> set[int]:
    """The ids of the lists, dicts and arrays in a nest. A view counts as the array behind it."""
    return {id(owner_of(x)) for x in objects_in(thing) if not isinstance(x, Value)}


def _numbers_in(nest: Any) -> list[Any]:
    return [x for x in leaves(nest) if _is_scalar(x)]


def shape_of(thing: Any) -> object:
    """A key that is equal for nests which differ only in their numbers.

    It is None if the nest holds an object that a loop cannot carry, such as a function.
    """
    if is_nest(thing):
        parts = [shape_of(x) for x in children(thing)]
        return None if None in parts else (outline_of(thing), parts)
    return "number" if _is_scalar(thing) else (thing,) if type(thing) in ATOMS else None


def part_at(nest: Any, path: tuple[int, ...]) -> Any:
    for i in path:
        nest = [*nest.values()][i] if type(nest) is dict else children(nest)[i]
    return nest
