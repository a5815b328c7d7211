"""The arrows of `draw_dot`: which boxes they join, and what they say."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

from ...core.floats import Number
from ...engine import Value, operands
from ..folds.fold import Fold, Item, nodes_in
from ..graph import Edge, Graph, edges
from ..text import count, number
from .style import FAINT, INK, SHARED, WRONG, arrow_label, colour_of, largest, line_style, markup

MOST_LABELLED = 3  # arrows out of one box that say how many numbers they carry


class Arrow(NamedTuple):
    source: Item
    target: Item
    sent: list[Value]  # the nodes in `source` that `target` uses
    edge: Edge | None = None  # if it stands for just one, into a node that has its own box


Styled = list[tuple[Arrow, dict[str, str]]]


def find_arrows(graph: Graph, boxes: list[Item]) -> list[Arrow]:
    """One arrow for each pair of boxes that are linked. `x * x` keeps its two."""
    # Sets do the work on a fold's nodes, as there may be a million.
    used = {box: set(chain.from_iterable(map(operands, nodes_in(box)))) for box in boxes}
    for box in boxes:
        used[box].difference_update(nodes_in(box))
    crossing: set[Value] = set().union(*used.values())
    box_of = {x: box for box in boxes for x in crossing.intersection(nodes_in(box))}
    turn = {x: k for k, x in enumerate(filter(crossing.__contains__, graph.nodes))}

    arrows = []
    for box in boxes:
        sources: dict[Item, list[Value]] = defaultdict(list)
        for x in (
            operands(box) if isinstance(box, Value) else sorted(used[box], key=turn.__getitem__)
        ):
            sources[box_of[x]].append(x)
        for source, sent in sources.items():
            if isinstance(box, Value) and len(sent) <= 1 + isinstance(source, Value):
                arrows += [Arrow(source, box, sent[:1], x) for x in edges(box) if x[1] is sent[0]]
            else:
                arrows.append(Arrow(source, box, list(dict.fromkeys(sent))))
    return arrows


def plain_styles(graph: Graph, arrows: list[Arrow], clusters: dict[Item, str]) -> Styled:
    """Style the arrows of a slide. `clusters` has the open time step around each box.

    Weights and inputs feed most boxes of a step, so they get one arrow, to the step's outline.
    """
    styled = {}
    for k, arrow in enumerate(arrows):
        style = {"color": SHARED if _carries_weights(graph, arrow) else FAINT, "penwidth": "1.6"}
        is_leaves = not any(map(operands, arrow.sent))
        if is_leaves and arrow.target in clusters and arrow.source not in clusters:
            style["lhead"] = clusters[arrow.target]
        styled[arrow.source, style.get("lhead", k)] = arrow, style
    return list(styled.values())


def numbered_styles(graph: Graph, arrows: list[Arrow]) -> Styled:
    single = [arrow.edge for arrow in arrows if arrow.edge and graph.graded(arrow.sent)]
    scale = largest(_contribution(graph, edge) for edge in single)
    fanning = Counter(arrow.source for arrow in arrows)

    def style(arrow: Arrow) -> dict[str, str]:
        if arrow.edge:
            return _one_edge(graph, arrow.edge, scale)
        return _many_edges(graph, arrow, is_labelled=fanning[arrow.source] <= MOST_LABELLED)

    return [(arrow, style(arrow)) for arrow in arrows]


def _contribution(graph: Graph, edge: Edge) -> Number:
    node, _, slope = edge
    return slope * (graph.gradients[node] if graph.wrong_grads else node.grad)


def _one_edge(graph: Graph, edge: Edge, scale: float) -> dict[str, str]:
    """Style the arrow of one edge. Its colour, and that of its contribution, show the sign."""
    node, operand, slope = edge
    if not graph.graded([operand]):  # nobody asks for a constant's gradient
        return {}
    lines, style = [markup(f"slope {number(slope)}", INK, 11)], {}
    if fault := graph.faults.get((node, operand)):
        words = [f"wrong: {fault.theirs}", fault.right]
        lines += [markup(line, WRONG, 12, bold=True) for line in words]
        style = {"color": f"{WRONG}:white:{WRONG}", "penwidth": "2", "class": "wrong"}
    elif graph.stored_gradient(node) is not None:
        share = _contribution(graph, edge)
        lines.append(markup(f"sends back {number(share)}", colour_of(share), 11, bold=True))
        style = line_style(share, scale)
    return {"label": arrow_label(*lines), **style}


def _many_edges(graph: Graph, arrow: Arrow, *, is_labelled: bool) -> dict[str, str]:
    style = {"penwidth": "2.5"}
    if graph.faults:
        users, sent = set(nodes_in(arrow.target)), set(arrow.sent)
        if wrong := sum(node in users and x in sent for node, x in graph.faults):
            label = markup(count(wrong, "wrong edge"), WRONG, 12, bold=True)
            return style | {"color": WRONG, "label": arrow_label(label), "class": "wrong"}
    if _carries_weights(graph, arrow):
        return style | {"color": SHARED}
    label = arrow_label(markup(count(len(arrow.sent), "number"), FAINT, 11))
    return style | {"label": label} if is_labelled and len(arrow.sent) > 1 else style


def _carries_weights(graph: Graph, arrow: Arrow) -> bool:
    is_weights = isinstance(arrow.source, Fold) and arrow.source.role == "parameter"
    return is_weights or graph.parameters.issuperset(arrow.sent)
