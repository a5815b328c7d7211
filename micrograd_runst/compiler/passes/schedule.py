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

from ..graph import BATCH_FOLDS, DOTS, FOLDS, Op, Scatter, Update
from ..llvm.relax import relax
from .flat import Nodes, is_first, ranges
from .group import Group
from .simplify import Simplified

LONGEST_LOOP = 40  # statements
LONGEST_UNROLLED_FOLD = 8  # arguments


class Statement(NamedTuple):
    """`result = op(*operands)`, element by element. A last axis runs over a fold's terms."""

    op: Op
    result: Nodes
    operands: list[Nodes]


@dataclass
class FusedLoop:
    """Statements that run in one pass over arrays of the same shape."""

    statements: list[Statement]
    folds: bool  # whether the first statement is a fold, with an inner loop of its own
    per_sample: bool  # whether each sample of the batch has its own results


class Scattering(NamedTuple):
    """Scatters to the same indices. Each array has a row for each of them."""

    op: Scatter
    arguments: Nodes
    results: Nodes


Step: TypeAlias = "FusedLoop | Scattering | Nodes"  # bare nodes are a run of scalar code


def schedule(graph: Simplified, groups: list[Group], in_order: Nodes) -> list[Step]:
    """List the steps in the order to run them. `in_order` are inputs whose places are fixed."""
    planner = _Planner(graph, in_order)
    for item in _in_order(graph, groups):
        if not isinstance(item, Group):
            planner.add_scalars(item)
        elif isinstance(op := graph.op(item.nodes[0]), Scatter):
            planner.add_scatter(op, item.nodes)
        else:
            planner.add_loop(item)
    return planner.steps


def _in_order(graph: Simplified, groups: list[Group]) -> Iterator[Group | Nodes]:
    """Order the work as it was traced, but run a group at once, with its arguments before it."""
    nodes = np.flatnonzero((graph.counts > 0) & ~graph.has_op("result"))
    if not groups:
        yield from [nodes] if nodes.size else []
        return
    leader, last = np.arange(len(graph)), np.arange(len(graph))  # a group's first node leads it
    group_of = {}
    for group in groups:
        first = int(group.nodes.min())
        leader[group.nodes], last[first], group_of[first] = first, group.nodes.max(), group

    by_depth = np.argsort(graph.depth)
    users = np.repeat(leader[by_depth], graph.counts[by_depth])
    arguments = leader[graph.arguments_of(by_depth)]
    wanted_at = -relax(-np.arange(len(graph)), users[::-1], arguments[::-1])
    ready_at = relax(last, arguments, users)
    nodes = nodes[leader[nodes] == nodes]
    nodes = nodes[np.lexsort([graph.depth[nodes], ready_at[nodes], wanted_at[nodes]])]

    start = 0
    for stop in [*np.flatnonzero(graph.mask(list(group_of))[nodes]).tolist(), len(nodes)]:
        if stop > start:
            yield nodes[start:stop]
        if stop < len(nodes):
            yield group_of[nodes[stop]]
        start = stop + 1


class _Planner:
    def __init__(self, graph: Simplified, in_order: Nodes) -> None:
        self.graph = graph
        self.steps: list[Step] = []
        self.made_in = np.full(len(graph), -1)  # the step that computes each node
        self.last_read_in = np.full(len(graph), -1)
        # Nodes of neighbouring rank will be neighbours in memory. Constants can go anywhere.
        self.rank = np.where(graph.is_constant, 0, np.arange(len(graph)))
        self.next_rank = len(graph)
        self.is_ranked = graph.is_constant | graph.mask(in_order)
        self._scratch = np.empty(len(graph), dtype=np.int64)
        self._is_in_table = graph.mask(graph.arguments_of(graph.tables))
        self._is_table = graph.mask(graph.tables)
        results = np.flatnonzero(graph.has_op("result"))
        self._results = np.bincount(graph.argument(results, 0), minlength=len(graph))

    def add_scalars(self, nodes: Nodes) -> None:
        read = self.graph.arguments_of(nodes[~self._is_table[nodes]])
        self._note(len(self.steps), ranges(nodes, 1 + self._results[nodes]), [read])
        self.steps.append(nodes)

    def add_scatter(self, op: Scatter, nodes: Nodes) -> None:
        last = self.graph.argument(nodes, self.graph.counts[nodes] - 1)  # a number, or the table
        nodes = nodes[np.argsort(last) if op.in_place else self._sorted(last)]
        step = Scattering(op, self.graph.rows(nodes), self.graph.results_of(nodes, op.results))
        self._note(len(self.steps), step.results.T, [step.arguments.T])
        self.steps.append(step)

    def add_loop(self, group: Group) -> None:
        graph, nodes = self.graph, group.nodes
        op, arguments = graph.op(nodes[0]), graph.rows(nodes)
        is_short = arguments.shape[1] <= LONGEST_UNROLLED_FOLD and not group.columns
        folds = op in FOLDS and (op in BATCH_FOLDS or not is_short)
        if folds:
            statement = self._fold(op, nodes, arguments, group.columns)
        else:
            order = self._line_up(arguments)[..., None]
            statement = Statement(op, nodes[order], [column[order] for column in arguments.T])

        step = int(self.made_in[arguments].max())
        if folds or step < 0 or not self._join(step, statement):
            step = len(self.steps)
            self.steps.append(FusedLoop([statement], folds, bool(graph.varies[nodes[0]])))
        self._note(step, statement.result, statement.operands)

    def _note(self, step: int, made: Nodes, read: list[Nodes]) -> None:
        self.made_in[made] = step
        for nodes in [*read, made]:  # an input is placed by the first step that reads it
            new = nodes[~self.is_ranked[nodes]]
            if not new.size:
                continue
            self.rank[new] = np.arange(self.next_rank, self.next_rank + new.size)
            self.is_ranked[new] = True
            self.next_rank += new.size
        for operand in read:
            self.last_read_in[operand] = np.maximum(self.last_read_in[operand], step)

    def _sorted(self, *keys: Nodes) -> Nodes:
        return np.lexsort([self.rank[key] for key in reversed(keys)])

    def _fold(self, op: Op, nodes: Nodes, arguments: Nodes, columns: int) -> Statement:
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

        def variety(column: Nodes) -> int:
            is_new = is_first(column, self._scratch) & ~self.graph.is_constant[column]
            return int(np.count_nonzero(is_new))

        scores = [(variety(column), self.made_in[column[0]]) for column in arguments.T]
        best = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        columns = arguments.T[best]
        order = self._sorted(*columns[: 1 if max(scores)[0] == len(arguments) else None])
        step = self.made_in[columns[0][0]]
        if step >= 0 and isinstance(source := self.steps[step], FusedLoop):
            for statement in source.statements:
                if np.array_equal(statement.result.ravel(), columns[0][order]):
                    return order.reshape(statement.result.shape[:-1])
        return order

    def _join(self, step: int, statement: Statement) -> bool:
        """Add `statement` to the loop that makes its last argument, if that is safe and pays."""
        loop = self.steps[step]
        if not isinstance(loop, FusedLoop) or len(loop.statements) >= LONGEST_LOOP:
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
            if any(
                self._is_in_table[operand].any() for operand in overwritten
            ):  # a look-up reads it where it lies
                overwritten.append(self.graph.tables)
            if any(self.last_read_in[operand].max() >= step for operand in overwritten):
                return False
        loop.statements.append(statement)
        return True
