"""Recognise weighted sums: a `dot`, or the same thing written as `sum(w * x for ...)`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ..engine import ADD, CONSTANT, MULTIPLY, Value, operands
from ..reductions import DOT, SUM

Values = tuple[Value, ...]


class WeightedSum(NamedTuple):
    weights: Values
    inputs: tuple[Any, ...]  # Values, or numbers where each product has a constant of its own
    bias: Values  # one Value, or none
    terms: Sequence[Value] = ()  # the nodes that a `dot` would have spared, in topological order


def factors(node: Value) -> tuple[Values, Values, Values] | None:
    """For a dot, its first factors, its second factors and its start. Otherwise None."""
    if node._rule is not DOT:
        return None
    inputs = operands(node)
    n = len(inputs) // 2
    return inputs[:n], inputs[n : 2 * n], inputs[2 * n :]


def weighted_sums(nodes: list[Value], parameters: set[Value]) -> dict[Value, WeightedSum]:
    """The sums that could be a neuron's. Only `parameters` are weights in one that is not a dot."""
    found = dict(chain(_dots(nodes), _written_out(nodes, parameters) if parameters else ()))
    sharing = Counter(total.inputs for total in found.values())
    # With no bias and no neighbour, it is just a dot product: a weight penalty, say.
    return {
        node: total
        for node, total in found.items()
        if total.weights and (total.bias or sharing[total.inputs] > 1)
    }


def _dots(nodes: list[Value]) -> Iterator[tuple[Value, WeightedSum]]:
    checked: dict[Values, bool] = {}
    for node in nodes:
        if node._rule.name == "dot" and (found := factors(node)):
            weights, _, bias = found
            if (leaves := weights + bias) not in checked:
                checked[leaves] = not any(operands(x) or x._rule is CONSTANT for x in leaves)
            if checked[leaves]:
                yield node, WeightedSum(*found)


def _written_out(nodes: list[Value], parameters: set[Value]) -> Iterator[tuple[Value, WeightedSum]]:
    products = {
        node
        for node in nodes
        if node._rule is MULTIPLY and (node._a in parameters) != (node._b in parameters)
    }
    if not products:
        return
    uses = Counter(chain.from_iterable(map(operands, nodes)))
    totals: dict[Value, None] = {}  # in order, and only those that are not part of a longer one

    def is_term(x: Value) -> bool:
        is_zero = x._rule is CONSTANT and x.data == 0  # where the builtin `sum` starts
        return x in parameters or (uses[x] == 1 and (x in products or x in totals or is_zero))

    for node in nodes:
        if (node._rule is ADD or node._rule is SUM) and all(map(is_term, operands(node))):
            for operand in operands(node):
                totals.pop(operand, None)
            totals[node] = None
    for node in totals:
        total = _take_apart(node, parameters, uses)
        if len(total.bias) <= 1 and len(set(total.weights)) == len(total.weights):
            yield node, total


def _take_apart(total: Value, parameters: set[Value], uses: Counter[Value]) -> WeightedSum:
    weights, inputs, bias, terms = [], [], [], []
    stack = list(operands(total))
    while stack:  # from the last term to the first
        if (node := stack.pop()) in parameters:
            bias.append(node)
            continue
        terms.append(node)
        if node._rule is MULTIPLY:
            x, weight = sorted(operands(node), key=parameters.__contains__)
            is_own_constant = x._rule is CONSTANT and uses[x] == 1
            terms += [x] * is_own_constant
            weights.append(weight)
            inputs.append(x.data if is_own_constant else x)
        else:
            stack += operands(node)
    return WeightedSum(tuple(weights[::-1]), tuple(inputs[::-1]), tuple(bias), terms[::-1])
