"""Fit the weights of terms by the likelihood of the mechanisms' own distributions.

Slots are linear in the weights, so one backward pass gives every row's score, and with it the
Fisher information. That gives Newton steps, the choice of terms (see `quadratic`) and the Laplace
approximation of the weights' uncertainty, for any mechanism.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from causalfair.scm.distributions import Coupled
from causalfair.scm.program import Equation, Program, Values, log_likelihood
from causalfair.structural.descent import descend
from causalfair.structural.equations import sum_terms
from causalfair.structural.features import FeatureMap, Index, Product, each_times_each
from causalfair.structural.mechanisms.base import Mechanism, Slot
from causalfair.structural.quadratic import ENTRY_PRICE, Information, Quadratic, whitener
from causalfair.structural.terms import Term, flatten, unflatten

MOST_RESTARTS = 25
GLANCE = 2000
"""So many rows show whether a fair share of all is explained with certainty."""
Scores: TypeAlias = tuple[dict[tuple[str, str], Tensor], Values | None]
"""Each row's gradient in each node's slots, and each slot's information where that is known."""


class Pull(NamedTuple):
    """How far each row would move one `column` of a slot: its score, and its information."""

    slot: Slot
    column: int
    score: np.ndarray
    information: np.ndarray


class Likelihood:
    """The likelihood of some nodes' values, given their parents', as a function of terms."""

    def __init__(self, mechanisms: Mapping[str, Mechanism], values: Values) -> None:
        self.mechanisms, self.values = mechanisms, values
        self.rows = next(iter(values.values())).shape[-1]
        self.negligible = min(self.rows / 4000, 5)
        """A gain in log-likelihood that is not worth another pass over the rows."""
        self._slack = 1.0
        self._features: dict[FeatureMap, Tensor] = {}
        self._totals: dict[object, float] = {}
        """Log-likelihoods. The search often comes back to the same weights with other priors."""
        self._latest: tuple[list[Term], np.ndarray] = [], np.zeros(0)
        """The information that was last worked out, and its terms. It changes slowly."""
        self._scored: tuple[object, Scores] = None, ({}, None)
        """The scores that were last worked out, and their weights. A climb ends with them."""
        slots = [slot for mechanism in mechanisms.values() for slot in mechanism.slots()]
        self.stack = slots[0].width if len(slots) == 1 else 1
        """How many separate matrices the information is: one for each label of a lone slot."""

    def exacting(self) -> Likelihood:
        """Return the same likelihood, with climbs that end ten times nearer to the top."""
        exacting = copy(self)
        exacting._slack = 0.1
        return exacting

    def features(self, features: FeatureMap) -> Tensor:
        if features not in self._features:
            if isinstance(features, Product):
                tensor = each_times_each(*map(self.features, features.factors))
            else:
                tensor = features(self.values)
            # Feature by feature in memory, which is how the information reads them.
            self._features[features] = tensor.mT.contiguous().mT if tensor.dim() == 2 else tensor
        return self._features[features]

    def effect(self, term: Term) -> np.ndarray:
        """Return what a term adds to its slot in each row."""
        return (self.features(term.features) @ term.weights).numpy().squeeze()

    def heights(self, index: Index) -> np.ndarray:
        """Return an index in each row, from the features that are at hand."""
        weights = index.weights.split([part.size for part in index.features.parts])
        parts = zip(index.features.parts, weights, strict=True)
        effects = [self.features(part) @ own for part, own in parts]
        return sum(effects[1:], effects[0])[:, 0].numpy() - index.centre

    def predictors(self, terms: Sequence[Term]) -> dict[str, dict[str, Tensor]]:
        """Return the values of each node's slots."""
        # A term without weights is needed only if its slot has no other.
        firsts = {(term.node, term.slot.name): term for term in reversed(terms)}
        terms = [t for t in terms if t.contents or t is firsts[t.node, t.slot.name]]
        return {
            node: sum_terms([term for term in terms if term.node == node], self.features)
            for node in self.mechanisms
        }

    def log_likelihoods(self, predictors: Mapping[str, Values]) -> Tensor:
        """Return each row's log-likelihood."""
        # The slots are worked out from features that are kept, so the sites read no parents.
        equations = {
            node: Equation((), partial(self._distribution, node, predictors[node]))
            for node in self.mechanisms
        }
        return log_likelihood(Program(equations), self.values)

    def _distribution(self, node: str, predictors: Values, _: Values) -> Coupled:
        return self.mechanisms[node].distribution(predictors, self.values)

    def log_posterior(self, terms: Sequence[Term]) -> float:
        if (key := _key(terms)) not in self._totals:
            self._totals[key] = self.log_likelihoods(self.predictors(terms)).sum().item()
        return -math.inf if math.isnan(self._totals[key]) else self._totals[key] + _log_prior(terms)

    def maximise(self, terms: Sequence[Term]) -> list[Term]:
        """Return the terms with their most probable weights."""
        for restart in range(MOST_RESTARTS):
            terms, finished = self._climb(terms, anew=restart > 0)
            if finished:
                break
        return list(terms)

    def select(
        self, terms: list[Term], candidates: Sequence[Term], afresh: bool, keep_priors: bool
    ) -> tuple[list[Term], list[float]]:
        """Return the terms that the evidence favours, and what each one offered is worth.

        If `afresh`, the optional `terms` compete for their places like the candidates. With
        `keep_priors`, the very same `terms` come back unless one is added or dropped.
        """
        every = [*terms, *candidates]
        weights = flatten(every, self.stack).numpy()
        quadratic = Quadratic(every, len(terms), weights, *self._derivatives(every), afresh)
        worth = quadratic.select()
        if keep_priors and set(quadratic.priors) == set(range(len(terms))):
            return terms, worth
        kept = [replace(every[index], prior=prior) for index, prior in quadratic.priors.items()]
        self.remember(kept, quadratic.information())
        if moved := self.stepped(kept, quadratic.weights(), terms):
            return moved, worth
        best = torch.tensor(quadratic.weights())
        steps = (unflatten(flatten(kept, self.stack).lerp(best, at), kept) for at in (0.4, 1))
        return max([kept, *steps], key=self.log_posterior), worth

    def stepped(
        self, terms: list[Term], weights: np.ndarray, before: Sequence[Term]
    ) -> list[Term] | None:
        """Return the terms with a quadratic's best `weights`, or None if those overshoot."""
        moved = unflatten(torch.tensor(weights), terms)
        # A climb starts with the gradient, so it is worked out along with the likelihood.
        least = self.log_posterior(before) - _log_prior(before) - weights.size
        return moved if self._with_gradient(weights, moved)[0] > least else None

    def evidence(self, terms: Sequence[Term]) -> float:
        """Return the Laplace approximation of the log marginal likelihood, less a penalty."""
        volume = np.log(np.diagonal(self._whitener(terms), axis1=1, axis2=2)).sum()
        volume -= sum(term.size * np.log(term.prior) for term in terms)
        penalty = sum(ENTRY_PRICE * t.optional + t.price for t in terms)
        penalty += sum(mechanism.degrees_of_freedom for mechanism in self.mechanisms.values())
        return float(self.log_posterior(terms) + volume - penalty)

    def uncertainty(self, terms: Sequence[Term]) -> Tensor:
        """Return R, for which the weights' posterior is about that of weights + R · noise.

        Where parents determine a label, the likelihood is a plateau with cliffs that its curvature
        does not show. So the priors are narrowed until draws explain the rows as they should.
        """
        plateau = self._has_plateau(terms)
        # Elsewhere cliffs come from a shape that hugs an edge, and a rare group's doubt must stay.
        if not plateau and all(term.slot.form != "shape" for term in terms):
            return torch.tensor(self._whitener(terms)).mT
        centre = flatten(terms, self.stack)
        noise = torch.tensor(np.random.default_rng(0).normal(size=(*centre.shape, 2)))
        least = self.log_posterior(terms) - 2 * centre.numel() - 20
        for narrowing in 3.0 ** -np.arange(12 if plateau else 3):
            narrowed = [
                replace(term, prior=term.prior * narrowing)
                if plateau or term.slot.form == "shape"
                else term
                for term in terms
            ]
            root = torch.tensor(self._whitener(narrowed)).mT
            draws = (unflatten(centre + step, terms) for step in (root @ noise).unbind(-1))
            if all(self.log_posterior(draw) > least for draw in draws):
                break
        return root

    def _has_plateau(self, terms: Sequence[Term]) -> bool:
        """Whether there may be weights that explain many rows with certainty."""
        mechanism, *others = self.mechanisms.values()
        if others or mechanism.categorical:
            return True
        some = self
        if self.rows > 3 * GLANCE:
            some = Likelihood(self.mechanisms, {n: x[:GLANCE] for n, x in self.values.items()})
        log_likelihoods = some.log_likelihoods(some.predictors(terms))
        return bool(((log_likelihoods > -0.01) & (log_likelihoods <= 0)).double().mean() > 0.05)

    def curvature(self, terms: Sequence[Term]) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-likelihood's gradient in the weights, and their whole information."""
        gradient, information = self._derivatives(terms)
        return gradient, information.within(slice(None))

    def remember(self, terms: Sequence[Term], information: np.ndarray) -> None:
        """Note the information of some terms, so that it need not be worked out again."""
        self._latest = list(terms), information

    def _climb(self, terms: Sequence[Term], anew: bool) -> tuple[list[Term], bool]:
        """Climb in whitened weights. Return the terms, and whether they are at the top."""
        gradient = self._update_information(terms, anew)
        start, whiten = flatten(terms, self.stack).numpy(), self._whitener(terms)
        precisions = self._precisions(terms)

        def moved(step: np.ndarray) -> np.ndarray:
            return start + (step.reshape(self.stack, 1, -1) @ whiten)[:, 0]

        def whitened_slope(weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
            return (whiten @ (weights * precisions - gradient)[..., None]).ravel()

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            weights = moved(step)
            total, gradient = self._with_gradient(weights, terms)
            return (weights**2 * precisions).sum() / 2 - total, whitened_slope(weights, gradient)

        if gradient is None:
            first = loss(np.zeros(start.size))
        else:
            first = -self.log_posterior(terms), whitened_slope(start, gradient)
        tolerance = max(start.size**0.5 / 12, self.negligible) * self._slack
        step, finished = descend(loss, *first, tolerance, self.rows)
        return unflatten(torch.tensor(moved(step)), terms), finished

    def _with_gradient(
        self, weights: np.ndarray, terms: Sequence[Term]
    ) -> tuple[float, np.ndarray]:
        """Return the log-likelihood of the terms with other `weights`, and its gradient in them."""
        moved = unflatten(torch.tensor(weights), terms)
        scores, _ = self.scores(moved, by_row=False)
        slopes = [_summed(self.features(t.features), scores[t.node, t.slot.name]) for t in moved]
        rows = [slope.T if self.stack > 1 else slope.reshape(1, -1) for slope in slopes]
        return self._totals[_key(moved)], torch.cat(rows, 1).nan_to_num(0).numpy()

    def _update_information(self, terms: Sequence[Term], anew: bool = False) -> np.ndarray | None:
        """Work out the information unless it is at hand, and then also return the gradient."""
        if not anew and self._latest[0] == list(terms):
            return None
        gradient, information = self.curvature(terms)
        self.remember(terms, information)
        return gradient

    def _whitener(self, terms: Sequence[Term]) -> np.ndarray:
        self._update_information(terms)
        return whitener(self._latest[1], self._precisions(terms))

    def _precisions(self, terms: Sequence[Term]) -> np.ndarray:
        return np.repeat([t.prior**-2 for t in terms], [t.size // self.stack for t in terms])

    def scores(self, terms: Sequence[Term], by_row: bool = True) -> Scores:
        """Return the slots' scores. Unless `by_row`, a wide and constant slot's are summed."""
        (node, mechanism), *others = self.mechanisms.items()
        varying = {(t.node, t.slot.name) for t in terms if t.features.parents or t.slot.width == 1}
        by_slot = {(t.node, t.slot.name): by_row or (t.node, t.slot.name) in varying for t in terms}
        if (key := (_key(terms), by_slot)) == self._scored[0] and not others:
            return self._scored[1]
        predictors, leaves = self.predictors(terms), {}
        for (name, slot), each_row in by_slot.items():
            tensor = predictors[name][slot]
            tensor = tensor.expand(self.rows, -1) if each_row and tensor.dim() == 1 else tensor
            predictors[name][slot] = leaves[name, slot] = tensor.requires_grad_()
        total = self.log_likelihoods(predictors).sum()
        self._totals[key[0]] = total.item()
        scores = dict(zip(leaves, torch.autograd.grad(total, list(leaves.values())), strict=True))
        with torch.no_grad():
            self._scored = (
                key,
                (scores, None if others else mechanism.information(predictors[node])),
            )
        return self._scored[1]

    def pulls(self, terms: Sequence[Term], labels: int = 0) -> Iterator[Pull]:
        """Yield the pull on each flexible slot that is one number, or on its commonest `labels`."""
        scores, known = self.scores(terms)
        for node, slot in dict.fromkeys((term.node, term.slot) for term in terms):
            if slot.form != "flexible" or not (slot.width == 1 or labels):
                continue
            score = scores[node, slot.name]
            if known is None:
                # A row that is silent on a slot, as a zero is on an amount, has no score.
                heard = (score != 0).double()
                information = heard * score.square().sum(0) / heard.sum(0).clamp(min=1)
            else:
                information = known[slot.name].expand_as(score)
            for at in information.sum(0).argsort(descending=True)[: labels or 1].tolist():
                yield Pull(slot, at, score[:, at].numpy(), information[:, at].numpy())

    def _derivatives(self, terms: Sequence[Term]) -> tuple[np.ndarray, Information]:
        """Return the log-likelihood's gradient in the weights, and their information."""
        scores, known = self.scores(terms)
        sizes = [term.size // self.stack for term in terms]
        root = torch.empty(sum(sizes), self.rows, dtype=torch.float64)
        parts = list(zip(terms, root.split(sizes), strict=True))
        if known is None and self.stack == 1:
            for term, part in parts:
                part[:] = _row_scores(
                    self.features(term.features), scores[term.node, term.slot.name]
                )
            return root.sum(1)[None].numpy(), Information(root.numpy())
        gradient = []
        for term, part in parts:
            part[:] = self.features(term.features).expand(self.rows, -1).T
            score = scores[term.node, term.slot.name]
            gradient.append(part @ score)
            weights = score**2 if known is None else known[term.slot.name].expand_as(score)
            if self.stack == 1:
                part *= weights.sqrt().T
        if self.stack > 1:
            information = Information(root.numpy(), row_weights=weights.T.contiguous().numpy())
        else:
            slots = np.unique([term.slot.name for term in terms], return_inverse=True)[1]
            information = Information(root.numpy(), slots=np.repeat(slots, sizes))
        return torch.cat(gradient).T.numpy(), information


def _log_prior(terms: Sequence[Term]) -> float:
    return -sum(np.square(term.weights.numpy() / term.prior).sum() for term in terms) / 2


def _summed(features: Tensor, score: Tensor) -> Tensor:
    """Return the gradient in a term's weights, summed over the rows and their particles."""
    if features.dim() == 1:
        return score.reshape(-1, score.shape[-1]).sum(0, keepdim=True)
    product = features.mT @ score
    return product.sum(0) if product.dim() > 2 else product


def _key(terms: Sequence[Term]) -> object:
    """Return what the likelihood depends on: the weights that are not all zero."""
    return tuple((term, term.contents) for term in terms if term.contents)


def _row_scores(features: Tensor, score: Tensor) -> Tensor:
    """Return the gradient in each weight for each row, summed over the row's particles."""
    if features.dim() < score.dim() == 3:
        score = score.sum(0)
    product = torch.atleast_2d(features).mT[..., None, :] * score.mT[..., None, :, :]
    return (product.sum(0) if product.dim() == 4 else product).flatten(0, 1)
