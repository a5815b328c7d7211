"""Make a rolled loop one node in a graph of Values, and differentiate it.

The derivative of a loop is another loop. Its body is found by running the engine's own forward or
backward pass over the Values of one turn, so there are no rules of calculus here.

- Forward, the new loop carries a tangent beside each carried number.
- Backward, it runs through the turns in reverse and carries gradients. It reads each turn's
  carried numbers from the tape, and works out the rest of that turn again.

The new loops are made by the same function, `run`, so they too can be differentiated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

from ....branches import Choice
from ....core.floats import Number
from ....core.forward import push_forward, sweep_forward
from ....core.higher import slopes_as_values, tangent_as_value
from ....core.modes import recording, setting
from ....core.nodes import data_of, gradients, local_slopes, to_value
from ....core.wide import Wide, record_wide
from ....engine import CONSTANT, Value, operands, topological_order
from ...operation import Operation, ToOperand
from ..lookups import COLUMN
from ..recording import current
from ..symbol import Symbol, node_of
from .extraction import extract, nodes_that_vary
from .tapes import Counters, Point, Span, Tape, TapeGradient, TapeTangent, as_linear, holds_values

_SEEDS = Choice("seeds")
_slopes_as_values = partial(slopes_as_values, lambda node: node._rule is not CONSTANT, {})


class Body(NamedTuple):
    """One turn, as a function of its placeholders. Each item is a number or a Value."""

    # These three have an item for each carried number. The first number says whether a turn runs.
    starts: list[Any]  # before the first turn
    placeholders: list[Any]  # at the start of a turn
    nexts: list[Any]  # at the end of that turn

    terms: list[Any]  # each of these is added up over all turns
    row: list[Any]  # what the turn writes to the tape
    counters: Counters
    give_up: Callable[[], NoReturn]


class Outcome(NamedTuple):
    """What a rolled loop gives when it has run."""

    turns: Symbol
    tape: Tape
    finals: list[Any]  # the carried numbers after the last turn
    totals: list[Any]  # the sum of each of the body's terms
    varying: set[int]  # the nodes of the body


def placeholder(start: Any) -> Any:
    """Make a node for a carried number. In the example it has the first turn's number, `start`."""
    graph = current()
    (node,) = graph.leaves("copy", 1, (node_of(graph, data_of(start)),))
    return Value(Symbol(graph, node)) if isinstance(start, Value) else Symbol(graph, node)


def run(body: Body) -> Outcome:
    """Add a loop with this body to the graph, and a node for its derivatives if it has Values."""
    graph = current()

    def nodes(items: Sequence[Any]) -> list[int]:
        return [node_of(graph, data_of(x)) for x in items]

    placeholders, outputs = nodes(body.placeholders), nodes([*body.nexts, *body.terms, *body.row])
    varying = nodes_that_vary(graph, placeholders)
    node = _LoopNode(body, varying)
    # For the backward pass, the tape also keeps the carried numbers that each turn reads.
    used = {x for each in varying for x in graph.arguments[each]}.union(outputs)
    node.saved = [
        i for i, x in enumerate(body.placeholders) if placeholders[i] in used or id(x) in node.used
    ]
    saved = [body.placeholders[i] for i in node.saved]
    loop, invariants = extract(
        graph, placeholders, outputs + nodes(saved), len(body.terms), varying
    )
    turns, *results = (Symbol(graph, x) for x in graph.loop(loop, nodes(body.starts) + invariants))

    columns = [isinstance(x, Value) for x in (*body.row, *saved)]
    are_values = [any(columns), *(isinstance(x, Value) for x in (*body.placeholders, *body.terms))]
    if any(are_values):
        values = node.results(turns, results)
        results = [a if is_value else b for a, b, is_value in zip(values, results, are_values)]  # type: ignore[misc]
        for value in values:
            graph.choices.note_type(value, True)
    node.turns, node.tape = turns.of_kind(int), Tape(results[0], columns)
    carried = len(placeholders)
    return Outcome(node.turns, node.tape, results[1 : 1 + carried], results[1 + carried :], varying)


