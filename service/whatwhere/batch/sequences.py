"""Telling the numbered frames of one clip from a folder of photographs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import PIL.Image
from PIL.ExifTags import Base

from whatwhere.errors import SourceError
from whatwhere.video.still import explained

_NUMBER = re.compile(r"([0-9]+)")


def find_sequences(images: list[Path]) -> Iterator[tuple[str, list[Path]]]:
    """Among one folder's images, those whose names differ in one number alone, and that look like frames.

    Each sequence comes with its names' pattern, such as `frame_#.png`.
    """
    alike = defaultdict(list)
    for image in images:
        alike[_NUMBER.sub("#", image.name.casefold().replace(".jpeg", ".jpg"))].append(image)
    for group in alike.values():
        names = [_NUMBER.split(image.stem) for image in group]
        varying = [at for at in range(1, min(map(len, names)), 2) if len({name[at] for name in names}) > 1]
        if not varying:
            continue
        clips = defaultdict(list)
        for image, name in zip(group, names, strict=True):
            name[varying[-1]] = "#"
            clips["".join(name).casefold()].append(image)
        for pattern, frames in clips.items():
            if len(frames) > 1 and _look_like_frames(frames):
                yield pattern + frames[0].suffix.lower(), frames


def _look_like_frames(images: list[Path]) -> bool:
    """Frames have one size. Cameras number their photographs too, but sign them."""
    sizes = set()
    for image in images:
        try:
            with explained(image), PIL.Image.open(image) as file:
                exif = PIL.Image.Exif()
                exif.load(file.info.get("exif", b""))
                sizes.add(file.size)
                if len(sizes) > 1 or Base.Make in exif or Base.Model in exif:
                    return False
        except SourceError:
            continue  # It is reported when it is read.
    return bool(sizes)
