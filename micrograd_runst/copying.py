"""`copy`, `deepcopy` and `pickle` for Values, however deep the graph.

Python copies by recursion, one call for each link, so a long chain would exhaust the stack. Here
a node's ancestors go first, oldest first: each then finds that its operands are already done.
A `_backward` closure belongs to the original nodes, so a copy gets the slopes that it stands for.
Inside a derivative, a Value that stands for a float is its own copy, as a float is.
"""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Container
from functools import cache
from types import MemberDescriptorType
from typing import Any

from .core.folded import unfold
from .core.modes import outermost_derivative
from .core.nodes import local_slopes
from .core.variables import stands_for_a_float
from .core.wide import Wide, relink
from .engine import ADD, CONSTANT, LEAF, MULTIPLY, Rule, Value, operands, topological_order
from .reductions import DOT

State = tuple[Any, ...]

_SHARED_RULES = {"leaf": LEAF, "constant": CONSTANT, "+": ADD, "*": MULTIPLY, "dot": DOT}
_NAMES_OF_RULES = {id(rule): name for name, rule in _SHARED_RULES.items()}


def _shallow_copy(node: Value) -> Value:
    if stands_for_a_float(node):
        return node
    copied = _blank(type(unfold(node)))
    _fill(copied, node.data, node.grad, node._rule, operands(node), *_slopes_and_extras(node))
    return copied


def _deep_copy(root: Value, memo: dict[int, Any]) -> Value:
    if stands_for_a_float(root):
        return root
    inner = [*_ancestors(root, done=memo), root]
    nodes = dict.fromkeys(x for node in inner for x in (*operands(node), node) if id(x) not in memo)
    for node in nodes:
        memo[id(node)] = _blank(type(node))
    for node in nodes:
        inputs = tuple([memo[id(operand)] for operand in operands(node)])
        slopes, extras = _slopes_and_extras(node)
        extras = extras and copy.deepcopy(extras, memo)
        _fill(memo[id(node)], node.data, node.grad, node._rule, inputs, slopes, extras)
    return memo[id(root)]


class _Pickled(set[int]):
    """The ids of the inner nodes that one pickler has met, as pickle does not show its own memo.

    That pickler's memo keeps this set alive, and this thread refers to it weakly. It only saves
    work: every node is written in full whatever the set says.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


_this_thread = threading.local()


def _reduce(node: Value) -> tuple[Any, ...]:
    if stands_for_a_float(node):
        raise TypeError(
            "Pickling a number inside a derivative would cut it off from its gradient. Use "
            "copy.deepcopy, keep the work in this process, or pickle x.data."
        )
    first: tuple[Any, ...] = ()
    if inputs := operands(unfold(node)):
        done = _this_thread.pickled() if hasattr(_this_thread, "pickled") else None
        if done is None or id(node) in done:  # a pickler never asks twice, so this is a new one
            first = (done := _Pickled(),)
            _this_thread.pickled = weakref.ref(done)
        done.add(id(node))
        if any(id(x) not in done and operands(x) for x in inputs):
            first += tuple(_ancestors(node, done))
    # A function of slopes may not pickle. It is for nodes made inside mg.grad, so no copy needs it.
    rule = _NAMES_OF_RULES.get(id(node._rule)) or (node._rule.name,)
    slopes, extras = _slopes_and_extras(node)
    # A pickler keeps each tuple that it meets, and the collector rescans them all: so make few.
    state = (first, node.data, node.grad, rule, extras, *inputs, *slopes)
    return _blank, () if type(node) is Value else (type(node),), state


def _set_state(node: Value, state: State) -> None:
    (_, data, grad, rule, extras), links = state[:5], state[5:]
    n = len(links) // 2
    _fill(node, data, grad, _SHARED_RULES.get(rule) or Rule(*rule), links[:n], links[n:], extras)


class _Seen(set[Value]):
    """For a sort that goes no further than the nodes whose ids are in `done`."""

    def __init__(self, root: Value, done: Container[int]) -> None:
        self.root, self.done = root, done

    def __contains__(self, node: Any) -> bool:
        unfold(node)
        return (id(node) in self.done and node is not self.root) or super().__contains__(node)


def _ancestors(root: Value, done: Container[int]) -> list[Value]:
    """The operations that led to `root` and are not `done`, oldest first."""
    return topological_order(root, _Seen(root, done))[:-1]


def _slopes_and_extras(node: Value) -> tuple[Any, Any]:
    """The local slopes, and the attributes that users added: a label, `p.m`, a subclass's slots."""
    if type(node) is Value and not vars(node):
        return local_slopes(node), None
    extras = dict(vars(node))
    for name in _added_slots(type(node)):  # type: ignore[arg-type]
        if hasattr(node, name):
            extras[name] = getattr(node, name)
    return local_slopes(node), extras or None


@cache
def _added_slots(cls: type) -> list[str]:
    members = (item for base in cls.__mro__ if base is not Value for item in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def _blank(cls: type[Value] = Value) -> Value:
    node = object.__new__(cls)
    node._made_in = outermost_derivative.get()
    return node


def _fill(node: Value, *fields: Any) -> None:
    node.data, node.grad, rule, inputs, slopes, extras = fields
    if rule is ADD or rule is MULTIPLY:
        node._rule, node._wide = rule, None
        (node._a, node._b), (node._slope_a, node._slope_b) = inputs, slopes
    else:
        relink(node, rule, Wide(inputs, slopes) if inputs else None)
    if extras:
        for name, attribute in extras.items():
            object.__setattr__(node, name, attribute)


for _name, _method in {
    "__copy__": _shallow_copy,
    "__deepcopy__": _deep_copy,
    "__reduce__": _reduce,
    "__setstate__": _set_state,
}.items():
    setattr(Value, _name, _method)
