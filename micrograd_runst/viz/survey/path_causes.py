"""Why one gradient is zero, tiny, huge, NaN or infinite, judged from the paths that make it."""

from __future__ import annotations

import math
from collections import defaultdict

from ...core.floats import Number
from ...core.wide import Wide
from ...engine import Value, operands
from ..folds.units import factors
from ..graph import Edge, Graph
from ..text import count, number, real, symbol, with_numbers
from .causes import (
    BROKEN_SLOPE,
    DEAD,
    FIRST_INF,
    FIRST_NAN,
    FLAT,
    GIVEN_INF,
    GIVEN_NAN,
    cause_at,
    likewise,
    tell_fading,
    told,
)
from .paths import Path, Routes

VANISHING = 1e-3  # a smaller gradient is worth a reason
EXPLODING = 1e3  # and so is a larger one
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
    causes += _grouped(graph, [edge for edge in steps if cause_at(edge[0]) is FLAT])
    fading = _fading(graph, strongest)
    if abs(gradient) > EXPLODING:
        return causes + _exploding(graph, routes, steps) + fading
    if abs(gradient) >= VANISHING:
        return causes + fading
    total = _total_size(routes)
    if abs(gradient) < VANISHING * total:
        causes.append(
            f"Contributions cancel: the positive paths add up to {number((total + gradient) / 2)} "
            f"and the negative ones to {number((gradient - total) / 2)}."
        )
    return (causes or [_vanishing(graph, steps)]) + fading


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
    """Zero slopes that block every path, met from whichever end has fewer of them."""
    return min(_blocked_from_the_root(routes), _blocked_from_the_start(routes), key=len)


def _blocked_from_the_start(routes: Routes) -> list[Edge]:
    reached, blocked = {routes.wrt}, []
    for edge in (edge for edges in routes.edges.values() for edge in edges):
        node, operand, slope = edge
        if operand in reached and slope == 0:
            blocked.append(edge)
        elif operand in reached:
            reached.add(node)
    return blocked


def _blocked_from_the_root(routes: Routes) -> list[Edge]:
    reached, blocked = {routes.root}, []
    for node in reversed(routes.edges):
        for edge in routes.edges[node] if node in reached else ():
            if edge[2] == 0:
                blocked.append(edge)
            else:
                reached.add(edge[1])
    return blocked


def _fading(graph: Graph, strongest: Path) -> list[str]:
    """What becomes of the gradient in each loop that this path goes through from end to end."""
    on_path = set(strongest.nodes)
    return [
        sentence
        for series in graph.outline.series
        if not on_path.isdisjoint(series[0].nodes) and not on_path.isdisjoint(series[1].nodes)
        for sentence in tell_fading(series, graph.gradients.__getitem__)
    ]


def _grouped(graph: Graph, flat_edges: list[Edge]) -> list[str]:
    """One sentence for each kind of flat edge, with the first of its kind as the example."""
    kinds = defaultdict(list)
    for edge in flat_edges:
        sentence = _why_flat(graph, edge)
        kinds[sentence.partition(":")[0]].append(sentence)
    return [first + likewise(len(more)) for first, *more in kinds.values()]


def _why_flat(graph: Graph, edge: Edge) -> str:
    node, operand, _ = edge
    if (cause := cause_at(node)) and cause in (DEAD, FLAT):
        return told(graph, cause, node)
    name = graph.mention(node)
    if partner := _partner(node, operand):
        product = f"in {name}, {graph.mention(operand)} is multiplied by {graph.mention(partner)}"
        if partner._rule.name.lower() == "relu":
            return f"Dead ReLU: {product}, a ReLU that gave 0."
        return f"Multiplied by zero: {product}, which is 0."
    if type(node._wide) is Wide and not node._wide.slopes:
        return f"No backward rule: {name} was made with no slopes and no _backward function."
    return f"Flat point: in {name}, {with_numbers(node)} has slope 0."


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
        return [f"Steep: in {graph.mention(node)}, {with_numbers(node)} has slope {number(slope)}."]
    return [
        f"Exploding: the strongest path multiplies {count(growing, 'slope')} above 1 in size. "
        f"The largest is {number(slope)}, into {graph.mention(node)}."
    ]


def _broken_gradient(graph: Graph, routes: Routes) -> list[str]:
    if math.isnan(real(graph.root.data)):
        return _broken_value(graph, graph.root)
    passes = (edge for node in reversed(routes.edges) for edge in routes.edges[node])
    for node, _, slope in passes:
        upstream = graph.gradients[node]
        if not _is_finite(slope):
            origin = next((x for x in (node, *operands(node)) if not _is_finite(x.data)), None)
            if origin:
                return _broken_value(graph, origin)
            return [told(graph, BROKEN_SLOPE, node)]
        if _is_finite(upstream) and not _is_finite(slope * upstream):
            return [
                f"The gradient overflows in {graph.mention(node)}, {with_numbers(node)}: upstream "
                f"{number(upstream)} × local slope {number(slope)} is too large for a float."
            ]
    return ["The gradient overflows: its contributions are finite, but their sum is not."]


def _broken_value(graph: Graph, node: Value) -> list[str]:
    """Follow a NaN back to the op that made it, and then any infinity that went into that op."""
    causes = []
    for is_bad, made, given in [
        (math.isnan, FIRST_NAN, GIVEN_NAN),
        (math.isinf, FIRST_INF, GIVEN_INF),
    ]:
        start = next((x for x in (node, *operands(node)) if is_bad(real(x.data))), None)
        if start is None or _is_finite(node.data):
            continue
        while start is not None:
            node = start
            start = next((x for x in operands(node) if is_bad(real(x.data))), None)
        causes.append(told(graph, made if operands(node) else given, node))
    return causes


def _is_finite(x: Number) -> bool:
    return math.isfinite(real(x))
