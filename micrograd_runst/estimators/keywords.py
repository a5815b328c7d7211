"""scikit-learn's keywords for its MLPs, with its defaults, and the values that are supported."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from ..core.arguments import as_count, as_list

_SWITCHES = "shuffle", "warm_start", "nesterovs_momentum", "early_stopping"
_CHOICES: dict[str, list[Any]] = {
    "activation": ["identity", "logistic", "tanh", "relu"],
    "solver": ["adam", "sgd"],
    "learning_rate": ["constant", "invscaling", "adaptive"],
    "loss": ["squared_error", "poisson"],
    "max_fun": [15000],  # it belongs to L-BFGS
    **{name: [True, False] for name in _SWITCHES},
}
_RANGES = {  # the type, the bounds, and which bounds are allowed
    "alpha": (Real, 0, np.inf, "left"),
    "learning_rate_init": (Real, 0, np.inf, "neither"),
    "power_t": (Real, 0, np.inf, "left"),
    "max_iter": (Integral, 1, np.inf, "left"),
    "tol": (Real, 0, np.inf, "both"),
    "momentum": (Real, 0, 1, "both"),
    "validation_fraction": (Real, 0, 1, "left"),
    "beta_1": (Real, 0, 1, "left"),
    "beta_2": (Real, 0, 1, "left"),
    "epsilon": (Real, 0, np.inf, "neither"),
    "n_iter_no_change": (Real, 1, np.inf, "both"),
}


@dataclass(repr=False, eq=False)
class Keywords(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10
    max_fun: int = 15000

    def _check_keywords(self) -> None:
        for name, value in self.get_params().items():
            if name in _CHOICES and value not in _CHOICES[name]:
                raise ValueError(f"{name}={value!r} is not supported. Use one of {_CHOICES[name]}.")
            if name in _RANGES:
                kind, low, high, ends = _RANGES[name]
                check_scalar(value, name, kind, min_val=low, max_val=high, include_boundaries=ends)
        if self.batch_size != "auto":
            check_scalar(self.batch_size, "batch_size", Integral, min_val=1)

    def _hidden_widths(self) -> list[int]:
        widths = as_list(self.hidden_layer_sizes)
        return [as_count(width, "Each of hidden_layer_sizes") for width in widths]
