"""Write the items of a lazy sequence to a tape, so that compiled code can return them."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from ....core.nests import children, is_nest, leaves, like
from ....core.object_arrays import dtype_of
from ..kinds import IntOrFloat
from ..recording import Recording, Region, current
from ..symbol import Symbol
from .derivatives import Body, placeholder, run
from .sequences import Lazy
from .tapes import Tape


class _Lookup(Region):
    """Reading one item of a lazy sequence at a computed index."""

    items_differ = False  # in shape, so that the trace had to settle for one of them

    def meet_decision(self, graph: Recording, node: int) -> None:
        self.items_differ = True


def stacked(items: Lazy) -> tuple[Tape | None, Any]:
    """Return the tape, and the item that was traced for all of its rows.

    Both are None if the items differ in shape, or hold anything but computed numbers of a known
    type.
    """
    graph = current()
    running, turn = placeholder(True), placeholder(0).of_kind(int)
    guards, graph.guards = graph.guards, {}
    graph.regions.append(lookup := _Lookup())
    numbers = list(leaves(item := items.at(turn)))
    graph.leave(lookup)
    graph.guards = guards
    are_computed = all(isinstance(x, Symbol) and x.kind is not IntOrFloat for x in numbers)
    if lookup.items_differ or not are_computed:
        return None, None
    nexts = [turn + 1 < items.length, turn + 1]
    finite = [sum(x.of_kind(float) for x in numbers)]
    outcome = run(Body([items.length > 0, 0], [running, turn], nexts, finite, numbers, {}, _never))
    graph.guard_finite(outcome.totals[0].node)
    return outcome.tape, item


def _never() -> NoReturn:
    raise AssertionError("A loop without Values has no derivative to fail.")


def zeros_like(nest: Any) -> Any:
    """A nest of plain zeros with the shape and the types of a traced one."""
    if isinstance(nest, np.ndarray):
        return np.zeros(nest.shape, dtype_of(nest))
    return like(nest, list(map(zeros_like, children(nest)))) if is_nest(nest) else nest.__class__(0)
