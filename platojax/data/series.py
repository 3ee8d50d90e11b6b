"""What every format has in common: a value for each place in a grid, on each trial."""

import math
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from platojax.data import lazy

_SIDES = {"CortexLeft": r"lh|hemi-l|(?<=\.)l(?=\.)", "CortexRight": r"rh|hemi-r|(?<=\.)r(?=\.)"}


@dataclass(frozen=True, eq=False)
class Series:
    """A file whose header has been read. `take(places)` is the piece at those places, counted in C order.

    A volume has an `affine` and its NIfTI code, `space`; a CIFTI file has `brain_models`; a surface is a `mesh`.
    `side` is the structure that a file covers, if it covers only one.
    """

    path: Path
    grid: tuple[int, ...]
    trials: int
    take: Callable[[np.ndarray], lazy.Piece]
    affine: np.ndarray | None = None
    space: int = 2
    brain_models: Any = None
    mesh: bool = False
    side: str = ""


@dataclass(frozen=True, eq=False)
class Stored:
    """An array that can be sliced while `opened`. If `reversed`, it is sliced with its axes in the opposite order."""

    path: Path
    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype
    opened: Callable[[], AbstractContextManager[Any]]
    reversed: bool = False
    chunks: tuple[int, ...] | None = None
    whole: Callable[[bool], lazy.Piece] | None = None

    def series(self, trials_last: bool) -> Series:
        trials, grid = (self.shape[-1], self.shape[:-1]) if trials_last else (self.shape[0], self.shape[1:])

        def take(places: np.ndarray) -> lazy.Piece:
            if self.whole and len(places) == math.prod(grid):
                return self.whole(trials_last)
            choice = (self.name, trials_last, places)
            return lazy.Piece(
                self.path, (trials, len(places)), self.dtype, lambda: self._bands(places, trials_last), choice
            )

        return Series(self.path, grid, trials, take, side=side_of(self.path))

    def _bands(self, places: np.ndarray, trials_last: bool) -> lazy.Bands:
        """Reads the box around the places in slabs of whole chunks, so that no chunk is decompressed twice."""
        flip = -1 if self.reversed else 1
        where = np.array(np.unravel_index(places, self.shape[:-1] if trials_last else self.shape[1:]))[::flip]
        low, high = where.min(axis=1), where.max(axis=1) + 1
        trial_axis, slab_axis = (-1, 0) if trials_last != self.reversed else (0, 1)
        trials, chunks = self.shape[::flip][trial_axis], self.chunks or (1,) * len(self.shape)
        plane_bytes = math.prod((high - low)[1:].tolist()) * self.dtype.itemsize
        trial_bytes = plane_bytes * (1 if trial_axis else int(high[0] - low[0]))
        trial_step = min(trials, _step(trial_bytes, chunks[trial_axis]))
        slab_step = _step(plane_bytes * trial_step, chunks[slab_axis])
        in_order = bool((np.diff(where[0]) >= 0).all())
        slabs = where[0] // slab_step
        with self.opened() as array:
            for first in range(0, trials, trial_step):
                span = slice(first, min(first + trial_step, trials))
                band = np.empty((0 if in_order else span.stop - first, len(places)), self.dtype)
                for slab in np.unique(slabs):
                    columns = np.flatnonzero(slabs == slab)
                    corner, end = where[:, columns].min(axis=1), where[:, columns].max(axis=1) + 1
                    box = tuple(map(slice, corner.tolist(), end.tolist(), strict=True))
                    block = np.moveaxis(array[(*box, span) if trial_axis else (span, *box)], trial_axis, 0)
                    values = block[:, *(where[:, columns] - corner[:, None])]
                    if in_order:
                        yield first, int(columns[0]), values
                    else:
                        band[:, columns] = values
                if not in_order:
                    yield first, 0, band


@dataclass(frozen=True)
class Mapped:
    """Slices of a plain array in a file. Each is mapped afresh, so that its pages do not stay resident."""

    path: Path
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[key])


def side_of(path: Path) -> str:
    """The hemisphere in a file's name, as FreeSurfer (lh.), BIDS (hemi-L) and Workbench (.L.) write it."""
    found = (side for side, mark in _SIDES.items() if re.search(rf"(?i)(?<![a-z])(?:{mark})(?![a-z])", path.name))
    return next(found, "")


def _step(bytes_each: int, chunk: int) -> int:
    return max(1, lazy.BAND_BYTES // (bytes_each * chunk)) * chunk
