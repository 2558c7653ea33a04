"""What was fitted, how well it predicts rows that it had not seen, and what data cannot decide."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.stats import chi2_contingency, rankdata
from scipy.stats.contingency import crosstab
from torch import Tensor

from causalfair.display import Block, Printable
from causalfair.errors import listing
from causalfair.graphs import CausalGraph
from causalfair.scm.distributions import Coupled
from causalfair.scm.posterior import complete
from causalfair.scm.program import Program, Values, observe
from causalfair.structural.caveats import confounded_effects, rests_on
from causalfair.structural.features import Among
from causalfair.structural.latent import unidentified
from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.labels import Nominal
from causalfair.structural.network import HiddenLayer
from causalfair.structural.records import TensorRecord
from causalfair.structural.terms import Term
from causalfair.structural.uniforms import random_uniforms

SUSPECT = 0.01
"""The chance, over a whole correct model, that some node is reported as a poor fit."""
FEWEST_HELD_OUT = 10
MIXED_ROWS = 200
"""How many rows are scored under one another's parents. The work is the square of this."""


@dataclass(frozen=True)
class Diagnostics(TensorRecord, saved_as="structural diagnostics"):
    """How one node did on held-out rows."""

    rows: int = 0
    log_likelihood: float = math.nan
    explained: float = math.nan
    independence_p: float = math.nan


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printable):
    """A fitted structural model, node by node.

    Attributes:
        table: A row per node. `mechanism` and `terms` are what was chosen, and `coupling` is what
            a person keeps in a counterfactual. The rest is measured on `held_out` rows, before
            the final fit on all rows: the mean `log_likelihood`; the share `explained`, which is
            1 − exp(−2 × the mean gain in log-likelihood over knowing nothing of the row's parents)
            and for a linear model is R²; and `independence_p`, the p-value of a test that the
            recovered noise is independent of each parent.
        suspect: The nodes whose noise depends on a parent, so that their mechanism is wrong.
        notes: What was left out, and what data cannot decide.
    """

    table: pd.DataFrame
    suspect: tuple[str, ...]
    notes: tuple[str, ...]

    def blocks(self) -> list[Block]:
        if "mechanism" not in self.table:  # a user's program has a row per weight instead
            return [self.table, *self.notes]
        chosen = self.table[["mechanism", "coupling", "terms"]]
        return [chosen, self.table.drop(columns=chosen.columns), *self.notes]


def diagnose(
    program: Program, facts: Values, generator: np.random.Generator
) -> dict[str, Diagnostics]:
    """Check each observed node. A latent parent is drawn from its posterior."""
    rows = len(next(iter(facts.values())))
    completed = complete(program, facts, random_uniforms(generator, 1, rows), points=64)
    diagnostics = dict.fromkeys(facts, Diagnostics())
    for node, causes in program.parents.items():
        seen = ~facts[node].isnan()
        if seen.sum() >= FEWEST_HELD_OUT:
            family = {name: completed[name].flatten()[seen] for name in (node, *causes)}
            diagnostics[node] = _diagnose(program, node, family, generator)
    return diagnostics


def _diagnose(
    program: Program, node: str, family: Values, generator: np.random.Generator
) -> Diagnostics:
    def given(values: Values) -> Coupled:
        return observe(program.part([node], values), values).nodes[str(node)]["fn"]

    value, distribution = family[node], given(family)
    log_probs = distribution.relaxed_log_prob(value)
    if len(family) == 1:
        return Diagnostics(len(value), log_probs.mean().item())
    # Scoring each value under every other row's parents is knowing nothing of its own.
    others = given({name: cells[:MIXED_ROWS, None] for name, cells in family.items()})
    crossed = others.relaxed_log_prob(value[:MIXED_ROWS])
    gain = (log_probs[:MIXED_ROWS] - crossed.logsumexp(0)).mean().item() + math.log(len(crossed))
    noise = distribution.residual(value, torch.tensor(generator.random(len(value))))
    tests = [_independence(noise, cells) for name, cells in family.items() if name != node]
    # A column that its parents determine has only rounding error for noise.
    spread = distribution.quantile(torch.tensor([[-3.0], [3.0]]).double()).diff(dim=0)
    p_value = min(1.0, len(tests) * min(tests)) if spread.max() > 1e-4 * value.std() else math.nan
    return Diagnostics(len(value), log_probs.mean().item(), -math.expm1(-2 * max(gain, 0)), p_value)


