"""Read the rows of a tape, and pass derivatives through that reading.

The gradient of a tape would be a table as large as the tape, and is never built. It is kept as a
list of the reads that contribute to it: a `Point` for a single read, and a `Span` for a loop that
read one row on each turn. The backward loop asks that list for the gradient of one row at a time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ....branches import where
from ....core.floats import Number, select
from ....core.nodes import data_of
from ....engine import Value
from ...operation import Operation, ToOperand
from ..lookups import take
from ..recording import current
from ..symbol import Symbol, node_of

# The placeholders that count turns, by node. Each is `sign * turn + offset`, for its pair here.
Counters = dict[int, tuple[int, Number]]


class Tape(NamedTuple):
    """The table that a rolled loop has written, with one row for each turn."""

    handle: Any  # the Symbol for the whole tape, or a Value around it if any column holds Values
    are_values: list[bool]  # for each column

    def read(self, index: Number, columns: Sequence[int], as_values: bool = True) -> list[Any]:
        """Read some columns of one row. Past either end of the tape they are 0."""
        graph = current()
        if not columns:
            return []
        nodes = graph.row(data_of(self.handle).node, node_of(graph, index), len(self.are_values))
        numbers: list[Any] = [Symbol(graph, nodes[column]) for column in columns]
        wanted = [i for i, column in enumerate(columns) if as_values and self.are_values[column]]
        if wanted:
            reading = _Reading(self, index, [columns[i] for i in wanted])
            for i, value in zip(wanted, reading.results(numbers[0], [numbers[i] for i in wanted])):
                numbers[i] = value
        return numbers


class _Reading(Operation):
    """The operation of reading Values from one row of a tape."""

    def __init__(self, tape: Tape, index: Number, columns: list[int]) -> None:
        self.operands, self.slopes = (tape.handle,), [ToOperand(0)]
        self.index, self.columns = index, columns

    def pull_back(self, gradients: dict[int, Any], as_values: bool) -> list[TapeGradient]:
        return [
            TapeGradient([Point(self.index, {self.columns[i]: x for i, x in gradients.items()})])
        ]

    def push(self, tangents: dict[int, Any], as_values: bool) -> dict[int, Any]:
        tape, columns = tangents[0]
        moving = [i for i, column in enumerate(self.columns) if column in columns]
        return dict(zip(moving, tape.read(self.index, [columns[self.columns[i]] for i in moving])))


class TapeTangent(NamedTuple):
    """The tangent of a tape, which is a second tape that the forward derivative has written."""

    tape: Tape
    columns: dict[int, int]  # for each column that has a tangent, the column there that holds it


class Point(NamedTuple):
    """A part of a tape's gradient: one row was read, and its columns have these gradients."""

    row: Number
    gradients: dict[int, Any]


class Span(NamedTuple):
    """A part of a tape's gradient: a loop read row `sign * turn + offset` on each turn.

    That loop's backward pass left the gradients on its own `tape`. `columns` says, for each column
    that was read, which column there holds its gradient.
    """

    tape: Tape
    sign: int
    offset: Number
    columns: dict[int, int]


class TapeGradient(list[Point | Span]):
    """The gradient of a tape, as a list of its parts. Adding to it extends the list in place."""

    def __add__(self, other: Any) -> Any:
        self.extend(other or ())
        return self

    __radd__ = __iadd__ = __add__

    def at(self, index: Symbol, as_values: bool) -> Iterator[tuple[int, Any]]:
        """Yield each contribution to the gradient of row `index`, as a column and a number."""
        tables: dict[int, dict[int, Any]] = defaultdict(dict)
        for part in self:
            if isinstance(part, Span):
                turn = part.sign * (index - part.offset)
                yield from zip(
                    part.columns, part.tape.read(turn, [*part.columns.values()], as_values)
                )
                continue
            for column, gradient in part.gradients.items():
                if isinstance(part.row, Symbol):
                    yield column, where(index == part.row, gradient, 0.0)
                else:
                    rows = tables[column]
                    rows[part.row] = rows[part.row] + gradient if part.row in rows else gradient
        for column, rows in tables.items():
            first, last = min(rows), max(rows)
            entries = [*(rows.get(i, 0.0) for i in range(first, last + 1)), 0.0]
            is_inside = (index >= first) & (index <= last)
            yield column, take(entries, select(is_inside, index - first, len(entries) - 1))


def holds_values(derivatives: Iterable[Any]) -> bool:
    """Whether any of these derivatives holds a Value, and so may itself be differentiated."""
    for x in derivatives:
        if isinstance(x, TapeGradient):
            parts = (y.gradients.values() if isinstance(y, Point) else [y.tape.handle] for y in x)
            if any(map(holds_values, parts)):
                return True
        elif isinstance(x.tape.handle if isinstance(x, TapeTangent) else x, Value):
            return True
    return False


def as_linear(index: Number, counters: Counters, varying: set[int]) -> tuple[int, Number] | None:
    """Write `index` as `sign * turn + offset` with a sign of 1 or -1, or return None."""
    graph = current()

    def of(node: int) -> tuple[int, Number] | None:
        if node in counters:
            return counters[node]
        op, arguments = graph.ops[node], graph.arguments[node]
        if node not in varying:
            return 0, Symbol(graph, node)
        if op not in ("add", "sub", "neg") or None in (parts := list(map(of, arguments))):
            return None
        signs = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)}[op]
        return tuple(sum(sign * part[i] for sign, part in zip(signs, parts)) for i in (0, 1))  # type: ignore[index, misc, return-value]

    found = of(index.node) if isinstance(index, Symbol) else None
    return found if found and abs(found[0]) == 1 else None
