"""Scene cuts beside PySceneDetect's, on real clips spliced at known frames. A cut must hit its exact frame.

python -m benchmarks.scene_cuts DATA
"""

import argparse
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import scenedetect

from benchmarks.footage import extract_command, ffmpeg
from whatwhere import read_codes, video

FILM = "tears-of-steel-battle-clip-medium.webm"
# The film's own cuts, model-labelled from pictures of its frames. The other clips are one shot each.
FILM_CUTS = [52, 122, 158, 221, 309, 715, 788, 872, 901, 987, 1127, 1203]
FILM_CUTS += [1234, 1246, 1284, 1345, 1378, 1430, 1472, 1571, 1618, 1650, 1689]
SHORTEST, LONGEST = 16, 40  # PySceneDetect finds no scene under 15 frames by default.
SIZE = 480, 270


def splice(clips: dict[str, list[np.ndarray]], count: int, seed: int, path: Path) -> set[int]:
    """Join pieces of random clips, each from another shot than the last. Gives the cuts."""
    random = np.random.default_rng(seed)
    shots = [
        list(pairwise([0, *(FILM_CUTS if name == FILM else []), len(frames)]))
        for name, frames in clips.items()
    ]
    pieces, last = [], None
    while len(pieces) <= count:
        clip, length = random.integers(len(clips)), random.integers(SHORTEST, LONGEST + 1)
        first, after = shots[clip][random.integers(len(shots[clip]))]
        if (clip, first) != last and after - first >= length:
            start, last = random.integers(first, after - length + 1), (clip, first)
            pieces.append(list(clips.values())[clip][start : start + length])
    raw = "-f", "rawvideo", "-pix_fmt", "yuv420p", "-s", "{}x{}".format(*SIZE), "-i", "-"
    ffmpeg(*raw, "-preset", "superfast", path, frames=(frame for piece in pieces for frame in piece))
    return set(np.cumsum([len(piece) for piece in pieces[:-1]]).tolist())


def ours(path: Path, folder: Path, model: str) -> set[int]:
    subprocess.run(extract_command(path, folder, "--outputs", "embedding", "--model", model), check=True)
    return set((np.flatnonzero(np.diff(read_codes(folder / f"{path.name}.h5").scene)) + 1).tolist())


def theirs(path: Path, detector: scenedetect.SceneDetector) -> set[int]:
    return {start.frame_num for start, _ in scenedetect.detect(str(path), detector)[1:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clips/")
    parser.add_argument("--model", default="default")
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    clips = {
        path.name: [
            cv2.cvtColor(cv2.resize(frame.image, SIZE), cv2.COLOR_BGR2YUV_I420) for frame in video.read(path)
        ]
        for path in video.find([arguments.data / "clips"])
    }
    print("| video | detector | found | false | missed | F1 |\n| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        spliced = Path(scratch, "spliced.mp4")
        for title, path, truth in (
            ("spliced", spliced, splice(clips, arguments.cuts, arguments.seed, spliced)),
            ("film", arguments.data / "clips" / FILM, set(FILM_CUTS)),
        ):
            for name, cuts in (
                ("whatwhere", ours(path, Path(scratch), arguments.model)),
                ("PySceneDetect, adaptive", theirs(path, scenedetect.AdaptiveDetector())),
                ("PySceneDetect, content", theirs(path, scenedetect.ContentDetector())),
            ):
                counts = len(cuts & truth), len(cuts - truth), len(truth - cuts)
                f1 = 2 * counts[0] / (len(cuts) + len(truth))
                print(f"| {title} | {name} | {' | '.join(map(str, counts))} | {f1:.3f} |", flush=True)


if __name__ == "__main__":
    main()
