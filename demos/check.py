"""The checks for the notebooks' exercises. They live here so that they give nothing away."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from typing import Any

import numpy as np
from IPython.display import display

import micrograd_runst as mg
from micrograd_runst import Value

Check = Callable[..., None]


class NotYet(Exception):
    """Says what is wrong with an answer, perhaps with a picture of it."""

    def __init__(self, reason: str, picture: Any = None) -> None:
        super().__init__(reason)
        self.picture = picture


def exercise(hint: str) -> Callable[[Check], Check]:
    """Make a check print its verdict, so that an unsolved exercise never stops a notebook."""

    def decorate(test: Check) -> Check:
        @wraps(test)
        def check(*answers: Any) -> None:
            try:
                test(*map(filled_in, answers))
            except NotYet as reason:
                print(f"Not yet: {reason}\nHint: {hint}")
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


@contextmanager
def once_solved() -> Iterator[None]:
    """For a cell that uses the answers above it."""
    try:
        yield
    except NotImplementedError:
        print("Finish the stages above, then run this cell again.")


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


def expect_accuracy(model: mg.nn.Module, points: Any, labels: Any, goal: float) -> None:
    accuracy = np.mean(np.sign(mg.predict(model, points)[:, 0]) == labels)
    if accuracy < goal:
        raise NotYet(f"{accuracy:.1%} of the points are on the right side. The goal is {goal:.0%}.")


def slopes(result: Any, inputs: list[Value]) -> list[float]:
    """A plain number has no slopes, so they are all 0."""
    for x in inputs:
        x.grad = 0.0
    if isinstance(result, Value):
        result.backward()
    return [x.grad for x in inputs]


# 1. Derivatives


@exercise("the two points are x - h and x + h. How far apart are they?")
def two_sided_slope(slope: Callable[..., float]) -> None:
    expect("the two-sided slope of x**3 at 2, with h = 0.5,", slope(lambda x: x**3, 2, 0.5), 12.25)
    expect("the slope of sin at 1", slope(math.sin, 1.0, 1e-4), math.cos(1))


@exercise("the local slope of u**2 is 2u, and q reaches u along two paths.")
def gradients_by_hand(p_grad: float, q_grad: float) -> None:
    p, q = Value(2.0), Value(3.0)
    ((p * q + q) ** 2).backward()
    expect_secret("p_grad", p_grad, p.grad)
    expect_secret("q_grad", q_grad, q.grad)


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
    expect_secret("the count", count, len(mg.nn.MLP(4, [10, 3]).parameters()))


@exercise("relu(x) is x on the right and 0 on the left. What is relu(-x)?")
def absolute_value(hidden: list[float], output: list[float]) -> None:
    if len(numbers_in(hidden)) != 2 or len(numbers_in(output)) != 2:
        raise NotYet("there are two neurons, so each list needs two weights.")
    model = mg.nn.MLP(1, [2, 1])
    model.layers[0].weights = [[weight] for weight in numbers_in(hidden)]
    model.layers[1].weights = [numbers_in(output)]
    for x in (3.0, -2.0, 0.5):
        expect(f"|{x}|", model([x]), abs(x))


@exercise("subtract the largest logit from each before mg.exp, then divide by the total.")
def softmax(function: Callable[[list[Value]], list[Value]]) -> None:
    for numbers in ([1.0, 2.0, 0.5], [1000.0, 1001.0], [-1000.0, -1001.0], [0.0, 3000.0, 1.0]):
        logits = [*map(Value, numbers)]
        yours, right = function(logits), mg.softmax(logits)
        expect(f"the softmax of {numbers}", yours, numbers_in(right))
        if not all(isinstance(p, Value) for p in yours):
            raise NotYet("these are plain numbers, which have no gradient. Return Values.")
        for index, (p, q) in enumerate(zip(yours, right)):
            what = f"the numbers are right, but .data cuts the graph: the slopes of output {index}"
            expect(what, slopes(p, logits), slopes(q, logits))


# 4. The logarithm


@exercise("multiply the first rate by 0.5 raised to a power that is 1 in epoch 10.")
def halving(schedule: Callable[[int], float]) -> None:
    for epoch in (0, 10, 20, 50, 90):
        expect(f"the rate in epoch {epoch}", schedule(epoch), 0.01 / 2 ** (epoch / 10))
    for epoch in range(1, 100):  # smoothly or in steps, as the student likes
        if schedule(epoch) > schedule(epoch - 1):
            raise NotYet(f"the rate goes up in epoch {epoch}.")


@exercise("ln(x ** p) = p * ln(x), and math.exp undoes ln.")
def cube_root(function: Callable[[float], float]) -> None:
    for x in (27.0, 0.001, 1e300):
        expect(f"the cube root of {x:g}", function(x), x ** (1 / 3), 1e-3)
    if all(math.isclose(function(x**3), x, rel_tol=1e-12) for x in (3.0, 5.0, 7.0)):
        raise NotYet("that is too exact to have come from the network. Use its ln.")


# 5. Two moons


@exercise("score * label is positive on the right side. mg.relu cuts off what is below 0.")
def hinge(loss: Callable[[Value, float], Value]) -> None:
    cases = (0.25, 1, 0.75, -1), (2.0, -1, 3, 1), (-3.0, -1, 0, 0), (1.5, 1, 0, 0), (-2.0, 1, 3, -1)
    for number, label, right, slope in cases:
        score = Value(number)
        result = loss(score, label)
        expect(f"the loss of score {number} with label {label}", result, right)
        if slope and not isinstance(result, Value):
            raise NotYet("the loss must be a Value, so that it has a gradient.")
        expect(f"the slope at score {number} with label {label}", slopes(result, [score]), slope)


@exercise("a spiral needs many bends: try two hidden layers of 32, and more epochs.")
def spirals(model: mg.nn.Module, points: Any, labels: Any) -> None:
    expect_accuracy(model, points, labels, 0.97)


# 6. The compiler


@exercise("multiply the three ranges of the matrix product: samples, neurons and inputs.")
def multiplications(count: int) -> None:
    expect_secret("the count", count, 10 * 50 * 100)


@exercise("append each new guess to a list that the function makes, and return that list.")
def compiles(function: Callable[[float], list[float]]) -> None:
    with redirect_stdout(None):
        filled_in(function(1.0))
    fast = mg.jit(function, strict=True)
    for x in (2.0, 9.0):
        right = [x]
        for _ in range(4):
            right.append((right[-1] + x / right[-1]) / 2)
        try:
            expect(f"the guesses for {x}", fast(x), right[1:])
        except mg.TraceError as error:
            raise NotYet(str(error)) from None


# 7. Build your own Value


def graded(cls: type, *topics: str) -> None:
    """Grade + and these topics. A wrong gradient comes with the student's own graph."""
    report = mg.grade(cls)
    failures = {failure.topic: failure for failure in report.failures}
    if topics and list((cls(2.0) + cls(3.0))._local_grads) != [1, 1]:
        raise NotYet("this builds on stage 1. Finish that first.")
    for topic in ("+", *topics):
        if failure := failures.get(topic):
            raise NotYet(str(failure), None if failure.error else failure.draw(cls))
        if topic in report.missing:
            raise NotYet(f"{topic} is not written yet, or it uses an op that is not.")
        if topic in report.postponed:
            raise NotYet(f"{topic} has to wait for {report.failures[0].topic}, which is wrong.")


