"""Numbers: link(y) = location(parents) + scale(parents) · Q(u; parents), with u standard normal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import torch
from pyro.distributions import constraints
from torch import Tensor
from torch.special import ndtri

from causalfair.errors import ModelError, listing, quoted
from causalfair.scm.distributions import Coupled
from causalfair.scm.normal import FARTHEST, normal_cdf, normal_log_density, normal_log_mass
from causalfair.scm.program import Values
from causalfair.structural.mechanisms import shapes
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.structural.mechanisms.breaks import Breaks, is_smooth_across
from causalfair.structural.mechanisms.links import BEYOND, Logit, Ranks, Smooth, Steps
from causalfair.structural.mechanisms.suitability import has_atom, suitable_links
from causalfair.tables.columns import Column

ZERO = torch.zeros(1, dtype=torch.float64)
LEAST_SCALE = 1e-6
"""The noise left to a column that its parents determine, in standard deviations."""
MOST_LOG_SCALE = 3.0
"""No rows support noise of more than twenty times their whole column's standard deviation."""
BENDS: dict[str, Callable[[Tensor], shapes.Bend]] = {"shape": shapes.Shape, "skew": shapes.Skew}
MIDDLE = torch.tensor(1.645, dtype=torch.float64)
TAIL_ROWS = 2
"""Where no more rows than this lie farther out, a free shape is little but a guess."""
FENCE = 2
"""An outlier lies beyond the middle 90% by this many of its widths: for a normal, 8.2 deviations.

Nearer values are common enough in heavy tails, and stretch with the rest.
"""
FENCE_ROWS = 500
"""With fewer rows the fence is nearer, since a far value more often marks a misjudged scale."""
SETTLED = 0.96
"""Parents settle a row's side of a break if they give it this probability, on average."""


