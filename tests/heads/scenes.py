"""Small pictures and clips whose labels are known."""

import cv2
import numpy as np


def figure(kind, rng, shape=(72, 96), at=None):
    """A ring, a cross or a box on noise."""
    image = rng.normal(110, 4, shape).astype(np.uint8)
    x, y = at or (np.array(shape[::-1]) // 2 + rng.integers(-5, 6, 2)).tolist()
    radius = min(shape) // 4
    if kind == "ring":
        cv2.circle(image, (x, y), radius, 240, 3)
    else:
        marker = {"cross": cv2.MARKER_TILTED_CROSS, "box": cv2.MARKER_SQUARE}[kind]
        cv2.drawMarker(image, (x, y), 240, marker, 2 * radius, 3)
    return image


def wandering(speed, rng, frames=24):
    """A ring that turns back at the frame's edges. No single frame tells its speed."""
    start = rng.integers(112)
    return [figure("ring", rng, at=(20 + abs(int(start + speed * t) % 112 - 56), 36)) for t in range(frames)]


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1])
    return path


def save_clip(path, frames):
    """Lossless, at 10 frames a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, frames[0].shape[::-1], False)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def stills(root, counts, seed=0):
    rng = np.random.default_rng(seed)
    for kind, count in counts.items():
        for number in range(count):
            save_image(root / kind / f"{number}.png", figure(kind, rng))
    return root
