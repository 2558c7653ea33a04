"""Choose a node's mechanism and terms: cheap candidates first, costly ones only if asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from heapq import nlargest

import numpy as np

from causalfair.scm.program import Values
from causalfair.structural.corners import sharp_terms
from causalfair.structural.features import Curve, Hinge, Jumps, Levels
from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.humps import Humps
from causalfair.structural.network import HiddenLayer
from causalfair.structural.proposals import (
    joint_terms,
    modifying_terms,
    proportional_terms,
    spreading_terms,
    turning_terms,
)
from causalfair.structural.search import (
    EVIDENCE_ERROR,
    GAIN_TO_GO_ON,
    Search,
    is_share,
    locates,
    with_network,
)
from causalfair.structural.sketching import (
    SKETCH_WAVES,
    sketch,
    with_free_humps,
    with_humps,
    with_shape,
)
from causalfair.structural.terms import (
    Parent,
    Term,
    interactions,
    skewness,
)

LINK_LEAD, TWO_PART_LAG = 0.005, 0.1
"""In log evidence a row: how far a sketch may flatter a link, and wrong a two-part mechanism."""
SLIGHT_SKEW = 1.0
"""In a column with less skewness than this, a link is nearly straight."""
MILD, WILD = 0.1, 0.4
"""A shape's gain a row. Below one, it is read off the residuals well enough to go on with. Above
the other, outliers would mislead a search that took noise as normal."""
MOST_INPUTS = 16
"""A network has this many inputs at most."""


def choose(
    node: str,
    versions: Sequence[Mechanism],
    parents: Mapping[str, Parent],
    values: Values,
    generator: np.random.Generator,
    declared: bool,
) -> Search:
    """Return the best version of a node's mechanism, with its terms."""
    plainest, *others = sketch(node, [v for v in versions if not v.last_resort], parents, values)
    # A second part is judged once its terms are chosen. A skip can be judged now.
    rough = [plainest, *(s for s in others if _parts(s) > 1 or not _idle(node, s))]
    best = _best_version(node, rough, [v for v in versions if v.last_resort], parents, generator)
    if declared or not parents:
        return best
    # A link that is wrong for humps may be the best without them, so each link is looked at.
    # So is the best one's sketch, since a free shape may have lined up two different humps.
    humped = [found for search in (best, *rough) if (found := with_humps(node, search, parents))]
    least = best.evidence - TWO_PART_LAG * best.likelihood.rows
    close = [search for search in humped if search.evidence > least]
    rivals = [_recounted(node, search, parents) for search in _leading(node, close)]
    # Once normal humps have won, a free shape can no longer make them stand in for other noise.
    return with_free_humps(_or_rivals(node, best, rivals, parents, generator))


def _leading(node: str, humped: Sequence[Search]) -> list[Search]:
    """Return the best sketch with humps, and the best with a straight link if that is another.

    A bent link may lead only because it makes skewed humps look normal.
    """
    leaders: list[Search] = []
    for search in sorted(humped, key=lambda s: -s.evidence):
        humps = search.likelihood.mechanisms[node]
        if isinstance(humps, Humps) and humps.fitted.name == "linear":
            return [*leaders, search]
        leaders = leaders or [search]
    return leaders


def _recounted(node: str, humped: Search, parents: Mapping[str, Parent]) -> Search:
    """Count the humps again. A parent that only changes their shares has smeared them so far."""
    again = with_humps(node, humped, parents)
    return again if again and again.evidence > humped.evidence else humped


