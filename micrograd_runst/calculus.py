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

from .arrays import array_like, flatten, is_scalar, lists_like
from .branches import Choice
from .define import one_for_each
from .engine import Value, inner_nodes, operands, record, to_value
from .floats import as_number
from .modes import inside_derivative, recording, setting, warning_is_on
from .views import local_slopes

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
            rows = [_gradient(to_value(y), variables, as_values) for y in outputs]

    def finish(y: Any) -> Any:
        if as_values:
            return to_value(y)
        number = _floated(to_value(y).data)
        return to_value(number) if nested else number

    derivatives = [array_like(x, map(finish, row)) for row in rows]
    return array_like(result, map(finish, outputs)), array_like(result, derivatives)


def _fresh_variable(x: Any) -> Value:
    if isinstance(x, Value):
        return record(x.data, Choice("variable"), (x,), (1,))
    return Value(_floated(as_number(x)))


def _floated(number: Any) -> Any:
    return float(number) if isinstance(number, int) else number


def _gradient(root: Value, variables: Sequence[Value], as_values: bool) -> list[Any]:
    """The backward pass, from `root` as far as `variables`, with the gradients kept aside."""
    affected = set(variables)
    between = []
    for node in inner_nodes(root):
        if not affected.isdisjoint(operands(node)):
            affected.add(node)
            between.append(node)

    slopes_of = _slopes_as_values if as_values else local_slopes
    grads: dict[Value, Any] = {root: 1.0 if isinstance(root.data, float) else 1}
    for node in reversed(between):
        upstream = grads[node]
        for operand, slope in zip(operands(node), slopes_of(node)):
            if operand in affected:
                share = upstream if type(slope) is int and slope == 1 else slope * upstream
                grads[operand] = grads[operand] + share if operand in grads else share
    return [grads.get(variable, 0) for variable in variables]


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
