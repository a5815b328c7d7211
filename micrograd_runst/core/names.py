"""Find the Values in a model or a program, and what each is called: `xs[2]`, `model.head.b`.

There is one `walk`. `parameters()`, saving, loading and pictures all use it, so they agree.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice, repeat
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from ..engine import CONSTANT, Value, operands
from .contents import UNORDERED, open_model, open_sequence, opener_for
from .contents import is_model as is_model

MOST_ITEMS = 100_000  # that a picture looks at in a variable that is no model: it may be a data set

Ask = Callable[[Any], list[Value] | None]


class Found(NamedTuple):
    """Values that lie side by side. They are named only on demand, because that takes longest."""

    path: str
    steps: Iterable[str]
    values: Collection[Value]
    in_model: bool

    def named(self) -> Iterator[tuple[Value, str]]:
        return zip(self.values, (self.path + step for step in self.steps))


def walk(
    root: Any,
    name: str = "",
    *,
    ask: Ask | None = None,
    seen: dict[int, Any] | None = None,
    most: int | None = None,
    kind: Any = Value,
) -> Iterator[Found]:
    """The Values within reach of `root`, depth first, looking at about `most` things at most.

    `ask(part)` may give the Values of a model or of a part of one, which is then not searched.
    `kind` is the class to look for, if it is a student's own.
    """
    seen = {} if seen is None else seen
    stack, looked_at = [(name, root, False)], 0
    while stack and (most is None or looked_at < most):
        path, thing, in_model = stack.pop()
        if isinstance(thing, kind):
            yield Found(path, [""], [thing], in_model)
        elif id(thing) not in seen and (opener := opener_for(type(thing))):  # type: ignore[arg-type]
            seen[id(thing)] = thing  # kept alive, so that its id is not used again
            if opener is open_model:
                in_model = True
                if ask and (answer := ask(thing)) is not None:
                    thing, opener = answer, open_sequence
            steps, items = opener(thing)
            looked_at += 1 + (0 if in_model else len(items))
            kinds = set(map(type, items))
            if len(kinds) == 1 and issubclass(next(iter(kinds)), kind):
                yield Found(path, steps, items, in_model)
            elif not kinds <= {float, int, str}:
                inside = [(path + step, item, in_model) for step, item in zip(steps, items)]
                stack += reversed(inside)


def models_in(root: Any, ask: Ask | None = None) -> list[Any]:
    """The models within reach of `root`, and all their parts."""
    seen: dict[int, Any] = {}
    deque(walk(root, ask=ask, seen=seen), maxlen=0)
    return list(filter(is_model, seen.values()))


def weights_in(root: Any, ask: Ask) -> list[Value]:
    """The Values within reach of `root`, once each, but for the results that it has kept."""
    kept: dict[Value, None] = {}
    for found in walk(root, ask=ask):
        kept.update(zip(found.values, repeat(None)))
    results = results_among(kept)
    return [value for value in kept if value not in results] if results else list(kept)


def results_among(kept: Collection[Value]) -> set[Value]:
    """Of the Values in a model, those that came of calling it, such as its latest output.

    They were computed from others in the model, or from plain numbers alone. `Value(2.0) * 0.1`
    is neither, so it is a weight.
    """
    from_kept = _search_of_ancestors(kept.__contains__)
    from_a_leaf = _search_of_ancestors(lambda x: x._rule is not CONSTANT and not operands(x))
    return {
        value
        for value in kept
        if value._rule is CONSTANT
        or ((value._a is not None or value._wide) and (from_kept(value) or not from_a_leaf(value)))
    }


def _search_of_ancestors(is_wanted: Callable[[Value], bool]) -> Callable[[Value], bool]:
    fruitless: set[Value] = set()

    def has_one(node: Value) -> bool:
        stack, met = [node], set()
        while stack:
            for operand in operands(stack.pop()):
                if is_wanted(operand):
                    return True
                if operand not in met and operand not in fruitless:
                    met.add(operand)
                    stack.append(operand)
        fruitless.update(met)
        return False

    return has_one


def names_in(model: Any) -> dict[Value, str]:
    """Every Value in the model, weight or not, with the first lasting name that leads to it."""
    names: dict[Value, str] = {}
    for found in walk(model, "model"):
        for value, name in found.named():
            if UNORDERED in names.get(value, UNORDERED):
                names[value] = name
    return names


def callers_variables() -> dict[str, Any]:
    """The variables of whoever called the function that calls this one, local ones first."""
    frame = sys._getframe(2)
    variables = dict(frame.f_locals)
    return variables | {k: v for k, v in frame.f_globals.items() if k not in variables}


def find_names(
    variables: Mapping[str, Any], kind: Any = Value
) -> tuple[dict[Value, str], set[Value]]:
    """A name for each Value within reach of `variables`, and the Values that are in models."""
    # `Out` and `_3` are a notebook's record of old results.
    public = {k: v for k, v in variables.items() if not str(k).startswith("_") and k != "Out"}
    position = {name: i for i, name in enumerate(public)}
    direct = {v: k for k, v in reversed(public.items()) if isinstance(v, kind)}
    names, in_models, seen = dict(direct), set(), dict[int, Any]()
    for variable, thing in sorted(public.items(), key=_outermost_models_first):
        if isinstance(thing, (FunctionType, MethodType)):
            continue
        most = None if is_model(thing) else MOST_ITEMS
        for found in walk(thing, variable, seen=seen, most=most, kind=kind):
            named = list(islice(found.named(), None if found.in_model else MOST_ITEMS))
            # `for x in xs` leaves a variable that holds the last item. Not so `xs = [a, b]`.
            last, others = named[-1][0], [value for value, _ in named[:-1]]
            if (
                last in direct
                and named[-1][1] != found.path
                and names.keys().isdisjoint(others)
                and (others or position[direct[last]] > position[variable])
            ):
                del names[last], direct[last]
            for value, name in named:
                if found.in_model and value not in in_models:
                    in_models.add(value)
                    names[value] = name  # says more than the `p` that a training loop leaves behind
                elif UNORDERED not in name:
                    names.setdefault(value, name)
    return names, in_models


def _outermost_models_first(variable: tuple[str, Any]) -> tuple[bool, ...]:
    _, thing = variable
    attributes = getattr(thing, "__dict__", {}) if is_model(thing) else {}
    return not attributes, "w" in attributes, "neurons" in attributes
