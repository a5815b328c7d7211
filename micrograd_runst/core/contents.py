"""What is inside each kind of thing that may hold Values: a list, a dict, an object, a closure."""

from __future__ import annotations

from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, product, repeat
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType
from typing import Any

from .libraries import OWN_PACKAGE, USERS, library_of

UNORDERED = "{?}"  # the step to an item of a set, which has no lasting name

Contents = tuple[Iterable[str], Collection[Any]]  # the step to each item, and the items


def is_model(thing: Any) -> bool:
    """True for this library's Modules, and for the ones that students write for themselves."""
    return opener_for(type(thing)) is open_model  # type: ignore[arg-type]


def lists_its_own(model: Any) -> bool:
    """Whether the model's `parameters` method was written by its user."""
    return library_of(type(model).parameters) != OWN_PACKAGE


@lru_cache(maxsize=1024)
def opener_for(kind: type) -> Callable[[Any], Contents] | None:
    """The function that lists what is in a thing of this kind, if it may hold Values."""
    package = library_of(kind)
    is_users = package == USERS
    if (is_users or package == OWN_PACKAGE) and callable(getattr(kind, "parameters", None)):
        return open_model
    if hasattr(kind, "__array__") and (hasattr(kind, "dtype") or hasattr(kind, "dtypes")):
        return _open_array
    if (is_users and not issubclass(kind, type)) or kind.__name__.endswith("Namespace"):
        return _open_object
    return _container_opener(kind)


@lru_cache(maxsize=1024)
def _container_opener(kind: type) -> Callable[[Any], Contents] | None:
    return next((opener for kinds, opener in _CONTAINERS if issubclass(kind, kinds)), None)


def open_sequence(items: Collection[Any]) -> Contents:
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


def all_attributes(thing: Any) -> dict[str, Any]:
    """An object's own attributes and slots, and the data that the user's classes supply."""
    attributes = dict(getattr(thing, "__dict__", ()))
    for kind in _users_classes(type(thing)):  # type: ignore[arg-type]
        for name, item in vars(kind).items():
            if isinstance(item, MemberDescriptorType):  # a slot
                attributes[name] = getattr(thing, name, None)
            elif not (isinstance(item, FunctionType) or name.startswith("__")):
                attributes.setdefault(name, item)
    return attributes


def _open_object(thing: Any) -> Contents:
    steps, items = _open_attributes(all_attributes(thing))
    if open_container := _container_opener(type(thing)):  # type: ignore[arg-type]
        own_steps, own_items = open_container(thing)
        return chain(own_steps, steps), [*own_items, *items]
    return steps, items


def open_model(model: Any) -> Contents:
    """A function of its own, so that the opener also tells what is a model."""
    return _open_object(model)


def _open_function(function: FunctionType) -> Contents:
    variables = {}
    if library_of(function) == USERS:
        code = function.__code__
        last_first = reversed(code.co_varnames[: code.co_argcount])  # for `lambda x, w=w: w * x`
        defaults = list(zip(last_first, reversed(function.__defaults__ or ())))
        variables = dict(reversed(defaults)) | (function.__kwdefaults__ or {})
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):  # it has yet to be assigned
                variables[name] = cell.cell_contents
    return _open_attributes(variables)


# Not every Mapping: to read a file's items may be slow, or fail.
_CONTAINERS: list[tuple[Any, Callable[[Any], Contents]]] = [
    ((list, tuple, deque, UserList, type({}.values())), open_sequence),
    ((dict, MappingProxyType), _open_mapping),
    ((UserDict, ChainMap), lambda mapping: _open_mapping(dict(mapping))),
    ((set, frozenset), lambda items: (repeat(UNORDERED), items)),
    (FunctionType, _open_function),
    (MethodType, lambda method: ([".__self__"], [method.__self__])),
    (partial, lambda f: ([".func", ".args", ".keywords"], [f.func, f.args, f.keywords])),
]


@lru_cache(maxsize=1024)
def _users_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if library_of(base) == USERS]
