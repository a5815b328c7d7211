"""A traced call that can be part of something larger: a graph of Values, or another trace.

Its backward pass is traced with it, as a function of the same inputs and of the results'
gradients. So it works out the forward pass again, and a call has to remember only its inputs.
"""

from __future__ import annotations

import contextvars
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain
from math import isfinite
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ...branches import gate
from ...core.folded import Folded
from ...core.modes import recording, setting, warning_is_on
from ...core.wide import record_wide
from ...engine import Value, chain_rule, topological_order
from ..graph import Callee
from ..program import Program
from ..trace.draws import rewind, state_of
from ..trace.recording import Recording, being_traced
from ..trace.results import Output, Template, as_kind
from ..trace.running import compiling, undone, values_lock
from ..trace.structure import Inputs, Parts, copied, leaves, mapped
from ..trace.symbol import Gate, Symbol, node_of
from ..trace.tracing import Trace
from .call_node import CALL, Call, ToOperand
from .caller import MISSED, CallerWriter
from .origins import Origins
from .variant import Outcome, Variant


class Links(NamedTuple):
    """How a traced call's results depend on Values."""

    results: list[int]  # the nodes of the results that are Values
    grads: list[int]  # an input for the gradient of each
    operands: list[int]  # positions among the outside Values, and then the arguments that are
    shares: list[int]  # what each of those gains
    gates: dict[int, int]  # for an operand that only some branches use: when they are taken
    origins: Origins
    totals: dict[int, int]  # for a result that others are made from: its whole gradient
    uses_outside_values: bool


def trace_backward(traced: Trace) -> Links:
    graph, outside = traced.graph, traced.values
    results = [x for x in leaves(traced.result) if isinstance(x, Value)]
    candidates = [*outside, *(x for x in leaves(traced.arguments) if isinstance(x, Value))]
    grads = list(graph.new_inputs([1.0] * len(results)))
    nodes = [node_of(graph, x.data) for x in results]
    held = {x: i if i < len(outside) else ~(i - len(outside)) for i, x in enumerate(candidates)}
    for value in candidates:
        value.grad = 0
    if results and recording.get():
        root = record_wide(0.0, CALL, tuple(results), [Symbol(graph, node) for node in grads])
        order = topological_order(root, set(outside))
        for node in order:
            node.grad = int(node is root)
        with setting(warning_is_on, False):
            chain_rule(reversed(order))
    used = [i for i, x in enumerate(candidates) if type(x.grad) is not int or x.grad]
    shares = [candidates[i].grad for i in used]
    gates = {i: x.condition.node for i, x in enumerate(shares) if isinstance(x, Gate)}
    totals = {
        i: node_of(graph, x.grad)
        for i, x in enumerate(results if recording.get() else ())
        if x not in held and node_of(graph, x.grad) != grads[i]
    }
    uses_outside = bool(used) and used[0] < len(outside)
    return Links(
        nodes,
        grads,
        used,
        [node_of(graph, x) for x in shares],
        gates,
        Origins(graph, results, held),
        totals,
        uses_outside,
    )


class _Saved(NamedTuple):
    inputs: Any  # the numbers of `Linked.reads`
    context: contextvars.Context
    state: Any  # None, or copies of the nests and the generators' states


