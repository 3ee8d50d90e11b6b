from dataclasses import replace

import numpy as np
import pytest

from platojax.data.simulate import Simulation, simulate_cohort, simulate_embeddings, stimulus_features
from platojax.errors import InputError

SMALL = Simulation(subjects=3, stimuli=70, common=5, held_out=11, repeats=2, voxels=17, features=6)


def test_the_design_is_as_asked():
    a, b, _ = simulate_cohort(SMALL).values()
    assert a.responses.shape == (2 * (70 + 5 + 11), 17)
    assert set(np.unique_counts(a.stimulus).counts) == {2}
    assert len(np.intersect1d(a.stimulus[~a.held_out], b.stimulus)) == 5
    assert set(a.stimulus[a.held_out]) == set(b.stimulus[b.held_out]) == set(range(11))
    np.testing.assert_array_equal(a.responses, simulate_cohort(SMALL)["sub-01"].responses)


def test_without_noise_the_data_are_the_features():
    clean = replace(SMALL, noise=0)
    trials, turned = simulate_cohort(clean)["sub-02"], simulate_embeddings(clean)["sub-02"]
    features = stimulus_features(clean)[trials.stimulus]
    design = np.c_[features, np.eye(3)[trials.run]]
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, trials.responses)[0], trials.responses, atol=1e-4)
    np.testing.assert_allclose(turned.embedding @ turned.embedding.T, features @ features.T, atol=1e-4)


@pytest.mark.parametrize("setting", [{"repeats": 0}, {"noise": float("nan")}, {"voxels": 10**9}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match="imulation"):
        Simulation(**setting)
