"""Dot products stay whole in a trace, forward and backward. Most of a network's trace is these.

A weight's gradient is a sum of products, one from each dot that used it. Adding them one by one
would write two nodes for each, only for `simplify` to find the dot again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ... import reductions
from ...core.floats import Number
from ...core.wide import Wide
from ...engine import CONSTANT, Value
from .masks import MaskedGradient
from .recording import current
from .symbol import Symbol, node_of

SHORTEST_DOT = 4


class TracedDot(Wide):
    __slots__ = ()

    def pass_back(self, grad: Number) -> None:
        is_plain = isinstance(grad, Symbol) and not isinstance(grad, MaskedGradient)
        grad = Symbol(grad.graph, grad.node) if is_plain else grad
        for operand, slope in zip(self.operands, self.slopes):
            if operand._rule is CONSTANT:  # nobody can ask for its gradient
                continue
            if is_plain and type(slope) is not int:
                operand.grad = _Total(operand.grad, slope, grad)
            else:
                operand.grad += slope * grad


class _Total(Symbol):
    """`before + slope * grad`, which is written into the graph only when it is used."""

    __slots__ = ("_before", "_grad", "_node", "_slope")

    def __init__(self, before: Number, slope: Number, grad: Symbol) -> None:
        self.graph, self._node = grad.graph, -1
        self._before, self._slope, self._grad = before, slope, grad

    @property
    def node(self) -> int:  # type: ignore[override]
        if self._node < 0:
            graph, slopes, grads, rest = self.graph, [], [], self
            while type(rest) is _Total and rest._node < 0:
                slopes.append(node_of(graph, rest._slope))
                grads.append(rest._grad.node)
                rest = rest._before
            products = graph.add("dot" if slopes[1:] else "mul", (*slopes[::-1], *grads[::-1]))
            self._node, self._before = (rest + Symbol(graph, products)).node, None
        return self._node


def sum_of_products(pairs: Iterable[tuple[Any, Any]], *start: Any) -> Any:
    """`sum(a * b for a, b in pairs)`"""
    if len(pairs := list(pairs)) >= SHORTEST_DOT:
        xs, ys = map(list, zip(*pairs))
        if {*map(type, xs), *map(type, ys), *map(type, start)} == {Value}:
            current().products += len(xs)
            return reductions.dot(xs, ys, *start)
    return sum((a * b for a, b in pairs), *start)


Symbol.dot_links = TracedDot
