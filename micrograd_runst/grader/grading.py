"""Grade the classic homework, "write your own Value class".

    print(grade(MyValue))

The class is tried on small expressions, the simplest first, and compared with this library. For
each wrong answer the report gives the smallest expression that shows it, and the likely mistake.
"""

from __future__ import annotations

import math
import re
import textwrap
import traceback
from dataclasses import dataclass, field

from ..core.floats import as_number
from ..core.modes import recording, setting
from ..engine import Value
from .problems import ERRORS, Problem, topics

Answer = dict[str, float]  # "y.data", and "a.grad" and so on for each input


@dataclass(frozen=True)
class Failure:
    """One expression that a class got wrong. `actual` is empty if it raised an `error`."""

    expression: str
    inputs: dict[str, float]
    expected: Answer
    actual: Answer
    mistake: str
    error: str = ""

    def __str__(self) -> str:
        inputs = ", ".join(f"{name} = {number}" for name, number in self.inputs.items())
        lines = [f"{self.expression}    at {inputs}"]
        if self.error:
            lines.append(f"  raised {self.error}")
        else:
            lines.append(f"  {'':8}{'expected':>14}{'yours':>14}")
            for name, expected in self.expected.items():
                mark = "" if _close(self.actual[name], expected) else "   <- wrong"
                lines.append(f"  {name:8}{expected:14.7g}{self.actual[name]:14.7g}{mark}")
        return "\n".join([*lines, _wrapped(f"  Likely mistake: {self.mistake}")])


@dataclass(repr=False)
class Report:
    """What `grade` found. It is true if the class passed, so `assert report, report` works."""

    name: str
    right: list[str] = field(default_factory=list)  # the topics that it got right
    missing: list[str] = field(default_factory=list)  # those that it does not have
    postponed: list[str] = field(default_factory=list)  # those that rest on a failure
    failures: list[Failure] = field(default_factory=list)  # the most basic first

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        parts = [f"{self.name} {verdict}.", *map(str, self.failures)]
        lists = {
            "Right": self.right,
            "To be tried once that is fixed": self.postponed,
            "Not written, so not graded": self.missing,
        }
        summary = [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
        return "\n\n".join([*parts, "\n".join(map(_wrapped, summary))])


def grade(cls: type) -> Report:
    """Test a class with `.data`, `.grad`, `.backward()`, `+` and any of the other usual ops."""
    if not isinstance(cls, type):
        raise TypeError("grade takes the class itself: grade(Value), not grade(Value(2.0)).")
    report = Report(cls.__name__)
    in_doubt: set[str] = set()
    for name, problems, rests_on in topics():
        if in_doubt.intersection(rests_on):
            in_doubt.add(name)
            (report.postponed if hasattr(cls, problems[0].needs) else report.missing).append(name)
        elif _is_excused(cls, problems[0]):
            report.missing.append(name)
        else:
            results = (_first_failure(cls, x) for x in problems if not _is_excused(cls, x))
            if failure := next(filter(None, results), None):
                in_doubt.add(name)
                report.failures.append(failure)
            else:
                report.right.append(name)
    return report


def _is_excused(cls: type, problem: Problem) -> bool:
    """Whether the class lacks what the problem needs. If it manages without, it is graded."""
    if not problem.needs or hasattr(cls, problem.needs):
        return False
    failure = _first_failure(cls, problem)
    return bool(failure and failure.error)


def _first_failure(cls: type, problem: Problem) -> Failure | None:
    letters = re.findall(r"\b[abc]\b", problem.expression)
    shown = f"{problem.before}; " * bool(problem.before) + f"y = {problem.expression}"
    for point in problem.points:
        inputs = {name: x for name, x in zip("abc", point) if name in letters}
        expected = _answer(Value, shown, inputs)
        try:
            actual = _answer(cls, shown, inputs)
        except Exception as error:  # whatever a student's code raises is a finding
            return Failure(shown, inputs, expected, {}, _reason_for(error), _described(error))
        if not all(_close(actual[name], expected[name]) for name in expected):
            return Failure(shown, inputs, expected, actual, _diagnosis(problem, expected, actual))
    return None


def _answer(cls: type, code: str, inputs: dict[str, float]) -> Answer:
    names = {name: cls(x) for name, x in inputs.items()}
    with setting(recording, True):
        exec(code, names)  # our own text, so that what the report shows is what was run
    if not hasattr(y := names["y"], "grad"):
        raise TypeError(f"the result is a {type(y).__name__}, which has no grad")
    y.backward()
    answer = {"y.data": y.data} | {f"{name}.grad": names[name].grad for name in inputs}
    for name, number in answer.items():
        if as_number(number) is None:
            raise TypeError(f"{name} is a {type(number).__name__}, not a plain number")
    return {name: float(number) for name, number in answer.items()}


def _close(actual: float, expected: float) -> bool:
    return math.isclose(actual, expected, rel_tol=1e-6, abs_tol=1e-9)


def _diagnosis(problem: Problem, expected: Answer, actual: Answer) -> str:
    """The problem's own hint, unless the numbers point to something more exact."""
    (value, *right), (got_value, *got) = expected.values(), actual.values()
    if not _close(got_value, value):
        return problem.if_wrong_value
    if problem.if_zero and not any(got[:2]):
        return problem.if_zero
    if problem.if_too_large and got > right:
        return problem.if_too_large
    if all(_close(-x, y) for x, y in zip(got, right)):
        return f"the sign is wrong: {problem.hint}"
    if len(got) == 2 and all(map(_close, got[::-1], right)):
        return f"the two slopes are swapped: {problem.hint}"
    return problem.hint


def _reason_for(error: Exception) -> str:
    found = (reason for pattern, reason in ERRORS.items() if re.search(pattern, str(error)))
    return next(found, "see the error above.")


def _described(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename not in (__file__, "<string>")]
    place = f" (in {theirs[-1].name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 88, subsequent_indent="    ")
