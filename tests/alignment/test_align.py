import jax
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

import platojax as pj
from experiments.alignment.cohorts import Recipe, simulate
from platojax.alignment import Settings, evidence, verdict
from platojax.alignment.clouds import gather

KEY, QUICK = jax.random.key(0), Settings(effort=0.5, starts=32, restarts=2)


def in_common(space, tests):
    named = zip(space.names, tests, strict=True)
    return np.stack([pj.to_shared(space, name, rows, allow_failed=True) for name, rows in named])


def share_of_truth(space, cohort, tests=None):
    return cohort.recall(in_common(space, cohort.test if tests is None else tests)) / cohort.true_recall()


def test_planted_rotations_are_recovered_with_orthogonal_maps(space, cohort):
    assert space.verdict == "aligned"
    assert share_of_truth(space, cohort).min() > 0.9
    for each in space.maps.values():
        np.testing.assert_allclose(each @ each.T, np.eye(16), atol=1e-5)
    there = pj.translate(space, "sub-01", "sub-02", cohort.test[0])
    np.testing.assert_allclose(pj.translate(space, "sub-02", "sub-01", there), cohort.test[0], atol=1e-3)


def test_a_seed_repeats_exactly_and_other_seeds_share_the_orientation(space, cohort):
    np.testing.assert_equal(pj.align(KEY, cohort.train).maps, space.maps)
    other = pj.align(jax.random.key(1), cohort.train)
    one, two = in_common(space, cohort.test), in_common(other, cohort.test)
    assert 0 < np.linalg.norm(one - two) < 0.15 * np.linalg.norm(one)


def test_a_newcomer_joins_and_nobody_moves(space, make):
    larger = make(subjects=4)
    grown = pj.add_subject(KEY, space, "sub-04", larger.train["sub-04"])
    np.testing.assert_equal({name: grown.maps[name] for name in space.names}, space.maps)
    assert grown.verdict == "aligned"
    assert share_of_truth(grown, larger)[-1] > 0.9
    with pytest.raises(pj.InputError, match="already has"):
        pj.add_subject(KEY, space, "sub-01", larger.train["sub-04"])


def test_the_template_holds_nobodys_row(space, cohort):
    rows = np.concatenate([pj.to_shared(space, name, z) for name, z in cohort.train.items()])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    assert space.template.mass.min() >= 5
    assert min(np.linalg.norm(rows - centre, axis=1).min() for centre in space.template.centres) > 0.01


def test_a_noise_subject_is_named_and_the_rest_are_aligned(make):
    cohort = make(kind="noise subject")
    space = pj.align(KEY, cohort.train)
    assert [each.verdict for each in space.subjects.values()] == ["aligned", "aligned", "failed"]
    assert share_of_truth(space, cohort)[:2].min() > 0.9
    assert space.advice.startswith("sub-03:")
    with pytest.raises(pj.InputError, match="allow_failed"):
        pj.translate(space, "sub-01", "sub-03", cohort.test[0])


@pytest.mark.parametrize("kind", ["anisotropic", "mirrored"])
def test_symmetric_clouds_are_never_called_aligned(make, kind):
    space = pj.align(KEY, make(kind=kind).train, settings=QUICK)
    assert "aligned" not in [each.verdict for each in space.subjects.values()]


@pytest.mark.parametrize("seed", range(4))
def test_symmetry_tells_a_mirrored_cloud_from_a_plain_one(seed):
    def measure(kind):
        rng = np.random.default_rng(seed)
        rows = simulate(rng, Recipe(kind, subjects=2, rows=3000, dims=16, separation=1.5)).train["sub-01"]
        clouds, axes = gather(rng, np.split(rows - rows.mean(axis=0), 2), np.zeros((2, 0), int), 16)
        return evidence.symmetry(KEY, clouds, (np.array(axes).mT @ axes[0]).astype(np.float32), np.ones(2, bool))

    assert measure("clustered") < verdict.SYMMETRIC < measure("mirrored")


def test_a_few_pairs_settle_a_mirrored_cloud_better_than_they_do_alone(make):
    cohort = make(kind="mirrored")
    rows = {
        name: np.concatenate([both[:12], z])
        for (name, z), both in zip(cohort.train.items(), cohort.common, strict=True)
    }
    pairs = dict.fromkeys(rows, np.arange(12))
    helped, alone = (pj.align(KEY, rows, pairs=pairs, settings=Settings(method)) for method in ("auto", "paired"))
    assert share_of_truth(helped, cohort).min() > max(0.85, share_of_truth(alone, cohort).max() + 0.1)


def test_a_narrower_subject_gets_a_semi_orthogonal_map(cohort):
    axes = np.linalg.svd(cohort.train["sub-03"] - cohort.train["sub-03"].mean(0), full_matrices=False)[2][:13].T
    space = pj.align(KEY, cohort.train | {"sub-03": cohort.train["sub-03"] @ axes})
    np.testing.assert_allclose(space.maps["sub-03"] @ space.maps["sub-03"].T, np.eye(13), atol=1e-5)
    assert share_of_truth(space, cohort, [*cohort.test[:2], cohort.test[2] @ axes]).min() > 0.8


def test_rotated_copies_of_one_cloud_are_matched_exactly():
    rng = np.random.default_rng(0)
    cloud, turn = rng.normal(size=(600, 7)) * np.arange(1, 8), ortho_group.rvs(7, random_state=rng)
    space = pj.align(KEY, {"a": cloud, "b": rng.permutation(cloud) @ turn})
    np.testing.assert_allclose(space.maps["a"] @ space.maps["b"].T, turn, atol=1e-4)


def test_two_paired_subjects_get_scipys_rotation(cohort):
    one, other = (rows - rows.mean(0) for rows in cohort.common[:2])
    space = pj.align(KEY, {"a": one, "b": other}, pairs=dict.fromkeys("ab", np.arange(len(one))))
    assert (space.method, space.verdict) == ("paired", "aligned")
    np.testing.assert_allclose(space.maps["a"] @ space.maps["b"].T, orthogonal_procrustes(one, other)[0], atol=1e-3)


def test_a_chain_of_overlaps_links_subjects_that_share_nothing(cohort):
    index = np.arange(600)
    pairs = {"sub-01": np.where(index < 300, index, -1), "sub-02": index, "sub-03": np.where(index < 300, -1, index)}
    space = pj.align(KEY, dict(zip(pairs, cohort.common, strict=True)), pairs=pairs, settings=Settings("paired"))
    assert share_of_truth(space, cohort).min() > 0.9


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (np.eye(5), "5 training stimuli"),
        (np.ones((100, 5)), "no variance"),
        (np.where(np.eye(100, 5, -3), np.inf, 1), "inf at row 3, column 0"),
        (np.ones(100), "shape"),
    ],
)
def test_bad_input_names_the_subject_and_the_cause(second, cause):
    with pytest.raises(pj.InputError, match=f"b has.*{cause}"):
        pj.align(KEY, {"a": np.random.default_rng(0).normal(size=(100, 5)), "b": second})
