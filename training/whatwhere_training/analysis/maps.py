"""Orientation maps and their pinwheels (section 3). A map is (rows, columns) of angles from 0 to π.

With `periodic`, a map is one period of many, so its opposite edges are neighbours.
"""

import math

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor


def turn(start: Tensor, end: Tensor) -> Tensor:
    """The smaller signed angle from one orientation to another."""
    return (end - start + math.pi / 2) % math.pi - math.pi / 2


def neighbour_difference(orientations: Tensor, *, periodic: bool) -> float:
    """The mean angle in degrees between cells that share a side. Chance is 45."""
    grid = _closed(orientations) if periodic else orientations
    rows, columns = orientations.shape
    turns = [turn(grid[:-1], grid[1:])[:, :columns], turn(grid[:, :-1], grid[:, 1:])[:rows]]
    return math.degrees(torch.cat([part.flatten() for part in turns]).abs().mean())


def pinwheels(orientations: Tensor, *, periodic: bool, smoothing: float = 1.0) -> Tensor:
    """The winding number, in half turns, around each square of four cells: ±1 at a pinwheel, else 0.

    The map is first smoothed over `smoothing` cells, as one stray cell would count as a pair of pinwheels.
    """
    arrows = np.exp(2j * orientations.double().numpy())
    smooth = gaussian_filter(arrows, smoothing, mode="wrap" if periodic else "nearest")
    grid = torch.from_numpy(np.angle(smooth) / 2)
    grid = _closed(grid) if periodic else grid
    down, right = turn(grid[:-1], grid[1:]), turn(grid[:, :-1], grid[:, 1:])
    return ((down[:, :-1] + right[1:] - down[:, 1:] - right[:-1]) / math.pi).round().int()


def _closed(grid: Tensor) -> Tensor:
    return torch.nn.functional.pad(grid[None], (0, 1, 0, 1), mode="circular")[0]
