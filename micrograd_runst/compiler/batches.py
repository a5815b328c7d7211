"""Programs that work through a table of samples: one to evaluate, and one to train.

Only one sample is traced, and the batch becomes an axis of every loop. Likewise a built-in
optimiser's rule is traced for one parameter only. So tracing takes the same time for any batch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.nodes import to_value
from ..engine import Value
from .graph import Graph, TraceError
from .program import Program
from .runtime.binding import Binding
from .runtime.recent import keep
from .runtime.threads import run_side_by_side
from .trace.symbol import Symbol, node_of
from .trace.tracing import being_traced, trace, values_lock
from .trace.updates import Optimiser, trace_step

MOST_KEPT = 12  # programs, each of which keeps its model alive
EVALUATION_BATCH = 48  # a multiple of every vector width and most tile heights


class Sampled(NamedTuple):
    """What comes of one row of the table."""

    results: list[Value]  # to train, just the loss
    model_outputs: int


Sample = Callable[[list[Symbol]], Sampled]


class Training(NamedTuple):
    optimizer: Optimiser
    penalty: Callable[[], Any] | None
    batch: int


class _Nodes(NamedTuple):
    inputs: list[int]  # a row, and then its share of the batch
    outputs: list[int]
    updates: list[int]
    changed: list[Value]
    model_outputs: int


class Batches:
    """`sample`, compiled for rows of `width` numbers. `roots` lead to all that it depends on."""

    def __init__(
        self,
        sample: Sample,
        roots: Sequence[object],
        width: int,
        dtype: np.dtype[Any],
        training: Training | None,
    ) -> None:
        entry_points = [training.optimizer.step, training.penalty] if training else []
        run = partial(_trace_batch, sample, width, training)
        traced = trace(run, [*roots, *entry_points], is_model=True)
        graph, values, nodes = traced.graph, traced.values, traced.result
        self.watch, self.outputs = traced.watch, len(nodes.outputs)
        self.model_outputs = nodes.model_outputs
        self.graph, self.values, self.nodes = graph, values, nodes
        self.draws: list[str] = []  # "uniform" or "normal", for each column after the row's own
        batch = training.batch if training else EVALUATION_BATCH
        self.program = Program(
            graph, nodes.updates, dtype, batch=batch, in_order=(nodes.inputs, nodes.outputs)
        )
        self._nodes = {value: node for node, value in enumerate(values)}
        self.reads, self.writes = self.binding(values), self.binding(nodes.changed)

        self._checks = graph.checks
        if graph.checks:
            rows = nodes.inputs, _for_each_sample(graph, graph.checked_nodes(), nodes.inputs[-1])
            self._checker = Program(graph, [], dtype, batch=EVALUATION_BATCH, in_order=rows)
            self._checker_reads = Binding(self._checker, values, range(len(values)))

    def binding(self, values: Sequence[Value]) -> Binding:
        return Binding(self.program, values, [self._nodes[value] for value in values])

    def evaluate(self, table: np.ndarray) -> np.ndarray:
        with values_lock:
            self.check_indices(table)
            self.reads.refresh()
            return run_side_by_side(self.program, table, self.outputs)

    def check_indices(self, table: np.ndarray) -> None:
        if self._checks:
            with values_lock:
                self._checker_reads.copy_in()
                results = run_side_by_side(self._checker, table, 2 * len(self._checks))
            for row, which in np.argwhere(results[:, ::2] == 0)[:1]:
                message = self._checks[which].message.format(results[row, 2 * which + 1])
                raise IndexError(f"Row {row}: {message}")


_kept: dict[Hashable, Batches] = {}


def compiled(
    key: Hashable,
    sample: Sample,
    roots: Sequence[object],
    width: int,
    dtype: np.dtype[Any],
    training: Training | None = None,
    *,
    strict: bool = False,
    example: np.ndarray | None = None,
) -> Batches:
    """The Batches for these arguments: those made earlier for `key` and `roots`, if still right."""
    if being_traced.get():
        raise TraceError("fit and predict cannot run inside compiled code. Call model(x) there.")
    key = key, *map(id, roots), width, dtype, training and training.batch
    with values_lock:
        batches = _kept.pop(key, None)
        if batches is None or not batches.watch.is_current():
            batches = Batches(sample, roots, width, dtype, training)
        return keep(_kept, key, batches, MOST_KEPT)


def _trace_batch(
    sample: Sample, width: int, training: Training | None, graph: Graph, values: list[Value]
) -> _Nodes:
    inputs = list(graph.inputs(width + 1))
    graph.per_sample.update(inputs)
    outputs, model_outputs = sample([Symbol(graph, node) for node in inputs[:-1]])
    if any(node_of(graph, value.data) != node for node, value in enumerate(values)):
        raise TraceError(
            "The model or the loss changes the .data of a Value that outlasts the sample, but "
            "the samples of a batch run side by side. Write the training step out, and use mg.jit."
        )
    share = Symbol(graph, inputs[-1])
    if training is None:
        nodes = [node_of(graph, y.data) for y in outputs]
        return _Nodes(inputs, _for_each_sample(graph, nodes, share.node), [], [], model_outputs)
    (loss,) = outputs
    penalty = to_value(training.penalty() if training.penalty else 0)
    reported = _for_each_sample(graph, [node_of(graph, loss.data + penalty.data)], share.node)
    updates = trace_step(loss, share, penalty, values, training.optimizer)
    return _Nodes(
        inputs, reported, list(dict.fromkeys(updates.values())), list(updates), model_outputs
    )


def _for_each_sample(graph: Graph, nodes: list[int], share: int) -> list[int]:
    """Copies that are all distinct and that each sample has, whatever the nodes are."""
    return [
        graph.add("select", (share, node, graph.constant(i + 0.0))) for i, node in enumerate(nodes)
    ]
