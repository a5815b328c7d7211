"""Find out which nodes depend on a derivative's variables, and which on weights from outside.

`grad(f)(2.0)` calls `f` with a fresh Value in place of 2.0, which is called a *variable*. `f` was
written for floats, so the variables and all that is computed from them *stand for floats*: `==`,
`if` and `copy` treat them as they would treat floats.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..engine import CONSTANT, Rule, Value, operands, topological_order
from .modes import outermost_derivative
from .ndarrays import call_with_hooks
from .nests import refill
from .wide import Wide, relink

LINK = Rule("variable", lambda x, y: 1)  # from a variable to the Value that it stood for


class Descendants:
    """A set of the `sources` and of whatever is computed from them, which fills in on demand."""

    def __init__(self, sources: Iterable[Value] = ()) -> None:
        self.found = set(sources)
        self._seen = set(self.found)

    def __contains__(self, root: Value) -> bool:
        for node in topological_order(root, self._seen):
            if not self.found.isdisjoint(operands(node)):
                self.found.add(node)
        return root in self.found


_moving: ContextVar[Descendants | None] = ContextVar("moving", default=None)
_from_arrays: ContextVar[Descendants | None] = ContextVar("from_arrays", default=None)


@contextmanager
def standing_for_floats(
    variables: Iterable[Value], in_arrays: Iterable[Value] = ()
) -> Iterator[None]:
    """Within the block, these leaves and their descendants compare and copy as floats do.

    Those `in_arrays` stand for NumPy's floats.
    """
    moving, from_arrays = _moving.get() or Descendants(), _from_arrays.get() or Descendants()
    moving.found.update(variables)
    from_arrays.found.update(in_arrays)
    tokens = _moving.set(moving), _from_arrays.set(from_arrays if from_arrays.found else None)
    try:
        yield
    finally:
        _moving.reset(tokens[0])
        _from_arrays.reset(tokens[1])


def call_on(
    variables: list[Value], f: Callable[..., Any], args: Any, kwargs: Any, places: list[int]
) -> Any:
    """Call `f` with `variables` for the numbers in the arguments at `places`."""
    args, unused, in_arrays = list(args), iter(variables), list[Value]()
    for i in places:
        args[i] = refill(args[i], unused, in_arrays)
    with standing_for_floats(variables, in_arrays):
        return call_with_hooks(f, args, kwargs)


def some_stand_for_floats() -> bool:
    """Whether this thread is inside a `standing_for_floats` block."""
    return _moving.get() is not None


def stands_for_numpys_float(x: object) -> bool:
    """Whether `x` is a Value that comes from an array, and so stands for an `np.float64`."""
    return (nodes := _from_arrays.get()) is not None and isinstance(x, Value) and x in nodes


def stands_for_a_float(node: Value) -> bool:
    """Whether the function being differentiated would have a plain float in place of `node`."""
    return (moving := _moving.get()) is not None and (node._rule is CONSTANT or node in moving)


def weights_under(order: Sequence[Value], roots: Sequence[Value]) -> set[Value]:
    """The leaves of this graph whose gradients somebody could ask for after the derivative.

    A Value that the function made for itself, like the start of `sum(terms, Value(0))`, is not one
    of them. Neither is a constant, or the result of `detach`.
    """
    this_call = outermost_derivative.get()
    return {
        node
        for node in {*roots}.union(*map(operands, order))
        if not operands(node)
        and node._rule is not CONSTANT
        and node._rule.name != "detach"
        and getattr(node, "_made_in", None) is not this_call
    }


def retire(variable: Value, original: Value | None) -> None:
    """Make a finished variable a constant, or link it to the Value that it stood for."""
    if original is not None:
        relink(variable, LINK, Wide((original,), (1,)))
    else:
        variable._rule = CONSTANT


def bypass(order: Iterable[Value], originals: dict[Value, Value]) -> None:
    """Make the nodes that use these variables use their originals, as if there had been none."""
    original = originals.get
    for node in order:
        if node._a is not None:
            node._a, node._b = original(node._a, node._a), original(node._b, node._b)
        elif type(node._wide) is Wide:  # a `_backward` closure would still write to the variable
            inputs = node._wide.operands
            if not originals.keys().isdisjoint(inputs):
                node._wide.operands = tuple(map(original, inputs, inputs))
