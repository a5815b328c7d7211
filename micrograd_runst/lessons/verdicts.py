"""Compare a student's answer with the right one, and print "Correct!" or "Not yet"."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from IPython.display import display

Check = Callable[..., None]


class NotYet(Exception):
    """Says what is wrong with an answer, perhaps with a picture of it.

    A `hint` replaces the exercise's own, and an empty one says that the reason needs none.
    """

    def __init__(self, reason: str, picture: Any = None, hint: str | None = None) -> None:
        super().__init__(reason)
        self.picture, self.hint = picture, hint


def exercise(hint: str) -> Callable[[Check], Check]:
    """Make a check print its verdict, so that an unsolved exercise never stops a notebook."""

    def decorate(test: Check) -> Check:
        @wraps(test)
        def check(*answers: Any) -> None:
            try:
                test(*map(filled_in, answers))
            except NotYet as reason:
                advice = hint if reason.hint is None else reason.hint
                print(f"Not yet: {reason}" + (f"\nHint: {advice}" if advice else ""))
                if reason.picture:
                    display(reason.picture)
            except NotImplementedError:
                print(f"Not yet: replace each NotImplementedError with your code.\nHint: {hint}")
            except Exception as error:
                print(f"Not yet: your answer led to {error!r}.\nHint: {hint}")
            else:
                print("Correct!")

        return check

    return decorate


def filled_in(answer: Any) -> Any:
    if answer is ...:
        raise NotYet("replace each ... with your answer.")
    if answer is None:
        raise NotYet("the answer is None. Is a `return` missing?")
    return answer


def numbers_in(answer: Any) -> list[float]:
    items = np.array(filled_in(answer), dtype=object).flat
    return [float(x.data if hasattr(x, "grad") else filled_in(x)) for x in items]


def listed(numbers: Any) -> str:
    return ", ".join(f"{x:.6g}" for x in np.ravel(numbers))


def expect(what: str, answer: Any, right: Any, tolerance: float = 1e-6) -> None:
    """Compare what the student's code gave: numbers, Values, or lists of either."""
    numbers = numbers_in(answer)
    if len(numbers) != np.size(right):
        raise NotYet(f"{what} should be {np.size(right)} number(s), but you gave {len(numbers)}.")
    if not np.allclose(numbers, np.ravel(right), rtol=tolerance, atol=1e-12):
        raise NotYet(f"{what} should be {listed(right)}, but you gave {listed(numbers)}.")


def expect_secret(what: str, answer: Any, right: float) -> None:
    """Where the number is itself the answer, so that the message must not tell it."""
    if len(numbers := numbers_in(answer)) != 1 or not math.isclose(numbers[0], right):
        raise NotYet(f"you gave {listed(numbers)} for {what}, which is wrong.")
