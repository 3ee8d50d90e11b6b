"""Clouds that are one set of points, rotated. They can be matched row by row, even where they have no clusters."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import orthogonal_procrustes

from platojax.alignment.clouds import principal_axes

_SAMPLE, _STEPS, _MOST_ROWS = 512, 12, 4096


def match_copies(embeddings: Sequence[Float[np.ndarray, "_ _"]]) -> Int[np.ndarray, "subjects pairs"] | None:
    """The rows that coincide with rows of the first cloud, or None unless every cloud is a copy of most of it."""
    if len({rows.shape[1] for rows in embeddings}) > 1:
        return None
    first, *others = embeddings
    variance, axes = principal_axes(first, first.shape[1])
    # Chosen by length, so that row order plays no part.
    chosen = np.argsort(np.vecdot(first, first))[:: -(-len(first) // _MOST_ROWS)]
    reference, found = first[chosen] @ axes.astype(np.float32), [chosen]
    for rows in others:
        own_variance, axes = principal_axes(rows, rows.shape[1])
        if np.abs(own_variance - variance).sum() > 0.05 * variance.sum():
            return None
        rows = rows @ axes.astype(np.float32)
        sample = reference[:: -(-len(reference) // _SAMPLE)]
        for _ in range(_STEPS):
            rows = rows @ orthogonal_procrustes(rows[_nearest(sample, rows)[0]], sample)[0]
        # Rows of a copy lie far nearer to their match than to the next row.
        if np.mean(_nearest(sample, rows)[1]) < 0.5:
            return None
        found.append(
            np.concatenate([np.where(*_nearest(part, rows)[::-1], -1) for part in np.array_split(reference, 8)])
        )
    return np.stack(found)


def _nearest(queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances = np.vecdot(rows, rows) - 2 * queries @ rows.T
    nearest, each = distances.argmin(axis=1), np.arange(len(queries))
    distances[each, nearest] = np.inf
    best, second = (np.linalg.norm(queries - rows[at], axis=1) for at in (nearest, distances.argmin(axis=1)))
    return nearest, best < 0.1 * second
