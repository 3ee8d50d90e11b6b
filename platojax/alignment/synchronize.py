"""One orthogonal map a subject from maps between pairs, some of which may be wrong or missing.

`pairwise[s, t]` takes subject s to subject t, and the result has pairwise[s, t] ≈ maps[s] @ maps[t].T.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from platojax.linalg import descending_eigh, full_precision, polar

type Pairwise = Float[Array, "subjects subjects dims dims"]


class Synchronized(NamedTuple):
    maps: Float[Array, "subjects dims dims"]
    agreement: Float[Array, "subjects subjects"]
    """The mean cosine between the rows of each given map and of the synchronized one; zero where none was given."""
    connected: Bool[Array, ""]
    """False if the given pairs leave subjects in separate groups, whose maps then bear no relation."""


def _reverse(pairwise: Pairwise) -> Pairwise:
    return pairwise.transpose(1, 0, 3, 2)


def symmetrise(pairwise: Pairwise) -> Pairwise:
    """The orthogonal mean of each map and the transpose of its reverse."""
    return polar(pairwise + _reverse(pairwise))


@full_precision
def between(maps: Float[Array, "subjects dims dims"]) -> Pairwise:
    """The pairwise maps that one map a subject implies."""
    return jnp.einsum("sik,tjk->stij", maps, maps)


def consensus(candidates: Float[Array, "candidates dims dims"]) -> Float[Array, "dims dims"]:
    """The orthogonal mean of the largest group of candidates that agree. Failed runs seldom agree with each other."""
    support = jax.nn.relu(jnp.einsum("aij,bij->ab", candidates, candidates) / candidates.shape[-1]) ** 2
    weights = jnp.abs(descending_eigh(support + 1e-3)[1][:, 0])
    return polar(jnp.tensordot(weights, candidates, 1))


def spectral(pairwise: Pairwise, weights: Float[Array, "subjects subjects"]) -> Float[Array, "subjects dims dims"]:
    """Singer's (2011) relaxation: the leading eigenvectors of the block matrix, made orthogonal block by block.

    Blocks are scaled by their subjects' total weights, so that one with few pairs counts as much as the rest.
    """
    subjects, _, dims, _ = pairwise.shape
    scale = jax.lax.rsqrt(weights.sum(axis=0) + weights.sum(axis=1) + 1e-12)
    blocks = jnp.einsum("st,stij->sitj", scale[:, None] * weights * scale, pairwise).reshape(subjects * dims, -1)
    return polar(descending_eigh(blocks + blocks.T)[1][:, :dims].reshape(subjects, dims, dims))


def _trust(agreement: Array) -> Array:
    """Nothing for a random map, and far more for an exact one than for one that is partly right."""
    agreement = jnp.clip(agreement, 0, 1)
    return agreement**2 / (1.05 - agreement) + 1e-6


@jax.jit
@full_precision
def synchronize(pairwise: Pairwise, given: Bool[Array, "subjects subjects"], sweeps: int = 15) -> Synchronized:
    """Start from the spectral solution, then refit each subject in turn, trusting the maps that agree with the rest.

    Entries that are not `given`, and the diagonal, are never read. One direction of a pair is enough. With no
    `sweeps`, this is the published method.
    """
    subjects, _, dims, _ = pairwise.shape
    given = given & ~jnp.eye(subjects, dtype=bool)
    pairwise = jnp.where(given[:, :, None, None], pairwise, 0)
    outgoing = jnp.concatenate([pairwise, _reverse(pairwise)], axis=1)
    start = spectral(pairwise, given.astype(pairwise.dtype))

    def agreement(maps: Array) -> Array:
        return jnp.sum(pairwise * between(maps), axis=(2, 3)) / dims

    typical = jnp.nanmedian(jnp.where(given, agreement(start), jnp.nan))

    def refit(turn: Array, maps: Array) -> Array:
        subject = turn % subjects
        votes = outgoing[subject] @ jnp.tile(maps, (2, 1, 1))
        # Among noisy maps, more trust for the closest would pull the subject onto that one alone.
        weights = _trust(jnp.minimum(jnp.sum(votes * maps[subject], axis=(1, 2)) / dims, typical))
        return maps.at[subject].set(polar(jnp.tensordot(weights, votes, 1)))

    maps = jax.lax.fori_loop(0, sweeps * subjects, refit, start)
    linked = given | given.T | jnp.eye(subjects, dtype=bool)
    reached = jax.lax.fori_loop(0, subjects, lambda _, reached: jnp.any(linked & reached, axis=1), linked[0])
    return Synchronized(maps, agreement(maps), reached.all())
