"""Find compiled code that holds for a call, compile some, or decide that it runs plainly."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from math import isfinite
from numbers import Real
from typing import Any, Protocol

from .. import graph
from ..graph import TraceError
from ..trace.places import WHOLE
from ..trace.reach import Reach
from ..trace.recording import Line, Refusal, SharedArgument, being_traced
from ..trace.rehearsal import BetterPlainError, RaisesError, WarmingUpError
from ..trace.running import Job, compiling
from ..trace.state import add_state
from ..trace.structure import Parts
from ..trace.tracing import Trace, refusal_for, trace
from ..trace.watch import Change, State, Watch
from .budget import Budget
from .caller import MISSED
from .recent import keep

MOST_KEPT = 128  # shapes of arguments
MOST_PATHS = 16  # for one shape
MOST_MODES = 3  # programs that are stale, but may be current again, as after model.eval()
WATCHED_BYTES_A_NODE = 2000  # past this, checking an array takes longer than running plainly


class Code(Protocol):
    watch: Watch
    first_decision: Line | None

    def run(self, parts: Any) -> Any: ...


class Dispatcher:
    """One function's programs."""

    def __init__(self, name: str, strict: bool) -> None:
        self.name, self.strict = f"`{name}`", strict
        self.variants: dict[object, list[Any]] = {}  # the latest to be used comes first
        self.latest: Any = None
        self.state: State = {}
        self.budget = Budget()
        self._plain_keys: dict[object, None] = {}
        self._has_warned = False
        self._doubt: Refusal | None = None

    def call(self, key: object, parts: Any, build: Callable[[], Code]) -> Any:
        """The result, or MISSED if the call is to run plainly."""
        variants = self.variants.get(key, [])
        for variant in variants:
            if variant.watch.is_current() and (result := variant.run(parts)) is not MISSED:
                if variant is not variants[0]:
                    self.variants[key] = [variant, *(x for x in variants if x is not variant)]
                break
        else:
            variant = None if key in self._plain_keys else self._compile(key, build, parts.objects)
            if variant is None or (result := variant.run(parts)) is MISSED:
                self.latest = None
                self.budget.note_plain_run()
                return MISSED
        self.latest = variant
        self.budget.hits += 1
        return result

    def _compile(self, key: object, build: Callable[[], Code], objects: list[Any]) -> Code | None:
        variants = self.variants.get(key, [])
        objects = [x for x in objects if not isinstance(x, Enum)]  # those are few, and come again
        try:
            has_failed = self.budget.has_failed(key)
            if not self.budget.allows(key, bool(objects)) and not (has_failed and self.strict):
                if has_failed:
                    return None
                raise _too_many(variants, objects)
            with compiling(self.name):
                variants = self._still_useful(variants)
                if len(variants) >= MOST_PATHS:
                    raise _too_many(variants, [])
                variant = build()
        except (RaisesError, WarmingUpError) as error:
            self._doubt = refusal_for(error.__cause__) if error.__cause__ else None
            self.budget.note_failure(key)
            return None
        except BetterPlainError:
            return keep(self._plain_keys, key, None, MOST_KEPT)
        except SharedArgument:
            raise
        except Refusal as refusal:
            self.budget.note_failure(key)
            if being_traced.get() is None:  # or the outer function will meet it too, and say so
                self.report(refusal)
            return None
        self.variants.pop(key, None)
        keep(self.variants, key, [variant, *variants], MOST_KEPT)
        return variant

    def take_doubt(self) -> Refusal | None:
        """What to report if the plain call does not raise an exception as its rehearsal did."""
        doubt, self._doubt = self._doubt, None
        return doubt

    def report(self, refusal: Refusal) -> None:
        if self.strict:
            raise refusal.as_error(self.name) from refusal.__cause__
        if not self._has_warned:
            refusal.warn(self.name)
            self._has_warned = True

    def _still_useful(self, variants: list[Code]) -> list[Code]:
        """A number that the caller has changed becomes state, so that it compiles only once."""
        stale = [variant for variant in variants if not variant.watch.is_current()]
        for variant in stale:
            add_state(self.state, filter(_is_a_setting, variant.watch.changes()))
        return [variant for variant in variants if variant not in stale[MOST_MODES:]]


def compile_call(job: Job, parts: Parts, finish: Callable[[Trace], Callable[[], Any]]) -> Any:
    """Trace it. If that proves worth keeping, make the code with what `finish` has given."""
    try:
        if len(parts.numbers) + sum(x.size for x in parts.arrays) > graph.MAX_NODES:
            graph.Graph().inputs(graph.MAX_NODES + 1)  # at once, not after a rehearsal
        traced = trace(job, finish)
        _check_worthwhile(traced)
        return traced.finished()
    except TraceError as error:
        raise Reach(job.roots).refusal(str(error).rstrip(".")) from error
    except Refusal as refusal:
        Reach(job.roots).complete(refusal)
        raise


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


def _is_a_setting(change: Change) -> bool:
    """Rather than a row of a data set that has been shuffled."""
    place, _, now = change
    return place.key is WHOLE or not isinstance(place.holder, list) or isinstance(now, Real)


def _too_many(variants: list[Code], objects: list[Any]) -> Refusal:
    if objects and not variants:
        return Refusal(
            f"it is given a new {type(objects[0]).__name__} on each call, and needs more of that "
            "than its numbers. Pass lists, tuples, dicts or arrays, and do not change them"
        )
    if variants and (stale := variants[0].watch.stale()):
        name = stale[0].place.name
        cause = f"`{name}` keeps changing between calls. Pass its numbers as an argument"
        return variants[0].watch.reach.refusal(cause, name)
    if variants and variants[0].first_decision:
        refusal = Refusal(
            "it takes too many different paths through a loop, a sort or a look-up that depends "
            "on computed numbers. Use a fixed count, compile only the loop's body, or look the "
            "item up outside and pass in its numbers"
        )
        refusal.line = variants[0].first_decision
        return refusal
    return Refusal(
        "its arguments keep changing in shape, or in what is not a number. Pad them to a few "
        "shapes, and pass numbers rather than text or objects"
    )
