"""Decide which folds a still picture opens, and how far.

A fold is opened by cutting its list of members. Each piece becomes a box, so opening neuron 3 of
a layer gives "neurons 0 to 2", the neuron itself, and "neurons 4 to 49".
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ..core.names import is_model
from ..engine import Value
from .folding import Fold, Item, nodes_in
from .text import printable

NARROW = 6  # a fold with this few members is never opened in part
NEIGHBOURS = 2  # shown on each side of a chosen node

Cuts = dict[Fold, set[int]]
Parts = dict[Fold, list[Item]]  # what each open fold shows


def unfold(whole: Fold, choices: Any, most_boxes: int) -> Parts:
    cuts: Cuts = {whole: set(whole.cuts())}
    choices = choices if isinstance(choices, (list, tuple, set)) else [choices]
    for choice in choices:
        if isinstance(choice, str):
            _open_title(whole, choice, cuts)
        else:
            _open_down_to(whole, _nodes_of(choice, whole), cuts)
    layers = [part for part in whole.members if isinstance(part, Fold) and part.note]
    widths = [len(layer.members) for layer in layers]
    if not choices and max(widths, default=0) <= NARROW and sum(widths) <= most_boxes // 3:
        cuts |= {layer: set(layer.cuts()) for layer in layers}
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
    if total <= NARROW or not fold.stem:
        reach = total
    _cut(fold, range(max(index - reach, 0), min(index + reach + 1, total) + 1), cuts)


def _cut(fold: Fold, places: Any, cuts: Cuts) -> None:
    cuts.setdefault(fold, {0, len(fold.members)}).update(places)


def _open_title(whole: Fold, title: str, cuts: Cuts) -> None:
    if not _open_words(whole, _words(title), cuts):
        titles = ", ".join(repr(part.title) for part in whole.parts if isinstance(part, Fold))
        raise ValueError(f"No fold is called {printable(title)!r}. The outer ones are {titles}.")


def _open_words(fold: Fold, words: list[str], cuts: Cuts) -> bool:
    if words == _words(fold.title):
        _cut(fold, fold.cuts(), cuts)
        return True
    if fold.stem and words[:-3] == _words(fold.stem) and words[-2] == "to":
        ends = [int(word) for word in words[-3::2] if word.isdecimal()]
        places = sorted(fold.numbering.index(end) for end in ends if end in fold.numbering)
        if len(places) == 2:
            _cut(fold, fold.cuts(places[0], places[1] + 1), cuts)
            return True
    for index, member in enumerate(fold.members):
        if isinstance(member, Fold) and _open_words(member, words, cuts):
            _reveal(fold, index, cuts)
            return True
    return False


def _words(title: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d),(?=\d)", "", title.lower()))


def _nodes_of(choice: Any, whole: Fold) -> set[Value]:
    if not (isinstance(choice, Value) or is_model(choice)):
        raise TypeError(
            "`open` takes a fold's title, a Value, a neuron or a layer, or a list of those, "
            f"not {type(choice).__name__}."
        )
    wanted = set([choice] if isinstance(choice, Value) else choice.parameters())
    if not (found := wanted.intersection(whole.nodes)):
        raise ValueError(f"The {type(choice).__name__} to open is not part of this graph.")
    return found
