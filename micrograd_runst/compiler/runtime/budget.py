"""Whether one more compile can be afforded.

A function may take a quarter longer with `jit` than without, plus its first compile. Any other
compile is paid for out of that quarter, and out of what compiled calls have saved.

Times are estimated from counts of operations, in about nanoseconds. No clock is read, so a
program makes the same decisions in every run.
"""

from __future__ import annotations

from math import inf

import numpy as np

from ..trace.arguments import Flattened
from ..trace.effort import Effort, TooLarge, TooLong
from ..trace.errors import Postponed, Raises, Refusal
from ..trace.tracing import Trace

ALLOWANCE = 150e6  # for a few more small programs: about what it takes to load the compiler
SHARE_OF_A_PLAIN_CALL = 0.15  # that may be spent on compiling. The rest of the quarter is overhead
FREE_WHEN_STRICT = 24  # compiles
FORGIVEN = 2  # attempts that fail for a reason which the next call may not have
MISSES_TO_REST = 32  # more than there were hits

SMALLEST_COMPILE, COMPILING_A_NODE, COMPILING_AN_OPERAND = 15e6, 8e3, 2e3
SAVING_A_RANDOM_STATE = 40e3  # of the kind that `np.random` has. Others take far less
SMALL_OVERHEAD = 20e3  # on each call: less is not worth running plainly for
GUESSED_TURNS = 20  # of a `while`
LIMITS = Effort(unrolled=100_000, arrays=200_000, decisions=300)


def cost_of_compiling(nodes: int, operands: int = 0) -> float:
    return SMALLEST_COMPILE + COMPILING_A_NODE * nodes + COMPILING_AN_OPERAND * operands


def cost_of_copying(arguments: Flattened) -> float:
    """The time to take these arguments apart, and to copy their numbers into a program."""
    in_arrays = sum(array.size for array in (*arguments.arrays, *arguments.tapes))
    return 40 * len(arguments.numbers) + 300 * len(arguments.mutables) + in_arrays / 2


def cost_of_drawing(trace: Trace) -> float:
    """Each call saves the state of its random generators, in case it has to run plainly."""
    generators = trace.graph.draws.generators.values()
    return SAVING_A_RANDOM_STATE * sum(isinstance(x, np.random.RandomState) for x in generators)


def plain_time(trace: Trace) -> tuple[float, float]:
    """The least and the most that a plain call is likely to take."""
    graph, sizes = trace.graph, trace.graph.work()
    for turns, size in graph.loops:
        sizes += size * (turns if type(turns) is int else GUESSED_TURNS)
    has_values = trace.uses_engine
    least = 60 if has_values else 0.5 if trace.uses_numpy else 10  # NumPy works on whole arrays
    return least * sizes + 1000 * graph.products, (1000 if has_values else 100) * sizes


class Budget:
    def __init__(self, *, strict: bool) -> None:
        self.hits = self.compiles = 0
        self.rest = 0  # calls to run plainly, without even looking for compiled code
        self.free = FREE_WHEN_STRICT if strict else 1
        self.price = 0.0  # that the next compile is expected to cost
        self.plain_time = 0.0  # that a compiled call is sure to save
        self.longest_plain_time = 0.0  # that it may save at best
        self._balance, self._forgiven = ALLOWANCE, 0
        self._hits_counted = self._excess = self._rests = 0
        self._is_strict, self._has_waited = strict, False

    def effort(self) -> Effort:
        """The limits for the next trace. Its size may be quite unlike that of the last."""
        if self._is_strict:
            return Effort()
        nodes = inf if self.free else 2 * max(self._balance, self.price) / COMPILING_A_NODE
        return LIMITS._replace(nodes=nodes, unrolled=inf if self._has_waited else LIMITS.unrolled)

    def _wait(self, refusal: TooLong) -> None:
        """Run plainly until that has taken as long as compiling will. Then unroll without limit."""
        plain_node = 1000 if refusal.uses_engine else 2 if refusal.uses_numpy else 20
        self.rest, self._has_waited = int(2 * COMPILING_A_NODE / plain_node), True

    def can_afford(self, price: float | None = None) -> bool:
        self._count_hits()
        return self._balance >= (self.price if price is None else price)

    def pay(self, cost: float) -> None:
        self.compiles, self.price = self.compiles + 1, cost
        if self.free:
            self.free -= 1
        else:
            self._balance -= cost

    def pay_for_failure(self, cost: float, refusal: Refusal) -> None:
        """Each failure makes the next attempt wait longer, unless its cause may soon be gone."""
        may_pass = isinstance(refusal, (Postponed, Raises, TooLong))
        may_pass |= refusal.depends_on_path and cost < ALLOWANCE and type(refusal) is not TooLarge
        if may_pass and self.free and self._forgiven < FORGIVEN:
            self.free, self._forgiven = self.free + 1, self._forgiven + 1
        price = max(cost, 4 * self.price)
        self.pay(cost)
        self.price = price
        if isinstance(refusal, TooLong):
            self._wait(refusal)

    def note_plain_call(self, wasted: float = 0.0) -> None:
        """If most calls miss, rest, for twice as long each time.

        `wasted` is the time spent only to find out that such a call can never be compiled.
        """
        self._count_hits()
        self._excess += 1 if self.hits else 1 + int(wasted / SMALL_OVERHEAD)
        if self._excess >= MISSES_TO_REST:
            self._excess, self._rests = MISSES_TO_REST // 2, self._rests + 1
            self.rest = MISSES_TO_REST << min(self._rests, 12)
        self._balance += SHARE_OF_A_PLAIN_CALL * self.plain_time * (1 + self.rest)

    @property
    def excess_misses(self) -> int:
        """By how many the recent calls that ran plainly outnumber those that did not."""
        return self._excess

    def _count_hits(self) -> None:
        hits, self._hits_counted = self.hits - self._hits_counted, self.hits
        self._balance += hits * self.plain_time
        self._excess = max(self._excess - hits, 0)
