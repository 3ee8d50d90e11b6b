import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

from platojax.alignment.paired import procrustes

LIBRARIES = pytest.mark.parametrize("asarray", [np.asarray, jnp.asarray], ids=["numpy", "jax"])


def turned(subjects, pairs, noise):
    rng = np.random.default_rng(0)
    turns = ortho_group.rvs(5, subjects, rng)
    rows = (rng.normal(size=(pairs, 5)) + noise * rng.normal(size=(subjects, pairs, 5))) @ turns
    return rows.astype(np.float32), turns


@LIBRARIES
def test_two_subjects_get_scipys_rotation(asarray):
    rows, _ = turned(2, 30, 1.0)
    first, second = procrustes(asarray(rows), asarray(np.ones((2, 30), bool)))
    np.testing.assert_allclose(first @ second.T, orthogonal_procrustes(*rows)[0], atol=1e-5)


@LIBRARIES
def test_a_chain_of_overlaps_in_any_order_links_its_ends(asarray):
    rows, turns = turned(4, 60, 0.0)
    seen = np.isin(np.arange(4)[:, None] - np.arange(60) // 20, (0, 1))[[0, 3, 1, 2]]
    maps = procrustes(asarray(np.where(seen[..., None], rows, np.nan)), asarray(seen))
    np.testing.assert_allclose(maps[0] @ maps[1].T, turns[0].T @ turns[1], atol=1e-4)


def test_each_subject_ends_at_its_best_turn_onto_the_others():
    rows, _ = turned(6, 40, 1.0)
    maps = procrustes(rows, np.ones((6, 40), bool))
    mapped = rows @ maps
    for own, found, others in zip(rows, maps, mapped.sum(axis=0) - mapped, strict=True):
        np.testing.assert_allclose(found, orthogonal_procrustes(own, others)[0], atol=0.02)


def test_another_number_of_pairs_compiles_nothing(caplog):
    procrustes(turned(3, 30, 1.0)[0], np.ones((3, 30), bool))
    with jax.log_compiles():
        procrustes(turned(3, 700, 1.0)[0], np.ones((3, 700), bool))
    assert not caplog.records
