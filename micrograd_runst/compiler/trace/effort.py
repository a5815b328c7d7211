"""How large a trace may grow before it is better to run the call plainly.

Compiling an operation takes as long as running it plainly some hundreds of times. So a long loop
that cannot be rolled, in a function that is called only once, would turn seconds into minutes.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from .errors import Refusal

UNROLLED = (
    "this keeps a loop from being rolled, so each of its turns has to be compiled by itself. A "
    "rolled loop cannot draw random numbers, call `backward`, append on only some turns, or write "
    "to `ys[i]`. Move that out of the loop, or put `jit` on the loop's body instead"
)
NEEDS_A_LENGTH = (
    "this needs the length of a list or an array, which changes from call to call. Only loop over "
    "it, or add it up with `sum`, or pad it to one length"
)
DECIDES = (
    "it needs another program for each outcome here, as for a sort, a mask, a slice with computed "
    "ends, a look-up of text, or an append that only some calls make. Do that outside, and pass "
    "numbers in or return them"
)
ONLY_NUMPY = (
    "it only does arithmetic on large arrays, which NumPy is fast at already. Leave `jit` off, or "
    "write the function for one row, and use mg.vmap"
)

FEWEST_NODES_TO_STOP = 20_000  # for too many decisions. A smaller graph is soon compiled
NODES_OF_AN_ARRAY = 500  # for each turn of a loop. With more, the work is that of whole arrays


class Effort(NamedTuple):
    """The limits of one trace."""

    nodes: float = inf  # that the budget can afford
    unrolled: float = inf  # nodes in loops that could not be rolled
    arrays: float = inf  # nodes for arrays of floats, if no Values are involved
    decisions: float = inf  # a program that has made many is seldom used a second time


class TooLarge(Refusal):
    """The trace has passed one of its limits."""


class TooDear(TooLarge):
    """It has more nodes than the budget can afford. A later call may have more to spend."""


class TooLong(TooLarge):
    """It has unrolled too much. That is worth compiling only if the function is called often."""
