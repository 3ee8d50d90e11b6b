import resource
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from platojax import errors
from platojax.data import Settings, Subject, lazy, load_cohort
from platojax.errors import InputError

RESPONSES = np.random.default_rng(0).integers(-999, 999, (24, 5003)).astype(np.int16)
STIMULUS = np.arange(24) % 8


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr(lazy, "BAND_BYTES", 20_000)


def load(folder, save=np.savez, settings=Settings(), **arrays):
    save(folder / "a.npz", **{"responses": RESPONSES, "stimulus": STIMULUS} | arrays)
    return load_cohort(folder, settings)["a"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("order", "dtype"), [("C", "<i2"), ("F", "<i2"), ("C", ">f4"), ("F", ">f8")])
def test_blocks_equal_the_stored_matrix_from_any_thread(tmp_path, save, order, dtype):
    responses = load(tmp_path, save, responses=RESPONSES.astype(dtype, order=order)).responses
    ranges = [slice(0, 1), slice(7, 700), slice(100, 4900), slice(4990, 6000), slice(9, 9), slice(None)]
    with ThreadPoolExecutor(3) as pool:
        for columns, block in zip(ranges, pool.map(lambda each: responses[:, each], ranges), strict=True):
            np.testing.assert_array_equal(block, RESPONSES[:, columns])
            assert block.dtype == np.dtype(dtype).newbyteorder("=") == responses.dtype
    np.testing.assert_array_equal(responses[[3, 1]], RESPONSES[[3, 1]])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_pass_holds_only_a_block(tmp_path, save):
    wide = np.tile(RESPONSES, 20)
    responses = load(tmp_path, save, responses=wide).responses
    tracemalloc.start()
    total = sum(int(responses[:, start : start + 2000].sum()) for start in range(0, wide.shape[1], 2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == wide.sum()
    assert peak < wide.nbytes / 3


def test_compressed_files_are_unpacked_once_and_leave_nothing(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    subject = load(tmp_path, np.savez_compressed, Settings(scratch=str(scratch)))
    subject.responses[:, :5]
    with monkeypatch.context() as patch:
        patch.delattr("zipfile.ZipFile")
        np.testing.assert_array_equal(subject.responses, RESPONSES)
    assert not list(scratch.iterdir())
    subject.release()
    np.testing.assert_array_equal(subject.responses, RESPONSES)


def test_a_disk_that_fills_is_named_and_reading_recovers(tmp_path):
    responses = load(tmp_path, np.savez_compressed).responses
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        with pytest.raises(InputError, match=r"a\.npz takes .* scratch disk .* data\.scratch"):
            responses[:, :5]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    np.testing.assert_array_equal(responses, RESPONSES)


def test_too_little_scratch_is_refused_on_loading(tmp_path, monkeypatch):
    usage = lazy.shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(lazy.shutil, "disk_usage", lambda _: usage)
    assert load(tmp_path).scratch_bytes == 0
    with pytest.raises(InputError, match="only 0 MiB are free"):
        load(tmp_path, np.savez_compressed)


def test_truncated_and_rewritten_files(tmp_path):
    subject, path = load(tmp_path), tmp_path / "a.npz"
    load(tmp_path, responses=RESPONSES.astype(np.int32))
    with pytest.raises(InputError, match="changed after it was opened"):
        subject.responses[:, :3]
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"a\.npz: it is truncated"):
        load_cohort(tmp_path)


@pytest.mark.parametrize("hashed", [0, 2**28])
def test_fingerprint_follows_the_data(tmp_path, monkeypatch, hashed):
    monkeypatch.setattr("platojax.data.files._HASHED_BYTES", hashed)
    first = load(tmp_path).fingerprint()
    assert load_cohort(tmp_path)["a"].fingerprint() == first
    changed = RESPONSES.copy()
    changed[11, 2000] += 1
    assert load(tmp_path, responses=changed).fingerprint() != first
    variants = [{}, {"responses": changed}, {"run": STIMULUS}, {"session": STIMULUS}]
    assert len({Subject(**{"responses": RESPONSES, "stimulus": STIMULUS} | v).fingerprint() for v in variants}) == 4


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"stimulus": STIMULUS[:20]}, "20 values for 24 rows"),
        ({"responses": RESPONSES.T}, "looks transposed"),
        ({"responses": RESPONSES[0]}, r"shape \(5003,\)"),
        ({"responses": RESPONSES * 1j}, "complex"),
        ({"stimulus": np.r_[STIMULUS[:23], np.nan]}, "'nan' at row 23"),
        ({"stimulus": STIMULUS.astype(object)}, "pickles are never loaded"),
        ({"held_out": STIMULUS}, "true or false"),
        ({"embedding": RESPONSES}, "one of `responses` and `embedding`"),
    ],
)
def test_bad_subjects_name_the_file_and_cause(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=rf"a\.npz.*{cause}"):
        load(tmp_path, **arrays)


