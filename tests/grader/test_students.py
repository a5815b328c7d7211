"""Each student gets one row and one feedback file, however they packed their work."""

import io
import tarfile
import zipfile
from pathlib import Path

from homework import BAD, GOOD, notebook
from notebooks import DEMOS

from micrograd_runst.cli.main import main
from micrograd_runst.grader import archives


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(name, text):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def by_student(rows, column="result"):
    assert len({row["student"] for row in rows.values()}) == len(rows)
    return {row["student"]: row[column] for row in rows.values()}


def test_one_row_for_each_student(grade, capsys):
    with_helper = "from helpers import *\n" + GOOD
    rows = grade(
        {
            "ada/hw.ipynb": notebook(with_helper),
            "ada/helpers.py": "",
            "ada/lesson_2.ipynb": (DEMOS / "2_topological_sort.ipynb").read_bytes(),
            "ada/notes.pdf": "",
            "bo.ipynb.txt": notebook(BAD),
            "bo.pdf": "",
            "cy.v2.ipynb.json": notebook(GOOD),
            "di.py": with_helper,
            "helpers.py": "",
            "lee.zip": zipped({"hw\\a.py": with_helper, "hw/helpers.py": "", "__MACOSX/a.py": BAD}),
            "Mo Li_17_assignsubmission_file/hw.tar.gz": tarred("hw.py", BAD),
        }
    )
    assert by_student(rows) == {
        "ada": "passed",
        "bo": "failed",
        "cy.v2": "passed",
        "di": "passed",
        "lee": "passed",
        "Mo Li_17_assignsubmission_file": "failed",
    }
    assert rows["lee.zip/hw/a.py"]["notes"] == rows["ada/hw.ipynb"]["notes"] == ""
    assert "helpers.py has no row" in capsys.readouterr().out


def test_what_cannot_be_read_gets_a_row_that_says_why(grade, monkeypatch):
    monkeypatch.setattr(archives, "MOST_BYTES", 10**6)
    monkeypatch.setattr(archives, "MOST_FILES", 5)
    reasons = {
        "big.zip": (zipped({"a.py": GOOD, "data": "0" * 10**6}), "more than 1 MB"),
        "many.zip": (zipped(dict.fromkeys("abcdef", "")), "5 files"),
        "cut.zip": (zipped({"a.py": GOOD})[:99], "not a zip file"),
        "nested.zip": (zipped({"inner.zip": zipped({"a.py": GOOD})}), "Found inner.zip"),
        "scan.pdf": ("", "Only a .py file or a notebook"),
        "empty.py": ("", "Found no class Value"),
    }
    Path("class/absent").mkdir(parents=True)
    rows = grade({name: content for name, (content, _) in reasons.items()})
    assert {(row["result"], row["score"]) for row in rows.values()} == {("not graded", "")}
    assert "Found nothing" in rows["absent"]["notes"]
    for name, (_, reason) in reasons.items():
        assert reason in rows[name]["notes"]


def test_an_archive_is_unpacked_inside_its_folder(tmp_path):
    names = ["../up.py", f"{tmp_path}/absolute.py"]
    (tmp_path / "a.zip").write_bytes(zipped(dict.fromkeys(names, "")))
    archives.unpack(tmp_path / "a.zip", tmp_path / "out")
    assert len([*tmp_path.rglob("*.py")]) == len([*tmp_path.glob("out/**/*.py")]) == 2


def test_an_archive_may_be_one_students_or_everybodys(grade):
    everybody = {"hw/ada/a.py": GOOD, "hw/bo.zip": zipped({"b.py": BAD}), "hw/cy.docx": ""}
    one = {"hw.py": GOOD, "data.csv": ""}
    rows = grade({"all.zip": zipped(everybody), "lee.zip": zipped(one)}, path="class/all.zip")
    assert by_student(rows) == {"ada": "passed", "bo": "failed", "cy": "not graded"}
    assert by_student(grade({}, path="class/lee.zip")) == {"lee": "passed"}


def test_of_several_files_with_a_class_one_counts_and_the_rest_are_named(grade, capsys):
    rows = grade({"ada/a.py": BAD, "ada/b.py": GOOD, "bo/hw.py": BAD, "bo/lib/engine.py": GOOD})
    assert set(rows) == {"ada/b.py", "bo/hw.py"}
    assert "a.py (failed)" in rows["ada/b.py"]["notes"]
    assert "ada has one row for 2 files" in capsys.readouterr().out


def test_each_student_gets_their_own_feedback(grade):
    grade({"ada.py": GOOD, "late/ada.py": BAD, "late/bo.pdf": ""})
    for _ in range(2):  # the first run's output is nobody's submission
        options = ["--feedback", "class/late/notes", "-o", "class/late/grades.csv"]
        assert main(["grade", "class/ada.py", "class/late", *options]) == 0
    texts = {x.name: x.read_text("utf-8") for x in Path("class/late/notes").iterdir()}
    assert set(texts) == {"ada.feedback.txt", "ada (2).feedback.txt", "bo.feedback.txt"}
    assert "Value passed" in texts["ada.feedback.txt"] and "Score: 88" in texts["ada.feedback.txt"]
    assert "+ overwrites" in texts["ada (2).feedback.txt"]
    assert "Not graded" in texts["bo.feedback.txt"]
