"""Find the bottom of a loss in whitened weights, with as few passes over the rows as will do."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

STALE_GAIN = 0.01
"""After a step that gains this much log-likelihood a row, the information is worked out anew."""
LEFT_OVER = 0.05
"""A climb ends when the gain that its slope promises is under this share of its tolerance."""
LBFGS = {"maxiter": 8, "ftol": 0, "gtol": 0}


def descend(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    first_loss: float,
    first_slope: np.ndarray,
    tolerance: float,
    rows: int,
) -> tuple[np.ndarray, bool]:
    """Run L-BFGS from the origin. Return where it got to, and whether that is the bottom.

    Whitened by their information, weights have a posterior much like a standard normal. So the
    slope is Newton's step, and half its squared length is the gain that is still to come.
    """
    origin, newton = np.zeros(len(first_slope)), float(np.linalg.norm(first_slope))
    if not newton**2 / 2 > tolerance / 100:
        return origin, True
    # SciPy's first step has length 1, so Newton's step is made the unit of length. Far from the
    # bottom it overshoots, and is cut to one that moves each row by about its own noise.
    unit, losses, to_come = min(newton, rows**0.5), [first_loss], [newton**2 / 2]

    def rescaled(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(unit * step) if step.any() else (first_loss, first_slope)
        if not np.isfinite(value):  # the line search needs a number to step back from
            value, slope = first_loss + unit * newton, -first_slope
        to_come.append(slope @ slope / 2)
        return value, unit * slope

    def at_bottom() -> bool:
        gain = losses[-2] - losses[-1] if len(losses) > 1 else 0.0
        return gain <= tolerance or to_come[-1] < LEFT_OVER * tolerance

    def stop_early(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        if at_bottom() or losses[-2] - losses[-1] > STALE_GAIN * rows:
            raise StopIteration

    end = minimize(
        rescaled, origin, jac=True, method="L-BFGS-B", callback=stop_early, options=LBFGS
    )
    return unit * end.x, at_bottom()
