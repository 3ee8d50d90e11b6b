"""Measurements of an alignment that need no labels."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from platojax.alignment import search
from platojax.alignment.clouds import Clouds, block, pool, sum_blocks
from platojax.linalg import descending_eigh, unit

type Maps = Float[np.ndarray, "subjects dims dims"]
_LEADING, _LANDMARKS = 32, 1024


def partners(trusted: Bool[np.ndarray, " subjects"]) -> Float[np.ndarray, "subjects subjects"]:
    """Weights that average, for each subject, over the other trusted ones."""
    weights = trusted * (1 - np.eye(len(trusted), dtype=np.float32))
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def round_trips(one: Maps, other: Maps, trusted: Bool[np.ndarray, " subjects"]) -> Maps:
    """For each subject, the way to the others by one fit and back by another: the identity where the fits agree."""
    return one @ np.tensordot(partners(trusted), one.mT @ other, 1) @ other.mT


def agreement(
    one: Maps, other: Maps, trusted: Bool[np.ndarray, " subjects"], variances: Float[np.ndarray, "subjects dims"]
) -> Float[np.ndarray, " subjects"]:
    """The mean cosine between rows and their round trips, for subjects on their principal axes."""
    return np.einsum("sii,si->s", round_trips(one, other, trusted), variances) / variances.sum(axis=1)


def pinned(trips: Maps, maps: Maps) -> list[int]:
    """How many leading shared dimensions survive the round trip by more than half."""
    kept = np.cumsum(np.einsum("sik,sik->sk", maps, trips @ maps) - 0.5, axis=1)
    return np.argmax(np.pad(kept, ((0, 0), (1, 0))), axis=1).tolist()


def profiles(
    key: PRNGKeyArray, fitted: Clouds, fresh: Clouds, maps: Maps, trusted: np.ndarray
) -> Float[np.ndarray, "subjects landmarks"]:
    """How crowded each subject's fresh rows are around landmarks from the fitted ones, as centred unit profiles.

    Each cloud is whitened first, since any two clouds can be turned so that their variances match. What is left is
    structure that a Gaussian lacks.
    """
    return np.asarray(_profiles(key, fitted, fresh, maps, trusted.astype(np.float32)))


@jax.jit
def _profiles(key: PRNGKeyArray, fitted: Clouds, fresh: Clouds, maps: Array, among: Array) -> Array:
    dims = min(_LEADING, maps.shape[-1])
    landmarks = pool(key, fitted, maps[..., :dims], among, _LANDMARKS)
    landmarks = unit(landmarks @ _whitener(landmarks))

    def profile(subject: Array) -> Array:
        lens = maps[subject, :, :dims]
        lens @= _whitener(block(fresh, subject, 2048) @ lens)

        def measure(rows: Array) -> Array:
            return 1.0 * jnp.any(rows != 0, axis=1) @ jnp.exp(1.5 * dims**0.5 * unit(rows @ lens) @ landmarks.T)

        return jnp.log(sum_blocks(measure, fresh._replace(counts=jnp.minimum(fresh.counts, 8192)), subject))

    crowding = jax.lax.map(profile, jnp.arange(len(maps)))
    # The halves' means are opposite, as the whole is centred, so a slope across the landmarks is no fresh evidence.
    slopes = jnp.linalg.qr(jnp.column_stack([jnp.ones(_LANDMARKS), landmarks]))[0]
    return unit(crowding - crowding @ slopes @ slopes.T)


def _whitener(rows: Float[Array, "rows dims"]) -> Float[Array, "dims dims"]:
    """Tyler's estimate, which makes the rows' directions isotropic whatever their lengths."""

    def root(scatter: Array) -> Array:
        variance, axes = descending_eigh(scatter)
        return axes * jax.lax.rsqrt(jnp.maximum(variance / variance[0], 1e-5)) @ axes.T

    def refine(_: Array, whitener: Array) -> Array:
        scaled = rows / (jnp.linalg.norm(rows @ whitener, axis=1, keepdims=True) + 1e-12)
        return root(scaled.T @ scaled)

    return jax.lax.fori_loop(0, 4, refine, jnp.eye(rows.shape[1]))


def symmetry(key: PRNGKeyArray, clouds: Clouds, maps: Maps, trusted: Bool[np.ndarray, " subjects"]) -> float:
    """The search's worth for the best large turn of one pooled half onto the other, as a share of that for no turn."""
    halves, among = (clouds.half(0), clouds.half(1)), trusted.astype(np.float32)
    dims = min(search.DIMS, maps.shape[-1])
    identity, lens = np.eye(dims, dtype=np.float32), clouds.colour[..., None] * maps[..., :dims]
    left, right = (search.outline(key, half, lens, among) for half in halves)
    starts = zip(jax.random.split(key, 4), (1, -1, 0, 0), strict=True)
    found = [
        search.match(search.random_starts(key, left, right), left, right, 0 * identity, sign * identity)
        for key, sign in starts
    ]
    turns, worth = (np.concatenate(parts) for parts in zip(*jax.device_get(found), strict=True))
    moved = search.likeness(jax.device_get(left), turns) < 0.7
    return float(worth[moved].max(initial=0) / worth[0])
