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
from operator import add
from typing import Any

from .core.arrays import is_scalar, to_array
from .core.floats import Traced, as_number
from .core.folded import Folded, unfolded_order
from .core.higher import slopes_as_values
from .core.modes import inside_derivative, recording, setting, warning_is_on
from .core.nests import Block, flatten, map_blocks, map_scalars, outline
from .core.nodes import data_of, gradients, local_slopes, to_value
from .core.variables import Descendants, bypass, call_on, outsiders, retire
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

    return _named(value_and_gradient, "value_and_grad", f)


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or with `has_aux`, `(gradient, aux)`."""
    return _named(_derivative(f, argnums, has_aux, one_number=True), "grad", f)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, for an `f` that returns many numbers: row i is the gradient of output i."""
    return _named(_derivative(f, argnums, has_aux, one_number=False), "jacobian", f)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the second derivatives of `f`."""
    return _named(jacobian(jacobian(f, argnums, has_aux), argnums, has_aux), "hessian", f)


def _named(derivative: Function, kind: str, f: Function) -> Function:
    if not callable(f):
        raise TypeError(f"{kind} needs a function: write {kind}(f)(x), not {kind}(f(x)).")
    derivative.__name__ = derivative.__qualname__ = f"{kind}({getattr(f, '__name__', 'f')})"
    return derivative


def _derivative(f: Function, argnums: Argnums, has_aux: bool, one_number: bool) -> Function:
    def derivative(*args: Any, **kwargs: Any) -> Any:
        _, slopes, aux = _differentiate(f, argnums, has_aux, args, kwargs, one_number)
        return (slopes, aux) if has_aux else slopes

    return derivative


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
    variables = [Value(x.data if isinstance(x, Value) else _floated(as_number(x))) for x in given]
    originals = {variable: x for variable, x in zip(variables, given) if isinstance(x, Value)}
    nested, is_recording = inside_derivative.get() or bool(originals), recording.get()
    tokens = recording.set(True), inside_derivative.set(True)
    try:
        result = call_on(variables, f, args, kwargs, places)
        result, aux = _pair(result) if has_aux else (result, None)
        if one_number and not is_scalar(result):
            raise _not_one_number(result)
        outputs = list(map(to_value, flatten(result, "The function's result")))
        roots = outputs + _values_in(aux) if has_aux else outputs
        order = _sorted(roots)

        # Which Values matter to a later gradient? The rest can be plain numbers.
        matters: Callable[[Value], bool] | None = None
        if is_recording and nested:
            matters = _is_not_constant
        elif is_recording and (outside := outsiders(order, roots, set(variables))):
            matters = Descendants(outside).__contains__
        if matters and any(type(node._rule) is Folded for node in order):
            order = list(dict.fromkeys(node for root in roots for node in unfolded_order(root)))
        slopes_of = partial(slopes_as_values, matters, originals) if matters else local_slopes
        with setting(warning_is_on, False):
            known = order if len(roots) == 1 else None
            found = (gradients(y, variables, slopes_of, known) for y in outputs)
            rows = [[grads[variable] for variable in variables] for grads in found]
        if matters and originals:
            bypass(order, originals)
    finally:
        recording.reset(tokens[0])
        inside_derivative.reset(tokens[1])
        for variable in variables:
            retire(variable, originals.get(variable) if is_recording else None)

    def finish(y: Any, as_value: bool) -> Any:
        if matters and isinstance(y, Value) and matters(y):
            return originals.get(y, y)
        number = _floated(data_of(y))
        return to_value(number) if as_value else number

    as_values = nested or any(isinstance(slope, Value) for row in rows for slope in row)
    rows = [[finish(slope, as_values) for slope in row] for row in rows]
    if has_aux:
        aux = map_scalars(lambda y: finish(y, nested) if isinstance(y, Value) else y, aux)
    slopes = _arranged(rows, result, [args[i] for i in places], isinstance(argnums, (tuple, list)))
    return finish(outputs[0], nested) if one_number else None, slopes, aux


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


def _not_one_number(result: Any) -> TypeError:
    count = len(flatten(result, "The function's result"))
    return TypeError(
        f"grad needs a function that returns one number, but it returned {count}, in a container. "
        "Add them up, or use mg.jacobian. To return more beside the number, pass has_aux=True."
    )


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
