"""What comes out for each frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import Error

Floats = NDArray[np.float32]

OUTPUTS = ("what", "where", "embedding", "prediction")


@dataclass(frozen=True, slots=True)
class Prediction:
    """A head's answer: the likeliest label, its probability, and the probability of every label."""

    label: str
    probability: float
    probabilities: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Codes:
    """The codes of one frame. An output that was not asked for is None."""

    what: Floats | None
    """(channels, rows, columns): steady while things move."""
    where: Floats | None
    """(channels, rows, columns): follows things as they move."""
    embedding: Floats | None
    """A vector of unit length, pooled from `what`."""
    prediction: Prediction | None
    """None without a head."""
    index: int
    """The frame's number in its source."""
    time: float
    """Seconds from the first frame."""
    window: int
    """How many frames `what` covers: 1 after a reset, rising to Nτ."""
    model_hash: str
    dropped: int = 0
    """How many frames of a live source were skipped just before this one."""


def sheet(code: Floats) -> Floats:
    """Lay a (channels, rows, columns) code out as the paper's 2-D sheet, each cell above its field.

    >>> sheet(codes.what).shape  # from (100, 12, 16)
    (120, 160)
    """
    side = math.isqrt(len(code))
    if code.ndim != 3 or side * side != len(code):
        raise Error(f"expected a what or where code of shape (channels, rows, columns), got {code.shape}")
    _, rows, columns = code.shape
    return code.reshape(side, side, rows, columns).transpose(2, 0, 3, 1).reshape(rows * side, columns * side)


def choose_outputs(outputs: Iterable[str] | None) -> frozenset[str]:
    """Check the names of the outputs that a caller asked for. None means all of them."""
    if outputs is None:
        return frozenset(OUTPUTS)
    chosen = frozenset([outputs] if isinstance(outputs, str) else outputs)
    if not chosen or not chosen.issubset(OUTPUTS):
        raise Error(f"outputs must be one or more of {', '.join(OUTPUTS)}; got {sorted(map(str, chosen))}")
    return chosen
