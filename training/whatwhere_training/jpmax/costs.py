"""The observed joint distribution q, and the two costs of its distance from the prior p."""

from collections.abc import Callable

import torch
from torch import Tensor

Cost = Callable[[Tensor, Tensor], Tensor]


def joint(now: Tensor, then: Tensor) -> Tensor:
    """q[i, j] = mean over t of y_a[i](t) y_b[j](t + 1), from two (pairs, units) activities."""
    return now.T @ then / len(now)


def gaussian(q: Tensor, p: Tensor) -> Tensor:
    """½ Σ (q − p)² / p: the Gaussian approximation of the multinomial likelihood. Terms with p = 0 drop."""
    kept = p > 0
    return ((q[kept] - p[kept]) ** 2 / p[kept]).sum() / 2


def divergence(q: Tensor, p: Tensor) -> Tensor:
    """Σ p log(p / q): the Kullback-Leibler divergence."""
    return (torch.xlogy(p, p) - p * q.clamp(min=1e-12).log()).sum()


COSTS: dict[str, Cost] = {"kl": divergence, "gaussian": gaussian}
