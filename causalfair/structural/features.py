"""Features: the fixed functions of the parents, of which each slot is a weighted sum.

Each returns a tensor of shape (..., size), scaled so that equal priors on its coefficients favour
smooth functions. Beyond the training range a curve levels off, so predictions go on as lines.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from causalfair.scm.program import Values
from causalfair.structural.records import TensorRecord

RARE = 0.05
"""The share of rows below which one of two labels is rare."""
PLACE_PRICE = 3.0
"""The log evidence that it costs to pick a place: about twenty differ enough to count."""


@dataclass(frozen=True, eq=False)
class FeatureMap(TensorRecord, saved_as="structural features"):
    """The constant 1, and the base of all other features."""

    def __call__(self, values: Values) -> Tensor:
        return torch.ones(1, dtype=torch.float64)

    @property
    def size(self) -> int:
        return 1

    @property
    def parents(self) -> tuple[str, ...]:
        return ()

    @property
    def factors(self) -> tuple[FeatureMap, ...]:
        return (self,)

    @property
    def degrees_of_freedom(self) -> float:
        """How many parameters were fitted to make the features."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Levels(FeatureMap, saved_as="structural levels"):
    """An indicator for each label, or one contrast: of two labels, or of one with the rest."""

    parent: str
    count: int
    share: float = 0.5
    """The second of two labels' share of the rows. So the contrast mostly moves the rarer label."""
    axes: Tensor | None = None
    """A row for each label, in place of its indicator. Labels that are alike lie close."""
    label: int = 1
    """The label that a contrast takes as its second. All the others are its first."""

    def sides(self, values: Values) -> Tensor:
        """Return 1 in the rows of a contrast's second label, and 0 in the others."""
        return (values[self.parent] == self.label).double()

    def __call__(self, values: Values) -> Tensor:
        if self.count == 2:
            return self.sides(values)[..., None] - self.share
        codes = values[self.parent][..., None]
        indicators = (codes == torch.arange(self.count)).double()
        return indicators if self.axes is None else indicators @ self.axes

    @property
    def size(self) -> int:
        return self.count if self.count != 2 and self.axes is None else self.count - 1

    @property
    def rare(self) -> bool:
        return self.count == 2 and not RARE < self.share < 1 - RARE

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent,)


@dataclass(frozen=True, eq=False)
class Line(FeatureMap, saved_as="structural line"):
    """A number clipped to [low, high], or the log of its height above `origin`, standardised."""

    parent: str
    centre: float = 0.0
    spread: float = 1.0
    log: bool = False
    low: float = -math.inf
    high: float = math.inf
    origin: float = 0.0

    @classmethod
    def over(cls, parent: str, cells: np.ndarray, origin: float | None = None) -> Line:
        """Return the standardised number, or with an `origin` its log."""
        if origin is None:
            return cls(parent, float(cells.mean()), float(cells.std()) or 1.0)
        logs, low = np.log(cells - origin), origin + (float(cells.min()) - origin) / 10
        return cls(parent, float(logs.mean()), float(logs.std()) or 1.0, True, low, origin=origin)

    def within(self, cells: np.ndarray) -> Line:
        """Return the line that levels off where `cells` end."""
        return replace(self, low=float(cells.min()), high=float(cells.max()))

    def __call__(self, values: Values) -> Tensor:
        number = values[self.parent].clamp(self.low, self.high)
        number = (number - self.origin).log() if self.log else number
        return (number - self.centre)[..., None] / self.spread

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent,)


@dataclass(frozen=True, eq=False)
class Powers(FeatureMap, saved_as="structural powers"):
    """x², x³ and so on up to `degree`. All factors but one level off beyond the training range."""

    line: Line
    level: Line
    degree: int

    def __call__(self, values: Values) -> Tensor:
        factors = self.level(values).expand(*values[self.line.parent].shape, self.size)
        return self.line(values) * factors.cumprod(-1)

    @property
    def size(self) -> int:
        return self.degree - 1

    @property
    def parents(self) -> tuple[str, ...]:
        return self.line.parents


