"""Pack a big graph into nested folds: layers, neurons, and runs of other nodes.

The folds keep their results in topological order, so no arrow leaves a fold and comes back, and
each fold is one unbroken stretch of the forward pass and of the backward pass.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count as numbers_from
from itertools import filterfalse, groupby, islice, pairwise
from typing import TypeAlias

from ..engine import CONSTANT, Value, operands
from .graph import Graph
from .neurons import FoundLayer, FoundNeuron
from .text import count, symbol

MOST_PARTS = 12  # a fold with more members opens into tens, hundreds, thousands...
MOST_OUTER_PARTS = 30
MOST_LANDMARKS = 8  # of each sort
SMALLEST_FOLD = 4

Item: TypeAlias = "Value | Fold"


@dataclass(eq=False)
class Fold:
    title: str
    members: Sequence[Item]
    stem: str = ""  # a slice of the members is called "<stem> 10 to 19"
    numbers: Sequence[int] = ()  # the members' own numbers, if not 0, 1, 2...
    note: str = ""
    most_parts: int = MOST_PARTS

    @cached_property
    def parts(self) -> list[Item]:
        """What opening this fold shows."""
        return [self.piece(start, stop) for start, stop in pairwise(self.cuts())]

    @cached_property
    def nodes(self) -> list[Value]:
        if Fold not in map(type, self.members):
            return self.members  # type: ignore[return-value]
        return [node for member in self.members for node in nodes_in(member)]

    @property
    def numbering(self) -> Sequence[int]:
        return self.numbers or range(len(self.members))

    def cuts(self, start: int = 0, stop: int | None = None) -> list[int]:
        """Where to divide the members from `start` to `stop`, so that the pieces are few."""
        stop, size = stop or len(self.members), 1
        while stop - start > size * (self.most_parts if size == 1 else MOST_PARTS):
            size *= 10
        return [*range(start, stop, size), stop]

    def piece(self, start: int, stop: int) -> Item:
        members, numbers = self.members[start:stop], self.numbering[start:stop]
        title = f"{self.stem} {numbers[0]:,} to {numbers[-1]:,}"
        return Fold(title, members, self.stem, numbers) if len(members) > 1 else members[0]


def nodes_in(item: Item) -> list[Value]:
    return item.nodes if isinstance(item, Fold) else [item]


def summary(graph: Graph, fold: Fold) -> list[str]:
    """A few short lines that say what `fold` hides."""
    lines = fold.note.splitlines()
    lines.append(f"hides {count(len(fold.nodes), 'node')}")
    rules = Counter(node._rule.name for node in fold.nodes)
    del rules[""], rules["detach"]
    if rules and not fold.note:
        made_by = {
            name: symbol(next(node for node in fold.nodes if node._rule.name == name))
            for name, _ in rules.most_common(3)
        }
        shown = [f"{rules[name]:,} of {sign}" for name, sign in made_by.items()]
        lines.append(", ".join(shown) + (", …" if len(rules) > 3 else ""))
    if graph.parameters and (held := len(graph.parameters.intersection(fold.nodes))):
        lines.append(count(held, "parameter"))
    return lines


def fits(graph: Graph, most_nodes: int) -> bool:
    """Is the graph small and sparse enough to be shown whole?"""
    nodes = graph.nodes
    return len(nodes) <= most_nodes and sum(len(set(operands(n))) for n in nodes) <= 3 * most_nodes


def fold_graph(graph: Graph) -> Fold:
    """The fold that holds the whole graph."""
    placed: set[Value] = set()
    layers: dict[float, list[Item]] = defaultdict(list)
    for index, layer in enumerate(graph.layers):
        layers[layer.depth].append(_fold_layer(graph, layer, f"layer {index}", placed))
    fed = graph.layer_inputs - placed
    inputs: list[Item] = [node for node in graph.nodes if node in fed] if fed else []
    placed |= fed
    rest = [node for node in graph.nodes if node not in placed] if placed else graph.nodes
    landmarks = _landmarks(graph, rest)
    lone_leaves = {node for node in landmarks if not operands(node)}

    members: list[Item] = [*filter(lone_leaves.__contains__, rest)]
    members += _folded("inputs", inputs, "inputs")
    runs = (f"run {index}" for index in numbers_from())
    stretches = _between_layers(graph, rest)
    for depth in sorted({*layers, *stretches}):
        stretch = filterfalse(lone_leaves.__contains__, stretches.get(depth, []))
        for stands_alone, nodes in groupby(stretch, landmarks.__contains__):
            run: list[Item] = list(nodes)
            if not stands_alone and len(run) >= SMALLEST_FOLD:
                run = [Fold(title := next(runs), run, f"{title}, nodes")]
            members += run
        members += layers[depth]
    if len(members) > MOST_OUTER_PARTS:
        members[:-1] = Fold("", members[:-1], "parts").parts
    return as_one_fold(members)


def as_one_fold(members: Sequence[Item]) -> Fold:
    return Fold("the whole graph", members, most_parts=len(members))


def _folded(title: str, members: list[Item], stem: str) -> list[Item]:
    return [Fold(title, members, stem)] if len(members) >= SMALLEST_FOLD else members


def _fold_layer(graph: Graph, layer: FoundLayer, title: str, placed: set[Value]) -> Fold:
    numbered = graph.numbered(layer)
    members = [_fold_neuron(n, f"{title}, neuron {j}", placed) for j, n in numbered.items()]
    note = _note(count(len(members), "neuron"), layer.neurons[0])
    owner = graph.name(layer.neurons[0].weights[0]).rpartition(".neurons")[0]
    if owner and not owner.endswith(f".layers[{title.removeprefix('layer ')}]"):
        note = f"{owner}\n{note}"  # the model has another name for it
    return Fold(title, members, f"{title}, neurons", list(numbered), note)


def _fold_neuron(neuron: FoundNeuron, title: str, placed: set[Value]) -> Fold:
    weights = _claim(neuron.weights, placed)  # tied weights stay with their first neuron
    members = _folded(f"{title}, weights", weights, f"{title}, weights")
    members += _claim(neuron.bias, placed)
    placed.update(*neuron.samples, *neuron.terms)
    samples: list[Item] = []
    for index, (sample, terms) in enumerate(zip(neuron.samples, neuron.terms)):
        name = f"{title}, sample {index}"
        steps = [*_folded(f"{name}, terms", [*terms], f"{name}, terms"), *sample]
        note = ", then ".join(["sum" if terms else "dot", *map(symbol, sample[1:])])
        samples.append(Fold(name, steps, note=note) if len(steps) > 1 else steps[0])
        if index == 0:  # the first sample stands for the others
            members += steps
    if len(samples) > 1:
        members.append(Fold("", samples, f"{title}, samples").piece(1, len(samples)))
    return Fold(title, members, note=_note(count(len(neuron.weights), "input"), neuron))


def _claim(leaves: Iterable[Value], placed: set[Value]) -> list[Item]:
    fresh = [leaf for leaf in dict.fromkeys(leaves) if leaf not in placed]
    placed.update(fresh)
    return [*fresh]


def _note(size: str, neuron: FoundNeuron) -> str:
    first, batch = neuron.samples[0], len(neuron.samples)
    activation = symbol(first[1]) if len(first) > 1 else "linear"
    return f"{size}, {activation}" + (f"\n{count(batch, 'sample')}" if batch > 1 else "")


def _landmarks(graph: Graph, nodes: list[Value]) -> set[Value]:
    """What stays in view: the last few nodes and, if they are few, the inputs and named results."""
    last = {graph.root}
    while len(last) < len(wider := last.union(*map(operands, last))) <= 4:
        last = wider
    inputs = (n for n in nodes if n._rule is not CONSTANT and not operands(n))
    named = (n for n in graph.named(nodes) if operands(n) and not graph.name(n).endswith("]"))
    for sort in (inputs, named):
        if len(few := list(islice(sort, MOST_LANDMARKS + 1))) <= MOST_LANDMARKS:
            last.update(few)
    pairs = (operands(node) for node in last if len(operands(node)) == 2)
    return last | {x for pair in pairs for x in pair if x._rule is CONSTANT}


def _between_layers(graph: Graph, nodes: list[Value]) -> dict[float, list[Value]]:
    """Sort `nodes` by the depth of the first layer that needs them: infinite if none does."""
    if not graph.layers:
        return {math.inf: nodes}
    depths = {
        node: layer.depth
        for layer in graph.layers
        for neuron in layer.neurons
        for sample in neuron.samples
        for node in sample
    }
    needed_by: dict[Value, float] = dict.fromkeys(graph.nodes, math.inf)
    for node in reversed(graph.nodes):
        depth = depths.get(node, needed_by[node])
        for operand in operands(node):
            if depth < needed_by[operand]:
                needed_by[operand] = depth
    stretches = defaultdict(list)
    for node in nodes:
        stretches[needed_by[node]].append(node)
    return stretches
