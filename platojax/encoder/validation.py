"""Training stimuli set aside to choose the shrinkage, the dimensions and the offset, and to stop the network."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from platojax.encoder.blocks import bucket
from platojax.encoder.design import Design
from platojax.linalg import unit

FEWEST, MOST = 24, 512  # stimuli
DRAWS = 4
MARGIN = 0.02  # in log rank, by which a choice must beat the usual or simpler one
WIDTHS = (2, 4, 8, 12, 16, 24, 32, 48, 64)  # few, so that the subjects of a cohort tend to agree
OFFSETS = (0.0, 0.5, 0.75)  # in root mean square lengths of a row


class Validation(NamedTuple):
    """Several draws of two showings of each stimulus set aside."""

    rows: Int[np.ndarray, "draws 2 stimuli"]
    valid: Bool[np.ndarray, " stimuli"]


def set_aside(random: np.random.Generator, design: Design, share: float) -> tuple[np.ndarray, Validation | None]:
    """The repeated stimuli left to learn from, and the validation set if there are enough stimuli for one."""
    stimuli = random.permutation(design.repeated())
    size = min(round(share * len(stimuli)), MOST)
    if size < FEWEST:
        return stimuli, None
    rows = design.draw(random, np.resize(stimuli[:size], bucket(size)), DRAWS, 2)
    return stimuli[size:], Validation(rows, np.arange(bucket(size)) < size)


@jax.jit
def retrieval_loss(pairs: Float[Array, "draws 2 stimuli dims"], valid: Bool[np.ndarray, " stimuli"]) -> Array:
    """The mean log rank of a trial's repeat among the other stimuli, by cosine."""
    first, second = unit(pairs[:, 0]), unit(pairs[:, 1])
    similarity, match = first @ second.mT, jnp.sum(first * second, axis=-1)
    rival = valid[:, None] & valid & ~jnp.eye(len(valid), dtype=bool)
    forward = jnp.sum(rival & (similarity >= match[:, :, None]), axis=2)
    backward = jnp.sum(rival & (similarity >= match[:, None]), axis=1)
    return jnp.mean(jnp.log1p(forward) + jnp.log1p(backward), where=valid) / 2


def choose_dims(z: Float[np.ndarray, "rows dims"], validation: Validation) -> int:
    """The first of WIDTHS beyond which no stretch of dimensions repeats, by three standard errors.

    Dimensions too weak to help retrieval within a subject still help alignment, so the test is not retrieval.
    """
    pairs = z[validation.rows[..., validation.valid]]
    products = np.mean(pairs[:, 0] * pairs[:, 1], axis=0) / np.mean(pairs**2, axis=(0, 1, 2))
    for width in (width for width in WIDTHS if width < z.shape[1]):
        sums = np.cumsum(products[:, width:], axis=1)
        if np.all(sums.mean(0) < 3 * sums.std(0) / np.sqrt(len(sums))):
            return width
    return z.shape[1]


def choose_offset(z: Float[np.ndarray, "rows dims"], validation: Validation) -> Float[np.ndarray, " dims"]:
    """A constant for the weakest dimension, which lets cosine similarity see how long a row is.

    A trial with little signal, such as a lapse, then lies close to all others instead of pointing somewhere at random.
    """
    pairs = z[validation.rows]
    length = np.sqrt(np.mean(np.sum(pairs**2, axis=-1)))
    offsets = np.outer(OFFSETS, length * np.eye(z.shape[1])[-1]).astype(np.float32)
    return min(offsets, key=lambda offset: float(retrieval_loss(pairs + offset, validation.valid)))