@dataclass(frozen=True)
class Curve(FeatureMap, saved_as="structural curve"):
    """Damped cosines: a Gaussian process of low rank (Solin and Särkkä, 2020).

    They run over asinh of the number, which spends the detail where the rows are.
    """

    line: Line
    start: float
    end: float
    waves: int = 1

    @classmethod
    def over(cls, line: Line, cells: np.ndarray) -> Curve:
        scaled = np.log(cells - line.origin) if line.log else cells
        low, middle, high = np.quantile(scaled, [0.1, 0.5, 0.9])
        line = replace(line, centre=float(middle), spread=float(high - low) / 1.5 or line.spread)
        ends = torch.tensor([cells.min(), cells.max()])
        start, end = line({line.parent: ends})[:, 0].asinh().tolist()
        margin = 0.15 * (end - start) or 1.0
        return cls(line, start - margin, end + margin)

    def __call__(self, values: Values) -> Tensor:
        position = (self.line(values)[..., 0].asinh() - self.start) / (self.end - self.start)
        # Wave by wave in memory, which is several times faster.
        order = torch.arange(1, self.waves + 1, dtype=torch.float64).view(-1, *[1] * position.dim())
        waves = (position.clamp(0, 1) * (math.pi * order)).cos_()
        return waves.mul_((1 + order**2 / 4) ** -1.5).movedim(0, -1)

    @property
    def size(self) -> int:
        return self.waves

    @property
    def parents(self) -> tuple[str, ...]:
        return self.line.parents


@dataclass(frozen=True)
class Jumps(FeatureMap, saved_as="structural jumps"):
    """A rise of 1 through `level` at each of some `places`, spread over `blurs` to either side."""

    parent: str
    places: tuple[float, ...]
    blurs: tuple[float, ...]
    level: float = 0.0

    def __call__(self, values: Values) -> Tensor:
        places, blurs = torch.tensor([self.places, self.blurs], dtype=torch.float64)
        return ((values[self.parent][..., None] - places) / blurs).clamp(-1, 1) / 2 + self.level

    @property
    def size(self) -> int:
        return len(self.places)

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent,)

    @property
    def degrees_of_freedom(self) -> float:
        return PLACE_PRICE * self.size


@dataclass(frozen=True)
class Hinge(FeatureMap, saved_as="structural hinge"):
    """A line's distance from `place`, which gives it another slope on each side."""

    line: Line
    place: float

    def __call__(self, values: Values) -> Tensor:
        return (self.line(values) - self.place).abs()

    @property
    def parents(self) -> tuple[str, ...]:
        return self.line.parents

    @property
    def degrees_of_freedom(self) -> float:
        return PLACE_PRICE


@dataclass(frozen=True)
class Several(FeatureMap, saved_as="structural several"):
    """Some sets of features as one, so that their weights share a prior."""

    parts: tuple[FeatureMap, ...]

    def __call__(self, values: Values) -> Tensor:
        return side_by_side(self.parts, values)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.parents))


@dataclass(frozen=True, eq=False)
class Index(FeatureMap, saved_as="structural index"):
    """Some features times weights that were fitted already, less the mean of that sum.

    Only what lies below `low` or above `high` counts.
    """

    features: Several
    weights: Tensor
    centre: float
    low: float = 0.0
    high: float = 0.0

    def __call__(self, values: Values) -> Tensor:
        index = self.features(values) @ self.weights - self.centre
        return index - index.clamp(self.low, self.high)

    @property
    def parents(self) -> tuple[str, ...]:
        return self.features.parents


@dataclass(frozen=True)
class Product(FeatureMap, saved_as="structural product"):
    """Each of one set of features times each of another."""

    first: FeatureMap
    second: FeatureMap

    def __call__(self, values: Values) -> Tensor:
        return each_times_each(self.first(values), self.second(values))

    @property
    def size(self) -> int:
        return self.first.size * self.second.size

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.first.parents + self.second.parents))

    @property
    def factors(self) -> tuple[FeatureMap, ...]:
        return self.first, self.second

    @property
    def degrees_of_freedom(self) -> float:
        return self.first.degrees_of_freedom + self.second.degrees_of_freedom


@dataclass(frozen=True)
class Among(FeatureMap, saved_as="structural among"):
    """Some features in the rows that have one label, or are `outside` it, and zero elsewhere."""

    parent: str
    code: int
    features: FeatureMap
    outside: bool = False

    def __call__(self, values: Values) -> Tensor:
        counted = (values[self.parent] == self.code) ^ self.outside
        return counted[..., None] * self.features(values)

    @property
    def size(self) -> int:
        return self.features.size

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.parent, *self.features.parents)))

    @property
    def degrees_of_freedom(self) -> float:
        return self.features.degrees_of_freedom


CONSTANT = FeatureMap()


def each_times_each(first: Tensor, second: Tensor) -> Tensor:
    if 1 in (first.shape[-1], second.shape[-1]):
        return first * second
    return (first[..., None] * second[..., None, :]).flatten(-2)


def side_by_side(parts: tuple[FeatureMap, ...], values: Values) -> Tensor:
    """Return several sets of features as one."""
    tensors = [part(values) for part in parts]
    rows = np.broadcast_shapes(*(tensor.shape[:-1] for tensor in tensors))
    return torch.cat([tensor.expand(*rows, -1) for tensor in tensors], -1)
