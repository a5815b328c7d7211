"""The pages that need no Python: the first page, and the playgrounds."""

import ast
from contextlib import redirect_stdout
from pathlib import Path
from string import Template
from typing import Any

import nbformat

from micrograd_runst.cli.main import main as run_command
from micrograd_runst.cli.playground import PAGES

from .student_copies import DEMOS


def write_first_page(path: Path, wheel_name: str) -> None:
    template = Template(Path(__file__).with_name("index.html").read_text(encoding="utf-8"))
    path.write_text(template.substitute(wheel=wheel_name), encoding="utf-8")


def write_playgrounds(directory: Path) -> None:
    """The command's ready-made pages, and those of a lesson that cannot run in a browser."""
    directory.mkdir()
    for name in PAGES:
        with redirect_stdout(None):
            run_command(["playground", name, "-o", str(directory / f"{name}.html")])
    for page in playgrounds_of(DEMOS / "7_why_training_fails.ipynb"):
        page.save(directory / f"{page.title.lower().replace(' ', '_')}.html")


def playgrounds_of(notebook: Path) -> list[Any]:
    """The page that each interactive cell ends with. Those cells need only the first one."""
    first, *cells = (x for x in nbformat.read(notebook, 4).cells if x.cell_type == "code")
    names: dict[str, Any] = {}
    exec(first.source, names)
    pages = []
    for cell in cells:
        if "interactive" in cell.metadata.get("tags", []):
            *statements, last = map(ast.unparse, ast.parse(cell.source).body)
            exec("\n".join(statements), names)
            pages.append(eval(last, names))
    return pages
