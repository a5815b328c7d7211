"""Copy numbers between Python's objects and a program's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine import Value
from ..program import Program
from ..trace.places import Place
from . import cpython


class Binding:
    """Ties each holder's number to a node, where the program has that node.

    The holders are Values, with "data" or "grad" for `keys`; or else lists or dicts, each with
    its own key.
    """

    def __init__(
        self, program: Program, holders: Sequence[Any], nodes: Sequence[int], keys: Any = "data"
    ) -> None:
        addresses = program.addresses(nodes)
        used = np.flatnonzero(addresses >= 0).tolist()
        self.holders, self.addresses = [holders[i] for i in used], addresses[used]
        if used:
            kind = Value if isinstance(keys, str) else type(holders[0])
            keys = keys if kind is Value else [keys[i] for i in used]
            self.copy_in, self.copy_out = cpython.copiers(
                kind, self.holders, keys, program.memory, self.addresses
            )
        else:
            self.copy_in = self.copy_out = lambda: 1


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
    for kind in list, dict:
        places = {
            i: x for i, x in enumerate(floats, 2 * n) if i in nodes and type(x.holder) is kind
        }
        holders, keys = [x.holder for x in places.values()], [x.key for x in places.values()]
        found.append(Binding(program, holders, [nodes[i] for i in places], keys))
    return [binding for binding in found if binding.holders]
