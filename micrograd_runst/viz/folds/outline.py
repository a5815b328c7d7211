"""Put the whole graph into nested folds.

The folds keep their results in topological order, so no arrow leaves a fold and comes back, and
each fold is one unbroken stretch of the forward pass and of the backward pass.
"""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ...engine import Value, operands
from ..text import shortened
from .bundles import Bundle, common_name, numbers_in, stem
from .fold import Fold, Item, Outline, Series, as_one_fold, unless_small
from .insides import layer_fold, strands_fold
from .loops import FEWEST_STEPS, Steps, find_loops
from .neurons import as_layer, numbered
from .samples import count_samples, uses_of
from .stages import Stage, find_stages, variable
from .titles import Titles

MOST_OUTER_PARTS = 30
MOST_LOOSE_LEAVES = 8
FEWEST_DEEP = 4  # layers, for a gradient to be said to fade through them
MOST_STAGED_STEPS = 200  # later ones, but for the last, just list their nodes: that is much quicker


def fold_graph(
    nodes: list[Value], bundles: list[Bundle], names: Mapping[Value, str], parameters: set[Value]
) -> Outline:
    """Fold all the `nodes`. `names` may also hold Values that are not among them."""
    outliner = _Outliner(nodes, bundles, names, parameters)
    whole, recurring = outliner.whole(), outliner.recurring
    return Outline(whole, outliner.titles.handles | recurring, recurring, outliner.series)


class _Outliner:
    def __init__(
        self,
        nodes: list[Value],
        bundles: list[Bundle],
        names: Mapping[Value, str],
        parameters: set[Value],
    ) -> None:
        self.recurring: dict[Value, str] = {}
        self.bundles, self.names, self.parameters = bundles, dict(names), parameters
        self.titles = Titles(bundles, self.names)
        self.taken: Counter[str] = Counter()
        self.series: list[Series] = []
        self.step_of: dict[Bundle, str] = {}
        self.layers: dict[int, Fold] = {}  # one for each depth
        self.users: dict[Value, list[Bundle]] = {x: [] for x in nodes if not operands(x)}
        for bundle in bundles:
            for x in self.users.keys() & {x for unit in bundle.units for x in unit.inputs}:
                self.users[x].append(bundle)
        self.samples = count_samples(bundles)
        self.made = {node for bundle in bundles for unit in bundle.units for node in unit.nodes}
        self.unplaced = self.users.keys() - self.made

    def whole(self) -> Fold:
        weights = [*self._shared_weights()]
        members: list[Item] = []
        for steps in find_loops(self.bundles):
            members += self._loop(steps) if len(steps) > 1 else _shown(self._stages(steps[0]))
        members[:0] = self._gathered([*weights, *self._other_leaves()])
        if not self.series and len(layers := self.layers) >= FEWEST_DEEP:
            self.series.append((layers[min(layers)], layers[max(layers)], len(layers)))
        if len(members) > MOST_OUTER_PARTS:
            members[:-1] = Fold("", members[:-1], "parts").parts
        return as_one_fold(members)

    def _shared_weights(self) -> Iterator[Item]:
        """Give a layer's weights a fold of their own, if something else uses them too."""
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
        """Fold the leaves that have no place yet, by the variables that hold them."""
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
        """Put the weights that a loop uses into one fold, which needs only one arrow to a step."""
        shared = [
            item
            for item in leaves
            if isinstance(item, Fold) and item.role == "parameter"
            if len({self.step_of.get(user) for user in self.users[item.nodes[0]]}) >= FEWEST_STEPS
        ]
        if len(shared) < 2:
            return leaves
        titles = ", ".join(fold.title.removeprefix("weights of ") for fold in shared)
        notes = [shortened(titles, 40), "every time step uses the same"]
        together = Fold("shared weights", shared, "shared weights", (), notes, "parameter")
        return [together, *(item for item in leaves if item not in shared)]

    def _loop(self, steps: Steps) -> list[Item]:
        """Fold a loop into three boxes: the first step, all those in between, and the last."""
        noun = f"loop {len(self.series)}, time step" if self.series else "time step"
        self._name_earlier_steps(steps)
        folds = [
            self._step(
                bundles, f"{noun} {t:,}", is_staged=not MOST_STAGED_STEPS <= t < len(steps) - 1
            )
            for t, bundles in enumerate(steps)
        ]
        self.series.append((folds[0], folds[-1], len(folds)))
        return [folds[0], Fold("", folds, f"{noun}s").piece(1, len(folds) - 1), folds[-1]]

    def _name_earlier_steps(self, steps: Steps) -> None:
        """Give each earlier step's results the variable that holds those of the last step.

        After a loop, a variable such as `h` holds only what the last step made.
        """
        for k, last in enumerate(steps[-1]):
            if (name := variable(last, self.names)) and "[" not in name:
                made = (unit.result for step in steps[:-1] for unit in step[k].units)
                self.recurring |= {x: name for x in made if x not in self.names}
        self.names |= self.recurring

    def _step(self, bundles: list[Bundle], title: str, *, is_staged: bool) -> Fold:
        within = set(bundles)
        self.step_of.update(dict.fromkeys(bundles, title))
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
            return Fold(title, own + nodes, f"{title}, nodes", place=title)
        inputs = Fold(f"{title}, inputs", own, f"{title}, inputs", role="input")
        folds = self._stages(bundles, f"{title}, ")
        members = [*unless_small(inputs, 2), *_shown(folds)]
        notes = [fold.title.removeprefix(f"{title}, ") for fold in folds]
        notes = textwrap.wrap(", ".join(notes), 28, max_lines=3, placeholder=" …")
        if len(folds) == 1:
            notes += folds[0].notes
        return Fold(title, members, f"{title}, parts", notes=notes, place=title)

    def _stages(self, bundles: list[Bundle], prefix: str = "") -> list[Fold]:
        return [self._stage(stage, prefix) for stage in find_stages(bundles, self.names)]

    def _stage(self, stage: Stage, prefix: str) -> Fold:
        title, *notes = self.titles.of_stage(stage)
        title = self._unique(prefix + title)
        if layer := stage.bundles[0].layer:
            neurons = numbered(as_layer(*stage.bundles), self.names)
            noun = "sample" if uses_of(stage.bundles[0]) == self.samples else "position"
            fold = layer_fold(neurons, title, noun, self.unplaced)
            self.layers[stage.bundles[0].depth] = fold
            fold.aliases = [f"{prefix}layer {self.titles.layers[layer]}", *notes]
        else:
            fold = strands_fold(stage, title, self.samples)
        fold.notes = [*notes, *fold.notes, *self._left_out(stage.bundles[-1])]
        return fold

    def _left_out(self, bundle: Bundle) -> list[str]:
        """A note, if the bundle's variable also holds results that are not in the graph.

        A graph has only what leads to its root, and Python's `max`, say, drops all but one.
        """
        name, used = variable(bundle, self.names), len(bundle.units)
        if not name or used == 1 or bundle in self.step_of:
            return []
        kept = [x for x, found in self.names.items() if found.startswith(f"{name}[")]
        if len(kept) <= used or not self.made.isdisjoint(
            set(kept) - {x.result for x in bundle.units}
        ):
            return []
        return [f"only {used:,} of the {len(kept):,} in {name} are used"]

    def _unique(self, title: str) -> str:
        self.taken[title] += 1
        return title if self.taken[title] == 1 else f"{title} ({self.taken[title]})"


def _shown(stages: list[Fold]) -> list[Item]:
    """What to show of these stages: a layer always has a box, and others only if not small."""
    return [x for fold in stages for x in unless_small(fold, 1 if fold.numbers else 4)]
