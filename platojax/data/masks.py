"""Files and masks joined into one matrix, with the place of each column."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from platojax.data import arrays, files, images, lazy
from platojax.data.layout import Layout, Surface, Volume
from platojax.data.series import Series
from platojax.errors import InputError, check_limit

_SAME_PLACE_MM = 1e-3


class Mask(NamedTuple):
    series: Series
    values: np.ndarray
    inside: np.ndarray


def read_region(paths: Sequence[Path], labels: Sequence[int]) -> list[Mask]:
    """One region, in one file or one a hemisphere: the listed labels, or else all above 0."""
    masks = []
    for path in paths:
        series = images.open_image(path) if files.suffix(path) in images.SUFFIXES else _open_plain(path)
        if series.trials != 1:
            raise InputError(f"The mask {path} has {series.trials} maps. Give a file with one.")
        check_limit("places in a grid", math.prod(series.grid), path, "Crop or resample the image.")
        piece = series.take(np.arange(math.prod(series.grid)))
        values = np.empty(piece.shape[1])
        assert callable(piece.values)
        for _, first, band in piece.values():
            values[first : first + band.size] = band[0].astype(np.float64) * piece.slope + piece.intercept
        # Scaled storage leaves whole labels, and zero, slightly off.
        values = np.where(
            np.abs(values - values.round()) <= piece.slope / 2 * (piece.slope < 1), values.round(), values
        )
        masks.append(Mask(series, values, np.isin(values, labels) if labels else values > 0))
    named = " and ".join(map(str, paths))
    if absent := [label for label in labels if not any(label in mask.values for mask in masks)]:
        found = np.unique(np.concatenate([mask.values for mask in masks]))
        listed = ", ".join(f"{value:g}" for value in found[:20]) + ", ..." * (len(found) > 20)
        raise InputError(f"The mask {named} has no label {absent[0]}. Use some of {listed}.")
    if not any(mask.inside.any() for mask in masks):
        raise InputError(f"The mask {named} has no value above 0. Give one that marks the voxels to use.")
    return masks


def join(sides: dict[str, list[Series]], masks: Sequence[Mask]) -> tuple[list[list[lazy.Piece]], Layout | None]:
    """The pieces inside the union of the masks, for `LazyResponses`. `sides` has each hemisphere's files in order."""
    columns: list[list[lazy.Piece]] = []
    layout: list[Volume | Surface] = []
    for side, stretches in sides.items():
        first = stretches[0]
        for other in stretches[1:]:
            _check_same_grid(first, other)
            if first.brain_models is not None and first.brain_models != other.brain_models:
                raise InputError(f"{first.path} and {other.path} hold different greyordinates. Use one set for all.")
        own = [
            mask for mask in masks if mask.series.side == side or (len(sides) == 1 and not (side and mask.series.side))
        ]
        if masks and not own:
            raise InputError(
                f"No mask is for the hemisphere of {first.path}. Give one a hemisphere, with lh and rh or hemi-L and "
                "hemi-R in their names, or leave that hemisphere out with data.responses."
            )
        if own:
            places = np.flatnonzero(np.any([_inside(mask, first) for mask in own], axis=0))
        else:
            check_limit("voxels", math.prod(first.grid), first.path, "Use a mask.")
            places = np.arange(math.prod(first.grid))
        if len(places):
            start = sum(pieces[0].shape[1] for pieces in columns)
            layout += _locate([first, *(mask.series for mask in own)], places, start + np.arange(len(places)))
            columns.append([series.take(places) for series in stretches])
    if not columns:
        raise InputError(f"The mask {masks[0].series.path} covers none of {first.path}. Give one that does.")
    return [list(stretch) for stretch in zip(*columns, strict=True)], tuple(layout) or None


def _open_plain(path: Path) -> Series:
    stored = arrays.open_array(path)

    def take(places: np.ndarray) -> lazy.Piece:
        def bands() -> lazy.Bands:
            with stored.opened() as array:
                values = array[(slice(None),) * len(stored.shape)]
            yield 0, 0, (values.T if stored.reversed else values).reshape(1, -1)

        return lazy.Piece(path, (1, len(places)), stored.dtype, bands)

    return dataclasses.replace(stored.series(True), grid=stored.shape, trials=1, take=take)


def _inside(mask: Mask, data: Series) -> np.ndarray:
    if mask.series.brain_models is None or data.brain_models is None:
        _check_same_grid(data, mask.series)
        return mask.inside
    # An atlas often has the cortex only, so greyordinates are matched by where they lie.
    ours, theirs = data.brain_models, mask.series.brain_models
    meshes = all(ours.nvertices.get(name, count) == count for name, count in theirs.nvertices.items())
    grids = ours.affine is None or theirs.affine is None or np.allclose(ours.affine, theirs.affine, atol=_SAME_PLACE_MM)
    if not (meshes and grids):
        raise InputError(
            f"{mask.series.path} ({theirs.nvertices}) is not on the meshes and grid of {data.path} ({ours.nvertices}). "
            "Resample it to the data."
        )
    chosen = {where for where, inside in zip(_greyordinates(theirs), mask.inside, strict=True) if inside}
    return np.array([where in chosen for where in _greyordinates(ours)])


def _greyordinates(models: Any) -> list[tuple]:
    return list(zip(models.name.tolist(), models.vertex.tolist(), *models.voxel.T.tolist(), strict=True))


def _check_same_grid(first: Series, other: Series) -> None:
    same = [length for length in first.grid if length > 1] == [length for length in other.grid if length > 1]
    if same and (first.affine is None or other.affine is None):
        return
    if not (same and np.allclose(first.affine, other.affine, atol=_SAME_PLACE_MM)):  # type: ignore[arg-type]
        described = [
            f"{each.path} has shape {each.grid}"
            + ("" if each.affine is None else f" and affine {(each.affine[:3].round(3) + 0).tolist()}")
            for each in (first, other)
        ]
        raise InputError(f"{', but '.join(described)}. Resample one to the other's grid, or choose other files.")


def _locate(described: list[Series], places: np.ndarray, columns: np.ndarray) -> list[Volume | Surface]:
    """From the first file that knows its geometry: a plain array has its mask's."""
    for series in described:
        if series.affine is not None:
            return [Volume(columns, places, series.grid, series.affine, series.space)]
        if series.mesh:
            return [Surface(columns, places, math.prod(series.grid), series.side)]
        if series.brain_models is not None:
            return _locate_greyordinates(series.brain_models[places], columns)
    return []


def _locate_greyordinates(models: Any, columns: np.ndarray) -> list[Volume | Surface]:
    layout: list[Volume | Surface] = []
    for name, vertices in models.nvertices.items():
        own, structure = models.name == name, name.removeprefix("CIFTI_STRUCTURE_").title().replace("_", "")
        layout.append(Surface(columns[own], models.vertex[own], vertices, structure))
    if (own := models.volume_mask).any():
        voxels = np.ravel_multi_index(tuple(models.voxel[own].T), models.volume_shape)
        layout.append(Volume(columns[own], voxels, models.volume_shape, models.affine))
    return layout
