"""Copy a graph of somebody else's Values into ours.

Their class is in micrograd's style (`_prev`, `_op`, `_backward`) or in microgpt's (`_children`,
`_local_grads`). The copy has our slopes wherever we know the op, and theirs elsewhere.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ... import ops
from ...core.floats import Number, as_number
from ...core.modes import recording, setting, warning_is_on
from ...core.nodes import local_slopes, to_value
from ...core.wide import Wide, relink
from ...engine import CONSTANT, Rule, Value, operands
from ..text import printable, real

KNOWN_OPS: dict[tuple[str, int], Callable[..., Value]] = {  # by name and number of operands
    **dict.fromkeys([("+", 2), ("add", 2)], Value.__add__),
    **dict.fromkeys([("*", 2), ("×", 2), ("mul", 2)], Value.__mul__),
    **dict.fromkeys([("-", 2), ("sub", 2)], ops.subtract),
    **dict.fromkeys([("/", 2), ("div", 2)], ops.divide),
    **dict.fromkeys([("**", 2), ("^", 2), ("pow", 2)], ops.power),
    **{(name, 1): function for name, function in ops.FUNCTIONS.items()},
    **dict.fromkeys([("neg", 1), ("-", 1)], ops.negate),
    ("ln", 1): ops.log,
    ("abs", 1): ops.absolute,
}
GUESSES = [  # for ops with no name. Rarer ones would too often fit by chance
    *((name, 2) for name in "+*-/"),
    *((name, 1) for name in ("relu", "exp", "log", "tanh", "sigmoid", "sin", "cos", "neg")),
]


def is_foreign(thing: Any) -> bool:
    has_links = hasattr(thing, "_prev") or hasattr(thing, "_children")
    return has_links and hasattr(thing, "data") and not isinstance(thing, (Value, type))


class Mirror:
    """Our copy of their graph. `copies` has a Value for each node, with the same numbers."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self.copies: dict[Any, Value] = {}
        self.known: set[Value] = set()  # the copies whose op we recognise
        nodes = in_order(roots)
        has_run = any(as_number(getattr(node, "grad", 0)) for node in nodes)
        with setting(recording, True), setting(warning_is_on, False):
            for node in nodes:
                self.copies[node] = copy = self._copy(node)
                copy.label = getattr(node, "label", "") or ""
                if has_run:  # for us, the int 0 means that no pass has come
                    copy.grad = as_number(getattr(node, "grad", 0)) or 0.0
        self.roots = [self.copies[root] for root in roots]

    def _copy(self, node: Any) -> Value:
        if (data := as_number(node.data)) is None:
            raise TypeError(
                f"The data of a {type(node).__name__} must be a plain number, "
                f"but one holds a {type(node.data).__name__}."
            )
        copy, given = Value(data), links(node)
        if not given:
            return copy
        inputs = [self.copies[x] if is_node(x) else to_value(x) for x in given]
        name, slopes = str(getattr(node, "_op", "")), _slopes(node, given)
        readings = [
            ours for ours in _readings(name, node, inputs, slopes) if close(ours.data, data)
        ]
        agreeing = [ours for ours in readings if _has_slopes(ours, inputs, slopes)]
        # An op with no name is only known by its numbers, so all of them must agree.
        if ours := next(iter(agreeing or (readings if name else ())), None):
            relink(copy, ours._rule, Wide(operands(ours), local_slopes(ours)))
            self.known.add(copy)
        else:
            relink(copy, Rule(name), Wide(tuple(inputs), slopes))
        return copy

    def mark_constants(self, named: Container[Value]) -> None:
        """Mark as constants the leaves that have no name and one use.

        Their class wraps the 2 in `x * 2` like any input, but nobody keeps hold of it.
        """
        uses = Counter(x for node in self.copies.values() for x in set(operands(node)))
        leaves = [x for x in uses if not operands(x)]
        if any(leaf in named for leaf in leaves):
            for leaf in leaves:
                if uses[leaf] == 1 and leaf not in named:
                    leaf._rule = CONSTANT

    @property
    def knows_every_op(self) -> bool:
        return all(copy in self.known for copy in self.copies.values() if operands(copy))


