"""Read a model as a stack of layers, and see what each neuron does with one input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from ...core.arguments import as_flat_list
from ...core.floats import Number
from ...core.modes import recording, setting
from ...core.nodes import gradients, local_slopes
from ...engine import Value
from ...nn import Dropout, Sequential
from ..graph import Graph
from ..text import count, number, printable, real


@dataclass
class Column:
    """The inputs, or one layer. Any model with micrograd's attributes will do."""

    neurons: list[Any]  # none for the inputs
    parts: list[Any] = field(default_factory=list)  # the layer, and what follows it: a Dropout, say

    @property
    def notes(self) -> list[str]:
        """What its parts are called: for a layer, that is its activation."""
        names = [_name(part) for part in self.parts]
        return [name for name in names if name != "linear"] or names


class Reading(NamedTuple):
    data: Number
    grad: Number
    is_dead: bool  # it gives 0, and lets no gradient through


def find_columns(model: Any) -> list[Column]:
    columns = [Column([])]
    for part in _parts(model):
        neurons = getattr(part, "neurons", [part])
        if all(hasattr(neuron, "w") and hasattr(neuron, "b") for neuron in neurons):
            columns.append(Column(neurons))
        columns[-1].parts.append(part)
    if len(columns) == 1:
        raise TypeError(
            "draw_network takes an MLP, a Layer, a Neuron or a Sequential with layers, not a "
            f"{type(model).__name__}. To draw the graph behind a Value, use draw_dot."
        )
    for i, (before, after) in enumerate(pairwise(columns[1:]), start=1):
        if any(len(neuron.w) != len(before.neurons) for neuron in after.neurons):
            outputs = count(len(before.neurons), "output")
            raise ValueError(f"Layer {i} does not take the {outputs} of layer {i - 1}.")
    return columns


def _parts(model: Any) -> Iterator[Any]:
    if not hasattr(model, "layers"):
        yield model
    for part in getattr(model, "layers", ()):
        yield from _parts(part)


def _name(part: Any) -> str:
    neuron = getattr(part, "neurons", [part])[0]
    if not hasattr(neuron, "w"):
        return printable(getattr(part, "__name__", part)).strip("<>")
    function = getattr(part, "joint_activation", None) or getattr(neuron, "activation", None)
    return printable(getattr(function, "__name__", "own activation").strip("<>"))


def read(model: Any, columns: list[Column], x: Any) -> tuple[list[list[Reading]], int]:
    """Each column's numbers at `x`, and which output the gradients are of: the largest.

    As in `predict`, nothing is dropped.
    """
    kind = type(columns[1].neurons[0].b)  # a student's model gets inputs of the student's class
    given = x
    values: list[list[Any]] = []
    with setting(recording, True):
        for column in columns:
            parts = [part for part in column.parts if not isinstance(part, Dropout)]
            x = as_flat_list([Sequential(*parts)(x)])
            if not values:
                x = [kind(item.data if isinstance(item, kind) else item) for item in x]
                if len(x) != (wanted := len(columns[1].neurons[0].w)):
                    raise ValueError(
                        f"x must be one input of {count(wanted, 'number')}, not {len(x)}."
                    )
            values.append(x)
    if not any(isinstance(part, Dropout) for part in _parts(model)):
        outputs = as_flat_list([model(given if columns[0].parts else values[0])])
        if [number(y.data) for y in outputs] != [number(y.data) for y in x]:
            raise ValueError(
                f"This {type(model).__name__} does more than pass x through its layers, so their "
                "activations cannot be shown. Leave x out, or use draw_dot(model(x))."
            )
    chosen = max(range(len(x)), key=lambda j: real(x[j].data))
    graph = Graph(values, {})
    nodes = [[graph.own(value) for value in column] for column in values]
    grads = gradients(nodes[-1][chosen], graph.nodes)

    def reading(node: Value) -> Reading:
        return Reading(node.data, grads[node], node.data == 0 and local_slopes(node) == (0,))

    return [list(map(reading, column)) for column in nodes], chosen
