"""Our estimators against scikit-learn's MLPs: the same sizes, seeds and epochs.

Each time is from a new process, after the imports, so ours include all compiling.
"""

from __future__ import annotations

import time
import warnings
from importlib import import_module
from typing import Any

from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import scale

from .tables import duration, header, ratio, row
from .timing import in_new_process

MODULES = "micrograd_runst.estimators", "sklearn.neural_network"
GRID = {"alpha": [1e-4, 1e-2], "learning_rate_init": [1e-3, 1e-2], "activation": ["relu", "tanh"]}
WORK = "one fit", "five folds", "grid of 8, three folds"
PROBLEMS: dict[str, tuple[str, tuple[int, ...], int]] = {  # the estimator, its widths, the epochs
    "digits": ("MLPClassifier", (100,), 200),
    "diabetes": ("MLPRegressor", (100,), 200),
    "20,000 by 40": ("MLPClassifier", (64, 32), 20),
}


def table(problem: str) -> Any:
    if hasattr(datasets, f"load_{problem}"):
        return getattr(datasets, f"load_{problem}")(return_X_y=True)
    return datasets.make_classification(20_000, 40, n_informative=20, n_classes=4, random_state=0)


def measure(module: str, problem: str, work: str, is_scaled: bool) -> tuple[float, float]:
    """The score, and the seconds."""
    warnings.simplefilter("ignore")
    kind, widths, epochs = PROBLEMS[problem]
    estimator = getattr(import_module(module), kind)(
        hidden_layer_sizes=widths, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
    X, y = table(problem)
    X, start = scale(X) if is_scaled else X, time.perf_counter()
    if work == "one fit":
        score = estimator.fit(X, y).score(X, y)
    elif work == "five folds":
        score = cross_val_score(estimator, X, y, cv=5).mean()
    else:
        score = GridSearchCV(estimator, GRID, cv=3).fit(X, y).best_score_
    return score, time.perf_counter() - start


def main() -> None:
    header("Data", "Work", "Our score", "Theirs", "Our time", "Theirs", "Ours is faster by")
    for problem in PROBLEMS:
        for work, is_scaled in [*((work, True) for work in WORK), ("five folds", False)]:
            (our_score, ours), (their_score, theirs) = (
                in_new_process(f"{__name__}:measure", module, problem, work, is_scaled)
                for module in MODULES
            )
            name = f"{problem}, {'scaled' if is_scaled else 'as it comes'}"
            times = duration(ours), duration(theirs), ratio(theirs / ours)
            row(name, work, f"{our_score:.3f}", f"{their_score:.3f}", *times)
