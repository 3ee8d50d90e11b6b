import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.crm import calibration, simulations
from platojax import crm
from platojax.errors import InputError

KEY = jax.random.key(0)


def related(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, 5)), rng.normal(size=(rows, 3))
    return x, y + x[:, :3] * [1.5, 0.8, 0]


def test_cancellation_fools_crm_but_not_the_verdict():
    y = simulations.autocorrelated(np.random.default_rng(0), 4001, [0.8, 0.2])
    found = crm.fit(KEY, y[:-1], y[1:], crm.Lag(1))
    assert found.correlation[0] == pytest.approx(0.3, abs=0.04)
    assert abs(found.confound_correlation[0, 0]) < 0.03
    assert found.crm.significant
    assert found.beyond_confound is False
    assert "beyond the confound" not in str(found)


def test_a_real_relation_is_called_beyond_the_confound_only_where_that_is_tested():
    x, y = related()
    found = crm.fit(KEY, x, y, crm.Lag(1))
    assert found.partial.correlation[0] == pytest.approx(1.5 / np.hypot(1.5, 1), abs=0.05)
    assert "beyond the confound" in found.verdict
    untested = crm.fit(KEY, x, y, crm.Band(0.1, 0.2))
    assert untested.crm.significant
    assert untested.beyond_confound is None
    assert "beyond the confound" not in str(untested)


def test_categories_are_not_fitted_as_a_line():
    site = np.random.default_rng(2).integers(3, size=300)
    x, y = (view + 3 * (site == 1)[:, None] for view in (related()[0], related(seed=1)[1]))
    expected = crm.fit(KEY, x, y, crm.Regressors(np.eye(3)[site]))
    for z in (site, np.array(list("ABC"))[site]):
        found = crm.fit(KEY, x, y, crm.Regressors(z))
        assert (found.beyond_confound, "categories" in str(found)) == (False, True)
        assert found.partial.correlation == pytest.approx(expected.partial.correlation)
    assert crm.fit(KEY, x, y, crm.Regressors(site, linear=True)).beyond_confound


