"""`gradcheck`: compare `backward` with finite differences, and name the op that is at fault.

Finite differences need only the forward pass, so they are an independent witness, and more so
on plain numbers. If the two disagree at the result, the same comparison is made at each node in
turn, starting from the inputs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from ..engine import CONSTANT, Value, operands
from .floats import Number
from .micrograd_compat import gradients_set_to
from .modes import recording, setting, warning_is_on
from .nests import flatten, refill
from .nodes import all_nodes, data_of, to_value
from .variables import call_on

UPSTREAM = 0.75  # not 1, to show up a rule that ignores the gradient that it is sent


class GradientError(AssertionError):
    """`backward` and finite differences disagree."""


class Estimate(NamedTuple):
    slope: float
    error: float
    step: float


def gradcheck(f: Callable[..., Any], x: Any, *, rtol: float = 1e-5, atol: float = 1e-9) -> bool:
    """True if the derivatives of `f` at `x` are right, and otherwise a GradientError.

    `x` and the result of `f` are as for `jacobian`. For second derivatives, check `grad(f)`.
    Choose an `x` that is not at a kink. Nobody's `.grad` is changed.
    """
    point = [float(data_of(item)) for item in flatten(x, "The point to check")]

    def moved(index: int, step: float) -> list[float]:
        return [at + step * (i == index) for i, at in enumerate(point)]

    def run(index: int = 0, step: float = 0.0) -> tuple[list[Value], list[Value]]:
        inputs = list(map(Value, moved(index, step)))
        result = call_on(inputs, f, (x,), {}, [0])
        return inputs, list(map(to_value, flatten(result, "The function's result")))

    def plain_run(index: int = 0, step: float = 0.0) -> list[Number]:
        try:
            with np.errstate(all="ignore"):
                result = f(refill(x, iter(moved(index, step))))
            return list(map(data_of, flatten(result, "The function's result")))
        except (ArithmeticError, AttributeError, TypeError):  # it needs Values, as x.tanh() does
            return [y.data for y in run(index, step)[1]]

    with setting(recording, True), setting(warning_is_on, False):
        inputs, outputs = run()
        _check_same_function(plain_run(), [y.data for y in outputs], rtol, atol)
        rows = [_by_backward(output, inputs) for output in outputs]
        for i, at in enumerate(point):
            for j, expected in enumerate(_by_differences(plain_run, i, at)):
                if not isfinite(expected.slope):
                    raise ValueError(f"f is not finite around input {i} = {at}: try another point.")
                allowed = atol + rtol * abs(expected.slope) + 10 * expected.error
                if not abs(rows[j][i] - expected.slope) <= allowed:
                    around = [run(i, step) for step in (0.0, expected.step, -expected.step)]
                    graphs = [all_nodes(ys[j]) for _, ys in around]
                    output = f" of output {j}" if len(outputs) > 1 else ""
                    raise GradientError(
                        f"For the slope{output} with respect to input {i} = {at}, backward gives "
                        f"{float(rows[j][i]):.8g} but finite differences give "
                        f"{expected.slope:.8g}. {_blame(graphs, around[0][0], rtol)}"
                    )
    return True


def _check_same_function(plain: list[Any], on_values: list[Any], rtol: float, atol: float) -> None:
    pairs = zip(plain, on_values)
    if len(plain) != len(on_values) or any(abs(a - b) > atol + rtol * abs(a) for a, b in pairs):
        raise GradientError(
            f"f gives {plain} on plain numbers, but {on_values} on Values. Does it test their "
            "type, or give a different result every time that it is called?"
        )


def _by_backward(output: Value, inputs: list[Value]) -> list[Number]:
    root = output * UPSTREAM
    with gradients_set_to(0, [*inputs, *all_nodes(root)]):
        root.backward()
        return [x.grad / UPSTREAM for x in inputs]


def _by_differences(run: Callable[..., Any], index: int, at: float) -> list[Estimate]:
    """Each output's slope, from the step that balances curvature against rounding best."""
    best: dict[int, Estimate] = {}
    for scale in sorted({max(abs(at), 1.0), min(abs(at), 1.0) or 1.0, 1.0}, reverse=True):
        before: dict[int, float] = {}
        for step in (scale / 8**power for power in range(3, 12)):
            if not (width := (at + step) - (at - step)):
                break
            for j, (high, low) in enumerate(zip(run(index, step), run(index, -step))):
                slope = (high - low) / width
                rounding = sys.float_info.epsilon * max(abs(high), abs(low)) / width
                error = abs(slope - before.get(j, inf)) + rounding
                if error < best.setdefault(j, Estimate(inf, inf, step)).error:
                    best[j] = Estimate(slope, error, step)
                before[j] = slope
            if all(estimate.error < 1e-8 * abs(estimate.slope) for estimate in best.values()):
                return list(best.values())
    return list(best.values())


def _blame(graphs: list[list[Value]], inputs: list[Value], rtol: float) -> str:
    """`graphs` are the nodes at the point, a step above it and a step below it."""
    here, above, below = graphs
    if not len(here) == len(above) == len(below):
        return "f takes different branches on the two sides of this point: check it elsewhere."
    moved = {node: high.data - low.data for node, high, low in zip(here, above, below)}
    faults = []
    for node in here:
        if any(moved[operand] for operand in operands(node)):
            shares = [slope * moved[operand] for operand, slope in _sent_back(node).items()]
            sizes = [abs(x.data) for x in (node, *operands(node))]
            allowed = rtol * sum(map(abs, shares)) + 8 * sys.float_info.epsilon * max(sizes)
            if not abs(sum(shares) - moved[node]) <= allowed < inf:
                faults.append(node)
    if faults:
        node = faults[0]
        numbers = ", ".join(f"{float(operand.data):g}" for operand in operands(node)[:4])
        return (
            f"The op {node._op or 'with no name'!r} is at fault, at operands ({numbers}), unless "
            "it has a kink there. Each operand must gain its slope times the result's gradient."
        )
    cut_off = [x for x in here if not operands(x) and moved[x] and x not in set(inputs)]
    if cut_off:
        node = min(cut_off, key=lambda x: x._rule is CONSTANT)
        maker = f"the op {node._op!r}" if node._op else "a number taken from .data"
        return f"The gradient stops at {maker}, which depends on the input but has no link to it."
    return "Each op is right alone. Does f give the same result every time that it is called?"


def _sent_back(node: Value) -> dict[Value, Number]:
    """The slopes that the node's own backward step really applies."""
    with gradients_set_to(0.0, [node, *operands(node)]):
        node.grad = UPSTREAM
        node._backward()
        node._backward()  # twice, to see that it adds
        return {operand: operand.grad / (2 * UPSTREAM) for operand in operands(node)}
