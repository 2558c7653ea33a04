"""Find a node's mechanism and its terms: cheap candidates first, costly ones only if asked for."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

import numpy as np
import torch
from torch import Tensor

from causalfair.scm.program import Values
from causalfair.structural.features import Curve, Hinge, Index, Jumps, Levels
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.network import HiddenLayer
from causalfair.structural.proposals import (
    joint_terms,
    modifying_terms,
    proportional_terms,
    sharp_terms,
    turning_terms,
)
from causalfair.structural.terms import (
    Parent,
    Term,
    flatten,
    interactions,
    main_terms,
    plausible_terms,
    skewness,
    unflatten,
)

SHAPE_PRICE = 20.0
"""About what the weights of a shape cost in log evidence."""
NEAR_MISS = 0.3
"""The gain in log evidence above which a rejected term is worth another look."""
SECOND_LOOK = 1.5
"""The same, where the look is a pass over many more rows."""
LINK_LEAD, TWO_PART_LAG = 0.005, 0.1
"""In log evidence a row: how far a sketch may flatter a link, and wrong a two-part mechanism."""
SLIGHT_SKEW = 1.0
MILD, WILD = 0.1, 0.4
"""A shape's gain a row. Below one, it is read off the residuals well enough to go on with. Above
the other, outliers would mislead a search that took noise as normal."""
EVIDENCE_ERROR = 10.0
"""About how far off a log evidence may be. A smaller difference keeps the simpler fit."""
MOST_INPUTS = 16
"""A network has this many inputs at most."""
GAIN_TO_GO_ON = 0.02
"""After a smaller gain in log evidence, per row, another round would see much the same."""
SKETCH_WAVES, ROWS_A_WAVE = 10, 20
"""A sketch's curves have this many waves, or fewer if the rows cannot afford them."""
LEAST_FIRST_SCALE = 0.01
SKETCH_PRIORS = {"flexible": 1.0, "scale": 0.2}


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

    def doubtful(self) -> list[Term]:
        """Return the terms of a lone node that may be there though they were not chosen."""
        ((node, mechanism),) = self.likelihood.mechanisms.items()
        plausible = plausible_terms(node, mechanism, self.parents)
        # Where a tail has few rows, the scores of a shape understate its information.
        misses = [term for term in self._near_misses(8) if term.slot.form != "shape"]
        shares = [term for term in self.options if _is_share(term)]
        single = [term for term in plausible if term.features.size == 1]
        return [*shares, *single, *misses, *plausible]  # in the order in which they are afforded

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
            if terms != search.terms and _gain(search, terms) < -rows * (1 if afresh else 0.1):
                break  # far from the fitted weights, the quadratic can be badly wrong
            fitted = search.with_terms(terms)
            gain = fitted.evidence - search.evidence
            # The quadratic only predicts a gain, so a new term is kept only if the gain came.
            added = not set(terms) <= set(search.terms)
            if not gain > (0 if added else -EVIDENCE_ERROR):
                break
            search = fitted
            if gain < GAIN_TO_GO_ON * rows:
                break
            # Only a large gain can make a term that was worth nothing worth another look.
            least_worth = -np.inf if gain > rows / 10 else NEAR_MISS
        return search

    def refitted(self, likelihood: Likelihood, rethink: bool) -> Search:
        """Go on with other rows. To `rethink` is to train a network on, or retry near misses."""
        search = replace(self, likelihood=likelihood).with_terms(self.terms)
        if not (rethink and any(term.features.parents for term in self.terms)):
            return search
        for term in search.terms:
            if isinstance(term.features, HiddenLayer) and len(likelihood.mechanisms) == 1:
                retrained = _with_network(search, term.features)
                return max(retrained, search, key=lambda rival: rival.evidence)
        nearest = [t for t in self._near_misses(4) if self.options[t] > SECOND_LOOK]
        return search.grown(1, nearest.__contains__) if nearest else search

    def _selected(self, offers: Sequence[Term], afresh: bool) -> tuple[list[Term], Search]:
        """Return the terms that the quadratic favours, and the search with their worth noted."""
        offers = [term for term in offers if term not in self.terms]
        # A lone node's priors were fitted in its first round, and are again when it is averaged.
        keep_priors = bool(self.parents) and not afresh
        terms, worth = self.likelihood.select(self.terms, offers, afresh, keep_priors)
        valued = zip([*self.terms, *offers], worth, strict=True)
        options = self.options | {term: gain for term, gain in valued if term in self.options}
        return terms, replace(self, options=options)


