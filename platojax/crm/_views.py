"""From a view's columns to the coordinates that CRM is solved in. Nothing here sees the other view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist

from platojax.crm._columns import Table, as_table, centred, standardised, whitening
from platojax.errors import InputError

MOST_DIMENSIONS = 5000
_BUCKET = 32  # spans are padded to a multiple of this, so that nearby row counts share one compilation


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class View:
    """How new rows become the inputs that weights act on: centred columns, or Gaussian kernels at landmarks."""

    mean: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]  # one over the standard deviation; 0 for a column that is left out
    landmarks: Float[np.ndarray, "landmarks columns"] | None = None
    bandwidth: float = 1.0
    kernel_mean: Float[np.ndarray, " landmarks"] | float = 0.0

    def inputs(self, name: str, rows: ArrayLike) -> Table:
        values = np.asarray(rows)
        table = as_table(name, values[None] if values.shape == self.mean.shape else values)
        if table.shape[1] != len(self.mean):
            raise InputError(f"{name} has {table.shape[1]} columns, but the fit had {len(self.mean)}.")
        if values.dtype.kind == "f" and np.isnan(values.reshape(table.shape)[0, self.scale > 0]).any():
            raise InputError(f"{name} has no values in a column that the fit uses. Fill them in.")
        return self.checked_inputs(table)

    def checked_inputs(self, table: Table) -> Table:
        if self.landmarks is None:
            return table - self.mean
        return _gaussian((table - self.mean) * self.scale, self.landmarks, self.bandwidth) - self.kernel_mean


class Working(NamedTuple):
    """A view, the map from its inputs to the coordinates that CRM is solved in, and its own rows there."""

    view: View
    to_working: Float[np.ndarray, "inputs dimensions"]
    rows: Table


def _gaussian(rows: Table, landmarks: Table, bandwidth: float) -> Table:
    return np.exp(-cdist(rows, landmarks, "sqeuclidean") / bandwidth**2)


def linear_view(name: str, table: Table, others: Sequence[Table] = (), keep_columns: bool = False) -> Working:
    """Standardised columns.

    A table wider than it is long is mapped on to the span of its rows and the confounds' rows together. With a ridge
    the optimum lies there, so nothing is lost; the table's own span would not do.
    """
    standard, mean, scale = standardised(name, table)
    kept, others = np.flatnonzero(scale), [other for other in others if other is not table]
    dimensions = len(kept) if keep_columns else min(len(kept), len(table) + sum(map(len, others)))
    if dimensions > MOST_DIMENSIONS:
        raise InputError(f"{name} spans {dimensions} dimensions; the limit is {MOST_DIMENSIONS}. Use fewer columns.")
    if dimensions == len(kept):
        select = (np.arange(len(scale))[:, None] == kept) * scale[:, None]
        return Working(View(mean, scale), select, standard if scale.all() else standard[:, kept])
    # At the table's size, so that a faint control is not taken for rounding error.
    controls = [centred(other) * scale for other in others]
    stacked = np.vstack([standard, *(c * np.linalg.norm(standard) / (np.linalg.norm(c) or 1) for c in controls)])
    to_span = whitening(products := stacked @ stacked.T)
    to_span = np.pad(to_span, ((0, 0), (0, -to_span.shape[1] % _BUCKET)))
    return Working(View(mean, scale), (stacked.T @ to_span) * scale[:, None], products[: len(table)] @ to_span)


def kernel_view(name: str, table: Table, landmarks: int) -> Working:
    """Nyström features, in which a ridge penalises the kernel's own norm."""
    standard, mean, scale = standardised(name, table)
    distinct = np.sort(np.unique(standard, axis=0, return_index=True)[1])
    points = standard[distinct[np.linspace(0, len(distinct) - 1, min(landmarks, len(distinct))).astype(int)]]
    bandwidth = float(np.median(pdist(points)))
    kernels = _gaussian(standard, points, bandwidth)
    features = whitening(_gaussian(points, points, bandwidth))
    features = np.pad(features, ((0, 0), (0, len(features) - features.shape[1])))  # the rank varies; the shape must not
    rows = centred(kernels) @ features
    size = np.sqrt(rows.var(axis=0).sum() / features.any(axis=0).sum())
    return Working(View(mean, scale, points, bandwidth, kernels.mean(axis=0)), features / size, rows / size)
