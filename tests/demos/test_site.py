"""The course's site, built by its script and then used in Chromium, with no network.

The build needs the `site` extra, npm, and the two registries. Without them these tests skip.
"""

import csv
import json
import re
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from browsers import FLAGS, needed
from notebooks import DEMOS, NOTEBOOKS, OWN_VALUE, execute, has_tag, read, solved
from playwright.sync_api import expect, sync_playwright

from micrograd_runst.cli.main import main

PATIENCE = 180_000  # milliseconds
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def run_script(*words):
    command = [sys.executable, DEMOS / "site.py", *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    for module in ("jupyterlite_pyodide_kernel", "jupyter_server"):
        pytest.importorskip(module, reason='the site needs `pip install ".[site]"`')
    needed("npm")
    import small_pyodide

    scratch = tmp_path_factory.mktemp("site")
    try:
        pyodide, viz_js = small_pyodide.distribution(scratch), small_pyodide.viz_js(scratch)
    except subprocess.SubprocessError as error:
        pytest.skip(f"Pyodide could not be downloaded: {error}")
    result = run_script(site := scratch / "course", "--pyodide", pyodide, "--viz-js", viz_js)
    assert result.returncode == 0, result.stderr

    # So that the tests can reach JupyterLab's own commands.
    settings = json.loads((site / "lite/jupyter-lite.json").read_text("utf-8"))
    settings["jupyter-config-data"]["exposeAppInBrowser"] = True
    (site / "lite/jupyter-lite.json").write_text(json.dumps(settings), "utf-8")
    return site


@pytest.fixture(scope="module")
def first_page(site):
    """The site is served from a subfolder, as on most hosts."""
    chromium = needed("chromium")
    handler = partial(QuietHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever).start()
        try:
            browser = playwright.chromium.launch(
                executable_path=chromium, args=[*FLAGS, NO_NETWORK]
            )
            yield browser, f"http://127.0.0.1:{server.server_port}/{site.name}/"
            browser.close()
        finally:
            server.shutdown()


class Lesson:
    """A notebook that is open in JupyterLite."""

    def __init__(self, page):
        self.page = page
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )
        self.cells = self.call("lesson.model.toJSON().cells")

    def call(self, script, argument=None):
        lesson = "const lesson = jupyterapp.shell.currentWidget.content"
        return self.page.evaluate(f"async (x) => {{ {lesson}; return {script} }}", argument)

    def run(self, index, source=None):
        """Run a cell, perhaps with new code in it, and return what it printed."""
        if source is not None:
            self.call(f"lesson.widgets[{index}].model.sharedModel.setSource(x)", source)
        self.call(f"lesson.activeCellIndex = {index}")
        self.call(
            "Promise.race([jupyterapp.commands.execute('notebook:run-cell'), "
            f"new Promise((_, fail) => setTimeout(fail, {PATIENCE}, 'The cell never ended.'))])"
        )
        outputs = self.call(f"lesson.widgets[{index}].model.toJSON().outputs")
        assert [x for x in outputs if x["output_type"] == "error"] == []
        return "".join("".join(x.get("text", "")) for x in outputs)

    def code(self):
        """Each cell's index and code, but not those that plot: there is no Matplotlib here."""
        for index, cell in enumerate(self.cells):
            if cell["cell_type"] == "code" and "plt." not in cell["source"]:
                yield index, cell


@pytest.fixture
def open_lesson(first_page):
    browser, address = first_page
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(PATIENCE)

    def follow(link):
        page.goto(address)
        page.get_by_role("link", name=link).click()
        return Lesson(page)

    yield follow
    page.close()


def test_lesson_1_runs_and_draws(open_lesson):
    lesson = open_lesson("Start lesson 1")
    stored = {cell.id: cell for cell in read(NOTEBOOKS[0]).cells}
    for index, cell in lesson.code():
        printed = lesson.run(index)
        if cell["id"] in stored:
            assert printed == "".join(x.get("text", "") for x in stored[cell["id"]].outputs)
        output = lesson.page.locator(".jp-Cell.jp-mod-active .jp-OutputArea")
        if "draw_dot" in cell["source"]:
            expect(output.locator("svg .node").first).to_be_attached(timeout=PATIENCE)
        if "mg.explore" in cell["source"]:
            explorer = output.locator("iframe").content_frame
            expect(explorer.get_by_text("product").first).to_be_attached(timeout=PATIENCE)


