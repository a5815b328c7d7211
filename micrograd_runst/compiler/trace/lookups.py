"""Look-ups with a traced index, which cost a row and not the table.

Each column of a table becomes one node, however often it is used, and a look-up links only to
that. `lookup_slopes.py` takes gradients back through the two.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial, reduce
from itertools import chain
from math import prod
from operator import getitem
from typing import Any

import numpy as np

from ...branches import Choice, checked_index
from ...core.floats import select
from ...core.modes import recording
from ...core.ndarrays import LARGEST_ARRAY, object_array
from ...core.nests import leaves
from ...core.nodes import data_of
from ...core.wide import record_wide
from ...engine import Value
from .choices import StandIn
from .errors import users_line
from .hints import EXACT_KINDS
from .kinds import UNCERTAIN, common_kind
from .lookup_slopes import AtIndex, OfEntry
from .merging import dtype_kind
from .recording import Recording
from .symbol import PRIMITIVES, Symbol, node_of

TAKE, COLUMN = Choice("take"), Choice("table")


class Table:
    """A copy of the `rows`, and all their `entries` in one list, as deep as they have a shape."""

    def __init__(self, graph: Recording, rows: Any) -> None:
        self.graph, self.rows = graph, rows if isinstance(rows, np.ndarray) else list(rows)
        self.shape: tuple[int, ...] = ()
        self.entries: list[Any] = [self.rows]
        self._inner: list[Any] = []  # the rows, and their rows
        while _are_equal_rows(level := self.entries):
            self._inner += level if self.shape else ()
            self.shape += (len(level[0]),)
            self.entries = list(chain.from_iterable(map(_items, level)))
        # A write to the list itself outdates this copy, but not what has been looked up in it.
        self._copy = graph.choices.group_for([rows])
        is_array = isinstance(rows, np.ndarray)
        self.looked_up = graph.choices.group_for([*[rows] * is_array, *self._inner, *self.entries])

    @classmethod
    def of(cls, graph: Recording, rows: Any) -> Table:
        """The one made for an earlier look-up, if nothing in it has been written to since."""
        table = graph.tables.get(key := (id(rows), recording.get()), [None])[0]
        if not (table and table._copy.is_current and table.looked_up.is_current):
            table = cls(graph, rows)
            if graph.can_merge:  # or else some code runs without hooks, and its writes go unseen
                graph.tables[key] = [table, rows]
        return table

    @cached_property
    def kinds(self) -> set[type]:
        """Those of its entries; none if it is ragged, or holds anything but numbers and Values."""
        types = set(map(type, self.entries))
        if not all(issubclass(x, (Value, Symbol, int, float, np.number, np.bool_)) for x in types):
            return set()
        arrays = (row for row in (self.rows, *self._inner) if isinstance(row, np.ndarray))
        dtypes = {row.dtype for row in arrays if row.dtype != object}
        if dtypes and types <= {int, float, bool}:
            return {each.type for each in dtypes}
        return {getattr(each, "kind", each) for each in types}

    @cached_property
    def columns(self) -> list[_Column]:
        width = prod(self.shape[1:])
        is_uniform = len(self.kinds) == 1
        kind = next(iter(self.kinds)) if is_uniform else None
        return [_Column(self.graph, self.entries[i::width], kind) for i in range(width)]


class _Column:
    def __init__(self, graph: Recording, entries: list[Any], kind: type | None = None) -> None:
        self._graph, self._size = graph, graph.constant(float(len(entries)))
        self._node, self._value = _column(graph, entries)
        kinds = [kind] if kind else [getattr(x, "kind", x) for x in set(map(type, entries))]
        graph.note_merged(kinds)
        self.kind = common_kind(*kinds)
        self._are_values = None  # a column of bools, if some entries may be plain numbers
        if self._value is not None:
            flags = list(map(graph.choices.is_value, entries))
            if any(flag is not True for flag in flags):
                self._are_values = _Column(graph, flags, bool)
        self.can_merge = self._value is not None or not (
            self.kind is None or (self.kind in UNCERTAIN and EXACT_KINDS in graph.hints.precautions)
        )

    def at(self, index: Symbol) -> Any:
        data = Symbol(self._graph, self._graph.add("take", (self._node, index.node, self._size)))
        if self._value is None:
            return data.of_kind(self.kind or float)
        with self._graph.linking():
            value = record_wide(data, TAKE, (self._value,), (AtIndex(index),))
        self._graph.choices.note_type(value, not self._are_values or self._are_values.at(index))
        return value


def take(entries: list[Any], index: Symbol) -> Any:
    """The number or Value at `index`, or NaN if there is none. For the tracer's own lists."""
    return _Column(index.graph, entries).at(index)


