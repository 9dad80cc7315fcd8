"""Each data set's splits into training and test files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

Split = tuple[list[Path], list[Path]]
"""Training and test files. A file's label is the name of its folder."""


def caltech101(folder: Path) -> Iterator[Split]:
    """Five times, 30 random images a class for training and the rest for testing."""
    classes = [sorted(path.glob("*.jpg")) for path in sorted(folder.iterdir()) if path.is_dir()]
    for seed in range(5):
        rng = np.random.default_rng(seed)
        shuffled = [[files[index] for index in rng.permutation(len(files))] for files in classes]
        yield [f for files in shuffled for f in files[:30]], [f for files in shuffled for f in files[30:]]


def view(path: Path) -> int:
    """The step of COIL-20's turntable, from 0 to 71."""
    return int(path.stem.partition("__")[2])


def coil20(folder: Path) -> Iterator[Split]:
    """Labels on four views, a quarter turn apart. The other views are not seen, even without labels."""
    files = sorted(folder.glob("*/*.png"))
    yield [f for f in files if view(f) % 18 == 0], [f for f in files if view(f) % 18]


def weizmann(folder: Path) -> Iterator[Split]:
    """Leave one person out, in alphabetical order."""
    people = {path: path.name.partition("_")[0] for path in sorted(folder.glob("*/*.avi"))}
    for left_out in sorted(set(people.values())):
        yield [f for f in people if people[f] != left_out], [f for f in people if people[f] == left_out]


PROTOCOLS = {"caltech101": caltech101, "coil20": coil20, "weizmann": weizmann}