@exercise("if one operand of a sum moves by h, how far does the sum move?")
def stage_1(cls: type) -> None:
    graded(cls)


@exercise("the slope for each factor is the other factor's data. as_value wraps a plain number.")
def stage_2(cls: type) -> None:
    graded(cls, "*", "number + Value", "number * Value")


@exercise("sort the nodes with a `seen` set, set self.grad to 1, and walk the order backwards.")
def stage_3(cls: type) -> None:
    graded(cls, "*")
    uses = []

    class CountedSlope(float):
        def __mul__(self, grad: float) -> float:
            uses.append(grad)
            return float(self) * grad

        __rmul__ = __mul__

    end = cls(1.0, (cls(1.0),), (CountedSlope(1.0),))
    for _ in range(10):
        end = end + end
    end.backward()
    if len(uses) > 1:
        raise NotYet(
            "the gradients are right, but on a graph of 12 nodes one node passed its gradient on "
            f"{len(uses):,} times. Once is enough."
        )


@exercise("-a is a * -1, a - b is a + -b, and a / b is a * b**-1. Only ** needs a new slope.")
def stage_4(cls: type) -> None:
    graded(cls, "*", "**", "negation", "-", "/", "number - Value", "number / Value")


@exercise("each is like **: one operand and one slope, both in tuples with a comma.")
def stage_5(cls: type) -> None:
    graded(cls, "*", "exp", "log", "tanh")


