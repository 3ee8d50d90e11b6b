import numpy as np
import pytest
from scipy.linalg import polar
from scipy.stats import ortho_group

from platojax.alignment.synchronize import between, consensus, symmetrise, synchronize

SUBJECTS, DIMS = 8, 12
ALL = np.ones((SUBJECTS, SUBJECTS), bool)


def turns(rng, count):
    return ortho_group.rvs(DIMS, count, random_state=rng)


def planted(rng, noise=0.0):
    maps = turns(rng, SUBJECTS)
    truth = maps[:, None] @ maps.mT
    return truth, np.array(symmetrise(truth + noise * rng.normal(size=truth.shape)))


def error(found, truth):
    """The worst pair's distance from the truth, where two unrelated maps are 1.4 apart."""
    return np.linalg.norm(between(found.maps) - truth, axis=(2, 3)).max() / np.sqrt(DIMS)


def test_without_sweeps_it_is_the_published_spectral_method():
    _, noisy = planted(np.random.default_rng(0), 0.2)
    noisy[range(SUBJECTS), range(SUBJECTS)] = np.eye(DIMS)
    leading = np.linalg.eigh(np.block([list(row) for row in noisy]))[1][:, -DIMS:]
    maps = np.array([polar(block)[0] for block in np.split(leading, SUBJECTS)])
    assert error(synchronize(noisy, ALL, 0), maps[:, None] @ maps.mT) < 1e-4


@pytest.mark.parametrize("fault", ["random", "negated", "mirrored"])
@pytest.mark.parametrize("seed", range(5))
def test_a_quarter_of_the_maps_may_be_wrong(fault, seed):
    rng = np.random.default_rng(seed)
    truth, pairwise = planted(rng, 0.01)
    ring = rng.permutation(SUBJECTS)
    s, t = ring[:-1], ring[1:]
    faults = {"random": turns(rng, 7), "negated": -truth[s, t], "mirrored": truth[s, t] * np.r_[-1, -1, [1] * 10]}
    pairwise[s, t], pairwise[t, s] = faults[fault], faults[fault].mT
    found = synchronize(pairwise, ALL, 15)
    assert error(found, truth) < 0.05
    assert np.sum(found.agreement > 0.95) == 42


def test_a_subject_with_mostly_wrong_maps_follows_its_few_right_ones():
    rng = np.random.default_rng(0)
    truth, pairwise = planted(rng, 0.01)
    pairwise[0, 3:] = turns(rng, 5)
    pairwise[3:, 0] = pairwise[0, 3:].mT
    assert error(synchronize(pairwise, ALL, 15), truth) < 0.05 < error(synchronize(pairwise, ALL, 0), truth)


def test_sweeps_cost_nothing_where_all_maps_are_equally_noisy():
    truth, noisy = planted(np.random.default_rng(0), 0.5)
    swept, plain = (np.sum(between(synchronize(noisy, ALL, sweeps).maps) * truth) for sweeps in (15, 0))
    assert swept > 0.99 * plain


def test_a_chain_of_pairs_is_enough_and_a_broken_one_is_reported():
    truth, _ = planted(np.random.default_rng(1))
    chain = np.eye(SUBJECTS, k=1, dtype=bool)
    found = synchronize(np.where(chain[:, :, None, None], truth, np.nan), chain, 15)
    assert found.connected
    assert error(found, truth) < 1e-3
    chain[3, 4] = False
    assert not synchronize(truth, chain, 15).connected


def test_consensus_ignores_a_majority_of_failed_runs():
    candidates = turns(np.random.default_rng(2), 10)
    candidates[:3] = candidates[0]
    np.testing.assert_allclose(consensus(candidates), candidates[0], atol=0.02)
    first, second = candidates[-2:] + 2 * np.eye(DIMS)
    pair = np.array([polar(first)[0], polar(second)[0]])
    np.testing.assert_allclose(consensus(pair), polar(pair.sum(0))[0], atol=1e-3)
