"""`jit`: a function that compiles itself for the calls that it meets, or else runs plainly."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial, update_wrapper
from types import FunctionType, MethodType
from typing import Any

from ..core.modes import inside_derivative, recording
from ..core.variables import some_stand_for_floats
from .cache import LRUCache
from .graph import TraceError
from .program import float_type
from .runtime.caller import MISSED
from .runtime.compiling import compiling
from .runtime.dispatch import Dispatcher
from .runtime.lengths import Lengths
from .runtime.sites import note_site
from .runtime.variant import OverlapError, Variant, finish_call
from .trace.arguments import Flattened
from .trace.errors import Postponed, Raises, Refusal
from .trace.hints import Hints
from .trace.sandbox import in_use
from .trace.tracing import Job, Trace

MOST_BOUND = 64  # objects that a method is bound to


def jit(
    f: Callable[..., Any] | None = None, *, strict: bool = False, dtype: str = "float64"
) -> Any:
    """Compile `f`. A call then gives what `f` gives, only sooner. It is also a decorator.

    Where `f` cannot be compiled it runs plainly, with one warning. If `strict`, that is a
    TraceError.
    """
    if f is None:
        return partial(jit, strict=strict, dtype=dtype)
    if hasattr(f, "with_options"):  # vmap's result, which is compiled already
        return f.with_options(strict=strict, dtype=dtype)
    compiled = Compiled(f, (), dtype, strict)
    if not strict:
        note_site(sys._getframe(1), f, compiled.dispatcher)
    return compiled


class Compiled:
    """Call it like the function that it was made from."""

    # Its `__dict__` is for the user's attributes, which are watched like any others.
    __slots__ = (
        "__dict__", "__weakref__", "_bound", "_lengths", "_short_cut", "dispatcher", "dtype",
        "function", "row_dispatcher", "strict",
    )  # fmt: skip

    def __init__(self, f: Callable[..., Any], _: object, dtype: str, strict: bool = False) -> None:
        """Pickles pass these four arguments. The second has no meaning."""
        if not callable(f):
            raise TypeError(
                f"jit needs a function, not a {type(f).__name__}: jit(f), not jit(f(x))."
            )
        update_wrapper(self, f, updated=["__dict__"] if type(f) is FunctionType else [])
        self.function, self.dtype, self.strict = f, float_type(dtype), strict
        name = getattr(f, "__name__", type(f).__name__)
        self.dispatcher = Dispatcher(name, strict)
        # This one is for vmap. It is quiet, because vmap can fall back on the other.
        self.row_dispatcher = Dispatcher(name, strict, is_quiet=True)
        self._lengths = Lengths(self.dispatcher)
        self._bound: LRUCache[Compiled] = LRUCache(MOST_BOUND)
        self._short_cut: Callable[[tuple[Any, ...]], Any] | None = None  # that of the last call
        _support_autoreload()

    @property
    def plain_function(self) -> Callable[..., Any]:
        return self.function

    def wrapping(self, f: Callable[..., Any]) -> Compiled:
        return Compiled(f, (), self.dtype.name, self.strict)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        budget = self.dispatcher.budget
        if self._short_cut and not kwargs and (result := self._short_cut(args)) is not MISSED:
            budget.hits += 1
            return result
        if budget.rest:  # as little as can be comes between the caller and the function
            budget.rest -= 1
            return self.function(*args, **kwargs)
        if in_use.get() is not None:  # it is part of another function that is being compiled
            return self.function(*args, **kwargs)
        if (result := self._run_compiled(_Request(self, args, kwargs))) is not MISSED:
            return result
        doubt, self.dispatcher.doubt = self.dispatcher.doubt, None
        result = self.function(*args, **kwargs)
        if doubt:
            self.dispatcher.report(doubt)
        return result

    def _run_compiled(self, request: _Request) -> Any:
        dispatcher, before = self.dispatcher, self.dispatcher.latest
        if request.arguments.is_exact:
            return MISSED
        try:
            if (result := dispatcher.find(request)) is MISSED:
                if self._lengths.note_miss(request.given):
                    request.refresh()
                    result = dispatcher.find(request)
                result = dispatcher.compile_and_run(request) if result is MISSED else result
            elif request.arguments.tapes:
                self._lengths.note_hit(request.given, request.key)
        except OverlapError:
            return self._run_compiled(request.by_identity())
        if (variant := dispatcher.latest) is not before:
            # The short cut takes each array for its numbers, and never as the object that it is.
            is_usual = request.hints is dispatcher.hints and not request.objects
            can_cut = variant and is_usual and not request.keywords
            self._short_cut = variant.short_cut(request.given) if can_cut else None
        return result

    def loops(self, *args: Any, **kwargs: Any) -> str:
        """The loops that the compiler finds for these arguments, as text. Nothing is run."""
        request = _Request(self, args, kwargs)
        try:
            variant, _ = compiling(partial(self.dispatcher.build, request, request.job()))
        except (Raises, Postponed) as refusal:
            raise TraceError("This call would run plainly. Try another.") from refusal.__cause__
        except Refusal as refusal:
            raise refusal.as_error(self.dispatcher.name) from None
        assert isinstance(variant, Variant)
        return variant.program.listing()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        # The bound function keeps the instance alive, and so its id.
        return self._bound.get(id(instance)) or self._bound.put(id(instance), self._for(instance))

    def _for(self, instance: object) -> Compiled:
        """Each instance needs programs of its own, and one budget pays for them all."""
        bound = self.wrapping(MethodType(self.function, instance))
        if not self.strict:
            bound.dispatcher.budget = self.dispatcher.budget
        return bound

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # a decorated function
            return name
        # The native code stays behind.
        return Compiled, (self.function, (), self.dtype.name, self.strict)


class _Request:
    """One call, as the dispatcher sees it."""

    __slots__ = ("arguments", "compiled", "given", "hints", "key", "keywords", "objects")
    key: Hashable

    def __init__(self, compiled: Compiled, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.compiled = compiled
        self.given, self.keywords = (*args, *kwargs.values()), tuple(kwargs)
        self.hints: Hints = compiled.dispatcher.hints
        self.refresh()

    def refresh(self) -> None:
        self.arguments = flat = Flattened(self.given, self.hints)
        self.objects = flat.objects
        modes = recording.get(), inside_derivative.get(), some_stand_for_floats()
        self.key = flat.structure, self.keywords, modes

    def by_identity(self) -> _Request:
        """The same call, with each argument taken as the very object that it is."""
        self.hints = replace(self.hints, by_identity=set(range(len(self.given))))
        self.refresh()
        return self

    def job(self) -> Job:
        is_single = self.compiled.dtype.itemsize == 4
        return Job(self.compiled.function, self.given, self.keywords, self.hints, is_single)

    def finish(self, trace: Trace) -> Any:
        return finish_call(self.compiled.dtype, self.compiled.dispatcher.name.strip("`"), trace)


def _support_autoreload() -> None:
    """IPython gives an imported function its new code after an edit, but knows only plain ones."""
    autoreload = sys.modules.get("IPython.extensions.autoreload")
    if autoreload and not any(test is _are_compiled for test, _ in autoreload.UPDATE_RULES):
        rule = _are_compiled, lambda old, new: autoreload.update_generic(old.function, new.function)
        autoreload.UPDATE_RULES.append(rule)


def _are_compiled(old: object, new: object) -> bool:
    return isinstance(old, Compiled) and isinstance(new, Compiled)
