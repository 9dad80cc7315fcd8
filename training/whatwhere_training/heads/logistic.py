"""Logistic regression, with its penalty chosen and its probabilities calibrated on held-out groups."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from whatwhere.codes import Floats
from whatwhere_training.heads.basis import Basis
from whatwhere_training.heads.validation import Mask, Targets, balanced

STRONGEST, USUAL, WEAKEST = 0.1, 30.0, 10000.0
"""scikit-learn's C, for features of total variance 1 and one example a group."""
_ENOUGH_GROUPS = 500
"""More folds than it takes to hold out so many groups would hardly change the choice of C."""


@dataclass(frozen=True)
class Classifier:
    weights: Floats
    bias: Floats
    c: float
    held_out_scores: Floats
    """Each example's calibrated scores from a fit that did not see its group; zero if there was none."""


def fit_logistic(features: Floats, targets: Targets) -> Classifier:
    """Every label counts the same, however many examples it has. `features` is overwritten."""
    basis = Basis(features)
    fits: dict[tuple[int, float], tuple[Floats, Floats]] = {}

    def scores(c: float, folds: list[Mask]) -> Floats:
        result = np.zeros((len(features), targets.labels.max() + 1), np.float32)
        for number, held in enumerate(folds):
            if (number, c) not in fits:
                fits[number, c] = _solve(basis.coordinates, targets, ~held, c)
            weights, bias = fits[number, c]
            result[held] = basis.coordinates[held] @ weights.T + bias
        return result

    c, factor = USUAL, 1.0
    if targets.folds:
        seen = np.cumsum([len(np.unique(targets.groups[held])) for held in targets.folds])
        trial = targets.folds[: np.searchsorted(seen, _ENOUGH_GROUPS) + 1]
        judged = np.any(trial, 0) & targets.real

        def loss(c: float) -> float:
            return targets.calibrate(scores(c, trial), judged)[1].sum()

        for step in (10, 1 / 10):
            while WEAKEST >= c * step >= STRONGEST and loss(c * step) < 0.995 * loss(c):
                c = round(c * step, 6)
        factor, _ = targets.calibrate(scores(c, targets.folds), targets.held_out)
    weights, bias = basis.restore(*_solve(basis.coordinates, targets, np.ones(len(features), bool), c))
    return Classifier(factor * weights, factor * bias, c, factor * scores(c, targets.folds))


def _solve(coordinates: Floats, targets: Targets, used: Mask, c: float) -> tuple[Floats, Floats]:
    labels = targets.labels[used]
    # The frames of one clip are little more evidence than one of them.
    evidence = len(np.unique(targets.groups)) / len(targets.groups)
    regression = LogisticRegression(C=c * evidence, tol=3e-5, max_iter=150)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Held-out loss judges the fit as it stands.
        warnings.filterwarnings("ignore", "The number of unique classes")  # Few examples a label are fine.
        regression.fit(coordinates[used], labels, sample_weight=balanced(labels))
    weights, bias = regression.coef_, regression.intercept_
    if len(weights) == 1:  # With two labels, scikit-learn keeps only the difference of their scores.
        weights, bias = np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2
    return weights.astype(np.float32), bias.astype(np.float32)
