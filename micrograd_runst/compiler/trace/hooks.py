"""What rewritten code calls. All that it reads, tests, calls or writes to passes through these."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import length_hint
from types import FunctionType
from typing import Any

import numpy as np

from ... import reductions
from ...branches import take
from ...core.nodes import data_of
from ..graph import MAX_OPERANDS
from .accesses import (
    CODE,
    MUTABLE,
    Target,
    dtype_of,
    in_place,
    item,
    load,
    may_assign,
    new,
    real,
    set_attribute,
)
from .conditions import Turns, all_of, any_of, both, branch, compare, either, is_over, negate, truth
from .dots import sum_of_products
from .draws import generator_of
from .libraries import USERS, is_impure, module_of
from .merging import NO_RESULT, look_up
from .recording import being_traced, uses_opaque
from .symbol import Symbol
from .twins import TWINS

__all__ = [
    "Target", "Turns", "both", "branch", "callee", "compare", "dtype_of", "either", "failure",
    "in_place",
    "is_over", "item", "load", "may_assign", "negate", "new", "no_result", "no_term",
    "real", "sum_of_products",
]  # fmt: skip

# Functions and methods of libraries, and of this one, that change what they are given.
_WRITERS = frozenset(
    [
        "__delitem__",
        "__setattr__",
        "__setitem__",
        "_backward",
        "add",
        "append",
        "appendleft",
        "backward",
        "begin_step",
        "clear",
        "copyto",
        "delattr",
        "discard",
        "eval",
        "extend",
        "extendleft",
        "fill",
        "fill_diagonal",
        "heapify",
        "heappop",
        "heappush",
        "iadd",
        "insert",
        "insort",
        "next",
        "partition",
        "place",
        "pop",
        "popitem",
        "popleft",
        "put",
        "putmask",
        "remove",
        "resize",
        "reverse",
        "rotate",
        "setdefault",
        "setitem",
        "shuffle",
        "sort",
        "step",
        "train",
        "update",
        "zero_grad",
    ]
)


def callee(function: Any, writes_to_argument: bool = False) -> Any:
    """What to call in the place of `function`."""
    if (graph := being_traced.get()) is None:
        return function
    if type(function) is FunctionType and module_of(function) == USERS:
        return function
    if twin := TWINS.get(id(function)):
        return twin
    if generator := generator_of(function):
        return graph.draws.recorder(generator, function)
    if not isinstance(function, CODE) and hasattr(function, "__name__") and is_impure(function):
        graph.refuse(uses_opaque(function.__name__))
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if writes_to_argument or (name in _WRITERS and module_of(function) != USERS):
        if isinstance(owner, MUTABLE):
            return getattr(in_place(owner, appends=name in ("append", "extend")), name)
        if not isinstance(function, np.ufunc) or writes_to_argument:
            graph.commit()
            graph.written_to += [None] * (name in ("step", "update"))
    if graph.forks and isinstance(function, type):
        return lambda *args, **kwargs: new(function(*args, **kwargs))
    return function


def no_term(function: Any) -> int:
    if function not in (sum, reductions.sum) and (graph := being_traced.get()) is not None:
        graph.refuse("its `sum` is not Python's or this library's. Give it another name")
    return 0


def failure() -> AssertionError:
    """Only a plain run's exceptions reach the caller, so it needs no message."""
    return AssertionError()


def no_result() -> Any:
    return NO_RESULT


def _take(table: Any, index: Any) -> Any:
    index = data_of(index)
    is_listed = isinstance(table, (list, tuple, np.ndarray)) and isinstance(index, Symbol)
    return look_up(table, index.of_kind(int)) if is_listed else take(table, index)


def _counted(function: Callable[..., Any]) -> Callable[..., Any]:
    """So that the rehearsal of a job far past the compiler's limit does not go on for minutes."""

    def twin(*lists: Any, **options: Any) -> Any:
        if lists and (graph := being_traced.get()) is not None:
            graph.terms += length_hint(lists[0])
            if graph.terms > 2 * MAX_OPERANDS:
                graph.refuse(
                    f"its sums of products have more than {MAX_OPERANDS:,} operands, which is the "
                    "compiler's limit. Compile a smaller piece, and call it often"
                )
        return new(function(*lists, **options))

    return twin


TWINS.update(
    {
        id(setattr): set_attribute,
        id(getattr): lambda thing, name, *default: load(getattr(real(thing), name, *default), name),
        id(take): _take,
        id(zip): _counted(zip),
        id(reductions.dot): _counted(reductions.dot),
        id(bool): lambda thing=False: truth(thing),
        id(all): all_of,
        id(any): any_of,
        id(map): lambda function, *lists: map(callee(function), *lists),
        id(reduce): lambda function, *rest: reduce(callee(function), *rest),
    }
)
