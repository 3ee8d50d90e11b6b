"""Masking .nii.gz runs beside nilearn, on synthetic files that the system has cached.

python -m experiments.benchmarks.readers
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.masking import apply_mask

from platojax import data

GRID, RUNS, VOLUMES = (81, 104, 83), 4, 63  # NSD's 1.8 mm grid


def write_nifti(root: Path) -> None:
    (folder := root / "sub-01").mkdir()
    radius = np.linalg.norm(np.moveaxis(np.indices(GRID), 0, -1) / GRID - 0.5, axis=-1)
    nib.Nifti1Image((radius < 0.18).astype(np.uint8), np.eye(4)).to_filename(folder / "mask.nii.gz")
    betas = np.random.default_rng(0).integers(-900, 900, (*GRID, VOLUMES), np.int16) * (radius < 0.4)[..., None]
    for run in range(1, RUNS + 1):
        nib.Nifti1Image(np.roll(betas, run, axis=-1), np.eye(4)).to_filename(folder / f"run-{run}.nii.gz")
    np.savetxt(folder / "trials.csv", np.arange(RUNS * VOLUMES), "%d", header="stimulus", comments="")


def read_with_nilearn(root: Path) -> None:
    np.vstack([apply_mask(path, root / "sub-01/mask.nii.gz") for path in sorted(root.glob("sub-01/run-*"))])


def read_with_platojax(root: Path) -> None:
    np.asarray(data.load_cohort(root, data.Settings(format="study"))["sub-01"].responses)


def measure(task: Callable[[Path], None], root: Path) -> str:
    start = time.perf_counter()
    task(root)
    return f"{time.perf_counter() - start:.2f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for task in write_nifti, read_with_nilearn, read_with_platojax:
            with ProcessPoolExecutor(1, get_context("fork")) as pool:  # a process each, for its own peak
                print(f"{task.__name__}: {pool.submit(measure, task, Path(name)).result()}", flush=True)
