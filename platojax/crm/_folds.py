"""Which rows are held out together, and which must stay away from them."""

from collections.abc import Collection
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import fft, ndimage, sparse

from platojax.crm._columns import Rows, Table, as_codes
from platojax.errors import InputError

USUAL_FOLDS = 5
FEWEST_ROWS = 4


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Folds:
    """Each row's fold and group, and how many rows are skipped between training and held-out rows."""

    fold: Int[np.ndarray, " rows"]
    group: Int[np.ndarray, " rows"]
    gap: int

    @property
    def count(self) -> int:
        return int(self.fold.max()) + 1

    def held_out(self, fold: int) -> Rows:
        return self.fold == fold

    def training(self, folds: Collection[int]) -> Rows:
        """The rows of these folds that are more than the gap away from every other fold."""
        return ndimage.minimum_filter1d(np.isin(self.fold, list(folds)), 2 * self.gap + 1, mode="nearest")

    def without(self, *folds: int) -> frozenset[int]:
        return frozenset(range(self.count)).difference(folds)


def make_folds(rows: int, count: int | None, gap: int, groups: ArrayLike | None = None) -> Folds:
    """Contiguous blocks, or whole groups with no gap. With no `count`: five, or as many as the rows allow."""
    group = np.zeros(rows, int) if groups is None else as_codes("groups", groups, rows)
    units = np.arange(rows) if groups is None else group
    gap = gap if groups is None else 0
    for tried in range(USUAL_FOLDS, 1, -1) if count is None else [count]:
        fold = units * tried // (units.max() + 1)
        if np.bincount(fold, minlength=tried).min() >= FEWEST_ROWS + gap:
            return Folds(fold, group, gap)
    have = f"{rows} rows" if groups is None else f"{rows} rows in {group.max() + 1} group(s)"
    raise InputError(
        f"{have} cannot fill {tried} folds: each needs {FEWEST_ROWS} rows and a gap of {gap}. "
        "Use more rows or groups, fewer folds, or a shorter lag."
    )


def positions(labels: Int[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    """Each row's place among the rows with its label, counted from their middle."""
    places = np.zeros(len(labels))
    for label in np.unique(labels):
        count = np.sum(rows := labels == label)
        places[rows] = np.arange(count) - (count - 1) / 2
    return places


def memory(x: Table, y: Table) -> int:
    """How many rows it takes for the product of the two centred views' autocorrelations to fall below 0.05."""
    size = fft.next_fast_len(2 * len(x), real=True)
    lagged = [fft.irfft(np.sum(np.abs(fft.rfft(view, size, axis=0)) ** 2, axis=1), size)[: len(x)] for view in (x, y)]
    return int(np.argmax(np.abs(lagged[0] * lagged[1]) < 0.05 * lagged[0][0] * lagged[1][0])) - 1


def reused_trials(x: Table, y: Table) -> Int[np.ndarray, " rows"] | None:
    """Groups of rows that share a trial, if the rows are pairs of a few wide patterns that a fit could memorise."""
    marks = [np.sum(view * np.sin(np.arange(1, view.shape[1] + 1)), axis=1) for view in (x, y)]
    if any(len(set(mark)) > min(0.75 * len(x), view.shape[1] / 2) for mark, view in zip(marks, (x, y), strict=True)):
        return None
    first, second = np.unique(marks, return_inverse=True)[1].reshape(2, -1)
    links = sparse.coo_array((np.ones(len(x)), (first, second)), shape=(2 * len(x),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][first]
