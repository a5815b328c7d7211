"""Time contestants fairly: the same answers, in turns, best of several, warm-up counted apart."""

from __future__ import annotations

import gc
import math
import multiprocessing
import pkgutil
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Work = Callable[[], Any]  # returns a number, an array, or a tuple of them

SHORTEST_TURN = 0.02  # seconds: quicker work is repeated, so that the clock does not matter


class Timing(NamedTuple):
    best: float  # seconds a call
    warm_up: float  # what the first two calls took beyond that: tracing, compiling, checking


def race(
    works: Mapping[str, Work],
    *,
    tolerance: float | None = 1e-8,
    rounds: int = 3,
    seconds: float = 1.5,
) -> dict[str, Timing]:
    """Compare the first calls' answers, then take turns for at least `rounds` and `seconds`."""
    answers, times = {}, {}
    for name, work in works.items():
        answers[name], first = timed(work)
        times[name] = [first]
    if tolerance is not None:
        check_agreement(answers, tolerance)
    deadline = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < deadline:
        rounds -= 1
        for name, work in works.items():
            so_far = times[name]
            calls = math.ceil(SHORTEST_TURN / min(so_far)) if len(so_far) > 1 else 1
            so_far.append(timed(work, calls)[1])
    return {name: Timing(min(t), t[0] + t[1] - 2 * min(t)) for name, t in times.items()}


def timed(work: Work, calls: int = 1) -> tuple[Any, float]:
    """The answer, and the seconds that a call took."""
    gc.collect()  # nobody pays for another's garbage,
    gc.freeze()  # nor for the collector's walks through another's long-lived objects
    start = time.perf_counter()
    for _ in range(calls):
        answer = work()
    return answer, (time.perf_counter() - start) / calls


def check_agreement(answers: Mapping[str, Any], tolerance: float) -> None:
    """Raise unless all answers match the first, relative to the largest entry of each array."""
    (first, expected), *others = (
        (name, answer if isinstance(answer, tuple) else (answer,))
        for name, answer in answers.items()
    )
    for name, answer in others:
        for part, expected_part in zip(answer, expected, strict=True):
            np.testing.assert_allclose(
                part,
                expected_part,
                rtol=0,
                atol=tolerance * np.abs(expected_part).max(),
                equal_nan=False,
                err_msg=f"{name} and {first} computed different numbers.",
            )


def in_new_process(function: str, *arguments: Any) -> Any:
    """Call "module:function" in a fresh Python, which alone imports that module."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, *arguments).result()


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def whole_processes(functions: Mapping[str, str], rounds: int = 2) -> dict[str, tuple[float, int]]:
    """For each "module:function": its best time as a whole process, and its peak memory."""
    answers, peaks, best = {}, {}, dict.fromkeys(functions, math.inf)
    for name in [*functions] * rounds:
        run = partial(in_new_process, f"{__name__}:_with_peak", functions[name])
        (answers[name], peaks[name]), seconds = timed(run)
        best[name] = min(best[name], seconds)
    check_agreement(answers, 1e-6)
    return {name: (best[name], peaks[name]) for name in functions}


def _with_peak(function: str) -> tuple[Any, int]:
    return _call(function), peak_bytes()


def _call(function: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(function)(*arguments)
