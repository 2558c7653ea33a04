"""The shape of noise, as an increasing function Q of a standard normal u, with Q(0) = 0.

The slope of Q is given at fixed knots, is linear between them, and is constant in the tails, so
both Q and its inverse have closed forms. The log slopes are what is learned: a constant gives a
normal, a line a lognormal, a valley heavy tails, and a peak two modes.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.special import ndtr, ndtri
from torch import Tensor
from torch.autograd.function import FunctionCtx, once_differentiable

_HALF = np.array([0.3, 0.65, 1.05, 1.5, 2.05, 2.75, 3.6, 5.0])
_KNOTS = np.concatenate([-_HALF[::-1], [0], _HALF])


def _smooth_basis() -> np.ndarray:
    """Return the principal axes of a line plus a Matérn process, without their common level."""
    inner = _KNOTS[1:-1]
    distance = np.abs(inner[:, None] - inner) / 1.2
    kernel = np.outer(inner, inner) / 4 + (1 + distance) * np.exp(-distance)
    mass = np.exp(-(inner**2) / 2)
    centring = np.eye(len(inner)) - mass / mass.sum()
    variances, axes = np.linalg.eigh(centring @ kernel @ centring.T)
    # Saved coefficients need the same signs on every machine.
    basis = (axes * np.sign(axes[0]))[:, 3:] * np.sqrt(variances[3:])
    return np.pad(basis.T, ((0, 0), (1, 1)), "edge")


def _trapezoids() -> np.ndarray:
    """Return the matrix that turns the slopes at the knots into the heights there."""
    unit = np.eye(len(_KNOTS))
    areas = (unit[:, 1:] + unit[:, :-1]) / 2 * np.diff(_KNOTS)
    heights = np.pad(areas.cumsum(1), ((0, 0), (1, 0)))
    return heights - heights[:, [len(_HALF)]]


KNOTS, BASIS, TRAPEZOIDS = map(torch.tensor, (_KNOTS, _smooth_basis(), _trapezoids()))
WIDTH = len(BASIS)
LEAST_SLOPE = 0.04
"""Rounds off a hard edge, so that a row just past it is unusual and not impossible."""
MOST_SKEW = 3.0
"""One tail is then 400 times as long as the other."""


def through_quantiles(noise: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return the median, log scale and coefficients with which Q roughly gives `noise`."""
    shares = ndtr(_KNOTS[1:-1]).clip(1 / len(noise), 1 - 1 / len(noise))
    quantiles, rows = np.quantile(noise, shares), len(noise) * np.diff(shares)
    slopes = np.diff(quantiles) / np.diff(ndtri(shares)).clip(1e-9)
    middles = (BASIS[:, 1:-2] + BASIS[:, 2:-1]).numpy() / 2
    # The log of a spacing that spans m rows has a variance of about 1 / m.
    design = np.vstack([np.ones(len(slopes)), middles])
    information = design * rows @ design.T + np.eye(len(design))
    fitted = np.linalg.solve(information, design * rows @ np.log(slopes.clip(1e-9)))
    return quantiles[len(quantiles) // 2], fitted[0], fitted[1:]


class Bend(Protocol):
    """An increasing function of noise, which may differ by row."""

    rows: Sequence[int]

    def __call__(self, noise: Tensor) -> Tensor: ...

    def invert(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Return the noise that gives `residual`, and the log of the slope there."""


def applied(bends: Sequence[Bend], noise: Tensor) -> Tensor:
    """Return `noise` after each of the bends."""
    for bend in bends:
        noise = bend(noise)
    return noise


def inverted(bends: Sequence[Bend], residual: Tensor) -> tuple[Tensor, Tensor | float]:
    """Return the noise that the bends turn into `residual`, and the log of their slope there."""
    stretch: Tensor | float = 0.0
    for bend in reversed(bends):
        residual, log_slope = bend.invert(residual)
        stretch = stretch + log_slope
    return residual, stretch


class Skew:
    """r ↦ sinh(asinh r + ε) − sinh ε, from Jones and Pewsey (2009).

    It stretches one tail by exp(ε) and shrinks the other, so one weight can skew noise.
    """

    def __init__(self, skew: Tensor) -> None:
        skew = skew[..., 0].clamp(-MOST_SKEW, MOST_SKEW)
        self.rows: Sequence[int] = skew.shape
        self._sinh, self._cosh = skew.sinh(), skew.cosh()

    def __call__(self, noise: Tensor) -> Tensor:
        return noise * self._cosh + ((1 + noise * noise).sqrt() - 1) * self._sinh

    def invert(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        moved = residual + self._sinh
        length = (1 + moved * moved).sqrt()
        noise = moved * self._cosh - length * self._sinh
        return noise, -(self._cosh - moved / length * self._sinh).log()


class Shape:
    """The function Q, from `WIDTH` coefficients for each row. All zero give the identity."""

    def __init__(self, coefficients: Tensor) -> None:
        self.rows: Sequence[int] = coefficients.shape[:-1]
        self._repeated = None
        if coefficients.requires_grad and coefficients.stride() == (0, 1):
            # One shape, repeated to give each row a gradient of its own, is worked out only once.
            self._repeated, coefficients = coefficients, coefficients[0].detach()
        # Knot by knot in memory, and with the least slope left out until a row's knot is known.
        rows = coefficients.shape[:-1]
        self._slopes = (BASIS.T @ coefficients.reshape(-1, WIDTH).T).exp_()
        self._heights = torch.addmm(
            KNOTS[:, None], TRAPEZOIDS.T, self._slopes, beta=LEAST_SLOPE, alpha=1 - LEAST_SLOPE
        )
        self._rows = torch.arange(math.prod(rows)).reshape(rows)

    def __call__(self, noise: Tensor) -> Tensor:
        knot = torch.bucketize(noise.contiguous(), KNOTS[1:-1])
        height, slope, bend = self._piece(knot)
        step = noise - KNOTS.take(knot)
        return height + step * (slope + bend * step / 2)

    def invert(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Return the u at which Q(u) = `residual`, and the log of Q's slope there."""
        draws = [1] * (residual.dim() - self._rows.dim())
        inner = self._heights[1:-1].view(len(KNOTS) - 2, *draws, *self._rows.shape)
        passed = residual.detach().numpy() > inner.detach().numpy()
        knot = torch.as_tensor(passed.sum(0, dtype=np.uint8)).long()
        height, slope, bend = self._piece(knot)
        rise = residual - height
        # Beside a huge slope, rounding could give one below the least, and so an endless density.
        reached = (slope * slope + 2 * bend * rise).clamp(min=LEAST_SLOPE**2).sqrt()
        return KNOTS.take(knot) + 2 * rise / (slope + reached), reached.log()

    def _piece(self, knot: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return Q and its first two derivatives just after `knot`."""
        at = self._rows + knot * self._rows.numel()
        slope, following = self._slopes.take(at), self._slopes.take(at + self._rows.numel())
        height = self._heights.take(at)
        if self._repeated is not None:
            piece = torch.broadcast_tensors(knot, height, slope, following, self._repeated[:, 0])
            height, slope, following = _RowGradients.apply(self._repeated, self._slopes, *piece[:4])
        bend = (following - slope) * ((1 - LEAST_SLOPE) / KNOTS.diff()).take(knot)
        return height, slope * (1 - LEAST_SLOPE) + LEAST_SLOPE, bend


class _RowGradients(torch.autograd.Function):
    """Pass on each row's piece of a shared shape, as a function of that row's coefficients."""

    @staticmethod
    def forward(
        context: FunctionCtx, coefficients: Tensor, slopes: Tensor, knot: Tensor, *piece: Tensor
    ) -> tuple[Tensor, ...]:
        context.save_for_backward(slopes, knot)
        return piece

    @staticmethod
    @once_differentiable
    def backward(context: FunctionCtx, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        slopes, knot = context.saved_tensors  # type: ignore[attr-defined]
        of_slopes = BASIS.T * slopes
        of_heights = (1 - LEAST_SLOPE) * TRAPEZOIDS.T @ of_slopes
        jacobian = torch.cat([of_heights, of_slopes]).numpy()
        # A row reads one height and two slopes for each of its points.
        places = torch.stack([knot, knot + len(KNOTS), knot + len(KNOTS) + 1]).numpy()
        rows = np.broadcast_to(np.arange(knot.shape[-1]), places.shape)
        pulls = torch.stack(gradients).numpy().ravel(), (rows.ravel(), places.ravel())
        by_row = coo_array(pulls, shape=(knot.shape[-1], len(jacobian))) @ jacobian
        return torch.from_numpy(by_row), None, None, None, None, None
