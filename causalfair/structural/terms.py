"""A term is a set of features with weights, and a slot is the sum of its terms.

This module lists the terms that a slot may have. `likelihood` decides which of them it gets.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor

from causalfair.structural.features import (
    CONSTANT,
    Curve,
    FeatureMap,
    Levels,
    Line,
    Powers,
    Product,
)
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.structural.records import TensorRecord
from causalfair.tables.columns import Column

MOST_WEIGHTS = 700
"""The size of the largest interaction that is tried."""
MOST_INTERACTING = 6
"""Among more parents than this, the strongest are tried in every way, the rest only as products."""
RESHAPING_PRICE = 3.0
"""A few rows in a tail can make a shape seem to vary, since their scores understate the doubt."""
SLOPE_SHARE = 0.5
"""A group's slope may differ by this share of the common one, however little noise there is."""
SKEWED = 1.5
"""With more skewness than this, a few rows would decide the slope of a plain line."""


@dataclass(frozen=True)
class Term(TensorRecord, saved_as="structural term"):
    """Features times weights, which have a normal prior. An optional term must earn its place.

    A term stays equal to itself as its prior and its weights are fitted.
    """

    node: str
    slot: Slot
    features: FeatureMap
    optional: bool
    prior: float = field(compare=False)
    """The standard deviation of each weight's prior."""
    weights: Tensor = field(compare=False)
    """Of shape (features, slot's width), after a leading axis if there are several draws."""
    doubtful: bool = field(default=False, compare=False)
    """Whether the data did not demand it, so that it counts only as far as it is probable."""

    @classmethod
    def new(cls, node: str, slot: Slot, features: FeatureMap, optional: bool = True) -> Term:
        weights = torch.zeros(features.size, slot.width, dtype=torch.float64)
        return cls(node, slot, features, optional, min(slot.widest, 3.0), weights)

    def weighted(self, weights: Tensor) -> Term:
        fixed = self.node, self.slot, self.features, self.optional
        return Term(*fixed, self.prior, weights, self.doubtful)

    @property
    def size(self) -> int:
        return self.features.size * self.slot.width

    @cached_property
    def contents(self) -> bytes:
        """The weights, as a key. Weights that are all zero are no contents."""
        array = self.weights.numpy()
        return array.tobytes() if np.count_nonzero(array) else b""

    @property
    def price(self) -> float:
        """The log evidence that it must bring beyond what any optional term must."""
        reshapes = self.slot.form == "shape" and bool(self.features.parents)
        return self.features.degrees_of_freedom + RESHAPING_PRICE * reshapes

    @property
    def intricate(self) -> bool:
        """Whether it can mimic several simpler terms at once, and so must wait for their turn."""
        if isinstance(self.features, Product):
            return isinstance(self.features.second, Curve)
        return self.slot.form == "shape" and bool(self.features.parents)


def flatten(terms: Sequence[Term], stack: int) -> Tensor:
    """Return all weights as one row, or as a row for each of the `stack` columns of their slot."""
    return torch.cat([t.weights.T if stack > 1 else t.weights.reshape(1, -1) for t in terms], 1)


