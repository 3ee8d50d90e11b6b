import gzip
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2, gifti
from scipy.io import savemat

from platojax.data import Settings, lazy, load_cohort, write_map
from platojax.errors import InputError

h5py = pytest.importorskip("h5py")

RNG = np.random.default_rng(0)
GRID = (5, 6, 7)
AFFINE = np.array([[-2, 0.1, 0, 30], [0, 2.5, 0, -12], [0, 0, 3, 7], [0, 0, 0, 1]])
BETAS = RNG.normal(size=(*GRID, 22)).astype(np.float32)
ATLAS = RNG.integers(-1, 4, GRID).astype(np.int16)
MATRIX = BETAS[ATLAS > 0].T.copy()
TRIALS = pd.DataFrame({"stimulus": RNG.integers(100, 110, 22), "run": np.repeat([1, 2, 10], [8, 9, 5])})
RUNS = {run: rows.index.to_numpy() for run, rows in TRIALS.groupby("run")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lazy, "BAND_BYTES", 600)
    (tmp_path / "sub-01").mkdir()
    monkeypatch.chdir(tmp_path / "sub-01")
    TRIALS.to_csv("trials.csv", index=False)
    return tmp_path / "sub-01"


def load(**settings):
    return load_cohort("..", Settings(format="study", **settings))["sub-01"]


def nifti(path, values, affine=AFFINE, dtype=None):
    nib.Nifti1Image(values, affine, dtype=dtype).to_filename(path)


def surface(path, rows, structure=None):
    meta = gifti.GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
    gifti.GiftiImage(meta=meta, darrays=[gifti.GiftiDataArray(row) for row in rows]).to_filename(path)


def hdf5(path, name, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=values, **options)
        file["R2"] = np.ones(GRID) if name == "betasmd" else np.ones(3)


