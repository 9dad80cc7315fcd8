"""Scoring groups that were found without labels."""

from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def matched_accuracy(truth: ArrayLike, groups: ArrayLike) -> float:
    """Accuracy under the best one-to-one matching of groups to classes."""
    counts = contingency_matrix(truth, groups)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())
