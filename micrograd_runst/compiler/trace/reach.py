"""Find everything outside a function that it could read: variables, containers and Values.

The search starts at the function's globals, closure and defaults. It enters containers, the
functions that it finds, and those attributes of objects whose names appear in any of that code.
"""

from __future__ import annotations

import dis
import gc
import random
import sys
from argparse import Namespace
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from functools import lru_cache, partial
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ...engine import Value, operands
from ...nn import Module
from .variables import Variable

# Their code is taken to be fixed, and their objects' insides are not searched.
LIBRARIES = sys.stdlib_module_names | {
    "jax", "jaxlib", "matplotlib", "mpmath", "numpy", "pandas", "scipy", "sklearn", "torch", "tqdm",
}  # fmt: skip
STATELESS = {
    "abc", "builtins", "collections", "dataclasses", "functools", "itertools", "math", "numbers",
    "numpy", "operator", "typing",
}  # fmt: skip
OWN_PACKAGE = __name__.partition(".")[0]
CONTAINERS = (list, dict, set, deque, bytearray, array)
# These name every attribute of an object, but seldom run once it exists.
CONSTRUCTORS = frozenset({"__init__", "__post_init__"})
BOOKKEEPING = CONSTRUCTORS | {"__repr__", "__str__", "__eq__", "__getstate__", "__setstate__"}
ATOMS = frozenset({float, int, bool, str, bytes, type(None)})
FINDS_ANY_ATTRIBUTE = frozenset(
    {"getattr", "hasattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"}
)