class _LoopNode(Operation):
    """A rolled loop, as the engine sees it.

    Its operands are the Values that the carried numbers start from, and then the Values from
    outside that the body uses. Its results are the tape, the final carried numbers, and the totals.
    """

    saved: list[int]  # the carried numbers that are on the tape, after the row
    turns: Symbol
    tape: Tape

    def __init__(self, body: Body, varying: set[int]) -> None:
        self.body = body
        self.carried = [i for i, x in enumerate(body.placeholders) if isinstance(x, Value)]
        outputs = [x for x in (*body.nexts, *body.terms, *body.row) if isinstance(x, Value)]
        inside, seen = {body.placeholders[i] for i in self.carried}, set[Value]()
        self.order = []  # the nodes of one turn
        for node in (x for output in outputs for x in topological_order(output, seen)):
            numbers = node.data, *(node._wide.slopes if type(node._wide) is Wide else ())
            varies = any(isinstance(x, Symbol) and x.node in varying for x in numbers)
            if varies or node._rule is COLUMN or not inside.isdisjoint(operands(node)):
                inside.add(node)
                self.order.append(node)
        used = dict.fromkeys([*outputs, *(x for node in self.order for x in operands(node))])
        self.used = set(map(id, used))
        self.outside = [
            x
            for x in used
            if x not in inside
            and x._rule is not CONSTANT
            and not (isinstance(x.data, Symbol) and x.data.node in varying)  # a leaf of one turn
        ]
        self.operands = (*(to_value(body.starts[i]) for i in self.carried), *self.outside)
        self.slopes = list(map(ToOperand, range(len(self.operands))))

    def pull_back(self, found: dict[int, Any], as_values: bool) -> list[Any]:
        """Run the backward loop. `found` has the gradients of the results, by position."""
        body, graph, count = self.body, current(), len(self.body.placeholders)
        as_values = as_values or holds_values(found.values())
        keep = _as_it_is if as_values else data_of
        running, turn = placeholder(True), placeholder(0).of_kind(int)
        back = self.turns - 1 - turn  # the forward turn that this one undoes

        # The gradient of each output of that turn seeds a backward pass through the body.
        moving = [i for i in self.carried if i in self.saved or 1 + i in found]
        last = [found.get(1 + i, 0.0) for i in moving]
        last = list(map(to_value, last)) if as_values else last
        carried = list(map(placeholder, last))
        seeds = [(body.nexts[i], x) for i, x in zip(moving, carried)]
        seeds += [(x, found[i]) for i, x in enumerate(body.terms, 1 + count) if i in found]
        on_tape = [*body.row, *(body.placeholders[i] for i in self.saved)]
        seeds += [(on_tape[i], x) for i, x in found.get(0, TapeGradient()).at(back, as_values)]
        outputs, seed_gradients = zip(*((x, seed) for x, seed in seeds if isinstance(x, Value)))
        with setting(recording, True):
            root = record_wide(0.0, _SEEDS, outputs, seed_gradients)
        inputs = [body.placeholders[i] for i in moving]
        slopes_of = _slopes_as_values if as_values else local_slopes
        order = topological_order(root, set(self.outside))
        shares = gradients(root, [*inputs, *self.outside], slopes_of, order)

        counters = {turn.node: (1, 0)} | {
            node: (-sign, offset + sign * (self.turns - 1))
            for node, (sign, offset) in body.counters.items()
        }
        summed = [x for x in self.outside if not _is_zero(shares[x]) and not _is_tape(shares[x])]
        points = [(x, p) for x in self.outside if _is_tape(shares[x]) for p in shares[x]]
        if not all(isinstance(point, Point) for _, point in points):
            body.give_up()
        columns = range(len(body.row), len(on_tape))
        outcome = run(
            Body(
                starts=[
                    self.turns > 0,
                    0,
                    *self.tape.read(self.turns - 1, columns, as_values),
                    *last,
                ],
                placeholders=[running, turn, *map(keep, on_tape[len(body.row) :]), *carried],
                nexts=[back > 0, turn + 1, *self.tape.read(back - 1, columns, as_values)]
                + [shares[x] for x in inputs],
                terms=[shares[x] for x in summed],
                row=[x for _, point in points for x in point.gradients.values()],
                counters=counters,
                give_up=body.give_up,
            )
        )

        starts = dict(zip(moving, outcome.finals[len(outcome.finals) - len(moving) :]))
        totals: dict[Value, Any] = dict(zip(summed, outcome.totals))
        # A turn's gradient of 0 may meet an infinite slope that a plain call would never reach.
        results = (node_of(graph, data_of(x)) for x in (*starts.values(), *totals.values()))
        if (total := graph.total(results)) is not None:
            graph.guard_finite(total)
        start = 0
        for tape, point in points:
            sign, offset = as_linear(point.row, counters, outcome.varying) or body.give_up()
            span = Span(outcome.tape, sign, offset, dict(zip(point.gradients, range(start, 2**62))))
            totals[tape] = totals.get(tape, 0) + TapeGradient([span])
            start += len(point.gradients)
        return [
            *(starts.get(i, 0) for i in self.carried),
            *(totals.get(x, 0) for x in self.outside),
        ]

    def push(self, found: dict[int, Any], as_values: bool) -> dict[int, Any]:
        """Run the loop again with tangents. `found` has those of the operands, by position."""
        body, count = self.body, len(self.body.placeholders)
        as_values = as_values or holds_values(found.values())
        keep = _as_it_is if as_values else data_of
        firsts = {
            i: found[position] for position, i in enumerate(self.carried) if position in found
        }
        direction = {
            x: found[i] for i, x in enumerate(self.outside, len(self.carried)) if i in found
        }
        moving = self._moving(firsts, direction)
        starts = [firsts.get(i, 0.0) for i in moving]
        starts = list(map(to_value, starts)) if as_values else starts
        carried = list(map(placeholder, starts))
        direction |= zip((body.placeholders[i] for i in moving), carried)
        tangent_of = partial(tangent_as_value, _slopes_as_values) if as_values else push_forward
        tangents = sweep_forward(self.order, direction, tangent_of)

        def moved(items: Sequence[Any]) -> dict[int, Any]:
            pairs = ((i, tangents.get(x)) for i, x in enumerate(items) if isinstance(x, Value))
            return {i: tangent for i, tangent in pairs if tangent is not None}

        nexts, terms = moved(body.nexts), moved(body.terms)
        row = moved([*body.row, *(body.placeholders[i] for i in self.saved)])
        outcome = run(
            body._replace(
                starts=[*map(keep, body.starts), *starts],
                placeholders=[*map(keep, body.placeholders), *carried],
                nexts=[*map(keep, body.nexts), *(nexts.get(i, 0.0) for i in moving)],
                terms=list(terms.values()),
                row=list(row.values()),
            )
        )
        results = {1 + i: x for i, x in zip(moving, outcome.finals[count:])}
        results |= {1 + count + i: x for i, x in zip(terms, outcome.totals)}
        if row:
            results[0] = TapeTangent(outcome.tape, dict(zip(row, range(len(row)))))
        return results

    def _moving(self, firsts: dict[int, Any], direction: dict[Value, Any]) -> list[int]:
        """The positions of the carried numbers that have a tangent in at least one turn."""
        moving, reached = set(firsts), set(direction)
        while True:
            reached.update(self.body.placeholders[i] for i in moving)
            for node in self.order:
                if not reached.isdisjoint(operands(node)):
                    reached.add(node)
            nexts = self.body.nexts
            more = {i for i in self.carried if isinstance(nexts[i], Value) and nexts[i] in reached}
            if more <= moving:
                return sorted(moving)
            moving |= more


def _as_it_is(thing: Any) -> Any:
    return thing


def _is_zero(share: Number) -> bool:
    return type(share) in (int, float) and share == 0


def _is_tape(share: Any) -> bool:
    return isinstance(share, TapeGradient)
