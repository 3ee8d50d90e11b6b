import numpy as np
import pandas as pd
import pytest

from platojax.data import Settings, load_cohort
from platojax.errors import InputError

ROWS = np.random.default_rng(0).normal(size=(7, 4))
IDS = ["1.1", "1.10", "c", "d", "e", "f", "g"]
TABLE = pd.DataFrame(ROWS).assign(Stimulus=IDS, held_out=[True] + [False] * 6)


def load(folder, **settings):
    return load_cohort(folder, Settings(format="embeddings", **settings))


def test_every_way_of_saving_gives_the_same_subject(tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    TABLE.iloc[:, 4:].to_csv(tmp_path / "a.csv")
    TABLE.to_csv(tmp_path / "b.CSV", sep=";", decimal=",")
    TABLE.iloc[:, [0, 4, 1, 2, 5, 3]].to_csv(tmp_path / "c.tsv", sep="\t", index=False)
    cohort = load(tmp_path)
    assert list(cohort) == ["a", "b", "c"]
    for subject in cohort.values():
        np.testing.assert_array_equal(subject.embedding, ROWS)
        assert (subject.stimulus.tolist(), subject.held_out.tolist()) == (IDS, TABLE.held_out.tolist())


def test_rows_without_ids_are_never_paired_by_position(tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    np.savetxt(tmp_path / "b.csv", ROWS, delimiter=",")
    pd.DataFrame(ROWS).to_csv(tmp_path / "c.csv")
    cohort = load(tmp_path)
    assert len({each for subject in cohort.values() for each in subject.stimulus}) == 21
    for subject in cohort.values():
        np.testing.assert_array_equal(subject.embedding, ROWS)


def test_a_column_of_ids_is_not_taken_for_a_dimension(tmp_path):
    pd.DataFrame(ROWS).assign(image=range(10, 17)).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="column 'image' holds whole numbers"):
        load(tmp_path)
    assert load(tmp_path, stimulus="Image")["a"].stimulus.tolist() == list(range(10, 17))


def test_a_gap_names_its_line(tmp_path):
    TABLE.replace(ROWS[2, 1], np.nan).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"a\.csv, line 4: column '1' is missing"):
        load(tmp_path)