class Shaped(Coupled):
    """The distribution of y, where link(y) = location + scale · (u after each of some bends).

    The scale has a sign. A change of scale or shape stretches no outlier past a `fence`. If the
    bends are `known` only up to some size of u, a change of shape stretches nothing beyond it.
    """

    def __init__(
        self,
        link: Smooth | Steps,
        location: Tensor,
        scale: Tensor,
        bends: Sequence[shapes.Bend] = (),
        fence: float | None = None,
        known: float | None = None,
    ) -> None:
        super().__init__(location.shape, scale.shape, *(bend.rows for bend in bends))
        self.link, self.location, self.scale = link, location, scale
        self._bends, self._fence, self._known = bends, fence, known

    def quantile(self, noise: Tensor) -> Tensor:
        return self.link.value(self._point(noise))

    def bounds(self, value: Tensor) -> tuple[Tensor, Tensor]:
        low, high = self.link.cell(value)
        noise = self._noise(low)[0]
        return noise, noise if low is high else self._noise(high)[0]

    @property
    def support(self) -> constraints.Constraint:
        return self.link.domain

    def log_prob(self, value: Tensor) -> Tensor:
        inside = self.support.check(torch.as_tensor(value))
        value = torch.as_tensor(value, dtype=torch.float64)
        return self._log_prob(value, *self.link.exact_cell(value)).where(inside, -torch.inf)

    def relaxed_log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob(value, *self.link.cell(value))

    def cdf(self, value: Tensor) -> Tensor:
        return normal_cdf(self._noise(self.link.cut(value.double()))[0] * self.scale.sign())

    def icdf(self, value: Tensor) -> Tensor:
        noise = ndtri(value.double()).clamp(-FARTHEST, FARTHEST)
        return self.quantile(noise * self.scale.sign())

    def extrapolate(self, value: Tensor, after: Self, predicted: Tensor) -> Tensor:
        """Move outliers no more than the fence, and a foreign value without the link's limits."""
        if self._fence is not None:
            first, last = self.link.cell(value)
            nearest = self.location.clamp(first, last)
            usual = self._within_known_shape(self._within_fences(nearest))
            outlying = (nearest != usual) & ~value.isnan()
            if outlying.any():
                point = ((first + last) / 2).where(last - first < BEYOND / 2, nearest)
                predicted = self.link.value(self._moved(point, after)).where(outlying, predicted)
        foreign = self.link.foreign(value)
        if not foreign.any():
            return predicted
        link = self.link.unlimited()
        point = link.cell(value)[0]
        if self._known is not None and isinstance(self.link, Smooth) and self.link.censored:
            # No rows show a free shape past a cap, so a value there only follows the location.
            moved = link.value(point + after.location - self.location)
        else:
            moved = link.value(self._moved(point, after))
        # Every change dies away towards the end of a log or a logit, so past it there is none.
        moved = value.where(link.foreign(value), moved)
        # The value has broken one limit, which is no reason to break a sign that it has kept.
        low, high = self.link.limits
        moved = moved.where((value < 0) | (low < 0), moved.clamp(min=0))
        moved = moved.where((value > 0) | (high > 0), moved.clamp(max=0))
        return moved.where(foreign, predicted)

    def _moved(self, point: Tensor, after: Self) -> Tensor:
        """Return the point of the same quantile, as far out as rows can show quantiles.

        What lies beyond the known shape is only rescaled, and what lies past a fence is kept.
        """
        inside = self._within_fences(point)
        known = self._within_known_shape(inside)
        rescaled = (inside - known) * after.scale / self.scale
        return after._point(self._noise(known)[0]) + rescaled + (point - inside)

    def _within_known_shape(self, point: Tensor) -> Tensor:
        if self._known is None:
            return point
        return point.clamp(self._point(ZERO - self._known), self._point(ZERO + self._known))

    def _within_fences(self, point: Tensor) -> Tensor:
        if self._fence is None:
            return point
        low, high = self._point(-MIDDLE), self._point(MIDDLE)
        return point.clamp(low - self._fence * (high - low), high + self._fence * (high - low))

    def _log_prob(self, value: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Return the mass of a cell of the line, or the density where the cell is a point."""
        noise, stretch = self._noise(low)
        stretch = self.scale.abs().log() + stretch - self.link.log_slope(value)
        density = normal_log_density(noise) - stretch
        if low is high:
            return density
        return density.where(low == high, normal_log_mass(noise, self._noise(high)[0]))

    def _point(self, noise: Tensor) -> Tensor:
        return self.location + self.scale * shapes.applied(self._bends, noise)

    def _noise(self, point: Tensor) -> tuple[Tensor, Tensor | float]:
        return shapes.inverted(self._bends, (point - self.location) / self.scale)


@dataclass(frozen=True, eq=False)
class Numeric(Mechanism, saved_as="structural numeric"):
    """A number whose location, scale and shape of noise may each depend on the parents.

    Args:
        link: "linear", "log", "logit" or "rank". By default the data chooses among those that
            suit the column.
    """

    link: str | None = None
    fitted: Smooth | Steps = Smooth()  # noqa: RUF009
    coarse: bool = False
    """Whether some value is so common that it says little about the noise."""
    atom: bool = False
    """Whether a common value has only a density, so that the noise can have no free shape."""
    fenced: bool = False
    """Whether outliers keep their distance in a counterfactual. Only old files lack this."""
    fence: float = FENCE
    known_tail: float | None = None
    """The greatest standard normal noise of which the rows can show a shape."""
    breaks: Breaks = Breaks()  # noqa: RUF009

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Numeric]:
        links = suitable_links(column, cells, self.breaks.snaps)
        if self.link not in (None, *(link.name for link in links)):
            raise ModelError(
                f"The link {quoted(self.link)} does not suit {quoted(column.name)}. Choose from "
                f"{listing(dict.fromkeys(link.name for link in links))}."
            )
        coarse = bool(np.unique(cells, return_counts=True)[1].max() > max(2, 0.15 * len(cells)))
        chosen = [link for link in links if self.link in (None, link.name)]
        if any(isinstance(link, Logit) and link.top == column.ceiling for link in chosen):
            # Far from the ceiling a logit is a log, and near it a log would run into it.
            chosen = [link for link in chosen if link.name != "log"]
        chosen = [self.breaks.put_into(link, cells) for link in chosen]
        tail = -NormalDist().inv_cdf(TAIL_ROWS / max(len(cells), 100))
        fence = FENCE * min(1, len(cells) / FENCE_ROWS)
        common = replace(self, coarse=coarse, fenced=True, fence=fence, known_tail=tail)
        return [replace(common, fitted=link, atom=has_atom(link, cells)) for link in chosen]

    def slots(self) -> Sequence[Slot]:
        return [
            Slot("location", "flexible"),
            Slot("scale", "scale", widest=3.0),
            Slot("skew", "skew", widest=1.0),
            *([] if self.atom else [Slot("shape", "shape", shapes.WIDTH, widest=3.0)]),
        ]

    def distribution(self, predictors: Values, parents: Values) -> Shaped:
        location = predictors.get("location", ZERO)[..., 0]
        scale = scale_of(predictors)[..., 0]
        known = self.known_tail if "shape" in predictors else None
        fence = self.fence if self.fenced else None
        return Shaped(self.fitted, location, scale, bends_of(predictors), fence, known)

    def information(self, predictors: Values) -> Values | None:
        if self.coarse or "shape" in predictors or "skew" in predictors:
            return None
        return {"location": scale_of(predictors) ** -2, "scale": ZERO + 2}

    def points(self, value: Tensor) -> Tensor | None:
        return None if self.coarse else middle_points(self.fitted, value)

    def shape_start(self, predictors: Values, value: Tensor) -> Values:
        if self.coarse:
            return {}
        noise = self.distribution(predictors, {}).residual(value, ZERO + 0.5)
        median, log_scale, shape = map(torch.tensor, shapes.through_quantiles(noise.numpy()))
        return {"location": median * scale_of(predictors), "scale": log_scale, "shape": shape}

    def idle(self, predictors: Values, value: Tensor) -> bool:
        # A range is not skipped if the parents settle who lies past it, or mark those people out.
        shaped = self.distribution(predictors, {})
        for start, _ in self.breaks.skips:
            below = shaped.cdf(value.new_tensor(start))
            if torch.maximum(below, 1 - below).mean() > SETTLED:
                return True
            if not is_smooth_across(start, value.numpy(), shaped.location.expand_as(value).numpy()):
                return True
        return False

    @property
    def degrees_of_freedom(self) -> float:
        return self.fitted.degrees_of_freedom + self.breaks.degrees_of_freedom

    @property
    def last_resort(self) -> bool:
        # It fits any marginal, even one of outliers, and would then move rows across the gaps.
        return self.link is None and isinstance(self.fitted, Ranks)

    def describe(self) -> str:
        if isinstance(self.fitted, Steps):
            kind = "tied number"
        else:
            kind = "capped number" if self.fitted.censored else "number"
            kind += self.breaks.describe()
        return kind if self.fitted.name == "linear" else f"{kind}, {self.fitted.name} link"


@dataclass(frozen=True, eq=False)
class Linear(Numeric, saved_as="structural linear"):
    """A number that is linear in its parents, plus normal noise of one size."""

    link: str | None = "linear"

    def slots(self) -> Sequence[Slot]:
        return [Slot("location", "linear"), Slot("scale", "constant", widest=3.0)]

    def describe(self) -> str:
        return f"linear {super().describe()}"


def middle_points(link: Smooth | Steps, value: Tensor) -> Tensor:
    """Return the middle of each value's cell, or its one end if the other is open."""
    low, high = link.cell(value)
    return (low.where(low > -BEYOND, high) + high.where(high < BEYOND, low)) / 2


def bends_of(predictors: Values) -> list[shapes.Bend]:
    return [bend(predictors[name]) for name, bend in BENDS.items() if name in predictors]


def scale_of(predictors: Values) -> Tensor:
    return predictors.get("scale", ZERO).clamp(max=MOST_LOG_SCALE).exp() + LEAST_SCALE
