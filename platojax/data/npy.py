"""Arrays in .npy and .npz files, opened from their headers so that large ones stay on disk."""

import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from platojax.data import files, lazy
from platojax.errors import InputError, check_limit

_ZIP_HEADER = struct.Struct("<26xHH")  # the fixed fields, then the lengths of the name and of the extra field


@dataclass(frozen=True)
class Array:
    """`offset` is where the values start in the file, or None if they are compressed."""

    path: Path
    member: str | None
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool
    offset: int | None

    def read(self) -> np.ndarray:
        check_limit("bytes read whole", math.prod(self.shape) * self.dtype.itemsize, self.path, "Save fewer values.")
        with _opened(self.path, self.member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def piece(self, transposed: bool = False) -> lazy.Piece:
        """The array as trials x voxels; `transposed` if it is stored as voxels x trials."""
        trials, voxels = self.shape[::-1] if transposed else self.shape
        voxel_major = self.fortran != transposed

        def bands() -> lazy.Bands:
            outer, inner = (voxels, trials) if voxel_major else (trials, voxels)
            with _opened(self.path, self.member) as file:
                _read_header(file)
                for start, stop in lazy.spans(outer, inner * self.dtype.itemsize):
                    band = lazy.read_array(file, (stop - start, inner), self.dtype)
                    yield (0, start, band.T) if voxel_major else (start, 0, band)

        values = bands if self.offset is None else lazy.Raw(self.offset, (trials, voxels), self.dtype, voxel_major)
        return lazy.Piece(self.path, (trials, voxels), self.dtype, values, (self.member, transposed))


def members(path: Path) -> list[str]:
    """The names of the arrays in an .npz file."""
    with files.reading(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def shapes(path: Path) -> dict[str, tuple[int, ...]]:
    found = {}
    for member in members(path):
        with _opened(path, member) as file:
            found[member] = _read_header(file)[0]
    return found


def open_array(path: Path, member: str | None = None) -> Array:
    with _opened(path, member) as file:
        shape, fortran, dtype = _read_header(file)
        header = file.tell()
        start, length = _locate(path, member) if member else (0, path.stat().st_size)
    if dtype.hasobject:
        raise InputError(_pickle_advice(path, member))
    if length < (needed := header + math.prod(shape) * dtype.itemsize):
        raise files.damaged(path, f"{length:,} of {needed:,} bytes")
    return Array(path, member, shape, dtype, fortran, None if start is None else start + header)


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    with files.reading(path):
        if member is None:
            with path.open("rb") as file:
                yield file
        else:
            with zipfile.ZipFile(path) as archive, archive.open(f"{member}.npy") as stream:
                yield stream


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = np.lib.format.read_magic(file) == (1, 0)
    return np.lib.format.read_array_header_1_0(file) if first else np.lib.format.read_array_header_2_0(file)


def _locate(path: Path, member: str) -> tuple[int | None, int]:
    """Where a member starts in the archive, if it is not compressed, and its length."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        entry = archive.getinfo(f"{member}.npy")
        if entry.compress_type != zipfile.ZIP_STORED:
            return None, entry.file_size
        file.seek(entry.header_offset)
        lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
        return entry.header_offset + _ZIP_HEADER.size + sum(lengths), entry.file_size


def _pickle_advice(path: Path, member: str | None) -> str:
    if member:
        return (
            f"{path}: {member!r} holds Python objects, and pickles are never loaded. Save it as plain numbers or "
            f"text, as in np.asarray({member}, dtype=str)."
        )
    return (
        f"{path} holds Python objects, and pickles are never loaded. If it is GLMsingle's output and you trust it, "
        "convert it: np.save('betas.npy', np.load(FILE, allow_pickle=True).item()['betasmd']). GLMsingle's wanthdf5=1 "
        "writes a file that is read directly."
    )
