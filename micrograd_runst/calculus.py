"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian` and `hessian`.

    grad(lambda x: x**3)(2.0)          # 12.0
    grad(grad(lambda x: x**3))(2.0)    # 12.0 again: 6x

`f` runs on fresh variables, in the containers that it was given, which keeps inner and outer
derivatives apart. If the answer may be differentiated in its turn, by an outer derivative or for
a weight that `f` uses, the backward pass multiplies Values where `backward` multiplies numbers.
The answer is then a graph like any other. Nothing here changes anybody's `.grad`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .core.arrays import is_scalar, to_array
from .core.floats import as_number
from .core.higher import slopes_as_values
from .core.modes import inside_derivative, recording, setting, warning_is_on
from .core.ndarrays import explaining_mixed_arrays
from .core.nests import Block, flatten, map_blocks, map_scalars, outline, refill
from .core.nodes import data_of, gradients, local_slopes, to_value
from .core.variables import (
    Descendants,
    bypass_links,
    original_of,
    outsiders,
    retire,
    standing_for_floats,
)
from .engine import CONSTANT, Value, topological_order

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives `f(...)` and its gradient with respect to the arguments `argnums`.

    With `has_aux`, `f` returns `(number, anything)`, and that pair is the value.
    """

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, gradient, aux = _differentiate(f, argnums, has_aux, args, kwargs, one_number=True)
        return ((value, aux) if has_aux else value), gradient

    return value_and_gradient


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or with `has_aux`, `(gradient, aux)`."""

    def gradient(*args: Any, **kwargs: Any) -> Any:
        _, slopes, aux = _differentiate(f, argnums, has_aux, args, kwargs, one_number=True)
        return (slopes, aux) if has_aux else slopes

    return gradient


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, for an `f` that returns many numbers: row i is the gradient of output i."""

    def rows(*args: Any, **kwargs: Any) -> Any:
        _, slopes, aux = _differentiate(f, argnums, has_aux, args, kwargs, one_number=False)
        return (slopes, aux) if has_aux else slopes

    return rows


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the second derivatives of `f`."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def _differentiate(
    f: Function,
    argnums: Argnums,
    has_aux: bool,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    one_number: bool,
) -> tuple[Any, Any, Any]:
    """The value of `f` if it is to be one number, the derivatives, and the aux."""
    places = _places(argnums, len(args))
    given = [x for i in places for x in flatten(args[i], _called(i))]
    originals = [x for x in given if isinstance(x, Value)]
    nested = inside_derivative.get() or bool(originals)
    is_recording = recording.get()
    variables = [Value(x.data if isinstance(x, Value) else _floated(as_number(x))) for x in given]
    try:
        with setting(recording, True):
            result = _run(f, args, kwargs, places, variables)
            result, aux = _pair(result) if has_aux else (result, None)
            if one_number and not is_scalar(result):
                raise _not_one_number(result)
            outputs = list(map(to_value, flatten(result, "The function's result")))
            rows, matters = _rows(outputs, _values_in(aux), variables, nested, is_recording)
    finally:
        for variable, x in zip(variables, given):
            retire(variable, x if is_recording else None)

    linked: list[Value] = []

    def finish(y: Any, as_value: bool) -> Any:
        if isinstance(y, Value) and matters(y):
            linked.append(y)
            return original_of(y)
        number = _floated(data_of(y))
        return to_value(number) if as_value else number

    value = finish(outputs[0], nested) if one_number else None
    as_values = nested or any(isinstance(slope, Value) for row in rows for slope in row)
    rows = [[finish(slope, as_values) for slope in row] for row in rows]
    aux = map_scalars(lambda y: finish(y, nested) if isinstance(y, Value) else y, aux)
    if linked and not inside_derivative.get():
        bypass_links(linked, originals)
    inputs = [args[i] for i in places]
    return value, _arranged(rows, result, inputs, isinstance(argnums, Sequence)), aux


def _run(
    f: Function, args: Any, kwargs: dict[str, Any], places: list[int], variables: list[Value]
) -> Any:
    args, unused = list(args), iter(variables)
    for i in places:
        args[i] = refill(args[i], unused)
    with setting(inside_derivative, True), standing_for_floats(variables):
        return explaining_mixed_arrays(f, args, kwargs)


def _rows(
    outputs: list[Value], aux: list[Value], variables: list[Value], nested: bool, recorded: bool
) -> tuple[list[list[Any]], Callable[[Value], bool]]:
    """Each output's gradient, and a test for the Values that matter to a later gradient."""
    seen: set[Value] = set()
    order = [node for root in outputs + aux for node in topological_order(root, seen)]
    del seen  # `outsiders` counts references
    slopes_of: Callable[[Value], Sequence[Any]] = local_slopes
    matters: Callable[[Value], bool] = _never
    if recorded and nested:
        matters = _is_not_constant
    elif recorded and (outside := outsiders(order, outputs + aux, set(variables))):
        matters = Descendants(outside).__contains__
    if matters is not _never:
        slopes_of = partial(slopes_as_values, matters=matters)
    known_order = order if len(outputs + aux) == 1 else None
    with setting(warning_is_on, False):
        found = (gradients(y, variables, slopes_of, known_order) for y in outputs)
        return [[grads[variable] for variable in variables] for grads in found], matters


def _never(node: Value) -> bool:
    return False


def _is_not_constant(node: Value) -> bool:
    return node._rule is not CONSTANT


def _arranged(rows: list[list[Any]], result: Any, inputs: list[Any], as_tuple: bool) -> Any:
    """The containers of the result, around those of the inputs, around arrays of slopes."""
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
    numbers = list(argnums) if isinstance(argnums, Sequence) else [argnums]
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


def _not_one_number(result: Any) -> TypeError:
    count = len(flatten(result, "The function's result"))
    return TypeError(
        f"grad needs a function that returns one number, but it returned {count}, in a container. "
        "Add them up, or use mg.jacobian. To return more beside the number, pass has_aux=True."
    )


def _values_in(aux: Any) -> list[Value]:
    found: list[Any] = []
    map_scalars(lambda x: found.append(x) or x, aux)  # type: ignore[func-returns-value]
    return [x for x in found if isinstance(x, Value)]


def _floated(number: Any) -> Any:
    return float(number) if type(number) in (int, bool) else number
