"""The terms found so far for some nodes, and the steps that add to them or drop them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

import numpy as np
import torch
from torch import Tensor

from causalfair.structural.features import Index
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.network import HiddenLayer, Tangents
from causalfair.structural.proposals import narrow_terms
from causalfair.structural.terms import (
    Parent,
    Term,
    flatten,
    plausible_terms,
    unflatten,
)

NEAR_MISS = 0.3
"""The gain in log evidence above which a rejected term is worth another look."""
EVIDENCE_ERROR = 10.0
"""About how far off a log evidence may be. A smaller difference keeps the simpler fit."""
MOST_LOSS = 0.1
"""A refinement whose step loses more log-likelihood than this, per row, is given up."""
GAIN_TO_GO_ON = 0.02
"""After a smaller gain in log evidence, per row, another round would see much the same."""


@dataclass(frozen=True)
class Search:
    """The terms found so far, and every optional term with what it last seemed to be worth."""

    likelihood: Likelihood
    terms: list[Term]
    options: dict[Term, float]
    evidence: float
    parents: Sequence[Parent] = ()
    """A lone node's parents, the strongest first."""

    @classmethod
    def start(
        cls, likelihood: Likelihood, terms: Sequence[Term], options: Iterable[Term]
    ) -> Search:
        fitted = likelihood.maximise(terms)
        return cls(likelihood, fitted, dict.fromkeys(options, 0.0), likelihood.evidence(fitted))

    def with_terms(self, terms: Sequence[Term]) -> Search:
        """Return the search with other terms, fitted."""
        fitted = self.likelihood.maximise(terms)
        return replace(self, terms=fitted, evidence=self.likelihood.evidence(fitted))

    def gain(self, terms: Sequence[Term]) -> float:
        """Return how much more probable `terms` are, as they stand, than the search's own."""
        return self.likelihood.log_posterior(terms) - self.likelihood.log_posterior(self.terms)

    def doubtful(self) -> list[Term]:
        """Return the terms of a lone node that may be there though they were not chosen."""
        ((node, mechanism),) = self.likelihood.mechanisms.items()
        plausible = plausible_terms(node, mechanism, self.parents)
        # Where a tail has few rows, the scores of a shape understate its information.
        misses = [term for term in self._near_misses(8) if term.slot.form != "shape"]
        # A skewed number's powers would follow a few rows, and run wild beyond them.
        wild = {f for p in self.parents if p.natural is not p.plain for f in p.powers}
        misses = [term for term in misses if term.features not in wild]
        shares = [term for term in self.options if is_share(term)]
        single = [term for term in plausible if term.features.size == 1]
        narrow = narrow_terms(self.likelihood, self.terms, self.parents)
        # In the order in which they are afforded.
        return [*filter(self._adds, [*shares, *single, *misses, *narrow, *plausible])]

    def _adds(self, term: Term) -> bool:
        """Whether a term can add anything. A skew that all rows share is a case of a free shape."""
        shaped = any(t.slot.form == "shape" and t.node == term.node for t in self.terms)
        return not (shaped and term.slot.form == "skew" and not term.features.parents)

    def _near_misses(self, most: int) -> list[Term]:
        misses = [t for t, gain in self.options.items() if gain > NEAR_MISS and t not in self.terms]
        return nlargest(most, misses, self.options.__getitem__)

    def offered(self, terms: Iterable[Term]) -> Search:
        return replace(self, options=dict.fromkeys(terms, 0.0) | self.options)

    def proposed(self, propose: Callable[..., Iterable[Term]]) -> Search:
        return self.offered(propose(self.likelihood, self.terms, self.parents))

    def grown(
        self, rounds: int, allowed: Callable[[Term], bool] = lambda term: True, afresh: bool = False
    ) -> Search:
        """Select among the allowed options and refit, by turns, while the evidence rises.

        If `afresh`, the first round owes nothing to the optional terms that the search has.
        """
        search, rows, least_worth = self, self.likelihood.rows, -np.inf
        for turn in range(rounds):
            offers = [term for term, worth in search.options.items() if worth > least_worth]
            terms, search = search._selected([*filter(allowed, offers)], afresh and not turn)
            if terms is search.terms:
                break
            added = [term for term in terms if term not in search.terms]
            if terms != search.terms and search.gain(terms) < -rows * (1 if afresh else MOST_LOSS):
                # Far from the fitted weights, the quadratic can be badly wrong.
                return search._with_best_of(added)
            fitted = search.with_terms(terms)
            gain = fitted.evidence - search.evidence
            # The quadratic only predicts a gain, so a new term is kept only if the gain came.
            if not gain > (0 if added else -EVIDENCE_ERROR):
                return search._with_best_of(added)
            search = fitted
            if gain < GAIN_TO_GO_ON * rows:
                break
            # Only a large gain can make a term that was worth nothing worth another look.
            least_worth = -np.inf if gain > rows / 10 else NEAR_MISS
        return search

    def _with_best_of(self, failed: Sequence[Term]) -> Search:
        """Try alone the most promising of some terms that failed together."""
        if len(failed) < 2:
            return self
        best = max(failed, key=self.options.__getitem__)
        return self.grown(1, lambda term: term == best)

    def refitted(self, likelihood: Likelihood, rethink: bool) -> Search:
        """Go on with other rows. To `rethink` is to train a network on, or retry near misses."""
        search = replace(self, likelihood=likelihood).with_terms(self.terms)
        if not (rethink and any(term.features.parents for term in self.terms)):
            return search
        for term in search.terms:
            if isinstance(term.features, HiddenLayer) and len(likelihood.mechanisms) == 1:
                retrained = with_network(search, term.features)
                return max(retrained, search, key=lambda rival: rival.evidence)
        nearest = self._near_misses(4)
        return search.grown(1, lambda term: term in nearest)

    def _selected(self, offers: Sequence[Term], afresh: bool) -> tuple[list[Term], Search]:
        """Return the terms that the quadratic favours, and the search with their worth noted."""
        offers = [term for term in offers if term not in self.terms and self._adds(term)]
        # A lone node's priors were fitted in its first round, and are again when it is averaged.
        keep_priors = bool(self.parents) and not afresh
        terms, worth = self.likelihood.select(self.terms, offers, afresh, keep_priors)
        valued = zip([*self.terms, *offers], worth, strict=True)
        options = self.options | {term: gain for term, gain in valued if term in self.options}
        return terms, replace(self, options=options)


