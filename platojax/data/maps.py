"""Values per voxel, written back into the brain they came from."""

from pathlib import Path

import numpy as np
from jaxtyping import ArrayLike

from platojax.data.layout import Layout, Surface, Volume
from platojax.data.subject import Subject
from platojax.errors import InputError

_HEMISPHERES = {"CortexLeft": "_hemi-L", "CortexRight": "_hemi-R"}


def write_map(subject: Subject | Layout | None, values: ArrayLike, path: str | Path) -> list[Path]:
    """Writes `values`, (voxels,) or (maps, voxels), and returns the files. `path` needs no suffix.

    A volume gives PATH.nii.gz and a surface PATH_hemi-L.func.gii and so on; CIFTI data give both. Places outside the
    mask hold 0. Data with no known layout give PATH.npy.
    """
    values = np.asarray(values, np.float32)
    layout = subject.layout if isinstance(subject, Subject) else subject
    voxels = subject.shape[1] if isinstance(subject, Subject) else sum(len(part.columns) for part in layout or ())
    if values.ndim not in (1, 2) or (voxels and values.shape[-1] != voxels):
        raise InputError(f"A map of shape {values.shape} does not fit {voxels:,} voxels. Give one row a map.")
    stem = str(path)
    for ending in (".gz", ".nii", ".gii", ".func", ".npy"):
        stem = stem.removesuffix(ending)
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    if not layout:
        np.save(f"{stem}.npy", values)
        return [Path(f"{stem}.npy")]
    return [
        _write_volume(part, values, stem) if isinstance(part, Volume) else _write_surface(part, values, stem)
        for part in layout
    ]


def _write_volume(volume: Volume, values: np.ndarray, stem: str) -> Path:
    import nibabel as nib

    path = Path(f"{stem}.nii.gz")
    image = nib.Nifti1Image(np.broadcast_to(np.float32(0), volume.shape + values.shape[:-1]), volume.affine)
    image.update_header()
    image.header.set_sform(volume.affine, volume.space)
    image.header.set_xyzt_units("mm")
    image.header.set_slope_inter(1, 0)
    # One volume at a time: a hundred components on a 1 mm grid are gigabytes of zeros.
    with nib.openers.ImageOpener(str(path), "wb") as file:
        image.header.write_to(file)
        grid = np.zeros(volume.shape, np.float32, order="F")
        for row in np.atleast_2d(values):
            grid.flat[volume.places] = row[volume.columns]
            file.write(grid.tobytes(order="F"))
    return path


def _write_surface(surface: Surface, values: np.ndarray, stem: str) -> Path:
    from nibabel import gifti

    path = Path(f"{stem}{_HEMISPHERES.get(surface.structure, surface.structure and f'_{surface.structure}')}.func.gii")
    rows = np.atleast_2d(values)
    mesh = np.zeros((len(rows), surface.vertices), np.float32)
    mesh[:, surface.places] = rows[:, surface.columns]
    meta = gifti.GiftiMetaData({"AnatomicalStructurePrimary": surface.structure} if surface.structure else {})
    gifti.GiftiImage(meta=meta, darrays=[gifti.GiftiDataArray(row) for row in mesh]).to_filename(path)
    return path
