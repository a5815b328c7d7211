"""`explore`: one self-contained page that steps through the forward and the backward pass."""

from __future__ import annotations

import base64
import gzip
import html
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from ...core.names import callers_variables
from ...engine import Value
from ..graph import Graph
from .recording import record_passes

MOST_BYTES = 7_900_000  # under the 8 MB that some notebooks allow an output
SCRIPTS = (
    "recording",
    "scenes",
    "layout",
    "elements",
    "faces",
    "board",
    "camera",
    "panels",
    "main",
)


@dataclass(frozen=True)
class Explorer:
    """Shows itself in a notebook. `html` is the whole page."""

    html: str = field(repr=False)
    height: int

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page as one HTML file, which needs no network and no server."""
        target = Path(path).expanduser()
        target.write_text(self.html, encoding="utf-8")
        return target

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height:d}px; border: 1px solid #9aa5b1"
        return (
            f'<div><iframe title="Graph explorer" sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{html.escape(self.html)}"></iframe></div>'
        )


def explore(root: Value, *, height: int = 620, names: Mapping[str, Any] | None = None) -> Explorer:
    """A page for the graph that made `root`. No `backward()` is needed first.

    `height` is in pixels, for notebooks. Nodes are named as in `draw_dot`.
    """
    graph = Graph(root, callers_variables() if names is None else names)
    recording = json.dumps(record_passes(graph), separators=(",", ":"))
    page = Template(_read("page.html")).substitute(
        title=html.escape(graph.name(root) or "Graph"),
        style=_read("style.css"),
        script="\n".join(_read(f"{name}.js") for name in SCRIPTS),
        recording=base64.b64encode(gzip.compress(recording.encode(), 5, mtime=0)).decode(),
    )
    if len(page) > MOST_BYTES:
        raise ValueError(
            f"This page would take {len(page) / 1e6:.1f} MB, and the limit is 8 MB. "
            "Explore a smaller batch, or give the nodes shorter labels."
        )
    return Explorer(page, int(height))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
