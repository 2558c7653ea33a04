"""Average over the terms that the data neither demand nor rule out.

A search keeps a term or drops it, and a dropped term is then taken to be exactly zero. Most of a
fit's error lies in such terms. Here each is absent with some probability, and otherwise has a
prior of uncertain width: a spike and a slab (George and McCulloch, 1993). On a quadratic
likelihood that posterior has a closed form, one term at a time. As in expectation propagation
(Minka, 2001) it is replaced by normal priors: one that gives its centre, and one its variance.

Some tables have a spread that varies in every column, and others in none. So how common and how
large each family of terms is, is learned from all the equations together: a hierarchical prior.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from causalfair.structural.features import Curve, FeatureMap, Index, Levels, Line, Product
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.quadratic import whitener
from causalfair.structural.terms import SLOPE_SHARE, Term, flatten

TYPICAL = {"flexible": 0.25, "scale": 0.12, "skew": 0.12}
"""A usual weight of a term that is present. A location's is in standard deviations of the noise."""
PRESENT, PRESENT_JOINTLY = 0.4, 0.15
"""The prior probability of a term in one parent or of a group's own slope, and of any other."""
WIDTHS = np.logspace(-2.5, 1.5, 49)
"""The priors that are tried, as multiples of the usual weight."""
SLAB_SPREAD, SLAB_TAILS = 0.6, 6
"""Their logs follow Student's t, so that most lie within a factor of two, and some far beyond."""
ODDS, SIZES = np.mgrid[-3:3:7j, -1:1:7j].reshape(2, -1, 1)
"""The kinds of table: how far a family's log odds and log weights may be from the usual ones."""
BELIEF = -2 * ((ODDS / 3) ** 2 + SIZES**2).ravel()
"""The log prior of each kind: normal, out to two standard deviations."""
UNLIKELY, LIKELY = 0.45, 0.65
"""As its probability rises from one to the other, a term's centre goes from zero to its mean.

So the best guess is near the posterior's median, and plain data get a plain answer.
"""
CLOSE = 4.0
"""A rival that trails by less log evidence than this is kept in doubt."""
NEGLIGIBLE = 0.02
"""A term that adds less doubt than this share of one free weight is left out."""
MOST_WEIGHTS, FEWEST_WEIGHTS, MOST_CELLS = 400, 40, 2_000_000
"""The doubtful weights that are afforded: fewer with many rows, which leave less in doubt."""


class Doubts:
    """One node's chosen and doubtful terms, each with its spike and slab."""

    def __init__(self, likelihood: Likelihood, chosen: list[Term], doubtful: Iterable[Term]):
        self._likelihood, self._chosen = likelihood, chosen
        self._terms = terms = [*chosen, *_affordable(doubtful, chosen, likelihood.rows)]
        self._surface = _Surface(likelihood, terms)
        usual, count = self._surface.usual_weights(likelihood.rows), len(chosen)
        chances = [_chance(term.features) for term in terms]
        self._priors = np.append([term.prior for term in chosen], usual[count:] * WIDTHS[0])
        for index in range(count, len(terms)):
            lead, weight = self._surface.as_stand_in(index, count)
            if lead > -CLOSE:
                usual[index], chances[index] = max(weight, usual[index]), 0.5
            if lead > 0:
                self._priors[index] = weight
        self._widths = np.outer(np.maximum(usual, self._priors / 3), WIDTHS)
        self._tables = [*map(_prior_table, self._widths / usual[:, None], chances)]
        self._spreads, self._doubts = np.zeros((2, len(terms)))
        self._votes = np.zeros((len(terms), len(BELIEF)))
        """Each term's log evidence for each kind of table."""
        self._sweep({})

    @staticmethod
    def pooled(nodes: Iterable[Doubts]) -> dict[Hashable, np.ndarray]:
        """Return each family's log evidence for each kind of table, from all nodes."""
        votes: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(len(BELIEF)))
        for node in nodes:
            for term, vote in zip(node._terms, node._votes, strict=True):
                votes[_family(term)] += vote
        return {family: vote for family, vote in votes.items() if family}

    def averaged(self, pooled: Mapping[Hashable, np.ndarray]) -> tuple[list[Term], list[Term]]:
        """Return all terms, fitted, and the same terms with the priors that give their spread."""
        self._sweep(pooled)
        likelihood, surface, priors = self._likelihood, self._surface, self._priors
        # A term whose centre is zero needs no fitting, and stays only for the doubt that it adds.
        centred = (priors > self._widths[:, 0]) | [not term.optional for term in self._terms]
        moved = np.flatnonzero(centred).tolist()
        terms = [replace(self._terms[index], prior=priors[index]) for index in moved]
        start = likelihood.stepped(terms, surface.posterior(moved, priors)[0], self._chosen)
        if start is None:
            # The likelihood is far from quadratic, so the chosen terms stay as they are.
            count = len(self._chosen)
            centred[:count], priors[:count] = True, [term.prior for term in self._chosen]
            moved = np.flatnonzero(centred).tolist()
            start = [replace(self._terms[index], prior=priors[index]) for index in moved]
        likelihood.remember(start, surface.information(moved))
        terms = likelihood.maximise(start)
        still = np.flatnonzero(~centred & (self._doubts > NEGLIGIBLE)).tolist()
        for term in (self._terms[index] for index in still):
            terms.append(replace(term, weights=0 * term.weights, doubtful=True))
        likelihood.remember(terms, surface.information(moved + still))
        spreads = np.maximum(self._spreads, priors)[moved + still]
        return terms, [replace(t, prior=spread) for t, spread in zip(terms, spreads, strict=True)]

    def _sweep(self, pooled: Mapping[Hashable, np.ndarray]) -> None:
        """Give each optional term its priors, given the others and the rest of its family."""
        for at, information, scores in self._surface.cavities(self._priors):
            own, table = self._votes[at], self._tables[at]
            chances = softmax(BELIEF + pooled.get(_family(self._terms[at]), own) - own) @ table
            self._priors[at], spread, doubt, odds = _matched(
                information, scores, self._widths[at], chances
            )
            # One column may be unlike all the others, so they never take its doubt away.
            self._spreads[at] = max(spread, self._spreads[at])
            self._doubts[at] = max(doubt, self._doubts[at])
            self._votes[at] = np.log(table @ odds)


