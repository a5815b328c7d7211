"""A backward pass of our own, for a student's class whose nodes store their local slopes.

In such a class, an op only writes slopes down, and `backward` does all the rest. If our pass gets
the right gradients from their slopes and theirs does not, the mistake is in their `backward`.
"""

from __future__ import annotations

from numbers import Real
from typing import Any


def attributes(node: Any) -> dict[str, Any]:
    """What a node holds, by name."""
    names = [*getattr(node, "__dict__", ()), *getattr(node, "__slots__", ())]
    return {name: getattr(node, name, None) for name in names}


def stored_slopes(node: Any) -> list[tuple[Any, Any]]:
    """Each operand with its slope, if the node has a sequence of each, under any names."""
    sequences = [x for x in attributes(node).values() if isinstance(x, (tuple, list)) and x]
    operands, slopes = (
        next((x for x in sequences if all(isinstance(item, kind) for item in x)), ())
        for kind in (type(node), Real)
    )
    return list(zip(operands, slopes))


def stores_slopes(cls: type) -> bool:
    """Whether a sum holds its slopes as numbers, where micrograd's holds a function."""
    try:
        return bool(stored_slopes(cls(1.5) + cls(0.25)))
    except (Exception, SystemExit):
        return False


def follow_paths(node: Any, grad: float = 1.0) -> None:
    """Send a gradient down every path from `node`. The grader's graphs are small enough."""
    node.grad += grad
    for operand, slope in stored_slopes(node):
        follow_paths(operand, slope * grad)
