"""Keep a `jit` inside a loop from compiling on every turn.

    for x in points:
        slopes.append(jit(grad(f))(x))

Each turn makes a new function, whose own budget would grant it a first compile. So a *site*, which
is a line that calls `jit`, keeps count of the compiles that its functions did not repay. Once those
are too many, its next functions start out plain, and compile only if they are called often.
"""

from __future__ import annotations

from functools import partial
from types import FrameType, FunctionType

from ..cache import LRUCache
from ..trace.branching import variables_of
from ..trace.errors import Refusal
from .budget import ALLOWANCE, Budget
from .dispatch import Dispatcher

MOST_SITES = 256

_CAUSE = (
    "this line calls `jit` again and again, and each result is used too little to repay compiling. "
    "Call `jit` once, outside the loop, and pass what changes as an argument"
)


class _Site:
    def __init__(self, code: list[object], budget: Budget) -> None:
        self.code = code  # kept alive, so that no id in the site's key is used again
        self.latest = budget  # that of the function which it made last
        self.wasted = 0.0  # on compiles, since one was last repaid
        self.calls_to_repay, self.has_warned = 0, False

    def admit(self, dispatcher: Dispatcher) -> None:
        earlier, self.latest = self.latest, dispatcher.budget
        if earlier.longest_plain_time:  # it has compiled
            self.calls_to_repay = int(earlier.price / earlier.longest_plain_time)
            self.wasted = self.wasted + earlier.price if earlier.hits < self.calls_to_repay else 0
        if self.wasted > ALLOWANCE:
            dispatcher.budget.rest = self.calls_to_repay
            if not self.has_warned:
                self.has_warned = True
                Refusal(_CAUSE).warn(dispatcher.name)


_sites: LRUCache[_Site] = LRUCache(MOST_SITES)


def note_site(caller: FrameType, function: object, dispatcher: Dispatcher) -> None:
    """`caller` has just given `function` to `jit`."""
    code = [caller.f_code, *_code_behind(function)]
    key = caller.f_lineno, *map(id, code)
    if site := _sites.get(key):
        site.admit(dispatcher)
    else:
        _sites.put(key, _Site(code, dispatcher.budget))


def _code_behind(function: object) -> list[object]:
    """Its code and that of the functions it wraps, so that `grad(f)` and `grad(g)` count apart."""
    found = {id(function): function}
    for outer in (waiting := [function]):
        parts = [x.get() for x in variables_of(outer)] if type(outer) is FunctionType else []
        parts += [outer.func, *outer.args] if type(outer) is partial else []
        waiting += [found.setdefault(id(x), x) for x in parts if callable(x) and id(x) not in found]
    # A model, or any other object that has no name, counts by its class.
    named = (x if hasattr(x, "__name__") else type(x) for x in waiting)
    return [getattr(x, "__code__", x) for x in named]
