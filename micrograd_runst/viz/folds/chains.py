"""Fold a loop of very many time steps without looking into each of them.

The last nodes of the graph show what one step is. For the rest it is enough to see that the same
operations keep coming in the same order, which takes a small part of the time.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress, count, pairwise
from operator import ne
from typing import Any

from ...engine import CONSTANT, Value, operands
from .bundles import find_bundles
from .fold import Fold, Item, Outline, as_one_fold, unless_small
from .loops import find_loops
from .units import find_units

FEWEST_STEPS = 10_000  # a shorter loop is folded in full, with the layers inside its steps
TAIL = 2_000  # nodes that are studied
MOST_LOOSE_LEAVES = 8


def fold_chain(
    nodes: list[Value], names: Mapping[Value, str], in_models: set[Value]
) -> Outline | None:
    """The folds of a graph that is mostly one long loop. None for any other graph."""
    bounds = _bounds_of_steps(nodes, names, in_models) if len(nodes) > FEWEST_STEPS else []
    if len(bounds) <= FEWEST_STEPS or bounds[-1] - bounds[0] < len(nodes) / 4:
        return None
    leaves = [x for x in nodes[: bounds[1]] if not operands(x) and x._rule is not CONSTANT]
    set_out = set(leaves)

    def stretch(title: str, start: int, stop: int) -> Fold:
        members = [x for x in nodes[start:stop] if x not in set_out]
        return Fold(title, members, f"{title}, nodes", place=title)

    n = len(bounds) - 1
    first, last = (stretch(f"time step {t:,}", bounds[t], bounds[t + 1]) for t in (0, n - 1))
    middle = Fold(
        f"time steps 1 to {n - 2:,}",
        _Steps(nodes, bounds[1:-1]),
        "time steps",
        range(1, n - 1),
        [f"{n - 2:,} times the same"],
        "slice",
    )
    middle.nodes = nodes[bounds[1] : bounds[-2]]
    members: list[Item] = []
    for role in ("parameter", "input"):
        group = [x for x in leaves if (x in in_models) == (role == "parameter")]
        members += unless_small(Fold(f"{role}s", group, f"{role}s", role=role), MOST_LOOSE_LEAVES)
    members += unless_small(stretch("before the loop", 0, bounds[0]))
    members += [first, middle, last]
    members += unless_small(stretch("after the loop", bounds[-1], len(nodes)))
    return Outline(as_one_fold(members), {}, {}, [(first, last, n)])


def _bounds_of_steps(
    nodes: list[Value], names: Mapping[Value, str], in_models: set[Value]
) -> list[int]:
    """Where in `nodes` each step begins, and where the last one ends."""
    tail = nodes[-TAIL:]
    steps = max(find_loops(find_bundles(find_units(tail, names, in_models), names)), key=len)
    if len(steps) < 6:
        return []
    turn = {node: k for k, node in enumerate(filter(operands, tail))}
    turns = [[turn[x.result] for bundle in step for x in bundle.units] for step in steps[1:4]]
    if any(max(earlier) > min(later) for earlier, later in pairwise(turns)):
        return []  # the steps are interleaved
    period = max(turns[2]) - max(turns[1])

    ends = [0, *compress(count(1), map(operands, nodes))]  # of each operation, with its leaves
    ops = [nodes[end - 1]._rule.name for end in ends[1:]]
    known = len(ops) - len(turn) + max(turns[1])
    start = known - _repeating(ops[: known + period][::-1], period)
    stop = known + period + _repeating(ops[known:], period)
    return ends[start : stop + 1 : period]


def _repeating(ops: list[str], period: int) -> int:
    """How many of `ops`, from the first on, come again a `period` later."""
    return next(compress(count(), map(ne, ops, ops[period:])), len(ops) - period)


class _Steps(Sequence[Fold]):
    """The time steps from 1 on. Their folds are made only if somebody opens them."""

    def __init__(self, nodes: list[Value], bounds: list[int]) -> None:
        self._nodes, self._bounds = nodes, bounds

    @cached_property
    def _folds(self) -> list[Fold]:
        titles = (f"time step {t:,}" for t in count(1))
        return [
            Fold(title, self._nodes[start:stop], f"{title}, nodes", place=title)
            for title, (start, stop) in zip(titles, pairwise(self._bounds))
        ]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        return self._folds[index]
