"""A CRM problem as covariances: its checks, its whitening, and what can go wrong with it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from platojax.crm._search import precision
from platojax.errors import InputError

Values = Array | np.ndarray  # kernels return the first, and host functions the second
type Ridge = Float[ArrayLike, ""] | tuple[Float[ArrayLike, ""], Float[ArrayLike, ""]]


class Status(IntEnum):
    """What a kernel returns where a host function would raise."""

    OK = 0
    INFEASIBLE = 1
    NONE_FOUND = 2
    EXHAUSTED = 3
    NOT_COVARIANCE = 4
    NOT_FINITE = 5


_ADVICE = {
    Status.INFEASIBLE: "the problem is infeasible: no weights meet the constraint. Either the target is beyond the "
    "whitened confound's largest singular value, or one dimension is left on each side. Ask for a smaller target or "
    "fewer components, or add columns",
    Status.NONE_FOUND: "no feasible point was found. Use fewer confounds or components, or add columns",
    Status.EXHAUSTED: "cxx or cyy has no dimension left. Ask for no more components than the smaller of their ranks",
    Status.NOT_COVARIANCE: "cxx and cyy must be symmetric with no negative eigenvalue. Check the order of the "
    "arguments: cxx, cyy, cxy, dxy",
    Status.NOT_FINITE: "a matrix, the ridge or the target holds NaN or infinity. Drop or fill the missing values first",
}


def raise_for(status: Int[Values, " k"]) -> None:
    if any(status.tolist()):
        first = int(np.flatnonzero(status)[0])
        raise InputError(f"CRM component {first + 1}: {_ADVICE[Status(int(status[first]))]}.")


class Problem(NamedTuple):
    """Covariances, with the confounds stacked, one target each, and a ridge for each view."""

    cxx: Float[Array, "p p"]
    cyy: Float[Array, "q q"]
    cxy: Float[Array, "p q"]
    dxy: Float[Array, "m p q"]
    target: Float[Array, " m"]
    ridge: Float[Array, " 2"]


def pose(matrices: Sequence[ArrayLike], target: ArrayLike, ridge: Ridge) -> Problem:
    dtype = jnp.result_type(*matrices, float)
    xx, yy, xy, confounds, targets, ridges = (jnp.asarray(part, dtype) for part in (*matrices, target, ridge))
    confounds = confounds.reshape(-1, *xy.shape)
    return Problem(xx, yy, xy, confounds, jnp.broadcast_to(targets, len(confounds)), jnp.broadcast_to(ridges, 2))


def checked(cxx: ArrayLike, cyy: ArrayLike, cxy: ArrayLike, dxy: ArrayLike, ridge: Ridge) -> list[np.ndarray]:
    """The four matrices in float64, once their shapes agree. Their values are checked inside the kernels."""
    xx, yy, xy, confounds = (np.asarray(matrix, np.float64) for matrix in (cxx, cyy, cxy, dxy))
    if not (
        xy.ndim == 2
        and xy.size
        and confounds.size
        and (xx.shape, yy.shape) == ((len(xy),) * 2, (xy.shape[1],) * 2)
        and xy.shape in (confounds.shape, confounds.shape[1:])
    ):
        raise InputError(
            "CRM needs cxx (p, p), cyy (q, q), cxy (p, q), and dxy (p, q) or (confounds, p, q). "
            f"It got cxx {xx.shape}, cyy {yy.shape}, cxy {xy.shape} and dxy {confounds.shape}."
        )
    if (ridges := np.asarray(ridge)).shape not in ((), (2,)) or min(ridges.flat) < 0:
        raise InputError(f"ridge must be zero or more, as one number or as one for each view; it is {ridge}.")
    return [xx, yy, xy, confounds]


def whitener(covariance: Float[Array, "p p"], ridge: Float[Array, ""]) -> tuple[Float[Array, "p p"], Bool[Array, ""]]:
    """W with W'(C + ridge I)W = I, but for a zero column per missing dimension; and whether C is a covariance."""
    identity = jnp.eye(len(covariance), dtype=covariance.dtype)
    variances = jnp.diag(covariance) + ridge
    # Rank is judged on correlations, so that it does not depend on each column's unit.
    scale = jnp.where(variances > 0, jax.lax.rsqrt(variances), 0)
    correlations = (covariance + ridge * identity) * jnp.outer(scale, scale)
    factor = jnp.linalg.cholesky(correlations, symmetrize_input=False)
    quick = jax.scipy.linalg.solve_triangular(factor, identity, lower=True).T

    def singular() -> tuple[Array, Array]:
        values, vectors = jnp.linalg.eigh(correlations)
        kept = values > 0.01 * precision(values) * values[-1]
        return vectors * jnp.where(kept, jax.lax.rsqrt(values), 0)[None], values[0] >= -1e-5 * values[-1]

    regular = jnp.vdot(quick, quick) < 0.1 / precision(quick)
    white, positive = jax.lax.cond(regular, lambda: (quick, jnp.bool_(True)), singular)
    symmetric = jnp.abs(correlations - correlations.T).max() < 1e-4
    return scale[:, None] * white, positive & symmetric & (variances >= 0).all()


class Whitened(NamedTuple):
    """Cxy and each Dxy between whitened views. Weights u and v there are `to_x @ u` and `to_y @ v`."""

    a: Float[Array, "p q"]
    bs: Float[Array, "m p q"]
    to_x: Float[Array, "p p"]
    to_y: Float[Array, "q q"]
    status: Int[Array, ""]


def whiten(problem: Problem) -> Whitened:
    to_x, x_valid = whitener(problem.cxx, problem.ridge[0])
    to_y, y_valid = whitener(problem.cyy, problem.ridge[1])
    finite = jnp.isfinite(sum(part.sum() for part in problem))
    status = jnp.where(finite, jnp.where(x_valid & y_valid, Status.OK, Status.NOT_COVARIANCE), Status.NOT_FINITE)
    bs = jnp.stack([to_x.T @ confound @ to_y for confound in problem.dxy])
    return Whitened(to_x.T @ problem.cxy @ to_y, bs, to_x, to_y, status)
