"""What the classifier and the regressor share."""

from __future__ import annotations

import warnings
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy import sparse, special  # type: ignore[import-untyped]
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import losses, nn, ops, optim
from ..training.dataset import Table
from ..training.frames import ColumnNames, check_rows_match, remember_columns
from .keywords import Keywords
from .reuse import Specification, borrowed
from .run import Rows, Trainer

Self = TypeVar("Self", bound="Network")

# scikit-learn's name for each activation: ours, and the same function on arrays.
_ACTIVATIONS: dict[str, tuple[Any, Any]] = {
    "identity": ("linear", lambda z: z),
    "logistic": ("sigmoid", special.expit),
    "tanh": ("tanh", np.tanh),
    "relu": ("relu", lambda z: np.maximum(z, 0)),
    "softmax": ("softmax", lambda z: special.softmax(z, axis=1)),
    "exp": (ops.exp, np.exp),
}


class Network(Keywords):
    out_activation_: str

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for up to `max_iter` epochs: from new weights, unless `warm_start` is set."""
        is_new = not (self.warm_start and hasattr(self, "coefs_"))
        if not self._train(X, y, sample_weight, is_new, is_partial=False):
            message = f"All {self.max_iter} epochs ran, and it was still improving: raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def to_mlp(self) -> nn.MLP:
        """The fitted network as Values, to draw, save or export."""
        check_is_fitted(self, "coefs_")
        model = nn.MLP(
            self.n_features_in_,
            [len(biases) for biases in self.intercepts_],
            activation=_ACTIVATIONS[self.activation][0],
            output_activation=_ACTIVATIONS[self.out_activation_][0],
            init="zeros",
        )
        for layer, weights, biases in zip(model.layers, self.coefs_, self.intercepts_):
            layer.weights, layer.biases = weights.T, biases
        if hasattr(self, "feature_names_in_"):
            remember_columns(model, ColumnNames(self.feature_names_in_.tolist()))
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _train(
        self, X: Any, y: Any, weights: Any, is_new: bool, is_partial: bool, classes: Any = None
    ) -> bool:
        """Check the data and train. Gives whether it stopped because it no longer improved."""
        self._check_keywords()
        if self.early_stopping and is_partial:
            raise ValueError("partial_fit runs one epoch, so it cannot have early_stopping=True.")
        rows = self._checked_rows(X, y, weights, is_new, classes)
        widths = rows.X.shape[1], *self._hidden_widths(), rows.targets.shape[1]
        if not is_new and [w.shape for w in self.coefs_] != list(pairwise(widths)):
            raise ValueError(f"To go on training, the layers cannot change to the widths {widths}.")
        rng, held_out = check_random_state(self.random_state), None
        with borrowed(self._specification(widths)) as network:
            if is_new:
                self._initialise(widths, rows, rng)
            if self.early_stopping:
                is_binary = self.out_activation_ == "logistic" and self.n_outputs_ == 1
                parts = train_test_split(
                    np.arange(len(rows.X)), test_size=self.validation_fraction, random_state=rng,
                    stratify=rows.targets if is_binary else None,
                )  # fmt: skip
                rows, held_out = map(rows.only, parts)
                if len(held_out.X) < 2:
                    raise ValueError(
                        "The validation set is too small to score: raise validation_fraction."
                    )
            return Trainer(self, network, rows, held_out, rng).train(is_partial)

    def _checked_rows(self, X: Any, y: Any, weights: Any, is_new: bool, classes: Any) -> Rows:
        check_rows_match(X=X, y=y, sample_weight=weights)
        floats = [np.float64, np.float32]
        X, y = validate_data(
            self, X, y, reset=is_new, accept_sparse="csr", multi_output=True, dtype=floats
        )
        X, y = (table.toarray() if sparse.issparse(table) else table for table in (X, y))
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        if weights is not None:
            weights = np.full(len(X), weights) if np.isscalar(weights) else weights
            weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
            if weights.shape != (len(X),) or weights.min() < 0 or not weights.any():
                raise ValueError(
                    f"sample_weight needs a weight for each of the {len(X)} rows: none negative, "
                    "and not all zero."
                )
        return Rows(X, y, self._targets(y, is_new, classes), weights)

    def _specification(self, widths: tuple[int, ...]) -> Specification:
        activation = _ACTIVATIONS[self.activation][0]
        if self.solver == "sgd":
            settings = ("momentum", self.momentum), ("nesterov", self.nesterovs_momentum)
            return Specification(widths, activation, optim.SGD, settings)
        betas = self.beta_1, self.beta_2
        return Specification(
            widths, activation, optim.Adam, (("betas", betas), ("eps", self.epsilon))
        )

    def _initialise(self, widths: tuple[int, ...], rows: Rows, rng: Any) -> None:
        """Draw Glorot and Bengio's uniform weights, in the order that scikit-learn draws them."""
        self.coefs_, self.intercepts_ = list[Table](), list[Table]()
        for fan_in, fan_out in pairwise(widths):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (fan_in + fan_out))
            self.coefs_.append(rng.uniform(-bound, bound, (fan_in, fan_out)))
            self.intercepts_.append(rng.uniform(-bound, bound, fan_out))
        self.n_layers_, self.n_outputs_, self.t_ = len(widths), widths[-1], 0
        self.loss_curve_: list[float] = []
        self.best_loss_ = None if self.early_stopping else np.inf
        self.best_validation_score_ = self.validation_scores_ = self._paused = None

    def _outputs(self, X: Any) -> Table:
        """Predict with NumPy, so that a model that was just unpickled need not be compiled."""
        activations = [*[self.activation] * (self.n_layers_ - 2), self.out_activation_]
        for weights, biases, name in zip(self.coefs_, self.intercepts_, activations):
            X = _ACTIVATIONS[name][1](X @ weights + biases)
        return X

    def _checked_inputs(self, X: Any) -> Any:
        check_is_fitted(self, "coefs_")
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _targets(self, y: Any, is_new: bool, classes: Any) -> Table:
        """A number for each row and output. This also settles `out_activation_`."""
        raise NotImplementedError

    def _loss(self) -> losses.Loss:
        raise NotImplementedError

    def _score(self, rows: Rows) -> float:
        raise NotImplementedError
