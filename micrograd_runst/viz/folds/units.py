"""Read a weighted sum as one operation, be it a `dot` or `sum(w * x for ...)`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from ...engine import ADD, CONSTANT, MULTIPLY, Value, operands
from ...reductions import DOT, SUM

Values = tuple[Value, ...]

# `dot(x, w)` and `dot(w, x)` have the same graph, so only the names can say which is the data.
NAME_OF_DATA = re.compile(r"(x|in|input|image|img|pixel|feature|data)s?\d*(\[|$)", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Unit:
    """One operation, with the constants, products and partial sums that only it uses."""

    nodes: list[Value]  # in topological order
    op: str
    inputs: Values
    weights: Values = ()  # if it could be a neuron's sum
    bias: Values = ()

    @property
    def result(self) -> Value:
        return self.nodes[-1]


def factors(node: Value) -> tuple[Values, Values, Values] | None:
    """For a dot, its first factors, its second factors and its start. Otherwise None."""
    if node._rule is not DOT:
        return None
    inputs = operands(node)
    n = len(inputs) // 2
    return inputs[:n], inputs[n : 2 * n], inputs[2 * n :]


def find_units(nodes: list[Value], names: Mapping[Value, str], in_models: set[Value]) -> list[Unit]:
    """The units among `nodes`. Both are in topological order."""
    uses = Counter(chain.from_iterable(map(operands, nodes)))
    leaves = {node for node in nodes if not operands(node) and node._rule is not CONSTANT}
    leaves -= {x for x in leaves - in_models if NAME_OF_DATA.match(names.get(x, ""))}
    # Any leaves can be a dot's weights. Written out, it takes a model's or a matrix's.
    kept = (in_models & leaves) | _in_matrices(nodes, leaves, names, in_models)
    parts_of: dict[Value, list[Value]] = {}  # the list that each node joins, from last to first
    found: list[list[Value]] = []
    for node in reversed(nodes):
        if (parts := parts_of.get(node)) is None and operands(node):
            found.append(parts := [])
        if parts is not None:
            is_offset = not parts and _offsets_a_sum(node)
            parts.append(node)
            joining = (CONSTANT, ADD, MULTIPLY) if _is_sum(node) and not is_offset else (CONSTANT,)
            for x in operands(node):
                if uses[x] == 1 and x not in names and any(x._rule is rule for rule in joining):
                    parts_of[x] = parts
    units = [_unit(parts[::-1], leaves, kept) for parts in reversed(found)]
    # A class that keeps its operands in a set may list one neuron's weights in several orders.
    first_order: dict[frozenset[Value], Values] = {}
    for unit in units:
        unit.weights = unit.weights and first_order.setdefault(
            frozenset(unit.weights), unit.weights
        )
    return units


def connected(units: list[Unit]) -> dict[Value, Value]:
    """For each unit's result, one that stands for all that it is linked to through these units."""
    leader = {unit.result: unit.result for unit in units}

    def find(node: Value) -> Value:
        while leader[node] is not node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for unit in units:
        for x in filter(leader.__contains__, unit.inputs):
            leader[find(x)] = find(unit.result)
    return {node: find(node) for node in leader}


def _in_matrices(
    nodes: list[Value], leaves: set[Value], names: Mapping[Value, str], in_models: set[Value]
) -> set[Value]:
    """The leaves in lists of lists that seem to be weights.

    A table of data is a list of lists too. It stands second in `w * x`, or meets a model's weight.
    """
    found = {x for x in leaves - in_models if names.get(x, "").count("[") > 1}
    for node in nodes if found else ():
        sides = factors(node) or (operands(node)[:1], operands(node)[1:])
        if node._rule is DOT or node._rule is MULTIPLY:
            found.difference_update(x for w, x in zip(*sides[:2]) if w in leaves)
            found.difference_update(x for x, w in zip(*sides[:2]) if w in in_models)
    return found


def _is_sum(node: Value) -> bool:
    return node._rule is ADD or node._rule is SUM


def _offsets_a_sum(node: Value) -> bool:
    """Whether it adds a number to a finished sum, which is how micrograd subtracts a target."""
    if node._rule is not ADD:
        return False
    total, added = operands(node)
    is_finished = total._rule is ADD and all(x._rule is not CONSTANT for x in operands(total))
    return added._rule is CONSTANT and is_finished


def _unit(nodes: list[Value], leaves: set[Value], kept: set[Value]) -> Unit:
    result, inputs = nodes[-1], operands(nodes[-1])
    if len(nodes) > 1:
        inside = set(nodes)
        inputs = tuple(x for node in nodes for x in operands(node) if x not in inside)
    if found := factors(result):
        *sides, added = found
        is_squares = all(a is b for a, b in zip(*sides))
        candidates = [] if is_squares else filter(leaves.issuperset, sides)
        op, weights = "dot", min(candidates, key=kept.isdisjoint, default=())
    elif _is_sum(result):
        pairs = [operands(node) for node in nodes if node._rule is MULTIPLY]
        added = tuple(x for node in nodes if _is_sum(node) for x in operands(node))
        weights = tuple(min(pair, key=lambda x: x not in kept) for pair in pairs)
        if any(a is b for a, b in pairs) or not kept.issuperset(weights):
            weights = ()
        scales_only = all(a._rule is CONSTANT or b._rule is CONSTANT for a, b in pairs)
        op = "sum" if scales_only and not weights else "dot"
    else:
        return Unit(nodes, result._rule.name, inputs)
    bias = tuple(x for x in added if x in leaves) if weights else ()
    return Unit(nodes, op, inputs, weights, bias)
