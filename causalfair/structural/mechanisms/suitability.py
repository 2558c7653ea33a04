"""Read off a column's values which links could have made them: its ties, caps, edges and tails."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.special import ndtr, ndtri

from causalfair.structural.mechanisms.links import Log, Logit, Ranks, Smooth, Snaps, Steps
from causalfair.tables.columns import Column

LONGEST_SCALE = 11
"""Up to this many tied values are a scale, such as 0 to 10, and not a count that may go on."""
WIDE_RATIO = 1.5
"""A log is nearly straight unless the greatest value is this many times the least."""
ATOM = 0.05
"""The share of rows from which one value of a continuous column is no accident of rounding."""
STRAYS = 0.05
"""A common value is still a top code if the rows above it are fewer than this share of its own."""
LOG_REACH = 1.5
"""Effects multiply up to this many times the greatest value, and then add, lest they explode."""
SHORTEST_PIECE = 0.1
"""In standard deviations. A shorter piece of a rank link would owe its slope to a few rows."""


def suitable_links(
    column: Column, cells: np.ndarray, snaps: Snaps = ()
) -> list[Smooth] | list[Steps]:
    """Return the links that could have made `cells`, the linear one first."""
    values, counts = np.unique(cells, return_counts=True)
    floor, ceiling = _limits(column, values)
    # One common value, such as 0 or a cap, does not make the others tied.
    others = np.delete(counts, counts.argmax())
    if column.support is not None and others[others > 1].sum() > others.sum() / 2:
        return _steps(_continued(values, floor, ceiling), values, counts, cells)
    if (cap := top_code(values, counts)) is not None:
        ceiling = cap
    links = [Smooth(), *_bends(column, values)]
    if snaps:
        links.append(_ranks_through(cells, snaps))
    elif len(links) == 1 and len(values) > 500 and counts.max() < 3 and _heavy_tailed(cells):
        quantiles, scores = _even_knots(values, len(cells))
        links.append(Ranks(quantiles=torch.tensor(quantiles), scores=torch.tensor(scores)))
    censored = bool(values[0] == floor or values[-1] >= ceiling)
    limited = partial(replace, floor=floor, ceiling=ceiling, censored=censored, whole=column.whole)
    bent = [link.bend(torch.from_numpy(cells)) for link in links]
    return [
        limited(link, centre=points.mean().item(), spread=points.std().item() or 1.0)
        for link, points in zip(links, bent, strict=True)
    ]


def top_code(values: np.ndarray, counts: np.ndarray) -> float | None:
    """Return the value at which a column is capped, if only a few strays lie past it."""
    top = counts[1:].argmax() + 1 if len(counts) > 1 else 0  # zeros may be commoner still
    common = counts[top] > max(ATOM * counts.sum(), 10)
    last = top > len(values) / 2 and counts[top + 1 :].sum() < STRAYS * counts[top]
    return float(values[top]) if common and last else None


def has_atom(link: Smooth | Steps, cells: np.ndarray) -> bool:
    """Whether many rows share a value that is a mere point of the link, as a top code may be.

    A density can grow without end there, so a free shape would fit that value and nothing else.
    """
    values, counts = np.unique(cells, return_counts=True)
    low, high = link.cell(torch.from_numpy(values[counts > max(ATOM * len(cells), 10)]))
    return bool((low == high).any())


def _limits(column: Column, values: np.ndarray) -> tuple[float, float]:
    """Return the column's bounds. A bound of zero that no value reaches is not reached either."""
    floor, ceiling = column.floor, column.ceiling
    if floor == 0 < values[0]:
        floor = 1.0 if column.whole else float(values[0]) / 1000
    if ceiling == 0 > values[-1]:
        ceiling = -1.0 if column.whole else float(values[-1]) / 1000
    return floor, ceiling


