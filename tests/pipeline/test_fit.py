from dataclasses import replace

import jax
import numpy as np
import pytest

import platojax as pj
from platojax import metrics
from platojax.pipeline.training import choose_training

KEY = jax.random.key(0)


def fitted(model):
    return jax.tree.leaves((model.encoders, model.space))


def changed(cohort, name, **fields):
    return cohort | {name: replace(cohort[name], **fields)}


@pytest.fixture(scope="module")
def same_stimuli(tiny_simulation):
    return pj.simulate_embeddings(replace(tiny_simulation, stimuli=0, common=500))


@pytest.fixture(scope="module")
def paired_model(same_stimuli):
    return pj.fit(KEY, same_stimuli, align=pj.alignment.Settings(method="paired"))


def test_trials_reach_one_space_with_no_pairs(tiny_model):
    scores = tiny_model.scores
    assert (tiny_model.verdict, tiny_model.space.method) == ("aligned", "joint")
    assert scores.across.candidates == scores.within["sub-02"].candidates == 60
    assert scores.across.r_at_1 > 0.8
    assert scores.ceiling.r_at_1 > scores.across.r_at_1 - 0.05
    assert "R@1" in repr(tiny_model)


def test_held_out_rows_change_no_fitted_parameter(tiny_cohort, tiny_encoder, tiny_model):
    rng, noisy = np.random.default_rng(0), {}
    for name, subject in tiny_cohort.items():
        noise = 5 * rng.standard_normal(subject.shape, np.float32)
        noisy[name] = replace(subject, responses=np.where(subject.held_out[:, None], noise, subject.responses))
    model = pj.fit(KEY, noisy, encoder=tiny_encoder)
    np.testing.assert_equal(fitted(model), fitted(tiny_model))
    assert model.scores.across.r_at_1 < 0.1
    assert model.scores.ceiling.r_at_1 < 0.1


def test_training_ids_change_no_fitted_parameter(tiny_cohort, tiny_encoder, tiny_model):
    subject = tiny_cohort["sub-02"]
    new_ids = np.random.default_rng(0).permutation(10**5).astype(str)
    stimulus = np.where(subject.held_out, subject.stimulus.astype(str), "image " + new_ids[subject.stimulus])
    model = pj.fit(KEY, changed(tiny_cohort, "sub-02", stimulus=stimulus), encoder=tiny_encoder)
    np.testing.assert_equal(fitted(model), fitted(tiny_model))
    assert model.scores.across.mean_rank == pytest.approx(tiny_model.scores.across.mean_rank)


def test_row_order_carries_no_pairing():
    """In an isotropic Gaussian cloud nothing but a pairing could reveal the rotation."""
    rng = np.random.default_rng(0)
    cloud, held_out = rng.normal(size=(560, 8)), np.arange(560) < 60
    cohort = {
        f"s{i}": pj.Subject(
            embedding=(cloud + 0.3 * rng.normal(size=cloud.shape)) @ np.linalg.qr(rng.normal(size=(8, 8)))[0],
            stimulus=np.arange(560),
            held_out=held_out,
        )
        for i in range(3)
    }
    unpaired = pj.fit(KEY, cohort, align=pj.alignment.Settings(method="joint"))
    assert unpaired.scores.across.r_at_1 < 0.15 < 0.8 < unpaired.scores.ceiling.r_at_1
    assert unpaired.verdict != "aligned"


def test_the_aligner_sees_the_same_rows_in_any_file_order(same_stimuli, monkeypatch):
    seen = []

    def record(key, rows, *, pairs, **_):
        seen.append((rows, pairs))
        raise InterruptedError

    monkeypatch.setattr(pj.alignment, "align", record)
    backwards = {
        name: pj.Subject(embedding=each.embedding[::-1], stimulus=each.stimulus[::-1], held_out=each.held_out[::-1])
        for name, each in same_stimuli.items()
    }
    for cohort, method in ((same_stimuli, "joint"), (backwards, "joint"), (same_stimuli, "auto")):
        with pytest.raises(InterruptedError):
            pj.fit(KEY, cohort, align=pj.alignment.Settings(method=method))
    np.testing.assert_equal(seen[0], seen[1])
    assert (sorted(map(len, seen[0][0].values())), seen[0][1]) == ([166, 167, 167], None)
    rows, pairs = seen[2]
    assert metrics.rsa(*(rows[name][pairs[name]] for name in ("sub-01", "sub-03"))) > 0.95


