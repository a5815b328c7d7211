"""The notebooks run, their solutions pass, and they are stored fit to read."""

import json
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from notebooks import DEMOS, NOTEBOOKS, OWN_VALUE, execute, has_tag, read, solution

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def pictures(cell):
    return [x.data["image/png"] for x in cell.outputs if "image/png" in x.get("data", {})]


@each_notebook
def test_each_cell_gives_the_same_when_run_twice_and_each_solution_passes(path):
    notebook, cells, repeats, exercises = read(path), [], [], []
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            repeats.append((cell, new_code_cell(cell.source)))
            cells += repeats[-1]
        if has_tag(cell, "exercise"):
            exercises.append((cell, new_code_cell(solution(notebook, index))))
            cells.append(exercises[-1][1])
    execute(new_notebook(cells=cells, metadata=notebook.metadata))

    for first, second in repeats:
        if not has_tag(first, "timed"):
            assert printed(first) == printed(second), first.source
            assert pictures(first) == pictures(second), first.source
    assert len(exercises) >= 2
    for blank, solved in exercises:
        assert printed(blank).startswith("Not yet: ") and "\nHint: " in printed(blank)
        assert "led to" not in printed(blank)  # a blank is no cause for an error message
        assert printed(solved) == "Correct!\n"
    assert [output.text for output in outputs(cells) if output.get("name") == "stderr"] == []


def test_build_your_own_value_runs_with_no_stage_solved():
    """Its cells build on the answers. The other notebooks' do not."""
    execute(notebook := read(OWN_VALUE))
    first, *later = (cell for cell in notebook.cells if has_tag(cell, "exercise"))
    assert pictures(first) and all("stage 1" in printed(cell) for cell in later)


@each_notebook
def test_it_is_stored_executed_small_and_static(path):
    notebook = read(path)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 400_000
    stored = outputs(notebook.cells)
    assert {kind for x in stored for kind in x.get("data", {})} <= {"text/plain", "image/png"}
    assert not re.search(
        r"/tmp/|/home/|/Users/|site-packages|0x7f", re.sub(r"\S{200,}", "", json.dumps(stored))
    )
    for cell in notebook.cells:
        assert has_tag(cell, "exercise") == ("\ncheck." in cell.source)
        assert not (has_tag(cell, "unstored") and cell.outputs)
        if cell.cell_type == "code" and re.search(r"mg\.(draw_|explore|playground)", cell.source):
            assert pictures(cell), cell.source


def test_the_readme_lists_every_demo_and_links_lead_somewhere():
    readme = (DEMOS / "README.md").read_text(encoding="utf-8")
    assert len(NOTEBOOKS) == 9
    for path in [*NOTEBOOKS, *DEMOS.glob("*.py")]:
        assert f"({path.name})" in readme
    prose = [c.source for path in NOTEBOOKS for c in read(path).cells if c.cell_type == "markdown"]
    for link in re.findall(r"\]\((?!https:)([^)#]+)", "\n".join([readme, *prose])):
        assert (DEMOS / link).exists(), link
