"""Sparsity penalties on a sheet of codes, (1, rows, columns, batch), each with the step that lowers it."""

import torch
from torch import Tensor


class Sparsity:
    """|Z|, as in equation 1."""

    def __call__(self, codes: Tensor) -> Tensor:
        return codes.abs().sum()

    def shrink(self, codes: Tensor, amount: float) -> Tensor:
        return torch.nn.functional.softshrink(codes, amount)


class GroupSparsity(Sparsity):
    """Equation 7: the sum over overlapping Gaussian pools of each pool's norm."""

    def __init__(self, sigma: float) -> None:
        self.sigma = sigma

    def __call__(self, codes: Tensor) -> Tensor:
        return self._pool(codes * codes).sqrt().sum()

    def shrink(self, codes: Tensor, amount: float) -> Tensor:
        # The penalty's gradient is Z × pool(1 / norms). An implicit step on it cannot overshoot zero.
        return codes / (1 + amount * self._pool((self._pool(codes * codes) + 1e-4).rsqrt()))

    def _pool(self, sheet: Tensor) -> Tensor:
        rows, columns = (self._weights(length, sheet) for length in sheet.shape[1:3])
        return columns @ (rows @ sheet.flatten(2)).view(sheet.shape)

    def _weights(self, length: int, like: Tensor) -> Tensor:
        cells = torch.arange(length, device=like.device, dtype=torch.float64)
        weights = torch.exp(-((cells[:, None] - cells) ** 2) / (2 * self.sigma**2))
        return weights.masked_fill(weights < 1e-8, 0).to(like.dtype)
