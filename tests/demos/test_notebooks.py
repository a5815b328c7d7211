"""The notebooks run, their checks tell right from wrong, and they are stored fit to read."""

import math
import re
import runpy

import nbformat
import pytest
from notebooks import DEMOS, NOTEBOOKS, execute, has_tag, read

import micrograd_runst as mg

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def solved(exercise, folded):
    """A cell with the worked solution, and then the exercise's last line, which is its check."""
    (solution,) = re.findall(r"<details>.*```python\n(.*?)```.*</details>", folded.source, re.S)
    return nbformat.v4.new_code_cell(solution + exercise.source.splitlines()[-1])


@each_notebook
def test_it_runs_and_its_checks_reject_the_blanks_and_accept_the_solutions(path):
    notebook, pairs = read(path), []
    for index, cell in reversed(list(enumerate(notebook.cells))):
        if has_tag(cell, "exercise"):
            pairs.append((cell, solved(cell, notebook.cells[index + 1])))
            notebook.cells.insert(index + 1, pairs[-1][1])
    execute(notebook)

    assert len(pairs) >= 2
    for blank, solution in pairs:
        assert printed(blank).startswith("Not yet: ") and "\nHint: " in printed(blank)
        assert "led to" not in printed(blank)  # a blank is no cause for an error message
        assert printed(solution) == "Correct!\n"
    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []


@each_notebook
def test_it_is_stored_executed_small_and_static(path):
    notebook = read(path)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 400_000
    kinds = {kind for output in outputs(notebook) for kind in output.get("data", {})}
    assert {"text/plain"} < kinds <= {"text/plain", "image/png", "image/svg+xml"}
    for cell in notebook.cells:
        assert has_tag(cell, "exercise") == ("\ncheck." in cell.source)


def test_the_readme_lists_every_demo_and_links_lead_somewhere():
    readme = (DEMOS / "README.md").read_text(encoding="utf-8")
    assert len(NOTEBOOKS) == 6
    for path in [*NOTEBOOKS, *DEMOS.glob("*.py")]:
        assert f"({path.name})" in readme
    prose = [c.source for path in NOTEBOOKS for c in read(path).cells if c.cell_type == "markdown"]
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", "\n".join([readme, *prose])):
        assert (DEMOS / link).exists(), link


@pytest.mark.parametrize(
    ("name", "answers", "reason"),
    [
        ("two_sided_slope", [lambda f, x, h: (f(x + h) - f(x)) / h], "is not 15.25"),
        ("two_sided_slope", [lambda f, x, h: None], "`return` missing"),
        ("two_sided_slope", [lambda f, x, h: 1 / 0], "ZeroDivisionError"),
        ("gradients_by_hand", [54, 36], "q_grad is not 36"),
        ("backward_order", [[*"tqsrp"]], "q goes before s"),
        ("backward_order", [[*"tsp"]], "once"),
        ("parameter_count", [70], "is not 70"),
        ("absolute_value", [[1, 1], [0.5, 0.5]], "|-2.0| is not 0"),
        ("softmax", [lambda logits: logits[:1]], "3 number(s), not 1"),
        ("halving", [lambda epoch: 0.01 * 0.5**epoch], "epoch 10"),
        ("cube_root", [lambda x: math.log(x) / 3], "cube root of 27"),
        ("hinge", [lambda score, label: 1 - score * label], "is not -2"),
        ("hinge", [lambda score, label: mg.relu(1 - score * label).detach()], "slope"),
        ("multiplications", [5000], "is not 5000"),
        ("compiles", [lambda x: x * x], "at -2.0"),
    ],
)
def test_a_check_says_what_is_wrong_with_a_near_miss(name, answers, reason, capsys):
    runpy.run_path(str(DEMOS / "check.py"))[name](*answers)
    verdict = capsys.readouterr().out
    assert verdict.startswith("Not yet: ") and reason in verdict
