"""The estimators, against scikit-learn's own checks and its own MLPs."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import micrograd_runst as mg
from micrograd_runst import estimators
from micrograd_runst.estimators import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

IRIS = datasets.load_iris()
X, NAMES = scale(IRIS.data), IRIS.target_names[IRIS.target]
WEIGHTS = np.arange(150) % 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_checks(kind):
    check_estimator(kind((12,), max_iter=100, learning_rate_init=0.02))


@pytest.mark.parametrize(
    ("name", "y", "keywords"),
    [
        ("MLPClassifier", NAMES, {}),
        (
            "MLPClassifier",
            np.unique(NAMES, return_inverse=True)[1],  # scikit-learn 1.6 cannot stop early on text
            {"early_stopping": True, "validation_fraction": 0.2},
        ),
        ("MLPClassifier", NAMES == "virginica", {"activation": "logistic", "tol": 0.01}),
        ("MLPClassifier", (X[:, :3] > 0).astype(int), {"solver": "sgd", "shuffle": False}),
        (
            "MLPRegressor",
            X[:, 0] * X[:, 1],
            {"activation": "tanh", "early_stopping": True, "validation_fraction": 0.2},
        ),
        ("MLPRegressor", X[:, :2], {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling"}),
        (
            "MLPRegressor",
            X[:, 0],
            {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive", "tol": 0.01},
        ),
    ],
)
def test_a_seed_gives_scikit_learns_run(name, y, keywords):
    shared = {"alpha": 0.1, "batch_size": 30, "max_iter": 40, "learning_rate_init": 0.01}
    ours, theirs = (
        getattr(module, name)(
            hidden_layer_sizes=(5, 4), random_state=1, n_iter_no_change=3, **shared, **keywords
        )
        for module in (estimators, neural_network)
    )
    ours.epsilon = theirs.epsilon = 1e-14  # the two add it at different points
    ours.fit(X, y), theirs.fit(X, y)
    assert set(ours.get_params()) >= set(theirs.get_params())
    for attribute in "n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_":
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    for mine, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_):
        np.testing.assert_allclose(mine, expected, atol=1e-7)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    if y.ndim == 1:
        assert ours.loss_curve_ == pytest.approx(theirs.loss_curve_)


@pytest.mark.parametrize(
    "keywords",
    [
        {"tol": 10, "max_iter": 3},
        {"early_stopping": True, "validation_fraction": 0.2},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling"},
        {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive", "tol": 0.05},
    ],
)
def test_a_warm_start_goes_on_as_in_scikit_learn(keywords):
    shared = {"warm_start": True, "max_iter": 7, "batch_size": 30, "learning_rate_init": 0.01}
    shared |= {"random_state": 1, "n_iter_no_change": 4, "epsilon": 1e-14, **keywords}
    ours, theirs = (
        module.MLPRegressor(hidden_layer_sizes=(5,), **shared)
        for module in (estimators, neural_network)
    )
    for method in ["fit"] * 4 + ["partial_fit"] * ("early_stopping" not in keywords):
        for model in ours, theirs:
            getattr(model, method)(X, X[:, 0] * X[:, 1])
        assert ours.loss_curve_ == pytest.approx(theirs.loss_curve_)
        assert ours.validation_scores_ == pytest.approx(theirs.validation_scores_)
        assert ours.best_validation_score_ == pytest.approx(theirs.best_validation_score_)
        np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-7)


def test_a_warm_start_needs_the_same_classes():
    model = MLPClassifier((5,), warm_start=True, max_iter=2).fit(X, NAMES)
    with pytest.raises(ValueError, match=r"same classes.*virginica"):
        model.fit(X[:100], NAMES[:100])


def test_partial_fit_carries_on_through_a_pickle():
    whole = MLPClassifier((5,), max_iter=3, shuffle=False, random_state=0)
    with pytest.warns(ConvergenceWarning):
        whole.fit(X, NAMES, sample_weight=WEIGHTS)
    parts = MLPClassifier((5,), shuffle=False, random_state=0)
    for _ in range(3):
        parts.partial_fit(X, NAMES, classes=IRIS.target_names, sample_weight=WEIGHTS)
        parts = pickle.loads(pickle.dumps(parts))
    assert (parts.predict_proba(X) == whole.predict_proba(X)).all()
    with pytest.raises(ValueError, match="rose"):
        parts.partial_fit(X[:1], ["rose"])


def test_the_poisson_loss_finds_the_rate():
    counts = np.random.default_rng(0).poisson(np.exp(1 + 0.5 * X[:, 0]))
    model = MLPRegressor((), loss="poisson", learning_rate_init=0.05, random_state=0)
    assert model.fit(X[:, :1], counts).coefs_[0].item() == pytest.approx(0.5, abs=0.1)


def test_targets_far_from_zero_train_with_the_defaults():
    model = make_pipeline(StandardScaler(), MLPRegressor(random_state=0))
    assert cross_val_score(model, *datasets.load_diabetes(return_X_y=True), cv=3).mean() > 0.4


def test_a_grid_search_in_other_processes_and_fits_in_threads():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((8,), random_state=0))
    grid = {"mlpclassifier__learning_rate_init": [1e-6, 0.02]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(IRIS.data, NAMES)
    assert search.best_index_ == 1 and search.best_score_ > 0.9

    def losses(seed):
        return MLPClassifier((8,), random_state=seed).fit(X, NAMES).loss_curve_

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(losses, range(4))) == list(map(losses, range(4)))


def test_the_network_as_values():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = MLPClassifier((5,), max_iter=5).fit(frame, NAMES)
    probabilities = mg.predict(fitted.to_mlp(), frame[list("dcba")])
    np.testing.assert_allclose(probabilities, fitted.predict_proba(frame), rtol=1e-12)


@pytest.mark.parametrize(
    "keyword",
    [
        {"solver": "lbfgs"},
        {"max_fun": 5},
        {"alpha": -1},
        {"hidden_layer_sizes": (0,)},
        {"batch_size": 0},
    ],
)
def test_what_is_not_supported_is_an_error(keyword):
    with pytest.raises(ValueError, match=next(iter(keyword))):
        MLPRegressor(**keyword).fit(X, X[:, 0])


def test_early_stopping_refuses_to_score_one_row():
    with pytest.raises(ValueError, match="raise validation_fraction"):
        MLPRegressor((2,), early_stopping=True).fit(X[:10], X[:10, 0])
