"""The boxes of `draw_dot(numbers=False)`: narrow, with large names, so that many fit a slide."""

from __future__ import annotations

import re
import textwrap

from ...engine import Value, operands
from ..folds.fold import Fold, Item
from ..graph import Graph
from ..text import number, symbol
from .style import FAINT, FILLS, INK, markup

TITLE_SIZE, NOTE_SIZE = 17, 14
TITLE_WIDTH, NOTE_WIDTH = 12, 15  # in characters


def plain_box(graph: Graph, box: Item, around: str) -> dict[str, str]:
    """The label and the shape of a node or a fold, inside the open fold with the title `around`."""
    if isinstance(box, Fold):
        title, notes, role = box.title.removeprefix(f"{around}, "), list(box.notes), box.role
    else:
        (title, *notes), role = _words_for(graph, box), graph.role(box)
    lines = [markup(x, INK, TITLE_SIZE, bold=True) for x in _wrapped(title, TITLE_WIDTH)]
    lines += [markup(x, FAINT, NOTE_SIZE) for note in notes for x in _wrapped(note, NOTE_WIDTH)]
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return {
        "label": f'<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>',
        "shape": "box",
        "style": "filled,rounded" + ",dashed" * (role == "constant"),
        "fillcolor": FILLS.get(role, FILLS["fold"]),
        "color": FAINT,
        "margin": "0.08",
        "width": "0.4",
    }


def _words_for(graph: Graph, node: Value) -> list[str]:
    name = graph.naming.given(node)
    if operands(node):
        return [name, symbol(node)] if name else [symbol(node)]
    return [name or (number(node.data) if graph.role(node) == "constant" else graph.role(node))]


def _wrapped(text: str, width: int) -> list[str]:
    """Lines break at spaces, and after the dot of a long name such as `model.embeddings`."""
    text = re.sub(
        r"(?<=\d) (to) (?=\d)| (×) ", "\xa0\\1\\2\xa0", text
    )  # ranges and products stay whole
    words = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [
        piece
        for word in words
        for piece in (re.split(r"(?<=\D\.)", word, maxsplit=1) if len(word) > width else [word])
    ] or [text]
