"""The same linear problem in fewer dimensions: n examples span at most n, however many features they have."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from whatwhere.codes import Floats

_JITTER = 1e-3
"""Keeps the Gram matrix of like frames positive definite; far weaker than any penalty that is tried."""


def centre(features: Floats) -> tuple[Floats, float]:
    """Give the features zero mean and a total variance of 1, in place. Returns the mean and the scale."""
    mean = features.mean(0, dtype=np.float64).astype(np.float32)
    features -= mean
    scale = max(float(np.sqrt(np.einsum("ij,ij->i", features, features).mean())), 1e-6)
    features /= scale
    return mean, scale


class Basis:
    """Coordinates with the inner products of the centred features, which it takes over and changes."""

    def __init__(self, features: Floats) -> None:
        self._mean, self._scale = centre(features)
        self._features = self.coordinates = features
        if features.shape[1] > len(features):
            gram = (features @ features.T).astype(np.float64)
            gram[np.diag_indices_from(gram)] += _JITTER
            self.coordinates = cholesky(gram.T, lower=True, overwrite_a=True).astype(np.float32, order="C")

    def restore(self, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """From a linear layer on the coordinates to the same on the features as they were given."""
        if self.coordinates is not self._features:
            weights = solve_triangular(self.coordinates, weights.T, lower=True, trans="T").T @ self._features
        weights = weights / self._scale
        return weights, bias - weights @ self._mean