def matlab73(path, name, values, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset(name, data=values.T, **options)
    with open(path, "r+b") as file:  # noqa: PTH123
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


GLMSINGLE = "TYPED_FITHRF_GLMDENOISE_RR"
VOLUMES = {
    "nifti": lambda: nifti("betas.nii", BETAS),
    "gzip": lambda: nifti("BETAS.NII.GZ", BETAS),
    "a file a run": lambda: [nifti(f"run-{run}.nii.gz", BETAS[..., rows]) for run, rows in RUNS.items()],
    "a file a trial": lambda: [nifti(f"beta_{trial}.nii", BETAS[..., trial]) for trial in range(22)],
    "npy": lambda: np.save("betas.npy", BETAS),
    "fortran npy": lambda: np.save("betas.npy", np.asfortranarray(BETAS)),
    "trials first": lambda: np.savez_compressed("all.npz", np.moveaxis(BETAS, -1, 0)),
    "glmsingle hdf5": lambda: (
        hdf5(f"{GLMSINGLE}.hdf5", "betasmd", BETAS),
        hdf5("TYPEB_FITHRF.hdf5", "betasmd", -BETAS),
    ),
    "glmsingle mat": lambda: matlab73(f"{GLMSINGLE}.mat", "modelmd", BETAS, chunks=(4, 2, 6, 5), compression="gzip"),
}
MATRICES = {
    "npy": lambda: np.save("x.npy", MATRIX),
    "transposed": lambda: np.save("x.npy", MATRIX.T.copy()),
    "npz": lambda: np.savez_compressed("x.npz", x=MATRIX.T, onset=np.arange(22)),
    "hdf5": lambda: hdf5("x.h5", "brain/x", MATRIX, chunks=(22, 3)),
    "mat": lambda: savemat("x.mat", {"x": MATRIX, "tr": 2.0}),
    "mat 7.3": lambda: matlab73("x.mat", "x", MATRIX),
    "glmsingle units": lambda: matlab73(f"{GLMSINGLE}.mat", "modelmd", MATRIX.T[:, None, None]),
    "a file a run": lambda: [np.save(f"run{run}.npy", MATRIX[rows]) for run, rows in RUNS.items()],
}


def assert_is_the_study(subject, rows=slice(None)):
    np.testing.assert_array_equal(subject.responses, MATRIX[rows])
    np.testing.assert_array_equal(subject.responses[:, 11:50], MATRIX[rows, 11:50])
    np.testing.assert_array_equal(subject.stimulus, TRIALS.stimulus[rows])
    np.testing.assert_array_equal(pd.factorize(subject.run)[0], pd.factorize(TRIALS.run[rows])[0])


@pytest.mark.parametrize("write", VOLUMES.values(), ids=VOLUMES)
def test_volumes(write):
    write()
    nifti("../mask.nii.gz", ATLAS)
    assert_is_the_study(load())
    np.testing.assert_array_equal(load(labels=(1, 3)).responses, BETAS[np.isin(ATLAS, (1, 3))].T)
    assert load(labels=(1, 3)).fingerprint() != load().fingerprint()


@pytest.mark.parametrize("write", MATRICES.values(), ids=MATRICES)
def test_matrices(write):
    write()
    nifti("mask.nii.gz", ATLAS)
    assert_is_the_study(subject := load())
    assert subject.layout is None
    np.save("some.npy", some := np.arange(MATRIX.shape[1]) % 3 == 1)
    np.testing.assert_array_equal(load(mask="some.npy").responses, MATRIX[:, some])


def test_each_run_keeps_its_own_scaling():
    for run, rows in RUNS.items():
        nifti(f"run-{run}.nii.gz", run * BETAS[..., rows].astype(float) + 1e4, dtype=np.int16)
    nifti("mask.nii", ATLAS.astype(float).clip(0) * 1.0, dtype=np.uint8)
    np.testing.assert_allclose(np.asarray(load().responses) - 1e4, MATRIX * TRIALS[["run"]].to_numpy(), atol=1e-3)


def test_volume_maps_lie_where_nilearn_finds_them(tmp_path):
    from nilearn import image, masking

    nifti("betas.nii.gz", BETAS)
    nifti("mask.nii.gz", (ATLAS > 0).astype(np.uint8))
    subject = load()
    np.testing.assert_array_equal(subject.responses, masking.apply_mask("betas.nii.gz", "mask.nii.gz"))
    for values in MATRIX[0], MATRIX[:3]:
        (path,) = write_map(subject, values, tmp_path / "maps" / "sub-1.5")
        assert path.name == "sub-1.5.nii.gz"
        np.testing.assert_array_equal(masking.apply_mask(path, "mask.nii.gz"), values)
        np.testing.assert_allclose(image.load_img(path).affine, AFFINE, atol=1e-6)
        assert not image.get_data(path)[ATLAS <= 0].any()
    with pytest.raises(InputError, match="does not fit"):
        write_map(subject, MATRIX.T, tmp_path / "map")


def test_gifti_hemispheres_are_joined_and_written_back(tmp_path):
    from nilearn.surface import load_surf_data

    meshes = {"L": BETAS.reshape(-1, 22)[:90].T, "R": BETAS.reshape(-1, 22)[90:].T}
    inside = {"L": ATLAS.ravel()[:90], "R": ATLAS.ravel()[90:]}
    for side, structure in ("L", "CortexLeft"), ("R", "CortexRight"):
        surface(f"mask{len(structure)}.{side}.label.gii", [inside[side].astype(np.int32)], structure)
        for run, rows in RUNS.items():
            surface(f"run-{run}_hemi-{side}.func.gii", meshes[side][rows])
    assert_is_the_study(subject := load())
    for side, path in zip("LR", write_map(subject, MATRIX[:2], tmp_path / "map"), strict=True):
        assert path.name == f"map_hemi-{side}.func.gii"
        np.testing.assert_array_equal(load_surf_data(path).T, meshes[side][:2] * (inside[side] > 0))
    np.testing.assert_array_equal(load(responses="*hemi-R*").responses, meshes["R"][:, inside["R"] > 0])
    with pytest.raises(InputError, match="No mask is for the hemisphere"):
        load(mask="*.L.*", responses="run*")
    (tmp_path / "sub-01" / "run-2_hemi-L.func.gii").unlink()
    with pytest.raises(InputError, match="do not hold the same trials"):
        load()


def test_cifti_with_an_atlas_of_the_cortex(tmp_path):
    from nilearn import masking
    from nilearn.surface import load_surf_data

    vertices = np.arange(3, 33)
    cortex = cifti2.BrainModelAxis.from_surface(vertices, 40, "CortexRight")
    thalamus = cifti2.BrainModelAxis.from_mask(ATLAS == 1, "ThalamusLeft", AFFINE)
    values = RNG.normal(size=(22, len(thalamus) + 30)).astype(np.float32)
    nib.Cifti2Image(values, (cifti2.SeriesAxis(0, 1, 22), thalamus + cortex)).to_filename("betas.dtseries.nii")
    np.testing.assert_array_equal((subject := load()).responses, values)
    mesh, volume = write_map(subject, values[0], tmp_path / "map")
    np.testing.assert_array_equal(load_surf_data(mesh)[vertices], values[0, -30:])
    where = nib.Nifti1Image((ATLAS == 1).astype(np.uint8), AFFINE)
    np.testing.assert_array_equal(masking.apply_mask(volume, where), values[0, :-30])
    nib.Cifti2Image(vertices[None] % 3.0, (cifti2.ScalarAxis(["a"]), cortex)).to_filename("../atlas.dscalar.nii")
    masked = load(mask="../atlas.dscalar.nii", labels=(2,))
    np.testing.assert_array_equal(masked.responses, values[:, -30:][:, vertices % 3 == 2])


def test_bids_events_give_runs_and_sessions(folder):
    (folder / "trials.csv").unlink()
    for (run, rows), (session, number) in zip(RUNS.items(), [("01", 1), ("01", 2), ("02", 1)], strict=True):
        (func := folder / f"ses-{session}" / "func").mkdir(parents=True, exist_ok=True)
        np.save(func / f"run-{number}_betas.npy", MATRIX[rows])
        events = pd.DataFrame({"onset": 1.5, "stim_file": [None, *TRIALS.stimulus[rows]]})
        events.to_csv(func / f"run-{number}_events.tsv", sep="\t", index=False, na_rep="n/a")
        (func / f"run-{number}_confounds.tsv").write_text(f"a\n{run}")
    assert_is_the_study(subject := load())
    assert subject.session.tolist() == [1] * 17 + [2] * 5
    assert_is_the_study(load(sessions=("02",)), RUNS[10])
    with pytest.raises(InputError, match=r"no session 3\. It has 1, 2"):
        load(sessions=("3",))
    with pytest.raises(InputError, match=r"No chosen subject .* has session 9"):
        load(sessions=("2", "9"))
    (func / "run-1_events.tsv").rename(func / "run-2_events.tsv")
    with pytest.raises(InputError, match=r"run-1_betas\.npy would be labelled by run-2_events"):
        load()


def test_trials_that_showed_nothing_are_left_out():
    np.save("x.npy", MATRIX)
    TRIALS.assign(stimulus=TRIALS.stimulus.mask(blank := TRIALS.index % 5 == 0)).to_csv("trials.csv")
    assert_is_the_study(subject := load(), ~blank)
    assert "5 trials with no stimulus" in subject.notes[0]


def test_run_numbers_that_restart_stay_apart():
    for session in 0, 1:
        np.save(f"day{session}.npy", MATRIX[11 * session : 11 * session + 11])
    TRIALS.assign(run=([1] * 5 + [2] * 6) * 2).to_csv("trials.csv")
    assert len(set(zip((subject := load()).session, subject.run, strict=True))) == 4


def test_a_spreadsheets_table_equals_a_clean_one(folder):
    np.save("x.npy", MATRIX)
    rows = [f"{s};{r};1,250;{'TRUE' if s < 103 else 'False'}" for s, r in TRIALS.to_numpy()]
    lines = ["My study;;;", ";;;", "Stimulus;RUN ;RT;Held out", *rows[:4], ";;;", *rows[4:], ""]
    (folder / "trials.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert_is_the_study(subject := load())
    assert subject.held_out.tolist() == (TRIALS.stimulus < 103).tolist()


@pytest.mark.parametrize(
    ("written", "read"),
    [("1.1 1.10", ["1.1", "1.10"]), ("007 7.0", [7, 7]), ("1e+05 2.000000e+00", [100000, 2]), ("=a 01", ["=a", "1"])],
)
def test_ids_are_neither_merged_nor_split(written, read):
    np.save("x.npy", MATRIX)
    TRIALS.assign(stimulus=written.split() * 11).to_csv("trials.csv")
    assert load().stimulus.tolist() == read * 11


NOTED = {
    "rows of a run are not together": lambda: TRIALS.sort_values("stimulus").to_csv("trials.csv"),
    "mask holds fractions": lambda: nifti("mask.nii", (ATLAS > 0) * 0.9 + 0.001),
    "There is no mask": lambda: Path("mask.nii").unlink(),
    "CortexLeft only": lambda: ([path.unlink() for path in Path().glob("*.nii")], surface("lh.x.func.gii", MATRIX)),
}


@pytest.mark.parametrize("note", NOTED)
def test_likely_slips_are_noted(note):
    VOLUMES["nifti"]()
    nifti("mask.nii", ATLAS)
    assert load().notes == ("Responses: betas.nii; trials: trials.csv; mask: mask.nii.",)
    NOTED[note]()
    assert note in " ".join(load().notes)


def cut(path):
    with open(path, "r+b") as file:  # noqa: PTH123
        file.truncate(file.seek(0, 2) * 2 // 3)


BAD = {
    r"shape \(5, 6, 7\) and affine.* shape \(6, 5, 7\)": lambda: nifti("mask.nii", ATLAS.swapaxes(0, 1)),
    r"affine \[\[-2.0, 0.1.*affine \[\[1.0": lambda: nifti("mask.nii", ATLAS, np.eye(4)),
    "no value above 0": lambda: nifti("mask.nii", 0 * ATLAS),
    "several masks": lambda: [nifti(f"mask{n}.nii", ATLAS) for n in (1, 2)],
    "20 rows in trials.csv, but 22 trials": lambda: TRIALS[:20].to_csv("trials.csv"),
    "data.stimulus=COLUMN: it has 'image', 'run'": lambda: TRIALS.set_axis(["image", "run"], axis=1).to_csv(
        "trials.csv", index=False
    ),
    "line 10: run is missing": lambda: TRIALS.replace({"run": {2: None}}).to_csv("trials.csv"),
    "has lost digits": lambda: TRIALS.assign(stimulus="1.23457E+15").to_csv("trials.csv"),
    "in the order of the files": lambda: TRIALS.sort_values("run", key=lambda run: run.astype(str)).to_csv(
        "trials.csv"
    ),
    r"run-2\.nii\.gz: it is truncated": lambda: cut("run-2.nii.gz"),
    "mixes formats": lambda: np.save("other.npy", MATRIX),
    r"run-2 copy\.nii\.gz and run-2\.nii\.gz are copies": lambda: Path("run-2.nii.gz").copy("run-2 copy.nii.gz"),
    r"trials\.xlsx is a spreadsheet.* as CSV": lambda: Path("trials.csv").rename("trials.xlsx"),
    r"run-2\.nii\.gz has no trial table": lambda: (
        Path("trials.csv").unlink(),
        [TRIALS.loc[RUNS[run]].to_csv(f"run-{run}_events.csv") for run in (1, 10)],
    ),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_studies_are_refused_on_loading(cause):
    VOLUMES["a file a run"]()
    BAD[cause]()
    with pytest.raises(InputError, match=cause):
        load()


@pytest.mark.parametrize(
    "write",
    [
        VOLUMES["nifti"],
        VOLUMES["gzip"],
        *(MATRICES[name] for name in ("npy", "npz", "hdf5", "mat", "mat 7.3")),
        lambda: surface("x.func.gii", MATRIX),
    ],
)
@pytest.mark.parametrize("empty", [False, True])
def test_truncated_files_are_refused_on_loading(folder, write, empty):
    write()
    (path,) = set(folder.iterdir()) - {folder / "trials.csv"}
    path.write_bytes(b"") if empty else cut(path)
    with pytest.raises(InputError, match=f"{path.name}: it is truncated"):
        load()


def test_gzip_in_parts_is_read_and_a_flipped_bit_is_not(folder):
    plain = nib.Nifti1Image(BETAS, AFFINE).to_bytes()
    nifti("mask.nii", ATLAS)
    (folder / "betas.nii.gz").write_bytes(gzip.compress(plain[:999]) + gzip.compress(plain[999:]))
    assert_is_the_study(load())
    flipped = bytearray(gzip.compress(plain, compresslevel=0))
    flipped[5000] ^= 1
    (folder / "betas.nii.gz").write_bytes(flipped)
    with pytest.raises(InputError, match="damaged"):
        np.asarray(load().responses)


def test_a_square_matrix_is_not_guessed():
    np.save("x.npy", MATRIX[:, :22])
    with pytest.raises(InputError, match="fit either axis"):
        load()
    np.testing.assert_array_equal(load(trial_axis="last").responses, MATRIX[:, :22].T)


def test_glmsingles_pickle_is_refused_with_the_conversion():
    np.save(f"{GLMSINGLE}.npy", {"betasmd": BETAS})
    with pytest.raises(InputError, match=r"pickles are never loaded.*\['betasmd'\]"):
        load()
    np.save("betas.npy", BETAS)
    assert load().shape == (22, ATLAS.size)


@pytest.mark.parametrize("name", ["hdf5", "mat 7.3"])
def test_hdf5_without_the_extra_gives_the_command(monkeypatch, name):
    MATRICES[name]()
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"pip install .*\[hdf5\]"):
        load()
