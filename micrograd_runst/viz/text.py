"""How numbers, operations and users' labels are written, the same in every picture and page."""

from __future__ import annotations

import math
import re
from fractions import Fraction

from ..core.floats import Number
from ..engine import Value, operands

LONGEST_LABEL = 120
# What needs no brackets in a formula: `x[0]`, `layer 2`, `log(a + b)`.
_ONE_THING = r"[a-z]+ [\d,]+|[\w.\[\]'…]+(\(([^()]|\([^()]*\))*\)(\[\d+\])*)?"
_SYMBOLS = {"*": "×", "-": "−", "/": "÷"}
# "\nabla" typed without an r holds a newline. Writing the escape back shows it as it was typed.
_ESCAPES = {"\a": r"\a", "\b": r"\b", "\f": r"\f", "\v": r"\v"}
# What breaks a line or XML, or turns the text around it backwards. Joiners and odd spaces are text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def real(x: Number) -> float:
    """`x` as a float, even if it is an int or a Fraction too large for one."""
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def number(x: Number) -> str:
    """Four decimals, or four significant digits below 1, with no trailing zeros."""
    if type(x) is Fraction and max(abs(x.numerator), x.denominator) < 10_000:
        return str(x)
    x = real(x) + 0.0  # the addition turns -0 into 0
    return f"{round(x, 4):.7g}" if 1 <= abs(x) < 1e7 else f"{x:.4g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def printable(label: object) -> str:
    """A user's text on one line, of bounded length, with no control characters."""
    text = str(label)
    if len(text) > LONGEST_LABEL:
        text = text[: LONGEST_LABEL - 1] + "…"
    return _CONTROLS.sub(lambda c: _ESCAPES.get(c[0], repr(c[0])[1:-1]), text)


def shortened(text: str, most: int) -> str:
    """`text` without its middle: a long name differs from its neighbours at its end."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def symbol(node: Value) -> str:
    """The operation that made `node`. Ops in microgpt's style have no name."""
    name = node._rule.name
    return _SYMBOLS.get(name) or printable(name).strip() or "op"


def written_out(node: Value, inputs: list[str]) -> str:
    """The operation that made `node`, applied to `inputs`: `log(-1)`, `a × b`, `(a + b)**2`."""
    sign = symbol(node)
    bracketed = [x if re.fullmatch(_ONE_THING, x) else f"({x})" for x in inputs[:2]]
    if len(inputs) == 2 and sign in "+−":  # they bind least, so a product needs no brackets
        is_signed = re.search(r"^[-−]| [+−] ", inputs[1])
        return f"{inputs[0]} {sign} {bracketed[1] if is_signed else inputs[1]}"
    if len(inputs) == 2 and not sign[0].isalpha():
        return f" {sign} ".join(bracketed)
    if len(inputs) == 1 and (sign == "neg" or sign.startswith("**")):
        return f"−{bracketed[0]}" if sign == "neg" else bracketed[0] + sign
    return f"{sign}({', '.join(inputs[:6])}{', …' if len(inputs) > 6 else ''})"


def with_numbers(node: Value) -> str:
    """The operation that made `node`, applied to its operands' numbers: `log(-1)`."""
    return written_out(node, [number(operand.data) for operand in operands(node)])
