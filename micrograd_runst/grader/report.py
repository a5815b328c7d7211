"""What the grader found: the state of each topic, and an example of each mistake."""

from __future__ import annotations

import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .answers import Answer, close, forward

if TYPE_CHECKING:
    from ..viz.drawing.render import Picture

NO_SORT = (
    "backward() gives the right gradients, but it follows every path, so its work doubles each "
    "time that the graph forks and joins. Sort the nodes, and pass each gradient on once."
)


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
            lines.append(f"  {'':9}{'expected':>13}{'yours':>14}")
            for name, expected in self.expected.items():
                mark = "" if close(self.actual[name], expected) else "   <- wrong"
                lines.append(f"  {name:9}{expected:13.7g}{self.actual[name]:14.7g}{mark}")
        return "\n".join([*lines, wrapped(f"  Likely mistake: {self.mistake}")])


@dataclass(repr=False)
class Report:
    """What `grade` found. It is true if the class passed, so `assert report, report` works."""

    name: str
    right: list[str] = field(default_factory=list)  # the topics that it got right
    missing: list[str] = field(default_factory=list)  # those that it does not have
    postponed: list[str] = field(default_factory=list)  # those that rest on a failure
    failures: list[Failure] = field(default_factory=list)  # the most basic first
    required: list[str] = field(default_factory=lambda: ["+"])  # the topics that a pass needs

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def verdict(self) -> str:
        return "failed" if self.failures else "unfinished" if self.lacking else "passed"

    @property
    def lacking(self) -> list[str]:
        """The required topics that are not right yet."""
        return [topic for topic in self.required if topic not in self.right]

    def score(self, topics: Collection[str]) -> int:
        """The percentage of these topics that are right."""
        return round(100 * sum(topic in self.right for topic in topics) / len(topics))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        unfinished = f"is unfinished. To pass, it needs: {', '.join(self.lacking)}"
        parts = [wrapped(f"{self.name} {self.verdict.replace('unfinished', unfinished)}.")]
        parts += map(str, self.failures)
        if "sort" in self.missing:
            parts.append(wrapped(NO_SORT))
        lists = {
            "Right": self.right,
            "To be tried once that is fixed": self.postponed,
            "Not written, so not graded": self.missing,
        }
        summary = [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
        return "\n\n".join([*parts, "\n".join(map(wrapped, summary))])


def wrapped(text: str) -> str:
    return textwrap.fill(text, 88, subsequent_indent="    ")
