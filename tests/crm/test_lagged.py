import jax
import numpy as np
import pytest
from scipy import stats

from experiments.crm.simulations import autocorrelated, electrodes
from platojax import crm
from platojax.errors import InputError

KEY, RATE, LAGS = jax.random.key(0), 20, [-1.0, -0.3, 0.3]
rng = np.random.default_rng(0)
ONSETS, FEATURES = 2 + np.cumsum(rng.uniform(0.1, 0.5, 3000)), autocorrelated(rng, 3000, [0.9, 0.5, 0.1])


def analyse(seed, anticipation, **settings):
    signal = electrodes(np.random.default_rng(seed), ONSETS, FEATURES, RATE, 5, anticipation)
    return signal, crm.lagged(KEY, signal, RATE, ONSETS, FEATURES, LAGS, **settings)


@pytest.mark.parametrize(("anticipation", "expected"), [(0, [False, False, True]), (1.5, [False, True, True])])
def test_anticipation_is_told_from_past_words(anticipation, expected):
    each = [analyse(seed, anticipation)[1] for seed in range(7)]
    group = crm.group_test(KEY, each)
    assert each[0].beyond_confound.tolist() == group.beyond_confound.tolist() == expected
    assert (group.cca.p_value <= 0.05).all()
    assert group.partial.p_value[-1] == 2**-7
    np.testing.assert_allclose(group.crm.standard_error, stats.sem([one.crm.correlation for one in each]))


def test_copies_of_one_participant_add_no_evidence():
    noise = np.random.default_rng(1).normal(size=(20000, 5))
    one = crm.lagged(KEY, noise, RATE, ONSETS, FEATURES, np.linspace(-1, 1, 9))
    assert one.partial.correlation.max() > 0, "flipping signs alone would call this lag significant"
    assert crm.group_test(KEY, [one] * 7).partial.p_value.min() >= one.partial.p_value.min() - 0.05 > 0.05


def test_a_group_may_differ_in_events_but_not_in_folds():
    signal, whole = analyse(0, 1.5)
    cut = crm.lagged(KEY, signal[:-300], RATE, ONSETS, FEATURES, LAGS)
    assert crm.group_test(KEY, [whole, cut] * 3).beyond_confound.tolist() == [False, True, True]
    assert "too few" in crm.group_test(KEY, [whole, cut] * 2).verdict
    with pytest.raises(InputError, match="same number of folds"):
        crm.group_test(KEY, [whole, analyse(0, 1.5, folds=2)[1]])


def test_shared_covariances_give_what_a_plain_loop_gives():
    signal, found = analyse(0, 1.0, ridge=0)
    x, previous = signal[np.rint((ONSETS + LAGS[1]) * RATE).astype(int)], np.vstack([FEATURES.mean(0), FEATURES[:-1]])
    scores = []
    for test in np.split(np.arange(3000), 5):
        train = np.abs(np.arange(3000) - test.mean()) > 300 + 16
        joint = np.cov(np.hstack([x, FEATURES, previous])[train].T)
        best = crm.solve(joint[:5, :5], joint[5:8, 5:8], joint[:5, 5:8], joint[:5, 8:])
        scores.append(stats.pearsonr(x[test] @ best.wx[:, 0], FEATURES[test] @ best.wy[:, 0]).statistic)
    assert found.crm.correlation[1] == pytest.approx(np.mean(scores))


def test_too_many_regressors_withhold_the_claim_and_pca_restores_it():
    signal = analyse(0, 0)[0]
    wide = FEATURES[:300] @ rng.normal(size=(3, 40)) + 0.1 * rng.normal(size=(300, 40))
    found = crm.lagged(KEY, signal, RATE, ONSETS[:300], wide, LAGS)
    assert found.beyond_confound is None
    assert "beyond the confound" not in str(found)
    assert crm.lagged(KEY, signal, RATE, ONSETS[:300], wide, LAGS, pca=3).partial is not None


def test_units_offsets_and_useless_channels_change_nothing():
    signal, expected = analyse(0, 1.0)
    padded = np.column_stack([np.ones(len(signal)), 1e-13 * signal, np.full(len(signal), np.nan)])
    found = crm.lagged(KEY, padded, RATE, ONSETS, FEATURES + 1e6, LAGS)
    np.testing.assert_allclose(found.crm.correlation, expected.crm.correlation, atol=1e-6)
    assert found.crm.loadings.shape == (3, 7)
    assert "2 of 7 columns" in str(found)


@pytest.mark.parametrize(
    ("onsets", "cause"), [(1000 * ONSETS, "in seconds"), (ONSETS[::-1], "rising"), (ONSETS[1:], "2999")]
)
def test_bad_onsets_name_the_cause(onsets, cause):
    with pytest.raises(InputError, match=cause):
        crm.lagged(KEY, rng.normal(size=(20000, 2)), RATE, onsets, FEATURES, LAGS)
