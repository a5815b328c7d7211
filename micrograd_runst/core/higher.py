"""Local slopes as Values, so that a sweep builds a graph that can be differentiated in its turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..branches import Choice
from ..engine import Rule, Value, operands
from .arrays import is_scalar
from .define import one_for_each
from .floats import Number
from .forward import push_forward
from .ndarrays import NotFollowedError
from .nodes import local_slopes
from .wide import Wide, relink, sum_of_products

_PLAIN = {int, float}


def slopes_as_values(
    matters: Callable[[Value], bool], originals: dict[Value, Value], node: Value
) -> Sequence[Any]:
    """The local slopes of `node`, found by calling its rule's formula on Values.

    A slope stays a plain number unless it `matters`, which means that a later gradient could flow
    through it. Where a variable stands for a Value, the slope uses that one of the `originals`.
    """
    rule, inputs = node._rule, operands(node)
    if originals:
        inputs = tuple(map(originals.get, inputs, inputs))
    if isinstance(rule, Choice) or not matters(node):
        return [_Slope(slope, matters) for slope in local_slopes(node)]
    if rule.slopes is None:
        slopes = _dead_ends(node, "it gives its slopes as plain numbers. Use mg.define_op")
    else:
        try:
            slopes = one_for_each(inputs, rule.slopes(*inputs, node), rule.name)
        except NotFollowedError as error:
            cause = f"its slopes call {error.call}. Make that an op too, and call the op instead"
            slopes = _dead_ends(node, cause)
    return [_Slope(slope, matters) for slope in slopes]


def tangent_as_value(
    slopes_of: Callable[[Value], Sequence[Any]], node: Value, tangents: Sequence[Any]
) -> Any:
    """A node's step in a forward sweep, where `slopes_of` gives its slopes as Values."""
    if isinstance(node._rule, Choice):  # its slopes are constants anyway
        return push_forward(node, tangents)
    return sum_of_products(slopes_of(node), tangents)


class _Slope:
    """Multiplies a gradient or a tangent, but makes no node for a product by 1."""

    __slots__ = ("matters", "slope")

    def __init__(self, slope: Any, matters: Callable[[Value], bool]) -> None:
        self.slope, self.matters = slope, matters

    def __mul__(self, grad: Any) -> Any:
        slope = self.slope
        if isinstance(slope, Value) and not self.matters(slope):
            slope = slope.data
        if type(slope) in _PLAIN and abs(slope) == 1:
            return grad if slope == 1 else -grad
        if type(grad) in _PLAIN and abs(grad) == 1 and is_scalar(slope):
            return slope if grad == 1 else -slope
        return slope * grad


class _NoFormula(Wide):
    """The operands of a slope that is known only as a number. To sweep through it is an error."""

    __slots__ = ("message",)

    def __init__(self, node: Value, cause: str) -> None:
        super().__init__(operands(node), ())
        name = node._rule.name or "with no name"
        self.message = f"The op {name!r} has no second derivative, because {cause}."

    def pass_back(self, grad: Number) -> NoReturn:
        raise TypeError(self.message)

    def local_slopes(self, node: Value) -> NoReturn:
        self.pass_back(1)


def _dead_ends(node: Value, cause: str) -> tuple[Value, ...]:
    """The local slopes of `node`, as Values that raise an error if they are differentiated."""
    slopes = tuple(map(Value, local_slopes(node)))
    for slope in slopes:
        relink(slope, Rule(f"slope of {node._rule.name}"), _NoFormula(node, cause))
    return slopes
