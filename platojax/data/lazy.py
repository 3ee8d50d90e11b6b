"""A trials x voxels matrix that stays on disk, and is read a block of voxels at a time.

Plain arrays are read where they lie. Anything compressed or masked is unpacked once, on first use, to a nameless
scratch file, which cannot outlive the process. Nothing is memory-mapped, since mapped pages count as resident.
"""

import hashlib
import io
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from platojax.data import files
from platojax.errors import InputError

BAND_BYTES = 2**25
_CHEAPER_TO_READ_THAN_SKIP = 2**13
_UNPACKING_BYTES, _MOST_WORKERS = 2**29, 4

type Bands = Iterator[tuple[int, int, np.ndarray]]
type Tile = tuple[int, int, Piece, Raw]


class Raw(NamedTuple):
    """A matrix stored plainly in a file, a trial or a voxel at a time."""

    offset: int
    shape: tuple[int, int]
    dtype: np.dtype
    voxel_major: bool


@dataclass(frozen=True, eq=False)
class Piece:
    """One file's trials x voxels: a `Raw` place in it, or a function that yields (first trial, first voxel, values).

    `choice` says which of the file's values were taken. They stand for `slope * stored + intercept`.
    """

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype
    values: Raw | Callable[[], Bands]
    choice: tuple[Any, ...] = ()
    slope: float = 1.0
    intercept: float = 0.0

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.itemsize


