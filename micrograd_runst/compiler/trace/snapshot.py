"""Record everything outside a function that it could read.

The search starts at the function's globals, closure and defaults. It enters containers, the
user's functions and classes, and those attributes whose names appear in any of that code.

What it records is a constant of the compiled code, and each call checks that it has not changed.
The exception is *state*: places whose numbers are read before each call and written after it.
"""

from __future__ import annotations

import builtins
import copy
import dataclasses
import gc
import linecache
import sys
from abc import ABCMeta
from argparse import Namespace
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property, partial
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, Protocol

import numpy as np

from ...core.contents import all_attributes
from ...core.folded import unfold
from ...core.libraries import OWN_PACKAGE, USERS, library_of
from ...core.names import models_in, walk
from ...core.nests import children, is_nest
from ...core.object_arrays import ObjectArray
from ...engine import Value, operands
from ...nn import Module, unaltered_weights
from .bytecode import lines_naming, names_in, needs_hooks, with_inner_code
from .draws import GENERATORS, SHARED_GENERATORS, state_of
from .errors import Refusal
from .frames import is_frame
from .hints import Hints
from .merging import is_number
from .places import ATOMS, MISSING, WHOLE, Contents, Place, in_cell
from .source import is_generated, rewritten


class Role(Enum):
    """How the sandbox copies a thing. One with no role is a library's, or never changes."""

    VALUE = auto()
    CONTAINER = auto()  # a list, dict, set or deque, or an array
    TUPLE = auto()  # or a frozenset
    FRAME = auto()
    FUNCTION = auto()
    WRAPPER = auto()  # such as a bound method or a property
    COMPILED = auto()
    CLASS = auto()
    OBJECT = auto()  # or a module
    CELL = auto()
    GLOBALS = auto()
    SHARED = auto()  # it is the user's, but never changes
    OPAQUE = auto()  # it may hold something that cannot be watched


CONTAINERS = (list, dict, set, deque, defaultdict, OrderedDict, Counter)
# What each kind of wrapper is made from.
WRAPPED: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    BuiltinFunctionType: ("__self__",),
    MethodWrapperType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
}
_PLAIN_BASES = (object, tuple, Namespace, *Namespace.__bases__, *CONTAINERS)
_OF_NAMED_TUPLES = ("__new__", "_fields", "_make", "_replace", "_asdict", "_field_defaults")
_METACLASSES = (type, ABCMeta, type(Protocol))

_CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__"})
# These name every attribute of an object, but seldom run once it exists.
_SELDOM_RUN = _CONSTRUCTORS | {"__getstate__", "__setstate__", "__repr__", "__str__"}
_NEVER_RUN = frozenset({"__del__", "__init_subclass__", "__annotate__", "__annotate_func__"})
_COPIERS = (copy.copy, copy.deepcopy, dataclasses.replace, dataclasses.asdict, dataclasses.astuple)
_OFTEN_PATCHED = ("random", "numpy.random")  # by tests, to fix the draws
_FINDS_ANY_ATTRIBUTE = frozenset(
    """getattr hasattr setattr delattr vars __dict__ attrgetter methodcaller format
    MATCH_CLASS""".split()
)
_ARITHMETIC = [f"__{x}__" for x in "add sub mul truediv pow neg radd rsub rmul rtruediv".split()]


