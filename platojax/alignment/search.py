"""First rotations, from nothing: many random starts, annealed on a few dozen cluster centres a subject."""

from itertools import cycle
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from platojax.alignment.anchors import match_centres, spread_centres
from platojax.alignment.clouds import Clouds, pool
from platojax.alignment.kmeans import kmeans
from platojax.linalg import descending_eigh, orthogonalise, unit

DIMS, CLUSTERS, CLUSTERINGS, ROWS, STEPS, STARTS = 48, 48, 8, 4096, 32, 32
_ANCHORS, _COLD = 20, 0.4
PAIR_MASS = 0.005
"""What one known pair weighs in the search, as a share of the whole cloud."""
SAME, ENOUGH = 0.8, 6
"""A search stops early once this many starts have ended this close to the best."""


class Outline(NamedTuple):
    """Several clusterings of one cloud's leading dimensions. Cycling through them averages out k-means' accidents."""

    centres: Float[Array, "*subjects clusterings clusters dims"]
    mass: Float[Array, "*subjects clusterings clusters"]


@jax.jit
def outline(key: PRNGKeyArray, clouds: Clouds, lens: Float[Array, "subjects dims leading"], among: Array) -> Outline:
    """Of the rows of the subjects marked by `among`, pooled."""

    def cluster(key: PRNGKeyArray) -> Outline:
        centres, mass = kmeans(key, unit(pool(key, clouds, lens, among, ROWS)), jnp.ones(ROWS), CLUSTERS)
        mass = (mass + 1e-3) / jnp.sum(mass + 1e-3)
        return Outline(centres - mass @ centres, mass)

    return jax.lax.map(cluster, jax.random.split(key, CLUSTERINGS))


def _transport(left: Outline, right: Outline, turn: Array, blur: Array | float) -> Array:
    """The cross-covariance of two sets of centres under a soft one-to-one matching (Sinkhorn)."""
    similarity = left.centres @ turn @ right.centres.T
    spread = jnp.sqrt(left.mass @ similarity**2 @ right.mass) + 1e-12
    kernel = jnp.exp((similarity - similarity.max(axis=1, keepdims=True)) / (spread * blur)) + 1e-20
    columns = right.mass
    for _ in range(3):
        rows = left.mass / jnp.sum(kernel * columns, axis=1)
        columns = right.mass / jnp.sum(kernel * rows[:, None], axis=0)
    return left.centres.T @ (rows[:, None] * kernel * columns) @ right.centres


class Starts(NamedTuple):
    crosses: Float[Array, "starts dims dims"]
    heat: Float[Array, " starts"]
    """The blur that annealing begins at. A hot start follows the covariance, and a cold one single clusters."""


@jax.jit
def random_starts(key: PRNGKeyArray, left: Outline, right: Outline) -> Starts:
    """Each maps every principal axis to others of like rank."""
    axes = descending_eigh(jnp.einsum("ck,cki,ckj->ij", right.mass, right.centres, right.centres))[1]
    rank = jnp.arange(len(axes)) + 2.0
    band = jnp.exp(-(jnp.log(rank[:, None] / rank) ** 2)) * (rank[:, None] * rank) ** -0.4
    return Starts(band * jax.random.normal(key, (STARTS, *band.shape)) @ axes.T, jnp.geomspace(_COLD, 3, STARTS))


@jax.jit
def assigned_starts(key: PRNGKeyArray, left: Outline, right: Outline) -> Starts:
    """Each matches a few big clusters by quadratic assignment, which needs no agreement of the principal axes."""

    def coarsen(key: PRNGKeyArray, cloud: Outline) -> Array:
        centres = cloud.centres.reshape(-1, cloud.centres.shape[-1])
        return kmeans(
            key, centres, cloud.mass.ravel(), _ANCHORS, 8, 0.8 * spread_centres(key, unit(centres), _ANCHORS)
        )[0]

    def start(keys: PRNGKeyArray) -> Array:
        one, other = coarsen(keys[0], left), coarsen(keys[1], right)
        return one.T @ other[match_centres(keys[2], one, other, 10)]

    return Starts(jax.vmap(start)(jax.random.split(key, (STARTS, 3))), jnp.full(STARTS, _COLD, jnp.float32))


