"""Propose sharp terms: a jump or a hinge in one parent, and a jump where two conditions meet.

A rule such as "over 50 and under a year's service" is a corner in two parents. It shows first as
a product of their lines. Each threshold is then sought in turn, with the other as a weight.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from heapq import nlargest
from itertools import combinations, product

import numpy as np

from causalfair.structural.features import Curve, FeatureMap, Jumps, Levels, Line, Product
from causalfair.structural.jumps import sharp_features, strongest_jump
from causalfair.structural.likelihood import Likelihood, Pull
from causalfair.structural.terms import MOST_INTERACTING, Parent, Term

LABELS_TRIED, MOST_LABELS = 4, 12
"""Of a column's labels, the commonest show where it jumps. Each label pays for a jump."""
LEAST_PRODUCT = 5.0
"""The log-likelihood that two parents' product must promise before their corners are sought."""
SHARP_LEAD = 6.0
"""How much more the corner must promise. The best of many places leads a little by chance."""
MOST_PAIRS, MOST_GROUPS = 3, 2


def sharp_terms(
    likelihood: Likelihood, terms: Sequence[Term], parents: Sequence[Parent]
) -> Iterator[Term]:
    """Yield the jumps, hinges and corners that could stand in place of curves and products."""
    lines = [parent.natural for parent in parents if isinstance(parent.natural, Line)]
    if not lines or likelihood.stack > MOST_LABELS:
        return
    for pull in likelihood.pulls(terms, LABELS_TRIED):
        found = [each for line in lines for each in _in_one(likelihood, terms, pull, line)]
        found += _corners(likelihood, pull, [p.natural for p in parents[:MOST_INTERACTING]])
        yield from (Term.new(terms[0].node, pull.slot, features) for features in found)


def _in_one(
    likelihood: Likelihood, terms: Sequence[Term], pull: Pull, line: Line
) -> Iterator[FeatureMap]:
    bend = np.zeros(likelihood.rows)
    for term in terms:
        curved = isinstance(term.features, Curve) and term.features.parents == line.parents
        if curved and term.slot == pull.slot:
            bend += likelihood.effect(term).reshape(likelihood.rows, -1)[:, pull.column]
    cells = likelihood.values[line.parent].numpy()
    return sharp_features(line, cells, pull.score + pull.information * bend, pull.information)


def _corners(
    likelihood: Likelihood, pull: Pull, naturals: Sequence[FeatureMap]
) -> Iterator[FeatureMap]:
    """Yield the corners of the pairs of parents that interact most, alone and in each group."""
    pairs = list(_thresholds(likelihood, pull, naturals))
    # A corner within one group may show only as that group's jump in each number.
    jumps = {f.parent: f for pair in pairs for f in pair if isinstance(f, Jumps)}
    if len(jumps) == 2 and not any(isinstance(a, Jumps) == isinstance(b, Jumps) for a, b in pairs):
        pairs.append(tuple(jumps.values()))
    groups = [features for features in naturals if isinstance(features, Levels)][:MOST_GROUPS]
    for pair in pairs:
        yield Product(*pair)
        sides = [side for group in groups if group not in pair for side in _sides(group)]
        for corner in (Product(*both) for both in product(*map(_sides, pair))):
            yield from (corner, *(Product(side, corner) for side in sides))


def _thresholds(
    likelihood: Likelihood, pull: Pull, naturals: Sequence[FeatureMap]
) -> Iterator[tuple[FeatureMap, ...]]:
    """Yield the pairs that interact most, with a jump in place of each number."""

    @cache
    def centred(features: FeatureMap) -> np.ndarray:
        heights = likelihood.features(features)[:, 0].numpy()
        return heights - np.average(heights, weights=pull.information + 1e-12)

    def promise(pair: tuple[FeatureMap, FeatureMap]) -> float:
        both = centred(pair[0]) * centred(pair[1])
        return (pull.score @ both) ** 2 / (2 * pull.information @ both**2 + 1e-12)

    def threshold(line: FeatureMap, other: FeatureMap) -> FeatureMap | None:
        if not isinstance(line, Line):
            return line
        cells, weight = likelihood.values[line.parent].numpy(), centred(other)
        return strongest_jump(line, cells, pull.score * weight, pull.information * weight**2)

    single = [features for features in naturals if features.size == 1]
    pairs = [pair for pair in combinations(single, 2) if any(isinstance(f, Line) for f in pair)]
    for one, other in nlargest(MOST_PAIRS, pairs, promise):
        if (smooth := promise((one, other))) < LEAST_PRODUCT:
            break
        second = threshold(other, threshold(one, other) or one)
        first = second and threshold(one, second)
        if first and second and promise((first, second)) > smooth + SHARP_LEAD:
            yield first, second


def _sides(features: FeatureMap) -> list[FeatureMap]:
    """Return the versions of a jump or of two labels that are zero on one side."""
    if isinstance(features, Jumps):
        return [replace(features, level=level) for level in (-0.5, 0.5)]
    if isinstance(features, Levels) and features.count == 2:
        return [replace(features, share=share) for share in (0.0, 1.0)]
    return [features]
