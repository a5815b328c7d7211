"""The Values that a compiled call returns, and the one node that links them to their operands.

The call's backward pass is traced with it, as a function of the same inputs and of the results'
gradients. So it works out the forward pass again, and a call has to remember only its inputs.

Whoever needs the nodes that the plain call would have made, such as a picture, *unfolds* the call.
The function then runs plainly, in a sandbox that has the numbers of that time.
"""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property, partial, reduce
from math import isfinite
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...branches import Choice
from ...core.folded import Folded
from ...core.modes import setting, warning_is_on
from ...core.nests import children
from ...core.nodes import gradients, to_value
from ...core.variables import bypass, retire
from ...core.wide import Wide, record_wide, relink
from ...engine import CONSTANT, Value, chain_rule, operands, topological_order
from ..operation import Gradients, Operation, ToOperand
from ..program import Program
from ..trace.arguments import Flattened
from ..trace.masks import MaskedGradient
from ..trace.results import NewValue
from ..trace.symbol import Symbol, node_of
from ..trace.tracing import Trace
from .caller import MISSED, CallerWriter
from .compiling import compiling

_SEEDS = Choice("seeds")


class ValueResults:
    """How to make the new Values among a call's results."""

    def __init__(self, trace: Trace, results: list[NewValue], is_a_step: bool, name: str) -> None:
        self.trace, self.paths, graph = trace, [x.path for x in results], trace.graph
        values = [x.value for x in results]
        self._leaves = [(i, x._rule) for i, x in enumerate(values) if not operands(x)]
        self.inner = [i for i, x in enumerate(values) if operands(x)]
        self._rules = [Folded(values[i]._rule.name or name) for i in self.inner]
        self._attributes = [(i, dict(vars(x))) for i, x in enumerate(values) if vars(x)]
        self._has_grads = any(type(x.grad) is not int or x.grad for x in values)
        self.outputs = [node_of(graph, x.data) for x in values]
        self.outputs += [node_of(graph, x.grad) for x in values] if self._has_grads else []

        # The operands are among the outside Values, the arguments, and the results that are leaves.
        given = [x for x in trace.call.mutables if isinstance(x, Value)]
        candidates = [*trace.call.sandbox.values, *given, *(values[i] for i, _ in self._leaves)]
        inner = [values[i] for i in self.inner]
        order = [x for seen in [set(candidates)] for y in inner for x in topological_order(y, seen)]
        reached = {x for node in order for x in operands(node) if x._rule is not CONSTANT}
        self.used = [i for i, x in enumerate(candidates) if x in reached]
        self.shares: list[int] = []  # of the operands, and then the whole gradients of the `totals`
        self.totals: list[int] = []  # the inner results that other results are made from
        # For each operand that only some branches use, the condition on which they run.
        self._gates: dict[int, int] = {}
        self.has_backward = bool(inner) and not is_a_step  # nobody goes back through a step's loss
        if self.has_backward:
            self._trace_backward(inner, order, [candidates[i] for i in self.used])
        else:
            self.totals = [i for i, x in enumerate(inner) if x in reached]
        self.outputs += self._gates.values()
        self._slopes = list(map(ToOperand, range(len(self.used))))
        self._outside = [trace.values[i] for i in self.used if i < len(trace.values)]
        self._others = [i - len(trace.values) for i in self.used[len(self._outside) :]]

        decisions = list(graph.guards) if graph.first_decision else []
        uses = graph.count_uses([*self.outputs, *self.shares, *decisions])
        grads = set(self._grads) if self.has_backward else ()
        self.reads = [x for x in graph.example if uses[x] and x not in grads] if inner else []
        self.outputs += self.reads

    def _trace_backward(self, inner: list[Value], order: list[Value], inputs: list[Value]) -> None:
        graph = self.trace.graph
        guards, graph.guards = graph.guards, {}  # a gradient that is not finite is found plainly
        self._grads = graph.new_inputs([1.0] * len(inner))
        root = record_wide(0.0, _SEEDS, tuple(inner), [Symbol(graph, node) for node in self._grads])
        for node in order:
            for value in node, *operands(node):
                value.grad = 0
        root.grad = 1
        with setting(warning_is_on, False):
            chain_rule([root, *reversed(order)])
        self.totals = [i for i, x in enumerate(inner) if node_of(graph, x.grad) != self._grads[i]]
        shares = [x.grad for x in (*inputs, *(inner[i] for i in self.totals))]
        self.shares = [node_of(graph, share) for share in shares]
        masked = enumerate(shares[: len(inputs)])
        self._gates = {i: x.condition.node for i, x in masked if isinstance(x, MaskedGradient)}
        graph.guards = guards

    def attach(self, program: Program) -> None:
        self._memory, addresses = program.memory, program.addresses(self.outputs)
        self._results, self._reads = np.split(addresses, [len(addresses) - len(self.reads)])

    def make(self, flat: Flattened | None, tapes: Any, streams: Any) -> list[Value]:
        """After the program has run."""
        numbers, count = self._memory[self._results].tolist(), len(self.paths)
        values: list[Any] = [None] * count
        for i, rule in self._leaves:
            values[i] = Value(numbers[i])
            values[i]._rule = rule
        if self.inner:
            given = flat.values if flat else []
            others = given + [values[i] for i, _ in self._leaves] if self._leaves else given
            inputs, slopes = [*self._outside, *[others[i] for i in self._others]], self._slopes
            if self._gates:  # a plain call would not have linked to them
                are_open = numbers[-len(self._gates) :]
                shut = {i for i, is_open in zip(self._gates, are_open) if not is_open}
                slopes = [x for x in slopes if x.position not in shut]
                inputs = [inputs[x.position] for x in slopes]
            saved = _Saved(
                self._memory[self._reads], others, tapes, streams, contextvars.copy_context()
            )
            made = Call(tuple(inputs), slopes, self, saved).link(
                [numbers[i] for i in self.inner], self._rules
            )
            for i, value in zip(self.inner, made):
                values[i] = value
        for value, grad in zip(values, numbers[count:]) if self._has_grads else ():
            value.grad = grad
        for i, attributes in self._attributes:
            vars(values[i]).update(attributes)
        return values

    def backward(self, saved: _Saved, found: dict[int, Any]) -> Sequence[float] | None:
        """Each operand's share, or None if they have to be found plainly."""
        grads = [found.get(i, 0.0) for i in range(len(self.inner))]
        if not self.has_backward or not {float, int}.issuperset(map(type, grads)):
            return None
        shares = self._backward(SimpleNamespace(numbers=grads, arrays=[saved.inputs]))
        return shares if shares is not MISSED and isfinite(sum(shares)) else None

    @cached_property
    def _backward(self) -> Any:
        graph, dtype, inputs = self.trace.graph, self._memory.dtype, [self._grads, self.reads]
        program = compiling(partial(Program, graph, self.shares, dtype, in_order=inputs))
        writer = CallerWriter(program, self._grads, [self.reads], is_shared=False)
        addresses = writer.name("addresses", program.addresses(self.shares))
        writer.after.append(f"return memory[{addresses}].tolist()")
        return writer.general()

    def run_plainly(self, saved: _Saved) -> list[Value]:
        """The plain call's nodes for the inner results, linked to the caller's own Values."""
        trace = self.trace
        numbers = trace.graph.example | dict(zip(self.reads, saved.inputs.tolist()))
        numbers |= {
            node: table for (node, _), (table, _) in zip(trace.inputs.tapes, saved.tapes or ())
        }
        call = saved.context.copy().run(trace.run_plainly, numbers, saved.streams)
        roots = call.result, call.logs
        results = [to_value(reduce(_child, path, roots)) for path in self.paths]
        copies = [*call.sandbox.values, *(x for x in call.mutables if isinstance(x, Value))]
        # Where a branch did not choose a new leaf, the plain call has some other Value.
        known, leaves = set(copies), [results[i] for i, _ in self._leaves]
        copies += [Value(0) if operands(x) or x in known else x for x in leaves]
        originals = dict(zip(copies, [*trace.values, *saved.values]))
        inner = [results[i] for i in self.inner]
        bypass(
            [x for seen in [set(copies)] for y in inner for x in topological_order(y, seen)],
            originals,
        )
        for copy, original in originals.items():  # for `_backward` closures, which keep the copies
            retire(copy, original)
        return inner


