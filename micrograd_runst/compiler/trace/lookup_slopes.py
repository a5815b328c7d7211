"""The slopes between a look-up, its table's column, and that column's entries.

Going backward, the look-ups leave their gradients with the column, each beside its index. When the
column's turn comes, one `Scatter` adds them all to the right entries. Going forward, a look-up's
tangent is looked up among those of the entries.
"""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import Any

from ...core.floats import Number
from ...engine import Value, operands
from ..graph import Scatter
from .masks import MaskedGradient, masked
from .symbol import Symbol, node_of

SMALL_TABLE = 64  # entries, for which a comparison with each is as quick as a scatter


class _Pile:
    """A column's gradient: those of its look-ups, and the index of each."""

    def __init__(self, indices: list[Symbol], grads: list[Any]) -> None:
        self.indices, self.grads = indices, grads
        self._totals: dict[bool, range] = {}

    def __add__(self, other: _Pile) -> _Pile:
        self.indices += other.indices  # only the column holds a pile, so it can grow in place
        self.grads += other.grads
        return self

    def __radd__(self, zero: Number) -> _Pile:
        return self

    @cached_property
    def _certain(self) -> Symbol | None:
        """The index of a look-up that is not inside a branch."""
        pairs = zip(self.indices, self.grads)
        return next((index for index, grad in pairs if not isinstance(grad, MaskedGradient)), None)

    @cached_property
    def _has_values(self) -> bool:
        return any(isinstance(grad, Value) for grad in self.grads)

    def share(self, position: int, size: int, goes_on: bool) -> Any:
        """What one entry gets. If it `goes_on` to other nodes, it has to be masked."""
        if self._has_values:  # a higher derivative: the shares have to be Values too
            shares = [masked(i == position) * grad for i, grad in zip(self.indices, self.grads)]
            return sum(shares[1:], shares[0])
        if len(self.indices) == 1 and (goes_on or size <= SMALL_TABLE):
            share = masked(self.indices[0] == position) * self.grads[0]
        else:
            share = self._total(size, position, counting=False)
            if not goes_on:
                return share
            share = masked(self._total(size, position, counting=True) != 0) * share
        if self._certain is None:
            return share
        return _Picked.of(share, (self._certain.node, size), position, position + 1)

    def _total(self, size: int, position: int, *, counting: bool) -> Symbol:
        """The sum of the gradients that came to `position`, or how many came."""
        graph = self.indices[0].graph
        if counting not in self._totals:
            counts = (
                grad.condition != 0 if isinstance(grad, MaskedGradient) else 1
                for grad in self.grads
            )
            numbers = chain(self.indices, counts if counting else self.grads)
            arguments = tuple([node_of(graph, number) for number in numbers])
            self._totals[counting] = graph.add_several(Scatter(size), arguments, size)
        return Symbol(graph, self._totals[counting][position])


class _Tangents(dict[int, Any]):
    """A column's tangent: those of its entries that move, by position."""

    size = 0

    def __add__(self, other: _Tangents) -> _Tangents:
        self.update(other)
        return self


class AtIndex(_Pile):
    """A look-up's slope for its column: the pile that a gradient of 1 would leave."""

    def __init__(self, index: Symbol) -> None:
        super().__init__([index], [1])

    def __mul__(self, grad: Any) -> Any:
        if isinstance(grad, _Tangents):  # a forward sweep
            entries = [grad.get(i, 0.0) for i in range(grad.size)]
            return self.indices[0].apply("take", entries, self.indices[0])
        return _Pile(self.indices[:], [grad])

    def __neg__(self) -> _Pile:
        return self * -1

    def __add__(self, other: _Pile) -> _Pile:
        return self * 1 + other


class OfEntry:
    """A column's slope for one of its entries."""

    __slots__ = ("position", "size", "value")

    def __init__(self, value: Value, position: int, size: int) -> None:
        self.value, self.position, self.size = value, position, size

    def __mul__(self, pile: Any) -> Any:
        if isinstance(pile, _Pile):
            return pile.share(self.position, self.size, bool(operands(self.value)))
        (tangents := _Tangents({self.position: pile})).size = self.size  # a forward sweep
        return tangents


class _Picked(MaskedGradient):
    """A gradient that is there at least when a look-up's index is in `range(start, stop)`.

    Some entry is always picked. So a node that all of them lead back to, such as the total of a
    softmax, gets an ordinary gradient, and the rest of the backward pass needs no masks.
    """

    __slots__ = ("look_up", "start", "stop")
    look_up: tuple[int, int]  # the index's node, and the table's size
    start: int
    stop: int

    @classmethod
    def of(cls, grad: Any, look_up: tuple[int, int], start: int, stop: int) -> Any:
        if not isinstance(grad, MaskedGradient):
            return grad
        if stop - start == look_up[1]:
            return Symbol(grad.graph, grad.node)
        picked = cls(grad.condition, grad.number, grad)
        picked.look_up, picked.start, picked.stop = look_up, start, stop
        return picked

    def __mul__(self, other: Any) -> Any:
        product = super().__mul__(other)
        if isinstance(other, MaskedGradient):
            return product
        return self.of(product, self.look_up, self.start, self.stop)

    def __neg__(self) -> Symbol:
        return self.of(super().__neg__(), self.look_up, self.start, self.stop)

    def __add__(self, other: Any) -> Any:
        start, stop = self.start, self.stop
        is_alike = isinstance(other, _Picked) and other.look_up == self.look_up
        if is_alike and other.start <= stop and start <= other.stop:
            start, stop = min(start, other.start), max(stop, other.stop)
        return self.of(super().__add__(other), self.look_up, start, stop)
