"""Trace the second half of a training step: the gradients, and the updates that they feed.

Updates overwrite the weights where they lie. They come last in the graph, so the schedule runs
them after everything that reads the old weights. What an optimiser does to one parameter and its
memory becomes one `Update`, so that all the parameters it treats alike share one pass over memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from ... import optim
from ...core.floats import Number, select
from ...core.micrograd_compat import Closure
from ...engine import Value, operands, topological_order
from ..graph import FOLDS, TAKES, Body, Graph, Scatter, Update
from ..passes.blocks import BodyWriter
from .symbol import Symbol, node_of

ASSIGN: Body = (("load", 1), ("store", 0, 0))
MOST_RULES = 16  # each is a kernel; the parameters with rarer ones are simply assigned to
SHARED = -1

_NOT_IN_A_RULE = FOLDS | TAKES | {"constant", "input", "table", "result"}


class _Change(NamedTuple):
    values: Sequence[Value]
    body: Body | Scatter
    arguments: Sequence[int]  # what the Values hold now, with the gradient second, and then others


class Optimiser(Protocol):
    def step(self) -> None: ...


def trace_step(
    loss: Value, share: Symbol, penalty: Value, values: list[Value], optimizer: Optimiser
) -> dict[Value, int]:
    """Descend on the batch's mean `loss`, plus `penalty`. Gives each changed Value's update."""
    graph = share.graph
    for inner in set(topological_order(loss)).difference(values):
        if isinstance(inner._wide, Closure):
            inner._backward = partial(_only_for_real_samples, inner, inner._backward, share)
    of_sample, of_penalty = _gradients(loss * share, values), _gradients(penalty, values)

    for value, own, shared in zip(values, of_sample, of_penalty):
        value.grad = own.apply("batch_sum", own) if isinstance(own, Symbol) else own
        if isinstance(shared, Symbol) or shared:
            value.grad += shared

    rate: Any = getattr(optimizer, "rate", None)  # a copy of it would part updates from gradients

    def settled(node: int) -> int:
        """A bare input might be overwritten by one update before another reads it."""
        is_fixed = node >= len(values) or (
            values[node] is rate and node_of(graph, rate.data) == node
        )
        return node if is_fixed else graph.add("copy", (node,))

    changes: list[_Change] = []
    if not isinstance(optimizer, optim.Optimizer):
        optimizer.step()
    elif _has_built_in_rule(optimizer):
        changes = _trace_one_for_all(graph, optimizer, settled)
    else:
        changes = _trace_each(graph, optimizer, values, settled)

    ruled = {value for change in changes for value in change.values}
    for node, value in enumerate(values):
        if value not in ruled and (final := node_of(graph, value.data)) != node:
            changes.append(_Change([value], ASSIGN, (node, settled(final))))
    rules: dict[int, Update | Scatter] = {}  # equal bodies are one object
    updates: dict[Value, int] = {}
    for changed, body, arguments in changes:
        if id(body) not in rules:
            rules[id(body)] = body if isinstance(body, Scatter) else Update(body)
        node = graph.add(rules[id(body)], tuple(arguments))
        for value in changed:
            updates[value] = node
    return updates


def _only_for_real_samples(node: Value, step: Callable[[], None], share: Symbol) -> None:
    """Run a user's `_backward` closure, and undo it for the samples that pad a short batch."""
    before = {operand: operand.grad for operand in operands(node)}
    step()
    for operand, grad in before.items():
        operand.grad = select(share, operand.grad, grad)


def _gradients(root: Value, values: list[Value]) -> list[Number]:
    for value in values:
        value.grad = 0
    root.backward()
    return [value.grad for value in values]


def _has_built_in_rule(optimizer: optim.Optimizer) -> bool:
    """Whether the optimiser steps by our own code, which treats all parameters alike."""
    methods: list[Any] = [getattr(optimizer, name, None) for name in ("step", "update", "_move")]
    return all(
        getattr(method, "__self__", None) is optimizer and method.__globals__ is vars(optim)
        for method in filter(None, methods)
    )


