"""Principal components by subspace iteration over blocks of voxels.

With X the cleaned, weighted trials and Q a basis over trials, one pass forms B = X'Q and XB a block at a time. Nothing
larger than trials x width or voxels x width is held. Run effects are linear, so they come off Q and XB, not X.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from platojax.encoder.blocks import TILE, Responses, bucket, pad_block, stream
from platojax.encoder.clean import Runs, Voxels, remove_runs, run_effects, standardize
from platojax.encoder.settings import COMPONENTS, Settings
from platojax.linalg import descending_eigh, full_precision
from platojax.progress import Progress

FLOOR = 1e-6  # variances below this share of the largest are rounding error in float32
REPORT_EVERY = 16  # blocks
FEWEST_PASSES, MOST_PASSES = 3, 5  # two miss the weak components that a noisy subject needs
VOXEL_READS = 64_000  # more than the fewest passes are taken while they read no more than this
SHIFTS = (0.9, 0.5)  # after the first pass, which underestimates the last variance, and after later ones


class Components(NamedTuple):
    """Components in order of variance. Their axes are `weights[:, None] ** 2 * loadings @ rotation`."""

    scores: Float[Array, "rows width"]
    squares: Float[Array, " width"]  # sums of squared scores over the training rows
    effects: Float[Array, "runs width"]  # already taken from the scores
    rotation: Float[Array, "width width"]
    basis: Float[Array, "rows width"]  # the last pass's Q
    loadings: Float[np.ndarray, "voxels width"]  # the last pass's X'Q, without the weights


def plan(shape: tuple[int, ...], settings: Settings) -> tuple[int, int]:
    """How many directions to carry, and in how many passes. Where all cost little more, carry all, which is exact."""
    width, rank = (settings.components or COMPONENTS) + settings.oversample, min(shape)
    if rank <= 1.25 * width:
        return min(bucket(rank), -(-rank // 128) * 128), settings.passes or 2
    return width, settings.passes or min(max(VOXEL_READS // shape[1], FEWEST_PASSES), MOST_PASSES)


def _random_basis(random: np.random.Generator, train: np.ndarray, width: int) -> np.ndarray:
    basis = np.zeros((len(train), width), np.int8)
    basis[train] = random.integers(-127, 128, (train.sum(), width), np.int8)
    return basis


@jax.jit
def _clean_basis(basis: Array, runs: Runs) -> Array:
    return runs.train[:, None] * remove_runs(basis.astype(jnp.float32), runs)


@partial(jax.jit, donate_argnames=("product", "gram"))
def _add_block(
    product: Array, gram: Array, block: Array, voxels: Voxels, weights: Array, basis: Array, trials: int
) -> tuple[Array, Array, Array]:
    """Tiles of rows keep the temporaries in cache, and skip the padding."""
    size = min(TILE, len(block))

    def tile(matrix: Array, index: Array) -> Array:
        return jax.lax.dynamic_slice_in_dim(matrix, index * size, size)

    def gather(index: Array, total: Array) -> Array:
        return total + standardize(tile(block, index), voxels).T @ tile(basis, index)

    def spread(index: Array, total: Array) -> Array:
        added = tile(total, index) + standardize(tile(block, index), voxels) @ (weights[:, None] * axes)
        return jax.lax.dynamic_update_slice_in_dim(total, added, index * size, 0)

    tiles = -(-trials // size)
    loadings = jax.lax.fori_loop(0, tiles, gather, jnp.zeros((block.shape[1], basis.shape[1])))
    axes = weights[:, None] * loadings
    return jax.lax.fori_loop(0, tiles, spread, product), gram + axes.T @ axes, loadings


@partial(jax.jit, donate_argnames="product")
def _rotate(product: Array, gram: Array, runs: Runs) -> tuple[Array, Array, Array, Array]:
    """Rayleigh-Ritz: the orthonormal axes of greatest variance within the span of B."""
    lengths, directions = descending_eigh(gram)
    whiten = directions * jax.lax.rsqrt(jnp.maximum(lengths, FLOOR * lengths[0]))
    effects = run_effects(product, runs)
    scores = (product - effects[runs.run]) @ whiten
    squares, turn = descending_eigh((runs.train[:, None] * scores).T @ scores)
    return scores @ turn, squares, effects @ whiten @ turn, whiten @ turn


@partial(jax.jit, donate_argnames="scores")
def _next_basis(scores: Array, squares: Array, basis: Array, rotation: Array, shift: float) -> Array:
    """(XX' - shift * last variance) Q. The shift damps the flat floor of noise, which slows plain iteration."""
    shifted = scores - shift * squares[-1] * basis @ rotation
    return shifted * jax.lax.rsqrt(jnp.maximum(squares, FLOOR * squares[0]))


@full_precision
def principal_components(
    random: np.random.Generator,
    responses: Responses,
    voxels: Voxels,
    weights: Float[np.ndarray, " voxels"],
    runs: Runs,
    settings: Settings,
    progress: Progress,
) -> Components:
    """Fit on the training rows, and score every row."""
    width, passes = plan((int(np.count_nonzero(runs.train)), int(np.count_nonzero(weights))), settings)
    basis = _clean_basis(_random_basis(random, np.asarray(runs.train), width), runs)
    loadings, origin = np.empty((len(weights), width), np.float32), np.asarray(voxels.origin)
    for done in range(passes):
        product, gram = jnp.zeros_like(basis), jnp.zeros((width, width), basis.dtype)
        for place, (columns, block) in enumerate(stream(responses, lambda _, columns: origin[columns])):
            if place % REPORT_EVERY == 0:
                share = f", {columns.start / len(weights):.0%}" if place else ""
                progress(f"PCA pass {done + 1} of {passes}{share}")
            part = pad_block((voxels, weights), columns, block.shape[1])
            product, gram, found = _add_block(product, gram, block, *part, basis, responses.shape[0])
            loadings[columns] = np.asarray(found)[: columns.stop - columns.start]
        scores, squares, effects, rotation = _rotate(product, gram, runs)
        if done + 1 < passes:
            basis = _clean_basis(_next_basis(scores, squares, basis, rotation, SHIFTS[done > 0]), runs)
    return Components(scores, squares, effects, rotation, basis, loadings)
