"""`draw_dot`: a picture of a graph, with data and gradients in boxes and slopes on arrows."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ..core.names import callers_variables, is_model
from ..engine import Value, operands
from .drawing.boxes import fold_box, node_box
from .drawing.render import Picture
from .drawing.style import (
    FAINT,
    INK,
    LINE,
    SHARED,
    WRONG,
    arrow_label,
    colour_of,
    largest,
    legend,
    line_style,
    markup,
    new_picture,
)
from .folds.fold import Fold, Item, nodes_in
from .folds.unfolding import boxes_in, unfold
from .folds.units import factors
from .graph import Edge, Graph, edges
from .survey.foreign import is_node
from .text import count, number

# Graphviz cannot be interrupted, so it is never given more than it lays out in seconds.
MOST_BOXES, MOST_ARROWS = 400, 1200
MOST_CURVED, MOST_STRAIGHT = 1000, 10_000  # the arrows' total length, in columns
DIRECTIONS = ("LR", "TB", "RL", "BT")
SIDE_BY_SIDE = re.compile(r", (neuron|sample)s? [\d, to]+$")

Ids = dict[Item, str]


def draw_dot(
    root: Any,
    format: str = "svg",
    rankdir: str = "LR",
    *,
    open: Any = (),
    max_nodes: int = 60,
    names: Mapping[str, Any] | None = None,
) -> Picture:
    """Draw the graph that made `root`, a Value or a list of them, as a `graphviz.Digraph`.

    A graph of more than `max_nodes` nodes is folded. `open` says what to unfold: a fold's title,
    a Value, a neuron or a layer, or a list of those. A node with no label takes its name from
    `names`, which is the caller's variables unless given.
    """
    if rankdir not in DIRECTIONS:
        raise ValueError(f"rankdir must be one of {', '.join(DIRECTIONS)}, not {rankdir!r}.")
    graph = Graph(root, callers_variables() if names is None else names)
    whole = graph.whole(max_nodes)
    is_folded = any(isinstance(member, Fold) for member in whole.members)
    choices = open if isinstance(open, (list, tuple, set)) else [open]
    parts = unfold(whole, [_chosen(graph, choice) for choice in choices if is_folded])
    boxes = list(boxes_in(whole, parts))
    _check_size(len(boxes), MOST_BOXES, "boxes")

    ids = {box: f"n{index}" for index, box in enumerate(boxes)}
    scale = largest(x.grad for x in graph.graded(box for box in boxes if isinstance(box, Value)))
    picture = new_picture(format, rankdir=rankdir, nodesep="0.25", ranksep="0.45", nslimit="8")
    picture.graph_attr["remincross"] = "false"  # would shuffle the neurons of a layer

    def add_boxes(target: Picture, fold: Fold) -> None:
        for part in parts[fold]:
            if isinstance(part, Value):
                is_list = len(operands(part)) > 2 and not factors(part)  # such as logits
                order = {"ordering": "in"} if is_list else {}
                target.node(ids[part], node_box(graph, part, scale), **order)
            elif part not in parts:
                target.node(ids[part], **fold_box(graph, part))
            elif part.role == "slice":
                add_boxes(target, part)
            else:  # an open fold keeps its outline
                with target.subgraph(name=f"cluster{list(parts).index(part)}") as cluster:
                    title = f"<{markup(part.title, FAINT, 15, bold=True)}>"
                    cluster.attr(label=title, labelloc="t", style="rounded", color=LINE)
                    add_boxes(cluster, part)
        # Unseen links keep neurons and samples from being shuffled. They point upwards.
        row = [
            x
            for x in parts[fold]
            if x in ids and isinstance(x, Fold) and SIDE_BY_SIDE.search(x.title)
        ]
        for above, below in pairwise(row):
            target.edge(ids[below], ids[above], style="invis", minlen="0")

    add_boxes(picture, whole)
    _add_arrows(picture, graph, ids)
    picture.graph_attr["label"] = _legend(graph, boxes)
    return picture


def _chosen(graph: Graph, choice: Any) -> str | set[Value]:
    if isinstance(choice, str):
        return choice
    if not (is_model(choice) or is_node(choice)):
        raise TypeError(
            "`open` takes a fold's title, a Value, a neuron or a layer, or a list of those, "
            f"not {type(choice).__name__}."
        )
    wanted = map(graph.own, choice.parameters() if is_model(choice) else [choice])
    if not (found := set(graph.nodes).intersection(wanted)):
        raise ValueError(f"The {type(choice).__name__} to open is not part of this graph.")
    return found


def _add_arrows(picture: Picture, graph: Graph, ids: Ids) -> None:
    box_of = {node: box for box in ids for node in nodes_in(box)}
    arrows: list[tuple[Item, Item, list[Edge]]] = []
    for box in ids:
        sources: dict[Item, list[Edge]] = defaultdict(list)
        for node in nodes_in(box):
            for edge in edges(node):
                if (source := box_of[edge[1]]) is not box:
                    sources[source].append(edge)
        for source, found in sources.items():
            is_square = len(found) == 2 and isinstance(source, Value) and isinstance(box, Value)
            arrows += [(source, box, x) for x in ([found[:1], found[1:]] if is_square else [found])]
    _check_size(len(arrows), MOST_ARROWS, "arrows")
    length = _total_length([arrow[:2] for arrow in arrows], ids)
    _check_size(length, MOST_STRAIGHT, "columns' length of arrows")
    if length > MOST_CURVED:
        picture.graph_attr["splines"] = "line"

    single = (found[0] for _, _, found in arrows if len(found) == 1)
    scale = largest(slope * node.grad for node, x, slope in single if graph.graded([x]))
    fanning = Counter(source for source, _, _ in arrows)
    for source, target, found in arrows:
        if len(found) == 1:
            style = _one_edge(graph, found[0], scale)
        else:
            is_shared = isinstance(source, Fold) and source.role == "parameter"
            style = _many_edges(graph, found, is_shared=is_shared, is_labelled=fanning[source] <= 3)
        picture.edge(ids[source], ids[target], **style)


def _one_edge(graph: Graph, edge: Edge, scale: float) -> dict[str, str]:
    """The slope is in plain ink. The contribution has the arrow's colour, which shows its sign."""
    node, operand, slope = edge
    if not graph.graded([operand]):  # nobody asks for a constant's gradient
        return {}
    lines, style = [markup(f"slope {number(slope)}", INK, 11)], {}
    if fault := graph.faults.get((node, operand)):
        words = [f"wrong: {fault.theirs}", fault.right]
        lines += [markup(line, WRONG, 12, bold=True) for line in words]
        style = {"color": f"{WRONG}:white:{WRONG}", "penwidth": "2", "class": "wrong"}
    elif graph.stored_gradient(node) is not None:
        share = slope * (graph.gradients[node] if graph.wrong_grads else node.grad)
        lines.append(markup(f"sends back {number(share)}", colour_of(share), 11, bold=True))
        style = line_style(share, scale)
    return {"label": arrow_label(*lines), **style}


