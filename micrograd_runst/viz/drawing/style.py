"""The look that the Graphviz pictures share. Sign and size never rest on colour alone."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable

from ...core.floats import Number
from ..text import number, real
from .render import Picture

INK, FAINT, LINE, PAPER = "#1c2430", "#5f6b7a", "#9aa5b1", "#ffffff"
POSITIVE, NEGATIVE, BROKEN = "#1565c0", "#c2410c", "#b0127a"
WRONG, SHARED = "#d0021b", "#b8860b"
FILLS = {
    "input": "#dcf3e4",
    "parameter": "#fdefc3",
    "constant": "#f3f4f6",
    "detached": "#f3f4f6",
    "result": "#e8edf4",
    "fold": "#eeeafb",
}
FONT = "Arial"  # one name: given a list, Graphviz measures another font than a browser draws


def new_picture(format: str, engine: str = "dot", **settings: str) -> Picture:
    font = {"fontname": FONT, "fontcolor": INK}
    return Picture(
        format=format,
        engine=engine,
        graph_attr={**font, "bgcolor": PAPER, "pad": "0.2", **settings},
        node_attr={**font, "shape": "plain", "fontsize": "13"},
        edge_attr={**font, "color": LINE, "arrowsize": "0.7", "fontsize": "12"},
    )


def markup(text: str, colour: str = INK, size: int = 13, *, bold: bool = False) -> str:
    """`text` for an HTML-like label, where it stays text whatever it holds."""
    safe = html.escape(text).replace("\\", "\\\\") or " "
    inner = f"<b>{safe}</b>" if bold else safe
    return f'<font color="{colour}" point-size="{size}">{inner}</font>'


def legend(*lines: str) -> str:
    """The label under a picture, from lines of `markup`.

    Give each line one colour and one size. Graphviz places every change of font by its own
    measure of the text, so the pieces of a line can collide in a browser with another font.
    """
    return f"<{'<br/>'.join([markup(' '), *lines])}>"


def arrow_label(*lines: str) -> str:
    """Lines of `markup` in a padded cell, so that they do not touch their arrow."""
    cell = f'<td cellpadding="3">{"<br/>".join(lines)}</td>'
    return f'<<table border="0" cellspacing="0"><tr>{cell}</tr></table>>'


def signed(x: Number) -> str:
    return ("▲ " if x > 0 else "▼ " if x < 0 else "") + number(x)


def colour_of(x: Number) -> str:
    x = real(x)
    return BROKEN if not math.isfinite(x) else POSITIVE if x > 0 else NEGATIVE if x < 0 else FAINT


def largest(numbers: Iterable[Number]) -> float:
    """The largest finite size among `numbers`: the one that bars and lines are scaled to."""
    return max(filter(math.isfinite, map(abs, map(real, numbers))), default=0.0)


def share(x: Number, scale: float) -> float:
    """The size of `x` from 0 to 1. The square root keeps small ones visible."""
    size = abs(real(x))
    return math.sqrt(size / scale) if size < scale else float(size != 0)


def line_style(x: Number, scale: float) -> dict[str, str]:
    """Thick where `x` is large; dashed where it is negative, and dotted where it is 0."""
    return {
        "color": colour_of(x),
        "penwidth": f"{0.8 + 2.2 * share(x, scale):.2f}" if x else "1.8",
        "style": "dashed" if x < 0 else "dotted" if x == 0 else "solid",
    }
