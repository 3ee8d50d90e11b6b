"""From first rotations to final ones: turn each subject onto a picture of the others, coarse to fine."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from platojax.alignment import mixture, neighbours
from platojax.alignment.clouds import Clouds, pool
from platojax.linalg import descending_eigh, orthogonalise, unit

CLUSTERS, MOMENTUM = 256, 0.7
PAIR_WEIGHT = 3.0
"""What one known pair weighs, in unpaired rows."""
_SAMPLES = (1024, 4096, 8192, 16384)
_MOST_COSINES = 5e8


class Stage(NamedTuple):
    breadth: float
    """How many leading dimensions of the shared space decide which rows match."""
    passes: int
    detail: float = 0.0
    """The share of nearest neighbours, against the mixture, in the picture."""
    blur: float = 0.4
    neighbours: int = 4096
    """How many of the others' rows each row is compared with. Large cohorts keep to 4,096, so that time is linear."""


class _State(NamedTuple):
    maps: Float[Array, "subjects dims dims"]
    ahead: Float[Array, "subjects dims dims"]
    """Where momentum is taking the maps."""
    average: Float[Array, "subjects dims dims"]
    sums: mixture.Sums
    total: mixture.Sums


def climb(
    key: PRNGKeyArray,
    clouds: Clouds,
    maps: Float[Array, "subjects dims dims"],
    trust: Float[Array, " subjects"],
    stage: Stage,
) -> Float[Array, "subjects dims dims"]:
    """One stage. The maps are averaged over its last half, and lead onto the cohort's principal axes.

    Only subjects with `trust` are part of the others' pictures. The first pass moves nobody: it fills the mixture.
    """
    subjects, dims = clouds.variance.shape
    sample = pool(key, clouds, maps, trust, 48 * CLUSTERS)
    axes = descending_eigh(sample.T @ sample)[1]
    maps, taper = maps @ axes, jax.lax.rsqrt(1 + (jnp.arange(dims) / stage.breadth) ** 8)
    breadth, rows = jnp.sum(taper**2), trust @ clouds.counts
    seeded = mixture.seed(key, unit(sample @ axes * taper), taper, CLUSTERS)
    wanted = jnp.minimum(jnp.minimum(stage.neighbours, 1.5 * rows), jnp.maximum(_MOST_COSINES / rows, 4096))
    sample_size = jnp.sum(jnp.array(_SAMPLES[1:]) <= wanted)

    def turn(step: Array, state: _State) -> _State:
        subject, done = step % subjects, step // subjects
        old, ahead, others = state.maps[subject], state.ahead[subject], trust.at[subject].set(0)
        rest = jax.tree.map(lambda whole, parts: whole - parts[subject], state.total, state.sums)
        picture = jax.tree.map(partial(jnp.where, done == 0), seeded, mixture.estimate(rest, breadth))
        cross, summarise = mixture.attract(picture, clouds, subject, ahead * taper)

        def with_detail(size: int) -> Array:
            near = unit(pool(jax.random.fold_in(key, step), clouds, state.ahead * taper, others, size))
            return cross + stage.detail * (neighbours.attract(near, clouds, subject, ahead * taper, stage.blur) - cross)

        choice = (stage.detail > 0) * (done > 0) * (sample_size + 1)
        pull = jax.lax.switch(choice, [lambda: cross, *(partial(with_detail, size) for size in _SAMPLES)])
        pull += PAIR_WEIGHT * clouds.paired[subject].T @ _partners(clouds, state.maps * taper, others)
        # Directions that nothing pulls on stay where they are.
        new = jnp.where(done == 0, old, orthogonalise(orthogonalise(pull * taper, 0) + 1e-5 / dims * ahead))
        own = jax.tree.map(lambda part: trust[subject] * part, summarise(new * taper, breadth))
        return _State(
            state.maps.at[subject].set(new),
            state.ahead.at[subject].set(orthogonalise(new + MOMENTUM * (new - old), 12)),
            state.average.at[subject].add(new * (2 * done > stage.passes)),
            jax.tree.map(lambda parts, part: parts.at[subject].set(part), state.sums, own),
            jax.tree.map(jnp.add, rest, own),
        )

    nothing = jax.tree.map(jnp.zeros_like, mixture.Sums(seeded.mass, seeded.means, seeded.factors, seeded.noise))
    start = _State(maps, maps, 0 * maps, jax.tree.map(lambda part: jnp.stack([part] * subjects), nothing), nothing)
    return orthogonalise(jax.lax.fori_loop(0, subjects * (stage.passes + 1), turn, start).average)


def _partners(
    clouds: Clouds, lenses: Float[Array, "subjects dims dims"], among: Float[Array, " subjects"]
) -> Float[Array, "pairs dims"]:
    """Each common stimulus as the subjects `among` who saw it place it."""
    seen = among[:, None, None] * unit(clouds.paired @ lenses)
    return seen.sum(axis=0) / jnp.maximum(jnp.any(seen != 0, axis=-1).sum(axis=0), 1)[:, None]
