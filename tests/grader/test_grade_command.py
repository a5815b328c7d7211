"""`micrograd-runst grade`, on files as students hand them in."""

import csv
import sys
from pathlib import Path

import pytest
from homework import BAD, GOOD, HOMEWORK, edited, notebook

from micrograd_runst.cli.main import main

FIRST_DRAFT = "class Value:\n    def __init__(self, data):\n        self.data = data\n"
WRAPPER = """
import micrograd_runst as mg
class Value:
    def __init__(self, x): self.inner = x if isinstance(x, mg.Value) else mg.Value(x)
    def __add__(self, other): return Value(self.inner + other.inner)
    def __getattr__(self, name): return getattr(self.inner, name)
"""
LOG = """
def log(self):
    out = Value(ln(self.data), (self,))
    def step():
        self.grad += out.grad / self.data
    out.step = step
    return out
"""


def results(rows):
    return {name: row["result"] for name, row in rows.items()}


def test_it_prints_each_report_and_writes_the_class(grade, capsys):
    stub = edited(GOOD, ("self.grad = 1.0", "raise NotImplementedError"))
    junk = [".ipynb_checkpoints/a.py", "__MACOSX/a.py", "._ada.py", "v/pyvenv.cfg", "v/lib/a.py"]
    rows = grade({"ada.py": GOOD, "bo/hw.PY": BAD, "cy.py": stub} | dict.fromkeys(junk, ""))
    assert results(rows) == {"ada.py": "passed", "bo/hw.PY": "failed", "cy.py": "unfinished"}
    ada, bo = rows["ada.py"], rows["bo/hw.PY"]
    assert (ada["right"], ada["topic tanh"], ada["topic sin"]) == ("15", "right", "missing")
    assert (bo["wrong"], bo["topic +"], bo["topic *"]) == ("1", "wrong", "postponed")
    printed = capsys.readouterr().out
    assert "ada.py\nValue passed." in printed and "<- wrong" in printed
    assert printed.endswith("1 passed, 1 failed, 1 unfinished. Wrote grades.csv.\n")


def test_a_lecture_notebook_is_graded_by_its_last_draft(grade, capfd):
    lecture = notebook(
        "!pip install torch\n%matplotlib inline\nimport not_installed\nfrom math import log as ln",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.plot?",
        "%%bash\necho $HOME",
        FIRST_DRAFT,
        "a = Value(2.0)\nprint('noise', a + a)\ninput()",
        BAD,
        "%%time\n" + edited(GOOD, ("self.grad = 1.0", "self.grad = (3\n% 2); print('noise')")),
        LOG + "Value.log = log",
        "def broken(:",
        "from micrograd_runst import Value\nfor out in range(10**12):\n    !ls\n    Value(out)",
        "exit()",
    )
    (row,) = grade({"hw.ipynb": lecture}).values()
    assert (row["result"], row["topic log"], row["topic sin"]) == ("passed", "right", "missing")
    assert "last of 3 drafts of Value is on line 5 of cell 7" in row["notes"]
    assert "syntax error on line 1 of cell 9" in row["notes"] and "cell 3" not in row["notes"]
    assert "noise" not in "".join(capfd.readouterr())


def test_a_notebook_is_read_as_ipython_reads_it(grade):
    files = {
        "drafts.ipynb": notebook(
            GOOD, "%%script false --no-raise-error\n" + BAD, "%%markdown\n" + BAD
        ),
        "magics.ipynb": notebook("!pip install \\\n  torch\na, b = %time 1, 2\n" + GOOD),
        "written.ipynb": notebook("%%writefile engine.py" + GOOD),
        "exported.py": "!pip install torch\n" + GOOD,
        "imports.py": edited(GOOD, ("import math", "import not_installed, math")),
        "latin.py": f"# coding: latin-1\n{GOOD.replace('total', 'café')}".encode("latin-1"),
    }
    rows = grade(files)
    assert {(row["result"], row["notes"]) for row in rows.values()} == {("passed", "")}
    assert len(rows) == len(files)


def test_an_old_draft_is_not_graded_in_place_of_a_broken_last_one(grade):
    broken = edited(GOOD, ("self.grad = 1.0", "if"))
    rows = grade({"a.ipynb": notebook(GOOD, broken), "b.ipynb": notebook(broken, GOOD)})
    assert results(rows) == {"a.ipynb": "not graded", "b.ipynb": "passed"}
    assert "syntax error on line 86 of cell 2" in rows["a.ipynb"]["notes"]


