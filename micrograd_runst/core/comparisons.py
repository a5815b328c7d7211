"""What a Value does where Python wants a plain number: it compares, but does not convert."""

from __future__ import annotations

from typing import NoReturn

from ..engine import Value
from .nodes import data_of


def _refuse_float(value: Value) -> NoReturn:
    raise TypeError(
        "Turning a Value into a float would lose its gradient. Use this library's functions "
        "(mg.sin(x), not math.sin(x)), or x.data for the plain number."
    )


for _name, _method in {
    "__lt__": lambda self, other: self.data < data_of(other),
    "__le__": lambda self, other: self.data <= data_of(other),
    "__gt__": lambda self, other: self.data > data_of(other),
    "__ge__": lambda self, other: self.data >= data_of(other),
    "__float__": _refuse_float,
}.items():
    setattr(Value, _name, _method)