def in_order(roots: Sequence[Any]) -> list[Any]:
    """Their nodes, each after its operands."""
    done: dict[Any, None] = {}
    entered, stack = set(), [(root, False) for root in reversed(roots)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            if node in entered:
                raise ValueError(
                    f"A {type(node).__name__} in this graph was made from itself. "
                    "Each operation must return a new one, and leave its operands as they were."
                )
            entered.add(node)
            stack += [(node, True), *((x, False) for x in reversed(links(node)) if is_node(x))]
    return list(done)


def is_node(x: Any) -> bool:
    return isinstance(x, Value) or is_foreign(x)


def links(node: Any) -> list[Any]:
    """Its operands. A set has lost their order, but its `_backward` closure still has them."""
    kept = node._children if hasattr(node, "_children") else node._prev
    if not isinstance(kept, (set, frozenset)):
        return list(kept or ())
    captured = _captured(node)
    met = dict.fromkeys(map(id, _flattened([captured.get("self"), *captured.values()], depth=3)))
    place = {key: k for k, key in enumerate(met)}
    return sorted(kept, key=lambda x: (place.get(id(x), len(met)), str(getattr(x, "data", x))))


def _flattened(items: Sequence[Any], depth: int) -> Iterator[Any]:
    for item in items:
        is_nested = depth > 1 and isinstance(item, (list, tuple))
        yield from _flattened(item, depth - 1) if is_nested else [item]


def _captured(node: Any) -> dict[str, Any]:
    """The variables in its `_backward` closure."""
    step, found = getattr(node, "_backward", None), {}
    if cells := getattr(step, "__closure__", None):
        for name, cell in zip(step.__code__.co_freevars, cells):  # type: ignore[union-attr]
            with suppress(ValueError):  # one that was never assigned
                found[name] = cell.cell_contents
    return found


def _readings(name: str, node: Any, inputs: list[Value], slopes: list[Number]) -> Iterator[Value]:
    """Our results for all that their op could be."""
    name, orders = name.strip().lower(), [inputs]
    is_power = name.startswith(("**", "^", "pow"))  # x**2 at 2 must not be taken for x**x
    if len(inputs) == 2:
        orders.append(inputs[::-1])
    elif len(inputs) == 1 and not is_power and as_number(_captured(node).get("other")) is None:
        orders.append(inputs * 2)  # a set holds the operands of `x * x` once
    for order in orders:
        if not name:
            yield from (KNOWN_OPS[key](*order) for key in GUESSES if key[1] == len(order))
        elif op := KNOWN_OPS.get((name, len(order))):
            yield op(*order)
    if len(inputs) == 1 and is_power:
        written = name.lstrip("*^pow").strip("( )")
        for exponent in [written] if written else map(as_number, _captured(node).values()):
            with suppress(TypeError, ValueError):
                yield inputs[0] ** _tidy(float(exponent))  # type: ignore[arg-type]
    elif len(inputs) == 1 and not name and node.data:
        yield inputs[0] ** _tidy(round(real(slopes[0] * inputs[0].data / node.data), 6))


def _tidy(exponent: float) -> Number:
    return int(exponent) if exponent.is_integer() else exponent


def _has_slopes(ours: Value, inputs: list[Value], slopes: list[Number]) -> bool:
    def total(x: Value, nodes: Sequence[Value], numbers: Sequence[Number]) -> Number:
        return sum(slope for node, slope in zip(nodes, numbers) if node is x)

    nodes, numbers = operands(ours), local_slopes(ours)
    return all(close(total(x, nodes, numbers), total(x, inputs, slopes)) for x in inputs)


def has_step(node: Any) -> bool:
    return hasattr(node, "_local_grads") or hasattr(node, "_backward")


def _slopes(node: Any, inputs: list[Any]) -> list[Number]:
    """Their slopes: what their step makes of a gradient of 1. NaN where it does not say."""
    if len(given := getattr(node, "_local_grads", ())) == len(inputs):
        return list(given)
    received = run_step(node, 1.0, dict.fromkeys(filter(is_node, inputs), 0.0))
    return [math.nan if isinstance(got := received.pop(x, 0), str) else got for x in inputs]


def run_step(node: Any, upstream: Number, before: dict[Any, Number]) -> dict[Any, Number | str]:
    """The operands' gradients after their step for `node`, or what went wrong in it."""
    after = dict(before)
    if hasattr(node, "_local_grads"):
        for x, slope in zip(links(node), node._local_grads):
            if x in after:
                after[x] += slope * upstream
        return after
    try:
        with borrowed([node, *before, *filter(is_node, _captured(node).values())]):
            for x, grad in (*before.items(), (node, upstream)):
                x.grad = grad
            node._backward()
            after = {x: x.grad for x in before}
    except Exception as error:  # whatever a student's code raises is a finding
        return dict.fromkeys(before, f"raises {type(error).__name__}")
    return {
        x: f"leaves a {printable(type(grad).__name__)}" if as_number(grad) is None else grad
        for x, grad in after.items()
    }


@contextmanager
def borrowed(nodes: list[Any]) -> Iterator[None]:
    """Put their numbers back afterwards: `data` too, as a mistaken step may write to it."""
    saved = [(node, node.data, node.grad) for node in nodes]
    try:
        yield
    finally:
        for node, data, grad in saved:
            node.data, node.grad = data, grad


def close(a: Number, b: Number) -> bool:
    a, b = real(a), real(b)
    return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12) or (a != a and b != b)
