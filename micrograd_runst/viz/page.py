"""What the HTML pages share: one file that needs no network, and that shows in a notebook."""

from __future__ import annotations

import base64
import gzip
import html
import json
import os
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

THEME = files(__package__).joinpath("theme.css").read_text(encoding="utf-8")
SCRIPT = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
MOST_BYTES = 7_900_000  # under the 8 MB that some notebooks allow an output


def packed(thing: object) -> str:
    """`thing` as text that is safe anywhere in a page, for `unpacked` in page.js."""
    text = json.dumps(thing, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()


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
        frame = (
            f'<div><iframe title="{html.escape(self.title)}" '
            'sandbox="allow-scripts allow-downloads" '
            f'style="{style}" srcdoc="{html.escape(self.html)}"></iframe></div>'
        )
        return frame.encode("ascii", "xmlcharrefreplace").decode()  # whatever the host's charset
