"""Timing things side by side, and printing the result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2

import whatwhere
from whatwhere import video
from whatwhere.frames import Image, Size

SIZES = {
    "160x120": (160, 120),
    "default": (640, 360),
    "640x480": (640, 480),
    "853x481": (853, 481),
    "1080p": (1920, 1080),
    "4K": (3840, 2160),
}
"""The frames' width and height. `default` is scaled to the model's working size; the others run native."""


@dataclass(frozen=True)
class Case:
    name: str
    label: str
    threads: int
    data: Path

    @property
    def size(self) -> Size | None:
        return None if self.label == "default" else "native"

    def model(self, head: Path | None = None) -> whatwhere.Model:
        cv2.setNumThreads(self.threads)
        return whatwhere.load(self.name, head=head, threads=self.threads)

    def frames(self, count: int) -> list[Image]:
        """Real BGR footage."""
        clip = islice(video.read(self.data / "clips/solidWhiteRight.mp4"), count)
        return [cv2.resize(frame.image, SIZES[self.label], interpolation=cv2.INTER_LINEAR) for frame in clip]


def race(
    runners: dict[str, Callable[[], object]], *, rounds: int = 5, turn: float = 0.04
) -> dict[str, float]:
    """The median milliseconds of each call. Runners take turns, so that a slow moment hits them all."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for runner in runners.values():
        runner()
    for _ in range(rounds):
        for name, runner in runners.items():
            until = perf_counter() + turn
            while (started := perf_counter()) < until:
                runner()
                times[name].append(perf_counter() - started)
    return {name: 1000 * median(values) for name, values in times.items()}


def table(title: str, header: list[str], rows: Iterable[list[object]]) -> None:
    """Markdown, each row printed as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
