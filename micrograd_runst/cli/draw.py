"""`micrograd-runst draw`: a typed formula as a picture, a step-through page or an explanation."""

from __future__ import annotations

import argparse
import io
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..engine import Value
from ..viz.text import number
from .assignments import read_assignments
from .formula import NAME, build, normalised, plain

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula", help='in quotes, such as "tanh(a*b + c)" or "y = 2x^2"')
    parser.add_argument("values", nargs="*", metavar="NAME=VALUE", help="such as a=2 b=-3")
    parser.add_argument(
        "-o",
        "--out",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"one of {' '.join(SUFFIXES)}; .html is the step-through page (default: graph.svg)",
    )
    parser.add_argument("--explain", metavar="NAME", help="say why that gradient is what it is")
    parser.add_argument("--rankdir", choices=("LR", "TB"), default="LR", help="across or down")
    parser.add_argument(
        "--no-numbers", dest="numbers", action="store_false", help="names and structure alone"
    )
    parser.add_argument(
        "--open", action="append", default=[], metavar="FOLD", help="unfold part of a large picture"
    )


def with_formulas_marked(words: Sequence[str]) -> list[str]:
    """argparse would take "-x^2" for an option. A space in front makes it a positional argument."""
    is_formula = re.compile(r"-(?!-|h$|o$|o.*\.[a-zA-Z]+$)").match
    return [f" {word}" if is_formula(word) else word for word in words]


def run(arguments: argparse.Namespace) -> None:
    from ..viz.explanation import explain

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows, a pipe's own encoding has no →
    out = arguments.out or (None if arguments.explain else Path("graph.svg"))
    if out and out.suffix.lower() not in SUFFIXES:
        raise ValueError(f"Cannot write {str(out)!r}: end its name in one of {' '.join(SUFFIXES)}.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        variables = read_assignments(" ".join(arguments.values))
        root = _graph(arguments.formula, variables)
    wrt = plain(normalised(arguments.explain or ""))
    if wrt and wrt not in variables:
        known = ", ".join(variables) or "none"
        raise ValueError(f"Cannot explain {wrt!r}: the variables are {known}.")
    for warning in caught:  # without the line of Python, which is not the user's
        print(f"Warning: {warning.message}", file=sys.stderr)

    root.backward()
    if out:
        _write(root, out.expanduser(), arguments)
    print(explain(root, variables[wrt], names={}) if wrt else _results(root, variables))
    if out:
        print(f"Wrote {out}")


def _graph(formula: str, variables: dict[str, Value]) -> Value:
    """The formula may begin by naming its result: "y = ..." or "f(x) = ..."."""
    formula = normalised(formula)
    heading = re.match(rf"({NAME})\s*(\([\w\s,]*\))?\s*=(?!=)", formula)
    root = build(formula[heading.end() :] if heading else formula, variables)
    root.label = root.label or (heading[1] if heading else "result")
    return root


def _results(root: Value, variables: dict[str, Value]) -> str:
    slopes = (f"d({root.label})/d({x.label}) = {number(x.grad)}" for x in variables.values())
    return "\n".join([f"{root.label} = {number(root.data)}", *slopes])


def _write(root: Value, out: Path, arguments: argparse.Namespace) -> None:
    format = out.suffix[1:].lower()
    if format == "html":
        from ..viz.explorer import explore

        content = explore(root, names={}).html.encode()
    else:
        from ..viz.dot import draw_dot

        picture = draw_dot(
            root,
            format,
            arguments.rankdir,
            numbers=arguments.numbers,
            open=arguments.open,
            names={},
        )
        try:
            content = picture.source.encode() if format == "dot" else picture.pipe()
        except ImportError as error:  # it says what to install
            raise ValueError(error) from None
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(content)
    except OSError as error:
        raise ValueError(f"Cannot write {str(out)!r}: {error.strerror}.") from None
