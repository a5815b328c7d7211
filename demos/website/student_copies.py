"""Make the notebooks that students get, from the same source as the teacher's."""

import re
import zipfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

DEMOS = Path(__file__).parents[1]

Lessons = dict[str, NotebookNode]  # by file name

# Neither branch asks PyPI for the package: in a browser, piplite finds the site's own wheel.
SET_UP = """\
# Run this cell first. It installs the course's package, if that is missing.
import importlib.util
import os
import sys

wheel = "{wheel}"
if sys.platform == "emscripten":  # Python in a browser
    import piplite

    await piplite.install("micrograd-runst")
elif importlib.util.find_spec("micrograd_runst") is None:
    assert os.path.exists(wheel), f"Put {{wheel}} beside this notebook. In Colab, upload it."
    %pip install --quiet {wheel}"""


def lessons(wheel_name: str, keep_solutions: bool) -> Lessons:
    """A copy of each notebook, with no outputs and with a first cell that installs the package."""
    copies = {path.name: nbformat.read(path, 4) for path in sorted(DEMOS.glob("*.ipynb"))}
    for notebook in copies.values():
        if not keep_solutions:
            notebook.cells = [cell for cell in notebook.cells if not is_solution(cell)]
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
        set_up = nbformat.v4.new_code_cell(SET_UP.format(wheel=wheel_name), id="set-up")
        notebook.cells.insert(1, set_up)
    return copies


def is_solution(cell: NotebookNode) -> bool:
    return "<summary>Solution</summary>" in cell.source


def needs_compiler(notebook: NotebookNode) -> bool:
    """Whether it trains too much to run without the compiler, which a browser does not have."""
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    return any(re.search(r"\bmg\.(fit|jit|playground)\(", source) for source in code)


def as_files(together: Lessons) -> dict[str, str]:
    """Each notebook's text. A link to anything but these notebooks becomes plain words."""

    def kept_if_it_works(link: re.Match[str]) -> str:
        return link[0] if link[2] in together or link[2].startswith("https:") else link[1]

    files = {}
    for name, notebook in together.items():
        copy = nbformat.from_dict(notebook)
        for cell in copy.cells:
            if cell.cell_type == "markdown":
                cell.source = re.sub(r"\[([^\[\]]+)\]\(([^)\s]+)\)", kept_if_it_works, cell.source)
        files[name] = nbformat.writes(copy)
    return files


def write_download(path: Path, together: Lessons, wheel: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(wheel, wheel.name)
        for name, text in as_files(together).items():
            archive.writestr(name, text)
