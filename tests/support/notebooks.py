"""Execute the notebooks in demos/. As a script, it stores their fresh outputs:

python tests/support/notebooks.py [NOTEBOOK ...]
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

DEMOS = Path(__file__).parents[2] / "demos"
NOTEBOOKS = sorted(DEMOS.glob("*.ipynb"))


def read(path):
    return nbformat.read(path, as_version=4)


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def execute(notebook):
    """Run it in a temporary directory, with this interpreter and no personal settings."""
    with TemporaryDirectory() as directory:
        shutil.copy(DEMOS / "check.py", directory)
        client = NotebookClient(notebook, timeout=120, record_timing=False, coalesce_streams=True)
        # With no directories to search, the only kernel is the running interpreter's.
        client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        settings = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        client.execute(cwd=directory, env={**os.environ, **settings, "IPYTHONDIR": directory})


def refresh(path):
    notebook = read(path)
    execute(notebook)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if has_tag(cell, "interactive"):  # GitHub shows no scripts
            cell.outputs = []
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        refresh(path)
