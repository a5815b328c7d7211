"""The names of the topics that are graded, and the sets of them that a teacher can ask for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .problems import topics

OF_A_CLASS = [*(topic.name for topic in topics()), "sort"]
ALL = [*OF_A_CLASS, "training"]  # training is graded on two functions beside the class

REQUIRED = ["+", "*", "backward", "sort"]  # to pass in a gradebook, unless the teacher says more

# What each stage of the lesson "Build your own Value" asks for.
STAGES = {
    1: ["+"],
    2: ["*", "number + Value", "number * Value"],
    3: ["backward", "sort"],
    4: ["**", "negation", "-", "/", "number - Value", "number / Value"],
    5: ["exp", "log", "tanh"],
    6: ["training"],
}
LESSON = [topic for stage in STAGES.values() for topic in stage]


def topics_named(names: str | Iterable[str], among: Sequence[str] = ALL) -> list[str]:
    """The topics in a list, or in a text such as "+, *, Tanh". "lesson" stands for all of its."""
    known = {_key(topic): [topic] for topic in among}
    known["lesson"] = [topic for topic in LESSON if topic in among]
    words = [x for x in (names.split(",") if isinstance(names, str) else names) if x.strip()]
    unknown = [word.strip() for word in words if _key(word) not in known]
    if unknown or not words:
        fault = f"There is no topic {unknown[0]!r}" if unknown else "No topic is required"
        raise ValueError(f"{fault}. Put commas between any of these: {', '.join(among)}, lesson.")
    return list(dict.fromkeys(topic for word in words for topic in known[_key(word)]))


def _key(name: str) -> str:
    return "".join(name.lower().split())
