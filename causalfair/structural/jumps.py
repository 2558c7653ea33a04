"""Find where a parent's effect jumps or changes slope, as at a pass mark or a tax threshold.

Each row's score says how far its slot would like to move. Summed over narrow bands of one parent,
these make a small weighted regression, in which every possible place is tried at once.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import softmax

from causalfair.structural.features import FeatureMap, Hinge, Jumps, Line

BANDS, MOST_JUMPS = 128, 4
WAVES = 5
"""How many cosines stand for any gentle bend."""
LEAST_GAIN = 4.0
"""The log-likelihood that the best of all places must bring to be worth offering."""
FEWEST_ROWS = 15
"""A jump or a hinge has this many rows on each side, lest it single out a few outliers."""


def sharp_features(
    line: Line, cells: np.ndarray, score: np.ndarray, information: np.ndarray
) -> Iterator[FeatureMap]:
    """Yield the jumps and the hinge that best explain the scores, beyond `line`."""
    if not (bands := _Bands.of(line, cells, score, information)):
        return
    # Steps can mimic a bend and so hide a true jump, which is why they are sought in two ways.
    found = {}
    for smooth in (bands.straight, np.hstack([bands.straight, bands.waves()])):
        chosen, jumps = bands.jumps(smooth, MOST_JUMPS)
        found[frozenset(chosen)] = jumps
        if not jumps.size:
            break
    yield from (jumps for jumps in found.values() if jumps.size)
    gains = _gains(bands.target, np.hstack([bands.straight, bands.steps[:, chosen]]), bands.bends())
    if gains.max() > LEAST_GAIN:
        yield Hinge(line, float(softmax(gains) @ bands.middles[:-1]))


def strongest_jump(
    line: Line, cells: np.ndarray, score: np.ndarray, information: np.ndarray
) -> Jumps | None:
    """Return the one jump that best explains the scores, if any does, with no line beside it."""
    if not (bands := _Bands.of(line, cells, score, information)):
        return None
    jump = bands.jumps(bands.straight[:, :1], 1)[1]
    return jump if jump.size else None


class _Bands:
    """The weighted regression of the scores on one parent, with a row for each band of it."""

    def __init__(
        self,
        line: Line,
        cells: np.ndarray,
        starts: np.ndarray,
        score: np.ndarray,
        information: np.ndarray,
    ) -> None:
        self._parent, self._shares = line.parent, starts / len(cells)
        self._places = (cells[starts[1:] - 1] + cells[starts[1:]]) / 2
        self._gaps = cells[starts[1:]] - cells[starts[1:] - 1]
        heights = line({line.parent: torch.from_numpy(cells)})[:, 0].numpy()
        weights = np.add.reduceat(information, starts) + 1e-12
        self._root = root = np.sqrt(weights)[:, None]
        self.middles = np.add.reduceat(information * heights, starts) / weights
        self.target = np.add.reduceat(score, starts) / root[:, 0]
        self.straight = root * np.column_stack([np.ones(len(starts)), self.middles])
        self.steps = root * np.tri(len(starts), len(self._places), -1)

    @classmethod
    def of(
        cls, line: Line, cells: np.ndarray, score: np.ndarray, information: np.ndarray
    ) -> _Bands | None:
        """Return the bands, or None if there are too few rows or values to tell a jump."""
        if len(cells) < 4 * FEWEST_ROWS:
            return None
        order = cells.argsort()
        cells = cells[order]
        # A band starts at the first of its equal values, so that ties stay together.
        marks = cells[np.linspace(FEWEST_ROWS, len(cells) - FEWEST_ROWS, BANDS, dtype=int)]
        starts = np.unique([0, *cells.searchsorted(marks)])
        starts = starts[(starts == 0) | (starts >= FEWEST_ROWS)]
        if len(starts) < 3:
            return None
        return cls(line, cells, starts, score[order], information[order])

    def waves(self) -> np.ndarray:
        return self._root * np.cos(np.pi * np.outer(self._shares, np.arange(1, WAVES + 1)))

    def bends(self) -> np.ndarray:
        return self._root * (self.middles[:, None] - self.middles[:-1]).clip(0)

    def jumps(self, smooth: np.ndarray, most: int) -> tuple[np.ndarray, Jumps]:
        """Return the steps that are found beside the `smooth` columns, and their features."""
        chances = self._chances(smooth, most)
        quantiles = [odds.cumsum().searchsorted([0.15, 0.5, 0.85]) for odds in chances]
        low, middle, high = np.array(quantiles, int).reshape(-1, 3).T
        # A place is as blurred as it is uncertain.
        blurs = (self._places[high] - self._places[low] + self._gaps[middle]) / 2
        return middle, Jumps(self._parent, (*self._places[middle].tolist(),), (*blurs.tolist(),))

    def _chances(self, smooth: np.ndarray, most: int) -> list[np.ndarray]:
        """Return, for each jump that is found, the chance of each place."""

        def given(others: list[int]) -> np.ndarray:
            return _gains(self.target, np.hstack([smooth, self.steps[:, others]]), self.steps)

        chosen: list[int] = []
        while len(chosen) < most and (gains := given(chosen)).max() > LEAST_GAIN:
            chosen.append(int(gains.argmax()))
        chances = []
        for turn in range(len(chosen)):
            # Each place is found again beside the later ones.
            chances.append(softmax(given(chosen[:turn] + chosen[turn + 1 :])))
            chosen[turn] = int(chances[-1].argmax())
        return chances


def _gains(target: np.ndarray, known: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the log-likelihood that each candidate column would add to the known ones."""
    basis = np.linalg.qr(known)[0]
    new = candidates - basis @ (basis.T @ candidates)
    return (target @ new) ** 2 / (2 * np.square(new).sum(0) + 1e-9 * np.square(known[:, 0]).sum())
