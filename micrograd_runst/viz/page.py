"""What the HTML pages share: one file that needs no network, and that shows in a notebook."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

THEME = files(__package__).joinpath("theme.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Page:
    """Shows itself in a notebook, `height` pixels high. `html` is the whole page."""

    html: str = field(repr=False)
    height: int
    title: str

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page as one HTML file, which needs no network and no server."""
        target = Path(path).expanduser()
        target.write_text(self.html, encoding="utf-8")
        return target

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height:d}px; border: 1px solid #9aa5b1"
        return (
            f'<div><iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="{style}" srcdoc="{html.escape(self.html)}"></iframe></div>'
        )
