"""Turn a typed formula, like "tanh(2x + b^2)", into a graph. Nothing in it is ever run as code.

The text is cut into tokens, rewritten as plain Python, parsed by `ast`, and built from the tree.
"""

from __future__ import annotations

import ast
import difflib
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from .. import branches, ops, reductions
from ..core.nodes import to_value
from ..engine import Value
from ..viz.text import count, printable

LONGEST = 10_000  # characters
DEEPEST = 50  # brackets within brackets
MOST_TOKENS = 500  # keeps the syntax tree within Python's recursion limit

_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh")
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {  # with their numbers of arguments
    **{name: (function, 1) for name, function in ops.FUNCTIONS.items()},
    "ln": (ops.log, 1),
    **{f"arc{name[1:]}": (ops.FUNCTIONS[name], 1) for name in _INVERSES},
    **dict.fromkeys(("atan2", "arctan2"), (ops.atan2, 2)),
    "hypot": (ops.hypot, 2),
    "logaddexp": (ops.logaddexp, 2),
    "clip": (branches.clip, 3),
    "round": (round, 1),
    "abs": (abs, 1),
    "pow": (operator.pow, 2),
    **dict.fromkeys(("max", "maximum"), (branches.maximum, 2)),
    **dict.fromkeys(("min", "minimum"), (branches.minimum, 2)),
    "sum": (lambda *xs: reductions.sum(xs), None),
    "norm": (lambda *xs: reductions.norm(xs), None),
    "logsumexp": (lambda *xs: reductions.logsumexp(xs), None),
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_SIGNS = str.maketrans("−–—×·⋅∗÷∕⁄[]{}", "---****///()()")
_WRAPPERS = " '\"‘’“”`$"  # quotes that no shell took off, and Markdown's marks
_HINTS = {
    "%": " Write 5% as 0.05, and a remainder as a % (-b).",
    "|": " Write abs(x).",
    "\\": " Type it plainly, not in LaTeX.",
    "=": " Use one at most.",
}
_SUPERSCRIPTS = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LOWERED = "₀-₉ₐ-ₜᵢ-ᵥⱼ"
_SUBSCRIPT = rf"[{_LOWERED}]+|(?<=_)\{{\w+\}}|(?<=[^\W\d])\[[0-9]+\]"  # x₁, x_{1}, x[1]
# π stands alone, as in 2πr, and a subscript ends a name, as in w₁x₁.
NAME = rf"(?:π|[^\W\dπ{_LOWERED}][^\Wπ{_LOWERED}]*(?:{_SUBSCRIPT})?)"
_LIBRARY = r"(?:(?:math|mg|np|numpy|torch)\.)?"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|{_LIBRARY}(?P<name>{NAME})|\.(?P<method>{NAME})\(\s*\)"
    r"|(?P<sign>\*\*|//|%(?=\s*[\w(.])|[-+*/^(),])|\S"
)


def normalised(text: str) -> str:
    """`text` with the symbols of word processors and web pages turned into a keyboard's."""
    if len(text) > LONGEST:
        raise ValueError(f"The input has {len(text):,} characters, and the limit is {LONGEST:,}.")
    text = _SUPERSCRIPTS.sub(r"^(\g<0>)", text)  # before NFKC, which would read x² as x2
    text = re.sub("([0-9]*)([¼-¾⅐-⅞])", lambda m: f" ({m[1] and m[1] + '+'}{m[2]})", text)
    pieces = re.split(f"({_SUBSCRIPT})", text)  # subscripts stay as typed, for the labels
    pieces[::2] = [unicodedata.normalize("NFKC", piece).translate(_SIGNS) for piece in pieces[::2]]
    text = "".join(pieces)
    text = re.sub(rf"√\s*({_NUMBER}|{NAME}\b)(?![(^\d.])", r"√(\1)", text).replace("√", " sqrt ")
    return "".join(c for c in text if unicodedata.category(c) != "Cf").strip().strip(_WRAPPERS)


def plain(name: str) -> str:
    """One spelling for a variable: x₁ is x1, and x_{1} is x_1."""
    return re.sub("[{}]", "", unicodedata.normalize("NFKC", name))


def build(formula: str, variables: Mapping[str, Value]) -> Value:
    """The graph of `formula`. A ValueError names whatever is wrong with it."""
    atoms: list[Any] = []
    source = " ".join(_rewrite(normalised(formula), variables, atoms))
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError:
        problem = "has an operator or a comma with nothing beside it" if source else "is empty"
        raise ValueError(f"The formula {printable(formula)!r} {problem}.") from None
    return _as_node(_build(tree, atoms))


