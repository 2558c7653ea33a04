"""A small neural network, for a mean that sums of curves and surfaces cannot follow.

It is trained by trust-region Gauss–Newton, with the weight decay that maximises the evidence
(MacKay, 1992; Foresee and Hagan, 1997). Its hidden units then serve as features like any others.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from causalfair.scm.program import Values
from causalfair.structural.features import FeatureMap, each_times_each, side_by_side

UNITS = 12
MOST_ROUNDS, STEPS = 30, 10
"""The weight decay is estimated anew in each round of steps."""
LEAST_GAIN = 0.5
"""Training stops when a round adds less than this to the log likelihood."""
FIRST_RADIUS = 0.25
"""A longer first step can saturate a unit, which then learns no more."""
MOST_ROWS = 20_000
"""The hidden units learn from this many rows. Their output weights are fitted on all."""


@dataclass(frozen=True, eq=False)
class HiddenLayer(FeatureMap, saved_as="structural hidden layer"):
    """tanh(inputs · weights), where the first input is the constant."""

    inputs: tuple[FeatureMap, ...]
    weights: Tensor
    effective_weights: float = 0.0

    def __call__(self, values: Values) -> Tensor:
        return (side_by_side(self.inputs, values) @ self.weights).tanh_()

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.inputs for name in part.parents))

    @property
    def degrees_of_freedom(self) -> float:
        return self.effective_weights

    @classmethod
    def random(cls, inputs: tuple[FeatureMap, ...], generator: np.random.Generator) -> HiddenLayer:
        inputs = (FeatureMap(), *inputs)
        weights = generator.normal(size=(sum(part.size for part in inputs), UNITS))
        return cls(inputs, torch.tensor(weights / np.sqrt(len(inputs))))

    def trained(self, values: Values, target: Tensor, precision: Tensor) -> HiddenLayer:
        """Return the layer that, with a line, best gives `target` in weighted least squares."""
        inputs = side_by_side(self.inputs, values)[:MOST_ROWS].numpy().T.copy()
        root = (precision / precision.mean())[:MOST_ROWS].sqrt().numpy()
        network = _LeastSquares(inputs, target[:MOST_ROWS].numpy(), root)
        weights, rows = network.with_best_outputs(self.weights.numpy().T), len(root)
        squares = network.at(weights).squares
        decay = squares / rows
        for _ in range(MOST_ROUNDS):
            weights = network.improved(weights, decay)
            earlier, squares = squares, network.at(weights).squares
            sizes = np.linalg.eigvalsh(network.at(weights).gram).clip(0)
            effective = float((sizes / (sizes + decay)).sum())
            variance = squares / max(rows - effective, 1)
            decay = max(effective * variance / (weights @ weights), 1e-12 * rows)
            if earlier - squares <= 2 * LEAST_GAIN * variance:
                break
        hidden = weights[: self.weights.numel()].reshape(UNITS, -1)
        effective = max(effective - (weights.size - hidden.size), 0.0)
        return HiddenLayer(self.inputs, torch.tensor(hidden.T), effective)


@dataclass(frozen=True, eq=False)
class Tangents(FeatureMap, saved_as="structural tangents"):
    """How a network's output moves with each hidden weight, which carries the doubt about them."""

    layer: HiddenLayer
    outputs: Tensor

    def __call__(self, values: Values) -> Tensor:
        slopes = (1 - self.layer(values) ** 2) * self.outputs
        return each_times_each(side_by_side(self.layer.inputs, values), slopes)

    @property
    def size(self) -> int:
        return self.layer.weights.numel()

    @property
    def parents(self) -> tuple[str, ...]:
        return self.layer.parents


class _NormalEquations(NamedTuple):
    weights: np.ndarray
    squares: float
    gradient: np.ndarray
    gram: np.ndarray


class _LeastSquares:
    """The errors of outputs · tanh(hidden · inputs) + line · inputs, each times its `root`."""

    def __init__(self, inputs: np.ndarray, target: np.ndarray, root: np.ndarray) -> None:
        self._inputs, self._target, self._root = inputs, target * root, root
        self._latest: _NormalEquations | None = None
        self._jacobian = np.empty((UNITS * len(inputs) + UNITS + len(inputs), len(root)))

    def with_best_outputs(self, hidden: np.ndarray) -> np.ndarray:
        design = np.vstack([np.tanh(hidden @ self._inputs), self._inputs]) * self._root
        ridge = design @ design.T + 0.01 * np.eye(len(design))
        return np.append(hidden, np.linalg.solve(ridge, design @ self._target))

    def improved(self, weights: np.ndarray, decay: float) -> np.ndarray:
        return minimize(
            lambda w: (self.at(w).squares + decay * w @ w) / 2,
            weights,
            method="dogleg",
            jac=lambda w: self.at(w).gradient + decay * w,
            hess=lambda w: self.at(w).gram + decay * np.eye(len(w)),
            options={"maxiter": STEPS, "initial_trust_radius": FIRST_RADIUS},
        ).x

    def at(self, weights: np.ndarray) -> _NormalEquations:
        if self._latest is None or not np.array_equal(weights, self._latest.weights):
            inputs, jacobian, inner = self._inputs, self._jacobian, UNITS * len(self._inputs)
            units = np.tanh(weights[:inner].reshape(UNITS, -1) @ inputs)
            slopes = (1 - units * units) * weights[inner : inner + UNITS, None] * self._root
            np.multiply(slopes[:, None], inputs, out=jacobian[:inner].reshape(UNITS, *inputs.shape))
            jacobian[inner:] = np.vstack([units, inputs]) * self._root
            errors = weights[inner:] @ jacobian[inner:] - self._target
            self._latest = _NormalEquations(
                weights.copy(), errors @ errors, jacobian @ errors, jacobian @ jacobian.T
            )
        return self._latest
