"""Decide which folds a still picture opens, and how far.

A fold is opened by cutting its list of members. Each piece becomes a box, so opening neuron 3 of
a layer gives "neurons 0 to 2", the neuron itself, and "neurons 4 to 49".
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ...engine import Value
from ..text import printable
from .fold import Fold, Item, nodes_in

NARROW = 6  # a fold with this few members is never opened in part
NEIGHBOURS = 2  # shown on each side of a chosen node

Cuts = dict[Fold, set[int]]
Route = list[tuple[Fold, int]]  # each fold on the way in, and which member comes next
Aliases = list[tuple[str, str]]  # a title, and what may stand for it
Parts = dict[Fold, list[Item]]  # what each open fold shows


def unfold(whole: Fold, choices: Sequence[str | set[Value]]) -> Parts:
    """What each open fold shows. A choice is the title of a fold to open, or nodes to reveal."""
    cuts: Cuts = {whole: set(whole.cuts())}
    for choice in choices:
        if isinstance(choice, str):
            _open_title(whole, choice, cuts)
        else:
            _open_down_to(whole, choice, cuts)
    return {
        fold: [fold.piece(*ends) for ends in pairwise(sorted(places))]
        for fold, places in cuts.items()
    }


def boxes_in(fold: Fold, parts: Parts) -> Iterator[Item]:
    for part in parts[fold]:
        if isinstance(part, Fold) and part in parts:
            yield from boxes_in(part, parts)
        else:
            yield part


def _open_down_to(fold: Fold, wanted: set[Value], cuts: Cuts) -> None:
    """Open each fold that holds all the `wanted` nodes."""
    for index, member in enumerate(fold.members):
        if wanted.issubset(nodes_in(member)):
            _reveal(fold, index, cuts)
            if isinstance(member, Fold):
                _open_down_to(member, wanted, cuts)
            return
    _cut(fold, fold.cuts(), cuts)


def _reveal(fold: Fold, index: int, cuts: Cuts) -> None:
    total = len(fold.members)
    reach = NEIGHBOURS if isinstance(fold.members[index], Value) else 0
    if (total <= NARROW and not fold.stem.endswith("time steps")) or not fold.stem:
        reach = total
    _cut(fold, range(max(index - reach, 0), min(index + reach + 1, total) + 1), cuts)


def _cut(fold: Fold, places: Any, cuts: Cuts) -> None:
    cuts.setdefault(fold, {0, len(fold.members)}).update(places)


def _open_title(whole: Fold, title: str, cuts: Cuts) -> None:
    """Open the outermost fold of that name or, failing that, whose title ends in it."""
    words = _words(title)
    for is_exact in (True, False):
        for fold, aliases, route in _outermost_first(whole):
            if places := words and _places_named(fold, aliases, words, is_exact):
                for outer, index in route:
                    _reveal(outer, index, cuts)
                return _cut(fold, places, cuts)
    titles = ", ".join(repr(part.title) for part in whole.parts if isinstance(part, Fold))
    raise ValueError(f"No fold is called {printable(title)!r}. The outer ones are {titles}.")


def _outermost_first(whole: Fold) -> Iterator[tuple[Fold, Aliases, Route]]:
    """Each fold, with its aliases and those of the folds around it, and the way to it."""
    queue: deque[tuple[Fold, Route]] = deque([(whole, [])])
    while queue:
        fold, route = queue.popleft()
        around = [*(outer for outer, _ in route), fold]
        yield fold, [(outer.title, alias) for outer in around for alias in outer.aliases], route
        for index, member in enumerate(fold.members):
            if isinstance(member, Fold):
                queue.append((member, [*route, (fold, index)]))


def _places_named(fold: Fold, aliases: Aliases, words: list[str], is_exact: bool) -> list[int]:
    """Where to cut `fold`, if `words` name it or a slice of it."""

    def is_called(title: str, words: list[str]) -> bool:
        spellings = [title, *(title.replace(old, new, 1) for old, new in aliases)]
        return any(_words(x)[0 if is_exact else -len(words) :] == words for x in spellings)

    if is_called(fold.title, words):
        return fold.cuts()
    if fold.stem and words[-2:-1] == ["to"] and is_called(fold.stem, words[:-3]):
        ends = [int(word) for word in words[-3::2] if word.isdecimal()]
        places = sorted(fold.numbering.index(end) for end in ends if end in fold.numbering)
        if len(places) == 2:
            return fold.cuts(places[0], places[1] + 1)
    return []


def _words(title: str) -> list[str]:
    """Split a title for comparing: case, spaces and brackets do not count, and `*` matches `×`."""
    typed = title.lower().translate(str.maketrans("×−÷", "*-/")).replace("…", "...")
    return re.findall(r"[^\W\d_]+|\d+|[-+*/]", re.sub(r"(?<=\d),(?=\d)", "", typed))
