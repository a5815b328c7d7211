"""What rewritten code calls. All that it reads, tests, calls or writes to passes through these."""

from __future__ import annotations

import sys
from collections import UserList
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from importlib.util import resolve_name
from operator import length_hint
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ... import reductions
from ...branches import take
from ...core.nodes import data_of
from ..graph import MAX_OPERANDS
from .accesses import CODE, dtype_of, followed, holds_symbols, item, load, new, real
from .conditions import Turns, all_of, any_of, both, branch, compare, either, is_over, negate, truth
from .dots import sum_of_products
from .draws import generator_of
from .libraries import USERS, constructors_of, is_impure, module_of
from .merging import NO_RESULT, look_up
from .recording import Recording, Unreached, being_traced, uses_opaque
from .stores import MUTABLE, Target, in_place, may_assign, set_attribute
from .symbol import Symbol
from .twins import TWINS

__all__ = [
    "Target", "Turns", "both", "branch", "callee", "compare", "dtype_of", "either", "failure",
    "followed", "importing", "in_place", "is_over", "item", "load", "may_assign", "negate", "new",
    "no_result", "no_term", "real", "sum_of_products",
]  # fmt: skip

# The methods of a container that only read it; and the functions and other methods that write.
_READERS = frozenset(
    "__contains__ __getitem__ copy count get index items keys most_common values".split()
)
_WRITERS = frozenset(
    """__next__ __setattr__ __setitem__ _backward at backward begin_step copyto delattr delitem
    eval fill fill_diagonal iadd imul isub itruediv next partition place put put_along_axis putmask
    resize send setitem sort step train update zero_grad""".split()
)
# NumPy's functions and methods that compare or choose.
_CHOOSERS = frozenset(
    """all amax amin any argmax argmin clip count_nonzero equal fmax fmin greater greater_equal less
    less_equal logical_and logical_not logical_or max maximum min minimum not_equal ptp sign
    where""".split()
)


def callee(function: Any, writes_to_argument: bool = False) -> Any:
    """What to call in the place of `function`."""
    if (graph := being_traced.get()) is None:
        return function
    if twin := TWINS.get(id(function)):
        return twin
    if type(function) is partial:
        return partial(callee(function.func), *function.args, **function.keywords)
    if (module := module_of(function)) == USERS:
        if not isinstance(function, type):
            _check_reached(graph, function.__func__ if type(function) is MethodType else function)
            return function
        for constructor in constructors_of(function):
            _check_reached(graph, constructor)
    name, owner = str(getattr(function, "__name__", "")), getattr(function, "__self__", None)
    if name == "spawn" or (name and not isinstance(function, CODE) and is_impure(function)):
        graph.refuse(uses_opaque(name))
    if generator := generator_of(function):
        return graph.draws.recorder(generator, function)
    if isinstance(owner, MUTABLE) and (
        name in _WRITERS if isinstance(owner, np.ndarray) else name not in _READERS
    ):
        return getattr(in_place(owner, appends=name in ("append", "extend")), name)
    is_of_a_container = module.lstrip("_").startswith(("heapq", "bisect", "collections.abc"))
    if writes_to_argument or name in _WRITERS or is_of_a_container or isinstance(owner, UserList):
        graph.commit()
        graph.written_to += [None] * (name in ("step", "update"))
    if name in _CHOOSERS and type(owner) is np.ndarray:
        return getattr(followed(owner), name)
    is_chooser = name in _CHOOSERS and function is getattr(np, name)
    if graph.forks and isinstance(function, (type, np.ufunc)):
        function = partial(_call_in_a_branch, function)
    return partial(_call_on_arrays, function) if is_chooser else function


def importing(name: str) -> None:
    if (graph := being_traced.get()) is not None:
        name = resolve_name(name, sys._getframe(1).f_globals.get("__package__"))
        if name not in sys.modules:
            graph.commit()  # only if the example comes this way
        _check_reached(graph, import_module(name))


def _check_reached(graph: Recording, thing: Any) -> None:
    is_code = type(thing) in (FunctionType, ModuleType) and module_of(thing) == USERS
    if is_code and id(thing.__code__ if callable(thing) else thing) not in graph.reached:
        graph.refusal = Unreached(thing)
        raise graph.refusal


def _call_in_a_branch(function: Any, *args: Any, **kwargs: Any) -> Any:
    for out in args[function.nin :] if isinstance(function, np.ufunc) else ():
        in_place(out, appends=False)
    result = function(*args, **kwargs)
    return new(result) if isinstance(function, type) else result


def _call_on_arrays(function: Any, *args: Any, **kwargs: Any) -> Any:
    def as_array(x: Any) -> Any:
        is_listed = type(x) in (list, tuple) and holds_symbols(x)
        return followed(TWINS[id(np.array)](x) if is_listed else x)

    return function(*map(as_array, args[:2]), *args[2:], **kwargs)  # a third may be `out`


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


def _counted(function: Callable[..., Any], operands: float) -> Callable[..., Any]:
    """So that the rehearsal of a job far past the compiler's limit does not go on for minutes."""

    def twin(*lists: Any, **options: Any) -> Any:
        if lists and (graph := being_traced.get()) is not None:
            graph.terms += operands * length_hint(lists[0])
            if graph.terms > MAX_OPERANDS:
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
        id(zip): _counted(zip, 0.5),  # it may be for something else
        id(reductions.dot): _counted(reductions.dot, 2),
        id(hasattr): lambda thing, name: hasattr(real(thing), name),
        id(id): lambda thing: id(real(thing)),
        id(set): lambda items=(): new(set(map(real, items))),
        id(vars): lambda thing: vars(real(thing)),
        id(bool): lambda thing=False: truth(thing),
        id(all): all_of,
        id(any): any_of,
        id(map): lambda function, *lists: map(callee(function), *lists),
        id(reduce): lambda function, *rest: reduce(callee(function), *rest),
    }
)
