"""What a stage opens into: a layer's neurons, or the strands that do not touch each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...engine import Value
from ..text import count, symbol
from .fold import Fold, Item, unless_small
from .neurons import FoundNeuron
from .stages import Stage
from .units import Values

FEW_SAMPLES = 4  # a neuron shows this many without a fold around them


def layer_fold(neurons: dict[int, FoundNeuron], title: str, unplaced: set[Value]) -> Fold:
    """The neurons take their weights from `unplaced`, so tied ones stay with the first."""
    members = [_neuron_fold(x, f"{title}, neuron {j}", unplaced) for j, x in neurons.items()]
    notes = [f"{count(len(members), 'neuron')}, {_activation(neurons[min(neurons)])}"]
    if (samples := max(len(neuron.samples) for neuron in neurons.values())) > 1:
        notes.append(f"× {samples:,} samples, same weights")
    return Fold(title, members, f"{title}, neurons", list(neurons), notes)


def _neuron_fold(neuron: FoundNeuron, title: str, unplaced: set[Value]) -> Fold:
    n = len(neuron.samples)
    name, shared = f"{title}, weights", [f"shared by {n:,} samples"] * (n > 1)
    weights = Fold(name, _claim(neuron.weights, unplaced), name, (), shared, "parameter")
    members = [*unless_small(weights), *_claim(neuron.bias, unplaced)]
    samples = []
    for k, (terms, steps) in enumerate(zip(neuron.terms, neuron.samples)):
        name = f"{title}, sample {k}" if n > 1 else title
        products = unless_small(Fold(f"{name}, terms", terms, f"{name}, terms"))
        samples.append(Fold(name, [*products, *steps]))
    if n == 1:
        members += samples[0].members
    elif n <= FEW_SAMPLES:
        members += samples
    else:
        members.append(Fold("", samples, f"{title}, samples").piece(0, n))
    note = f"{count(len(neuron.weights), 'input')}, {_activation(neuron)}"
    return Fold(title, members, notes=[note])


def _activation(neuron: FoundNeuron) -> str:
    _, *after = neuron.samples[0]
    return symbol(after[0]) if after else "linear"


def _claim(leaves: Values, unplaced: set[Value]) -> list[Value]:
    claimed = [leaf for leaf in dict.fromkeys(leaves) if leaf in unplaced]
    unplaced.difference_update(claimed)
    return claimed


def strands_fold(stage: Stage, title: str, samples: int) -> Fold:
    """Strands are samples if there are as many as `samples`."""
    strands = _strands(stage)
    if len(strands) == 1:
        return Fold(title, strands[0], f"{title}, nodes")
    noun = "sample" if len(strands) == samples else "part"
    members: list[Item] = []
    for k, nodes in enumerate(strands):
        name = f"{title}, {noun} {k}"
        members.append(Fold(name, nodes, f"{name}, nodes") if len(nodes) > 1 else nodes[0])
    times = f"× {len(strands):,}" + " samples" * (noun == "sample")
    return Fold(title, members, f"{title}, {noun}s", notes=[times])


def _strands(stage: Stage) -> list[Sequence[Value]]:
    """The stage's connected components."""
    units = stage.units
    leader = {unit.result: unit.result for unit in units}

    def find(node: Value) -> Value:
        while leader[node] is not node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for unit in units:
        for x in filter(leader.__contains__, unit.inputs):
            leader[find(x)] = find(unit.result)
    strands: dict[Value, list[Value]] = defaultdict(list)
    for unit in units:
        strands[find(unit.result)] += unit.nodes
    return list(strands.values())