@exercise("descend has three steps: clear the old gradients, find the new ones, move against them.")
def stage_6(cls: type, predict: Callable[..., Any], descend: Callable[..., None]) -> None:
    graded(cls, "*", "**", "-", "tanh", "number + Value", "number * Value")
    numbers = [0.3, 0.5, -0.25, 1.5, -1.25, 0.75, 0.4]  # the bias, then w, b and v of two neurons
    theirs, ours = [*map(cls, numbers)], [*map(Value, numbers)]

    def their_prediction() -> Any:
        return predict([tuple(theirs[1:4]), tuple(theirs[4:])], theirs[0], 2.0)

    def our_prediction() -> Value:
        return ours[0] + sum(v * (w * 2 + b).tanh() for w, b, v in (ours[1:4], ours[4:]))

    y = their_prediction()
    expect("the prediction of a network of two neurons", y, our_prediction().data)
    if not isinstance(y, cls):
        raise NotYet("predict gives a plain number, which has no gradient. Leave out .data.")
    y.backward()
    what = "the prediction is right, but .data cuts the graph: the gradients"
    expect(what, [p.grad for p in theirs], slopes(our_prediction(), ours))

    for p in theirs:
        p.grad = 0.0
    for step, rate in (("one step", 0.1), ("a second step", 0.05)):
        descend(theirs, (their_prediction() - 1) ** 2, rate)
        for p, grad in zip(ours, slopes((our_prediction() - 1) ** 2, ours)):
            p.data -= rate * grad
        expect(f"after {step}, the parameters", theirs, numbers_in(ours))


# 8. Why training fails


@exercise("try rates a factor of 3 apart, and watch the curve.")
def learning_rate(model: mg.nn.Module, points: Any, labels: Any) -> None:
    expect_accuracy(model, points, labels, 0.9)


@exercise("multiply a negative z by a small number, such as 0.01, in place of 0.")
def revived(activation: Callable[[Value], Any], model: Any, points: Any, labels: Any) -> None:
    for number in (0.5, 4.0):
        expect(f"the activation of {number}", activation(Value(number)), number)
    for z in (Value(-0.5), Value(-50.0)):
        (slope,) = slopes(filled_in(activation(z)), [z])
        if not 1e-6 < slope < 1:
            raise NotYet(f"the slope at {z.data} is {slope:.2g}. It must be between 0 and 1.")
    expect_accuracy(model, points, labels, 0.85)


@exercise("subtract pixels.mean(axis=0), then divide by pixels.std(axis=0).")
def rescaled(rescale: Callable[[Any], Any], pixels: Any) -> None:
    scaled = np.asarray(filled_in(rescale(pixels.copy())))
    if not (abs(mean := scaled.mean(axis=0)) < 0.25).all():
        raise NotYet(f"the columns' means are {listed(mean)}, and should be near 0.")
    if not (abs((spread := scaled.std(axis=0)) - 1) < 0.5).all():
        raise NotYet(f"the columns' spreads are {listed(spread)}, and should be near 1.")
    if not np.allclose(rescale(pixels[:3].copy()), scaled[:3]):
        raise NotYet("a point's result depends on which other points come with it.")


@exercise("the variance of a weight times fan_in, times a half, should be 1.")
def initialiser(draw: Callable[[int, int, random.Random], float]) -> None:
    rng = random.Random(0)
    for fan_in, fan_out in ((16, 16), (200, 10)):
        weights = np.array(numbers_in([draw(fan_in, fan_out, rng) for _ in range(4000)]))
        if abs(weights.mean()) > 0.1 * weights.std():
            raise NotYet("the weights must be random, and as often negative as positive.")
        if not 0.85 < (gain := fan_in * np.mean(weights**2) / 2) < 1.15:
            raise NotYet(f"with {fan_in} inputs, a layer multiplies the mean square by {gain:.2g}.")


@exercise("the step is the rate times the gradient, divided by the gradient's size.")
def adams_step(weight: float) -> None:
    p = Value(2.0)
    p.grad = 500.0
    mg.optim.Adam([p], lr=0.01).step()
    expect_secret("the weight", weight, p.data)


@exercise("a strength times mg.sum(abs(p) for p in parameters). Try strengths a factor of 3 apart.")
def penalty(function: Callable[[list[Value]], Any], model: Any, points: Any, labels: Any) -> None:
    parameters = [Value(0.5), Value(-2.0), Value(3.0)]
    pulls = slopes(filled_in(function(parameters)), parameters)
    if not (pulls[0] > 0 and np.allclose(np.divide(pulls, pulls[0]), [1, -1, 1])):
        raise NotYet(
            f"at {listed(numbers_in(parameters))} its slopes are {listed(pulls)}. It should pull "
            "every parameter towards 0, and all equally hard."
        )
    expect_accuracy(model, points, labels, 0.82)
