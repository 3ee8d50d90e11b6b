"""CRM with several confounds, in whitened coordinates.

The dual is still convex and still bounds the optimum, but it need not be tight, and it can be finite though nothing
is feasible. So the dual only seeds a local search, and the caller reports the gap that is left.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from platojax.crm._search import Matrix, Pair, Scalar, precision, scrambled
from platojax.linalg import unit

type Confounds = Float[Array, "m p q"]
type Vector = Float[Array, " m"]

_STARTS = 16
_CLIMBS = 300
_RESTORATIONS = 30


def _minimise(a: Matrix, bs: Confounds, targets: Vector) -> tuple[Vector, Array]:
    """Damped Newton on a soft maximum of the singular values, which hardens as each stage converges."""

    def soft(multipliers: Vector, softness: Scalar) -> Scalar:
        values = jnp.linalg.svdvals(a + jnp.tensordot(multipliers, bs, 1))
        return softness * jax.nn.logsumexp(values / softness) - multipliers @ targets

    def step(state: tuple[Vector, Scalar, Array]) -> tuple[Vector, Scalar, Array]:
        multipliers, softness, steps = state
        left, values, right = jnp.linalg.svd(a + jnp.tensordot(multipliers, bs, 1), full_matrices=False)
        shares = jax.nn.softmax(values / softness)
        inner = jnp.einsum("pi,mpq,jq->mij", left, bs, right)
        slopes = jnp.einsum("mii,i->m", inner, shares)
        # The Hessian of a function of singular values: symmetric, skew and out-of-span parts of each confound.
        apart, mean_share = values[:, None] - values[None], (shares[:, None] + shares[None]) / 2
        tied = jnp.abs(apart) < 1e-4 * softness
        even = jnp.where(tied, mean_share / softness, (shares[:, None] - shares[None]) / jnp.where(tied, 1, apart))
        odd = 2 * mean_share / (values[:, None] + values[None] + softness)
        outside = jnp.concatenate([bs @ right.T - left @ inner, bs.mT @ left - right.T @ inner.mT], axis=1)
        hessian = jnp.einsum("mpi,npi,i->mn", outside, outside, shares / (values + softness))
        for part, weight in (((inner + inner.mT) / 2, even), ((inner - inner.mT) / 2, odd)):
            hessian += jnp.einsum("mij,nij,ij->mn", part, part, weight)
        hessian += 1e-6 * jnp.eye(len(bs)) - jnp.outer(slopes, slopes) / softness
        move = jnp.linalg.solve(hessian, targets - slopes)
        promised, value = move @ (targets - slopes), soft(multipliers, softness)
        length = jax.lax.while_loop(
            lambda length: (length > 1e-9) & ~(soft(multipliers + length * move, softness) <= value),
            lambda length: length / 4,
            1 / jnp.maximum(jnp.linalg.norm(move), 1),
        )
        settled = (promised < 0.05 * softness) | (length <= 1e-9)
        return multipliers + length * move, jnp.where(settled, softness / 10, softness), steps + 1

    first = (jnp.zeros_like(targets), jnp.asarray(0.03, a.dtype), jnp.int32(0))
    multipliers, _, steps = jax.lax.while_loop(lambda at: (at[1] > precision(a)) & (at[2] < 100), step, first)
    return multipliers, steps


def _climb(a: Matrix, bs: Confounds, targets: Vector, u: Array, v: Array) -> tuple[Array, Array, Vector]:
    """Projected ascent that returns to the constraints by Gauss-Newton; the last steps only return."""

    def step(index: Array, state: tuple[Array, Array, Vector]) -> tuple[Array, Array, Vector]:
        u, v, _ = state
        forms = jnp.concatenate([a[None], bs])
        values = jnp.einsum("p,mpq,q->m", u, forms, v)
        tangents = jnp.concatenate([forms @ v - jnp.outer(values, u), u @ forms - jnp.outer(values, v)], axis=1)
        uphill, normals = tangents[0], tangents[1:]
        inverse = jnp.linalg.inv(normals @ normals.T + precision(a) ** 1.25 * jnp.eye(len(bs)))
        multipliers = -inverse @ (normals @ uphill)
        rate = jnp.where(index < _CLIMBS, 0.5 / (reach + jnp.abs(multipliers) @ reaches), 0)
        move = rate * (uphill + multipliers @ normals) + (inverse @ (targets - values[1:])) @ normals
        move /= jnp.maximum(2 * jnp.linalg.norm(move), 1)
        return unit(u + move[: len(u)]), unit(v + move[len(u) :]), multipliers

    reach, reaches = jnp.linalg.norm(a, 2) + precision(a), jnp.linalg.norm(bs, 2, axis=(1, 2))
    return jax.lax.fori_loop(0, _CLIMBS + _RESTORATIONS, step, (u, v, jnp.zeros_like(targets)))


def good_pair(a: Matrix, bs: Confounds, targets: Vector, px: Float[Array, "p p"], py: Float[Array, "q q"]) -> Pair:
    """The best pair that a search from the dual's optimum finds. Arguments are as for `best_pair`."""
    multipliers, steps = _minimise(a, bs, targets)
    left, values, right = jnp.linalg.svd(a + jnp.tensordot(multipliers, bs, 1), full_matrices=False)
    # The first start is the leading pair. Later ones mix in its rivals, and stray farther and farther.
    stray = jnp.concatenate([jnp.zeros(1), jnp.geomspace(1e-3, 2, _STARTS - 1)])[:, None]
    noise = scrambled((_STARTS, len(values) + sum(a.shape)), a)
    on_pairs, on_u, on_v = jnp.split(noise, [len(values), len(values) + len(a)], axis=1)
    mixes = unit(on_pairs * jnp.exp((values - values[0])[None] / (stray + precision(a))))
    us, vs = unit((mixes @ left.T + stray * unit(on_u)) @ px), unit((mixes @ right + stray * unit(on_v)) @ py)
    us, vs, local = jax.vmap(_climb, (None, None, None, 0, 0))(a, bs, targets, us, vs)
    errors = jnp.abs(jnp.einsum("sp,mpq,sq->sm", us, bs, vs) - targets[None]).max(axis=1)
    scores = jnp.where(errors < precision(a), jnp.einsum("sp,pq,sq->s", us, a, vs), -2 - errors)
    best = jnp.argmax(jnp.nan_to_num(scores, nan=-jnp.inf))
    return Pair(us[best], vs[best], local[best], values[0] - multipliers @ targets, steps)
