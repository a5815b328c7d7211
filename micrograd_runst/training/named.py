"""Save and load a user's own Module, with each Value under its name, such as `model.w[2]`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from ..core.contents import UNORDERED, lists_its_own
from ..core.names import names_in, results_among
from ..engine import Value, operands
from ..nn import MLP, Layer, Module, Neuron
from .descriptions import Description

Layout = list[list[Any]]  # ["model.b"] for one Value, ["model.w", 0, 3] for w[0], w[1] and w[2]

_LAST_INDEX = re.compile(r"\[(\d+)\]$")


class Mismatch(Exception):
    """The file does not fit the model. The two arguments describe the one and the other."""


def describe_by_name(model: Any) -> tuple[Description, list[Value]]:
    """Describe the model for its file, and list the Values to save.

    The parameters come first. After them come frozen Values and stored results, which a later call
    of the model may read.
    """
    names, parameters = _names(model), dict.fromkeys(model.parameters())
    others = [x for x, name in names.items() if x not in parameters and UNORDERED not in name]
    values = [*parameters, *others]
    layout = _layout([names[value] for value in values])
    return {"kind": "Module", "parameters": len(parameters), "layout": layout}, values


def count_of(description: Description, version: int) -> int:
    """How many numbers a file with this description holds."""
    layout, parameters = description["layout"], description["parameters"]
    if version == 1:
        layout = [[home, 0, count] for home, count in layout]
    counts = [1 if len(entry) == 1 else entry[2] for entry in layout]
    is_sound = all(list(map(type, entry)) in ([str], [str, int, int]) for entry in layout)
    if not is_sound or min(counts, default=1) < 1 or parameters not in range(sum(counts) + 1):
        raise ValueError("its description of the model is damaged")
    return sum(counts)


def places_by_name(model: Any, description: Description) -> list[Value | None]:
    """For each number in the file, the model's Value of the same name."""
    saved, names = list(_names_of(description["layout"])), _names(model)
    by_name = {name: value for value, name in names.items()}
    for name in saved[: description["parameters"]]:
        if name not in by_name:
            raise Mismatch(f"a number for {name}", "built without it (or has yet to be called)")
    optional, held = results_among(names).difference(model.parameters()), set(saved)
    for value, name in names.items():
        if name not in held and value not in optional and UNORDERED not in name:
            raise Mismatch(f"no number for {name}", "built with it")
    return [by_name.get(name) for name in saved]


def _names(model: Any) -> dict[Value, str]:
    names, parameters = names_in(model), model.parameters()
    elsewhere = dict.fromkeys(p for p in parameters if p not in names)  # such as global ones
    names |= {p: f"model.parameters()[{i}]" for i, p in enumerate(elsewhere)}
    uses = Counter(names.values())
    for name in map(names.__getitem__, parameters):
        if UNORDERED in name or uses[name] > 1:
            raise ValueError(
                f"The weights in {name.partition(UNORDERED)[0]} have no lasting order or names. "
                "Keep them in a list, or in a dict whose keys are strings or numbers."
            )
    return names


def _layout(names: list[str]) -> Layout:
    layout: Layout = []
    for name in names:
        if not (match := _LAST_INDEX.search(name)):
            layout.append([name])
            continue
        home, index = name[: match.start()], int(match[1])
        if layout and len(last := layout[-1]) == 3 and (last[0], sum(last[1:])) == (home, index):
            last[2] += 1
        else:
            layout.append([home, index, 1])
    return layout


def _names_of(layout: Layout) -> Iterator[str]:
    for home, *run in layout:
        yield from (f"{home}[{i}]" for i in range(run[0], sum(run))) if run else [home]


def places_in_version_1(model: Any, description: Description) -> list[Value | None]:
    """For each number in a file of version 1, the model's Value at the same position.

    Such a file names only the list that each number is from, and only if that list is public.
    """
    values, names = list(_listed_in_version_1(model, set())), names_in(model)
    saved = (home for home, count in description["layout"] for _ in range(count))
    for home, value in zip_longest(saved, values):
        here = None if value is None else _LAST_INDEX.sub("", names.get(value, ""))
        if home is None or here is None or home not in ("", here):
            theirs, ours = (
                "nothing more" if name is None else f"a number for {name or 'a private attribute'}"
                for name in (home, here)
            )
            raise Mismatch(theirs, f"built with {ours} there")
    return [*values]


def _listed_in_version_1(thing: Any, seen: set[int]) -> Iterator[Value]:
    """What `parameters()` gave when those files were written."""
    if id(thing) in seen:
        return
    is_root = not seen
    seen.add(id(thing))
    if isinstance(thing, Value):
        yield from [] if operands(thing) else [thing]
        return
    items: Any = ()
    if (is_root or isinstance(thing, Module)) and lists_its_own(thing):
        items = thing.parameters()
    elif isinstance(thing, (MLP, Layer, Neuron)):
        items = _built_in_weights(thing)
    elif isinstance(thing, (Module, Mapping)):
        items = (vars(thing) if isinstance(thing, Module) else thing).values()
    elif isinstance(thing, (list, tuple)) or getattr(thing, "dtype", None) == "object":
        items = getattr(thing, "flat", thing)
    if is_root and (lists_its_own(thing) or thing._built_of):
        yield from items  # as they are, with any repeats
    else:
        yield from (value for item in items for value in _listed_in_version_1(item, seen))


def _built_in_weights(part: Any) -> list[Value]:
    if lists_its_own(part) or not isinstance(part, (MLP, Layer, Neuron)):
        return part.parameters()
    if isinstance(part, Neuron):
        return [*part.w, part.b]
    inner = part.layers if isinstance(part, MLP) else part.neurons
    return [weight for each in inner for weight in _built_in_weights(each)]
