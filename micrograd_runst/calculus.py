"""Derivatives of functions: `grad`, `value_and_grad`, `jvp`, `jacobian` and `hessian`.

    grad(lambda x: x**3)(2.0)              # 12.0
    grad(grad(lambda x: x**3))(2.0)        # 12.0 again: 6x
    jvp(lambda x: x**3, (2.0,), (0.5,))    # (8.0, 6.0): the result, and how fast it moves

Each of them runs `f` on fresh Values, its *variables*, which keeps inner and outer derivatives
apart. Then it sweeps the graph, backward or forward. If the answer may be differentiated in its
turn, by an outer derivative or for a weight that `f` uses, the sweep multiplies Values where it
would multiply numbers. The answer is then a graph like any other. Nobody's `.grad` changes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple

from .core.arrays import is_scalar, to_array
from .core.floats import Traced, as_number, is_float
from .core.folded import Folded, unfolded_order
from .core.forward import push_forward, sweep_forward
from .core.higher import slopes_as_values, tangent_as_value
from .core.modes import inside_derivative, outermost_derivative, recording, setting, warning_is_on
from .core.nests import Block, flatten, like, map_blocks, map_scalars, outline, refill
from .core.nodes import data_of, gradients, local_slopes, to_value
from .core.variables import Descendants, bypass, call_on, retire, weights_under
from .core.wide import Wide
from .engine import CONSTANT, Value, topological_order

Function = Callable[..., Any]
Argnums = int | Sequence[int]
Rows = list[list[Any]]  # derivatives, with a row for each number in the function's result


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives `f(...)` and its gradient with respect to the arguments `argnums`.

    With `has_aux`, `f` returns `(number, anything)`, and that pair is the value.
    """

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        found, gradient = _derivatives(f, argnums, has_aux, args, kwargs, _gradient)
        (value,) = found.outputs
        return ((value, found.aux) if has_aux else value), gradient

    return _named(value_and_gradient, "value_and_grad", f)


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or with `has_aux`, `(gradient, aux)`."""
    return _named(_derivative(f, argnums, has_aux, _gradient), "grad", f)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, for an `f` that returns many numbers: row i is the gradient of output i.

    It sweeps forward once for each input or backward once for each output, whichever is fewer.
    """
    return _named(_derivative(f, argnums, has_aux, _jacobian), "jacobian", f)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the second derivatives of `f`."""
    return _named(jacobian(jacobian(f, argnums, has_aux), argnums, has_aux), "hessian", f)


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*primals)`, and how fast it changes as the arguments move in the direction `tangents`.

    The change is the Jacobian times that direction, found in one forward sweep. With `has_aux`,
    `f` returns `(result, anything)`, and that second part comes third.
    """
    if not callable(f):
        raise TypeError("jvp needs a function: write jvp(f, (x,), (dx,)), not jvp(f(x), ...).")
    direction = _direction(primals, tangents)

    def sweep(graph: _Graph) -> Rows:
        return [[change] for change in graph.forward(dict(zip(graph.variables, direction)))]

    is_nested = any(isinstance(x, Value) for x in direction)
    found = _differentiate(f, primals, {}, list(range(len(primals))), has_aux, sweep, is_nested)
    result = refill(found.result, iter(found.outputs))
    change = refill(found.result, (row[0] for row in found.rows))
    return (result, change, found.aux) if has_aux else (result, change)


class _Graph:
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
    return type(node._rule) is Folded and type(node._a._wide).push_forward is Wide.push_forward


def _gradient(graph: _Graph) -> Rows:
    if not is_scalar(graph.result):
        raise TypeError(
            f"grad needs a function that returns one number, but it returned {len(graph.outputs)}, "
            "in a container. Add them up, or use mg.jacobian. To return more beside the number, "
            "pass has_aux=True."
        )
    return [graph.backward(graph.outputs[0])]


def _jacobian(graph: _Graph) -> Rows:
    if not 0 < len(graph.variables) < len(graph.outputs):
        return [graph.backward(output) for output in graph.outputs]
    columns = [graph.forward({x: 1.0 if is_float(x.data) else 1}) for x in graph.variables]
    return [list(row) for row in zip(*columns)]


class _Found(NamedTuple):
    """What differentiating one call gave."""

    result: Any  # as the function returned it, for its containers
    outputs: list[Any]  # the numbers in it, as the caller is to get them
    rows: Rows
    aux: Any


def _differentiate(
    f: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    places: list[int],
    has_aux: bool,
    sweep: Callable[[_Graph], Rows],
    is_nested: bool = False,
) -> _Found:
    """Call `f` with variables for the arguments at `places`, and `sweep` the graph."""
    given = [x for i in places for x in flatten(args[i], _called(i))]
    is_recording = recording.get()
    is_nested = is_nested or inside_derivative.get() or any(isinstance(x, Value) for x in given)
    tokens: tuple[Any, ...] = (
        recording.set(True),
        inside_derivative.set(True),
        outermost_derivative.set(outermost_derivative.get() or object()),
    )
    variables = [Value(_as_float(x)) for x in given]
    originals = {variable: x for variable, x in zip(variables, given) if isinstance(x, Value)}
    try:
        result = call_on(variables, f, args, kwargs, places)
        result, aux = _pair(result) if has_aux else (result, None)
        outputs = list(map(to_value, flatten(result, "The function's result")))
        graph = _Graph(variables, result, outputs, _sorted(outputs))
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
    return _Found(result, list(map(finish, outputs)), rows, aux)