def spans(count: int, bytes_each: int) -> Iterator[tuple[int, int]]:
    """(start, stop) pairs that cover `count` items in bands that are small beside memory."""
    step = max(1, BAND_BYTES // max(1, bytes_each))
    return ((start, min(start + step, count)) for start in range(0, count, step))


class LazyResponses:
    """`responses[:, a:b]` reads voxels a to b of every trial, from any thread. `np.asarray(responses)` reads all.

    `grid` has a list of pieces for each stretch of trials, side by side (hemispheres). `rows` keeps some trials only.
    """

    ndim = 2

    def __init__(
        self, grid: Sequence[Sequence[Piece]], scratch: str | None = None, rows: np.ndarray | None = None
    ) -> None:
        self._pieces: list[tuple[int, int, Piece]] = []
        trials = 0
        for stretch in grid:
            voxels = 0
            for piece in stretch:
                self._pieces.append((trials, voxels, piece))
                voxels += piece.shape[1]
            trials += stretch[0].shape[0]
        self._trials, self._rows, self._folder = trials, rows, scratch
        self.shape = (trials if rows is None else len(rows), voxels)
        self.dtype = np.result_type(*(_scaled_dtype(piece) for *_, piece in self._pieces)).newbyteorder("=")
        self._stamps = {piece.path: files.stamp(piece.path) for *_, piece in self._pieces}
        self._lock = threading.Lock()
        self._scratch: io.FileIO | None = None
        self._tiles: list[Tile] = []

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyResponses({self.shape[0]:,} trials x {self.shape[1]:,} voxels, {self.dtype})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(columns, slice) or columns.step not in (None, 1):
            raise TypeError("Responses on disk are read by a range of voxels, as in responses[:, 100:200].")
        start, stop, _ = columns.indices(self.shape[1])
        if not isinstance(rows, slice) or rows != slice(None):
            bands = spans(max(1, stop - start), self._trials * self.dtype.itemsize)
            parts = [self._block(start + a, min(start + b, stop))[rows].copy() for a, b in bands]
            return np.concatenate(parts, axis=-1)
        return self._block(start, stop)

    @property
    def scratch_bytes(self) -> int:
        """The disk space that unpacking takes."""
        return sum(piece.nbytes for *_, piece in self._pieces if not isinstance(piece.values, Raw))

    def check_scratch(self) -> None:
        """Raises at once if unpacking would not fit."""
        if self.scratch_bytes and not self._tiles:
            try:
                free = shutil.disk_usage(self._folder or tempfile.gettempdir()).free
            except OSError as error:
                raise self._no_scratch(error.strerror) from error
            if free < self.scratch_bytes:
                raise self._no_scratch(f"only {free / 2**20:,.0f} MiB are free")

    def release(self) -> None:
        """Gives back the scratch disk. Reading again unpacks again."""
        with self._lock:
            if self._scratch:
                self._scratch.close()
            self._scratch, self._tiles = None, []

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(files.identify(list(self._stamps))).encode())
        self._check_unchanged()
        for row, column, piece in self._pieces:
            for part in (row, column, *piece.shape, piece.slope, piece.intercept, *piece.choice):
                digest.update(part.tobytes() if isinstance(part, np.ndarray) else f"{part!r},".encode())
        digest.update(b"" if self._rows is None else self._rows.tobytes())
        return digest.hexdigest()

    def _block(self, start: int, stop: int) -> np.ndarray:
        block = np.empty((self._trials, max(0, stop - start)), self.dtype)
        with self._lock:
            self._tiles = self._tiles or self._unpack()
            for row, column, piece, raw in self._tiles:
                first, last = max(start, column), min(stop, column + raw.shape[1])
                if first >= last:
                    continue
                into = block[row : row + raw.shape[0], first - start : last - start]
                if raw is piece.values:
                    with files.reading(piece.path), io.FileIO(piece.path) as file:
                        _read_columns(file, raw, first - column, into)
                else:
                    assert self._scratch
                    _read_columns(self._scratch, raw, first - column, into)
                if (piece.slope, piece.intercept) != (1, 0):
                    into *= piece.slope
                    into += piece.intercept
        self._check_unchanged()
        return block if self._rows is None else block[self._rows]

    def _unpack(self) -> list[Tile]:
        """Several files at once, since decompression is the slow part and releases the interpreter."""
        if not self.scratch_bytes:
            return [(row, column, each, cast(Raw, each.values)) for row, column, each in self._pieces]
        self.check_scratch()
        appending, stopped = threading.Lock(), threading.Event()

        def unpack(row: int, column: int, piece: Piece) -> list[Tile]:
            if isinstance(piece.values, Raw):
                return [(row, column, piece, piece.values)]
            tiles = []
            for trial, voxel, band in piece.values():
                with appending:
                    if stopped.is_set():
                        break
                    tiles.append((row + trial, column + voxel, piece, _append(scratch, band)))
            return tiles

        # Some formats hold a whole piece in memory while they unpack it.
        workers = np.clip(_UNPACKING_BYTES // max(piece.nbytes for *_, piece in self._pieces), 1, _MOST_WORKERS)
        try:
            with ExitStack() as on_failure, ThreadPoolExecutor(int(workers)) as pool:
                scratch = on_failure.enter_context(tempfile.TemporaryFile(dir=self._folder, buffering=0))
                try:
                    tiles = [tile for each in pool.map(lambda at: unpack(*at), self._pieces) for tile in each]
                finally:
                    stopped.set()
                on_failure.pop_all()
        except OSError as error:  # the readers have already turned their own into InputError
            raise self._no_scratch(error.strerror) from error
        self._scratch = scratch
        weakref.finalize(self, scratch.close)
        return tiles

    def _no_scratch(self, cause: str | None) -> InputError:
        return InputError(
            f"Unpacking {self._pieces[0][2].path} takes {self.scratch_bytes / 2**20:,.0f} MiB of scratch disk in "
            f"{self._folder or tempfile.gettempdir()}: {cause}. Free some space, or set data.scratch to another folder."
        )

    def _check_unchanged(self) -> None:
        for path, stamp in self._stamps.items():
            with files.reading(path):
                if files.stamp(path) != stamp:
                    raise InputError(f"{path} changed after it was opened. Start again once it is written in full.")


def _scaled_dtype(piece: Piece) -> np.dtype:
    if piece.intercept:  # an offset can be so large that float32 would round the signal away
        return np.dtype(np.float64)
    return piece.dtype if piece.slope == 1 else np.result_type(piece.dtype, np.float32)


def _append(scratch: io.FileIO, band: np.ndarray) -> Raw:
    voxel_major = not band.flags.c_contiguous and band.flags.f_contiguous
    raw = Raw(scratch.tell(), (band.shape[0], band.shape[1]), band.dtype, voxel_major)
    remaining = memoryview(np.ascontiguousarray(band.T if voxel_major else band).view(np.uint8).ravel())
    while remaining:
        remaining = remaining[scratch.write(remaining) :]
    return raw


def _read_columns(file: io.FileIO, raw: Raw, first: int, into: np.ndarray) -> None:
    """Fills `into` with the columns from `first` on."""
    (trials, voxels), width, size = raw.shape, into.shape[1], raw.dtype.itemsize
    if raw.voxel_major:
        for a, b in spans(width, trials * size):
            file.seek(raw.offset + (first + a) * trials * size)
            into[:, a:b] = read_array(file, (b - a, trials), raw.dtype).T
    elif (voxels - width) * size < _CHEAPER_TO_READ_THAN_SKIP:
        file.seek(raw.offset)
        for a, b in spans(trials, voxels * size):
            into[a:b] = read_array(file, (b - a, voxels), raw.dtype)[:, first : first + width]
    else:
        for a, b in spans(trials, width * size):
            band = into[a:b] if into.dtype == raw.dtype else np.empty((b - a, width), raw.dtype)
            for trial, row in enumerate(band.view(np.uint8), a):
                file.seek(raw.offset + (trial * voxels + first) * size)
                if file.readinto(row) < len(row):
                    raise EOFError("it ends early")
            if into.dtype != raw.dtype:
                into[a:b] = band


def read_array(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The next values in an open file, in C order."""
    array = np.empty(shape, dtype)
    remaining = memoryview(array.reshape(-1).view(np.uint8))
    while remaining:
        if not (count := file.readinto(remaining)):
            raise EOFError("it ends early")
        remaining = remaining[count:]
    return array
