"""The compiler's picture of a program: a list of scalar operations, each after its arguments.

    0 input          1 input          2 mul 0 1          3 tanh 2

There are no derivatives here and no neurons. A backward pass is just more arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

MAX_NODES = 5_000_000

# A fold makes one number from a list. A dot's arguments are one list of factors, then the other.
# The batch folds also add up over the samples of a batch. `take` has a table, then an index.
DOTS = frozenset({"dot", "batch_dot"})
BATCH_FOLDS = frozenset({"batch_dot", "batch_sum"})
FOLDS = DOTS | BATCH_FOLDS | {"sum", "largest", "take"}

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


Op: TypeAlias = "str | Update"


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
        self._known: dict[object, int] = {}

    def __len__(self) -> int:
        return len(self.ops)

    def add(self, op: Op, arguments: tuple[int, ...]) -> int:
        fresh = len(self.ops)
        node = self._known.setdefault((op, arguments), fresh)
        if node == fresh:
            self.append(op, arguments)
        return node

    def append(self, op: Op, arguments: tuple[int, ...]) -> int:
        node = len(self.ops)
        if node >= MAX_NODES:
            raise TraceError(
                f"This program has more than {MAX_NODES:,} operations, which is the compiler's "
                "limit. Compile a smaller piece, such as one step or one batch, and call it often."
            )
        self.ops.append(op)
        self.arguments.append(arguments)
        return node

    def input(self) -> int:
        return self.append("input", ())

    def constant(self, number: float) -> int:
        key = number.hex()  # tells -0.0 from 0.0, and finds a NaN again
        if key not in self._known:
            self._known[key] = self.append("constant", ())
            self.constants[self._known[key]] = number
        return self._known[key]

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

    def starts_with(self, other: Graph) -> bool:
        """Whether this graph began with the very same operations as `other`."""
        size = len(other)
        return (self.ops[:size], self.arguments[:size]) == (other.ops, other.arguments) and all(
            self.constants[node].hex() == number.hex() for node, number in other.constants.items()
        )
