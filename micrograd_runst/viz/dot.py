"""`draw_dot`: a picture of a graph, with data and gradients in boxes and slopes on arrows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any

from ..core.names import callers_variables
from ..engine import Value, operands
from .boxes import FOLD_SHAPE, fold_box, node_box
from .folding import Fold, Item, as_one_fold, fits, fold_graph, nodes_in
from .graph import Edge, Graph, edges
from .render import Picture
from .style import (
    FAINT,
    LINE,
    NEGATIVE,
    POSITIVE,
    arrow_label,
    largest,
    line_style,
    markup,
    new_picture,
)
from .text import number
from .unfolding import Parts, boxes_in, unfold

# Graphviz cannot be interrupted, so it is never given more than it lays out in seconds.
MOST_BOXES, MOST_ARROWS = 400, 1200
MOST_CURVED, MOST_STRAIGHT = 1000, 10_000  # the arrows' total length, in columns
DIRECTIONS = ("LR", "TB", "RL", "BT")

Ids = dict[Item, str]


def draw_dot(
    root: Value,
    format: str = "svg",
    rankdir: str = "LR",
    *,
    open: Any = (),
    max_nodes: int = 60,
    names: Mapping[str, Any] | None = None,
) -> Picture:
    """Draw the graph that made `root`, as a `graphviz.Digraph`.

    A graph of more than `max_nodes` nodes is folded. `open` says what to unfold: a fold's title,
    a Value, a neuron or a layer, or a list of those. A node with no label takes its name from
    `names`, which is the caller's variables unless given.
    """
    if rankdir not in DIRECTIONS:
        raise ValueError(f"rankdir must be one of {', '.join(DIRECTIONS)}, not {rankdir!r}.")
    graph = Graph(root, callers_variables() if names is None else names)
    if fits(graph, max_nodes):
        whole = as_one_fold(graph.nodes)
        parts: Parts = {whole: [*graph.nodes]}
    else:
        whole = fold_graph(graph)
        parts = unfold(whole, open, max_nodes)
    boxes = list(boxes_in(whole, parts))
    _check_size(len(boxes), MOST_BOXES, "boxes")

    ids = {box: f"n{index}" for index, box in enumerate(boxes)}
    scale = largest(x.grad for x in graph.graded(box for box in boxes if isinstance(box, Value)))
    labels = {
        box: node_box(graph, box, scale) if isinstance(box, Value) else fold_box(graph, box)
        for box in boxes
    }
    gap = "0.7" if any(fold.note for fold in parts) else "0.3"  # open layers have more wiring
    picture = new_picture(format, rankdir=rankdir, nodesep="0.25", ranksep=gap, nslimit="8")
    picture.graph_attr["remincross"] = "false"  # would shuffle the neurons of a layer
    _add_boxes(picture, whole, parts, ids, labels)
    _add_arrows(picture, graph, ids)
    picture.graph_attr["label"] = _legend(graph, boxes)
    return picture


def _add_boxes(
    target: Picture, fold: Fold, parts: Parts, ids: Ids, labels: dict[Item, str]
) -> None:
    for part in parts[fold]:
        if isinstance(part, Value):
            target.node(ids[part], labels[part])
        elif part not in parts:
            target.node(ids[part], labels[part], **FOLD_SHAPE)
        elif part.note:  # an open layer, neuron or sample keeps its outline
            with target.subgraph(name=f"cluster {part.title}") as cluster:
                title = f"<{markup(part.title, FAINT)}>"
                cluster.attr(label=title, labelloc="t", style="rounded", color=LINE)
                _add_boxes(cluster, part, parts, ids, labels)
        else:
            _add_boxes(target, part, parts, ids, labels)


def _add_arrows(picture: Picture, graph: Graph, ids: Ids) -> None:
    box_of: dict[Value, Item] = {}
    for box in ids:
        box_of.update(dict.fromkeys(nodes_in(box), box))
    single: list[Edge] = []
    bundles = []
    for box in ids:
        inputs = chain.from_iterable(map(operands, nodes_in(box)))
        sources = Counter(map(box_of.__getitem__, inputs))
        del sources[box]
        if isinstance(box, Value):  # `x * x` gets its two arrows, and a longer repeat gets one
            few = {x for x, n in sources.items() if n <= (2 if isinstance(x, Value) else 1)}
            single += [edge for edge in edges(box) if box_of[edge[1]] in few]
            sources = Counter({x: n for x, n in sources.items() if x not in few})
        bundles += [(source, box, n) for source, n in sources.items()]
    _check_size(len(single) + len(bundles), MOST_ARROWS, "arrows")
    length = _total_length(
        [(box_of[x], node) for node, x, _ in single] + [b[:2] for b in bundles], ids
    )
    _check_size(length, MOST_STRAIGHT, "columns' length of arrows")
    if length > MOST_CURVED:
        picture.graph_attr["splines"] = "line"

    flows = (slope * node.grad for node, x, slope in single if graph.role(x) != "constant")
    scale = largest(flows)
    for node, operand, slope in single:
        style = {}
        if graph.role(operand) != "constant":  # nobody asks for a constant's gradient
            style["label"] = arrow_label(number(slope))
            if graph.stored_gradient(node) is not None:
                style |= line_style(slope * node.grad, scale)
        picture.edge(ids[box_of[operand]], ids[node], **style)
    for source, box, n in bundles:
        style = {"label": arrow_label(f"{n:,} edges", FAINT), "penwidth": "3"} if n > 1 else {}
        picture.edge(ids[source], ids[box], **style)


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
    if graph.stored_gradient(graph.root) is None:
        key = markup("No gradients yet: call backward().", FAINT, 11)
    else:
        key = (
            markup("Gradient: ", FAINT, 11)
            + markup("▲ solid is positive, ", POSITIVE, 11)
            + markup("▼ dashed is negative, ", NEGATIVE, 11)
            + markup("dotted is 0, thicker is larger.", FAINT, 11)
        )
    lines = [markup(" "), markup("Arrows carry local slopes. ", FAINT, 11) + key]
    if folds := [box for box in boxes if isinstance(box, Fold)]:
        hidden = sum(len(fold.nodes) for fold in folds)
        example = max(folds, key=lambda fold: len(fold.nodes)).title
        note = f'{hidden:,} of {len(graph.nodes):,} nodes are folded. Look inside: open="{example}"'
        lines.append(markup(note, FAINT, 11))
    return f"<{'<br/>'.join(lines)}>"