def _best_version(
    node: str,
    rough: Sequence[Search],
    last_resorts: Sequence[Mechanism],
    parents: Mapping[str, Parent],
    generator: np.random.Generator,
) -> Search:
    """Finish the sketch that leads, and any that may yet overtake it."""
    rows, values = rough[0].likelihood.rows, rough[0].likelihood.values
    # Noise of any shape is allowed for, or a link would win by merely making it look normal.
    shaped = [max(s.evidence, with_shape(s).evidence) if len(rough) > 1 else 0.0 for s in rough]
    if abs(skewness(values[node].numpy())) < SLIGHT_SKEW:
        # A nearly straight link may only stand in for a few terms that the sketch lacks.
        shaped[0] += min(EVIDENCE_ERROR, LINK_LEAD * rows)
    plainest, leader = rough[0], rough[int(np.argmax(shaped))]
    best = _finished(node, leader, parents, generator)
    if leader is not plainest and _idle(node, best):
        return _finished(node, plainest, parents, generator)
    # Noise that varies with the parents may be the mark of a wrong link.
    varying = {t.slot.form for t in best.terms if t.features.parents and not locates(t)}
    misled = shaped[0] > plainest.evidence + WILD * rows and "scale" in varying
    rivals = [plainest] if misled and leader is not plainest else []
    # A sketch charges a mechanism of two parts twice for the curves that it does not need.
    least = max(shaped) - TWO_PART_LAG * rows
    close = [s for s in rough if _parts(s) > _parts(leader) and s.evidence > least]
    rivals += nlargest(1, close, lambda search: search.evidence)
    if varying & {"skew", "shape"}:
        last = sketch(node, last_resorts, parents, values)
        rivals += [search for search in last if search.evidence > leader.evidence]
    return _or_rivals(node, best, rivals, parents, generator)


def _or_rivals(
    node: str,
    best: Search,
    rivals: Iterable[Search],
    parents: Mapping[str, Parent],
    generator: np.random.Generator,
) -> Search:
    finished = [_finished(node, s, parents, generator) for s in rivals if not _idle(node, s)]
    return max([best, *(s for s in finished if not _idle(node, s))], key=lambda s: s.evidence)


def _idle(node: str, search: Search) -> bool:
    likelihood = search.likelihood
    predictors = likelihood.predictors(search.terms)[node]
    return likelihood.mechanisms[node].idle(predictors, likelihood.values[node])


def _parts(search: Search) -> int:
    """Return how many slots of a search's mechanism may bend with the parents."""
    return len({term.slot for term in search.terms if term.slot.form == "flexible"})


def _finished(
    node: str, search: Search, parents: Mapping[str, Parent], generator: np.random.Generator
) -> Search:
    """Choose a sketch's terms: for its location and scale, a network, and then for its shape."""
    if (shaped := with_shape(search)).evidence > search.evidence + WILD * search.likelihood.rows:
        search = search.with_terms(shaped.terms)
    if parents:
        rough = _with_interactions(node, search, parents.values()).proposed(sharp_terms)
        search = rough.grown(1, _keeps_shape, afresh=True)
        search = _with_interactions(node, *_on_best_scales(search, parents))
        search = search.proposed(proportional_terms).proposed(spreading_terms)
        if rough.gain(search.terms) > GAIN_TO_GO_ON * search.likelihood.rows:
            search = search.grown(2, _keeps_shape)
        elif any(map(is_share, search.options)):
            # Once the noise has heavy tails, a small group that differs passes for outliers.
            search = search.grown(1, is_share)
    if _asks_for_network(search):
        networked = with_network(search, _first_layer(search.parents, generator))
        if networked.evidence > search.evidence + EVIDENCE_ERROR:
            search = networked.proposed(proportional_terms)
    if (shaped := with_shape(search)).evidence > search.evidence:
        # A mild shape is fitted well enough by its residuals for the next round to start from.
        mild = parents and shaped.evidence < search.evidence + MILD * search.likelihood.rows
        search = shaped if mild else search.with_terms(shaped.terms)
        if not parents:
            return search
    return search.offered(joint_terms(search.terms)).grown(3) if search.options else search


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


def _with_interactions(node: str, search: Search, parents: Iterable[Parent]) -> Search:
    """Rank the parents by the strength of their terms, and offer their interactions."""
    strength: Counter[str] = Counter()
    for term in filter(locates, search.terms):
        strength.update(dict.fromkeys(term.features.parents, search.likelihood.effect(term).var()))
    ranked = sorted(parents, key=lambda parent: -strength[parent.plain.parents[0]])
    sharp = [term.features for term in search.terms if isinstance(term.features, Jumps | Hinge)]
    pairs = interactions(node, search.likelihood.mechanisms[node], ranked, sharp[:4])
    search = replace(search, parents=ranked).offered(pairs)
    return search.proposed(modifying_terms).proposed(turning_terms)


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
