"""Cutting a large frame into overlapping tiles whose working memory stays in the CPU's cache."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

TILE_PIXELS = 900_000
"""Up to about this many pixels, the time for each is flat."""


@dataclass(frozen=True)
class Cut:
    """One tile along one axis."""

    pixels: slice
    """What is read, halo included."""
    kept: slice
    """The tile's own positions in its codes."""
    place: slice
    """The same positions in the frame's codes."""


@lru_cache(maxsize=64)
def cut_frame(
    height: int, width: int, *, period: int, alignment: int, halo: int
) -> tuple[list[Cut], list[Cut]]:
    """Cuts down and across. Tiles start at multiples of `alignment`, itself a multiple of the period."""
    halo = -(-halo // alignment) * alignment
    limit = max(TILE_PIXELS, (8 * halo) ** 2)

    def cuts(length: int, count: int) -> list[Cut]:
        units = -(-length // alignment)
        edges = sorted({units * part // count * alignment for part in range(count + 1)})
        return [
            Cut(
                pixels=slice(first := max(0, start - halo), min(length, stop + halo)),
                kept=slice((start - first) // period, (stop - first) // period),
                place=slice(start // period, stop // period),
            )
            for start, stop in pairwise(edges)
        ]

    def lengths(axis: list[Cut]) -> list[int]:
        return [cut.pixels.stop - cut.pixels.start for cut in axis]

    def cost(grid: tuple[list[Cut], list[Cut]]) -> tuple[int, int]:
        down, across = map(lengths, grid)
        return max(limit, max(down) * max(across)), sum(down) * sum(across)

    most = 1 + 2 * height * width // limit
    downs, acrosses = (
        [cuts(length, count) for count in range(1, min(most, 16) + 1)] for length in (height, width)
    )
    return min(((down, across) for down in downs for across in acrosses), key=cost)
