"""Give a student one mark, from however many files they handed in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from .archives import BadArchive, is_archive, unpack
from .isolation import Outcome, grade_file
from .report import wrapped
from .students import Files, Student, defines, files_under, is_code


@dataclass(frozen=True)
class Assignment:
    class_name: str | None
    seconds: float  # for each file
    required: list[str]  # the topics that a pass needs
    scored: list[str]  # the topics that the score is out of


@dataclass
class Mark:
    student: str
    file: Path
    outcome: Outcome
    score: int | None  # out of 100. Work that was not graded has none, which is not the same as 0
    rivals: int = 0  # how many more of the student's files have a class to grade

    def __str__(self) -> str:
        report = self.outcome.report
        verdict = ["Not graded."] if report is None else [str(report), f"Score: {self.score}/100"]
        return "\n".join([f"== {self.file}", *map(wrapped, self.outcome.notes), *verdict, ""])


def mark(student: Student, assignment: Assignment) -> Mark:
    """Grade each file that may hold the class, and keep the best of the least deeply nested."""
    notes: list[str] = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        files = dict(_opened(student.handed_in, Path(scratch), notes))
        likely = _likely(files, assignment.class_name or "Value")
        marks = [_mark_file(student.name, shown, files[shown], assignment) for shown in likely]
    if not marks:
        names = ", ".join(file.name for file in list(files)[:5]) or "nothing"
        notes = notes or [f"Found {names}. Only a .py file or a notebook can be graded."]
        return Mark(student.name, next(iter(student.handed_in)), Outcome(None, notes), None)
    best = max(marks, key=lambda x: (x.score is not None, -len(x.file.parts), x.score))
    others = [f"{x.file} ({x.outcome.verdict})" for x in marks if x is not best]
    if others:
        notes.append(f"These files were tried too, and do not count: {', '.join(others)}.")
    best.outcome.notes[:0], best.rivals = notes, len(others)
    return best


def _opened(handed_in: Files, scratch: Path, notes: list[str]) -> Iterator[tuple[Path, Path]]:
    """Every file, with each archive's files in its place. An archive inside one stays shut."""
    for shown, real in _files(handed_in):
        if not is_archive(real):
            yield shown, real
            continue
        try:
            unpack(real, folder := Path(mkdtemp(dir=scratch)))
        except BadArchive as error:
            notes.append(str(error))
        else:
            yield from _files({shown: folder})


def _files(entries: Files) -> Iterator[tuple[Path, Path]]:
    for shown, real in entries.items():
        yield from ((shown / file.relative_to(real), file) for file in files_under(real))


def _likely(files: Files, class_name: str) -> list[Path]:
    """The files with that class, or else with one like it, or else one whose grade says why not."""
    code = {shown: real for shown, real in files.items() if is_code(real)}
    named = [shown for shown, real in code.items() if defines(real, class_name)]
    return named or [shown for shown, real in code.items() if defines(real)] or list(code)[:1]


def _mark_file(student: str, shown: Path, real: Path, assignment: Assignment) -> Mark:
    outcome = grade_file(real, assignment.class_name, assignment.seconds)
    if outcome.report is None:
        return Mark(student, shown, outcome, None)
    outcome.report.required = assignment.required
    return Mark(student, shown, outcome, outcome.report.score(assignment.scored))
