"""Put the whole graph into nested folds.

The folds keep their results in topological order, so no arrow leaves a fold and comes back, and
each fold is one unbroken stretch of the forward pass and of the backward pass.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count as numbers_from

from ...engine import Value, operands
from ..text import shortened
from .bundles import Bundle, common_name, numbers_in, stem
from .fold import Fold, Item, as_one_fold, unless_small
from .insides import layer_fold, strands_fold
from .loops import FEWEST_STEPS, Steps, find_loops
from .neurons import as_layer, numbered
from .stages import Stage, find_stages
from .titles import Titles

MOST_OUTER_PARTS = 30
MOST_LOOSE_LEAVES = 8
MOST_STAGED_STEPS = 200  # later ones, but for the last, just list their nodes: that is much quicker


def fold_graph(
    nodes: list[Value], bundles: list[Bundle], names: Mapping[Value, str], parameters: set[Value]
) -> Fold:
    """The fold that holds all the `nodes`."""
    return _Outliner(nodes, bundles, names, parameters).whole()


class _Outliner:
    def __init__(
        self,
        nodes: list[Value],
        bundles: list[Bundle],
        names: Mapping[Value, str],
        parameters: set[Value],
    ) -> None:
        self.bundles, self.names, self.parameters = bundles, names, parameters
        self.titles = Titles(bundles, names)
        self.taken: Counter[str] = Counter()
        self.runs = (f"run {index}" for index in numbers_from())
        self.loops = 0
        self.users: dict[Value, list[Bundle]] = {x: [] for x in nodes if not operands(x)}
        batches = set()
        for bundle in bundles:
            for x in self.users.keys() & {x for unit in bundle.units for x in unit.inputs}:
                self.users[x].append(bundle)
            if bundle.layer:
                batches.add(max(Counter(unit.weights for unit in bundle.units).values()))
        self.samples = batches.pop() if len(batches) == 1 else 0
        inside = {node for bundle in bundles for unit in bundle.units for node in unit.nodes}
        self.unplaced = self.users.keys() - inside

    def whole(self) -> Fold:
        weights = [*self._shared_weights()]
        members: list[Item] = []
        for steps in find_loops(self.bundles):
            members += self._loop(steps) if len(steps) > 1 else _shown(self._stages(steps[0]))
        members[:0] = self._gathered([*weights, *self._other_leaves()])
        if len(members) > MOST_OUTER_PARTS:
            members[:-1] = Fold("", members[:-1], "parts").parts
        return as_one_fold(members)

    def _shared_weights(self) -> Iterator[Item]:
        """Weights stay inside their layer, unless something else uses them too."""
        uses: dict[Bundle, list[Bundle]] = defaultdict(list)
        for bundle in self.bundles:
            if bundle.layer:
                uses[bundle.layer].append(bundle)
        for layer, bundles in uses.items():
            weights = dict.fromkeys(x for b in bundles for x in b.weights if x in self.unplaced)
            if (users := max((len(self.users[x]) for x in weights), default=0)) > 1:
                self.unplaced.difference_update(weights)
                name, *others = self.titles.of_layer(layer)
                title, notes = f"weights of {name}", [*others, f"shared: used {users:,} times"]
                yield from unless_small(Fold(title, [*weights], title, (), notes, "parameter"))

    def _other_leaves(self) -> list[Item]:
        """By the variables that hold them."""
        groups: dict[tuple[str, bool], list[Value]] = defaultdict(list)
        for leaf in filter(self.unplaced.__contains__, self.users):
            groups[stem(self.names.get(leaf, "")), leaf in self.parameters].append(leaf)
        items: list[Item] = []
        for (name, are_parameters), leaves in groups.items():
            leaves.sort(key=lambda x: numbers_in(self.names.get(x, "")))
            role = "parameter" if are_parameters else "input"
            title = self._unique(common_name(self.names.get(x, "") for x in leaves) or f"{role}s")
            items += unless_small(Fold(title, leaves, title, role=role), 4 if name else 2)
        loose = [item for item in items if isinstance(item, Value)]
        if len(loose) <= MOST_LOOSE_LEAVES:
            return items
        title = self._unique("inputs")
        return [Fold(title, loose, title, role="input"), *(x for x in items if isinstance(x, Fold))]

    def _gathered(self, leaves: list[Item]) -> list[Item]:
        """Each set of weights in a loop has an arrow to every step, so they share one box."""
        shared = [
            item
            for item in leaves
            if isinstance(item, Fold) and len(self.users[item.nodes[0]]) >= FEWEST_STEPS
        ]
        if len(shared) < 2 or not self.loops:
            return leaves
        titles = ", ".join(fold.title.removeprefix("weights of ") for fold in shared)
        notes = [shortened(titles, 40), "every time step uses the same"]
        together = Fold("shared weights", shared, "shared weights", (), notes, "parameter")
        return [together, *(item for item in leaves if item not in shared)]

    def _loop(self, steps: Steps) -> list[Item]:
        """The first step, all those in between, and the last."""
        noun = f"loop {self.loops}, time step" if self.loops else "time step"
        self.loops += 1
        folds = [
            self._step(
                bundles, f"{noun} {t:,}", is_staged=not MOST_STAGED_STEPS <= t < len(steps) - 1
            )
            for t, bundles in enumerate(steps)
        ]
        return [folds[0], Fold("", folds, f"{noun}s").piece(1, len(folds) - 1), folds[-1]]

    def _step(self, bundles: list[Bundle], title: str, *, is_staged: bool) -> Fold:
        within = set(bundles)
        fed = dict.fromkeys(x for bundle in bundles for unit in bundle.units for x in unit.inputs)
        own = [
            x
            for x in fed
            if x in self.unplaced and x not in self.names and x not in self.parameters
            if within.issuperset(self.users[x])
        ]
        self.unplaced.difference_update(own)
        if not is_staged:
            nodes = [node for bundle in bundles for unit in bundle.units for node in unit.nodes]
            return Fold(title, own + nodes, f"{title}, nodes")
        inputs = Fold(f"{title}, inputs", own, f"{title}, inputs", role="input")
        folds = self._stages(bundles, f"{title}, ")
        members = [*unless_small(inputs, 2), *_shown(folds)]
        notes = [fold.title.removeprefix(f"{title}, ") for fold in folds]
        notes[4:] = ["…"] * (len(notes) > 4)
        if len(folds) == 1:
            notes += folds[0].notes
        return Fold(title, members, f"{title}, parts", notes=notes)

    def _stages(self, bundles: list[Bundle], prefix: str = "") -> list[Fold]:
        return [self._stage(stage, prefix) for stage in find_stages(bundles, self.names)]

    def _stage(self, stage: Stage, prefix: str) -> Fold:
        title, *notes = self.titles.of_stage(stage)
        title = self._unique(prefix + title)
        if layer := stage.bundles[0].layer:
            neurons = numbered(as_layer(*stage.bundles), self.names)
            fold = layer_fold(neurons, title, self.unplaced)
            fold.aliases = [f"{prefix}layer {self.titles.layers[layer]}", *notes]
        else:
            fold = strands_fold(stage, title, self.samples)
            fold.aliases = [next(self.runs)]
        fold.notes = [*notes, *fold.notes]
        return fold

    def _unique(self, title: str) -> str:
        self.taken[title] += 1
        return title if self.taken[title] == 1 else f"{title} ({self.taken[title]})"


def _shown(stages: list[Fold]) -> list[Item]:
    """A layer is worth its box however small it is."""
    return [x for fold in stages for x in unless_small(fold, 1 if fold.numbers else 4)]