def _trace_one_for_all(
    graph: Graph, optimizer: optim.Optimizer, settled: Callable[[int], int]
) -> list[_Change]:
    """Trace the rule once, on stand-ins for a parameter, its gradient and its memory."""
    optimizer.begin_step()
    sparse = list(_sparse_descent(graph, optimizer))
    done = {p for change in sparse for p in change.values}
    rows = [row for row in zip(optimizer.params, *optimizer.memory) if row[0] not in done]
    own = graph.inputs(2 + len(optimizer.memory))
    p, gradient, *memory = (Value(Symbol(graph, node)) for node in own)
    p.grad = gradient.data
    optimizer.update(p, *memory)

    depends = dict.fromkeys(own)
    for node in range(own.stop, len(graph)):
        if not depends.keys().isdisjoint(graph.arguments[node]):
            depends[node] = None
    finals = [node_of(graph, value.data) for value in (p, *memory)]
    body, others = _rule(graph, own, list(depends)[len(own) :], finals)
    others = list(map(settled, others))
    return sparse + [
        _Change(row, body, (row[0].data.node, grad, *[v.data.node for v in row[1:]], *others))
        for row, grad in zip(rows, [settled(node_of(graph, row[0].grad)) for row in rows])
    ]


def _sparse_descent(graph: Graph, optimizer: optim.Optimizer) -> Iterator[_Change]:
    """Update only the rows of a table that were looked up, if the optimiser is plain SGD.

    With momentum, decay or Adam, a row moves even when its gradient is 0.
    """
    rule: Any = optimizer.update
    if rule.__func__ is not optim.SGD.update or optimizer.memory or rule.__self__.weight_decay:
        return
    ops, arguments = graph.ops, graph.arguments
    columns: dict[int, list[tuple[int, Value]]] = defaultdict(list)
    for p in optimizer.params:
        grad = node_of(graph, p.grad)
        if ops[grad] == "batch_sum" and ops[result := arguments[grad][0]] == "result":
            columns[source := arguments[result][0]].append((result - source - 1, p))
    for source, entries in columns.items():
        op, column = ops[source], dict(entries)
        if isinstance(op, Scatter) and len(entries) == len(column) == op.size:
            params, terms = [column[i] for i in range(op.size)], len(arguments[source]) // 2
            table = graph.add("table", tuple(p.data.node for p in params))
            rate = node_of(graph, -optimizer.lr)
            steps = [graph.add("mul", (rate, grad)) for grad in arguments[source][terms:]]
            descent = Scatter(op.size, over_batch=True, in_place=True)
            yield _Change(params, descent, (*arguments[source][:terms], *steps, table))


def _trace_each(
    graph: Graph, optimizer: optim.Optimizer, values: list[Value], settled: Callable[[int], int]
) -> list[_Change]:
    """Trace the whole step. What only one parameter and its memory use is that one's rule."""
    node_for = {value: node for node, value in enumerate(values)}
    rows = list(zip(dict.fromkeys(optimizer.params), *optimizer.memory))
    grads, start = [settled(node_of(graph, row[0].grad)) for row in rows], len(graph)
    optimizer.step()

    row_of = {value: number for number, row in enumerate(rows) for value in row}
    if len(row_of) < sum(map(len, rows)):  # parameters share their memory
        return []
    owners: dict[int, int] = {}

    def claim(node: int, owner: int) -> None:
        if owners.setdefault(node, owner) != owner:
            owners[node] = SHARED

    for value in values:
        claim(node_of(graph, value.data), row_of.get(value, SHARED))
    private: list[list[int]] = [[] for _ in rows]
    for node in reversed(range(start, len(graph))):
        if (owner := owners.get(node)) is not None:
            if not isinstance(op := graph.ops[node], str) or op in _NOT_IN_A_RULE:
                owner = SHARED
            if owner != SHARED:
                private[owner].append(node)
            for argument in graph.arguments[node]:
                claim(argument, owner)

    bodies: dict[Body, Body] = {}
    changes = []
    for row, grad, nodes in zip(rows, grads, private):
        own = [node_for[value] for value in row]
        own.insert(1, grad)
        body, others = _rule(graph, own, nodes[::-1], [node_of(graph, v.data) for v in row])
        changes.append(_Change(row, bodies.setdefault(body, body), [*own, *map(settled, others)]))
    common = dict(Counter(id(change.body) for change in changes).most_common(MOST_RULES))
    return [change for change in changes if id(change.body) in common]


def _rule(
    graph: Graph, own: Sequence[int], nodes: list[int], finals: list[int]
) -> tuple[Body, list[int]]:
    """Code that computes `nodes` and stores `finals`, and what it reads besides the `own` nodes."""
    writer: BodyWriter[int] = BodyWriter()
    for node in own:
        writer.read(node, node)
    for node in nodes:
        inputs = [writer.read(argument, argument) for argument in graph.arguments[node]]
        writer.held[node] = writer.compute(graph.ops[node], inputs)
    results = [writer.read(node, node) for node in finals]
    for position, result in zip([0, *range(2, len(own))], results):
        writer.write("store", position, result)
    return tuple(writer.body), writer.operands[len(own) :]
