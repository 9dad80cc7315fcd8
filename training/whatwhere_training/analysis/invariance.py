"""How much a code changes when the image shifts."""

from collections.abc import Callable, Iterable

import numpy as np

from whatwhere.codes import Floats
from whatwhere.errors import Error
from whatwhere.frames import Image


def similarity(
    encode: Callable[[Image], tuple[Floats, Floats]], images: Iterable[Image], shift: int
) -> tuple[float, float]:
    """The similarity of the what codes, and of the where codes, of two views `shift` pixels apart diagonally.

    It is the cosine after subtracting the mean code, averaged over the images. `encode` gives feature maps,
    (channels, rows, columns), and should not scale its input. Mere blurring scores well, so read this beside
    a measure of accuracy.

    >>> what, where = similarity(encode, photographs, shift=2)
    """
    views = [
        (encode(image[: len(image) - shift, : image.shape[1] - shift]), encode(image[shift:, shift:]))
        for image in images
    ]
    if not views:
        raise Error("similarity needs at least one image")
    what, where = (centred_cosine([(first[n], second[n]) for first, second in views]) for n in range(2))
    return what, where


def centred_cosine(pairs: list[tuple[Floats, Floats]]) -> float:
    """The mean cosine within pairs of feature maps, less each channel's mean over all places and images."""
    mean = np.hstack([first.reshape(len(first), -1) for first, _ in pairs]).mean(1, dtype=np.float64)
    cosines = []
    for pair in pairs:
        first, second = (code - mean[:, None, None] for code in pair)
        cosines.append(np.vdot(first, second) / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))
    return float(np.mean(cosines))
