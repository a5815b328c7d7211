"""`draw_network`: an MLP as circles for neurons and lines for weights."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from .drawing.render import Picture
from .drawing.style import (
    FAINT,
    FILLS,
    NEGATIVE,
    PAPER,
    POSITIVE,
    colour_of,
    largest,
    line_style,
    markup,
    new_picture,
    share,
)
from .text import count, printable, real

MOST_LINES = 5000
MOST_LABELLED = 4  # with this few inputs to a neuron, each line has room for its number
ALONG = 0.8  # how far along its line a number stands: past the last crossing
ROW, COLUMN = 76, 280  # in points

Column = dict[int, float]  # the height of each neuron that is shown, in rows


def draw_network(model: Any, format: str = "svg", *, max_neurons: int = 6) -> Picture:
    """Draw an MLP, a Layer or a Neuron, as a `graphviz.Digraph`.

    A layer wider than `max_neurons` shows its first and last neurons, and says how many it hides.
    """
    if max_neurons < 2:
        raise ValueError(f"max_neurons must be 2 or more, not {max_neurons}.")
    layers = _layers(model)
    widths = [len(layers[0][0].w), *map(len, layers)]
    columns = [_rows(width, max_neurons) for width in widths]
    lines = sum(len(left) * len(right) for left, right in pairwise(columns))
    if lines > MOST_LINES:
        raise ValueError(
            f"This picture would have {lines:,} lines, and the limit is {MOST_LINES:,}. "
            "Lower max_neurons, or draw one layer at a time."
        )
    picture = new_picture(format, "neato", inputscale="72", outputorder="edgesfirst")
    picture.edge_attr["arrowhead"] = "none"

    captions = [("inputs", count(widths[0], "number"))]
    for i, (neurons, layer) in enumerate(zip(layers, getattr(model, "layers", [model]))):
        captions.append((f"layer {i}", f"{count(len(neurons), 'neuron')}, {_activation(layer)}"))
    top = max(max(column.values()) for column in columns) + 0.75
    for i, (column, (title, note)) in enumerate(zip(columns, captions)):
        heading = f"<{markup(title, size=15, bold=True)}<br/>{markup(note, FAINT, 12)}>"
        picture.node(f"title{i}", heading, pos=_at(i, top))
        for j, height in column.items():
            _add_circle(picture, i, j, layers[i - 1][j] if i else None, _at(i, height))
        if hidden := widths[i] - len(column):
            more = f"<{markup('⋮', FAINT, 16)}<br/>{markup(f'{hidden:,} more', FAINT, 12)}>"
            picture.node(f"more{i}", more, pos=_at(i, -(len(column) % 2) / 2))

    scale = _add_weights(picture, layers, columns)
    legend = [
        markup("Weights: ", FAINT, 12),
        markup("solid is positive, ", POSITIVE, 12),
        markup("dashed is negative, ", NEGATIVE, 12),
        markup(f"thicker is larger (up to {scale:.3g}). b is a neuron's bias.", FAINT, 12),
    ]
    picture.graph_attr["label"] = f"<{markup(' ')}<br/>{''.join(legend)}>"
    return picture


def _layers(model: Any) -> list[list[Any]]:
    """The neurons of each layer. Any model with micrograd's attributes will do."""
    layers = [getattr(layer, "neurons", [layer]) for layer in getattr(model, "layers", [model])]
    if not layers or not all(hasattr(n, "w") and hasattr(n, "b") for ns in layers for n in ns):
        raise TypeError(
            f"draw_network takes an MLP, a Layer or a Neuron, not a {type(model).__name__}. "
            "To draw the graph behind a Value, use draw_dot."
        )
    for i, (before, after) in enumerate(pairwise(layers), start=1):
        if any(len(neuron.w) != len(before) for neuron in after):
            raise ValueError(f"Layer {i} does not take the {len(before)} outputs of layer {i - 1}.")
    return layers


def _rows(width: int, most: int) -> Column:
    """The neurons to show. If some are left out, an empty row stands for them."""
    shown: list[int | None] = [*range(min(width, most))]
    if width > most:
        shown[most - most // 2 :] = [None, *range(width - most // 2, width)]
    return {j: (len(shown) - 1) / 2 - row for row, j in enumerate(shown) if j is not None}


def _at(column: float, height: float) -> str:
    return f"{column * COLUMN:.1f},{height * ROW:.1f}!"


def _activation(layer: Any) -> str:
    neuron = getattr(layer, "neurons", [layer])[0]
    function = getattr(layer, "joint_activation", None) or getattr(neuron, "activation", None)
    return printable(getattr(function, "__name__", "own activation").strip("<>"))


def _add_circle(picture: Picture, i: int, j: int, neuron: Any, position: str) -> None:
    label = markup(f"x[{j}]", size=12, bold=True)
    if neuron:
        bias = markup(f"b={real(neuron.b.data):.2g}", FAINT, 10)
        label = f"{markup(str(j), bold=True)}<br/>{bias}"
    picture.node(
        f"n{i}_{j}",
        f"<{label}>",
        pos=position,
        shape="circle",
        width="0.76",
        fixedsize="shape",
        style="filled",
        color=FAINT,
        fillcolor=FILLS["parameter" if neuron else "input"],
    )


def _add_weights(picture: Picture, layers: list[list[Any]], columns: list[Column]) -> float:
    """Draw the lines, the strongest on top, and return the size of the largest weight."""
    weights = {
        (i, k, j): real(layers[i][j].w[k].data)
        for i, (left, right) in enumerate(pairwise(columns))
        for j in right
        for k in left
    }
    scale = largest(weights.values())
    for (i, k, j), weight in sorted(weights.items(), key=lambda item: abs(item[1])):
        style = line_style(weight, scale)
        if len(layers[i][j].w) <= MOST_LABELLED:
            height = columns[i][k] + ALONG * (columns[i + 1][j] - columns[i][k])
            cell = f"<td>{markup(f' {weight:.2g} ', colour_of(weight), 11)}</td>"
            table = f'<table border="0" cellpadding="0" cellspacing="0" bgcolor="{PAPER}">'
            label = f"<{table}<tr>{cell}</tr></table>>"
            picture.node(f"w{i}_{k}_{j}", label, pos=_at(i + ALONG, height))
        else:  # in a crowd, weak lines fade so that the strong ones show
            style["color"] += f"{int(40 + 200 * share(weight, scale) ** 2):02x}"
        picture.edge(f"n{i}_{k}", f"n{i + 1}_{j}", **style)
    return scale
