"""A read-only survey of a graph: its nodes, what they are called, and its backward pass."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from ..core.floats import Number, Traced
from ..core.names import find_names
from ..core.nodes import all_nodes, gradients, local_slopes
from ..engine import CONSTANT, Value, operands
from .neurons import FoundLayer, FoundNeuron, find_layers
from .text import number, printable, symbol, written_out

FORMULA_DEPTH, LONGEST_FORMULA = 3, 24

Edge = tuple[Value, Value, Number]  # a node, one of its operands, and the local slope


def trace(root: Value) -> tuple[set[Value], set[tuple[Value, Value]]]:
    """Every node that `root` was made from, and an `(operand, node)` pair for every edge."""
    nodes = all_nodes(checked(root))
    return set(nodes), {(operand, node) for node in nodes for operand in operands(node)}


def checked(value: object, what: str = "root") -> Value:
    if not isinstance(value, Value):
        raise TypeError(
            f"`{what}` must be one Value, but its type is {type(value).__name__}. From a list, "
            "pick one Value or pass mg.sum(values); pass x itself and not x.data."
        )
    return value


def edges(node: Value) -> Iterator[Edge]:
    for operand, slope in zip(operands(node), local_slopes(node)):
        yield node, operand, slope


class Graph:
    def __init__(self, root: Value, variables: Mapping[str, Any]) -> None:
        self.root = checked(root)
        self.nodes = all_nodes(root)
        self._names, in_models = find_names(variables)
        self._kept_in_models = {value for value in in_models if not operands(value)}

    @cached_property
    def layers(self) -> list[FoundLayer]:
        return find_layers(self.nodes, self._kept_in_models)

    @cached_property
    def parameters(self) -> set[Value]:
        found = set(self._kept_in_models)
        for layer in self.layers:
            for neuron in layer.neurons:
                found.update(neuron.weights, neuron.bias)
        return found

    @cached_property
    def layer_inputs(self) -> set[Value]:
        """The leaves that are fed to layers."""
        fed = {x for layer in self.layers for inputs in layer.inputs for x in inputs}
        return {x for x in fed if not operands(x)}

    @cached_property
    def gradients(self) -> dict[Value, Number]:
        """What one `backward()` on a fresh graph would leave in each `grad`."""
        return gradients(self.root, self.nodes)

    def name(self, node: Value) -> str:
        """Its label, else its name in the caller's variables, else nothing."""
        return printable(node.label or self._names.get(node, ""))

    def describe(self, node: Value) -> str:
        """Its name, else its place in a network, else a short formula for it, else nothing."""
        if not self.name(node) and node in self._places:
            return f"{symbol(node)} in {self._places[node]}"
        return self._formula(node, FORMULA_DEPTH)

    def mention(self, node: Value) -> str:
        """What to call `node` in a sentence."""
        kind = symbol(node) + " gives" if operands(node) else self.role(node)
        return self.name(node) or f"[{self.describe(node) or f'{kind} {number(node.data)}'}]"

    def _formula(self, node: Value, depth: int) -> str:
        inputs = operands(node)
        if self.name(node) or not inputs:
            is_fixed = self.role(node) == "constant" and not isinstance(node.data, Traced)
            return self.name(node) or (number(node.data) if is_fixed else "")
        if not depth or len(inputs) > 2:
            return ""
        parts = [self._formula(operand, depth - 1) for operand in inputs]
        text = written_out(node, parts) if all(parts) else ""
        return text if len(text) <= LONGEST_FORMULA else ""

    def numbered(self, layer: FoundLayer) -> dict[int, FoundNeuron]:
        """A layer's neurons by their numbers in the model or, if unknown, in order of use."""
        found = {}
        for neuron in layer.neurons:
            if match := re.search(r"neurons\[(\d+)\]", self._names.get(neuron.weights[0], "")):
                found[int(match[1])] = neuron
        complete = len(found) == len(layer.neurons)
        return dict(sorted(found.items()) if complete else enumerate(layer.neurons))

    @cached_property
    def _places(self) -> dict[Value, str]:
        alone = sum(len(layer.neurons) for layer in self.layers) == 1
        return {
            node: ("the neuron" if alone else f"layer {i}, neuron {j}")
            + (f", sample {k}" if len(neuron.samples) > 1 else "")
            for i, layer in enumerate(self.layers)
            for j, neuron in self.numbered(layer).items()
            for k, sample in enumerate(neuron.samples)
            for node in sample
        }

    def named(self, nodes: list[Value]) -> Iterator[Value]:
        return (node for node in nodes if node.label or node in self._names)

    def graded(self, nodes: Iterable[Value]) -> list[Value]:
        """Those whose gradients are worth showing: all but the constants."""
        return [node for node in nodes if node._rule is not CONSTANT or node in self.layer_inputs]

    def role(self, node: Value) -> str:
        if operands(node):
            return "result"
        if node in self.parameters:
            return "parameter"
        if node._rule is CONSTANT and node not in self.layer_inputs:
            return "constant"
        return "detached" if node._rule.name == "detach" else "input"

    def stored_gradient(self, node: Value) -> Number | None:
        """`node.grad`, or None if no backward pass has reached it yet."""
        if not _is_blank(node.grad):
            return node.grad
        # Whole-number slopes can add up to the int 0 as well, as in `x - x`.
        return 0 if not _is_blank(self.root.grad) and self.gradients[node] == 0 else None


def _is_blank(grad: Number) -> bool:
    return type(grad) is int and grad == 0
