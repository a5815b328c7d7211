"""State: plain numbers outside a function that change, such as a list of momenta or a counter.

Compiled code reads them before each call, and writes them after it. A place becomes state when a
trace changes it, or when the caller has changed it between two calls.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.nests import leaves
from ...engine import Value
from .errors import Postponed, Refusal, Retry
from .hints import Hints
from .kinds import FloatOrInt
from .places import WHOLE, Change, Place
from .snapshot import Snapshot, is_numbers
from .symbol import Symbol, kind_of

if TYPE_CHECKING:
    from .tracing import Trace

MANY_FLOATS = 32  # so many are stored as Python's floats, even if the function gave NumPy's


def content_of(place: Place) -> Any:
    return place.holder if place.key is WHOLE else place.get()


def divided(places: Iterable[Place], hints: Hints) -> tuple[list[Place], list[Place]]:
    """The places that hold one float, which native code can copy, and all the others."""
    floats, nests = list[Place](), list[Place]()
    kinds = (float, int) if len(hints.floats) < MANY_FLOATS else (float, int, np.float64)
    for place in places:
        is_float = place.identity in hints.floats and type(place.get()) in kinds
        (floats if is_float else nests).append(place)
    return floats, nests


def can_be_state(change: Change) -> bool:
    """Whether only numbers have changed, and not their arrangement."""
    place, before, now = change
    if place.key is WHOLE:
        is_array = isinstance(before, np.ndarray) and before.dtype.kind in "fiub"
        return is_array and (before.shape, before.dtype) == (now.shape, now.dtype)
    return is_numbers(before) and is_numbers(now) and _count(before) == _count(now)


def _count(nest: Any) -> int:
    return nest.size if isinstance(nest, np.ndarray) else sum(1 for _ in leaves(nest))


def add_state(hints: Hints, changes: list[Change]) -> None:
    lists = {id(x.place.holder): x.place for x in changes if type(x.place.holder) is list}
    contents = [(place, now) for place, _, now in changes]
    for holder, _, name in lists.values():  # where one item changes, the others will too
        others = (Place(holder, i, name) for i, x in enumerate(holder) if type(x) in (float, int))
        contents[:0] = [
            (place, place.get()) for place in others if place.identity not in hints.state
        ]
    for place, now in contents:
        hints.state[place.identity] = place
        is_float = _is_simple(place) and _can_be_a_float(now, len(contents))
        (hints.floats.add if is_float else hints.floats.discard)(place.identity)


def _is_simple(place: Place) -> bool:
    """Python may cache a global variable, so native code must not write to one."""
    holder = place.holder
    return type(holder) is list or (type(holder) is dict and "__builtins__" not in holder)


def _can_be_a_float(content: Any, among: int) -> bool:
    kind = kind_of(content)
    return kind in (float, FloatOrInt) or (kind is np.float64 and among >= MANY_FLOATS)


def learn_from_changes(trace: Trace) -> None:
    """After the function has run: make state of what it has changed, and start again. Or refuse."""
    hints, sandbox, is_model = trace.job.hints, trace.call.sandbox, trace.job.is_model
    changes, known = list(sandbox.changes()), (len(hints.state), len(hints.logs), len(hints.floats))
    others = []
    if is_model:
        hints.state |= {x.place.identity: x.place for x in changes if _is_scratch(x)}
        others = [x for x in changes if not _is_scratch(x)]
    else:
        numbers = []
        for change in changes:
            if can_be_state(change):
                numbers.append(change)
            elif _has_grown(change):
                hints.logs[id(change.place.holder)] = change.place.holder
            else:
                others.append(change)
        for place in trace.floats:
            content = sandbox.place_for(place).get()
            is_reset = type(content) is int and len(trace.floats) >= MANY_FLOATS
            if not (is_reset or _can_be_a_float(content, len(trace.floats))):
                hints.floats.discard(place.identity)
        add_state(hints, numbers)
    for change in others[:1]:
        # To fill in a variable or a dict may be setting something up, which happens only once.
        is_set_up = not isinstance(change.place.holder, (list, set)) and not can_be_state(change)
        is_set_up &= change.place.key is not WHOLE or isinstance(change.place.holder, dict)
        raise refusal_to_change(trace, change.place.name, Postponed if is_set_up else Refusal)
    if changes or known != (len(hints.state), len(hints.logs), len(hints.floats)):
        raise Retry
    for place in () if is_model else trace.nests:
        if place.key is not WHOLE and not is_numbers(sandbox.place_for(place).get()):
            raise refusal_to_change(trace, place.name)


def _has_grown(change: Change) -> bool:
    place, before, now = change
    if type(place.holder) is not list or place.key is not WHOLE or len(now) <= len(before):
        return False
    return all(a is b for a, b in zip(before, now))


def _is_scratch(change: Change) -> bool:
    """A model may keep its latest results in attributes, as long as it never reads them back."""
    holds_values = any(isinstance(x, (Value, Symbol)) for x in leaves(change.now))
    return holds_values and change.place.key is not WHOLE


def refusal_to_change(trace: Trace, name: str, kind: type[Refusal] = Refusal) -> Refusal:
    cause = (
        f"it changes `{name}` by more than its numbers. Keep only numbers there, in a list, "
        "array or dict of a fixed size. Or pass it in, and return what is new"
    )
    if trace.job.is_model:
        cause = (
            f"it changes `{name}`, but the samples of a batch run side by side. Write the "
            "training step out, and use mg.jit"
        )
    refusal = trace.snapshot.refusal(cause, name, kind)
    refusal.changed = name
    return refusal


def check_arrays_are_apart(snapshot: Snapshot) -> None:
    """A sandbox copies each array by itself, so a write to one would not show in its views."""
    arrays = [x for x, _ in snapshot.containers if isinstance(x.holder, np.ndarray)]
    if not any(place.identity in snapshot.state for place in arrays):
        return
    for pair in combinations(arrays, 2):
        written = [place for place in pair if place.identity in snapshot.state]
        if written and np.shares_memory(pair[0].holder, pair[1].holder):
            cause = (
                f"it changes `{written[0].name}`, which shares its numbers with another array. "
                "Give each a copy of its own"
            )
            raise snapshot.refusal(cause, written[0].name)
