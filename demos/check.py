"""The checks for the notebooks' exercises. They live here so that they give nothing away."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

import micrograd_runst as mg
from micrograd_runst import Value

Check = Callable[..., None]


class NotYet(Exception):
    """Says what is wrong with an answer."""


def exercise(hint: str) -> Callable[[Check], Check]:
    """Make a check print its verdict, so that an unsolved exercise never stops a notebook."""

    def decorate(test: Check) -> Check:
        @wraps(test)
        def check(*answers: Any) -> None:
            try:
                test(*map(filled_in, answers))
            except NotYet as reason:
                print(f"Not yet: {reason}\nHint: {hint}")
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


def expect(what: str, answer: Any, right: Any, tolerance: float = 1e-6) -> None:
    """Compare numbers, Values, or lists of either."""
    items = np.array(filled_in(answer), dtype=object).flat
    numbers = [float(x.data if isinstance(x, Value) else filled_in(x)) for x in items]
    if len(numbers) != np.size(right):
        raise NotYet(f"{what} should be {np.size(right)} number(s), not {len(numbers)}.")
    if not np.allclose(numbers, np.ravel(right), rtol=0, atol=tolerance):
        raise NotYet(f"{what} is not {', '.join(f'{x:.8g}' for x in numbers)}.")


# 1. Derivatives


@exercise("the two points are x - h and x + h. How far apart are they?")
def two_sided_slope(slope: Callable[..., float]) -> None:
    expect("the two-sided slope of x**3 at 2, with h = 0.5,", slope(lambda x: x**3, 2, 0.5), 12.25)
    expect("the slope of sin at 1", slope(math.sin, 1.0, 1e-4), math.cos(1))


@exercise("the local slope of u**2 is 2u, and q reaches u along two paths.")
def gradients_by_hand(p_grad: float, q_grad: float) -> None:
    p, q = Value(2.0), Value(3.0)
    ((p * q + q) ** 2).backward()
    expect("p_grad", p_grad, p.grad)
    expect("q_grad", q_grad, q.grad)


# 2. The topological sort


@exercise("a node may go only after every node that was made from it.")
def backward_order(order: list[str]) -> None:
    if sorted(order) != [*"pqrst"]:
        raise NotYet("name each of p, q, r, s and t once.")
    for operand, node in ("pq", "pr", "qs", "rs", "st", "qt"):
        if order.index(operand) < order.index(node):
            raise NotYet(f"{operand} goes before {node} has added to its gradient.")


@exercise("fix the mistake that the report names, then run the cell again. There are two.")
def own_value(cls: type) -> None:
    report = mg.grade(cls)
    if not report.passed:
        raise NotYet(str(report))
    if "*" not in report.right:
        raise NotYet("the class needs * too.")


# 3. Networks


@exercise("each neuron has a weight for each of its inputs, and one bias.")
def parameter_count(count: int) -> None:
    expect("the count", count, len(mg.nn.MLP(4, [10, 3]).parameters()))


@exercise("relu(x) is x on the right and 0 on the left. What is relu(-x)?")
def absolute_value(hidden: list[float], output: list[float]) -> None:
    model = mg.nn.MLP(1, [2, 1])
    model.layers[0].weights = [[filled_in(weight)] for weight in hidden]
    model.layers[1].weights = [[filled_in(weight) for weight in output]]
    for x in (3.0, -2.0, 0.5):
        expect(f"|{x}|", model([x]), abs(x))


@exercise("subtract the largest logit from each before mg.exp, then divide by the total.")
def softmax(function: Callable[[list[Value]], list[Value]]) -> None:
    for logits in ([1.0, 2.0, 0.5], [1000.0, 1001.0]):
        right = [p.data for p in mg.softmax([*map(Value, logits)])]
        expect(f"the softmax of {logits}", function([*map(Value, logits)]), right)


# 4. The logarithm


@exercise("multiply the first rate by 0.5 raised to a power that is 1 in epoch 10.")
def halving(schedule: Callable[[int], float]) -> None:
    for epoch in (0, 10, 20, 50):
        expect(f"the rate in epoch {epoch}", schedule(epoch), 0.01 / 2 ** (epoch / 10), 1e-9)


@exercise("ln(x ** p) = p * ln(x), and math.exp undoes ln.")
def cube_root(function: Callable[[float], float]) -> None:
    for x in (27.0, 0.001, 1e300):
        expect(f"the cube root of {x:g}", function(x), x ** (1 / 3), 1e-3 * x ** (1 / 3))


# 5. Two moons


@exercise("score * label is positive on the right side. mg.relu cuts off what is below 0.")
def hinge(loss: Callable[[Value, float], Value]) -> None:
    for number, label, right, slope in ((0.25, 1, 0.75, -1), (2.0, -1, 3, 1), (-3.0, -1, 0, 0)):
        score = Value(number)
        result = loss(score, label)
        expect(f"the loss of score {number} with label {label}", result, right)
        if not isinstance(result, Value):
            raise NotYet("the loss must be a Value, so that it has a gradient.")
        result.backward()
        expect(f"the slope at score {number} with label {label}", score.grad, slope)


@exercise("a spiral needs many bends: try two hidden layers of 32, and more epochs.")
def spirals(model: mg.nn.Module, points: Any, labels: Any) -> None:
    accuracy = np.mean(np.sign(mg.predict(model, points)[:, 0]) == labels)
    if accuracy < 0.97:
        raise NotYet(f"{accuracy:.1%} of the points are on the right side, and the goal is 97%.")


# 6. The compiler


@exercise("multiply the three ranges of the matrix product: samples, neurons and inputs.")
def multiplications(count: int) -> None:
    expect("the count", count, 10 * 50 * 100)


@exercise("mg.where(condition, if_true, if_false) takes the place of the `if`.")
def compiles(function: Callable[[Any], Any]) -> None:
    filled_in(function(Value(1.0)))
    fast = mg.jit(mg.value_and_grad(function))
    for x, right in ((3.0, (9, 6)), (-2.0, (2, -1)), (0.5, (0.25, 1))):
        expect(f"(value, slope) at {x}", fast(x), right)