def _bends(column: Column, values: np.ndarray) -> list[Smooth]:
    """Return the logs and the logit that end at zero, at a bound, or where values end abruptly."""
    low, high = float(values[0]), float(values[-1])
    zeros = sorted({0.0, column.floor})
    floors = [zero for zero in zeros if 0 < WIDE_RATIO * (low - zero) < high - zero]
    below, above = margin(values), margin(-values[::-1])
    # An edge that lies close to a bound is that bound.
    edges = [low - below / 2] if column.floor < low - below else []
    top = high + above / 2 if high + above < column.ceiling else column.ceiling
    bottoms = floors + edges
    logs: list[Smooth] = [
        Log(bottom=end, nearest=(low - end) / 2, reach=LOG_REACH * (high - end)) for end in floors
    ]
    if bottoms and high < top < math.inf:
        return [Logit(bottom=bottoms[-1], top=top), *logs]
    # An edge is no true zero, so nothing says that effects go on multiplying beyond the data.
    return [*logs, *(Log(bottom=end, nearest=(low - end) / 2, reach=high - end) for end in edges)]


def _even_knots(cells: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return quantiles and their evenly spaced normal scores, out to three rows from each end."""
    reach = -ndtri(3 / rows)
    scores = np.linspace(-reach, reach, Ranks.degrees_of_freedom)
    return np.quantile(cells, ndtr(scores)), scores


def _ranks_through(cells: np.ndarray, snaps: Snaps) -> Ranks:
    """Return a rank link in which each pile takes up its own share of the line."""
    edges = [cells.min(), *(edge for low, _, high in snaps for edge in (low, high)), cells.max()]
    knots: list[tuple[float, float]] = []
    quantiles, scores = _even_knots(cells, len(cells))
    quantiles, first = np.unique(quantiles, return_index=True)
    scores = scores[first]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        # A value at an end may be a pile too, so a stretch starts above it and ends below it.
        low, high = ndtri([np.mean(cells <= start), np.mean(cells < end)])
        inside = (low + SHORTEST_PIECE < scores) & (scores < high - SHORTEST_PIECE)
        knots += [(start, low), *zip(quantiles[inside], scores[inside], strict=True), (end, high)]
    across, up = torch.tensor(knots, dtype=torch.float64).T.contiguous()
    return Ranks(quantiles=across, scores=up)


def _heavy_tailed(cells: np.ndarray) -> bool:
    """Whether the kurtosis is well above a normal's 3."""
    squares = ((cells - cells.mean()) / cells.std()) ** 2
    return bool(squares @ squares > 6 * len(cells))


def _continued(values: np.ndarray, floor: float, ceiling: float) -> np.ndarray:
    """Continue evenly spaced values on both sides, since the last one seen is no bound."""
    step = np.median(np.diff(values))
    if len(values) <= LONGEST_SCALE or np.isclose(np.diff(values), step, 0.01, 0).mean() < 0.5:
        return values
    beyond = step * np.arange(1, len(values) + 1)
    continued = np.concatenate([values[0] - beyond[::-1], values, values[-1] + beyond])
    return continued[(floor <= continued) & (continued <= ceiling)]


def _steps(
    support: np.ndarray, values: np.ndarray, counts: np.ndarray, cells: np.ndarray
) -> list[Steps]:
    middles = (support[1:] + support[:-1]) / 2
    cuts = {"linear": (middles - cells.mean()) / cells.std()}
    if support[0] >= 0 and values[-1] > WIDE_RATIO * values[0]:
        shift = 0 if support[0] > 0 else middles[0]
        logs = np.log(cells + shift)
        cuts["log"] = (np.log(middles + shift) - logs.mean()) / logs.std()
    # Half a row's share lies past each end, where the cuts go on as the linear ones do.
    below = np.append(0, counts.cumsum())[np.searchsorted(values, middles)]
    past = middles - middles.clip(values[0], values[-1])
    cuts["rank"] = ndtri(below.clip(0.5, len(cells) - 0.5) / len(cells)) + past / cells.std()
    fitted = {"rank": len(values) - 1}
    return [
        Steps(name, torch.tensor(support), torch.tensor(at), fitted.get(name, 0))
        for name, at in cuts.items()
    ]


def margin(values: np.ndarray) -> float:
    """Return the span of the first 1% of sorted `values` if they start abruptly, else ∞."""
    if len(values) < 50:
        return math.inf
    few = max(5, len(values) // 100)
    outermost = values[few] - values[0]
    inner = values[min(10 * few, len(values) // 2)] - values[few]
    return math.inf if outermost > 0.6 * inner else float(outermost)
