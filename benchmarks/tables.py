"""Print results as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import geometric_mean


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_three_digits(seconds * scale)} {unit}"


def ratio(speed_up: float) -> str:
    return f"{_three_digits(speed_up)}x"


def summary(speed_ups: Sequence[float]) -> None:
    print(f"\nGeometric mean {ratio(geometric_mean(speed_ups))}, lowest {ratio(min(speed_ups))}.")


def _three_digits(number: float) -> str:
    return f"{number:,.{2 * (number < 0.1) + (number < 10) + (number < 100)}f}"
