"""`explain`: a gradient is a sum over paths, so say which paths make it what it is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..core.floats import Number
from ..core.names import callers_variables
from ..engine import Value, operands
from .folds.units import factors
from .graph import Graph
from .survey.causes import tell_faults
from .survey.foreign import is_node
from .survey.path_causes import find_causes
from .survey.paths import Path, Routes
from .text import count, number, real, symbol

MOST_PATHS = 1000
ENDS = 5  # a long path is shown by this many steps from each end


@dataclass(frozen=True, repr=False)
class Explanation:
    gradient: Number
    paths: list[Path]  # the strongest, largest first
    path_count: int | float  # of all paths: exact up to 2**53, then a float, and at last inf
    rest: Number  # what the other paths add up to
    causes: list[str]
    text: str

    def __repr__(self) -> str:
        return self.text


def explain(
    root: Any, wrt: Any, *, paths: int = 5, names: Mapping[str, Any] | None = None
) -> Explanation:
    """Why d(root)/d(wrt) is what it is. The result prints as text.

    `paths` is how many to list. Nodes are named as in `draw_dot`. No `backward()` is needed first.
    """
    if not 1 <= paths <= MOST_PATHS:
        raise ValueError(f"paths must be from 1 to {MOST_PATHS:,}, not {paths}.")
    graph = Graph(root, callers_variables() if names is None else names)
    if not is_node(wrt):
        raise TypeError(
            f"`wrt` must be one Value, but its type is {type(wrt).__name__}. "
            "From a list, pick one; pass x itself and not x.data."
        )
    root, wrt = graph.root, graph.own(wrt)
    routes = Routes(graph, wrt)
    gradient = graph.gradients.get(wrt, 0)
    listed = list(islice(routes.strongest(), paths))
    unlisted = routes.count - len(listed)
    rest = gradient - sum(path.product for path in listed) if unlisted else 0
    causes = find_causes(graph, routes, listed[0] if listed else None)
    causes[:0] = tell_faults(graph, [edge for edge in graph.faults if edge[1] in routes.edges])

    top, bottom = graph.name(root) or "root", graph.name(wrt) or "wrt"
    paragraphs = [f"d({top})/d({bottom}) = {number(gradient)}", "\n".join(causes)]
    if wrt is root:
        paragraphs.append("Any number moves exactly as fast as itself.")
    elif listed:
        intro = f"It is a sum over {_paths(routes.count)} from {bottom} to {top}."
        paragraphs.append(f"{intro} A path adds the product of its local slopes:")
        paragraphs.append("\n".join(_table(graph, listed, unlisted, rest, (bottom, top))))
    stored = graph.stored_gradient(wrt) if listed else None
    if stored is not None and number(stored) != number(gradient):
        why = "" if graph.faults else ": each backward() adds to it, and zero_grad() clears it"
        paragraphs.append(f"Note that {bottom}.grad now holds {number(stored)}{why}.")
    text = "\n\n".join(filter(None, paragraphs))
    return Explanation(gradient, listed, routes.count, rest, causes, text)


def _table(
    graph: Graph, listed: list[Path], unlisted: float, rest: Number, ends: tuple[str, str]
) -> list[str]:
    width = 2 + max(len(number(x)) for x in (rest, *(path.product for path in listed)))
    lines = []
    for path in listed:
        slopes = [number(slope) for slope in _ends(path.slopes)]
        stops = [ends[0], *(_stop(graph, node) for node in _ends(path.nodes)[1:-1]), ends[1]]
        if hidden := len(path.slopes) - len(slopes):
            slopes.insert(ENDS, f"({hidden:,} more)")
        if hidden := len(path.nodes) - len(stops):
            stops.insert(ENDS, f"({hidden:,} more)")
        lines.append(f"{number(path.product):>{width}} = {' × '.join(slopes)}")
        lines.append(f"{'':>{width}}   along {' → '.join(stops)}")
    if unlisted and math.isfinite(real(rest)):
        lines.append(f"{number(rest):>{width}} from the rest: {_paths(unlisted)}")
    elif unlisted:
        lines.append(f"{'':>{width}} and the rest: {_paths(unlisted)}")
    return lines


def _stop(graph: Graph, node: Value) -> str:
    """What to call a node on a path. An activation is just `[tanh]`, as its neuron comes before."""
    inputs = operands(node)
    activates = len(inputs) == 1 and factors(inputs[0]) and not graph.name(node)
    return f"[{symbol(node)}]" if activates else graph.mention(node)


def _ends(items: Sequence[Any]) -> Sequence[Any]:
    return items if len(items) <= 2 * ENDS + 2 else [*items[:ENDS], *items[-ENDS:]]


def _paths(n: float) -> str:
    if isinstance(n, int):
        return count(n, "path")
    return f"about {n:.3g} paths" if n < math.inf else "more than 1e308 paths"
