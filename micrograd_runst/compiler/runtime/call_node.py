"""A compiled call as one node of a graph of Values.

    a, b ──► call ──► x, y

The engine's chain rule is `operand.grad += slope * grad`, and it does not mind what a slope is.
A result's slope leaves its gradient with the call, in a `Gradients`. The call's slopes then ask
that for their share, which runs the compiled backward pass, once.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from ...branches import Choice
from ...core.folded import Folded
from ...core.nodes import gradients
from ...core.wide import Wide, record_wide, relink
from ...engine import Rule, Value, record, topological_order

CALL = Rule("call")


class Gradients(dict[int, Any]):
    """Those of a call's results so far, by position."""

    __slots__ = ("call", "shares")
    call: Call
    shares: Any

    def __add__(self, other: Gradients) -> Gradients:
        self.update(other)  # each result passes its gradient on only once
        return self

    def __radd__(self, zero: float) -> Gradients:
        return self

    def share(self, position: int) -> Any:
        if self.shares is None:
            self.shares = self.call.pull_back(self)
        return self.shares[position]


class _ToCall:
    """A result's slope."""

    __slots__ = ("call", "position")

    def __init__(self, call: Call, position: int) -> None:
        self.call, self.position = call, position

    def __mul__(self, grad: Any) -> Gradients:
        found = Gradients({self.position: grad})
        found.call, found.shares = self.call, None
        return found


class ToOperand(int):
    """The call's slope for the operand at this position."""

    __slots__ = ()

    def __mul__(self, found: Any) -> Any:
        return found.share(self)


class Call(Wide):
    """`function` is the `Linked` that made it, and `saved` what that needs to go backward."""

    __slots__ = ("_made", "_results", "function", "saved")

    def __init__(
        self, operands: tuple[Value, ...], slopes: Sequence[ToOperand], function: Any, saved: Any
    ) -> None:
        self.operands, self.slopes = operands, slopes
        self.function, self.saved = function, saved
        self._results: list[Value] | None = None

    def results(self, rule: Folded, numbers: Sequence[Any]) -> list[Value]:
        node = Value(0.0)
        relink(node, CALL, self)
        made = [record(x, rule, node, _ToCall(self, i), None, None) for i, x in enumerate(numbers)]
        self._made = [weakref.ref(made[i]) for i in self.function.links.totals]
        return made

    def pass_back(self, grad: Any) -> None:
        for operand, position in zip(self.operands, self.slopes):
            operand.grad += grad.share(position)
        # A result that the others are made from has gained from them too.
        for position, reference in enumerate(self._made, len(self.function.links.shares)):
            if (result := reference()) is not None:
                result.grad = grad.share(position)

    def pull_back(self, found: Gradients) -> Any:
        shares = self.function.backward(self.saved, found)
        if shares is not None:
            return shares
        grads = self._plain_gradients(found)
        links = self.function.links
        inner = [grads.get(self._plain_results()[i], 0) for i in links.totals]
        shares = {int(i): grads.pop(x, 0) for x, i in zip(self.operands, self.slopes)}
        return shares | dict(enumerate(inner, len(links.shares)))

    def unfold(self, result: Value) -> None:
        """Make `result` pass on the plain call's result."""
        found, is_first = result._a.grad, self._results is None
        plain = self._plain_results()[result._slope_a.position]
        relink(result, Choice(result._rule.name), Wide((plain,), (1,)))
        if is_first and isinstance(found, Gradients):  # as if `backward` had come through them
            grads = self._plain_gradients(found)
            for node in grads.keys() - set(self.operands):
                node.grad = grads[node]

    def _plain_results(self) -> list[Value]:
        if self._results is None:
            self._results = self.function.run_plainly(self)
        return self._results

    def _plain_gradients(self, found: Gradients) -> dict[Value, Any]:
        results = tuple(self._plain_results()[i] for i in found)
        root = record_wide(0.0, CALL, results, tuple(found.values()))
        order = topological_order(root, set(self.operands))
        return gradients(root, self.operands, order=order)
