"""A link joins a column's values to the real line, on which its mechanism adds noise.

It is what keeps a counterfactual among the values that the column can take. A value that many
points of the line share, such as a count or a capped score, has a cell there instead of a point.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from pyro.distributions import constraints
from scipy.special import ndtr, ndtri
from torch import Tensor
from torch.nn.functional import pad, softplus

from causalfair.scm.distributions import OneOf
from causalfair.structural.records import TensorRecord
from causalfair.tables.columns import Column

BEYOND = 1e6
"""The end of the line, which is in standard deviations."""
LONGEST_SCALE = 11
"""Up to this many tied values are a scale, such as 0 to 10, and not a count that may go on."""
WIDE_RATIO = 1.5
"""A log is nearly straight unless the greatest value is this many times the least."""
ATOM = 0.05
"""The share of rows from which one value of a continuous column is no accident of rounding."""
STRAYS = 0.05
"""A common value is still a top code if the rows above it are fewer than this share of its own."""
LOG_REACH = 1.5
"""Effects multiply up to this many times the greatest value, and then add, lest they explode."""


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
    snaps: tuple[tuple[float, float, float], ...] = ()
    """Each (low, pile, high), where the values between low and high all become the pile."""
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


def suitable_links(column: Column, cells: np.ndarray) -> list[Smooth] | list[Steps]:
    """Return the links that could have made `cells`, the linear one first."""
    values, counts = np.unique(cells, return_counts=True)
    floor, ceiling = _limits(column, values)
    # One common value, such as 0 or a cap, does not make the others tied.
    others = np.delete(counts, counts.argmax())
    if column.support is not None and others[others > 1].sum() > others.sum() / 2:
        return _steps(_continued(values, floor, ceiling), values, counts, cells)
    if (cap := top_code(values, counts)) is not None:
        ceiling = cap
    links = [Smooth(), *_bends(column, values)]
    if len(links) == 1 and len(values) > 500 and counts.max() < 3 and _heavy_tailed(cells):
        reach = -ndtri(3 / len(cells))
        scores = np.linspace(-reach, reach, Ranks.degrees_of_freedom)
        quantiles = np.quantile(values, ndtr(scores))
        links.append(Ranks(quantiles=torch.tensor(quantiles), scores=torch.tensor(scores)))
    censored = bool(values[0] == floor or values[-1] >= ceiling)
    limited = partial(replace, floor=floor, ceiling=ceiling, censored=censored, whole=column.whole)
    bent = [link.bend(torch.from_numpy(cells)) for link in links]
    return [
        limited(link, centre=points.mean().item(), spread=points.std().item() or 1.0)
        for link, points in zip(links, bent, strict=True)
    ]


def top_code(values: np.ndarray, counts: np.ndarray) -> float | None:
    """Return the value at which a column is capped, if only a few strays lie past it."""
    top = counts[1:].argmax() + 1 if len(counts) > 1 else 0  # zeros may be commoner still
    common = counts[top] > max(ATOM * counts.sum(), 10)
    last = top > len(values) / 2 and counts[top + 1 :].sum() < STRAYS * counts[top]
    return float(values[top]) if common and last else None


def has_atom(link: Smooth | Steps, cells: np.ndarray) -> bool:
    """Whether many rows share a value that is a mere point of the link, as a top code may be.

    A density can grow without end there, so a free shape would fit that value and nothing else.
    """
    values, counts = np.unique(cells, return_counts=True)
    low, high = link.cell(torch.from_numpy(values[counts > max(ATOM * len(cells), 10)]))
    return bool((low == high).any())


def _limits(column: Column, values: np.ndarray) -> tuple[float, float]:
    """Return the column's bounds. A bound of zero that no value reaches is not reached either."""
    floor, ceiling = column.floor, column.ceiling
    if floor == 0 < values[0]:
        floor = 1.0 if column.whole else float(values[0]) / 1000
    if ceiling == 0 > values[-1]:
        ceiling = -1.0 if column.whole else float(values[-1]) / 1000
    return floor, ceiling


def _bends(column: Column, values: np.ndarray) -> list[Smooth]:
    """Return the logs and the logit that end at zero, at a bound, or where values end abruptly."""
    low, high = float(values[0]), float(values[-1])
    zeros = sorted({0.0, column.floor})
    floors = [zero for zero in zeros if 0 < WIDE_RATIO * (low - zero) < high - zero]
    below, above = margin(values), margin(-values[::-1])
    # An edge that lies close to a bound is that bound.
    edges = [low - below / 2] if column.floor < low - below else []
    top = high + above / 2 if high + above < column.ceiling else column.ceiling
    bottoms = floors + edges
    logs: list[Smooth] = [
        Log(bottom=end, nearest=(low - end) / 2, reach=LOG_REACH * (high - end)) for end in floors
    ]
    if bottoms and high < top < math.inf:
        return [Logit(bottom=bottoms[-1], top=top), *logs]
    # An edge is no true zero, so nothing says that effects go on multiplying beyond the data.
    return [*logs, *(Log(bottom=end, nearest=(low - end) / 2, reach=high - end) for end in edges)]


def _heavy_tailed(cells: np.ndarray) -> bool:
    """Whether the kurtosis is well above a normal's 3."""
    squares = ((cells - cells.mean()) / cells.std()) ** 2
    return bool(squares @ squares > 6 * len(cells))


def _continued(values: np.ndarray, floor: float, ceiling: float) -> np.ndarray:
    """Continue evenly spaced values on both sides, since the last one seen is no bound."""
    step = np.median(np.diff(values))
    if len(values) <= LONGEST_SCALE or np.isclose(np.diff(values), step, 0.01, 0).mean() < 0.5:
        return values
    beyond = step * np.arange(1, len(values) + 1)
    continued = np.concatenate([values[0] - beyond[::-1], values, values[-1] + beyond])
    return continued[(floor <= continued) & (continued <= ceiling)]


def _steps(
    support: np.ndarray, values: np.ndarray, counts: np.ndarray, cells: np.ndarray
) -> list[Steps]:
    middles = (support[1:] + support[:-1]) / 2
    cuts = {"linear": (middles - cells.mean()) / cells.std()}
    if support[0] >= 0 and values[-1] > WIDE_RATIO * values[0]:
        shift = 0 if support[0] > 0 else middles[0]
        logs = np.log(cells + shift)
        cuts["log"] = (np.log(middles + shift) - logs.mean()) / logs.std()
    # Half a row's share lies past each end, where the cuts go on as the linear ones do.
    below = np.append(0, counts.cumsum())[np.searchsorted(values, middles)]
    past = middles - middles.clip(values[0], values[-1])
    cuts["rank"] = ndtri(below.clip(0.5, len(cells) - 0.5) / len(cells)) + past / cells.std()
    fitted = {"rank": len(values) - 1}
    return [
        Steps(name, torch.tensor(support), torch.tensor(at), fitted.get(name, 0))
        for name, at in cuts.items()
    ]


def margin(values: np.ndarray) -> float:
    """Return the span of the first 1% of sorted `values` if they start abruptly, else ∞."""
    if len(values) < 50:
        return math.inf
    few = max(5, len(values) // 100)
    outermost = values[few] - values[0]
    inner = values[min(10 * few, len(values) // 2)] - values[few]
    return math.inf if outermost > 0.6 * inner else float(outermost)
