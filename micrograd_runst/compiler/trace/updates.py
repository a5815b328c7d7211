"""Trace the second half of a training step: the gradients, and the updates that they feed.

Updates overwrite the weights where they lie. They come last in the graph, so the schedule runs
them after everything that reads the old weights.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Protocol

from ...core.courses import Closure
from ...core.floats import Number, select
from ...engine import Value, operands, topological_order
from ...optim import SGD, Adam, AdamW, Optimizer
from ..graph import Graph, Update
from ..passes.blocks import BodyWriter
from .symbol import Symbol, node_of

ASSIGN = Update((("load", 1), ("store", 0, 0)))


class Optimiser(Protocol):
    def step(self) -> None: ...


def trace_step(
    loss: Value, share: Symbol, penalty: Value, values: list[Value], optimizer: Optimiser
) -> dict[Value, int]:
    """Descend on the batch's mean `loss`, plus `penalty`. Gives each changed Value's update."""
    graph = share.graph
    for node in set(topological_order(loss)).difference(values):
        if isinstance(node._wide, Closure):
            node._backward = partial(_only_for_real_samples, node, node._backward, share)
    of_sample, of_penalty = _gradients(loss * share, values), _gradients(penalty, values)

    def settled(number: Number) -> int:
        """A bare input might be overwritten by one update before another reads it."""
        node = node_of(graph, number)
        return graph.add("copy", (node,)) if node < len(values) else node

    def finish_gradients() -> None:
        for value, own, shared in zip(values, of_sample, of_penalty):
            value.grad = own.apply("batch_sum", own) if isinstance(own, Symbol) else own
            if isinstance(shared, Symbol) or shared:
                value.grad += shared

    owners: list[list[Value]] = []
    # A subclass, or a patched object, might not treat all its parameters alike.
    if isinstance(optimizer, Optimizer) and _is_built_in(optimizer):
        optimizer.begin_step()
        rule, shared = _trace_rule(graph, optimizer)
        finish_gradients()
        owners = [optimizer.params, *optimizer.memory]
        columns = [[value.data.node for value in column] for column in owners]
        columns.insert(1, [settled(p.grad) for p in optimizer.params])
    else:
        finish_gradients()
        optimizer.step()

    changed = [(n, value) for n, value in enumerate(values) if node_of(graph, value.data) != n]
    assigned = {value: (node, settled(value.data)) for node, value in changed}
    updates = {value: graph.add(ASSIGN, arguments) for value, arguments in assigned.items()}
    if owners:
        nodes = [graph.add(rule, (*own, *shared)) for own in zip(*columns)]
        for column in owners:
            updates.update(zip(column, nodes))
    return updates


def _only_for_real_samples(node: Value, step: Callable[[], None], share: Symbol) -> None:
    """A short batch is filled up with samples whose gradient is 0, which a closure may ignore."""
    before = {operand: operand.grad for operand in operands(node)}
    step()
    for operand, grad in before.items():
        operand.grad = select(share, operand.grad, grad)


def _is_built_in(optimizer: Optimizer) -> bool:
    return type(optimizer) in (SGD, Adam, AdamW) and not any(
        map(callable, vars(optimizer).values())
    )


def _gradients(root: Value, values: list[Value]) -> list[Number]:
    for value in values:
        value.grad = 0
    root.backward()
    return [value.grad for value in values]


def _trace_rule(graph: Graph, optimizer: Optimizer) -> tuple[Update, list[int]]:
    """The rule, on a parameter, its gradient and its memory; and the shared nodes that follow."""
    own = graph.inputs(2 + len(optimizer.memory))
    p, gradient, *memory = (Value(Symbol(graph, node)) for node in own)
    p.grad = gradient.data
    optimizer.update(p, *memory)

    writer: BodyWriter[int] = BodyWriter()
    for node in own:
        writer.read(node, node)
    depends = set(own)
    for node in range(own[-1] + 1, len(graph)):
        if not depends.isdisjoint(arguments := graph.arguments[node]):
            depends.add(node)
            inputs = [writer.read(argument, argument) for argument in arguments]
            writer.held[node] = writer.compute(graph.ops[node], inputs)
    for position, value in [(0, p), *enumerate(memory, 2)]:
        writer.write("store", position, writer.held[node_of(graph, value.data)])
    return Update(tuple(writer.body)), writer.operands[len(own) :]
