"""Run a function plainly, and give its result the form that compiled code would."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from typing import Any

from ...core.modes import recording
from ...engine import Value
from ..trace.reach import Reach
from ..trace.results import as_numbers
from ..trace.running import values_lock
from ..trace.structure import leaves
from .recent import keep

MOST_REACHES = 16


class Plain:
    def __init__(self, function: Callable[..., Any], params: tuple[Value, ...]) -> None:
        self._function, self._params = function, params
        self.has_given_values = False
        self._reaches: dict[tuple[int, ...], Reach] = {}  # each keeps its objects alive

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any], objects: list[Any]) -> Any:
        with values_lock:  # once another thread has finished tracing
            if (reach := self._reaches.get(key := tuple(map(id, objects)))) is None:
                reach = Reach([self._function, self._params, *objects])
                keep(self._reaches, key, reach, MOST_REACHES)
            before = _numbers(reach.values)
        result = self._function(*args, **kwargs)
        if any(isinstance(x, Value) for x in leaves(result)):
            self.has_given_values = True
            is_a_step = not all(map(is_, before, _numbers(reach.values)))
            if recording.get() and (reach.values or reach.opaque) and not is_a_step:
                return result  # it may depend on Values from outside
        return as_numbers(result)


def _numbers(values: list[Value]) -> list[Any]:
    return [value.data for value in values] + [value.grad for value in values]
