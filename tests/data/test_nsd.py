"""On synthetic files in NSD's layout: subject 2 with sessions 1 and 3, and subject 5 with session 2."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from platojax.data import Settings, lazy, load_cohort, nsd, write_map
from platojax.errors import InputError

h5py = pytest.importorskip("h5py")

RNG = np.random.default_rng(0)
SESSIONS = {2: (1, 3), 5: (2,)}
BETAS = RNG.integers(-900, 900, (4, 3, 5, 6, 750)).astype(np.int16)  # by session
STREAMS, GENERAL = RNG.integers(-1, 4, (3, 5, 6)), RNG.integers(-1, 2, (3, 5, 6))
SIDES = {"lh": slice(0, 40), "rh": slice(40, 90)}
ORDER = RNG.permutation(np.repeat(np.arange(10000), 3))
POOL = RNG.permutation(73000) + 1
IMAGES = np.array([np.r_[POOL[:1000], POOL[1000 + 9000 * subject :][:9000]] for subject in range(8)])
RUN = np.concatenate([[run + 1] * (63 - run % 2) for run in range(12)])


def place(root, path):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    return root / path


def write_session(root, name, session):
    def betas(space, prefix, ending):
        return place(
            root, f"nsddata_betas/ppdata/{name}/{space}/{Settings.betas}/{prefix}betas_session{session:02}{ending}"
        )

    nib.Nifti1Image(BETAS[session], np.eye(4)).to_filename(betas("func1mm", "", ".nii.gz"))
    with h5py.File(betas("func1pt8mm", "", ".hdf5"), "w") as file:
        file.create_dataset("betas", data=BETAS[session].T, chunks=(750, 1, 1, 1))
    for side, vertices in SIDES.items():
        values = BETAS[session].reshape(-1, 750)[vertices]
        with h5py.File(betas("nativesurface", f"{side}.", ".hdf5"), "w") as file:
            file["betas"] = values.T
        percent = np.where(values == 0, np.nan, values / 300).astype(np.float32)
        nib.MGHImage(percent[:, None, None], np.eye(4)).to_filename(betas("fsaverage", f"{side}.", ".mgh"))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("nsd")
    design = {"masterordering": (ORDER + 1).astype(np.uint16), "subjectim": IMAGES * 1.0, "sharedix": POOL[:1000]}
    savemat(place(root, "nsddata/experiments/nsd/nsd_expdesign.mat"), design)
    for number, sessions in SESSIONS.items():
        name = f"subj{number:02}"
        for session in sessions:
            write_session(root, name, session)
        for region, labels in ("streams", STREAMS), ("nsdgeneral", GENERAL):
            for space in "func1mm", "func1pt8mm":
                path = place(root, f"nsddata/ppdata/{name}/{space}/roi/{region}.nii.gz")
                nib.Nifti1Image(labels.astype(np.int16), np.eye(4)).to_filename(path)
            for side, vertices in SIDES.items():
                image = nib.MGHImage(labels.reshape(-1, 1, 1)[vertices].clip(0).astype(np.float32), np.eye(4))
                for owner in name, "fsaverage":
                    image.to_filename(place(root, f"nsddata/freesurfer/{owner}/label/{side}.{region}.mgz"))
    table = {
        "SESSION": np.repeat([1, 2, 3], 750),
        "RUN": np.tile(RUN, 3),
        "73KID": IMAGES[1, ORDER[:2250]],
        "RT": np.nan,
    }
    pd.DataFrame(table).to_csv(place(root, "nsddata/ppdata/subj02/behav/responses.tsv"), sep="\t", na_rep="NaN")
    return root


def load(root, **settings):
    return load_cohort(root, Settings(format="nsd", **settings))


@pytest.mark.parametrize("space", [None, "func1pt8mm", "nativesurface", "fsaverage"])
def test_every_space_gives_percent_signal_and_the_papers_split(root, space, monkeypatch, tmp_path):
    monkeypatch.setattr(lazy, "BAND_BYTES", 20_000)
    cohort = load(root, space=space)
    assert list(cohort) == ["subj02", "subj05"]
    for subject, (number, sessions) in zip(cohort.values(), SESSIONS.items(), strict=True):
        expected = np.vstack([BETAS[session][GENERAL > 0].T for session in sessions]) / 300
        np.testing.assert_allclose(subject.responses, expected, rtol=1e-6)
        shown = np.concatenate([ORDER[750 * (session - 1) :][:750] for session in sessions])
        np.testing.assert_array_equal(subject.stimulus, IMAGES[number - 1, shown])
        np.testing.assert_array_equal(subject.held_out, shown < 1000)
        np.testing.assert_array_equal(subject.run, np.tile(RUN, len(sessions)))
        np.testing.assert_array_equal(subject.session, np.repeat(sessions, 750))
    written = [nib.load(path) for path in write_map(subject, expected[0], tmp_path / "map")]
    values = np.concatenate([each.agg_data() if len(written) > 1 else each.get_fdata().ravel() for each in written])
    np.testing.assert_allclose(values, (BETAS[2, ..., 0] * (GENERAL > 0)).ravel() / 300, rtol=1e-6)


@pytest.mark.parametrize("space", ["func1pt8mm", "fsaverage"])
def test_unions_of_labels_subjects_and_sessions(root, space):
    (subject,) = load(
        root, space=space, subjects=("2",), sessions=("3",), regions=("streams:1+3", "nsdgeneral")
    ).values()
    inside = (STREAMS == 1) | (STREAMS == 3) | (GENERAL > 0)
    np.testing.assert_allclose(subject.responses, BETAS[3][inside].T / 300, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"regions": ("stream",)}, "no mask .*such as streams"),
        ({"regions": ("streams:9",)}, "no label 9. Use some of -1, 0, 1, 2, 3"),
        ({"sessions": ("1",)}, "subj05.* no session 1. It has 2"),
        ({"betas": "betas_fithrf"}, "It has data.space=fsaverage data.betas=betas_fithrf_GLMdenoise_RR"),
    ],
)
def test_what_is_not_there_is_named(root, settings, cause):
    with pytest.raises(InputError, match=cause):
        load(root, **settings)


def test_broken_downloads(root, tmp_path):
    root = shutil.copytree(root, tmp_path / "copy")
    betas = root / "nsddata_betas/ppdata/subj05"
    next(betas.glob("fsaverage/*/rh.*")).unlink()
    with pytest.raises(InputError, match="lacks its other hemisphere"):
        load(root, space="fsaverage")
    nib.Nifti1Image(BETAS[2, ..., :700], np.eye(4)).to_filename(next(betas.glob("func1mm/*/*")))
    with pytest.raises(InputError, match="700 trials, but the design has 750"):
        load(root)
    shutil.copytree(root / "nsddata/ppdata/subj02/behav", root / "nsddata/ppdata/subj05/behav")
    with pytest.raises(InputError, match="disagree on session 2"):
        load(root, space="func1pt8mm")
    (root / "nsddata/experiments/nsd/nsd_expdesign.mat").unlink()
    with pytest.raises(InputError, match=r"nsd_expdesign\.mat: No such file"):
        load(root)


def test_images_and_captions_go_by_73kid(root):
    brick = RNG.integers(0, 255, (6, 4, 5, 3), dtype=np.uint8)
    with h5py.File(place(root, "nsddata_stimuli/stimuli/nsd/nsd_stimuli.hdf5"), "w") as file:
        file["imgBrick"] = brick
    info = pd.DataFrame({"cocoId": [139, 285, 9], "cocoSplit": ["val2017", "val2017", "train2017"], "nsdId": range(3)})
    info.assign(cropBox="(0, 0, 0.16, 0.16)").to_csv(root / "nsddata/experiments/nsd/nsd_stim_info_merged.csv")
    for split, ids in ("val2017", (139, 285, 139)), ("train2017", (9,)):
        annotations = [{"image_id": each, "caption": f"{each}, take {n} "} for n, each in enumerate(ids)]
        place(root, f"coco/captions_{split}.json").write_text(json.dumps({"annotations": annotations}))
    np.testing.assert_array_equal(list(nsd.read_images(root, np.array([6, 1]))), brick[[5, 0]])
    assert nsd.read_coco_ids(root, np.array([3, 1])).coco_id.tolist() == [9, 139]
    assert nsd.read_captions(root, root / "coco", np.array([3, 1])) == [["9, take 0"], ["139, take 0", "139, take 2"]]
    with pytest.raises(InputError, match="no image 0"):
        list(nsd.read_images(root, np.array([0])))
