"""A change score for each frame, from the what codes, and scene cuts from it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.codes import Floats

REACH = 6
RATIO = 2.0
MARGIN = 0.1


class ChangeMeter:
    def __init__(self) -> None:
        self._last: Floats | None = None

    def push(self, what: Floats) -> float:
        code = np.sqrt(what.reshape(len(what), -1))
        code -= code.mean(axis=1, keepdims=True)
        code /= np.linalg.norm(code) + 1e-9
        last, self._last = self._last, code
        if last is None:
            return 0.0
        return 1.0 if last.shape != code.shape else float(1 - np.vdot(last, code))


def number_scenes(change: Floats) -> NDArray[np.int32]:
    around = np.delete(sliding_window_view(np.pad(change, REACH), 2 * REACH + 1), REACH, axis=1)
    return np.cumsum(change > RATIO * np.sort(around)[:, -2] + MARGIN, dtype=np.int32)
