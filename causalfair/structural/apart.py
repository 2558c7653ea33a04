"""A small group whose rows lie apart, as a few treated people may among many controls.

Most answers about such a group are for people unlike its own. They turn on one question: whether
the other parents do to this group what they do to the rest. A search by scores often misses that
they do not, since the few rows that show it pass for outliers. So two rivals are really fitted:

    flatter    the group has the others' equation, but only a share of its effects
    own        the group has its own level, spread and shape, and borrows no effect unless it shows
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from causalfair.structural.averaging import CLOSE
from causalfair.structural.features import CONSTANT, Among, FeatureMap, Index, Levels, Product
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.mechanisms.base import Slot
from causalfair.structural.proposals import beyond, contrasts, effect_indices, narrow_labels
from causalfair.structural.search import Search
from causalfair.structural.terms import SLOPE_SHARE, Term

FEWEST_ROWS, SMALL = 20, 0.2
"""Fewer rows cannot judge an equation. A larger share of them shows the search what it needs."""
APART = 0.4
"""A group lies apart if this share of all rows is beyond the middle 90% of its own."""
LEAD = 1.0
"""The log evidence by which a rival must beat the equation that the search found."""
LEVEL_PRIOR = 1.0
"""How far a group's level may be from the others': as for any arrow that the user drew."""
NOISE_PRIORS = {"scale": 0.5, "skew": 0.7, "shape": 0.5}
"""How far a group's own noise is expected to be from the others' scale, and from a normal."""


@dataclass(frozen=True)
class _Group:
    """One side of a contrast, and what the other parents do to each slot."""

    contrast: Levels
    code: int
    distance: float
    """The share of all rows that those parents put beyond the middle 90% of the group's own."""
    indices: dict[Slot, Index]
    """Each is centred on the group, so that a share of it leaves the group's level alone."""

    def inside(self, features: FeatureMap) -> Among:
        """Return some features in the group's rows only."""
        return Among(self.contrast.parent, self.contrast.label, features, outside=not self.code)

    def outside(self, features: FeatureMap) -> Among:
        """Return some features in all other rows only."""
        return replace(self.inside(features), outside=bool(self.code))


def with_group_apart(search: Search) -> Search:
    """Let the small group that lies farthest apart depart from the others, if that fits better."""
    narrow = narrow_labels(search.likelihood, search.terms, search.parents)
    candidates = [*contrasts(search.parents), *narrow]
    groups = filter(None, (_small_group(search, contrast) for contrast in candidates))
    group = max(groups, key=lambda group: group.distance, default=None)
    if group is None or group.distance < APART:
        return search
    # A few rows are a small part of the likelihood, so only a fine fit heeds them.
    search = replace(search, likelihood=search.likelihood.exacting())
    search = search.with_terms(_with_own_level(search.terms, group))
    common = [term for term in search.terms if not _modified(term, group)]
    # It is 1 in the second label's rows, or else −1 in the first's.
    member, sign = replace(group.contrast, share=1 - group.code), 2 * group.code - 1
    shares = [
        _required(common[0].node, slot, Product(member, index), SLOPE_SHARE)
        for slot, index in group.indices.items()
    ]
    # Both start with none of the effects, since the search has been at the other end.
    flatter = search.with_terms([*common, *(term.weighted(term.weights - sign) for term in shares)])
    own = search.with_terms([*_own_equation(search.likelihood, common, group), *shares])
    if max(own.evidence, flatter.evidence) < search.evidence + LEAD:
        return search
    # Where the group has no rows, its own equation assumes less. So it wins a close contest.
    if own.evidence < flatter.evidence - CLOSE:
        return flatter
    return replace(own, terms=[replace(t, optional=True) if t in shares else t for t in own.terms])


def _small_group(search: Search, contrast: Levels) -> _Group | None:
    """Return a contrast's rarer side, if it is small and yet has rows enough to judge it by."""
    likelihood, code = search.likelihood, int(contrast.share < 0.5)
    own = contrast.sides(likelihood.values).numpy() == code
    if not FEWEST_ROWS <= own.sum() < SMALL * len(own):
        return None
    distance, indices = 0.0, {}
    for slot, index in effect_indices(likelihood, search.terms, contrast):
        heights = likelihood.heights(index)
        distance = max(distance, beyond(heights, own, tail=0.05))
        indices[slot] = replace(index, centre=index.centre + float(heights[own].mean()))
    return _Group(contrast, code, distance, indices)


def _own_equation(likelihood: Likelihood, terms: Sequence[Term], group: _Group) -> list[Term]:
    """Confine all effects and the noise's shape to the rest, and give the group its own noise."""
    ((node, mechanism),) = likelihood.mechanisms.items()
    found = []
    for term in terms:
        if _main(term, group) and term.slot in group.indices:
            # The group starts at the level which those effects gave it.
            beside = [other for other in terms if other.slot == term.slot]
            level = group.indices[term.slot].centre + _shared_level(likelihood, beside, group)
            lift = level / (group.code - group.contrast.share)
            found.append(term.weighted(term.weights + lift))
        elif _main(term, group):
            found += [] if term.slot.form in NOISE_PRIORS else [term]
        elif term.features.parents or term.slot.reshapes:
            found.append(replace(term, features=group.outside(term.features)))
        else:
            found.append(term)
    normal = not any(term.slot.reshapes for term in terms)
    for slot in mechanism.slots():
        if slot.form == "scale" or (slot.reshapes and not normal):
            features = group.inside(CONSTANT) if slot.reshapes else group.contrast
            found.append(_required(node, slot, features, NOISE_PRIORS[slot.form]))
    return found


def _with_own_level(terms: Sequence[Term], group: _Group) -> list[Term]:
    """Free the group's level where many labels share a prior, which would tie its slopes too."""
    present = {term.slot for term in terms if _main(term, group)}
    lacking = [slot for slot in group.indices if slot not in present]
    return [*terms, *(_required(terms[0].node, s, group.contrast, LEVEL_PRIOR) for s in lacking)]


def _shared_level(likelihood: Likelihood, terms: Sequence[Term], group: _Group) -> float:
    """Return what the terms in all of a parent's labels add in the group's rows."""
    row = (group.contrast.sides(likelihood.values).numpy() == group.code).argmax()
    levels = [t for t in terms if t.features.parents == group.contrast.parents]
    return sum(likelihood.effect(term)[row] for term in levels if not _main(term, group))


def _main(term: Term, group: _Group) -> bool:
    return term.features is group.contrast


def _modified(term: Term, group: _Group) -> bool:
    return group.contrast in term.features.factors and not _main(term, group)


def _required(node: str, slot: Slot, features: FeatureMap, prior: float) -> Term:
    return replace(Term.new(node, slot, features, optional=False), prior=prior)
