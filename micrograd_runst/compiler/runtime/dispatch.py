"""Find compiled code that holds for a call, compile some, or decide that it runs plainly."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from numbers import Real
from typing import Any, Protocol

from ...core.ndarrays import NotFollowedError
from ..cache import LRUCache
from ..graph import TraceError
from ..trace.arguments import Flattened
from ..trace.effort import DECIDES, TooDear
from ..trace.errors import Line, Postponed, Raises, Refusal
from ..trace.hints import Hints
from ..trace.places import WHOLE, Change
from ..trace.snapshot import Snapshot
from ..trace.state import add_state, can_be_state
from ..trace.tracing import Job, Trace, trace
from .budget import (
    SMALL_OVERHEAD,
    Budget,
    cost_of_compiling,
    cost_of_copying,
    cost_of_drawing,
    plain_time,
)
from .caller import MISSED
from .compiling import announce, compiling
from .staleness import Staleness

MOST_KEPT = 128  # structures of arguments
MOST_PATHS = 16  # for one structure
MOST_MODES = 3  # programs that are stale, but may be current again, as after model.eval()
MISSES_TO_SPEAK = 6  # calls that could not be afforded a program, beyond those that had one

LARGE_ARGUMENT = (
    "each call would have to copy a large argument, which takes longer than the call. "
    "Pass only the rows that it needs"
)


class Code(Protocol):
    """One program, for one structure of arguments and one path."""

    staleness: Staleness
    snapshot: Snapshot
    first_decision: Line | None

    def run(self, arguments: Any) -> Any: ...
    def fits(self, arguments: Any) -> bool: ...


class Request(Protocol):
    """One call."""

    @property
    def key(self) -> Hashable:
        """All that a program is fixed to. It may change with the hints."""

    @property
    def arguments(self) -> Any: ...

    objects: dict[int, Any]

    def job(self) -> Job: ...
    def finish(self, trace: Trace) -> Callable[[Staleness], Any]: ...
    def refresh(self) -> None: ...


class Unsuited(Refusal):
    """Nothing is wrong with the function, but calls like this one gain nothing by compiling."""


class Dispatcher:
    """One function's programs."""

    def __init__(self, name: str, strict: bool, *, is_quiet: bool = False) -> None:
        self.name, self.strict = f"`{name}`", strict
        self.variants: dict[Hashable, list[Any]] = {}  # the latest to be used comes first
        self.latest: Any = None
        self.hints, self.budget = Hints(), Budget(strict=strict)
        self._refusals: LRUCache[Refusal] = LRUCache(MOST_KEPT)
        # The keys of some calls, with their objects, so that no id in a key is used again.
        self._unaffordable: dict[Hashable, object] = {}
        self._is_quiet = self._has_warned = is_quiet
        self.doubt: Refusal | None = None  # to report if the plain call raises no exception

    def find(self, request: Request) -> Any:
        """The result from a program that there is already, or MISSED."""
        variants = self.variants.get(request.key, [])
        for variant in variants:
            if (
                variant.staleness.is_current()
                and (result := variant.run(request.arguments)) is not MISSED
            ):
                if variant is not variants[0]:
                    others = [x for x in variants if x is not variant]
                    self.variants[request.key] = [variant, *others]
                self.latest = variant
                self.budget.hits += 1
                return result
        return MISSED

    def compile_and_run(self, request: Request) -> Any:
        """After `find` has missed: the result, or MISSED if the call is to run plainly."""
        self.latest = None
        variant = (
            compiling(partial(self._compile, request)) if self._is_worth_a_try(request) else None
        )
        if variant is None or (result := variant.run(request.arguments)) is MISSED:
            if variant and len(self.variants.get(request.key, ())) > 1:
                # It has met a NaN, and so may the program that the same path has already.
                self.variants[request.key] = [
                    x for x in self.variants[request.key] if x is not variant
                ]
                self._refusals.put(request.key, Raises(""))
            refusal = self._refusals.get(request.key)
            is_hopeless = type(refusal) is Refusal and isinstance(request.arguments, Flattened)
            self.budget.note_plain_call(cost_of_copying(request.arguments) if is_hopeless else 0)
            return MISSED
        self.latest = variant
        self.budget.hits += 1
        return result

    def _is_worth_a_try(self, request: Request) -> bool:
        budget, refusal = self.budget, self._refusals.get(request.key)
        if isinstance(refusal, Unsuited):
            return False
        variants = self.variants.get(request.key, [])
        current = [x for x in variants if x.staleness.is_current()]
        if any(x.first_decision is None and x.fits(request.arguments) for x in current):
            return False  # it has met a NaN or an error, and a new trace would be the same
        can_afford = budget.free > 0 or budget.can_afford() or (self.strict and refusal is not None)
        if can_afford and len(current) < MOST_PATHS:
            return True
        if len(self._unaffordable) < MISSES_TO_SPEAK:
            self._unaffordable[request.key] = request.objects
        is_new_each_time = not variants and len(self._unaffordable) >= MISSES_TO_SPEAK
        is_settling = (
            bool(variants)
            and not current
            and all(map(_is_a_setting, variants[0].staleness.changes()))
        )
        if refusal is None and (
            self.strict
            or (
                budget.excess_misses >= MISSES_TO_SPEAK - 1
                and (is_new_each_time or variants)
                and not is_settling
            )
        ):
            self.report(_why_it_keeps_missing(variants, current, request.objects, self.hints))
        return False

    def _compile(self, request: Request) -> Code | None:
        variants = self._still_useful(self.variants.get(request.key, []))
        job = request.job()
        job.effort = job.effort if job.is_batched else self.budget.effort()
        try:
            variant, cost = self.build(request, job)
        except Refusal as refusal:
            request.refresh()
            self.budget.pay_for_failure(cost_of_compiling(job.cost), refusal)
            if not isinstance(refusal, TooDear):
                self._refuse(request.key, refusal)
            return None
        self.budget.pay(cost)
        key = request.key
        request.refresh()
        variants = variants if request.key == key else self.variants.get(request.key, [])
        self._refusals.pop(request.key)
        self.variants.pop(request.key, None)
        self.variants[request.key] = [variant, *variants]
        if len(self.variants) > MOST_KEPT:
            del self.variants[next(iter(self.variants))]
        return variant

    def build(self, request: Request, job: Job) -> tuple[Code, float]:
        """Trace the call and compile it. Gives the code, and what that has cost."""
        traced = trace(job, request.finish)
        staleness, make = Staleness(traced.snapshot, uses_numpy=traced.uses_numpy), traced.finished
        least, most = plain_time(traced)
        if staleness.cost > most + SMALL_OVERHEAD:
            name = staleness.largest[1]
            cause = (
                f"each call would have to check that the large table `{name}` has not changed, "
                "which takes longer than the call. Pass the rows that it needs as arguments"
            )
            raise traced.snapshot.refusal(cause, name)
        copying = cost_of_copying(traced.flat)
        if copying > most + SMALL_OVERHEAD and not (self.strict or traced.flat.tapes):
            raise traced.snapshot.refusal(LARGE_ARGUMENT)
        if cost_of_drawing(traced) > most / 2 and not self.strict:
            raise traced.snapshot.refusal(
                "each call would have to save the state of `np.random`, which takes longer than "
                "the call. Make a generator with np.random.default_rng(), and draw from that"
            )
        self.budget.plain_time = max(least - staleness.cost - copying, 0.0)
        self.budget.longest_plain_time = most
        announce(self.name, traced.graph)
        try:
            code = make(staleness)
        except TraceError as error:
            raise traced.snapshot.refusal(str(error).rstrip(".")) from error
        traced.release()
        return code, cost_of_compiling(job.cost, traced.graph.operands)

    def _refuse(self, key: Hashable, refusal: Refusal) -> None:
        is_first = key not in self._refusals
        self._refusals.put(key, type(refusal)(refusal.cause))  # without the trace's frames
        is_certain = self.strict and isinstance(refusal.__cause__, NotFollowedError)
        if isinstance(refusal, Raises) and not is_certain:
            self.doubt = refusal if refusal.cause else None
        elif not (isinstance(refusal, Unsuited) or (isinstance(refusal, Postponed) and is_first)):
            self.report(refusal)

    def abandon(self, key: Hashable, refusal: Refusal) -> None:
        """The programs for these calls have proved slower than the plain function."""
        self.variants.pop(key, None)
        self._refusals.put(key, Unsuited(refusal.cause))
        self.report(refusal)

    def report(self, refusal: Refusal) -> None:
        if self.strict and not self._is_quiet:
            raise refusal.as_error(self.name) from refusal.__cause__
        if not self._has_warned:
            refusal.warn(self.name)
            self._has_warned = True

    def _still_useful(self, variants: list[Code]) -> list[Code]:
        """A number that the caller has changed becomes state, so it compiles only once more."""
        stale = [variant for variant in variants if not variant.staleness.is_current()]
        for variant in stale:
            add_state(self.hints, list(filter(_is_a_setting, variant.staleness.changes())))
        return [variant for variant in variants if variant not in stale[MOST_MODES:]]


