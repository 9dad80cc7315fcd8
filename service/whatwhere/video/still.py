"""Reading one still image."""

from pathlib import Path

import cv2
import numpy as np

from whatwhere.errors import SourceError
from whatwhere.frames import Image


def read_image(path: str | Path) -> Image:
    """An image as upright 8-bit BGR: what `cv2.imread` gives.

    >>> model.encode(read_image("cat.jpg"))
    """
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise SourceError(f"{path} is not an image that can be decoded")
    return np.asarray(image, np.uint8)
