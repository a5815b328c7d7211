"""Gather the units that one line of code made: the same operation on the same kinds of operands."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from ...engine import Value
from .units import Unit


@dataclass(eq=False, slots=True)
class Bundle:
    op: str
    inputs: list[Bundle]
    units: list[Unit] = field(default_factory=list)
    consumers: list[Bundle] = field(default_factory=list)
    layer: Bundle | None = None  # for a layer's sums: the first bundle to use its weights
    depth: int = 0  # the most layers on any path from a leaf to here

    @property
    def weights(self) -> list[Value]:
        """The weights and biases of its units, each listed once."""
        rows = dict.fromkeys(unit.weights + unit.bias for unit in self.units)
        return list(dict.fromkeys(leaf for row in rows for leaf in row))


def find_bundles(units: list[Unit], names: Mapping[Value, str]) -> list[Bundle]:
    """The bundles, in topological order. A leaf's kind is its name without its numbers."""
    bundles: dict[Hashable, Bundle] = {}
    bundle_of: dict[Value, Bundle] = {}
    for unit in units:
        sources = dict.fromkeys(filter(None, map(bundle_of.get, unit.inputs)))
        if unit.weights:  # one layer, whatever the data that it is given may be called
            kinds: Hashable = stem(names.get(unit.weights[0], "")), frozenset(sources)
        else:
            listed = [bundle_of.get(x) or stem(names.get(x, "")) for x in unit.inputs]
            kinds = tuple(listed) if unit.op in ("-", "/", "**") else frozenset(listed)
        if (bundle := bundles.get((unit.op, kinds))) is None:
            bundle = bundles[unit.op, kinds] = Bundle(unit.op, list(sources))
            for source in sources:
                source.consumers.append(bundle)
        bundle.units.append(unit)
        bundle_of[unit.result] = bundle
    _mark_layers(bundles.values())
    return list(bundles.values())


def _mark_layers(bundles: Iterable[Bundle]) -> None:
    first_user: dict[Value, Bundle] = {}
    for bundle in bundles:
        first = bundle.units[0]
        # With no bias and no neighbour, it is just a dot product.
        if first.weights and (first.bias or len(bundle.units) > 1):
            rows = [unit.weights[0] for unit in bundle.units]
            bundle.layer = next(filter(None, map(first_user.get, rows)), bundle)
            first_user.update(dict.fromkeys(rows, bundle.layer))
        bundle.depth = max((x.depth for x in bundle.inputs), default=0) + bool(bundle.layer)


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """What the names of `w[3][1]` and `w[0][2]` share, or those of `x1` and `x2`."""
    return re.sub(r"\[[\d, ]+\]|\d+$", "", name)


def numbers_in(name: str) -> list[int]:
    """What to sort by, so that `x[2]` comes before `x[10]`."""
    return [int(digits) for digits in re.findall(r"[0-9]+", name)]


def common_name(names: Iterable[str]) -> str:
    """What holds all of these: `model.query` for `model.query[0][1]` and `model.query[2][0]`."""
    names = set(names)
    if len(names) == 1:
        return names.pop()
    steps = [re.findall(r"\[[^]]*\]|\.?[^.[]+", name) for name in names]
    if shared := [step[0] for step in takewhile(lambda step: len(set(step)) == 1, zip(*steps))]:
        return "".join(shared)
    stems = sorted(set(map(stem, names)))
    return ", ".join(stems) if len(stems) <= 3 and all(stems) else ""


def family_of(names: Iterable[str]) -> str:
    """The one variable that holds all of these, if there is one: `z` for `z[0]` and `z[1]`."""
    names = set(names)
    return common_name(names) if all(names) and len(set(map(stem, names))) == 1 else ""
