"""Numbers that pile up on a few values, such as no bonus or a 40-hour week.

One model says whether a value is on a pile, and another what it is if not (Cragg, 1971).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pyro.distributions import constraints
from torch import Tensor
from torch.nn.functional import pad
from torch.special import ndtri

from causalfair.errors import ModelError, quoted
from causalfair.scm.distributions import Coupled, OneOf
from causalfair.scm.normal import normal_cdf, normal_score
from causalfair.scm.program import Values
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.structural.mechanisms.labels import Labelled
from causalfair.structural.mechanisms.numeric import Numeric
from causalfair.structural.mechanisms.suitability import LONGEST_SCALE, top_code
from causalfair.tables.columns import Column

MOST_PILES = 3
FEWEST_PILED, LEAST_PILED = 15, 0.04
"""The rows, and the share of all, that a pile needs for a model of its own."""
STANDING_OUT = 3
"""A pile has more than this many times the rows of the values beside it."""


class PilesOr(constraints.Constraint):
    """The support of an amount that may also lie on some piles."""

    def __init__(self, piles: Tensor, amounts: constraints.Constraint) -> None:
        self.piles, self.amounts, self.is_discrete = OneOf(piles), amounts, amounts.is_discrete

    def check(self, value: Tensor) -> Tensor:
        return self.piles.check(value) | self.amounts.check(value)


class Gated(Coupled):
    """One of some rising `piles` unless a gate opens, and then an amount. Ranks run through both.

    The `log_odds` are those of an amount against each pile.
    """

    def __init__(self, piles: Tensor, log_odds: Tensor, amount: Coupled) -> None:
        super().__init__(log_odds.shape[:-1], amount.batch_shape)
        log_shares = pad(-log_odds, (0, 1)).log_softmax(-1)
        self.piles, self.gate, self.amount = piles, Labelled(log_shares), amount
        self._shares, self._open = log_shares[..., :-1].exp(), log_shares[..., -1].exp()

    @property
    def support(self) -> constraints.Constraint:
        if isinstance(amounts := self.amount.support, OneOf):
            return OneOf(torch.cat([amounts.values, self.piles]).unique())
        return PilesOr(self.piles, amounts)

    def log_prob(self, value: Tensor) -> Tensor:
        part, opened = self._part(torch.as_tensor(value))
        return self.gate.log_prob(part) + self.amount.log_prob(value).where(opened, 0.0)

    def relaxed_log_prob(self, value: Tensor) -> Tensor:
        part, opened = self._part(value)
        amount = self.amount.relaxed_log_prob(value).where(opened, 0.0)
        return self.gate.relaxed_log_prob(part) + amount

    def cdf(self, value: Tensor) -> Tensor:
        return self._piled(self.piles <= value[..., None]) + self._open * self.amount.cdf(value)

    def quantile(self, noise: Tensor) -> Tensor:
        below, above = normal_cdf(noise), normal_cdf(-noise)
        amounts_below = [self._open * self.amount.cdf(pile) for pile in self.piles]
        ends = torch.stack(amounts_below, -1) + self._shares.cumsum(-1)
        passed, reached = below[..., None] > ends, below[..., None] >= ends - self._shares
        below, above = below - self._piled(passed), above - self._piled(~reached)
        amount = self.amount.quantile(normal_score(below / self._open, above / self._open))
        on = reached & ~passed
        return amount.where(~on.any(-1), self.piles[on.byte().argmax(-1)])

    def bounds(self, value: Tensor) -> tuple[Tensor, Tensor]:
        opened, at = self._part(value)[1], ndtri(self.amount.cdf(value))
        low, high = (edge.where(opened, at) for edge in self.amount.bounds(value))
        piles, value = self.piles, value[..., None]
        return self._score(low, piles < value), self._score(high, piles <= value)

    def extrapolate(self, value: Tensor, after: Self, predicted: Tensor) -> Tensor:
        amount = value.where(self._part(value)[1], torch.nan)
        mended = self.amount.extrapolate(amount, after.amount, predicted)
        return mended.where(self._part(predicted)[1], predicted)

    def _part(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return each value's position among the piles, with amounts last, and if it is one."""
        on = value[..., None] == self.piles.to(torch.result_type(value, 1.0))
        part = pad(on, (0, 1), value=True).byte().argmax(-1)
        return part.double(), part == len(self.piles)

    def _piled(self, which: Tensor) -> Tensor:
        return (self._shares * which).sum(-1)

    def _score(self, amount_noise: Tensor, lower_piles: Tensor) -> Tensor:
        below = self._open * normal_cdf(amount_noise) + self._piled(lower_piles)
        above = self._open * normal_cdf(-amount_noise) + self._piled(~lower_piles)
        return normal_score(below, above)