def sketch(
    node: str, versions: Sequence[Mechanism], parents: Mapping[str, Parent], values: Values
) -> list[Search]:
    """Fit each version of a mechanism with the same terms: a curve and a scale in each parent."""
    waves = min(SKETCH_WAVES, len(values[node]) // (ROWS_A_WAVE * max(len(parents), 1)))
    curves = [curve for parent in parents.values() for curve in parent.curves(waves)]
    usual = {"flexible": curves, "scale": [parent.clipped for parent in parents.values()]}
    searches: list[Search] = []
    for mechanism in versions:
        terms, optional = main_terms(node, mechanism, parents.values())
        terms += [
            replace(Term.new(node, slot, features), prior=SKETCH_PRIORS[slot.form])
            for slot in mechanism.slots()
            for features in usual.get(slot.form, ())
            if waves and slot.width == 1 and features.size <= SKETCH_WAVES
        ]
        likelihood = Likelihood({node: mechanism}, values)
        if (points := mechanism.points(values[node])) is not None:
            terms = _least_squares(likelihood, terms, points)
        elif searches and searches[-1].terms == terms:  # another link gives much the same weights
            terms = searches[-1].terms
        searches.append(Search.start(likelihood, terms, optional))
    return searches


def _least_squares(likelihood: Likelihood, terms: Sequence[Term], points: Tensor) -> list[Term]:
    """Start a location and its scale from a regression, which saves most steps of a climb."""
    located = _regressed(likelihood, [t for t in terms if t.slot.name == "location"], points)
    residuals = points.numpy() - sum(likelihood.effect(term) for term in located)
    log_scale = math.log(max(residuals.std(), LEAST_FIRST_SCALE))
    started = {term: term for term in located}
    for term in terms:
        if term.slot.name == "scale" and not term.features.parents:
            started[term] = term.weighted(term.weights + log_scale)
    return [started.get(term, term) for term in terms]


def _on_best_scales(search: Search, parents: Mapping[str, Parent]) -> tuple[Search, list[Parent]]:
    """Where a parent's other scale was chosen, require that one, and make the first optional."""
    terms, options, rescaled = list(search.terms), dict(search.options), dict(parents)
    for at, term in enumerate(search.terms):
        if not term.optional or term.slot.form != "flexible":
            continue
        for name in [name for name, parent in parents.items() if term.features is parent.other]:
            first = terms.index(replace(term, features=parents[name].natural, optional=False))
            terms[at] = replace(term, optional=False)
            terms[first] = replace(terms[first], optional=True)
            options.pop(term, None)
            rescaled[name] = replace(
                parents[name], natural=term.features, other=parents[name].natural
            )
    return replace(search, terms=terms, options=options), list(rescaled.values())


def choose(
    node: str,
    versions: Sequence[Mechanism],
    parents: Mapping[str, Parent],
    values: Values,
    generator: np.random.Generator,
) -> Search:
    """Return the best version of a node's mechanism, with its terms."""
    rough = sketch(node, [v for v in versions if not v.last_resort], parents, values)
    # Noise of any shape is allowed for, or a link would win by merely making it look normal.
    shaped = [max(s.evidence, _shaped(s).evidence) if len(rough) > 1 else 0.0 for s in rough]
    if abs(skewness(values[node].numpy())) < SLIGHT_SKEW:
        # A nearly straight link may only stand in for a few terms that the sketch lacks.
        shaped[0] += min(EVIDENCE_ERROR, LINK_LEAD * rough[0].likelihood.rows)
    plainest, leader = rough[0], rough[int(np.argmax(shaped))]
    best = _finished(node, leader, parents, generator)
    fitted = best.likelihood
    if leader is not plainest and fitted.mechanisms[node].idle(fitted.predictors(best.terms)[node]):
        return _finished(node, plainest, parents, generator)
    # Noise that varies with the parents may be the mark of a wrong link.
    varying = {t.slot.form for t in best.terms if t.features.parents and not _locates(t)}
    misled = shaped[0] > plainest.evidence + WILD * fitted.rows and "scale" in varying
    rivals = [plainest] if misled and leader is not plainest else []
    # A sketch charges a mechanism of two parts twice for the curves that it does not need.
    least = max(shaped) - TWO_PART_LAG * fitted.rows
    close = [s for s in rough if _parts(s) > _parts(leader) and s.evidence > least]
    rivals += nlargest(1, close, lambda search: search.evidence)
    if varying & {"skew", "shape"}:
        last = sketch(node, [v for v in versions if v.last_resort], parents, values)
        rivals += [search for search in last if search.evidence > leader.evidence]
    finished = [best, *(_finished(node, rival, parents, generator) for rival in rivals)]
    return max(finished, key=lambda search: search.evidence)


def _parts(search: Search) -> int:
    """Return how many slots of a search's mechanism may bend with the parents."""
    return len({term.slot for term in search.terms if term.slot.form == "flexible"})


def _shaped(search: Search) -> Search:
    """Return the search with a shape that is read off its residuals, if it can have one."""
    likelihood = search.likelihood
    ((node, mechanism),) = likelihood.mechanisms.items()
    shapes = [t for t in search.options if t.slot.form == "shape" and not t.features.parents]
    predictors = likelihood.predictors(search.terms)[node]
    if not shapes or shapes[0] in search.terms:
        return search
    if not (start := mechanism.shape_start(predictors, likelihood.values[node])):
        return search
    terms = [*search.terms, *shapes]
    for slot, change in start.items():
        own = [term for term in terms if term.slot.name == slot]
        if change.dim() > 1:
            changed = _regressed(likelihood, own, change[:, 0] + predictors[slot][:, 0])
        else:
            changed = [t if t.features.parents else t.weighted(t.weights + change) for t in own]
        terms = [term for term in terms if term.slot.name != slot] + changed
    evidence = search.evidence + _gain(search, terms) - SHAPE_PRICE
    return replace(search, terms=terms, evidence=evidence)


def _regressed(
    likelihood: Likelihood, terms: Sequence[Term], target: Tensor, precision: Tensor | float = 1.0
) -> list[Term]:
    """Return the terms with weights that bring their sum near `target`, by ridge regression."""
    features = [likelihood.features(term.features).expand(len(target), -1) for term in terms]
    design, weights = torch.cat(features, 1), flatten(terms, 1)[0]
    priors = torch.tensor([term.prior for term in terms for _ in range(term.size)])
    ridge = design.T * precision @ design + torch.diag(priors**-2)
    step = torch.linalg.solve(ridge, design.T @ (precision * (target - design @ weights)))
    return unflatten((weights + step)[None], terms)


def _gain(search: Search, terms: Sequence[Term]) -> float:
    """Return how much more probable `terms` are, as they stand, than the search's own."""
    return search.likelihood.log_posterior(terms) - search.likelihood.log_posterior(search.terms)


def _finished(
    node: str, search: Search, parents: Mapping[str, Parent], generator: np.random.Generator
) -> Search:
    """Choose a sketch's terms: for its location and scale, a network, and then for its shape."""
    if (shaped := _shaped(search)).evidence > search.evidence + WILD * search.likelihood.rows:
        search = search.with_terms(shaped.terms)
    if parents:
        rough = _with_interactions(node, search, parents.values()).proposed(sharp_terms)
        search = rough.grown(1, _keeps_shape, afresh=True)
        search = _with_interactions(node, *_on_best_scales(search, parents))
        search = search.proposed(proportional_terms)
        if _gain(rough, search.terms) > GAIN_TO_GO_ON * search.likelihood.rows:
            search = search.grown(2, _keeps_shape)
        elif any(map(_is_share, search.options)):
            # Once the noise has heavy tails, a small group that differs passes for outliers.
            search = search.grown(1, _is_share)
    if _asks_for_network(search):
        networked = _with_network(search, _first_layer(search.parents, generator))
        if networked.evidence > search.evidence + EVIDENCE_ERROR:
            search = networked.proposed(proportional_terms)
    if (shaped := _shaped(search)).evidence > search.evidence:
        # A mild shape is fitted well enough by its residuals for the next round to start from.
        mild = parents and shaped.evidence < search.evidence + MILD * search.likelihood.rows
        search = shaped if mild else search.with_terms(shaped.terms)
        if not parents:
            return search
    return search.offered(joint_terms(search.terms)).grown(3) if search.options else search


def _with_interactions(node: str, search: Search, parents: Iterable[Parent]) -> Search:
    """Rank the parents by the strength of their terms, and offer their interactions."""
    strength: Counter[str] = Counter()
    for term in filter(_locates, search.terms):
        strength.update(dict.fromkeys(term.features.parents, search.likelihood.effect(term).var()))
    ranked = sorted(parents, key=lambda parent: -strength[parent.plain.parents[0]])
    sharp = [term.features for term in search.terms if isinstance(term.features, Jumps | Hinge)]
    pairs = interactions(node, search.likelihood.mechanisms[node], ranked, sharp[:4])
    search = replace(search, parents=ranked).offered(pairs)
    return search.proposed(modifying_terms).proposed(turning_terms)


def _locates(term: Term) -> bool:
    """Whether a term says where a value lies, and not what its noise is like."""
    return term.slot.form not in ("scale", "skew", "shape")


def _is_share(term: Term) -> bool:
    """Whether a term changes a label's outcome in proportion to the other effects."""
    return isinstance(term.features.factors[-1], Index)


def _keeps_shape(term: Term) -> bool:
    return not term.slot.reshapes


def _asks_for_network(search: Search) -> bool:
    """Whether a location bends in two parents at once, or more sharply than its curves can."""
    located = [term for term in search.terms if term.optional and term.slot.name == "location"]
    joint = [term.features for term in located if len(term.features.parents) > 1]
    bent = any(term.intricate for term in located)
    sharp = any(
        term.weights[-8:].square().mean() > term.prior**2
        for term in located
        if isinstance(term.features, Curve) and term.size > SKETCH_WAVES
    )
    return (bent or sharp or len(joint) > 2) and len(search.parents) <= MOST_INPUTS


def _first_layer(parents: Sequence[Parent], generator: np.random.Generator) -> HiddenLayer:
    inputs = [parent.plain if parent.curve is None else parent.curve.line for parent in parents]
    # A network would make a rare label follow the others, where terms of its own are in doubt.
    inputs = [f for f in inputs if not (isinstance(f, Levels) and f.rare)] or inputs
    affordable = np.cumsum([features.size for features in inputs]) <= MOST_INPUTS
    return HiddenLayer.random(tuple(np.array(inputs, object)[affordable]), generator)


def _with_network(search: Search, layer: HiddenLayer) -> Search:
    """Train `layer`, and put it in place of the location's optional terms."""
    likelihood = search.likelihood
    located = [term for term in search.terms if term.slot.name == "location"]
    node, slot = located[0].node, located[0].slot
    score, information = next(
        pull[1:] for pull in likelihood.pulls(search.terms) if pull[0] == slot
    )
    precision = torch.tensor(information).clamp(min=1e-6)
    # The working response of iteratively reweighted least squares.
    target = likelihood.predictors(located)[node][slot.name][:, 0]
    target = target + torch.tensor(score) / precision
    layer = layer.trained(likelihood.values, target, precision)
    # Least squares gives a start from which the rest of the mechanism need not move far.
    lines = [*(term for term in located if not term.optional), Term.new(node, slot, layer)]
    started = _regressed(likelihood, lines, target, precision)
    others = [term for term in search.terms if term.slot != slot]
    return search.with_terms([*started, *others]).grown(1, _locates)
