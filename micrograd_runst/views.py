"""Look inside a node, and micrograd's names for what is there.

`local_slopes` serves pictures and higher derivatives. The properties `_prev`, `_op`
and `_backward` are what courses teach with, and what students assign to when they add an op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf

from .engine import ADD, Rule, Value, operands, pass_gradients_on
from .floats import Number
from .modes import recording


def local_slopes(node: Value) -> tuple[Number, ...]:
    """d(node)/d(operand) for each of `operands(node)`."""
    if node._rule is ADD:
        return 1, 1
    if node._left is not None:
        return (node._left_slope, node._right_slope)[: len(operands(node))]
    if node._custom_step is not None:
        return _probe(node, node._custom_step)
    return node._slopes or (0,) * len(node._operands)


def _probe(node: Value, step: Callable[[], None]) -> tuple[Number, ...]:
    """Find the slopes hidden in a closure: send a gradient of 1 through it, then undo that."""
    with gradients_set_to(0, [node, *node._operands]):
        node.grad = 1
        step()
        received = {operand: operand.grad for operand in node._operands}
    return tuple(received.pop(operand, 0) for operand in node._operands)


@contextmanager
def gradients_set_to(number: Number, nodes: Iterable[Value]) -> Iterator[None]:
    """Borrow the `.grad` of these nodes for the length of a `with` block."""
    saved = {node: node.grad for node in nodes}
    try:
        for node in saved:
            node.grad = number
        yield
    finally:
        for node, grad in saved.items():
            node.grad = grad


def rebuild(node: Value, rule: Rule, inputs: tuple[Value, ...], slopes: tuple[Number, ...]) -> None:
    """Give `node` these links, in the form that suits any number of operands."""
    node._rule, node._left, node._operands, node._slopes = rule, None, inputs, slopes
    node._last_sort = 0.0 if inputs or node._custom_step else inf


def _link(node: Value, children: Iterable[Value], op: str | Iterable[Number]) -> None:
    """Set up a node made by hand: `Value(t, (x,), "tanh")`, or `Value(t, (x,), (slope,))`."""
    inputs = _checked(children)
    name, slopes = (op, ()) if isinstance(op, str) else ("", tuple(op))
    if not isinstance(op, str) and len(slopes) != len(inputs):
        raise ValueError(f"Got {len(slopes)} local slope(s) for {len(inputs)} operand(s).")
    if recording.get():
        rebuild(node, Rule(name), inputs, slopes)


def _checked(children: Iterable[Value]) -> tuple[Value, ...]:
    children = tuple(children)
    for child in children:
        if not isinstance(child, Value):
            raise TypeError(f"A node's operands must be Values, not a {type(child).__name__}.")
    return children


def _get_prev(node: Value) -> set[Value]:
    return set(operands(node))


def _set_prev(node: Value, children: Iterable[Value]) -> None:
    if recording.get():
        rebuild(node, Rule(node._rule.name), _checked(children), ())


def _set_op(node: Value, name: str) -> None:
    slopes = () if node._custom_step else local_slopes(node)
    rebuild(node, node._rule._replace(name=name), operands(node), slopes)


def _get_backward(node: Value) -> Callable[[], None]:
    return node._custom_step or partial(_step, node, operands(node), local_slopes(node))


def _step(node: Value, inputs: tuple[Value, ...], slopes: tuple[Number, ...]) -> None:
    # Through a twin, so that a closure which wraps this step and replaces it does not recurse.
    twin = Value(0.0)
    twin._operands, twin._slopes, twin.grad = inputs, slopes, node.grad
    pass_gradients_on([twin])


def _set_backward(node: Value, step: Callable[[], None]) -> None:
    if recording.get():
        node._custom_step = step
        rebuild(node, Rule(node._rule.name), operands(node), ())


for _name, _view in {
    "_link": _link,
    "_prev": property(_get_prev, _set_prev),
    "_op": property(lambda node: node._rule.name, _set_op),
    "_backward": property(_get_backward, _set_backward),
    "_children": property(operands),
    "_local_grads": property(local_slopes),
}.items():
    setattr(Value, _name, _view)