def look_up(rows: Any, index: Symbol) -> Any:
    """`rows[index]`, as a stand-in if the entries are Values, or rows of one length."""
    _check_size(graph := index.graph, rows)
    table, line = Table.of(graph, rows), users_line()
    if not table.kinds and _is_ragged(table.rows):
        return look_up(_as_long(table.rows, index), index)
    gives_objects = len(table.shape) > 1 or Value in table.kinds
    if not (table.kinds and all(column.can_merge for column in table.columns)) or (
        gives_objects and line in graph.hints.guarded
    ):
        return rows[index.of_kind(int).__index__()]
    position = checked_index(index, len(rows), allow_negative=True)
    position = select(position < 0, position + len(rows), position)
    numbers = iter([column.at(position) for column in table.columns])
    give_up = partial(graph.retry, graph.hints.guarded, line)

    def entry(path: tuple[int, ...]) -> Any:
        first = reduce(getitem, path, table.rows[0])
        if len(path) + 1 == len(table.shape):
            found = next(numbers)
        elif isinstance(first, np.ndarray):
            found = object_array(
                leaves([entry((*path, i)) for i in range(len(first))]), first.shape
            )
        else:
            found = [entry((*path, i)) for i in range(len(first))]
        if isinstance(first, tuple):
            return getattr(first, "_make", tuple)(found)
        if not isinstance(found, Symbol):
            options = lambda: [reduce(getitem, path, row) for row in table.rows]  # noqa: E731
            graph.choices.add(StandIn(found, position, options, give_up), table.looked_up)
        return found

    return entry(())


def _check_size(graph: Recording, rows: Any) -> None:
    """Without Values to work on, no call can be slow enough to pay for a huge table."""
    size = len(rows) * (np.size(rows[0]) if isinstance(rows, np.ndarray) and len(rows) else 1)
    if size > LARGEST_ARRAY and not graph.sandbox.snapshot.uses_engine:
        graph.refuse(
            "each call would have to check that this large table has not changed, which takes "
            "longer than the call. Pass the rows that it needs as arguments"
        )


def _is_ragged(rows: Any) -> bool:
    are_rows = isinstance(rows, list) and all(isinstance(row, (list, tuple)) for row in rows)
    return are_rows and 1 < len(set(map(len, rows))) < len(rows)


def _as_long(rows: Any, index: Symbol) -> list[Any]:
    """A guard fixes the row's length. Rows of other lengths cannot come up, so any will do."""
    size = look_up([len(row) for row in rows], index).__index__()
    filler = next(row for row in rows if len(row) == size)
    return [row if len(row) == size else filler for row in rows]


def _are_equal_rows(level: list[Any]) -> bool:
    kinds = {list if isinstance(row, list) else type(row) for row in level}
    if not (kinds and all(issubclass(kind, (list, tuple, np.ndarray)) for kind in kinds)):
        return False
    are_arrays = all(issubclass(kind, np.ndarray) for kind in kinds)
    is_one_kind = len({*map(dtype_kind, level)} if are_arrays else kinds) == 1
    return (
        is_one_kind and all(getattr(x, "ndim", 1) for x in level) and len({*map(len, level)}) == 1
    )


def _items(row: Any) -> Iterable[Any]:
    if not isinstance(row, np.ndarray):
        return row
    return row.tolist() if row.ndim == 1 else row


def _column(graph: Recording, entries: list[Any]) -> tuple[int, Value | None]:
    """Its node in the graph, and a Value if any of its entries is one."""
    node = graph.add("table", tuple([node_of(graph, data_of(x)) for x in entries]))
    slopes = [OfEntry(x, i, len(entries)) for i, x in enumerate(entries) if isinstance(x, Value)]
    values = tuple([slope.value for slope in slopes])
    with graph.linking():
        return node, record_wide(0.0, COLUMN, values, slopes) if values else None


PRIMITIVES["look_up"] = look_up
PRIMITIVES["take"] = take