@pytest.mark.parametrize("runs", [1, 10])
def test_a_shared_drift_is_no_finding(runs):
    time, groups = np.tile(np.linspace(0, 12, 300 // runs), runs), np.arange(300) * runs // 300
    x, y = related()[0] + time[:, None], related(seed=1)[1] + time[:, None]
    found = crm.fit(KEY, x, y, groups=groups if runs > 1 else None)
    assert found.correlation[0] > 0.5
    assert not found.cca.significant
    assert "Detrend" in str(found)


def test_one_column_against_one_is_a_partial_correlation():
    x, y = related(1000)
    found = crm.fit(KEY, x[:, 0] + x[:, 4], y[:, 0] + x[:, 4], crm.Regressors(x[:, 4]))
    assert found.partial.correlation[0] == pytest.approx(stats.pearsonr(x[:, 0], y[:, 0]).statistic, abs=0.01)
    assert (found.beyond_confound, found.correlation[0]) == (True, 0)
    assert found.sweep().constraint.shape == (192, 1)


def test_what_was_not_tested_is_said():
    x, y = related()[0], related(seed=1)[1]
    assert "too few" in crm.fit(KEY, x[:20], y[:20]).verdict
    assert "too few" not in crm.fit(KEY, x, y).verdict
    assert "not lag 1" in str(crm.fit(KEY, x, y, crm.Lag(2)))


def test_held_out_scores_are_those_of_refitting_by_hand():
    x, y = related()
    groups, control = np.arange(300) % 3, related(seed=1)
    found = crm.fit(KEY, x, y, crm.Control(*control), groups, ridge=0)
    for group in range(3):
        train, test = groups != group, groups == group
        joint, confound = (np.cov(np.hstack(pair)[train].T) for pair in ((x, y), control))
        best = crm.solve(joint[:5, :5], joint[5:, 5:], joint[:5, 5:], confound[:5, 5:])
        expected = stats.pearsonr(x[test] @ best.wx[:, 0], y[test] @ best.wy[:, 0]).statistic
        assert found.crm.fold_correlation[group, 0] == pytest.approx(expected)


def test_the_held_out_confound_is_what_the_regressors_explain():
    rng, (x, y) = np.random.default_rng(5), related(2000)
    idle, real = (crm.fit(KEY, x, y, crm.Regressors(z)) for z in (rng.normal(size=(2000, 60)), x[:, 0]))
    assert abs(idle.cca.confound_correlation.item()) < 0.03
    assert real.cca.confound_correlation.item() == pytest.approx(real.cca.correlation.item(), abs=0.03)
    assert abs(real.crm.confound_correlation.item()) < 0.03


@pytest.mark.parametrize("ridge", [None, 0])
def test_a_confound_that_is_all_of_y_leaves_nothing(ridge):
    x, y = related()
    found = crm.fit(KEY, x, y, crm.Regressors(y), ridge=ridge)
    assert (found.beyond_confound, found.partial.correlation.item()) == (False, 0)


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_closed_form_cca_is_the_solvers(ridge):
    x, y = related()
    found = crm.fit(KEY, y, x, ridge=ridge, components=3 if ridge == 0 else 1)
    yy, xx, yx, _ = found.covariances
    best = crm.solve(xx, yy, yx.T, 0 * yx.T, ridge=ridge, components=found.settings.components)
    cosines = np.diag(np.corrcoef((found.wy / found.views[1].scale[:, None]).T, best.wx.T), best.wx.shape[1])
    np.testing.assert_allclose(np.abs(cosines), 1)


def test_other_row_counts_compile_nothing(caplog):
    def analyse(rows):
        crm.fit(KEY, *related(10 * rows), crm.Lag(1)).sweep()
        crm.fit(KEY, *np.random.default_rng(0).normal(size=(2, rows, 60)), crm.Lag(1), ridge=1)

    analyse(30)
    with jax.log_compiles():
        analyse(27)
    assert "Compiling" not in caplog.text


def test_the_shift_test_finds_behaviour_of_either_sign_and_respects_autocorrelation():
    rng = np.random.default_rng(0)
    series = simulations.autocorrelated(rng, 2000, [0.95] * 101)
    p_values = [crm.shift_test(KEY, one, series[:, 0], draws=199).p_value.item() for one in series.T[1:]]
    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.1
    components = series[:, 1:3] - series[:, :1] * [1, 0]
    found = crm.shift_test(KEY, components, series[:, 0])
    np.testing.assert_allclose(found.correlation, np.corrcoef(series[:, 0], components.T)[0, 1:])
    assert (found.p_value <= 0.05).tolist() == [True, False]


def test_noise_that_comes_in_shared_bursts_is_not_a_correlation():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(200, 2, 300)) * np.exp(rng.normal(size=(200, 1, 300)))
    assert np.mean([crm.shift_test(KEY, a, b, draws=199).p_value.item() <= 0.05 for a, b in pairs]) <= 0.08


@pytest.mark.parametrize("test", ["shift", "permute"])
def test_nulls_have_the_known_spread_on_independent_rows(test):
    found = crm.fit(KEY, related(1000)[0], related(1000, seed=1)[1], test=test, draws=499).cca
    assert found.null.std() == pytest.approx(800**-0.5, rel=0.15)


def test_a_folds_own_pairing_cannot_reach_its_ridge_or_pca():
    x, y = related()
    broken = np.vstack([y[:120], y[120:180][::-1], y[180:]])
    before, after = (crm.fit(KEY, x, each, crm.Lag(2), gap=2, pca_x=3) for each in (y, broken))
    assert abs(stats.pearsonr(before.crm.scores_x[120:180, 0], after.crm.scores_x[120:180, 0]).statistic) > 1 - 1e-9
    assert np.flatnonzero(~before.folds.training({0, 1, 3, 4})).tolist() == list(range(118, 182))


def test_signs_agree_across_folds_and_transform_gives_the_scores():
    x, y = related(600)
    found = crm.fit(KEY, x, y, components=3)
    scores = found.transform(x)
    assert (np.diag(np.corrcoef(scores.T, found.crm.scores_x.T), 3)[:2] > 0.95).all()
    np.testing.assert_allclose(np.cov(scores.T, bias=True), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(found.crm.loadings_x, np.corrcoef(x.T, scores.T)[:5, 5:], atol=1e-9)
    np.testing.assert_allclose(found.transform(x[7]), scores[7:8])
    assert (found.p_value <= 0.05).tolist() == [True, True, False]


def test_units_offsets_and_useless_columns_change_nothing():
    x, y = related()
    x = np.rint(100 * x)
    expected = crm.fit(KEY, x, y, crm.Lag(1)).correlation
    padded = np.column_stack([np.full(300, 0.1), x, np.full(300, np.nan)])
    for first, second in ((x.astype(np.int16), 1e-13 * y), (x + 1e9, y), (padded, y)):
        found = crm.fit(KEY, first, second, crm.Lag(1))
        np.testing.assert_allclose(found.correlation, expected, rtol=1e-6)
    assert found.wx.shape == (7, 1)
    assert "2 of 7 columns" in str(found)
    np.testing.assert_allclose(
        np.abs(crm.CRM(crm.Lag(1)).fit(padded, y).transform(padded)), np.abs(found.transform(padded))
    )
    assert crm.fit(KEY, x[:, [0, 0, 1, 2, 2]], y, crm.Lag(1)).correlation[0] == pytest.approx(expected[0], abs=0.03)


def test_wide_data_give_the_optimum_of_the_full_problem():
    rng = np.random.default_rng(0)
    (x, s), (y, t) = rng.normal(size=(2, 20, 60)), rng.normal(size=(2, 20, 1))
    x, y = stats.zscore(x), stats.zscore(y)
    found = crm.fit(KEY, x, y[:, 0], crm.Control(s, t), ridge=0.5)
    full = crm.solve(x.T @ x / 20, y.T @ y / 20, x.T @ y / 20, crm.Control(s, t).covariance(x, y), ridge=0.5)
    np.testing.assert_allclose(found.wx / np.linalg.norm(found.wx), full.wx / np.linalg.norm(full.wx), atol=1e-8)
    assert not found.crm.significant


def test_sparse_crm_finds_a_few_columns_where_dense_crm_cannot():
    x, y, hum = simulations.few_columns(np.random.default_rng(3))
    dense = crm.fit(KEY, x, y, crm.Regressors(hum), ridge=1)
    sparse = crm.fit(KEY, x, y, crm.Regressors(hum), ridge=1, nonzero_x=4, nonzero_y=4)
    for weights in (sparse.wx, sparse.wy):
        assert (np.flatnonzero(weights)[:3].tolist(), np.count_nonzero(weights)) == ([0, 1, 2], 4)
    assert sparse.correlation[0] > dense.correlation[0] + 0.4
    assert abs(sparse.crm.confound_matrix.item()) < 1e-10
    assert crm.solve_sparse(*sparse.covariances, nonzero=(4, 4), ridge=1).wx[:3].all()


def test_kernel_crm_finds_a_curved_relation_under_a_straight_confound():
    x, y, *quiet = simulations.curved(np.random.default_rng(0))
    linear, curved = (crm.fit(KEY, x, y, crm.Control(*quiet), kernel=kind, landmarks=30) for kind in ("linear", "rbf"))
    assert curved.correlation[0] > 0.9 > 0.15 > linear.correlation[0]
    assert abs(stats.pearsonr(curved.transform(x)[:, 0], y[:, 0]).statistic) > 0.9


def test_stacked_pairs_of_noise_trials_score_at_chance():
    labels, rng = simulations.nested_labels(), np.random.default_rng(0)
    patterns = simulations.nested_patterns(rng, 0, 0, 0)
    first, second = crm.Pairs(labels["context"]).indices()
    control = (patterns[side] for side in crm.Pairs(labels["schema"], labels["context"]).indices())
    found = crm.fit(KEY, patterns[first], patterns[second], crm.Control(*control))
    assert found.correlation[0] < 0.15
    assert not found.crm.significant


@pytest.mark.parametrize("name", ["drifting", "groups", "shared_trend", "previous_row_only", "past_words_only"])
def test_null_data_are_rarely_rejected(name):
    assert (calibration.p_values(calibration.NULLS[name], 12) <= 0.05).sum().max() <= 2


def test_the_calibration_measures_the_p_values_of_fit():
    data = related()[0], related(seed=1)[1], crm.Lag(1)
    expected = {name: one.p_value.min() for name, one in crm.fit(KEY, *data).methods.items()}
    assert calibration.fit_p(KEY, calibration.ALL, *data) == expected


def test_a_weak_planted_correlation_is_found():
    assert calibration.p_values(partial(calibration.planted, width=5), 4).max(axis=None) <= 0.05


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.ones((300, 2))}, "y has no variance"),
        ({"y": related()[1].T}, "Transpose"),
        ({"y": np.where(np.arange(300) == 4, np.inf, 1)}, "row 5, column 1"),
        ({"y": ["a"] * 300}, "real numbers"),
        ({"groups": [1, 2]}, "one label for each"),
        ({"groups": np.zeros(300)}, "1 group"),
        ({"folds": 100}, "cannot fill 100 folds"),
        ({"components": 4}, "rank 3"),
        ({"folds": 2.5}, "whole number"),
        ({"x": related()[0][:7], "y": related()[1][:7]}, "7 rows cannot fill"),
        ({"gap": 0}, "reaches 1 rows"),
        ({"test": "shuffle"}, "shift, permute"),
        ({"confound": np.eye(3)}, r"confound must be.*Regressors\(z\)"),
        ({"x": related()[0].T}, "x has 5 rows.*Transpose"),
        ({"key": 0}, "jax.random.key"),
        ({"y": np.column_stack([related()[1], 7 - 2 * related()[0][:, 1]])}, "Column 2 of x is also column 4 of y"),
        ({"confound": crm.Lag([1, 2])}, r"\[Lag\(1\), Lag\(2\)\]"),
        ({"confound": crm.Regressors(np.arange(300).astype(str))}, "too many for categories"),
        ({"x": related()[0][:, 0], "y": related()[1][:, 0], "confound": crm.Band(0.1, 0.2)}, "one column in each"),
    ],
)
def test_bad_input_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        crm.fit(**dict(zip("xy", related(), strict=True), key=KEY, confound=crm.Lag(1)) | change)


def test_the_estimator_works_in_a_pipeline_and_a_grid_search():
    x, y = related()
    assert make_pipeline(StandardScaler(), crm.CRM(crm.Lag(1)), LinearRegression()).fit(x, y).score(x, y) > 0.2
    search = GridSearchCV(make_pipeline(StandardScaler(), crm.CRM()), {"crm__ridge": [0.01, 10]}, cv=3)
    assert search.fit(x, y, crm__regressors=x[:, 4]).best_score_ == pytest.approx(0.83, abs=0.05)
    np.testing.assert_allclose(
        np.abs(crm.CRM(crm.Lag(1)).fit(x, y).x_weights_), np.abs(crm.fit(KEY, x, y, crm.Lag(1)).wx)
    )


def test_a_search_is_told_how_to_pass_regressors():
    x, y = related()
    with pytest.raises(InputError, match="regressors=z"):
        GridSearchCV(crm.CRM(crm.Regressors(x[:, 4])), {"ridge": [1]}, error_score="raise").fit(x, y)


def test_importing_is_light():
    code = "import sys, platojax.crm; print({'sklearn', 'hydra', 'matplotlib', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
