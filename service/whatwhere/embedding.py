"""The embedding: a what code as one vector, for search and comparison."""

import numpy as np

from whatwhere.codes import Floats
from whatwhere.pooling import pool

GRID = 4


def embed(what: Floats) -> Floats:
    # The small floor gives a blank frame, whose code may be all zero, a direction too.
    vector = np.sqrt(pool(what, GRID).ravel() + np.float32(1e-12))
    return vector / np.linalg.norm(vector)
