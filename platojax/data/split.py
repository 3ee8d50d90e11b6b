"""Which stimuli are held out of every fit, and which of those are scored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from flax import struct
from jaxtyping import Shaped

from platojax.data.subject import Subject
from platojax.errors import InputError
from platojax.metrics import FEWEST_CANDIDATES

FEWEST_COMPLETE = 20

type Ids = Shaped[np.ndarray, " stimuli"]


@dataclass(frozen=True)
class SplitSettings:
    """`seed` draws the held-out stimuli, when the data mark none."""

    seed: int = 0

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"split.seed must be 0 or more; it is {self.seed}.")


@struct.dataclass
class Split:
    """Sorted stimulus ids: those held out for every subject, and the `gallery` among them that is scored."""

    held_out: Ids
    gallery: Ids


def split_cohort(cohort: Mapping[str, Subject], settings: SplitSettings = SplitSettings()) -> Split:
    """A stimulus that one subject holds out is held out for all.

    If nobody has `held_out`, the stimuli that everyone saw are held out, up to a fifth of the smallest subject's.
    With too few of those to score, a tenth of each subject's stimuli are.
    """
    subjects = list(cohort.values())
    if any(subject.held_out is not None for subject in subjects):
        held_out = marked_held_out(subjects)
    else:
        held_out = _draw(np.random.default_rng(settings.seed), subjects)
    return Split(held_out, choose_gallery(subjects, held_out))


def marked_held_out(subjects: Iterable[Subject]) -> Ids:
    """The ids that any row marks as held out."""
    marked = [each.stimulus[slice(0) if each.held_out is None else each.held_out] for each in subjects]
    return np.unique(np.concatenate(marked))


def choose_gallery(subjects: Iterable[Subject], held_out: Ids) -> Ids:
    """The held-out stimuli that every subject saw the full number of times; if those are few, all that everyone saw."""
    seen, complete = [held_out], [held_out]
    for subject in subjects:
        ids, showings = np.unique(subject.stimulus[np.isin(subject.stimulus, held_out)], return_counts=True)
        seen.append(ids)
        complete.append(ids[showings == showings.max(initial=0)])
    gallery = common(complete) if len(common(complete)) >= FEWEST_COMPLETE else common(seen)
    return gallery if len(gallery) >= FEWEST_CANDIDATES else gallery[:0]


def common(ids: Iterable[Ids]) -> Ids:
    return np.unique(reduce(np.intersect1d, ids))


def _draw(rng: np.random.Generator, subjects: list[Subject]) -> Ids:
    # In order of first showing, so that renaming stimuli leaves the draw as it is.
    stimuli = [each.stimulus[np.sort(np.unique(each.stimulus, return_index=True)[1])] for each in subjects]
    held_out = rng.permutation(common(stimuli))[: min(map(len, stimuli)) // 5]
    if len(held_out) >= FEWEST_CANDIDATES:
        return np.sort(held_out)
    held_out = held_out[:0]
    for ids in stimuli:
        taken = np.isin(ids, held_out)
        held_out = np.union1d(held_out, rng.permutation(ids[~taken])[: max(len(ids) // 10 - taken.sum(), 0)])
    return held_out
