"""Run one of the grader's expressions on a class, the student's or ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..core.floats import as_number
from ..core.modes import recording, setting

EXPRESSION = "<expression>"  # its file name in a traceback
Answer = dict[str, float]  # "y.data", and "a.grad" and so on for each input
Nodes = dict[str, Any]  # by name: the inputs, the result `y`, and any named step between
Backward = Callable[[Any], None]  # a backward pass from the node that it is given


def forward(cls: type, code: str, inputs: dict[str, float]) -> Nodes:
    return run(code, {name: cls(x) for name, x in inputs.items()})


def run(code: str, nodes: Nodes) -> Nodes:
    with setting(recording, True):
        # Our own text, so that what the report shows is what was run.
        exec(compile(code, EXPRESSION, "exec"), {}, nodes)
    if not hasattr(nodes["y"], "grad"):
        raise TypeError(f"the result is a {type(nodes['y']).__name__}, which has no grad")
    return nodes


def own_backward(node: Any) -> None:
    node.backward()


def answer(
    cls: type, code: str, inputs: dict[str, float], backward: Backward = own_backward
) -> Answer:
    nodes = forward(cls, code, inputs)
    backward(nodes["y"])
    grads = {f"{name}.grad": nodes[name].grad for name in inputs}
    return plain_numbers({"y.data": nodes["y"].data} | grads)


def plain_numbers(found: dict[str, Any]) -> Answer:
    for name, number in found.items():
        if as_number(number) is None:
            raise TypeError(f"{name} is a {type(number).__name__}, not a plain number")
    return {name: float(number) for name, number in found.items()}


def agree(actual: Answer, expected: Answer) -> bool:
    return all(close(actual[name], expected[name]) for name in expected)


def close(actual: float, expected: float) -> bool:
    return math.isclose(actual, expected, rel_tol=1e-6, abs_tol=1e-9)
