"""The boxes of `draw_dot`, as Graphviz's HTML-like tables: one for a node, one for a fold."""

from __future__ import annotations

import math
from collections import Counter

from ...core.floats import Number
from ...engine import Value
from ..folds.fold import Fold
from ..graph import Graph
from ..survey.causes import Cause
from ..text import count, number, real, shortened, symbol
from .style import BROKEN, FAINT, FILLS, INK, LINE, PAPER, WRONG, colour_of, markup, share, signed

BAR_WIDTH = 76
MOST_RESULTS = 4  # that a fold lists
_PLAIN = 'border="0" cellspacing="0" cellpadding="0"'


def node_box(graph: Graph, node: Value, scale: float, cause: Cause | None) -> str:
    role, name = graph.role(node), graph.naming.given(node)
    if role == "constant":
        rows = [markup(name, bold=True)] if name else []
        rows += [markup(number(node.data)), markup("constant", FAINT, 9)]
        return _frame(_column(rows), FILLS[role], f'color="{LINE}" style="dashed"')
    grad = graph.stored_gradient(node)
    rows = [markup(name, size=15 if len(name) < 16 else 11, bold=True)] if name else []
    rows += [_pair("data", _data(node)), _pair("grad", _gradient(grad))]
    if node in graph.wrong_grads and graph.has_gradients:
        rows.append(_pair("should be", markup(number(graph.gradients[node]), WRONG, bold=True)))
    rows.append(_bar(grad or 0, scale))
    rows += [_mark(cause.mark)] if cause else []
    border = f'color="{BROKEN if cause else FAINT}"'
    if role != "result":
        return _frame(_column([markup(role, FAINT, 10), *rows]), FILLS[role], border)
    sign = symbol(node)
    operation = markup(sign, size=20 if len(sign) == 1 else 13, bold=True)
    cell = f'<td bgcolor="{FILLS[role]}" width="28" cellpadding="5">{operation}</td>'
    return _frame(cell + _column(rows), PAPER, border)


def fold_box(
    graph: Graph, fold: Fold, results: list[Value], causes: dict[Value, Cause]
) -> dict[str, str]:
    """The label and the shape of a fold, which lists the first few of its `results`."""
    rows = [markup(fold.title, size=16, bold=True)]
    rows += [markup(x, FAINT if x.startswith("hides") else INK, 12) for x in graph.summary(fold)]
    if fold.role != "parameter":
        rows.append(_results(graph, results))
    elif any(grads := [node.grad for node in graph.graded(fold.nodes)]):
        size = max(map(abs, map(real, grads)), key=lambda x: (math.isnan(x), x))
        rows.append(_pair("largest |grad|", markup(number(size), size=12)))
    broken = {
        "data": [x.data for x in fold.nodes if x.data - x.data],  # which is 0 if it is finite
        "grad": [x.grad for x in graph.graded(x for x in fold.nodes if x.grad - x.grad)],
    }
    for what, numbers in broken.items():
        for word, n in sorted(Counter("NaN" if x != x else "inf" for x in numbers).items()):
            rows.append(markup(f"{word} in the {what} of {n:,}", BROKEN, 12, bold=True))
    inside = set(fold.nodes) if causes or graph.faults else set()
    for cause, n in Counter(cause for x, cause in causes.items() if x in inside).items():
        rows.append(_mark(cause.mark + f" × {n:,}" * (n > 1)))
    if n := sum(node in inside for node, _ in graph.faults):
        rows.append(markup(count(n, "wrong edge"), WRONG, 12, bold=True))
    fill = FILLS.get(fold.role, FILLS["fold"])
    label = _frame(_column(rows), fill, f'color="{fill}"')
    shape = {"shape": "box3d", "style": "filled", "color": FAINT, "margin": "0.06"}
    return {"label": label, "fillcolor": fill, **shape}


def _mark(words: str) -> str:
    return markup(words, BROKEN, 12, bold=True)


def _results(graph: Graph, results: list[Value]) -> str:
    listed = results[:MOST_RESULTS]
    rows = [[markup(x, FAINT, 10) for x in ("", "data", "grad")]]
    for node in listed:
        name = markup(shortened(graph.name(node), 14), size=12)
        rows.append([name, _data(node, 12), _gradient(graph.stored_gradient(node), 12)])
    if len(results) > len(listed):
        rows.append(
            [markup(x, FAINT, 10) for x in ("", f"{len(results) - len(listed):,} more", "")]
        )
    cell = '<td align="right" cellpadding="1">{}</td>'
    gap = '<td width="6"></td>'
    body = "".join(f"<tr>{gap.join(map(cell.format, row))}</tr>" for row in rows)
    return f'<table {_PLAIN} bgcolor="{PAPER}">{body}</table>'


def _data(node: Value, size: int = 13) -> str:
    return markup(number(node.data), INK if math.isfinite(real(node.data)) else BROKEN, size)


def _gradient(grad: Number | None, size: int = 13) -> str:
    if grad is None:
        return f"<i>{markup('not yet', FAINT, 12)}</i>"
    return markup(signed(grad), colour_of(grad), size, bold=True)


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
