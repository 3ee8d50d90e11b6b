"""From a view's columns to the coordinates that CRM is solved in. Nothing here sees the other view."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist

from platojax.crm._columns import Table, as_table, centred, per_deviation, whitening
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


def _gaussian(rows: Table, landmarks: Table, bandwidth: float) -> Table:
    return np.exp(-cdist(rows, landmarks, "sqeuclidean") / bandwidth**2)


def linear_view(
    name: str, table: Table, others: Sequence[Table] = (), keep_columns: bool = False
) -> tuple[View, Table]:
    """The view, and a map from its inputs to standardised columns.

    A table wider than it is long is mapped on to the span of its rows and the confounds' rows together. With a ridge
    the optimum lies there, so nothing is lost; the table's own span would not do.
    """
    view = View(table.mean(axis=0), per_deviation(name, table))
    kept = np.flatnonzero(view.scale)
    recordings = [table, *(other for other in others if other is not table)]
    rows = sum(map(len, recordings))
    dimensions = len(kept) if keep_columns else min(len(kept), rows)
    if dimensions > MOST_DIMENSIONS:
        raise InputError(f"{name} spans {dimensions} dimensions; the limit is {MOST_DIMENSIONS}. Use fewer columns.")
    if dimensions == len(kept):
        return view, (np.arange(len(view.scale))[:, None] == kept) * view.scale[:, None]
    stacked = np.vstack([centred(recording) * view.scale for recording in recordings])
    for part in np.split(stacked, np.cumsum([len(recording) for recording in recordings])[:-1]):
        part /= np.linalg.norm(part) or 1  # so that a faint control is not taken for rounding error
    to_span = whitening(stacked @ stacked.T)
    return view, (stacked.T @ np.pad(to_span, ((0, 0), (0, -to_span.shape[1] % _BUCKET)))) * view.scale[:, None]


def kernel_view(name: str, table: Table, landmarks: int) -> tuple[View, Table]:
    """The view, and a map from its inputs to Nyström features, in which a ridge penalises the kernel's own norm."""
    mean, scale = table.mean(axis=0), per_deviation(name, table)
    standard = (table - mean) * scale
    distinct = np.sort(np.unique(standard, axis=0, return_index=True)[1])
    points = standard[distinct[np.linspace(0, len(distinct) - 1, min(landmarks, len(distinct))).astype(int)]]
    bandwidth = float(np.median(pdist(points)))
    kernels = _gaussian(standard, points, bandwidth)
    features = whitening(_gaussian(points, points, bandwidth))
    view = View(mean, scale, points, bandwidth, kernels.mean(axis=0))
    return view, features / np.sqrt((kernels @ features).var(axis=0).mean())
