"""One pass over the voxels: their clipping bounds, their scale, and how well each repeats."""

from functools import partial

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from platojax.encoder.blocks import STRIP, Responses, require_finite, stream
from platojax.encoder.clean import Runs, Voxels, remove_runs, upper_quantile
from platojax.encoder.settings import Settings


@flax.struct.dataclass
class Repeats:
    """Which trials are repeats of each other: those of one stimulus that lie in different cells.

    A cell is a stimulus within a run, or a single trial. Rows that take no part have weight zero.
    """

    stimulus: Int[Array, " rows"]
    cell: Int[Array, " rows"]
    partners: Float[Array, " rows"]
    weight: Float[Array, " rows"]  # of each of the row's pairs; weight * partners sums to one


def partner_sums(rows: Float[Array, "rows columns"], repeats: Repeats) -> Float[Array, "rows columns"]:
    """For each row, the sum of its repeats. It stands in for a list of pairs, which grows as repeats squared."""
    by_stimulus = jax.ops.segment_sum(rows, repeats.stimulus, len(rows))
    return by_stimulus[repeats.stimulus] - jax.ops.segment_sum(rows, repeats.cell, len(rows))[repeats.cell]


@partial(jax.jit, static_argnames="clip")
def _survey_block(block: Float[Array, "rows width"], runs: Runs, repeats: Repeats, clip: float) -> Array:
    train = runs.train / runs.train.sum()

    def survey_strip(start: Array) -> Array:
        # The barrier copies the strip once, where fusion would gather it anew for each use.
        rows = jax.lax.optimization_barrier(jax.lax.dynamic_slice_in_dim(block, start, STRIP, axis=1))
        low, high = -upper_quantile(-rows, runs.train, clip), upper_quantile(rows, runs.train, clip)
        varies = high > low
        # Dividing by the range first keeps squares within float32, whatever the units.
        span = jnp.where(varies, high - low, 1)
        rows = jnp.where(varies, jnp.clip(rows, low, high) / span, 0)
        mean = train @ rows
        rows = remove_runs(rows - mean, runs)
        variance, total = jnp.stack([train, repeats.weight * repeats.partners]) @ rows**2
        between = repeats.weight @ (rows * partner_sums(rows, repeats))
        varies &= variance > 1e-8  # else it changes only from run to run
        gain, reliability = jax.lax.rsqrt(variance) / span, between / jnp.maximum(total, 1e-12)
        constant = jnp.zeros((5, STRIP)).at[2].set(jnp.nan_to_num(low, posinf=0, neginf=0))
        return jnp.where(varies, jnp.stack([low, high, mean * span, gain, reliability]), constant)

    return jnp.concatenate(jax.lax.map(survey_strip, jnp.arange(0, block.shape[1], STRIP)), axis=1)


def survey(
    responses: Responses, runs: Runs, repeats: Repeats, settings: Settings
) -> tuple[Voxels, Float[np.ndarray, " voxels"]]:
    """Each voxel's standard units, and its correlation between repeats once run effects are gone."""
    train = np.flatnonzero(np.asarray(runs.train))
    origin, found = np.zeros(responses.shape[1], np.float32), np.zeros((5, responses.shape[1]), np.float32)

    def find_origin(block: np.ndarray, columns: slice) -> np.ndarray:
        if block.dtype.kind == "f":
            require_finite(block, columns, ~np.isnan(block).all(0, where=np.asarray(runs.train)[: len(block), None]))
        origin[columns] = np.nan_to_num(np.median(block[train[:9]].astype(np.float64), axis=0))
        return origin[columns]

    for columns, block in stream(responses, find_origin):
        found[:, columns] = np.asarray(_survey_block(block, runs, repeats, settings.clip))[:, : len(origin[columns])]
    return Voxels(origin, *found[:4]), found[4]


def voxel_weights(voxels: Voxels, reliability: np.ndarray, partners: float, settings: Settings) -> np.ndarray:
    """How much each voxel, in standard units, counts in PCA."""
    gain = np.asarray(voxels.gain)
    live = gain > 0
    weights = live.astype(np.float32)
    if not settings.standardize:
        weights[live] = np.median(gain[live]) / gain[live]
    pair = np.clip(reliability, 0, 1)
    if settings.reliability == "signal_to_noise":
        # The floor allows for the error of a small correlation, and keeps voxels that help to cancel shared noise.
        weights *= np.sqrt((pair + 0.01) / (1.01 - pair))
    elif settings.reliability == "correlation":
        # Of one showing with the mean of the others.
        weights *= pair * np.sqrt(partners / (1 + (partners - 1) * pair)) + 1e-3
    return weights
