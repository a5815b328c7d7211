"""Find what a program calls its Values: `a`, `xs[2]`, `model.layers[0].neurons[1].b`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from ..engine import Value

DEEPEST = 12
MOST_ITEMS = 100_000  # in one variable that is not a model: it may well be a data set


def callers_variables() -> dict[str, Any]:
    """The variables of whoever called the function that calls this one, local ones first."""
    frame = sys._getframe(2)
    variables = dict(frame.f_locals)
    return variables | {k: v for k, v in frame.f_globals.items() if k not in variables}


def find_names(variables: Mapping[str, Any]) -> tuple[dict[Value, str], set[Value]]:
    """A name for each Value within reach of `variables`, and the Values that are in models."""
    public = [(name, thing) for name, thing in variables.items() if not _is_private(name)]
    names: dict[Value, str] = {}
    for name, thing in public:
        if isinstance(thing, Value):
            names.setdefault(thing, name)
    in_models: set[Value] = set()
    seen: set[int] = set()
    for name, thing in sorted(public, key=_outermost_models_first):
        limit = None if is_model(thing) else MOST_ITEMS
        for path, item, in_model in islice(_walk(name, thing, seen), limit):
            if not isinstance(item, Value):
                continue
            if in_model and item not in in_models:
                in_models.add(item)
                names[item] = path  # says more than the `p` that a training loop leaves behind
            names.setdefault(item, path)
    return names, in_models


def is_model(thing: Any) -> bool:
    """True for this library's Modules, and for the ones that students write for themselves."""
    return hasattr(type(thing), "parameters") and type(thing).__dictoffset__ != 0


def _is_private(name: object) -> bool:
    return str(name).startswith("_") or name == "Out"  # a notebook's record of old results


def _outermost_models_first(variable: tuple[str, Any]) -> tuple[bool, ...]:
    _, thing = variable
    attributes = vars(thing) if is_model(thing) else {}
    return not attributes, "w" in attributes, "neurons" in attributes


def _walk(
    path: str, thing: Any, seen: set[int], depth: int = 0, in_model: bool = False
) -> Iterator[tuple[str, Any, bool]]:
    yield path, thing, in_model
    if depth < DEEPEST and id(thing) not in seen and (contents := _contents(thing)):
        seen.add(id(thing))
        in_model = in_model or is_model(thing)
        for step, item in contents:
            yield from _walk(path + step, item, seen, depth + 1, in_model)


def _contents(thing: Any) -> Iterable[tuple[str, Any]] | None:
    if isinstance(thing, (list, tuple)):
        only_numbers = not thing or type(thing[0]) is type(thing[-1]) is float
        return None if only_numbers else ((f"[{i}]", item) for i, item in enumerate(thing))
    if isinstance(thing, dict):
        return ((f"[{k!r}]", item) for k, item in thing.items() if isinstance(k, (str, int)))
    if type(thing).__name__ == "ndarray" and thing.dtype == object:
        import numpy as np

        return ((str(list(index)), item) for index, item in np.ndenumerate(thing))
    if is_model(thing):
        return ((f".{k}", item) for k, item in vars(thing).items() if not _is_private(k))
    return None
