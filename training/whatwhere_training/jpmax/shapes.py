"""Becker's experiment: telling circles, squares and triangles apart by watching them move."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from whatwhere.codes import Floats
from whatwhere_training.jpmax import priors
from whatwhere_training.jpmax.costs import Cost, divergence
from whatwhere_training.jpmax.layer import Lesson, train_stack

RETINA = 12
PLACES = 6
"""A shape's centre is one of the central PLACES × PLACES pixels."""
SIDE = RETINA - PLACES + 1
"""The paper gives no size. This is the largest that is never cut off."""
STAY, OVERLAP = 10, 2
"""An object stays for 10 frames, and in its last 2 the next is there too."""


@dataclass(frozen=True)
class Outcome:
    shapes: NDArray[np.intp]
    """The shape in each of the 108 single-object images."""
    groups: NDArray[np.intp]
    """The top layer's most active unit for each, over both of its groups."""


def single_objects() -> Floats:
    """Every image of one filled shape: (shapes, places, pixels)."""
    last, middle = SIDE - 1, SIDE // 2
    circle, square, triangle = stamps = np.zeros((3, SIDE, SIDE), np.uint8)
    cv2.circle(circle, (middle, middle), middle, 1, cv2.FILLED)
    square[:] = 1
    cv2.fillConvexPoly(triangle, np.array([[middle, 0], [0, last], [last, last]]), 1)
    images = np.zeros((3, PLACES, PLACES, RETINA, RETINA), np.float32)
    for top, left in np.ndindex(PLACES, PLACES):
        images[:, top, left, top : top + SIDE, left : left + SIDE] = stamps
    return images.reshape(3, PLACES**2, RETINA**2)


def moving_shapes(frames: int, rng: np.random.Generator) -> Floats:
    """(frames, pixels). Each object's place is drawn afresh in each frame."""
    images = single_objects()
    turn, age = np.divmod(np.arange(frames), STAY)
    shapes = rng.integers(len(images), size=turn[-1] + 2)
    here, coming = (images[shapes[turn + ahead], rng.integers(PLACES**2, size=frames)] for ahead in (0, 1))
    return np.maximum(here, coming * (age >= STAY - OVERLAP)[:, None])


def experiment(seed: int, *, cost: Cost = divergence, steps: int = 800, starts: int = 6) -> Outcome:
    """Train the paper's two layers on 1,500 frames, without labels."""
    frames = torch.from_numpy(moving_shapes(1500, np.random.default_rng(seed)))
    time = torch.arange(len(frames))
    lessons = [
        Lesson(prior=priors.blocks(3, 5), cost=cost, steps=steps, rate=10.0, decay=1e-3, starts=starts),
        Lesson(prior=priors.diagonal(3, weight=0.8), cost=cost, steps=300, rate=1.0, starts=2),
    ]
    stack = train_stack(frames, torch.stack([time[:-1], time[1:]]), lessons, seed=seed)
    activity = stack(torch.from_numpy(single_objects()).flatten(0, 1)).mean(0)
    return Outcome(np.arange(len(activity)) // PLACES**2, activity.argmax(1).numpy())
