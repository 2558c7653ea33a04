"""The mechanisms that come with causalfair, and which of them each kind of column may have."""

from dataclasses import replace

import numpy as np

from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.breaks import Breaks
from causalfair.structural.mechanisms.humps import Humps
from causalfair.structural.mechanisms.hurdle import Hurdle
from causalfair.structural.mechanisms.labels import Nominal, Ordered
from causalfair.structural.mechanisms.links import Steps
from causalfair.structural.mechanisms.numeric import Numeric
from causalfair.structural.mechanisms.suitability import suitable_links
from causalfair.tables.columns import Column


def suitable_mechanisms(column: Column, cells: np.ndarray) -> list[Mechanism]:
    """Return the mechanisms to try on a column for which none was declared."""
    if column.labels is not None:
        return [Ordered() if column.ordered or len(column.labels) == 2 else Nominal()]
    piles = Hurdle.piles_in(cells)
    tied = isinstance(suitable_links(column, cells[~np.isin(cells, piles)])[0], Steps)
    breaks = Breaks() if tied else Breaks.of(cells, piles)
    numbers: list[Mechanism] = [Numeric(breaks=replace(breaks, skips=()))]
    if breaks.skips:
        numbers.append(Numeric(breaks=breaks))
    if not piles:
        # With a free shape, these could stand in for any noise. Residuals may yet ask for one.
        return [*numbers, Humps(normal=True)] if Humps.suits(column, cells) else numbers
    # Which of the two fits better must not decide what a person keeps.
    ranked = piles != (0,) or bool(cells.min() == 0) or bool(breaks.snaps)
    hurdle = Hurdle(ranked=ranked, piles=piles)
    # A density is no rival. A number's link gives a pile a probability if it is at an end, if
    # values snap to it, or if the other values are tied too.
    in_cells = {cells.min(), cells.max(), *breaks.piles}
    if in_cells.issuperset(piles) or tied:
        return [*numbers, hurdle]
    # A pile may have drawn in only some of the values near it, which a rank link can follow.
    narrow = Breaks.around(cells, piles)
    return [hurdle, Numeric("rank", breaks=narrow)] if ranked and narrow.snaps else [hurdle]
