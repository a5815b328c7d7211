"""The hooks: all that rewritten code tests, calls or loops over passes through them."""

from __future__ import annotations

import sys
from builtins import slice
from collections.abc import Callable
from functools import partial, reduce
from inspect import CO_GENERATOR
from itertools import chain, starmap
from types import FunctionType, MethodDescriptorType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from ...core.libraries import OWN_PACKAGE, USERS, library_of, library_of_globals
from .conditions import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    both,
    branch,
    compare,
    either,
    negate,
    with_known_types,
)
from .draws import GENERATORS
from .errors import DeadEnd, Raised, Refusal, Retry
from .iterators import MAKERS, call_watched, watched
from .loops.comprehensions import collect, is_a_sum, sum_or_mean, sum_over
from .loops.driver import for_loop, while_loop
from .loops.sequences import List
from .merging import NO_RESULT, load
from .numpy_calls import call_numpy
from .overloads import OVERLOADS
from .reads import attribute, item, new
from .recording import Recording, current
from .stores import MUTABLE, Target, changed_for_good, in_place, may_assign

__all__ = [
    "FALSE", "TRUE", "List", "Raised", "Target", "attribute", "both", "branch", "callee", "caught",
    "collect", "compare", "context", "either", "for_loop", "in_place", "item", "load", "may_assign",
    "negate", "new", "no_result", "no_term", "own_iterator", "repeated", "slice",
    "spend_step", "sum_over", "watched", "while_loop", "with_known_types",
]  # fmt: skip

LARGEST_OFF_THE_PATH = 10**6  # a count or a size, in a side that the example does not take

# The methods of a list, dict, set or deque that only read it. Any other is taken to write.
_READERS = frozenset(
    """__contains__ __getitem__ __iter__ __len__ copy count difference get index intersection
    issubset items keys most_common union values""".split()
)
# The listed functions that change their first argument, or take items from it.
_WRITERS = frozenset(
    """__next__ delattr heapify heappop heappush heappushpop heapreplace insort insort_left
    insort_right next send""".split()
)
# Our own functions and methods that change Values or models.
_OWN_WRITERS = frozenset("backward begin_step eval step train update zero_grad".split())


def callee(function: Any) -> Any:
    """What to call in the place of `function`."""
    graph, kind = current(), type(function)
    if function is np.sum or function is np.mean:
        return partial(sum_or_mean, function)
    if isinstance(getattr(function, "__self__", None), GENERATORS):
        return partial(_draw, function)
    if kind is FunctionType or kind is MethodType:
        found = _python_function(graph, function)
        is_a_generator = hasattr(function, "__code__") and function.__code__.co_flags & CO_GENERATOR
        return partial(call_watched, found) if is_a_generator else found
    if getattr(function, "__self__", None) is chain:  # `chain.from_iterable`
        return partial(call_watched, function)
    if overload := OVERLOADS.get(id(function)):
        function = overload
    elif kind is partial:
        return partial(callee(function.func), *function.args, **function.keywords)
    elif isinstance(owner := getattr(function, "__self__", None), np.ndarray):
        return partial(call_numpy, function)
    elif isinstance(owner, MUTABLE):
        if (name := function.__name__) not in _READERS:
            in_place(owner, appends=name in ("append", "extend"))
        return partial(call_watched, function) if name == "__iter__" else getattr(owner, name)
    elif library_of(function) == "numpy" or kind is np.ufunc:
        function = partial(call_numpy, function)
    elif kind in (MethodDescriptorType, WrapperDescriptorType) or _name(function) in _WRITERS:
        return partial(_call_writer, function)  # such as `list.append(items, x)`
    elif _name(function).startswith(("__set", "__del")):
        changed_for_good(owner)
    return partial(_call_in_a_region, function) if graph.regions else function


