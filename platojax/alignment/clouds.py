"""All subjects' rows in one padded array, so that one compilation serves any row counts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from platojax.devices import visible_devices
from platojax.linalg import unit

_CPU_BLOCK, _GPU_BLOCK = 512, 5120
"""Rows handled at once. On a CPU their products must stay in the cache; a GPU needs work to hide each launch."""
WHITENING = (0.17, 0.24)
"""The power at 1,024 rows and at 4,096. The weak dimensions decide retrieval, but lifting them overfits few rows."""
_LEAST_CAPACITY = 2**17
_RUN = 32


class Clouds(NamedTuple):
    """Shuffled, partly whitened unit rows, each subject's on its own principal axes and from `first` on."""

    rows: Float[Array, "capacity dims"]
    first: Int[np.ndarray, " subjects"]
    counts: Int[np.ndarray | Array, " subjects"]
    variance: Float[np.ndarray, "subjects dims"]
    """Before whitening."""
    colour: Float[np.ndarray, "subjects dims"]
    """The factors that undo the whitening."""
    paired: Float[np.ndarray, "subjects pairs dims"]
    """Known common stimuli, with zeros where a subject did not see one."""

    def half(self, which: int) -> Clouds:
        """One of two disjoint halves of the rows and of the pairs."""
        counts = self.counts // 2
        paired = self.paired * (np.arange(self.paired.shape[1]) % 2 == which)[:, None]
        return self._replace(first=self.first + which * counts, counts=counts, paired=paired)

    def whiter(self, power: float) -> Clouds:
        """The same rows, whitened by `power` more."""
        colour, rows = _colour(self.variance, power), np.array(self.rows)
        used = rows[: self.counts.sum()]
        used[:] = unit(used / np.repeat(colour, self.counts, axis=0))
        paired = unit(self.paired / colour[:, None])
        return self._replace(rows=jax.device_put(rows), colour=self.colour * colour, paired=paired)


def _colour(variance: Float[np.ndarray, "*subjects dims"], power: float) -> Float[np.ndarray, "*subjects dims"]:
    return (variance / variance[..., :1] + 1e-5) ** power


def gather(
    rng: np.random.Generator, embeddings: Sequence[np.ndarray], pairs: Int[np.ndarray, "subjects pairs"], dims: int
) -> tuple[Clouds, list[Float[np.ndarray, "_ dims"]]]:
    """Clouds from centred embeddings, and each one's leading axes. Narrower subjects are padded with zeros."""
    counts = np.array([len(rows) for rows in embeddings], np.int32)
    first = np.cumsum(counts, dtype=np.int32) - counts
    stacked = np.zeros((max(_LEAST_CAPACITY, _power_of_two(int(counts.sum()) + _GPU_BLOCK)), dims), np.float32)
    paired = np.zeros((len(counts), _power_of_two(pairs.shape[1]), dims), np.float32)
    (variance, colour), axes = np.empty((2, len(counts), dims), np.float32), []
    whitening = float(np.interp(np.log2(np.median(counts)), [10, 12], WHITENING))
    for subject, rows in enumerate(embeddings):
        rows = unit(rows)
        variance[subject], own = principal_axes(rows, dims)
        colour[subject] = _colour(variance[subject], whitening)
        rows = unit(rows @ (own / colour[subject]).astype(np.float32))
        # Row order can carry a pairing, which an unpaired fit must not see.
        stacked[first[subject] :][: len(rows)] = rng.permutation(rows)
        paired[subject, : pairs.shape[1]] = rows[pairs[subject]] * (pairs[subject] >= 0)[:, None]
        axes.append(own)
    return Clouds(jax.device_put(stacked), first, counts, variance, colour, paired), axes


def principal_axes(
    rows: Float[np.ndarray, "rows width"], dims: int
) -> tuple[Float[np.ndarray, " dims"], Float[np.ndarray, "width dims"]]:
    """Variances and axes, signed so that the skew is positive: rotating the rows rotates the axes with them."""
    variance, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    variance, axes = variance[::-1][:dims], axes[:, ::-1][:, :dims]
    turned = rows @ axes.astype(rows.dtype)
    axes = axes * np.where(np.vecdot(turned * turned, turned, axis=0) < 0, -1, 1)
    missing = (0, dims - len(variance))
    return np.pad(np.maximum(variance, 0), missing), np.pad(axes, ((0, 0), missing))


def block(clouds: Clouds, subject: Array, size: int, start: Array | int = 0) -> Float[Array, "size dims"]:
    """A block of one subject's rows, with zeros past its last."""
    rows = jax.lax.dynamic_slice_in_dim(clouds.rows, clouds.first[subject] + start, size)
    return rows * (start + jnp.arange(size) < clouds.counts[subject])[:, None]


def sum_blocks[T](measure: Callable[[Float[Array, "block dims"]], T], clouds: Clouds, subject: Array) -> T:
    """Add up `measure` over one subject's blocks. Padding past them costs nothing."""
    size = _CPU_BLOCK if visible_devices()[0].platform == "cpu" else _GPU_BLOCK

    def add(index: Array, total: T) -> T:
        return jax.tree.map(jnp.add, total, measure(block(clouds, subject, size, index * size)))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(measure, clouds.rows[:size]))
    return jax.lax.fori_loop(0, -(-clouds.counts[subject] // size), add, zeros)


def pool(
    key: PRNGKeyArray, clouds: Clouds, maps: Float[Array, "subjects dims shared"], among: Array, size: int
) -> Float[Array, "size shared"]:
    """An even sample of the mapped rows of the subjects `among`. No row repeats until its subject has none left."""
    runs, ends = size // _RUN, jnp.cumsum(among * clouds.counts)
    chance = jax.random.uniform(key, (len(ends) + 1,), maxval=0.99)
    subjects = jnp.sum((jnp.arange(runs)[:, None] + chance[-1]) / runs * ends[-1] >= ends[:-1], axis=1)
    first, counts = (jnp.asarray(part)[subjects, None] for part in (clouds.first, clouds.counts))
    rows = first + ((chance[subjects, None] * counts).astype(int) + jnp.arange(size).reshape(runs, _RUN)) % counts
    return (clouds.rows[rows] @ maps[subjects]).reshape(size, -1)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
