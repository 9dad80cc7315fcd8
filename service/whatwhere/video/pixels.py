"""Making a video's pixels square."""

import cv2
import numpy as np

from whatwhere.frames import Image

MAX_STRETCH = 8
"""A pixel shape beyond this is a fault in the header. Real ones stay under 3."""


class PixelShape:
    """That of an open capture, whose frames OpenCV has already turned upright."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
        stretch = across / down if 0 < down / MAX_STRETCH <= across <= down * MAX_STRETCH else 1.0
        self.sideways = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        # The stored width is what stretches, and a quarter turn has made that the height.
        self._stretch = (stretch, 1.0) if self.sideways else (1.0, stretch)

    def shown(self, height: int, width: int) -> tuple[int, int]:
        return max(1, round(height * self._stretch[0])), max(1, round(width * self._stretch[1]))

    def square(self, image: cv2.typing.MatLike) -> Image:
        height, width = self.shown(image.shape[0], image.shape[1])
        if height == image.shape[0] and 0 < (spare := image.shape[1] - width) <= 2:
            # Re-encoded downloads are often this far from square. Trimming moves nothing by more than a
            # pixel, where scaling would blur every one and take as long as decoding did.
            image = image[:, spare // 2 :][:, :width].copy()
        elif (height, width) != image.shape[:2]:
            image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
        return np.asarray(image, np.uint8)
