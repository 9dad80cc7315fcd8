"""The read-out: from a stream's codes to the vector that a head classifies."""

from dataclasses import dataclass

import numpy as np

from whatwhere.codes import Floats
from whatwhere.pooling import pool


@dataclass(frozen=True, kw_only=True)
class Readout:
    grid: int = 4
    power: float = 0.5

    def length(self, channels: int) -> int:
        """How many features it makes from codes of so many channels."""
        return channels * self.grid**2


class Reader:
    """Applies a read-out to one stream."""

    def __init__(self, readout: Readout) -> None:
        self._readout = readout

    def reset(self) -> None:
        pass

    def push(self, what: Floats, where: Floats) -> Floats:
        vector = pool(what, self._readout.grid).ravel() ** np.float32(self._readout.power)
        return vector / (np.linalg.norm(vector) + np.float32(1e-12))
