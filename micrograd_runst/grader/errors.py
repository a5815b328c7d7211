"""What an exception from a student's class usually means."""

from __future__ import annotations

import re
import traceback
from collections import Counter
from pathlib import Path

from .answers import EXPRESSION

USE_DATA = "a Value is used where its .data belongs."

# The first pattern that is found in "ErrorType: message" gives the cause.
CAUSES = {
    "'NoneType' object is not callable": "write out._backward = _backward, with no brackets. "
    "And a leaf needs a step that does nothing.",
    "'NoneType' object is not (iterable|reversible)": "None is used as a list of nodes. A leaf's "
    "operands are (), list.reverse() returns None, and so does a function with no return.",
    "result is a NoneType": "the function does not return its result.",
    "which has no grad": "the result must be a Value, with a data and a grad. Leave out its .data.",
    r"operand type\(s\) for \^": "^ is not a power in Python. Write **.",
    "unsupported operand.*NoneType": "a grad must start at 0, not None.",
    "not a plain number|must be (a )?real number|not supported between|loop of ufunc": USE_DATA,
    r"for (.+?)(?: or pow\(\))?: '(?:int|float)' and": USE_DATA + r" Or else a plain number on "
    r"the left of \1 needs a method such as __radd__ or __rmul__.",
    r"operand type\(s\) for (.+?)(?: or pow\(\))?:": r"\1 is used on a Value, which does not have "
    "it yet. Write that op first, or use .data.",
    "unary -": "- is used on a Value, which has no __neg__ yet. Write that first.",
    "unhashable": "defining __eq__ removes __hash__, which a set of nodes needs. Leave it out.",
    "not iterable": "a tuple of one operand needs its comma: (self,). Two go in one tuple.",
    "'set' object is not (reversible|subscriptable)": "a set has no order. Keep a list.",
    "'(int|float)' object is not callable": "a number is called like a function. data and grad "
    "take no brackets, and a product needs its *.",
    "takes no arguments": "the class needs __init__, with two underscores on each side.",
    r"(\w+)\(\) missing 1 required positional argument: 'self'": r"\1 is called with no "
    "arguments. A function inside a method takes no self: it sees the method's own.",
    r"(\w+)\(\) (takes|missing) .* positional": r"the call of \1 does not match its def. Count "
    "the arguments: a method's first is self, and the operands go in one tuple.",
    "no attribute 'backward'": "the class has no backward() yet.",
    "'dict' object has no attribute 'add'": "{} is an empty dict. An empty set is set().",
    "'(int|float)' object has no attribute '(data|grad|_.*)'": "wrap a plain number in a Value "
    "before using it.",
    r"'(int|float)' object has no attribute '(\w+)'": r"a plain number has no method \2. Write "
    r"math.\2(x).",
    r"'(list|set|tuple)' object has no attribute": "a list has append, a set has add, and a "
    "tuple has neither.",
    r"module '(\w+)' has no attribute '(\w+)'": r"there is no \1.\2.",
    r"has no attribute '(\w+)'": r"\1 is misspelt, or is not set for every node in __init__.",
    r"name '(math|np|numpy)' is not defined": r"\1 is used, but not imported.",
    r"(?:name|variable) '(\w+)'": r"\1 is misspelt, or is used before it is given a value.",
    "^SystemExit": "the class calls exit().",
}


def cause_of_error(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return _cause_of_recursion(error)
    for pattern, cause in CAUSES.items():
        if match := re.search(pattern, f"{type(error).__name__}: {error}"):
            return match.expand(cause)
    return "see the error above."


def described(error: BaseException) -> str:
    frames = _their_frames(error)
    place = f" (in {frames[-1].name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _cause_of_recursion(error: RecursionError) -> str:
    calls = Counter(frame.name for frame in _their_frames(error))
    cycle = [name for name, count in calls.items() if count > 20] or ["the class"]
    if len(cycle) > 1:
        return f"{' and '.join(cycle)} call each other for ever. One must work on .data itself."
    if cycle == ["backward"]:
        advice = "Run each node's own step, node._backward(), and not node.backward()."
    elif re.fullmatch("__r(add|mul|sub|truediv|pow)__", cycle[0]):
        advice = "With the number on the left, Python comes back here: put a Value on the left."
    elif cycle[0] == "__init__":
        advice = "A new Value must not make another."
    elif cycle[0].startswith("__"):
        advice = "Inside it, compute with .data, or with other ops."
    else:
        advice = "An op computes with .data, and a search goes on to the node's operands."
    return f"{cycle[0]} calls itself for ever. {advice}"


def _their_frames(error: BaseException) -> list[traceback.FrameSummary]:
    ours = (str(Path(__file__).parent), EXPRESSION, "<frozen")
    frames = traceback.extract_tb(error.__traceback__)
    return [x for x in frames if not x.filename.startswith(ours)]
