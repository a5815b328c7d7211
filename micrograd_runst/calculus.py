"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian` and `hessian`.

    grad(lambda x: x**3)(2.0)          # 12.0
    grad(grad(lambda x: x**3))(2.0)    # 12.0 again: 6x

To nest, the inner backward pass multiplies Values where `backward` multiplies numbers, so that
its answer is a graph like any other. Each derivative makes fresh nodes for its own variables,
which keeps inner and outer ones apart. Nothing here changes anybody's `.grad`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .branches import Choice
from .core.arrays import array_like, flatten, is_scalar, lists_like
from .core.define import one_for_each
from .core.floats import as_number
from .core.modes import inside_derivative, recording, setting, warning_is_on
from .core.nodes import gradients, local_slopes, to_value
from .core.wide import record_wide
from .engine import Value, operands

Function = Callable[..., Any]


def value_and_grad(f: Function) -> Function:
    """A function that gives `f(x, ...)` and its gradient with respect to `x`."""

    def value_and_gradient(x: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, derivative = _differentiate(f, x, args, kwargs)
        if not is_scalar(value):
            raise TypeError(
                f"grad needs a function that returns one number, but it returned {len(value)}. "
                "Add them up, or use mg.jacobian."
            )
        return value, derivative

    return value_and_gradient


def grad(f: Function) -> Function:
    """A function that gives the gradient of `f(x, ...)` with respect to `x`."""
    both = value_and_grad(f)
    return lambda x, *args, **kwargs: both(x, *args, **kwargs)[1]


def jacobian(f: Function) -> Function:
    """Like `grad`, for an `f` that returns a list: row i is the gradient of output i."""
    return lambda x, *args, **kwargs: _differentiate(f, x, args, kwargs)[1]


def hessian(f: Function) -> Function:
    """A function that gives the second derivatives of `f(x, ...)` with respect to `x`."""
    return jacobian(grad(f))


def _differentiate(
    f: Function, x: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    given = flatten(x, "The first argument")
    nested = inside_derivative.get() or any(isinstance(item, Value) for item in given)
    as_values = nested and recording.get()
    with setting(recording, True):
        variables = list(map(_fresh_variable, given))
        with setting(inside_derivative, True):
            result = f(lists_like(x, variables), *args, **kwargs)
        outputs = flatten(result, "The function's result")
        with setting(warning_is_on, False):
            slopes_of = _slopes_as_values if as_values else local_slopes
            found = (gradients(to_value(y), variables, slopes_of) for y in outputs)
            rows = [[grads[variable] for variable in variables] for grads in found]

    def finish(y: Any) -> Any:
        if as_values:
            return to_value(y)
        number = _floated(to_value(y).data)
        return to_value(number) if nested else number

    derivatives = [array_like(x, map(finish, row)) for row in rows]
    return array_like(result, map(finish, outputs)), array_like(result, derivatives)


def _fresh_variable(x: Any) -> Value:
    if isinstance(x, Value):
        return record_wide(x.data, Choice("variable"), (x,), (1,))
    return Value(_floated(as_number(x)))


def _floated(number: Any) -> Any:
    return float(number) if isinstance(number, int) else number


def _slopes_as_values(node: Value) -> Sequence[Any]:
    rule = node._rule
    if isinstance(rule, Choice):
        return local_slopes(node)
    if rule.slopes is None:
        raise TypeError(
            f"The op {rule.name or 'with no name'!r} gives its slopes as plain numbers, so it "
            "has no second derivative. Declare it with mg.define_op."
        )
    return one_for_each(operands(node), rule.slopes(*operands(node), node), rule.name)
