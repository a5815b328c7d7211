"""The marks as a CSV file, with a row for each student and a column for each topic."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path

from .isolation import Outcome
from .marking import Mark
from .topics import ALL

TOPICS = {topic: f"topic {topic}" for topic in ALL}
SUMMARY = ["file", "class", "result", "right", "wrong", "mistakes", "notes"]
COLUMNS = [*SUMMARY, "student", "score", *TOPICS.values()]
ENCODING = "utf-8-sig"  # the mark at its start tells Excel that it is UTF-8


def write_gradebook(path: Path, marks: Iterable[Mark]) -> None:
    with path.open("w", encoding=ENCODING, errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for mark in marks:
            row: dict[str, str | int] = {
                "file": str(mark.file),
                "student": mark.student,
                "result": mark.outcome.verdict,
                "score": "" if mark.score is None else mark.score,
                "notes": " ".join(mark.outcome.notes),
                **_findings(mark.outcome),
            }
            writer.writerow({column: _as_text(cell) for column, cell in row.items()})


def is_gradebook(path: Path) -> bool:
    """Whether the file is as we write it, so that writing it again loses nobody's own marks."""
    with path.open(encoding=ENCODING, errors="replace") as file:
        header = set(file.readline().strip().split(","))
    return {f'"{x}"' for x in SUMMARY} <= header <= {f'"{x}"' for x in COLUMNS}


def _findings(outcome: Outcome) -> dict[str, str | int]:
    if (report := outcome.report) is None:
        return {}
    states = {
        "right": report.right,
        "wrong": [failure.topic for failure in report.failures],
        "postponed": report.postponed,
        "missing": report.missing,
    }
    return {
        "class": report.name,
        "right": len(report.right),
        "wrong": len(report.failures),
        "mistakes": " ".join(f"{x.expression}: {x.mistake}" for x in report.failures),
        **{TOPICS[topic]: state for state, names in states.items() for topic in names},
    }


def _as_text(cell: str | int) -> str | int:
    """A spreadsheet would run a name such as `=1+1.py` as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