def _named(derivative: Function, kind: str, f: Function) -> Function:
    if not callable(f):
        raise TypeError(f"{kind} needs a function: write {kind}(f)(x), not {kind}(f(x)).")
    derivative.__name__ = derivative.__qualname__ = f"{kind}({getattr(f, '__name__', 'f')})"
    return derivative


def _derivative(f: Function, argnums: Argnums, has_aux: bool, sweep: Function) -> Function:
    def derivative(*args: Any, **kwargs: Any) -> Any:
        found, slopes = _derivatives(f, argnums, has_aux, args, kwargs, sweep)
        return (slopes, found.aux) if has_aux else slopes

    return derivative


def _derivatives(
    f: Function, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any, sweep: Function
) -> tuple[_Found, Any]:
    """What one call gave, and its derivatives in the containers that the caller expects."""
    places = _places(argnums, len(args))
    found = _differentiate(f, args, kwargs, places, has_aux, sweep)
    inputs, as_tuple = [args[i] for i in places], isinstance(argnums, (tuple, list))
    return found, _arranged(found.rows, found.result, inputs, as_tuple)


def _direction(primals: Any, tangents: Any) -> list[Any]:
    """The numbers in `tangents`, in the order of those in `primals`."""
    if not all(isinstance(x, (tuple, list)) for x in (primals, tangents)):
        raise TypeError(
            "jvp takes a tuple of arguments and a tuple of their tangents, even if there is only "
            "one: write jvp(f, (x,), (dx,))."
        )
    if len(primals) != len(tangents):
        raise ValueError(f"jvp got {len(primals)} argument(s) but {len(tangents)} tangent(s).")
    direction = []
    for place, (primal, tangent) in enumerate(zip(primals, tangents)):
        flatten(primal, _called(place))  # for its errors
        tangent = _ordered_like(primal, tangent)
        direction += flatten(tangent, f"The tangent at position {place}")
        if outline(primal) != outline(tangent):
            raise ValueError(
                f"{_called(place)} and its tangent differ in shape. Give the tangent the same "
                "containers, keys and lengths, with a number for each number."
            )
    return [x if isinstance(x, Value) else _as_float(x) for x in direction]


def _ordered_like(primal: Any, tangent: Any) -> Any:
    """`tangent`, with the keys of its dicts and its pandas labels in the order of `primal`'s."""
    if isinstance(primal, Mapping) and isinstance(tangent, Mapping):
        if primal.keys() == tangent.keys():
            return like(primal, [_ordered_like(primal[key], tangent[key]) for key in primal])
    elif isinstance(primal, (list, tuple)) and isinstance(tangent, (list, tuple)):
        if len(primal) == len(tangent):
            return like(primal, list(map(_ordered_like, primal, tangent)))
    elif hasattr(primal, "iloc") and hasattr(tangent, "iloc") and primal.shape == tangent.shape:
        is_aligned = all(a.equals(b) for a, b in zip(primal.axes, tangent.axes))
        return tangent if is_aligned else tangent.loc[tuple(primal.axes)]
    return tangent


def _sorted(roots: list[Value]) -> list[Value]:
    seen: set[Value] = set()
    return [node for root in roots for node in topological_order(root, seen)]


def _is_not_constant(node: Value) -> bool:
    return node._rule is not CONSTANT


def _arranged(rows: list[list[Any]], result: Any, inputs: list[Any], as_tuple: bool) -> Any:
    """The containers of the result, around those of the inputs, around arrays of slopes."""
    if not as_tuple and is_scalar(result) and is_scalar(inputs[0]):
        return rows[0][0]
    across, stop = [], 0
    for x in inputs:
        blocks, stop = outline(x, stop)
        across.append(blocks)
    columns = tuple(across) if as_tuple else across[0]

    def array(down: Block, along: Block) -> Any:
        slopes = [rows[i][j] for i in down.span for j in along.span]
        shape = down.shape + along.shape
        return to_array(slopes, shape) if shape else slopes[0]

    outputs, _ = outline(result, keep_tuples=not isinstance(columns, Block))
    return map_blocks(lambda down: map_blocks(partial(array, down), columns), outputs)


def _places(argnums: Any, count: int) -> list[int]:
    numbers = list(argnums) if isinstance(argnums, (tuple, list)) else [argnums]
    if not all(hasattr(i, "__index__") and -count <= i < count for i in numbers):
        raise TypeError(
            f"argnums={argnums!r} must give positions among the {count} positional argument(s). "
            "Write grad(f)(x), and pass what you differentiate by position, not by name."
        )
    places = [i % count for i in numbers]
    if len(set(places)) < len(places):
        raise ValueError(f"argnums={argnums!r} names an argument twice.")
    return places


def _called(place: int) -> str:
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


def _as_float(x: Any) -> Any:
    return x.data if isinstance(x, Value) else _floated(as_number(x))
