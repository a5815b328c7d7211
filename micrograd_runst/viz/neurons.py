"""Recognise neurons and layers from the shape of a graph alone.

A neuron is a `dot` whose first factors are leaves, its weights. Dots with the same weights are
one neuron at work on several samples. Dots with the same inputs are in one layer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..engine import CONSTANT, Value
from ..views import operands

Values = tuple[Value, ...]


@dataclass
class FoundNeuron:
    weights: Values
    bias: Values  # one Value, or none
    samples: list[list[Value]] = field(default_factory=list)  # a dot, then any activation


@dataclass
class FoundLayer:
    depth: int  # the most neurons on any path from a leaf to this layer, this one included
    neurons: list[FoundNeuron] = field(default_factory=list)
    inputs: list[Values] = field(default_factory=list)  # of each sample


def factors(node: Value) -> tuple[Values, Values, Values] | None:
    """For a dot, its first factors, its second factors and its start. Otherwise None."""
    if node._rule.name != "dot" or node._rule.slopes is None:  # not a user's op of that name
        return None
    inputs = operands(node)
    n = len(inputs) // 2
    return inputs[:n], inputs[n : 2 * n], inputs[2 * n :]


def find_layers(nodes: list[Value]) -> list[FoundLayer]:
    """The layers among `nodes`, which are in topological order, from the inputs onwards."""
    sums = _weighted_sums(nodes)
    if not sums:
        return []
    depth: dict[Value, int] = {}
    uses: Counter[Value] = Counter()
    activations: dict[Value, Value] = {}
    for node in nodes:
        inputs = operands(node)
        depth[node] = max(map(depth.__getitem__, inputs), default=0) + (node in sums)
        uses.update(sums.keys() & inputs)
        if len(inputs) == 1 and inputs[0] in sums and not node._rule.name.startswith("**"):
            activations[inputs[0]] = node

    side_by_side: dict[Values, list[Value]] = defaultdict(list)
    for node, (_, inputs, _) in sums.items():
        side_by_side[inputs].append(node)

    layers: list[FoundLayer] = []
    known: dict[tuple[int, Values], tuple[FoundLayer, FoundNeuron]] = {}
    for inputs, dots in side_by_side.items():
        keys = [(depth[node], sums[node][0]) for node in dots]
        layer = next((known[key][0] for key in keys if key in known), None)
        if layer is None:
            layers.append(layer := FoundLayer(depth[dots[0]]))
        layer.inputs.append(inputs)
        for node, key in zip(dots, keys):
            if key not in known:
                weights, _, bias = sums[node]
                known[key] = layer, FoundNeuron(weights, bias)
                layer.neurons.append(known[key][1])
            activated = node in activations and uses[node] == 1
            known[key][1].samples.append([node, activations[node]] if activated else [node])
    return sorted(layers, key=lambda layer: layer.depth)


def _weighted_sums(nodes: list[Value]) -> dict[Value, tuple[Values, Values, Values]]:
    dots = {node: found for node in nodes if node._rule.name == "dot" and (found := factors(node))}
    sharing = Counter(inputs for _, inputs, _ in dots.values())
    checked: dict[Values, bool] = {}
    sums = {}
    for node, (weights, inputs, bias) in dots.items():
        if (leaves := weights + bias) not in checked:
            checked[leaves] = not any(operands(x) or x._rule is CONSTANT for x in leaves)
        # With no bias and no neighbour, it is just a dot product: a weight penalty, say.
        if weights and checked[leaves] and (bias or sharing[inputs] > 1):
            sums[node] = weights, inputs, bias
    return sums
