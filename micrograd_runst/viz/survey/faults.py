"""Find where the backward pass of somebody's own class goes wrong.

Each of their backward steps is run alone, from the right numbers, and then undone. So one mistake
marks one place, and not everything that comes after it.
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, NamedTuple

from ...core.floats import Number, as_number
from ...core.nodes import local_slopes
from ...engine import CONSTANT, Value, operands
from ..text import number
from .foreign import Mirror, borrowed, close, has_step, is_node, links, run_step

Gradients = dict[Value, Number]


class Fault(NamedTuple):
    """What their backward step does to one operand's gradient, what it should do, and why not."""

    theirs: str  # "adds 3"
    right: str  # "should add 4"
    why: str = ""  # a sentence

    def __str__(self) -> str:
        return f"{self.theirs}, but {self.right}. {self.why}".strip()


Faults = dict[tuple[Value, Value], Fault]  # by a node and its operand


class Review:
    """Their class, compared with the `right` gradients. Nodes are the `mirror`'s copies."""

    def __init__(self, mirror: Mirror, right: Gradients) -> None:
        self._mirror, self._right = mirror, right
        self._originals = {copy: node for node, copy in mirror.copies.items()}

    @cached_property
    def faults(self) -> Faults:
        found = self._wrong_steps or self._wrong_order()
        # In our order, as theirs can change from run to run.
        edges = ((copy, x) for copy in reversed(self._originals) for x in operands(copy))
        return {x: found[x] for x in edges if x in found and x[1]._rule is not CONSTANT}

    @cached_property
    def wrong_grads(self) -> Gradients:
        """What their `backward()` gives, at the nodes where that is wrong."""
        stored = {copy: copy.grad for copy in self._originals}
        if not self._mirror.knows_every_op:
            return {}
        if not self._wrong_steps and not self._differing(stored):
            return {}
        ran_from_here = self._differing(stored).keys().isdisjoint(self._mirror.roots)
        if not (ran_from_here or self._wrong_steps):
            return {}
        # A right class also holds other numbers, once a second pass has added to the first.
        _, afresh = self._their_pass
        return self._differing(afresh or (stored if ran_from_here else {}))

    @cached_property
    def order(self) -> list[Value]:
        """The operations in the order of their backward pass, if that is a right order, or ours."""
        ours = [copy for copy in reversed(self._originals) if operands(copy)]
        theirs = [copy for copy in self._their_pass[0] if operands(copy)]
        turn = {copy: k for k, copy in enumerate(theirs)}
        is_right = len(turn) == len(theirs) == len(ours) and all(
            turn[copy] < turn.get(x, len(turn)) for copy in theirs for x in operands(copy)
        )
        return theirs if is_right else ours

    @cached_property
    def _their_pass(self) -> tuple[list[Value], Gradients]:
        """Run their `backward()` from zero and undo it: the steps that it took, and its result."""
        taken: list[Value] = []

        def noting(copy: Value, step: Callable[[], Any]) -> Callable[[], Any]:
            def noted() -> Any:
                taken.append(copy)
                return step()

            return noted

        with suppress(Exception), borrowed(list(self._mirror.copies)), ExitStack() as undo:
            for copy, node in self._originals.items():
                node.grad = 0.0
                if (step := getattr(node, "_backward", None)) and not inspect.ismethod(step):
                    node._backward = noting(copy, step)
                    undo.callback(setattr, node, "_backward", step)
            for root in self._mirror.roots:
                self._originals[root].backward()
            grads = {copy: as_number(node.grad) for copy, node in self._originals.items()}
            return taken, {copy: grad for copy, grad in grads.items() if grad is not None}
        return [], {}

    def _differing(self, grads: Gradients) -> Gradients:
        return {x: grad for x, grad in grads.items() if not close(grad, self._right[x])}

    @cached_property
    def _wrong_steps(self) -> Faults:
        """The edges at which one of their steps is wrong.

        Whether `=` for `+=` loses anything depends on which step comes first. So each step is tried
        as if it came last, and only a class that fails there is tried again in its own order.
        """
        suspects = [x for x in self._originals if self._try(x, self._as_if_last(x))]
        if not suspects:
            return {}
        found: Faults = {}
        so_far: Gradients = defaultdict(int)
        for copy in self.order:
            found |= self._try(copy, so_far)
            for operand, shares in self._shares(copy).items():
                so_far[operand] += sum(shares)
        # Where their order could not be seen, a gradient that came out right was not overwritten.
        grads = self._their_pass[1] or {copy: copy.grad for copy in self._originals}
        return {
            (copy, x): fault
            for (copy, x), fault in found.items()
            if not (fault.theirs.startswith("overwrites") and close(grads[x], self._right[x]))
        }

    def _as_if_last(self, copy: Value) -> Gradients:
        return {x: self._right[x] - sum(shares) for x, shares in self._shares(copy).items()}

    def _shares(self, copy: Value) -> dict[Value, list[Number]]:
        """What each operand should gain. That of `x + x` gains twice."""
        shares = defaultdict(list)
        for operand, slope in zip(operands(copy), local_slopes(copy)):
            shares[operand].append(slope * self._right[copy])
        return shares

    def _try(self, copy: Value, so_far: Gradients) -> Faults:
        """Run their step for one node, when its operands' gradients are `so_far`."""
        node, copies = self._originals[copy], self._mirror.copies
        if copy not in self._mirror.known or not has_step(node):
            return {}
        before = {x: so_far[copies[x]] for x in links(node) if is_node(x)}
        op, upstream, shares = copy._rule.name, self._right[copy], self._shares(copy)
        return {
            (copy, copies[x]): _fault(op, upstream, shares[copies[x]], before[x], after)
            for x, after in run_step(node, upstream, before).items()
            if isinstance(after, str) or not close(after, before[x] + sum(shares[copies[x]]))
        }

    def _wrong_order(self) -> Faults:
        """The steps are right, but were run wrongly: find where the gradients first differ."""
        wrong = self.wrong_grads
        first = set(wrong).difference(*map(operands, wrong))
        why = "Check that it runs each step once, and only after every step that uses its result."
        return {
            (copy, x): Fault(
                f"ends at {number(wrong[x])}", f"should end at {number(self._right[x])}", why
            )
            for copy in self._originals
            for x in first.intersection(operands(copy))
        }


def _fault(
    op: str, upstream: Number, shares: list[Number], before: Number, after: Number | str
) -> Fault:
    due, right = sum(shares), f"should add {' + '.join(map(number, shares))}"
    if isinstance(after, str):
        return Fault(after, right)
    advice = f"Your {op} must add to a gradient with +=, and not set it with =."
    if before and close(after, due):
        return Fault(f"overwrites {number(before)} with {number(after)}", right, advice)
    if len(shares) > 1 and any(close(after, share) for share in shares):
        why = f"Both arrows lead to the same node, and one overwrote the other. {advice}"
        return Fault(f"leaves {number(after)}", right, why)
    added = after - before
    if not added or not upstream:
        why = f"Your {op} passes nothing back." * (not added)
    elif close(added, due / upstream):
        why = f"Your {op} adds its slope alone, and must multiply it by the result's gradient."
    else:
        theirs, slope = number(added / upstream), number(due / upstream)
        why = f"Your {op} acts as if its slope were {theirs} here, and it is {slope}."
    return Fault(f"adds {number(added)}", right, why)
