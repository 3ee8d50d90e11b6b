"""Plain arrays in .npy, .npz, HDF5 and MATLAB files, GLMsingle's output among them."""

import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io

from platojax.data import files, npy
from platojax.data.series import Mapped, Stored
from platojax.errors import InputError, check_limit

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
GLMSINGLE = ("modelmd", "betasmd")
_USUAL = (*GLMSINGLE, "responses", "betas")


def open_array(path: Path, variable: str | None = None, reverse: bool = False) -> Stored:
    """`reverse` says that an HDF5 file was written by MATLAB, so that h5py sees its axes in the opposite order."""
    with files.reading(path, io.matlab.MatReadError, IndexError):
        match path.suffix.lower():
            case ".npy":
                stored = _numpy(npy.open_array(path))
            case ".npz":
                stored = _numpy(npy.open_array(path, _choose(npy.shapes(path), variable, path)))
            case ".mat" if io.matlab.matfile_version(str(path))[0] < 2:
                stored = _matlab(path, variable)
            case suffix:
                stored = _hdf5(path, variable, reverse or suffix == ".mat")
    if stored.dtype.kind not in "biuf" or not stored.shape or 0 in stored.shape:
        raise InputError(f"{path} holds {stored.dtype} of shape {stored.shape}. Save an array of real numbers.")
    return stored


def _choose(shapes: dict[str, tuple[int, ...]], variable: str | None, path: Path) -> str:
    usual = [name for name in shapes if name.casefold() in _USUAL]
    matrices = [name for name, shape in shapes.items() if sum(length > 1 for length in shape) > 1]
    found = [name for name in shapes if name == variable.lstrip("/")] if variable else usual or matrices or [*shapes]
    if len(found) != 1:
        held = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:12]) or "none"
        raise InputError(f"Choose one of the arrays in {path} with data.variable=NAME. It has {held}.")
    return found[0]


def _numpy(array: npy.Array) -> Stored:
    @contextmanager
    def opened() -> Iterator[Any]:
        with files.reading(array.path):
            if array.offset is None:
                yield array.read().T if array.fortran else array.read()
            else:
                yield Mapped(array.path, array.dtype, array.offset, array.shape[:: -1 if array.fortran else 1])

    whole = array.piece if len(array.shape) == 2 else None
    return Stored(array.path, array.member, array.shape, array.dtype, opened, array.fortran, whole=whole)


def _matlab(path: Path, variable: str | None) -> Stored:
    """Before v7.3, a variable can only be read whole."""
    _check_length(path)
    listed = {name: (shape, kind) for name, shape, kind in io.whosmat(path)}
    name = _choose({name: shape for name, (shape, _) in listed.items()}, variable, path)
    shape, kind = listed[name]
    if kind not in np.sctypeDict and kind != "logical":
        raise InputError(f"{path}: {name!r} is a MATLAB {kind}. Save the numbers as a full matrix of their own.")
    dtype = np.dtype(np.uint8 if kind == "logical" else kind)
    check_limit("bytes read whole", math.prod(shape) * dtype.itemsize, path, "Save it with -v7.3.")

    def opened() -> nullcontext[np.ndarray]:
        with files.reading(path, io.matlab.MatReadError):
            values = io.loadmat(path, variable_names=[name])[name]
        if np.iscomplexobj(values):
            raise InputError(f"{path}: {name!r} is complex. Save an array of real numbers.")
        return nullcontext(values.astype(dtype, copy=False).T)

    return Stored(path, name, shape, dtype, opened, reversed=True)


def _check_length(path: Path) -> None:
    """A v5 file is a header of 128 bytes and then variables, each after its type and its length."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[-2:])
        while order and len(tag := file.read(8)) == 8:
            file.seek(struct.unpack(f"{order}4xI", tag)[0], os.SEEK_CUR)
        if file.tell() > path.stat().st_size:
            raise EOFError("it ends early")


def _hdf5(path: Path, variable: str | None, reverse: bool) -> Stored:
    h5py = files.import_hdf5("h5py", path)
    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, node: object) -> None:
        if isinstance(node, h5py.Dataset) and not name.startswith("#"):  # MATLAB keeps cells under #refs#
            shapes[name] = (node.shape or ())[:: -1 if reverse else 1]

    @contextmanager
    def opened() -> Iterator[Any]:
        with files.reading(path), h5py.File(path, locking=False) as file:
            yield file[name]

    with h5py.File(path, locking=False) as file:
        file.visititems(note)
        name = _choose(shapes, variable, path)
        return Stored(path, name, shapes[name], file[name].dtype, opened, reverse, file[name].chunks)
