"""Each stage against an answer worked out another way."""

from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.linalg
import scipy.special

from platojax import encoder
from platojax.encoder import clean, pca, projection, reliability, residual
from platojax.encoder.blocks import pad
from platojax.encoder.design import read_design
from platojax.encoder.validation import set_aside
from platojax.train import train


@pytest.fixture(scope="module")
def design(trials):
    return read_design((990, 100), trials.stimulus, trials.run % 4, trials.run // 4, trials.train, encoder.Settings())


@pytest.fixture(scope="module")
def cleaned(trials):
    """Clipped, with the training mean of each run removed, at unit variance."""
    rows = np.clip(trials.responses, *np.quantile(trials.responses[trials.train], [0.0005, 0.9995], axis=0))
    rows -= np.stack([rows[trials.train & (trials.run == run)].mean(0) for run in range(22)])[trials.run]
    return rows / rows[trials.train].std(0)


@pytest.mark.parametrize("tail", [0.0, 0.01, 0.25])
def test_quantile_matches_numpy(trials, tail):
    rows = trials.responses.round(1)  # with ties
    found = jax.jit(clean.upper_quantile, static_argnums=2)(pad(rows, 1024), pad(trials.train, 1024), tail)
    np.testing.assert_allclose(found, np.quantile(rows[trials.train], 1 - tail, axis=0), atol=1e-4)


def test_run_effects_are_ridge_regression(trials, design):
    indicators = np.hstack([np.eye(22)[trials.run], np.eye(6)[trials.run // 4]])
    known = indicators[trials.train]
    effects = np.linalg.solve(known.T @ known + 5 * np.eye(28), known.T @ trials.responses[trials.train])
    found = jax.jit(clean.remove_runs)(pad(trials.responses, 1024), design.runs(5.0))[:990]
    np.testing.assert_allclose(found, trials.responses - indicators @ effects, atol=1e-4)


def test_reliability_is_the_correlation_over_pairs_from_different_runs(trials, design, cleaned):
    _, found = reliability.survey(trials.responses, design.runs(1e-3), design.repeats(design.repeated()), encoder.PAPER)
    pairs = [pair for each in range(40, 330) for pair in permutations(np.flatnonzero(trials.stimulus == each), 2)]
    first, second = np.array([(i, j) for i, j in pairs if trials.run[i] != trials.run[j]]).T
    expected = np.sum(cleaned[first] * cleaned[second], axis=0) / np.sum(cleaned[first] ** 2, axis=0)
    np.testing.assert_allclose(found, expected, atol=0.025)  # it weights trials alike, and this list pairs alike


@pytest.mark.parametrize(("oversample", "leading", "tolerance"), [(24, 6, 5e-3), (100, 100, 1e-3)])
def test_pca_matches_the_svd(trials, design, cleaned, oversample, leading, tolerance):
    settings, runs = encoder.Settings(components=24, oversample=oversample), design.runs(1e-3)
    voxels, _ = reliability.survey(trials.responses, runs, design.repeats(design.repeated()), settings)
    weights = np.linspace(0.2, 1, 100, dtype=np.float32)
    found = pca.principal_components(np.random.default_rng(0), trials.responses, voxels, weights, runs, settings, str)
    exact = scipy.linalg.svdvals(cleaned[trials.train] * weights) ** 2
    np.testing.assert_allclose(found.squares[:leading], exact[:leading], rtol=tolerance)


def test_mcca_of_two_views_is_cca_also_under_vmap():
    random = np.random.default_rng(0)
    common = random.normal(size=(2, 200, 3))
    x, y = (5 + common @ random.normal(size=(3, n)) + random.normal(size=(2, 200, n)) for n in (5, 7))
    found = jax.vmap(lambda x, y: encoder.mcca([x, y], 4))(x, y)
    angles = scipy.linalg.subspace_angles(x[1] - x[1].mean(0), y[1] - y[1].mean(0))
    np.testing.assert_allclose(found.correlation[1], np.cos(angles)[::-1][:4], atol=1e-4)
    first, second = (
        view[1] @ np.asarray(weights)[1, :, 0] for view, weights in zip((x, y), found.weights, strict=True)
    )
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(np.cos(angles[-1]), abs=1e-4)


def test_mcca_of_three_views_matches_scipy_and_flags_a_singular_view():
    random = np.random.default_rng(0)
    views = [random.normal(size=(60, width)) for width in (4, 5, 6)]
    centred = [view[:50] - view[:50].mean(0) for view in views]
    own = scipy.linalg.block_diag(*(view.T @ view for view in centred))
    joint = np.hstack(centred).T @ np.hstack(centred)
    expected = scipy.linalg.eigvalsh(joint - own, 0.7 * own + 0.3 * np.eye(15))[::-1][:3] / 2
    mask = np.arange(60) < 50
    np.testing.assert_allclose(encoder.mcca(views, 3, 0.3, mask).correlation, expected, atol=1e-4)
    assert not encoder.mcca([0 * views[0], *views[1:]], 3, 0.0, mask).solved


def test_draws_and_views_hold_showings_of_one_stimulus(trials, design):
    random = np.random.default_rng(0)
    first, second = design.draw(random, design.repeated(), 5, 2).swapaxes(0, 1)
    assert trials.train[first].all()
    assert np.all((trials.stimulus[first] == trials.stimulus[second]) & (trials.run[first] != trials.run[second]))
    table = projection.deal_views(random, design, np.arange(290))
    assert sorted(table.ravel()) == list(np.flatnonzero(trials.train))
    assert np.all(trials.stimulus[table] == trials.stimulus[table[0]])


def test_contrastive_loss_follows_the_paper():
    views = np.random.default_rng(0).normal(size=(3, 7, 5))
    cosines = [a @ b.T for a, b in permutations(views / np.linalg.norm(views, axis=2, keepdims=True), 2)]
    expected = np.mean([0.5 * (1 - np.diag(c)) - np.diag(scipy.special.log_softmax(c / 0.09, axis=1)) for c in cosines])
    assert jax.jit(residual.contrastive_loss)(views, 0.09, 0.5) == pytest.approx(expected, rel=1e-4)


def test_network_learns_to_ignore_a_noisy_dimension(trials, design):
    random = np.random.default_rng(0)
    z = random.normal(size=(330, 8))[trials.stimulus] + random.normal(size=(990, 8)) * np.r_[3, [0.1] * 7]
    settings = encoder.NetworkSettings(steps=100, hidden=16, batch=64, rate=0.03)
    weights, _ = residual.fit_network(random, pad(z, 1024), design, design.repeated(), None, settings)
    held = np.argsort(trials.stimulus)[:120].reshape(40, 3).T
    before, after = (
        residual.contrastive_loss(np.asarray(v)[held], 0.09, 0.5) for v in (z, residual.refine(weights, z))
    )
    assert after < before / 3


def test_a_network_is_kept_only_if_it_clearly_helps(trials, design):
    random = np.random.default_rng(0)
    stimuli, validation = set_aside(random, design, 0.1)
    signal, noise = random.normal(size=(330, 8))[trials.stimulus], random.normal(size=(990, 8))
    settings = encoder.NetworkSettings(steps=100, hidden=16, batch=64, rate=0.03)
    for scale, kept in (np.r_[3, [0.1] * 7], True), (0.1, False):
        z = pad(signal + scale * noise, 1024)
        assert bool(residual.fit_network(random, z, design, stimuli, validation, settings)[0]) == kept


def test_training_keeps_the_best_validated_step():
    def run(**stopping):
        return train(jax.random.key(0), jnp.zeros(()), lambda x, _: -x, optax.sgd(1.0), 95, **stopping)

    assert run().params == 95
    best = run(validate=lambda x: (x - 32) ** 2, every=10)
    assert (best.params, best.step, best.validation_loss) == (30, 30, 4)
    assert run(validate=lambda x: -x, every=10).step == 95
