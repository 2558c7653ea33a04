"""Infer what a row does not show: its latent variables and its empty cells.

A row's unknowns fall into groups that are independent given the rest. Each group is integrated on
a fixed set of points in the space of its noise, which is moved and stretched until it covers that
row's posterior: adaptive quadrature (Naylor and Smith, 1982). Nothing is random, so a row's answer
does not depend on the other rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, cast

import numpy as np
import torch
from pyro.poutine.messenger import Messenger
from scipy.special import ndtri
from scipy.stats import qmc
from torch import Tensor

from causalfair.scm.counterfactuals import Replay, Site, Uniforms
from causalfair.scm.distributions import Coupled
from causalfair.scm.normal import normal_log_density
from causalfair.scm.program import Program, Values, by_site, isolated

MOST_PARTICLES = 2**17
"""How many points, over all rows, are held at once."""
SETTLED = 0.6
"""A row's points stay once their log width changes by less, and their mean by twice this."""
Placement: TypeAlias = tuple[Tensor, Tensor]
"""The mean of each row's unknown noise, and the triangular root of its covariance."""


@dataclass(frozen=True)
class Quadrature:
    """Points and log weights that integrate a function much like a standard normal density."""

    points: Tensor
    log_weights: Tensor


@cache
def grid(size: int, reach: float) -> Quadrature:
    """Return the trapezoid rule, which for one smooth unknown needs very few points."""
    points = torch.linspace(-reach, reach, size, dtype=torch.float64)
    return Quadrature(points[:, None], (points[1] - points[0]).log().expand(size))


