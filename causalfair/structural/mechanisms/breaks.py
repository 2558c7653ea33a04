"""Find the ranges in which a crowded column has no values, and put them into its link.

Hours near a standard week may all be recorded as that week: they *snap* to a pile. Pay past a
threshold may gain a bonus: it *skips* a range. Either range lies at the same values for everyone,
so it belongs to the link, and not to the noise, which moves with the parents.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from causalfair.structural.mechanisms.links import Smooth, Snaps, Steps
from causalfair.structural.mechanisms.suitability import margin
from causalfair.structural.records import TensorRecord

NEIGHBOURS = 15
"""The values on each side of a range that tell how crowded the column is there."""
SPACINGS = 25
"""An empty range is no accident if it is this many times the spacing on both its sides."""
MOST_SKIPS = 3
CLEAR_STEP = 3.0
"""In standard errors, the step in people's parents that tells two humps from a skip."""


@dataclass(frozen=True, eq=False)
class Breaks(TensorRecord, saved_as="structural breaks"):
    """A column's empty ranges: (low, pile, high) for a snap, and (low, high) for a skip."""

    snaps: Snaps = ()
    skips: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, cells: np.ndarray, piles: Sequence[float]) -> Breaks:
        """Return the empty ranges that hold one of the `piles`, or none and have abrupt edges."""
        values = np.setdiff1d(cells, piles)
        snaps, skips = [], []
        for before, low, high in _empty_ranges(values):
            below, above = values[: before + 1], values[before + 1 :]
            inside = [pile for pile in piles if below[-1] < pile < above[0]]
            if len(inside) == 1:
                snaps.append((min(low, inside[0]), inside[0], max(high, inside[0])))
            elif not inside and np.isfinite(margin(-below[::-1]) + margin(above)):
                skips.append((low, high))
        return cls(tuple(snaps), tuple(skips) if len(skips) <= MOST_SKIPS else ())

    @classmethod
    def around(cls, cells: np.ndarray, piles: Sequence[float]) -> Breaks:
        """Return a snap halfway to each inner pile's neighbours, if many values part the piles."""
        values = np.unique(cells)
        places = np.flatnonzero(np.isin(values[1:-1], piles)) + 1
        if np.diff([0, *places, len(values) - 1]).min() <= NEIGHBOURS:
            return cls()
        snaps = np.array([(values[at - 1 : at + 2] + values[at]) / 2 for at in places])
        return cls(tuple(map(tuple, snaps.tolist())))

    @property
    def piles(self) -> list[float]:
        return [pile for _, pile, _ in self.snaps]

    @property
    def degrees_of_freedom(self) -> int:
        return 2 * (len(self.snaps) + len(self.skips))

    def put_into(self, link: Smooth | Steps, cells: np.ndarray) -> Smooth | Steps:
        """Return the link with these breaks. Among tied values, a rank link has them already."""
        if isinstance(link, Steps) or not (self.snaps or self.skips):
            return link
        bent = link.bend(torch.tensor(self.skips, dtype=torch.float64)).tolist()
        link = replace(link, snaps=self.snaps, skips=tuple(map(tuple, bent)), centre=0, spread=1)
        points = link.point(torch.from_numpy(cells))
        return replace(link, centre=points.mean().item(), spread=points.std().item())

    def describe(self) -> str:
        told = [f"snaps to {pile:g}" for pile in self.piles]
        told += [f"skips {low:g} to {high:g}" for low, high in self.skips]
        return " that " + " and ".join(told) if told else ""


def is_smooth_across(start: float, values: np.ndarray, locations: np.ndarray) -> bool:
    """Whether rows' locations, as a cubic in their values' ranks, show no step at `start`."""
    ranks = 2 * values.argsort().argsort() / len(values) - 1
    basis = np.linalg.qr(np.column_stack([np.vander(ranks, 4), values > start]))[0]
    parts = locations @ basis
    noise = (locations - basis @ parts).std()
    return bool(abs(parts[-1]) <= CLEAR_STEP * noise + 1e-9)


def _empty_ranges(values: np.ndarray) -> list[tuple[int, float, float]]:
    """Return each empty range among sorted `values`: the position before it, and its two edges."""
    before = np.arange(NEIGHBOURS, len(values) - NEIGHBOURS - 1)
    last, first = values[before], values[before + 1]
    below = (last - values[before - NEIGHBOURS]) / NEIGHBOURS
    above = (values[before + 1 + NEIGHBOURS] - first) / NEIGHBOURS
    empty = first - last > SPACINGS * np.maximum(below, above)
    # An edge lies past the last value seen: by half a step if values are rounded to that step.
    lows, highs = last + below / 2, first - above / 2
    return list(zip(*(each[empty].tolist() for each in (before, lows, highs)), strict=True))
