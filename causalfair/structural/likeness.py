"""Learn which of a parent's labels are alike, from what they do to all of its children.

Groups that fare alike in most columns tend to be alike in their slopes and spreads too, of which
one column says little. So those terms get the prior that the labels' main effects suggest, as in
the multivariate shrinkage of Urbut, Wang, Carbonetto and Stephens (2019).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from causalfair.graphs import CausalGraph
from causalfair.scm.program import Values
from causalfair.stats.quantiles import normal_scores
from causalfair.structural.features import Levels, side_by_side
from causalfair.structural.terms import Parent
from causalfair.tables.columns import Column

MOST_LABELS = 8
"""A few children cannot show how more labels than this go together."""
UNSEEN_CHILDREN = 0.5
"""The prior counts as this many more children, in which no two labels are alike."""


def with_likeness(
    graph: CausalGraph, columns: Mapping[str, Column], parents: Mapping[str, Parent], values: Values
) -> dict[str, Parent]:
    """Return the parents, with the axes along which the labels differ where those are unordered."""
    found = dict(parents)
    for name, parent in parents.items():
        levels = parent.natural
        if not (isinstance(levels, Levels) and 2 < levels.count <= MOST_LABELS):
            continue
        children = [child for child in graph.children(name) if _has_order(columns[child])]
        if len(children) < 2:
            continue
        effects = []
        for child in children:
            others = (parents[cause].clipped for cause in graph.parents(child) if cause != name)
            design = side_by_side((levels, *(f for f in others if f.size <= MOST_LABELS)), values)
            effects.append(_weights(design.numpy(), values[child].numpy())[: levels.count])
        axes = _axes(np.array(effects))
        # Measured from the average row, so that a term mostly moves the rarer labels.
        axes -= levels(values).mean(0).numpy() @ axes
        alike = replace(levels, axes=torch.tensor(axes))
        found[name] = replace(parent, natural=alike, clipped=alike)
    return found


def _has_order(column: Column) -> bool:
    return column.labels is None or column.ordered or len(column.labels) == 2


def _weights(design: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Regress a column's normal scores, with a ridge of one row."""
    gram = design.T @ design + np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ normal_scores(cells))


def _axes(effects: np.ndarray) -> np.ndarray:
    """Return the root of the labels' covariance, given a row of their effects for each child."""
    children, count = effects.shape
    centring = np.eye(count) - 1 / count
    seen = centring @ effects.T @ effects @ centring
    shape = children * seen / (np.trace(seen) or 1.0) + UNSEEN_CHILDREN * centring / (count - 1)
    # In all, the labels differ as much as their indicators would. The least axis is the constant.
    variances, axes = np.linalg.eigh(shape * (count - 1) / np.trace(shape))
    return axes[:, 1:] * np.sqrt(variances[1:])
