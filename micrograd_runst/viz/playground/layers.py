"""Find the layers that the page draws, from the shape of one sample's graph."""

from __future__ import annotations

from typing import NamedTuple

from ...core.floats import Number
from ...core.nodes import local_slopes
from ...engine import Value, operands
from ..graph import Graph
from ..text import symbol

MOST_INPUTS, MOST_LAYERS, MOST_NEURONS = 1024, 8, 600


class Layer(NamedTuple):
    """One column of the network's picture. Column 0 holds the inputs, so layer k is column k+1."""

    neurons: list[tuple[Value, Number]]  # each one's output, and its activation's slope
    weights: list[Value]  # neuron by neuron
    activation: str
    is_direct: bool  # whether each weight joins a neuron of the column before to one of this
    skips: list[int]  # the earlier columns that reach this one without passing the column before


def find_layers(
    graph: Graph, inputs: list[Value], outputs: list[Value], parameters: set[Value]
) -> list[Layer]:
    """List the model's layers in order, or nothing if the page cannot draw them.

    If a skip connection goes around the last layer, the outputs get a column of their own.
    """
    if len(inputs) > MOST_INPUTS or not _is_a_small_stack(graph, parameters):
        return []
    layers, columns = [], [inputs]
    for layer in graph.layers:
        neurons = list(graph.numbered(layer).values())
        ends = [neuron.samples[0][-1] for neuron in neurons]
        activated = [len(neuron.samples[0]) > 1 for neuron in neurons]
        kinds = {symbol(end) if on else "linear" for end, on in zip(ends, activated)}
        slopes = [local_slopes(end)[0] if on else 1.0 for end, on in zip(ends, activated)]
        layers.append(
            Layer(
                neurons=list(zip(ends, slopes)),
                weights=[weight for neuron in neurons for weight in neuron.weights],
                activation=kinds.pop() if len(kinds) == 1 else "mixed",
                is_direct=[*map(id, layer.inputs[0])] == [*map(id, columns[-1])],
                skips=_skips(ends, columns),
            )
        )
        columns.append(ends)
    if skips := _skips(outputs, columns):
        layers.append(Layer([(output, 1.0) for output in outputs], [], "output", False, skips))
    return layers


def _is_a_small_stack(graph: Graph, parameters: set[Value]) -> bool:
    """Whether the layers come one after another, are each used once, and fit in a picture."""
    neurons = [neuron for layer in graph.layers for neuron in layer.neurons]
    return (
        len(graph.layers) <= MOST_LAYERS
        and len(neurons) <= MOST_NEURONS
        and len({layer.depth for layer in graph.layers}) == len(graph.layers)
        and all(len(neuron.samples) == 1 for neuron in neurons)
        and all(parameters.issuperset(neuron.weights) for neuron in neurons)
    )


def _skips(nodes: list[Value], columns: list[list[Value]]) -> list[int]:
    """Walk back from `nodes` to the columns that feed them, and list all but the last column."""
    column_of = {node: k for k, column in enumerate(columns) for node in column}
    seen, waiting = set(nodes), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in column_of:
            waiting += set(operands(node)) - seen
            seen.update(operands(node))
    return sorted({column_of[node] for node in seen if node in column_of} - {len(columns) - 1})
