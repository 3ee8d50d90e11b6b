from dataclasses import replace

import jax
import numpy as np
import pytest

import platojax as pj

KEY = jax.random.key(0)


def test_new_trials_land_on_their_stimuli_whatever_their_run_numbers(tiny_cohort, tiny_model):
    subject = tiny_cohort["sub-02"]
    drift = np.random.default_rng(0).normal(0, 0.5, (10, subject.shape[1]))[subject.run]
    applied = pj.apply(KEY, tiny_model, {"sub-02": replace(subject, responses=subject.responses + drift)})
    new, old = applied.shared["sub-02"], tiny_model.shared["sub-01"]
    assert list(applied.shared) == ["sub-02"]
    assert "does not check them" in applied.notes[0]
    assert pj.metrics.retrieval(new.rows[new.scored], old.rows[old.scored]).r_at_1 > 0.75


def test_a_new_subject_joins_and_moves_nobody(tiny_newcomer, tiny_model):
    newcomer = replace(tiny_newcomer, held_out=None, stimulus=tiny_newcomer.stimulus.astype(str))
    applied = pj.apply(KEY, tiny_model, {"new": newcomer})
    assert applied.space.subjects["new"].verdict == "aligned"
    assert np.nanmean(applied.scores.across.pairs["r_at_1"].value[-1]) > tiny_model.scores.across.r_at_1 - 0.1
    assert applied.shared["new"].held_out.sum() == 60
    for name in tiny_model.names:
        np.testing.assert_array_equal(applied.space.maps[name], tiny_model.space.maps[name])


def test_stimuli_that_were_fitted_are_never_scored(tiny_cohort, tiny_model):
    subject = tiny_cohort["sub-01"]
    applied = pj.apply(KEY, tiny_model, {"sub-01": replace(subject, held_out=np.ones(subject.shape[0], bool))})
    np.testing.assert_array_equal(applied.split.gallery, tiny_model.split.gallery)


def test_one_subject_predicts_the_voxels_of_another(tiny_simulation, tiny_cohort, tiny_model):
    source, target = tiny_cohort["sub-01"], tiny_cohort["sub-03"]
    features = pj.data.simulate.stimulus_features(tiny_simulation)
    tuning = np.linalg.lstsq(np.c_[features[target.stimulus], np.ones(target.shape[0])], target.responses)[0]
    rows = source.held_out
    truth = features[source.stimulus[rows]] @ tuning[:-1] + tuning[-1]
    runs = {"run": source.run[rows], "session": source.session[rows]}
    predicted = pj.predict(tiny_model, "sub-01", "sub-03", source.responses[rows], **runs)
    assert np.sum((predicted - truth) ** 2) < 0.2 * np.sum((truth - truth.mean(axis=0)) ** 2)


def test_other_voxels_under_a_known_name_are_refused(tiny_cohort, tiny_model):
    subject = tiny_cohort["sub-01"]
    with pytest.raises(pj.InputError, match=r"sub-01: .*199 voxels"):
        pj.apply(KEY, tiny_model, {"sub-01": replace(subject, responses=subject.responses[:, 1:])})
