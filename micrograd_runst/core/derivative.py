"""Run a function on fresh Values, and sweep the graph that it makes, backward or forward.

This is the work behind each function of `calculus.py`. The fresh Values are called *variables*.
Each derivative has its own, which keeps inner and outer derivatives apart.

The answer may be differentiated in its turn, by an outer derivative or for a weight that the
function uses. Then the sweep multiplies Values where it would multiply numbers, and the answer is
a graph like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple

from ..engine import CONSTANT, Value, topological_order
from .floats import Traced, as_number
from .folded import Folded, unfolded_order
from .forward import push_forward, sweep_forward
from .higher import slopes_as_values, tangent_as_value
from .modes import inside_derivative, outermost_derivative, recording, setting, warning_is_on
from .nests import flatten, map_scalars
from .nodes import data_of, gradients, local_slopes, to_value
from .variables import Descendants, bypass, call_on, retire, weights_under
from .wide import Wide

Function = Callable[..., Any]
Rows = list[list[Any]]  # derivatives, with a row for each number in the function's result


class Graph:
    """The graph that one call of a function made, from its variables to its outputs."""

    def __init__(
        self, variables: list[Value], result: Any, outputs: list[Value], order: list[Value]
    ) -> None:
        self.variables, self.result, self.outputs, self.order = variables, result, outputs, order
        self.slopes_of: Function = local_slopes
        self.tangent_of: Function = push_forward

    def backward(self, output: Value) -> list[Any]:
        """A row of the Jacobian: how one output responds to each variable."""
        order = self.order if len(self.outputs) == 1 else None
        found = gradients(output, self.variables, self.slopes_of, order)
        return [found[variable] for variable in self.variables]

    def forward(self, direction: dict[Value, Any]) -> list[Any]:
        """How each output responds when the variables move in one direction."""
        if any(map(_has_no_forward_step, self.order)):
            self.unfold()
        found = sweep_forward(self.order, direction, self.tangent_of)
        return [0 if (tangent := found.get(y)) is None else tangent for y in self.outputs]

    def unfold(self) -> None:
        """Replace each compiled call by the nodes that it stands for."""
        if any(type(node._rule) is Folded for node in self.order):
            for output in self.outputs:
                unfolded_order(output)
            self.order = _sorted(self.outputs)


def _has_no_forward_step(node: Value) -> bool:
    """Whether `node` is the result of a compiled call that can only be swept backward."""
    return type(node._rule) is Folded and type(node._a._wide).push_forward is Wide.push_forward


class Found(NamedTuple):
    """What differentiating one call gave."""

    result: Any  # as the function returned it, for its containers
    outputs: list[Any]  # the numbers in it, as the caller is to get them
    rows: Rows
    aux: Any


def differentiate(
    f: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    places: list[int],
    has_aux: bool,
    sweep: Callable[[Graph], Rows],
    is_nested: bool = False,
) -> Found:
    """Call `f` with variables for the arguments at `places`, and `sweep` the graph."""
    given = [x for i in places for x in flatten(args[i], name_of_argument(i))]
    is_recording = recording.get()
    is_nested = is_nested or inside_derivative.get() or any(isinstance(x, Value) for x in given)
    tokens: tuple[Any, ...] = (
        recording.set(True),
        inside_derivative.set(True),
        outermost_derivative.set(outermost_derivative.get() or object()),
    )
    variables = [Value(as_variable_data(x)) for x in given]
    originals = {variable: x for variable, x in zip(variables, given) if isinstance(x, Value)}
    try:
        result = call_on(variables, f, args, kwargs, places)
        result, aux = _pair(result) if has_aux else (result, None)
        outputs = list(map(to_value, flatten(result, "The function's result")))
        graph = Graph(variables, result, outputs, _sorted(outputs))
        extras = _values_in(aux) if has_aux else []

        # Which Values matter to a later gradient? The rest can be plain numbers.
        matters: Callable[[Value], bool] | None = None
        if is_recording and is_nested:
            matters = _is_not_constant
        elif is_recording and (
            weights := weights_under(graph.order + _sorted(extras), outputs + extras)
        ):
            matters = Descendants(weights).__contains__
        if matters:
            graph.unfold()
            graph.slopes_of = cache(partial(slopes_as_values, matters, originals))
            graph.tangent_of = partial(tangent_as_value, graph.slopes_of)
        with setting(warning_is_on, False):
            rows = sweep(graph)
        if matters and originals:
            bypass(graph.order + _sorted(extras), originals)
    finally:
        for token in tokens:
            token.var.reset(token)
        for variable in variables:
            retire(variable, originals.get(variable) if is_recording else None)

    def finish(y: Any, as_value: bool = is_nested) -> Any:
        if matters and isinstance(y, Value) and matters(y):
            return originals.get(y, y)
        number = _floated(data_of(y))
        return to_value(number) if as_value else number

    as_values = is_nested or any(isinstance(slope, Value) for row in rows for slope in row)
    rows = [[finish(slope, as_values) for slope in row] for row in rows]
    if has_aux:
        aux = map_scalars(lambda y: finish(y) if isinstance(y, Value) else y, aux)
    return Found(result, list(map(finish, outputs)), rows, aux)


def _sorted(roots: list[Value]) -> list[Value]:
    seen: set[Value] = set()
    return [node for root in roots for node in topological_order(root, seen)]


def _is_not_constant(node: Value) -> bool:
    return node._rule is not CONSTANT


def name_of_argument(place: int) -> str:
    """What an error calls the argument at this position."""
    return f"The argument at position {place}" if place else "The first argument"


def _pair(result: Any) -> Any:
    if not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise TypeError("With has_aux=True, the function must return a pair: (result, aux).")
    return result


def _values_in(aux: Any) -> list[Value]:
    found: list[Value] = []

    def note(x: Any) -> Any:
        if isinstance(x, Value):
            found.append(x)
        return x

    map_scalars(note, aux)
    return found


def _floated(number: Any) -> Any:
    return add(number, 0.0) if isinstance(number, (int, Traced)) else number


def as_variable_data(x: Any) -> Any:
    """The number that a variable holds in place of `x`. A plain int becomes a float."""
    return x.data if isinstance(x, Value) else _floated(as_number(x))
