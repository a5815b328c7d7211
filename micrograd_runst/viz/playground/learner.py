"""Compile one model into the three WebAssembly programs that its page runs.

The trainer is the training step that `fit` runs. The viewer takes a row of data, and gives its
loss, the model's outputs, and each neuron's output and slope. The recorder takes a row, and gives
every number of its forward and backward pass, for the explorer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ... import losses
from ...compiler.batches import Batches, Sampled, Training, compiled
from ...compiler.trace.recording import being_traced
from ...compiler.trace.sandbox import as_seen, original
from ...compiler.wasm.portable import Portable, as_base64
from ...core.arguments import as_flat_list
from ...core.nodes import all_nodes, to_value
from ...engine import Value, operands
from ...training.dataset import Samples, Table
from ...training.evaluation import evaluating
from ...training.frames import remember_columns
from ...training.storage import encode
from ..explorer import page_for
from ..explorer.recording import Recording
from ..graph import Graph
from ..text import printable
from .layers import Layer, find_layers
from .look_ups import bypass_columns, count_edges

MOST_EDGES = 25_000  # in one sample's graph, for its backward pass to be shown
LONGEST_STEP = 2.5e8  # cycles: about a tenth of a second, during which the page cannot answer
PIECE = 5e6  # cycles of work between two looks at the clock
TRIAL = 4e9  # cycles, a second or two, that the page may spend on trying out one learning rate
VIEWED_AT_ONCE = 8


class _Pass(NamedTuple):
    """The forward pass of one row, through the model and the loss."""

    inputs: list[Value]
    targets: list[Any]
    prediction: Any
    loss: Value


class Learner:
    """One model on the page, with its data and its compiled programs."""

    def __init__(
        self, name: str, data: Samples, training: Training, rates: list[float], *roots: object
    ) -> None:
        self.name, self.data, self._rates = name, data, rates
        self._rate = getattr(training.optimizer, "rate", None)
        dtype = data.table.dtype
        _check_finite(name, data.model.parameters(), dtype)
        remember_columns(with_names := copy(data.model), data.names)
        self._encoded = encode(with_names, checksum=False)

        trained = data.compiled(training, training.optimizer, *roots)
        trained.check_indices(data.table)
        self.outputs = trained.model_outputs
        self.trainer = Portable(trained, dtype, training.batch, trained.nodes.outputs[:1])
        _check_step(name, self.trainer)
        self._viewed = self._compiled(self._view)
        self.viewer = Portable(self._viewed, dtype, VIEWED_AT_ONCE)

        everything = [*self._encoded.offsets, *trained.values, *self._viewed.values]
        self._values = list(dict.fromkeys(everything))  # in the order of the page's `state`
        self._numbers = {value: number for number, value in enumerate(self._values)}

    def accepts(self, rows: Table) -> bool:
        """Whether the model can take these rows. One that uses its inputs as indices may not."""
        try:
            self._viewed.check_indices(rows)
        except IndexError:
            return False
        return True

    def described(self, input_names: list[str]) -> dict[str, Any]:
        """Describe the model as the JSON from which learner.js builds its `Learner`."""
        initial = np.array([value.data for value in self._values], dtype=float)
        rate = [self._rate] if isinstance(self._rate, Value) else []
        return {
            "name": printable(self.name),
            "outputs": self.outputs,
            "initial": as_base64(initial),
            "rates": self._rates,
            "trialSteps": int(TRIAL / self.trainer.plan.cycles),
            "rateAddress": int(self.trainer.addresses(rate)[0]) if rate else -1,
            "trainer": self._program(self.trainer),
            "viewer": self._program(self.viewer),
            "layers": [
                {
                    "size": len(layer.neurons),
                    "activation": layer.activation,
                    "isDirect": layer.is_direct,
                    "skips": layer.skips,
                    "weights": self._listed(layer.weights),
                }
                for layer in self._layers
            ],
            "explorer": self._explorer(input_names),
            "file": self._file(),
        }

    @property
    def _output_name(self) -> str:
        """Say what the loss takes an output for. A classifier's is not yet a prediction."""
        if not losses.classifies(self.data.loss):
            return "prediction"
        return "score" if self.data.loss is losses.hinge else "logit"

    def _compiled(self, results: Callable[[_Pass], Sequence[Any]]) -> Batches:
        """Compile a program that gives the `results` of each row's pass, with dropout off."""
        data, spy = self.data, copy(self.data)
        loss_arguments = []

        def noting_loss(prediction: Any, target: Any) -> Value:
            loss_arguments.append((prediction, target))
            return as_seen(data.loss)(prediction, target)

        def sample(row: list[Any]) -> Sampled:
            inputs = list(map(Value, row[: data.inputs]))
            (loss,), _ = spy._row_loss(False, [*inputs, *row[data.inputs :]])
            prediction, target = loss_arguments.pop()
            with _without_guards():
                numbers = results(_Pass(inputs, as_flat_list(target), prediction, loss))
            return Sampled(list(map(to_value, numbers)), 0)

        spy.loss = noting_loss
        roots, first = [data.model, data.loss], data.table[0]
        with evaluating(data.model):
            return compiled(
                object(), sample, roots, len(first), first.dtype,
                strict=True, example=first, rehearse=False,
            )  # fmt: skip

    def _view(self, one: _Pass) -> list[Any]:
        graph = Graph(one.loss, {"model": as_seen(self.data.model)})
        self.gives_a_list = not isinstance(one.prediction, Value)
        self._edges = count_edges(graph.nodes)
        outputs, parameters = as_flat_list(one.prediction), set(map(as_seen, self._encoded.offsets))
        self._layers: list[Layer] = find_layers(
            graph, one.inputs, [*map(to_value, outputs)], parameters
        )
        for layer in self._layers:
            layer.weights[:] = map(original, layer.weights)
        neurons = [number for layer in self._layers for pair in layer.neurons for number in pair]
        return [one.loss, *outputs, *neurons]

    def _explorer(self, input_names: list[str]) -> dict[str, Any]:
        if self._edges > MOST_EDGES:
            size = f"a point's graph has {self._edges:,} edges, and the limit is {MOST_EDGES:,}"
            return {"excuse": f"Too large to step through: {size}."}
        recordings = []

        def record(one: _Pass) -> list[Any]:
            for value, name in zip(one.inputs, input_names):
                value.label = name
            _label_targets(one)
            bypass_columns(all_nodes(one.loss))
            names = {
                "model": as_seen(self.data.model),
                "loss": one.loss,
                self._output_name: one.prediction,
            }
            recordings.append(Recording(one.loss, names))
            return recordings[-1].numbers()

        recorder = Portable(self._compiled(record), self.data.table.dtype, 1)
        return {"recorder": self._program(recorder), "page": page_for(recordings[-1])}

    def _file(self) -> dict[str, Any]:
        """Describe the file that `save` writes: a header, and then the numbers of these Values."""
        content, offsets = self._encoded
        header = content[: min(offsets.values(), default=len(content))]
        order = sorted(offsets, key=offsets.__getitem__)
        return {"header": as_base64(header), "order": self._listed(order)}

    def _program(self, program: Portable) -> dict[str, Any]:
        return {
            **program.described(with_values=False),
            "places": _differences(program.addresses(self._values)),
            "piece": program.plan.batch * max(1, int(PIECE / program.plan.cycles)),
        }

    def _listed(self, values: Sequence[Value]) -> list[int]:
        return _differences([self._numbers[value] for value in values])


