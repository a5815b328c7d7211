"""Before a call is traced it runs on plain numbers, to show what it changes and what it gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.modes import setting, warning_is_on
from ...core.nodes import data_of
from ...engine import Value
from .places import WHOLE
from .recording import Recording
from .running import Job, running, undone
from .state import can_be_state
from .structure import copied, leaves
from .symbol import Symbol
from .watch import Change, Watch, same


class RaisesError(Exception):
    """The function itself raises an exception for these arguments."""


class WarmingUpError(Exception):
    """The function sets something up, such as a cache, which its next call will not."""


class BetterPlainError(Exception):
    """Nothing is wrong with the function, but calls like this one gain nothing by compiling."""


@dataclass
class Rehearsal:
    numbers: list[Any]  # the result's, then each Value's data, then each Value's grad
    changes: list[Change] = field(default_factory=list)
    set_up: list[Change] = field(default_factory=list)  # by a model, and kept
    has_blank_arrays: bool = False


def rehearse(job: Job, watch: Watch) -> Rehearsal:
    with undone(watch) as changes:
        graph = job.new_graph(watch, is_rehearsal=True)
        rehearsal = Rehearsal(_run(job, watch, graph), changes)
        if set_up := unrepeatable(job, watch.own_changes()):
            with undone(again := Watch(job.roots)) as later:
                _run(job, again, job.new_graph(again, is_rehearsal=True))
            if lasting := unrepeatable(job, later):
                raise job.refusal_to_change(lasting[0].place.name, watch)
            if not job.is_model:
                raise WarmingUpError
    for change in set_up:
        change.place.set(change.now)
    rehearsal.set_up, rehearsal.has_blank_arrays = set_up, graph.has_blank_arrays
    changes[:0] = watch.arrays_among(graph.written_to)  # a write may happen to change nothing
    return rehearsal


def _run(job: Job, watch: Watch, graph: Recording) -> list[Any]:
    try:
        with setting(warning_is_on, False), np.errstate(all="ignore"), running(graph):
            result = job.call(graph, copied(job.arguments))
    except BetterPlainError:
        raise
    except Exception as error:
        raise RaisesError from error
    values = watch.values
    return [*map(data_of, leaves(result)), *(v.data for v in values), *(v.grad for v in values)]


def unrepeatable(job: Job, changes: list[Change]) -> list[Change]:
    """Those that compiled code could not make on each call."""
    can_make = is_scratch if job.is_model else can_be_state
    return [x for x in changes if not (can_make(x) or same(x.before, x.now))]


def is_scratch(change: Change) -> bool:
    """A model may keep its latest results in attributes, as long as it never reads them back."""
    holds_values = any(isinstance(x, (Value, Symbol)) for x in leaves(change.now))
    return holds_values and change.place.key is not WHOLE
