"""Terms that a fit so far suggests. Those that any fit may have are listed in `terms`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import combinations, product

import numpy as np

from causalfair.structural.features import FeatureMap, Index, Levels, Line, Product, Several
from causalfair.structural.jumps import MOST_JUMPS, sharp_features
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.mechanisms.base import Slot
from causalfair.structural.terms import MOST_INTERACTING, Parent, Term, flatten

UNSEEN = 0.1
"""The share of rows beyond a label's own range from which it may depart from the others there."""
NARROW = 0.2
"""A label is narrow if this share of all rows, twice the usual, is beyond its own middle 90%."""


def proportional_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Yield, for a group, a change in proportion to all that the others do.

    This is Tukey's (1949) one degree of freedom for non-additivity. A group that is too small to
    show any slope of its own may still show that all of them are flatter.
    """
    paired = contrasts(parents)[:MOST_INTERACTING]
    for contrast in [*paired, *narrow_labels(likelihood, terms, parents)]:
        for slot, index in effect_indices(likelihood, terms, contrast):
            # With two labels, the share of a lone effect is an ordinary product.
            if len(index.features.parts) > 1 or contrast not in paired:
                products = [Product(contrast, index), *_unseen(contrast, index, likelihood)]
                yield from (Term.new(terms[0].node, slot, product) for product in products)


def contrasts(parents: Sequence[Parent]) -> list[Levels]:
    """Return the one feature of each parent that has two labels."""
    return [p.plain for p in parents if isinstance(p.plain, Levels) and p.plain.size == 1]


def narrow_labels(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> list[Levels]:
    """Among three labels or more, return those whose rows miss much of what other parents do.

    Products give all labels one prior, so labels that agree would otherwise vouch for these.
    """
    missing: dict[Levels, float] = {}
    for parent in (parent for parent in parents if len(parent.against_rest) > 1):
        for _, index in effect_indices(likelihood, terms, parent.against_rest[0]):
            heights = likelihood.heights(index)
            for contrast in parent.against_rest:
                own = contrast.sides(likelihood.values).numpy() == 1
                if own.any() and (share := beyond(heights, own, tail=0.05)) >= NARROW:
                    # Counted in its own rows, since a handful are narrow by mere chance.
                    missing[contrast] = max(missing.get(contrast, 0), share * own.sum())
    return nlargest(MOST_INTERACTING, missing, missing.__getitem__)


def narrow_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Yield each narrow label's own level, slopes and curves, as one of two labels would have."""
    numbers = [parent for parent in parents[:MOST_INTERACTING] if parent.curve is not None]
    effects = [features for parent in numbers for features in (parent.natural, *parent.curves(4))]
    for contrast in narrow_labels(likelihood, terms, parents):
        own = [contrast, *(Product(contrast, features) for features in effects)]
        for slot, _ in effect_indices(likelihood, terms, contrast):
            yield from (Term.new(terms[0].node, slot, features) for features in own)


def effect_indices(
    likelihood: Likelihood, terms: Sequence[Term], contrast: Levels
) -> Iterator[tuple[Slot, Index]]:
    """Yield each flexible slot, with all that the parents other than one label do to it."""
    varying = [term for term in terms if term.features.parents and term.slot.width == 1]
    for slot in dict.fromkeys(term.slot for term in varying if term.slot.form == "flexible"):
        others = [t for t in varying if t.slot == slot and not _by_label(t.features, contrast)]
        if others:
            centre = float(sum(likelihood.effect(term).mean() for term in others))
            features = Several(tuple(term.features for term in others))
            yield slot, Index(features, flatten(others, 1).T, centre)


def _by_label(features: FeatureMap, contrast: Levels) -> bool:
    """Whether some features are a contrast's labels, or a product with them."""
    if isinstance(features, Product):
        return any(_by_label(factor, contrast) for factor in features.factors)
    return features.parents == contrast.parents