def _is_a_setting(change: Change) -> bool:
    """Whether what changed is a setting, such as a learning rate, and no row of a data set."""
    place, _, now = change
    is_a_row = (
        place.key is not WHOLE and isinstance(place.holder, list) and not isinstance(now, Real)
    )
    return not is_a_row and can_be_state(change)


def _why_it_keeps_missing(
    variants: list[Code], current: list[Code], objects: dict[int, Any], hints: Hints
) -> Refusal:
    if current and current[0].first_decision:
        return Refusal(*hints.obstacle or (DECIDES, current[0].first_decision))
    if variants and (changes := variants[0].staleness.changes()):
        name = changes[0].place.name
        cause = f"`{name}` keeps changing between calls. Pass its numbers as an argument"
        if any(changes[0].before is log for log in variants[0].snapshot.logs):
            cause = f"`{name}` keeps being replaced by a new list. Empty it with .clear() instead"
        return variants[0].snapshot.refusal(cause, name)
    for thing in (x for x in objects.values() if not isinstance(x, type)):
        return Refusal(
            f"it is given a new {type(thing).__name__} on each call, and needs more of that than "
            "its numbers. Pass lists, tuples, dicts or arrays of numbers"
        )
    if hints.obstacle:
        return Refusal(*hints.obstacle)
    return Refusal(
        "its arguments keep changing in shape, or in what is not a number. Pass numbers in the "
        "place of text, and pad lists and arrays to one length, or only loop over them"
    )
