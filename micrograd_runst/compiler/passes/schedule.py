"""Stage 4, schedule: put the groups in order, line up their nodes, and fuse them into loops.

A group that uses each result of an earlier loop exactly once takes that loop's shape, and joins
it if it can. So `tanh(z + b)` is one pass over memory, and a weight is updated at the moment its
gradient is complete. Nodes outside any group keep the order in which they were traced.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..graph import BATCH_FOLDS, DOTS, FOLDS, Op, Update
from .group import Group
from .simplify import Simplified

Nodes: TypeAlias = NDArray[np.int64]

LONGEST_LOOP = 40  # statements
LONGEST_UNROLLED_FOLD = 8  # arguments


class Statement(NamedTuple):
    """`result = op(*operands)`, element by element. A last axis runs over a fold's terms."""

    op: Op
    result: Nodes
    operands: list[Nodes]


@dataclass
class Loop:
    statements: list[Statement]
    folds: bool  # whether the first statement is a fold, with an inner loop of its own
    per_sample: bool  # whether each sample of the batch has its own results


Step: TypeAlias = "Loop | list[int]"  # a list is a run of scalar nodes


def schedule(
    graph: Simplified, live: list[int], groups: list[Group], in_order: list[int]
) -> list[Step]:
    """`in_order` are the inputs whose order in memory is already decided."""
    planner = _Planner(graph, in_order)
    for item in _in_order(graph, live, groups):
        planner.add_loop(item) if isinstance(item, Group) else planner.add_scalars(item)
    return planner.steps


def _in_order(
    graph: Simplified, live: list[int], groups: list[Group]
) -> Iterator[Group | list[int]]:
    """Trace order, except that a group runs at once, and so pulls its arguments forward."""
    group_of = {node: group for group in groups for node in group.nodes}
    waiting = set(live)
    scalars: list[int] = []
    stack = live[::-1]
    while stack:
        node = stack.pop()
        if node not in waiting:
            continue
        group = group_of.get(node)
        if group is None:
            missing = waiting.intersection(graph.arguments[node])
        else:
            missing = {a for member in group.nodes for a in graph.arguments[member]} & waiting
        if missing:
            stack += [node, *sorted(missing, reverse=True)]
        elif group is None:
            waiting.remove(node)
            scalars.append(node)
        else:
            waiting.difference_update(group.nodes)
            if scalars:
                yield scalars
            yield group
            scalars = []
    if scalars:
        yield scalars


class _Planner:
    def __init__(self, graph: Simplified, in_order: list[int]) -> None:
        self.graph = graph
        self.steps: list[Step] = []
        self.made_in = np.full(len(graph), -1)  # the step that computes each node
        self.last_read_in = np.full(len(graph), -1)
        # Nodes of neighbouring rank will be neighbours in memory. Constants can go anywhere.
        self.rank = np.arange(len(graph))
        self.rank[list(graph.constants)] = 0
        self.next_rank = len(graph)
        self.is_ranked = np.zeros(len(graph), dtype=bool)
        self.is_ranked[[*graph.constants, *in_order]] = True

    def add_scalars(self, nodes: list[int]) -> None:
        read = [argument for node in nodes for argument in self.graph.arguments[node]]
        self._note(len(self.steps), np.array(nodes), [np.array(read)])
        self.steps.append(nodes)

    def add_loop(self, group: Group) -> None:
        graph, first = self.graph, group.nodes[0]
        op = graph.ops[first]
        nodes = np.array(group.nodes)
        arguments = np.array([graph.arguments[node] for node in group.nodes])
        is_short = arguments.shape[1] <= LONGEST_UNROLLED_FOLD and not group.columns
        folds = op in FOLDS and (op in BATCH_FOLDS or op == "take" or not is_short)
        if folds:
            statement = self._fold(op, nodes, arguments, group.columns)
        else:
            order = self._line_up(arguments)[..., None]
            statement = Statement(op, nodes[order], [column[order] for column in arguments.T])

        step = int(self.made_in[arguments].max())
        if folds or step < 0 or not self._join(step, statement):
            step = len(self.steps)
            self.steps.append(Loop([statement], folds, graph.varies[first]))
        self._note(step, statement.result, statement.operands)

    def _note(self, step: int, made: Nodes, read: list[Nodes]) -> None:
        self.made_in[made] = step
        for nodes in [*read, made]:  # an input is placed by the first step that reads it
            new = nodes[~self.is_ranked[nodes]]
            self.rank[new] = np.arange(self.next_rank, self.next_rank + new.size)
            self.is_ranked[new] = True
            self.next_rank += new.size
        for operand in read:
            self.last_read_in[operand] = np.maximum(self.last_read_in[operand], step)

    def _sorted(self, *keys: Nodes) -> Nodes:
        return np.lexsort([self.rank[key] for key in reversed(keys)])

    def _fold(self, op: Op, nodes: Nodes, arguments: Nodes, columns: int) -> Statement:
        if op == "take":
            order = self._sorted(arguments[:, -1], arguments[:, 0])
            return Statement(op, nodes[order, None], [arguments[order, :-1], arguments[order, -1:]])
        lists = np.split(arguments, 2 if op in DOTS else 1, axis=1)
        if not columns:
            terms = self._sorted(*(factors[0] for factors in lists))
            order = self._sorted(*(factors[:, terms[0]] for factors in lists))
            return Statement(op, nodes[order, None], [f[np.ix_(order, terms)] for f in lists])
        left, right = lists[0][::columns], lists[1][:columns]
        terms = self._sorted(right[0], left[0])
        down, across = self._sorted(left[:, terms[0]]), self._sorted(right[:, terms[0]])
        return Statement(
            op,
            nodes.reshape(-1, columns)[np.ix_(down, across)][..., None],
            [left[np.ix_(down, terms)][:, None], right[np.ix_(across, terms)][None]],
        )

    def _line_up(self, arguments: Nodes) -> Nodes:
        """An order for a group's members in which their arguments follow each other in memory."""
        columns = sorted(
            arguments.T,
            key=lambda column: (len(set(self.rank[column].tolist())), self.made_in[column[0]]),
            reverse=True,
        )
        order = self._sorted(*columns)
        step = self.made_in[columns[0][0]]
        if step >= 0 and isinstance(source := self.steps[step], Loop):
            for statement in source.statements:
                if np.array_equal(statement.result.ravel(), columns[0][order]):
                    return order.reshape(statement.result.shape[:-1])
        return order

    def _join(self, step: int, statement: Statement) -> bool:
        """Add `statement` to the loop that makes its last argument, if that is safe and pays."""
        loop = self.steps[step]
        if not isinstance(loop, Loop) or len(loop.statements) >= LONGEST_LOOP:
            return False
        if loop.per_sample != self.graph.varies[statement.result.flat[0]]:
            return False
        for operand in statement.operands:
            if (self.made_in[operand] == step).any() and not any(
                np.array_equal(operand, earlier.result) for earlier in loop.statements
            ):
                return False  # it needs a result from another turn of the loop
        if isinstance(statement.op, Update):
            overwritten = [statement.operands[i[1]] for i in statement.op.body if i[0] == "store"]
            if any(self.last_read_in[operand].max() >= step for operand in overwritten):
                return False
        loop.statements.append(statement)
        return True
