"""Find everything outside a function that it could read: variables, containers, Values and code.

The search starts at the function's globals, closure and defaults. It enters containers, the
user's functions, and those attributes of objects whose names appear in any of that code. What it
does not know how to watch, it lists as opaque.
"""

from __future__ import annotations

import builtins
import copy
import dataclasses
import gc
import linecache
import sys
from argparse import Namespace
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, MappingView
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial
from re import Pattern
from types import (
    BuiltinFunctionType,
    CodeType,
    EllipsisType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    NoneType,
    NotImplementedType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from ...core.floats import Traced
from ...core.ufuncs import ObjectArray
from ...engine import Value, operands
from ...nn import Module
from .bytecode import lines_naming, names_in, with_inner_code
from .draws import GENERATORS, SHARED_GENERATORS
from .libraries import CONSTRUCTORS, USERS, constructors_of, is_impure, is_ours, module_of
from .places import MISSING, WHOLE, Place, in_cell
from .recording import Refusal
from .source import original_code, rewritten_code
from .twins import GENERATOR_MAKERS

ATOMS = frozenset(
    {
        float,
        int,
        bool,
        str,
        bytes,
        complex,
        range,
        slice,
        NoneType,
        EllipsisType,
        NotImplementedType,
    }
)
CONSTANTS = (np.generic, np.dtype, np.finfo, np.iinfo, Fraction, Pattern, Traced)
DESCRIPTORS = (
    GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType
)  # fmt: skip
CONTAINERS = (list, dict, set, deque, bytearray, array)
# What each kind of wrapper leads to.
LINKS: dict[Any, tuple[str, ...]] = {
    (MethodType, BuiltinFunctionType, MethodWrapperType): ("__self__", "__func__"),
    (staticmethod, classmethod): ("__func__",),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    cached_property: ("func",),
    np.vectorize: ("pyfunc",),
}
# These name every attribute of an object, but seldom run once it exists.
BOOKKEEPING = CONSTRUCTORS | {"__getstate__", "__setstate__", "__annotate__", "__annotate_func__"}
TO_TEXT = frozenset({"__repr__", "__str__"})
MAKES_TEXT = frozenset({"str", "repr", "format", "FORMAT_VALUE", "FORMAT_SIMPLE"})
COPIERS = (copy.copy, copy.deepcopy, dataclasses.replace, dataclasses.asdict, dataclasses.astuple)
FINDS_ANY_ATTRIBUTE = frozenset(
    """getattr hasattr setattr delattr vars dir __dict__ AttributeError Exception attrgetter
    methodcaller format MATCH_CLASS""".split()
)
_MARKERS = "typing", "dataclasses"  # their objects have no state


class Reach:
    def __init__(self, roots: Iterable[object]) -> None:
        self.values: list[Value] = []
        self.functions: list[FunctionType] = []  # the user's
        self.variables: list[Place] = []
        self.containers: list[Place] = []  # arrays too
        self.namespaces: list[Any] = []  # objects and classes, which may gain attributes
        self.generators: list[Any] = list(SHARED_GENERATORS)
        self.opaque: dict[int, str] = {}  # the name of each, by id
        self.keys: set[int] = set()  # of the Values that are in sets, or are keys of dicts
        self.without_source: list[FunctionType] = []

        self._names = {"__call__"}
        self._unhooked_names: set[str] = set()  # in code that runs as it is
        self._suspects: list[tuple[str, Any, bool]] = []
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
            self.namespaces += map(vars, [*self.values, *self.functions])

    def has(self, thing: object) -> bool:
        return id(thing) in self._seen

    def code_ids(self) -> set[int]:
        """Of the modules that were found, and of the code that the functions have now."""
        codes = (code for f in self.functions for code in with_inner_code(f.__code__))
        return {*map(id, codes), *(id(x) for x, _ in self._unfollowed if type(x) is ModuleType)}

    def refusal(self, cause: str, name: str = "") -> Refusal:
        """One that points at the user's last mention of `name`, or else at their function."""
        refusal = Refusal(cause, frames=[])
        for function in reversed(self.functions):
            code = original_code(function.__code__)
            lines = [line for part in with_inner_code(code) for line in lines_naming(name, part)]
            if lines or (function is self.functions[0] and not refusal.line):
                refusal.line = code.co_filename, max(lines, default=_line_of_def(code))
        return refusal

    def complete(self, refusal: Refusal) -> None:
        refusal.line = refusal.line or self.refusal("").line
        if self.without_source:
            refusal.cause += (
                f". The source of `{self.without_source[0].__name__}` cannot be used: more can be "
                "compiled in a file or a cell, without `%%time` round it or a `class` in it"
            )

    def unseen_use(self) -> str | None:
        """The name of something opaque that code could use without a hook noticing."""
        for name, thing, is_named in self._suspects:
            is_unseeded = self.without_source and any(thing is x for x in GENERATOR_MAKERS)
            if is_unseeded or id(thing) in self.opaque:
                is_live = self.without_source or callable(thing) or isinstance(thing, Iterator)
                if name in self._unhooked_names if is_named else is_live:
                    return name
        return None

    def _find(self, name: str, things: Iterable[object], is_named: bool = False) -> None:
        seen = self._seen
        for thing in things:
            if (kind := type(thing)) not in ATOMS:
                if kind is not Value and kind is not list:
                    self._suspects.append((name, thing, is_named))
                if id(thing) not in seen:
                    seen[id(thing)] = thing  # kept alive, so that its id is not used again
                    self._found.append((name, thing))

    def _enter(self, name: str, thing: Any) -> None:
        if type(thing) is Value or _is_plain_subclass(type(thing)):
            self._enter_value(thing)
        elif isinstance(thing, (*CONTAINERS, tuple, frozenset)):
            self._enter_container(name, thing)
        elif isinstance(thing, (*CONSTANTS, *DESCRIPTORS)) or thing is MISSING:
            self.opaque |= {id(thing): name} if type(thing) is np.void else {}  # a view of a record
        elif type(thing) in GENERATORS:
            self.generators.append(thing)
        elif isinstance(
            thing, (FunctionType, BuiltinFunctionType, ModuleType, type, np.ufunc)
        ) and (is_impure(thing)):
            self.opaque[id(thing)] = name
        elif isinstance(thing, FunctionType):
            self._enter_function(thing)
        elif isinstance(thing, ModuleType):
            self._unfollowed.append((thing, set(vars(thing))))
            self.namespaces += [vars(thing)] if module_of(thing) == USERS else []
        elif isinstance(thing, type):
            self._enter_class(thing)
        elif links := next((LINKS[kinds] for kinds in LINKS if isinstance(thing, kinds)), None):
            linked = [getattr(thing, link, None) for link in links]
            self._find(name, [x for x in linked if not isinstance(x, ModuleType)])
        elif _is_followed(type(thing)) or type(thing) is Namespace:
            self._enter_object(name, thing)
        else:
            self._enter_library_object(name, thing)

    def _enter_value(self, value: Value) -> None:
        self.values.append(value)
        if earlier := operands(value):  # a backward pass would reach these too
            self._find("", earlier)
        if vars(value):
            self._unfollowed.append((vars(value), set(vars(value))))
        if id(type(value)) not in self._seen:
            self._find("", [type(value)])

    def _enter_container(self, name: str, thing: Any) -> None:
        if isinstance(thing, CONTAINERS):
            self.containers.append(Place(thing, WHOLE, name))
        if not isinstance(thing, tuple) or not is_ours(type(thing).__module__):  # as an op's rule
            self._find(name, thing)
        if isinstance(thing, (dict, set, frozenset)):
            self.keys.update(id(key) for key in thing if isinstance(key, Value))
        if isinstance(thing, dict):
            self._find(name, thing.values())
        if isinstance(thing, defaultdict):
            self._find(name, [thing.default_factory])
        if module_of(type(thing)) == USERS:
            self._enter_object(name, thing)

    def _enter_class(self, cls: type) -> None:
        if _is_followed(cls) and issubclass(cls, Enum):
            self._find(cls.__name__, cls)
        elif _is_followed(cls):
            self._find("", [base for base in cls.__bases__ if _is_followed(base)])
            self._unfollowed.append((cls, set(vars(cls)) - BOOKKEEPING))
            self.namespaces += [cls] if module_of(cls) == USERS else []

    def _enter_object(self, name: str, thing: Any) -> None:
        if isinstance(thing, Enum):
            self._find(name, [thing.value])
            self._enter_namespace(vars(thing))
            return self._unfollowed.append((type(thing), set(vars(type(thing))) - BOOKKEEPING))
        if hasattr(type(thing), "plain_function"):  # compiled
            self._enter_namespace(vars(thing))
            return self._find(name, [thing.plain_function])
        bases = [base for base in type(thing).__mro__[:-1] if not _is_followed(base)]
        if isinstance(thing, (Value, Iterator, *GENERATORS)) or any(map(_hides_state, bases)):
            self.opaque[id(thing)] = name
            return None
        self._find("", [type(thing)])
        if module_of(type(thing)) == USERS:
            self.variables.append(Place(thing, "__class__", name))
            if isinstance(thing, Module):
                self._find("", Module.parameters(thing))  # which finds them without naming them
        inherited = [item for base in type(thing).__mro__[:-1] for item in vars(base).items()]
        slots = {key for key, member in inherited if isinstance(member, MemberDescriptorType)}
        self._unfollowed.append((thing, slots))
        if type(thing).__dictoffset__:
            self._enter_namespace(vars(thing))
        return None

    def _enter_library_object(self, name: str, thing: Any) -> None:
        kind, package = type(thing), module_of(type(thing)).partition(".")[0]
        is_table = package == "pandas" and hasattr(kind, "iloc")
        if kind is np.ndarray or is_table or isinstance(thing, ObjectArray):
            self.containers.append(Place(thing, WHOLE, name))
            if (items := np.asarray(thing)).dtype == object:
                self._find(name, items.flat)
        elif isinstance(thing, (MappingProxyType, MappingView)) and not hasattr(thing, "__dict__"):
            self._find(name, gc.get_referents(thing))  # the dict behind a view
        elif package in ("numpy", "scipy") and hasattr(thing, "__name__") and callable(thing):
            self.opaque |= {id(thing): name} if is_impure(thing) else {}
        elif package == "types" and hasattr(thing, "__dict__"):
            self._enter_namespace(vars(thing))
        elif package in ("collections", "numpy", "scipy") and _is_just_its_attributes(thing):
            self._find(name, [vars(thing)])  # a UserDict, a polynomial, a sparse matrix
        elif kind is not object and package not in _MARKERS and kind.__name__ != "_tuplegetter":
            self.opaque[id(thing)] = name

    def _enter_namespace(self, attributes: dict[str, Any]) -> None:
        self.namespaces.append(attributes)
        self._unfollowed.append((attributes, set(attributes)))

    def _enter_function(self, function: FunctionType) -> None:
        code, module = original_code(function.__code__), module_of(function)
        if module != USERS and not is_ours(module):
            self._follows_every_name |= function in COPIERS
            wrapped = getattr(function, "__wrapped__", None)
            is_context = module == "contextlib" or not hasattr(function, "registry")
            return self._find(code.co_name, [wrapped, None if is_context else iter(())])
        self._find(code.co_name, [*(function.__defaults__ or ()), function.__kwdefaults__])
        names, global_names, imports = names_in(code)
        self._names |= names
        is_users = module == USERS or "random" in global_names  # as Dropout is
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self._add_variable(in_cell(cell, name), can_change=is_users, is_named=is_users)
        is_hooked = is_users and rewritten_code(code) is not None
        if not is_hooked:
            self._unhooked_names |= {*names, *code.co_freevars}
        if not is_users:
            return None
        self.functions.append(function)
        if not is_hooked and not (code.co_filename == "<string>" and _is_generated(code)):
            self.without_source.append(function)
        self._follows_every_name |= not names.isdisjoint(FINDS_ANY_ATTRIBUTE)
        self._unfollowed.append((vars(function), set(vars(function))))
        for key in "__code__", "__defaults__", "__kwdefaults__":
            self.variables.append(Place(function, key, code.co_name))
        for name in imports:
            self._find(name, [sys.modules.get(name)], is_named=True)
        for name in global_names:
            self._add_variable(Place(function.__globals__, name, name))
            if name not in function.__globals__:
                self._find(name, [vars(builtins).get(name)], is_named=True)
        return None

    def _follow_attributes(self) -> None:
        for holder, names in self._unfollowed:
            is_module, is_class = isinstance(holder, ModuleType), isinstance(holder, type)
            is_fixed = (is_module or is_class) and module_of(holder) != USERS
            wanted = names & self._names
            if is_class:  # Python calls these without their being named
                implied = names - TO_TEXT if self._names.isdisjoint(MAKES_TEXT) else names
                wanted |= {n for n in implied if n[:2] == "__" and callable(vars(holder)[n])}
            if self._follows_every_name and not is_fixed:
                wanted |= {n for n in names if n[:2] != "__"}
            names -= wanted
            for name in sorted(wanted):
                item = vars(holder)[name] if is_fixed else None
                if not is_fixed or (is_class and _is_users_function(item)):  # as Value.cube = ...
                    self._add_variable(Place(vars(holder) if is_module else holder, name, name))
                elif is_module and is_ours(holder.__name__):  # its own variables are its business
                    self._find(
                        name, [item] if isinstance(item, (type, ModuleType, FunctionType)) else []
                    )
                elif is_class or callable(item) or type(item) is ModuleType:
                    self._find(name, [item], is_named=True)

    def _add_variable(self, place: Place, can_change: bool = True, is_named: bool = True) -> None:
        if can_change:
            self.variables.append(place)
        self._find(place.name, [content := place.get()], is_named)
        if isinstance(content, type) and module_of(content) == USERS:  # the code may make one
            self._find(place.name, constructors_of(content))


def _line_of_def(code: CodeType) -> int:
    line = code.co_firstlineno
    while linecache.getline(code.co_filename, line).lstrip().startswith("@"):
        line += 1
    return line


def _is_followed(cls: type) -> bool:
    return (module := module_of(cls)) == USERS or is_ours(module)


def _is_plain_subclass(cls: Any) -> bool:
    """Of Value, and keeping its numbers where a Value does."""
    slots = vars(Value)
    return issubclass(cls, Value) and all(getattr(cls, x) is slots[x] for x in ("data", "grad"))


def _hides_state(base: type) -> bool:
    """Whether this base of a user's class may keep something outside the object's attributes."""
    is_plain = base.__module__ in ("abc", "collections.abc", "typing") or base in ATOMS
    is_plain |= base is Namespace or base in Namespace.__mro__
    return not (is_plain or issubclass(base, (*CONTAINERS, tuple)))


def _is_just_its_attributes(thing: Any) -> bool:
    return hasattr(thing, "__dict__") and not isinstance(thing, (np.ndarray, Iterator))


def _is_users_function(thing: object) -> bool:
    return isinstance(thing, FunctionType) and module_of(thing) == USERS


def _is_generated(code: CodeType) -> bool:
    """Whether `dataclass` or `namedtuple` wrote it, so that it changes only a new object."""
    names = "__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"
    return code.co_name in names or code.co_varnames[:1] == ("_cls",)