class _Surface:
    """The log-likelihood of all terms' weights, taken to be quadratic. Terms go by position."""

    def __init__(self, likelihood: Likelihood, terms: Sequence[Term]) -> None:
        self._terms = terms
        gradient, self._information = likelihood.curvature(terms)
        weights = flatten(terms, likelihood.stack).numpy()
        self._pull = gradient + (self._information @ weights[..., None])[..., 0]
        self._sizes = np.array([term.size // likelihood.stack for term in terms])
        self._spans = np.split(np.arange(self._sizes.sum()), self._sizes.cumsum()[:-1])

    def information(self, indices: Sequence[int]) -> np.ndarray:
        inside = np.concatenate([self._spans[index] for index in indices])
        return self._information[:, inside[:, None], inside]

    def posterior(
        self, indices: Sequence[int], priors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the mean, the whitener and the log evidence of a model of some terms."""
        widths = np.repeat(priors[list(indices)], self._sizes[list(indices)])
        root = whitener(self.information(indices), widths**-2.0)
        pull = self._pull[:, np.concatenate([self._spans[index] for index in indices])]
        whitened = root @ pull[..., None]
        volume = np.log(np.diagonal(root, axis1=1, axis2=2) / widths).sum()
        return (root.mT @ whitened)[..., 0], root, float(np.square(whitened).sum() / 2 + volume)

    def cavities(self, priors: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each optional term's information and scores along its axes, given all the others.

        The caller may change that term's prior, and the later terms then allow for it.
        """
        mean, root, _ = self.posterior(range(len(priors)), priors)
        mean, covariance = mean[..., None], root.mT @ root
        for index, span in enumerate(self._spans):
            if self._terms[index].optional and self._terms[index].slot.form != "shape":
                before, across = priors[index] ** -2, covariance[..., span]
                variances, axes = np.linalg.eigh(across[:, span])
                along = axes.mT @ mean[:, span]
                information = (1 / variances - before).clip(0)
                yield index, information.ravel(), (along[..., 0] / variances).ravel()
                if (after := priors[index] ** -2) != before:
                    # The Woodbury identity, along the term's axes.
                    shares = (1 - 1 / (variances * (information + after))) / variances
                    across = across @ axes
                    mean -= across @ (shares[..., None] * along)
                    covariance -= across * shares[:, None] @ across.mT

    def as_stand_in(self, index: int, chosen: int) -> tuple[float, float]:
        """Return a product's lead in evidence over the chosen terms in its parents, and its weight.

        Where two parents move together, curves in each can mimic their product. A search meets
        the curves first, and the two answer differently once the parents are pulled apart.
        """
        term, priors = self._terms[index], np.array([term.prior for term in self._terms])
        parents = set(term.features.parents)
        rivals = [
            at
            for at, rival in enumerate(self._terms[:chosen])
            if rival.optional and rival.slot == term.slot and set(rival.features.parents) < parents
        ]
        if not rivals or term.slot.form != "flexible" or term.size > 1:
            return -np.inf, 0.0
        instead = [*(at for at in range(chosen) if at not in rivals), index]
        weight = priors[index] = abs(self.posterior(instead, priors)[0][0, -1]) + 1e-12
        lead = self.posterior(instead, priors)[2] - self.posterior(range(chosen), priors)[2]
        saved = sum(self._terms[at].features.degrees_of_freedom for at in rivals)
        return lead + saved, weight

    def usual_weights(self, rows: int) -> np.ndarray:
        """Return each term's `TYPICAL` weight, in the units of its slot."""
        noise = {}
        for index, term in enumerate(self._terms):
            if term.slot.form == "flexible" and not term.features.parents:
                # A constant's information is that of all rows, which tells the size of the noise.
                noise[term.slot] = min((rows / (self.information([index]).mean() + 1e-9)) ** 0.5, 3)
        typical = [TYPICAL.get(t.slot.form, 1.0) * _reach(t.features) for t in self._terms]
        usual = np.multiply(typical, [noise.get(term.slot, 1.0) for term in self._terms])
        slopes = {
            (term.slot, term.features): term.weights.square().mean().sqrt().item()
            for term in self._terms
            if not term.optional
        }
        for index, term in enumerate(self._terms):
            match term.features:
                case Product(second=Index(low=low, high=high)):
                    # Where a label has no rows, it may as well stay level as follow the others.
                    usual[index] = SLOPE_SHARE if low == high else 1.0
                case Product(first=Levels(), second=line):
                    slope = slopes.get((term.slot, line), 0.0)
                    usual[index] = max(usual[index], SLOPE_SHARE * slope)
        return usual


def _affordable(doubtful: Iterable[Term], terms: Sequence[Term], rows: int) -> list[Term]:
    room, chosen = np.clip(MOST_CELLS // rows, FEWEST_WEIGHTS, MOST_WEIGHTS), []
    present = set(map(_kind, terms))
    for term in doubtful:
        if _kind(term) not in present and term.size <= room:
            present.add(_kind(term))
            chosen.append(replace(term, doubtful=True))
            room -= term.size
    return chosen


def _kind(term: Term) -> object:
    """Return what terms share that only repeat one another, as products of one pair do."""
    features = term.features
    # One label against the rest repeats neither another label nor all of them together.
    labels = [f.label for f in features.factors if isinstance(f, Levels) and f.count == 2]
    if term.intricate or isinstance(features, Curve):
        return term.slot, frozenset(features.parents), Curve, *labels
    if isinstance(features, Product) and not (
        features.degrees_of_freedom or isinstance(features.second, Index)
    ):
        return term.slot, frozenset(features.parents), features.size, *labels
    return term.slot, features


def _family(term: Term) -> Hashable:
    """Return what alike terms share. Those that were picked from many are no fair sample."""
    features = term.features
    if features.degrees_of_freedom or not (term.optional and features.parents):
        return None
    if term.slot.form != "flexible":
        return term.slot.form if isinstance(features, Line | Levels) else None
    if isinstance(features, Product):
        return "product", isinstance(features.first, Levels), term.intricate
    return "curve"


def _reach(features: FeatureMap) -> float:
    """Return the weight that does what 1 does on a line, of which a contrast spans two units."""
    counts = [factor.count for factor in features.factors if isinstance(factor, Levels)]
    return math.prod(2 if count == 2 else 2**0.5 for count in counts)


def _chance(features: FeatureMap) -> float:
    """Return a term's prior probability, less what was spent on choosing its features."""
    match features:
        case Product(first=Levels(), second=Line() | Index()):
            simple = True
        case _:
            simple = len(features.parents) < 2
    return (PRESENT if simple else PRESENT_JOINTLY) * np.exp(-min(features.degrees_of_freedom, 100))


def _prior_table(widths: np.ndarray, chance: float) -> np.ndarray:
    """Return, for each kind of table, the probability of each width, and last that of the spike."""
    scores = (np.log(widths) - SIZES) / SLAB_SPREAD
    slab = (1 + scores**2 / SLAB_TAILS) ** (-(SLAB_TAILS + 1) / 2)
    present = expit(logit(chance) + ODDS)
    return np.hstack([present * slab / slab.sum(1, keepdims=True), 1 - present])


def _matched(
    information: np.ndarray, scores: np.ndarray, widths: np.ndarray, chances: np.ndarray
) -> tuple[float, float, float, np.ndarray]:
    """Average a term over its `widths` and its spike, which have the prior `chances`.

    `information` and `scores` are the term's own, along its axes, given all the other terms.
    Return the widths nearest to the averaged centre and variance, that variance counted in free
    weights, and the relative evidence of each width and of the spike.
    """
    variances = 1 / (widths[:, None] ** -2 + information)
    means = scores * variances
    gains = (scores * means + np.log(variances / widths[:, None] ** 2)).sum(1) / 2
    odds = softmax(np.append(gains, 0))
    shares = (odds * chances)[:-1] / (odds @ chances)
    centre = np.interp(shares.sum(), [UNLIKELY, LIKELY], [0, 1]) * (shares @ means)
    variance = shares @ (variances + (means - centre) ** 2) + (1 - shares.sum()) * centre**2
    # Directions of which the rows say nothing count too, since a question may lead there.
    weight = information + np.exp(-2 * np.average(np.log(widths), weights=chances[:-1]))
    nearest = (np.square(means - centre) @ weight).argmin()
    as_wide = np.abs((variances - variance) @ weight).argmin()
    return widths[nearest], widths[as_wide], float(variance @ weight), odds
