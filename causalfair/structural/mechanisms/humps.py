"""Numbers with a few humps, such as part-time and full-time hours: a mixture.

A parent may change which hump is likely without moving any. A person still keeps their quantile,
so those who cross are the ones nearest to a gap.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from causalfair.errors import ModelError, quoted
from causalfair.scm.normal import normal_cdf, normal_log_density, normal_score
from causalfair.scm.program import Values
from causalfair.structural.mechanisms import shapes
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.structural.mechanisms.links import Smooth, Steps
from causalfair.structural.mechanisms.numeric import (
    FENCE,
    ZERO,
    Numeric,
    Shaped,
    bends_of,
    middle_points,
    scale_of,
)
from causalfair.structural.mechanisms.suitability import LONGEST_SCALE, has_atom, suitable_links
from causalfair.tables.columns import Column

BINS = 64
SHALLOWEST = 0.75
"""A valley is at most this share of the lower peak beside it."""
FEWEST_ROWS, LEAST_SHARE = 20, 0.04
"""A smaller hump is taken for a few outliers."""
LEAST_WIDTH = 0.05
"""A fit starts with no narrower hump, in standard deviations of the column."""
HALVINGS = 24
COUNTS = {2: "two", 3: "three", 4: "four"}
"""How many humps there may be."""


class Mixture:
    """Turns standard normal noise into a mixture, keeping ranks.

    Each part is place + width · (u after each of the `bends`).
    """

    def __init__(
        self,
        log_shares: Sequence[Tensor],
        places: Sequence[Tensor],
        widths: Sequence[Tensor],
        bends: Sequence[shapes.Bend],
    ) -> None:
        self._log_shares, self._places, self._widths = log_shares, places, widths
        self._shares, self._bends = [share.exp() for share in log_shares], bends
        sizes = [each.shape for each in (*log_shares, *places, *widths)]
        self.rows: Sequence[int] = np.broadcast_shapes(*sizes, *(bend.rows for bend in bends))

    def __call__(self, noise: Tensor) -> Tensor:
        # A mixture's quantile lies among those of its parts. Tails are measured from their end.
        bent = shapes.applied(self._bends, noise)
        parts = [at + width * bent for at, width in zip(self._places, self._widths, strict=True)]
        low, high = torch.stack(torch.broadcast_tensors(*parts)).aminmax(dim=0)
        side, wanted = torch.ones_like(noise).copysign(-noise), normal_cdf(-noise.abs())
        middle, step = (low + high) / 2, side * (high - low) / 4
        for _ in range(HALVINGS):
            middle = middle + step * (wanted - self._tail(self._noises(middle)[0], side)).sign()
            step = step / 2
        found, log_slope = self.invert(middle)
        newton = (noise - found) * log_slope.clamp(max=30).exp()
        return middle + newton.clamp(-2 * step.abs(), 2 * step.abs())

    def invert(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        noises, stretches = self._noises(residual)
        noise = normal_score(self._tail(noises, 1.0), self._tail(noises, -1.0))
        parts = zip(self._log_shares, self._widths, noises, stretches, strict=True)
        densities = [
            share - width.log() - stretch + normal_log_density(own)
            for share, width, own, stretch in parts
        ]
        return noise, normal_log_density(noise) - reduce(torch.logaddexp, densities)

    def _noises(self, residual: Tensor) -> tuple[Sequence[Tensor], Sequence[Tensor | float]]:
        """Return the noise that gives `residual` in each part, and the bends' log slope there."""
        parts = zip(self._places, self._widths, strict=True)
        found = [shapes.inverted(self._bends, (residual - at) / width) for at, width in parts]
        return [noise for noise, _ in found], [stretch for _, stretch in found]

    def _tail(self, noises: Sequence[Tensor], side: Tensor | float) -> Tensor:
        """Return the probability below the parts' `noises`, or with a `side` of −1 above them."""
        parts = zip(self._shares, noises, strict=True)
        return reduce(torch.add, (share * normal_cdf(side * own) for share, own in parts))


