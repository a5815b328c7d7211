"""Grade the classic homework, "write your own Value class".

    print(grade(MyValue))

The class is tried on small expressions, the simplest first, and compared with this library. For
each wrong answer the report gives the smallest expression that shows it, and the likely mistake.
"""

from __future__ import annotations

import dis
import re
import textwrap
from dataclasses import dataclass, field
from types import FunctionType
from typing import TYPE_CHECKING

from ..engine import Value
from .answers import Answer, answer, close, forward
from .diagnosis import cause_of_wrong_answer
from .errors import cause_of_error, described
from .problems import Problem, Topic, topics

if TYPE_CHECKING:
    from ..viz.drawing.render import Picture


@dataclass(frozen=True)
class Failure:
    """One expression that a class got wrong. `actual` is empty if it raised an `error`."""

    expression: str
    inputs: dict[str, float]
    expected: Answer
    actual: Answer
    mistake: str
    error: str = ""
    topic: str = ""

    def draw(self, cls: type) -> Picture:
        """The graph that `cls` builds for this expression, with its wrong edges marked."""
        from ..viz.dot import draw_dot

        nodes = forward(cls, self.expression, self.inputs)
        nodes["y"].backward()
        return draw_dot(nodes["y"], names=nodes)

    def __str__(self) -> str:
        inputs = ", ".join(f"{name} = {number}" for name, number in self.inputs.items())
        lines = [f"{self.expression}    at {inputs}"]
        if self.error:
            lines.append(f"  raised {self.error}")
        else:
            lines.append(f"  {'':8}{'expected':>14}{'yours':>14}")
            for name, expected in self.expected.items():
                mark = "" if close(self.actual[name], expected) else "   <- wrong"
                lines.append(f"  {name:8}{expected:14.7g}{self.actual[name]:14.7g}{mark}")
        return "\n".join([*lines, wrapped(f"  Likely mistake: {self.mistake}")])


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
        return self.verdict == "passed"

    @property
    def verdict(self) -> str:
        return "failed" if self.failures else "passed" if self.right else "unfinished"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = self.verdict.replace("unfinished", "is unfinished: it needs + and backward()")
        parts = [f"{self.name} {verdict}.", *map(str, self.failures)]
        lists = {
            "Right": self.right,
            "To be tried once that is fixed": self.postponed,
            "Not written, so not graded": self.missing,
        }
        summary = [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
        return "\n\n".join([*parts, "\n".join(map(wrapped, summary))])


def grade(cls: type) -> Report:
    """Test a class with `.data`, `.grad`, `.backward()`, `+` and any of the other usual ops."""
    if not isinstance(cls, type):
        raise TypeError("grade takes the class itself: grade(Value), not grade(Value(2.0)).")
    report = Report(cls.__name__)
    in_doubt: set[str] = set()
    for topic in topics():
        if _is_unwritten(cls, topic.problems[0]):
            report.missing.append(topic.name)
            if topic.name == "+":  # which every other topic uses
                in_doubt.add(topic.name)
        elif in_doubt.intersection(topic.rests_on):
            in_doubt.add(topic.name)
            report.postponed.append(topic.name)
        else:
            fair = (x for x in topic.problems if not _is_unwritten(cls, x))
            if failure := next(filter(None, (_first_failure(cls, topic, x) for x in fair)), None):
                in_doubt.add(topic.name)
                report.failures.append(failure)
            else:
                report.right.append(topic.name)
    return report


def _is_unwritten(cls: type, problem: Problem) -> bool:
    """Whether the class lacks what the problem needs. If it manages without, it is graded."""
    try:
        answer(cls, problem.code, problem.inputs()[0])
    except NotImplementedError:
        return True
    except (Exception, SystemExit):
        return bool(problem.needs) and _is_blank(getattr(cls, problem.needs, None))
    return False


def _is_blank(method: object) -> bool:
    """Whether it is absent, or its body is only `pass`, `...`, a docstring or `return ...`."""
    if not isinstance(method, FunctionType):
        return method is None
    steps = dis.get_instructions(method)
    return all(re.match("RESUME|NOP|LOAD_.*CONST|RETURN_", step.opname) for step in steps)


def _first_failure(cls: type, topic: Topic, problem: Problem) -> Failure | None:
    for inputs in problem.inputs():
        expected = answer(Value, problem.code, inputs)
        try:
            actual = answer(cls, problem.code, inputs)
        except (Exception, SystemExit) as error:  # whatever a student's code raises is a finding
            mistake = cause_of_error(error)
            return Failure(
                problem.code, inputs, expected, {}, mistake, described(error), topic.name
            )
        if not all(close(actual[name], expected[name]) for name in expected):
            mistake = cause_of_wrong_answer(cls, topic, problem, expected, actual)
            return Failure(problem.code, inputs, expected, actual, mistake, topic=topic.name)
    return None


def wrapped(text: str) -> str:
    return textwrap.fill(text, 88, subsequent_indent="    ")
