"""The paths from one node up to the root, counted and ranked without listing them all."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ...core.floats import Number
from ...engine import Value
from ..graph import Edge, Graph, edges
from ..text import real

EXTREME = 1e6  # stands for the logarithm of 0 or inf, so that such paths can be ranked too
TOLL = 1e-9  # on each step, so that the shorter of two equal paths comes first


@dataclass(frozen=True)
class Path:
    nodes: tuple[Value, ...]  # from `wrt` to the root
    slopes: tuple[Number, ...]  # one for each step

    @property
    def product(self) -> Number:
        return math.prod(reversed(self.slopes))  # in the order of the backward pass


class Routes:
    """The part of a graph that lies between `wrt` and the root."""

    def __init__(self, graph: Graph, wrt: Value) -> None:
        self.root, self.wrt = graph.root, wrt
        self.edges: dict[Value, list[Edge]] = {wrt: []}  # towards `wrt`, in topological order
        self._best = {wrt: 0.0}  # the log size of the strongest path from `wrt` to each node
        counts = {wrt: 1.0}  # floats: exact counts can run to a million digits
        for node in graph.nodes:
            if useful := [edge for edge in edges(node) if edge[1] in counts]:
                self.edges[node] = useful
                self._best[node] = max(map(self._strength, useful))
                counts[node] = sum([counts[operand] for _, operand, _ in useful])
        total = counts.get(self.root, 0.0)
        self.count = int(total) if total < 2**53 else total

    def strongest(self) -> Iterator[Path]:
        """The paths by the size of their products, largest first.

        Each one follows an earlier path for a while, turns off it, and then takes the best way on.
        """
        if not self.count:
            return
        order = count()  # settles ties
        # How much is lost against the best path, then the earlier path, where to turn, and how.
        turns: list[tuple[float, int, list[Edge], int, list[Edge]]] = [(0, next(order), [], 0, [])]
        while turns:
            lost, _, earlier, kept, turn = heapq.heappop(turns)
            path = earlier[:kept] + turn
            node = path[-1][1] if path else self.root
            while node is not self.wrt:
                best, *others = sorted(self.edges[node], key=self._strength, reverse=True)
                for other in others:
                    cost = lost + self._best[node] - self._strength(other)
                    heapq.heappush(turns, (cost, next(order), path, len(path), [other]))
                path.append(best)
                node = best[1]
            steps = path[::-1]
            yield Path((self.wrt, *(e[0] for e in steps)), tuple(e[2] for e in steps))

    def _strength(self, edge: Edge) -> float:
        _, operand, slope = edge
        size = abs(real(slope))
        log_size = math.log(size) if 0 < size < math.inf else -EXTREME if size == 0 else EXTREME
        return self._best[operand] + log_size - TOLL
