"""Make the inputs of a graph: a nest like the caller's, with a Symbol for each number."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.ndarrays import check_size
from .arguments import ARRAY, TAPE, Flattened, Structure, Take, Unflattener, taking_from
from .loops.sequences import TapeArgument
from .recording import Recording
from .symbol import Symbol


class Inputs(Unflattener):
    """The input nodes for the leaves that `Flattened` collects."""

    def __init__(self, graph: Recording) -> None:
        super().__init__(self._new_symbols, lambda kind: kind)
        self._graph = graph
        self.numbers: list[int] = []
        self.arrays: list[range] = []
        self.tapes: list[tuple[int, int]] = []  # the tape, and its length
        self.nests: tuple[Any, ...] = ()
        self.positions: list[int] = []  # of the nest that each of the mutables is in
        self._order: list[int] = []  # the nodes, as `Unflattener` asks for them
        self._starts = [0]  # of each nest, in that order
        self._position = 0

    def stand_ins(self, flat: Flattened) -> tuple[Any, ...]:
        self._take_example, self._objects = flat.taker(), flat.objects
        nests = []
        for position, structure in enumerate(flat.structure):
            self._position = position
            nests.append(self.build(structure))
            self._starts.append(len(self._order))
            self.positions += [position] * (len(self.mutables) - len(self.positions))
        self.nests = tuple(nests)
        return self.nests

    def taker(self, numbers: dict[int, Any]) -> Take:
        """What an Unflattener needs to build the same nests around these numbers for the nodes."""
        return taking_from(map(numbers.__getitem__, self._order))

    def split(self, count: int) -> tuple[list[int], Inputs]:
        """The nodes of the first `count` nests, in order, and the inputs of the others."""
        own, others = self._order[: self._starts[count]], Inputs(self._graph)
        last = max(own, default=-1)
        others.numbers = [node for node in self.numbers if node > last]
        others.arrays = [nodes for nodes in self.arrays if nodes and nodes[0] > last]
        return own, others

    def release(self) -> None:
        self.nests, self.mutables, self._take_example = (), [], self.take

    def stand_in(self, nest: Any) -> Any:
        return self.stand_ins(Flattened(((nest,),)))[0][0]

    def _new_symbols(self, what: str | None, count: int) -> Any:
        graph = self._graph
        if what is ARRAY:
            check_size(count, is_traced=True)
        example = self._take_example(what, count)
        if what is TAPE:
            tape, length = graph.new_inputs([example.tolist(), float(len(example))])
            self.tapes.append((tape, length))
            self._order.append(tape)
            return Symbol(graph, tape), Symbol(graph, length)
        nodes = graph.new_inputs(list(map(float, example)))
        self._order += nodes
        self.numbers += nodes if what is None else ()
        self.arrays += [nodes] if what is ARRAY else ()
        return [Symbol(graph, node) for node in nodes]

    def array_of_objects(self, kind: type, array: np.ndarray) -> np.ndarray:
        return array

    def sequence(self, table: Any, kind: type, item: Structure) -> Any:
        tape, length = table
        return TapeArgument(tape, length, kind, item, self._position)