def _draw(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """From a random generator that the traced code has made, whose draws are constants."""
    current().change_for_good(method.__self__)
    for written in (*args[: method.__name__ == "shuffle"], kwargs.get("out")):
        in_place(written, appends=False)
    return method(*args, **kwargs)


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", ""))


def _python_function(graph: Recording, function: Any) -> Any:
    code = function.__func__ if type(function) is MethodType else function
    if type(code) is not FunctionType:
        return function
    library = library_of_globals(code.__globals__)
    owner = getattr(function, "__self__", None)
    if library == USERS:
        if graph.sandbox.snapshot.has_patches and id(code) in graph.sandbox.snapshot.codes:
            return MethodType(graph.sandbox.copy_of(code), function.__self__)  # as `Value.cube` is
        if graph.regions:
            graph.spend_step()
    elif library in ("numpy", "scipy") or isinstance(owner, np.ndarray):
        return partial(call_numpy, function)
    elif library == OWN_PACKAGE and code.__name__ in _OWN_WRITERS:
        graph.commit()
        return partial(_call_own_writer, function)
    elif isinstance(owner, MUTABLE) and code.__name__ not in _READERS:
        in_place(owner, appends=code.__name__ in ("append", "extend"))
    return function


def _call_own_writer(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    current().choices.note_updates()
    return result


def _call_writer(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    owner = getattr(function, "__self__", None)
    changed_for_good(args[0] if owner is None or isinstance(owner, ModuleType) else owner)
    return function(*args, **kwargs)


def _call_in_a_region(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    graph = current()
    for size in (x for arg in args for x in (arg if type(arg) is tuple else [arg])):
        _check_size(graph, size)
    result = function(*args, **kwargs)
    is_new = isinstance(function, type) or function is sorted
    return new(result) if is_new and not any(result is x for x in args) else result


def _check_size(graph: Recording, size: Any) -> None:
    is_large = type(size) is int and abs(size) > LARGEST_OFF_THE_PATH
    if is_large and graph.path is not None and not graph.number_at(graph.path):
        raise DeadEnd


def repeated(items: Any, count: Any) -> Any:
    """`[x] * count`"""
    _check_size(current(), count)
    return new(items * count)


def own_iterator(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call like that in `for pair in zip(xs, ys)`, whose iterator no other code can hold.

    It needs no watching, so a loop may take its items early.
    """
    if id(function) in _UNWATCHED:
        return _UNWATCHED[id(function)](*args, **kwargs)
    given = map(watched, args) if type(function) is FunctionType else args  # the user's own `zip`
    return callee(function)(*given, **kwargs)


def spend_step() -> None:
    current().spend_step()


def caught() -> None:
    """A `try` has met an exception. The trace cannot know whether a plain call would too."""
    if not isinstance(
        sys.exc_info()[1], (Refusal, Retry, DeadEnd, KeyboardInterrupt, GeneratorExit)
    ):
        current().refuse("it catches an exception. Test for that case with `if` instead")


def context(manager: Any) -> Any:
    """The context manager of a `with`. One of the user's own might catch an exception."""
    is_ours = library_of(type(manager)) == "contextlib" and manager.gen.__name__ == "no_grad"
    if not (is_ours or isinstance(manager, np.errstate)):
        current().refuse("its `with` is neither mg.no_grad nor np.errstate. Put that outside")
    return manager


def no_term(function: Any) -> int:
    if not is_a_sum(function):
        current().refuse("its `sum` is not Python's or this library's. Give it another name")
    return 0


def no_result() -> Any:
    return NO_RESULT


def _taking_a_function(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function, *rest, **named: original(function and callee(function), *rest, **named)


for _original in map, filter, reduce, starmap:
    OVERLOADS[id(_original)] = _taking_a_function(_original)
_UNWATCHED = {id(x): OVERLOADS.get(id(x), x) for x in (all_of, any_of, *MAKERS)}
OVERLOADS.update({id(x): partial(call_watched, _UNWATCHED[id(x)]) for x in MAKERS})
