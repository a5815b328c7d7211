"""Recognise neurons and layers from the shape of a graph.

A neuron is a weighted sum whose weights are leaves. Sums with the same weights are one neuron at
work on several samples. Sums with the same inputs are in one layer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine import Value, operands
from .sums import Values, weighted_sums

DEEPEST = 1000  # more layers than this are a loop through time, which folds sooner as runs


@dataclass
class FoundNeuron:
    weights: Values
    bias: Values  # one Value, or none
    samples: list[list[Value]] = field(default_factory=list)  # a sum, then any activation
    terms: list[Sequence[Value]] = field(default_factory=list)  # of each sample, if not a dot


@dataclass
class FoundLayer:
    depth: int  # the most neurons on any path from a leaf to this layer, this one included
    neurons: list[FoundNeuron] = field(default_factory=list)
    inputs: list[Values] = field(default_factory=list)  # of each sample


def find_layers(nodes: list[Value], parameters: set[Value]) -> list[FoundLayer]:
    """The layers among `nodes`, which are in topological order, from the inputs onwards."""
    sums = weighted_sums(nodes, parameters)
    if not sums:
        return []
    depth: dict[Value, int] = {}
    uses: Counter[Value] = Counter()
    activations: dict[Value, Value] = {}
    for node in nodes:
        inputs = operands(node)
        depth[node] = max(map(depth.__getitem__, inputs), default=0) + (node in sums)
        if depth[node] > DEEPEST:
            return []
        uses.update(sums.keys() & inputs)
        if len(inputs) == 1 and inputs[0] in sums and not node._rule.name.startswith("**"):
            activations[inputs[0]] = node

    side_by_side: dict[Values, list[Value]] = defaultdict(list)
    for node, total in sums.items():
        side_by_side[total.inputs].append(node)

    layers: list[FoundLayer] = []
    known: dict[tuple[int, Values], tuple[FoundLayer, FoundNeuron]] = {}
    for inputs, totals in side_by_side.items():
        keys = [(depth[node], sums[node].weights) for node in totals]
        layer = next((known[key][0] for key in keys if key in known), None)
        if layer is None:
            layers.append(layer := FoundLayer(depth[totals[0]]))
        layer.inputs.append(tuple(x for x in inputs if isinstance(x, Value)))
        for node, key in zip(totals, keys):
            if key not in known:
                known[key] = layer, FoundNeuron(sums[node].weights, sums[node].bias)
                layer.neurons.append(known[key][1])
            activated = node in activations and uses[node] == 1
            known[key][1].samples.append([node, activations[node]] if activated else [node])
            known[key][1].terms.append(sums[node].terms)
    return sorted(layers, key=lambda layer: layer.depth)
