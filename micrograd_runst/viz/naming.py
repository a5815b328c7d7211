"""What a node is called when its author gave it no name.

It is its formula if that is short (`a × b`), its part in a softmax or a neuron (`softmax(z)[1]`,
`tanh in layer 1, neuron 3`), or else as much of its formula as fits (`log(… + b) in time step 3`).
`explain`, the explorer and the pictures all use these names.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from ..core.floats import Traced
from ..engine import ADD, Value, operands
from .folds.bundles import family_of
from .folds.fold import Fold
from .folds.units import factors
from .survey.idioms import Idioms, find_idioms
from .text import count, number, symbol, written_out

if TYPE_CHECKING:
    from .graph import Graph

# How many operations deep a formula goes, how many characters it may take, and how many "…".
ATTEMPTS = [(4, 28, 0), (2, 28, 1), (1, 48, 1)]
RESULTS = {"−": "difference", "×": "product", "÷": "quotient", "dot": "dot product"}


class Naming:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def of(self, node: Value) -> str:
        if name := self._graph.name(node):
            return name
        place = self._places.get(node)
        if place and node in self._in_neurons:
            return f"{self._in_neurons[node]} in {place}"
        name = self.given(node) or self._graph.outline.recurring.get(node) or self._fitted(node)
        return f"{name} in {place}" if place and operands(node) else name

    def given(self, node: Value) -> str:
        """Its own name, or its name in a well-known function, or nothing."""
        return self._graph.name(node) or self._idioms.names.get(node, "")

    def constants(self) -> dict[Value, str]:
        """The constants that have a name in a well-known function, such as a softmax's `max`."""
        return {x: name for x, name in self._idioms.names.items() if not operands(x)}

    def purpose(self, node: Value) -> str:
        """A sentence on what it is for, if it is part of a well-known function."""
        return self._idioms.purposes.get(node, "")

    def _fitted(self, node: Value) -> str:
        """As much of its formula as fits, with one part of it left out at most."""
        for depth, longest, most_gaps in ATTEMPTS:
            formula = self._formula(node, depth, is_top=True)
            if len(formula) <= longest and formula.count("…") <= most_gaps:
                return formula
        if node in self._terms:
            return f"sum of {count(self._terms[node], 'term')}"
        return RESULTS.get(symbol(node), f"{symbol(node)}(…)")

    def _formula(self, node: Value, depth: int, *, is_top: bool = False) -> str:
        if name := self.given(node):
            return name
        if not (inputs := operands(node)):
            return self._leaves.get(node) or number(node.data)  # or it is not in the graph
        if not is_top and (handle := self._graph.outline.handles.get(node)):
            return handle
        if not depth:
            return "…"
        if (found := factors(node)) and len(found[0]) > 1:
            first, second, start = found
            added = "".join(f" + {self._formula(x, depth - 1)}" for x in start)
            return f"dot({self._list(first)}, {self._list(second)}){added}"
        if len(inputs) > 2:
            listed = self._list(inputs)
            return f"{symbol(node)}({count(len(inputs), 'term') if listed == '…' else listed})"
        return written_out(node, [self._formula(x, depth - 1) for x in inputs])

    def _list(self, nodes: tuple[Value, ...]) -> str:
        """One word for many operands: the variable or the fold that holds them."""
        handles = {self._graph.outline.handles.get(x) for x in nodes}
        family = family_of(map(self._graph.name, nodes))
        return family or (len(handles) == 1 and handles.pop()) or "…"

    @cached_property
    def _idioms(self) -> Idioms:
        return find_idioms(self._graph.nodes, self._graph.name)

    @cached_property
    def _terms(self) -> dict[Value, int]:
        """How far each `+` has got in its sum. The 0 that Python's `sum` starts from is no term."""
        terms: dict[Value, int] = {}
        for node in self._graph.nodes:
            if node._rule is ADD:
                parts = [x for x in operands(node) if self._leaves.get(x) != "0"]
                terms[node] = sum(terms.get(x, 1) if self._graph.uses[x] == 1 else 1 for x in parts)
        return terms

    @cached_property
    def _leaves(self) -> dict[Value, str]:
        """A constant is its number. Other leaves are counted: `input 0`, `input 1`."""
        names, counted = {}, Counter[str]()
        for leaf in self._graph.nodes:
            if operands(leaf) or self._graph.name(leaf):
                continue
            if (role := self._graph.role(leaf)) == "constant":
                names[leaf] = "const" if isinstance(leaf.data, Traced) else number(leaf.data)
            else:
                names[leaf] = f"{role} {counted[role]:,}"
                counted[role] += 1
        return names

    @cached_property
    def _in_neurons(self) -> dict[Value, str]:
        parts: dict[Value, str] = {}
        for neuron in (neuron for layer in self._graph.layers for neuron in layer.neurons):
            parts |= {weight: f"weight {k:,}" for k, weight in enumerate(neuron.weights)}
            parts |= dict.fromkeys(neuron.bias, "bias")
            for total, *activation in neuron.samples:
                parts |= {total: "weighted sum"} | {x: symbol(x) for x in activation}
        return parts

    @cached_property
    def _places(self) -> dict[Value, str]:
        """The time step, neuron or sample that each node belongs to."""
        if [len(x.samples) for layer in self._graph.layers for x in layer.neurons] == [1]:
            return {}  # a lone neuron needs no address
        places, stack = {}, [(self._graph.outline.whole, "")]
        while stack:
            fold, place = stack.pop()
            for member in fold.members:
                if isinstance(member, Fold):
                    stack.append((member, member.place or place))
                elif place:
                    places[member] = place
        return places