@dataclass(frozen=True, eq=False)
class Humps(Mechanism, saved_as="structural humps"):
    """A number with two to four humps, whose shares, places and widths may depend on the parents.

    Args:
        normal: Whether each hump is normal. If not, they share a shape where the data asks for one.
    """

    normal: bool = False
    fitted: Smooth | Steps = Smooth()  # noqa: RUF009
    shares: tuple[float, ...] = (0.5, 0.5)
    places: tuple[float, ...] = (-1.0, 1.0)
    widths: tuple[float, ...] = (0.3, 0.3)
    """With the shares and the places, those of the whole column, from which the fit starts."""

    @staticmethod
    def suits(column: Column, cells: np.ndarray) -> bool:
        """Whether the column has a clear valley, and no hump that is a single point."""
        return bool(_valleys(cells)) and not has_atom(suitable_links(column, cells)[0], cells)

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Humps]:
        if cells.min() == cells.max():
            raise ModelError(f"Humps need {quoted(column.name)} to vary.")
        points = (cells - cells.mean()) / cells.std()
        return [self._split(suitable_links(column, cells)[0], points, _valleys(points) or [0.0])]

    @classmethod
    def in_residuals(
        cls, fitted: Mechanism, predictors: Values, value: Tensor
    ) -> tuple[Humps, Values] | None:
        """Return the humps in a fitted number's residuals, if any, and each row's first slots.

        Parents that move all humps can hide them from the column's own histogram. If the number
        has humps already, they are returned only if the residuals show more or fewer.
        """
        if isinstance(fitted, Humps):
            return fitted._recounted(predictors, value)
        if not isinstance(fitted, Numeric) or (points := fitted.points(value)) is None:
            return None
        location, log_scale = predictors["location"][..., 0], scale_of(predictors)[..., 0].log()
        stretch = (log_scale - log_scale.mean()).expand_as(points)
        residuals = ((points - location) / stretch.exp()).numpy()
        if fitted.atom or not (valleys := _valleys(residuals)):
            return None
        humps = cls()._split(fitted.fitted, residuals, valleys)
        lowest = location + humps.places[0] * stretch.expm1()
        return humps, {"location": lowest} | dict.fromkeys(["scale", *humps._later("gap")], stretch)

    def slots(self) -> Sequence[Slot]:
        scales = [*self._later("gap"), "scale", *self._later("scale")]
        return [
            Slot("location", "flexible"),
            *(Slot(name, "flexible", widest=10.0) for name in self._later("share")),
            *(Slot(name, "scale", widest=1.0) for name in scales),
            *(slot for slot in Numeric().slots() if slot.reshapes and not self.normal),
        ]

    def distribution(self, predictors: Values, parents: Values) -> Shaped:
        def factor(name: str) -> Tensor:
            return predictors.get(name, ZERO)[..., 0].clamp(-5, 5).exp()

        scale = self.widths[0] * scale_of(predictors)[..., 0]
        places, widths = [ZERO[0]], [ZERO[0] + 1]
        for gap, slot in zip(np.diff(self.places).tolist(), self._later("gap"), strict=True):
            places.append(places[-1] + gap * factor(slot) / scale)
        for width, slot in zip(self.widths[1:], self._later("scale"), strict=True):
            widths.append(width / self.widths[0] * factor(slot))
        log_shares = self._log_shares(predictors).unbind()
        mixture = Mixture(log_shares, places, widths, bends_of(predictors))
        location = self.places[0] + predictors.get("location", ZERO)[..., 0]
        return Shaped(self.fitted, location, scale, [mixture], FENCE)

    def idle(self, predictors: Values, value: Tensor) -> bool:
        # Where the parents all but settle the hump, it only stands in for a sharp location.
        return bool(self._log_shares(predictors).amax(0).exp().mean() > 1 - LEAST_SHARE)

    @property
    def degrees_of_freedom(self) -> float:
        return self.fitted.degrees_of_freedom

    def describe(self) -> str:
        link = "" if self.fitted.name == "linear" else f", {self.fitted.name} link"
        return f"number with {COUNTS[len(self.places)]} humps{link}"

    def _recounted(self, predictors: Values, value: Tensor) -> tuple[Humps, Values] | None:
        location = predictors["location"][..., 0]
        residuals = (middle_points(self.fitted, value) - location).numpy()
        if len(valleys := _valleys(residuals)) + 1 in (1, len(self.places)):
            return None
        return self._split(self.fitted, residuals, valleys), {"location": location}

    def _later(self, slot: str) -> list[str]:
        """Return the names of a slot that each hump has but the first."""
        return [f"{slot} {hump}" for hump in range(2, len(self.places) + 1)]

    def _log_shares(self, predictors: Values) -> Tensor:
        changes = [ZERO, *(predictors.get(name, ZERO) for name in self._later("share"))]
        logs = [c[..., 0] + math.log(share) for c, share in zip(changes, self.shares, strict=True)]
        return torch.stack(torch.broadcast_tensors(*logs)).log_softmax(0)

    def _split(self, link: Smooth | Steps, points: np.ndarray, valleys: list[float]) -> Humps:
        hump = np.digitize(points, valleys)
        parts = [points[hump == at] for at in range(len(valleys) + 1)]
        return replace(
            self,
            fitted=link,
            shares=tuple(len(part) / len(points) for part in parts),
            places=tuple(float(part.mean()) for part in parts),
            widths=tuple(max(float(part.std()), LEAST_WIDTH) for part in parts),
        )


def _valleys(cells: np.ndarray) -> list[float]:
    """Return the deepest valleys of the smoothed histogram that leave enough rows in each hump."""
    values, ends = np.unique(cells), np.quantile(cells, [0.005, 0.995])
    if len(values) <= LONGEST_SCALE or ends[0] == ends[1]:
        return []
    counts, edges = np.histogram(cells, BINS, tuple(ends))
    # Smoothed enough to hide both chance and the gaps between rounded values.
    spacing = np.median(np.diff(values)) / (edges[1] - edges[0])
    heights = gaussian_filter1d(counts.astype(float), max(spacing, 10 * len(cells) ** -0.2))
    fewest = max(FEWEST_ROWS, LEAST_SHARE * len(cells))
    cuts: list[int] = []
    while len(cuts) + 1 < max(COUNTS):
        humps = zip(np.split(heights, cuts), np.split(counts, cuts), strict=True)
        depths = np.concatenate([_depths(*hump, fewest) for hump in humps])
        if depths.min() >= SHALLOWEST:
            break
        cuts = sorted([*cuts, int(depths.argmin())])
    return [float(edges[cut : cut + 2].mean()) for cut in cuts]


def _depths(heights: np.ndarray, counts: np.ndarray, fewest: float) -> np.ndarray:
    """Return each bin's share of the lower peak beside it, or 1 if a side has too few rows."""
    peaks = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    rows = np.minimum(counts.cumsum(), counts[::-1].cumsum()[::-1]) - counts
    return np.where(rows < fewest, 1, (heights + 1) / (peaks + 1))
