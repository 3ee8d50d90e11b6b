"""A mixture of factor analysers as the picture of the other subjects: it averages out their noise.

A subject is summarised by sums that add across subjects, so leaving one out is a subtraction. The factors come from
one step of power iteration a pass, which shares its product with the rotation's update and forms no covariances.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from platojax.alignment.clouds import Clouds, sum_blocks
from platojax.alignment.kmeans import kmeans
from platojax.linalg import unit

FACTORS = 4
TEMPERATURE = 1.6
_PRIOR_ROWS = 30
_DOUBT = 0.35
"""Soft clusters draw on more rows than their mass, so sampling noise is below the law's."""


@struct.dataclass
class Mixture:
    """Cluster k has covariance noise x (I + the sum over its factors f of spike x f f')."""

    mass: Float[Array, " clusters"]
    means: Float[Array, "clusters dims"]
    factors: Float[Array, "factors clusters dims"]
    spikes: Float[Array, "factors clusters"]
    noise: Float[Array, ""]


class Sums(NamedTuple):
    mass: Float[Array, "*subjects clusters"]
    first: Float[Array, "*subjects clusters dims"]
    spread: Float[Array, "*subjects factors clusters dims"]
    """Each cluster's scatter times its factors, with the scatter that all clusters share made isotropic."""
    residual: Float[Array, "*subjects"]


def seed(key: PRNGKeyArray, rows: Float[Array, "rows dims"], taper: Float[Array, " dims"], clusters: int) -> Mixture:
    """k-means on unit rows, with random factors of no strength."""
    means, mass = kmeans(key, rows, jnp.ones(len(rows)), clusters, 8)
    noise = jnp.maximum(1 - mass @ jnp.sum(means**2, axis=1) / mass.sum(), 0.01) / jnp.sum(taper**2)
    factors, spikes = _gram_schmidt(jax.random.normal(key, (FACTORS, *means.shape)) * taper)
    return Mixture(mass, means, factors, 0 * spikes, noise / TEMPERATURE)


def estimate(sums: Sums, dims: Float[Array, ""]) -> Mixture:
    """Keep of each factor only what sampling noise does not explain, by the spiked-covariance law."""
    mass = jnp.maximum(sums.mass, 1e-3)
    noise = jnp.maximum(sums.residual / mass.sum(), 0.01) / dims
    factors, scatter = _gram_schmidt(sums.spread / noise)
    ratio = _DOUBT * dims / mass
    half = ((scatter - mass) / (mass + _PRIOR_ROWS) - ratio) / 2
    spikes = jnp.where(half > jnp.sqrt(ratio), half + jnp.sqrt(jnp.maximum(half**2 - ratio, 0)), 1e-6)
    spikes *= jnp.clip((1 - ratio / spikes**2) / (1 + ratio / spikes), 0, 1)
    return Mixture(mass, sums.first / (mass + 1)[:, None], factors, spikes, noise)


def attract(
    mixture: Mixture, clouds: Clouds, subject: Array, lens: Float[Array, "dims dims"]
) -> tuple[Float[Array, "dims dims"], Callable[[Array, Array], Sums]]:
    """The cross-covariance of a subject's rows with their denoised selves, and its sums under any later lens."""
    clusters, dims = mixture.means.shape
    directions = jnp.concatenate([mixture.means[None], mixture.factors])
    offsets, gain = jnp.sum(mixture.factors * mixture.means, axis=-1), mixture.spikes / (1 + mixture.spikes)
    prior = jnp.log(mixture.mass + 1e-3) - 0.5 * jnp.log1p(mixture.spikes).sum(axis=0)

    def measure(rows: Array) -> tuple[Array, Array, Array]:
        seen = rows @ lens
        length = jnp.linalg.norm(seen, axis=1, keepdims=True)
        scale = jnp.where(length > 0, 1 / length, 0)
        products = ((seen * scale) @ directions.reshape(-1, dims).T).reshape(len(rows), -1, clusters)
        scores = products[:, 1:] - offsets
        fit = products[:, 0] - 0.5 * jnp.sum(mixture.means**2, axis=1)
        fit += 0.5 * sum(gain[factor] * scores[:, factor] ** 2 for factor in range(FACTORS))
        member = (jax.nn.softmax((fit / mixture.noise + prior) / TEMPERATURE) * (length > 0))[:, None]
        loads, rows = jnp.concatenate([member, member * scores], axis=1).reshape(len(rows), -1), rows * scale
        return loads.sum(axis=0), loads.T @ rows, rows.T @ rows

    loads, moments, gram = sum_blocks(measure, clouds, subject)
    loads = loads.reshape(-1, clusters)

    def summarise(lens: Array, breadth: Array) -> Sums:
        mass, turned = loads[0], (moments @ lens).reshape(directions.shape)
        common = (lens.T @ gram @ lens - turned[0].T @ (turned[0] / (mass + 1e-3)[:, None])) / mass.sum()
        uneven = common - jnp.trace(common) / breadth * jnp.eye(dims)
        spread = turned[1:] - loads[1:, :, None] * mixture.means - mass[:, None] * (mixture.factors @ uneven)
        return Sums(mass, turned[0], spread, jnp.trace(common) * mass.sum())

    return moments.T @ directions.at[1:].multiply(gain[..., None]).reshape(-1, dims), summarise


def _gram_schmidt(vectors: Float[Array, "factors clusters dims"]) -> tuple[Array, Float[Array, "factors clusters"]]:
    """Each cluster's vectors made orthonormal, and the lengths that they had left. Batched QR is far slower."""
    basis: list[Array] = []
    lengths = []
    for vector in vectors:
        for earlier in basis:
            vector -= earlier * jnp.sum(earlier * vector, axis=-1, keepdims=True)
        basis.append(unit(vector))
        lengths.append(jnp.linalg.norm(vector, axis=-1))
    return jnp.stack(basis), jnp.stack(lengths)
