"""Losses: each says, as one Value, how wrong the prediction for one sample is.

A prediction is a Value or a list of Values, and a target is a number or a list of numbers.
With several outputs, a loss is the mean over them. `cross_entropy` treats them as classes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .branches import checked_index, take, where
from .core.arguments import as_flat_list, as_list, has_items, look_up
from .core.floats import Number, Traced, is_rare, largest, select
from .core.modes import targets_are_checked
from .core.nodes import data_of, to_value
from .engine import Value, operands
from .ops import relu, softplus
from .reductions import centred, dot, log_softmax, logsumexp, sum

if TYPE_CHECKING:
    from numpy.typing import NDArray

Loss = Callable[[Any, Any], Value]

IGNORED = -100  # PyTorch's label for a sample that is only padding


class Domain(NamedTuple):
    """The targets that mean something to a loss."""

    holds: Callable[[Any], Any]  # for one number, or for each in an array
    advice: str

    def check(self, target: Any) -> Any:
        number = data_of(target)
        is_checked = isinstance(number, Traced) and targets_are_checked.get()
        if not is_checked and is_rare(self.holds(number) == 0):
            raise ValueError(f"Got {number}, but {self.advice}")
        return target

    def check_rows(self, table: NDArray[Any], name: str) -> None:
        rows, columns = (~self.holds(table)).nonzero()
        if len(rows):
            number = table[rows[0], columns[0]]
            raise ValueError(f"Row {rows[0]} of {name} gives {number:g}, but {self.advice}")


SIGNS = Domain(lambda t: abs(t) == 1, "hinge needs labels -1 and +1. For 0 and 1, use 2*y - 1.")
PROBABILITIES = Domain(lambda t: (t >= 0) & (t <= 1), "a target probability lies from 0 to 1.")
TOTALS = Domain(lambda t: abs(t - 1) <= 0.02, "a sample's class probabilities must add up to 1.")


def mse(prediction: Any, target: Any) -> Value:
    """The squared error."""
    errors = [p - t for p, t in _pairs(prediction, target)]
    return _mean([error * error for error in errors])


def mae(prediction: Any, target: Any) -> Value:
    """The absolute error."""
    return _mean([abs(p - t) for p, t in _pairs(prediction, target)])


def huber(prediction: Any, target: Any, delta: float = 1.0) -> Value:
    """Half the squared error up to `delta`, and a straight line beyond, so outliers count less."""
    if not delta > 0:
        raise ValueError(f"delta must be above 0, but it is {delta}.")
    sizes = [abs(p - t) for p, t in _pairs(prediction, target)]
    return _mean([where(e <= delta, 0.5 * e * e, delta * (e - 0.5 * delta)) for e in sizes])


def hinge(prediction: Any, target: Any) -> Value:
    """max(0, 1 - prediction * target), for targets of -1 and +1."""
    pairs = _pairs(prediction, target)
    _check_not_squashed([score for score, _ in pairs], "hinge")
    return _mean([relu(1 - score * SIGNS.check(t)) for score, t in pairs])


def binary_cross_entropy(prediction: Any, target: Any) -> Value:
    """The loss for a yes-or-no answer: a logit (no sigmoid) and a target from 0 to 1."""
    pairs = [(logit, PROBABILITIES.check(t)) for logit, t in _pairs(prediction, target)]
    _check_not_squashed([logit for logit, _ in pairs], "binary_cross_entropy")
    return _mean([_expected([softplus(-x), softplus(x)], [t, 1 - t]) for x, t in pairs])


def cross_entropy(prediction: Any, target: Any, ignore_index: int = IGNORED) -> Value:
    """The loss for one class of several: a logit for each (no softmax), and the right label.

    The target may also be a probability for each class. The label `ignore_index` has a loss of 0,
    and no gradient.
    """
    logits, targets = _one_row(prediction), as_list(target)
    _check_classes(len(logits))
    _check_not_squashed(logits, "cross_entropy")
    if len(targets) == 1:
        is_ignored = data_of(targets[0]) == ignore_index
        label = select(is_ignored, 0, data_of(targets[0]))
        label = checked_index(label, len(logits), allow_negative=False, what="class label")
        logits = centred(logits)
        total = logsumexp(logits)
        if is_ignored is False:
            return total - take(logits, label)
        # Compiled, a `where` round the whole would mask every product of the backward pass.
        return total * select(is_ignored, 0.0, 1.0) - where(is_ignored, 0.0, take(logits, label))
    _check_lengths(len(logits), len(targets))
    TOTALS.check(sum(data_of(PROBABILITIES.check(t)) for t in targets))
    return -_expected(log_softmax(logits), targets)


LOSSES: dict[str, Loss] = {
    loss.__name__: loss for loss in (mse, mae, huber, hinge, binary_cross_entropy, cross_entropy)
}


def get(loss: str | Loss) -> Loss:
    """The loss with this name, or the function itself."""
    return look_up("loss", loss, LOSSES)


def check_targets(loss: str | Loss, targets: NDArray[Any], n_outputs: int, name: str = "y") -> None:
    """Refuse a table of targets that a built-in loss cannot mean, so that no step has to look."""
    loss, ignored = _unwrapped(loss)
    if loss is cross_entropy:
        _check_classes(n_outputs)
    if loss is cross_entropy and targets.shape[1] == 1:
        advice = f"a class label is a whole number from 0 to {n_outputs - 1}: one for each output."
        labels = Domain(
            lambda t: (t >= 0) & (t < n_outputs) & (t % 1 == 0) | (t == ignored), advice
        )
        labels.check_rows(targets, name)
    elif loss in LOSSES.values():
        _check_lengths(n_outputs, targets.shape[1])
        if loss is hinge:
            SIGNS.check_rows(targets, name)
        if loss in (binary_cross_entropy, cross_entropy):
            PROBABILITIES.check_rows(targets, name)
        if loss is cross_entropy:
            TOTALS.check_rows(targets.sum(axis=1, keepdims=True), name)


def is_built_in(loss: str | Loss) -> bool:
    return _unwrapped(loss)[0] in LOSSES.values()


def classifies(loss: str | Loss) -> bool:
    return _unwrapped(loss)[0] in (cross_entropy, binary_cross_entropy, hinge)


def marks(loss: str | Loss, prediction: Any, target: Any) -> tuple[Number, Number]:
    """Score a classifier's prediction: the share of it that is right, and whether it counts.

    A sample counts as 1, unless its label is ignored. Accuracy is the total of the first number
    over the total of the second.
    """
    loss, ignored = _unwrapped(loss)
    scores, targets = ([data_of(x) for x in as_flat_list(xs)] for xs in (prediction, target))
    if loss is not cross_entropy:
        right = [select((s > 0) == (t > 0.5), 1.0, 0.0) for s, t in zip(scores, targets)]
        return sum(right) / len(right), 1.0
    label = targets[0] if len(targets) == 1 else _first_largest(targets)
    counts = select(label == ignored, 0.0, 1.0) if len(targets) == 1 else 1.0
    return select(_first_largest(scores) == label, counts, 0.0), counts


def _first_largest(numbers: list[Number]) -> Number:
    top = largest(numbers)
    return -largest(
        [select(x == top, -float(i), -float(len(numbers))) for i, x in enumerate(numbers)]
    )


def _unwrapped(loss: str | Loss) -> tuple[Loss, int]:
    """The function inside any `partial`, and the label that it ignores."""
    if isinstance(loss, partial):
        return loss.func, loss.keywords.get("ignore_index", IGNORED)
    return get(loss), IGNORED


def _one_row(prediction: Any) -> list[Value]:
    """The logits, also from `[logits]`, which is what an Embedding makes of one index."""
    logits = as_list(prediction)
    if not (logits and has_items(logits[0])):
        return list(map(to_value, logits))
    if len(logits) > 1:
        raise ValueError(
            f"cross_entropy takes one row of logits, not {len(logits)}. For a label at each "
            "position, use a loss such as lambda rows, y: mg.sum(map(cross_entropy, rows, y))."
        )
    return _one_row(logits[0])


def _pairs(prediction: Any, target: Any) -> list[tuple[Value, Any]]:
    predictions, targets = as_flat_list(prediction), as_flat_list(target)
    _check_lengths(len(predictions), len(targets))
    return list(zip(map(to_value, predictions), targets))


def _expected(terms: list[Value], probabilities: list[Any]) -> Value:
    """The mean of `terms` under `probabilities`. A probability of 0 cancels even infinity."""
    kept = [where(data_of(p) == 0, 0.0, term) for term, p in zip(terms, probabilities)]
    return dot(kept, probabilities)


def _mean(terms: list[Value]) -> Value:
    return terms[0] if len(terms) == 1 else sum(terms) / len(terms)


def _check_lengths(n_outputs: int, n_targets: int) -> None:
    if n_outputs != n_targets or not n_outputs:
        raise ValueError(
            f"The prediction has {n_outputs} output(s), but the target (a row of y) has "
            f"{n_targets} number(s). Give one for each output."
        )


def _check_not_squashed(outputs: list[Value], loss: str) -> None:
    """Refuse probabilities where a loss needs raw scores. The graph shows how they were made."""
    for name, made in ("sigmoid", _is_sigmoid), ("softmax", _is_softmax):
        if all(map(made, outputs)):
            raise ValueError(
                f"{loss} takes raw scores (logits), but this prediction has been through a {name}. "
                f'Take the {name} off the model\'s output, as output_activation="linear" does. To '
                f"get probabilities after training, apply mg.{name} to the output."
            )


def _is_sigmoid(output: Value) -> bool:
    return output._rule.name == "sigmoid"


def _is_softmax(output: Value) -> bool:
    """Whether `output` is exp(z) divided by a sum that has that same exp(z) among its terms."""
    if output._rule.name != "/" or len(operands(output)) != 2:
        return False
    share, *sums = operands(output)
    seen = set()
    while sums and share._rule.name == "exp":
        if (node := sums.pop()) not in seen and node._rule.name in ("+", "sum"):
            sums += operands(node)
        seen.add(node)
    return share in seen


def _check_classes(n_outputs: int) -> None:
    if n_outputs < 2:
        raise ValueError(
            f"cross_entropy needs an output for each class, but there is {n_outputs}. "
            "For two classes and one output, use binary_cross_entropy."
        )
