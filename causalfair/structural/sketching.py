"""Quick first fits of a node's mechanisms, by which they are compared and a search is started."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from causalfair.scm.program import Values
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.humps import Humps
from causalfair.structural.search import Search, regressed
from causalfair.structural.terms import Parent, Term, main_terms

SKETCH_WAVES, ROWS_A_WAVE = 10, 20
"""A sketch's curves have this many waves, or fewer if the rows cannot afford them."""
SKETCH_PRIORS = {"flexible": 1.0, "scale": 0.2}
LEAST_FIRST_SCALE = 0.01
"""A climb starts with this much noise at least, in standard deviations of the column."""
SHAPE_PRICE = 20.0
"""About what the weights of a shape cost in log evidence."""
COPYING_PRECISION = 100.0
"""How closely each row's start follows that of another fit, against the priors."""


def sketch(
    node: str, versions: Sequence[Mechanism], parents: Mapping[str, Parent], values: Values
) -> list[Search]:
    """Fit each version of a mechanism with the same terms: a curve and a scale in each parent."""
    searches: list[Search] = []
    for mechanism in versions:
        likelihood = Likelihood({node: mechanism}, values)
        terms, optional = _first_terms(likelihood, parents)
        if (points := mechanism.points(values[node])) is not None:
            terms = _least_squares(likelihood, terms, points)
        elif searches and searches[-1].terms == terms:  # another link gives much the same weights
            terms = searches[-1].terms
        searches.append(Search.start(likelihood, terms, optional))
    return searches


def with_humps(node: str, search: Search, parents: Mapping[str, Parent]) -> Search | None:
    """Return a sketch with humps, if a search's residuals have them."""
    values, mechanism = search.likelihood.values, search.likelihood.mechanisms[node]
    predictors = search.likelihood.predictors(search.terms)[node]
    if not (found := Humps.in_residuals(mechanism, predictors, values[node])):
        return None
    humps, start = found
    likelihood = Likelihood({node: humps}, values)
    terms, optional = _first_terms(likelihood, parents)
    started: dict[Term, Term] = {}
    for slot, target in start.items():
        own = [term for term in terms if term.slot.name == slot]
        started |= {term: term for term in regressed(likelihood, own, target, COPYING_PRECISION)}
    return Search.start(likelihood, [started.get(term, term) for term in terms], optional)


def with_free_humps(search: Search) -> Search:
    """Return a search whose humps were held to be normal, with the shape that they ask for."""
    ((node, mechanism),) = search.likelihood.mechanisms.items()
    if not (isinstance(mechanism, Humps) and mechanism.normal):
        return search
    free = replace(mechanism, normal=False)
    likelihood = Likelihood({node: free}, search.likelihood.values)
    optional = main_terms(node, free, search.parents)[1]
    return replace(search, likelihood=likelihood).offered(optional).grown(3)


def with_shape(search: Search) -> Search:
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
            changed = regressed(likelihood, own, change[:, 0] + predictors[slot][:, 0])
        else:
            changed = [t if t.features.parents else t.weighted(t.weights + change) for t in own]
        terms = [term for term in terms if term.slot.name != slot] + changed
    evidence = search.evidence + search.gain(terms) - SHAPE_PRICE
    return replace(search, terms=terms, evidence=evidence)


def _first_terms(
    likelihood: Likelihood, parents: Mapping[str, Parent]
) -> tuple[list[Term], list[Term]]:
    """Return a lone node's terms in a sketch, and its optional terms."""
    ((node, mechanism),) = likelihood.mechanisms.items()
    waves = min(SKETCH_WAVES, likelihood.rows // (ROWS_A_WAVE * max(len(parents), 1)))
    curves = [curve for parent in parents.values() for curve in parent.curves(waves)]
    usual = {"flexible": curves, "scale": [parent.clipped for parent in parents.values()]}
    terms, optional = main_terms(node, mechanism, parents.values())
    terms += [
        replace(Term.new(node, slot, features), prior=SKETCH_PRIORS[slot.form])
        for slot in mechanism.slots()
        for features in usual.get(slot.form, ())
        if waves and slot.width == 1 and features.size <= SKETCH_WAVES
    ]
    return terms, optional


def _least_squares(likelihood: Likelihood, terms: Sequence[Term], points: Tensor) -> list[Term]:
    """Start a location and its scale from a regression, which saves most steps of a climb."""
    located = regressed(likelihood, [t for t in terms if t.slot.name == "location"], points)
    residuals = points.numpy() - sum(likelihood.effect(term) for term in located)
    log_scale = math.log(max(residuals.std(), LEAST_FIRST_SCALE))
    started = {term: term for term in located}
    for term in terms:
        if term.slot.name == "scale" and not term.features.parents:
            started[term] = term.weighted(term.weights + log_scale)
    return [started.get(term, term) for term in terms]
