"""IR for each elementwise operation. A comparison stays a mask until a number is needed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from .elementary import FUNCTIONS, IN_LIBM
from .ir import Register


def larger(a: Register, b: Register) -> Register:
    return (a > b).select(a, b)


ON_NUMBERS: dict[str, Callable[..., Register]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "max": larger,
    "copy": lambda x: x,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "rint": lambda x: x.intrinsic("rint"),
    "fmod": lambda a, b: a.libm("fmod", b),
    "less": operator.lt,
    "at_most": operator.le,
    "equal": Register.equals,
    "unequal": Register.differs,
    **FUNCTIONS,
}
ON_MASKS: dict[str, Callable[..., Register]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": lambda mask: mask ^ 1,
}


def as_mask(x: Register) -> Register:
    return x.differs(0.0) if x.type.is_float else x


def as_float(x: Register, element: str) -> Register:
    return x if x.type.is_float else x.select(x.function.constant(x.type.of(element), 1.0), 0.0)


def apply(op: str, arguments: Sequence[Register], element: str) -> Register:
    if op in ON_MASKS:
        return ON_MASKS[op](*map(as_mask, arguments))
    if op == "select":
        condition, if_true, if_false = arguments
        return as_mask(condition).select(as_float(if_true, element), as_float(if_false, element))
    first, *others = (as_float(x, element) for x in arguments)
    if first.type.lanes == 1 and op in IN_LIBM:
        return first.libm(op, *others)  # short to compile, and the very bits that `math` gives
    return ON_NUMBERS[op](first, *others)
