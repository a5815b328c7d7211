"""Which results of a call are not new Values, but outside ones or arguments: `return table[i]`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...engine import Value
from ..trace.recording import Recording


class Origins:
    """`held` numbers the Values that were there before the call. Traced ones go by their ids."""

    def __init__(self, graph: Recording, results: list[Value], held: dict[Value, int]) -> None:
        positions = {id(x): position for x, position in held.items()}
        self._choices: dict[int, tuple[int, list[int]]] = {}  # the node that picks, and among what
        self._positions: dict[int, int] = {}
        waiting = list(map(id, results))
        while waiting:
            if (key := waiting.pop()) in positions:
                self._positions[key] = positions[key]
            elif key in graph.aliases and key not in self._choices:
                selector, options = graph.aliases[key][1].choice
                self._choices[key] = selector.node, list(map(id, options()))
                waiting += self._choices[key][1]
        self._choices = self._choices if self._positions else {}
        known = self._choices.keys() | self._positions
        self._results = [(i, id(x)) for i, x in enumerate(results) if id(x) in known]
        self.nodes = sorted({node for node, _ in self._choices.values()})

    def find(self, outputs: list[Any]) -> Iterator[tuple[int, int]]:
        """Each such result's position, and its Value's. `outputs` ends with those of `nodes`."""
        picks = dict(zip(reversed(self.nodes), reversed(outputs))) if self.nodes else {}
        for i, key in self._results:
            while key in self._choices:
                node, options = self._choices[key]
                if type(picks[node]) is not float:  # inside another trace, which does not know yet
                    break
                key = options[int(picks[node])]
            if key in self._positions:
                yield i, self._positions[key]
