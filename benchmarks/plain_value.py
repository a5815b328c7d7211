"""A yardstick: the leanest common way to write a scalar engine, in the style of microgpt.

A node has slots, a tuple of operands and a tuple of local slopes, and the sort is recursive.
"""

from __future__ import annotations

import math


class PlainValue:
    __slots__ = ("data", "grad", "operands", "slopes")

    def __init__(
        self, data: float, operands: tuple[PlainValue, ...] = (), slopes: tuple[float, ...] = ()
    ) -> None:
        self.data = data
        self.grad: float = 0
        self.operands = operands
        self.slopes = slopes

    def __add__(self, other: PlainValue | float) -> PlainValue:
        if not isinstance(other, PlainValue):
            other = PlainValue(other)
        return PlainValue(self.data + other.data, (self, other), (1, 1))

    def __mul__(self, other: PlainValue | float) -> PlainValue:
        if not isinstance(other, PlainValue):
            other = PlainValue(other)
        return PlainValue(self.data * other.data, (self, other), (other.data, self.data))

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, n: float) -> PlainValue:
        return PlainValue(self.data**n, (self,), (n * self.data ** (n - 1),))

    def log(self) -> PlainValue:
        return PlainValue(math.log(self.data), (self,), (1 / self.data,))

    def exp(self) -> PlainValue:
        result = math.exp(self.data)
        return PlainValue(result, (self,), (result,))

    def relu(self) -> PlainValue:
        is_on = self.data > 0
        return PlainValue(self.data if is_on else 0.0, (self,), (1.0 if is_on else 0.0,))

    def __neg__(self) -> PlainValue:
        return self * -1

    def __sub__(self, other: PlainValue | float) -> PlainValue:
        return self + -other

    def __rsub__(self, other: float) -> PlainValue:
        return -self + other

    def __truediv__(self, other: PlainValue | float) -> PlainValue:
        return self * other**-1

    def __rtruediv__(self, other: float) -> PlainValue:
        return self**-1 * other

    def backward(self) -> None:
        order: list[PlainValue] = []
        _sort(self, set(), order)
        self.grad = 1
        for node in reversed(order):
            for operand, slope in zip(node.operands, node.slopes):
                operand.grad += slope * node.grad


def _sort(node: PlainValue, seen: set[PlainValue], order: list[PlainValue]) -> None:
    if node not in seen:
        seen.add(node)
        for operand in node.operands:
            _sort(operand, seen, order)
        order.append(node)
