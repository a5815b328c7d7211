"""A private copy of all that a snapshot has recorded, for a function to run in.

Each list, object, class and function gets a copy, whose globals and closure lead only to other
copies. So whatever the function does, the user's own objects stay as they are.
"""

from __future__ import annotations

import builtins
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from copy import copy, deepcopy
from functools import cached_property, partial
from operator import is_
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NoReturn, TypeVar

import numpy as np

from ...core.libraries import USERS, library_of
from ...core.object_arrays import ObjectArray
from ...engine import Value
from . import boundary
from .arguments import blank_leaf
from .draws import GENERATORS, Generator, rewind
from .frames import Frame
from .places import ATOMS, MISSING, Change, Contents, Place, same
from .recording import Recording, current
from .snapshot import WRAPPED, Role, Snapshot, is_machinery, is_users_code
from .source import is_generated, rewritten

T = TypeVar("T")

in_use: ContextVar[Sandbox | None] = ContextVar("in_use", default=None)

_ONLY_WATCHED = ("__code__", "__class__", "__dict__")  # a copy is made with its own
_NOT_COPIED = {"__dict__", "__weakref__", "__slots__", "__del__", "__init_subclass__", "_abc_impl"}


def _fill_cache(function: Callable[[Any], Any], instance: Any) -> Any:
    current().change_for_good(instance)
    return function(instance)


def as_seen(thing: T) -> T:
    """The copy of `thing` if the caller is running in a sandbox, and otherwise `thing` itself."""
    sandbox = in_use.get()
    is_known = sandbox is not None and id(thing) in sandbox.snapshot.things
    return sandbox.copy_of(thing) if sandbox and is_known else thing


def original(thing: T) -> T:
    """The opposite of `as_seen`."""
    sandbox = in_use.get()
    return thing if sandbox is None else sandbox.original_of(thing, thing)


