"""A graph while it is being traced, with the conditions under which it is right.

A trace follows one call, the *example*. Wherever it has to assume something about a number, it
adds a *guard*: a node that is finite if the assumption holds. Compiled code adds the guards up,
and if the total is not finite, its results are thrown away.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from math import nan
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from ...core.modes import recording, setting
from ..evaluate import evaluate
from ..graph import Graph
from .choices import Choices, owner_of
from .effort import DECIDES, FEWEST_NODES_TO_STOP, NODES_OF_AN_ARRAY, ONLY_NUMPY, Effort, TooLarge
from .errors import DeadEnd, Line, Refusal, Retry, users_line
from .hints import Hints
from .places import Place

if TYPE_CHECKING:
    from .draws import Draws
    from .sandbox import Sandbox

T = TypeVar("T")

MOST_STEPS_OFF_THE_PATH = 50_000

being_traced: ContextVar[Recording | None] = ContextVar("being_traced", default=None)
current: Callable[[], Recording] = being_traced.get  # type: ignore[assignment]


class Region:
    """Code that may not run, or may run many times: a side of an `if`, or the body of a loop.

    It keeps a journal of the places that the code assigns to, so that the tracer can put them back.
    """

    longest_store = 2**62  # the most entries that `table[i] = x` may write to in here

    def __init__(self) -> None:
        self.before: dict[object, tuple[Place, Any]] = {}
        self.made: dict[int, Any] = {}  # by id, the objects that are new in it

    def note(self, place: Place, content: Any = Ellipsis) -> None:
        """Remember what `place` holds, because it is about to change."""
        if place.identity in self.before or id(place.holder) in self.made:
            return
        tail = self.before.get((id(place.holder), slice))
        if not (tail and place.key >= tail[0].key.start):  # or it is noted with what was appended
            self.before[place.identity] = place, place.get() if content is Ellipsis else content

    def contents(self) -> dict[object, Any]:
        return {key: place.get() for key, (place, _) in self.before.items()}

    def restore(self, contents: dict[object, Any]) -> None:
        """Give the places these contents. Those that are not listed get back their old ones."""
        for key, (place, before) in self.before.items():
            if place.get() is not (content := contents.get(key, before)):
                place.set(content)
                current().choices.note_write(owner_of(place.holder))

    def meet_effect(self, graph: Recording) -> None:
        """The code is about to do something that the journal cannot take back."""

    def meet_decision(self, graph: Recording, node: int) -> None:
        """The code is about to go on in a way that depends on the example's number for `node`."""


