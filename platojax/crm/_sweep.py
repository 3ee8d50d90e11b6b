"""The paper's two solvers: a scan of λ3 over every branch (Algorithm 1), and a root on one branch (Algorithm 2).

Branch j at a multiplier l is the j-th singular pair of the whitened A + lB, which is the j-th solution of the
paper's eigenproblem.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from platojax.crm._problem import Ridge, Status, Values, Whitened, checked, pose, raise_for, whiten
from platojax.crm._search import Matrix, Scalar, blend, gram_at, gram_terms, precision
from platojax.crm._text import table
from platojax.errors import InputError
from platojax.linalg import descending_eigh, unit

PAPER_POINTS = 20001
_CELL, _NODES = 96, 12  # a smooth stretch of this many grid points is read off this many decompositions
_ROOTS_AT_ONCE = 32


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Roots:
    """Stationary points of CRM. Unlike `solve`'s components they can be correlated with each other."""

    wx: Float[Values, "p roots"]
    wy: Float[Values, "q roots"]
    correlation: Float[Values, " roots"]
    constraint: Float[Values, " roots"]
    multiplier: Float[Values, " roots"]
    branch: Int[Values, " roots"]  # counted from 0, the leading branch
    status: Int[Values, " roots"]

    def __repr__(self) -> str:
        columns = {"branch": self.branch, "λ3": self.multiplier, "correlation": self.correlation}
        return table({name: part.tolist() for name, part in (columns | {"constraint": self.constraint}).items()})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Sweep:
    """Every branch along a grid of λ3, leading branch first, and the constraint's roots, best first."""

    grid: Float[Values, " points"]
    correlation: Float[Values, "points branches"]
    constraint: Float[Values, "points branches"]
    roots: Roots | None

    def __repr__(self) -> str:
        span = f"{self.constraint.shape[1]} branches, for λ3 from {self.grid[0]:.4g} to {self.grid[-1]:.4g}."
        if self.roots is None:
            return span
        best = jax.tree.map(lambda part: part[..., :5], self.roots)
        return f"{len(self.roots.branch)} roots on {span} The best:\n{best}"


class _Pencil(NamedTuple):
    """A + lB with its longer side first, so that the smaller Gram matrix is the one decomposed."""

    a: Matrix
    b: Matrix
    terms: Float[Array, "3 q q"]

    @classmethod
    def of(cls, white: Whitened) -> _Pencil:
        a, b = (form if form.shape[0] >= form.shape[1] else form.T for form in (white.a, white.bs[0]))
        return cls(a, b, gram_terms(a, b))

    def pairs(self, multiplier: Scalar) -> tuple[Float[Array, "p q"], Float[Array, "q q"]]:
        """Each branch's u and v, in columns. A branch beyond the rank has u = 0."""
        values, vs = descending_eigh(gram_at(self.terms, multiplier))
        us = unit(((self.a + multiplier * self.b) @ vs).T).T
        return jnp.where(values[None] > 1e-3 * precision(values) * values[0], us, 0), vs

    def curves(self, multiplier: Scalar) -> Float[Array, "2 q"]:
        """Each branch's correlation and constraint."""
        us, vs = self.pairs(multiplier)
        return jnp.stack([jnp.sum(us * (form @ vs), axis=0) for form in (self.a, self.b)])


def _along(pencil: _Pencil, grid: Float[Array, " points"]) -> Float[Array, "points 2 q"]:
    """The curves are analytic away from ties, so a cell is interpolated where its Chebyshev series has converged."""
    angles = np.pi * np.arange(_NODES) / (_NODES - 1)  # both ends are nodes, so no jump can hide outside them
    to_series = jnp.asarray(np.linalg.inv(np.cos(np.outer(angles, np.arange(_NODES)))), grid.dtype)
    nodes, orders = jnp.asarray(np.cos(angles), grid.dtype), jnp.arange(_NODES, dtype=grid.dtype)
    allowed = 100 * precision(grid) * jnp.stack([jnp.linalg.norm(pencil.a), jnp.linalg.norm(pencil.b)])

    def each(points: Array) -> Array:
        """Batched while the batch is small, since it holds a copy of the problem for each point."""
        return jax.vmap(pencil.curves)(points) if pencil.a.size < 2**14 else jax.lax.map(pencil.curves, points)

    def cell(points: Array) -> Array:
        middle, half = (points.max() + points.min()) / 2, jnp.ptp(points) / 2
        series = jnp.tensordot(to_series, each(middle + half * nodes), 1)
        smooth = (jnp.abs(series[-2:]).max(axis=(0, 2)) <= allowed).all()
        position = jnp.clip(jnp.nan_to_num((points - middle) / half), -1, 1)
        polynomials = jnp.cos(jnp.outer(jnp.arccos(position), orders))
        return jax.lax.cond(smooth, lambda: jnp.tensordot(polynomials, series, 1), lambda: each(points))

    cells = jnp.pad(grid, (0, -len(grid) % _CELL), mode="edge").reshape(-1, _CELL)
    return jax.lax.map(cell, cells).reshape(cells.size, 2, -1)[: len(grid)]


