"""Priors p[i, j]: how often unit i at one frame should be followed by unit j at the next."""

import torch
from torch import Tensor


def _prior(agrees: Tensor, weight: float) -> Tensor:
    """Spread `weight` evenly over the pairs that agree, and the rest evenly over the others."""
    prior = torch.where(agrees, weight / agrees.sum(), (1 - weight) / (~agrees).sum())
    return prior / prior.sum()


def banded(units: int, *, reach: int = 1, weight: float = 1.0) -> Tensor:
    """Unit i agrees with i − reach to i + reach."""
    unit = torch.arange(units)
    return _prior((unit[:, None] - unit).abs() <= reach, weight)


def diagonal(units: int, *, weight: float = 1.0) -> Tensor:
    """Each unit agrees with itself."""
    return banded(units, reach=0, weight=weight)


def blocks(count: int, units_each: int, *, weight: float = 1.0) -> Tensor:
    """Each unit agrees with those of its block."""
    block = torch.arange(count * units_each) // units_each
    return _prior(block[:, None] == block, weight)
