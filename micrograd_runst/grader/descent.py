"""Grade the topic "training": the two functions that end the lesson "Build your own Value".

predict(neurons, bias, x)          # bias + sum(v * (w * x + b).tanh() for w, b, v in neurons)
descend(parameters, loss, rate)    # one step of gradient descent
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..engine import Value
from .answers import Answer, Nodes, agree, plain_numbers
from .errors import cause_of_error, described
from .grading import is_blank
from .report import Failure, Report

Function = Callable[..., Any]

FUNCTIONS = ("predict", "descend")
RESTS_ON = {"+", "*", "backward", "tanh", "number + Value", "number * Value"}
START = {"bias": 0.3, "w1": 0.5, "b1": -0.25, "v1": 1.5, "w2": -1.25, "b2": 0.75, "v2": 0.4}
X = 2.0
PREDICTION = f"y = predict([(w1, b1, v1), (w2, b2, v2)], bias, {X})"


def grade_training(report: Report, cls: type, predict: Any, descend: Any) -> None:
    """Add the topic to the `report` on `cls`. A function that the student lacks is None."""
    try:
        if is_blank(predict) or is_blank(descend):
            raise NotImplementedError
        failure = next(_failures(cls, predict, descend), None)
    except NotImplementedError:
        report.missing.append("training")
        return
    except (Exception, SystemExit) as error:
        code = f"{PREDICTION}; descend(parameters, y * y, 0.1)"
        failure = Failure(code, START, {}, {}, cause_of_error(error), described(error), "training")
    if failure is None:
        report.right.append("training")
    elif RESTS_ON.issubset(report.right):
        report.failures.append(failure)
    else:
        report.postponed.append("training")


def _failures(cls: Any, predict: Function, descend: Function) -> Iterator[Failure]:
    """The prediction is tried first, then its gradients, and then two steps."""
    nodes = _leaves(cls, START)
    y = _prediction(predict, nodes)
    if not isinstance(y, cls):
        raise TypeError(f"the result is a {type(y).__name__}, which has no grad")
    ours = _leaves(Value, START)
    right_y = _prediction(_our_predict, ours)
    expected, actual = {"y.data": right_y.data}, plain_numbers({"y.data": y.data})
    if not agree(actual, expected):
        mistake = "predict must give the bias plus, for each neuron, v * tanh(w * x + b)."
        yield Failure(PREDICTION, START, expected, actual, mistake, topic="training")

    y.backward()
    right_y.backward()
    expected, actual = _read(ours, "grad"), _read(nodes, "grad")
    if not agree(actual, expected):
        mistake = "the prediction is right, but .data cuts the graph. Compute with the Values."
        yield Failure(PREDICTION, START, expected, actual, mistake, topic="training")

    nodes = _leaves(cls, START)
    for step, rate in (("first", 0.1), ("second", 0.05)):
        before, old_grads = _read(nodes, "data"), _read(nodes, "grad")
        loss = _loss(predict, nodes)
        descend(list(nodes.values()), loss, rate)
        grads, actual = _gradients_at(before), _read(nodes, "data")
        expected = _moved(before, grads, rate)
        if agree(actual, expected):
            continue
        if agree(actual, before):
            mistake = _why_nothing_moved(loss, nodes)
        elif agree(actual, _moved(before, grads, -rate)):
            mistake = "descend climbs. The gradient points uphill, so subtract it: write -=."
        elif agree(actual, _moved(expected, old_grads, rate)):
            mistake = "descend keeps the last step's gradients. Set each to 0 before backward()."
        else:
            mistake = "descend must take rate * p.grad from each p.data, with the rate it is given."
        code = f"{PREDICTION}; the {step} descend(parameters, y * y, {rate})"
        yield Failure(code, START, expected, actual, mistake, topic="training")


def _why_nothing_moved(loss: Any, nodes: Nodes) -> str:
    if not loss.grad:
        return "descend never finds the gradients. Call loss.backward(), with its brackets."
    if not any(node.grad for node in nodes.values()):
        return "descend must clear the gradients before backward(), and then change each p.data."
    return "descend changes no parameter. `p -= step` only makes a new Value: change p.data."


def _our_predict(neurons: list[tuple[Value, ...]], bias: Value, x: float) -> Value:
    return bias + sum(v * (w * x + b).tanh() for w, b, v in neurons)


def _prediction(predict: Function, nodes: Nodes) -> Any:
    bias, w1, b1, v1, w2, b2, v2 = nodes.values()
    return predict([(w1, b1, v1), (w2, b2, v2)], bias, X)


def _loss(predict: Function, nodes: Nodes) -> Any:
    y = _prediction(predict, nodes)
    return y * y


def _gradients_at(numbers: Answer) -> Answer:
    nodes = _leaves(Value, numbers)
    _loss(_our_predict, nodes).backward()
    return _read(nodes, "grad")


def _moved(numbers: Answer, grads: Answer, rate: float) -> Answer:
    return {name: x - rate * grad for (name, x), grad in zip(numbers.items(), grads.values())}


def _leaves(cls: type, numbers: Answer) -> Nodes:
    return {name: cls(x) for name, x in numbers.items()}


def _read(nodes: Nodes, field: str) -> Answer:
    return plain_numbers({f"{name}.{field}": getattr(x, field) for name, x in nodes.items()})
