"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian` and `hessian`.

    grad(lambda x: x**3)(2.0)          # 12.0
    grad(grad(lambda x: x**3))(2.0)    # 12.0 again: 6x

To nest, the inner backward pass multiplies Values where `backward` multiplies numbers, so that
its answer is a graph like any other. Each derivative makes fresh nodes for its own variables,
which keeps inner and outer ones apart. Nothing here changes anybody's `.grad`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from .branches import Choice
from .define import one_for_each, warning_is_on
from .engine import Value, record, recording, setting, to_value, topological_order
from .floats import Traced
from .views import local_slopes, operands

Function = Callable[..., Any]

_inside_derivative = ContextVar("inside_derivative", default=False)


def value_and_grad(f: Function) -> Function:
    """A function that gives `f(x, ...)` and its gradient with respect to `x`."""

    def value_and_gradient(x: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, derivative = _differentiate(f, x, args, kwargs)
        if _is_sequence(value):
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
    given = list(x) if _is_sequence(x) else [x]
    nested = _inside_derivative.get() or any(isinstance(item, Value) for item in given)
    with setting(recording, True):
        variables = [_fresh_variable(item) for item in given]
        with setting(_inside_derivative, True):
            result = f(list(variables) if _is_sequence(x) else variables[0], *args, **kwargs)
        outputs = [to_value(y) for y in (result if _is_sequence(result) else [result])]
        with setting(warning_is_on, False):
            rows = [_gradient(y, variables, nested) for y in outputs]
    values = outputs if nested else [y.data for y in outputs]
    derivatives = [_shaped_like(x, row) for row in rows]
    return _shaped_like(result, values), _shaped_like(result, derivatives)


def _fresh_variable(x: Any) -> Value:
    if isinstance(x, Value):
        return record(x.data, Choice("variable"), (x,), (1,))
    return Value(float(x) if isinstance(x := to_value(x).data, int) else x)


def _gradient(root: Value, variables: Sequence[Value], as_values: bool) -> list[Any]:
    """The backward pass, from `root` as far as `variables`, with the gradients kept aside."""
    affected = set(variables)
    between = []
    for node in topological_order(root):
        if not affected.isdisjoint(operands(node)):
            affected.add(node)
            between.append(node)

    slopes_of = _slopes_as_values if as_values else local_slopes
    grads: dict[Value, Any] = {root: 1}
    for node in reversed(between):
        upstream = grads[node]
        for operand, slope in zip(operands(node), slopes_of(node)):
            if operand in affected:
                share = slope * upstream
                grads[operand] = grads[operand] + share if operand in grads else share
    found = [grads.get(variable, 0) for variable in variables]
    if as_values:
        return [to_value(g) for g in found]
    return [float(g) if isinstance(g, int) else g for g in found]


def _slopes_as_values(node: Value) -> Sequence[Any]:
    rule = node._rule
    if isinstance(rule, Choice):
        return local_slopes(node)
    if rule.slopes is None:
        raise TypeError(
            f"The op {rule.name!r} gives its slopes as plain numbers, so it has no second "
            "derivative. Declare it with mg.define_op."
        )
    return one_for_each(operands(node), rule.slopes(*operands(node), node), rule.name)


def _is_sequence(x: Any) -> bool:
    return hasattr(x, "__len__") and getattr(x, "shape", None) != ()


def _shaped_like(model: Any, items: list[Any]) -> Any:
    if not _is_sequence(model):
        return items[0]
    import numpy as np

    symbolic = any(isinstance(item, (Value, Traced)) for item in items)
    return np.array(items, dtype=object if symbolic else None)
