"""Ridges for standardised columns."""

import numpy as np
from jaxtyping import Float

CANDIDATES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
"""What cross-validation chooses among, in units of the covariance's mean non-zero eigenvalue."""


def plug_in_ridge(covariance: Float[np.ndarray, "p p"], columns: int, rows: int) -> float:
    """A ridge from one view's training covariance alone, for where cross-validating it is impossible or too slow.

    It is oracle approximating shrinkage (Chen et al., 2010), but at least columns / rows: that estimator aims at the
    covariance, and CCA overfits before the covariance does.
    """
    trace, squares = np.trace(covariance), np.vdot(covariance, covariance)
    shrinkage = min((squares + trace**2) / max((rows + 1) * (squares - trace**2 / columns), 1e-12), 0.9)
    return float(max(shrinkage / (1 - shrinkage), columns / rows) * max(trace / columns, 1e-6))
