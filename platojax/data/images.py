"""NIfTI, MGH, CIFTI and GIFTI files, in which trials are the volumes, frames, rows or arrays."""

import dataclasses
import gzip
import math
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from platojax.data import files, lazy
from platojax.data.series import Mapped, Series, Stored, side_of
from platojax.errors import InputError, check_limit

SUFFIXES = (".nii", ".mgh", ".mgz", ".gii")


def open_image(path: Path) -> Series:
    with files.reading(path, ImageFileError, HeaderDataError, ElementTree.ParseError, KeyError):
        if files.suffix(path) == ".gii":
            return _gifti(path)
        image: Any = nib.load(path)
        proxy = image.dataobj
        if proxy.dtype.kind not in "biuf" or len(proxy.shape) < 2 or 0 in proxy.shape:
            raise InputError(f"{path} holds {proxy.dtype} of shape {proxy.shape}. Save an image of real numbers.")
        _check_length(path, proxy.offset + math.prod(map(int, proxy.shape)) * proxy.dtype.itemsize)
        series = _cifti(path, image) if isinstance(image, nib.Cifti2Image) else _volumes(path, image)

    def take(places: np.ndarray) -> lazy.Piece:
        return dataclasses.replace(series.take(places), slope=float(proxy.slope), intercept=float(proxy.inter))

    return dataclasses.replace(series, take=take)


def _check_length(path: Path, needed: int) -> None:
    """Finds a cut download before any work is done. A whole gzip file ends with its length, modulo 2^32."""
    length = path.stat().st_size
    if path.suffix.lower() in (".gz", ".mgz"):
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            if int.from_bytes(file.read(), "little") == needed % 2**32:
                return
        with gzip.open(path) as stream:  # it can also have a footer, or be compressed in parts
            length = stream.seek(0, os.SEEK_END)
    if length < needed:
        raise files.damaged(path, f"{length:,} of {needed:,} bytes")


def _volumes(path: Path, image: Any) -> Series:
    proxy, shape = image.dataobj, tuple(map(int, image.shape))
    grid, trials = (*shape, 1)[:3], math.prod(shape[3:])
    if sum(length > 1 for length in shape[3:]) > 1:
        raise InputError(f"{path} has shape {shape}. Save it as a 4-D image, with one volume a trial.")

    def take(places: np.ndarray) -> lazy.Piece:
        def bands() -> lazy.Bands:
            stored = np.ravel_multi_index(np.unravel_index(places, grid), grid, order="F")
            with files.reading(path), nib.openers.ImageOpener(str(path)) as opener:
                opener.seek(proxy.offset)
                for start, stop in lazy.spans(trials, math.prod(grid) * proxy.dtype.itemsize):
                    volumes = lazy.read_array(opener.fobj, (stop - start, math.prod(grid)), proxy.dtype)
                    yield start, 0, volumes.take(stored, axis=1)
                opener.read()  # gzip verifies its checksum at the end

        return lazy.Piece(path, (trials, len(places)), proxy.dtype, bands, (places,))

    if isinstance(image, nib.MGHImage):
        if grid[1:] == (1, 1):
            return Series(path, grid, trials, take, mesh=True, side=side_of(path))
        return Series(path, grid, trials, take, image.affine)
    space = int(image.header["sform_code"] or image.header["qform_code"] or 2)
    return Series(path, grid, trials, take, image.affine, space)


def _cifti(path: Path, image: Any) -> Series:
    proxy, axis = image.dataobj, image.header.get_axis(image.ndim - 1)
    if image.ndim != 2:
        raise InputError(f"{path} has shape {image.shape}. Save it as a series, with one row a trial.")
    mapped = Mapped(path, proxy.dtype, proxy.offset, image.shape[::-1])
    series = Stored(path, None, image.shape, proxy.dtype, lambda: nullcontext(mapped), reversed=True).series(False)
    return dataclasses.replace(
        series, brain_models=axis if isinstance(axis, nib.cifti2.BrainModelAxis) else None, side=""
    )


def _gifti(path: Path) -> Series:
    """The sizes come from the XML, which leaves the values to be decoded once."""
    shapes, dtypes, side = [], [], side_of(path)
    with nib.openers.ImageOpener(str(path)) as opener:
        for _, node in ElementTree.iterparse(opener.fobj):
            if node.tag == "MD" and node.findtext("Name", "").strip() == "AnatomicalStructurePrimary":
                named = node.findtext("Value", "").strip()
                side = side or (named if named.isalpha() else "")
            elif node.tag == "DataArray":
                shapes.append([int(node.attrib[f"Dim{axis}"]) for axis in range(int(node.attrib["Dimensionality"]))])
                dtypes.append(node.attrib["DataType"].removeprefix("NIFTI_TYPE_").lower())
                node.clear()
    if len({shape[0] for shape in shapes}) != 1:
        raise InputError(f"{path} is not one value a vertex on each trial. Give a functional file, not a surface.")
    vertices, trials = shapes[0][0], sum(math.prod(shape[1:]) for shape in shapes)
    dtype = np.result_type(*dtypes)
    check_limit("bytes read whole", vertices * trials * dtype.itemsize, path, "Save one file a run.")

    def opened() -> nullcontext[np.ndarray]:
        with files.reading(path, AssertionError):
            arrays = nib.GiftiImage.from_filename(path).darrays
            return nullcontext(np.concatenate([array.data.reshape(vertices, -1).T for array in arrays], dtype=dtype))

    return dataclasses.replace(
        Stored(path, None, (trials, vertices), dtype, opened).series(False), mesh=True, side=side
    )
