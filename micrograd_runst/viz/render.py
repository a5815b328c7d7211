"""Lay out and render DOT with the Graphviz inside pygraphviz, so no `dot` program is needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import graphviz
import pygraphviz

_one_at_a_time = threading.Lock()  # Graphviz keeps global state


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A `graphviz.Digraph` whose `pipe`, `render` and notebook display run in this process."""

    def _pipe_lines(self, engine: str, format: str, lines: Iterable[str], **_: Any) -> bytes:
        return _draw("".join(lines), engine, format)

    def _pipe_lines_string(self, *arguments: Any, encoding: str, **_: Any) -> str:
        return self._pipe_lines(*arguments).decode(encoding)

    def _render(self, engine: str, format: str, source_path: str, **options: Any) -> str:
        target = Path(options["outfile"] or f"{source_path}.{format}")
        if options["raise_if_result_exists"] and target.exists():
            raise graphviz.FileExistsError(f"{target} exists already.")
        target.write_bytes(_draw(self.source, engine, format))
        return str(target)


def _draw(source: str, engine: str, format: str) -> bytes:
    with _one_at_a_time:
        _load_fonts()
        graph = pygraphviz.AGraph().from_string(source)
        if format == "png" and "dpi" not in graph.graph_attr:
            graph.graph_attr["dpi"] = 144  # sharp on a slide
            graph.graph_attr["size"] = graph.graph_attr.get("size") or "60,60"  # in inches
        return graph.draw(format=format, prog=engine)


@cache
def _load_fonts() -> None:
    """The bundled Fontconfig grumbles once about newer system settings, straight to stderr."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
