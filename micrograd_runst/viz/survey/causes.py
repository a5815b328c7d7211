"""What is notable in a pass: a NaN and where it began, a dead unit, a gradient that fades.

`explain`, the explorer and the pictures all take these tests and these sentences from here.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...core.floats import Number, largest, select
from ...engine import ADD, CONSTANT, MULTIPLY, Value, operands
from ..folds.fold import Series
from ..graph import Edge, Graph, edges
from ..text import count, number, real, symbol, with_numbers

SATURATED = 0.01  # a smaller slope is worth telling, in one of these:
FLATTENING = {"tanh", "sigmoid", "erf", "atan", "softplus", "silu", "gelu"}
FADED = 30  # and so is a gradient that shrinks or grows this many times over a loop's steps


class Cause(NamedTuple):
    mark: str  # what the node's box says
    sentence: str  # `told` fills it in, and so does the explorer's page
    phase: str = "forward"  # the pass in which it shows


FIRST_NAN = Cause("first NaN", "The first NaN is in {name}: {call} gives {data}.")
GIVEN_NAN = Cause("first NaN", "The first NaN is in {name}: it was given as {data}.")
FIRST_INF = Cause("first inf", "The first inf is in {name}: {call} gives {data}.")
GIVEN_INF = Cause("first inf", "The first inf is in {name}: it was given as {data}.")
BROKEN_SLOPE = Cause(
    "no finite slope",
    "The first {slope} is a slope: in {name}, {call} is {data}, "
    "but its slope for {operand} is {slope}.",
    "backward",
)
DEAD = Cause(
    "dead", "Dead ReLU: {name} got {given}, which is not above 0, so its slope is 0.", "backward"
)
FLAT = Cause(
    "saturated",
    "Saturated {op}: {name} got {given}, where the curve is flat: its slope is {slope}.",
    "backward",
)
CAUSES = [FIRST_NAN, GIVEN_NAN, FIRST_INF, GIVEN_INF, BROKEN_SLOPE, DEAD, FLAT]  # the worst first


def cause_index(node: Value) -> Number:
    """Which of the `CAUSES` holds at `node`, or -1.

    It never branches on a number, so the playground can compile it and run it in the browser.
    """
    inputs, op, data = operands(node), node._rule.name, node.data
    tests: dict[Cause, list[Number]] = {}  # a cause holds if all of its conditions do
    if inputs:
        worst = largest([_brokenness(x.data) for x in inputs])
        tests[FIRST_NAN] = [data != data, worst < 2]
        tests[FIRST_INF] = [abs(data) == math.inf, worst < 1]
    else:
        tests[GIVEN_NAN] = [data != data]
        tests[GIVEN_INF] = [abs(data) == math.inf, node._rule is not CONSTANT]  # or it is a mask
    if 0 < len(inputs) <= 2 and node._rule is not ADD and node._rule is not MULTIPLY:
        slopes = [_brokenness(slope) for _, x, slope in edges(node) if x._rule is not CONSTANT]
        tests[BROKEN_SLOPE] = [largest([0.0, *slopes]) > 0, worst < 1, _brokenness(data) < 1]
    if len(inputs) == 1 and (op.lower() == "relu" or op in FLATTENING):
        ((_, x, slope),) = edges(node)
        if op in FLATTENING:
            tests[FLAT] = [abs(slope) < SATURATED, abs(x.data) > 2]
        else:
            tests[DEAD] = [slope == 0, x.data <= 0]
    index: Number = -1.0
    for cause, conditions in tests.items():
        chosen: Number = float(CAUSES.index(cause))
        for condition in conditions:
            chosen = select(condition, chosen, index)
        index = chosen
    return index


def _brokenness(x: Number) -> Number:
    """0 for a finite number, 1 for an infinity and 2 for a NaN."""
    return select(x != x, 2.0, select(abs(x) == math.inf, 1.0, 0.0))


def cause_at(node: Value) -> Cause | None:
    return CAUSES[int(index)] if (index := cause_index(node)) >= 0 else None


def causes_among(nodes: Iterable[Value]) -> dict[Value, Cause]:
    return {node: cause for node in filter(_is_suspect, nodes) if (cause := cause_at(node))}


def _is_suspect(node: Value) -> bool:
    """Whether `node` may have a cause: a quick test, as a graph can have a million nodes.

    `x - x` is 0 just when `x` is finite.
    """
    if node.data - node.data != 0:
        return True
    if node._a is None:
        return node._wide is not None and len(node._wide.operands) <= 2
    if node._b is None:
        return not SATURATED <= abs(node._slope_a) < math.inf
    return node._slope_a - node._slope_a != 0 or node._slope_b - node._slope_b != 0


def told(graph: Graph, cause: Cause, node: Value) -> str:
    """The sentence of a `cause` that holds at `node`."""
    words = {"name": graph.mention(node), "op": symbol(node), "data": number(node.data)}
    if operands(node):
        _, operand, slope = max(edges(node), key=_steepness)
        words |= {
            "call": with_numbers(node),
            "operand": graph.mention(operand),
            "given": number(operand.data),
            "slope": number(slope),
        }
    return cause.sentence.format_map(words)


def _steepness(edge: Edge) -> tuple[bool, bool, float]:
    _, operand, slope = edge
    return operand._rule is not CONSTANT, slope != slope, abs(real(slope))


def likewise(others: int) -> str:
    return f" Likewise at {count(others, 'more place')}." if others else ""


def tell_causes(graph: Graph, causes: dict[Value, Cause]) -> list[str]:
    """One sentence for each kind of cause, with the first node of its kind as the example."""
    places = defaultdict(list)
    for node, cause in causes.items():
        places[cause].append(node)
    return [
        told(graph, cause, places[cause][0]) + likewise(len(places[cause]) - 1)
        for cause in CAUSES
        if cause in places
    ]


def tell_faults(graph: Graph, wrong_edges: Iterable[tuple[Value, Value]]) -> list[str]:
    """The mistakes of somebody's own class: one sentence for each op that makes some."""
    by_op = defaultdict(list)
    for node, operand in wrong_edges:
        by_op[symbol(node)].append((node, operand))
    return [
        f"Wrong edge: from {graph.mention(node)} to {graph.mention(operand)}, your backward pass "
        f"{graph.faults[node, operand]}{likewise(len(others))}"
        for (node, operand), *others in by_op.values()
    ]


def tell_fading(series: Series, grad_of: Callable[[Value], Number]) -> list[str]:
    """A sentence, if the gradient vanishes or explodes on its way back through a `series`."""
    first, last, length = series
    early, late = (
        max(abs(real(grad_of(node))) for node in step.nodes if operands(node))
        for step in (first, last)
    )
    if not (0 < late < math.inf and (early < late / FADED or early > late * FADED)):
        return []
    is_loop = "time step" in last.title
    what, where = (
        "Vanishing" if early < late else "Exploding",
        "over time" if is_loop else "with depth",
    )
    sentence = (
        f"{what} {where}: the largest gradient is {number(late)} in {last.title}, "
        f"and {number(early)} in {first.title}."
    )
    if 0 < early < math.inf:
        rate = math.exp((math.log(early) - math.log(late)) / (length - 1))
        sentence += (
            f" Going back, each {'step' if is_loop else 'layer'} multiplies it by its slopes, "
            f"which on average come to {number(rate)}."
        )
    return [sentence]