@jax.jit
def sweep_kernel(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "p q"],
    grid: Float[ArrayLike, " points"],
    *,
    ridge: Ridge = 0.0,
) -> tuple[Float[Array, "points branches"], Float[Array, "points branches"], Int[Array, ""]]:
    """The correlation and the constraint of every branch at each λ3 of the grid, and a `Status`."""
    white = whiten(pose((cxx, cyy, cxy, dxy), 0.0, ridge))
    curves = _along(_Pencil.of(white), jnp.asarray(grid, white.a.dtype))
    return curves[:, 0], curves[:, 1], white.status


def _refine(white: Whitened, branch: Array, ends: Float[Array, " 2"], halvings: int) -> Roots:
    """Bisect a change of sign, then blend the two ends, which is exact also where two branches cross."""
    pencil = _Pencil.of(white)
    error = lambda multiplier: pencil.curves(multiplier)[1, branch]  # noqa: E731
    rising = error(ends[0]) <= error(ends[1])

    def halve(_: Array, ends: Array) -> Array:
        return ends.at[((error(ends.mean()) > 0) == rising).astype(int)].set(ends.mean())

    ends = jax.lax.fori_loop(0, halvings, halve, ends)
    us, vs = (side[:, :, branch] for side in jax.vmap(pencil.pairs)(ends))
    u, v = blend(pencil.b, jnp.zeros_like(ends[0]), us, vs)
    correlation, constraint = u @ pencil.a @ v, u @ pencil.b @ v
    # Where a singular value passes through zero the constraint jumps across zero, and that is no root.
    whole = jnp.abs(us[0] @ us[1] - vs[0] @ vs[1]) < 0.5
    met = whole & (jnp.abs(constraint) <= precision(u) * jnp.linalg.norm(pencil.b)) & (u @ u > 0.5)
    status = jnp.maximum(jnp.where(met, Status.OK, Status.NONE_FOUND), white.status)
    u, v = (u, v) if pencil.a.shape == white.a.shape else (v, u)
    return Roots(white.to_x @ u, white.to_y @ v, correlation, constraint, ends.mean(), branch, status)


@jax.jit
def _refine_brackets(matrices: list[Array], ridge: Ridge, branches: Array, ends: Float[Array, "roots 2"]) -> Roots:
    white = whiten(pose(matrices, 0.0, ridge))
    return jax.vmap(partial(_refine, white, halvings=20), out_axes=-1)(branches, ends)


@jax.jit
def _optimum_reach(matrices: list[Array], ridge: Ridge) -> Scalar:
    """The best root's multiplier is no larger than this."""
    white = whiten(pose(matrices, 0.0, ridge))
    return 2 * jnp.linalg.norm(white.a, 2) / jnp.linalg.norm(white.bs[0], 2)


def _one_confound(cxx: ArrayLike, cyy: ArrayLike, cxy: ArrayLike, dxy: ArrayLike, ridge: Ridge) -> list[np.ndarray]:
    matrices = checked(cxx, cyy, cxy, dxy, ridge)
    if matrices[3].ndim == 3:
        raise InputError("The paper's algorithms take one confound. Give dxy as (p, q), or use crm.solve.")
    return matrices


