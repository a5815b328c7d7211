"""Look inside a node without changing it, and micrograd's names for what is there.

`operands` and `local_slopes` serve pictures and higher derivatives. The properties `_prev`, `_op`
and `_backward` are what courses teach with, and what students assign to when they add an op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from .engine import Rule, Value, pass_gradients_on, record
from .floats import Number


def operands(node: Value) -> tuple[Value, ...]:
    """What `node` was made from, in order. `x * x` lists `x` twice."""
    return node._operands if node._left is None else (node._left, node._right)


def local_slopes(node: Value) -> tuple[Number, ...]:
    """d(node)/d(operand) for each of `operands(node)`."""
    if node._left is not None:
        return node._left_slope, node._right_slope
    if node._custom_step is not None:
        return _probe(node, node._custom_step)
    return node._slopes or (0,) * len(node._operands)


def _probe(node: Value, step: Callable[[], None]) -> tuple[Number, ...]:
    """Find the slopes hidden in a closure: send a gradient of 1 through it, then undo that."""
    saved = {value: value.grad for value in (node, *node._operands)}
    try:
        for operand in node._operands:
            operand.grad = 0
        node.grad = 1
        step()
        received = {operand: operand.grad for operand in node._operands}
        return tuple(received.pop(operand, 0) for operand in node._operands)
    finally:
        for value, grad in saved.items():
            value.grad = grad


def _keep_in_tuples(node: Value) -> None:
    if node._left is not None:
        node._operands, node._slopes, node._left = operands(node), local_slopes(node), None


def _get_prev(node: Value) -> set[Value]:
    return set(operands(node))


def _set_prev(node: Value, children: Iterable[Value]) -> None:
    node._left, node._operands, node._slopes = None, tuple(children), ()


def _set_op(node: Value, name: str) -> None:
    node._rule = node._rule._replace(name=name)


def _get_backward(node: Value) -> Callable[[], None]:
    return node._custom_step or partial(_step, node, operands(node), local_slopes(node))


def _step(node: Value, inputs: tuple[Value, ...], slopes: tuple[Number, ...]) -> None:
    # Through a twin, so that a closure which wraps this step and replaces it does not recurse.
    twin = record(node.data, node._rule, (), slopes)
    twin._operands, twin.grad = inputs, node.grad
    pass_gradients_on([twin])


def _set_backward(node: Value, step: Callable[[], None]) -> None:
    _keep_in_tuples(node)
    node._rule = Rule(node._rule.name)
    node._custom_step = step


for _name, _view in {
    "_prev": property(_get_prev, _set_prev),
    "_op": property(lambda node: node._rule.name, _set_op),
    "_backward": property(_get_backward, _set_backward),
    "_children": property(operands),
    "_local_grads": property(local_slopes),
}.items():
    setattr(Value, _name, _view)
