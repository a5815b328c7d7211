"""Read a layer as neurons: sums with the same weights are one neuron, at work on many samples."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...engine import Value
from .bundles import Bundle
from .units import Values


@dataclass
class FoundNeuron:
    weights: Values
    bias: Values
    samples: list[list[Value]] = field(default_factory=list)  # a sum, then any activation
    terms: list[list[Value]] = field(default_factory=list)  # of each sample, if not a dot


@dataclass
class FoundLayer:
    neurons: list[FoundNeuron]
    inputs: list[Values]  # of each sample
    depth: int  # the most layers on any path from a leaf to this one, this one included


def as_layer(sums: Bundle, *activation: Bundle) -> FoundLayer:
    activated = {unit.inputs[0]: unit.nodes for bundle in activation for unit in bundle.units}
    neurons: dict[Values, FoundNeuron] = {}
    for unit in sums.units:
        neuron = neurons.setdefault(unit.weights, FoundNeuron(unit.weights, unit.bias))
        neuron.samples.append([unit.result, *activated.get(unit.result, ())])
        neuron.terms.append(unit.nodes[:-1])
    first = sums.units[0]
    own = {*first.weights, *first.bias}
    fed = (unit.inputs for unit in sums.units if unit.weights == first.weights)
    inputs = [tuple(x for x in row if x not in own) for row in fed]
    return FoundLayer(list(neurons.values()), inputs, sums.depth)


def numbered(layer: FoundLayer, names: Mapping[Value, str]) -> dict[int, FoundNeuron]:
    """A layer's neurons by their numbers in the model or, if unknown, in order of use."""
    found = {}
    for neuron in layer.neurons:
        if match := re.search(r"\[(\d+)\](\.\w+)?\[\d+\]$", names.get(neuron.weights[0], "")):
            found[int(match[1])] = neuron
    complete = len(found) == len(layer.neurons)
    return dict(sorted(found.items()) if complete else enumerate(layer.neurons))
