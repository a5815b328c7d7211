"""Why a gradient is zero, tiny, huge, NaN or infinite, in sentences."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable

from ...core.floats import Number
from ...core.wide import Wide
from ...engine import Value, operands
from ..folds.units import factors
from ..graph import Edge, Graph
from ..text import count, number, real, symbol, written_out
from .paths import Path, Routes

VANISHING = 1e-3  # a smaller gradient is worth a reason
EXPLODING = 1e3  # and so is a larger one
SATURATED = 0.01  # and a smaller slope in one of these:
FLATTENING = {"tanh", "sigmoid", "erf", "atan", "softplus", "silu", "gelu"}
CHOICES = {"where", "max", "min"}


def find_causes(graph: Graph, routes: Routes, strongest: Path | None) -> list[str]:
    if strongest is None:
        return _unconnected(graph, routes.wrt)
    gradient = real(graph.gradients[routes.wrt])
    if not math.isfinite(gradient):
        return _broken_gradient(graph, routes)
    causes = _broken_value(graph, graph.root)
    steps = list(zip(strongest.nodes[1:], strongest.nodes, strongest.slopes))
    if 0 in strongest.slopes:  # then every path has a zero
        return causes + _grouped(graph, _blocked_edges(routes))
    causes += _grouped(graph, [edge for edge in steps if _is_saturated(edge)])
    if abs(gradient) > EXPLODING:
        return causes + _exploding(graph, routes, steps)
    if abs(gradient) >= VANISHING:
        return causes
    total = _total_size(routes)
    if abs(gradient) < VANISHING * total:
        causes.append(
            f"Contributions cancel: the positive paths add up to {number((total + gradient) / 2)} "
            f"and the negative ones to {number((gradient - total) / 2)}."
        )
    return causes or [_vanishing(graph, steps)]


def _unconnected(graph: Graph, wrt: Value) -> list[str]:
    root, name = graph.mention(graph.root), graph.mention(wrt)
    causes = [f"Not connected: no recorded operation leads from {name} to {root}."]
    # A detached copy keeps no link to its source, so only its number can give it away.
    if copies := [node for node in graph.nodes if node._rule.name == "detach"]:
        twin = next((node for node in copies if node.data == wrt.data), None)
        causes.append(
            f"Detached: {graph.mention(twin)} holds the same number, but it came from detach(), "
            "which stops gradients."
            if twin
            else f"It may be detached: {graph.mention(copies[0])} came from detach(), which stops "
            f"gradients, and may have been computed from {name}."
        )
    if choice := next((node for node in graph.nodes if node._rule.name in CHOICES), None):
        causes.append(
            f"It may be on a branch not taken: {symbol(choice)} links only to what it chose."
        )
    if len(causes) == 1:
        causes.append(
            f"If {root} should depend on it, look for a use of .data, a no_grad() block, "
            "or a variable that was given a new Value."
        )
    return causes


def _blocked_edges(routes: Routes) -> list[Edge]:
    """The zero slopes at which the gradient stops, on its way back from the root."""
    reached, blocked = {routes.root}, []
    for node in reversed(routes.edges):
        for edge in routes.edges[node] if node in reached else ():
            if edge[2] == 0:
                blocked.append(edge)
            else:
                reached.add(edge[1])
    return blocked


def _is_saturated(edge: Edge) -> bool:
    node, operand, slope = edge
    return node._rule.name in FLATTENING and abs(slope) < SATURATED and abs(operand.data) > 2


def _grouped(graph: Graph, flat_edges: list[Edge]) -> list[str]:
    """One sentence for each kind of flat edge, with the first of its kind as the example."""
    kinds = defaultdict(list)
    for edge in flat_edges:
        heading, detail = _why_flat(graph, edge)
        kinds[heading].append(detail)
    return [
        f"{heading}: {first}." + (f" Likewise at {count(len(more), 'more place')}." if more else "")
        for heading, (first, *more) in kinds.items()
    ]


def _why_flat(graph: Graph, edge: Edge) -> tuple[str, str]:
    node, operand, slope = edge
    name, given = graph.mention(node), number(operand.data)
    if node._rule.name.lower() == "relu":
        return "Dead ReLU", f"{name} got {given}, which is not above 0, so its slope is 0"
    if _is_saturated(edge):
        where = f"{name} got {given}, where the curve is flat: its slope is {number(slope)}"
        return f"Saturated {symbol(node)}", where
    if partner := _partner(node, operand):
        product = f"in {name}, {graph.mention(operand)} is multiplied by {graph.mention(partner)}"
        if partner._rule.name.lower() == "relu":
            return "Dead ReLU", f"{product}, a ReLU that gave 0"
        return "Multiplied by zero", f"{product}, which is 0"
    if type(node._wide) is Wide and not node._wide.slopes:
        return "No backward rule", f"{name} was made with no slopes and no _backward function"
    return "Flat point", f"in {name}, {_call(node)} has slope 0"


def _partner(node: Value, operand: Value) -> Value | None:
    """The zero that `node` multiplies `operand` by, if that is what it does."""
    inputs = operands(node)
    first, second, _ = factors(node) or (inputs[:1], inputs[1:], ())
    if node._rule.name not in ("*", "dot"):
        return None
    pairs = zip(first + second, second + first)
    return next((b for a, b in pairs if a is operand and b.data == 0), None)


def _total_size(routes: Routes) -> float:
    """The sum of the sizes of all the paths' products: the gradient if nothing cancelled."""
    sizes: dict[Value, float] = defaultdict(float, {routes.root: 1.0})
    for node in reversed(routes.edges):
        for _, operand, slope in routes.edges[node]:
            sizes[operand] += abs(real(slope)) * sizes[node]
    return sizes[routes.wrt]


