"""Gradients that pass through a choice, such as `where(x > 0, sqrt(x), 0)`.

Plain code links a result only to the operand that was chosen. A trace links it to both, and gives
each a slope that is 1 if it is chosen. If it is not, the slope must do more than be 0, because 0
times an infinite slope further back would be NaN.
"""

from __future__ import annotations

from typing import Any

from ...core.floats import Number, as_number
from .symbol import PRIMITIVES, Symbol


def masked(condition: Symbol, number: Number = 1) -> MaskedGradient:
    return MaskedGradient(condition, number, condition._op("select", condition, number, 0))


class MaskedGradient(Symbol):
    """A gradient that is `number` if `condition` holds, and otherwise is not there at all.

    A product with it is masked too, so a NaN slope in a branch that was not taken goes nowhere.
    Once a node is reached either way, its gradient is an ordinary Symbol again.
    """

    __slots__ = ("condition", "number")
    is_mask = True

    def __init__(self, condition: Symbol, number: Number, or_zero: Symbol) -> None:
        super().__init__(or_zero.graph, or_zero.node)
        self.condition = condition
        self.number = number

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, MaskedGradient):
            both = other.condition
            if both.node != self.condition.node:
                both = self._op("and", both, self.condition)  # any number can be a condition
            return masked(both, self.number * other.number)
        if as_number(other) is None:
            return NotImplemented
        if not isinstance(other, Symbol) and other == 1:
            return self
        if not isinstance(self.number, Symbol):
            return masked(self.condition, other * self.number)
        # Masking each factor, and not the product, leaves sums of products to be found later.
        product = self._op("mul", self._op("select", self.condition, other, 0), self)
        return MaskedGradient(self.condition, other * self.number, product)

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __neg__(self) -> Symbol:
        return masked(self.condition, -self.number)

    def __add__(self, other: Any) -> Any:
        total = Symbol.__add__(self, other)
        if not isinstance(other, MaskedGradient):
            return total
        if self.condition.node == other.condition.node:
            return masked(self.condition, self.number + other.number)
        either = self._either(self.condition.node, other.condition.node)
        return total if either is None else MaskedGradient(Symbol(self.graph, either), total, total)

    def _either(self, a: int, b: int) -> int | None:
        """The node for `a or b`, or None if that always holds."""
        ops, arguments = self.graph.ops, self.graph.arguments
        for first, other in (a, b), (b, a):
            if ops[first] == "not" and arguments[first] == (other,):
                return None
            if ops[first] == "and" and other in arguments[first]:
                return other
        if ops[a] == ops[b] == "and" and arguments[a][0] == arguments[b][0]:
            inner = self._either(arguments[a][1], arguments[b][1])
            if inner is None:  # the two branches of a where that is itself inside a branch
                return arguments[a][0]
        return self.graph.add("or", (a, b))


PRIMITIVES["gate"] = masked
