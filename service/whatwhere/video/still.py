"""Reading image files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageOps, ImageSequence

from whatwhere.errors import SourceError
from whatwhere.frames import Image
from whatwhere.video.frame import DEFAULT_FPS
from whatwhere.video.quiet import quietly

BACKDROP = (128, 128, 128, 255)
"""What shows through transparent pixels. Black and white drawings both stand out on it."""
_ANIMATED = ("PNG", "WEBP", "AVIF", "GIF")


def read_image(path: str | Path) -> Image:
    """An image as upright 8-bit BGR. An opaque one is what `cv2.imread` gives.

    >>> model.encode(read_image("cat.jpg"))
    """
    return next(read_pictures(Path(path)))[0]


def read_pictures(path: Path) -> Iterator[tuple[Image, float]]:
    """Each picture in an image file, and its time: one for a still, more for an animated PNG or WebP."""
    with explained(path):
        content = path.read_bytes()
        if not content.startswith(b"\xff\xd8"):  # A JPEG is always opaque and still.
            with PIL.Image.open(io.BytesIO(content)) as file:
                animated = file.format in _ANIMATED and getattr(file, "is_animated", False)
                # OpenCV shows what transparent pixels hide, and leaves an AVIF file unturned.
                if animated or file.has_transparency_data or file.format == "AVIF":
                    time = 0.0
                    for picture in ImageSequence.Iterator(file) if animated else [file]:
                        yield flatten(picture), time
                        time += picture.info.get("duration", 0) / 1000 or 1 / DEFAULT_FPS
                    return
        with quietly():
            image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise SourceError(f"{path} is a truncated or damaged image")
    yield np.asarray(image, np.uint8), 0.0


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever reading an image raises into an error that names the file."""
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        hint = ": save HEIC as JPEG" if path.suffix.lower() in (".heic", ".heif") else ""
        raise SourceError(f"{path} is not an image that can be decoded{hint}") from error
    except (OSError, ValueError, SyntaxError, EOFError, PIL.Image.DecompressionBombError, cv2.error) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise SourceError(f"cannot read the image {path}: {reason}") from error


def flatten(picture: PIL.Image.Image) -> Image:
    """Upright BGR, laid on the backdrop."""
    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    flat = PIL.Image.alpha_composite(PIL.Image.new("RGBA", upright.size, BACKDROP), upright)
    return np.asarray(cv2.cvtColor(np.asarray(flat), cv2.COLOR_RGBA2BGR), np.uint8)