def test_pairs_may_have_gaps_and_unpaired_fits_get_each_stimulus_once():
    stimuli = {"a": np.array([1, 2, 3, 9]), "b": np.array([2, 3, 4]), "c": np.array([3, 4, 7])}
    pairs = choose_training(np.random.default_rng(0), stimuli, "auto").pairs(stimuli)
    np.testing.assert_equal(pairs, {"a": [1, 2, -1], "b": [0, 1, 2], "c": [-1, 0, 1]})
    dealt = choose_training(np.random.default_rng(0), stimuli, "paper").stimuli
    assert sorted(np.concatenate(list(dealt.values()))) == [1, 2, 3, 4, 7, 9]
    assert all(set(dealt[name]) <= set(stimuli[name]) for name in stimuli)


def test_rows_are_matched_by_id_when_subjects_differ(same_stimuli, paired_model):
    subject = same_stimuli["sub-01"]
    kept = np.random.default_rng(0).permutation(len(subject.stimulus))[:1400]
    fewer = pj.Subject(embedding=subject.embedding[kept], stimulus=subject.stimulus[kept].astype(str))
    model = pj.fit(KEY, same_stimuli | {"sub-01": fewer}, align=pj.alignment.Settings(method="paired"))
    assert model.scores.across.r_at_1 > paired_model.scores.across.r_at_1 - 0.05 > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda z: z * np.float32(1e-13),
        lambda z: np.round(z * 10**4).astype(np.int16),
        lambda z: z.astype(np.float64) + 1e7,
        lambda z: np.c_[z, np.full(len(z), np.nan), np.full(len(z), 3.0)],
    ],
    ids=["tesla", "integers", "offset", "dead columns"],
)
def test_units_and_dead_columns_leave_the_scores(same_stimuli, paired_model, change):
    cohort = changed(same_stimuli, "sub-02", embedding=change(same_stimuli["sub-02"].embedding))
    scores = pj.fit(KEY, cohort, align=pj.alignment.Settings(method="paired")).scores
    assert scores.across.mean_rank == pytest.approx(paired_model.scores.across.mean_rank, abs=0.02)
    assert scores.within["sub-02"].r_at_1 == pytest.approx(paired_model.scores.within["sub-02"].r_at_1, abs=0.02)


def test_every_subject_is_checked_before_any_is_encoded(tiny_cohort, tiny_encoder):
    subject, said = tiny_cohort["sub-03"], []
    for fields, message in (
        ({"stimulus": 10**6 + np.arange(subject.shape[0])}, "sub-03: .* 0 are repeated"),
        ({"held_out": np.ones(subject.shape[0], bool)}, "sub-03: all 3180 rows are held out"),
        ({"responses": None, "embedding": np.ones(subject.shape)}, "sub-03: the embedding is the same"),
    ):
        with pytest.raises(pj.InputError, match=message):
            pj.fit(KEY, changed(tiny_cohort, "sub-03", **fields), encoder=tiny_encoder, progress=said.append)
    with pytest.raises(pj.InputError, match="align=paired needs"):
        pj.fit(KEY, tiny_cohort, align=pj.alignment.Settings(method="paired"), progress=said.append)
    with pytest.raises(pj.InputError, match="call align"):
        pj.fit(KEY, {"a": subject.responses, "b": subject.responses})
    assert not said


def test_five_real_fingers_are_too_few_to_align_without_pairs(shared):
    file = np.load(shared / "data/pcm-fingers/fingers.npz")
    cohort = {
        f"s{i}": pj.Subject(responses=file[f"patterns_{i}"], stimulus=file[f"finger_{i}"], run=file[f"run_{i}"])
        for i in range(7)
    }
    with pytest.raises(pj.InputError, match=r"too few|at least"):
        pj.fit(KEY, cohort, align=pj.alignment.Settings(method="joint"))


def test_a_subject_with_no_variance_is_named(tiny_cohort, tiny_encoder):
    flat = np.ones(tiny_cohort["sub-01"].shape)
    with pytest.raises(pj.InputError, match=r"sub-01: All 200 voxels are constant"):
        pj.fit(KEY, changed(tiny_cohort, "sub-01", responses=flat), encoder=tiny_encoder)


def test_a_stray_nan_is_placed(tiny_cohort, tiny_encoder):
    responses = tiny_cohort["sub-01"].responses.copy()
    responses[17, 5] = np.nan
    with pytest.raises(pj.InputError, match=r"sub-01: .*17.*5"):
        pj.fit(KEY, changed(tiny_cohort, "sub-01", responses=responses), encoder=tiny_encoder)


def test_with_no_common_stimuli_there_are_only_scores_within(tiny_simulation):
    cohort = {
        name: pj.Subject(embedding=each.embedding[~each.held_out], stimulus=each.stimulus[~each.held_out])
        for name, each in pj.simulate_embeddings(tiny_simulation).items()
    }
    model = pj.fit(KEY, cohort)
    assert (model.scores.across, model.scores.within["sub-03"].candidates) == (None, 100)
    assert "only evidence" in model.notes[-1]