def _independence(first: Tensor, second: Tensor) -> float:
    """Return the p-value of Pearson's test on a table of quantile bins. Ties share a bin."""
    bins = min(6, max(2, math.isqrt(len(first) // 10)))
    codes = [(rankdata(x.numpy()) - 0.5) * bins // len(x) for x in (first, second)]
    return float(chi2_contingency(crosstab(*codes).count, correction=False).pvalue)


def summarise(
    graph: CausalGraph,
    mechanisms: Mapping[str, Mechanism],
    terms: Sequence[Term],
    diagnostics: Mapping[str, Diagnostics],
    notes: list[str],
) -> Summary:
    """Return the summary, whose notes start with `notes`."""
    rows = {}
    for node in graph.nodes:
        mechanism, check, caused = mechanisms[node], diagnostics[node], bool(graph.parents(node))
        rows[node] = {
            "mechanism": ("latent " if node in graph.latent else "") + mechanism.describe(),
            "coupling": mechanism.coupling if caused else "",
            "terms": _terms([t for t in terms if t.node == node]) or ("linear" if caused else ""),
            "held_out": check.rows,
            "log_likelihood": check.log_likelihood,
            "explained": check.explained,
            "independence_p": check.independence_p,
        }
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="node", tupleize_cols=False))
    if suspect := suspects(diagnostics):
        notes.append(misfit(suspect))
    return Summary(table, suspect, (*notes, *_undecidable(graph, mechanisms)))


def suspects(diagnostics: Mapping[str, Diagnostics]) -> tuple[str, ...]:
    """Return the nodes that fail their check, allowing for how many were checked."""
    tested = {
        n: d.independence_p for n, d in diagnostics.items() if not math.isnan(d.independence_p)
    }
    return tuple(node for node, p_value in tested.items() if p_value * len(tested) < SUSPECT)


def misfit(suspect: Sequence[str]) -> str:
    return (
        f"The recovered noise of {listing(suspect)} depends on a parent, so that mechanism "
        "misses something, and its counterfactuals are in doubt."
    )


def _terms(terms: Sequence[Term]) -> str:
    """Say what each slot has beyond a line in each parent."""
    found: dict[str, dict[str, None]] = {}
    for term in terms:
        features = term.features
        if isinstance(features, Among):
            found.setdefault("effects differ by", {})[str(features.parent)] = None
            features = features.features
        if term.optional and not term.doubtful:
            first, *others = map(str, features.parents or ["not normal"])
            parents = "×".join([first, *(others if len(others) < 3 else ["the rest"])])
            name = "network" if isinstance(features, HiddenLayer) else parents
            kind = "non-linear" if term.slot.form == "flexible" else term.slot.name
            found.setdefault(kind, {})[name] = None
    return "; ".join(f"{kind}: {', '.join(names)}" for kind, names in found.items())


def _undecidable(graph: CausalGraph, mechanisms: Mapping[str, Mechanism]) -> list[str]:
    notes = [
        "Data cannot decide whether the arrows are right, whether a common cause is missing, or "
        "what a person keeps in a counterfactual: other couplings fit these rows equally well."
    ]
    if nominal := [n for n, m in mechanisms.items() if isinstance(m, Nominal) and graph.parents(n)]:
        notes.append(
            f"The labels of {listing(nominal)} are taken to have no order. If they have one, "
            "declare it in `ordered`: it changes who gets which label."
        )
    effects = list(confounded_effects(graph, mechanisms))
    notes += [rests_on(latent, effect) for latent, effect in effects]
    if vague := [name for name in unidentified(graph, mechanisms) if name not in dict(effects)]:
        notes.append(
            f"The latent {listing(vague)} has fewer than three children, or fewer than two that "
            "neither cause nor follow the others. Data cannot tell its effects from other effects "
            "and noise, so answers that need its own value are arbitrary."
        )
    return notes