class Linked:
    short_cut = None

    def __init__(
        self,
        traced: Trace,
        outcome: Outcome,
        links: Links,
        template: Template,
        dtype: np.dtype[Any],
        name: str,
    ) -> None:
        self.traced, self.links, self.dtype = traced, links, dtype
        self.watch, self.first_decision = traced.watch, traced.graph.first_decision
        self._rule, self._outcome, graph = Folded(name), outcome, traced.graph
        self._guard = graph.all_guards()
        graph.checks = []  # they are among the guards now
        self._outputs = [*links.results, *links.gates.values(), *template.nodes]
        self._outputs += links.origins.nodes
        grads = set(links.grads)
        self._pulled = [*links.shares, *links.totals.values()]
        uses = graph.count_uses([*self._outputs, *self._pulled, *graph.guards])
        self.reads = [node for node in graph.example if uses[node] and node not in grads]
        self._slopes = list(map(ToOperand, range(len(links.operands))))
        self._outside = [traced.values[i] for i in links.operands if i < len(traced.values)]
        self._given = [i - len(traced.values) for i in links.operands[len(self._outside) :]]
        self._fill = template.fill

    def run(self, parts: Parts) -> Any:
        outer, numbers = being_traced.get(), parts.numbers
        given = [x for x in numbers if type(x) is Value]
        if given:
            numbers = [x.data if type(x) is Value else x for x in numbers]
        state = self._state_now() if self._outcome.has_effects or self.traced.nests else None
        if outer is None or outer.is_rehearsal:
            self.forward.check_apart(parts)
            if (found := self.forward.run_on(numbers, parts.arrays)) is MISSED:
                return MISSED
            outputs, inputs = found[0].tolist(), found[1]
        elif (found := self._join(outer, numbers, parts.arrays)) is MISSED:
            return MISSED
        else:
            outputs, inputs = found

        links, count = self.links, len(self.links.results)
        operands, slopes = [*self._outside, *[given[i] for i in self._given]], self._slopes
        if links.gates and type(outputs[count]) is float:  # as a plain call would not link to them
            shut = {i for i, is_open in zip(links.gates, outputs[count:]) if not is_open}
            slopes = [i for i in slopes if i not in shut]
            operands = [operands[i] for i in slopes]
        if operands and recording.get():
            call = Call(
                tuple(operands), slopes, self, _Saved(inputs, contextvars.copy_context(), state)
            )
            values = call.results(self._rule, outputs[:count])
        else:
            values = list(map(Value, outputs[:count]))
        for i, position in links.origins.find(outputs):
            values[i] = self.traced.values[position] if position >= 0 else given[~position]
        return self._fill(values, outputs[count + len(links.gates) :])

    @cached_property
    def forward(self) -> Variant:
        plan = tuple(Output((len(nodes),), nodes) for nodes in (self._outputs, self.reads))
        with compiling(self._rule.name):
            return Variant(self.traced, self._outcome._replace(result=plan), self.dtype)

    @cached_property
    def _backward(self) -> Any:
        grads, shares = self.links.grads, self._pulled
        with compiling(self._rule.name):
            program = Program(self.traced.graph, shares, self.dtype, in_order=[grads, self.reads])
        result = Output((len(shares),), shares)
        return CallerWriter(program, Inputs(grads, [self.reads]), result, None).general()

    def backward(self, saved: _Saved, found: dict[int, Any]) -> Sequence[Any] | None:
        """Each operand's share. None if a result with no gradient has let in a NaN: 0 * inf."""
        grads = [found.get(i, 0.0) for i in range(len(self.links.grads))]
        if type(saved.inputs) is list:
            return self._join_backward(saved.inputs, grads, len(found) < len(grads))
        shares = self._backward(grads, [saved.inputs]).tolist()
        return shares if len(found) == len(grads) or isfinite(sum(shares)) else None

    # Inside another trace, each pass is one node of that graph.

    @cached_property
    def _callees(self) -> tuple[Callee, Callee]:
        graph, links = self.traced.graph, self.links
        guard = [] if self._guard is None else [self._guard]
        return (
            Callee(graph, self.reads, [*self._outputs, *guard]),
            Callee(graph, [*self.reads, *links.grads], [*self._pulled, *links.gates.values()]),
        )

    @cached_property
    def _positions(self) -> list[int]:
        """Of the `reads`, in what `_join` gathers."""
        traced = self.traced
        lists = (
            x for each in (traced.inputs, traced.nest_inputs) for x in (each.numbers, *each.arrays)
        )
        position = {node: i for i, node in enumerate(chain(range(len(traced.final)), *lists))}
        return [position[node] for node in self.reads]

    def _join(self, outer: Recording, numbers: list[Any], arrays: list[np.ndarray]) -> Any:
        traced = self.traced
        everything = [x.data for x in traced.values] + [x.grad for x in traced.values]
        everything += [
            *(x.get() for x in traced.floats),
            *numbers,
            *chain(*(x.flat for x in arrays)),
        ]
        if traced.nests:
            nests = Parts(tuple(place.get() for place in traced.nests))
            if nests.key != traced.nests_key:
                return MISSED
            everything += [*nests.numbers, *chain(*(x.flat for x in nests.arrays))]
        inputs = [Symbol(outer, node_of(outer, everything[i])) for i in self._positions]
        outputs = outer.call(self._callees[0], [x.node for x in inputs])
        if self._guard is not None:
            outer.guard_finite(outputs[-1])
        return [Symbol(outer, node) for node in outputs], inputs

    def _join_backward(self, inputs: list[Symbol], grads: list[Any], is_partial: bool) -> list[Any]:
        outer = being_traced.get()
        assert outer is not None
        nodes = outer.call(self._callees[1], [node_of(outer, x) for x in (*inputs, *grads)])
        shares: list[Any] = [Symbol(outer, node) for node in nodes[: len(self._pulled)]]
        for i, node in zip(self.links.gates, nodes[len(shares) :]):
            shares[i] = gate(Symbol(outer, node)) * shares[i]
        gates = {x.condition.node: x.condition != 0 for x in grads if isinstance(x, Gate)}
        if gates and all(isinstance(x, Gate) or (type(x) is float and x == 0) for x in grads):
            shares = [gate(reduce(or_, gates.values())) * x for x in shares]  # a branch not taken
            is_partial |= len(gates) > 1
        elif gates:
            is_partial = True
        for share in shares if is_partial else ():
            outer.guard_finite(share.node)
        return shares

    # To unfold a call, the function runs plainly, in the world as it was at the time.

    def _state_now(self) -> Any:
        nests = [copied(place.get()) for place in self.traced.nests]
        return nests, list(map(state_of, self.traced.graph.draws.generators.values()))

    def run_plainly(self, call: Call) -> list[Value]:
        traced, saved = self.traced, call.saved
        inputs = saved.inputs if type(saved.inputs) is list else saved.inputs.tolist()
        numbers = traced.graph.example | dict(zip(self.reads, inputs))
        operands = {self.links.operands[i]: x for i, x in zip(call.slopes, call.operands)}
        positions, borrowed = iter(range(len(traced.values), 2**62)), []

        def argument(x: Any) -> Any:
            if isinstance(x, Value):
                value = operands.get(next(positions), Value(0.0))
                borrowed.append((value, value.data))
                value.data = numbers[x.data.node]
                return value
            return as_kind(x.kind, numbers[x.node]) if isinstance(x, Symbol) else x

        with values_lock:
            since = list(self.watch.changes())
            try:
                for change in since:
                    change.place.set(change.before)
                with undone(self.watch):
                    self._rewind(numbers, saved.state)
                    result = saved.context.run(
                        _quietly, traced.job.function, mapped(argument, traced.arguments)
                    )
            finally:
                for value, data in reversed(borrowed):
                    value.data = data
                for change in since:
                    change.place.set(change.now)
        return [x for x in leaves(result) if isinstance(x, Value)]

    def _rewind(self, numbers: dict[int, Any], state: Any) -> None:
        traced, count = self.traced, len(self.traced.values)
        for i, value in enumerate(traced.values):
            value.data, value.grad = numbers[i], numbers[count + i]
        for i, place in enumerate(traced.floats, 2 * count):
            place.set(numbers[i])
        nests, streams = state or ((), ())
        for place, nest in zip(traced.nests, nests):
            place.set(copied(nest))
        for generator, stream in zip(traced.graph.draws.generators.values(), streams):
            rewind(generator, stream)


def _quietly(function: Any, arguments: tuple[Any, ...]) -> Any:
    with setting(warning_is_on, False), np.errstate(all="ignore"):
        return function(*arguments)
