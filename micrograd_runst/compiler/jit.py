"""`jit`: a function that compiles itself for the calls that it meets, or else runs plainly."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

from ..core.modes import inside_derivative, recording
from ..core.variables import some_stand_for_floats, standing_for_floats
from ..engine import Value
from .graph import TraceError
from .program import float_type
from .runtime.caller import MISSED
from .runtime.dispatch import Dispatcher, compile_call
from .runtime.linked import Linked, trace_backward
from .runtime.plain import Plain
from .runtime.recent import keep
from .runtime.variant import Variant, outcome_of
from .trace.hooks import callee
from .trace.recording import Recording, Refusal, SharedArgument, being_traced
from .trace.rehearsal import BetterPlainError, RaisesError, WarmingUpError
from .trace.results import as_numbers, template_of
from .trace.running import Job, compiling
from .trace.structure import PLAIN, Parts, Same, leaves, mutables
from .trace.tracing import Trace

MOST_BOUND = 64  # objects that a method is bound to
INLINED_CALLS = 2  # inside another trace, a function becomes a node only if it is called more often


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
    if hasattr(f, "with_options"):  # vmap's result, which is compiled already
        return f.with_options(strict=strict, dtype=dtype)
    return Compiled(f, params, dtype, strict)


class Compiled:
    """Call it like the function that it was made from."""

    # Its `__dict__` is for the user's attributes, which are watched like any others.
    __slots__ = (
        "__dict__", "__weakref__", "_bound", "_plain", "_shared", "_short_cut", "dispatcher",
        "dtype", "function", "params", "row_dispatcher", "strict",
    )  # fmt: skip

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
        name = getattr(f, "__name__", type(f).__name__)
        self.dispatcher, self._plain = Dispatcher(name, strict), Plain(f, self.params)
        self.row_dispatcher = Dispatcher(name, strict)  # for vmap
        self._shared: set[object] = set()  # the positions and keywords that it needs as they are
        self._bound: dict[int, Compiled] = {}
        self._short_cut: Callable[[tuple[Any, ...]], Any] | None = None  # that of the last call

    @property
    def plain_function(self) -> Callable[..., Any]:
        return self.function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        budget = self.dispatcher.budget
        if self._short_cut and not kwargs and (result := self._short_cut(args)) is not MISSED:
            budget.hits += 1
            return result
        if budget.rest and not self._plain.has_given_values and being_traced.get() is None:
            budget.rest -= 1  # as little as can be comes between the caller and the function
            result = self.function(*args, **kwargs)
            is_final = type(result) in PLAIN or any(isinstance(x, Value) for x in leaves(result))
            return result if is_final else as_numbers(result)
        try:
            return self._dispatch(args, kwargs)
        except SharedArgument as found:
            if (outer := being_traced.get()) is not None and found is outer.refusal:
                raise  # it is the outer function's argument
            self._shared.add([*range(len(args)), *kwargs][found.position])
        return self(*args, **kwargs)

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = (*args, *kwargs.values())
        parts, outer, budget = Parts(given), being_traced.get(), self.dispatcher.budget
        # Among Values, a result has the plain function's form. Otherwise it is numbers and arrays.
        keeps_form = parts.has_values or inside_derivative.get()
        if self._shared:
            pairs = zip([*range(len(args)), *kwargs], given)
            given = tuple(
                Same(x) if at in self._shared and [*mutables(x)] else x for at, x in pairs
            )
            parts = Parts(given)
        if budget.rest and outer is None:
            budget.rest -= 1
        elif not parts.is_exact and (outer is None or self._is_a_node_of(outer)):
            is_joined = outer is not None and not outer.is_rehearsal
            role = is_joined, keeps_form, some_stand_for_floats(), recording.get()
            build = partial(self._build, parts, given, tuple(kwargs), keeps_form)
            result = self.dispatcher.call((parts.key, role, *kwargs), parts, build)
            self._short_cut = getattr(self.dispatcher.latest, "short_cut", None)
            if result is not MISSED:
                return result
        doubt = self.dispatcher.take_doubt()
        result = (
            self.function(*args, **kwargs)
            if keeps_form
            else self._plain(args, kwargs, parts.objects)
        )
        if doubt and outer is None:
            self.dispatcher.report(doubt)
        return result

    def _is_a_node_of(self, outer: Recording) -> bool:
        outer.calls[self] += 1
        return (
            outer.calls[self] > INLINED_CALLS
            and outer.can_decide
            and not (outer.stand_ins or self._shared)
        )

    def _build(
        self, parts: Parts, given: tuple[Any, ...], keywords: tuple[str, ...], keeps_form: bool
    ) -> Any:
        outer = being_traced.get()
        is_joined = outer is not None and not outer.is_rehearsal
        finish = partial(self._finish, keeps_form, is_joined)
        function = partial(_call, self.function, keywords, some_stand_for_floats())
        roots = [self.function, self.params, *parts.objects]
        is_single, state = self.dtype.itemsize == 4, {} if is_joined else self.dispatcher.state
        job = Job(function, given, roots, is_single, state)
        job.is_rehearsed = not is_joined  # there are no plain numbers, but the outer one has been
        code = compile_call(job, parts, finish)
        if isinstance(code, Variant) and not keywords and not (code.written and parts.arrays):
            code.short_cut = code.writer.short_cut(given, code.watch.is_current)
        return code

    def _finish(self, keeps_form: bool, is_joined: bool, traced: Trace) -> Callable[[], Any]:
        """A `Variant` gives numbers and arrays. `Linked` gives Values, with a way back."""
        outcome, decision = outcome_of(traced), traced.graph.first_decision
        is_a_step = any(node < 2 * len(traced.values) for node in outcome.changed)
        gives_values = any(isinstance(x, Value) for x in leaves(traced.result))
        if is_joined and (outcome.has_effects or decision):
            raise BetterPlainError  # the outer trace follows those by itself
        if is_a_step and keeps_form and gives_values:
            raise BetterPlainError
        links = trace_backward(traced) if keeps_form or not is_a_step else None
        if links and gives_values and traced.values and recording.get():
            # If this path does not use outside Values another may, and the type should not vary.
            keeps_form |= links.uses_outside_values or bool(decision)
        if not (links and keeps_form):
            if not is_joined:
                return partial(Variant, traced, outcome, self.dtype)
            traced.result = as_numbers(traced.result)
            links = trace_backward(traced)
        template = template_of(traced.result, traced.graph)
        name = self.dispatcher.name.strip("`")
        return partial(Linked, traced, outcome, links, template, self.dtype, name)

    def loops(self, *args: Any, **kwargs: Any) -> str:
        """The loops that the compiler finds for these arguments, as text. Nothing is run."""
        try:
            with compiling(self.dispatcher.name):
                parts = Parts(given := (*args, *kwargs.values()))
                code = self._build(parts, given, tuple(kwargs), parts.has_values)
        except Refusal as refusal:
            raise refusal.as_error(self.dispatcher.name) from None
        except (RaisesError, WarmingUpError, BetterPlainError) as error:
            raise error.__cause__ or TraceError(
                "This call would run plainly. Try a later one."
            ) from None
        return (code.forward if isinstance(code, Linked) else code).program.listing()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if bound := self._bound.get(id(instance)):  # it keeps the instance alive, and so its id
            return bound
        method = MethodType(self.function, instance)
        bound = Compiled(method, self.params, self.dtype.name, self.strict)
        return keep(self._bound, id(instance), bound, MOST_BOUND)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # a decorated function
            return name
        # Native code stays behind.
        return Compiled, (self.function, self.params, self.dtype.name, self.strict)


def _call(f: Callable[..., Any], keywords: tuple[str, ...], as_floats: bool, *given: Any) -> Any:
    f, args = callee(f), [x.thing if type(x) is Same else x for x in given]
    kwargs = {name: args.pop(i - len(keywords)) for i, name in enumerate(keywords)}
    if not as_floats:
        return f(*args, **kwargs)
    with standing_for_floats(x for x in leaves(given) if isinstance(x, Value)):
        return f(*args, **kwargs)
