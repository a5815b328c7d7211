"""Plan a traced model for WebAssembly, and describe it in the JSON that `program.js` loads."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from ...engine import Value
from ..batches import Batches
from ..plan import Plan
from ..trace.errors import Refusal
from .module import TARGET, assemble

RUNTIME = files(__package__).joinpath("program.js").read_text(encoding="utf-8")
LONGEST_GAP = 4  # zeros in a row that are shorter written out than skipped


class Portable:
    """What `batches` computes, with its Values as they are now.

    `outputs` are nodes to give for each row in place of its own.
    """

    def __init__(
        self, batches: Batches, dtype: np.dtype[Any], batch: int, outputs: Sequence[int] = ()
    ) -> None:
        if batches.has_paths:
            refusal = Refusal(
                "its path through a `while`, a sort or a check depends on the sample, and there is "
                "no Python there to take another. Use `if`, or a `for` loop with a fixed count"
            )
            refusal.line = batches.graph.first_decision
            raise refusal.as_error("this model for a browser")
        if "other" in batches.draws:
            cause = "a page can draw only uniform or normal numbers. Compute its draws from those"
            raise batches.snapshot.refusal(cause).as_error("this model for a browser")
        nodes = batches.nodes
        self._runs = nodes.inputs, outputs or nodes.outputs
        self._nodes = {value: node for node, value in enumerate(batches.values)}
        self.draws = list(batches.draws)
        self.plan = Plan(
            batches.graph, nodes.updates, dtype, TARGET, in_order=self._runs, batch=batch
        )
        self.cycles_a_row = self.plan.cycles / batch

    def addresses(self, values: Sequence[Value]) -> np.ndarray:
        """Where the program keeps each Value: -1 if it has no use for it."""
        nodes = np.array([self._nodes.get(value, -1) for value in values], dtype=np.int64)
        addresses = np.full(len(nodes), -1)
        addresses[nodes >= 0] = self.plan.addresses(nodes[nodes >= 0])
        return addresses

    def described(self, *, with_values: bool) -> dict[str, Any]:
        plan, (inputs, outputs) = self.plan, self._runs
        memory = plan.new_memory()
        if with_values:
            addresses = self.addresses(list(self._nodes))
            numbers = np.array([value.data for value in self._nodes], dtype=float)
            with np.errstate(over="ignore"):
                memory[addresses[addresses >= 0]] = numbers[addresses >= 0]
        return {
            "dtype": plan.dtype.name,
            "batch": plan.batch,
            "width": len(inputs) - 1 - len(self.draws),
            "draws": self.draws,
            "outputs": len(outputs),
            "size": len(memory),
            "code": as_base64(assemble(plan.text)),
            "table": as_base64(plan.linked.table.astype("<i4")),
            "numbers": _stretches(memory),
        }


def as_base64(content: bytes | np.ndarray) -> str:
    return base64.b64encode(bytes(content)).decode()


def _stretches(memory: np.ndarray) -> list[tuple[int, str]]:
    """The parts of `memory` that are not blank, each with its address."""
    filled = np.flatnonzero((memory != 0) | np.signbit(memory))
    runs = np.split(filled, np.flatnonzero(np.diff(filled) > LONGEST_GAP) + 1)
    return [(int(run[0]), as_base64(memory[run[0] : run[-1] + 1])) for run in runs if len(run)]
