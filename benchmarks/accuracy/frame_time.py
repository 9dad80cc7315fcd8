"""Time a frame on one core, at the size of each accuracy figure.

python -m benchmarks.accuracy.frame_time DATA MODEL=HEAD... (heads come from benchmarks.accuracy --keep)
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import whatwhere
from benchmarks.accuracy import contenders
from benchmarks.accuracy.protocols import caltech101
from whatwhere import video


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds caltech101")
    parser.add_argument("heads", nargs="*", metavar="MODEL=HEAD")
    parser.add_argument("--keep", type=Path, help="a folder to keep the exported baselines in")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    training, _ = next(caltech101(arguments.data / "caltech101"))
    images = [video.read_image(path) for path in training[::30]]

    with tempfile.TemporaryDirectory() as temporary:
        calls = {
            name: contenders.describer(name, arguments.keep or Path(temporary)) for name in contenders.VECTORS
        }
    calls["hog-read-out, without the head"] = partial(
        whatwhere.Model(contenders.HogNetwork()).encode, outputs="what"
    )
    for name, _, head in (pair.partition("=") for pair in arguments.heads):
        model = whatwhere.load(name, head=head, threads=1)
        calls[f"{name} at size {model.size}, codes"] = partial(model.encode, outputs="what")
        calls[f"{name} at size {model.size}, with the head"] = partial(model.encode, outputs="prediction")
    for name, call in calls.items():
        rounds = []
        for _ in range(3):
            started = time.perf_counter()
            for image in images:
                call(image)
            rounds.append((time.perf_counter() - started) / len(images))
        print(f"{name}: {1000 * np.min(rounds):.2f} ms", flush=True)


if __name__ == "__main__":
    main()