def unflatten(weights: Tensor, terms: Sequence[Term]) -> list[Term]:
    """Undo `flatten`, after any leading axis of draws."""
    *draws, stack, _ = weights.shape
    parts = weights.split([term.size // stack for term in terms], -1)
    return [
        term.weighted(part.mT if stack > 1 else part.reshape(*draws, -1, term.slot.width))
        for term, part in zip(terms, parts, strict=True)
    ]


@dataclass(frozen=True)
class Parent:
    """The features of one parent. A label has no curves."""

    plain: FeatureMap
    """The indicators of a label, or the number itself."""
    natural: FeatureMap
    """The same, on a log scale if that is much less skewed, or along the labels' axes."""
    clipped: FeatureMap
    """The natural one, level beyond the training range."""
    other: FeatureMap | None = None
    """Whichever of the number and its log is not the natural one."""
    powers: tuple[FeatureMap, ...] = ()
    curve: Curve | None = None
    against_rest: tuple[Levels, ...] = ()
    """Among three labels or more, each one's contrast with all the others."""

    @classmethod
    def of(cls, column: Column, cells: np.ndarray) -> Parent:
        if column.labels is not None:
            levels = Levels(column.name, len(column.labels), float(cells.mean()))
            if len(column.labels) == 2:
                return cls(levels, levels, levels)
            codes, counts = np.unique(cells, return_counts=True)
            contrasts = tuple(
                Levels(column.name, 2, share, label=int(code))
                for code, share in zip(codes, (counts / len(cells)).tolist(), strict=True)
            )
            if not column.ordered:
                return cls(levels, levels, levels, against_rest=contrasts)
            # Ordered labels share a trend, from which each may depart.
            trend = Line.over(column.name, cells)
            return cls(levels, trend, trend, levels, against_rest=contrasts)
        plain = Line.over(column.name, cells)
        powers = tuple(Powers(plain, plain.within(cells), degree) for degree in (2, 3))
        natural, other = plain, None
        if (origin := _origin(cells)) is not None:
            other = Line.over(column.name, cells, origin)
            skew = skewness(cells)
            if skew > SKEWED or 2 * abs(skewness(np.log(cells - origin))) + 0.5 < skew:
                natural, other = other, plain
        clipped, curve = natural.within(cells), Curve.over(natural, cells)
        return cls(plain, natural, clipped, other, powers, curve)

    def curves(self, waves: int) -> list[FeatureMap]:
        return [] if self.curve is None else [replace(self.curve, waves=waves)]

    @property
    def others(self) -> list[FeatureMap]:
        return [] if self.other is None else [self.other]


def _origin(cells: np.ndarray) -> float | None:
    """Return where a number's log would start: at a true zero, or just below a long right tail."""
    least = float(cells.min())
    if 0 < 1.5 * least < cells.max():
        return 0.0
    if skewness(cells) > SKEWED:
        return least - float(np.median(cells[cells > least] - least)) / 2
    return None


def skewness(cells: np.ndarray) -> float:
    standard = (cells - cells.mean()) / (cells.std() or 1.0)
    return float(standard @ (standard * standard)) / len(cells)


def main_terms(
    node: str, mechanism: Mechanism, parents: Collection[Parent]
) -> tuple[list[Term], list[Term]]:
    """Return the required and the optional terms that each depend on one parent at most."""
    required: list[Term] = []
    optional: list[Term] = []
    for slot in mechanism.slots():
        needed, offered = ([], [CONSTANT]) if slot.reshapes else ([CONSTANT], [])
        needed = [] if slot.relative else needed
        for parent in parents:
            match slot.form:
                case "linear":
                    needed.append(parent.plain)
                case "flexible":
                    # Each label's own level is estimated, whichever labels it is like.
                    labelled = isinstance(parent.natural, Levels)
                    needed.append(parent.plain if labelled else parent.natural)
                    # Many labels share the rows among them, and cannot afford a fine curve each.
                    curves = parent.curves(28 if slot.width <= 3 else 10)
                    offered += [*parent.powers, *parent.others, *curves]
                case "scale":
                    offered += [parent.clipped, *parent.curves(1), *parent.curves(8)]
                    offered += [other for other in parent.others if isinstance(other, Levels)]
                case "skew" | "shape" if parent.clipped.size <= 6:
                    offered.append(parent.clipped)
        required += [Term.new(node, slot, features, optional=False) for features in needed]
        optional += [Term.new(node, slot, features) for features in offered]
    return required, optional


def interactions(
    node: str, mechanism: Mechanism, parents: Sequence[Parent], sharp: Sequence[FeatureMap] = ()
) -> Iterator[Term]:
    """Yield the terms in two parents, given the strongest first, and the jumps that were found."""
    for slot in mechanism.slots():
        found: list[FeatureMap] = []
        if slot.form == "flexible":
            single = [p.natural for p in parents if p.natural.size == 1][: 2 * MOST_INTERACTING]
            found += [Product(*pair) for pair in combinations(single, 2)]
            for pair in combinations(parents[:MOST_INTERACTING], 2):
                found += _between(*sorted(pair, key=lambda parent: parent.curve is not None))
            lines = [parent.natural for parent in parents[:MOST_INTERACTING]]
            pairs = [*product(lines, sharp), *combinations(sharp, 2)]
            found += [Product(a, b) for a, b in pairs if a.parents != b.parents]
        elif slot.form == "scale":
            found += [Product(a.clipped, b.clipped) for a, b in combinations(parents[:4], 2)]
        for features in found:
            if features.size <= 64 and features.size * slot.width <= MOST_WEIGHTS:
                yield Term.new(node, slot, features)


def _between(first: Parent, second: Parent) -> Iterator[FeatureMap]:
    """Yield the interactions of two parents, but for the product of two single features."""
    if first.plain.size * second.plain.size > 1:
        yield Product(first.natural, second.natural)
    if (first.plain, second.plain) != (first.natural, second.natural):
        yield Product(first.plain, second.plain)
    if first.curve is None:
        yield from (Product(first.plain, curve) for curve in second.curves(10))
    else:
        yield Product(*first.curves(6), *second.curves(6))


def plausible_terms(node: str, mechanism: Mechanism, parents: Sequence[Parent]) -> list[Term]:
    """Return the simple departures that any mechanism may have unseen, the smallest first."""
    terms = []
    for slot in mechanism.slots():
        found: list[FeatureMap] = []
        if slot.form == "flexible":
            for parent in parents:
                # A curve levels off beyond the rows, so a square carries the doubt out there.
                skewed = parent.natural is not parent.plain
                found += [*parent.curves(6), *(parent.others if skewed else parent.powers[:1])]
            for pair in combinations(parents[: 2 * MOST_INTERACTING], 2):
                first, second = sorted(pair, key=lambda parent: parent.curve is not None)
                found.append(Product(first.natural, second.natural))
                if first.curve is None:
                    found += [Product(first.plain, curve) for curve in second.curves(4)]
        elif slot.form in ("scale", "skew"):
            found += [] if slot.relative else [CONSTANT]
            found += [parent.clipped for parent in parents]
        terms += [Term.new(node, slot, features) for features in found]
    return sorted(terms, key=lambda term: (term.size, len(term.features.parents)))