class Snapshot(Contents):
    def __init__(self, roots: Iterable[object], hints: Hints | None = None) -> None:
        super().__init__()
        self._hints = hints = hints or Hints()
        self.values: list[Value] = []
        self.functions: list[FunctionType] = []  # the user's
        self.without_source: list[FunctionType] = []
        self.generators: list[Any] = list(SHARED_GENERATORS)
        self.state: dict[tuple[int, Any], Place] = {}  # the hinted places that can be reached
        self.logs: list[list[Any]] = []
        self.obstacle: tuple[str, str] | None = None  # a cause to refuse, and a name to point at
        self.has_value_keys = self.has_patches = self.uses_engine = self.uses_numpy = False

        self.roles: dict[int, Role] = {}
        self.names: dict[int, str] = {}  # what the user's code calls each thing
        self.things: dict[int, Any] = {}  # kept alive, so that no id is used again
        self.codes: dict[int, CodeType] = {}  # of each function
        self.constants: list[tuple[Place, Any]] = []  # variables that nobody can assign to
        self._streams: dict[int, Any] = {}

        self._places: set[object] = set()
        self._named = {"__call__", *hints.names}
        self._follows_every_name = False
        self._unfollowed: list[tuple[Any, set[str]]] = []  # attributes that no code has named yet
        self._models: list[Module] = []  # that have not been searched yet
        self._found: deque[tuple[str, object]] = deque()
        for root in roots:
            self._find(root.__name__ if type(root) is FunctionType else type(root).__name__, [root])
        self._unfollowed.append((Value, set(vars(Value)) - set(Value.__slots__)))
        while self._found:
            while self._found:
                self._enter(*self._found.popleft())
            self._follow_attributes()
            if not self._found:
                self._follow_weights()
        if self._follows_every_name or "label" in self._named:  # which may not be there yet
            self.namespaces += [(x, list(x)) for x in map(vars, [*self.values, *self.functions])]
        self.numbers = [x.data for x in self.values], [x.grad for x in self.values]

    def stream_of(self, generator: Any) -> Any:
        """The state of a random generator, as it was when somebody first asked."""
        if id(generator) not in self._streams:
            self._streams[id(generator)] = state_of(generator)
        return self._streams[id(generator)]

    def refusal(self, cause: str, name: str = "", kind: type[Refusal] = Refusal) -> Refusal:
        """One that points at the user's last mention of `name`, or else at their function."""
        refusal = kind(cause)
        for function in reversed(self.functions):
            code = self.codes[id(function)]
            lines = [line for part in with_inner_code(code) for line in lines_naming(name, part)]
            if lines or (function is self.functions[0] and not refusal.line):
                refusal.line = code.co_filename, max(lines, default=_line_of_def(code))
        return refusal

    def _find(self, name: str, things: Iterable[object]) -> None:
        known = self.things
        for thing in things:
            if type(thing) not in ATOMS and id(thing) not in known and thing is not MISSING:
                known[id(thing)] = thing
                self._found.append((name, thing))

    def _enter(self, name: str, thing: Any) -> None:
        role = self._enter_value(thing) if type(thing) is Value else self._role_of(name, thing)
        if role is not None:
            self.roles[id(thing)] = role
        if role is not Role.VALUE:
            self.names[id(thing)] = name

    def _role_of(self, name: str, thing: Any) -> Role | None:
        kind = type(thing)
        if (
            kind is list
            or kind is np.ndarray
            or kind in CONTAINERS
            or issubclass(kind, ObjectArray)
        ):
            return self._enter_container(name, thing)
        if kind is FunctionType:
            return self._enter_function(thing)
        if kind in GENERATORS:
            self.generators += [] if thing in self.generators else [thing]
        elif kind in WRAPPED:
            return self._enter_wrapper(name, thing)
        elif isinstance(thing, ModuleType):
            self.uses_numpy |= library_of(thing) == "numpy"
            self._unfollowed.append((thing, set(vars(thing))))
            if library_of(thing) == USERS:
                self.namespaces.append((vars(thing), list(vars(thing))))
                return Role.OBJECT
        elif isinstance(thing, type):
            return self._enter_class(thing)
        elif is_frame(thing) and library_of(kind) == "pandas":
            self.containers.append((place := Place(thing, WHOLE, name), place.get()))
            is_flat = np.asarray(thing).dtype != object or all(
                type(x) in ATOMS for x in np.asarray(thing).flat
            )
            return Role.FRAME if is_flat else Role.OPAQUE
        elif kind in (tuple, frozenset, Namespace, SimpleNamespace) or _is_followed(kind):
            return self._enter_object(name, thing)
        return None

    def _enter_value(self, value: Value) -> Role:
        self.values.append(value)
        self.uses_engine = True
        if value._a is not None or value._wide is not None:  # a backward pass would go on
            self._find("", [*operands(unfold(value)), getattr(value._wide, "step", None)])
            self.variables.append((Place(value, "_rule"), value._rule))  # it may be made a leaf
        if type(value.data) is Fraction:
            self.obstacle = "a Value holds a Fraction, which has to stay exact. Use floats", ""
        if attributes := vars(value):
            self._unfollowed.append((attributes, set(attributes)))
        return Role.VALUE

    def _enter_container(self, name: str, thing: Any) -> Role:
        place = Place(thing, WHOLE, name)
        if id(thing) in self._hints.logs:
            self.logs.append(thing)
            return Role.CONTAINER
        self.containers.append((place, content := place.get()))
        if isinstance(thing, np.ndarray):
            self.uses_numpy = True
            self._is_state(place)
            self._find(name, content.flat if content.dtype == object else ())
            return Role.CONTAINER if content.dtype.kind in "fiubcOU" else Role.OPAQUE
        items = content.values() if isinstance(content, dict) else content
        if self._hints.state and isinstance(content, (list, dict)):
            pairs = content.items() if isinstance(content, dict) else enumerate(content)
            items = [x for key, x in pairs if not self._is_state(Place(thing, key, name))]
        self._find(name, items)
        if isinstance(content, (dict, set)):
            self._find(name, content)
            self.has_value_keys |= any(isinstance(key, Value) for key in content)
        if isinstance(thing, defaultdict):
            self._find(name, [thing.default_factory])
        return Role.CONTAINER

    def _enter_wrapper(self, name: str, thing: Any) -> Role | None:
        parts = [getattr(thing, link) for link in WRAPPED[type(thing)]]
        if type(thing) is BuiltinFunctionType and isinstance(parts[0], (ModuleType, type(None))):
            return None  # a plain function, like math.sin
        self._find(name, parts)
        return Role.WRAPPER

    def _enter_class(self, cls: type) -> Role | None:
        library = library_of(cls)
        if library == OWN_PACKAGE and cls is not Value:
            self._unfollowed.append((cls, set(vars(cls))))
            self._find("", cls.__bases__)
            if type(constructor := vars(cls).get("__init__")) is FunctionType:
                # Our own code may read any attribute that the constructor sets.
                self._named |= names_in(constructor.__code__)[0]
        self.uses_engine |= library == OWN_PACKAGE
        if library != USERS:
            return None
        has_code = any(map(is_users_code, vars(cls).values()))
        if issubclass(cls, Enum):
            is_plain = not has_code and all(map(_is_plain_member, cls))
            return Role.SHARED if is_plain else Role.OPAQUE
        if is_plain_named_tuple(cls):
            return Role.SHARED
        if not _can_be_copied(cls):
            return Role.OPAQUE
        self._find("", cls.__bases__)
        self._unfollowed.append((cls, set(vars(cls)) - _NEVER_RUN))
        self.namespaces.append((cls, list(vars(cls))))
        return Role.CLASS

    def _enter_object(self, name: str, thing: Any) -> Role | None:
        kind = type(thing)
        if hasattr(kind, "plain_function"):
            self._find(name, [thing.plain_function])
            self._enter_namespace(vars(thing))
            return Role.COMPILED
        self._find(kind.__name__, [kind])
        if isinstance(thing, Enum):
            return self._enter_class(kind)
        if isinstance(thing, Value):
            return self._enter_value(thing) if _keeps_numbers_in_slots(kind) else Role.OPAQUE
        if isinstance(thing, Iterator) or (library_of(kind) == USERS and not _can_be_copied(kind)):
            return Role.OPAQUE
        if library_of(kind) == USERS:
            self.variables.append((Place(thing, "__class__", name), kind))
        if kind.__dictoffset__:
            self.variables.append((Place(thing, "__dict__", name), vars(thing)))
            self._enter_namespace(vars(thing), _defaults_of(kind))
        if isinstance(thing, Module):
            self._models.append(thing)
        elif kind in (Namespace, SimpleNamespace):  # whose == reads every attribute
            self._named.update(vars(thing))
        inherited = [item for base in kind.__mro__[:-1] for item in vars(base).items()]
        slots = {key for key, member in inherited if type(member) is MemberDescriptorType}
        self._unfollowed.append((thing, slots - {"__dict__", "__weakref__"}))
        if isinstance(thing, (tuple, frozenset)):
            self._find(name, thing)
            return Role.TUPLE
        return self._enter_container(name, thing) if isinstance(thing, CONTAINERS) else Role.OBJECT

    def _enter_namespace(self, attributes: dict[str, Any], absent: Iterable[str] = ()) -> None:
        self.namespaces.append((attributes, list(attributes)))
        self._unfollowed.append((attributes, {*attributes, *absent}))

    def _enter_function(self, function: FunctionType) -> Role | None:
        code, library = function.__code__, library_of(function)
        self._follows_every_name |= function in _COPIERS
        if library not in (USERS, OWN_PACKAGE):
            return None
        names, global_names, imports = names_in(code)
        self._named |= names
        self.codes[id(function)] = code
        cells = [in_cell(*pair) for pair in zip(function.__closure__ or (), code.co_freevars)]
        if library == OWN_PACKAGE:  # it needs a copy only if it holds things of the user's
            self.uses_engine = True
            if not cells or any(x is function for x in _globals_of_module(function).values()):
                return None
            for place in cells:
                self.roles[id(place.holder)] = Role.CELL
                self.constants.append((place, content := place.get()))
                self._find(place.name, [content])
            return Role.FUNCTION

        self.functions.append(function)
        if not is_generated(function) and rewritten(code) is None:
            self.without_source.append(function)
            if construct := needs_hooks(code):
                self.obstacle = f"it uses {construct}, which compiles only from source", ""
        self._follows_every_name |= not names.isdisjoint(_FINDS_ANY_ATTRIBUTE)
        self._unfollowed.append((vars(function), set(vars(function))))
        self.variables.append((Place(function, "__code__", code.co_name), code))
        for key in "__defaults__", "__kwdefaults__":
            self._add_variable(Place(function, key, code.co_name))
        for place in cells:
            self.roles[id(place.holder)] = Role.CELL
            self._add_variable(place)
        self._find("", map(sys.modules.get, imports))
        self.roles[id(function.__globals__)] = Role.GLOBALS
        for name in global_names:
            self._add_variable(Place(function.__globals__, name, name))
            if name not in function.__globals__:
                self._find(name, [vars(builtins).get(name)])
        return Role.FUNCTION

    def _follow_attributes(self) -> None:
        for holder, names in self._unfollowed:
            is_class, is_module = isinstance(holder, type), isinstance(holder, ModuleType)
            library = library_of(holder) if is_class or is_module else USERS
            wanted = names & self._named
            if is_class and library == USERS:  # Python calls these without their being named
                wanted |= {x for x in names - _SELDOM_RUN if _is_special_method(holder, x)}
            elif holder is Value:
                wanted |= names.intersection(_ARITHMETIC if self.uses_engine else ())
            elif is_class:
                wanted |= {x for x in names - _SELDOM_RUN if _is_special_method(holder, x)}
            if self._follows_every_name and library == USERS:
                wanted |= {name for name in names if not name.startswith("__")}
            names -= wanted
            for name in sorted(wanted):
                if library == USERS and not (is_class and is_machinery(holder, name)):
                    self._add_variable(Place(vars(holder) if is_module else holder, name, name))
                elif library == USERS:
                    continue
                elif is_class:
                    self._follow_own_method(holder, name)
                elif holder.__name__ in _OFTEN_PATCHED:
                    self.variables.append((Place(vars(holder), name, name), vars(holder)[name]))
                elif isinstance(item := vars(holder)[name], (type, ModuleType, FunctionType)):
                    is_followed = library == OWN_PACKAGE or item in (*_COPIERS, np.random)
                    self._find(name, [item] if is_followed else [])

    def _follow_own_method(self, cls: type, name: str) -> None:
        """Users may add methods to our classes, or replace them: `Value.cube = ...`."""
        (attributes,) = gc.get_referents(vars(cls))  # the dict itself, which is quicker to check
        self.variables.append((Place(attributes, name, name), method := attributes[name]))
        if is_users_code(method) and not is_machinery(cls, name):
            self.has_patches = True
            if cls is not Value or name.startswith("_") or name == "backward":
                cause = f"`{cls.__name__}.{name}` has been replaced. Write a function or a subclass"
                self.obstacle = cause, name
        is_followed = is_users_code(method) if cls is Value else _is_code(method)
        self._find(name, [method] if is_followed else [])

    def _follow_weights(self) -> None:
        """`parameters()` and `eval()` search a model without naming its attributes.

        So name each that holds a weight or a Module, and each that is empty and may get one later.
        """
        models, self._models, searched = self._models, [], set[int]()
        for model in models:
            if id(model) in searched or unaltered_weights(model) is not None:
                continue
            weights, parts = set(Module.parameters(model)), dict[int, Any]()
            deque(walk(model, seen=parts, ask=unaltered_weights), maxlen=0)
            searched.update(parts)
            for part in parts.values():
                attributes = all_attributes(part).items()
                self._named.update(name for name, x in attributes if _is_searched(x, weights))
        self._follow_attributes()

    def _is_state(self, place: Place) -> bool:
        if place.identity not in self._hints.state:
            return False
        if place.key is WHOLE or self._hints.is_for_a_model or is_numbers(place.get()):
            self.state[place.identity] = place
        return place.identity in self.state

    def _add_variable(self, place: Place) -> None:
        if place.identity in self._places or self._is_state(place):
            return
        self._places.add(place.identity)
        self.variables.append((place, content := place.get()))
        self._find(place.name, [content])
        if isinstance(content, type) and not issubclass(content, Enum):  # the code may make one
            for base in content.__mro__[:-1]:
                for name in _CONSTRUCTORS.intersection(vars(base)):
                    if library_of(base) == USERS and not is_machinery(base, name):
                        self._add_variable(Place(base, name, name))


