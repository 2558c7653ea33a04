"""Fit every equation of a graph.

Mechanisms and terms are chosen on a few thousand rows, checked on rows that the choice did not
see, and refitted on all. Empty cells are drawn from the model and refitted by turns, which is
stochastic EM (Celeux and Diebolt, 1985).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalfair.errors import LimitError, ModelError, listing, quoted
from causalfair.graphs import CausalGraph
from causalfair.progress import track
from causalfair.scm.posterior import complete, independent_groups
from causalfair.scm.program import Program, Values
from causalfair.structural.apart import with_group_apart
from causalfair.structural.averaging import Doubts
from causalfair.structural.caveats import GraphCheck
from causalfair.structural.choosing import choose
from causalfair.structural.equations import District, pooled, program
from causalfair.structural.latent import MarginalLikelihood, decidable, first_guesses, measurements
from causalfair.structural.likelihood import Likelihood
from causalfair.structural.likeness import with_likeness
from causalfair.structural.mechanisms import suitable_mechanisms
from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.links import Smooth
from causalfair.structural.mechanisms.measurement import Measurement
from causalfair.structural.mechanisms.numeric import Numeric
from causalfair.structural.records import TensorRecord
from causalfair.structural.search import Search, hidden_weights
from causalfair.structural.sketching import sketch
from causalfair.structural.summary import Diagnostics, diagnose, suspects
from causalfair.structural.terms import Parent, Term, interactions, main_terms
from causalfair.structural.uniforms import random_uniforms
from causalfair.tables.columns import Column
from causalfair.tables.schema import Kinds

CHOOSING_ROWS, CHECKING_ROWS, MOST_ROWS = 4000, 2000, 200_000
ROWS_A_LABEL, FEW_LABELS = 200, 8
"""Each label of a parent with few labels has this many of the choosing rows, if it can."""
FEWEST_COMPLETE = 50
"""With fewer complete rows than this, a mechanism is chosen on rows with guessed cells too."""
MOST_ROUNDS = 11
CHANCE_GAIN = 4.0
"""Stochastic EM stops once no refit gains more log-likelihood than this, and a half a weight."""
MOST_LINKED, MOST_CURVED = 5, 3
"""How many latent nodes may share children, and how many if those are to bend in them."""


@dataclass(frozen=True, eq=False)
class StructuralFit(TensorRecord, saved_as="structural fit"):
    """All that fitting learns."""

    districts: Sequence[District]
    diagnostics: dict[str, Diagnostics]
    rows: int
    graph_verdict: str = ""
    """What the rows say of the graph. It is filled in when the model is saved."""


class Fitter:
    """The state of one fit: the rows, with the current guess in each cell that is not known."""

    def __init__(
        self,
        graph: CausalGraph,
        columns: Mapping[str, Column],
        declared: Mapping[str, Mechanism],
        matrix: np.ndarray,
        seed: int,
    ) -> None:
        self.graph, self.declared = graph, declared
        self.generator = np.random.default_rng(seed)
        order = _sorted_rows(matrix, columns)[self.generator.permutation(len(matrix))][:MOST_ROWS]
        self.rows, self.offered_rows = len(order), len(matrix)
        self.facts, self.cells, self.values = {}, {}, {}
        for name, cells in zip(columns, matrix.T, strict=True):
            self.cells[name] = np.sort(cells[~np.isnan(cells)])
            self.facts[name] = facts = torch.from_numpy(cells[order])
            empty = facts.isnan()
            seen = self.cells[name] if empty.all() else facts[~empty].numpy()
            guesses = self.generator.choice(seen, int(empty.sum()))
            self.values[name] = facts.masked_scatter(empty, torch.from_numpy(guesses))
        self.columns = dict(columns)
        for name, guess in first_guesses(graph, declared, self.values, self.generator).items():
            self.facts[name] = torch.full_like(guess, math.nan)
            self.values[name], self.cells[name] = guess, guess.numpy()
            self.columns[name] = Column(name)
        causes = {cause for cause, _ in graph.edges}
        parents = {name: Parent.of(self.columns[name], self.cells[name]) for name in causes}
        self.held_out = min(self.rows // 5, CHECKING_ROWS)
        choosing = {name: x[self.held_out :][:CHOOSING_ROWS] for name, x in self.values.items()}
        self.parents = with_likeness(graph, self.columns, parents, choosing)

    def run(self) -> StructuralFit:
        """Choose mechanisms, check them on held-out rows, and refit them on all rows."""
        districts = self._districts()
        searches = [self._choose(nodes) for nodes in track(districts, "Choosing mechanisms")]
        held = {name: facts[: self.held_out] for name, facts in self.facts.items()}
        diagnostics = diagnose(self._program(searches), held, self.generator)
        gappy = not all(self._full_rows(nodes).all() for nodes in districts)
        settled = not gappy
        for _ in range(MOST_ROUNDS):
            if gappy:
                self.values |= self._imputed(searches)
            before, searches = searches, [*map(self._refit, track(searches, "Fitting on all rows"))]
            if settled:
                break
            # One more round follows, for a drift that chance can hide.
            settled = all(map(_settled, before, searches))
        finished = self._finished([*map(with_group_apart, searches)])
        if suspect := suspects(diagnostics):
            # The last steps may have mended it, as they do a bias from fitting complete rows only.
            again = diagnose(program(self.graph, *pooled(finished)), held, self.generator)
            for node in suspect:
                p_value = again[node].independence_p
                diagnostics[node] = replace(diagnostics[node], independence_p=p_value)
        return StructuralFit(finished, diagnostics, self.offered_rows)

    def graph_check(self) -> GraphCheck:
        """Return the test of the graph, on rows that are a random sample."""
        cells = {name: self.facts[name][:CHECKING_ROWS].numpy() for name in self.graph.observed}
        kinds: Kinds = {n: "label" if self.columns[n].categorical else "number" for n in cells}
        names = pd.Index(list(cells), tupleize_cols=False)
        rows = pd.DataFrame(np.column_stack([*cells.values()]), columns=names)
        return GraphCheck(self.graph, rows, kinds)

    def _districts(self) -> list[list[str]]:
        """Return the nodes that must be fitted together."""
        graph = self.graph
        parents = {node: graph.parents(node) for node in graph.nodes}
        shared = []
        for latents in independent_groups(parents, set(graph.latent)):
            if len(latents) > MOST_LINKED:
                raise LimitError(
                    f"The {len(latents)} latent nodes {listing(sorted(latents, key=str), 4)} share "
                    f"children, and at most {MOST_LINKED} can be inferred together. Merge some, or "
                    "leave out a child that links them."
                )
            shared.append([node for node in graph.nodes if latents & {node, *parents[node]}])
        alone = [[node] for node in graph.nodes if not any(node in nodes for nodes in shared)]
        return alone + shared

    def _choose(self, nodes: Sequence[str]) -> Search:
        rows = self._full_rows(nodes).nonzero()[:, 0]
        rows = rows[rows >= self.held_out]
        if len(rows) < FEWEST_COMPLETE:
            rows = torch.arange(self.held_out, self.rows)
        values = self._family(nodes, self._with_rare_labels(nodes, rows))
        if len(nodes) == 1:
            candidates, declared = self._candidates(nodes[0]), nodes[0] in self.declared
            return choose(nodes[0], *candidates, values, self.generator, declared)
        mechanisms: dict[str, Mechanism] = {}
        terms, options = [], []
        for node in nodes:
            versions, parents = self._candidates(node)
            rough = sketch(node, [v for v in versions if not v.last_resort], parents, values)
            mechanisms |= max(rough, key=lambda search: search.evidence).likelihood.mechanisms
            required, optional = main_terms(node, mechanisms[node], parents.values())
            if node in self.graph.latent and not measurements(node, self.declared):
                # Nothing gives this latent node an origin or a unit, so its noise is standard.
                required = [term for term in required if term.features.parents]
            if required:
                terms += Likelihood({node: mechanisms[node]}, values).maximise(required)
            options += [*optional, *interactions(node, mechanisms[node], [*parents.values()])]
        options = [term for term in options if decidable(term, self.graph, self.declared)]
        if len(latents := {*nodes} & {*self.graph.latent}) > MOST_CURVED:
            # A term in a latent node is worked out at each of hundreds of points for every row.
            options = [term for term in options if latents.isdisjoint(term.features.parents)]
        return Search.start(self._likelihood(mechanisms, values), terms, options).grown(4)

    def _with_rare_labels(self, nodes: Sequence[str], rows: Tensor) -> Tensor:
        """Return the rows to choose on: the first, and more of each parent's rare labels.

        To pick rows by their parents leaves a node's distribution given its parents as it is.
        """
        picked = np.arange(len(rows)) < CHOOSING_ROWS
        for name in self.graph.parents(nodes[0]) if len(nodes) == 1 else ():
            if 0 < len(labels := self.columns[name].labels or ()) <= FEW_LABELS:
                codes = self.values[name][rows].numpy()
                for code in range(len(labels)):
                    picked[np.flatnonzero(codes == code)[:ROWS_A_LABEL]] = True
        return rows[torch.from_numpy(picked)]

    def _candidates(self, node: str) -> tuple[list[Mechanism], dict[str, Parent]]:
        """Return the versions of a node's mechanism, and the parents that their slots take."""
        column, cells, declared = self.columns[node], self.cells[node], self.declared.get(node)
        latent = (declared or Numeric()) if node in self.graph.latent else None
        if latent and not isinstance(latent, Numeric | Measurement):
            raise ModelError(f"{quoted(node)} is latent, and so must have a numeric mechanism.")
        if isinstance(latent, Numeric):
            unit = Smooth(float(cells.mean()), float(cells.std()))
            versions: list[Mechanism] = [replace(latent, fitted=unit)]
        else:
            mechanisms = [declared] if declared else suitable_mechanisms(column, cells)
            versions = [v for mechanism in mechanisms for v in mechanism.versions(column, cells)]
        inputs = versions[0].inputs(node, self.graph.parents(node), self.columns)
        return versions, {name: self.parents[name] for name in inputs}

    def _refit(self, search: Search) -> Search:
        mechanisms = search.likelihood.mechanisms
        # A row says nothing about a node that it lacks, unless it shows one of its descendants.
        below = {*mechanisms, *self.graph.descendants(mechanisms)}
        rows = torch.stack([~self.facts[name].isnan() for name in below]).any(0)
        values = self._family(list(mechanisms), rows)
        likelihood = self._likelihood(mechanisms, values)
        # Terms are reconsidered if there is more to go on than when they were chosen.
        imputed = not self._full_rows(list(mechanisms)).all()
        more_rows = likelihood.rows > 1.3 * search.likelihood.rows
        return search.refitted(likelihood, imputed or more_rows)

    def _likelihood(self, mechanisms: Mapping[str, Mechanism], values: Values) -> Likelihood:
        if len(mechanisms) == 1:
            return Likelihood(mechanisms, values)
        return MarginalLikelihood(self.graph, mechanisms, values)

    def _imputed(self, searches: Sequence[Search]) -> dict[str, Tensor]:
        """Return the observed columns, with a new draw in each empty cell."""
        observed = self.graph.observed
        rows = torch.stack([self.facts[name].isnan() for name in observed]).any(0)
        facts = {name: tensor[rows] for name, tensor in self.facts.items()}
        uniforms = random_uniforms(self.generator, 1, int(rows.sum()))
        drawn = complete(self._program(searches), facts, uniforms, points=64)
        return {name: self.facts[name].masked_scatter(rows, drawn[name]) for name in observed}

    def _finished(self, searches: Sequence[Search]) -> list[District]:
        """Average each lone node over its doubtful terms, and find the weights' uncertainty."""
        doubts = [Doubts(s.likelihood, s.terms, s.doubtful()) for s in searches if s.parents]
        votes = Doubts.pooled(doubts)
        averages = (node.averaged(votes) for node in doubts)
        return [
            self._district(s.likelihood, *(next(averages) if s.parents else (s.terms, s.terms)))
            for s in searches
        ]

    def _district(self, likelihood: Likelihood, terms: list[Term], widened: list[Term]) -> District:
        # Drawn cells were fitted as if they had been seen, so they must not count as evidence.
        # A row with some of them still says something, so the count is between the two.
        full = max(int(self._full_rows(list(likelihood.mechanisms)).sum()), likelihood.rows / 10)
        own = [self.facts[n] for n in likelihood.mechanisms if n not in self.graph.latent]
        seen = math.sqrt(full * max(full, min(int((~facts.isnan()).sum()) for facts in own)))
        hidden = hidden_weights(terms)
        terms, widened = [*terms, *hidden], [*widened, *hidden]
        uncertainty = likelihood.uncertainty(widened) * math.sqrt(likelihood.rows / seen)
        return District(dict(likelihood.mechanisms), tuple(terms), uncertainty)

    def _program(self, searches: Sequence[Search]) -> Program:
        mechanisms = {n: m for search in searches for n, m in search.likelihood.mechanisms.items()}
        return program(self.graph, mechanisms, [t for search in searches for t in search.terms])

    def _full_rows(self, nodes: Sequence[str]) -> Tensor:
        """Return where the nodes and their parents have no empty cell."""
        names = [name for name in self._family(nodes, slice(0)) if name not in self.graph.latent]
        return ~torch.stack([self.facts[name].isnan() for name in names]).any(0)

    def _family(self, nodes: Sequence[str], rows: Tensor | slice) -> Values:
        names = [name for node in nodes for name in (node, *self.graph.parents(node))]
        return {name: self.values[name][rows] for name in names}


def _settled(before: Search, after: Search) -> bool:
    """Whether a refit gained no more than a new draw of the empty cells does by chance."""
    gain = after.likelihood.log_posterior(after.terms) - after.likelihood.log_posterior(
        before.terms
    )
    return gain < CHANCE_GAIN + sum(term.size for term in after.terms) / 2


def _sorted_rows(matrix: np.ndarray, columns: Mapping[str, Column]) -> np.ndarray:
    """Return an order that depends only on what the rows hold, and so makes the fit do the same."""
    numbers: list[np.ndarray] = []
    labels = []
    for cells, column in zip(matrix.T, columns.values(), strict=True):
        if column.categorical:
            # By how common a label is before its position, which is arbitrary.
            _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
            labels.append(counts[codes] * len(counts) + codes)
        elif not numbers and (np.diff(np.sort(cells)) > 0).all():
            return cells.argsort()
        else:
            numbers.append(cells)
    return np.lexsort([*numbers, *labels][::-1])