def _vanishing(graph: Graph, steps: list[Edge]) -> str:
    node, _, slope = min(steps, key=lambda edge: abs(edge[2]))
    shrinking = sum(abs(edge[2]) < 1 for edge in steps)
    return (
        f"Vanishing: even the strongest path has {count(shrinking, 'slope')} below 1 in size. "
        f"The smallest is {number(slope)}, into {graph.mention(node)}."
    )


def _exploding(graph: Graph, routes: Routes, steps: list[Edge]) -> list[str]:
    node, _, slope = max(steps, key=lambda edge: abs(edge[2]))
    product = abs(real(math.prod(edge[2] for edge in steps)))
    growing = sum(abs(edge[2]) > 1 for edge in steps)
    if abs(real(graph.gradients[routes.wrt])) > product * max(
        product, 2
    ):  # their number counts for more
        return [f"Many paths: none adds more than {number(product)} in size, but they pile up."]
    if abs(real(slope)) > math.sqrt(product * 1.001):  # it counts for more than all the others
        return [f"Steep: in {graph.mention(node)}, {_call(node)} has slope {number(slope)}."]
    return [
        f"Exploding: the strongest path multiplies {count(growing, 'slope')} above 1 in size. "
        f"The largest is {number(slope)}, into {graph.mention(node)}."
    ]


def _broken_gradient(graph: Graph, routes: Routes) -> list[str]:
    if math.isnan(real(graph.root.data)):
        return _broken_value(graph, graph.root)
    passes = (edge for node in reversed(routes.edges) for edge in routes.edges[node])
    for node, operand, slope in passes:
        upstream = graph.gradients[node]
        if not _is_finite(slope):
            origin = next((x for x in (node, *operands(node)) if not _is_finite(x.data)), None)
            if origin:
                return _broken_value(graph, origin)
            return [
                f"The first {number(slope)} is a slope: in {graph.mention(node)}, {_call(node)} is "
                f"{number(node.data)}, but its slope for {graph.mention(operand)} "
                f"is {number(slope)}."
            ]
        if _is_finite(upstream) and not _is_finite(slope * upstream):
            return [
                f"The gradient overflows in {graph.mention(node)}, {_call(node)}: upstream "
                f"{number(upstream)} × local slope {number(slope)} is too large for a float."
            ]
    return ["The gradient overflows: its contributions are finite, but their sum is not."]


def _broken_value(graph: Graph, node: Value) -> list[str]:
    """Follow a NaN back to the op that made it, and then any infinity that went into that op."""
    causes = []
    tests: dict[str, Callable[[float], bool]] = {"NaN": math.isnan, "inf": math.isinf}
    for word, is_bad in tests.items():
        start = next((x for x in (node, *operands(node)) if is_bad(real(x.data))), None)
        if start is None or _is_finite(node.data):
            continue
        while start is not None:
            node = start
            start = next((x for x in operands(node) if is_bad(real(x.data))), None)
        what = f"{_call(node)} gives" if operands(node) else "it was given as"
        causes.append(f"The first {word} is in {graph.mention(node)}: {what} {number(node.data)}.")
    return causes


def _is_finite(x: Number) -> bool:
    return math.isfinite(real(x))


def _call(node: Value) -> str:
    return written_out(node, [number(operand.data) for operand in operands(node)])
