"""`draw_dot`: a picture of a graph, with data and gradients in boxes and slopes on arrows."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

from ..core.names import callers_variables, is_model
from ..engine import Value, operands
from .drawing.arrows import Arrow, find_arrows, numbered_styles, plain_styles
from .drawing.boxes import fold_box, node_box
from .drawing.plain_boxes import plain_box
from .drawing.render import Picture
from .drawing.style import BROKEN, FAINT, LINE, WRONG, largest, legend, markup, new_picture
from .folds.fold import Fold, Item
from .folds.unfolding import Parts, boxes_in, unfold
from .folds.units import factors
from .graph import Graph
from .survey.causes import Cause, causes_among, tell_causes, tell_fading, tell_faults
from .survey.foreign import is_node

MAX_NODES, MAX_NODES_ON_A_SLIDE = 60, 24  # a larger graph is folded
# Graphviz cannot be interrupted, so it is never given more than it lays out in seconds.
MOST_BOXES, MOST_ARROWS = 400, 1200
MOST_CURVED, MOST_STRAIGHT = 1000, 10_000  # the arrows' total length, in columns
DIRECTIONS = ("LR", "TB", "RL", "BT")
SIDE_BY_SIDE = re.compile(r", (neuron|sample|position)s? [\d, to]+$")
TIME_STEP = re.compile(r"time step [\d,]+$")
LEGEND_WIDTH = 105  # in characters

Ids = dict[Item, str]
Look = Callable[[Item, str], dict[str, str]]  # of a box, inside the open fold with this title


def draw_dot(
    root: Any,
    format: str = "svg",
    rankdir: str = "LR",
    *,
    numbers: bool = True,
    open: Any = (),
    max_nodes: int | None = None,
    names: Mapping[str, Any] | None = None,
) -> Picture:
    """Draw the graph that made `root`, a Value or a list of them, as a `graphviz.Digraph`.

    With `numbers=False` the picture has only names and structure, and suits a slide.

    If the graph has more than `max_nodes` nodes (60, or 24 for a slide), each of its parts, such as
    a layer or a time step, is drawn as one box, called a fold. `open` says which to look inside:
    a fold's title, a Value, a neuron or a layer, or a list of those.

    A node with no label takes its name from `names`, which is the caller's variables unless given.
    """
    if rankdir not in DIRECTIONS:
        raise ValueError(f"rankdir must be one of {', '.join(DIRECTIONS)}, not {rankdir!r}.")
    graph = Graph(root, callers_variables() if names is None else names)
    if max_nodes is None:
        max_nodes = MAX_NODES if numbers else MAX_NODES_ON_A_SLIDE
    whole = graph.whole(max_nodes)
    is_folded = any(isinstance(member, Fold) for member in whole.members)
    choices = open if isinstance(open, (list, tuple, set)) else [open]
    if is_folded and not numbers and not choices:
        choices = _worth_opening(graph)
    parts = unfold(whole, [_chosen(graph, choice) for choice in choices if is_folded])
    boxes = list(boxes_in(whole, parts))
    _check_size(len(boxes), MOST_BOXES, "boxes")
    arrows = find_arrows(graph, boxes)
    _check_size(len(arrows), MOST_ARROWS, "arrows")
    length = _total_length(arrows, boxes)
    _check_size(length, MOST_STRAIGHT, "columns' length of arrows")

    picture = new_picture(format, rankdir=rankdir, nodesep="0.25", ranksep="0.45", nslimit="8")
    picture.graph_attr["remincross"] = "false"  # would shuffle the neurons of a layer
    if length > MOST_CURVED:
        picture.graph_attr["splines"] = "line"
    if numbers:
        causes = causes_among(graph.drawn)
        look, styles = _numbered_look(graph, boxes, arrows, causes), numbered_styles(graph, arrows)
        picture.graph_attr["label"] = legend(*_key(graph, boxes), *_remarks(graph, boxes, causes))
    else:
        open_steps = [x for x in parts if x.role == "fold" and TIME_STEP.search(x.title)]
        clusters = {box: _cluster(x, parts) for x in open_steps for box in boxes_in(x, parts)}
        look, styles = partial(plain_box, graph), plain_styles(graph, arrows, clusters)
        picture.graph_attr |= {"ranksep": "0.3", "compound": "true"}
    ids = {box: f"n{index}" for index, box in enumerate(boxes)}
    _add_boxes(picture, whole, parts, ids, look)
    for arrow, style in styles:
        picture.edge(ids[arrow.source], ids[arrow.target], **style)
    return picture


def _worth_opening(graph: Graph) -> list[str]:
    """What a slide opens unasked: a loop's last step, if it has a few parts, as an LSTM's has."""
    return [
        last.title
        for _, last, _ in graph.outline.series[:1]
        if TIME_STEP.search(last.title) and len(last.members) <= 10
        if sum(isinstance(member, Fold) for member in last.members) > 2
    ]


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


def _numbered_look(
    graph: Graph, boxes: list[Item], arrows: list[Arrow], causes: dict[Value, Cause]
) -> Look:
    scale = largest(x.grad for x in graph.graded(box for box in boxes if isinstance(box, Value)))
    leaving = {x for arrow in arrows for x in arrow.sent}.union(graph.outputs)
    turn = {x: k for k, x in enumerate(filter(leaving.__contains__, graph.nodes))}

    def look(box: Item, around: str) -> dict[str, str]:
        if isinstance(box, Value):
            return {"label": node_box(graph, box, scale, causes.get(box))}
        results = sorted(leaving.intersection(box.nodes), key=turn.__getitem__)
        return fold_box(graph, box, graph.by_name(results), causes)

    return look


def _add_boxes(
    picture: Picture, fold: Fold, parts: Parts, ids: Ids, look: Look, around: str = ""
) -> None:
    for part in parts[fold]:
        if isinstance(part, Value):
            is_list = len(operands(part)) > 2 and not factors(part)  # such as logits
            picture.node(ids[part], **look(part, around), **({"ordering": "in"} if is_list else {}))
        elif part not in parts:
            picture.node(ids[part], **look(part, around))
        elif part.role == "slice":
            _add_boxes(picture, part, parts, ids, look, around)
        else:  # an open fold keeps its outline
            with picture.subgraph(name=_cluster(part, parts)) as cluster:
                title = f"<{markup(part.title, FAINT, 15, bold=True)}>"
                cluster.attr(label=title, labelloc="t", labeljust="r", style="rounded", color=LINE)
                _add_boxes(cluster, part, parts, ids, look, part.title)
    # Unseen links keep neurons and samples from being shuffled. They point upwards.
    closed = [x for x in parts[fold] if x in ids and isinstance(x, Fold)]
    for above, below in pairwise(x for x in closed if SIDE_BY_SIDE.search(x.title)):
        picture.edge(ids[below], ids[above], style="invis", minlen="0")


def _cluster(fold: Fold, parts: Parts) -> str:
    return f"cluster{list(parts).index(fold)}"


def _total_length(arrows: list[Arrow], boxes: list[Item]) -> int:
    """How many columns the arrows cross in all, which is what makes a layout slow."""
    order = {box: index for index, box in enumerate(boxes)}
    column = dict.fromkeys(boxes, 0)
    for arrow in sorted(arrows, key=lambda arrow: -order[arrow.target]):
        column[arrow.source] = min(column[arrow.source], column[arrow.target] - 1)
    return sum(abs(column[arrow.target] - column[arrow.source]) for arrow in arrows)


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(
            f"This picture would have {size:,} {what}, and the limit is {limit:,}. "
            "Lower max_nodes or open fewer folds, or browse the graph with mg.explore(root)."
        )


def _key(graph: Graph, boxes: list[Item]) -> list[str]:
    """How to read the picture."""
    lines = ["No gradients yet: call backward()."]
    if graph.has_gradients:
        lines = [
            "An arrow sends back its slope × the grad at its head: "
            "solid if positive, dashed if negative, dotted if 0."
        ] * any(isinstance(box, Value) and bool(operands(box)) for box in boxes)
    if folds := [box for box in boxes if isinstance(box, Fold)]:
        hidden = sum(len(fold.nodes) for fold in folds)
        example = max(folds, key=lambda fold: len(fold.nodes)).title
        lines.append(
            f'{hidden:,} of {len(graph.drawn):,} nodes are folded. Look inside: open="{example}"'
        )
    return [markup(line, FAINT, 11) for line in lines]


def _remarks(graph: Graph, boxes: list[Item], causes: dict[Value, Cause]) -> list[str]:
    """What is notable in the picture, in the words of `explain`."""
    notable = tell_causes(graph, causes)
    if any(isinstance(box, Fold) for box in boxes) and not graph.faults:
        notable += [x for s in graph.outline.series for x in tell_fading(s, attrgetter("grad"))]
    return [
        markup(line, colour, 12)
        for colour, sentences in [(WRONG, tell_faults(graph, graph.faults)), (BROKEN, notable)]
        for sentence in sentences
        for line in textwrap.wrap(sentence, LEGEND_WIDTH)
    ]
