"""The random numbers that R gives after `set.seed(seed)`, for repeating a run published from R."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np


class RRandom:
    """R's default generator: a Mersenne Twister with R's own seeding and sampling."""

    def __init__(self, seed: int) -> None:
        scrambled = []
        for _ in range(51 + 624):
            seed = (69069 * seed + 1) % 2**32
            scrambled.append(seed)
        key = np.array(scrambled[51:], dtype=np.uint32)
        twister = np.random.MT19937()
        twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
        self._words = _words(twister)

    def uniform(self) -> float:
        """`runif(1)`."""
        return next(self._words) / 2**32

    def permutation(self, n: int) -> list[int]:
        """`sample(n)`, counted from 0."""
        if n > 2**15:
            raise ValueError(f"R draws differently above {2**15} items, and {n} were asked for.")
        remaining, order = list(range(n)), []
        words = self._words
        for left in range(n, 0, -1):
            mask = (1 << (left - 1).bit_length()) - 1
            for word in words:
                if (pick := word >> 16 & mask) < left:
                    break
            order.append(remaining[pick])
            remaining[pick] = remaining[left - 1]
        return order


def _words(twister: np.random.MT19937) -> Iterator[int]:
    while True:
        yield from twister.random_raw(4096).tolist()
