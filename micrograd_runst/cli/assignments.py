"""Read the values of a formula's variables, typed as in "a=2 b = -3, c=6,5 d=pi/2"."""

from __future__ import annotations

import re

from ..engine import Value
from ..viz.text import printable
from .formula import NAME, build, normalised, plain


def read_assignments(text: str) -> dict[str, Value]:
    """A labelled leaf for each name, under its plain spelling."""
    stray, *pieces = re.split(rf"(?<![\w.])({NAME})\s*=", normalised(text))
    if stray.strip(" ,;"):
        raise ValueError(
            f"Expected a value such as a=2, but got {printable(stray.strip())!r}. "
            "If that is part of the formula, put the whole formula in quotes."
        )
    variables: dict[str, Value] = {}
    for name, typed in zip(pieces[::2], pieces[1::2]):
        if plain(name) in variables:
            raise ValueError(f"The variable {name!r} is given twice.")
        variables[plain(name)] = Value(_number(name, typed.strip().rstrip(" ,;")), label=name)
    return variables


def number_from(typed: str) -> float:
    """A number, or a formula with no variables."""
    if re.fullmatch(r"[-+]?(inf|nan)", typed, re.IGNORECASE):
        return float(typed)
    return build(typed, {}).data


def _number(name: str, typed: str) -> float:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", typed):
        raise ValueError(
            f"The comma in {name}={typed} could mark decimals or thousands. "
            f"Write {typed.replace(',', '.')} or {typed.replace(',', '')}."
        )
    if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", typed):
        typed = typed.replace(",", ".")
    try:
        return number_from(typed)
    except ValueError:
        raise ValueError(
            f"The value of {name!r} must be a number, such as 2.5 or pi/2, "
            f"not {printable(typed)!r}."
        ) from None