def is_numbers(content: Any) -> bool:
    """Whether it is a number, or a nest that holds nothing else."""
    if isinstance(content, np.ndarray) and content.dtype != object:
        return type(content) is np.ndarray and content.dtype.kind in "fiub"
    if not is_nest(content):
        return is_number(content)
    if isinstance(content, tuple) and not (
        type(content) is tuple or is_plain_named_tuple(type(content))
    ):
        return False
    has_plain_keys = not isinstance(content, dict) or ATOMS.issuperset(map(type, content))
    return has_plain_keys and all(map(is_numbers, children(content)))


def _is_searched(content: Any, weights: set[Value]) -> bool:
    if content is None or (type(content) in (list, dict) and not content):
        return True
    found = walk(content, ask=unaltered_weights)
    return any(not weights.isdisjoint(x.values) for x in found) or bool(models_in(content))


def _defaults_of(cls: type) -> list[str]:
    """The attributes that the user's class supplies, until an object gets one of its own."""
    items = (x for base in cls.__mro__ if library_of(base) == USERS for x in vars(base).items())
    return [name for name, item in items if name[:2] != "__" and not hasattr(item, "__get__")]


def _line_of_def(code: CodeType) -> int:
    line = code.co_firstlineno
    while linecache.getline(code.co_filename, line).lstrip().startswith("@"):
        line += 1
    return line


