import os
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes, polar
from scipy.optimize import quadratic_assignment
from scipy.stats import ortho_group

from platojax.alignment import anchors, icp
from platojax.alignment.paper import PaperSettings, check, estimate, fit_paper
from platojax.errors import InputError

KEY = jax.random.key(0)
QUICK = PaperSettings(seeds=2, iterations=15, partners=1, rounds=10, clusters=7, restarts=5, neighbours=5)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def csls(a, b, k=10):
    cosine = unit(a) @ unit(b).T
    return 2 * cosine - np.sort(cosine, 1)[:, -k:].mean(1)[:, None] - np.sort(cosine, 0)[-k:].mean(0)


def padded(rows):
    return np.pad(rows, ((0, 7), (0, 0)))


def planted():
    rng = np.random.default_rng(0)
    centres, turns = rng.normal(size=(7, 5)), ortho_group.rvs(5, 4, random_state=rng)
    clouds = [centres[np.arange(rows) % 7] + 0.2 * rng.normal(size=(rows, 5)) for rows in (200, 170, 230, 190)]
    return [(cloud - cloud.mean(0)) @ turn for cloud, turn in zip(clouds, turns, strict=True)], turns


@pytest.fixture(scope="module")
def fitted():
    said = []
    return fit_paper(KEY, planted()[0], QUICK, said.append), said


def test_two_opt_ends_where_scipy_finds_no_better_swap():
    first, second = (z @ z.T for z in np.random.default_rng(0).normal(size=(2, 9, 4)))
    order, value = jax.jit(anchors.two_opt)(first, second, np.arange(9))
    guess = np.column_stack([np.arange(9), order])
    found = quadratic_assignment(first, second, "2opt", {"maximize": True, "partial_guess": guess})
    assert value > np.sum(first * second)
    assert value == pytest.approx(found.fun, rel=1e-5)


def test_relative_similarity_factors_give_the_dense_matrix_and_skip_padding():
    rng = np.random.default_rng(1)
    rows, centres = unit(rng.normal(size=(50, 6))), rng.normal(size=(14, 6))
    own, basis = jax.jit(anchors.relative_similarity, static_argnums=2)(padded(rows), centres, 10)
    np.testing.assert_allclose(np.matmul(own, basis), padded(unit(csls(rows, centres))), atol=1e-5)


def test_exact_icp_follows_the_dense_recipe_through_padding_and_blocks():
    rng = np.random.default_rng(2)
    source, target, rotation = unit(rng.normal(size=(530, 6))), unit(rng.normal(size=(90, 6))), np.eye(6)
    refine = jax.jit(icp.refine, static_argnums=(5, 6, 7, 8))
    found = refine(KEY, padded(source), padded(target), rotation, np.array([0.5, 0.1]), 4000, 20, 10, True)
    for step in (0.5, 0.1):
        matched = target[np.argsort(csls(source @ rotation, target))[:, -20:]].mean(1)
        rotation = polar((1 - step) * rotation + step * orthogonal_procrustes(source, matched)[0])[0]
    np.testing.assert_allclose(found, rotation, atol=1e-4)


def test_the_quick_search_finds_nearly_all_neighbours():
    rng = np.random.default_rng(3)
    queries, keys, hubs = unit(rng.normal(size=(100, 64))), unit(rng.normal(size=(1013, 64))), rng.uniform(0, 0.4, 1020)
    search = jax.jit(icp.neighbour_means, static_argnums=(4, 5))
    chosen = np.asarray(search(queries, padded(keys), hubs, np.eye(1020), 10, False))
    nearest = np.argsort(2 * queries @ keys.T - hubs[:1013])[:, -10:]
    assert np.take_along_axis(chosen, nearest, 1).sum(1).mean() > 0.93
    assert not chosen[:, 1013:].any()


def test_planted_rotations_are_recovered_from_a_ring_of_unequal_subjects(fitted):
    fit, said = fitted
    common = planted()[1] @ np.asarray(fit.maps)
    np.testing.assert_allclose(common, np.broadcast_to(common[0], common.shape), atol=0.15)
    assert fit.fitted.sum() == 8
    assert fit.agreement[fit.fitted].min() > 0.98
    assert "16 pairwise runs of 15 iterations: about" in said[0]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="kinds of device round differently")
def test_four_devices_match_one(fitted, tmp_path):
    script = (
        "import jax, numpy, runpy, sys; assert jax.device_count() == 4; t = runpy.run_path(sys.argv[1]);"
        "numpy.save(sys.argv[2], t['fit_paper'](t['KEY'], t['planted']()[0], t['QUICK']).candidates)"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script, __file__, tmp_path / "four.npy"], env=environment, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "four.npy"), fitted[0].candidates, atol=1e-3)


def test_the_published_protocol_is_said_to_take_hours():
    assert estimate(8, 9000, 128, PaperSettings()) > 3600 > estimate(8, 9000, 128, PaperSettings(1, 100))


@pytest.mark.parametrize(
    ("rows", "change", "cause"),
    [
        ([5, 500], {}, "one subject has 5"),
        ([500], {}, "two or more"),
        ([500, 500], {"seeds": 0}, "seeds is 0"),
        ([500, 500], {"step": 2.0}, "step is 2"),
        ([500, 500], {"sample": 4}, "csls exceeds"),
    ],
)
def test_bad_input_is_refused(rows, change, cause):
    with pytest.raises(InputError, match=cause):
        check(rows, replace(PaperSettings(), **change))