def _label_targets(one: _Pass) -> None:
    """Name the leaves that hold the row's targets, which the loss was given as plain numbers."""
    is_single = len(one.targets) == 1
    labels = {id(t): "target" if is_single else f"target[{k}]" for k, t in enumerate(one.targets)}
    for node in all_nodes(one.loss):
        if not operands(node) and id(node.data) in labels:
            node.label = labels[id(node.data)]


@contextmanager
def _without_guards() -> Iterator[None]:
    """Make the tracer forget any comparison of traced numbers that is made inside the block.

    Laying out a picture may compare the example's numbers, but no result depends on that.
    """
    trace: Any = being_traced.get()
    before = dict(trace.guards), dict(trace.decided), trace.first_decision
    yield
    trace.guards, trace.decided, trace.first_decision = before


def _check_finite(name: str, parameters: list[Value], dtype: np.dtype[Any]) -> None:
    largest = float(np.finfo(dtype).max)
    if not all(abs(p.data) <= largest for p in parameters):
        raise ValueError(
            f"A parameter of {name} is NaN, infinite or too large for {dtype} before any training. "
            "Give it a finite value."
        )


def _check_step(name: str, trainer: Portable) -> None:
    if trainer.plan.cycles > LONGEST_STEP:
        batch = max(1, int(LONGEST_STEP / trainer.cycles_a_row))
        raise ValueError(
            f"One step of {name} would keep the page from answering: the limit is about a tenth "
            f"of a second. Use a smaller model, or a batch_size below {batch:,}."
        )


def _differences(numbers: Any) -> list[int]:
    """Give each number less the one before it. Such a list compresses far better."""
    return np.diff(numbers, prepend=0).tolist()
