"""Execute the notebooks in demos/. As a script, it stores their fresh outputs:

python tests/support/notebooks.py [NOTEBOOK ...]

GitHub, and Jupyter until it trusts a notebook, show neither scripts nor SVG. So every picture is
stored as a PNG, and a live page as a screenshot, which needs Chromium.
"""

import base64
import io
import os
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from browsers import FLAGS
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import sync_playwright

DEMOS = Path(__file__).parents[2] / "demos"
NOTEBOOKS = sorted(DEMOS.glob("*.ipynb"))
OWN_VALUE = DEMOS / "4_build_your_own_value.ipynb"


def read(path):
    return nbformat.read(path, as_version=4)


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def solution(notebook, index):
    """The code that is folded below an exercise, and then its last line, which is its check."""
    folded = notebook.cells[index + 1].source
    (code,) = re.findall(r"<details>.*```python\n(.*?)```.*</details>", folded, re.S)
    return code + notebook.cells[index].source.splitlines()[-1]


def solved(path, but=()):
    """The notebook with each exercise's solution in its cell, `but` for those, counted from 1."""
    notebook = read(path)
    exercises = [index for index, cell in enumerate(notebook.cells) if has_tag(cell, "exercise")]
    for number, index in enumerate(exercises, start=1):
        if number not in but:
            notebook.cells[index].source = solution(notebook, index)
    return notebook


def execute(notebook):
    """Run it in a temporary directory, with this interpreter and no personal settings."""
    with TemporaryDirectory() as directory:
        client = NotebookClient(notebook, timeout=120, record_timing=False, coalesce_streams=True)
        # With no directories to search, the only kernel is the running interpreter's.
        client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        settings = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        client.execute(cwd=directory, env={**os.environ, **settings, "IPYTHONDIR": directory})


def screenshot(html):
    """The page in use: an explorer late in its backward pass, or a trained playground."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1000, "height": 1200}, device_scale_factor=0.75)
        page.set_content(html)
        frame = page.locator("iframe")
        page.wait_for_timeout(1000)
        if frame.content_frame.locator("#cards").count():
            play = frame.content_frame.get_by_role("button", name="Play", exact=True)
            play.click()
            play.wait_for(timeout=120_000)  # it reads "Pause" until the run ends
        else:
            frame.focus()
            for key in ("End", "ArrowLeft", "ArrowLeft"):
                page.keyboard.press(key)
        page.wait_for_timeout(1000)
        return frame.screenshot()


def small_png(content):
    """With 128 colours, a chart looks the same at a third of the size."""
    picture, file = Image.open(io.BytesIO(content)).convert("RGBA"), io.BytesIO()
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    few = on_white.convert("RGB").quantize(
        128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
    )
    few.save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def refresh(path):
    notebook = read(path)
    execute(notebook)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if has_tag(cell, "unstored"):  # it would go stale, or it is empty until the reader's turn
            cell.outputs = []
        for output in cell.get("outputs", []):
            if "text" in output:  # the kernel's name for a cell is a path on this machine
                output.text = re.sub(r"\S*ipykernel_\d+\S\d+\.py", "this cell", output.text)
            data = output.get("data", {})
            if "image/png" in data:
                png, text = base64.b64decode(data["image/png"]), "<A picture>"
            elif "text/html" in data:
                png, text = screenshot(data["text/html"]), "<A live page: run this cell>"
            else:
                continue
            output.data = {"image/png": small_png(png), "text/plain": text}
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        refresh(path)
