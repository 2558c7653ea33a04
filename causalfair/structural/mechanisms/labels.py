"""Labels. Data gives their probabilities, but not who would change to which: the coupling.

Ordered labels are thresholds on one hidden number, so a person keeps their quantile. Among
unordered ones a person takes the best, and keeps their own taste for each. With two labels these
are the same.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from causalfair.scm.distributions import Coupled, OneOf
from causalfair.scm.normal import FARTHEST, normal_cdf, normal_score
from causalfair.scm.program import Values
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.tables.columns import Column


class Labelled(Coupled):
    """A distribution over the positions 0, 1, ..., given their log probabilities."""

    def __init__(self, log_probs: Tensor) -> None:
        super().__init__(log_probs.shape[:-1])
        self.log_probs = log_probs

    @property
    def support(self) -> OneOf:
        return OneOf(torch.arange(self.log_probs.shape[-1], dtype=torch.float64))

    def log_prob(self, value: Tensor) -> Tensor:
        value = torch.as_tensor(value, dtype=torch.float64)
        inside = self.support.check(value)
        return self.relaxed_log_prob(value.where(inside, 0)).where(inside, -torch.inf)

    def relaxed_log_prob(self, value: Tensor) -> Tensor:
        return _pick(self.log_probs, value)

    def cdf(self, value: Tensor) -> Tensor:
        return (self.log_probs.exp() * (self.support.values <= value[..., None])).sum(-1)

    def quantile(self, noise: Tensor) -> Tensor:
        return (noise[..., None] > self._cuts()).sum(-1).double()

    def bounds(self, value: Tensor) -> tuple[Tensor, Tensor]:
        edges = pad(pad(self._cuts(), (1, 0), value=-FARTHEST), (0, 1), value=FARTHEST)
        return _pick(edges, value), _pick(edges, value + 1)

    def propose(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        # Every label gets guessed, since a rare one may be the only one to explain the row.
        shares = (self.log_probs.exp() + 1 / self.log_probs.shape[-1]) / 2
        value = (normal_cdf(noise)[..., None] > shares.cumsum(-1)[..., :-1]).sum(-1).double()
        return value, _pick(self.log_probs, value) - _pick(shares, value).log()

    def _cuts(self) -> Tensor:
        probs = self.log_probs.exp()
        below, above = probs.cumsum(-1)[..., :-1], probs.flip(-1).cumsum(-1).flip(-1)[..., 1:]
        return normal_score(below, above)


class GumbelMax(Labelled):
    """The label with the greatest log probability plus Gumbel noise (Oberst and Sontag, 2019).

    This is a race: label k arrives at time Eₖ / pₖ, with Eₖ exponential, and the first one wins.
    Given the winner's time, each loser still had an exponential time to go.
    """

    def __init__(self, log_probs: Tensor, ranks: Sequence[int] = ()) -> None:
        super().__init__(log_probs)
        self.noise_size = log_probs.shape[-1] + 1
        self._own = [rank + 1 for rank in ranks] or slice(1, None)

    def noise(self, uniforms: Tensor) -> Tensor:
        return -uniforms[..., self._own].log()

    def abduct(self, value: Tensor, uniforms: Tensor) -> Tensor:
        waits = -uniforms.log()
        lost = value[..., None] != torch.arange(self.log_probs.shape[-1])
        return self.log_probs.clamp(min=-600).exp() * waits[..., :1] + lost * waits[..., self._own]

    def predict(self, noise: Tensor) -> Tensor:
        return (self.log_probs.exp() / noise).argmax(-1).double()


@dataclass(frozen=True, eq=False)
class Nominal(Mechanism, saved_as="structural nominal"):
    """Labels without an order: a multinomial logit, coupled by Gumbel-max."""

    coupling: ClassVar[str] = "Gumbel-max"
    categorical: ClassVar[bool] = True
    size: int = 0
    ranks: tuple[int, ...] = ()
    """How common each label is. It picks the label's noise, so that their order does not."""

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Nominal]:
        counts = np.bincount(cells.astype(int), minlength=len(column.labels or ()))
        return [Nominal(len(counts), tuple(counts.argsort(stable=True).argsort().tolist()))]

    def slots(self) -> Sequence[Slot]:
        return [Slot("odds", "flexible", self.size, widest=10.0)]

    def distribution(self, predictors: Values, parents: Values) -> GumbelMax:
        return GumbelMax(predictors["odds"].log_softmax(-1), self.ranks)

    def information(self, predictors: Values) -> Values:
        probs = predictors["odds"].softmax(-1)
        return {"odds": probs * (1 - probs)}


@dataclass(frozen=True, eq=False)
class Ordered(Mechanism, saved_as="structural ordered"):
    """Two labels, or more in an order: P(y ≤ k) = σ(cutₖ − location), from McCullagh (1980)."""

    coupling: ClassVar[str] = "thresholds"
    categorical: ClassVar[bool] = True
    cuts: tuple[float, ...] = ()
    """The cuts of the whole column, from which the fit starts."""

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Mechanism]:
        counts = np.bincount(cells.astype(int), minlength=len(column.labels or ())) + 0.1
        below = counts.cumsum()[:-1]
        cuts = np.log(below / (counts.sum() - below))
        return [Ordered(tuple(cuts.tolist())) if len(cuts) else Nominal(1)]

    def slots(self) -> Sequence[Slot]:
        gaps = Slot("gaps", "constant", len(self.cuts) - 1, widest=3.0)
        scale = [Slot("scale", "scale", widest=1.0, relative=True)]
        return [Slot("location", "flexible", widest=30.0), *([gaps, *scale] if gaps.width else [])]

    def distribution(self, predictors: Values, parents: Values) -> Labelled:
        cuts = torch.tensor(self.cuts, dtype=torch.float64)
        gaps = cuts.diff() * predictors["gaps"].exp() if "gaps" in predictors else cuts.diff()
        margins = cuts[0] + pad(gaps.cumsum(-1), (1, 0)) - predictors["location"]
        if "scale" in predictors:
            scale = predictors["scale"].clamp(-3, 3).exp()
            margins, gaps = margins / scale, gaps / scale
        # σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which keeps its digits in both tails.
        tails = pad(logsigmoid(margins), (0, 1)) + pad(logsigmoid(-margins), (1, 0))
        return Labelled(tails + pad(torch.log(-torch.expm1(-gaps)), (1, 1)))

    def information(self, predictors: Values) -> Values | None:
        if len(self.cuts) > 1:
            return None
        margin = self.cuts[0] - predictors["location"]
        return {"location": margin.sigmoid() * (-margin).sigmoid()}

    def describe(self) -> str:
        return "binary" if len(self.cuts) == 1 else "ordered"


def _pick(table: Tensor, position: Tensor) -> Tensor:
    """Return each row's entry at `position`, along the last axis."""
    rows = table.shape[:-1]
    first = torch.arange(math.prod(rows)).reshape(rows) * table.shape[-1]
    return table.take(first + position.long())