def _many_edges(
    graph: Graph, found: list[Edge], *, is_shared: bool, is_labelled: bool
) -> dict[str, str]:
    sent = {operand for _, operand, _ in found}
    style = {"penwidth": "2.5"}
    if graph.faults and (wrong := len(graph.faults.keys() & {edge[:2] for edge in found})):
        label = markup(count(wrong, "wrong edge"), WRONG, 12, bold=True)
        return style | {"color": WRONG, "label": arrow_label(label), "class": "wrong"}
    if sent <= graph.parameters or is_shared:
        return style | {"color": SHARED}
    label = markup(count(len(sent), "number"), FAINT, 11)
    return style | {"label": arrow_label(label)} if is_labelled and len(sent) > 1 else style


def _total_length(arrows: list[tuple[Item, Item]], ids: Ids) -> int:
    """How many columns the arrows cross in all, which is what makes a layout slow."""
    order = {box: index for index, box in enumerate(ids)}
    column = dict.fromkeys(ids, 0)
    for source, target in sorted(arrows, key=lambda arrow: -order[arrow[1]]):
        column[source] = min(column[source], column[target] - 1)
    return sum(abs(column[target] - column[source]) for source, target in arrows)


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"This picture would have {size:,} {what}, and the limit is {limit:,}. "
            "Lower max_nodes or open fewer folds, or browse the graph with mg.explore(root)."
        )


def _legend(graph: Graph, boxes: list[Item]) -> str:
    key = "No gradients yet: call backward()."
    if graph.has_gradients:
        key = (
            "An arrow sends back its slope × the grad at its head: "
            "solid if positive, dashed if negative, dotted if 0."
        )
    lines = [markup(key, FAINT, 11)]
    if graph.faults:
        lines.append(markup("Red marks where this class's backward pass goes wrong.", WRONG, 11))
    if folds := [box for box in boxes if isinstance(box, Fold)]:
        hidden = sum(len(fold.nodes) for fold in folds)
        example = max(folds, key=lambda fold: len(fold.nodes)).title
        note = f'{hidden:,} of {len(graph.drawn):,} nodes are folded. Look inside: open="{example}"'
        lines.append(markup(note, FAINT, 11))
    return legend(*lines)
