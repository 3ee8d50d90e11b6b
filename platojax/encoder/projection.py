"""From principal components to the embedding: pooled MCCA, the paper's MCCA per view, or neither."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from platojax.encoder.blocks import bucket, pad
from platojax.encoder.design import Design
from platojax.encoder.mcca import leading_eigh, mcca, repeat_covariances
from platojax.encoder.reliability import Repeats
from platojax.encoder.settings import Settings

MOST_VIEWS = 8


@partial(jax.jit, static_argnames="dims")
def pooled(scores: Array, squares: Array, kept: Array, repeats: Repeats, shrinkage: float, dims: int) -> Array:
    scale = jnp.where(kept, jax.lax.rsqrt(squares), 0)
    between, total = repeat_covariances(scores * scale, repeats)
    ridge = (
        jnp.trace(total)
        / kept.sum()
        * jnp.where(kept, shrinkage * jnp.min(squares, where=kept, initial=jnp.inf) / squares + 1e-4, 1)
    )
    rho, directions = leading_eigh(between - jnp.diag(ridge * ~kept), total + jnp.diag(ridge), dims)
    rho = jnp.clip(rho, 1e-4, 0.99)
    return scale[:, None] * directions * jnp.sqrt(rho / (1 - rho**2))


def deal_views(random: np.random.Generator, design: Design, stimuli: np.ndarray) -> np.ndarray:
    """Deal the showings of each stimulus to views at random: rows, views x samples, with -1 where one is missing.

    A stimulus with more showings than there are views fills several samples.
    """
    trials = random.permutation(np.flatnonzero(np.isin(design.stimulus, stimuli)))
    trials = trials[np.argsort(design.stimulus[trials], kind="stable")]
    _, first, count = np.unique(design.stimulus[trials], return_index=True, return_counts=True)
    views = min(MOST_VIEWS, int(np.quantile(count[count > 1], 0.9, method="lower")))
    view = (np.arange(len(trials)) - np.repeat(first, count)) % views
    table = np.full((views, np.count_nonzero(view == 0)), -1)
    table[view, np.cumsum(view == 0) - 1] = np.flatnonzero(design.train)[trials]
    return random.permuted(table, axis=0)


@partial(jax.jit, static_argnames=("components", "dims", "settings"))
def _per_view(scores: Array, squares: Array, table: Array, components: int, dims: int, settings: Settings) -> Array:
    seen = table >= 0
    views = jnp.where(seen[..., None], scores[table, :components], 0)
    views = jnp.where(seen[..., None], views, views.sum(0) / jnp.maximum(seen.sum(0), 1)[:, None])
    found = mcca(list(views), dims, settings.view_ridge, seen.any(0))
    # Ridge regression onto the mean projection. Principal components are orthogonal, so it shrinks each alone.
    shrink = squares[:components] / (squares[:components] + settings.distill_ridge)
    distilled = shrink[:, None] * jnp.mean(jnp.stack(found.weights), axis=0)
    return jnp.pad(distilled, ((0, len(squares) - components), (0, 0)))


def per_view(
    scores: Array, squares: Array, table: np.ndarray, components: int, dims: int, settings: Settings
) -> Float[Array, "width dims"]:
    """The paper's step: a projection for each view, with a missing view the mean of the others, distilled into one."""
    padded = pad(table.T + 1, bucket(table.shape[1])).T - 1
    return _per_view(scores, squares, padded, components, dims, settings)
