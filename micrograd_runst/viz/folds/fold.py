"""A fold: some nodes, or smaller folds, that can be shown as one box."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

from ...engine import Value

MOST_PARTS = 12  # a fold with more members opens into tens, hundreds, thousands...

Item: TypeAlias = "Value | Fold"


@dataclass(eq=False)
class Fold:
    title: str
    members: Sequence[Item]
    stem: str = ""  # a slice of the members is called "<stem> 10 to 19"
    numbers: Sequence[int] = ()  # the members' own numbers, if not 0, 1, 2...
    notes: Sequence[str] = ()
    role: str = "fold"  # or "parameter" or "input", if it holds only those; or "slice"
    aliases: Sequence[str] = ()  # what else `open` may call it
    most_parts: int = MOST_PARTS
    place: str = ""  # where its nodes are said to be, if it is a time step, a neuron or a sample

    @cached_property
    def parts(self) -> list[Item]:
        """What opening this fold shows."""
        return [self.piece(start, stop) for start, stop in pairwise(self.cuts())]

    @cached_property
    def nodes(self) -> list[Value]:
        return list(chain.from_iterable(map(nodes_in, self.members)))

    @property
    def numbering(self) -> Sequence[int]:
        return self.numbers or range(len(self.members))

    def cuts(self, start: int = 0, stop: int | None = None) -> list[int]:
        """Where to divide the members from `start` to `stop`, so that the pieces are few."""
        stop, size = stop or len(self.members), 1
        while stop - start > size * (self.most_parts if size == 1 else MOST_PARTS):
            size *= 10
        return [*range(start, stop, size), stop]

    def piece(self, start: int, stop: int) -> Item:
        members, numbers = self.members[start:stop], self.numbering[start:stop]
        if len(members) == 1:
            return members[0]
        notes = []
        if self.stem.endswith("time steps"):
            notes = [f"{len(members):,} times the same"]
        elif self.stem == "parts":
            notes = [m.title for m in members if isinstance(m, Fold) and m.role != "slice"]
            notes[2:-1] = ["…"] * (len(notes) > 3)
        title = f"{self.stem} {numbers[0]:,} to {numbers[-1]:,}"
        role = "slice" if self.role == "fold" else self.role
        return Fold(title, members, self.stem, numbers, notes, role)


Series = tuple[Fold, Fold, int]  # the first and the last of so many time steps, or of layers


class Outline(NamedTuple):
    whole: Fold
    handles: dict[Value, str]  # what a formula calls the results of a layer or of an idiom
    recurring: dict[Value, str]  # the variable that held each of these, until a later time step
    series: list[Series]


def nodes_in(item: Item) -> list[Value]:
    return item.nodes if isinstance(item, Fold) else [item]


def unless_small(fold: Fold, fewest: int = 4) -> Sequence[Item]:
    """The fold itself or, if it has too few nodes to be worth a box, those nodes."""
    return [fold] if len(fold.nodes) >= fewest else fold.nodes


def as_one_fold(members: Sequence[Item]) -> Fold:
    return Fold("the whole graph", members, most_parts=len(members))
