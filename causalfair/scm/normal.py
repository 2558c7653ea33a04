"""The standard normal, in which all noise is measured, computed so that its tails keep digits."""

import math

import torch
from torch import Tensor
from torch.special import log_ndtr, ndtri

FARTHEST = 1e3
"""Stands for infinite noise, which would make gradients NaN."""


def normal_cdf(noise: Tensor) -> Tensor:
    """Return Φ(noise). Unlike `torch.special.ndtr`, this keeps its digits far to the left."""
    return torch.erfc(-noise / math.sqrt(2)) / 2


def normal_score(below: Tensor, above: Tensor) -> Tensor:
    """Return the noise that has these probabilities to either side, from the smaller of them."""
    noise = ndtri(below.minimum(above).clamp(min=1e-300))
    return noise.where(below < above, -noise)


def normal_log_density(noise: Tensor) -> Tensor:
    return -0.5 * (noise * noise + math.log(2 * math.pi))


def normal_log_mass(low: Tensor, high: Tensor) -> Tensor:
    """Return log(Φ(high) − Φ(low))."""
    _, low, high = _in_left_tail(low, high)
    below = normal_cdf(high)
    mass = below - normal_cdf(low)
    # The plain difference is several times faster, wherever it keeps its digits.
    if (mass > 1e-6 * below + 1e-280).all():
        return mass.log()
    upper = log_ndtr(high)
    return upper + torch.log(-torch.expm1((log_ndtr(low) - upper).clamp(max=-1e-14)))


def truncated_quantile(low: Tensor, high: Tensor, share: Tensor) -> Tensor:
    """Return the quantile `share` of a standard normal that is confined to [low, high]."""
    flipped, low, high = _in_left_tail(low, high)
    below = torch.lerp(normal_cdf(low), normal_cdf(high), torch.where(flipped, 1 - share, share))
    # Where even Φ(high) underflows, all the mass lies just below `high`.
    noise = torch.where(below > 0, ndtri(below).clamp(low, high), high - (high - low) / 1e6)
    return torch.where(flipped, -noise, noise)


def _in_left_tail(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Mirror the intervals on the right of 0, where Φ rounds to 1."""
    low, high = low.clamp(-FARTHEST, FARTHEST), high.clamp(-FARTHEST, FARTHEST)
    flipped = low + high > 0
    return flipped, torch.where(flipped, -high, low), torch.where(flipped, -low, high)
