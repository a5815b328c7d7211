"""What the tracer has learnt about one function, which its later traces start from.

A trace begins with the assumptions that give the fastest code. If one proves wrong, the tracer
notes that here and starts again. Hints change how well a function compiles, never its results.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .errors import Line
from .places import Place

# The precautions, each of which is taken only once a trace has shown the need for it.
EXACT_KINDS = "each number is known to be an int, or known to be a float"
SYMBOLIC_ARRAYS = "np.zeros and its like make arrays that can hold Symbols"
OPEN_OBJECTS = "an attribute may also be written through `vars`, so no journal can keep it"
PLAIN_ZIPS = "`zip` takes its items one by one, since a list may grow meanwhile"


@dataclass
class Hints:
    is_for_a_model: bool = False  # under `fit`, whose state is only results that it never reads

    # Outside the function:
    state: dict[tuple[int, Any], Place] = field(default_factory=dict)  # places that change
    floats: set[object] = field(default_factory=set)  # those of them that are given one float
    logs: dict[int, list[Any]] = field(default_factory=dict)  # by id, lists that it appends to
    names: set[str] = field(default_factory=set)  # attributes that it uses without naming them

    # Positions among the arguments:
    by_identity: set[int] = field(default_factory=set)  # it needs the object, not just its numbers
    # Their lengths change between calls. These lengths are common, and have programs of their own:
    varying: dict[int, set[int]] = field(default_factory=dict)
    fixed_length: set[int] = field(default_factory=set)  # it needs to know their lengths

    unrolled: set[object] = field(default_factory=set)  # the loops that cannot stay loops
    guarded: set[object] = field(default_factory=set)  # lines where choosing an object is a guard
    precautions: set[str] = field(default_factory=set)

    # For warnings:
    lines: dict[object, Line | None] = field(default_factory=dict)  # where each hint was learnt
    obstacle: tuple[str, Line | None] | None = None  # why no one program serves all lengths

    def blame(self, cause: str, line: Line | None) -> None:
        self.obstacle = self.obstacle or (cause, line)
