"""`jit`: a function that compiles itself for the calls that it meets, or else runs plainly."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from math import isfinite
from numbers import Real
from types import MethodType
from typing import Any

from ..core.modes import inside_derivative, recording
from ..engine import Value
from . import graph
from .graph import TraceError
from .program import float_type
from .runtime.budget import Budget
from .runtime.caller import MISSED
from .runtime.recent import keep
from .runtime.variant import Variant, outcome_of
from .trace.places import WHOLE
from .trace.reach import Reach
from .trace.recording import Refusal, being_traced
from .trace.rehearsal import RaisesError, WarmingUpError
from .trace.running import Job, compiling, values_lock
from .trace.state import add_state
from .trace.structure import Parts, as_numbers
from .trace.tracing import Trace, trace
from .trace.watch import State

MOST_KEPT = 128  # shapes of arguments, or objects that a method is bound to
MOST_PATHS = 16  # for one shape
WATCHED_BYTES_A_NODE = 2000  # past this, checking arrays takes longer than running plainly


def jit(
    f: Callable[..., Any] | None = None,
    *,
    strict: bool = False,
    dtype: str = "float64",
    params: Iterable[Value] = (),
) -> Any:
    """`f`, compiled. Also a decorator.

    Where `f` cannot be compiled it runs plainly, with one warning. If `strict`, that is a
    TraceError. The Values that `f` can reach are found without being listed in `params`.
    """
    if f is None:
        return partial(jit, strict=strict, dtype=dtype, params=params)
    return Compiled(f, params, dtype, strict)


class Compiled:
    """Call it like the function that it was made from."""

    def __init__(
        self, f: Callable[..., Any], params: Iterable[Value], dtype: str, strict: bool = False
    ) -> None:
        if not callable(f):
            raise TypeError(
                f"jit needs a function, not a {type(f).__name__}: jit(f), not jit(f(x))."
            )
        update_wrapper(self, f, updated=())
        self.function, self.params = f, tuple(params)
        self.dtype, self.strict = float_type(dtype), strict
        if not all(isinstance(p, Value) for p in self.params):
            raise TypeError("params must be a flat list of Values, such as model.parameters().")
        self._variants: dict[object, list[Variant]] = {}  # the latest to be used comes first
        self._state: State = {}
        self._budget = Budget()
        self._bound: dict[int, Compiled] = {}
        self._short_cut: Callable[[tuple[Any, ...]], Any] | None = None  # that of the last call
        self._has_warned = False
        self._is_a_step: bool | None = None  # whether it changes Values

    @property
    def plain_function(self) -> Callable[..., Any]:
        return self.function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        budget = self._budget
        if self._short_cut and not kwargs and (result := self._short_cut(args)) is not MISSED:
            budget.hits += 1
            return result
        is_inner = being_traced.get() is not None or inside_derivative.get()
        if budget.rest and not is_inner:
            budget.rest -= 1
            return self._plainly(args, kwargs, is_inner)
        parts = Parts((args, kwargs) if kwargs else args)
        if is_inner or not parts.is_plain:
            return self.function(*args, **kwargs)
        key = parts.key, bool(kwargs), recording.get()
        variants = self._variants.get(key, [])
        for variant in variants:
            if (result := self._try(variant, parts)) is not MISSED:
                if variant is not variants[0]:
                    self._variants[key] = [variant, *(x for x in variants if x is not variant)]
                return result
        if (new := self._compile(key, parts, args, kwargs)) and (
            result := self._try(new, parts)
        ) is not MISSED:
            return result
        self._short_cut = None
        budget.note_plain_run()
        return self._plainly(args, kwargs, is_inner)

    def _try(self, variant: Variant, parts: Parts) -> Any:
        if not variant.watch.is_current():
            return MISSED
        if (result := variant.run(parts.numbers, parts.arrays)) is not MISSED:
            self._budget.hits += 1
            self._short_cut = variant.short_cut
        return result

    def _plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any], is_inner: bool) -> Any:
        with values_lock:  # let another thread finish tracing
            pass
        result = self.function(*args, **kwargs)
        return result if type(result) is float else as_numbers(result)

    def loops(self, *args: Any, **kwargs: Any) -> str:
        """The loops that the compiler finds for these arguments, as text. Nothing is run."""
        try:
            with compiling(self._name):
                variant = self._build(Parts((args, kwargs) if kwargs else args), args, kwargs)
        except Refusal as refusal:
            raise refusal.as_error(self._name) from None
        except RaisesError as error:
            raise error.__cause__ or error from None
        except WarmingUpError:
            raise TraceError(
                "This function sets things up in its first call. Call it once."
            ) from None
        return variant.program.listing()

    @property
    def _name(self) -> str:
        return f"`{getattr(self.function, '__name__', type(self.function).__name__)}`"

    def _compile(
        self, key: object, parts: Parts, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Variant | None:
        """None if this call is to run plainly."""
        variants = self._variants.get(key, [])
        try:
            if not self._budget.allows(key) and (self._has_warned or not self.strict):
                raise self._too_many(variants)
            with compiling(self._name):
                variants = self._still_useful(variants)
                if len(variants) >= MOST_PATHS:
                    raise self._too_many(variants)
                variant = self._build(parts, args, kwargs)
        except (RaisesError, WarmingUpError):
            return None
        except Refusal as refusal:
            self._budget.note_refusal(key)
            if self.strict:
                raise refusal.as_error(self._name) from refusal.__cause__
            if not self._has_warned:
                refusal.warn(self._name)
                self._has_warned = True
            return None
        self._variants.pop(key, None)
        keep(self._variants, key, [variant, *variants], MOST_KEPT)
        return variant

    def _still_useful(self, variants: list[Variant]) -> list[Variant]:
        """A number that the caller has changed becomes state, so that it compiles only once."""
        useful = []
        for variant in variants:
            if not variant.watch.is_current():
                changes = variant.watch.changes()
                add_state(self._state, (x for x in changes if _is_a_setting(x.place, x.now)))
                if len(variants) > 3:  # a few may be current again, as when a mode is switched
                    continue
            useful.append(variant)
        return useful

    def _build(self, parts: Parts, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Variant:
        roots = [self.function, self.params, *parts.objects]
        function, arguments = self.function, args
        if kwargs:
            function, arguments = partial(_with_keywords, function), (args, kwargs)
        job = Job(function, arguments, roots, self.dtype.itemsize == 4, self._state)
        try:
            if len(parts.numbers) + sum(x.size for x in parts.arrays) > graph.MAX_NODES:
                graph.Graph().inputs(graph.MAX_NODES + 1)
            traced = trace(job, outcome_of)
            _check_worthwhile(traced)
            variant = Variant(traced, traced.finished, self.dtype)
        except TraceError as error:
            raise Reach(roots).refusal(str(error).rstrip(".")) from error
        except Refusal as refusal:
            Reach(roots).complete(refusal)
            raise
        if not kwargs:
            variant.short_cut = variant.writer.short_cut(args, variant.watch.is_current)
        return variant

    def _too_many(self, variants: list[Variant]) -> Refusal:
        refusal = Refusal(
            "its arguments keep changing in shape, or in what is not a number. Pad them to a few "
            "shapes, and pass numbers rather than text or objects"
        )
        if variants and (stale := variants[0].watch.stale()):
            name = stale[0].place.name
            cause = f"`{name}` keeps changing between calls. Pass its numbers as an argument"
            return variants[0].watch.reach.refusal(cause, name)
        if variants and variants[0].first_decision:
            refusal.line = variants[0].first_decision
            refusal.cause = (
                "it takes too many different paths through a loop, a sort or a look-up that "
                "depends on computed numbers. Compile the loop's body, or use a fixed count"
            )
        return refusal

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if bound := self._bound.get(id(instance)):  # it keeps the instance alive, and so its id
            return bound
        method = MethodType(self.function, instance)
        bound = Compiled(method, self.params, self.dtype.name, self.strict)
        return keep(self._bound, id(instance), bound, MOST_KEPT)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # a decorated function
            return name
        # Native code stays behind.
        return Compiled, (self.function, self.params, self.dtype.name, self.strict)


def _with_keywords(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return f(*args, **kwargs)


def _is_a_setting(place: Any, content: Any) -> bool:
    """Rather than a row of a data set that has been shuffled."""
    return place.key is WHOLE or not isinstance(place.holder, list) or isinstance(content, Real)


def _check_worthwhile(traced: Trace) -> None:
    graph, reach = traced.graph, traced.watch.reach
    if not all(isfinite(graph.number_at(node)) for node in graph.exactness_guards[::-1]):
        raise reach.refusal(
            "its whole numbers grow too large for a float to hold exactly. Keep them small, or "
            "compute them outside"
        )
    if not traced.holds_for_example():
        raise RaisesError
    for place, copy in traced.watch.arrays():
        if copy.nbytes > WATCHED_BYTES_A_NODE * len(graph) + 10**6:
            raise reach.refusal(
                f"each call would have to check that the large array `{place.name}` has not "
                "changed. Pass the rows that it needs as arguments",
                place.name,
            )
