"""The grader's exam paper: small expressions, each of which adds one way to go wrong.

A problem is set only when the ones before it have been passed. So if it fails, the cause is the
one thing that is new in it, and that is what its hint describes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

Points = tuple[tuple[float, ...], ...]

# Numbers for a, b and c. They avoid 0, 1 and 2, where wrong formulas tend to agree with right ones.
POINTS: Points = ((1.5, 0.25, 3.0), (-0.75, 2.5, -1.25), (0.5, -3.0, -0.25))
POSITIVE: Points = ((1.5, 0.25, 3.0), (0.75, 2.5, 1.25))


class Problem(NamedTuple):
    expression: str
    hint: str  # if a gradient is wrong
    if_zero: str = ""  # if none reaches `a`
    if_repeated: str = ""  # if every gradient is a whole multiple of the right one
    if_wrong_value: str = "the forward pass computes the wrong number."
    points: Points = POINTS
    needs: str = ""  # a method: a class without it is excused if it raises
    before: str = ""  # a statement to run first
    if_in_backward: str = ""  # if the op is known to be right, and the hint would blame it

    @property
    def code(self) -> str:
        return f"{self.before}; " * bool(self.before) + f"y = {self.expression}"

    def inputs(self) -> list[dict[str, float]]:
        letters = re.findall(r"\b[abc]\b", self.expression)
        return [{name: x for name, x in zip("abc", xs) if name in letters} for xs in self.points]


class Topic(NamedTuple):
    name: str
    problems: list[Problem]  # the first is the op on its own
    rests_on: tuple[str, ...] = ()  # topics whose faults would show up here as well


NO_GRADIENT = (
    "no gradient reached the inputs. Each op must record its operands and how to pass a gradient "
    "to them, and backward() must do that for every node, starting with its own."
)
REPEATED = (
    "backward() passes a node's gradient on more than once. Append each node to the order once: "
    "after the loop over its operands, not inside it. Then use each node in turn, not self."
)
OVERWRITTEN = "{} overwrites a gradient. A Value can be used twice, so write += and not =."
UNCHAINED = "{} breaks the chain rule: multiply the local slope by the result's grad."
UNLINKED = "{} does not list all its operands as children, so backward() stops there."
UNSORTED = (
    "a node that is used twice passes its gradient on too early, or more than once. Sort the "
    "nodes topologically, with a visited set, and take each node once, in reverse order."
)
BAD_STEP = (
    "backward() must take each node in turn, starting with its own, and add to each operand's "
    "grad: that operand's slope times the node's grad."
)
NO_SLOPE = (
    "backward() leaves out the slope, or uses the wrong one. Each operand gains its own slope "
    "times the node's grad."
)
OUT_OF_ORDER = (
    "backward() must visit every node, each before its operands: walk the topological order in "
    "reverse."
)

ADDITION = [
    Problem(
        "a + b",
        "+ should pass the result's grad to both operands: each slope is 1.",
        NO_GRADIENT,
        REPEATED,
    ),
    Problem(
        "a + a",
        OVERWRITTEN.format("+") + " If slopes are stored, keep both: not in a set.",
        if_in_backward=OVERWRITTEN.format("backward()"),
    ),
    Problem(
        "(a + b) + c",
        OUT_OF_ORDER + " And each op must list all its operands as children.",
        if_in_backward=OUT_OF_ORDER,
    ),
    Problem("c + (a + b)", UNLINKED.format("+"), if_in_backward=OUT_OF_ORDER),
    Problem("(a + b) + a", OVERWRITTEN.format("+")),
    Problem(
        "(d := a + b) + d",
        UNCHAINED.format("+"),
        if_repeated=UNSORTED,
        if_in_backward=UNCHAINED.format("backward()"),
    ),
]
BACKWARD = [
    Problem(
        "(a + b) + (a + c)",
        "two nodes with the same data are taken for one. Leave out __eq__ and __hash__.",
        points=((1.5, 3.0, 3.0),),
    ),
    Problem("((d := a + b) + c) + (d + c)", UNSORTED),
    Problem("(d := a + b) + ((d + c) + c)", UNSORTED),
    Problem(
        "a + b",
        "backward() remembers nodes from an earlier call. Make its list and its set afresh each "
        "time: a default argument such as visited=set() is shared between calls.",
        before="(a + b).backward(); a.grad = b.grad = 0",
    ),
]

# Each op: its name, its form, its method, its slopes, and the ops that it is often made from.
OPS = [
    ("negation", "-{a}", "__neg__", "-1", ()),
    ("-", "{a} - {b}", "__sub__", "1 for a, and -1 for b", ("negation",)),
    ("**", "{a} ** 3", "__pow__", "n * a**(n - 1), for the power n", ()),
    ("/", "{a} / {b}", "__truediv__", "1/b for a, and -a/b**2 for b", ("**",)),
    ("relu", "{a}.relu()", "relu", "1 where a > 0, and otherwise 0", ()),
    ("abs", "abs({a})", "__abs__", "1 where a > 0, and -1 where a < 0", ("relu",)),
    ("exp", "{a}.exp()", "exp", "exp(a), the result itself", ()),
    ("log", "{a}.log()", "log", "1/a", ()),
    ("sqrt", "{a}.sqrt()", "sqrt", "0.5/sqrt(a)", ("**",)),
    ("tanh", "{a}.tanh()", "tanh", "1 - t**2, where t is the result", ("exp", "/")),
    ("sigmoid", "{a}.sigmoid()", "sigmoid", "s*(1 - s), where s is the result", ("exp", "/")),
    ("softplus", "{a}.softplus()", "softplus", "sigmoid(a)", ("exp", "log")),
    ("sin", "{a}.sin()", "sin", "cos(a)", ()),
    ("cos", "{a}.cos()", "cos", "-sin(a)", ()),
    ("tan", "{a}.tan()", "tan", "1 + t**2, where t is the result", ("sin", "cos", "/")),
    ("atan", "{a}.atan()", "atan", "1/(1 + a**2)", ()),
]
REFLECTED = {"+": "__radd__", "*": "__rmul__", "-": "__rsub__", "/": "__rtruediv__"}


def topics() -> Iterator[Topic]:
    yield Topic("+", ADDITION)
    yield Topic("backward", BACKWARD, ("+",))
    rule, *rest = _problems_for("*", "{a} * {b}", "__mul__", "b for a, and a for b")
    through_addition = Problem("(a + b) * c", UNCHAINED.format("+"), UNLINKED.format("*"))
    yield Topic("*", [rule, through_addition, *rest], ("+", "backward"))
    for name, form, method, slopes, parts in OPS:
        yield Topic(name, _problems_for(name, form, method, slopes), ("+", "backward", "*", *parts))
    for symbol, method in REFLECTED.items():
        parts = (
            symbol,
            "backward",
            *{"-": ["number + Value"], "/": ["number * Value"]}.get(symbol, []),
        )
        yield Topic(f"number {symbol} Value", _with_numbers(symbol, method), parts)
    hint = "the slope of a**b is b * a**(b - 1) for a, and a**b * log(a) for b."
    powers = [Problem(x, hint, points=POSITIVE, needs="__rpow__") for x in ("a ** b", "3 ** a")]
    yield Topic("Value ** Value", powers, ("**", "exp", "log"))


def _problems_for(name: str, form: str, method: str, slopes: str) -> list[Problem]:
    plain = form.format(a="a", b="b")
    letters = "ab" if "{b}" in form else "a"
    formula = f"the slope of {plain} is {slopes}."
    points = POSITIVE if name in ("log", "sqrt") else POINTS
    no_gradient = f"no gradient reached the inputs, but {formula}"
    found = [Problem(plain, formula, no_gradient, needs=method, if_in_backward=NO_SLOPE)]
    for letter in letters:
        inner = form.format(**{"a": "a", "b": "b", letter: f"({letter} + c)"})
        found.append(Problem(inner, UNLINKED.format(name)))
    found.append(Problem(f"({plain}) * c", UNCHAINED.format(name), needs="__mul__"))
    found += [Problem(f"({plain}) + {letter}", OVERWRITTEN.format(name)) for letter in letters]
    found = [problem._replace(points=points) for problem in found]
    if name == "**":
        found += [Problem("a ** -2", formula), Problem("a ** 0.5", formula, points=POSITIVE)]
    return found


def _with_numbers(symbol: str, method: str) -> list[Problem]:
    hint = "wrap the plain number in a Value, and go on as for two Values."
    order = f"{method}(self, other) must compute other {symbol} self, in that order."
    return [
        Problem(f"3 {symbol} a", order, if_wrong_value=order, needs=method),
        Problem(f"a {symbol} 3", hint, needs=method),
    ]
