"""A quick judge of read-outs: kernel ridge regression, whose leave-one-group-out scores have a closed form."""

import numpy as np
from scipy.linalg import lapack

from whatwhere.codes import Floats
from whatwhere_training.heads.basis import centre
from whatwhere_training.heads.validation import Doubles, Targets, balanced

PENALTY = 0.4


def held_out_scores(features: Floats, targets: Targets) -> Floats:
    """Each example's scores from the fit to all other groups. `features` is overwritten.

    With G = (K + Λ)⁻¹, leaving out the group g leaves the residual G[g, g]⁻¹ (G Y)[g].
    """
    centre(features)
    wanted = np.eye(targets.labels.max() + 1, dtype=np.float32)[targets.labels]
    wanted -= wanted.mean()
    weights = balanced(targets.labels)
    gram = features @ features.T
    # Among many labels, a linear least-squares fit lets some mask others, as logistic regression does not.
    # A wide Gaussian kernel cures that, and so ranks read-outs much as logistic regression would.
    halves = gram.diagonal() / 2
    gram -= halves
    gram -= halves[:, None]
    gram *= 0.5
    np.exp(gram, out=gram)
    gram *= 2.5  # Which brings the variance back to about 1.
    _, counts = np.unique(targets.groups, return_counts=True)
    gram[np.diag_indices_from(gram)] += PENALTY / weights
    factor, _ = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    root, _ = lapack.strtri(factor, lower=True, overwrite_c=True)  # G = rootᵀ root
    residuals = root.T @ (root @ wanted)
    for group in np.split(targets.groups.argsort(), counts.cumsum()[:-1]):
        columns = root[:, group]
        residuals[group] = np.linalg.solve(columns.T @ columns, residuals[group])
    return wanted - residuals


def held_out_losses(features: Floats, targets: Targets) -> Doubles:
    return targets.calibrate(held_out_scores(features, targets), targets.held_out)[1]