@cache
def scatter(size: int, unknowns: int) -> Quadrature:
    """Return Sobol points, spread a little wider than the normal, and importance weights."""
    # Mirroring balances any number of points, where SciPy would warn of all but a power of two.
    half = qmc.Sobol(unknowns, rng=0).random_base2(size.bit_length())[: size // 2]
    points = torch.tensor(ndtri(np.vstack([half, 1 - half])))
    points = points[points[:, 0].argsort()]  # so that even picks are even in the first unknown
    return Quadrature(
        1.2 * points, unknowns * np.log(1.2) - np.log(size) - normal_log_density(points).sum(1)
    )


class Propose(Messenger):
    """Give each site its fact where it has one, and elsewhere the value that given noise leads to.

    Args:
        facts: Each site's values, of shape (rows,).
        noise: Each unknown site's standard normal noise, of shape (points, rows).
        unknown: The rows in which each of those sites is unknown.
        involved: The rows in which each site, or one of its parents, is unknown.
        log_weights: Of shape (points, rows). The log probability of the facts is added to it.
    """

    def __init__(
        self, facts: Values, noise: Values, unknown: Values, involved: Values, log_weights: Tensor
    ) -> None:
        super().__init__()
        self._facts, self._noise, self._unknown = by_site(facts), by_site(noise), by_site(unknown)
        self._rows = {str(n): slice(None) if rows.all() else rows for n, rows in involved.items()}
        self._log_weights = log_weights

    def _pyro_parents(self, site: Site) -> None:
        rows = self._rows[site["name"]]
        site["args"] = ({cause: value[..., rows] for cause, value in site["args"][0].items()},)

    def _pyro_sample(self, site: Site) -> None:
        if site["is_observed"]:
            return
        name, distribution = site["name"], site["fn"]
        rows, value = self._rows[name], self._facts[name]
        if name not in self._unknown:
            log_weight = distribution.relaxed_log_prob(value[rows])
        else:
            unknown = self._unknown[name][rows]
            guess, log_weight = distribution.propose(self._noise[name][:, rows])
            if not unknown.all():
                guess = guess.where(unknown, value[rows])
                log_weight = torch.where(unknown, log_weight, distribution.relaxed_log_prob(guess))
            value = value.repeat(len(guess), 1)
            value[:, rows] = guess
        self._log_weights[:, rows] += log_weight
        site.update(value=value, done=True)


class Unknowns:
    """One group of unknowns in each of some rows. The groups have one size, but not one makeup."""

    def __init__(self, program: Program, values: Values, masks: Values) -> None:
        """`masks` says, for each node that is unknown anywhere, in which rows it is."""
        self.program, self.values, self.masks = program, values, masks
        stacked = torch.stack(list(masks.values()))
        self.rows, self.size = stacked.shape[1], int(stacked[:, 0].sum())
        self._axes = dict(zip(masks, (stacked.cumsum(0) - 1).clamp(min=0), strict=True))
        self._numbers = torch.zeros(self.rows, self.size, dtype=torch.bool)
        for name, mask in masks.items():
            if not program.equations[name].categorical:
                self._numbers[mask, self._axes[name][mask]] = True
        self.single = self.size == 1 and bool(self._numbers.all())
        """Whether each group is one number."""

    def locate(self, start: Placement | None = None) -> Placement:
        """Find each row's posterior, by moving the points until their moments match."""
        rule, elite = (grid(13, 3.6), 2) if self.single else (scatter(64, self.size), 8)
        identity = torch.eye(self.size, dtype=torch.float64)
        prior = identity.new_zeros(self.rows, self.size), identity.expand(self.rows, -1, -1)
        mean, root = (part.clone() for part in start or prior)
        rows = self._numbers.any(1).nonzero()[:, 0]
        for _ in range(20 if self.single else 10):
            if not len(rows):
                break
            log_weights = self.particles(rule, (mean, root), rows)[1].T
            shift, stretch = _moments(rule.points, log_weights, elite, self._numbers[rows])
            mean[rows] += (root[rows] * shift[:, None]).sum(2)
            root[rows] @= stretch
            change = stretch.diagonal(dim1=1, dim2=2).log().abs().maximum(shift.abs() / 2)
            rows = rows[change.amax(1) > SETTLED]
        return mean, root

    def particles(
        self, rule: Quadrature, placement: Placement, rows: Tensor | slice = slice(None)
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return values of shape (points, rows), and log weights that sum to the likelihood."""
        mean, root = (part[rows] for part in placement)
        noise = mean + (rule.points @ root.flatten(0, 1).T).unflatten(1, root.shape[:2])
        log_weights = normal_log_density(noise).sum(2) + rule.log_weights[:, None]
        log_weights += root.diagonal(dim1=1, dim2=2).log().sum(1)
        facts = {name: tensor[rows] for name, tensor in self.values.items()}
        unknown = {name: mask[rows] for name, mask in self.masks.items() if mask[rows].any()}
        own = {n: noise.take_along_dim(self._axes[n][None, rows, None], 2)[..., 0] for n in unknown}
        involved = {}
        for node, parents in self.program.parents.items():
            if family := [unknown[name] for name in (node, *parents) if name in unknown]:
                # An empty cell that is none of the unknowns is no evidence about them.
                tells = ~facts[node].isnan() | unknown.get(node, False)
                if (rows_involved := torch.stack(family).any(0) & tells).any():
                    involved[node] = rows_involved
        with isolated(), Propose(facts, own, unknown, involved, log_weights):
            values = facts | self.program.part(involved, facts)()
        return values, log_weights.nan_to_num(-1e300, neginf=-1e300)


def _moments(points: Tensor, log_weights: Tensor, elite: int, numbers: Tensor) -> Placement:
    """Return the moments of each row's weighted points. Only its `numbers` move, and no label."""
    weights, identity = log_weights.softmax(1), torch.eye(points.shape[1], dtype=torch.float64)
    # Where too few points carry weight to show a spread, the best few stand in for them.
    thin = weights.square().sum(1, keepdim=True) > 1 / elite
    best = torch.zeros_like(weights).scatter_(1, log_weights.topk(elite).indices, 1 / elite)
    weights = best.where(thin, weights)
    mean = weights @ points * numbers
    outer = mean[:, :, None] * mean[:, None]
    second = (weights @ (points[:, :, None] * points[:, None]).flatten(1)).view_as(outer)
    # A long shift widens the search, since the posterior may lie farther still.
    reach = (thin * mean.square().sum(1, keepdim=True) / 30)[..., None]
    spread = second + (reach - 1) * outer + 1e-3 * identity
    spread = spread.where(numbers[:, None] & numbers[..., None], identity)
    return mean, spread.sqrt() if len(identity) == 1 else torch.linalg.cholesky(spread)


def complete(program: Program, values: Values, uniforms: Uniforms, points: int = 256) -> Values:
    """Return `values`, of shape (rows,), with draws from the posterior in place of each NaN.

    A node with a NaN gains a leading axis of draws. `points` integrate a group of several unknowns.
    """
    empty = [name for name, value in values.items() if value.isnan().any()]
    levels = {name: uniforms(f"value of {name}", 1)[..., 0] for name in empty}
    filled = {name: values[name].repeat(len(levels[name]), 1) for name in empty}
    barren = _barren(program, values)
    telling = {n: x.masked_fill(barren[n], 0) if n in barren else x for n, x in values.items()}
    gaps = any(value.isnan().any() for value in telling.values())
    for rows, masks in unknown_groups(program, telling, points) if gaps else ():
        unknowns = Unknowns(program, {name: v[rows] for name, v in values.items()}, masks)
        rule = grid(61, 4.2) if unknowns.single else scatter(points, unknowns.size)
        particles, log_weights = unknowns.particles(rule, unknowns.locate())
        # One uniform number picks a whole particle, so a group's values stay consistent.
        level = torch.zeros(())
        for name, mask in masks.items():
            level = levels[name].expand_as(filled[name])[:, rows].where(mask, level)
        cumulative = log_weights.T.softmax(1).cumsum(1)
        picks = torch.searchsorted(cumulative, level.T.contiguous()).clamp(max=len(log_weights) - 1)
        for name, mask in masks.items():
            filled[name][:, rows[mask]] = particles[name].gather(0, picks.T)[:, mask]
    for name, rows in barren.items():
        known = {**values, **filled}
        parents = {cause: known[cause][..., rows] for cause in program.parents[name]}
        noise = torch.special.ndtri(levels[name].expand_as(filled[name])[:, rows])
        filled[name][:, rows] = _forward(program.part([name], parents), noise)[name]
    return {**values, **filled}


def _barren(program: Program, values: Values) -> Values:
    """Return, causes first, the rows in which a node is unknown, and so is all that it affects.

    Such a value tells nothing of the others, and needs no integration.
    """
    parents = program.parents
    barren = {name: values[name].isnan() for name in parents}
    for node in reversed(parents):
        for cause in barren.keys() & parents[node]:
            barren[cause] &= barren[node]
    return {name: rows for name, rows in barren.items() if rows.any()}


def _forward(program: Program, noise: Tensor) -> Values:
    with isolated(), Replay(lambda _, distribution: cast("Coupled", distribution).quantile(noise)):
        return program()


def independent_groups(parents: Mapping[str, tuple[str, ...]], unknown: set[str]) -> list[set[str]]:
    """Split unknown nodes into groups. Two are linked if one equation holds both."""
    groups = [{node} for node in parents if node in unknown]
    for node, causes in parents.items():
        if causes and len(linked := unknown.intersection((node, *causes))) > 1:
            apart = [group for group in groups if group.isdisjoint(linked)]
            groups = [*apart, unknown.difference(*apart)]
    return groups


def unknown_groups(
    program: Program, values: Values, points: int
) -> Iterator[tuple[Tensor, Values]]:
    """Yield batches of like groups: the row of each, and which nodes it holds."""
    parents = program.parents
    names = [name for name in parents if values[name].isnan().any()]
    patterns, which = np.unique(
        torch.stack([values[name].isnan() for name in names], 1), axis=0, return_inverse=True
    )
    batches: dict[object, list[list[int]]] = {}
    for index, pattern in enumerate(patterns):
        rows = np.flatnonzero(which == index).tolist()
        unknown = {name for name, empty in zip(names, pattern, strict=True) if empty}
        for group in independent_groups(parents, unknown):
            member = [name in group for name in names]
            # Lone unknowns are many, and cheapest when each node has a batch to itself.
            kind = len(group) if len(group) > 1 else (*group,)
            batches.setdefault(kind, []).extend([row, *member] for row in rows)
    for parts in batches.values():
        for batch in torch.tensor(np.array(parts)).split(MOST_PARTICLES // points):
            masks = zip(names, batch[:, 1:].T.bool(), strict=True)
            yield batch[:, 0], {name: mask for name, mask in masks if mask.any()}
