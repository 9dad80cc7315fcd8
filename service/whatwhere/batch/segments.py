"""From a head's probabilities, frame by frame, to steady stretches of one label."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.codes import Floats
from whatwhere.video.frame import DEFAULT_FPS


def edges(time: NDArray[np.float64]) -> NDArray[np.float64]:
    """When each frame starts, and when the last one ends."""
    return np.append(time, time[-1] + (np.median(np.diff(time)) if len(time) > 1 else 1 / DEFAULT_FPS))


def runs(values: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """The first row of each run of equal values, and the row after its last."""
    return pairwise([0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)])


def smooth_labels(probabilities: Floats, time: NDArray[np.float64], seconds: float) -> NDArray[np.intp]:
    """Each frame's label, on the path that is right for the longest expected time (Viterbi).

    A switch costs `seconds` / 2, so that even a certain interruption is absorbed if it is shorter than
    `seconds`, while a lasting change stays on its own frame.
    """
    durations = np.diff(edges(time))
    stays = np.empty(probabilities.shape, bool)
    leaders = np.empty(len(time), np.intp)
    score = np.zeros(probabilities.shape[1])
    for row, gain in enumerate(probabilities):
        leaders[row] = score.argmax()
        switched = score[leaders[row]] - seconds / 2
        stays[row] = score >= switched
        score = np.maximum(score, switched) + gain * durations[row]
    labels = np.empty(len(time), np.intp)
    label = score.argmax()
    for row in reversed(range(len(time))):
        labels[row] = label
        label = label if stays[row, label] else leaders[row]
    return labels
