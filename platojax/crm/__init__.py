"""Canonical representational mapping: CCA that holds a confound's correlation at zero.

`fit`, `lagged` and `similarity` go from data to held-out results. `solve`, `solve_sparse`, `sweep` and
`branch_roots` work on covariances, and each has a pure `_kernel` for `jit` and `vmap`. `CRM` is the scikit-learn
estimator.
"""

from typing import Any

from platojax.crm._fit import fit
from platojax.crm._group import group_test
from platojax.crm._lagged import Curve, Lagged, lagged
from platojax.crm._problem import Status
from platojax.crm._results import Components, Fit
from platojax.crm._similarity import Similarity, across_components, model_fit, similarity
from platojax.crm._solve import Solution, solve, solve_kernel
from platojax.crm._sparse import solve_sparse, sparse_kernel
from platojax.crm._sweep import Roots, Sweep, branch_roots, branch_roots_kernel, sweep, sweep_kernel
from platojax.crm._testing import Outcome, shift_test
from platojax.crm.confounds import Band, Confound, Control, Lag, Mask, Pairs, Regressors, Shuffle
from platojax.crm.settings import LaggedSettings, Settings

__all__ = [
    "Band", "Components", "Confound", "Control", "Curve", "Fit", "Lag", "Lagged", "LaggedSettings", "Mask", "Outcome",
    "Pairs", "Regressors", "Roots", "Settings", "Shuffle", "Similarity", "Solution", "Status", "Sweep",
    "across_components", "branch_roots", "branch_roots_kernel", "fit", "group_test", "lagged", "model_fit",
    "shift_test", "similarity", "solve", "solve_kernel", "solve_sparse", "sparse_kernel", "sweep", "sweep_kernel",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """`CRM` loads scikit-learn, so it is imported on first use."""
    if name != "CRM":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from platojax.crm.estimator import CRM

    return CRM