@jax.jit
def match(
    starts: Starts, left: Outline, right: Outline, pull: Float[Array, "dims dims"], incumbent: Float[Array, "dims dims"]
) -> tuple[Float[Array, "starts dims dims"], Float[Array, " starts"]]:
    """Rotations of `left` onto `right`, and their worth. `pull` is what known pairs add to the cross-covariance.

    A start is annealed as a free linear map, which makes the objective Gromov-Wasserstein's and smooth, and is
    stiffened step by step into a rotation. `incumbent` replaces the first start, and is only polished.
    """

    def anneal(cross: Array, heat: Array) -> Array:
        def cool(step: Array, cross: Array) -> Array:
            one, other = (jax.tree.map(lambda part: part[step % CLUSTERINGS], side) for side in (left, right))
            turn = orthogonalise(cross, 1 + 4 * step // STEPS)
            found = _transport(one, other, turn, heat + (_COLD - heat) * step / STEPS)
            return 0.3 * orthogonalise(cross, 0) + 0.7 * orthogonalise(found + pull, 0)

        return jax.lax.fori_loop(0, STEPS, cool, cross)

    def polish(_: Array, cross: Array) -> Array:
        return jax.vmap(_transport, (0, 0, None, None))(left, right, orthogonalise(cross, 8), 0.25).mean(axis=0) + pull

    crosses = jax.vmap(anneal)(*starts)
    crosses = crosses.at[0].set(jnp.where(jnp.any(incumbent != 0), incumbent, crosses[0]))
    crosses = jax.vmap(lambda cross: jax.lax.fori_loop(0, 3, polish, cross))(crosses)
    turns = orthogonalise(crosses, 20)
    return turns, jnp.sum(turns * crosses, axis=(1, 2))


@jax.jit
def merge(key: PRNGKeyArray, outlines: Outline, turns: Float[Array, "subjects dims dims"], among: Array) -> Outline:
    """One outline of the subjects marked by `among`, with clusterings taken from each in turn."""
    order = jnp.argsort(jax.random.uniform(key, among.shape) - among)
    each = jnp.arange(CLUSTERINGS)
    chosen = order[each % among.sum()]
    return Outline(outlines.centres[chosen, each] @ turns[chosen], outlines.mass[chosen, each])


def likeness(cloud: Outline, turns: Float[np.ndarray, "turns dims dims"]) -> Float[np.ndarray, " turns"]:
    """The mean cosine between a cloud's centres and their turned selves."""
    centres = np.reshape(cloud.centres * np.sqrt(cloud.mass)[..., None], (-1, turns.shape[-1]))
    return np.tensordot(turns, centres.T @ centres) / np.sum(centres**2)


def place(
    key: PRNGKeyArray, clouds: Clouds, trusted: Bool[np.ndarray, " subjects"], starts: int
) -> Float[np.ndarray, "subjects dims dims"]:
    """Grow a space from the two subjects that match best, then search again for each against all the others."""
    subjects, width = clouds.colour.shape
    dims, only, good = min(DIMS, width), np.eye(subjects, dtype=bool), np.flatnonzero(trusted)
    keys = iter(jax.random.split(key, 7 * subjects))
    lens = np.asarray(clouds.colour)[..., None] * np.eye(width, dims, dtype=np.float32)
    own = jax.device_get([outline(next(keys), clouds, lens, among) for among in only.astype(np.float32)])
    outlines = jax.tree.map(lambda *parts: np.stack(parts), *own)
    paired = unit(clouds.paired @ lens)

    def best(subject: int, turns: np.ndarray, among: np.ndarray, starts: int) -> tuple[np.ndarray, float]:
        target = merge(next(keys), outlines, turns, among)
        pull = PAIR_MASS * paired[subject].T @ np.mean(paired[among] @ turns[among], axis=0)
        turn, times = turns[subject], 0
        for batch, guess in zip(
            jax.random.split(next(keys), -(-starts // STARTS)), cycle((random_starts, assigned_starts)), strict=False
        ):
            found, worth = jax.device_get(match(guess(batch, own[subject], target), own[subject], target, pull, turn))
            turn = found[worth.argmax()]
            alike = likeness(own[subject], found @ turn.T) > SAME
            times = times * alike[0] + alike[1:].sum()
            if times >= ENOUGH:
                break
        return turn, worth.max()

    identity = np.eye(dims, dtype=np.float32)
    links = list(zip(good.tolist(), np.roll(good, 1).tolist(), strict=True))
    glance = starts if len(good) == 2 else min(starts, 2 * STARTS)
    ring = [best(subject, only[other, :, None, None] * identity, only[other], glance) for subject, other in links]
    worth = np.array([value for _, value in ring])
    (first, second), turns = links[worth.argmax()], np.zeros((subjects, dims, dims), np.float32)
    turns[first], turns[second] = ring[worth.argmax()][0], identity
    placed = only[first] | only[second]
    for subject in good[np.argsort(-np.maximum(worth, np.roll(worth, -1)))].tolist():
        if not placed[subject]:
            turns[subject] = best(subject, turns, placed, starts)[0]
            placed[subject] = True
    for subject in range(subjects) if subjects > 2 else ():
        turns[subject] = best(subject, turns, placed & ~only[subject], starts)[0]
    maps = np.tile(np.eye(width, dtype=np.float32), (subjects, 1, 1))
    maps[:, :dims, :dims] = turns
    return maps
