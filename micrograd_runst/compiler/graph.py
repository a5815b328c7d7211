"""The compiler's picture of a program: a list of scalar operations, each after its arguments.

    0 input          1 input          2 mul 0 1          3 tanh 2

There are no derivatives here and no neurons. A backward pass is just more arithmetic.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

MAX_NODES = 5_000_000
MAX_OPERANDS = 16_000_000  # below 2**24, so that a float32 can count them

# A fold makes one number from a list. A dot's arguments are one list of factors, then the other.
# The batch folds also add up over the samples of a batch.
DOTS = frozenset({"dot", "batch_dot"})
BATCH_FOLDS = frozenset({"batch_dot", "batch_sum"})
FOLDS = DOTS | BATCH_FOLDS | {"sum", "largest"}

# The arguments of a "table" are its entries. Those of a take are a table, an index and its size.
# The passes tell two more kinds apart: from a table that each sample has, and of a whole row.
TAKES = frozenset({"take", "take_own", "take_row"})

# An instruction is ("load", operand), ("store", operand, i), ("fold",) or (op, i, j, ...),
# where i and j are the positions of earlier instructions.
Instruction: TypeAlias = tuple[Any, ...]
Body: TypeAlias = tuple[Instruction, ...]


class TraceError(TypeError):
    """The function does something that compiled code could not repeat faithfully."""


@dataclass(frozen=True, eq=False)
class Update:
    """An operation that overwrites some of its arguments, such as an optimiser's rule."""

    body: Body


@dataclass(frozen=True)
class Scatter:
    """From indices and as many numbers: for each index below `size`, the sum of its numbers.

    `in_place`, it has no results, but adds the numbers to a table, which is its last argument.
    """

    size: int
    over_batch: bool = False
    in_place: bool = False

    @property
    def results(self) -> int:
        return 0 if self.in_place else self.size


class Loop:
    """Runs `graph`, the body, again and again. One run of the body is a *turn*.

    The `inputs` are `carried` numbers, which change from turn to turn, and then invariants.
    The `outputs` are the next values of the carried numbers, then `summed` terms, which are added
    up over all turns, and then the turn's *row*. A *tape* is one number that stands for the rows
    of all turns. A turn runs while carried number 0 is neither zero nor NaN.
    """

    def __init__(
        self, graph: Graph, inputs: Sequence[int], outputs: Sequence[int], carried: int, summed: int
    ) -> None:
        if graph.checks:
            raise ValueError("A loop's body cannot have checks.")
        if not 1 <= carried <= min(len(inputs), len(outputs) - summed):
            raise ValueError("A loop needs a condition, and an output for all it carries or sums.")
        self.graph, self.inputs, self.outputs = graph, list(inputs), list(outputs)
        self.carried, self.summed, self.results = carried, summed, 2 + carried + summed
        live = compress(range(len(graph)), graph.count_uses(outputs))
        self.nodes = sorted(set(live).difference(inputs))  # those that a turn computes
        if any(graph.ops[node] == "input" for node in self.nodes):
            raise ValueError("A loop's outputs depend on an input that is not listed.")


@dataclass(frozen=True)
class Row:
    """From a tape and an index: that row of `width` numbers, or zeros if there is no such row."""

    width: int

    @property
    def results(self) -> int:
        return self.width


Op: TypeAlias = "str | Update | Scatter | Loop | Row"


class Check(NamedTuple):
    """An index that must turn out to be in range."""

    passed: int
    index_node: int
    message: str


class Graph:
    """A node is its position in `ops` and `arguments`. Equal operations share one node."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.arguments: list[tuple[int, ...]] = []
        self.constants: dict[int, float] = {}
        self.per_sample: set[int] = set()  # the inputs that differ between the samples of a batch
        self.checks: list[Check] = []
        self.tables: dict[object, list[Any]] = {}  # those that look-ups have met lately
        self._operands = 0
        self._known: dict[Op, dict[object, int]] = defaultdict(dict)

    def __len__(self) -> int:
        return len(self.ops)

    def add(self, op: Op, arguments: tuple[int, ...]) -> int:
        fresh = len(self.ops)
        node = self._known[op].setdefault(arguments, fresh)
        if node == fresh:
            self._operands += len(arguments)
            if node >= MAX_NODES or self._operands > MAX_OPERANDS:
                raise _too_large()
            self.ops.append(op)
            self.arguments.append(arguments)
        return node

    def loop(self, loop: Loop, arguments: Sequence[int]) -> range:
        """The nodes for the number of turns, the tape, the last carried numbers and the totals."""
        if len(arguments) != len(loop.inputs):
            raise ValueError(f"The loop has {len(loop.inputs)} inputs, not {len(arguments)}.")
        return self.add_several(loop, tuple(arguments), loop.results)

    def row(self, tape: int, index: int, width: int) -> range:
        """The nodes for one row of a tape whose rows have `width` numbers."""
        return self.add_several(Row(width), (tape, index), width)

    def add_several(self, op: Op, arguments: tuple[int, ...], count: int) -> range:
        """An operation with `count` results. They are the nodes that directly follow it."""
        fresh = len(self.ops)
        node = self.add(op, arguments)
        if node == fresh:
            self.leaves("result", count, (node,))
        return range(node + 1, node + 1 + count)

    def leaves(self, op: str, count: int, arguments: tuple[int, ...] = ()) -> range:
        self.check_room(count)
        self.ops += [op] * count
        self.arguments += [arguments] * count
        return range(len(self) - count, len(self))

    def check_room(self, nodes: int) -> None:
        if len(self) + nodes > MAX_NODES:
            raise _too_large()

    def inputs(self, count: int) -> range:
        return self.leaves("input", count)

    def constant(self, number: float) -> int:
        key = number if number and number == number else str(number)  # -0.0 and NaN as text
        node = self._known["constant"].get(key)
        if node is None:
            (node,) = self.leaves("constant", 1)
            self._known["constant"][key] = node
            self.constants[node] = number
        return node

    def checked_nodes(self) -> list[int]:
        """For each check in turn: whether it passed, and the index that it tested."""
        return [node for check in self.checks for node in (check.passed, check.index_node)]

    def count_uses(self, roots: Iterable[int]) -> list[int]:
        """How often each node is used on the way to `roots`. A count of 0 marks dead code."""
        uses = [0] * len(self)
        for root in roots:
            uses[root] += 1
        arguments = self.arguments
        for node in range(len(self) - 1, -1, -1):
            if uses[node]:
                for argument in arguments[node]:
                    uses[argument] += 1
        return uses


def _too_large() -> TraceError:
    return TraceError(
        f"This program has more than {MAX_NODES:,} operations or {MAX_OPERANDS:,} operands, which "
        "is the compiler's limit. Compile a smaller piece, such as one step or one batch, and "
        "call it often."
    )