def test_a_student_builds_their_own_value_and_hands_it_in(open_lesson, tmp_path):
    lesson = open_lesson("stages 1 to 3")
    answers = {
        cell.id: cell.source for cell in solved(OWN_VALUE).cells if has_tag(cell, "exercise")
    }
    printed = ""
    for index, cell in lesson.code():
        printed += (latest := lesson.run(index))
        if cell["id"] in answers:
            assert latest.startswith("Not yet")
            assert lesson.run(index, answers.pop(cell["id"])) == "Correct!\n"
    assert not answers
    assert float(re.search(r"largest error: (.*)", printed)[1]) < 0.1
    assert "5,000: 5000.0" in printed and "5,000: RecursionError" in printed

    lesson.call("jupyterapp.shell.currentWidget.context.save()")
    with lesson.page.expect_download() as download:
        lesson.call("jupyterapp.commands.execute('docmanager:download')")
    download.value.save_as(tmp_path / "ada.ipynb")
    main(["grade", str(tmp_path), "-o", str(tmp_path / "grades.csv")])
    with open(tmp_path / "grades.csv", encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["result"], row["score"], row["notes"]) == ("passed", "100", "")


DEEP_GRAPHS = """
import micrograd_runst as mg

for step in (lambda y: y * 1.0, lambda y: 1 - y, lambda y: mg.sum([y, y * 0, y * 0])):
    x = y = mg.Value(1.0)
    for _ in range(30_000):
        y = step(y)
    y.backward()
    del y
    print(x.grad)
"""
WITHOUT_THE_COMPILER = """
import warnings

with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    model = mg.nn.MLP(1, [1], seed=0)
    sgd = mg.optim.SGD(model.parameters(), lr=0.3)
    mg.fit(model, [0.0, 1.0], [1.0, 3.0], optimizer=sgd, epochs=200)
    print(round(mg.predict(model, [2.0]).item(), 3), mg.jit(lambda x: x * x)(3.0))
assert warned and all("llvmlite" in str(x.message) for x in warned)
"""


def test_the_package_works_in_pyodide(open_lesson):
    lesson = open_lesson("From scalars to tensors")
    assert "the same gradients: True" in "".join(lesson.run(index) for index, _ in lesson.code())
    *_, (last, _) = lesson.code()
    assert lesson.run(last, DEEP_GRAPHS).split() == ["1.0"] * 3
    assert lesson.run(last, WITHOUT_THE_COMPILER) == "5.0 9.0\n"


def test_the_first_page_links_to_everything(site):
    links = set(re.findall(r'href="(?!#|data:)([^"]+)"', (site / "index.html").read_text("utf-8")))
    files = {link.replace("lab/index.html?path=", "files/") for link in links}
    offered = [*site.glob("lite/files/*"), *site.glob("playground/*")]
    assert {site / file for file in files} == {
        *offered, site / "gallery/index.html", site / "notebooks.zip"
    }  # fmt: skip
    assert (site / "gallery/index.html").exists()


def test_the_download_has_the_wheel_and_every_notebook_without_its_solutions(site):
    with zipfile.ZipFile(site / "notebooks.zip") as archive:
        wheel, *names = archive.namelist()
        copies = {name: nbformat.reads(archive.read(name), 4) for name in names}
    assert wheel.endswith(".whl") and names == [path.name for path in NOTEBOOKS]
    for name, copy in copies.items():
        nbformat.validate(copy)
        text = "\n".join(cell.source for cell in copy.cells)
        assert wheel in text and "<details>" not in text
        assert set(re.findall(r"\]\((?!https:)([^)\s]+\.(?:md|py|ipynb)[^)]*)\)", text)) <= {*names}
        exercises = [cell.source for cell in read(DEMOS / name).cells if has_tag(cell, "exercise")]
        assert exercises == [cell.source for cell in copy.cells if has_tag(cell, "exercise")]
    execute(copies["8_tensors.ipynb"])


def test_other_work_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    result = run_script(tmp_path)
    assert result.returncode == 2 and "holds other work" in result.stderr
    assert (tmp_path / "index.html").read_text() == "my home page"
