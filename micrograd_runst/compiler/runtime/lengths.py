"""Choose the arguments whose lengths a program leaves open.

A program for one length is the faster, because its loops are unrolled into vectors. A program for
any length is compiled only once. So an argument's length is left open as soon as it is seen to
vary, and a length that keeps coming gets a program of its own when that can be afforded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from .budget import SMALL_OVERHEAD, SMALLEST_COMPILE, Budget
from .dispatch import LARGE_ARGUMENT, Dispatcher

HITS_OF_A_COMMON_LENGTH = 8  # for each program so far
MOST_COMMON_LENGTHS = 2
CALLS_IN_A_ROW = 200  # with one length, after which it gets a program of its own
LONGEST_UNROLLED = 5_000
COPYING_AN_ITEM, LONGEST_TURN = 50, 1000  # about, in nanoseconds. The turn is a plain loop's


def _length(argument: Any) -> int:
    """0 if it is no sequence."""
    kind = type(argument)
    return len(argument) if kind in (list, tuple) or (kind is np.ndarray and argument.ndim) else 0


class Lengths:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._hints, self._dispatcher = dispatcher.hints, dispatcher
        self._seen: dict[int, set[int]] = defaultdict(set)
        self._last: list[int] = []
        self._calls_in_a_row, self._has_had_a_free_compile = 0, False
        self._lost = 0.0  # the time by which copying has lately exceeded that of plain calls

    @property
    def _budget(self) -> Budget:
        return self._dispatcher.budget

    def note_miss(self, arguments: tuple[Any, ...]) -> bool:
        """There is no program for these arguments. Say whether more lengths are now left open."""
        varying, lengths = self._hints.varying, list(map(_length, arguments))
        known = len(varying)
        is_settled = self._budget.hits >= HITS_OF_A_COMMON_LENGTH * max(self._budget.compiles, 1)
        for position, (argument, length) in enumerate(zip(arguments, lengths)):
            seen = self._seen[position]
            if position in varying or not length or length in seen:
                continue
            # A lone list of ints is most often the tokens of a text, and the next text is longer.
            is_text = (
                type(argument) is list and type(argument[0]) is int and lengths.count(length) == 1
            )
            is_rare = seen and not (is_settled and len(seen) < MOST_COMMON_LENGTHS)
            if is_rare or (is_text and not seen):
                varying[position] = set(seen)
            else:
                seen.add(length)
        if len(varying) > known and self._budget.compiles and not self._has_had_a_free_compile:
            self._budget.free, self._has_had_a_free_compile = self._budget.free + 1, True
        return len(varying) > known

    def note_hit(self, arguments: tuple[Any, ...], key: Hashable) -> None:
        """A program with open lengths has served these arguments."""
        lengths = list(map(_length, arguments))
        self._check_copying(
            sum(n for n, x in zip(lengths, arguments) if type(x) is not np.ndarray), key
        )
        self._calls_in_a_row = self._calls_in_a_row + 1 if lengths == self._last else 0
        self._last, longest = lengths, max(lengths)
        is_settled = self._calls_in_a_row >= CALLS_IN_A_ROW and longest <= LONGEST_UNROLLED
        if is_settled and self._budget.can_afford(self._budget.price * max(longest / 4, 1)):
            for position, common in self._hints.varying.items():
                common.update(lengths[position : position + 1])

    def _check_copying(self, items: int, key: Hashable) -> None:
        """A function that reads a little of a long list, as a search does, is quicker plain."""
        dispatcher = self._dispatcher
        if (variant := dispatcher.latest) is None:  # another thread has just missed
            return
        plain = self._budget.plain_time + LONGEST_TURN * variant.program.turns
        self._lost = max(self._lost + COPYING_AN_ITEM * items - plain - SMALL_OVERHEAD, 0.0)
        if self._lost > SMALLEST_COMPILE and not dispatcher.strict:
            self._lost = 0.0
            dispatcher.abandon(key, variant.snapshot.refusal(LARGE_ARGUMENT))
