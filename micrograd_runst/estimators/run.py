"""One call of `fit`, steered by scikit-learn's rules for the learning rate and for stopping."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..history import History
from ..training.dataset import Table
from ..training.fit import IgnoresWeights, fit
from .reuse import PooledNetwork

LOWEST_RATE = 1e-6  # an adaptive run ends here


class Rows(NamedTuple):
    X: Table
    y: Table
    targets: Table  # y as numbers
    weights: Table | None

    def only(self, chosen: Table) -> Rows:
        X, y, targets, weights = self
        return Rows(
            X[chosen], y[chosen], targets[chosen], None if weights is None else weights[chosen]
        )


class Trainer:
    """Trains an estimator by its keywords, and keeps its fitted attributes up to date."""

    def __init__(
        self, estimator: Any, network: PooledNetwork, rows: Rows, held_out: Rows | None, rng: Any
    ) -> None:
        self.estimator, self.network, self.rows, self.held_out = estimator, network, rows, held_out
        self.rng, self.order = rng, np.arange(len(rows.X))
        self.policy = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        self.rate, self.stalled, self.has_converged = estimator.learning_rate_init, 0, False
        self.is_continued = False  # whether the optimiser goes on from an earlier call
        self.best_weights: tuple[list[Table], list[Table]] | None = None

    def train(self, is_partial: bool) -> bool:
        """Run the epochs. Gives whether it stopped because it no longer improved."""
        estimator, network, (X, _, targets, weights) = self.estimator, self.network, self.rows
        state, spec = None, tuple(network.spec)
        if estimator._paused:  # the count of stalled epochs lasts as long as the weights do
            earlier_spec, earlier_state, rate, self.stalled = estimator._paused
            if is_partial and earlier_spec == spec:  # `fit` always starts a new optimiser
                state, self.rate = earlier_state, rate if self.policy == "adaptive" else self.rate
        self.is_continued = state is not None
        network.write(estimator.coefs_, estimator.intercepts_, state)
        batch_size = 200 if estimator.batch_size == "auto" else estimator.batch_size
        batch_weight = min(batch_size, len(X)) * (1 if weights is None else float(weights.mean()))
        network.strength.data = float(estimator.alpha) / 2 / batch_weight
        estimator.n_iter_ = 0
        if self.held_out and estimator.validation_scores_ is None:
            estimator.validation_scores_, estimator.best_validation_score_ = [], -np.inf
        try:
            fit(
                network.model, X, targets, sample_weight=weights, loss=estimator._loss(),
                optimizer=network.optimizer, penalty=network.penalty, dtype=X.dtype.name,
                epochs=1 if is_partial else estimator.max_iter, batch_size=batch_size,
                shuffle=estimator.shuffle and IgnoresWeights(self._next_order),
                schedule=IgnoresWeights(self._rate), progress=False,
                callback=self._review if self.held_out else IgnoresWeights(self._review),
            )  # fmt: skip
        except FloatingPointError as error:
            raise ValueError(f"{error} A StandardScaler rescales X.") from error
        finally:
            estimator.coefs_, estimator.intercepts_ = self.best_weights or self._weights()
            estimator._paused = spec, network.read_state(), self.rate, self.stalled
        return self.has_converged

    def _weights(self) -> tuple[list[Table], list[Table]]:
        return self.network.read_weights(self.rows.X.dtype)

    def _next_order(self, count: int) -> Table:
        self.order = self.order[self.rng.permutation(count)]
        return self.order

    def _rate(self, epoch: int) -> float:
        """The epoch's learning rate. A new optimiser starts at the full rate, whatever `t_` is."""
        is_scaled = self.policy == "invscaling" and (epoch > 0 or self.is_continued)
        power = self.estimator.power_t if is_scaled else 0
        return self.rate / (self.estimator.t_ + 1) ** power

    def _review(self, history: History) -> bool:
        """Record an epoch, and lower the rate if it has stalled. Gives whether to stop."""
        estimator = self.estimator
        estimator.n_iter_, estimator.loss_ = len(history.loss), history.loss[-1]
        estimator.t_ += len(self.order)
        estimator.loss_curve_.append(estimator.loss_)
        gain = self._gain_in_score() if self.held_out else self._gain_in_loss()
        if estimator.verbose:
            score = (
                f", validation score {estimator.validation_scores_[-1]:.6f}"
                if self.held_out
                else ""
            )
            print(f"Iteration {estimator.n_iter_}, loss = {estimator.loss_:.8f}{score}")
        self.stalled = 0 if gain >= estimator.tol else self.stalled + 1
        if self.stalled > estimator.n_iter_no_change:
            self.has_converged = self.policy != "adaptive" or self.rate <= LOWEST_RATE
            if not self.has_converged:
                self.rate, self.stalled = self.rate / 5, 0
        return self.has_converged

    def _gain_in_loss(self) -> float:
        best = np.inf if self.estimator.best_loss_ is None else self.estimator.best_loss_
        self.estimator.best_loss_ = min(best, self.estimator.loss_)
        return best - self.estimator.loss_

    def _gain_in_score(self) -> float:
        estimator = self.estimator
        estimator.coefs_, estimator.intercepts_ = weights = self._weights()
        estimator.validation_scores_.append(score := estimator._score(self.held_out))
        if (gain := score - estimator.best_validation_score_) > 0:
            estimator.best_validation_score_, self.best_weights = score, weights
        return gain
