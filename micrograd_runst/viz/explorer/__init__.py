"""`explore`: one self-contained page that steps through the forward and the backward pass."""

from __future__ import annotations

import html
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

from ...core.names import callers_variables
from ..page import MOST_BYTES, SCRIPT, THEME, Page, packed
from ..text import number
from .recording import Recording

SCRIPTS = "recording scenes layout elements faces camera arrows board story inspector main".split()


def explore(root: Any, *, height: int = 620, names: Mapping[str, Any] | None = None) -> Page:
    """Make a page that steps through the forward and backward pass of `root`.

    No `backward()` is needed first. `height` is the page's height in a notebook, in pixels.
    Nodes are named as in `draw_dot`.
    """
    recording = Recording(root, callers_variables() if names is None else names)
    page = page_for(
        recording, numbers=[number(x) for x in recording.numbers()], remarks=recording.remarks()
    )
    if len(page) > MOST_BYTES:
        raise ValueError(
            f"This page would take {len(page) / 1e6:.1f} MB, and the limit is 8 MB. "
            "Explore a smaller batch, or give the nodes shorter labels."
        )
    return Page(page, int(height), "Graph explorer")


def page_for(
    recording: Recording,
    numbers: list[str] | None = None,
    remarks: dict[str, list[str]] | None = None,
) -> str:
    """The explorer's HTML. Without `numbers` it waits, in a frame, for its parent to send some:

    frame.contentWindow.postMessage({numbers}, "*")
    """
    return Template(_read("page.html")).substitute(
        title=html.escape(recording.title),
        style=THEME + _read("style.css"),
        script=SCRIPT + "\n".join(_read(f"{name}.js") for name in SCRIPTS),
        recording=packed(
            {"structure": recording.structure, "numbers": numbers, "remarks": remarks}
        ),
    )


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
