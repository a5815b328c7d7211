"""Decide from the data what the page shows: classes or numbers, which view, and on what axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...core.modes import setting, warning_is_on
from ...engine import Value
from ...losses import classifies
from ...training.dataset import Samples, Table
from ..survey.causes import SATURATED
from ..text import printable
from .learner import Learner

DRAWING = 1.5e7  # cycles that one picture's points may take, and likewise its grid
POINTS, CURVE, SIDE = (200, 2000), (60, 300), (16, 72)  # the fewest and the most of each
MARGIN = 0.06


def describe_scene(
    learners: Sequence[Learner], table: Table, inputs: list[str], targets: list[str]
) -> dict[str, Any]:
    """Describe the main picture as the JSON from which scene.js builds its `Scene`.

    `table` has the training rows, and then the validation rows.
    """
    data, outputs = learners[0].data, learners[0].outputs
    affordable = int(DRAWING / sum(learner.viewer.cycles_a_row for learner in learners))
    X, y = np.split(table[:, : data.inputs + data.targets.shape[1]], [data.inputs], axis=1)

    is_log = [_calls_for_log(column) for column in X.T[:2]]
    count = _within(affordable, CURVE) if data.inputs == 1 else _within(affordable**0.5, SIDE)
    ticks = [_ticks(column, count, log) for column, log in zip(X.T, is_log)]
    if data.inputs > 2 or not all(one.accepts(_diagonal(table, ticks)) for one in learners):
        ticks = []

    labels, classes = _classes(data, y, outputs)
    rows = np.arange(len(table)) if labels is None else np.flatnonzero(labels >= 0)
    shown = np.sort(np.random.default_rng(0).permutation(rows)[: _within(affordable, POINTS)])
    views = ("confusion", "surface", "surface") if classes else ("scatter", "curve", "surface")
    return {
        "view": views[len(ticks)],
        "inputs": [*map(printable, inputs)],
        "targets": [*map(printable, targets)],
        "ticks": [axis.tolist() for axis in ticks],
        "isLog": is_log,
        "shown": shown.tolist(),
        "flatSlope": SATURATED,
        "classes": classes,
        "labels": None if labels is None else labels[shown].tolist(),
    }


def _within(wanted: float, limits: tuple[int, int]) -> int:
    return int(np.clip(wanted, *limits))


def _calls_for_log(column: Table) -> bool:
    """Whether the column spans decades, and half of it would fill a tenth of a linear axis."""
    low, middle, high = np.quantile(column.astype(float), [0, 0.5, 1])
    return bool(0 < 100 * low <= high and middle - low < (high - low) / 10)


def _ticks(column: Table, count: int, log: bool) -> Table:
    """Space `count` numbers evenly along an axis that reaches a little beyond the data."""
    ends = np.array([column.min(), column.max()], dtype=float)
    low, high = np.log(ends) if log else ends
    spare = MARGIN * (high - low) or abs(low) or 1
    ticks = np.linspace(low - spare, high + spare, count)
    return np.exp(ticks) if log else ticks


def _diagonal(table: Table, ticks: list[Table]) -> Table:
    """Make rows along the grid's diagonal, to see whether a model can be drawn on the grid."""
    rows = np.repeat(table[:1], len(ticks[0]), axis=0)
    rows[:, : len(ticks)] = np.transpose(ticks)
    return rows


def _classes(data: Samples, y: Table, outputs: int) -> tuple[Table | None, list[str] | None]:
    """Give each row's class (-1 if it is ignored) and the classes' names, if y holds classes."""
    seen, names = set(np.unique(y).tolist()), [str(k) for k in range(outputs)]
    if outputs == y.shape[1] == 1:
        if seen in ({0, 1}, {-1, 1}) or classifies(data.loss):
            return (y[:, 0] > 0.5).astype(int), ["-1" if -1 in seen else "0", "1"]
    elif y.shape[1] == 1:
        if seen <= set(range(outputs)) or classifies(data.loss):
            return np.where(np.isin(y[:, 0], range(outputs)), y[:, 0], -1).astype(int), names
    elif y.shape[1] == outputs and np.allclose(y.sum(axis=1), 1, atol=0.02):
        is_one_hot = seen == {0, 1}
        if is_one_hot or classifies(data.loss):
            return y.argmax(axis=1), names
    return None, None


def class_threshold(learner: Learner, classes: list[str] | None) -> float:
    """Find the output at which the predicted class changes: 0 for a logit, else one half."""
    loss, zero = learner.data.loss, [Value(0.0)] if learner.gives_a_list else Value(0.0)
    if learner.outputs > 1 or classes != ["0", "1"] or classifies(loss):
        return 0.0
    with setting(warning_is_on, False), suppress(ArithmeticError, ValueError):
        if_0, if_1 = (loss(zero, label).data for label in (0.0, 1.0))
        if math.isfinite(if_0) and math.isclose(if_0, if_1):
            return 0.0
    return 0.5
