"""The layers that the page draws, found from the shape of one sample's graph."""

from __future__ import annotations

from typing import NamedTuple

from ...core.floats import Number
from ...core.nodes import local_slopes
from ...engine import Value
from ..graph import Graph
from ..text import symbol

MOST_INPUTS, MOST_LAYERS, MOST_NEURONS = 1024, 8, 600


class Layer(NamedTuple):
    neurons: list[tuple[Value, Number]]  # each one's output, and its activation's slope
    weights: list[Value]  # neuron by neuron
    activation: str
    is_fed: bool  # straight from the layer before, so that each weight joins two neurons


def find_layers(graph: Graph, inputs: list[Value], parameters: set[Value]) -> list[Layer]:
    """None at all, unless they are a plain stack: not too large, and each used once a sample."""
    found = graph.layers
    if not (
        len(inputs) <= MOST_INPUTS
        and len(found) <= MOST_LAYERS
        and sum(len(layer.neurons) for layer in found) <= MOST_NEURONS
        and len({layer.depth for layer in found}) == len(found)
        and all(len(n.samples) == 1 for layer in found for n in layer.neurons)
        and all(parameters.issuperset(n.weights) for layer in found for n in layer.neurons)
    ):
        return []
    layers, before = [], inputs
    for layer in found:
        neurons = list(graph.numbered(layer).values())
        ends = [neuron.samples[0][-1] for neuron in neurons]
        activated = [len(neuron.samples[0]) > 1 for neuron in neurons]
        kinds = {symbol(end) if on else "linear" for end, on in zip(ends, activated)}
        slopes = [local_slopes(end)[0] if on else 1.0 for end, on in zip(ends, activated)]
        weights = [weight for neuron in neurons for weight in neuron.weights]
        is_fed = [*map(id, layer.inputs[0])] == [*map(id, before)]
        activation = kinds.pop() if len(kinds) == 1 else "mixed"
        layers.append(Layer(list(zip(ends, slopes)), weights, activation, is_fed))
        before = ends
    return layers
