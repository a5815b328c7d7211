"""`MLPClassifier` and `MLPRegressor`, which replace scikit-learn's by a change of import.

    MLPClassifier(hidden_layer_sizes=(64,), random_state=0).fit(X, y).predict(X)

They train an `nn.MLP` with `fit`. The keywords, the fitted attributes and the use of
`random_state` follow scikit-learn's, so that a seed gives the same run in both.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

try:
    from sklearn.base import ClassifierMixin, RegressorMixin
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'The estimators need scikit-learn: pip install "micrograd-runst[sklearn]"', name=error.name
    ) from error
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array
from sklearn.utils.multiclass import unique_labels

from .. import losses
from ..branches import maximum
from ..core.arguments import as_list
from ..engine import Value
from ..ops import exp, log, softplus
from ..reductions import centred, dot, sum
from ..training.dataset import Table
from .base import Network
from .run import Rows

__all__ = ["MLPClassifier", "MLPRegressor"]


class MLPClassifier(ClassifierMixin, Network):  # type: ignore[misc]
    """A network that tells classes apart, or gives each row any number of labels."""

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> MLPClassifier:
        """Train for one epoch more. The first call needs `classes`: all that will ever come."""
        is_new = not hasattr(self, "coefs_")
        if is_new and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if not (is_new or classes is None or np.array_equal(unique_labels(classes), self.classes_)):
            raise ValueError(f"classes={classes!r} differs from the earlier {self.classes_!r}.")
        self._train(X, y, sample_weight, is_new, is_partial=True, classes=classes)
        return self

    def predict(self, X: Any) -> Table:
        return self._labels(self._outputs(self._checked_inputs(X)))

    def predict_proba(self, X: Any) -> Table:
        """A column for each of `classes_`."""
        outputs = self._outputs(self._checked_inputs(X))
        return np.hstack([1 - outputs, outputs]) if self.n_outputs_ == 1 else outputs

    def predict_log_proba(self, X: Any) -> Table:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _targets(self, y: Any, is_new: bool, classes: Any) -> Table:
        binarizer = LabelBinarizer() if is_new else self._binarizer
        if is_new:
            binarizer.fit(y if classes is None or y.ndim > 1 else classes)
        given, known = set(unique_labels(y).tolist()), set(binarizer.classes_.tolist())
        if unknown := given - known:
            raise ValueError(f"y has {unknown}, which the classes {binarizer.classes_} lack.")
        if self.warm_start and not is_new and (missing := known - given):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as before, but it "
                f"lacks {missing}. To train on some of them, use partial_fit without warm_start."
            )
        self._binarizer: Any = binarizer
        self.classes_: Table = binarizer.classes_
        self.out_activation_ = "softmax" if binarizer.y_type_ == "multiclass" else "logistic"
        return binarizer.transform(y)

    def _labels(self, outputs: Table) -> Table:
        return self._binarizer.inverse_transform(outputs)

    def _loss(self) -> losses.Loss:
        return _one_of_many if self.out_activation_ == "softmax" else _each_yes_or_no

    def _score(self, rows: Rows) -> float:
        labels = self._labels(self._outputs(rows.X))
        return accuracy_score(rows.y, labels, sample_weight=rows.weights)


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, Network):  # type: ignore[misc]
    """A network that predicts one number for each row, or several."""

    loss: str = field(default="squared_error", kw_only=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> MLPRegressor:
        """Train for one epoch more."""
        self._train(X, y, sample_weight, not hasattr(self, "coefs_"), is_partial=True)
        return self

    def predict(self, X: Any) -> Table:
        outputs = self._outputs(self._checked_inputs(X))
        return outputs.ravel() if self.n_outputs_ == 1 else outputs

    def _targets(self, y: Any, is_new: bool, classes: Any) -> Table:
        targets = check_array(y.reshape(len(y), -1), dtype=float, input_name="y")
        if self.loss == "poisson" and targets.min() < 0:
            raise ValueError('loss="poisson" is for counts, but y has a negative number.')
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        return targets

    def _initialise(self, widths: tuple[int, ...], rows: Rows, rng: Any) -> None:
        """Steps of 0.001 take too long to reach targets far from 0, so start at their mean."""
        super()._initialise(widths, rows, rng)

        def mean(table: Table) -> Table:
            return np.average(table, axis=0, weights=rows.weights)

        if self.loss == "squared_error" and abs(mean(rows.targets)).max() > 1:
            self.intercepts_[0] -= mean(rows.X) @ self.coefs_[0]
            self.intercepts_[-1] += mean(rows.targets - self._outputs(rows.X))

    def _loss(self) -> losses.Loss:
        return _poisson if self.loss == "poisson" else _half_squares

    def _score(self, rows: Rows) -> float:
        return r2_score(rows.targets, self._outputs(rows.X), sample_weight=rows.weights)


# scikit-learn descends on the sum over the outputs, where `losses` takes the mean.
def _one_of_many(logits: list[Value], one_hot: list[float]) -> Value:
    logits = centred(logits)
    return log(sum(map(exp, logits))) - dot(logits, one_hot)


def _each_yes_or_no(logits: Any, targets: Any) -> Value:
    return sum(softplus(z) - t * z for z, t in zip(as_list(logits), as_list(targets)))


def _half_squares(outputs: Any, targets: Any) -> Value:
    return losses.mse(outputs, targets) * (len(as_list(targets)) / 2)


def _poisson(logs: Any, counts: Any) -> Value:
    """Half the deviance, which is 0 for a perfect prediction."""
    pairs = zip(as_list(logs), as_list(counts))
    return sum(exp(z) - n + n * (log(maximum(n, 1e-30)) - z) for z, n in pairs)
