import csv
from pathlib import Path

import pytest

from micrograd_runst.cli.main import main


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Hand in these files, and get the rows of the CSV by file name."""
    monkeypatch.chdir(tmp_path)

    def run(files, *options, path="class"):
        for name, content in files.items():
            Path("class", name).parent.mkdir(parents=True, exist_ok=True)
            Path("class", name).write_bytes(content.encode() if type(content) is str else content)
        assert main(["grade", path, *options]) == 0
        with open("grades.csv", encoding="utf-8-sig", newline="") as file:
            return {row["file"][6:].replace("\\", "/"): row for row in csv.DictReader(file)}

    return run
