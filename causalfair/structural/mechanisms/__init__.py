"""The mechanisms that come with causalfair, and which of them each kind of column may have."""

import numpy as np

from causalfair.structural.mechanisms.base import Mechanism
from causalfair.structural.mechanisms.humps import Humps
from causalfair.structural.mechanisms.hurdle import Hurdle
from causalfair.structural.mechanisms.labels import Nominal, Ordered
from causalfair.structural.mechanisms.links import Steps, suitable_links
from causalfair.structural.mechanisms.numeric import Numeric
from causalfair.tables.columns import Column


def suitable_mechanisms(column: Column, cells: np.ndarray) -> list[Mechanism]:
    """Return the mechanisms to try on a column for which none was declared."""
    if column.labels is not None:
        return [Ordered() if column.ordered or len(column.labels) == 2 else Nominal()]
    if not (piles := Hurdle.piles_in(cells)):
        # With a free shape, these could stand in for any noise. Residuals may yet ask for one.
        return [Numeric(), Humps(normal=True)] if Humps.suits(column, cells) else [Numeric()]
    # Which of the two fits better must not decide what a person keeps.
    hurdle = Hurdle(ranked=piles != (0,) or bool(cells.min() == 0), piles=piles)
    # Among other values a pile has a probability only if they have too. A density is no rival.
    at_an_end = all(pile in (cells.min(), cells.max()) for pile in piles)
    amounts = cells[~np.isin(cells, piles)]
    tied = isinstance(suitable_links(column, amounts)[0], Steps)
    return [Numeric(), hurdle] if at_an_end or tied else [hurdle]
