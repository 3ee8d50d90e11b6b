import nibabel as nib
import numpy as np
import pytest
from scipy.io import savemat

from platojax.data import Settings


@pytest.fixture
def nsd(tmp_path):
    """One session in NSD's layout, of 150 stimuli. The 24 that are held out are each of 6 colours in each of 4 shapes.

    Of the 60 voxels, the first 12 are V1 and hold only noise; the others code colour and shape. Each is also a vertex.
    """
    rng, root, ids = np.random.default_rng(0), tmp_path / "nsd", np.arange(150)

    def place(path):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        return root / path

    order = rng.permutation(ids.repeat(5))
    design = {"masterordering": order + 1, "subjectim": np.tile(ids + 1, (8, 1)), "sharedix": ids[:24] + 1}
    savemat(place("nsddata/experiments/nsd/nsd_expdesign.mat"), design)
    shape, colour = np.divmod(order % 24, 6)
    voxel = np.arange(60)
    signal = (rng.normal(size=(6, 60))[colour] + rng.normal(size=(4, 60))[shape]) * (voxel >= 12)
    betas, folder = (signal + rng.normal(size=signal.shape)).T.astype(np.float32), "nsddata_betas/ppdata/subj01"
    masks = {
        "HCP_MMP1": np.repeat([1, 4, 5, 6, 2], 12),
        "Kastner2015": voxel % 3,
        "streams": voxel // 10,
        "nsdgeneral": np.ones(60),
    }
    volumes = {f"nsddata/ppdata/subj01/func1mm/roi/{name}": mask.reshape(3, 4, 5) for name, mask in masks.items()}
    volumes[f"{folder}/func1mm/{Settings.betas}/betas_session01"] = betas.reshape(3, 4, 5, -1)
    for path, values in volumes.items():
        nib.Nifti1Image(values.astype(np.float32), np.eye(4)).to_filename(place(f"{path}.nii.gz"))
    for side, half in zip(("lh", "rh"), np.split(betas[:, None, None], 2), strict=True):
        surface = place(f"{folder}/nativesurface/{Settings.betas}/{side}.betas_session01.mgh")
        nib.MGHImage(half, np.eye(4)).to_filename(surface)
        mask = place(f"nsddata/freesurfer/subj01/label/{side}.nsdgeneral.mgz")
        nib.MGHImage(np.ones((30, 1, 1), np.float32), np.eye(4)).to_filename(mask)
    return root