def sweep(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "p q"],
    grid: Float[ArrayLike, " points"] | int = PAPER_POINTS,
    *,
    ridge: Ridge = 0.0,
    roots: bool = True,
) -> Sweep:
    """The paper's Algorithm 1 in float64: every branch along a grid of λ3, and every root, refined.

    Args:
        grid: rising values of λ3, or how many to spread over the authors' range, ±10 |Cxy| / |Dxy|. That range is
            widened if the optimum could lie outside it.
        roots: False stops at the curves, which is all that a figure needs.
    """
    matrices = _one_confound(cxx, cyy, cxy, dxy, ridge)
    if not matrices[3].any():
        raise InputError("dxy is zero, so λ3 changes nothing and there is nothing to sweep. crm.solve gives CCA.")
    with jax.enable_x64(True):
        if isinstance(grid, int):
            authors = 10 * np.linalg.norm(matrices[2]) / np.linalg.norm(matrices[3])
            grid = np.linspace(-1, 1, grid) * (max(authors, float(_optimum_reach(matrices, ridge))) or 1)
        points = np.asarray(grid, np.float64)
        if points.ndim != 1 or len(points) < 2 or (np.diff(points) <= 0).any():
            raise InputError("grid must be two or more rising values of λ3, or how many to use.")
        correlation, constraint, status = map(np.asarray, sweep_kernel(*matrices, points, ridge=ridge))
        raise_for(status[None])
        if not roots:
            return Sweep(points, correlation, constraint, None)
        cells, branches = np.nonzero(np.diff(constraint > 0, axis=0))
        padded = np.pad([cells, branches], ((0, 0), (0, _ROOTS_AT_ONCE - len(cells) % _ROOTS_AT_ONCE)))
        found = [
            _refine_brackets(matrices, ridge, some[1], points[some[0, :, None] + [0, 1]])
            for some in np.split(padded, padded.shape[1] // _ROOTS_AT_ONCE, axis=1)
        ]
    refined = jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1)[..., : len(cells)], *found)
    order = np.argsort(-refined.correlation)
    order = order[refined.status[order] == Status.OK]
    return Sweep(points, correlation, constraint, jax.tree.map(lambda part: part[..., order], refined))


@partial(jax.jit, static_argnames="branches")
def branch_roots_kernel(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "p q"],
    *,
    branches: int = 1,
    ridge: Ridge = 0.0,
) -> Roots:
    """`branch_roots` as a pure function. A branch with no root has the status `NONE_FOUND`."""
    white = whiten(pose((cxx, cyy, cxy, dxy), 0.0, ridge))
    pencil = _Pencil.of(white)
    natural = jnp.nan_to_num(jnp.linalg.norm(pencil.a) / jnp.linalg.norm(pencil.b), posinf=0)
    at_zero = pencil.curves(jnp.zeros_like(natural))[1]

    def root(branch: Array) -> Roots:
        def short(ends: Array) -> Bool[Array, ""]:
            return (pencil.curves(ends[1])[1, branch] * at_zero[branch] > 0) & (jnp.abs(ends[1]) < 1e6 * natural)

        # Far out, the constraint has the sign of λ3, so a root lies on the side opposite its sign at zero.
        first = jnp.stack([0, -jnp.sign(at_zero[branch]) * natural / 64])
        ends = jax.lax.while_loop(short, lambda ends: jnp.stack([ends[1], 2 * ends[1]]), first)
        return _refine(white, branch, ends, halvings=30)

    return jax.tree.map(lambda part: part.T, jax.lax.map(root, jnp.arange(branches)))


def branch_roots(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "p q"],
    *,
    branches: int = 1,
    ridge: Ridge = 0.0,
) -> Roots:
    """The paper's Algorithm 2 in float64: starting at λ3 = 0, one root on each of the leading branches.

    The first is `solve`'s optimum. Branches with no root are left out; `branch` says which are there.
    """
    matrices = _one_confound(cxx, cyy, cxy, dxy, ridge)
    if not 1 <= branches <= min(matrices[2].shape):
        raise InputError(f"branches must be from 1 to {min(matrices[2].shape)}, the narrower view; not {branches}.")
    with jax.enable_x64(True):
        roots = jax.tree.map(np.asarray, branch_roots_kernel(*matrices, branches=branches, ridge=ridge))
    if roots.status.all():
        raise_for(roots.status)
    return jax.tree.map(lambda part: part[..., roots.status == Status.OK], roots)
