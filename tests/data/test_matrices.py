import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from platojax.data.matrices import read_labels, read_matrix
from platojax.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(5, 3))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", VALUES)
    np.savez("one.npz", eeg=VALUES)
    np.savez("two.npz", eeg=VALUES, run=np.array(list("aabbc")))
    savemat("two.mat", {"eeg": VALUES, "run": np.arange(5)})
    pd.DataFrame(VALUES).to_csv("unnamed.CSV")
    pd.DataFrame(VALUES, columns=["Fz", "Cz", "Pz"]).assign(run=list("aabbc")).to_csv("t.tsv", sep="\t", index=False)
    return tmp_path


@pytest.mark.parametrize("source", ["a.npy", "one.npz", "two.npz:eeg", "two.mat:eeg", "unnamed.CSV", "t.tsv:fz..pz"])
def test_every_format_gives_the_matrix(folder, source):
    np.testing.assert_array_equal(read_matrix(source).values, VALUES)


def test_matlab_73_keeps_its_axes(folder):
    h5py = pytest.importorskip("h5py")
    with h5py.File("new.mat", "w", userblock_size=512) as file:
        file.create_dataset("eeg", data=VALUES.T).attrs["MATLAB_class"] = np.bytes_("double")
    with (folder / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(read_matrix("new.mat").values, VALUES)


def test_names_and_labels(folder):
    assert read_matrix("t.tsv:Pz,Fz").columns == ["Pz", "Fz"]
    assert read_labels("t.tsv:run").tolist() == read_labels("two.npz:run").tolist() == list("aabbc")
    assert read_matrix("two.mat:run").values.shape == (5, 1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("two.npz", "It has eeg, run"),
        ("t.tsv", "line 2: 'a' in column 'run'"),
        ("t.xlsx", "Cannot tell the format"),
        ("absent.npy", "Cannot read absent.npy"),
        ("absent.mat", "Cannot read absent.mat"),
        ("objects.npy", "pickles are never loaded"),
        ("cut.npz", "Cannot read cut.npz"),
        ("cube.npy", r"shape \(2, 3, 4\)"),
        ("gap.npy", "row 2: column '1'"),
    ],
)
def test_bad_sources_name_the_cause(folder, source, cause):
    np.save("objects.npy", {"a": 1})
    np.save("cube.npy", np.zeros((2, 3, 4)))
    np.save("gap.npy", [[1, 2], [np.nan, 3]])
    (folder / "cut.npz").write_bytes((folder / "one.npz").read_bytes()[:90])
    with pytest.raises(InputError, match=cause):
        read_matrix(source)