class Recording(Graph):
    """The graph of one trace, and all that its hooks share."""

    sandbox: Sandbox
    draws: Draws

    def __init__(self, hints: Hints | None = None, *, is_single: bool = False) -> None:
        super().__init__()
        self.hints, self.is_single = hints or Hints(), is_single  # whether it is for float32
        self.can_merge = self.can_decide = True
        self.can_roll = False  # whether a loop may stay a loop
        self.ending: BaseException | None = None  # kept, in case the traced code swallows it

        self.example: dict[int, Any] = {}  # the number of each input
        self._numbers: list[Any] = []
        self.given: dict[int, int] = {}  # by id, the argument that each container or Value is in
        self.rebound: set[int] = set()  # the ids of state that is known only by its numbers
        self.lengths: dict[int, int] = {}  # by node, the argument whose length it is

        self.guards: dict[int, None] = {}
        self.exactness_guards: list[int] = []
        self.decided: dict[int, bool] = {}  # conditions that a guard has fixed
        self.first_decision: Line | None = None  # its line in the user's code
        self.effort = Effort()
        self.decisions = self.turns = self.unrolled = 0  # what has been spent of that

        self.choices = Choices()
        self.path: int | None = None  # the condition under which the current line runs
        self.regions: list[Region] = []  # that the current line is in, the innermost last
        self.steps_in_regions = 0
        self.loops: list[tuple[Any, int]] = []  # each one's number of turns, and its size
        self.rolled: set[object] = set()  # where those loops are
        self.products = 0  # of two Values, that the tracer has gathered into dot products
        self.powers: dict[object, Any] = {}
        self.has_blank_arrays = False
        self.mixes_numpy = False  # whether a Symbol may stand for Python's number or for NumPy's
        self.uncertain_arrays: dict[int, Any] = {}  # by id: a plain call's may be of ints or floats
        self.zipped_lists: list[tuple[list[Any], int]] = []  # whose lengths are taken as fixed
        self._began_recording = recording.get()

    def note_merged(self, kinds: Iterable[type]) -> None:
        """One Symbol is to stand for numbers of these kinds."""
        self.mixes_numpy |= len({issubclass(kind, np.generic) for kind in kinds}) > 1

    def linking(self) -> AbstractContextManager[None]:
        """For making stand-ins, which stay linked to their sources even in a `no_grad` block."""
        return setting(recording, self._began_recording or recording.get())

    def new_inputs(self, numbers: list[Any]) -> range:
        nodes = self.inputs(len(numbers))
        self.example.update(zip(nodes, numbers))
        return nodes

    def number_at(self, node: int) -> Any:
        """What `node` comes to in the example."""
        if node >= len(self._numbers):
            evaluate(self, self.example, self._numbers, node + 1)
        return self._numbers[node]

    @property
    def operands(self) -> int:
        return self._operands

    @property
    def size(self) -> int:
        """What it costs to compile, in nodes. A long sum counts as several."""
        return len(self.ops) + self._operands // 4

    @property
    def cost(self) -> int:
        """What the trace has cost, in nodes. A turn of a loop takes time even if it makes none."""
        return len(self.ops) + self.turns // 4

    def check_array_work(self) -> None:
        """Compiling whole-array arithmetic takes seconds, and gains little on NumPy."""
        if self.size > max(self.effort.arrays, NODES_OF_AN_ARRAY * self.turns):
            self.stop(TooLarge(ONLY_NUMPY, users_line()))

    def work(self) -> int:
        """About how many operations the plain call makes. Each pair of a dot product is one."""
        return (self._operands - sum(map(len, self._known["table"]))) // 2  # type: ignore[arg-type]

    # Ending the trace.

    def stop(self, ending: BaseException) -> NoReturn:
        self.ending = self.ending or ending
        raise self.ending

    def refuse(self, cause: str) -> NoReturn:
        self.stop(Refusal(cause, users_line()))

    def retry(self, hint: set[T], item: T) -> NoReturn:
        """Start the trace again, with `item` added to one of the hints."""
        if item in hint:
            self.refuse("the compiler cannot follow this line. Move it outside the function")
        hint.add(item)
        self.hints.lines[item] = users_line()
        self.stop(Retry())

    # Guards.

    def guard_finite(self, node: int) -> int:
        if self.path is not None:
            node = self.add("select", (self.path, node, self.constant(0.0)))
        self.guards[node] = None
        return node

    def guard(self, condition: int, holds: bool = True) -> int:
        outcomes = self.constant(0.0), self.constant(nan)
        return self.guard_finite(self.add("select", (condition, *outcomes[:: 1 if holds else -1])))

    def total(self, nodes: Any) -> int | None:
        nodes = tuple(nodes)
        return self.add("sum", nodes) if len(nodes) > 1 else nodes[0] if nodes else None

    def all_guards(self, *, with_checks: bool = True) -> int | None:
        """One node that is finite if every guard is, and perhaps if every index is in range."""
        checks = self.checks if with_checks else ()
        failed = (self.constant(0.0), self.constant(nan))
        return self.total(
            [*self.guards, *(self.add("select", (x.passed, *failed)) for x in checks)]
        )

    def peek(self, node: int) -> Any:
        """The example's number, for code that will go on in a way that depends on it."""
        if not self.can_decide:
            self.refuse(
                "a gradient decides what the optimiser calls, or how long it loops. Let each "
                "branch only compute numbers, or write the training step out under mg.jit"
            )
        for region in self.regions:
            region.meet_decision(self, node)
        self.first_decision = self.first_decision or users_line() or ("", 0)
        self.decisions += 1
        if self.decisions > self.effort.decisions and self.size > FEWEST_NODES_TO_STOP:
            cause, line = self.hints.obstacle or (DECIDES, users_line())
            self.stop(TooLarge(cause, line))
        return self.number_at(node)

    def decide(self, condition: int) -> bool:
        """Go the way that the example goes, and guard that."""
        if condition in self.decided:
            return self.decided[condition]
        self.stay_with_example()
        outcome = bool(self.peek(condition))
        self.guard(condition, outcome)
        if self.path is None:
            self.decided[condition] = outcome
        return outcome

    def stay_with_example(self) -> None:
        """Off the example's path the numbers mean nothing, and a loop on them might never end."""
        if self.path is not None and not self.peek(self.path):
            raise DeadEnd

    # Regions.

    def note(self, place: Place) -> None:
        if self.regions:
            self.regions[-1].note(place)

    def leave(self, region: Region, own: Container[object] = ()) -> None:
        """Pass on to the enclosing region what this one has noted, except its `own` variables."""
        if region in self.regions:
            self.regions.remove(region)
            for outer in self.regions[-1:]:
                outer.made |= region.made
                for key, (place, before) in region.before.items():
                    if key not in own:
                        outer.note(place, before)

    def spend_step(self) -> None:
        """Count a call or a turn, so that a side which is not taken cannot run for ever."""
        if self.path is not None:
            self.steps_in_regions += 1
            if self.steps_in_regions % MOST_STEPS_OFF_THE_PATH == 0 and not self.number_at(
                self.path
            ):
                raise DeadEnd

    def change_for_good(self, thing: object) -> None:
        """`thing` is about to change with no entry in a journal, which only a new object may."""
        if self.regions and id(thing) not in self.regions[-1].made:
            self.commit()

    def commit(self) -> None:
        """What comes next cannot be taken back, so from here on the trace follows the example."""
        self.stay_with_example()
        for region in self.regions:
            region.meet_effect(self)
        path, self.path, self.regions = self.path, None, []
        if path is not None:
            self.decide(path)
