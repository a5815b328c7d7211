"""micrograd's names for what is in a node: `_prev`, `_op` and `_backward`.

Courses that teach with micrograd read these attributes, and students assign to them when they add
an operation. A node keeps its operands and slopes in another form, so each name is a property.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ..engine import Rule, Value, operands
from .floats import Number
from .folded import unfold
from .modes import recording
from .nodes import local_slopes
from .wide import Wide, relink


class Closure(Wide):
    """A backward step that the user wrote: `node._backward = step`."""

    __slots__ = ("step",)

    def __init__(self, operands: tuple[Value, ...], step: Callable[[], None]) -> None:
        super().__init__(operands, ())
        self.step = step

    def pass_back(self, grad: Number) -> None:
        self.step()

    def local_slopes(self, node: Value) -> tuple[Number, ...]:
        """Find the slopes hidden in the step: send a gradient of 1 through it, then undo that."""
        with gradients_set_to(0, [node, *self.operands]):
            node.grad = 1
            self.step()
            received = {operand: operand.grad for operand in self.operands}
        return tuple(received.pop(operand, 0) for operand in self.operands)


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


def _link(node: Value, children: Iterable[Value], op: str | Iterable[Number]) -> None:
    """Set up a node made by hand: `Value(t, (x,), "tanh")`, or `Value(t, (x,), (slope,))`."""
    inputs = _checked(children)
    name, slopes = (op, ()) if isinstance(op, str) else ("", tuple(op))
    if not isinstance(op, str) and len(slopes) != len(inputs):
        raise ValueError(f"Got {len(slopes)} local slope(s) for {len(inputs)} operand(s).")
    if recording.get():
        relink(node, Rule(name), Wide(inputs, slopes) if inputs else None)


def _checked(children: Iterable[Value]) -> tuple[Value, ...]:
    children = tuple(children)
    for child in children:
        if not isinstance(child, Value):
            raise TypeError(f"A node's operands must be Values, not a {type(child).__name__}.")
    return children


def _set_prev(node: Value, children: Iterable[Value]) -> None:
    step = node._wide.step if isinstance(node._wide, Closure) else None
    _link(node, children, node._rule.name)
    if step:
        _set_backward(node, step)


def _set_op(node: Value, name: str) -> None:
    node._rule = node._rule._replace(name=name)


def _get_backward(node: Value) -> Callable[[], None]:
    if isinstance(unfold(node)._wide, Closure):
        return node._wide.step
    # The links as they are now, so that a closure which wraps this step does not call itself.
    links = node._wide or Wide(operands(node), local_slopes(node))
    return lambda: links.pass_back(node.grad)


def _set_backward(node: Value, step: Callable[[], None]) -> None:
    if recording.get():
        relink(node, Rule(node._rule.name), Closure(operands(unfold(node)), step))


for _name, _view in {
    "_link": _link,
    "_prev": property(lambda node: set(operands(unfold(node))), _set_prev),
    "_op": property(lambda node: node._rule.name, _set_op),
    "_backward": property(_get_backward, _set_backward),
    "_children": property(lambda node: operands(unfold(node))),
    "_local_grads": property(lambda node: local_slopes(unfold(node))),
}.items():
    setattr(Value, _name, _view)
