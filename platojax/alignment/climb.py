"""From first rotations to final ones: turn each subject onto a picture of the others, coarse to fine."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from platojax.alignment import mixture, neighbours
from platojax.alignment.clouds import Clouds, pool
from platojax.linalg import descending_eigh, orthogonalise, unit

MOMENTUM = 0.6
PAIR_WEIGHT = 3.0


class Stage(NamedTuple):
    breadth: float
    """How many leading dimensions of the shared space decide which rows match."""
    passes: int
    detail: float = 0.0
    """The share of nearest neighbours, against the mixture, in the picture."""
    cov: float = 0.0
    doubt: float = 0.5
    blur: float = 0.4
    momentum: float = 0.6
    pairs: float = 3.0


@jax.jit(static_argnames=("clusters", "references"))
def climb(
    key: PRNGKeyArray,
    clouds: Clouds,
    maps: Float[Array, "subjects dims dims"],
    trust: Float[Array, " subjects"],
    stage: Stage,
    clusters: int = 256,
    references: int = 4096,
) -> Float[Array, "subjects dims dims"]:
    """One stage. The maps are averaged over its last half, and lead onto the cohort's principal axes."""
    subjects, dims = clouds.colour.shape
    sample = pool(key, clouds, maps, trust, 48 * clusters)
    axes = descending_eigh(sample.T @ sample)[1]
    maps, taper = maps @ axes, jax.lax.rsqrt(1 + (jnp.arange(dims) / stage.breadth) ** 8)
    breadth = jnp.sum(taper**2)
    seeded = mixture.seed(key, unit(sample @ axes * taper), taper, clusters)
    empty = mixture.Sums(seeded.mass, seeded.means, seeded.factors, seeded.noise)
    empty = jax.tree.map(jnp.zeros_like, empty)

    def turn(step, state):
        ahead, maps, average, sums, total = state
        subject, done = step % subjects, step // subjects
        lens = ahead[subject] * taper
        total = jax.tree.map(lambda whole, parts: whole - parts[subject], total, sums)
        picture = jax.tree.map(
            lambda *both: jnp.where(done == 0, *both), seeded, mixture.estimate(total, breadth, stage.doubt)
        )
        cross, summarise = mixture.attract(picture, clouds, subject, lens)

        def with_neighbours():
            others = pool(jax.random.fold_in(key, step), clouds, ahead * taper, trust.at[subject].set(0), references)
            return (1 - stage.detail) * cross + stage.detail * neighbours.attract(
                unit(others), clouds, subject, lens, stage.blur
            )

        cross = jax.lax.cond((stage.detail > 0) & (done > 0), with_neighbours, lambda: cross)
        partners = trust.at[subject].set(0)[:, None, None] * unit(clouds.paired @ (maps * taper))
        known = partners.sum(axis=0) / jnp.maximum(jnp.any(partners != 0, axis=-1).sum(axis=0), 1)[:, None]
        cross += stage.pairs * clouds.paired[subject].T @ known
        new = orthogonalise(unit((cross * taper).ravel()).reshape(dims, dims) + 1e-5 / dims * ahead[subject], 30)
        logs = 4 * jnp.log(clouds.colour)
        every = maps.mT * logs[:, None] @ maps
        others = trust.at[subject].set(0)
        mine, theirs = new.T * logs[subject] @ new, jnp.tensordot(others / others.sum(), every, 1)
        weight = stage.cov / (jnp.mean((mine - theirs) ** 2) + 1e-6) / dims
        stiff = jnp.maximum(jnp.sum(new * cross * taper, axis=0), 1e-6)
        level = jnp.diag(theirs)
        twist = weight * (mine @ theirs - theirs @ mine) / (stiff + stiff[:, None] + weight * (level - level[:, None]) ** 2)
        new = jnp.where(stage.cov > 0, orthogonalise(new + new @ twist, 12), new)
        new = jnp.where(done == 0, maps[subject], new)
        own = jax.tree.map(lambda part: trust[subject] * part, summarise(new * taper, breadth))
        return (
            ahead.at[subject].set(orthogonalise(new + stage.momentum * (new - maps[subject]), 12)),
            maps.at[subject].set(new),
            average.at[subject].add(new * (2 * done > stage.passes)),
            jax.tree.map(lambda parts, part: parts.at[subject].set(part), sums, own),
            jax.tree.map(jnp.add, total, own),
        )

    sums = jax.tree.map(lambda part: jnp.zeros((subjects, *part.shape)), empty)
    state = jax.lax.fori_loop(0, subjects * (stage.passes + 1), turn, (maps, maps, 0 * maps, sums, empty))
    return orthogonalise(state[2])