def turning_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Yield each product of two numbers by group. If its sign turns, no two parents show it.

    Both groups must span both numbers, since a product runs wild beyond a group's rows.
    """
    naturals = [parent.natural for parent in parents[:MOST_INTERACTING]]
    values = {name: cells.numpy() for name, cells in likelihood.values.items()}
    slots = dict.fromkeys(t.slot for t in terms if t.slot.form == "flexible" and t.slot.width == 1)
    for contrast in (f for f in naturals if isinstance(f, Levels) and f.size == 1):
        codes = values[contrast.parent]
        lines = [f for f in naturals if isinstance(f, Line) and _spanned(values[f.parent], codes)]
        for slot, pair in product(slots, combinations(lines, 2)):
            yield Term.new(terms[0].node, slot, Product(contrast, Product(*pair)))


def _spanned(cells: np.ndarray, codes: np.ndarray) -> bool:
    return all(beyond(cells, codes == code) < UNSEEN for code in np.unique(codes))


def beyond(cells: np.ndarray, own: np.ndarray, tail: float = 0.0) -> float:
    """Return the share of cells outside the range of one label's `own`, less a `tail` each side."""
    some = cells[own]
    low, high = np.quantile(some, [tail, 1 - tail]) if tail else (some.min(), some.max())
    return float(np.mean((cells < low) | (cells > high)))


def joint_terms(terms: Sequence[Term]) -> Iterator[Term]:
    """Yield, where one label modifies two effects, its product with both at once."""
    products = [t for t in terms if isinstance(t.features, Product) and t.size <= MOST_JUMPS]
    for one, other in combinations(products, 2):
        shared = set(one.features.factors) & set(other.features.factors)
        if one.slot == other.slot and len(shared) == 1 and isinstance(hub := shared.pop(), Levels):
            both = [f for f in one.features.factors + other.features.factors if f is not hub]
            yield Term.new(one.node, one.slot, Product(hub, Product(*both)))


def spreading_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Yield, where a scale follows both a group and a number, that group's own curve in it."""
    for slot in dict.fromkeys(term.slot for term in terms if term.slot.form == "scale"):
        followed = {name for t in terms if t.slot == slot for name in t.features.parents}
        used = [parent for parent in parents if parent.plain.parents[0] in followed]
        for contrast, parent in product(contrasts(used), used):
            products = (Product(contrast, curve) for curve in parent.curves(6))
            yield from (Term.new(terms[0].node, slot, features) for features in products)


def _unseen(contrast: Levels, index: Index, likelihood: Likelihood) -> Iterator[Product]:
    """Yield, for a label whose rows miss much of an index's range, its departure out there."""
    heights, codes = likelihood.heights(index), contrast.sides(likelihood.values).numpy()
    for code in np.unique(codes).tolist():
        if beyond(heights, codes == code) > UNSEEN:
            own = heights[codes == code]
            indicator = replace(contrast, share=1 - code)
            yield Product(indicator, replace(index, low=own.min().item(), high=own.max().item()))


def modifying_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Among many parents, yield the products that the scores point to.

    A treatment may change many slopes a little. So the parents that do so most are also offered
    times all the others at once, which lets weak interactions vouch for one another.
    """
    node, lines = terms[0].node, [p.clipped for p in parents if p.clipped.size == 1]
    if len(lines) < 3 or len(parents) <= MOST_INTERACTING:
        return
    design = Several(tuple(lines))(likelihood.values).numpy()
    for slot, _, score, information in likelihood.pulls(terms):
        variances = (design**2).T * score**2 @ design**2
        squares = np.triu((design.T * score @ design) ** 2 / (variances + 1e-300), 1)
        for best in np.argsort(-squares, axis=None)[: MOST_INTERACTING * 2]:
            first, second = divmod(best, len(lines))
            if first < second:
                yield Term.new(node, slot, Product(lines[first], lines[second]))
        totals = (squares + squares.T).sum(0)
        for hub in np.argsort(-totals)[:3]:
            others = Several(tuple(line for line in lines if line is not lines[hub]))
            yield Term.new(node, slot, Product(lines[hub], others))
        if labels := [at for at, line in enumerate(lines) if isinstance(line, Levels)]:
            hub = max(labels, key=totals.__getitem__)
            contrast = design[:, hub]
            for parent in parents:
                if isinstance(line := parent.natural, Line):
                    cells = likelihood.values[line.parent].numpy()
                    sharp = sharp_features(line, cells, score * contrast, information * contrast**2)
                    for features in (*parent.curves(8), *sharp):
                        yield Term.new(node, slot, Product(lines[hub], features))
