"""Find the Values in a model or a program, and what each is called: `xs[2]`, `model.head.b`.

There is one `walk`. `parameters()`, saving, loading and pictures all use it, so they agree.
"""

from __future__ import annotations

import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, product, repeat
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple

from ..engine import CONSTANT, Value, operands

MOST_ITEMS = 100_000  # that a picture looks at in a variable that is no model: it may be a data set
UNORDERED = "{?}"  # the step to an item of a set, which has no lasting name

# Their objects hold no weights, and lead to much else: a logger leads to all the other loggers.
_OWN_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = sys.stdlib_module_names | {
    _OWN_PACKAGE, "IPython", "ipykernel", "jax", "jaxlib", "matplotlib", "numpy", "pandas",
    "scipy", "sklearn", "torch", "tqdm",
}  # fmt: skip

Contents = tuple[Iterable[str], Collection[Any]]  # the step to each item, and the items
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
        elif id(thing) not in seen and (opener := _opener(type(thing))):  # type: ignore[arg-type]
            seen[id(thing)] = thing  # kept alive, so that its id is not used again
            if opener is _open_model:
                in_model = True
                if ask and (answer := ask(thing)) is not None:
                    thing, opener = answer, _open_sequence
            steps, items = opener(thing)
            looked_at += 1 + (0 if in_model else len(items))
            kinds = set(map(type, items))
            if len(kinds) == 1 and issubclass(next(iter(kinds)), kind):
                yield Found(path, steps, items, in_model)
            elif not kinds <= {float, int, str}:
                inside = [(path + step, item, in_model) for step, item in zip(steps, items)]
                stack += reversed(inside)


def is_model(thing: Any) -> bool:
    """True for this library's Modules, and for the ones that students write for themselves."""
    return _opener(type(thing)) is _open_model  # type: ignore[arg-type]


def lists_its_own(model: Any) -> bool:
    """Whether the model's `parameters` method was written by its user."""
    return _package(type(model).parameters) != _OWN_PACKAGE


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
            # `for x in xs` leaves the last item, and no other, in a variable that is newer than xs.
            last, others = named[-1][0], (value for value, _ in named[:-1])
            is_newer = last in direct and position[direct[last]] > position[variable]
            if is_newer and direct.keys().isdisjoint(others):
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


@lru_cache(maxsize=1024)
def _opener(kind: type) -> Callable[[Any], Contents] | None:
    """The function that lists what is in a thing of this kind, if it may hold Values."""
    package = _package(kind)
    is_users = package not in _LIBRARIES
    if (is_users or package == _OWN_PACKAGE) and callable(getattr(kind, "parameters", None)):
        return _open_model
    if hasattr(kind, "__array__") and (hasattr(kind, "dtype") or hasattr(kind, "dtypes")):
        return _open_array
    if (is_users and not issubclass(kind, type)) or kind.__name__.endswith("Namespace"):
        return _open_object
    return _container_opener(kind)


@lru_cache(maxsize=1024)
def _container_opener(kind: type) -> Callable[[Any], Contents] | None:
    return next((opener for kinds, opener in _CONTAINERS if issubclass(kind, kinds)), None)


def _open_sequence(items: Collection[Any]) -> Contents:
    return map("[{}]".format, range(len(items))), items


def _open_mapping(mapping: Mapping[Any, Any]) -> Contents:
    return map("[{!r}]".format, mapping), mapping.values()


def _open_array(array: Any) -> Contents:
    dtypes = array.dtypes if hasattr(array, "columns") else [getattr(array, "dtype", None)]
    if not any(dtype == "object" for dtype in dtypes):
        return (), ()
    import numpy as np

    indices = product(*map(range, array.shape))
    return (str(list(index)) for index in indices), np.asarray(array).ravel().tolist()


def _open_attributes(attributes: Mapping[str, Any]) -> Contents:
    return map(".{}".format, attributes), attributes.values()


def _open_object(thing: Any) -> Contents:
    attributes = dict(getattr(thing, "__dict__", ()))
    for kind in _users_classes(type(thing)):  # type: ignore[arg-type]
        for name, item in vars(kind).items():
            if isinstance(item, MemberDescriptorType):  # a slot
                attributes[name] = getattr(thing, name, None)
            elif not (isinstance(item, FunctionType) or name.startswith("__")):
                attributes.setdefault(name, item)
    steps, items = _open_attributes(attributes)
    if open_container := _container_opener(type(thing)):  # type: ignore[arg-type]
        own_steps, own_items = open_container(thing)
        return chain(own_steps, steps), [*own_items, *items]
    return steps, items


def _open_model(model: Any) -> Contents:
    """A function of its own, so that the opener also tells what is a model."""
    return _open_object(model)


def _open_function(function: FunctionType) -> Contents:
    variables = {}
    if _package(function) not in _LIBRARIES:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):  # it has yet to be assigned
                variables[name] = cell.cell_contents
    return _open_attributes(variables)


# Not every Mapping: to read a file's items may be slow, or fail.
_CONTAINERS: list[tuple[Any, Callable[[Any], Contents]]] = [
    ((list, tuple, deque, UserList, type({}.values())), _open_sequence),
    ((dict, MappingProxyType), _open_mapping),
    ((UserDict, ChainMap), lambda mapping: _open_mapping(dict(mapping))),
    ((set, frozenset), lambda items: (repeat(UNORDERED), items)),
    (FunctionType, _open_function),
    (MethodType, lambda method: ([".__self__"], [method.__self__])),
    (partial, lambda f: ([".func", ".args", ".keywords"], [f.func, f.args, f.keywords])),
]


@lru_cache(maxsize=1024)
def _users_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if _package(base) not in _LIBRARIES]


def _package(thing: Any) -> str:
    """Where a class or function was written. `exec` without a module's name gives "builtins"."""
    module = str(getattr(thing, "__module__", ""))
    is_immutable = isinstance(thing, type) and thing.__flags__ & (1 << 8)
    return "" if module == "builtins" and not is_immutable else module.partition(".")[0]
