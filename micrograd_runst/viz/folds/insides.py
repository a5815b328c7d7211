"""What a stage opens into: a layer's neurons, or the strands that do not touch each other."""

from __future__ import annotations

from collections import defaultdict

from ...engine import Value
from ..text import count, symbol
from .bundles import Bundle
from .fold import MOST_PARTS, Fold, Item, unless_small
from .neurons import FoundNeuron
from .stages import Stage
from .units import Values, connected

FEW_SAMPLES = 4  # a neuron shows this many without a fold around them
MOST_NODES = 24  # shown side by side; about half are often constants

Strand = dict[Bundle, list[Value]]


def layer_fold(
    neurons: dict[int, FoundNeuron], title: str, noun: str, unplaced: set[Value]
) -> Fold:
    """A layer that is used once for each `noun`: each sample, or each position.

    The neurons take their weights from `unplaced`, so tied ones stay with the first.
    """
    members = [_neuron_fold(x, f"{title}, neuron {j}", noun, unplaced) for j, x in neurons.items()]
    notes = [f"{count(len(members), 'neuron')}, {_activation(neurons[min(neurons)])}"]
    if (uses := max(len(neuron.samples) for neuron in neurons.values())) > 1:
        notes.append(f"× {count(uses, noun)}, same weights")
    return Fold(title, members, f"{title}, neurons", list(neurons), notes)


def _neuron_fold(neuron: FoundNeuron, title: str, noun: str, unplaced: set[Value]) -> Fold:
    n = len(neuron.samples)
    name, shared = f"{title}, weights", [f"shared by {count(n, noun)}"] * (n > 1)
    weights = Fold(name, _claim(neuron.weights, unplaced), name, (), shared, "parameter")
    members = [*unless_small(weights), *_claim(neuron.bias, unplaced)]
    samples = []
    for k, (terms, steps) in enumerate(zip(neuron.terms, neuron.samples)):
        name = f"{title}, {noun} {k}" if n > 1 else title
        products = unless_small(Fold(f"{name}, terms", terms, f"{name}, terms"))
        samples.append(Fold(name, [*products, *steps], place=name))
    if n == 1:
        members += samples[0].members
    elif n <= FEW_SAMPLES:
        members += samples
    else:
        members.append(Fold("", samples, f"{title}, {noun}s").piece(0, n))
    note = f"{count(len(neuron.weights), 'input')}, {_activation(neuron)}"
    return Fold(title, members, notes=[note], place=title)


def _activation(neuron: FoundNeuron) -> str:
    _, *after = neuron.samples[0]
    return symbol(after[0]) if after else "linear"


def _claim(leaves: Values, unplaced: set[Value]) -> list[Value]:
    claimed = [leaf for leaf in dict.fromkeys(leaves) if leaf in unplaced]
    unplaced.difference_update(claimed)
    return claimed


def strands_fold(stage: Stage, title: str, samples: int) -> Fold:
    """Fold a stage that is no layer, with one member for each strand.

    A strand is a set of the stage's nodes that are linked to each other. If there is one for each
    of the batch's `samples`, the members are called samples.
    """
    strands = _strands(stage)
    if len(strands) == 1:
        return _strand_fold(title, strands[0])
    noun = "sample" if len(strands) == samples else "part"
    members: list[Item] = []
    for k, strand in enumerate(strands):
        fold = _strand_fold(f"{title}, {noun} {k}", strand)
        fold.place = f"sample {k}" * (noun == "sample")
        members.append(fold if len(fold.nodes) > 1 else fold.nodes[0])
    times = f"× {len(strands):,} samples" if noun == "sample" else f"done {len(strands):,} times"
    return Fold(title, members, f"{title}, {noun}s", notes=[times])


def _strand_fold(title: str, lines: Strand) -> Fold:
    """Fold one strand. If it has many nodes, those from each line of code get an inner fold."""

    def of_nodes(title: str, nodes: list[Value]) -> Fold:
        return Fold(title, nodes, f"{title}, nodes", most_parts=MOST_NODES)

    nodes = [node for line in lines.values() for node in line]
    if len(nodes) <= MOST_NODES or not 1 < len(lines) <= MOST_PARTS:
        return of_nodes(title, nodes)
    folds = (of_nodes(f"{title}, each {symbol(line[-1])}", line) for line in lines.values())
    return Fold(title, [item for fold in folds for item in unless_small(fold)])


def _strands(stage: Stage) -> list[Strand]:
    """The stage's connected components."""
    group = connected(stage.units)
    strands: dict[Value, Strand] = defaultdict(dict)
    for bundle in stage.bundles:
        for unit in bundle.units:
            strands[group[unit.result]].setdefault(bundle, []).extend(unit.nodes)
    return list(strands.values())