def _globals_of_module(function: FunctionType) -> dict[str, Any]:
    is_own = str(function.__module__).partition(".")[0] == OWN_PACKAGE
    return vars(sys.modules[function.__module__]) if is_own else {}


def _is_followed(cls: type) -> bool:
    return library_of(cls) in (USERS, OWN_PACKAGE)


def _is_code(thing: object) -> bool:
    return type(thing) is FunctionType or type(thing) in WRAPPED or is_users_code(thing)


def is_users_code(thing: Any) -> bool:
    if type(thing) in WRAPPED:
        return any(is_users_code(getattr(thing, link)) for link in WRAPPED[type(thing)])
    is_function = type(thing) is FunctionType and library_of(thing) == USERS
    return is_function or hasattr(type(thing), "plain_function")


def _is_special_method(cls: type, name: str) -> bool:
    return name.startswith("__") and _is_code(vars(cls)[name])


def is_machinery(cls: type, name: str) -> bool:
    """Whether Python, `dataclass` or `namedtuple` put this attribute into the user's class."""
    item = vars(cls)[name]
    if type(item) is MemberDescriptorType or name in getattr(cls, "_fields", ()):
        return True
    is_from_namedtuple = (
        issubclass(cls, tuple) and name in _OF_NAMED_TUPLES and "_make" in vars(cls)
    )
    return is_from_namedtuple or (name.startswith("__") and not is_users_code(item))