def test_ops_may_be_added_to_the_class_in_any_way(grade):
    ways = {
        "setattr": LOG + "for f in [log]: setattr(Value, f.__name__, f)",
        "argument": LOG + "def extend(cls): cls.log = log\nextend(Value)",
        "call": LOG + "def extend(): Value.log = log\nextend()",
        "decorator": "def method(f): setattr(Value, f.__name__, f)\n@method" + LOG,
        "heir": LOG + "class Value(Value): pass\nValue.log = log",
        "main": LOG + "if __name__ == '__main__':\n    Value.log = log\n    while True: pass",
    }
    files = {f"{way}.py": f"from helper import *\n{GOOD}{code}" for way, code in ways.items()}
    rows = grade(files | {"helper.py": "from math import log as ln"})
    assert {way: rows[f"{way}.py"]["topic log"] for way in ways} == dict.fromkeys(ways, "right")


def test_which_class_is_graded(grade):
    files = {
        "named.py": HOMEWORK + "class Neuron: pass",
        "two.py": BAD + HOMEWORK,
        "borrowed.py": "from micrograd_runst import Value",
        "heir.py": "import micrograd_runst as mg\nclass Value(mg.Value): pass",
        "wrapper.py": WRAPPER,
    }
    rows = grade(files)
    assert (rows["named.py"]["class"], rows["named.py"]["result"]) == ("Number", "passed")
    assert rows["two.py"]["result"] == "failed" and "--class" in rows["two.py"]["notes"]
    assert rows["borrowed.py"]["result"] == "not graded"
    for row in (rows["heir.py"], rows["wrapper.py"]):
        assert row["result"] == "not graded" and "from micrograd_runst.engine" in row["notes"]
    assert grade({}, "--class", "Number")["two.py"]["result"] == "passed"


def test_an_accident_costs_only_that_student(grade):
    accidents = {
        "dies.py": ("import os; os._exit(3)", "status 3"),
        "exits.py": ("exit()", "calls exit()"),
        "loops.py": ("while True: pass", "Timed out after 2 s, on line 86 of the file"),
        "syntax.py": ("if", "syntax error on line 86"),
    }
    files = {name: edited(GOOD, ("self.grad = 1.0", x)) for name, (x, _) in accidents.items()}
    files |= {"cut.ipynb": notebook(GOOD)[:99], "wide.py": GOOD.encode("utf-16"), "math.py": ""}
    rows = grade(files | {"zoe.py": GOOD}, "--timeout", "2")
    assert [name for name, result in results(rows).items() if result == "passed"] == ["zoe.py"]
    for name, (_, cause) in accidents.items():
        assert cause in rows[name]["notes"] + rows[name]["mistakes"]
    assert "not a notebook" in rows["cut.ipynb"]["notes"] and "UTF-8" in rows["wide.py"]["notes"]


def test_files_saved_on_windows(grade):
    text = f"# Zoë\n{GOOD}".replace("\n", "\r\n")
    files = {"a.py": text.encode("utf-8-sig"), "b.py": text.encode("cp1252")}
    files["c.ipynb"] = notebook(text).encode("utf-8-sig")
    assert set(results(grade(files)).values()) == {"passed"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids such names")
def test_names_stay_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.py", "@x.py", '李, "Zoë".py', "007.py", "\x1b[2J.py"]
    for name in names:
        Path(name).write_text(GOOD)
    assert main(["grade", *names, "-o", "out.csv"]) == 0
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:] == ["'=1+1.py", "'@x.py", *names[2:]]
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nobody.py", "no file or folder"),
        ("empty", "no submissions"),
        ("ada.py --require +,tahn", "no topic 'tahn'"),
        ("ada.py -o out.csv --feedback ada.py", "exists"),
        ("ada.py", "holds other work"),
        ("ada.py -o ada.py", "would be overwritten"),
        ("ada.py -o nowhere/out.csv", "Cannot write"),
        ("ada.py --timeout nan", "above 0"),
    ],
)
def test_a_teachers_slip_loses_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("ada.py").write_text(GOOD)
    Path("grades.csv").write_text("my marks")
    assert main(["grade", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert (Path("ada.py").read_text(), Path("grades.csv").read_text()) == (GOOD, "my marks")