def test_embeddings_may_lack_a_column_but_not_a_value():
    embedding = np.c_[RESPONSES[:, :3], np.full(24, np.nan)]
    assert not Subject(embedding=embedding, stimulus=STIMULUS).embedding[:, 3].any()
    embedding[5, 2] = np.inf
    with pytest.raises(InputError, match="mine: `embedding` is inf at row 5, column 2"):
        Subject(embedding=embedding, stimulus=STIMULUS, source="mine")


def test_ids_mean_the_same_however_they_are_stored(tmp_path):
    stored = {"sub-1": STIMULUS, "sub-2": STIMULUS[:, None] * 1.0, "sub-10": STIMULUS.astype("S")}
    for name, stimulus in stored.items():
        np.savez(tmp_path / name, Embedding=RESPONSES[:, :3], stimulus=stimulus, held_out=1 * (STIMULUS > 5))
    (tmp_path / "._sub-1.npz").touch()
    cohort = load_cohort(tmp_path)
    assert list(cohort) == list(stored)
    for subject in cohort.values():
        assert subject.stimulus.tolist() == STIMULUS.astype(str).tolist()
        assert subject.held_out.tolist() == (STIMULUS > 5).tolist()
    assert list(load_cohort(tmp_path, Settings(subjects=("1", "*-2")))) == ["sub-1", "sub-2"]
    with pytest.raises(InputError, match="no subject '3'"):
        load_cohort(tmp_path, Settings(subjects=("3",)))


@pytest.mark.parametrize("what", ["subjects", "trials", "voxels", "bytes read whole"])
def test_limits(tmp_path, monkeypatch, what):
    monkeypatch.setitem(errors.MOST, what, 0)
    with pytest.raises(InputError, match=f"{what} are over the limit"):
        load(tmp_path)


def test_wrong_paths_get_a_suggestion(tmp_path):
    (tmp_path / "study").mkdir()
    with pytest.raises(InputError, match=r"Did you mean .*study"):
        load_cohort(tmp_path / "studdy")
    with pytest.raises(InputError, match="data=study reads one folder a subject"):
        load_cohort(tmp_path)
    (tmp_path / "sub-01").mkdir()
    with pytest.raises(InputError, match="It looks like data=study"):
        load_cohort(tmp_path)
    with pytest.raises(InputError, match=r"data\.sessions is for data=study or nsd"):
        load_cohort(tmp_path, Settings(sessions=("1",)))


def test_a_subject_whose_ids_are_spelt_differently_is_noted(tmp_path):
    for name, ids in {"a": ["images/cat", "images/dog"], "b": ["cat", "dog"], "c": ["cat", "owl"]}.items():
        np.savez(tmp_path / f"{name}.npz", responses=np.eye(2), stimulus=ids)
    odd, *others = (subject.notes for subject in load_cohort(tmp_path).values())
    assert "'images/cat' here, and like 'cat' there" in odd[0]
    assert others == [(), ()]
    assert not load_cohort(tmp_path, Settings(subjects=("a", "b")))["a"].notes


def test_importing_loads_no_format_library():
    code = "import sys, platojax.data; print(*{'nibabel', 'h5py', 'pandas', 'pymatreader'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
