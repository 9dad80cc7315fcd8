"""Pooling a code of any size onto a fixed grid."""

from functools import lru_cache

import numpy as np

from whatwhere.codes import Floats


@lru_cache(maxsize=256)
def _shares(length: int, bins: int) -> Floats:
    """(length, bins): the share that each position has in each of `bins` equal spans."""
    edges = np.linspace(0, length, bins + 1)
    covered = np.clip(edges - np.arange(length)[:, None], 0, 1)
    return (np.diff(covered) * bins / length).astype(np.float32)


def pool(code: Floats, grid: int) -> Floats:
    """Average (channels, rows, columns) by area onto (channels, grid, grid)."""
    _, rows, columns = code.shape
    # A small product for each channel. One large one would wake BLAS's threads, which then spin.
    return _shares(rows, grid).T @ code @ _shares(columns, grid)
