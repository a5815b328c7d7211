"""The order in which each epoch takes the rows of a data set."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Order = NDArray[np.int64]  # row numbers


def shuffler(
    shuffle: Any, seed: int | None, count: int, epochs_done: int
) -> Callable[[int], Order]:
    """A function that gives the orders of so many more epochs, as a row for each."""
    if callable(shuffle):
        return partial(_users_orders, shuffle, count)
    in_turn = np.arange(count, dtype=np.int64)[None]
    if not shuffle:
        return lambda epochs: in_turn.repeat(epochs, axis=0)
    rng = np.random.default_rng(seed)

    def shuffled(epochs: int) -> Order:
        """The same as a call of `rng.permutation(count)` for each epoch."""
        orders = in_turn.repeat(epochs, axis=0)
        return rng.permuted(orders, axis=1, out=orders)

    for _ in range(0 if seed is None else epochs_done):
        shuffled(1)
    return shuffled


def _users_orders(shuffle: Callable[[int], Any], count: int, epochs: int) -> Order:
    given = (shuffle(count) for _ in range(epochs))
    orders = [np.array(list(each) if isinstance(each, Iterator) else each) for each in given]
    has_the_length = all(order.shape == (count,) for order in orders)
    if not has_the_length or (np.sort(orders) != np.arange(count)).any():
        raise ValueError(f"shuffle({count}) must give each index from 0 to {count - 1} once.")
    return np.array(orders, dtype=np.int64)
