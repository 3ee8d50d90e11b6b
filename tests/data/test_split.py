import numpy as np
import pytest

from platojax.data import Subject
from platojax.data.split import SplitSettings, split_cohort


def cohort(*stimuli, held_out=()):
    return {
        f"s{i}": Subject(
            embedding=np.ones((len(ids), 2)),
            stimulus=np.asarray(ids),
            held_out=np.isin(ids, held_out[i]) if i < len(held_out) else None,
        )
        for i, ids in enumerate(stimuli)
    }


def test_a_stimulus_held_out_for_one_is_held_out_for_all():
    split = split_cohort(cohort(range(10), range(2, 12), range(3, 13), held_out=([0, 4], [5, 11])))
    assert (split.held_out.tolist(), split.gallery.tolist()) == ([0, 4, 5, 11], [4, 5])


def test_common_stimuli_are_held_out_up_to_a_seeded_fifth():
    assert split_cohort(cohort(range(100), range(90, 300))).held_out.tolist() == list(range(90, 100))
    many = cohort(range(100), range(40, 300))
    first, again, other = (split_cohort(many, SplitSettings(seed)).held_out for seed in (0, 0, 1))
    assert len(first) == 20
    assert set(first) <= set(range(40, 100))
    assert first.tolist() == again.tolist() != other.tolist()


def test_with_none_in_common_a_tenth_is_held_out_whatever_the_ids():
    ids = np.random.default_rng(0).permutation(100)
    split, renamed = (split_cohort(cohort(first, range(100, 300))) for first in (np.arange(100), ids))
    assert np.bincount(split.held_out >= 100).tolist() == [10, 20]
    assert len(split.gallery) == 0
    np.testing.assert_array_equal(np.isin(np.arange(100), split.held_out), np.isin(ids, renamed.held_out))


@pytest.mark.parametrize(("complete", "candidates"), [(30, 30), (5, 45)])
def test_the_gallery_is_what_everyone_saw_in_full_unless_that_is_few(complete, candidates):
    stopped_early = np.r_[np.arange(45), np.tile(np.arange(complete), 2)]
    split = split_cohort(cohort(np.tile(np.arange(60), 3), stopped_early, held_out=(range(50),)))
    assert split.gallery.tolist() == list(range(candidates))