class Sandbox:
    """With a `graph` it is for tracing: functions are rewritten, and libraries are restricted.

    Without one, the code runs just as it is. `stand_ins` replace the objects with those ids.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        graph: Recording | None = None,
        stand_ins: dict[int, Any] | None = None,
        streams: dict[int, Any] | None = None,
    ) -> None:
        self.snapshot, self._graph, self._streams = snapshot, graph, streams or {}
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        for identity, stand_in in (stand_ins or {}).items():
            self._pair(snapshot.things[identity], stand_in)
        self._contents = Contents()
        self.values = [self._value(x) for x in snapshot.values]
        # First come the holders, empty, so that they can refer to each other in circles.
        for identity, role in snapshot.roles.items():
            if role is Role.OBJECT:
                self.copy_of(snapshot.things[identity])
        for identity, role in snapshot.roles.items():
            if role is not Role.VALUE and role is not Role.OPAQUE and identity in snapshot.things:
                self.copy_of(snapshot.things[identity])
        self._fill(stand_ins or {})

    def copy_of(self, thing: Any, name: str = "") -> Any:
        if type(thing) in ATOMS or thing is MISSING:
            return thing
        if id(thing) not in self._copies:
            self._pair(thing, self._new(thing, name or self.snapshot.names.get(id(thing), "")))
        return self._copies[id(thing)]

    def original_of(self, thing: Any, default: Any = None) -> Any:
        """The user's object that `thing` is the copy of."""
        return self._originals.get(id(thing), default)

    def place_for(self, place: Place) -> Place:
        return place._replace(holder=self.copy_of(place.holder))

    def changes(self) -> Iterator[Change]:
        """What has changed in here, apart from state and Values' numbers, at the user's places."""
        state = self.snapshot.state
        for place, before, now in self._contents.changes():
            place = place._replace(holder=self._originals[id(place.holder)])
            if place.identity not in state and not same(before, now):
                yield Change(place, before, now)
        for original, value, size in zip(self.snapshot.values, self.values, self._sizes):
            for name in list(vars(value))[size:] if len(vars(value)) > size else ():
                if (place := Place(vars(original), name, name)).identity not in state:
                    yield Change(place, MISSING, vars(value)[name])

    def _pair(self, original: Any, new: Any) -> Any:
        self._copies[id(original)], self._originals[id(new)] = new, original
        return new

    def _fill(self, stand_ins: dict[int, Any]) -> None:
        snapshot, contents, copy_of = self.snapshot, self._contents, self.copy_of
        self._keep_order()
        for place, content in *snapshot.variables, *snapshot.constants:
            is_made = place.key in _ONLY_WATCHED or (
                place.key == "_rule" and type(place.holder) is not dict
            )
            if not is_made and self.has_copy(place.holder):
                contents.variables.append((place := self.place_for(place), new := copy_of(content)))
                place.set(new)
        # Dicts and sets come last, because the hash of a key may depend on what is in it.
        for place, content in sorted(snapshot.containers, key=lambda x: type(x[1]) is not list):
            if (
                snapshot.roles[id(place.holder)] is Role.CONTAINER
                and id(place.holder) not in stand_ins
            ):
                if not isinstance(content, np.ndarray) or content.dtype == object:
                    self.place_for(place).set(self._items(place.holder, content))
                contents.containers.append((place := self.place_for(place), place.get()))
        for value, original, data, grad in zip(self.values, snapshot.values, *snapshot.numbers):
            value.data, value.grad = data, grad
            if original._a is not None or original._wide is not None:
                self._link(value, original)
        for holder, _ in snapshot.namespaces:
            if self.has_copy(holder):
                attributes = self.copy_of(holder)
                names = vars(attributes) if isinstance(attributes, type) else attributes
                contents.namespaces.append((attributes, list(names)))
        self._sizes = [len(vars(value)) for value in self.values]

    def _keep_order(self) -> None:
        """Reserve each attribute's place, since `parameters()` and `vars` show their order."""
        snapshot = self.snapshot
        found = {place.identity for place, _ in snapshot.variables}.union(snapshot.state)
        for holder, names in snapshot.namespaces:
            if type(holder) is dict and self.has_copy(holder):
                for name in names:
                    if (id(holder), name) in found:
                        self.copy_of(holder).setdefault(name)

    def has_copy(self, holder: Any) -> bool:
        role = self.snapshot.roles.get(id(holder))
        return (
            id(holder) in self._copies if role is None else role not in (Role.OPAQUE, Role.SHARED)
        )

    def _items(self, holder: Any, content: Any) -> Any:
        copy_of, state = self.copy_of, self.snapshot.state
        if isinstance(content, np.ndarray):
            return np.frompyfunc(copy_of, 1, 1)(content.view(np.ndarray))
        if isinstance(content, dict):
            items = content.items()
            return {copy_of(k): x if (id(holder), k) in state else copy_of(x) for k, x in items}
        if state:
            return [x if (id(holder), i) in state else copy_of(x) for i, x in enumerate(content)]
        return list(map(copy_of, content))

    def _new(self, thing: Any, name: str) -> Any:
        kind = type(thing)
        match self.snapshot.roles.get(id(thing)):
            case Role.CONTAINER if isinstance(thing, np.ndarray):
                return self._array(thing)
            case Role.CONTAINER if isinstance(thing, deque):
                deque.__init__(new := self._blank(thing, deque), maxlen=thing.maxlen)
                return new
            case Role.CONTAINER | Role.OBJECT:
                new = self._blank(thing, next(x for x in kind.__mro__ if library_of(x) != USERS))
                if isinstance(thing, defaultdict):
                    new.default_factory = self.copy_of(thing.default_factory)
                return new
            case Role.TUPLE:
                items, new_kind = list(map(self.copy_of, thing)), self.copy_of(kind)
                if new_kind is kind and all(map(is_, items, thing)):
                    return thing
                return self._blank(thing, tuple if isinstance(thing, tuple) else frozenset, items)
            case Role.FRAME:
                content = next(x for at, x in self.snapshot.containers if at.holder is thing)
                return Frame.of(content) if self._graph is not None else content.copy()
            case Role.FUNCTION:
                return self._function(thing)
            case Role.WRAPPER:
                return self._wrapper(thing)
            case Role.COMPILED:
                new = thing.wrapping(self.copy_of(thing.plain_function))
                self._pair(vars(thing), vars(new))
                return new
            case Role.CLASS:
                return self._class(thing)
            case Role.CELL:
                return CellType()
            case Role.GLOBALS:
                return self._prepared({}, thing)
            case Role.SHARED:
                return thing
            case Role.OPAQUE if self._graph is not None:
                return boundary.opaque(name)
        return self._from_a_library(thing, name)

    def _from_a_library(self, thing: Any, name: str) -> Any:
        if type(thing) in GENERATORS:
            rewind(
                new := deepcopy(thing),
                self._streams.get(id(thing)) or self.snapshot.stream_of(thing),
            )
            return new if self._graph is None else Generator(self._graph, thing, new)
        if (
            type(owner := getattr(thing, "__self__", None) if callable(thing) else None)
            in GENERATORS
        ):
            return getattr(self.copy_of(owner), thing.__name__)  # as `random.random` is
        if isinstance(thing, ModuleType) and library_of(thing) != USERS:
            return _Library(thing, self)
        return thing if self._graph is None else boundary.admitted(thing, name)

    def _value(self, original: Value) -> Value:
        kind = type(original)
        new = self._pair(original, blank_leaf(0.0, kind if kind is Value else self.copy_of(kind)))
        new._rule = original._rule
        if attributes := vars(original):
            self._pair(attributes, vars(new))
            vars(new).update({key: x for key, x in attributes.items() if type(x) in ATOMS})
        return new

    def _link(self, new: Value, original: Value) -> None:
        if original._a is not None:
            new._a, new._slope_a = self.copy_of(original._a), original._slope_a
            new._b, new._slope_b = self.copy_of(original._b), original._slope_b
            return
        new._wide = wide = copy(original._wide)
        wide.operands = tuple(map(self.copy_of, wide.operands))
        if hasattr(wide, "step"):
            wide.step = self.copy_of(wide.step)

    def _array(self, array: np.ndarray) -> np.ndarray:
        content = self._arrays[id(array)].copy(order="K")
        if content.dtype != object:
            content.flags.writeable = array.flags.writeable
        holds_values = content.dtype == object and any(isinstance(x, Value) for x in content.flat)
        return content.view(ObjectArray) if holds_values and self._graph is not None else content

    @cached_property
    def _arrays(self) -> dict[int, np.ndarray]:
        return {id(place.holder): content for place, content in self.snapshot.containers}

    def _blank(self, thing: Any, base: Any, *items: Any) -> Any:
        kind = type(thing)
        new = base.__new__(self.copy_of(kind) if library_of(kind) == USERS else kind, *items)
        if isinstance(thing, ModuleType):
            ModuleType.__init__(new, thing.__name__)
        if kind.__dictoffset__:
            self._pair(vars(thing), vars(new))
        if isinstance(thing, ModuleType):
            self._prepared(vars(new), vars(thing))
        return new

    def _prepared(self, scope: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
        """Globals, with what Python needs to run code in them."""
        scope |= {key: original.get(key) for key in ("__name__", "__file__", "__package__")}
        scope["__builtins__"] = self._builtins
        return scope

    @cached_property
    def _builtins(self) -> dict[str, Any]:
        def import_(*args: Any, **kwargs: Any) -> Any:
            if self._graph is not None:
                boundary.check_imported(*args, **kwargs)
            return self.copy_of(builtins.__import__(*args, **kwargs), args[0])

        return (vars(builtins) if self._graph is None else boundary.BUILTINS) | {
            "__import__": import_
        }

    def _function(self, function: FunctionType) -> FunctionType:
        code, scope = self.snapshot.codes[id(function)], function.__globals__
        if library_of(function) == USERS:
            scope = self.copy_of(scope)
            if self._graph is not None and not is_generated(function):
                code = rewritten(code) or code
        cells = tuple(map(self.copy_of, function.__closure__ or ()))
        new = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
        self._pair(vars(function), vars(new))
        return new

    def _wrapper(self, wrapper: Any) -> Any:
        kind, parts = type(wrapper), [getattr(wrapper, link) for link in WRAPPED[type(wrapper)]]
        if kind is partial:  # its keywords are a dict, which is filled later
            function, args, keywords = map(self.copy_of, parts)
            (new := partial(function)).__setstate__((function, args, keywords, None))  # type: ignore[attr-defined]
            return new
        if kind is MethodType and type(wrapper.__self__) not in GENERATORS:
            return MethodType(*map(self.copy_of, parts))
        if hasattr(wrapper, "__self__"):
            owner = self.copy_of(wrapper.__self__)
            return getattr(owner, wrapper.__name__)
        if kind in (property, staticmethod, classmethod):
            return kind(*map(self.copy_of, parts))
        new, function = copy(wrapper), self.copy_of(wrapper.func)  # a cached property
        new.func = function if self._graph is None else partial(_fill_cache, function)
        return new

    def _class(self, cls: type) -> type:
        bases = tuple(self.copy_of(x) if library_of(x) == USERS else x for x in cls.__bases__)
        needed = "__slots__", "__module__", "__qualname__", "__orig_bases__"
        new = type(cls)(cls.__name__, bases, {k: vars(cls)[k] for k in needed if k in vars(cls)})
        for name, item in vars(cls).items():
            if name in _NOT_COPIED or type(item) is MemberDescriptorType:
                continue
            if is_machinery(cls, name):
                type.__setattr__(new, name, item)
            elif is_users_code(item):  # if the search has found it, the real copy comes later
                type.__setattr__(new, name, _unfound(name) if self._graph is not None else item)
        return new


def _unfound(name: str) -> Callable[..., NoReturn]:
    """For a method that no code names, but that runs all the same, as in `type(self)(...)`."""
    return lambda *_, **__: current().retry(current().hints.names, name)


class _Library(ModuleType):
    """A library's module, as the code in a sandbox sees it."""

    def __init__(self, module: ModuleType, sandbox: Sandbox) -> None:
        super().__init__(module.__name__)
        self._module, self._sandbox = module, sandbox

    def __getattr__(self, name: str) -> Any:
        thing = getattr(self._module, name)
        if type(thing) in ATOMS and self._sandbox._graph is not None:
            found = boundary.constant(self._module, name)
        else:
            found = self._sandbox.copy_of(thing, name)
        setattr(self, name, found)
        return found
