"""One lossless stream over gRPC beside the same frames in-process: python -m benchmarks.serve_rate DATA"""

import argparse
import statistics
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import cv2

import whatwhere
from benchmarks.serving import serve
from whatwhere import video
from whatwhere.frames import Image, Size

CASES: list[tuple[str, int, int, Size | None]] = [
    ("paper", 640, 480, "native"),
    ("default", 640, 360, None),
    ("default", 1920, 1080, None),
    ("default", 1920, 1080, "native"),
    ("default", 3840, 2160, "native"),
]


def rate(run: Callable[[Iterable[Image]], Iterable[object]], frames: list[Image], seconds: float) -> float:
    """Frames a second, after the first few."""
    replies = iter(run(cycle(frames)))
    list(islice(replies, 4))
    started, count = perf_counter(), 0
    while (elapsed := perf_counter() - started) < seconds:
        next(replies)
        count += 1
    return count / elapsed


def compare(clip: Path, name: str, width: int, height: int, size: Size | None, seconds: float) -> None:
    frames = [
        cv2.resize(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), (width, height))
        for frame in islice(video.read(clip), 0, 160, 10)
    ]
    one, two = (whatwhere.load(name, threads=threads).stream(size=size) for threads in (1, 2))
    with serve("--model", name) as server, whatwhere.Client(server.address) as client:
        ways = (
            lambda images: map(one.push, images),
            lambda images: map(two.push, images),
            lambda images: client.stream(images, size=size),
        )
        rounds = [[rate(way, frames, seconds) for way in ways] for _ in range(3)]
    *local, remote = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name}, {width}x{height}, size {size or 'default'}: in-process {local[0]:.0f} and {local[1]:.0f} "
        f"frames/s on one and two threads, gRPC {remote:.0f} ({remote / max(local):.0%} of the faster)"
    )


def play(clip: Path) -> None:
    times = [frame.time for frame in video.read(clip)]
    with serve() as server, whatwhere.Client(server.address) as client:
        started = perf_counter()
        answered = [(codes.index, codes.time) for codes in client.stream(clip)]
        elapsed = perf_counter() - started
    if answered != list(enumerate(times)):
        raise SystemExit(f"{clip.name}: not every frame was answered in order")
    print(
        f"{clip.name}: all {len(times)} frames answered in order in {elapsed:.2f} s, decoding included; "
        f"it plays for {times[-1]:.1f} s ({times[-1] / elapsed:.0f} times as long)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=1, help="for each of three rounds")
    parser.add_argument("--cases", type=int, default=len(CASES), help="run only the first so many")
    arguments = parser.parse_args()
    clip = arguments.data / "clips" / "car-detection.mp4"
    play(clip)
    for case in CASES[: arguments.cases]:
        compare(clip, *case, arguments.seconds)


if __name__ == "__main__":
    main()