def _child(nest: Any, position: int) -> Any:
    return [*nest.values()][position] if isinstance(nest, dict) else children(nest)[position]


class _Saved(NamedTuple):
    """What one call has to remember."""

    inputs: np.ndarray  # the numbers of `ValueResults.reads`
    values: list[Value]  # the arguments, and the results that are leaves
    tapes: Any
    streams: Any  # the states of the random generators
    context: contextvars.Context


class Call(Operation):
    __slots__ = ("_made", "_plain", "function", "saved")

    def __init__(
        self,
        inputs: tuple[Value, ...],
        slopes: Sequence[ToOperand],
        function: ValueResults,
        saved: _Saved,
    ) -> None:
        self.operands, self.slopes, self.function, self.saved = inputs, slopes, function, saved
        self._plain: list[Value] | None = None

    def link(self, numbers: Sequence[float], rules: Sequence[Folded]) -> list[Value]:
        made = self.results(0.0, numbers, rules)
        self._made = list(map(weakref.ref, made))
        return made

    def pass_back(self, grad: Any) -> None:
        for operand, slope in zip(self.operands, self.slopes):
            operand.grad += grad.share(slope.position)
        # A result that the others are made from has gained from them too.
        for position, i in enumerate(self.function.totals, len(self.function.used)):
            result, share = self._made[i](), grad.share(position)
            if result is not None and (share or not result.grad or self._leads_to(grad, i)):
                result.grad = share

    def _leads_to(self, starts: Iterable[int], end: int) -> bool:
        """Whether a plain backward pass from some results would reach another, and so reset it."""
        results, seen = self._plain_results(), set(self.operands)
        return any(results[end] in topological_order(results[i], seen) for i in starts)

    def pull_back(self, found: dict[int, Any], as_values: bool) -> Any:
        if (shares := self.function.backward(self.saved, found)) is not None:
            return shares
        grads = self._plain_gradients(found)
        totals = [grads.get(self._plain_results()[i], 0) for i in self.function.totals]
        plain = {i.position: grads.pop(x, 0) for x, i in zip(self.operands, self.slopes)}
        return plain | dict(enumerate(totals, len(self.function.used)))

    def unfold(self, result: Value) -> None:
        """Give each result the operands and slopes that it has in the plain call."""
        if isinstance(found := result._a.grad, Gradients):  # as if `backward` had come through
            grads = self._plain_gradients(found)
            for node in grads.keys() - set(self.operands):
                node.grad = grads[node]
        pairs = [
            (x, y)
            for x, y in zip(self._plain_results(), (x() for x in self._made))
            if y is not None
        ]
        nodes = (
            x for seen in [set(self.operands)] for y, _ in pairs for x in topological_order(y, seen)
        )
        bypass(list(nodes), {x: y for x, y in pairs if _can_hand_over(x)})
        for plain, value in pairs:
            if not _can_hand_over(plain):
                relink(value, Choice(plain._rule.name), Wide((plain,), (1,)))
                continue
            for name in ("_rule", "_wide", "_a", "_slope_a", "_b", "_slope_b")[
                : 3 if plain._a is None else 6
            ]:
                setattr(value, name, getattr(plain, name))

    def _plain_results(self) -> list[Value]:
        if self._plain is None:
            self._plain = self.function.run_plainly(self.saved)
        return self._plain

    def _plain_gradients(self, found: dict[int, Any]) -> dict[Value, Any]:
        results = tuple(self._plain_results()[i] for i in found)
        relink(root := Value(0.0), _SEEDS, Wide(results, tuple(found.values())))
        wanted = [*self.operands, *(self._plain_results()[i] for i in self.function.totals)]
        return gradients(root, wanted, order=topological_order(root, set(self.operands)))


def _can_hand_over(node: Value) -> bool:
    """A `_backward` closure reads the gradient of the very node that it was written for."""
    return node._a is not None or type(node._wide) is Wide
