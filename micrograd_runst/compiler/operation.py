"""A node with several results, such as a compiled call or a loop.

    a, b ──► operation ──► x, y

The chain rule is `operand.grad += slope * grad`, and it does not mind what a slope is. Here a
result's slope leaves its gradient with the operation. The operation's slopes then ask for their
shares, which runs its backward pass, once. A forward sweep does the same the other way round.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..branches import Choice
from ..core.wide import Wide, relink
from ..engine import Rule, Value, record

RESULT = Choice("result")


class Operation(Wide):
    """A subclass says how derivatives pass through it. With `as_values`, they must be Values."""

    __slots__ = ()

    def pull_back(self, gradients: dict[int, Any], as_values: bool) -> Any:
        """From the gradients of some results, each operand's share, by position."""
        raise NotImplementedError

    def push(self, tangents: dict[int, Any], as_values: bool) -> Mapping[int, Any]:
        """From the tangents of some operands, those of the results that move, by position."""
        raise NotImplementedError

    def results(self, data: Any, numbers: Sequence[Any], rules: Sequence[Rule] = ()) -> list[Value]:
        """Make the operation's own node, which holds `data`, and a node for each result."""
        node = Value(data)
        relink(node, _OPERATION, self)
        rules = rules or [RESULT] * len(numbers)
        pairs = enumerate(zip(numbers, rules))
        return [record(x, rule, node, ToResult(self, i), None, None) for i, (x, rule) in pairs]


class _Gathered(dict[int, Any]):
    """The derivatives that have reached an operation so far, and then those that it passes on."""

    __slots__ = ("as_values", "operation", "passed_on")
    as_values: bool
    operation: Operation
    passed_on: Any

    def __add__(self, other: Any) -> Any:
        self.update(other)  # each position is reached only once
        return self

    def __radd__(self, zero: float) -> Any:
        return self


class Gradients(_Gathered):
    __slots__ = ()

    def share(self, position: int, as_values: bool = False) -> Any:
        if self.passed_on is None:
            self.passed_on = self.operation.pull_back(self, as_values)
        return self.passed_on[position]


class _Tangents(_Gathered):
    __slots__ = ()


class ToResult:
    """The slope between an operation and one of its results."""

    __slots__ = ("operation", "position")

    def __init__(self, operation: Operation, position: int) -> None:
        self.operation, self.position = operation, position

    def __mul__(self, derivative: Any) -> Any:
        if type(derivative) is _Tangents:
            if derivative.passed_on is None:
                derivative.passed_on = self.operation.push(derivative, derivative.as_values)
            return derivative.passed_on.get(self.position)
        gradients = Gradients({self.position: derivative})
        gradients.operation, gradients.passed_on = self.operation, None
        return gradients


class ToOperand:
    """The slope between an operation and one of its operands."""

    __slots__ = ("position",)
    as_values = False

    def __init__(self, position: int) -> None:
        self.position = position

    def __mul__(self, derivative: Any) -> Any:
        if type(derivative) is Gradients:
            return derivative.share(self.position, self.as_values)
        tangents = _Tangents({self.position: derivative})
        tangents.as_values, tangents.passed_on = self.as_values, None
        return tangents


class _ToOperandAsValue(ToOperand):
    __slots__ = ()
    as_values = True


_OPERATION = Rule("operation", lambda *xs_y: tuple(map(_ToOperandAsValue, range(len(xs_y) - 1))))
