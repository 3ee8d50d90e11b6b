import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import pearsonr, rankdata

from platojax import metrics
from platojax.errors import InputError

KEY = jax.random.key(0)


def noisy_views(count, stimuli, noise, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(stimuli, 7)) + 0.5
    return {f"v{i}": signal + noise * rng.normal(size=signal.shape) for i in range(count)}


@pytest.mark.parametrize("stimuli", [40, 1100])
def test_ranks_and_rsa_match_scipy(stimuli):
    a, b = noisy_views(2, stimuli, 0.8).values()
    np.testing.assert_array_equal(metrics.ranks(a, b), rankdata(cdist(a, b, "cosine"), "max", axis=1).diagonal())
    assert metrics.rsa(a, b) == pytest.approx(pearsonr(pdist(a, "cosine"), pdist(b, "cosine")).statistic)


def test_scores_equal_the_independent_scorer(shared):
    views = noisy_views(4, 90, 0.7)
    expected = runpy.run_path(shared / "bench/score.py")["cross_subject"](list(views.values()))
    scores = metrics.scores(KEY, views)
    assert {"mean_rank": round(scores.mean_rank, 3), "r_at_1": round(scores.r_at_1, 3)} == expected
    assert scores.pairs["r_at_1"].value[2, 1] == pytest.approx(metrics.retrieval(views["v2"], views["v1"]).r_at_1)


def test_a_collapsed_view_gets_no_credit():
    scores = metrics.scores(KEY, {"a": np.ones((9, 1)), "b": np.ones((9, 1))})
    assert (scores.mean_rank, scores.r_at_1) == (pytest.approx(9), 0)
    assert scores.overall["mean_rank"].p == 1


def test_kernels_run_under_jit_and_vmap():
    a, b = noisy_views(2, 40, 0.8).values()
    both = jax.jit(jax.vmap(lambda x, y: (metrics.retrieval(x, y).mean_rank, metrics.rsa(x, y))))
    mean_rank, rsa = both(jnp.stack([a, b]), jnp.stack([b, a]))
    np.testing.assert_allclose(mean_rank, [metrics.ranks(a, b).mean(), metrics.ranks(b, a).mean()], rtol=1e-5)
    np.testing.assert_allclose(rsa, metrics.rsa(a, b), atol=1e-4)


def test_intervals_cover_the_mean_of_repeated_studies():
    studies = [metrics.scores(KEY, noisy_views(2, 50, 0.7, seed)).overall for seed in range(40)]
    for metric in metrics.METRICS:
        mean = np.mean([study[metric].value for study in studies])
        assert np.mean([study[metric].low <= mean <= study[metric].high for study in studies]) >= 0.8
        widths = [study[metric].high - study[metric].low for study in studies]
        assert np.mean(widths) < 6 * np.std([study[metric].value for study in studies])
        assert all(study[metric].p == 1 / (1 + metrics.PERMUTATIONS) for study in studies)


def test_p_values_are_valid_for_unrelated_views():
    studies = [metrics.scores(jax.random.key(seed), noisy_views(3, 20, 1e6, seed)) for seed in range(40)]
    for metric in metrics.METRICS:
        p = np.array([study.overall[metric].p for study in studies])
        assert np.mean(p <= 0.05) <= 0.15
        assert 0.35 < p.mean() < 0.75
    assert np.mean([study.mean_rank for study in studies]) == pytest.approx(metrics.chance(20)["mean_rank"], abs=0.5)


def test_views_of_different_shapes_are_refused():
    with pytest.raises(InputError, match="one shape"):
        metrics.scores(KEY, {"a": np.ones((5, 3)), "b": np.ones((4, 3))})
