"""Grade the classic homework, "write your own Value class".

    print(grade(MyValue))

The class is tried on small expressions, the simplest first, and compared with this library. For
each wrong answer the report gives the smallest expression that shows it, and the likely mistake.
"""

from __future__ import annotations

import dis
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from types import FunctionType

from ..engine import Value
from .answers import Backward, agree, answer, own_backward
from .diagnosis import cause_in_backward, cause_of_wrong_answer
from .errors import cause_of_error, described
from .problems import Problem, Topic, topics
from .report import Failure, Report
from .slopes import follow_paths, stores_slopes
from .topics import OF_A_CLASS, topics_named
from .watching import sorts_its_nodes


def grade(cls: type, require: str | Iterable[str] = "+") -> Report:
    """Test a class with `.data`, `.grad`, `.backward()`, `+` and any of the other usual ops.

    It passes if nothing is wrong, and it has every topic in `require`, such as `"+, *, sort"`.
    """
    if not isinstance(cls, type):
        raise TypeError("grade takes the class itself: grade(Value), not grade(Value(2.0)).")
    report = Report(cls.__name__, required=topics_named(require, among=OF_A_CLASS))
    # If only backward() is at fault, the ops can still be graded, with a backward pass of ours.
    fault = _fault_in_backward(cls)
    backward = follow_paths if fault else own_backward
    in_doubt: set[str] = set()
    for topic in topics():
        if fault and topic.name == "backward":
            report.failures.append(fault)
        elif _is_unwritten(cls, topic.problems[0]):
            report.missing.append(topic.name)
            if topic.name == "+":  # which every other topic uses
                in_doubt.add(topic.name)
        elif in_doubt.intersection(topic.rests_on):
            in_doubt.add(topic.name)
            report.postponed.append(topic.name)
        elif failure := next(_failures(cls, topic, backward), None):
            in_doubt.add(topic.name)
            report.failures.append(failure)
        else:
            report.right.append(topic.name)
    if "backward" not in report.right:
        report.postponed.append("sort")
    else:
        (report.right if sorts_its_nodes(cls) else report.missing).append("sort")
    return report


def _fault_in_backward(cls: type) -> Failure | None:
    """The first problem that the class gets wrong although the slopes that it stores are right."""
    if not stores_slopes(cls):
        return None
    for topic in topics():
        for problem in _fair_problems(cls, topic):
            failure = _try(cls, problem, own_backward)
            if failure and not _try(cls, problem, follow_paths):
                mistake = failure.mistake or cause_in_backward(cls, problem, failure)
                return replace(failure, mistake=mistake, topic="backward")
    return None


def _failures(cls: type, topic: Topic, backward: Backward) -> Iterator[Failure]:
    for problem in _fair_problems(cls, topic):
        if failure := _try(cls, problem, backward):
            mistake = failure.mistake or cause_of_wrong_answer(cls, topic, problem, failure)
            yield replace(failure, mistake=mistake, topic=topic.name)


def _try(cls: type, problem: Problem, backward: Backward) -> Failure | None:
    """What the class gets wrong, if anything. Only an exception comes with its mistake named."""
    for inputs in problem.inputs():
        expected = answer(Value, problem.code, inputs)
        try:
            actual = answer(cls, problem.code, inputs, backward)
        except (Exception, SystemExit) as error:  # whatever a student's code raises is a finding
            mistake = cause_of_error(error)
            return Failure(problem.code, inputs, expected, {}, mistake, described(error))
        if not agree(actual, expected):
            return Failure(problem.code, inputs, expected, actual, mistake="")
    return None


def _fair_problems(cls: type, topic: Topic) -> Iterator[Problem]:
    return (problem for problem in topic.problems if not _is_unwritten(cls, problem))


def _is_unwritten(cls: type, problem: Problem) -> bool:
    """Whether the class lacks what the problem needs. If it manages without, it is graded."""
    try:
        answer(cls, problem.code, problem.inputs()[0])
    except NotImplementedError:
        return True
    except (Exception, SystemExit):
        return bool(problem.needs) and is_blank(getattr(cls, problem.needs, None))
    return False


def is_blank(function: object) -> bool:
    """Whether it is absent, or its body is only `pass`, `...`, a docstring or `return ...`."""
    if not isinstance(function, FunctionType):
        return function is None
    steps = dis.get_instructions(function)
    return all(re.match("RESUME|NOP|LOAD_.*CONST|RETURN_", step.opname) for step in steps)
