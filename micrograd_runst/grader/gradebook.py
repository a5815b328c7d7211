"""The class's results as a CSV file, with a row for each file and a column for each topic."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path

from .isolation import Outcome
from .problems import topics

TOPICS = {topic.name: f"topic {topic.name}" for topic in topics()}
COLUMNS = ["file", "class", "result", "right", "wrong", "mistakes", "notes", *TOPICS.values()]
ENCODING = "utf-8-sig"  # the mark at its start tells Excel that it is UTF-8


def write_gradebook(path: Path, outcomes: Mapping[str, Outcome]) -> None:
    with path.open("w", encoding=ENCODING, errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for name, outcome in outcomes.items():
            row = {"file": name, "result": outcome.verdict, "notes": " ".join(outcome.notes)}
            writer.writerow({key: _as_text(cell) for key, cell in (row | _marks(outcome)).items()})


def is_gradebook(path: Path) -> bool:
    """Whether the file is as we write it, so that writing it again loses nobody's own marks."""
    with path.open(encoding=ENCODING, errors="replace") as file:
        return file.readline().strip() == ",".join(f'"{column}"' for column in COLUMNS)


def _marks(outcome: Outcome) -> dict[str, str | int]:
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
