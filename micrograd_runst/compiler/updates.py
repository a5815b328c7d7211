"""Trace the second half of a training step: the gradients, and the updates that they feed.

Updates overwrite the weights where they lie. They come last in the graph, so the schedule runs
them after everything that reads the old weights.
"""

from __future__ import annotations

from typing import Protocol

from ..engine import Value
from ..floats import Number
from ..optim import SGD, Adam, AdamW, Optimizer
from .graph import Graph, Update
from .lower import BodyWriter
from .symbol import Symbol, node_of

ASSIGN = Update((("load", 1), ("store", 0, 0)))


class Optimiser(Protocol):
    def step(self) -> None: ...


def trace_step(
    loss: Value, penalty: Value, graph: Graph, values: list[Value], optimizer: Optimiser
) -> dict[Value, int]:
    """Descend on the batch's sum of `loss`, plus `penalty`. Gives each changed Value's update."""
    of_sample, of_penalty = _gradients(loss, values), _gradients(penalty, values)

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
        columns.insert(1, [node_of(graph, p.grad) for p in optimizer.params])
    else:
        finish_gradients()
        optimizer.step()

    assigned = []
    for node, value in enumerate(values):
        if (new := node_of(graph, value.data)) != node:
            # A bare input might be overwritten before this assignment reads it.
            assigned.append((value, node, graph.add("copy", (new,)) if new < len(values) else new))
    updates = {value: graph.add(ASSIGN, (node, new)) for value, node, new in assigned}
    if owners:
        nodes = [graph.add(rule, (*own, *shared)) for own in zip(*columns)]
        for column in owners:
            updates.update(zip(column, nodes))
    return updates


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
