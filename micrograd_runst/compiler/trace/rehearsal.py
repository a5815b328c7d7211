"""Run the traced call once more, on plain numbers, and compare. It is the net under all else.

The rehearsal runs the user's own code with the real libraries, in a sandbox of its own. It also
shows which type each result has, where a Symbol cannot know: a float, or NumPy's float64.
"""

from __future__ import annotations

import contextvars
import math
import random
from functools import partial
from typing import Any

import numpy as np

from ...core.nests import children, is_nest
from ...core.nodes import data_of
from ...engine import Value
from ..evaluate import evaluate
from ..graph import TraceError
from .errors import Raises, Refusal
from .kinds import TRUTHS, UNCERTAIN, is_whole
from .loops.sequences import Lazy, LazyList, is_lazy
from .merging import is_number, outline_of
from .places import ATOMS, WHOLE, same
from .recording import Recording
from .symbol import Symbol, kind_of
from .tracing import Call, Trace

TOLERANCE = 1e-9
SHAKE = 1e-15
MOST_REHEARSED = 30_000  # operations in rolled loops; more would take longer than compiling

# By id, the type that the plain call has for a Symbol, or the example that it has for an array.
PlainTypes = dict[int, Any]


def rehearse(trace: Trace) -> PlainTypes:
    """Raises a Refusal if the graph and the plain call disagree."""
    graph = trace.graph
    try:
        work = sum(_example(turns) * size for turns, size in graph.loops)
        if work > MOST_REHEARSED or graph.draws.columns or trace.snapshot.has_patches:
            return {}
        graph.number_at(max(graph.constant(0.0), len(graph) - 1))
    except TraceError:  # the loops are too long to evaluate
        return {}
    try:
        plain = contextvars.copy_context().run(trace.run_plainly, graph.example)
    except Exception as error:
        raise Raises(_DIFFERS) from error
    _check_guards(trace)
    comparison = _Comparison(trace.call, plain, bool(graph.uncertain_arrays))
    is_alike = comparison.add(
        _all_that_it_gives(trace, trace.call), _all_that_it_gives(trace, plain)
    )
    # What the trace changed has become state, so any other change is one that it has missed.
    is_alike = is_alike and (trace.job.is_model or not any(plain.sandbox.changes()))
    if not (is_alike and _agree(graph, comparison.numbers, comparison.precision)):
        raise Refusal(_DIFFERS)
    return comparison.types


_DIFFERS = (
    "it gives other results on the compiler's symbolic numbers than on plain ones. Simplify what "
    "depends on the types of numbers, or move that outside"
)


def _example(number: Any) -> Any:
    return number.graph.number_at(number.node) if isinstance(number, Symbol) else number


def _check_guards(trace: Trace) -> None:
    graph = trace.graph
    if not all(math.isfinite(graph.number_at(node)) for node in graph.exactness_guards[::-1]):
        raise Refusal(
            "its whole numbers grow too large for a float to hold exactly. Keep them small, or "
            "compute them outside"
        )
    guards = [*graph.guards, *(check.passed for check in graph.checks)][::-1]
    numbers = list(map(graph.number_at, guards))
    if not all(map(math.isfinite, numbers)) or not all(numbers[: len(graph.checks)]):
        raise Raises("")


def _all_that_it_gives(trace: Trace, call: Call) -> list[Any]:
    sandbox = call.sandbox
    numbers = [value.data for value in sandbox.values]
    if trace.job.is_model:
        return [_AnyNumbers(x.data for x in call.result.results)]
    numbers += [value.grad for value in sandbox.values]
    numbers += [sandbox.place_for(place).get() for place in trace.floats]
    places = map(sandbox.place_for, trace.nests)
    # An outside container would count as alike for being the same object, so give its items.
    nests = [_items_of(place.holder) if place.key is WHOLE else place.get() for place in places]
    arguments = [x for x in call.mutables if not isinstance(x, Value)]
    return [_AnyNumbers(numbers), nests, call.result, call.logs, arguments]


def _items_of(container: Any) -> Any:
    return list(children(container)) if is_nest(container) else container


class _AnyNumbers(list[Any]):
    """Numbers whose types do not matter."""