def is_plain_named_tuple(cls: type) -> bool:
    """Whether the user has added nothing to what `namedtuple` made."""
    is_named_tuple = cls.__bases__ == (tuple,) and "_make" in vars(cls)
    return is_named_tuple and all(is_machinery(cls, name) for name in vars(cls))


def _is_plain_member(member: Any) -> bool:
    """Whether this member of an Enum is no more than its name and a constant."""
    parts = member.value if type(member.value) is tuple else [member.value]
    return ATOMS.issuperset(map(type, parts)) and all(name[0] == "_" for name in vars(member))


def _keeps_numbers_in_slots(cls: Any) -> bool:
    """Whether this subclass of Value keeps its numbers, and nothing else, where a Value does."""
    inherits = all(getattr(cls, name) is vars(Value)[name] for name in ("data", "grad"))
    return inherits and cls.__basicsize__ == Value.__basicsize__ and _can_be_copied(cls)


def _can_be_copied(cls: type) -> bool:
    """Whether the objects of this class of the user's keep all that they have in plain sight."""
    for base in cls.__mro__:
        if library_of(base) == USERS:
            if any(type(x) is WrapperDescriptorType for x in vars(base).values()):
                return False  # it is written in C
        elif not (
            base in _PLAIN_BASES
            or issubclass(base, BaseException)
            or library_of(base) == OWN_PACKAGE
            or base.__module__ in ("abc", "collections.abc", "typing")
        ):
            return False
    return type(cls) in _METACLASSES
