"""From a file's time stamps to strictly rising times."""

RESTART = 0.5
"""Stamps that fall back by more seconds than this come from a clock that has started again."""


class Clock:
    """Gives each frame its time from the first. Sound stamps are kept; the others are mended."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._origin = self._former_origin = 0.0
        self._last: float | None = None

    def tick(self, stamp: float) -> float:
        if self._last is None:
            self._origin = self._former_origin = stamp
            self._last = 0.0
        elif stamp == 0:  # OpenCV's word for none: raw streams, and the last frames of AVI and MPEG files.
            self._last += self._period
        else:
            if abs(stamp - self._former_origin - self._last) <= RESTART:  # It was only a stray frame.
                self._origin = self._former_origin
            elif stamp - self._origin < self._last - RESTART:  # Recordings joined end to end.
                self._former_origin, self._origin = self._origin, stamp - self._last - self._period
            self._last = max(stamp - self._origin, self._last + 1e-6)
        return self._last
