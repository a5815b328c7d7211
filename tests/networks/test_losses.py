import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from micrograd_runst import Value, losses

REAL, SIGNS, SHARES = [0.3, -2.0, 1.5], [1, -1, -1], [0.25, 0.0, 0.75]
FORMULAS = [
    ("mse", REAL, lambda p, t: np.mean((p - t) ** 2)),
    ("mae", REAL, lambda p, t: np.mean(abs(p - t))),
    ("huber", REAL, lambda p, t: np.mean(special.huber(1, p - t))),
    (partial(losses.huber, delta=0.4), REAL, lambda p, t: np.mean(special.huber(0.4, p - t))),
    ("hinge", SIGNS, lambda p, t: np.mean(np.maximum(0, 1 - p * t))),
    ("binary_cross_entropy", SHARES, lambda p, t: np.mean(np.logaddexp(0, p) - t * p)),
    ("cross_entropy", 2, lambda p, t: -special.log_softmax(p)[t]),
    ("cross_entropy", SHARES, lambda p, t: -special.log_softmax(p) @ t),
]


def value_and_slopes(loss, prediction, target):
    outputs = [Value(float(p)) for p in prediction]
    result = losses.get(loss)(outputs, target)
    result.backward()
    return result.data, [output.grad for output in outputs]


@pytest.mark.parametrize(("loss", "target", "formula"), FORMULAS)
@given(seed=st.integers(0, 10**6))
def test_values_and_slopes_match_the_formulas(loss, target, formula, seed):
    p, t = np.random.default_rng(seed).normal(0, 2, 3), np.array(target)
    value, slopes = value_and_slopes(loss, p, target)
    assert value == pytest.approx(formula(p, t), rel=1e-12)
    differences = [(formula(p + h, t) - formula(p - h, t)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert slopes == pytest.approx(differences, abs=1e-7)


@pytest.mark.parametrize("prediction", [Value(3.0), [Value(3.0)], 3])
@pytest.mark.parametrize("target", [1, [1.0], np.float32(1), np.array([1]), Value(1)])
def test_one_output_in_any_form(prediction, target):
    assert losses.mse(prediction, target).data == 4


def test_large_logits():
    value, slopes = value_and_slopes("cross_entropy", [-431, 279, 427], 0)
    assert value == 858
    assert slopes == pytest.approx([-1, math.exp(-148), 1], rel=1e-12, abs=0)
    assert value_and_slopes("binary_cross_entropy", [-1000], 1) == (1000, [-1])
    tiny = losses.binary_cross_entropy(50, 1).data
    assert tiny == pytest.approx(math.exp(-50), rel=1e-12, abs=0)


@pytest.mark.parametrize("target", [0, 0.0, [1, 0, 0]])
def test_a_logit_of_minus_infinity_is_a_mask(target):
    value, slopes = value_and_slopes("cross_entropy", [1, -math.inf, 1], target)
    assert (value, slopes) == (pytest.approx(math.log(2)), [-0.5, 0, 0.5])


@pytest.mark.parametrize("label", [-1, 3, 0.5, math.nan])
def test_a_class_label_out_of_range(label):
    with pytest.raises(IndexError, match=r"class label.*0 to 2"):
        losses.cross_entropy([1, 2, 3], label)
    with pytest.raises(ValueError, match=r"Row 1 of y.*0 to 2"):
        losses.check_targets("cross_entropy", np.array([[2.0], [label]]), 3)


@pytest.mark.parametrize(
    ("loss", "good", "bad", "message"),
    [
        ("hinge", [1, -1], [1, 0], r"-1 and \+1"),
        ("binary_cross_entropy", [0, 1], [0.5, -1], "from 0 to 1"),
        ("cross_entropy", [0.5, 0.5], [2, -1], "from 0 to 1"),
        ("cross_entropy", [0, 1], [1, 1], "add up to 1"),
    ],
)
def test_targets_that_a_loss_cannot_mean(loss, good, bad, message):
    with pytest.raises(ValueError, match=message):
        losses.get(loss)([0.1, 0.2], bad)
    with pytest.raises(ValueError, match=f"Row 2 of y.*{message}"):
        losses.check_targets(loss, np.array([good, good, bad, bad]), 2)


@pytest.mark.parametrize("loss", losses.LOSSES)
def test_lengths_must_match(loss):
    with pytest.raises(ValueError, match=r"3 output.* 2 number"):
        losses.get(loss)([1, 2, 3], [1, 1])
    with pytest.raises(ValueError, match=r"3 output.* 2 number"):
        losses.check_targets(loss, np.ones((4, 2)), 3)


def test_other_mistakes():
    with pytest.raises(ValueError, match=r"'mes'.*mse, mae"):
        losses.get("mes")
    with pytest.raises(ValueError, match="use binary_cross_entropy"):
        losses.cross_entropy(Value(1.0), 0)
    with pytest.raises(ValueError, match="delta"):
        losses.huber(1, 2, delta=0)


@pytest.mark.parametrize(("logit", "target"), [(float("-inf"), 0), (float("inf"), 1)])
def test_an_infinite_binary_logit_on_the_right_side_costs_nothing(logit, target):
    x = Value(logit)
    loss = losses.binary_cross_entropy(x, target)
    loss.backward()
    assert (loss.data, x.grad) == (0, 0)
