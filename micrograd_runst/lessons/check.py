"""The checks for the notebooks' exercises. They live here so that they give nothing away."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

import micrograd_runst as mg

from ..engine import Value
from ..grader.descent import grade_training
from ..grader.report import NO_SORT, Report
from ..grader.topics import STAGES
from .verdicts import NotYet, exercise, expect, expect_secret, filled_in, listed, numbers_in


@contextmanager
def once_solved() -> Iterator[None]:
    """For a cell that uses the answers above it."""
    try:
        yield
    except NotImplementedError:
        print("Finish the stages above, then run this cell again.")


def expect_accuracy(
    model: mg.nn.Module, points: Any, labels: Any, goal: float, hint: str | None = None
) -> None:
    accuracy = np.mean(np.sign(mg.predict(model, points)[:, 0]) == labels)
    if accuracy < goal:
        reason = f"{accuracy:.1%} of the points are on the right side. The goal is {goal:.0%}."
        raise NotYet(reason, hint=hint)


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


@exercise("a forward sweep serves one input, and a backward sweep serves one result.")
def sweeps(network: int, simulation: int) -> None:
    expect_secret("the network", network, 1)
    expect_secret("the simulation", simulation, 3)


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


# 4. Build your own Value


def graded(cls: type, stage: int, *earlier: str) -> Report:
    """Grade a stage, and the `earlier` topics that it uses. A wrong gradient comes drawn."""
    report = mg.grade(cls)
    if stage > 1 and "+" not in report.right:
        raise NotYet("this builds on stage 1. Finish that first.", hint="")
    failures = {failure.topic: failure for failure in report.failures}
    for topic in ("+", "backward", *earlier, *STAGES[stage]):
        if failure := failures.get(topic):
            picture = None if failure.error else failure.draw(cls)
            is_new = topic in STAGES[stage]
            raise NotYet(str(failure), picture, hint=None if is_new else "mend that stage first.")
        if topic in report.missing:
            unwritten = f"{topic} is not written yet, or it uses an op that is not."
            raise NotYet(NO_SORT if topic == "sort" else unwritten)
        if topic in report.postponed:
            raise NotYet(f"{topic} has to wait for {report.failures[0].topic}, which is wrong.")
    return report


@exercise("if one operand of a sum moves by h, how far does the sum move?")
def stage_1(cls: type) -> None:
    graded(cls, 1)


@exercise("the slope for each factor is the other factor's data. as_value wraps a plain number.")
def stage_2(cls: type) -> None:
    graded(cls, 2)


@exercise("sort the nodes with a `seen` set, set self.grad to 1, and walk the order backwards.")
def stage_3(cls: type) -> None:
    graded(cls, 3, "*")


@exercise("-a is a * -1, a - b is a + -b, and a / b is a * b**-1. Only ** needs a new slope.")
def stage_4(cls: type) -> None:
    graded(cls, 4, "*")


@exercise("each is like **: one operand and one slope, both in tuples with a comma.")
def stage_5(cls: type) -> None:
    graded(cls, 5, "*")


@exercise("descend has three steps: clear the old gradients, find the new ones, move against them.")
def stage_6(cls: type, predict: Callable[..., Any], descend: Callable[..., None]) -> None:
    report = graded(cls, 6, *STAGES[2], "**", "-", "tanh")
    grade_training(report, cls, predict, descend)
    if "training" in report.missing:
        raise NotYet("predict and descend are not both written yet.")
    if "training" not in report.right:
        raise NotYet(str(report.failures[-1]), hint="")


# 5. The logarithm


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


# 6. Two moons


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


# 7. Why training fails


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
    hint = "your activation is sound. Try a smaller slope on the left, or more epochs."
    expect_accuracy(model, points, labels, 0.85, hint)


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


# 8. Tensors


def layer_gradients(shape: tuple[int, int, int]) -> tuple[Any, Any, Any, Any]:
    """A random layer's G and W, and the gradients that the engine finds for its X and b."""
    samples, inputs, neurons = shape
    rng = np.random.default_rng(0)
    G, W = rng.normal(size=(samples, neurons)), rng.normal(size=(neurons, inputs))
    X, b = np.ones((samples, inputs)), np.zeros(neurons)
    X_grad, b_grad = mg.grad(lambda X, b: np.sum((X @ W.T + b) * G), argnums=(0, 1))(X, b)
    return G, W, X_grad, b_grad


def expect_array(what: str, answer: Any, right: Any) -> None:
    if (shape := np.shape(filled_in(answer))) != right.shape:
        raise NotYet(f"{what} should have the shape {right.shape}, but yours has {shape}.")
    expect(what, answer, right)


@exercise("G is samples × neurons, and W is neurons × inputs. The result is samples × inputs.")
def input_gradients(function: Callable[[Any, Any], Any]) -> None:
    G, W, right, _ = layer_gradients((2, 4, 3))
    expect_array("with 2 samples, 4 inputs and 3 neurons, the gradients", function(G, W), right)


@exercise("a bias reaches one column of Y, with a slope of 1. G.sum(axis=...) adds along an axis.")
def bias_gradients(function: Callable[[Any], Any]) -> None:
    G, _, _, right = layer_gradients((2, 4, 3))
    expect_array("with 2 samples and 3 neurons, the gradients", function(G), right)


# Extra: the compiler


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
