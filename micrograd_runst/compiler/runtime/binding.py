"""Copy numbers between Values and a program's memory."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from ...engine import Value
from ..program import Program


class Binding:
    """Ties the `.data` (or `.grad`) of each Value to a node, where the program has that node."""

    def __init__(
        self, program: Program, values: Sequence[Value], nodes: Sequence[int], *, grad: bool = False
    ) -> None:
        addresses = program.addresses(nodes)
        used = np.flatnonzero(addresses >= 0)
        self.values = [values[i] for i in used.tolist()]
        self.addresses = addresses[used]
        self._memory, self._grad = program.memory, grad
        self._pack = struct.Struct(f"{len(used)}d").pack
        self._latest: list[float] = []

    def copy_in(self) -> None:
        self._write(self._numbers())

    def refresh(self) -> None:
        """`copy_in`, made quicker for a program that never writes over what it is given."""
        numbers = self._numbers()
        if numbers != self._latest:
            self._write(numbers)
            self._latest = numbers

    def _numbers(self) -> list[float]:
        return [v.grad for v in self.values] if self._grad else [v.data for v in self.values]

    def _write(self, numbers: list[float]) -> None:
        self._memory[self.addresses] = np.frombuffer(self._pack(*numbers))

    def copy_out(self) -> None:
        pairs = zip(self.values, self._memory[self.addresses].tolist())
        if self._grad:
            for value, number in pairs:
                value.grad = number
        else:
            for value, number in pairs:
                value.data = number
