from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from sklearn.metrics.pairwise import cosine_similarity

from experiments.baselines.linear import cleaned, semi_orthogonal
from experiments.baselines.transport import coupling
from experiments.brains import dimensions, features
from experiments.brains.pairs import oracle, unpaired_rows
from experiments.brains.study import StudySettings, linear, open_study
from experiments.brains.tables import beside_published, departures
from platojax import encoder
from platojax.cli.cohort import Cache, Source
from platojax.data.simulate import Simulation, simulate_embeddings
from platojax.errors import InputError

SIMULATION = Simulation(subjects=2, stimuli=30, common=10, held_out=10, voxels=7)
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def study():
    return open_study(StudySettings(Source(simulate=SIMULATION), cache=Cache(None)))


def test_cleaned_responses_lose_the_training_means_of_their_runs(study):
    subject = study.cohort["sub-01"]
    train = study.training(subject)
    means = pd.DataFrame(subject.responses[train]).groupby(subject.run[train]).mean().loc[subject.run].to_numpy()
    found = cleaned(subject, train, np.flatnonzero(train), encoder.Settings(clip=0))
    np.testing.assert_allclose(found, (subject.responses - means)[train], atol=1e-3)


def test_unpaired_rows_hold_no_test_stimulus_and_each_common_one_once(study):
    rows = unpaired_rows(study, study.averaged(simulate_embeddings(SIMULATION)))
    assert [len(each) for each in rows.values()] == [35, 35]


def test_transport_and_the_semi_orthogonal_map_recover_a_planted_isometry():
    rows, turn = RNG.normal(size=(40, 16)).astype(np.float32), ortho_group.rvs(16, random_state=0).astype(np.float32)
    order = RNG.permutation(40)
    assert np.mean(np.argmax(coupling(rows[order], rows @ turn, 0.05), axis=1) == order) > 0.9
    narrow = rows[:, :5] - rows[:, :5].mean(0)
    np.testing.assert_allclose(semi_orthogonal(narrow + 3, narrow @ turn[:5])(narrow + 3), narrow @ turn[:5], atol=1e-4)


def test_the_oracle_takes_each_pairs_best_seed():
    rows, candidates = RNG.normal(size=(20, 4)), ortho_group.rvs(4, 12, random_state=0).reshape(3, 2, 2, 4, 4)
    candidates[2, 0, 1] = candidates[1, 1, 0] = np.eye(4)
    np.testing.assert_array_equal(oracle(candidates, {"a": rows, "b": rows})[[0, 1], [1, 0]], [np.eye(4)] * 2)


def test_features_from_a_file_are_matched_by_id_and_a_missing_one_is_named(study, tmp_path):
    ids = RNG.permutation(80)
    np.savez(tmp_path / "model.npz", embedding=np.c_[ids, -ids] / 2, stimulus=ids.astype(str))
    found = features.load_features(study, features.Features(path=str(tmp_path)))["model"]
    np.testing.assert_array_equal(found[0], np.arange(80) / 2)
    np.savez(tmp_path / "model.npz", embedding=np.c_[ids, -ids][1:] / 2, stimulus=ids[1:])
    with pytest.raises(InputError, match=f"lacks stimulus {ids[0]} "):
        features.load_features(study, features.Features(path=str(tmp_path)))


def test_captions_are_grouped_by_stimulus(study, tmp_path):
    (tmp_path / "captions.csv").write_text("Stimulus;Caption\n7;a dog\n3;a cat\n7;a puppy\n")
    given = replace(features.Features(), captions=str(tmp_path / "captions.csv"))
    assert features.read_captions(study, given, np.array([3, 7])) == [["a cat"], ["a dog", "a puppy"]]


def test_published_values_join_by_method_and_by_nsd_subject():
    table = beside_published(pd.DataFrame({"method": ["full encoder", "other"], "subject": "subj03"}), "within")
    np.testing.assert_array_equal(table[["nsd_mean_rank", "nsd_subject_mean_rank"]], [[5.28, 11.25], [np.nan] * 2])
    assert table.nsd_subject_r_at_1[0] == 0.75


def test_published_values_are_comparable_only_under_the_papers_protocol(study):
    settings = StudySettings(Source(format="nsd", space="func1mm"), encoder=encoder.PAPER)
    whole = replace(study, settings=settings, cohort=dict.fromkeys(range(8)))
    whole = replace(whole, split=replace(study.split, gallery=np.arange(515)))
    assert departures(whole) == []
    assert departures(replace(whole, split=study.split)) == ["not 8 subjects with 515 candidates"]
    assert departures(replace(whole, settings=replace(settings, encoder=encoder.Settings()))) == ["not encoder=paper"]
    assert departures(study) == ["the data are not NSD"]


def test_the_grid_gets_from_principal_components_what_it_would_from_voxels():
    simulation = Simulation(subjects=1, stimuli=600, held_out=40, voxels=32, features=16)
    chosen = replace(linear(encoder.PAPER), components=16, dims=16)
    study = open_study(StudySettings(Source(simulate=simulation), encoder=chosen, cache=Cache(None)))
    direct, through = (each.encode()["sub-01"].embedding for each in (study, dimensions.reduced(study, 32)))
    # Cosines, since an eigenvector's sign is free.
    np.testing.assert_allclose(*(cosine_similarity(rows[:50]) for rows in (direct, through)), atol=0.02)