def regressed(
    likelihood: Likelihood, terms: Sequence[Term], target: Tensor, precision: Tensor | float = 1.0
) -> list[Term]:
    """Return the terms with weights that bring their sum near `target`, by ridge regression."""
    features = [likelihood.features(term.features).expand(len(target), -1) for term in terms]
    design, weights = torch.cat(features, 1), flatten(terms, 1)[0]
    priors = torch.tensor([term.prior for term in terms for _ in range(term.size)])
    ridge = design.T * precision @ design + torch.diag(priors**-2)
    step = torch.linalg.solve(ridge, design.T @ (precision * (target - design @ weights)))
    return unflatten((weights + step)[None], terms)


def locates(term: Term) -> bool:
    """Whether a term says where a value lies, and not what its noise is like."""
    return term.slot.form not in ("scale", "skew", "shape")


def is_share(term: Term) -> bool:
    """Whether a term changes a label's outcome in proportion to the other effects."""
    return isinstance(term.features.factors[-1], Index)


def with_network(search: Search, layer: HiddenLayer) -> Search:
    """Train `layer`, and put it in place of the location's optional terms."""
    likelihood = search.likelihood
    located = [term for term in search.terms if term.slot.name == "location"]
    node, slot = located[0].node, located[0].slot
    pull = next(pull for pull in likelihood.pulls(search.terms) if pull.slot == slot)
    precision = torch.tensor(pull.information).clamp(min=1e-6)
    # The working response of iteratively reweighted least squares.
    target = likelihood.predictors(located)[node][slot.name][:, 0]
    target = target + torch.tensor(pull.score) / precision
    layer = layer.trained(likelihood.values, target, precision)
    # Least squares gives a start from which the rest of the mechanism need not move far.
    lines = [*(term for term in located if not term.optional), Term.new(node, slot, layer)]
    started = regressed(likelihood, lines, target, precision)
    others = [term for term in search.terms if term.slot != slot]
    return search.with_terms([*started, *others]).grown(1, locates)


def hidden_weights(terms: Sequence[Term]) -> list[Term]:
    """Return for each network a term of no weight, whose draws stand for other hidden weights."""
    found = []
    for term in terms:
        if isinstance(layer := term.features, HiddenLayer):
            tangents = Term.new(term.node, term.slot, Tangents(layer, term.weights[:, 0]))
            prior = layer.weights.square().mean().sqrt().item()
            found.append(replace(tangents, prior=prior, doubtful=True))
    return found
