"""Compare a trace with a plain run of the same call. It is the net under all the other checks."""

from __future__ import annotations

import math
import random
from numbers import Real
from typing import Any

import numpy as np

from ..evaluate import evaluate
from .recording import Recording
from .symbol import Symbol

TOLERANCE = 1e-9
SHAKE = 1e-15


def agree(graph: Recording, traced: list[Any], plain: list[Any]) -> bool:
    if last := max((x.node for x in traced if isinstance(x, Symbol)), default=0):
        graph.number_at(last)  # all at once
    doubtful = [(a, b) for a, b in zip(traced, plain) if not _is_close(a, b, 0.0)]
    if len(traced) != len(plain) or not all(isinstance(a, Symbol) for a, _ in doubtful):
        return False
    if not doubtful:
        return True
    # The two round differently, and a function may magnify that without limit. So see how much
    # each result moves if the inputs move by a rounding error.
    rng, shaken = random.Random(0), list[Any]()
    inputs = {i: x + x * rng.uniform(-SHAKE, SHAKE) * (x % 1 > 0) for i, x in graph.example.items()}
    evaluate(graph, inputs, shaken, 1 + max(a.node for a, _ in doubtful))
    return all(
        _is_close(a, b, 1e4 * abs(shaken[a.node] - graph.number_at(a.node)) + 1e-13)
        for a, b in doubtful
    )


def _is_close(traced: Any, plain: Any, slack: float) -> bool:
    found = traced.graph.number_at(traced.node) if isinstance(traced, Symbol) else traced
    if type(found) is type(plain) is float and found == plain:
        return True
    if not (isinstance(found, (Real, np.bool_)) and isinstance(plain, (Real, np.bool_))):
        return type(found) is type(plain) and (not isinstance(found, str) or found == plain)
    if found != found or plain != plain:
        return bool(found != found and plain != plain)
    return math.isclose(found, plain, rel_tol=TOLERANCE, abs_tol=slack if slack > 0 else 0)
