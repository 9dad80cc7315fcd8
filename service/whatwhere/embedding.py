"""The embedding: a what code as one vector, for search and comparison."""

import numpy as np

from whatwhere.codes import Floats
from whatwhere.pooling import pool

GRID = 6
FLOOR = 1e-3
"""Far below a cell's answer to an edge. It gives a blank frame a direction that faint noise cannot turn."""
CENTRING = 0.9
"""How much of each channel's mean is taken off. What all pictures share would hide how they differ; the
rest tells apart even textures, which have nothing but their means."""


def embed(what: Floats) -> Floats:
    cells = pool(what, GRID).reshape(len(what), -1)
    cells += FLOOR
    np.sqrt(cells, out=cells)  # So that a few strong edges do not outweigh the rest.
    cells -= cells @ np.full((GRID**2, 1), CENTRING / GRID**2, np.float32)
    vector = cells.ravel()
    vector /= np.sqrt(vector @ vector)
    return vector
