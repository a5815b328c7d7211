"""Derivatives of functions: `grad`, `value_and_grad`, `jvp`, `jacobian` and `hessian`.

    grad(lambda x: x**3)(2.0)              # 12.0
    grad(grad(lambda x: x**3))(2.0)        # 12.0 again: 6x
    jvp(lambda x: x**3, (2.0,), (0.5,))    # (8.0, 6.0): the result, and how fast it moves

They nest to any order, and change nobody's `.grad`. This file reads their arguments and arranges
their results. `core/derivative.py` runs the function and sweeps its graph.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .core.arrays import is_scalar, to_array
from .core.derivative import Found, Graph, Rows, as_variable_data, differentiate, name_of_argument
from .core.floats import is_float
from .core.nests import Block, flatten, like, map_blocks, outline, refill
from .engine import Value

Function = Callable[..., Any]
Argnums = int | Sequence[int]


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

    def sweep(graph: Graph) -> Rows:
        return [[change] for change in graph.forward(dict(zip(graph.variables, direction)))]

    is_nested = any(isinstance(x, Value) for x in direction)
    found = differentiate(f, primals, {}, list(range(len(primals))), has_aux, sweep, is_nested)
    result = refill(found.result, iter(found.outputs))
    change = refill(found.result, (row[0] for row in found.rows))
    return (result, change, found.aux) if has_aux else (result, change)


def _gradient(graph: Graph) -> Rows:
    if not is_scalar(graph.result):
        raise TypeError(
            f"grad needs a function that returns one number, but it returned {len(graph.outputs)}, "
            "in a container. Add them up, or use mg.jacobian. To return more beside the number, "
            "pass has_aux=True."
        )
    return [graph.backward(graph.outputs[0])]


def _jacobian(graph: Graph) -> Rows:
    if not 0 < len(graph.variables) < len(graph.outputs):
        return [graph.backward(output) for output in graph.outputs]
    columns = [graph.forward({x: 1.0 if is_float(x.data) else 1}) for x in graph.variables]
    return [list(row) for row in zip(*columns)]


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
) -> tuple[Found, Any]:
    """What one call gave, and its derivatives in the containers that the caller expects."""
    places = _places(argnums, len(args))
    found = differentiate(f, args, kwargs, places, has_aux, sweep)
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
        flatten(primal, name_of_argument(place))  # for its errors
        tangent = _ordered_like(primal, tangent)
        direction += flatten(tangent, f"The tangent at position {place}")
        if outline(primal) != outline(tangent):
            raise ValueError(
                f"{name_of_argument(place)} and its tangent differ in shape. Give the tangent the "
                "same containers, keys and lengths, with a number for each number."
            )
    return [x if isinstance(x, Value) else as_variable_data(x) for x in direction]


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
