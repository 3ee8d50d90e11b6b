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
from platojax.encoder.validation import MARGIN, Validation, retrieval_loss

MOST_VIEWS = 8
SHRINKAGES = (1.0, 0.05, 16.0)  # tried on validation, the usual one first


@jax.jit
def _covariances(scores: Array, scale: Array, repeats: Repeats) -> tuple[Array, Array]:
    return repeat_covariances(scores * scale, repeats)


@partial(jax.jit, static_argnames="dims")
def _solve(between: Array, total: Array, scale: Array, ridge: Array, dims: int) -> Array:
    # A component that is left out has scale zero, and takes the last eigenvalue, -1.
    rho, directions = leading_eigh(between - jnp.diag(ridge * (scale == 0)), total + jnp.diag(ridge), dims)
    rho = jnp.clip(rho, 1e-4, 0.99)
    # rho / (1 - rho^2) is a dimension's weight in the log-likelihood ratio that two trials show one stimulus.
    return scale[:, None] * directions * jnp.sqrt(rho / (1 - rho**2))


def pooled(
    scores: Float[Array, "rows width"],
    variance: Float[np.ndarray, " components"],
    repeats: Repeats,
    dims: int,
    shrinkages: tuple[float, ...],
    validation: Validation | None = None,
) -> tuple[Float[np.ndarray, "width dims"], float]:
    """MCCA with one projection for all showings, at whichever of `shrinkages` validates best.

    Late components are mostly noise, and few trials cannot pin down many. So component j, at unit variance, gets the
    ridge (j / 7 sqrt(trials))^4, which fades it out, plus components / trials times the last variance over its own.
    """
    trials, width = np.count_nonzero(repeats.weight), scores.shape[1]
    fade = (np.arange(1, len(variance) + 1) / (7 * np.sqrt(trials))) ** 4
    ridge = pad(fade + len(variance) / trials * variance[-1] / variance, width)
    scale = pad(variance**-0.5, width)
    covariances = _covariances(scores, scale, repeats)

    def solve(shrinkage: float) -> np.ndarray:
        return np.asarray(_solve(*covariances, scale, shrinkage * ridge + 1e-3, dims))

    if validation is None:
        return solve(shrinkages[0]), shrinkages[0]
    found, pairs = [solve(shrinkage) for shrinkage in shrinkages], np.asarray(scores)[validation.rows]
    losses = [float(retrieval_loss(pairs @ linear, validation.valid)) for linear in found]
    best = int(np.argmin([losses[0] - MARGIN, *losses[1:]]))
    return found[best], shrinkages[best]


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
) -> Float[np.ndarray, "width dims"]:
    """The paper's step: a projection for each view, with a missing view the mean of the others, distilled into one."""
    padded = pad(table.T + 1, bucket(table.shape[1])).T - 1
    return np.asarray(_per_view(scores, squares, padded, components, dims, settings))
