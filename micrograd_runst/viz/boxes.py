"""The boxes of `draw_dot`, as Graphviz's HTML-like tables: one for a node, one for a fold."""

from __future__ import annotations

import math

from ..core.floats import Number
from ..engine import Value
from .folding import Fold, summary
from .graph import Graph
from .style import BROKEN, FAINT, FILLS, INK, LINE, PAPER, colour_of, largest, markup, share
from .text import number, real, symbol

BAR_WIDTH = 76
FOLD_SHAPE = {
    "shape": "box3d",
    "style": "filled",
    "fillcolor": FILLS["fold"],
    "color": FAINT,
    "margin": "0.06",
}
_PLAIN = 'border="0" cellspacing="0" cellpadding="0"'


def node_box(graph: Graph, node: Value, scale: float) -> str:
    role, name = graph.role(node), graph.name(node)
    if role == "constant":
        rows = [markup(name, bold=True)] if name else []
        rows += [markup(number(node.data)), markup("constant", FAINT, 9)]
        return _frame(_column(rows), FILLS[role], f'color="{LINE}" style="dashed"')
    grad = graph.stored_gradient(node)
    data = markup(number(node.data), INK if math.isfinite(real(node.data)) else BROKEN)
    rows = [markup(name, size=15 if len(name) < 16 else 10, bold=True)] if name else []
    rows += [_pair("data", data), _pair("grad", _gradient(grad)), _bar(grad or 0, scale)]
    if role != "result":
        return _frame(_column([markup(role, FAINT, 10), *rows]), FILLS[role], f'color="{FAINT}"')
    sign = symbol(node)
    operation = markup(sign, size=20 if len(sign) == 1 else 13, bold=True)
    cell = f'<td bgcolor="{FILLS[role]}" width="28" cellpadding="5">{operation}</td>'
    return _frame(cell + _column(rows), PAPER, f'color="{FAINT}"')


def fold_box(graph: Graph, fold: Fold) -> str:
    rows = [markup(fold.title, size=15, bold=True)]
    rows += [markup(line, size=12) for line in summary(graph, fold)]
    grads = [node.grad for node in graph.graded(fold.nodes)]
    if graph.stored_gradient(graph.root) is None and not any(grads):
        rows.append(_pair("grad", _gradient(None)))
    elif grads:
        rows.append(_pair("largest |grad|", markup(number(largest(grads)), size=12)))
    if any(x - x != 0 for x in grads) or any(node.data - node.data != 0 for node in fold.nodes):
        rows.append(markup("holds NaN or inf", BROKEN, 12, bold=True))
    return _frame(_column(rows), FILLS["fold"], f'color="{FILLS["fold"]}"')


def _gradient(grad: Number | None) -> str:
    if grad is None:
        return f"<i>{markup('not yet', FAINT, 12)}</i>"
    arrow = "▲ " if grad > 0 else "▼ " if grad < 0 else ""
    return markup(arrow + number(grad), colour_of(grad), bold=True)


def _bar(grad: Number, scale: float) -> str:
    length = math.ceil((BAR_WIDTH - 1) * share(grad, scale))
    cell = '<td width="{}" height="4" fixedsize="true"{}></td>'
    filled = cell.format(length, f' bgcolor="{colour_of(grad)}"') if length else ""
    rest = cell.format(BAR_WIDTH - length, "")
    return f'<table {_PLAIN} align="left"><tr>{filled}{rest}</tr></table>'


def _pair(caption: str, value: str) -> str:
    left = f'<td align="left">{markup(caption + "  ", FAINT, 11)}</td>'
    return f'<table {_PLAIN}><tr>{left}<td align="right">{value}</td></tr></table>'


def _column(rows: list[str]) -> str:
    cells = "".join(f'<tr><td cellpadding="1">{row}</td></tr>' for row in rows)
    return f'<td cellpadding="4"><table {_PLAIN}>{cells}</table></td>'


def _frame(cells: str, fill: str, border: str) -> str:
    table = f'<table border="1" cellborder="0" cellspacing="0" bgcolor="{fill}" {border}>'
    return f"<{table}<tr>{cells}</tr></table>>"
