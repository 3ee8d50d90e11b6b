"""Real models on drawn pictures in NSD's layout. Needs the features extra, and downloads about 220 MB."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from experiments import runner
from platojax.data import Settings

pytest.importorskip("sentence_transformers")
h5py, Image, ImageDraw = map(pytest.importorskip, ("h5py", "PIL.Image", "PIL.ImageDraw"))

COLOURS, SHAPES = ("red", "green", "blue", "yellow", "purple", "black"), ("circle", "triangle", "square", "hexagon")
STIMULI, HELD_OUT = 150, 24  # the held-out ones are each colour in each shape


def place(root, path):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    return root / path


def draw(rng, colour, shape):
    image = Image.new("RGB", (96, 96), "white")
    circle = (*rng.integers(40, 56, 2).tolist(), int(rng.integers(28, 38)))
    ImageDraw.Draw(image).regular_polygon(circle, (60, 3, 4, 6)[shape], fill=COLOURS[colour])
    return np.asarray(image)


@pytest.fixture
def nsd(tmp_path):
    """One session of a subject whose voxels code colour and shape."""
    rng, root, ids = np.random.default_rng(0), tmp_path / "nsd", np.arange(STIMULI)
    shape, colour = np.divmod(ids % HELD_OUT, len(COLOURS))
    order = rng.permutation(ids.repeat(5))
    design = {"masterordering": order + 1, "subjectim": np.tile(ids + 1, (8, 1)), "sharedix": ids[:HELD_OUT] + 1}
    savemat(place(root, "nsddata/experiments/nsd/nsd_expdesign.mat"), design)
    voxels = rng.normal(size=(6, 60))[colour[order]] + rng.normal(size=(4, 60))[shape[order]]
    betas = (voxels + rng.normal(size=voxels.shape)).T.reshape(3, 4, 5, -1).astype(np.float32)
    for values, path in (
        (betas, f"nsddata_betas/ppdata/subj01/func1mm/{Settings.betas}/betas_session01.nii.gz"),
        (np.ones((3, 4, 5), np.int16), "nsddata/ppdata/subj01/func1mm/roi/nsdgeneral.nii.gz"),
    ):
        nib.Nifti1Image(values, np.eye(4)).to_filename(place(root, path))
    with h5py.File(place(root, "nsddata_stimuli/stimuli/nsd/nsd_stimuli.hdf5"), "w") as file:
        file["imgBrick"] = [draw(rng, *each) for each in zip(colour, shape, strict=True)]
    table = pd.DataFrame({"nsdId": ids, "cocoId": 9000 - ids, "cocoSplit": "val2017"})
    table.to_csv(root / "nsddata/experiments/nsd/nsd_stim_info_merged.csv")
    captions = [
        {"image_id": 9000 - each, "caption": f"{start} {COLOURS[colour[each]]} {SHAPES[shape[each]]}"}
        for each in range(STIMULI)
        for start in ("a", "a drawing of a")
    ]
    (root / "captions_val2017.json").write_text(json.dumps({"annotations": captions}))
    return root


def test_real_models_find_the_stimuli_that_a_brain_saw(nsd, tmp_path):
    settings = [
        "features.vision=[facebook/dinov2-small,timm/resnet18.a1_in1k]",
        "features.language=[sentence-transformers/all-MiniLM-L6-v2]",
        f"features.captions={nsd}",
        *("data=nsd", f"data.path={nsd}", "encoder.components=8", "encoder.dims=8", "encoder.network.steps=0"),
    ]
    assert runner.main(["experiment=model_brain", *settings, f"out={tmp_path / 'out'}"]) == 0
    table = pd.read_csv(tmp_path / "out/model_brain.csv", index_col="method")
    assert len(table) == 6
    assert table.filter(like="ridge", axis=0).r_at_1.min() > 0.7
    assert table.nsd_mean_rank["dinov2-small: ridge"] == 5.86
    assert not table.nsd_comparable.any()
