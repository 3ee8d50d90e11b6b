"""What a saved space keeps of its cohort: averages of many rows, never one person's row."""

from collections.abc import Sequence

import numpy as np
from flax import struct
from jaxtyping import Float, Int, PRNGKeyArray

from platojax.alignment.clouds import principal_axes
from platojax.groups import group_sums
from platojax.linalg import unit
from platojax.resample import generator

LEAST_MEMBERS = 5
_ROWS, _CLUSTERS, _LEAST_DRAWN = 65536, 4096, 16384
_SCATTER = 0.6
"""Drawn rows keep this share of the clusters' spread. It is not the real detail, and all of it blurs the centres."""


@struct.dataclass
class Template:
    """A Gaussian mixture of the cohort's unit rows in the shared space, with one covariance for all clusters."""

    centres: Float[np.ndarray, "clusters shared"]
    mass: Float[np.ndarray, " clusters"]
    spread: Float[np.ndarray, "axes shared"]
    """`spread.T @ spread` is the covariance."""

    def draw(self, rng: np.random.Generator) -> Float[np.ndarray, "rows shared"]:
        """The rows of an imagined, typical subject: as many as were pooled, or a newcomer would be fitted to fewer."""
        count = max(int(self.mass.sum()), _LEAST_DRAWN)
        clusters = np.searchsorted(np.cumsum(self.mass), (np.arange(count) + 0.5) / count * self.mass.sum())
        noise = rng.standard_normal((count, len(self.spread)), np.float32)
        return self.centres[clusters] + _SCATTER * noise @ self.spread


def summarise(key: PRNGKeyArray, shared: Sequence[Float[np.ndarray, "_ shared"]], dims: int) -> Template:
    """Cluster the subjects' pooled rows on `dims` leading axes, and keep the clusters big enough to hide a row."""
    rows = unit(generator(key).permutation(np.concatenate([each[:_ROWS] for each in shared]))[:_ROWS])
    variance, axes = principal_axes(rows, min(dims, rows.shape[1]))
    white = unit(rows @ (axes * (variance / variance[0] + 1e-5) ** -0.25).astype(np.float32))
    clusters = min(_CLUSTERS, max(len(rows) // 8, 1))
    nearest = _assign(white, clusters)
    mass, sums = np.bincount(nearest, minlength=clusters), group_sums(nearest, rows, clusters)
    centres, kept = sums / np.maximum(mass, 1)[:, None].astype(np.float32), mass >= LEAST_MEMBERS
    variance, axes = principal_axes(rows - centres[nearest] * kept[nearest, None], len(variance))
    return Template(centres[kept], mass[kept].astype(np.float32), (axes * np.sqrt(variance)).T.astype(np.float32))


def _assign(rows: Float[np.ndarray, "rows dims"], clusters: int) -> Int[np.ndarray, " rows"]:
    """A few steps of spherical k-means, on the host: these sizes differ from fit to fit, and would each be compiled."""
    centres = rows[:clusters]
    for step in range(4):
        nearest = np.concatenate([np.argmax(rows[a : a + 1024] @ centres.T, axis=1) for a in range(0, len(rows), 1024)])
        centres = unit(group_sums(nearest, rows, clusters))
        if step == 2:  # the rows of clusters too small to keep join others
            centres *= (np.bincount(nearest, minlength=clusters) >= LEAST_MEMBERS)[:, None]
    return nearest