class TwoPart(Gated):
    """The same distribution with one pile, with a noise for the gate and one for the amount."""

    noise_size = 2

    def noise(self, uniforms: Tensor) -> Tensor:
        return ndtri(uniforms)

    def abduct(self, value: Tensor, uniforms: Tensor) -> Tensor:
        part, opened = self._part(value)
        gate = self.gate.residual(part, uniforms[..., 0])
        amount = self.amount.residual(value, uniforms[..., 1])
        amount = amount.where(opened, ndtri(uniforms[..., 1]))
        return torch.stack(torch.broadcast_tensors(gate, amount), -1)

    def predict(self, noise: Tensor) -> Tensor:
        opened = self.gate.quantile(noise[..., 0]) == 1
        return self.amount.quantile(noise[..., 1]).where(opened, self.piles[0])


@dataclass(frozen=True, eq=False)
class Hurdle(Mechanism, saved_as="structural hurdle"):
    """A number that is often exactly zero, with a model for "whether" and one for "how much".

    Args:
        amount: The mechanism of the values that are not zero.
        ranked: Whether a person keeps one quantile of the whole column, so that those who cross
            from zero get the least amounts. Otherwise they keep one for each of the two models.
        piles: The values that are common, in place of zero. Several of them need `ranked`.
    """

    amount: Numeric = Numeric()  # noqa: RUF009
    ranked: bool = False
    piles: tuple[float, ...] = (0.0,)

    @property
    def coupling(self) -> str:  # type: ignore[override]
        return "same quantile" if self.ranked else "threshold, then same quantile"

    @staticmethod
    def piles_in(cells: np.ndarray) -> tuple[float, ...]:
        """Return the values that stand out, if they leave enough amounts to learn from."""
        values, counts = np.unique(cells, return_counts=True)
        # A pile at an end is a cap or a floor, which a link allows for.
        beside = np.maximum(np.append(np.inf, counts[:-1]), np.append(counts[1:], np.inf))
        least = np.maximum(STANDING_OUT * beside, max(FEWEST_PILED, LEAST_PILED * len(cells)))
        inner = (values != 0) & (values != top_code(values, counts))
        spikes = np.flatnonzero((counts > least) & inner & (len(values) > LONGEST_SCALE))
        spikes = spikes[np.argsort(-counts[spikes])]
        amounts = np.delete(counts, [*spikes, *np.flatnonzero(values == 0)])
        # Nor need the zeros outdo a cap among the greatest amounts.
        usual = amounts[amounts.cumsum() < 0.99 * amounts.sum()].max(initial=0)
        zeros = counts[values == 0].sum() > max(STANDING_OUT * usual, len(cells) / 100)
        piles = [*[0.0] * int(zeros), *values[spikes].tolist()][:MOST_PILES]
        return tuple(sorted(piles)) if len(amounts) > 2 else ()

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Hurdle]:
        piles = tuple(sorted(set(map(float, self.piles))))
        if not piles or (len(piles) > 1 and not self.ranked):
            raise ModelError("A hurdle has one value in `piles`, or several if it is `ranked`.")
        amounts = cells[~np.isin(cells, piles)]
        if len(np.unique(amounts)) < 2:
            raise ModelError(
                f"A hurdle needs {quoted(column.name)} to vary where it is not {self._piles}."
            )
        versions = self.amount.versions(column, amounts)
        return [replace(self, amount=amount, piles=piles) for amount in versions]

    def slots(self) -> Sequence[Slot]:
        gates = [Slot(name, "flexible", widest=10.0) for name in self._gates]
        return [*gates, *self.amount.slots()]

    def distribution(self, predictors: Values, parents: Values) -> Gated:
        log_odds = torch.cat(torch.broadcast_tensors(*map(predictors.get, self._gates)), -1)
        piles = torch.tensor(self.piles, dtype=torch.float64)
        coupled = Gated if self.ranked else TwoPart
        return coupled(piles, log_odds, self.amount.distribution(predictors, parents))

    @property
    def degrees_of_freedom(self) -> float:
        return self.amount.degrees_of_freedom

    def describe(self) -> str:
        return f"{self._piles} or {self.amount.describe()}"

    @property
    def _gates(self) -> list[str]:
        return ["gate", *(f"gate {at}" for at in range(2, len(self.piles) + 1))]

    @property
    def _piles(self) -> str:
        return ", ".join(f"{pile:g}" if pile else "zero" for pile in self.piles)
