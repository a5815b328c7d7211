"""`micrograd-runst grade`: a report on each student's work, and a CSV file of the marks."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

DEFAULT_OUTPUT = Path("grades.csv")
LONGEST = 86_400  # seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "This runs the students' code, with your rights. Each file gets a process of its own and "
        "a time limit, which guard against accidents, not against malice."
    )
    add = parser.add_argument
    add(
        "paths", nargs="+", type=Path, metavar="PATH",
        help="a student's file, or a folder with a file, folder or archive for each student",
    )  # fmt: skip
    add("-o", "--output", "--csv", type=Path, metavar="CSV", help=f"default: {DEFAULT_OUTPUT}")
    add(
        "--require", action="append", metavar="TOPIC,...",
        help="the topics that a pass needs; default: +,*,backward,sort. "
        "'lesson' stands for all six stages of \"Build your own Value\"",
    )  # fmt: skip
    add("--feedback", type=Path, metavar="DIR", help="write each student's report in this folder")
    add("--timeout", type=float, default=10, metavar="SECONDS", help="for each file; default: 10")
    add("--class", dest="class_name", metavar="NAME", help="default: Value, or a class like it")


def run(arguments: Namespace) -> None:
    from ..grader.gradebook import write_gradebook
    from ..grader.marking import Assignment, mark
    from ..grader.students import FEEDBACK, Roster
    from ..grader.topics import LESSON, REQUIRED, topics_named

    if not 0 < arguments.timeout <= LONGEST:
        raise ValueError(f"--timeout must be above 0 and at most {LONGEST} seconds.")
    chosen = arguments.require and topics_named(",".join(arguments.require))
    assignment = Assignment(
        arguments.class_name, arguments.timeout, chosen or REQUIRED, chosen or LESSON
    )
    output, feedback = arguments.output or DEFAULT_OUTPUT, arguments.feedback
    outputs = [path.resolve() for path in (output, feedback) if path]

    marks = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        roster = Roster(arguments.class_name or "Value", Path(scratch), outputs)
        students = roster.students(arguments.paths)
        _check_output(output, was_named=bool(arguments.output))
        if feedback:
            feedback.mkdir(parents=True, exist_ok=True)
        for student in students:
            marks.append(mark(student, assignment))
            _show(report := _printable(str(marks[-1])))
            if feedback:
                (feedback / f"{student.name}{FEEDBACK}").write_text(report, "utf-8")
    write_gradebook(output, marks)

    for helper in roster.left_out:
        _show(f"{helper} has no row: it is a module that another file imports.")
    for each in marks:
        if each.rivals:
            _show(
                f"{each.student} has one row for {each.rivals + 1} files with a class. If they are "
                "different students' files, give their folder or archive as a PATH."
            )
    tally = Counter(each.outcome.verdict for each in marks)
    _show(f"{', '.join(f'{n} {verdict}' for verdict, n in tally.most_common())}. Wrote {output}.")


def _check_output(output: Path, was_named: bool) -> None:
    from ..grader.archives import is_archive
    from ..grader.gradebook import is_gradebook
    from ..grader.students import is_code

    if is_code(output) or is_archive(output):
        raise ValueError(f"-o names the CSV file to write, and {output} would be overwritten.")
    if not was_named and output.exists() and not is_gradebook(output):
        raise ValueError(f"{output} holds other work. Name the file to write with -o.")
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"Cannot write {output}. Name a file in a folder that exists, with -o.")


def _printable(text: str) -> str:
    """Students' text stays text, whatever a terminal would make of it."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda x: repr(x[0])[1:-1], text)


def _show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
