"""Sparse CRM: search over which columns to use, and solve exactly on each choice, so that the constraint holds."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from platojax.crm._gradient import Unknowns
from platojax.crm._problem import Ridge, checked, pose, raise_for
from platojax.crm._solve import Evidence, Solution, describe, solve_kernel
from platojax.errors import InputError

_STARTS = 8
_ONE = 1e-6  # a share that rounds up to one column
_TRADES = [(0, 0), *[(0.5, 0.5), (0.25, 0.25), (0.1, 0.1), (_ONE, 0), (0, _ONE)] * 3]


class _Trial(NamedTuple):
    score: Float[Array, ""]
    ranked: tuple[Int[Array, " p"], Int[Array, " q"]]
    unknowns: Unknowns
    evidence: Evidence


def _ranked(used: Int[Array, " kept"], weights: Float[Array, " kept"], pull: Float[Array, " p"]) -> Int[Array, " p"]:
    """The columns in use, largest weight first; then the others, by the Lagrangian's gradient."""
    return jnp.argsort((1 / (1 + jnp.abs(pull))).at[used].set(-jnp.abs(weights)))


@partial(jax.jit, static_argnames="nonzero")
def sparse_kernel(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "*confounds p q"],
    *,
    nonzero: tuple[int, int],
    ridge: Ridge = 0.0,
) -> Solution:
    """`solve_sparse` as a pure function, for `jit` and `vmap`."""
    problem = pose((cxx, cyy, cxy, dxy), 0.0, ridge)
    xx, yy = (c + r * jnp.eye(len(c), dtype=c.dtype) for c, r in zip(problem[:2], problem.ridge, strict=True))
    per_x, per_y = (jnp.where(jnp.diag(c) > 0, jax.lax.rsqrt(jnp.diag(c)), 0) for c in (xx, yy))

    def solved(i: Array, j: Array) -> _Trial:
        within = problem.cxx[jnp.ix_(i, i)], problem.cyy[jnp.ix_(j, j)]
        best = solve_kernel(*within, problem.cxy[jnp.ix_(i, j)], problem.dxy[:, i[:, None], j[None]], ridge=ridge)
        u, v, shares = best.wx[:, 0], best.wy[:, 0], best.multiplier[:, 0]
        wx, wy = jnp.zeros_like(per_x).at[i].set(u), jnp.zeros_like(per_y).at[j].set(v)
        pull_x = problem.cxy[:, j] @ v + shares @ (problem.dxy[:, :, j] @ v) - best.correlation[0] * u @ xx[i]
        pull_y = u @ problem.cxy[i] + shares @ (u @ problem.dxy[:, i]) - best.correlation[0] * v @ yy[j]
        return _Trial(
            jnp.where(best.status[0] == 0, best.correlation[0], -2),
            (
                _ranked(i, u * jnp.diag(xx)[i] ** 0.5, pull_x * per_x),
                _ranked(j, v * jnp.diag(yy)[j] ** 0.5, pull_y * per_y),
            ),
            (wx[:, None], wy[:, None], shares[None]),
            (best.gap, best.steps, best.status),
        )

    def exchange(best: _Trial, shares: Float[Array, " 2"]) -> tuple[_Trial, None]:
        """Trade a share of each view's weakest columns for the most promising others, and keep that if it helps."""
        supports = []
        for ranked, share, kept in zip(best.ranked, shares, nonzero, strict=True):
            traded = jnp.minimum(jnp.ceil(share * kept).astype(int), len(ranked) - kept)
            supports.append(ranked[jnp.arange(kept) + jnp.where(jnp.arange(kept) < kept - traded, 0, traded)])
        trial = solved(*supports)
        return jax.tree.map(partial(jnp.where, ~(trial.score <= best.score)), trial, best), None

    # Start from the largest correlations that the confounds do not account for.
    forms = jnp.concatenate([problem.cxy[None], problem.dxy]) * jnp.outer(per_x, per_y)[None]
    products = jnp.tensordot(forms[1:], forms, ((1, 2), (1, 2)))
    rest = forms[0] - jnp.tensordot(jnp.linalg.pinv(products[:, 1:]) @ products[:, 0], forms[1:], 1)
    rows = jax.lax.top_k(jnp.abs(rest).max(axis=1), min(_STARTS, len(rest)))[1]

    def search(row: Array) -> _Trial:
        ranked = jnp.argsort(-jnp.abs(rest[:, jnp.argmax(jnp.abs(rest[row]))])), jnp.argsort(-jnp.abs(rest[row]))
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(solved, ranked[0][: nonzero[0]], ranked[1][: nonzero[1]]))
        return jax.lax.scan(exchange, blank._replace(score=blank.score - 3, ranked=ranked), jnp.array(_TRADES))[0]

    found = jax.lax.map(search, rows)
    winner = jax.tree.map(lambda part: part[jnp.argmax(found.score)], found)
    return describe(problem, winner.unknowns, winner.evidence, stacked=jnp.ndim(dxy) == 3)


def attempt_sparse(matrices: list[np.ndarray], nonzero: tuple[int, int], ridge: Ridge) -> Solution:
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, sparse_kernel(*matrices, nonzero=nonzero, ridge=np.full(2, ridge, float)))


def solve_sparse(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "*confounds p q"],
    *,
    nonzero: tuple[int, int],
    ridge: Ridge = 0.0,
) -> Solution:
    """One CRM component that uses `nonzero[0]` columns of x and `nonzero[1]` of y, in float64.

    The constraint holds as exactly as in `solve`, which the authors' sparse solver does not enforce. The columns come
    from a local search, so `gap` certifies the weights on those columns, not the choice of columns.
    """
    matrices = checked(cxx, cyy, cxy, dxy, ridge)
    widths = matrices[2].shape
    if np.shape(nonzero) != (2,) or not all(1 <= count <= most for count, most in zip(nonzero, widths, strict=True)):
        raise InputError(f"nonzero must be two counts from 1 up to the widths {widths}; it is {nonzero}.")
    best = attempt_sparse(matrices, (nonzero[0], nonzero[1]), ridge)
    raise_for(best.status)
    return best
