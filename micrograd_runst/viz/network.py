"""`draw_network`: an MLP as circles for neurons and lines for weights."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

from .drawing.render import Picture
from .drawing.style import (
    FAINT,
    FILLS,
    INK,
    PAPER,
    WRONG,
    colour_of,
    largest,
    legend,
    line_style,
    markup,
    new_picture,
    share,
)
from .survey.stack import Column, Reading, find_columns, read
from .text import count, real

MOST_LINES = 5000
MOST_LABELLED = 18  # with this few lines between two columns, each has room for its number
ROW, COLUMN = 96, 340  # in points

Heights = dict[int, float]  # of each neuron that is shown, in rows
Line = tuple[float, float]  # the heights of its two ends


def draw_network(
    model: Any, x: Any = None, format: str = "svg", *, max_neurons: int = 6
) -> Picture:
    """Draw an MLP, a Sequential, a Layer or a Neuron, as a `graphviz.Digraph`.

    Given one input `x`, each neuron shows its activation, its gradient, and whether it is dead.
    A layer wider than `max_neurons` shows its first and last neurons, and says how many it hides.
    """
    if isinstance(x, str):
        raise TypeError(f"x is an input for the model. Did you mean format={x!r}?")
    if max_neurons < 2:
        raise ValueError(f"max_neurons must be 2 or more, not {max_neurons}.")
    columns = find_columns(model)
    widths = [len(columns[1].neurons[0].w), *(len(column.neurons) for column in columns[1:])]
    heights = [_rows(width, max_neurons) for width in widths]
    lines = sum(len(left) * len(right) for left, right in pairwise(heights))
    if lines > MOST_LINES:
        raise ValueError(
            f"This picture would have {lines:,} lines, and the limit is {MOST_LINES:,}. "
            "Lower max_neurons, or draw one layer at a time."
        )
    readings, chosen = ([[] for _ in columns], 0) if x is None else read(model, columns, x)
    picture = new_picture(format, "neato", inputscale="72", outputorder="edgesfirst")
    picture.edge_attr["arrowhead"] = "none"

    top = max(max(rows.values()) for rows in heights) + 0.8
    for i, (column, rows, found) in enumerate(zip(columns, heights, readings)):
        picture.node(f"title{i}", _heading(i, widths[i], column, found), pos=_at(i, top))
        for j, height in rows.items():
            neuron = column.neurons[j] if i else None
            picture.node(f"n{i}_{j}", pos=_at(i, height), **_circle(j, neuron, found))
        if hidden := widths[i] - len(rows):
            more = f"<{markup('⋮', FAINT, 16)}<br/>{markup(f'{hidden:,} more', FAINT, 12)}>"
            picture.node(f"more{i}", more, pos=_at(i, -(len(rows) % 2) / 2))

    scale = _add_weights(picture, columns, heights, readings)
    key = [
        "Weights: solid is positive, dashed is negative, "
        f"thicker is larger (up to {scale:.3g}). b is a neuron's bias."
    ]
    if x is not None:
        output = "the output" if widths[-1] == 1 else f"output {chosen}, the largest,"
        key += [f"A circle holds its activation, and under it how fast {output} moves with that."]
    picture.graph_attr["label"] = legend(*(markup(line, FAINT, 12) for line in key))
    return picture


def _rows(width: int, most: int) -> Heights:
    """The neurons to show. If some are left out, an empty row stands for them."""
    shown: list[int | None] = [*range(min(width, most))]
    if width > most:
        shown[most - most // 2 :] = [None, *range(width - most // 2, width)]
    return {j: (len(shown) - 1) / 2 - row for row, j in enumerate(shown) if j is not None}


def _at(column: float, height: float) -> str:
    return f"{column * COLUMN:.1f},{height * ROW:.1f}!"


def _heading(i: int, width: int, column: Column, readings: list[Reading]) -> str:
    note = ", ".join([count(width, "neuron" if i else "number"), *column.notes])
    lines = [
        markup(f"layer {i - 1}" if i else "inputs", size=15, bold=True),
        markup(note, FAINT, 12),
    ]
    if dead := sum(reading.is_dead for reading in readings):
        lines.append(markup(f"{dead:,} dead at this input", WRONG, 12, bold=True))
    return f"<{'<br/>'.join(lines)}>"


def _circle(j: int, neuron: Any, readings: list[Reading]) -> dict[str, str]:
    name, bias = (str(j), f"b={real(neuron.b.data):.2g}") if neuron else (f"x[{j}]", "")
    lines = [markup(name, bold=True), *[markup(bias, FAINT, 10)] * bool(bias)]
    look = {
        "style": "filled",
        "color": FAINT,
        "fillcolor": FILLS["parameter" if neuron else "input"],
    }
    if readings:
        data, grad, is_dead = readings[j]
        arrow = "▲ " if grad > 0 else "▼ " if grad < 0 else ""
        lines = [
            markup(f"{name}, {bias}" if bias else name, FAINT, 9),
            markup(
                "0, dead" if is_dead else f"{real(data) + 0.0:.3g}",
                WRONG if is_dead else INK,
                15,
                bold=True,
            ),
            markup(f"{arrow}{real(grad) + 0.0:.2g}", colour_of(grad), 11, bold=True),
        ]
        if is_dead:
            look = {"style": "filled,dashed", "color": WRONG, "fillcolor": FILLS["constant"]}
    size = {"shape": "circle", "fixedsize": "shape", "width": "1.1" if readings else "0.76"}
    return {"label": f"<{'<br/>'.join(lines)}>", **size, **look}


def _add_weights(
    picture: Picture, columns: list[Column], heights: list[Heights], readings: list[list[Reading]]
) -> float:
    """Draw the lines, the strongest on top, and return the size of the largest weight."""
    gaps = [
        {(k, j): real(column.neurons[j].w[k].data) for j in right for k in left}
        for column, (left, right) in zip(columns[1:], pairwise(heights))
    ]
    scale = largest(weight for weights in gaps for weight in weights.values())
    for i, weights in enumerate(gaps):
        lines = {(k, j): (heights[i][k], heights[i + 1][j]) for k, j in weights}
        spots = _label_spots(list(lines.values())) if len(lines) <= MOST_LABELLED else {}
        for (k, j), weight in sorted(weights.items(), key=lambda item: abs(item[1])):
            style = line_style(weight, scale)
            if readings[i] and (readings[i][k].is_dead or readings[i + 1][j].is_dead):
                style["color"] += "28"  # nothing passes either way
            elif spot := spots.get(lines[k, j]):
                cell = f"<td>{markup(f' {weight:.2g} ', colour_of(weight), 12)}</td>"
                table = f'<table border="0" cellpadding="0" cellspacing="0" bgcolor="{PAPER}">'
                label = f"<{table}<tr>{cell}</tr></table>>"
                picture.node(f"w{i}_{k}_{j}", label, pos=_at(i + spot[0], spot[1]))
            else:  # in a crowd, weak lines fade so that the strong ones show
                style["color"] += f"{int(40 + 200 * share(weight, scale) ** 2):02x}"
            picture.edge(f"n{i}_{k}", f"n{i + 1}_{j}", **style)
    return scale


def _label_spots(lines: list[Line]) -> dict[Line, tuple[float, float]]:
    """For each line, a point on it that is clear of the other lines and of their numbers."""
    spots: dict[Line, tuple[float, float]] = {}

    def point(line: Line, along: float) -> tuple[float, float]:
        return along, line[0] + along * (line[1] - line[0])

    def room(line: Line, along: float) -> float:
        """In points. A number's width away from the others is as good as a line's height."""
        height = point(line, along)[1]
        lines_gaps = (
            abs(point(other, along)[1] - height) * ROW for other in lines if other != line
        )
        gaps = (math.hypot((along - x) * COLUMN, (height - y) * ROW) / 4 for x, y in spots.values())
        return min([*lines_gaps, *gaps, 15]) - abs(along - 0.6)

    for line in sorted(lines, key=lambda line: abs(line[0] + line[1])):
        spots[line] = point(line, max((k / 50 for k in range(9, 42)), key=lambda t: room(line, t)))
    return spots