def _rewrite(text: str, variables: Mapping[str, Value], atoms: list[Any]) -> Iterator[str]:
    """Python's tokens for `text`. Numbers and names become _0, _1...: places in `atoms`."""
    tokens = list(_TOKEN.finditer(text))
    _check_size(tokens)
    brackets = [_Bracket()]
    previous = ""  # the last token, if it ended an operand
    for token, following in zip(tokens, [*(token[0] for token in tokens[1:]), ""]):
        kind, bracket = token.lastgroup, brackets[-1]
        word = token[kind or 0]
        if kind is None:
            raise ValueError(f"A formula cannot contain {word!r}.{_HINTS.get(word, '')}")
        if kind == "method":  # (a + b).tanh()
            yield f"._{len(atoms)}"
            atoms.append(_meaning(word, {}, "("))
            previous = ")"
            continue
        if previous and (kind != "sign" or word == "("):  # 2x, 2(x + 1), (a)(b)
            _check_product(previous, token, bracket)
            yield "*"
        if kind != "sign":
            yield f"_{len(atoms)}"
            atoms.append(_meaning(word, variables, following) if kind == "name" else _number(word))
            previous = "" if isinstance(atoms[-1], str) else word
            bracket.takes_a_list = not previous and FUNCTIONS[atoms[-1]][1] != 1
            continue
        if word == "(":
            brackets.append(_Bracket(commas_allowed=bracket.takes_a_list))
            bracket.takes_a_list = False
        elif word == ")":
            brackets.pop()
        elif word == "," and not bracket.commas_allowed:
            raise ValueError(
                f"The comma in {printable(text)!r} does not separate a function's arguments. "
                "In a formula, write decimals with a point (2.5) and thousands with nothing (1000)."
            )
        elif previous:
            bracket.raising = word in ("^", "**")
            bracket.dividing = word in ("/", "//", "%") or (bracket.dividing and bracket.raising)
        previous = word if word == ")" else ""
        yield word.replace("^", "**")


@dataclass
class _Bracket:
    commas_allowed: bool = False
    takes_a_list: bool = False  # the function that was just named does
    dividing: bool = False  # the last operator was a division
    raising: bool = False  # or a power


def _check_size(tokens: list[re.Match[str]]) -> None:
    depths = [0, *accumulate({"(": 1, ")": -1}.get(token[0], 0) for token in tokens)]
    if min(depths) < 0 or depths[-1]:
        which = (
            "closes a bracket that it never opened" if min(depths) < 0 else "leaves a bracket open"
        )
        raise ValueError(f"The formula {which}.")
    if max(depths) > DEEPEST:
        raise ValueError(f"The brackets are nested {max(depths)} deep, and the limit is {DEEPEST}.")
    if len(tokens) > MOST_TOKENS:
        raise ValueError(
            f"The formula has {len(tokens):,} numbers, names and signs, and the limit is "
            f"{MOST_TOKENS}. Build a larger graph in Python."
        )


def _check_product(previous: str, token: re.Match[str], bracket: _Bracket) -> None:
    if token.lastgroup == "number":
        raise ValueError(f"An operator is missing between {previous!r} and {token[0]!r}.")
    if bracket.dividing:
        raise ValueError(
            f"It is not clear whether {token[0]!r} is above or below the division. "
            "Use brackets, as in 1/(2x) or (1/2)x."
        )
    if bracket.raising and token.string[token.start() - 1] not in " )":
        raise ValueError(
            f"It is not clear whether {token[0]!r} is part of the exponent. "
            "Use brackets or a star, as in e^(2x) or x^2*y."
        )


def _number(word: str) -> float:
    if math.isinf(value := float(word)):
        raise ValueError(f"The number {printable(word)} is too large for a float.")
    return int(value) if word.isdigit() and value < 1e9 else value  # so that x^2 is drawn as **2


def _meaning(name: str, variables: Mapping[str, Value], following: str) -> Value | float | str:
    """A variable, a constant, or the key of a function."""
    is_function = name.lower() in FUNCTIONS
    if is_function and following == "(":
        return name.lower()
    if plain(name) in variables:
        return variables[plain(name)]
    if name in CONSTANTS:
        return CONSTANTS[name]
    if is_function:
        raise ValueError(f"{name} is a function: put its argument in brackets, as in {name}(x).")
    name = printable(name)
    if following == "(":
        close = difflib.get_close_matches(name.lower(), FUNCTIONS, n=2)
        raise ValueError(
            f"There is no function called {name!r}. "
            + (f"Did you mean {' or '.join(close)}? " if close else "")
            + f"The functions are {', '.join(sorted(FUNCTIONS))}."
        )
    product = f", or write {'*'.join(name)}" if set(name) <= set(variables) else ""
    raise ValueError(f"The variable {name!r} has no value. Give it one, as in {name}=2{product}.")


def _build(tree: ast.expr, atoms: list[Any]) -> Any:
    """A Value, or a plain number for a number as typed."""
    match tree:
        case ast.Name(id=place):
            return atoms[int(place[1:])]
        case ast.UnaryOp(op=sign, operand=operand):
            value = _build(operand, atoms)
            return -value if isinstance(sign, ast.USub) else value
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_as_node(_build(left, atoms)), _build(right, atoms))
        case ast.Attribute(value=operand, attr=place) if isinstance(atoms[int(place[1:])], str):
            return _build(ast.Call(ast.Name(place), [operand], []), atoms)
        case ast.Call(func=ast.Name(id=place), args=arguments, keywords=[]):
            function, wanted = FUNCTIONS[name := atoms[int(place[1:])]]
            if len(arguments) != (wanted or len(arguments) or 1):
                raise ValueError(
                    f"{name} takes {count(wanted or 1, 'argument')}, but it got {len(arguments)}. "
                    "Write decimals with a point."
                )
            return function(*[_as_node(_build(argument, atoms)) for argument in arguments])
    raise ValueError("The formula has an operator or a pair of brackets with nothing to act on.")


def _as_node(x: Value | float) -> Value:
    return x if isinstance(x, Value) else to_value(float(x))  # floats overflow where ints grow
