"""Does a frame of a poor copy find its source among every frame of the clips, to within half a second?

    python -m benchmarks.retrieval DATA

A copy loses 3% of its width and height, is half the size, brighter, and H.264 at CRF 35. Every tenth frame
of each copy is a query. "Late" counts the queries from the second half of each clip, which played no part
in choosing the embedding.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import imagehash
import numpy as np
import PIL.Image
from skimage.feature import hog

import whatwhere
from benchmarks.footage import ffmpeg
from whatwhere import video

SPOIL = "crop=iw*0.97:ih*0.97,scale=trunc(iw/3.88)*2:trunc(ih/3.88)*2,eq=brightness=0.08"
QUERY_STEP = 10


def baselines(image: np.ndarray) -> dict[str, np.ndarray]:
    """On vectors of ±1, the largest cosine is the smallest Hamming distance."""
    gray = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (128, 128), interpolation=cv2.INTER_AREA)
    picture = PIL.Image.fromarray(gray)
    return {
        "perceptual hash, 64 bits": imagehash.phash(picture).hash.ravel() - 0.5,
        "perceptual hash, 256 bits": imagehash.phash(picture, 16).hash.ravel() - 0.5,
        "HOG, 16-pixel cells": hog(gray, pixels_per_cell=(16, 16), cells_per_block=(2, 2)),
        "HOG, 8-pixel cells": hog(gray, pixels_per_cell=(8, 8), cells_per_block=(2, 2)),
    }


def describe(paths: list[Path], model: whatwhere.Model, *, queries: bool) -> tuple[np.ndarray, dict]:
    """Each frame's clip and index, and its unit vector under each method."""
    places, vectors = [], defaultdict(list)
    for clip, path in enumerate(paths):
        stream = model.stream(outputs=["embedding"])
        for frame in video.read(path):
            streamed = stream.push(frame.image).embedding
            if queries and frame.index % QUERY_STEP:
                continue
            alone = model.encode(frame.image).embedding if queries else streamed
            ours = {"whatwhere, in its clip": streamed, "whatwhere, as a still": alone}
            places.append((clip, frame.time))
            for name, vector in (ours | baselines(frame.image)).items():
                vectors[name].append(np.float32(vector / (np.linalg.norm(vector) + 1e-12)))
    return np.array(places), {name: np.stack(rows) for name, rows in vectors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clips/")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    model, clips = whatwhere.load(arguments.model, threads=1), video.find([arguments.data / "clips"])
    places, index = describe(clips, model, queries=False)
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, f"{clip.stem}.mkv") for clip in clips]
        for clip, copy in zip(clips, copies, strict=True):
            ffmpeg("-i", clip, "-an", "-vf", SPOIL, "-vsync", "passthrough", "-crf", 35, "-threads", 1, copy)
        asked, queries = describe(copies, model, queries=True)

    lengths = np.array([places[places[:, 0] == clip, 1].max() for clip in range(len(clips))])
    late = asked[:, 1] > lengths[asked[:, 0].astype(int)] / 2
    groups = [np.full(len(asked), True), late, *(asked[:, 0] == clip for clip in range(len(clips)))]
    print(f"{len(asked)} queries among {len(places)} frames. Recall at 1:\n")
    print("| method | length | all | late |", " | ".join(clip.stem[:10] for clip in clips), "|")
    print("| --- " * (2 + len(groups)) + "|")
    for name, vectors in index.items():
        found = places[(queries[name] @ vectors.T).argmax(axis=1)]
        right = (found[:, 0] == asked[:, 0]) & (np.abs(found[:, 1] - asked[:, 1]) <= 0.5001)
        print(f"| {name} | {vectors.shape[1]} |", *(f"{right[group].mean():.1%} |" for group in groups))


if __name__ == "__main__":
    main()
