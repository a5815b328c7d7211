"""`micrograd-runst grade`: a report on each student's file, and a CSV file of the class."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = (".py", ".ipynb")
DEFAULT_OUTPUT = Path("grades.csv")
LONGEST = 86_400  # seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "This runs the students' code, with your rights. Each file gets a process of its own and "
        "a time limit, which guard against accidents, not against malice."
    )
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a .py file, a notebook or a folder")
    add("-o", "--output", "--csv", type=Path, metavar="CSV", help=f"default: {DEFAULT_OUTPUT}")
    add("--timeout", type=float, default=10, metavar="SECONDS", help="for each file; default: 10")
    add("--class", dest="class_name", metavar="NAME", help="default: Value, or a class like it")


def run(arguments: Namespace) -> None:
    from ..grader.gradebook import is_gradebook, write_gradebook
    from ..grader.grading import wrapped
    from ..grader.isolation import grade_file

    if not 0 < arguments.timeout <= LONGEST:
        raise ValueError(f"--timeout must be above 0 and at most {LONGEST} seconds.")
    files = dict.fromkeys(file for path in arguments.paths for file in _files_in(path))
    output = arguments.output or DEFAULT_OUTPUT
    if output.suffix.lower() in SUFFIXES:
        raise ValueError(f"-o names the CSV file to write, and {output} would be overwritten.")
    if not arguments.output and output.exists() and not is_gradebook(output):
        raise ValueError(f"{output} holds other work. Name the file to write with -o.")
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"Cannot write {output}. Name a file in a folder that exists, with -o.")

    outcomes = {}
    for file in files:
        outcomes[str(file)] = found = grade_file(file, arguments.class_name, arguments.timeout)
        report = "Not graded." if found.report is None else str(found.report)
        _show(f"== {file}", *map(wrapped, found.notes), report, "")
    write_gradebook(output, outcomes)
    tally = Counter(outcome.verdict for outcome in outcomes.values())
    _show(f"{', '.join(f'{n} {verdict}' for verdict, n in tally.most_common())}. Wrote {output}.")


def _files_in(path: Path) -> list[Path]:
    if path.is_dir():
        if files := sorted(_walk(path)):
            return files
        raise ValueError(f"There are no .py or .ipynb files in {path}.")
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path} is not a .py file, a notebook or a folder. Unpack any archive.")
    return [path]


def _walk(folder: Path) -> Iterator[Path]:
    """Leaves out what nobody meant to hand in: checkpoints, macOS's copies and environments."""
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders.clear()
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in SUFFIXES)


def _show(*lines: str) -> None:
    """Students' text is printed as text, whatever the terminal would make of it."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        line = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], line)
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
