"""Recognise the nodes of a softmax or a cross-entropy, to name them and to say what they are for.

Nobody wrote these nodes one by one, so their formulas alone would be a riddle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ...core.floats import Traced
from ...engine import CONSTANT, Value, operands
from ..folds.bundles import family_of

SHIFT = (
    "Softmax first takes the largest score away from each one. That changes no probability, "
    "and it keeps exp from overflowing."
)
EXP = "Softmax makes each score positive with exp."
TOTAL = "Softmax adds up the exps, so that it can divide each one by their sum."
GUARD = "Softmax would add 1 here if the sum were 0, as it is when every score is -inf."
SHARE = "Softmax divides an exp by the sum of them all, which makes it a probability."
LOG_TOTAL = "logsumexp is the log of the sum of the scores' exps. Its slopes are their softmax."
CROSS_ENTROPY = "This is the cross-entropy: −log of the softmax of the right class."


@dataclass
class Idioms:
    names: dict[Value, str] = field(default_factory=dict)
    purposes: dict[Value, str] = field(default_factory=dict)


def find_idioms(nodes: Iterable[Value], name_of: Callable[[Value], str]) -> Idioms:
    idioms = Idioms()
    softmaxes: dict[Value, dict[Value, str]] = {}  # for each denominator, what each share is called
    for node in nodes:
        if division := _as_division(node):
            top, bottom = division
            if bottom not in softmaxes:
                softmaxes[bottom] = _read_softmax(bottom, idioms, name_of)
            if top in softmaxes[bottom]:
                idioms.names[node], idioms.purposes[node] = softmaxes[bottom][top], SHARE
        elif node._rule.name == "logsumexp":
            _unshifted(operands(node), idioms, name_of)
            idioms.purposes[node] = LOG_TOTAL
        elif _is_cross_entropy(node):
            idioms.names[node], idioms.purposes[node] = "cross_entropy", CROSS_ENTROPY
    return idioms


def _is_cross_entropy(node: Value) -> bool:
    """Whether it is `logsumexp(logits) - logits[label]`."""
    if node._rule.name != "-" or len(operands(node)) != 2:
        return False
    total, logit = operands(node)
    return total._rule.name == "logsumexp" and logit in set(operands(total))


def _as_division(node: Value) -> tuple[Value, Value] | None:
    """An exp and what it is divided by. micrograd writes `a / b` as `a * b**-1`."""
    if node._rule.name not in ("/", "*") or len(operands(node)) != 2:
        return None
    top, bottom = operands(node)
    if top._rule.name != "exp":
        return None
    if node._rule.name == "/":
        return top, bottom
    return (top, operands(bottom)[0]) if bottom._rule.name == "**-1" else None


def _read_softmax(
    denominator: Value, idioms: Idioms, name_of: Callable[[Value], str]
) -> dict[Value, str]:
    """If `denominator` is a sum of exps, what each of them is called once it is divided by it."""
    exps, sums, stack = [], set(), [denominator]
    while stack:
        node = stack.pop()
        if node._rule.name in ("+", "sum") and node not in sums:
            sums.add(node)
            stack += reversed(operands(node))
        elif node._rule.name == "exp":
            exps.append(node)
        elif not _may_be(node, 0):
            return {}
    if len(exps) < 2:
        return {}
    idioms.purposes |= dict.fromkeys(exps, EXP) | dict.fromkeys(sums, TOTAL)
    total, *added = operands(denominator)
    if total in sums and len(added) == 1 and _may_be(added[0], 0):
        idioms.names[denominator], idioms.purposes[denominator] = "softmax's divisor", GUARD
    else:
        total = denominator
    idioms.names[total] = "sum of the exps"

    logits = _unshifted([operands(x)[0] for x in exps], idioms, name_of)
    names = [name_of(x) for x in logits]
    if (family := family_of(names)) and all(x.startswith(f"{family}[") for x in names):
        return {x: f"softmax({family}){name[len(family) :]}" for x, name in zip(exps, names)}
    return {
        x: f"softmax of {name}" if name else f"softmax(…)[{k}]"
        for k, (x, name) in enumerate(zip(exps, names))
    }


def _unshifted(
    inputs: Iterable[Value], idioms: Idioms, name_of: Callable[[Value], str]
) -> list[Value]:
    """The logits, from `inputs` that may each be a logit less the largest of them."""
    inputs = list(inputs)
    if any(x._rule.name != "-" or len(operands(x)) != 2 for x in inputs):
        return inputs
    logits, shifts = zip(*map(operands, inputs))
    known = [x.data for x in logits if not isinstance(x.data, Traced)]
    if not all(_may_be(shift, max(known, default=0)) for shift in shifts):
        return inputs
    idioms.names |= dict.fromkeys(shifts, "max")
    for k, (shifted, logit) in enumerate(zip(inputs, logits)):
        idioms.names[shifted] = f"{name_of(logit) or f'score {k}'} − max"
    idioms.purposes |= dict.fromkeys(inputs, SHIFT)
    return list(logits)


def _may_be(node: Value, number: float) -> bool:
    """Whether it is a constant with this number. In the playground that is not known yet."""
    return node._rule is CONSTANT and (isinstance(node.data, Traced) or node.data == number)
