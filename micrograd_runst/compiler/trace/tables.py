"""A table as a look-up finds it. A large one is read once, and after that only checked."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ...core.modes import recording
from ...engine import Value
from ..graph import Graph
from ..runtime import cpython
from .symbol import Symbol

SMALL_TABLE = 64  # entries: not worth remembering
MOST_REMEMBERED = 8  # tables of one length


class Table:
    """A copy of the `rows`, and all their `entries`, in one list, as deep as they have a shape."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows.copy()
        self.columns: list[tuple[int, Value | None]] = []  # for the first look-up to fill in
        self.shape: tuple[int, ...] = ()
        self.entries: list[Any] = [self.rows]
        self._inner: list[Any] = []  # the rows, and their rows
        while _are_equal_rows(level := self.entries):
            self._inner += level if self.shape else ()
            self.shape += (len(level[0]),)
            self.entries = list(chain.from_iterable(map(_items, level)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.rows[index]

    @classmethod
    def of(cls, graph: Graph, rows: Any) -> Table:
        """The one made for an earlier look-up, if nothing in it has changed since."""
        if isinstance(rows, Table):
            return rows
        if not isinstance(rows, (list, np.ndarray)):
            rows = list(rows) if type(rows) is tuple else [rows[i] for i in range(len(rows))]
        earlier = graph.tables.setdefault((len(rows), type(rows), recording.get()), [])
        for table, is_unchanged in earlier:
            if table._is_copy_of(rows) and is_unchanged():
                return table
        table = cls(rows)
        if len(table.entries) > SMALL_TABLE:
            earlier[:] = (table, table._watch()), *earlier[: MOST_REMEMBERED - 1]
        return table

    @cached_property
    def kinds(self) -> set[type]:
        """Of its numbers; none if it is ragged, or holds anything else."""
        types = set(map(type, self.entries))
        if not all(issubclass(each, (Value, Symbol, int, float, np.number)) for each in types):
            return set()
        arrays = (row for row in (self.rows, *self._inner) if isinstance(row, np.ndarray))
        dtypes = {row.dtype for row in arrays if row.dtype != object}
        if dtypes and types <= {int, float, bool}:
            return {each.type if each.kind in "iub" else np.float64 for each in dtypes}
        return {getattr(each, "kind", each) for each in types}

    def _is_copy_of(self, rows: Any) -> bool:
        if isinstance(rows, np.ndarray):
            return _contents(rows) == self._contents
        return bool(cpython.comparer([rows], [self.rows], [])())

    @cached_property
    def _contents(self) -> object:
        return _contents(self.rows)

    def _watch(self) -> Callable[[], bool]:
        """A quick test that the rows hold the same entries, and the Values the same numbers."""
        lists = [row for row in self._inner if isinstance(row, list)]
        arrays = [row for row in self._inner if isinstance(row, np.ndarray)]
        values = [entry for entry in self.entries if isinstance(entry, Value)]
        contents = list(map(_contents, arrays))
        tests: list[Callable[[], Any]] = [lambda: list(map(_contents, arrays)) == contents]
        tests += [cpython.comparer(lists, list(map(list, lists)), [])] if lists else []
        tests += [cpython.slots_test(values)] if values else []
        return lambda: all(test() for test in tests)


def is_row(entry: object) -> bool:
    return isinstance(entry, (list, tuple)) or (isinstance(entry, np.ndarray) and entry.ndim > 0)


def _are_equal_rows(level: list[Any]) -> bool:
    return all(map(is_row, level)) and len(set(map(len, level))) == 1


def _items(row: Any) -> Iterable[Any]:
    return row.tolist() if isinstance(row, np.ndarray) else row


def _contents(array: np.ndarray) -> object:
    """For an array of objects, the bytes say which objects they are."""
    return array.shape, array.dtype, array.tobytes()
