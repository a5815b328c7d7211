"""Lay out and render DOT: by the Graphviz inside pygraphviz, or else by the `dot` program."""

from __future__ import annotations

import base64
import os
import shutil
import sys
import threading
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

import graphviz

from .in_browser import as_html

PNG_SETTINGS = {"dpi": "144", "size": "60,60"}  # sharp on a slide, and at most 60 inches

_one_at_a_time = threading.Lock()  # Graphviz keeps global state

FilePath = str | os.PathLike[str]


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A `graphviz.Digraph` that needs no `dot` program to pipe, render and show itself."""

    def pipe(
        self,
        format: str | None = None,
        *,
        engine: str | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> Any:
        """The picture as bytes or, given an `encoding`, as text."""
        picture = self.copy()
        picture.format, picture.engine = format or self.format, engine or self.engine
        if picture.format == "png" and "dpi" not in self.source:
            picture.graph_attr = PNG_SETTINGS | self.graph_attr
        drawn = _draw(picture, options)
        return drawn.decode(encoding) if encoding else drawn

    def render(
        self,
        filename: FilePath | None = None,
        directory: FilePath | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: FilePath | None = None,
        quiet_view: bool = False,
        raise_if_result_exists: bool = False,
        overwrite_source: bool = False,
        **options: Any,
    ) -> str:
        """Write the picture and, unless `cleanup`, its DOT source. Return the picture's path."""
        folder = Path(self.directory if directory is None else directory)
        if outfile is None:
            source = folder / (filename or self.filename)
            target = Path(f"{source}.{format or self.format}")
        else:
            target = folder / outfile if directory is None else Path(outfile)
            source = folder / (filename or Path(outfile).with_suffix(".gv"))
            format = format or target.suffix[1:] or None
        if source.resolve() == target.resolve() and not overwrite_source:
            raise ValueError(
                f"{str(target)!r} cannot hold both the picture and its DOT source. "
                f"Give only the picture's name: render(outfile={str(target)!r}, cleanup=True)."
            )
        if raise_if_result_exists and target.exists():
            raise graphviz.FileExistsError(f"{target} exists already.")
        drawn = self.pipe(format, **options)
        if not cleanup:
            self.save(source.name, directory=source.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(drawn)
        if view or quiet_view:
            graphviz.view(target, quiet=quiet_view)
        return str(target)

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        """The picture for a notebook, as SVG and as PNG: only a PNG shows in an untrusted one."""
        if _is_in_a_browser():
            return {"text/html": as_html(self.source, self.engine)}
        plain = self.copy()
        plain.graph_attr = {"dpi": "96", "size": "30,30"} | self.graph_attr
        forms: dict[str, Callable[[], str]] = {
            "image/svg+xml": lambda: self.pipe("svg", encoding="utf-8"),
            "image/png": lambda: base64.b64encode(plain.pipe("png")).decode(),
        }
        wanted = set(include or forms).difference(exclude or ())
        return {kind: make() for kind, make in forms.items() if kind in wanted}


def _is_in_a_browser() -> bool:
    return sys.platform == "emscripten"


def _draw(picture: Picture, options: dict[str, Any]) -> bytes:
    if _is_in_a_browser():
        raise ImportError(
            "Python in a browser has no Graphviz to write a file with. To see the picture, make it "
            "the last line of a cell. To keep it, write its DOT source: picture.save('graph.dot')."
        )
    try:
        pygraphviz = _bundled_graphviz()
    except ImportError as error:  # it has no wheel here, or the system lacks what that links to
        if shutil.which("dot"):
            return graphviz.Digraph.pipe(picture, **options)
        raise ImportError(
            f"Drawing needs Graphviz, and pygraphviz cannot be loaded ({error}). Install the `dot` "
            "program: `apt install graphviz`, `brew install graphviz` or, on Windows, "
            "`winget install graphviz`. mg.explore and mg.explain work without it."
        ) from None
    with _one_at_a_time:
        graph = pygraphviz.AGraph().from_string(picture.source)
        try:
            return graph.draw(format=picture.format, prog=picture.engine)
        except TypeError:  # how pygraphviz reports a format that it was built without
            raise ValueError(
                f"This Graphviz cannot write {picture.format!r}. Use svg, png, pdf or dot."
            ) from None


@cache
def _bundled_graphviz() -> Any:
    import pygraphviz

    # Its Fontconfig grumbles once about newer system settings, straight to stderr.
    with _one_at_a_time, open(os.devnull, "w") as nowhere:
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
    return pygraphviz
