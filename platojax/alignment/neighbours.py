"""Soft nearest neighbours as the picture of the other subjects: they keep the detail that a mixture smooths away."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from platojax.alignment.clouds import Clouds, block, sum_blocks
from platojax.linalg import unit

_SAMPLE = 512


def attract(
    others: Float[Array, "others dims"], clouds: Clouds, subject: Array, lens: Float[Array, "dims dims"], blur: float
) -> Float[Array, "dims dims"]:
    """The cross-covariance of a subject's rows with their neighbours among unit rows.

    Every row hands out one share, and every neighbour then gets about the same total, so that hubs do not win.
    `blur` is the kernel's width, in root-mean-square cosines between rows.
    """
    sample, count = unit(block(clouds, subject, _SAMPLE) @ lens), clouds.counts[subject]
    spread = jnp.sqrt(jnp.sum((sample.T @ sample) * (others.T @ others)) / (len(others) * jnp.minimum(count, _SAMPLE)))

    def measure(rows: Array) -> Array:
        # Cosines are at most one, so a fixed shift keeps the exponential in range, and saves a pass for the maximum.
        kernel = jnp.exp((unit(rows @ lens) @ others.T - 1) / jnp.maximum(spread * blur, 0.02) + 40)
        share = jnp.any(rows != 0, axis=1, keepdims=True) / kernel.sum(axis=1, keepdims=True)
        return jnp.concatenate([rows * share, share], axis=1).T @ kernel

    sums = sum_blocks(measure, clouds, subject)
    return (sums[:-1] / (sums[-1] / sums[-1].mean() + 0.05)) @ others
