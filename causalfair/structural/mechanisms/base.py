"""A mechanism makes a variable from its parents and from noise that is the person's own.

A `Mechanism` names the parameters of a `Coupled` distribution, its slots. The fitter learns how
each slot depends on the parents, so a mechanism needs no fitting code.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor

from causalfair.scm.distributions import Coupled
from causalfair.scm.program import Values
from causalfair.structural.records import TensorRecord
from causalfair.tables.columns import Column


@dataclass(frozen=True)
class Slot(TensorRecord, saved_as="structural slot"):
    """A parameter of a distribution: `width` unconstrained numbers per row, which start at 0.

    Attributes:
        name: Its key among the predictors.
        form: How it may depend on the parents. A "constant" does not. "linear" has a coefficient
            per parent. "flexible" adds curves and interactions where the data asks for them.
            A "scale" is constant, and a "skew" or a "shape" absent, until the data asks for more.
        width: How many numbers it has.
        widest: The greatest standard deviation of a coefficient's prior.
        relative: Whether it has no constant, since other slots settle its level.
    """

    name: str
    form: Literal["constant", "linear", "flexible", "scale", "skew", "shape"]
    width: int = 1
    widest: float = 100.0
    relative: bool = False

    @property
    def reshapes(self) -> bool:
        """Whether it makes noise other than normal."""
        return self.form in ("skew", "shape")


@dataclass(frozen=True, eq=False)
class Mechanism(TensorRecord, saved_as="structural mechanism"):
    """How a variable comes about. Subclass it as a frozen dataclass, and it can be saved."""

    coupling: ClassVar[str] = "same quantile"
    """What a person keeps in a counterfactual."""
    categorical: ClassVar[bool] = False
    """Whether values are positions among a column's labels."""

    def versions(self, column: Column, cells: np.ndarray) -> Sequence[Mechanism]:
        """Return the forms that suit a column's encoded cells, plainest first. One is chosen."""
        return [self]

    def slots(self) -> Sequence[Slot]:
        """Return the parameters that are to be learned."""
        raise NotImplementedError

    def distribution(self, predictors: Values, parents: Values) -> Coupled:
        """Return the distribution, given each slot's values, of shape (..., width)."""
        raise NotImplementedError

    def inputs(self, name: str, parents: Sequence[str], columns: Mapping[str, Column]) -> list[str]:
        """Return the parents that the slots depend on."""
        return list(parents)

    def information(self, predictors: Values) -> Values | None:
        """Return the Fisher information of each predictor, if it has no cross terms to speak of.

        With None, the outer product of the scores stands in for it.
        """
        return None

    def points(self, value: Tensor) -> Tensor | None:
        """Return numbers whose regression is a first fit of the slots "location" and "scale"."""
        return None

    def shape_start(self, predictors: Values, value: Tensor) -> Values:
        """Return what to add to the slots, for a quick first fit of a "shape" slot."""
        return {}

    def idle(self, predictors: Values, value: Tensor) -> bool:
        """Whether the fit makes no use of what sets this mechanism apart from the plainest one."""
        return False

    @property
    def degrees_of_freedom(self) -> float:
        """How many parameters `versions` read off the cells. The choice charges for them."""
        return 0.0

    @property
    def last_resort(self) -> bool:
        """Whether to try this version only if the best other one has noise of varying shape."""
        return False

    def describe(self) -> str:
        """Return what the summary calls it."""
        return type(self).__name__.lower()