class _Comparison:
    def __init__(self, traced: Call, plain: Call, may_be_ints: bool) -> None:
        self._may_be_ints = may_be_ints  # the plain call's arrays, where the trace has floats
        self._sandboxes = traced.sandbox, plain.sandbox
        self.numbers: list[tuple[Any, Any]] = []
        self.types: PlainTypes = {}
        self.precision = TOLERANCE

    def add(self, traced: Any, plain: Any) -> bool:
        """Whether the two are alike, apart from their numbers."""
        if type(traced) is _AnyNumbers:
            self.numbers += zip(traced, plain)
            return len(traced) == len(plain)
        if is_lazy(traced):
            return type(traced) is not LazyList or self._add_ends(traced.lazy, plain)
        if isinstance(traced, Value):
            self.numbers.append((traced.data, data_of(plain)))
            return isinstance(plain, Value) or is_number(plain)
        if isinstance(traced, Symbol) and isinstance(plain, np.ndarray) and not plain.ndim:
            is_alike = self.add(traced, plain[()])
            self.types[id(traced)] = partial(np.array, dtype=plain.dtype)
            return is_alike
        if is_number(traced):
            return is_number(plain) and self._add_number(traced, plain)
        first, second = (x.original_of(y) for x, y in zip(self._sandboxes, (traced, plain)))
        if first is not None and first is second:
            return True
        if not (is_nest(traced) and is_nest(plain)):
            # Any other new object is refused later, in better words.
            return same(traced, plain) or not (type(traced) in ATOMS or is_nest(traced))
        if isinstance(plain, np.ndarray) and not (self._may_be_ints and plain.dtype.kind == "i"):
            self.types[id(traced)] = plain
        kinds = [x.original_of(type(y), type(y)) for x, y in zip(self._sandboxes, (traced, plain))]
        if isinstance(plain, np.ndarray):
            is_alike = isinstance(traced, np.ndarray) and traced.shape == plain.shape
        elif isinstance(plain, tuple):
            is_alike = len(traced) == len(plain) and kinds[0] is kinds[1]
        else:
            is_alike = outline_of(traced) == outline_of(plain)
        return is_alike and all(map(self.add, children(traced), children(plain)))

    def _add_ends(self, traced: Lazy, plain: Any) -> bool:
        """Of a list that a loop has made, compare the length and the first and last items."""
        if type(plain) is not list or len(plain) != _example(traced.length):
            return False
        return all(self.add(traced.at(i), plain[i]) for i in {0, len(plain) - 1} if plain)

    def _add_number(self, traced: Any, plain: Any) -> bool:
        self.numbers.append((traced, plain))
        ours, theirs = kind_of(traced), type(plain)
        if theirs in (np.float32, np.float16):
            self.precision = 1e4 * float(np.finfo(theirs).eps)
        if ours in UNCERTAIN or (self._may_be_ints and (ours, theirs) == (np.float64, np.int64)):
            return True
        self.types[id(traced)] = theirs
        return (is_whole(ours), ours in TRUTHS) == (is_whole(theirs), theirs in TRUTHS)


def _agree(graph: Recording, pairs: list[tuple[Any, Any]], tolerance: float) -> bool:
    if last := max((x.node for x, _ in pairs if isinstance(x, Symbol)), default=0):
        graph.number_at(last)  # all at once
    doubtful = [(a, b) for a, b in pairs if not _is_close(a, b, tolerance, 0.0)]
    if not all(isinstance(a, Symbol) for a, _ in doubtful):
        return False
    if not doubtful:
        return True
    # The two round differently, and a function may magnify that without limit. So see how much
    # each result moves if the inputs move by a rounding error.
    rng, shaken, shake = random.Random(0), list[Any](), SHAKE * tolerance / TOLERANCE
    inputs = {
        node: x + x * rng.uniform(-shake, shake) * (x % 1 > 0) if type(x) is float else x
        for node, x in graph.example.items()
    }
    evaluate(graph, inputs, shaken, 1 + max(a.node for a, _ in doubtful))
    return all(
        _is_close(a, b, tolerance, 1e4 * abs(shaken[a.node] - _example(a)) + 1e-4 * tolerance)
        for a, b in doubtful
    )


def _is_close(traced: Any, plain: Any, tolerance: float, slack: float) -> bool:
    found = _example(traced)
    if found == plain or not (math.isfinite(found) and math.isfinite(plain)):
        return bool(found == plain or not math.isfinite(found))  # such a call runs plainly
    return math.isclose(found, plain, rel_tol=tolerance, abs_tol=slack if slack > 0 else 0)
