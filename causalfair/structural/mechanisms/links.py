"""A link joins a column's values to the real line, on which its mechanism adds noise.

It is what keeps a counterfactual among the values that the column can take. A value that many
points of the line share, such as a count or a capped score, has a cell there instead of a point.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import ClassVar, TypeAlias

import torch
from pyro.distributions import constraints
from torch import Tensor
from torch.nn.functional import pad, softplus

from causalfair.scm.distributions import OneOf
from causalfair.structural.records import TensorRecord

BEYOND = 1e6
"""The end of the line, which is in standard deviations."""
Snaps: TypeAlias = tuple[tuple[float, float, float], ...]
"""Each (low, pile, high), where the values between low and high all become the pile."""


@dataclass(frozen=True, eq=False)
class Smooth(TensorRecord, saved_as="structural smooth"):
    """(g(y) − centre) / spread, where g is the identity, or the bend that a subclass gives.

    Values are clipped to [floor, ceiling]. If `censored`, one at a limit stands for all beyond it.
    """

    name: ClassVar[str] = "linear"
    degrees_of_freedom: ClassVar[int] = 0
    """How many parameters the bend takes from the column."""
    centre: float = 0.0
    spread: float = 1.0
    floor: float = -math.inf
    ceiling: float = math.inf
    censored: bool = False
    whole: bool = False
    snaps: Snaps = ()
    skips: tuple[tuple[float, float], ...] = ()
    """The rising ranges of g(y) that hold no values, and so take up none of the line."""

    def point(self, value: Tensor) -> Tensor:
        """Return a value's point on the line, as if nothing were clipped, rounded or snapped."""
        closed = bent = self.bend(value)
        for low, high in self.skips:
            closed = closed - (bent.clamp(low, high) - low)
        return (closed - self.centre) / self.spread

    def cell(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the least and the greatest point that stand for an observed value."""
        first = last = self.point(value)
        for low, pile, high in self.snaps:
            ends = self.point(value.new_tensor([low, high]))
            first, last = first.where(value != pile, ends[0]), last.where(value != pile, ends[1])
        if not self.censored:
            return first, last
        return first.where(value > self.floor, -BEYOND), last.where(value < self.ceiling, BEYOND)

    def exact_cell(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the cell with the rounding and clipping that are too slight to matter in a fit."""
        if self.whole:
            return self.cut(value - 1), self.cut(value)
        return replace(self, censored=self.limits != (-math.inf, math.inf)).cell(value)

    def cut(self, value: Tensor) -> Tensor:
        """Return the greatest point that gives `value` or less."""
        low, high = self.ends
        edge = value.floor() + 0.5 if self.whole else value
        for start, pile, end in self.snaps:
            edge = edge.where(value >= pile, edge.clamp(max=start))
            edge = edge.where(value < pile, edge.clamp(min=end))
        point = self.point(edge)
        point = point.where((value >= self.floor) & (edge > low), -BEYOND)
        return point.where((value < self.ceiling) & (edge < high), BEYOND)

    def value(self, point: Tensor) -> Tensor:
        bent = self.centre + self.spread * point
        for low, high in self.skips:
            bent = bent.where(bent <= low, bent + (high - low))
        value = self._straighten(bent)
        for low, pile, high in self.snaps:
            value = value.where(~((low < value) & (value < high)), pile)
        return (value.round() if self.whole else value).clamp(self.floor, self.ceiling)

    def log_slope(self, value: Tensor) -> Tensor | float:
        return self._log_slope(value) - math.log(self.spread)

    @property
    def limits(self) -> tuple[float, float]:
        return self.floor, self.ceiling

    @property
    def ends(self) -> tuple[float, float]:
        """The values that the bend approaches and never reaches."""
        return -math.inf, math.inf

    @property
    def domain(self) -> constraints.Constraint:
        """The values that the link can give."""
        low, high = self.ends
        low, high = max(self.floor, _past(low, high)), min(self.ceiling, _past(high, low))
        if self.whole:
            return constraints.integer_interval(low, high)
        if high == math.inf:
            return constraints.real if low == -math.inf else constraints.greater_than_eq(low)
        if low == -math.inf:
            return constraints.less_than(_past(high, math.inf))
        return constraints.interval(low, high)

    def foreign(self, value: Tensor) -> Tensor:
        """Return where no point of the line gives `value`, or anything close to it."""
        low, high = self.ends
        return (value < self.floor) | (value > self.ceiling) | (value <= low) | (value >= high)

    def unlimited(self) -> Smooth:
        """Return the link without the limits that were read off the column."""
        return replace(self, floor=-math.inf, ceiling=math.inf, censored=False)

    def bend(self, value: Tensor) -> Tensor:
        """Return g(value)."""
        return value

    def _straighten(self, bent: Tensor) -> Tensor:
        return bent

    def _log_slope(self, value: Tensor) -> Tensor | float:
        return 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Log(Smooth, saved_as="structural log"):
    """g(y) = log(y − bottom). A value at or past the bottom counts as `nearest` above it."""

    name = "log"
    degrees_of_freedom = 2
    bottom: float
    nearest: float
    reach: float = math.inf
    """How far above the bottom the log gives way to its tangent."""

    @property
    def ends(self) -> tuple[float, float]:
        return self.bottom, math.inf

    def bend(self, value: Tensor) -> Tensor:
        above = (value - self.bottom).where(value > self.bottom, self.nearest)
        if self.reach == math.inf:
            return above.log()
        return above.clamp(max=self.reach).log() + (above / self.reach - 1).clamp(min=0)

    def _straighten(self, bent: Tensor) -> Tensor:
        curved = bent.clamp(-300, min(300, math.log(self.reach)))
        return self.bottom + curved.exp() * (1 + (bent - curved).clamp(min=0))

    def _log_slope(self, value: Tensor) -> Tensor:
        return -self.bend(value).clamp(max=math.log(self.reach))


@dataclass(frozen=True, eq=False, kw_only=True)
class Logit(Smooth, saved_as="structural logit"):
    """g(y) = log(y − bottom) − log(top − y). A value at or past an end counts as just inside."""

    name = "logit"
    degrees_of_freedom = 4
    bottom: float
    top: float

    @property
    def ends(self) -> tuple[float, float]:
        return self.bottom, self.top

    def bend(self, value: Tensor) -> Tensor:
        share = (value - self.bottom) / (self.top - self.bottom)
        return share.where(share > 0, 1e-4).where(share < 1, 1 - 1e-4).logit()

    def _straighten(self, bent: Tensor) -> Tensor:
        return self.bottom + (self.top - self.bottom) * bent.clamp(-30, 30).sigmoid()

    def _log_slope(self, value: Tensor) -> Tensor:
        bent = self.bend(value)
        return softplus(bent) + softplus(-bent) - math.log(self.top - self.bottom)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranks(Smooth, saved_as="structural ranks"):
    """g(y) = Φ⁻¹(F(y)), as straight pieces between some of the column's quantiles."""

    name = "rank"
    degrees_of_freedom = 25
    quantiles: Tensor
    scores: Tensor

    def bend(self, value: Tensor) -> Tensor:
        return _along(self.quantiles, self.scores, value)[0]

    def _straighten(self, bent: Tensor) -> Tensor:
        return _along(self.scores, self.quantiles, bent)[0]

    def _log_slope(self, value: Tensor) -> Tensor:
        return _along(self.quantiles, self.scores, value)[1].log()


def _past(end: float, towards: float) -> float:
    """Return the next float, which turns an open end into a closed one and back."""
    return math.nextafter(end, towards) if math.isfinite(end) else end


def _along(across: Tensor, up: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
    """Return the height and the slope of a broken line, whose end pieces go on for ever."""
    piece = torch.bucketize(at.contiguous(), across[1:-1])
    slope = (up.diff() / across.diff()).take(piece)
    return up.take(piece) + slope * (at - across.take(piece)), slope


@dataclass(frozen=True, eq=False)
class Steps(TensorRecord, saved_as="structural steps"):
    """A cell for each possible value. Any other value belongs to the nearest of them."""

    name: str
    support: Tensor
    cuts: Tensor
    degrees_of_freedom: int = 0

    def cell(self, value: Tensor) -> tuple[Tensor, Tensor]:
        step = torch.bucketize(value.contiguous(), self._middles)
        return self._edges.take(step), self._edges.take(step + 1)

    exact_cell = cell

    def cut(self, value: Tensor) -> Tensor:
        return self._edges.take(torch.bucketize(value.contiguous(), self.support, right=True))

    @property
    def domain(self) -> OneOf:
        return OneOf(self.support)

    def value(self, point: Tensor) -> Tensor:
        return self.support.take(torch.bucketize(point.contiguous(), self.cuts))

    def log_slope(self, value: Tensor) -> float:
        return 0.0

    @property
    def limits(self) -> tuple[float, float]:
        return self.support[0].item(), self.support[-1].item()

    def foreign(self, value: Tensor) -> Tensor:
        """Return where `value` is beyond the possible values, or deep in a gap between them."""
        low, high = self.limits
        nearest = self.support.take(torch.bucketize(value.contiguous(), self._middles))
        far = (value - nearest).abs() > self.support.diff().median()
        return far | (value < low) | (value > high)

    def unlimited(self) -> Smooth:
        """Return the broken line through the cuts, which goes on beyond them."""
        values, points = self._middles, self.cuts
        if len(points) == 1:
            values, points = self.support, points + points.new_tensor([-1, 1])
        return Ranks(quantiles=values, scores=points, whole=not self.support.frac().any())

    @property
    def _edges(self) -> Tensor:
        return pad(pad(self.cuts, (1, 0), value=-BEYOND), (0, 1), value=BEYOND)

    @property
    def _middles(self) -> Tensor:
        return (self.support[1:] + self.support[:-1]) / 2
