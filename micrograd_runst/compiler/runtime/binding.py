"""Copy numbers between Python's objects and a program's memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem, setitem
from typing import Any

import numpy as np

from ...engine import Value
from ..program import Program
from ..trace.places import Place
from ..trace.state import MANY_FLOATS
from . import cpython

PYTHONS_NUMBERS = (float, int)
ANY_NUMBERS = (float, int, bool, np.float64, np.float32, np.int64)


class Binding:
    """Ties each holder's number to a node, where the program has that node.

    The holders are Values, with "data" or "grad" for `keys`; or else lists or dicts, each with
    its own key. `copy_in` gives a false result if it finds a type that is not `allowed`.
    """

    def __init__(
        self,
        program: Program,
        holders: Sequence[Any],
        nodes: Sequence[int],
        keys: Any = "data",
        allowed: tuple[type, ...] = ANY_NUMBERS,
    ) -> None:
        addresses = program.addresses(nodes)
        used = np.flatnonzero(addresses >= 0).tolist()
        self.holders, self.addresses = [holders[i] for i in used], addresses[used]
        self._memory, self._are_values = program.memory, isinstance(keys, str)
        self._allowed = frozenset(allowed)
        self._keys = [keys] * len(used) if self._are_values else [keys[i] for i in used]
        self.copy_in: Callable[[], object] = self._copy_in_by_python
        self._copy_out: Callable[[], object] | None = None
        if used and cpython.is_usable():
            kind = Value if self._are_values else type(holders[0])
            self.copy_in, self._copy_out = cpython.copiers(
                kind, self.holders, self._keys, program.memory, self.addresses, allowed
            )

    def copy_out(self) -> None:
        self.prepare_copy_out()()

    def prepare_copy_out(self) -> Callable[[], object]:
        """A function that copies out and runs no Python code, so that Ctrl-C cannot split it."""
        if self._copy_out:
            return self._copy_out
        write: Any = setattr if self._are_values else setitem
        return partial(
            deque, map(write, self.holders, self._keys, self._memory[self.addresses].tolist()), 0
        )

    def _copy_in_by_python(self) -> bool:
        read: Any = getattr if self._are_values else getitem
        try:
            numbers = list(map(read, self.holders, self._keys))
        except LookupError:
            return False
        if are_floats := self._allowed.issuperset(map(type, numbers)):
            with np.errstate(over="ignore"):
                self._memory[self.addresses] = numbers
        return are_floats


def bindings(
    program: Program, values: list[Value], floats: list[Place], nodes: dict[int, int]
) -> list[Binding]:
    """`nodes` is by position among each Value's data, each Value's grad, and the `floats`."""
    n = len(values)
    found = []
    for key, start in ("data", 0), ("grad", n):
        chosen = [i for i in range(start, start + n) if i in nodes]
        holders = [values[i - start] for i in chosen]
        found.append(Binding(program, holders, [nodes[i] for i in chosen], key))
    allowed = PYTHONS_NUMBERS if len(floats) < MANY_FLOATS else ANY_NUMBERS
    for kind in list, dict:
        places = {
            i: x for i, x in enumerate(floats, 2 * n) if i in nodes and type(x.holder) is kind
        }
        holders, keys = [x.holder for x in places.values()], [x.key for x in places.values()]
        found.append(Binding(program, holders, [nodes[i] for i in places], keys, allowed))
    return [binding for binding in found if binding.holders]