class Reach:
    def __init__(self, roots: Iterable[object]) -> None:
        self.values: list[Value] = []
        self.variables: list[Variable] = []
        # Each of these is a list of (the name it was found under, the object).
        self.containers: list[tuple[str, Any]] = []
        self.arrays: list[tuple[str, Any]] = []
        self.generators: list[tuple[str, Any]] = []
        self.namespaces: list[Any] = []  # the attributes of each object and class, but not Value
        self.met_hidden_state = False  # something whose insides may change unseen

        self._names = {"__call__"}
        self._follows_every_name = False
        self._unfollowed: list[tuple[Any, set[str]]] = []  # attributes that no code has named yet
        self._seen: dict[int, object] = {}
        self._found: deque[tuple[str, object]] = deque()
        self._find("an argument", roots)
        while self._found:
            while self._found:
                self._enter(*self._found.popleft())
            self._follow_attributes()
        if self._follows_every_name:  # getattr(p, "m", 0) may find one that is not there yet
            self.namespaces += map(vars, self.values)

    def _find(self, name: str, things: Iterable[object]) -> None:
        for thing in things:
            if type(thing) not in ATOMS and id(thing) not in self._seen:
                self._seen[id(thing)] = thing  # kept alive, so that its id is not used again
                self._found.append((name, thing))

    def _enter(self, name: str, thing: Any) -> None:
        if isinstance(thing, Value):
            self._enter_value(thing)
        elif isinstance(thing, FunctionType):
            self._enter_function(thing)
        elif isinstance(thing, (*CONTAINERS, tuple, frozenset)):
            if isinstance(thing, CONTAINERS):
                self.containers.append((name, thing))
            self._find(name, thing)
            self._find(name, thing.values() if isinstance(thing, dict) else ())
            self._enter_object(thing)
        elif isinstance(thing, (random.Random, np.random.Generator, np.random.RandomState)):
            self.generators.append((name, thing))
        elif isinstance(thing, ModuleType):
            self.met_hidden_state |= _may_hide_state(thing.__name__)
            self._unfollowed.append((thing, set(vars(thing))))
        elif isinstance(thing, type):
            self.met_hidden_state |= _may_hide_state(thing.__module__)
            if _package(thing) not in LIBRARIES:
                self._find(name, thing.__bases__)
                self._unfollowed.append((thing, set(vars(thing)) - BOOKKEEPING))
                self.namespaces += [vars(thing)] if _package(thing) != OWN_PACKAGE else []
        elif isinstance(thing, partial):
            self._find(name, (thing.func, thing.args, thing.keywords))
        elif isinstance(thing, property):
            self._find(name, (thing.fget, thing.fset))
        elif _package(type(thing)) in LIBRARIES and not isinstance(
            thing, (SimpleNamespace, Namespace)
        ):
            self._enter_library_object(name, thing)
        else:
            self._enter_object(thing)

    def _enter_library_object(self, name: str, thing: Any) -> None:
        package = _package(type(thing))
        if hasattr(type(thing), "__array__") and not package.startswith("jax"):  # JAX's are fixed
            thing = thing.detach().cpu() if package == "torch" else thing  # the same memory
            if (items := np.asarray(thing)).dtype == object:
                self._find(name, items.flat)
            if not np.isscalar(thing):
                self.arrays.append((name, thing))
            return
        origin = getattr(thing, "__module__", None) or type(thing).__module__
        self.met_hidden_state |= isinstance(thing, Iterator) or _may_hide_state(origin)
        if isinstance(thing, Iterator):
            self.generators.append((name, thing))
        links = "__self__", "__func__", "__wrapped__", "pyfunc"  # methods and decorators
        self._find(name, [getattr(thing, link, None) for link in links])
        if isinstance(thing, (Mapping, MappingView)) and not hasattr(thing, "__dict__"):
            self._find(name, gc.get_referents(thing))  # the dict behind a view
        elif not hasattr(thing, "__name__") and (
            callable(thing) or hasattr(thing, "__getitem__") or package in ("scipy", "sklearn")
        ):
            self._find(name, [getattr(thing, "__dict__", None)])  # a polynomial, a sparse matrix

    def _enter_value(self, value: Value) -> None:
        self.values.append(value)
        if earlier := operands(value):  # a backward pass would reach these too
            self._find("", earlier)
        if vars(value):
            self._unfollowed.append((vars(value), set(vars(value))))
        if id(type(value)) not in self._seen:
            self._find("", [type(value)])

    def _enter_object(self, thing: object) -> None:
        if type(thing).__module__ == "builtins":
            return
        if isinstance(thing, tuple) and _package(type(thing)) == OWN_PACKAGE:
            return  # a plain record, such as an op's rule
        self._find("", [type(thing)])
        if isinstance(thing, Module) and type(thing).parameters is Module.parameters:
            self._find("", thing.parameters())  # which finds them without naming them
        inherited = (item for base in type(thing).__mro__[:-1] for item in vars(base).items())
        slots = {name for name, member in inherited if isinstance(member, MemberDescriptorType)}
        self._unfollowed.append((thing, slots))
        if hasattr(thing, "__dict__"):
            self._enter_namespace(vars(thing))

    def _enter_namespace(self, attributes: dict[str, Any]) -> None:
        self.namespaces.append(attributes)
        self._unfollowed.append((attributes, set(attributes)))

    def _enter_function(self, function: FunctionType) -> None:
        code = function.__code__
        self._find(code.co_name, [function.__defaults__, function.__kwdefaults__])
        package = function.__globals__.get("__name__", "").partition(".")[0]
        self.met_hidden_state |= _may_hide_state(function.__module__)
        is_users = package != OWN_PACKAGE and package not in LIBRARIES
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self._add_variable(name, cell, can_change=is_users)
        if package not in LIBRARIES:
            names, global_names, imports = _names_in(code)
            self._names |= names
            if is_users:
                self._follows_every_name |= not names.isdisjoint(FINDS_ANY_ATTRIBUTE)
                self._enter_namespace(vars(function))
                self.variables.append(Variable("__code__", function))  # %autoreload swaps it
                self._find("", map(sys.modules.get, imports))
                for name in global_names:
                    self._add_variable(name, function.__globals__)

    def _follow_attributes(self) -> None:
        for holder, names in self._unfollowed:
            is_module, is_class = isinstance(holder, ModuleType), isinstance(holder, type)
            wanted = names & self._names
            if is_class:  # Python calls these without their being named
                wanted |= {n for n in names if n[:2] == "__" and callable(vars(holder)[n])}
            elif self._follows_every_name and not is_module:
                wanted = set(names)
            names -= wanted
            is_fixed = (is_module or is_class) and _package(holder) in LIBRARIES | {OWN_PACKAGE}
            for name in sorted(wanted):
                item = vars(holder)[name] if is_fixed else None
                if not is_fixed or (is_class and _is_users(item)):  # as after Value.cube = ...
                    self._add_variable(name, vars(holder) if is_module else holder)
                elif is_class or callable(item) or type(item) is ModuleType:
                    self._find(name, [item])

    def _add_variable(self, name: str, holder: object, can_change: bool = True) -> None:
        variable = Variable(name, holder)
        if can_change:
            self.variables.append(variable)
        self._find(name, [content := variable.reader()()])
        if isinstance(content, type):  # the code may make one
            self._find(name, [vars(base).get(c) for base in content.__mro__ for c in CONSTRUCTORS])


def _is_users(function: object) -> bool:
    module = str(getattr(function, "__module__", OWN_PACKAGE))
    package = module.partition(".")[0]
    return isinstance(function, FunctionType) and package not in LIBRARIES | {OWN_PACKAGE}


def _may_hide_state(module: str) -> bool:
    package = str(module).partition(".")[0]
    return package in LIBRARIES and (package.lstrip("_") not in STATELESS or "random" in module)


def _package(thing: type | ModuleType) -> str:
    module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    return str(module).partition(".")[0]


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[set[str], list[str], list[str]]:
    """All the names in the code; those that are globals; and the modules that it imports."""
    steps = [step for part in _with_inner_code(code) for step in dis.get_instructions(part)]
    named = [(step.opname, step.argval) for step in steps if isinstance(step.argval, str)]
    return (
        {name for opname, name in named if "FAST" not in opname and "DEREF" not in opname},
        list(
            dict.fromkeys(
                name for opname, name in named if opname.endswith(("_GLOBAL", "LOAD_NAME"))
            )
        ),
        [name for opname, name in named if opname == "IMPORT_NAME"],
    )


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)
