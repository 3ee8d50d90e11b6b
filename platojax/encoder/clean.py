"""Clipping, and the removal of run and session effects. Both are fitted on training trials alone."""

import math

import flax.struct
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

STRIDES = 32


@flax.struct.dataclass
class Voxels:
    """What puts each voxel in standard units: subtract `origin`, clip, subtract `mean`, multiply by `gain`.

    A voxel that was constant or all NaN in training has gain zero.
    """

    origin: Float[ArrayLike, " voxels"]
    low: Float[ArrayLike, " voxels"]
    high: Float[ArrayLike, " voxels"]
    mean: Float[ArrayLike, " voxels"]
    gain: Float[ArrayLike, " voxels"]


@flax.struct.dataclass
class Runs:
    """The nested design of runs in sessions."""

    train: Bool[Array, " rows"]
    run: Int[Array, " rows"]
    session: Int[Array, " runs"]
    count: Float[Array, " runs"]  # training trials
    share: Float[Array, " runs"]  # 1 / (count + ridge), or zero for a run that gets no effect of its own


def standardize(rows: Float[Array, "rows voxels"], voxels: Voxels) -> Float[Array, "rows voxels"]:
    """Standard units for rows that have had the origin subtracted."""
    return jnp.where(voxels.gain != 0, (jnp.clip(rows, voxels.low, voxels.high) - voxels.mean) * voxels.gain, 0)


def upper_quantile(rows: Float[Array, "rows voxels"], train: Bool[Array, " rows"], tail: float) -> Array:
    """NumPy's `quantile(rows[train], 1 - tail, axis=0)` without a sort. Rows come in multiples of STRIDES."""
    needed = math.floor(tail * len(rows)) + 2
    values = jnp.where(train[:, None], rows, -jnp.inf).reshape(STRIDES, -1, rows.shape[1])
    # The n largest values lie in the n groups with the largest maxima.
    _, groups = jax.lax.top_k(values.max(0).T, min(needed, values.shape[1]))
    candidates = jnp.take_along_axis(values, groups.T[None], axis=1).reshape(-1, rows.shape[1])
    largest, _ = jax.lax.top_k(candidates.T, needed)
    fraction, place = jnp.modf(tail * (train.sum() - 1))
    upper, lower = largest[:, place.astype(int)], largest[:, place.astype(int) + 1]
    return upper + fraction * (lower - upper)


def run_effects(rows: Float[Array, "rows columns"], runs: Runs) -> Float[Array, "runs columns"]:
    """Each run's effect plus its session's: ridge regression on their indicators, which nesting solves directly."""
    size, count, share = len(runs.count), runs.count[:, None], runs.share[:, None]
    sums = jax.ops.segment_sum(rows, jnp.where(runs.train, runs.run, size), size)
    pooled = jax.ops.segment_sum(share * sums, runs.session, size)
    session = (pooled / (1 + jax.ops.segment_sum(share * count, runs.session, size)))[runs.session]
    return session + share * (sums - count * session)


def remove_runs(rows: Float[Array, "rows columns"], runs: Runs) -> Float[Array, "rows columns"]:
    return rows - run_effects(rows, runs)[runs.run]
